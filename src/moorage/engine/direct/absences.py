"""How long to wait before an answer of "not found" is checked a second time."""

import math

from moorage.support.clock import Clock

PAUSE = 10.0


class SecondLooks:
    """Absences that are seen close together share one pause, so that 1,000 cost no more than one."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due = self._last = -math.inf

    def pause(self) -> float:
        """Notes an absence, and returns the seconds until the second look at it."""
        now = self._clock.monotonic()
        if now > self._last + PAUSE:
            self._due = now + PAUSE
        self._last = max(now, self._due)
        return max(0.0, self._due - now)
