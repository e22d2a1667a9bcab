"""The backends of a group as pools, of Nodes at a node port or of Pods."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from moorage.clients.kube.objects import Service, ServicePort
from moorage.frontends.ingress import classes, names, protocols
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.shared.controller import balancing
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.frontends.shared.controller.backends import Choice
from moorage.frontends.shared.controller.placement import nodes_subnet
from moorage.frontends.shared.controller.pods import members as pod_members
from moorage.frontends.shared.controller.pods.members import PodMembers
from moorage.frontends.shared.controller.sources import MEMBERS
from moorage.frontends.shared.routing.table import NOWHERE, Destination
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import Members, Pool
from moorage.model.kind import Row
from moorage.model.outcome import Notice, Problem
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.plan.problems import Problems, attempt

_DESCRIPTION = re.compile(r"Service (?:([^:/]+)/)?([^:]+):(?:([0-9]+)|(.+))")
_NO_MEMBERS = Members(backends=frozenset(), port=1)


def destination_of(pool: Row, named: Iterable[Destination]) -> Destination | None:
    """Returns what a pool was made for, or None if that cannot be told.

    Our description says it. The replaced controller's pools have only a hash, which has to be one of `named`'s.
    """
    candidates = [NOWHERE, *named]
    if described := _DESCRIPTION.fullmatch(pool.get("description") or ""):
        namespace, name, number, port_name = described.groups("")
        candidates.insert(0, Destination(name, port_name or int(number), namespace))
    return next((each for each in candidates if names.pool(each) == pool["name"]), None)


@dataclass
class Backend:
    """A destination's pool, and what the Ingresses that name it should know."""

    pool: Pool
    ports: Sequence[int] | None = ()  # to open on the Nodes; None if they are not known
    version: int = 4
    problems: list[Problem] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class Backends:
    """Builds the pools of one group."""

    def __init__(
        self,
        group: Group,
        inputs: BuildInputs,
        snapshot: Snapshot,
        given: Annotations,
        problems: Problems,
        choice: Choice,
        subnet_id: str | None,
    ) -> None:
        """`given` and `problems` are the group's. `subnet_id` is that of the members of `choice`."""
        self._group = group
        self._inputs = inputs
        self._sources = inputs.members
        self._conf = inputs.config.load_balancer
        self._snapshot = snapshot
        self._given = given
        self._problems = problems
        self._choice = choice
        self._subnets = {choice.version: subnet_id}
        self._nodes: dict[int, Members | None] = {}
        self.pods = PodMembers(inputs.members)

    def of(self, destination: Destination) -> Backend:
        """Returns a destination's pool. With nowhere to lead it is empty, or other routes would take its requests."""
        service = self._inputs.service(destination.namespace or self._group.namespace, destination.name)
        port = _port_of(service, destination) if service else None
        pods = bool(
            service
            and port
            and self._sources.wants_pods(service, port, classes.members_choice(self._group.its_class))
        )
        if not (service and port and (pods or port.node_port)):
            notice = Notice(
                Reason.BACKEND_UNAVAILABLE, f"{_why_not(destination, service, port)}. Its routes answer 503."
            )
            return Backend(
                self._pool(destination, _NO_MEMBERS, {}, monitored=self._conf.create_monitor),
                notices=[notice],
            )

        version, local = self._version_for(service), service.spec.external_traffic_policy == "Local"
        api, subject = (
            self._snapshot.features(OCTAVIA).version,
            f"The Service {destination.name}:{destination.port}",
        )
        spoken = attempt(lambda: protocols.pool_fields(port.app_protocol, api, subject))
        found = (
            attempt(lambda: self.pods.of(service, port, {version: self.subnet(version)}))
            if pods
            else self._at_node_port(port, version, local)
        )
        members = None if isinstance(found, Problem) else found
        if members and isinstance(spoken, Problem):
            # A pool that is serving goes on as it is, since many such servers take HTTP/1.1 too.
            members = replace(
                members,
                backends=frozenset(),
                may_stay=members.backends | members.may_stay,
                subset=None,
                more=(),
            )
        fields = {} if isinstance(spoken, Problem) else spoken
        return Backend(
            self._pool(destination, members, fields, monitored=pods or local or self._conf.create_monitor),
            None if isinstance(found, Problem) else pod_members.ports_to_open(port, found),
            version,
            [each for each in (spoken, found) if isinstance(each, Problem)],
            [*pod_members.unreadable_choice(service), *(self.pods.notices() if pods else ())],
        )

    def nodes(self, version: int) -> Members | None:
        """Returns the Nodes as members, with 0 for their port."""
        if version not in self._nodes:
            choice, most = replace(self._choice, version=version), self._inputs.config.moorage.max_members
            self._nodes[version] = balancing.members(
                self._given, self._problems, self._sources.nodes, choice, self.subnet(version), most
            )
        return self._nodes[version]

    def subnet(self, version: int) -> str | None:
        if version not in self._subnets:
            self._subnets[version] = nodes_subnet(self._snapshot, self._sources.nodes, version)
        return self._subnets[version]

    def ports(self) -> list[Row] | None:
        """Returns the ports that requests arrive at, or None while no Node is eligible. Ask after `of`."""
        return (
            self.pods.with_hosts(self._snapshot, self._choice)
            if self._sources.nodes.select(self._choice)
            else None
        )

    def _version_for(self, service: Service) -> int:
        """Returns the family of a Service's members. Its ports are open only in the families that it has."""
        own, usual = service.spec.ip_versions, self._choice.version
        return own[0] if usual not in own and self._sources.nodes.select(Choice(own[0])) else usual

    def _at_node_port(self, port: ServicePort, version: int, local: bool) -> Members | None:
        nodes = balancing.on_every_node(self.nodes(version)) if local else self.nodes(version)
        return nodes and replace(nodes, port=port.node_port)

    def _pool(
        self, destination: Destination, members: Members | None, spoken: Fields, *, monitored: bool
    ) -> Pool:
        fields = {
            "name": names.pool(destination),
            "description": f"Service {destination}" if destination.name else "Answers 503",
            "protocol": "HTTP",
            "lb_algorithm": self._conf.lb_method,
            **spoken,
        }
        monitor = None
        if monitored and destination.name:
            monitor = {
                "name": str(destination),
                "type": "TCP",
                **balancing.monitor_timing(self._given, self._conf),
            }
        return Pool(key=destination.key, fields=fields, members=members, monitor=monitor)


def _port_of(service: Service, destination: Destination) -> ServicePort | None:
    return next(
        (
            each
            for each in service.spec.ports
            if each.protocol == "TCP" and destination.port in (each.name, each.port)
        ),
        None,
    )


def _why_not(destination: Destination, service: Service | None, port: ServicePort | None) -> str:
    if not destination.name:
        return "A backend that is no Service cannot be reached"
    if service is None:
        return f"The Service {destination.name} does not exist"
    if port is None:
        return f"The Service {destination.name} has no TCP port {destination.port}"
    return (
        f"The Service {destination.name}:{destination.port} has no node port; give it the type NodePort, "
        f"or {MEMBERS}: pods if an amphora can reach its Pods"
    )
