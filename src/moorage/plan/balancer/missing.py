"""Says when a load balancer that Octavia no longer shows counts as gone.

Octavia can answer 404 for load balancers that exist, as when its database fails over, and nothing in its answers
tells the two apart. To believe it at once would make a second one for every owner, or delete the port and the
certificates of one that serves. So unless we have deleted it ourselves, it has to stay away for a while.
"""

import math

from moorage.model import ledger
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing
from moorage.plan import inventory
from moorage.plan.draft import Draft

SECOND_LOOK = 10  # seconds
_NOTE = "missing-until"  # the time of the second look; empty in the pass that first missed it


def awaits_second_look(draft: Draft) -> bool:
    """Says whether a load balancer in the ledger has gone missing too recently to act on. The draft then says so."""
    id, note, now = _missing_id(draft), draft.notes.pop(_NOTE, None), draft.context.now
    if id is None:
        return False
    if note is None:
        # `now` is when this pass began, perhaps long before the read. So the next pass starts the clock.
        draft.notes[_NOTE] = ""
    else:
        due = min(int(note) if note.isdecimal() else math.inf, math.ceil(now + SECOND_LOOK))
        draft.notes[_NOTE] = str(due)
        if due <= now:
            return False
    message = f"The load balancer {id} has gone missing, and is looked for again before anything is written."
    draft.wait(Reason.NOT_VISIBLE_YET, message, 1)
    return True


def _missing_id(draft: Draft) -> str | None:
    """Returns the id of a load balancer that the ledger has and the cloud denies, though we sent no delete."""
    listed = {row["id"] for row in inventory.owned(draft, LOAD_BALANCER)}
    for entry in ledger.of_kind(draft.entries, LOAD_BALANCER).values():
        is_new = entry.until > draft.context.now  # it is waited for in any case
        expected = entry.id and not is_new and entry.id not in (*listed, *draft.context.history.deleted)
        if expected and draft.snapshot.get(LOAD_BALANCER, entry.id) is Missing.GONE:
            return entry.id
    return None
