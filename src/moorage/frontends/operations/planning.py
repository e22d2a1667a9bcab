"""`moorage plan`: what the controller would change."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct
from rich.console import RenderableType
from rich.text import Text

from moorage.frontends.operations.access import Access, together
from moorage.frontends.operations.reports import VERSION, Problem
from moorage.frontends.shared.controller.runtime import KnownOwner
from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.plans import PlannedChange
from moorage.frontends.shared.display.terminal import counted, line
from moorage.model.outcome import Blocked, Notice
from moorage.model.reasons import Reason
from moorage.model.report import Report

Result = Literal["unchanged", "changes", "error"]

_ADOPTED = "adopted"  # the reason of a step that marks what the replaced tool made


class OwnerPlan(Struct, frozen=True, kw_only=True):
    """The report on one owner."""

    owner: str
    result: Result
    deleting: bool
    paused: bool
    takeover: bool
    address: str | None  # what it would publish; empty if that would be withdrawn, null if not known yet
    address_kept: bool
    cycles: int
    steps: tuple[PlannedChange, ...]
    notices: tuple[Notice, ...]
    problem: Problem | None

    @classmethod
    def of(cls, known: KnownOwner, report: Report) -> "OwnerPlan":
        steps, problem = report.remaining, Problem.of(report.outcome)
        if problem and problem.reason == Reason.STEPS_REMAIN:
            problem = None
        failed = isinstance(report.outcome, Blocked) or not report.observed
        address = report.served.address if report.served else None
        takeover = any(step.reason == _ADOPTED for step in steps)
        moves = address is not None and address not in known.names
        return cls(
            owner=known.job.owner.label,
            result="error" if failed else "changes" if steps or problem or moves else "unchanged",
            deleting=known.job.leaving,
            paused=known.job.paused(),
            takeover=takeover,
            address=address,
            address_kept=address in known.names,
            cycles=sum(step.cycle for step in steps),
            steps=tuple(map(PlannedChange.of, steps)),
            notices=report.notices,
            problem=problem,
        )

    def shown(self) -> RenderableType:
        facts = {"takeover": self.takeover, "being deleted": self.deleting, "paused": self.paused}
        words = [word for word, true in facts.items() if true]
        words += [counted(self.cycles, "cycle")] if self.cycles else []
        title = f"{self.owner} ({', '.join(words)})" if words else self.owner
        return plans.plan(title, self.steps, self.notices, *self._remarks())

    def _remarks(self) -> Iterator[Text]:
        if self.address == "":
            yield line(("!", "red"), "Its published address would be withdrawn.")
        elif self.address and not self.address_kept:
            yield line(("~", "yellow"), f"It would publish {self.address}.")
        elif self.address and self.takeover:
            yield line(("=", "green"), f"It keeps its load balancer and its address, {self.address}.")
        if self.problem:
            yield self.problem.line()


class Plan(Struct, frozen=True, kw_only=True):
    """The report of `moorage plan`."""

    version: int = VERSION
    cluster_id: str
    result: Result
    cycles: int
    owners: tuple[OwnerPlan, ...]

    @property
    def exit_code(self) -> int:
        return {"unchanged": 0, "error": 1, "changes": 2}[self.result]

    def shown(self) -> Iterator[RenderableType]:
        for each in self.owners:
            if each.result != "unchanged" or each.notices:
                yield each.shown()
                yield ""
        results = Counter(each.result for each in self.owners)
        if self.result == "unchanged":
            yield line(("No changes.", "bold"), f"Checked {counted(len(self.owners), 'owner')}.")
            return
        yield line(("Plan:", "bold"), f"{plans.totals(_distinct(self.owners))}.")
        taken = sum(each.takeover for each in self.owners)
        yield line(
            ("Owners:", "bold"),
            f"{results['changes']} changing{f' ({taken} taken over)' if taken else ''},",
            f"{results['unchanged']} unchanged,",
            (f"{results['error']} that cannot be planned.", "red" if results["error"] else ""),
        )


def _distinct(owners: Iterable[OwnerPlan]) -> list[PlannedChange]:
    """Returns the owners' steps without repeats: each sharer plans the one write that takes a load balancer over."""
    steps = [step for each in owners for step in each.steps]
    marking = {step.id: step for step in steps if step.reason == _ADOPTED}
    return [step for step in steps if step.reason != _ADOPTED] + list(marking.values())


async def plan(access: Access) -> Plan:
    """Plans every owner, and writes nothing."""
    async with access.cluster() as cluster:
        managed = await cluster.managed()
        reports = await together(cluster.preview(each) for each in managed)
        owners = tuple(map(OwnerPlan.of, managed, reports))
    results = {each.result for each in owners}
    return Plan(
        cluster_id=cluster.id,
        result="error" if "error" in results else "changes" if "changes" in results else "unchanged",
        cycles=sum(step.cycle for step in _distinct(owners)),
        owners=owners,
    )
