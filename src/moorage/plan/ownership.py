"""Which resources are ours, and when it is safe to conclude that one does not exist.

The promises rest on this module: nothing is deleted unless `is_ours` or `is_claimed` holds for it, and nothing
is created unless `find` came back empty and `may_create` agrees.
"""

from collections.abc import Iterable, Sequence

from moorage.model import kinds, marks, rows
from moorage.model.kind import Kind, MarkIn, Row
from moorage.model.ledger import Entry, deletion_slot, slot
from moorage.model.marks import Mark, short
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Query, Snapshot
from moorage.model.stack import Claim
from moorage.model.step import Action, Step
from moorage.plan.draft import Draft


def key_of(draft: Draft, row: Row) -> str | None:
    """Returns the logical key, in its short form, of the owner's mark on this resource."""
    for mark in row["marks"]:
        if draft.owner.made(mark):
            return str(mark.key)
    return None


def is_ours(draft: Draft, row: Row, key: str) -> bool:
    """Says whether the resource has the owner's mark for this key."""
    return key_of(draft, row) == short(key)


def in_project(draft: Draft, row: Row) -> bool:
    """Says whether it is in our project. An administrator can read, and delete, whatever an id names in any."""
    return row.get("project_id") in (None, "", draft.snapshot.identity.project_id)


def is_claimed(claim: Claim | None, row: Row) -> bool:
    """Says whether a resource that the owner points at is the one that the tool we replace made for it."""
    if claim is None or row["marks"] or not (claim.name or claim.description):
        return False
    return all(
        wanted is None or row.get(field) == wanted
        for field, wanted in (("name", claim.name), ("description", claim.description))
    )


def find(
    draft: Draft, kind: Kind, key: str, listed: Sequence[Row], claim: Claim | None = None
) -> list[Row] | None:
    """Returns all that is ours under a key: what a list showed with our mark, or the ledger or a claim points at.

    None means that something may exist which we cannot see; the draft then says why.
    """
    found = [row for row in listed if is_ours(draft, row, key)]
    entry = draft.entry(kind, key)
    if entry.id and all(row["id"] != entry.id for row in found):
        row = draft.snapshot.get(kind, entry.id)
        if isinstance(row, Missing):
            if not _accept_absence(draft, kind, entry, row):
                return None
            forget(draft, kind, key)
        elif in_project(draft, row) and (is_ours(draft, row, key) or (not found and is_claimed(claim, row))):
            found = with_row(found, row)
        else:
            refuse_if_restored(draft, kind, [] if found else [row])
            forget(draft, kind, key)
    if claim and not found:
        pointed = [draft.snapshot.get(kind, id) for id in claim.ids]
        if claim.name_is_proof and claim.name:
            pointed += draft.snapshot.where(kind, name=claim.name)
        usable = [row for row in pointed if not isinstance(row, Missing) and in_project(draft, row)]
        refuse_if_restored(draft, kind, usable)
        found = list({r["id"]: r for r in usable if is_ours(draft, r, key) or is_claimed(claim, r)}.values())
    return found


def with_row(found: Sequence[Row], row: Row) -> list[Row]:
    """Returns these with `row` among them once. A cloud answers to other spellings of an id, which would make twins."""
    return [*found] if any(each["id"] == row["id"] for each in found) else [*found, row]


def refuse_if_restored(draft: Draft, kind: Kind, pointed: Iterable[Row]) -> None:
    """Raises `Halt` if the owner points at what its namesake made in another scope: it has come from a backup.

    Building anew would cost it its address. It may also be a copy beside a living original, so a person decides.
    A copy may be deleted, but not the very object for which they were made: nothing would remove them then.
    """
    if not kind.mark_can_change:
        return
    leaving = not (draft.stack.resources or draft.stack.balancer)
    otherwise = (
        "remove this owner's finalizer"
        if leaving
        else "create this owner again without its annotations and status"
    )
    for row in pointed:
        for mark in row["marks"]:
            copy_leaves = leaving and mark.uid != draft.owner.uid
            if mark.owner == draft.owner.hash and key_of(draft, row) is None and not copy_leaves:
                raise Halt(
                    Blocked(
                        Reason.NEEDS_ADOPTION,
                        f"The {rows.title(kind, row)} that this owner names was made for it by another cluster.",
                        f"After a restore, run `moorage adopt --from-scope {mark.scope}`. If that cluster still "
                        f"runs, {otherwise}.",
                    )
                )


def _accept_absence(draft: Draft, kind: Kind, entry: Entry, missing: Missing) -> bool:
    """Says whether something that we made, and cannot read, may be taken as gone. If not, the draft says why."""
    left = entry.until - draft.context.now
    if left > 0:
        draft.wait(
            Reason.NOT_VISIBLE_YET, f"The new {kind.label} {entry.id} cannot be read back yet.", min(left, 1)
        )
        return False
    if missing is Missing.HIDDEN:
        draft.block(
            Reason.CANNOT_READ_BACK,
            f"The {kind.label} {entry.id} was made for this owner, and this credential cannot read it. "
            "Nothing more is created.",
        )
        return False
    if entry.id not in draft.context.history.deleted:
        confirm_by_second_plan(draft, f"{entry.id} is gone")
    return True


def may_create(draft: Draft, kind: Kind, key: str) -> bool:
    """Says whether to send a create, given that `find` has found nothing."""
    name = slot(kind, key)
    # With a natural key, the cloud itself refuses the second of two.
    allowed = bool(kind.natural_key) or not await_arrival(draft, name)
    if kind.api.hides_silently:
        require_visibility(draft.snapshot)
        if allowed and name in draft.entries:
            confirm_by_second_plan(draft, name)
    return allowed


def await_arrival(draft: Draft, name: str) -> bool:
    """Says whether a write in this ledger slot had an unknown result and may still take effect."""
    entry = draft.entries.get(name)
    if entry is None or entry.id or entry.until <= draft.context.now:
        return False
    cause = draft.context.history.last_refusal.get(name, f"No reply to a write of {name} was seen.")
    waiting = Waiting(
        Reason.UNKNOWN_RESULT,
        f"{cause} Waiting in case it takes effect late.",
        pause=min(entry.until - draft.context.now, 3),
    )
    if waiting not in draft.problems:
        draft.problems.append(waiting)
    return True


def await_deletion(draft: Draft, kind: Kind, key: str) -> bool:
    """Says whether a delete of what is wanted again may still arrive.

    Neutron and Barbican delete a port or a secret that is in use, and no server or load balancer recovers.
    """
    return await_arrival(draft, deletion_slot(kind, key))


def await_lane(draft: Draft, kind: Kind, row: Row, *, own: bool) -> bool:
    """Says whether another owner's write to a shared resource may still arrive; with `own`, or one of this owner's.

    Octavia's tags are written as a whole and without a revision, so a late write would bring back the mark of
    an owner that has left, or wipe that of one that has joined.
    """
    unanswered = draft.context.unanswered_writes(row["id"])
    left = max((seconds for by, seconds in unanswered.items() if own or by != draft.owner.tag), default=0)
    if left > 0:
        message = f"A write to the {rows.title(kind, row)} had no reply, and may take effect late."
        draft.wait(Reason.UNKNOWN_RESULT, message, left)
    return left > 0


def require_visibility(snapshot: Snapshot) -> None:
    """Raises `Halt` unless the credential can see what every project has, such as its default security group.

    Neutron gives a credential without `reader` empty lists, and no error.
    """
    identity = snapshot.identity
    for query in visibility_reads(snapshot):
        if not snapshot.rows(query):
            message = (
                f"{query.kind.api.name} hides the resources of project {identity.project_name} from this credential, "
                f"whose roles are {', '.join(sorted(identity.roles)) or 'unknown'}. Nothing is created or deleted."
            )
            raise Halt(Blocked(Reason.CANNOT_READ_BACK, message))


def visibility_reads(snapshot: Snapshot) -> Iterable[Query]:
    for kind in kinds.always_present():
        assert kind.always_present
        name, extension = kind.always_present
        if extension in snapshot.features(kind.api).extensions:
            yield Query.of(kind, name=name, project_id=snapshot.identity.project_id)


def confirm_by_second_plan(draft: Draft, conclusion: str) -> None:
    """Has a conclusion count only if a second plan, on newer reads, draws it too.

    That is for what rests on an empty list, and cannot be taken back. `reader` can come or go between that list
    and `require_visibility`. Of two plans in a row, one has both on the same side of the change.
    """
    draft.unproven.add(conclusion)


def twin_to_keep(
    draft: Draft, kind: Kind, key: str, twins: Sequence[Row], published: Sequence[str] = ()
) -> Row:
    """Returns the one of several twins to keep: the published one, the one that we recorded, or the oldest."""
    recorded = draft.entry(kind, key).id
    if len(twins) == 1:
        return twins[0]
    return min(
        twins, key=lambda row: (row["id"] not in published, row["id"] != recorded, rows.oldest_first(row))
    )


def remember(draft: Draft, kind: Kind, key: str, row: Row, *, worked: bool = True) -> Entry:
    """Puts its id into the ledger. It counts as never having worked only if we made it, and have not seen it work."""
    before = draft.entry(kind, key)
    entry = Entry(row["id"], never_worked=before.never_worked and not worked and before.id in ("", row["id"]))
    draft.entries[slot(kind, key)] = entry
    return entry


def forget(draft: Draft, kind: Kind, key: str) -> None:
    """Takes the resource out of the ledger."""
    draft.entries.pop(slot(kind, key), None)


def tagging(kind: Kind, key: str, row: Row, tags: list[str], reason: str, lane: str = "") -> Step:
    """Returns the step that gives a resource exactly these tags, by its service's call for that.

    Where the tags may hold the mark, it goes in the resource's own lane, unless it is given another.
    """
    lane = lane or (row["id"] if kind.later_marks_in_tags else "")
    return Step(Action.UPDATE, kind, key, reason, row["id"], body={"tags": tags}, verb="tags", lane=lane)


def marking(kind: Kind, key: str, row: Row, mark: Mark | None, reason: str, lane: str = "") -> Step | None:
    """Returns the next step towards a resource having this mark, or no mark. None if its mark cannot change.

    Where a tag overrides the description's mark, the description's goes first, so that it never counts again.
    """
    description = row.get("description") or ""
    if kind.later_marks_in_tags and "tags" in row and (mark or not marks.in_text(description)):
        marked = marks.retagged(row["tags"], ()) + ([str(mark)] if mark else [])
        return tagging(kind, key, row, marked, reason, lane)
    if kind.mark is MarkIn.DESCRIPTION and kind.mark_can_change:
        body = {"description": marks.as_suffix(description, mark)}
        revision = row.get("revision_number")
        return Step(Action.UPDATE, kind, key, reason, row["id"], body=body, revision=revision, lane=lane)
    if kind.mark is MarkIn.TAGS:
        tags = {"tags": marks.retagged(row.get("tags") or (), [mark] if mark else [])}
        verb = "tags" if kind.api.tags_call else ""
        return Step(Action.UPDATE, kind, key, reason, row["id"], body=tags, verb=verb, lane=lane)
    return None
