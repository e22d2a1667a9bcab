"""Volumes. Nova reserves them before it has checked all of a create, and if it then refuses, it may leave them so."""

from moorage.model import rows
from moorage.model.kind import Row
from moorage.model.kinds.cinder import ATTACHMENT
from moorage.model.kinds.nova import SERVER
from moorage.model.ledger import of_kind, slot
from moorage.model.snapshot import Missing
from moorage.model.step import Action, Step
from moorage.plan import inventory, ownership
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks


class VolumeHooks(Hooks):
    def end_pending(self, draft: Draft, key: str, row: Row) -> bool:
        """Deletes the volume's reservations for servers that do not exist."""
        if row["status"] != "reserved" or _is_making_a_server(draft):
            return False
        reservations = [
            each
            for each in draft.snapshot.where(ATTACHMENT, volume_id=row["id"])
            if (each["volume_id"], each["status"]) == (row["id"], "reserved") and each["instance"]
        ]
        left = [each for each in reservations if draft.snapshot.get(SERVER, each["instance"]) is Missing.GONE]
        for each in left:
            draft.add(
                Step(Action.DELETE, ATTACHMENT, f"{key} reservation", "its server does not exist", each["id"])
            )
        return bool(left)


def _is_making_a_server(draft: Draft) -> bool:
    """Nova shows a server only some time after it has reserved the volumes."""
    if any(rows.in_progress(SERVER, row) for row in inventory.owned(draft, SERVER)):
        return True
    return any(ownership.await_arrival(draft, slot(SERVER, key)) for key in of_kind(draft.entries, SERVER))
