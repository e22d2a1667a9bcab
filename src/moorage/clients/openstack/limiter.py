"""One limit on the requests in flight to a cloud, which follows how well the cloud keeps up."""

import asyncio
import email.utils
import re
from collections import deque

from moorage.support.clock import Clock
from moorage.support.http import Response

LONGEST_PAUSE = 600.0  # a wrong Retry-After must not stop us for a day
URGENT_GAP = 1.0  # seconds after an urgent request in which the next one is expected
USUAL = 16  # requests in flight that any cloud is taken to bear
QUICK = 1.0  # seconds for a write, below which the cloud has room for more
SLOW = 2.0  # and above which it has too many
WARY = 600.0  # seconds after throttling in which the limit does not rise above the usual


class Limiter:
    """Halves the limit when throttled, and regains one slot for each full round of good replies.

    A burst of writes gets more than the usual number of slots for as long as the cloud answers them quickly.
    """

    def __init__(self, most: int, clock: Clock) -> None:
        self._most = most
        self._clock = clock
        self._limit = self._usual = float(min(most, USUAL))
        self._in_flight = 0
        self._urgent: deque[asyncio.Future[None]] = deque()
        self._background: deque[asyncio.Future[None]] = deque()
        self._resume_at = 0.0
        self._urgent_until = 0.0
        self._throttlings = 0
        self._wary_until = 0.0

    @property
    def pause(self) -> float:
        """Seconds until the cloud wants to hear from us again."""
        return max(0.0, round(self._resume_at - self._clock.monotonic(), 2))

    async def acquire(self, background: bool) -> None:
        """Waits for a slot. Background requests get one only when no other is waiting."""
        if not self._in_flight and self._clock.monotonic() > self._urgent_until:
            self._limit = min(self._limit, self._usual)  # the next burst may meet a busier cloud
        if not background:
            self._urgent_until = self._clock.monotonic() + URGENT_GAP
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
        """Notes a good reply."""
        if not self.pause:
            self._throttlings = 0
            if self._limit < self._usual:
                self._limit = min(self._usual, self._limit + 1 / self._limit)

    def wrote(self, seconds: float) -> None:
        """Notes how long the cloud has taken to accept a write."""
        if seconds > SLOW and self._limit > self._usual:
            self._limit = max(self._usual, self._limit - 1)
        elif seconds < QUICK and self._urgent and self._clock.monotonic() > self._wary_until:
            self._limit = min(self._most, self._limit + 1)

    def throttled(self, retry_after: float | None) -> None:
        """Notes that the cloud has throttled a request."""
        if not self.pause:  # the refusals of one burst count once
            self._throttlings += 1
            self._limit = max(1.0, min(self._limit, self._usual) / 2)
        self._wary_until = self._clock.monotonic() + WARY
        pause = max(retry_after, 0.1) if retry_after else self._clock.backoff(self._throttlings, 1.0, 30.0)
        self._resume_at = max(self._resume_at, self._clock.monotonic() + pause)

    def _admit(self) -> None:
        while (queue := self._urgent or self._background) and self._in_flight < self._slots():
            turn = queue.popleft()
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(None)

    def _slots(self) -> int:
        """Returns how many requests may be in flight: fewer background ones while a user is waiting.

        Their replies at full rate take all the CPU, and would slow each step of what the user waits for.
        """
        if self._urgent:
            return int(self._limit)
        sparing = self._clock.monotonic() < self._urgent_until
        return max(1, int(min(self._limit, self._usual) / (4 if sparing else 1)))


def retry_after(response: Response, clock: Clock) -> float | None:
    """Returns the seconds that `Retry-After` asks for, whether it holds a number or a date."""
    header = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return min(float(header), LONGEST_PAUSE)
    if (moment := http_date(header)) is None:
        return None
    return min(max(0.0, moment - (http_date(response.headers.get("date", "")) or clock.now())), LONGEST_PAUSE)


def http_date(header: str) -> float | None:
    """Returns a header's date as seconds since the epoch, or None if it is none."""
    try:
        return email.utils.parsedate_to_datetime(header).timestamp()
    except (ValueError, OverflowError):
        return None
