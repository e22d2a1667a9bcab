"""The work queue: runs passes over keys, and is the one place that turns an Outcome into a retry time."""

import asyncio
import contextlib
import dataclasses
import logging
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable

from moorage.clients.kube.errors import BugHandler, Failure, KubeError, log_bug
from moorage.model.outcome import Blocked, Halt, Outcome, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.support.clock import Clock
from moorage.support.errors import UserError

log = logging.getLogger(__name__)

WAITING_BACKOFF = (1.0, 30.0)
BLOCKED_BACKOFF = (5.0, 60.0)
SHORTEST_PAUSE = 0.05


@dataclasses.dataclass(slots=True)
class _Entry:
    running: bool = False
    again: bool = False  # added during its pass
    urgent: bool = False  # of the next pass
    timer: asyncio.TimerHandle | None = None
    ended: asyncio.Event | None = None  # for `run_ahead`
    # Counted for each reason, so a new obstacle starts with a short pause and two that alternate still slow.
    failures: Counter[str] = dataclasses.field(default_factory=Counter)


class WorkQueue:
    """Runs `handle` for the keys that are added, one pass at a time for each.

    Urgent keys go first, and background passes get half of the slots.

    | `handle` returns | Next pass |
    |---|---|
    | None or Ready | when it is added again |
    | Waiting or Blocked with a `pause` | after it |
    | Waiting, watched | when it is added again |
    | Waiting, or raises `KubeError` | after 1 s, doubling to 30 s |
    | Blocked, or raises anything else | after 5 s, doubling to 60 s |

    Raising `Halt` is the same as returning its outcome.

    It has no resync of its own: its user adds every key again, in rounds, so that their reads merge.
    """

    def __init__(
        self,
        name: str,
        handle: Callable[[str], Awaitable[Outcome | None]],
        clock: Clock,
        *,
        limit: int = 256,
        on_bug: BugHandler = log_bug,
    ) -> None:
        self._name = name
        self._handle = handle
        self._clock = clock
        self._limit = limit
        self._on_bug = on_bug
        self._entries: dict[str, _Entry] = {}
        self._urgent: OrderedDict[str, None] = OrderedDict()
        self._background: OrderedDict[str, None] = OrderedDict()
        self._running: Counter[bool] = Counter()  # by urgency
        self._changed = asyncio.Event()

    def add(self, key: str, *, urgent: bool = True, after: float = 0.0) -> None:
        """Asks for a pass that starts from now on, within `after` seconds: a burst of changes then gets one.

        Edits, new objects and wake-ups are urgent; start-up and resyncs are not.
        """
        entry = self._entries.get(key) or self._entries.setdefault(key, _Entry())
        entry.urgent |= urgent
        if after > 0 and key not in self._urgent and key not in self._background:
            loop = asyncio.get_running_loop()
            if not entry.timer or loop.time() + after < entry.timer.when():
                _stop_timer(entry)
                entry.timer = loop.call_later(after, self._due, key, entry)
        else:
            self._due(key, entry)

    async def run_ahead(self, key: str, *, longest: float) -> None:
        """Asks for a background pass, and waits until the key's pass ends, or for `longest` seconds."""
        self.add(key, urgent=False)
        self._entries[key].ended = ended = asyncio.Event()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(longest):
                await ended.wait()

    async def run(self) -> None:
        """Runs until it is cancelled, which cancels the passes too."""
        try:
            async with asyncio.TaskGroup() as passes:
                while True:
                    while (key := self._next()) is not None:
                        entry = self._entries[key]
                        self._running[entry.urgent] += 1
                        passes.create_task(self._pass(key, entry, entry.urgent), name=f"{self._name} {key}")
                        entry.running, entry.urgent = True, False
                    self._changed.clear()
                    await self._changed.wait()
        finally:
            for entry in self._entries.values():
                _stop_timer(entry)

    def _due(self, key: str, entry: _Entry) -> None:
        _stop_timer(entry)
        if entry.running:
            entry.again = True
            return
        if entry.urgent:
            self._background.pop(key, None)
        (self._urgent if entry.urgent else self._background)[key] = None
        self._changed.set()

    def _next(self) -> str | None:
        if self._running.total() >= self._limit:
            return None
        if self._urgent:
            return self._urgent.popitem(last=False)[0]
        if self._background and self._running[False] < max(1, self._limit // 2):
            return self._background.popitem(last=False)[0]
        return None

    async def _pass(self, key: str, entry: _Entry, urgent: bool) -> None:
        outcome = await self._attempt(key)
        self._running[urgent] -= 1
        self._changed.set()
        entry.running = False
        if entry.ended:
            entry.ended.set()
        pause = self._pause(entry, outcome)
        if entry.again:
            entry.again = False
            self._due(key, entry)
        elif pause is not None:
            self.add(key, urgent=isinstance(outcome, Waiting), after=max(pause, SHORTEST_PAUSE))
        elif not entry.timer:
            del self._entries[key]

    async def _attempt(self, key: str) -> Outcome | None:
        """Runs one pass, and turns whatever it raises into an Outcome."""
        try:
            return await self._handle(key)
        except Halt as halt:
            return halt.outcome
        except UserError as error:
            routine = isinstance(error, KubeError) and error.meaning in (Failure.CONFLICT, Failure.NOT_FOUND)
            level = logging.DEBUG if routine else logging.WARNING
            log.log(level, "%s; trying again", error, extra={"queue": self._name, "owner": key})
            if isinstance(error, KubeError):
                return Waiting(Reason.KUBERNETES_REFUSED, str(error))
            return Blocked(Reason.INVALID_SETTINGS, str(error))
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # It awaited something that was cancelled. Ending here would leave the key running for ever.
            bug: Exception = RuntimeError("what the pass waited for was cancelled")
            bug.__cause__ = error
        except Exception as error:
            bug = error
        self._on_bug(f"a pass over {self._name} {key}", bug)
        return Blocked(Reason.INTERNAL_ERROR, type(bug).__name__)

    def _pause(self, entry: _Entry, outcome: Outcome | None) -> float | None:
        """Returns the seconds until the next pass, or None if the key waits to be added again."""
        if outcome is None or isinstance(outcome, Ready):
            entry.failures.clear()
            return None
        if outcome.pause is not None:
            return outcome.pause
        if isinstance(outcome, Waiting) and outcome.watched:
            return None
        entry.failures[outcome.reason] += 1
        bounds = WAITING_BACKOFF if isinstance(outcome, Waiting) else BLOCKED_BACKOFF
        return self._clock.backoff(entry.failures[outcome.reason], *bounds)


def _stop_timer(entry: _Entry) -> None:
    if entry.timer:
        entry.timer.cancel()
        entry.timer = None
