"""The one source of the date and of chance, which simulations replace.

Durations are measured on the event loop, so `asyncio.sleep` and `asyncio.timeout` follow a virtual loop by
themselves. The date and the jitter do not, and come from here.
"""

import asyncio
import random
import time
from datetime import UTC, datetime


class Clock:
    def monotonic(self) -> float:
        """Seconds on the running loop's clock, for durations within this process."""
        return asyncio.get_running_loop().time()

    def now(self) -> float:
        """Seconds since the epoch, for times that are stored or shown."""
        return time.time()

    def jitter(self) -> float:
        """A number from 0 up to 1."""
        return random.random()

    def backoff(self, attempt: int, first: float, longest: float) -> float:
        """Returns the pause after the `attempt`-th failure in a row. It doubles, less up to a quarter by chance."""
        return min(longest, first * 2.0 ** min(attempt - 1, 30)) * (1 - self.jitter() / 4)


def timestamp(seconds: float) -> str:
    """Returns a time since the epoch in RFC 3339's form, in UTC and to the second."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
