"""Which resources are ours, and when it is safe to conclude that one does not exist.

The promises rest on this module: nothing is deleted unless `is_ours` or `is_claimed` holds for it, and nothing
is created unless `find` came back empty and `may_create` agrees.
"""

from collections.abc import Iterable, Sequence

from moorage.model import marks, rows
from moorage.model.apis import NEUTRON
from moorage.model.kind import Kind, MarkIn, Row
from moorage.model.kinds.neutron import SECURITY_GROUP
from moorage.model.ledger import Entry, deletion_slot, slot
from moorage.model.marks import Mark, short
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Claim
from moorage.model.step import Action, Step
from moorage.plan.draft import Draft

READER_REMEDY = (
    "Use a credential that has the reader role as well as member. An application credential keeps the roles "
    "that it was made with, so make a new one."
)


def key_of(draft: Draft, row: Row) -> str | None:
    """The logical key in our mark on this resource, in its short form."""
    for mark in row["marks"]:
        if draft.owner.made(mark):
            return str(mark.key)
    return None


def is_ours(draft: Draft, row: Row, key: str) -> bool:
    return key_of(draft, row) == short(key)


def in_project(draft: Draft, row: Row) -> bool:
    """An administrator's credential reads, and can delete, whatever an id names in any project."""
    return row.get("project_id") in (None, "", draft.snapshot.identity.project_id)


def is_claimed(claim: Claim | None, row: Row) -> bool:
    """Whether a resource that the owner points at is the one that the tool we replace made for it."""
    if claim is None or row["marks"] or not (claim.name or claim.description):
        return False
    return all(
        wanted is None or row.get(field) == wanted
        for field, wanted in (("name", claim.name), ("description", claim.description))
    )


def find(
    draft: Draft, kind: Kind, key: str, listed: Sequence[Row], claim: Claim | None = None
) -> list[Row] | None:
    """All that is ours under a key: what a list showed with our mark, and what the ledger or a claim points at.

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
    """A cloud answers to other spellings of an id, and a resource that is counted twice is its own twin."""
    return [*found] if any(each["id"] == row["id"] for each in found) else [*found, row]


def is_movable(kind: Kind) -> bool:
    """Whether its mark can change. Secrets, server groups and application credentials take no update."""
    return kind.mark_can_change


def refuse_if_restored(draft: Draft, kind: Kind, pointed: Iterable[Row]) -> None:
    """An owner that points at what its namesake made in another scope has come from a backup.

    Building anew would cost it its address. It may also be a copy beside a living original, so a person decides.
    A copy may be deleted, but not the very object for which they were made: nothing would remove them then.
    """
    if not is_movable(kind):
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
    """Read your write: something that we made and cannot read is not therefore gone."""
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
            READER_REMEDY,
        )
        return False
    return True


def may_create(draft: Draft, kind: Kind, key: str) -> bool:
    """Whether to send a create, given that `find` has found nothing."""
    name = slot(kind, key)
    # With a natural key, the cloud itself refuses the second of two.
    allowed = bool(kind.natural_key) or not await_arrival(draft, name)
    if kind.api.hides_silently:
        require_sight(draft.snapshot)
        if allowed and name in draft.entries:
            look_twice(draft, name)
    return allowed


def await_arrival(draft: Draft, name: str) -> bool:
    """Whether a write in this ledger slot had an unknown result and may still take effect."""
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
    """Whether a delete of what is wanted again may still arrive.

    Neutron and Barbican delete a port or a secret that is in use, and no server or load balancer recovers.
    """
    return await_arrival(draft, deletion_slot(kind, key))


def await_lane(draft: Draft, kind: Kind, row: Row, *, own: bool) -> bool:
    """Whether another owner's write to a shared resource may still arrive; with `own`, or one of this owner's.

    Octavia's tags are written as a whole and without a revision, so a late write would bring back the mark of
    an owner that has left, or wipe that of one that has joined.
    """
    doubts = draft.context.doubts(row["id"])
    left = max((seconds for by, seconds in doubts.items() if own or by != draft.owner.tag), default=0)
    if left > 0:
        message = f"A write to the {rows.title(kind, row)} had no reply, and may take effect late."
        draft.wait(Reason.UNKNOWN_RESULT, message, left)
    return left > 0


def require_sight(snapshot: Snapshot) -> None:
    """Neutron gives a credential without `reader` empty lists, and no error. Every project has a default group."""
    if "security-group" not in snapshot.features(NEUTRON).extensions:
        return
    if not snapshot.where(SECURITY_GROUP, name="default", project_id=snapshot.identity.project_id):
        identity = snapshot.identity
        raise Halt(
            Blocked(
                Reason.CANNOT_READ_BACK,
                f"Neutron hides the resources of project {identity.project_name} from this credential, whose "
                f"roles are {', '.join(sorted(identity.roles)) or 'unknown'}. Nothing is created or deleted.",
                READER_REMEDY,
            )
        )


def look_twice(draft: Draft, conclusion: str) -> None:
    """For what rests on an empty list of Neutron's, and cannot be taken back.

    `reader` can come or go between that list and `require_sight`. Of two plans in a row, one has both on the
    same side of the change.
    """
    draft.unproven.add(conclusion)


def senior(draft: Draft, kind: Kind, key: str, twins: Sequence[Row], published: Sequence[str] = ()) -> Row:
    """Of twins, the one to keep: the published one, the one that we recorded, or the oldest."""
    recorded = draft.entry(kind, key).id
    if len(twins) == 1:
        return twins[0]
    return min(
        twins, key=lambda row: (row["id"] not in published, row["id"] != recorded, rows.seniority(row))
    )


def remember(draft: Draft, kind: Kind, key: str, row: Row, *, worked: bool = True) -> Entry:
    """Notes that we have seen it. It stays fresh only if we made it and it has never worked."""
    before = draft.entry(kind, key)
    entry = Entry(row["id"], fresh=before.fresh and not worked and before.id in ("", row["id"]))
    draft.entries[slot(kind, key)] = entry
    return entry


def forget(draft: Draft, kind: Kind, key: str) -> None:
    draft.entries.pop(slot(kind, key), None)


def marking(kind: Kind, key: str, row: Row, mark: Mark | None, reason: str, lane: str = "") -> Step | None:
    """Returns the next step towards a resource having this mark, or no mark. None if its mark cannot change.

    Where a tag overrides the description's mark, the description's goes first, so that it never counts again.
    """
    description = row.get("description") or ""
    if kind.later_marks_in_tags and "tags" in row and (mark or not marks.in_text(description)):
        tags = {"tags": marks.retagged(row["tags"], ()) + ([str(mark)] if mark else [])}
        return Step(
            Action.UPDATE, kind, key, reason, row["id"], body=tags, verb="tags", lane=lane or row["id"]
        )
    if kind.mark is MarkIn.DESCRIPTION and is_movable(kind):
        body = {"description": marks.as_suffix(description, mark)}
        revision = row.get("revision_number")
        return Step(Action.UPDATE, kind, key, reason, row["id"], body=body, revision=revision, lane=lane)
    if kind.mark is MarkIn.TAGS:
        tags = {"tags": marks.retagged(row.get("tags") or (), [mark] if mark else [])}
        verb = "tags" if kind.api.tags_call else ""
        return Step(Action.UPDATE, kind, key, reason, row["id"], body=tags, verb=verb, lane=lane)
    return None
