"""The engine for one credential and region."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from typing import NoReturn, Self, TypeVar

from msgspec.structs import replace

from moorage.clients.openstack.cloud import Cloud
from moorage.engine.direct import Direct
from moorage.engine.job import Job
from moorage.engine.parts import Parts
from moorage.engine.read.answerer import Freshness
from moorage.engine.reconcile.attempts import Attempts
from moorage.engine.reconcile.memory import Memory
from moorage.engine.reconcile.passes import Pass
from moorage.model.cloud import Identity
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Ready
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.model.snapshot import ById, Snapshot
from moorage.support.clock import Clock
from moorage.support.config import Settings
from moorage.support.telemetry.metrics import Metrics

T = TypeVar("T")


class Engine:
    """What front ends call, within `async with`. Passes of different owners may run at once; one owner's must not."""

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
        self.cloud = cloud  # for what is no resource of any kind, such as quotas
        self._parts = Parts(cloud, settings, clock, period, metrics or Metrics(), guard)
        self._memories: dict[str, Memory] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._parts.timeline.close()

    async def converge(self, job: Job) -> Report:
        """Runs one pass. It returns as soon as there is something to wait for, and `job.wake` ends the wait."""
        memory = self._memory(job.owner)
        memory.request_pass = job.wake
        began = self._parts.clock.now()
        try:
            report = await Pass(self._parts, job, memory).run()
        except Halt as halt:
            report = Report(halt.outcome)

        outcome, before = report.outcome, memory.outcome
        if isinstance(outcome, Ready):
            if not isinstance(before, Ready) or report.done:
                memory.attempts = Attempts(self._parts.clock)
        elif not outcome.since:
            unchanged = not isinstance(before, Ready) and before.reason == outcome.reason and before.since
            outcome = replace(outcome, since=unchanged or self._parts.clock.now())
        memory.outcome = outcome
        self._parts.metrics.owner_passed(job.owner.label, report, began, self._parts.clock.now())
        return replace(report, outcome=outcome)

    async def preview(self, job: Job) -> Report:
        """Plans without sending. `remaining` holds the whole plan, with placeholders for ids that are not known yet."""
        try:
            return await Pass(self._parts, job, Memory(job.owner, self._parts.clock)).preview()
        except Halt as halt:
            return Report(halt.outcome)

    async def settle(self, job: Job, progress: Callable[[Report], None] = lambda report: None) -> Report:
        """Runs passes until the owner is ready, or blocked with nothing under way. Commands have no queue for that."""
        woken = asyncio.Event()
        job = replace(job, wake=woken.set)
        failures = 0
        while True:
            woken.clear()
            report = await self.converge(job)
            progress(report)
            outcome = report.outcome
            under_way = report.observed and self._memory(job.owner).is_watching
            if isinstance(outcome, Ready) or (isinstance(outcome, Blocked) and not under_way):
                return report
            failures = 0 if report.done else failures + 1
            pause = (
                self._parts.timeline.period if under_way else self._parts.clock.backoff(failures + 1, 0.5, 30)
            )
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause if outcome.pause is None else outcome.pause):
                    await woken.wait()

    async def observe(self, code: Callable[[Snapshot], T], *, reread: bool = False) -> T:
        """Runs pure code that reads the cloud: on the shared reads of this period, or on new ones."""
        earliest = self._parts.timeline.stamp() if reread else -math.inf
        return (await self._parts.observer.run(code, Freshness(lambda kind: earliest))).value

    async def identity(self) -> Identity:
        """Returns who we are logged in as, after logging in if need be."""
        return await self.cloud.identity()

    async def poll(self, resource: ById, period: float, wake: Callable[[], None]) -> NoReturn:
        """Reads a resource anew and calls `wake`, once in each period, for an owner that has a period of its own.

        The passes that follow find that read among the shared ones. If it fails, they meet the failure themselves.
        """
        while True:
            await asyncio.sleep(period)
            with contextlib.suppress(CloudError):
                await self.observe(lambda snapshot: snapshot.get(resource.kind, resource.id), reread=True)
            wake()

    def direct(self) -> Direct:
        """Returns a driver for steps that the caller has planned itself. It shares this engine's lanes."""
        return Direct(self._parts)

    def forget(self, owner: Owner) -> None:
        """Drops all that is kept for an owner that has gone."""
        self._parts.metrics.owner_gone(owner.label)
        if memory := self._memories.pop(owner.tag, None):
            memory.watch(self._parts.poller, ())
            self._parts.observer.children.forget(memory.wake)

    def _memory(self, owner: Owner) -> Memory:
        memory = self._memories.get(owner.tag)
        if memory is None or memory.owner != owner:
            successor = Memory(owner, self._parts.clock)
            if memory:
                # A predecessor of the same name may have creates on their way, which are now this owner's.
                successor.ledger, successor.epoch = memory.ledger, memory.epoch
                self.forget(memory.owner)
            memory = self._memories[owner.tag] = successor
        return memory
