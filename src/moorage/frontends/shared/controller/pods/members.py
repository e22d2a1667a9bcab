"""Builds the members of the pools that hold Pods."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from moorage.clients.kube.objects import Service, ServicePort
from moorage.frontends.shared.controller.backends import Choice
from moorage.frontends.shared.controller.sources import MEMBERS, MODES, MemberSources
from moorage.model.balancer import Members, PodSource
from moorage.model.kind import Row
from moorage.model.members import Backend
from moorage.model.outcome import Notice
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot


class PodMembers:
    """Builds one owner's Pod members, and collects the Nodes that they run on."""

    def __init__(self, sources: MemberSources) -> None:
        self._sources = sources
        self._hosts: set[str] = set()
        self.used = False

    def of(self, service: Service, port: ServicePort, subnets: Mapping[int, str | None]) -> Members:
        """Returns the members for one port. Raises Halt if they cannot be known.

        `subnets` has the Nodes' subnet for each family that is wanted. It only says where Octavia is to plug in.
        """
        self.used = True
        alike: dict[tuple[int, int], set[Backend]] = defaultdict(set)
        for version in subnets:
            for target in self._sources.pods.targets(service.key, port.name, version):
                alike[version, target.port].add(target.backend)
                self._hosts.add(target.node)
        parts = [
            Members(backends=frozenset(backends), port=number, subnet_id=subnets[version])
            for (version, number), backends in sorted(alike.items())
        ]
        expected = port.target_port if isinstance(port.target_port, int) else 0
        first, *more = parts or [Members(backends=frozenset(), port=expected or port.port)]
        return replace(first, more=tuple(more), pods_of=PodSource(service.key, port.name, tuple(subnets)))

    def with_hosts(self, snapshot: Snapshot, choice: Choice) -> list[Row]:
        """Returns the ports of the chosen Nodes, and of any others that those Pods run on."""
        nodes = self._sources.nodes
        found = (*nodes.ports(snapshot, choice), *nodes.ports_of_hosts(snapshot, self._hosts, choice))
        return list({row["id"]: row for row in found}.values())

    def notices(self) -> Iterator[Notice]:
        """Yields what may keep Pod members from working."""
        if self.used and not self._sources.nodes.pods_are_routed:
            message = "Its members are Pods, and no Node says that the cloud has a route to its Pods."
            yield Notice(Reason.PODS_NOT_ROUTED, message)
        if self.used and not self._sources.pods.gated.is_filled:
            message = "The controller may not list and watch Pods, so no readiness gate opens."
            yield Notice(Reason.KUBERNETES_REFUSED, message)


def unreadable_choice(service: Service) -> Iterator[Notice]:
    """Yields a notice if the Service's choice of members means nothing."""
    text = service.metadata.annotations.get(MEMBERS, "").strip()
    if text and text.lower() not in MODES:
        message = f"{MEMBERS} of {service.metadata.name}: {text[:80]!r} is none of {', '.join(MODES)}."
        yield Notice(Reason.ANNOTATION_IGNORED, message)


def ports_to_open(port: ServicePort, members: Members | None) -> list[int]:
    """Returns the ports on which a pool's members are reached. A Pod's named port is known once a Pod has it."""
    if not (members and members.pods_of):
        return [port.node_port]
    return sorted({part.port for part in members.parts if part.backends or isinstance(port.target_port, int)})
