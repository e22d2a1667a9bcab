"""Deleting what is ours and no longer wanted: dependants first, and never from under somebody else."""

from collections.abc import Sequence

from moorage.model import rows
from moorage.model.kind import Kind, Row, State
from moorage.model.ledger import slot
from moorage.model.marks import short
from moorage.model.reasons import Reason
from moorage.model.step import Action, After, Precondition, Record, Step, purge
from moorage.plan import inventory, missing, ownership
from moorage.plan.draft import Draft


def remove_unwanted(draft: Draft, kinds: Sequence[Kind]) -> None:
    """Deletes the owner's resources of these kinds that its Stack does not want, or releases those to be kept."""
    wanted = {slot(resource.kind, resource.key) for resource in draft.stack.resources}
    spared = {short(key) for key in draft.stack.spared}
    for kind in sorted(kinds, key=lambda kind: kind.rank):
        for key in inventory.keys(draft, kind):
            if slot(kind, key) in wanted or key in spared:
                continue
            if missing.awaits_second_look(draft, kind, key):
                draft.going[key] = kind.rank
                continue
            claim = inventory.claim_for(draft, kind, key)
            found = ownership.find(draft, kind, key, inventory.owned(draft, kind), claim)
            if found is None or (not found and ownership.await_arrival(draft, slot(kind, key))):
                draft.going[key] = kind.rank
            for row in found or ():
                if draft.stack.keeps(key):
                    release(draft, kind, key, row)
                else:
                    ownership.remember(draft, kind, key, row)
                    if row["id"] not in draft.retained:
                        _remove(draft, kind, key, row)


def release(draft: Draft, kind: Kind, key: str, row: Row, lane: str = "") -> None:
    """Takes the mark off a resource, which makes it the user's: nothing of ours will delete it."""
    step = ownership.marking(kind, key, row, None, "it is to be kept", lane)
    if step and row["marks"]:
        draft.add(step)
    else:
        ownership.forget(draft, kind, key)


def remove_twin(draft: Draft, kind: Kind, key: str, twin: Row) -> None:
    """Deletes a second copy that a late create has made, unless it has come into use."""
    if twin.get(kind.in_use_if) or draft.hooks(kind).is_in_use(draft, twin):
        draft.notice(
            Reason.TWIN_IN_USE,
            f"The {rows.title(kind, twin)} is a second copy, and is left because it is in use.",
        )
    elif rows.state(kind, twin) is State.DELETING:
        draft.wait_for(kind, twin)
    else:
        draft.add(Step(Action.DELETE, kind, key, "it is a second copy", twin["id"]))


def _remove(draft: Draft, kind: Kind, key: str, row: Row) -> None:
    after: After = tuple(other for other, rank in draft.going.items() if rank < kind.rank)
    draft.going[key] = kind.rank
    state = rows.state(kind, row)
    refused_for_now = state is State.PENDING and not kind.states.deletable_while_pending
    if state is State.DELETING or (refused_for_now and not after):
        if not draft.hooks(kind).end_pending(draft, key, row):
            draft.wait_for(kind, row)
        return
    if state is State.SOFT_DELETED:
        draft.add(purge(kind, key, row))
        return
    if report_if_undeletable(draft, kind, row):
        return
    if not after and not draft.hooks(kind).free(draft, key, row):
        after = (Precondition.UNUSED,)
    record = Record.IN_FLIGHT  # see `ownership.await_deletion`
    draft.add(Step(Action.DELETE, kind, key, "not wanted", row["id"], after=after, record=record))


def report_if_undeletable(draft: Draft, kind: Kind, row: Row) -> bool:
    """Says whether the cloud refuses every delete of it, and blocks the owner if so."""
    failed = rows.is_undeletable(kind, row)
    if failed:
        draft.block(
            Reason.IN_ERROR,
            f"The cloud has failed to delete the {rows.title(kind, row)}.",
            "Only the cloud's operator can reset its state. Moorage carries on once that is done.",
        )
    return failed
