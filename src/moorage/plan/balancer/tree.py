"""Reads the children of a load balancer, and sorts them into what is this owner's and what is not."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import (
    L7_POLICY,
    LISTENER,
    LOAD_BALANCER,
    MEMBER,
    MONITOR,
    POOL,
    Socket,
    socket,
)
from moorage.model.outcome import Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Unknown
from moorage.model.snapshot import Children, Missing, Query
from moorage.plan import ownership
from moorage.plan.balancer import providers, takeover
from moorage.plan.draft import Draft


def is_enabled(row: Fields) -> bool:
    return bool(row.get("admin_state_up", True))


class Tree(Struct, frozen=True):
    """This owner's children of one load balancer, and the listeners that others have there."""

    id: str | Unknown  # of the load balancer
    shared: bool = False  # it can outlive this owner
    vip: str = ""
    ovn: bool = False
    listeners: Sequence[Row] = ()
    foreign: Sequence[Row] = ()  # the listeners of others
    pools: Sequence[Row] = ()
    monitors: dict[str, Row] = {}  # by pool id
    policies: dict[str, list[Row]] = {}  # by listener id, in the order of their positions
    # The ids of listeners that OVN has left in PENDING_UPDATE, and that only a write takes out of it.
    left_pending: frozenset[str] = frozenset()

    @property
    def has_children(self) -> bool:
        return bool(self.listeners or self.pools)

    def listeners_by_socket(self) -> dict[Socket, Row]:
        return {socket(row): row for row in self.listeners}

    def default_pool_ids(self) -> dict[Socket, str | None]:
        return {socket(row): row.get("default_pool_id") for row in self.listeners}

    def routes_to(self, pool_id: str) -> bool:
        """Says whether one of our policies sends requests to this pool."""
        return any(
            row.get("redirect_pool_id") == pool_id for listed in self.policies.values() for row in listed
        )

    def uses(self, pool_id: str) -> bool:
        """Says whether one of our listeners sends requests to this pool, by default or by a policy."""
        return any(row.get("default_pool_id") == pool_id for row in self.listeners) or self.routes_to(pool_id)

    def routing_ids(self) -> set[str]:
        """Returns the ids of the listeners, and of their enabled policies."""
        enabled = (row for listed in self.policies.values() for row in listed if is_enabled(row))
        return {row["id"] for row in (*self.listeners, *enabled)}

    def pending_child(self) -> tuple[Kind, Row] | None:
        """Returns the first child that the cloud is working on, if there is one."""
        for kind, row in self._children():
            if rows.in_progress(kind, row) and row["id"] not in self.left_pending:
                return kind, row
        return None

    def _children(self) -> Iterator[tuple[Kind, Row]]:
        yield from ((LISTENER, row) for row in self.listeners)
        yield from ((POOL, row) for row in self.pools)
        yield from ((MONITOR, row) for row in self.monitors.values())
        yield from ((L7_POLICY, row) for listed in self.policies.values() for row in listed)


def first_reads(balancer: Row) -> list[Query]:
    return [Query.of(kind, loadbalancer_id=balancer["id"]) for kind in (LISTENER, POOL)]


def read_tree(draft: Draft, balancer: Row, *, holder: bool, with_members: bool = False) -> Tree:
    """Returns the children of a load balancer. Members and L7 rules cost more, and are read where they are needed.

    `with_members` says that they will be, so that they are read beside the monitors.
    """
    snapshot = draft.snapshot
    queries = first_reads(balancer)
    snapshot.need(queries)
    all_listeners, all_pools = map(snapshot.rows, queries)
    _require_all_listed(draft, balancer, [*all_listeners, *all_pools])

    listeners: list[Row] = []
    foreign: list[Row] = []
    for row in all_listeners:
        (listeners if _is_ours(draft, balancer, row, holder) else foreign).append(row)
    pools = [
        row
        for row in all_pools
        if _is_ours(draft, balancer, row, holder) or _goes_with_our_listeners(draft, row, listeners, foreign)
    ]

    policies = {
        row["id"]: Query.of(L7_POLICY, listener_id=row["id"]) for row in listeners if rows.has_children(row)
    }
    monitors = {
        row["id"]: Query.of(MONITOR, pool_id=row["id"]) for row in pools if row.get("healthmonitor_id")
    }
    members = [Children.of(MEMBER, row) for row in pools] if with_members else []
    snapshot.need([*policies.values(), *monitors.values(), *members])
    for row in listeners:
        if row["id"] in policies and len(snapshot.rows(policies[row["id"]])) < rows.child_count(row):
            ownership.confirm_by_second_plan(draft, f"{row['id']} has lost policies")
    return Tree(
        id=balancer["id"],
        shared=not holder or bool(foreign) or len(balancer["marks"]) > 1,
        vip=balancer["vip_address"],
        ovn=balancer.get("provider") == providers.OVN,
        listeners=listeners,
        foreign=foreign,
        pools=pools,
        monitors={id: row for id, query in monitors.items() for row in snapshot.rows(query)},
        policies={
            id: sorted(snapshot.rows(query), key=lambda row: row["position"])
            for id, query in policies.items()
        },
        left_pending=frozenset(row["id"] for row in listeners if rows.is_abandoned(LISTENER, row, balancer)),
    )


def _require_all_listed(draft: Draft, balancer: Row, listed: Sequence[Row]) -> None:
    """Raises `Halt` while the lists lack a child: it would be made again, left behind, or deleted unseen."""
    unlisted = sorted(set(balancer["child_ids"]) - {row["id"] for row in listed})
    if not unlisted:
        return
    may_be_new = abs(draft.context.now - rows.changed(balancer)) < draft.context.read_grace
    by_id = (draft.snapshot.get(kind, id) for id in unlisted for kind in (LISTENER, POOL))
    if may_be_new or any(not isinstance(row, Missing) for row in by_id):
        message = f"A part of the {rows.title(LOAD_BALANCER, balancer)} is not in Octavia's lists yet."
        raise Halt(Waiting(Reason.NOT_VISIBLE_YET, message, pause=1))
    # If Octavia has only just begun to show nothing, the next plan misses the load balancer too.
    ownership.confirm_by_second_plan(draft, f"{balancer['id']} has lost children")


def _is_ours(draft: Draft, balancer: Row, child: Row, holder: bool) -> bool:
    """Says whether a listener or pool has our mark, or else the replaced tool's tag or name for this owner's.

    Adoption marks the load balancer alone, so its children go on being known by what that tool called them.
    """
    if child["marks"]:
        return ownership.key_of(draft, child) is not None
    if takeover.has_tag(draft, child):
        return True
    claim, tags = draft.stack.balancer_claim, child.get("tags") or ()
    tagged_for_another = claim.sharing and any(tag.startswith(claim.sharing.tag_prefix) for tag in tags)
    if tagged_for_another or not claim.children:
        return False
    names = (*claim.names, balancer["name"]) if holder else claim.names
    pattern = claim.children.replace("{name}", f"(?:{'|'.join(map(re.escape, names))})")
    return re.fullmatch(pattern, child.get("name") or "") is not None


def _goes_with_our_listeners(draft: Draft, pool: Row, ours: Sequence[Row], foreign: Sequence[Row]) -> bool:
    """Says whether an unmarked pool counts as ours because only our listeners use it.

    Where the user may add policies, it has to be a default pool: one behind a policy is the user's.
    """
    users = pool["listener_ids"]
    if (
        pool["marks"]
        or any(row["id"] in users for row in foreign)
        or all(row["id"] not in users for row in ours)
    ):
        return False
    is_default = any(row.get("default_pool_id") == pool["id"] for row in ours)
    return is_default or not draft.stack.balancer_claim.additions_stay
