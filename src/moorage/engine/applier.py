"""Sends the due steps of one plan: lanes side by side, and one step after another within each."""

import asyncio
from collections.abc import Sequence

from moorage.engine import writes
from moorage.engine.bookkeeper import Bookkeeper
from moorage.engine.job import Job
from moorage.engine.memory import Memory
from moorage.engine.parts import Parts
from moorage.model.members import MemberList
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step

_READ_AS_WRITTEN = (Action.ATTACH, Action.DETACH)


class _Postponed(Exception):
    """The step was not sent, and has to be planned again."""


class Applier:
    def __init__(self, parts: Parts, job: Job, memory: Memory, books: Bookkeeper) -> None:
        self._parts = parts
        self._job = job
        self._memory = memory
        self._books = books

    async def apply(self, steps: Sequence[Step], oldest_read: float) -> list[Step]:
        """Returns those that the cloud accepted."""
        await self._books.announce(steps)
        lanes: dict[object, list[Step]] = {}
        for number, step in enumerate(steps):
            lanes.setdefault(_lane(step) or number, []).append(step)
        # Every lane runs to its end, so that no write is abandoned because another raised.
        results = await asyncio.gather(
            *(self._run(each, oldest_read) for each in lanes.values()), return_exceptions=True
        )
        accepted = []
        for result in results:
            if isinstance(result, BaseException):
                raise result
            accepted += result
        return accepted

    async def _run(self, steps: list[Step], oldest_read: float) -> list[Step]:
        owner = self._job.owner.tag
        accepted = []
        async with self._parts.lanes.enter(_lane(steps[0])) as lane:
            while steps:
                if steps[0].action not in _READ_AS_WRITTEN and lane.written_since(oldest_read, besides=owner):
                    self._memory.distrust(self._parts.timeline.stamp())
                    break
                try:
                    sent = await self._send(steps[0])
                except _Postponed:
                    break
                lane.wrote(owner)
                step = steps.pop(0)
                if sent:
                    accepted.append(step)
                    self._job.accepted(step)
        self._books.withdraw(steps)
        return accepted

    async def _send(self, step: Step) -> bool:
        parts, memory = self._parts, self._memory

        def guard() -> None:
            parts.guard()
            if self._job.paused() or not self._books.in_time(step):
                raise _Postponed

        row, error = None, None
        try:
            row = await writes.send(parts.cloud, step, self._job.owner.label, guard)
        except CloudError as refusal:
            error = refusal
        self._books.enter(step, row, error)
        memory.attempts.record(step, error)
        memory.wrote(step, parts.timeline.stamp())
        if error:
            memory.distrust(parts.timeline.stamp())
            if error.meaning is Meaning.UNKNOWN_RESULT and step.lane:
                parts.lanes.doubt(str(step.lane), self._job.owner.tag, parts.settings.late_arrival)
        elif step.cycle:
            parts.metrics.cycle()

        if step.action is Action.BATCH and not error and not step.repair:
            parts.observer.children.assume(str(step.parent), MemberList.of(step.body), memory.wake)
        elif step.parent:
            parts.observer.children.drop(str(step.parent))
        return error is None


def _lane(step: Step) -> str:
    return str(step.lane or (step.id if step.action in _READ_AS_WRITTEN else ""))
