"""Secrets. Barbican does not guard one that is in use, and a load balancer that has lost one sticks in PENDING."""

from moorage.model import certificates, rows
from moorage.model.balancer import HOLDER
from moorage.model.kind import Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.ledger import of_kind, slot
from moorage.model.reasons import Reason
from moorage.plan import ownership
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks


class SecretHooks(Hooks):
    def is_in_use(self, draft: Draft, row: Row) -> bool:
        return bool(_listeners_with(draft, row))

    def free(self, draft: Draft, key: str, row: Row) -> bool:
        """Says whether no listener names the secret, or is about to."""
        if (balancer := draft.rows.get(HOLDER)) and balancer["provisioning_status"] != "ACTIVE":
            return False
        naming = [
            slot(kind, each) for kind in (LOAD_BALANCER, LISTENER) for each in of_kind(draft.entries, kind)
        ]
        if any(ownership.await_arrival(draft, name) for name in naming):
            return False  # a write that is still on its way may name it
        users = _listeners_with(draft, row)
        if users and (not balancer or users[0].get("loadbalancer_id") != balancer["id"]):
            draft.block(
                Reason.IN_USE,
                f"The {rows.title(SECRET, row)} is used by {rows.title(LISTENER, users[0])}.",
                "Give that listener another certificate.",
            )
        if not users:
            ownership.confirm_by_second_plan(draft, f"no listener uses {row['id']}")
        return not users


def _listeners_with(draft: Draft, secret: Row) -> list[Row]:
    listeners = draft.snapshot.where(LISTENER)
    return [row for row in listeners if secret["id"] in map(certificates.id_of, certificates.refs_of(row))]
