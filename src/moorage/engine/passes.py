"""One pass over one owner: build, plan, apply, and again, until there is nothing that can be sent now.

A pass never sleeps. It may start from the reads that all owners share, which are up to a period old; on those
it may only confirm what it concluded before, or set members. Anything else is planned again on new reads.
"""

import math

from msgspec.structs import replace

from moorage.engine import outcomes
from moorage.engine.applier import Applier
from moorage.engine.bookkeeper import Bookkeeper
from moorage.engine.job import Job
from moorage.engine.memory import Memory
from moorage.engine.observer import Seen
from moorage.engine.parts import Parts
from moorage.model import ledger
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Blocked, Halt, Notice, Outcome, Problem, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.report import Report
from moorage.model.snapshot import ById
from moorage.model.stack import Stack
from moorage.model.step import Action, Step
from moorage.plan import planner
from moorage.plan.context import Context, Plan

ROUNDS = 30  # then other owners get their turn
_JUST_POLLED = 2.0


class Pass:
    def __init__(self, parts: Parts, job: Job, memory: Memory) -> None:
        self._parts = parts
        self._job = job
        self._memory = memory
        self._books = Bookkeeper(parts, job, memory)
        self._fresh = False
        self._done: list[Step] = []
        self._notices: list[Notice] = []
        now = parts.timeline.stamp()
        # The poll that woke us is as good as a read of our own.
        self._began = memory.polled_at if now - memory.polled_at < _JUST_POLLED else now
        memory.polled_at = -math.inf

    async def preview(self) -> Report:
        """The plan as it stands. Nothing is sent or stored."""
        try:
            plan = (await self._plan(await self._build())).value
        except (Halt, CloudError) as stop:
            return Report(_stopped(stop))
        return self._report(plan, list(plan.problems))

    async def run(self) -> Report:
        memory = self._memory
        if self._job.leaving or not memory.routine:
            self._refresh()
        memory.routine = False
        try:
            report = await self._converge()
        except (Halt, CloudError) as stop:
            if self._job.leaving and ledger.is_unused(self._job.ledger.load(), self._job.owner):
                return Report(Ready())
            report = Report(_stopped(stop), notices=tuple(self._notices), done=tuple(self._done))
        if report.observed or self._done:
            await self._books.save()
        memory.routine |= not isinstance(report.outcome, Waiting) or not (report.observed or self._done)
        return report

    async def _converge(self) -> Report:
        memory, applier = self._memory, Applier(self._parts, self._job, self._memory, self._books)
        concluded: frozenset[str] = frozenset()
        for _ in range(ROUNDS):
            stack = await self._build()
            try:
                seen = await self._plan(stack)
            except (Halt, CloudError) as stop:
                if self._fresh or not self._may_be_stale(stop):
                    raise
                self._refresh()
                continue
            plan = seen.value
            due, held_back = memory.attempts.triage(plan.steps)
            problems = [*plan.problems, *held_back]
            if not self._fresh and not self._confirms(stack, plan, due, problems):
                self._refresh()
                continue
            if not plan.unproven <= concluded:
                concluded = plan.unproven
                self._refresh(since=self._parts.timeline.stamp())
                continue
            concluded = frozenset()

            self._books.ledger = plan.ledger
            self._notices += plan.notices
            if plan.steps and self._job.paused():
                paused = Waiting(
                    Reason.PAUSED, f"Writes are paused, with {len(plan.steps)} to make.", watched=True
                )
                return self._report(plan, [paused])
            if not due:
                self._watch(plan.watch)
                report = self._report(plan, problems)
                if isinstance(report.outcome, Ready):
                    memory.drift.settle(stack)
                return report

            accepted = await applier.apply(due, seen.oldest)
            self._note(stack, accepted)
            if len(accepted) == len(due) and all(step.cycle and step.lane for step in due):
                return self._await_cycles(plan, due, problems)
            self._refresh()
        return Report(Waiting(Reason.RETRYING, "The cloud keeps changing.", pause=1), done=tuple(self._done))

    def _refresh(self, since: float = -math.inf) -> None:
        self._fresh = True
        self._memory.distrust(max(since, self._began))

    async def _build(self) -> Stack:
        """What a builder looks up (subnets, images) rarely changes, so it is read anew only before refusing."""
        observer = self._parts.observer
        self._books.bind(await observer.identity())
        try:
            stack = (await observer.run(self._job.build, lambda kind: -math.inf)).value
            if stack.refusals() in ((), self._memory.refusals):
                self._memory.refusals = stack.refusals()
                return stack
        except Halt as halt:
            if not self._may_be_stale(halt):
                raise
        stack = (await observer.run(self._job.build, lambda kind: self._began)).value
        self._memory.refusals = stack.refusals()
        return stack

    async def _plan(self, stack: Stack) -> Seen[Plan]:
        parts, memory = self._parts, self._memory
        # A pass can be long, and its reads as old as itself. They say nothing of a deadline that ran out since.
        age = parts.clock.monotonic() - self._began
        context = Context(
            now=self._books.now() - age,
            ledger=self._books.ledger,
            history=memory.attempts.history,
            stuck_after=parts.settings.stuck_after,
            read_grace=parts.settings.read_grace,
            doubts=lambda parent: parts.lanes.doubts(parent, self._began),
            own_vip_port=parts.settings.own_vip_port,
        )
        return await parts.observer.run(
            lambda seen: planner.plan(stack, seen, context), memory.floor, memory.wake
        )

    def _may_be_stale(self, stop: Halt | CloudError) -> bool:
        if isinstance(stop, CloudError):
            return stop.meaning is Meaning.GONE
        return isinstance(stop.outcome, Waiting) or not _same(stop.outcome, self._memory.outcome)

    def _confirms(self, stack: Stack, plan: Plan, due: list[Step], problems: list[Problem]) -> bool:
        if (
            plan.watch
            or plan.ledger != self._books.ledger
            or any(step.action is not Action.BATCH for step in due)
        ):
            return False
        if due and any(kind.vital for kind in stack.kinds):
            return False
        published = stack.balancer_claim.addresses
        if (
            plan.served
            and plan.served.address is not None
            and published
            and plan.served.address not in published
        ):
            return False
        if not problems:
            return bool(due) or not plan.steps
        outcome = outcomes.overall(problems)
        return isinstance(outcome, Blocked) and _same(outcome, self._memory.outcome)

    def _note(self, stack: Stack, accepted: list[Step]) -> None:
        self._done += accepted
        if step := self._memory.drift.repair_among(accepted, stack):
            self._parts.metrics.drift_repaired(step.kind.name)
            # Nothing says who did it: a person, the cloud itself, or a write of ours that arrived late.
            self._notices.append(
                Notice(Reason.DRIFT_REPAIRED, f"Changed in the cloud. Had to {step}: {step.reason}.")
            )

    def _await_cycles(self, plan: Plan, sent: list[Step], problems: list[Problem]) -> Report:
        """Nothing more can be sent until these end, so there is no need to look again first."""
        self._watch((*plan.watch, *(ById(LOAD_BALANCER, str(step.lane)) for step in sent)))
        self._memory.routine = all(step.action is Action.BATCH for step in sent)
        message = f"Octavia is working to {sent[0]}."
        report = self._report(plan, [*problems, Waiting(Reason.PROVISIONING, message, watched=True)])
        return replace(report, remaining=tuple(step for step in plan.steps if step not in sent))

    def _watch(self, things: tuple[ById, ...]) -> None:
        memory, poller = self._memory, self._parts.poller
        for what in things:
            poller.watch(what, memory.polled)
        for what in memory.watching:
            if what not in things:
                poller.unwatch(what, memory.polled)
        memory.watching = things

    def _report(self, plan: Plan, problems: list[Problem]) -> Report:
        if plan.steps and not problems:
            step = plan.steps[0]
            first = f", after {' and '.join(step.waits_for())}" if step.waits_for() else ""
            problems = [Waiting(Reason.STEPS_REMAIN, f"Has yet to {step}{first}.")]
        outcome = outcomes.overall(problems)
        others = [
            Notice(each.reason, f"{each.message} {each.remedy}")
            for each in problems
            if isinstance(each, Blocked) and not _same(each, outcome)
        ]
        return Report(
            outcome,
            observed=True,
            rows=plan.rows,
            ready=plan.ready,
            served=plan.served,
            notices=tuple(dict.fromkeys([*self._notices, *plan.notices, *others[:3]])),
            done=tuple(self._done),
            remaining=plan.steps,
        )


def _stopped(stop: Halt | CloudError) -> Problem:
    return stop.outcome if isinstance(stop, Halt) else outcomes.of_read(stop)


def _same(problem: Problem, other: Outcome) -> bool:
    return not isinstance(other, Ready) and (problem.reason, problem.message) == (other.reason, other.message)
