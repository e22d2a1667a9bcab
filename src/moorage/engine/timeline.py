"""The order of our reads and writes, and the background tasks of one engine."""

import asyncio
import math
from collections.abc import Coroutine
from typing import Any, TypeVar

from moorage.support.clock import Clock

T = TypeVar("T")

_RUNS_PER_TURN = 16


class Timeline:
    def __init__(self, clock: Clock, period: float) -> None:
        self.clock = clock
        self.period = period
        self._last = -math.inf
        self._expired = -math.inf
        self._prolonged = (-math.inf, -math.inf)  # the start of a period, and its end
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._runs = asyncio.Semaphore(_RUNS_PER_TURN)

    def stamp(self) -> float:
        """Returns the time, and never the same twice: a read and a write in one tick of the clock have an order."""
        self._last = max(self.clock.monotonic(), math.nextafter(self._last, math.inf))
        return self._last

    def period_start(self) -> float:
        """Returns the time before which no read is used. All owners share it, so one list a period serves them all."""
        now = self.clock.monotonic()
        start, until = self._prolonged
        return max(self._expired, start if now < until else self._start_at(now))

    def note_list(self, began: float) -> None:
        """Prolongs the period of a slow list that has just ended, by as long as it has taken.

        In a very large project the lists would otherwise be out of date before most owners had used them.
        """
        now, (start, until) = self.clock.monotonic(), self._prolonged
        if (seconds := now - began) > self.period / 4:
            self._prolonged = (start if began < until else self._start_at(began)), max(until, now + seconds)

    def _start_at(self, moment: float) -> float:
        return moment // self.period * self.period

    def expire(self) -> None:
        """Begins a new period now, so that no earlier read is used."""
        self._expired = self.stamp()

    async def take_turn(self) -> None:
        """Waits until a builder or the planner may run.

        One list can wake hundreds of owners. If all ran in one turn of the event loop, replies, probes and the Lease
        would wait for the last.
        """
        await self._runs.acquire()
        asyncio.get_running_loop().call_soon(self._runs.release)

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
