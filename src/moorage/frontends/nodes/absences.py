"""Helps to decide when a server that Nova does not show counts as deleted.

Nova can answer 404 for servers that exist, as when its database is failed over or restored. So Neutron has to
agree, or else Nova has to show other servers and stay with its answer for minutes.
"""

from moorage.model.kinds.neutron import PORT
from moorage.model.outcome import Halt
from moorage.model.refusal import CloudError
from moorage.model.snapshot import Snapshot
from moorage.plan import ownership
from moorage.support.clock import Clock

PAUSE = 30.0  # before the second look, if several Nodes could go
LONG_PAUSE = 300.0  # if Neutron does not agree


class Absences:
    """Remembers since when each Node's server has been missing, by the Node's UID."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._since: dict[str, float] = {}

    def __contains__(self, uid: str) -> bool:
        return uid in self._since

    def note(self, uid: str) -> float:
        """Records a miss, and returns for how many seconds there has been nothing else."""
        now = self._clock.monotonic()
        return now - self._since.setdefault(uid, now)

    def forget(self, uid: str) -> None:
        self._since.pop(uid, None)


def ports_are_gone(snapshot: Snapshot, server_id: str) -> bool:
    """Says whether Neutron shows that no port is bound to the server. Nova unbinds them when it deletes one."""
    try:
        if snapshot.where(PORT, device_id=server_id):
            return False
        ownership.require_visibility(snapshot)
    except (CloudError, Halt):
        return False
    return True
