"""`moorage status`: each owner, its resources, and why it waits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from rich.console import RenderableType
from rich.padding import Padding

from moorage.engine import sweep
from moorage.engine.engine import Engine
from moorage.frontends.operations.access import Access, ControllerView, together
from moorage.frontends.operations.reports import VERSION, Problem, moment
from moorage.frontends.shared.controller.runtime import KnownOwner
from moorage.frontends.shared.display import plans, resources
from moorage.frontends.shared.display.resources import Branch, Found
from moorage.frontends.shared.display.terminal import counted, duration, line
from moorage.model.kinds.neutron import FLOATING_IP, NETWORK, PORT, ROUTER, SECURITY_GROUP, SUBNET
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Halt, Notice, Waiting
from moorage.model.owners import kinds_to_list
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.plan.marked import OwnerResources

# A plan's rows include what is borrowed or about to be taken over. Each of these fields is of one kind alone.
_KIND_WITH = {
    "vip_address": LOAD_BALANCER,
    "floating_ip_address": FLOATING_IP,
    "security_group_rules": SECURITY_GROUP,
    "subnets": NETWORK,
    "cidr": SUBNET,
    "routes": ROUTER,
    "fixed_ips": PORT,
    "flavor": SERVER,
}


class Reported(Struct, frozen=True):
    """The owner's condition. Only the running controller knows how the cloud answered its writes."""

    ready: bool
    reason: str
    message: str
    since: datetime | None


class OwnerStatus(Struct, frozen=True, kw_only=True):
    """The report on one owner."""

    owner: str
    scope: str
    state: Literal["ready", "waiting", "blocked"]
    deleting: bool
    paused: bool
    address: str | None
    steps: int
    problem: Problem | None
    controller: Reported | None
    notices: tuple[Notice, ...]
    resources: tuple[Branch, ...]

    def shown(self, now: datetime) -> Iterator[RenderableType]:
        flags = ["(being deleted)"] * self.deleting + ["(paused)"] * self.paused
        style = {"ready": "green", "waiting": "yellow", "blocked": "red"}[self.state]
        title = line((self.owner, "bold"), self.address or "", (self.state.title(), style), *flags)
        yield resources.tree(title, self.resources)
        remarks = [self.problem.line(now)] if self.problem else []
        reported = self.controller
        if (
            reported
            and not reported.ready
            and not (self.problem and reported.message.startswith(self.problem.message))
        ):
            age = f" for {duration((now - reported.since).total_seconds())}" if reported.since else ""
            remarks.append(
                line((f"The controller says, not ready{age} ({reported.reason}):", style), reported.message)
            )
        for remark in (*remarks, *map(plans.notice_line, self.notices)):
            yield Padding.indent(remark, 2)


class Status(Struct, frozen=True, kw_only=True):
    """The report of `moorage status`."""

    version: int = VERSION
    cluster_id: str
    time: datetime
    owners: tuple[OwnerStatus, ...]

    @property
    def exit_code(self) -> int:
        return 0

    def shown(self) -> Iterator[RenderableType]:
        for each in self.owners:
            yield from each.shown(self.time)
            yield ""
        states = Counter(each.state for each in self.owners)
        yield line(
            (f"{counted(len(self.owners), 'owner')}:", "bold"),
            f"{states['ready']} ready, {states['waiting']} waiting, {states['blocked']} blocked.",
        )


async def status(access: Access) -> Status:
    """Plans every owner without writing, and reads its resources."""
    async with access.cluster() as cluster:
        by_engine: dict[Engine | None, list[KnownOwner]] = {}
        for known in cluster.managed():
            by_engine.setdefault(known.engine, []).append(known)
        groups = await together(_of_one_project(cluster, *each) for each in by_engine.items())
    owners = sorted((each for group in groups for each in group), key=lambda each: each.owner)
    return Status(cluster_id=cluster.id, time=moment(access.clock.now()), owners=tuple(owners))


async def _of_one_project(
    cluster: ControllerView, engine: Engine | None, owners: Sequence[KnownOwner]
) -> list[OwnerStatus]:
    reports = await together(map(cluster.preview, owners))
    trees: Sequence[Sequence[Branch]] = [()] * len(owners)
    try:
        if engine:
            trees = await _trees(engine, owners, reports)
    except (Halt, CloudError):
        # A tenant's credentials may be broken, which the problems of its owners then say.
        if engine is cluster.own_engine or any(report.observed for report in reports):
            raise
    return list(map(_status, owners, reports, trees))


async def _trees(
    engine: Engine, owners: Sequence[KnownOwner], reports: Sequence[Report]
) -> list[list[Branch]]:
    kinds = kinds_to_list(filter(None, (each.job.owner.kind for each in owners)))
    by_owner = {each.owner.tag: each for each in (await sweep.survey(engine, kinds, reread=False)).by_owner}

    async def tree(known: KnownOwner, report: Report) -> list[Branch]:
        owner = known.job.owner
        found = list(_found(by_owner.get(owner.tag), report))
        return await engine.observe(lambda snapshot: resources.branches(snapshot, found, [owner]))

    return await together(map(tree, owners, reports))


def _found(owned: OwnerResources | None, report: Report) -> Iterator[Found]:
    """Yields the owner's marked resources, and the unmarked ones that its plan uses."""
    yield from ((marked.kind, marked.row) for marked in (owned.resources if owned else ()))
    for row in report.rows.values():
        yield from ((kind, row) for field, kind in _KIND_WITH.items() if field in row)


def _status(known: KnownOwner, report: Report, tree: Sequence[Branch]) -> OwnerStatus:
    outcome, steps, paused = report.outcome, len(report.remaining), known.job.paused()
    if paused and steps:
        outcome = Waiting(Reason.PAUSED, f"Writes are paused, with {steps} to make.")
    problem, reported = Problem.of(outcome), None
    if condition := known.condition:
        ready = condition.status == "True"
        reported = Reported(ready, condition.reason, condition.message, condition.last_transition_time)
        if problem and not problem.since and not ready:
            problem = replace(problem, since=reported.since)
    return OwnerStatus(
        owner=known.job.owner.label,
        scope=known.job.owner.scope,
        state=problem.state if problem else "ready",
        deleting=known.job.leaving,
        paused=paused,
        address=(report.served and report.served.address) or None,
        steps=steps,
        problem=problem,
        controller=reported,
        notices=report.notices,
        resources=tuple(tree),
    )
