"""One limit on the requests in flight to a cloud, which gives way when the cloud throttles."""

import asyncio
import email.utils
import re
from collections import deque

from moorage.clock import Clock
from moorage.http import Response

LONGEST_PAUSE = 600.0  # a wrong Retry-After must not stop us for a day


class Limiter:
    """Halves the limit when throttled, and regains one slot for each full round of good replies."""

    def __init__(self, most: int, clock: Clock) -> None:
        self._most = most
        self._clock = clock
        self._limit = float(most)
        self._in_flight = 0
        self._urgent: deque[asyncio.Future[None]] = deque()
        self._background: deque[asyncio.Future[None]] = deque()
        self._resume_at = 0.0
        self._strikes = 0

    @property
    def pause(self) -> float:
        """Seconds until the cloud wants to hear from us again."""
        return max(0.0, round(self._resume_at - self._clock.monotonic(), 2))

    async def acquire(self, background: bool) -> None:
        turn = asyncio.get_running_loop().create_future()
        (self._background if background else self._urgent).append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # admitted and cancelled in the same instant
                self.release()
            raise

    def release(self) -> None:
        self._in_flight -= 1
        self._admit()

    def served(self) -> None:
        if not self.pause:
            self._strikes = 0
            self._limit = min(self._most, self._limit + 1 / self._limit)

    def throttled(self, retry_after: float | None) -> None:
        if not self.pause:  # the refusals of one burst count once
            self._strikes += 1
            self._limit = max(1.0, self._limit / 2)
        pause = max(retry_after, 0.1) if retry_after else self._clock.backoff(self._strikes, 1.0, 30.0)
        self._resume_at = max(self._resume_at, self._clock.monotonic() + pause)

    def _admit(self) -> None:
        while self._in_flight < int(self._limit) and (queue := self._urgent or self._background):
            turn = queue.popleft()
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(None)


def retry_after(response: Response, clock: Clock) -> float | None:
    """The header holds seconds or a date."""
    header = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return min(float(header), LONGEST_PAUSE)
    if (moment := http_date(header)) is None:
        return None
    return min(max(0.0, moment - (http_date(response.headers.get("date", "")) or clock.now())), LONGEST_PAUSE)


def http_date(header: str) -> float | None:
    try:
        return email.utils.parsedate_to_datetime(header).timestamp()
    except (ValueError, OverflowError):
        return None
