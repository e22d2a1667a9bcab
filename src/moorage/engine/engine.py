"""The engine for one credential and region."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from typing import Self, TypeVar

from msgspec.structs import replace

from moorage.clients.openstack.cloud import Cloud
from moorage.engine.attempts import Attempts
from moorage.engine.job import Job
from moorage.engine.memory import Memory
from moorage.engine.parts import Parts
from moorage.engine.passes import Pass
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Ready
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.support.clock import Clock
from moorage.support.config import Settings
from moorage.support.telemetry.metrics import Metrics

T = TypeVar("T")


class Engine:
    """Use it with `async with`. Passes of different owners may run at once; those of one owner must not."""

    def __init__(
        self,
        cloud: Cloud,
        settings: Settings,
        clock: Clock,
        *,
        period: float = 60.0,
        metrics: Metrics | None = None,
        guard: Callable[[], None] = lambda: None,
    ) -> None:
        """Shared reads are made anew each `period`. `guard` runs just before each write, and may raise."""
        self.parts = Parts(cloud, settings, clock, period, metrics or Metrics(), guard)
        self._memories: dict[str, Memory] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.parts.timeline.close()

    async def converge(self, job: Job) -> Report:
        """One pass. It returns as soon as there is something to wait for, and `job.wake` ends the wait."""
        memory = self._memory(job.owner)
        memory.requested = job.wake
        try:
            report = await Pass(self.parts, job, memory).run()
        except Halt as halt:
            report = Report(halt.outcome)

        outcome, before = report.outcome, memory.outcome
        if isinstance(outcome, Ready):
            if not isinstance(before, Ready) or report.done:
                memory.attempts = Attempts(self.parts.clock)
        elif not outcome.since:
            unchanged = not isinstance(before, Ready) and before.reason == outcome.reason and before.since
            outcome = replace(outcome, since=unchanged or self.parts.clock.now())
        memory.outcome = outcome
        return replace(report, outcome=outcome)

    async def preview(self, job: Job) -> Report:
        """A dry run: `remaining` holds the whole plan, with placeholders for ids that are not known yet."""
        try:
            return await Pass(self.parts, job, Memory(job.owner, self.parts.clock)).preview()
        except Halt as halt:
            return Report(halt.outcome)

    async def settle(self, job: Job, progress: Callable[[Report], None] = lambda report: None) -> Report:
        """Passes until the owner is ready, or blocked with nothing under way. For commands, which have no queue."""
        woken = asyncio.Event()
        job = replace(job, wake=woken.set)
        failures = 0
        while True:
            woken.clear()
            report = await self.converge(job)
            progress(report)
            outcome = report.outcome
            under_way = report.observed and self._memory(job.owner).watching
            if isinstance(outcome, Ready) or (isinstance(outcome, Blocked) and not under_way):
                return report
            failures = 0 if report.done else failures + 1
            pause = (
                self.parts.timeline.period if under_way else self.parts.clock.backoff(failures + 1, 0.5, 30)
            )
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause if outcome.pause is None else outcome.pause):
                    await woken.wait()

    async def observe(self, code: Callable[[Snapshot], T], *, fresh: bool = False) -> T:
        """Runs pure code that reads the cloud: on the shared reads of this period, or on new ones."""
        floor = self.parts.timeline.stamp() if fresh else -math.inf
        return (await self.parts.observer.run(code, lambda kind: floor)).value

    def forget(self, owner: Owner) -> None:
        if memory := self._memories.pop(owner.tag, None):
            for what in memory.watching:
                self.parts.poller.unwatch(what, memory.polled)
            self.parts.observer.children.forget(memory.wake)

    def _memory(self, owner: Owner) -> Memory:
        memory = self._memories.get(owner.tag)
        if memory is None or memory.owner != owner:
            successor = Memory(owner, self.parts.clock)
            if memory:
                # A predecessor of the same name may have creates on their way, which are now this owner's.
                successor.ledger, successor.epoch = memory.ledger, memory.epoch
                self.forget(memory.owner)
            memory = self._memories[owner.tag] = successor
        return memory
