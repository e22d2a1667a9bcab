"""Waits for something to become true in Kubernetes. It is for commands; a controller has a queue instead."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

from moorage.clients.kube.errors import Failure, KubeError
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

T = TypeVar("T")


class NotYet(Exception):
    """Asks for another try. Its text says what is being waited for."""

    def __init__(self, cause: str) -> None:
        super().__init__(printable(shortened(cause, 1000)))


class GaveUp(UserError):
    """A wait has run out. `last` is what it was waiting for, or None if the API did not answer."""

    def __init__(self, message: str, last: NotYet | None) -> None:
        super().__init__(message)
        self.last = last


async def until(
    attempt: Callable[[], Awaitable[T]],
    pauses: Iterator[float],
    *,
    timeout: float | None = None,
    on_pause: Callable[[str], None],
    refusal: Callable[[str], str],
) -> T:
    """Returns what `attempt` does, and repeats it while it raises `NotYet` or the API fails.

    It raises `GaveUp` once the pauses or the time have run out. `on_pause` is told the cause of each failure, and
    `refusal` makes the error's message from the last. A request that is invalid is not repeated.
    """
    cause, last = "no answer", None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while True:
                try:
                    return await attempt()
                except NotYet as error:
                    cause, last = str(error), error
                except KubeError as error:
                    if error.meaning is Failure.INVALID:
                        raise
                    cause, last = str(error), None
                if (pause := next(pauses, None)) is None:
                    break
                on_pause(cause)
                await asyncio.sleep(pause)
    raise GaveUp(refusal(cause), last)
