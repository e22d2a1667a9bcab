"""Which secrets an owner has in Barbican, told without asking Barbican, whose outage need not hold up all owners."""

from collections.abc import Sequence

from moorage.model import certificates, ledger
from moorage.model.kind import Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.octavia import LISTENER
from moorage.model.ledger import Ledger
from moorage.model.snapshot import Snapshot


def secret_ids(snapshot: Snapshot, balancers: Sequence[Row], stored: Ledger | None) -> set[str]:
    """Returns the ids of the secrets of a listener or the ledger. One on its way has an empty id."""
    listeners = (row for each in balancers for row in snapshot.where(LISTENER, loadbalancer_id=each["id"]))
    recorded = ledger.of_kind(stored.entries, SECRET).values() if stored else ()
    served = (certificates.id_of(ref) for row in listeners for ref in certificates.refs_of(row))
    return {*served, *(entry.id for entry in recorded)}
