"""The members behind each port of a Service: Nodes at its node port, or its Pods."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from moorage.clients.kube.objects import Service, ServicePort
from moorage.frontends.shared.controller import balancing
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.frontends.shared.controller.backends import Choice
from moorage.frontends.shared.controller.pods import members as pod_members
from moorage.frontends.shared.controller.pods.members import PodMembers
from moorage.frontends.shared.controller.sources import MEMBERS, MemberSources
from moorage.model.balancer import Members
from moorage.model.kind import Row
from moorage.model.outcome import Blocked, Notice, some_of
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan.problems import Problems


class ServiceMembers:
    """Chooses the members of one Service's pools, and reports what keeps a port from having any."""

    def __init__(
        self,
        service: Service,
        given: Annotations,
        problems: Problems,
        sources: MemberSources,
        choice: Choice,
        subnets: Mapping[int, str | None],
        *,
        most: int,
        ovn: bool,
    ) -> None:
        """`subnets` has the members' subnet for each family of the load balancer, that of `choice` first."""
        self._service = service
        self._given = given
        self._problems = problems
        self._sources = sources
        self._choice = choice
        self._subnets = subnets
        self._most = most
        self._ovn = ovn
        self._pods = PodMembers(sources)

    def are_pods(self, port: ServicePort) -> bool:
        return not self._ovn and self._sources.wants_pods(self._service, port)

    def check(self, ports: Sequence[ServicePort]) -> None:
        """Reports the ports that cannot have the members that they ask for."""
        problems = self._problems
        if self._ovn and self._service.metadata.annotations.get(MEMBERS, "").strip().lower() == "pods":
            message = "The provider ovn cannot have Pods as members, so node ports are used."
            problems.lasting.append(
                Blocked(Reason.UNSUPPORTED, message, f"Remove {MEMBERS}, or use another provider.")
            )
        if lacking := [str(port.port) for port in ports if not (port.node_port or self.are_pods(port))]:
            problem = Blocked(
                Reason.NO_NODE_PORT,
                f"Octavia reaches a Service through node ports, and port {some_of(lacking)} has none.",
                "Remove allocateLoadBalancerNodePorts: false, or give each port a nodePort. "
                f"If an amphora can reach the Pods, set {MEMBERS}: pods.",
            )
            problems.lasting.append(problem)
            if len(lacking) == len(ports):
                problems.obstacles.append(problem)

    @cached_property
    def nodes(self) -> Members | None:
        """The Nodes at their addresses of the first family, with 0 for their port."""
        version = self._choice.version
        found = balancing.members(
            self._given, self._problems, self._sources.nodes, self._choice, self._subnets[version], self._most
        )
        return self._on_enough_nodes(found)

    def of(self, port: ServicePort, monitor_port: int | None) -> Members | None:
        """Returns the members of a port's pool, or None if they are to stay as they are."""
        # A proxy takes both families to members of one. What only forwards packets needs members of each.
        proxied = port.protocol == "TCP" and not self._ovn
        if self.are_pods(port):
            subnets = dict(list(self._subnets.items())[: 1 if proxied else None])
            return self._problems.part(
                lambda: self._pods.of(self._service, port, subnets), "its members stay"
            )
        if not port.node_port:
            return Members(backends=frozenset(), port=port.port)
        if self.nodes is None:
            return None
        parts = (self.nodes, *(() if proxied else self._second_family))
        first, *more = (replace(part, port=port.node_port, monitor_port=monitor_port) for part in parts)
        return replace(first, more=tuple(more))

    def ports(self, snapshot: Snapshot) -> list[Row] | None:
        """Returns the ports that requests arrive at, or None while no Node is eligible. Ask after `of`."""
        if not self._sources.nodes.select(self._choice):
            return None
        return self._pods.with_hosts(snapshot, replace(self._choice, monitored=True))

    def notices(self) -> Iterator[Notice]:
        yield from pod_members.unreadable_choice(self._service)
        yield from self._pods.notices()

    @cached_property
    def _second_family(self) -> tuple[Members, ...]:
        if len(self._subnets) == 1:
            return ()
        choice = replace(self._choice, version=6, within="")
        if not self._sources.nodes.select(choice):
            message = (
                "No Node has an IPv6 address, and only an amphora's TCP ports take IPv6 to IPv4 members."
            )
            self._problems.lasting.append(
                Blocked(Reason.NO_MEMBERS, message, "Give the Nodes IPv6 addresses.")
            )
            return ()
        found = balancing.members(
            self._given, self._problems, self._sources.nodes, choice, self._subnets[6], self._most
        )
        return tuple(filter(None, [self._on_enough_nodes(found)]))

    def _on_enough_nodes(self, members: Members | None) -> Members | None:
        return (
            balancing.on_every_node(members)
            if self._service.spec.external_traffic_policy == "Local"
            else members
        )
