"""Watches everything that the cloud is working on. Polls fall on shared ticks, so that many cost one list."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from moorage.engine.read.observer import Observer
from moorage.engine.timeline import Timeline
from moorage.model import rows
from moorage.model.snapshot import ById

Waker = Callable[[float], None]
"""Is given the time at which the read that ended the wait began."""

_POLLS_PER_WAIT = 10  # the gap between polls stays under a tenth of the time waited so far


class _Watch(Struct):
    began: float
    wakers: dict[Waker, None] = {}
    polling: bool = False


class Poller:
    def __init__(self, observer: Observer, timeline: Timeline, shortest: float, longest: float) -> None:
        self._observer = observer
        self._timeline = timeline
        self._shortest = shortest
        self._longest = longest
        self._watches: dict[ById, _Watch] = {}
        self._task: asyncio.Task[None] | None = None

    def watch(self, what: ById, waker: Waker) -> None:
        """Calls `waker` once, when the resource has come to rest, is missing, or cannot be read."""
        self._watches.setdefault(what, _Watch(self._timeline.stamp())).wakers[waker] = None
        if self._task is None or self._task.done():
            self._task = self._timeline.spawn(self._run())

    def unwatch(self, what: ById, waker: Waker) -> None:
        if watch := self._watches.get(what):
            watch.wakers.pop(waker, None)
            if not watch.wakers:
                del self._watches[what]

    async def wait(self, what: ById) -> float:
        """Blocks until a waker would be called, and returns what it would be given."""
        woken: asyncio.Queue[float] = asyncio.Queue()
        self.watch(what, woken.put_nowait)
        try:
            return await woken.get()
        finally:
            self.unwatch(what, woken.put_nowait)

    async def _run(self) -> None:
        tick = 0
        while self._watches:
            await asyncio.sleep(self._shortest)
            tick += 1
            now = self._timeline.stamp()
            for what, watch in self._watches.items():
                if not watch.polling and tick % self._stride(now - watch.began) == 0:
                    watch.polling = True
                    self._timeline.spawn(self._poll(what, watch, now))

    def _stride(self, age: float) -> int:
        """Returns the ticks between polls. They are powers of two, so that slow polls coincide with each other."""
        gap = min(age / _POLLS_PER_WAIT, self._longest)
        return 1 << max(0, int(gap / self._shortest).bit_length() - 1)

    async def _poll(self, what: ById, watch: _Watch, since: float) -> None:
        answer = await self._observer.table(what.kind).read(what, since)
        watch.polling = False
        in_progress = isinstance(answer.value, dict) and rows.in_progress(what.kind, answer.value)
        if self._watches.get(what) is watch and not in_progress:
            del self._watches[what]
            for waker in watch.wakers:
                waker(since)
