"""`moorage adopt`: moves resources from another scope into this cluster's, for the owners that exist here."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from rich.console import RenderableType

from moorage.engine import sweep
from moorage.engine.engine import Engine
from moorage.engine.job import Job, Unstored
from moorage.frontends.operations.access import Access, together
from moorage.frontends.operations.gc_rules import Skipped, names_of
from moorage.frontends.operations.reports import VERSION, Problem, timed_out
from moorage.frontends.shared.controller.runtime import KnownOwner
from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.plans import PlannedChange
from moorage.frontends.shared.display.terminal import counted, line
from moorage.model import ledger, marks, rows
from moorage.model.kinds.neutron import NETWORK
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Blocked, Notice, Outcome, Ready
from moorage.model.reasons import Reason
from moorage.model.stack import Stack, Transfer
from moorage.plan.marked import OwnerResources
from moorage.support.errors import UserError


class Move(Struct, frozen=True, kw_only=True):
    """The report on one owner."""

    owner: str
    result: Literal["movable", "skipped", "moved", "failed"]
    skipped: Skipped | None = None
    problem: Problem | None = None
    notices: tuple[Notice, ...] = ()
    steps: tuple[PlannedChange, ...] = ()  # those that are planned, or with --yes those that were sent

    def shown(self) -> RenderableType:
        remarks = [line(self.skipped.message)] if self.skipped else []
        remarks += [self.problem.line()] if self.problem else []
        return plans.plan(f"{self.owner} ({self.result})", self.steps, self.notices, *remarks)


class Adoption(Struct, frozen=True, kw_only=True):
    """The report of `moorage adopt`."""

    version: int = VERSION
    cluster_id: str
    from_scope: str
    dry_run: bool
    owners: tuple[Move, ...]

    @property
    def exit_code(self) -> int:
        return int(any(each.result == "failed" for each in self.owners))

    def shown(self) -> Iterator[RenderableType]:
        if not self.owners:
            yield line(
                f"Nothing has the mark of scope {self.from_scope}; `moorage gc --list-scopes` shows what has."
            )
            return
        for each in self.owners:
            yield each.shown()
            yield ""
        results = Counter[str](each.result for each in self.owners)
        done = "movable" if self.dry_run else "moved"
        cycles = sum(step.cycle for each in self.owners for step in each.steps)
        yield line(
            (f"From scope {self.from_scope}:", "bold"),
            f"{results[done]} {done}, {results['failed']} failed, {results['skipped']} skipped;",
            f"{counted(cycles, 'load balancer cycle')}.",
        )
        if results["movable"]:
            yield line("Nothing was changed. Make sure that the other cluster has stopped, then pass --yes.")


async def adopt(access: Access, scope: str, *, yes: bool = False, timeout: float = 1800.0) -> Adoption:
    """Lists what would move from `scope` into this cluster's, and with `yes` moves it."""
    async with access.cluster() as cluster:
        if scope == marks.scope_of(cluster.id):
            raise UserError(
                f"scope {scope} is this cluster's own; name the cluster that the backup came from"
            )
        # An object with credentials of its own counts as absent for every other project.
        everything = await cluster.known()
        engines = dict.fromkeys((*cluster.own_engines, *(each.engine for each in everything if each.managed)))
        work: dict[str, tuple[Engine, OwnerResources, KnownOwner | None, OwnerResources | None]] = {}
        for engine in filter(None, engines):
            found = await sweep.survey(engine)
            here = {each.job.owner.hash: each for each in everything if each.engine is engine}
            present = {each.owner.tag: each for each in found.by_owner}
            for owned in found.of_scope(scope):
                known = here.get(owned.owner.hash)
                # Of several controllers that see it, the one that serves it.
                if owned.owner.tag not in work or (known and (known.managed or not work[owned.owner.tag][2])):
                    work[owned.owner.tag] = (
                        engine,
                        owned,
                        known,
                        present.get(known.job.owner.tag) if known else None,
                    )
        moves = await together(_move(*each, timeout if yes else None) for each in work.values())
    return Adoption(cluster_id=cluster.id, from_scope=scope, dry_run=not yes, owners=tuple(moves))


async def _move(
    engine: Engine,
    owned: OwnerResources,
    known: KnownOwner | None,
    own: OwnerResources | None,
    timeout: float | None,
) -> Move:
    """Moves one owner's resources, or without a `timeout` only plans that. `own` is what it has here already."""
    if known is None:
        absent = Skipped("absent", "No such owner is here, within --controllers and --namespace.")
        return Move(owner=owned.owner.label, result="skipped", skipped=absent)
    owner = known.job.owner
    named = not _pointers(known).isdisjoint(
        name for marked in owned.resources for name in names_of(marked.row)
    )
    notices = tuple(_notices(owned, named))
    if skipped := _why_skipped(owned, known, own, named):
        return Move(owner=owner.label, result="skipped", skipped=skipped)

    roots = tuple(
        (marked.kind, marked.row["id"]) for marked in owned.resources if marked.kind.mark_can_change
    )
    stack = Stack(owner=owner, kinds=(), transfer=Transfer(owned.owner.scope, roots))
    job = Job(owner, lambda snapshot: stack, Unstored())
    report = await engine.preview(job)
    move = Move(
        owner=owner.label,
        result="movable",
        notices=notices,
        steps=tuple(map(PlannedChange.of, report.remaining)),
    )
    if timeout is None:
        failed = isinstance(report.outcome, Blocked) or not report.observed
        return replace(move, result="failed", problem=Problem.of(report.outcome)) if failed else move

    reports = [report]
    outcome: Outcome
    try:
        async with asyncio.timeout(timeout):
            outcome = (await engine.settle(job, reports.append)).outcome
    except TimeoutError:
        outcome = timed_out(reports[-1].outcome)
    done = tuple(PlannedChange.of(step) for each in reports for step in each.done)
    result: Literal["moved", "failed"] = "moved" if isinstance(outcome, Ready) else "failed"
    return replace(move, result=result, problem=Problem.of(outcome), steps=done)


def _pointers(known: KnownOwner) -> set[str]:
    """Returns the ids and addresses that an object names, in its ledger too."""
    kept = ledger.decode(known.job.ledger.load(), known.job.owner)
    return {*known.names, *(entry.id for entry in (kept.entries.values() if kept else ()))}


def _why_skipped(
    owned: OwnerResources, known: KnownOwner, own: OwnerResources | None, named: bool
) -> Skipped | None:
    """Returns why an owner's resources are not moved, if they are not. `named`: the object points at them."""
    if known.job.owner.scope == owned.owner.scope:
        return Skipped("nothing", "It has kept that scope, so there is nothing to move.")
    if not any(marked.kind.mark_can_change for marked in owned.resources):
        return Skipped("nothing", "All that is left has its mark in a name, and `moorage gc` removes that.")
    if not known.managed and not named:
        return Skipped("unmanaged", "The object of that name neither wants resources nor names these.")
    moving = {marked.row["id"] for marked in owned.resources}
    for marked in own.resources if own and not named else ():
        if marked.kind in (LOAD_BALANCER, SERVER, NETWORK) and marked.row["id"] not in moving:
            return Skipped(
                "served", f"It has its own {rows.title(marked.kind, marked.row)}, and names none of these."
            )
    return None


def _notices(owned: OwnerResources, named: bool) -> Iterator[Notice]:
    if not named:
        yield Notice(
            Reason.MATCHED_BY_NAME, "The object names none of these resources. Only its name matches."
        )
    for marked in owned.resources:
        if not marked.kind.mark_can_change:
            title = rows.title(marked.kind, marked.row)
            yield Notice(Reason.CANNOT_MOVE, f"The {title} cannot be renamed. The controller makes another.")
