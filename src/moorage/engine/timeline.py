"""The order of our reads and writes, and the background tasks of one engine."""

import asyncio
import math
from collections.abc import Coroutine
from typing import Any, TypeVar

from moorage.support.clock import Clock

T = TypeVar("T")


class Timeline:
    def __init__(self, clock: Clock, period: float) -> None:
        self.clock = clock
        self.period = period
        self._last = -math.inf
        self._expired = -math.inf
        self._tasks: dict[asyncio.Task[Any], None] = {}

    def stamp(self) -> float:
        """Returns the time, and never the same twice: a read and a write in one tick of the clock have an order."""
        self._last = max(self.clock.monotonic(), math.nextafter(self._last, math.inf))
        return self._last

    def period_start(self) -> float:
        """Returns the time before which no read is used. All owners share it, so one list a period serves them all."""
        return max(self._expired, self.clock.monotonic() // self.period * self.period)

    def expire(self) -> None:
        """Begins a new period now, so that no earlier read is used."""
        self._expired = self.stamp()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs it in the background, until it ends or the engine is closed."""
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    async def close(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await asyncio.sleep(0)  # lets the tasks' callbacks run
