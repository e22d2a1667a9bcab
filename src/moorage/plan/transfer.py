"""Moving an owner's resources from another scope into its own. Only marks change.

The load balancer goes last. Until it has gone, the controller holds back (`ownership.refuse_if_restored`), so a
move that is cut short is seen by nobody, and the next one finds the rest by the marks that are left.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.kind import Kind, MarkIn, Row
from moorage.model.kinds.octavia import L7_POLICY, LISTENER, LOAD_BALANCER, MONITOR, POOL
from moorage.model.marks import Mark
from moorage.model.reasons import Reason
from moorage.model.rows import State
from moorage.model.snapshot import ById, Missing, Query
from moorage.model.stack import Transfer
from moorage.plan import ownership
from moorage.plan.draft import Draft

_REASON = "its mark names the former cluster"


def plan_transfer(draft: Draft, transfer: Transfer) -> None:
    draft.snapshot.need(ById(*each) for each in transfer.resources)
    found = [(kind, row) for kind, id in transfer.resources if (row := _read(draft, kind, id))]
    balancers = [row for kind, row in found if kind is LOAD_BALANCER]
    for row in balancers:
        if rows.state(LOAD_BALANCER, row) is State.FAILED and _former_mark(draft, transfer, row):
            draft.block(
                Reason.IN_ERROR,
                f"The {rows.title(LOAD_BALANCER, row)} is in ERROR, and takes no change to its mark.",
                "Ask the cloud's operator for a failover.",
            )
    if draft.problems:
        return
    for kind, row in found:
        if kind is not LOAD_BALANCER:
            _move(draft, transfer, kind, row)
    for row in balancers:
        if not _former_mark(draft, transfer, row):
            continue
        if rows.moving(LOAD_BALANCER, row):
            draft.wait_for(LOAD_BALANCER, row)
            continue
        for kind, child in _children(draft, row):
            _move(draft, transfer, kind, child, lane=row["id"])
        after = ("the rest",) if draft.steps or draft.problems else ()
        _move(draft, transfer, LOAD_BALANCER, row, lane=row["id"], after=after)


def _read(draft: Draft, kind: Kind, id: str) -> Row | None:
    row = draft.snapshot.get(kind, id)
    if row is Missing.HIDDEN:
        draft.block(
            Reason.CANNOT_READ_BACK, f"The {kind.label} {id} cannot be read.", ownership.READER_REMEDY
        )
    return None if isinstance(row, Missing) else row


def _children(draft: Draft, balancer: Row) -> Iterator[tuple[Kind, Row]]:
    snapshot = draft.snapshot
    parents = [Query.of(kind, loadbalancer_id=balancer["id"]) for kind in (LISTENER, POOL)]
    snapshot.need(parents)
    listeners, pools = map(snapshot.rows, parents)
    leaves = [Query.of(L7_POLICY, listener_id=row["id"]) for row in listeners if rows.has_roster(row)]
    leaves += [Query.of(MONITOR, pool_id=row["id"]) for row in pools if row.get("healthmonitor_id")]
    snapshot.need(leaves)
    return ((query.kind, row) for query in parents + leaves for row in snapshot.rows(query))


def _former_mark(draft: Draft, transfer: Transfer, row: Row) -> Mark | None:
    return next((m for m in row["marks"] if (m.scope, m.owner) == (transfer.scope, draft.owner.hash)), None)


def _move(
    draft: Draft, transfer: Transfer, kind: Kind, row: Row, lane: str = "", after: tuple[str, ...] = ()
) -> None:
    old = _former_mark(draft, transfer, row)
    if old is None:
        return
    if lane and rows.moving(kind, row):
        draft.wait_for(kind, row)
        return
    new = draft.owner.mark(old.key)
    step = ownership.marking(kind, old.key, row, new, _REASON, lane)
    assert step
    if kind.mark is MarkIn.TAGS:
        # The marks of those who share it stay as they are.
        swapped = {str(old): str(new), old.owner_tag: new.owner_tag}
        step = replace(step, body={"tags": list(dict.fromkeys(swapped.get(tag, tag) for tag in row["tags"]))})
    draft.add(replace(step, after=after))
