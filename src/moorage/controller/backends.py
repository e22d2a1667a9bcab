"""Which Nodes are members of load balancers, and at which addresses."""

import asyncio
import contextlib
import ipaddress
import math
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from moorage.clock import Clock
from moorage.controller import provider_ids
from moorage.kube.informer import Informer
from moorage.kube.objects import EXCLUDED, Node
from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT
from moorage.model.members import Backend
from moorage.model.snapshot import Query, Snapshot

_LEAVING = "ToBeDeletedByClusterAutoscaler"
_FALSE = ("0", "f", "F", "false", "False", "FALSE")

# Each change costs every pool a cycle. The first is passed on almost at once; those that follow are gathered.
FIRST_DELAY = 0.2
SPACING = 5.0

Selector = tuple[tuple[str, str], ...]
"""Labels that a Node must have; an empty value only asks for the label."""


def selector_of(text: str) -> Selector:
    terms = (term.partition("=") for term in text.split(","))
    return tuple((key.strip(), value.strip()) for key, _, value in terms if key.strip())


class Member(Struct, frozen=True):
    """All that matters of an eligible Node."""

    name: str
    addresses: Mapping[int, str]  # by IP version
    labels: Mapping[str, str]
    server_id: str
    created: float


class Backends:
    def __init__(
        self, nodes: Informer[Node], clock: Clock, changed: Callable[[], None], *, ready_only: bool = False
    ) -> None:
        """The informer must be synced."""
        self._member = _ready_member if ready_only else _member
        self._nodes = nodes
        self._clock = clock
        self._changed = changed
        self._members = self._eligible()
        self._selected: dict[tuple[Selector, int], tuple[list[Member], frozenset[Backend]]] = {}
        self._published_at = -math.inf
        self._stale = asyncio.Event()
        nodes.subscribe(self._node_changed)

    def select(self, selector: Selector, version: int) -> frozenset[Backend] | None:
        """None if no Node at all could be a member: that is an outage, and no reason to empty a pool."""
        return self._select(selector, version)[1] if self._select((), version)[0] else None

    def ports(
        self, snapshot: Snapshot, selector: Selector, version: int, limit: int | None = None
    ) -> list[Row]:
        """The ports that hold the members' addresses, the oldest Node's first."""
        members = self._select(selector, version)[0][:limit]
        queries = [_ports_of(member, version) for member in members]
        snapshot.need(queries)
        found = []
        for member, query in zip(members, queries, strict=True):
            address = member.addresses[version]
            ports = [
                p for p in snapshot.rows(query) if any(ip["ip_address"] == address for ip in p["fixed_ips"])
            ]
            if len(ports) == 1:  # two networks can use one address, and a guess might open a stranger's port
                found += ports
        return found

    async def run(self) -> None:
        while True:
            await self._stale.wait()
            await asyncio.sleep(max(FIRST_DELAY, self._published_at + SPACING - self._clock.monotonic()))
            self._stale.clear()
            before, self._members = self._selected, self._eligible()
            self._selected = {}
            # Labels come and go all day; only those that a selector uses matter.
            if not before or any(
                _essence(self._select(*key)[0]) != _essence(was) for key, (was, _) in before.items()
            ):
                self._published_at = self._clock.monotonic()
                self._changed()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if (old and self._member(old)) != (new and self._member(new)):
            self._stale.set()

    def _eligible(self) -> list[Member]:
        members = filter(None, map(self._member, self._nodes.items()))
        return sorted(members, key=lambda member: (member.created, member.name))

    def _select(self, selector: Selector, version: int) -> tuple[list[Member], frozenset[Backend]]:
        if (selector, version) not in self._selected:
            members = [
                member
                for member in self._members
                if version in member.addresses
                and all(key in member.labels and value in ("", member.labels[key]) for key, value in selector)
            ]
            backends = frozenset(Backend(member.addresses[version], member.name) for member in members)
            self._selected[selector, version] = members, backends
        return self._selected[selector, version]


def _essence(members: Sequence[Member]) -> list[object]:
    return [(member.name, member.addresses, member.server_id) for member in members]


def _member(node: Node) -> Member | None:
    """Unready and cordoned Nodes stay in: their Pods may still be serving, and monitors can tell."""
    meta = node.metadata
    leaving = meta.deletion_timestamp or any(taint.key == _LEAVING for taint in node.spec.taints)
    if leaving or meta.labels.get(EXCLUDED, "false") not in _FALSE:
        return None
    addresses: dict[int, str] = {}
    for type in ("InternalIP", "ExternalIP"):
        for each in node.status.addresses:
            if each.type == type:
                with contextlib.suppress(ValueError):
                    address = ipaddress.ip_address(each.address)
                    addresses.setdefault(address.version, address.compressed)
    created = meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0.0
    return Member(meta.name, addresses, meta.labels, provider_ids.server_id(node.spec.provider_id), created)


def _ready_member(node: Node) -> Member | None:
    unready = any(each.type == "Ready" and each.status != "True" for each in node.status.conditions)
    return None if unready else _member(node)


def _ports_of(member: Member, version: int) -> Query:
    if member.server_id:
        return Query(PORT, (("device_id", member.server_id),))
    return Query(PORT, (("fixed_ips", f"ip_address={member.addresses[version]}"),))
