"""Sends the due steps of one plan: lanes side by side, and one step after another within each."""

import asyncio
from collections.abc import Callable, Sequence

from moorage.engine.job import Job
from moorage.engine.parts import Parts
from moorage.engine.reconcile.bookkeeper import Bookkeeper
from moorage.engine.reconcile.memory import Memory
from moorage.engine.write import writes
from moorage.model.outcome import Notice
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step

# These read their list as they write it, so another owner's write does not put them out of date.
_LIST_EDITS = (Action.ATTACH, Action.DETACH)


class _Postponed(Exception):
    """The step was not sent, and has to be planned again."""


class Applier:
    """Sends steps for one pass, and notes each result in the ledger, the attempts and the caches."""

    def __init__(
        self, parts: Parts, job: Job, memory: Memory, bookkeeper: Bookkeeper, tell: Callable[[Notice], None]
    ) -> None:
        self._parts = parts
        self._job = job
        self._memory = memory
        self._bookkeeper = bookkeeper
        self._tell = tell

    async def apply(self, steps: Sequence[Step], foreseen: Sequence[Step], oldest_read: float) -> list[Step]:
        """Sends the steps, and returns those that the cloud accepted. `foreseen` and `oldest_read` are their plan's."""
        await self._bookkeeper.announce(steps, foreseen)
        lanes: dict[object, list[Step]] = {}
        for number, step in enumerate(steps):
            lanes.setdefault(_lane(step) or number, []).append(step)
        # Every lane runs to its end, so that no write is abandoned because another raised.
        results = await asyncio.gather(
            *(self._run_lane(each, oldest_read) for each in lanes.values()), return_exceptions=True
        )
        accepted = []
        for result in results:
            if isinstance(result, BaseException):
                raise result
            accepted += result
        return accepted

    async def _run_lane(self, steps: list[Step], oldest_read: float) -> list[Step]:
        owner = self._job.owner.tag
        accepted = []
        async with self._parts.lanes.enter(_lane(steps[0])) as lane:
            while steps:
                if steps[0].action not in _LIST_EDITS and lane.written_since(oldest_read, besides=owner):
                    self._memory.discard_reads(before=self._parts.timeline.stamp())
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
        self._bookkeeper.withdraw(steps)
        return accepted

    async def _send(self, step: Step) -> bool:
        """Sends one step, notes its result everywhere, and says whether it was accepted."""
        parts, memory = self._parts, self._memory

        def guard() -> None:
            parts.guard()
            if self._job.paused() or self._job.superseded() or not self._bookkeeper.in_time(step):
                raise _Postponed

        sent, error = writes.Sent(), None
        try:
            sent = await writes.send(parts.cloud, step, self._job.owner.label, guard)
        except CloudError as refusal:
            error = refusal
        # A 404 is no more certain for a delete than for a read, so it leaves the planner to look again.
        if (
            step.action is Action.DELETE
            and not error
            and (step.kind.api.hides_silently or not sent.not_found)
        ):
            self._bookkeeper.record_deletion(step)
            memory.attempts.history.deleted.add(str(step.id))
        self._bookkeeper.record(step, sent.row, error)
        memory.attempts.record(step, error)
        memory.wrote(step, parts.timeline.stamp(), sent.row)
        if _sets_mark(step):
            parts.observer.table(step.kind).marks_changed = parts.timeline.stamp()
        if error:
            memory.search_again()
            memory.discard_reads(before=parts.timeline.stamp())
            if error.meaning is Meaning.UNKNOWN_RESULT:
                self._note_unanswered(step, error)
        elif step.cycle:
            parts.metrics.cycle()

        if step.action is Action.BATCH and not error and not step.repair:
            parts.observer.children.assume(step, memory.wake)
        elif step.parent:
            parts.observer.children.drop(str(step.parent))
        return error is None

    def _note_unanswered(self, step: Step, error: CloudError) -> None:
        detail = error.detail.rstrip(".")
        self._tell(Notice(Reason.NO_CLEAR_ANSWER, f"The request to {step} had no clear answer: {detail}."))
        if step.lane:
            late_arrival = self._parts.settings.late_arrival
            self._parts.lanes.note_unanswered(str(step.lane), self._job.owner.tag, late_arrival)


def _sets_mark(step: Step) -> bool:
    return step.action is Action.UPDATE and not {"tags", step.kind.mark.value}.isdisjoint(step.body)


def _lane(step: Step) -> str:
    return str(step.lane or (step.id if step.action in _LIST_EDITS else ""))
