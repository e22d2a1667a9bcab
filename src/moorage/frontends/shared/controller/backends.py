"""Which Nodes are members of load balancers, and at which addresses."""

import asyncio
import contextlib
import ipaddress
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import EXCLUDED, ZONE, Node
from moorage.frontends.shared.controller import provider_ids
from moorage.model import networking
from moorage.model.candidates import Candidate, Candidates, Fitness
from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT
from moorage.model.members import Backend
from moorage.model.snapshot import Query, Snapshot
from moorage.support.clock import Clock

_LEAVING = (  # taints
    "ToBeDeletedByClusterAutoscaler",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
)
_LEAVING_SOON = (
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupted",
    "kops.k8s.io/scheduled-for-update",
    "node.cluster.x-k8s.io/outdated-revision",
)
_FALSE = ("0", "f", "F", "false", "False", "FALSE")

# A change can cost every pool a cycle. The first is passed on almost at once; those that follow are gathered.
FIRST_DELAY = 0.2
SPACING = 5.0
VANISHED_GRACE = 15.0  # for which Nodes that vanish together stay members, in case they come back

Selector = tuple[tuple[str, str], ...]
"""Labels that a Node must have; an empty value only asks for the label."""


def selector_of(text: str) -> Selector:
    terms = (term.replace("==", "=").partition("=") for term in text.split(","))
    return tuple((key.strip(), value.strip()) for key, _, value in terms if key.strip())


class EligibleNode(Struct, frozen=True):
    """All that matters of an eligible Node."""

    name: str
    addresses: Mapping[int, tuple[str, ...]]  # by IP version, the preferred first
    labels: Mapping[str, str]
    server_id: str
    created: float
    fitness: Fitness

    @property
    def down(self) -> bool:
        return self.fitness is Fitness.DOWN


class Choice(Struct, frozen=True):
    """Which Nodes a pool is to have, and at which of their addresses."""

    version: int
    selector: Selector = ()
    monitored: bool = True  # a monitor finds the Nodes that are down, so they can stay
    within: str = ""  # a Node's address in this range is preferred to its first


class _Chosen(Struct, frozen=True):
    candidate: Candidate
    server_id: str


class _Selection:
    """The Nodes that fit one Choice, in each form that is asked for."""

    def __init__(self, chosen: list[_Chosen]) -> None:
        self.chosen = chosen
        self.backends = frozenset(each.candidate.backend for each in chosen)
        self.candidates = Candidates(each.candidate for each in chosen)


class Backends:
    """Follows the Nodes, and gathers their changes so that each costs the pools as few cycles as it can."""

    def __init__(
        self,
        nodes: Informer[Node],
        clock: Clock,
        changed: Callable[[], None],
        *,
        down: tuple[str, ...],
        region: str,
    ) -> None:
        """The informer must be synced. A Node is down while its condition Ready has one of the statuses `down`."""
        self._down = down
        self._region = region
        self._nodes = nodes
        self._clock = clock
        self._changed = changed
        self._members: list[EligibleNode] = []
        # Until when each stays that has vanished, or lost its addresses.
        self._grace_ends: dict[str, float] = {}
        self._members = self._eligible()
        self._selected: dict[Choice, _Selection] = {}
        # The route controller, ours or OCCM's, says so on each Node. It is never unset: Nodes may all vanish.
        self.pods_are_routed = any(map(_is_routed, nodes.items()))
        self.version = 0  # rises whenever an answer may have changed
        self._published_at = -math.inf
        self._outdated = asyncio.Event()
        nodes.subscribe(self._node_changed)

    def select(self, choice: Choice) -> frozenset[Backend] | None:
        """Returns a pool's backends, or None if no Node at all is eligible: an outage is no reason to empty it."""
        return self._select(choice).backends if self._select(Choice(choice.version)).chosen else None

    def candidates(self, choice: Choice) -> Candidates:
        """Returns the same backends, for a pool that needs only some."""
        return self._select(choice).candidates

    def ports(self, snapshot: Snapshot, choice: Choice, limit: int | None = None) -> list[Row]:
        """Returns the ports that hold the members' addresses, the oldest Node's first."""
        return _member_ports(snapshot, self._select(choice).chosen[:limit])

    def ports_of_hosts(self, snapshot: Snapshot, names: Iterable[str], choice: Choice) -> list[Row]:
        """Returns the ports of these Nodes, eligible or not: one that is being drained still has its Pods."""
        nodes = (
            _described(node, self._down) for name in sorted(names) if (node := self._nodes.get("", name))
        )
        fitting = (each for each in nodes if choice.version in each.addresses)
        return _member_ports(
            snapshot, [_Chosen(self._candidate(each, choice), each.server_id) for each in fitting]
        )

    async def run(self) -> None:
        """Takes in changes of Nodes, and calls `changed` when they alter any choice that has been asked for."""
        while True:
            due = min(self._grace_ends.values(), default=None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if due is None else due - self._clock.monotonic()):
                    await self._outdated.wait()
            await asyncio.sleep(max(FIRST_DELAY, self._published_at + SPACING - self._clock.monotonic()))
            self._outdated.clear()
            before, self._members = self._selected, self._eligible()
            # Labels come and go all day; only those that a selector uses matter.
            self._selected = {c: was for c, was in before.items() if self._choose(c) == was.chosen}
            if not before or len(self._selected) < len(before):
                self.version += 1
                self._published_at = self._clock.monotonic()
                self._changed()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new and not self.pods_are_routed and _is_routed(new):
            self.pods_are_routed = True
            self.version += 1
            self._changed()
        if (old and self._eligible_node(old)) != (new and self._eligible_node(new)):
            self._outdated.set()

    def _eligible_node(self, node: Node) -> EligibleNode | None:
        """Returns what matters of a Node, or None if it is excluded. A cordoned one is not: its Pods may serve."""
        meta = node.metadata
        leaving = meta.deletion_timestamp or any(taint.key in _LEAVING for taint in node.spec.taints)
        elsewhere = provider_ids.names_another_region(node.spec.provider_id, self._region)
        if leaving or elsewhere or meta.labels.get(EXCLUDED, "false") not in _FALSE:
            return None
        return _described(node, self._down)

    def _eligible(self) -> list[EligibleNode]:
        """Returns the eligible Nodes, oldest first, with those that have vanished together and are in their grace."""
        nodes = {node.metadata.name: node for node in self._nodes.items() if node.status.addresses}
        members = [member for node in nodes.values() if (member := self._eligible_node(node))]
        vanished = [member for member in self._members if member.name not in nodes]
        now = self._clock.monotonic()
        many = len(vanished) > max(1, len(self._members) // 10)
        until = now + VANISHED_GRACE if many else now
        deadlines = {member.name: self._grace_ends.get(member.name, until) for member in vanished}
        self._grace_ends = {name: deadline for name, deadline in deadlines.items() if deadline > now}
        members += [member for member in vanished if member.name in self._grace_ends]
        return sorted(members, key=lambda member: (member.created, member.name))

    def _select(self, choice: Choice) -> _Selection:
        if choice not in self._selected:
            self._selected[choice] = _Selection(self._choose(choice))
        return self._selected[choice]

    def _choose(self, choice: Choice) -> list[_Chosen]:
        members = [
            member
            for member in self._members
            if choice.version in member.addresses
            and all(k in member.labels and value in ("", member.labels[k]) for k, value in choice.selector)
        ]
        # If most seem to be down, it is more likely that the control plane cannot reach them.
        if not choice.monitored and 2 * sum(each.down for each in self._members) <= len(self._members):
            members = [member for member in members if not member.down] or members
        return [_Chosen(self._candidate(each, choice), each.server_id) for each in members]

    def _candidate(self, member: EligibleNode, choice: Choice) -> Candidate:
        # A subset may consist of just those that have vanished, so it does not wait for them if it has others.
        fitness = Fitness.DOWN if member.name in self._grace_ends else member.fitness
        backend = Backend(_address(member, choice), member.name)
        return Candidate(backend, member.labels.get(ZONE, ""), fitness, member.created)


def _address(member: EligibleNode, choice: Choice) -> str:
    addresses = member.addresses[choice.version]
    return next(
        (each for each in addresses if choice.within and networking.inside(each, choice.within)), addresses[0]
    )


def _described(node: Node, down: tuple[str, ...]) -> EligibleNode:
    meta = node.metadata
    addresses: dict[int, tuple[str, ...]] = defaultdict(tuple)
    for type in ("InternalIP", "ExternalIP"):
        for each in node.status.addresses:
            if each.type == type:
                with contextlib.suppress(ValueError):
                    address = ipaddress.ip_address(each.address)
                    addresses[address.version] += (address.compressed,)
    return EligibleNode(
        meta.name,
        dict(addresses),
        meta.labels,
        provider_ids.server_id(node.spec.provider_id),
        created=meta.created,
        fitness=_fitness(node, down),
    )


def _is_routed(node: Node) -> bool:
    return any(
        (each.type, each.reason) == ("NetworkUnavailable", "RouteCreated") for each in node.status.conditions
    )


def _fitness(node: Node, down: tuple[str, ...]) -> Fitness:
    ready = next((each.status for each in node.status.conditions if each.type == "Ready"), "")
    if ready in down:
        return Fitness.DOWN
    leaving_soon = node.spec.unschedulable or any(taint.key in _LEAVING_SOON for taint in node.spec.taints)
    return Fitness.SOUND if ready == "True" and not leaving_soon else Fitness.DOUBTFUL


def _ports_of(member: _Chosen) -> Query:
    if member.server_id:
        return Query(PORT, (("device_id", member.server_id),))
    return Query(PORT, (("fixed_ips", f"ip_address={member.candidate.backend.address}"),))


def _member_ports(snapshot: Snapshot, members: Sequence[_Chosen]) -> list[Row]:
    queries = [_ports_of(member) for member in members]
    snapshot.need(queries)
    found = []
    for member, query in zip(members, queries, strict=True):
        address = member.candidate.backend.address
        ports = [p for p in snapshot.rows(query) if any(ip["ip_address"] == address for ip in p["fixed_ips"])]
        if len(ports) == 1:  # two networks can use one address, and a guess might open a stranger's port
            found += ports
    return found
