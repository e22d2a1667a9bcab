"""The members behind the Services that routes lead to: Nodes at a node port, or Pods."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.objects import Service, ServicePort
from moorage.frontends.shared.controller import balancing
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.frontends.shared.controller.backends import Choice, selector_of
from moorage.frontends.shared.controller.placement import nodes_subnet
from moorage.frontends.shared.controller.pods.members import PodMembers
from moorage.frontends.shared.controller.sources import MemberSources
from moorage.frontends.shared.controller.subnets import Subnets
from moorage.model.balancer import Members, Vip
from moorage.model.kind import Row
from moorage.model.kinds.neutron import SUBNET
from moorage.model.outcome import Problem
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.plan import lookups
from moorage.plan.problems import Problems, attempt
from moorage.support.config import CloudConfig

NO_MEMBERS = Members(backends=frozenset(), port=1)


class MemberPorts(Struct, frozen=True):
    """Where some members listen, for the security group that lets the load balancer in."""

    numbers: Sequence[int]
    version: int
    of_pods: bool
    protocol: str = "tcp"


class BackendMembers:
    """Chooses the members of one owner's pools."""

    def __init__(
        self,
        sources: MemberSources,
        snapshot: Snapshot,
        given: Annotations,
        problems: Problems,
        place: Subnets,
        config: CloudConfig,
    ) -> None:
        conf = config.load_balancer
        selector = selector_of(conf.node_selector)
        self._sources = sources
        self._snapshot = snapshot
        self._given = given
        self._problems = problems
        self._choice = Choice(place.member_version, selector, conf.create_monitor, place.member_range)
        self._most = config.moorage.max_members
        self._subnets = {place.member_version: place.member_subnet_id}
        self._nodes: dict[int, Members | None] = {}
        self.pods = PodMembers(sources)

    def version_for(self, service: Service) -> int:
        """Returns the family of a Service's members. Its ports are open only in the families that it has."""
        own, usual = service.spec.ip_versions, self._choice.version
        return own[0] if usual not in own and self._sources.nodes.select(Choice(own[0])) else usual

    def of(self, service: Service, port: ServicePort, version: int, *, pods: bool) -> Members | None:
        """Returns the members for a Service's port, or None if they are to stay. Raises Halt for unknown Pods."""
        if pods:
            return self.pods.of(service, port, {version: self._subnet(version)})
        nodes = self.nodes(version)
        if service.spec.external_traffic_policy == "Local":
            nodes = balancing.on_every_node(nodes)
        return nodes and replace(nodes, port=port.node_port)

    def nodes(self, version: int) -> Members | None:
        """Returns the Nodes as members, with 0 for their port."""
        if version not in self._nodes:
            choice, nodes = replace(self._choice, version=version), self._sources.nodes
            self._nodes[version] = balancing.members(
                self._given, self._problems, nodes, choice, self._subnet(version), self._most
            )
        return self._nodes[version]

    def _node_ports(self) -> list[Row] | None:
        """Returns the ports that requests arrive at, or None while no Node is eligible. Ask after `of`."""
        if not self._sources.nodes.select(self._choice):
            return None
        return self.pods.with_hosts(self._snapshot, self._choice)

    def with_group(
        self, stack: Stack, fields: Fields, ports: Iterable[MemberPorts] | None, vip: Vip
    ) -> Stack:
        """Adds the group that opens these ports. While they or their subnets are unknown, it keeps its rules."""
        found = attempt(lambda: [opening for each in ports or () for opening in self._openings(each, vip)])
        openings = None if ports is None or isinstance(found, Problem) else found
        return balancing.with_group(stack, fields, openings, self._node_ports())

    def _openings(self, ports: MemberPorts, vip: Vip) -> list[balancing.Opening]:
        """Returns what lets the load balancer reach these ports. Raises Halt if a subnet cannot be found."""
        # A Pod is on no subnet, so an amphora reaches it through the gateway of its virtual IP.
        ids = (self._subnet(ports.version), *((vip.subnet_id, vip.ipv6_subnet_id) if ports.of_pods else ()))
        known = (id for id in dict.fromkeys(ids) if isinstance(id, str))
        subnets = (lookups.require(self._snapshot, SUBNET, id) for id in known)
        cidrs = [each["cidr"] for each in subnets if each["ip_version"] == ports.version]
        return [(ports.protocol, number, cidrs) for number in ports.numbers]

    def _subnet(self, version: int) -> str | None:
        if version not in self._subnets:
            self._subnets[version] = nodes_subnet(self._snapshot, self._sources.nodes, version)
        return self._subnets[version]
