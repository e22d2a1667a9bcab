"""One pass over one owner: build, plan, apply, and again, until there is nothing that can be sent now.

A pass never sleeps. It may start from the reads that all owners share, which are up to a period old; on those
it may only confirm what it concluded before, or set members. Anything else is planned again on new reads.
"""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.engine import retry
from moorage.engine.job import Job
from moorage.engine.parts import Parts
from moorage.engine.read.answerer import Freshness
from moorage.engine.read.observer import Observation
from moorage.engine.reconcile.applier import Applier
from moorage.engine.reconcile.bookkeeper import Bookkeeper
from moorage.engine.reconcile.memory import Built, Converged, Memory
from moorage.model import ledger
from moorage.model.outcome import Blocked, Halt, Notice, Outcome, Problem, Ready, Unmade, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.report import Report
from moorage.model.snapshot import ById, Query
from moorage.model.stack import Stack
from moorage.model.step import Action, Step
from moorage.plan import planner
from moorage.plan.context import Context, Plan

ROUNDS = 30  # then other owners get their turn
_OTHER_PROBLEMS = 3  # that a report mentions besides the worst


class _Round(Struct, frozen=True):
    """A plan, and what is to be done about it now."""

    stack: Stack
    plan: Plan
    oldest_read: float
    due: list[Step]
    problems: list[Problem]  # the plan's, and why steps are held back


class Pass:
    """Use it once: `run` or `preview`."""

    def __init__(self, parts: Parts, job: Job, memory: Memory) -> None:
        self._parts = parts
        self._job = job
        self._memory = memory
        self._bookkeeper = Bookkeeper(parts, job, memory)
        self._began = memory.begin_pass(parts.timeline.stamp())
        self._rereading = False  # no longer on shared reads
        self._continuing = memory.making_progress  # it has looked for its mark since it began to write
        self._seen_once: frozenset[str] = frozenset()  # conclusions that wait for a second plan
        self._done: list[Step] = []
        self._awaited: list[Step] = []  # the cycles that were under way when it ended
        self._notices: list[Notice] = []

    async def preview(self) -> Report:
        """Returns the plan as it stands. Nothing is sent or stored."""
        try:
            stack = await self._build()
            plan = (await self._plan(stack)).value
        except (Halt, CloudError) as stop:
            return Report(retry.problem_of(stop))
        return self._report(stack, plan, list(plan.problems))

    async def run(self) -> Report:
        """Sends all that can be sent now, and returns how the owner stands."""
        if self._may_start_from_shared_reads():
            self._memory.search_again()
            self._continuing = False
        else:
            if self._is_new():
                self._memory.search_again(since=-math.inf)
                self._continuing = True
            self._reread()
        # Until this pass has ended in order.
        self._memory.expects_change, self._memory.making_progress = True, False
        try:
            report = await self._converge()
        except (Halt, CloudError) as stop:
            if self._job.leaving and ledger.is_unused(self._job.ledger.load(), self._job.owner):
                return Report(Ready())
            report = Report(
                retry.problem_of(stop),
                notices=tuple(self._notices),
                done=tuple(self._done),
                unmade=isinstance(stop, Unmade),
            )
        if report.observed or self._done:
            report = await self._with_ledger_stored(report)
        outcome = report.outcome
        self._memory.expects_change = self._expects_change(report)
        self._memory.making_progress = isinstance(outcome, Waiting) and outcome.reason is Reason.PROVISIONING
        return report

    async def _with_ledger_stored(self, report: Report) -> Report:
        text = self._bookkeeper.unsaved()
        if text and self._job.stores_last_ledger:
            return replace(report, ledger=text)
        if text:
            await self._job.ledger.save(text)
        return report

    def _is_new(self) -> bool:
        """Says whether nothing was ever sent for it. Then any list of this period shows all that has its mark."""
        return self._bookkeeper.just_loaded and not self._job.leaving and not self._bookkeeper.ledger.entries

    def _may_start_from_shared_reads(self) -> bool:
        if self._job.leaving:
            return False
        if self._bookkeeper.just_loaded:
            # After a restart, an owner with resources is likely converged.
            return bool(self._bookkeeper.ledger.entries)
        return not self._memory.expects_change

    def _expects_change(self, report: Report) -> bool:
        """Says whether the next pass will have to read anew, because this one has left work under way."""
        if not isinstance(report.outcome, Waiting):
            return False
        if not report.observed and not self._done:
            return False  # it never got as far as the cloud
        # The poller's read shows that a batch has ended, and new members can be set on shared reads.
        only_members_change = bool(self._awaited) and all(
            step.action is Action.BATCH for step in self._awaited
        )
        return not only_members_change

    async def _converge(self) -> Report:
        applier = Applier(self._parts, self._job, self._memory, self._bookkeeper, self._notices.append)
        for _ in range(ROUNDS):
            round = await self._decide()
            if round and (report := await self._act(round, applier)):
                return report
        return Report(
            Waiting(Reason.RETRYING, "The cloud keeps changing.", pause=1),
            notices=tuple(self._notices),
            done=tuple(self._done),
        )

    # Deciding

    async def _decide(self) -> _Round | None:
        """Builds and plans. Returns None if the plan has to be made again on newer reads before it counts."""
        stack = await self._build()
        try:
            observation = await self._plan(stack)
        except (Halt, CloudError) as stop:
            if self._rereading or not self._may_come_of_old_reads(stop):
                raise
            self._reread()
            return None
        plan = observation.value
        due, held_back = self._memory.attempts.triage(plan.steps)
        round = _Round(stack, plan, observation.oldest_read, due, [*plan.problems, *held_back])

        if not self._rereading and not self._shared_reads_suffice(round):
            self._reread()
            return None
        if not plan.unproven <= self._seen_once:
            self._seen_once = plan.unproven
            self._reread(since=self._parts.timeline.stamp())
            return None
        self._seen_once = frozenset()
        return round

    def _reread(self, since: float = -math.inf) -> None:
        """Uses no read from before this pass began, or from before `since`."""
        self._rereading = True
        moment = max(since, self._began)
        self._memory.discard_reads(before=moment)
        if self._job.leaving or self._bookkeeper.awaits_arrivals:
            self._memory.search_again()
        elif not self._continuing or since > -math.inf:
            self._memory.search_again(since=moment)
        self._continuing = True

    async def _build(self) -> Stack:
        """Runs the builder. What it looks up (subnets, images) rarely changes, so only a new problem is reread."""
        observer, memory, job = self._parts.observer, self._memory, self._job
        self._bookkeeper.bind(await observer.identity())
        last, memory.built, inputs = memory.built, None, job.inputs()
        earlier = last.observation if last and last.inputs == inputs else None
        try:
            built = await observer.run(job.build, earlier=earlier)
            confirmed = built.value.build_problems() in ((), memory.build_problems)
        except Halt as halt:
            if not self._may_come_of_old_reads(halt):
                raise
            confirmed = False
        if not confirmed:
            built = await observer.run(job.build, Freshness(lambda kind: self._began))
        memory.build_problems = built.value.build_problems()
        if inputs is not None and inputs == job.inputs():
            memory.built = Built(inputs, built)
        return built.value

    async def _plan(self, stack: Stack) -> Observation[Plan]:
        """Runs the planner, unless it found nothing to do last time and would be told the same."""
        parts, memory = self._parts, self._memory
        last, memory.converged = memory.converged, None
        same = last and last.stack == stack and last.observation.value.ledger == self._bookkeeper.ledger
        # A pass can be long, and its reads as old as itself. They say nothing of a deadline that ran out since.
        age = parts.clock.monotonic() - self._began
        context = Context(
            now=self._bookkeeper.now() - age,
            ledger=self._bookkeeper.ledger,
            history=memory.attempts.history,
            stuck_after=parts.settings.stuck_after,
            read_grace=parts.settings.read_grace,
            unanswered_writes=lambda parent: parts.lanes.unanswered(parent, self._began),
            own_vip_port=parts.settings.own_vip_port,
        )
        observation = await parts.observer.run(
            lambda snapshot: planner.plan(stack, snapshot, context),
            memory.freshness(),
            memory.wake,
            last.observation if last and same else None,
            memory.asked if self._rereading else (),
        )
        plan = observation.value
        # What one plan has asked about work under way, the next will ask again.
        asked = observation.answers if plan.steps or plan.watch else ()
        memory.asked = [each for each in asked if isinstance(each, Query) and not each.parent]
        if plan.watch and not plan.steps:
            memory.asked += plan.next_reads
        # The time and the refusals so far bear only on steps and problems.
        if not (plan.steps or plan.problems or plan.unproven) and plan.ledger == context.ledger:
            memory.converged = Converged(stack, observation)
        return observation

    def _may_come_of_old_reads(self, stop: Halt | CloudError) -> bool:
        if isinstance(stop, CloudError):
            return stop.meaning is Meaning.GONE
        return isinstance(stop.outcome, Waiting) or not _same(stop.outcome, self._memory.outcome)

    def _shared_reads_suffice(self, round: _Round) -> bool:
        """Says whether the plan only confirms the last pass's result, or only sets members."""
        plan, due = round.plan, round.due
        learnt_something = bool(plan.watch) or plan.ledger != self._bookkeeper.ledger
        if learnt_something or any(step.action is not Action.BATCH for step in due):
            return False
        if due and any(kind.needed_for_writes for kind in round.stack.kinds):
            return False  # one of those may have gone since, and the write would then leave its parent stuck
        published = round.stack.balancer_claim.addresses
        if plan.served and published and plan.served.address not in (None, *published):
            return False
        if not round.problems:
            return bool(due) or not plan.steps
        outcome = _overall(round.problems)
        return isinstance(outcome, Blocked) and _same(outcome, self._memory.outcome)

    # Acting

    async def _act(self, round: _Round, applier: Applier) -> Report | None:
        """Sends the steps that are due. Returns the report if the pass ends here, or None for another round."""
        plan, due = round.plan, round.due
        self._bookkeeper.ledger = plan.ledger
        self._notices += plan.notices
        if plan.steps and self._job.paused():
            message = f"Writes are paused, with {len(plan.steps)} to make."
            return self._report(round.stack, plan, [Waiting(Reason.PAUSED, message, watched=True)])
        if plan.steps and self._job.superseded():
            return self._report(
                round.stack, plan, [Waiting(Reason.PROVISIONING, "It is no longer wanted.", pause=0)]
            )
        if not due:
            return self._conclude(round)

        accepted = await applier.apply(due, plan.steps, round.oldest_read)
        self._done += accepted
        self._note_drift(round.stack, accepted)
        if len(accepted) == len(due) and all(step.cycle and step.lane for step in due):
            return self._await_cycles(round)
        self._reread()
        return None

    def _conclude(self, round: _Round) -> Report:
        self._memory.watch(self._parts.poller, round.plan.watch)
        report = self._report(round.stack, round.plan, round.problems)
        if isinstance(report.outcome, Ready):
            self._memory.drift.settle(round.stack)
        return report

    def _await_cycles(self, round: _Round) -> Report:
        """Ends the pass while the due steps hold their locks. Nothing more can be sent, so it need not read first."""
        plan, sent = round.plan, round.due
        self._awaited = sent
        locks = (ById(step.kind.lock, str(step.lane)) for step in sent if step.kind.lock)
        self._memory.watch(self._parts.poller, (*plan.watch, *locks))
        message = f"{sent[0].kind.api.name} is working to {sent[0]}."
        report = self._report(
            round.stack, plan, [*round.problems, Waiting(Reason.PROVISIONING, message, watched=True)]
        )
        return replace(report, remaining=tuple(step for step in plan.steps if step not in sent))

    def _note_drift(self, stack: Stack, accepted: list[Step]) -> None:
        if step := self._memory.drift.repair_among(accepted, stack):
            self._parts.metrics.drift_repaired(step.kind.name)
            # Nothing says who did it: a person, the cloud itself, or a write of ours that arrived late.
            self._notices.append(
                Notice(Reason.DRIFT_REPAIRED, f"Changed in the cloud. Had to {step}: {step.reason}.")
            )

    def _report(self, stack: Stack, plan: Plan, problems: list[Problem]) -> Report:
        if plan.steps and not problems:
            step = plan.steps[0]
            first = f", after {' and '.join(step.waits_for())}" if step.waits_for() else ""
            problems = [Waiting(Reason.STEPS_REMAIN, f"Has yet to {step}{first}.")]
        outcome = _overall(problems)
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
            missing=plan.missing,
            served=plan.served,
            notices=tuple(dict.fromkeys([*self._notices, *plan.notices, *others[:_OTHER_PROBLEMS]])),
            done=tuple(self._done),
            remaining=plan.steps,
            stack=stack,
            unmade=bool(plan.served and plan.served.complete and not plan.served.id),
        )


def _overall(problems: Sequence[Problem]) -> Outcome:
    """Returns the problem that the user most needs to hear of, due again when the first of them all is."""
    if not problems:
        return Ready()
    worst = min(problems, key=lambda each: (isinstance(each, Waiting), each.reason == Reason.PROVISIONING))
    pause = min((each.pause for each in problems if each.pause is not None), default=None)
    if isinstance(worst, Blocked):
        return replace(worst, pause=pause)
    watched = all(isinstance(each, Waiting) and each.watched for each in problems)
    return replace(worst, pause=pause, watched=watched)


def _same(problem: Problem, other: Outcome) -> bool:
    return not isinstance(other, Ready) and (problem.reason, problem.message) == (other.reason, other.message)
