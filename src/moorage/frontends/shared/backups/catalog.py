"""The names of backups, which say all that is known of them, and which of them to keep."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from moorage.clients.objects import ObjectStore

FOLDER = "backups"
SCHEDULED = "scheduled"  # a reason; the others are those of commands

_SUFFIX = ".db.gz.age"
_TIME = "%Y%m%dT%H%M%SZ"
_NAME = re.compile(rf"(\d{{8}}T\d{{6}}Z)-(\d+\.\d+\.\d+)-([a-z-]+){re.escape(_SUFFIX)}", re.ASCII)
_HOUR, _DAY = 3600, 86400
_ALWAYS_KEPT = 5


class Backup(Struct, frozen=True, order=True):
    """One snapshot in a store. Its name is a stored format."""

    time: int
    version: str  # of Kubernetes
    reason: str

    @property
    def name(self) -> str:
        return f"{datetime.fromtimestamp(self.time, UTC):{_TIME}}-{self.version}-{self.reason}"

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.name}{_SUFFIX}"


async def backups(store: ObjectStore) -> list[Backup]:
    """Returns a cluster's backups, the oldest first."""
    found = filter(None, map(_NAME.fullmatch, await store.names(FOLDER)))
    return sorted(
        Backup(int(datetime.fromisoformat(each[1]).timestamp()), each[2], each[3]) for each in found
    )


def expired(stored: Iterable[Backup], now: float, days: int) -> list[Backup]:
    """Returns the backups that can go.

    Within `days`, those that a command took all stay. Of the scheduled ones, the last hour's stay, then the first
    of each hour for a week, and then of each day. The newest few stay at any age, in case no more are taken.
    """
    taken: set[tuple[int, int]] = set()
    going = []
    for backup in sorted(stored)[:-_ALWAYS_KEPT]:
        age = now - backup.time
        span = _HOUR if age <= 7 * _DAY else _DAY
        period = (span, backup.time // span)
        if age > days * _DAY or (backup.reason == SCHEDULED and age > _HOUR and period in taken):
            going.append(backup)
        elif backup.reason == SCHEDULED:
            taken.add(period)
    return going


async def prune(store: ObjectStore, now: float, days: int) -> None:
    """Deletes the backups that have expired."""
    for backup in expired(await backups(store), now, days):
        await store.delete(backup.path)
