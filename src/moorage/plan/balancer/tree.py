"""What hangs from a load balancer, sorted into what is this owner's and what is not."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import L7_POLICY, LISTENER, LOAD_BALANCER, MONITOR, POOL
from moorage.model.outcome import Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Unknown
from moorage.model.snapshot import Query
from moorage.plan import ownership
from moorage.plan.draft import Draft


class Tree(Struct, frozen=True):
    id: str | Unknown  # of the load balancer
    shared: bool = False  # it can outlive this owner
    vip: str = ""
    ovn: bool = False
    forgotten: frozenset[str] = (
        frozenset()
    )  # the ids of listeners that only a write takes out of PENDING_UPDATE
    listeners: Sequence[Row] = ()
    foreign: Sequence[Row] = ()  # the listeners of others
    pools: Sequence[Row] = ()
    monitors: dict[str, Row] = {}  # by pool id
    policies: dict[str, list[Row]] = {}  # by listener id, in the order of their positions

    def children(self) -> Iterator[tuple[Kind, Row]]:
        yield from ((LISTENER, row) for row in self.listeners)
        yield from ((POOL, row) for row in self.pools)
        yield from ((MONITOR, row) for row in self.monitors.values())
        yield from ((L7_POLICY, row) for found in self.policies.values() for row in found)

    def routed_to(self, pool_id: str) -> bool:
        """Whether one of our policies sends requests to this pool."""
        return any(
            row.get("redirect_pool_id") == pool_id for found in self.policies.values() for row in found
        )

    def serves(self, pool_id: str) -> bool:
        return any(row.get("default_pool_id") == pool_id for row in self.listeners) or self.routed_to(pool_id)


def socket(listener: Fields) -> tuple[str, int]:
    """What no two listeners of a load balancer can share."""
    protocol = listener["protocol"]
    return protocol if protocol in ("UDP", "SCTP") else "TCP", listener["protocol_port"]


def read(draft: Draft, balancer: Row, *, holder: bool) -> Tree:
    snapshot = draft.snapshot
    by_balancer = (("loadbalancer_id", balancer["id"]),)
    queries = Query(LISTENER, by_balancer), Query(POOL, by_balancer)
    snapshot.need(queries)
    _require_all(draft, balancer, [row["id"] for query in queries for row in snapshot.rows(query)])

    listeners: list[Row] = []
    foreign: list[Row] = []
    for row in snapshot.rows(Query(LISTENER, by_balancer)):
        (listeners if _is_ours(draft, balancer, row, holder) else foreign).append(row)
    routing = {
        row["id"]: Query(L7_POLICY, (("listener_id", row["id"]),))
        for row in listeners
        if rows.has_roster(row)
    }

    ours, theirs = {row["id"] for row in listeners}, {row["id"] for row in foreign}
    defaults = {row.get("default_pool_id") for row in listeners}
    pools = [
        row
        for row in snapshot.rows(Query(POOL, by_balancer))
        if _is_ours(draft, balancer, row, holder)
        or (
            not row["marks"]
            and ours.intersection(row["listener_ids"])
            and theirs.isdisjoint(row["listener_ids"])
            and (row["id"] in defaults or not draft.stack.balancer_claim.additions_stay)
        )
    ]
    monitoring = {
        row["id"]: Query(MONITOR, (("pool_id", row["id"]),)) for row in pools if row.get("healthmonitor_id")
    }
    snapshot.need([*routing.values(), *monitoring.values()])

    return Tree(
        id=balancer["id"],
        shared=not holder or bool(foreign) or len(balancer["marks"]) > 1,
        vip=balancer["vip_address"],
        ovn=balancer.get("provider") == "ovn",
        forgotten=frozenset(row["id"] for row in listeners if rows.forgotten(LISTENER, row, balancer)),
        listeners=listeners,
        foreign=foreign,
        pools=pools,
        monitors={id: row for id, query in monitoring.items() for row in snapshot.rows(query)},
        policies={
            id: sorted(snapshot.rows(query), key=lambda row: row["position"]) for id, query in routing.items()
        },
    )


def _require_all(draft: Draft, balancer: Row, listed: list[str]) -> None:
    """Read your write, for children: one that the lists lack would be made again, or left behind."""
    unseen = [id for id in balancer["child_ids"] if id not in listed]
    if unseen and abs(draft.context.now - rows.changed(balancer)) < draft.context.read_grace:
        message = f"A new part of the {rows.title(LOAD_BALANCER, balancer)} cannot be read back yet."
        raise Halt(Waiting(Reason.NOT_VISIBLE_YET, message, pause=1))


def _is_ours(draft: Draft, balancer: Row, child: Row, holder: bool) -> bool:
    if child["marks"]:
        return ownership.key_of(draft, child) is not None
    # Adoption marks the root alone, so children go on being known by what the replaced tool called them.
    claim = draft.stack.balancer_claim
    tags = child.get("tags") or ()
    if claim.tag in tags:
        return True
    if not claim.children or (
        claim.sharing and any(tag.startswith(claim.sharing.tag_prefix) for tag in tags)
    ):
        return False
    names = (*claim.names, balancer["name"]) if holder else claim.names
    pattern = claim.children.replace("{name}", f"(?:{'|'.join(map(re.escape, names))})")
    return re.fullmatch(pattern, child.get("name") or "") is not None
