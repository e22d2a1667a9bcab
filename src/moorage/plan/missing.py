"""Says when a resource that the cloud no longer shows counts as gone.

A service can answer 404 for what exists, as when its database fails over, and nothing in its answers tells the two
apart. To believe it at once would let a deleted owner go and leave its server behind, or make a second server or load
balancer for every owner. So unless we have deleted it ourselves, it has to stay away for a while.
"""

import math

from moorage.model.kind import Kind
from moorage.model.ledger import SECOND_LOOK_NOTE
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing
from moorage.plan import inventory
from moorage.plan.draft import Draft

SECOND_LOOK = 10  # seconds


def awaits_second_look(draft: Draft, kind: Kind, key: str) -> bool:
    """Says whether a resource in the ledger has gone missing too recently to act on. The draft then says so."""
    id = _missing_id(draft, kind, key)
    if id is None:
        return False
    name, now = SECOND_LOOK_NOTE + id, draft.context.now
    note = draft.context.ledger.notes.get(name)
    if note is None:
        # `now` is when this pass began, perhaps long before the read. So the next pass starts the clock.
        draft.notes[name] = ""
    else:
        due = min(int(note) if note.isdecimal() else math.inf, math.ceil(now + SECOND_LOOK))
        draft.notes[name] = str(due)
        if due <= now:
            return False
    message = f"The {kind.label} {id} has gone missing, and is looked for again before that is acted on."
    draft.wait(Reason.NOT_VISIBLE_YET, message, 1)
    draft.missing.add(key)
    return True


def _missing_id(draft: Draft, kind: Kind, key: str) -> str | None:
    """Returns the id that the ledger has under a key, if the cloud denies it and we have sent no delete."""
    if kind.api.hides_silently:
        return None  # such a service has to show something that is always there, which is the better proof
    entry = draft.entry(kind, key)
    is_new = entry.until > draft.context.now  # it is waited for in any case
    if not entry.id or is_new or entry.id in draft.context.history.deleted:
        return None
    if any(row["id"] == entry.id for row in inventory.owned(draft, kind)):
        return None
    return entry.id if draft.snapshot.get(kind, entry.id) is Missing.GONE else None
