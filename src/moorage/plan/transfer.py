"""Moving an owner's resources from another scope into its own. Only marks change.

A resource with children, which is to say a load balancer, goes last. Until it has gone, the controller holds back
(`ownership.refuse_if_restored`). So a move that is cut short is seen by nobody, and the next one finds the rest by
the marks that are left.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model import kinds, rows
from moorage.model.kind import Kind, MarkIn, Parent, Row
from moorage.model.marks import Mark
from moorage.model.reasons import Reason
from moorage.model.snapshot import ById, Missing, Query
from moorage.model.stack import Transfer
from moorage.model.step import After, Precondition
from moorage.plan import ownership
from moorage.plan.draft import Draft

_Found = tuple[Kind, Row]


def plan_transfer(draft: Draft, transfer: Transfer) -> None:
    """Gives each of the resources, with its children, the owner's present mark in place of its former one."""
    draft.snapshot.need(ById(*each) for each in transfer.resources)
    found = [(kind, row) for kind, id in transfer.resources if (row := _read(draft, kind, id))]
    to_move = [(kind, row) for kind, row in found if _former_mark(draft, transfer, row)]
    parents = [(kind, row) for kind, row in to_move if kinds.children(kind)]
    for kind, row in parents:
        if kind.failure_blocks_children and rows.has_failed(kind, row):
            message = f"The {rows.title(kind, row)} is in ERROR, and takes no change to its mark."
            draft.block(Reason.IN_ERROR, message, "Ask the cloud's operator for a failover.")
    if draft.problems:
        return
    for kind, row in to_move:
        if not kinds.children(kind):
            _move(draft, transfer, kind, row)
    for kind, row in parents:
        _move_with_children(draft, transfer, kind, row)


def _move_with_children(draft: Draft, transfer: Transfer, kind: Kind, row: Row) -> None:
    if rows.in_progress(kind, row):
        draft.wait_for(kind, row)
        return
    for child_kind, child in _marked_descendants(draft, [(kind, row)]):
        _move(draft, transfer, child_kind, child, lane=row["id"])
    after = (Precondition.OTHER_MARKS_MOVED,) if draft.steps or draft.problems else ()
    _move(draft, transfer, kind, row, lane=row["id"], after=after)


def _read(draft: Draft, kind: Kind, id: str) -> Row | None:
    row = draft.snapshot.get(kind, id)
    if row is Missing.HIDDEN:
        message = f"The {kind.label} {id} cannot be read."
        draft.block(Reason.CANNOT_READ_BACK, message)
    return None if isinstance(row, Missing) else row


def _marked_descendants(draft: Draft, parents: Sequence[_Found]) -> list[_Found]:
    """Returns all below these that is of a kind with marks, a generation at a time."""
    queries = [
        Query(child, ((link.field, row["id"]),)) if link.field else Query(child, parent=row["id"])
        for kind, row in parents
        for child, link in kinds.children(kind)
        if child.mark is not MarkIn.NOWHERE and _may_have(row, child, link)
    ]
    draft.snapshot.need(queries)
    children = [(query.kind, row) for query in queries for row in draft.snapshot.rows(query)]
    return children + _marked_descendants(draft, children) if children else []


def _may_have(parent: Row, child: Kind, link: Parent) -> bool:
    """Says whether a read could find such children, as far as the parent's own row tells."""
    if link.child_field:
        return bool(parent.get(link.child_field))
    return link.kind.child_list != child.plural or rows.has_children(parent)


def _former_mark(draft: Draft, transfer: Transfer, row: Row) -> Mark | None:
    return next((m for m in row["marks"] if (m.scope, m.owner) == (transfer.scope, draft.owner.hash)), None)


def _move(draft: Draft, transfer: Transfer, kind: Kind, row: Row, lane: str = "", after: After = ()) -> None:
    old = _former_mark(draft, transfer, row)
    if old is None:
        return
    if lane and rows.in_progress(kind, row):
        draft.wait_for(kind, row)
        return
    new = draft.owner.mark(old.key)
    step = ownership.marking(kind, old.key, row, new, "its mark names the former cluster", lane)
    assert step
    if kind.mark is MarkIn.TAGS:
        # The marks of those who share it stay as they are.
        swapped = {str(old): str(new), old.owner_tag: new.owner_tag}
        step = replace(step, body={"tags": list(dict.fromkeys(swapped.get(tag, tag) for tag in row["tags"]))})
    draft.add(replace(step, after=after))
