"""Virtual time: an event loop that jumps to its next timer instead of sleeping, and a clock to match."""

import asyncio
import random

from moorage.support.clock import Clock

EPOCH = 1_800_000_000.0


class Deadlock(Exception):
    """Every task waits, and no timer is left to wake one."""


class VirtualLoop(asyncio.BaseEventLoop):
    """Has no sockets and no threads, so a run depends on its seed alone."""

    def __init__(self):
        super().__init__()
        self._now = 0.0
        self._selector = self

    def time(self):
        return self._now

    def select(self, timeout):
        if timeout is None:
            raise Deadlock
        self._now += timeout
        return ()

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


class VirtualClock(Clock):
    def __init__(self, seed=0):
        self.random = random.Random(seed)

    def now(self):
        return EPOCH + self.monotonic()

    def jitter(self):
        return self.random.random()


def run(coroutine):
    """Like `asyncio.run`, on virtual time."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)
