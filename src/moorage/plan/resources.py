"""Creating and updating any resource, from the description of its kind."""

from collections.abc import Sequence

from moorage.model import kinds, marks, rows
from moorage.model.kind import Change, Kind, Row, State
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Unknown
from moorage.model.stack import Claim, Resource
from moorage.model.step import Action, Record, Step, purge
from moorage.plan import compare, inventory, missing, ownership, removal
from moorage.plan.draft import Draft


def plan_resource(draft: Draft, resource: Resource) -> None:
    """Finds the resource, and plans its create, its update or its replacement."""
    kind, key = resource.kind, resource.key
    if missing.awaits_second_look(draft, kind, key):
        if resource.obstacle is None:
            body = draft.marked(kind, key, draft.resolve(dict(resource.fields)))
            draft.add(Step(Action.CREATE, kind, key, "it does not exist", body=body, after=(key,)))
        return
    # Without a claim, the name still recognises one that the ledger points at and whose mark was overwritten.
    claim = inventory.claim_for(draft, kind, key) or Claim(kind, key, name=resource.fields.get("name"))
    found = ownership.find(draft, kind, key, inventory.owned(draft, kind), claim)
    if found is None or ownership.await_deletion(draft, kind, key):
        return
    wanted = draft.resolve(dict(resource.fields))
    if not found:
        if _may_be_made(draft, resource) and ownership.may_create(draft, kind, key):
            _create(draft, resource, wanted)
        return

    row = ownership.twin_to_keep(draft, kind, key, found, claim.ids)
    for twin in found:
        if twin is not row:
            removal.remove_twin(draft, kind, key, twin)
    state = rows.state(kind, row)
    entry = ownership.remember(draft, kind, key, row, worked=state is State.USABLE)
    draft.found(key, row, ready=state is State.USABLE)
    if rows.in_progress(kind, row):
        if not draft.hooks(kind).end_pending(draft, key, row):
            draft.wait_for(kind, row)
    elif state is State.SOFT_DELETED:
        # One that is not to be made again is left, so that whoever deleted it can still restore it.
        if _may_be_made(draft, resource):
            draft.add(purge(kind, key, row))
    elif state is State.FAILED:
        _failed(draft, resource, row, replace=entry.never_worked or resource.replace_on_error)
    else:
        _update(draft, resource, wanted, row)


def _may_be_made(draft: Draft, resource: Resource) -> bool:
    """Says whether the resource may be created now, and reports why if it may not."""
    if whole := _running_whole(draft, resource):
        kind, row = whole
        draft.block(
            Reason.PART_MISSING,
            f"The {rows.title(kind, row)} has lost its {resource.kind.label} {resource.fields['name']}.",
            f"A {kind.label} is given it only when it is made, so replace the {kind.label}.",
        )
        return False
    if resource.obstacle and resource.obstacle not in draft.problems:
        draft.problems.append(resource.obstacle)
    return resource.obstacle is None


def _running_whole(draft: Draft, part: Resource) -> tuple[Kind, Row] | None:
    """Returns what the resource is a part of, if that has been made already."""
    if not part.part_of:
        return None
    candidates = (
        (kind, row) for kind in kinds.every() if kind.takes_parts for row in inventory.owned(draft, kind)
    )
    for kind, row in candidates:
        if ownership.is_ours(draft, row, part.part_of) and rows.state(kind, row) is State.USABLE:
            return kind, row
    return None


def _create(draft: Draft, resource: Resource, wanted: Fields) -> None:
    kind, key = resource.kind, resource.key
    body = draft.marked(kind, key, wanted)
    if not kind.api.tags_in_create:
        body.pop("tags", None)  # refused or dropped in a create; the next plan adds them
    unready = tuple(other for other in resource.after if other not in draft.ready)
    after = unready + draft.hooks(kind).before_create(draft, resource)
    draft.add(Step(Action.CREATE, kind, key, "it does not exist", body=body, after=after, record=Record.ID))
    draft.hooks(kind).after_create(draft, resource)


def _failed(draft: Draft, resource: Resource, row: Row, *, replace: bool) -> None:
    kind = resource.kind
    if removal.report_if_undeletable(draft, kind, row):
        return
    cause = kind.states.cause(row)
    message = f"The {rows.title(kind, row)} is in ERROR{f': {cause}' if cause else '.'}"
    if replace:
        draft.notice(Reason.REPLACING, f"{message} It is being replaced.")
        draft.add(Step(Action.DELETE, kind, resource.key, "it is in ERROR", row["id"]))
    else:
        draft.block(
            Reason.IN_ERROR, message, "It has been in use, so it is left alone. Repair it, or delete it."
        )


def _update(draft: Draft, resource: Resource, wanted: Fields, row: Row) -> None:
    kind, key, id = resource.kind, resource.key, row["id"]
    if not row["marks"] and (step := ownership.marking(kind, key, row, draft.owner.mark(key), "adopted")):
        draft.add(step)
        return
    for name in compare.differences(kind, wanted, row, Change.FIXED):
        if not isinstance(wanted[name], Unknown):
            report_fixed(draft, kind, row, name, wanted[name])
    changes = draft.hooks(kind).plan_changes(draft, key, row, compare.differences(kind, wanted, row))
    if changes:
        draft.add(Step(Action.UPDATE, kind, key, compare.described(changes), id, body=changes, lane=id))
    add_tags(draft, kind, key, row, wanted.get("tags") or ())


def report_fixed(draft: Draft, kind: Kind, row: Row, name: str, wanted: object) -> None:
    """Tells the user that a field differs which only a create can set."""
    draft.notice(
        Reason.CANNOT_CHANGE_IN_PLACE,
        f"The {rows.title(kind, row)} has {name} {row[name]}, not {wanted}. The cloud cannot change that in "
        "place, so it stays until the resource is made anew.",
    )


def add_tags(draft: Draft, kind: Kind, key: str, row: Row, wanted: Sequence[str]) -> None:
    """Adds the wanted tags that the resource lacks. Tags that others have put there stay."""
    actual = row.get("tags") or ()
    lacking = [tag for tag in marks.retagged(wanted, ()) if tag not in actual]
    if lacking and "tags" in row and kind.api.tags_call:
        draft.add(ownership.tagging(kind, key, row, [*actual, *lacking], "it lacks a tag"))
