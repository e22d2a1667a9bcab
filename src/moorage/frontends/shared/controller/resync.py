"""Asks for a pass over every owner once in each period, to find drift."""

import asyncio
from collections.abc import Callable, Collection
from typing import NoReturn

from moorage.clients.kube.queue import WorkQueue
from moorage.frontends.shared.controller.runtime import Runtime

_MANY = 100  # owners


async def forever(
    runtime: Runtime,
    queue: WorkQueue,
    requeue_all: Callable[[], None],
    managed: Callable[[], Collection[str]],
) -> NoReturn:
    """`managed` returns the keys of the owners that have had a pass."""
    clock, period = runtime.process.clock, runtime.options.resync_period
    while True:
        requeue_all()
        # Just after the engine's shared reads expire, so that one new list serves every owner.
        await asyncio.sleep(period - clock.monotonic() % period + 0.01)
        # One goes ahead and has the lists read, which costs less than if each of many waits for them.
        if len(keys := managed()) >= _MANY:
            await queue.run_ahead(next(iter(keys)), longest=period / 4)
