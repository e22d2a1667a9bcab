"""One writer at a time for each contended parent: a load balancer, a router, a security group, a port."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from moorage.engine.timeline import Timeline


class Lane:
    """One parent's lock, and when each owner last wrote to it."""

    def __init__(self, timeline: Timeline) -> None:
        self.lock = asyncio.Lock()
        self.users = 0
        self._timeline = timeline
        self._written: dict[str, float] = {}  # by owner

    def wrote(self, owner: str) -> None:
        self._written[owner] = self._timeline.stamp()

    def written_since(self, moment: float, *, besides: str = "") -> bool:
        return any(at > moment for owner, at in self._written.items() if owner != besides)


class Lanes:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._lanes: dict[str, Lane] = {}
        self._pruned = 0.0
        self._unanswered: dict[str, dict[str, float]] = {}  # by parent, then by owner

    def note_unanswered(self, parent: str, owner: str, seconds: float) -> None:
        """Notes that a write of this owner's had an unknown result, and may reach the parent for so much longer."""
        until = self._timeline.clock.monotonic() + seconds
        owners = self._unanswered.setdefault(parent, {})
        owners[owner] = max(until, owners.get(owner, until))

    def unanswered(self, parent: str, moment: float) -> dict[str, float]:
        """Returns, by owner, the seconds from this moment for which such a write may still arrive."""
        owners = self._unanswered.get(parent, {})
        return {owner: until - moment for owner, until in owners.items() if until > moment}

    @contextlib.asynccontextmanager
    async def enter(self, parent: str) -> AsyncIterator[Lane]:
        """Holds the parent's lane, after those who came first. A step with no parent has a lane to itself."""
        self._prune()
        lane = Lane(self._timeline)
        if parent:
            lane = self._lanes.setdefault(parent, lane)
        lane.users += 1
        try:
            async with lane.lock:
                yield lane
        finally:
            lane.users -= 1

    def _prune(self) -> None:
        # A lane is remembered for as long as a plan could rest on a read from before its last write.
        long_ago = self._timeline.period_start() - max(3600, 2 * self._timeline.period)
        if long_ago > self._pruned:
            self._pruned = long_ago
            self._unanswered = {
                id: owners for id, owners in self._unanswered.items() if self.unanswered(id, long_ago)
            }
            self._lanes = {
                id: lane for id, lane in self._lanes.items() if lane.users or lane.written_since(long_ago)
            }
