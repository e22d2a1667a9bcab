"""`moorage status`: each owner, its resources, why it waits, and whether its requests are served."""

import asyncio
import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.objects import split_key
from moorage.engine import retry, sweep
from moorage.engine.engine import Engine
from moorage.frontends.operations import kube_facts
from moorage.frontends.operations.access import OWN_CREDENTIALS, Access, ControllerView, together
from moorage.frontends.operations.kube_facts import REASONS, Events, Reported
from moorage.frontends.operations.reports import Problem, moment
from moorage.frontends.operations.status_report import Finding, OwnerStatus, Status
from moorage.frontends.shared.controller.reporter import remedy_of_wait
from moorage.frontends.shared.controller.runtime import KnownOwner
from moorage.frontends.shared.display import resources
from moorage.frontends.shared.display.resources import Branch, Found
from moorage.model import health
from moorage.model.kinds.neutron import FLOATING_IP, NETWORK, PORT, ROUTER, SECURITY_GROUP, SUBNET
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import split_label
from moorage.model.outcome import Blocked, Halt, Outcome, Waiting
from moorage.model.owners import kinds_to_list
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.plan.marked import OwnerResources
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable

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


class Selection(Struct, frozen=True):
    """Which owners to show."""

    owner: str = ""  # as `Service default/web`, `service/web`, `default/web` or `web`
    problems: bool = False

    def matches(self, known: KnownOwner) -> bool:
        return not self.owner or self.owner.lower() in _spellings(known)


_ALL = Selection()


async def status(access: Access, selection: Selection = _ALL) -> Status:
    """Plans the owners without writing, and reads their resources."""
    async with access.cluster(needs_cloud=False) as cluster:
        managed = await cluster.managed()
        if selection.owner and not any(map(selection.matches, managed)):
            spellings = {word: each.job.owner.label for each in managed for word in _spellings(each)}
            close = difflib.get_close_matches(selection.owner[:400].lower(), spellings, n=1)
            hint = f"; did you mean {spellings[close[0]]}?" if close else ""
            raise UserError(printable(f"Moorage serves no owner called {selection.owner[:400]!r}{hint}"))
        return await _Look(access, cluster, selection).at(managed)


async def watch(access: Access, selection: Selection, show: Callable[[Status], None]) -> NoReturn:
    """Looks once in each resync period, and shows each report that differs. An owner may be yet to come."""
    async with access.cluster(needs_cloud=False) as cluster:
        last = None
        while True:
            report = await _Look(access, cluster, selection).at(await cluster.managed())
            if last is None or replace(last, time=report.time) != report:
                show(last := report)
            await asyncio.sleep(access.options.resync_period)


def _spellings(known: KnownOwner) -> Iterator[str]:
    """Yields all that a user may call an owner. Each Ingress of a group stands for the group."""
    kind, own = split_label(known.job.owner.label.lower())
    yield kind
    for key in (own, *known.objects):
        for name in (key, split_key(key)[1]):
            yield from (name, f"{kind} {name}", f"{kind}/{name}")


class _Look:
    """One look at the owners. An outage of the cloud does not end it, since Kubernetes still knows something."""

    def __init__(self, access: Access, cluster: ControllerView, selection: Selection) -> None:
        self._access = access
        self._cluster = cluster
        self._selection = selection
        self._outage: Problem | None = None
        self._unchecked: set[str] = set()  # by owner's tag

    async def at(self, managed: Sequence[KnownOwner]) -> Status:
        cluster, namespace, now = self._cluster, self._access.options.namespace, self._access.clock.now()
        owners = list(filter(self._selection.matches, managed))
        await together(map(self._log_in, cluster.own_engines))
        reports = await together(map(self._preview, owners))
        events = Events()
        await events.read(cluster.api, namespace, owners)
        ready: health.ReadyEndpoints = health.not_known
        if any(next(health.pools(report, ready), None) for report in reports):
            ready = await kube_facts.ready_endpoints(cluster.api, namespace)

        shown = []
        for known, report in zip(owners, reports, strict=True):
            findings = tuple(
                Finding(f.reason, f.message, f.remedy) for f in health.findings(report, ready, now)
            )
            checked = known.job.owner.tag not in self._unchecked
            found = _status(known, report, events, findings, checked=checked)
            if found.has_problem or not self._selection.problems:
                shown.append((known, report, found))
        trees = await self._trees([(known, report) for known, report, found in shown if found.checked])
        listed = tuple(
            replace(found, resources=trees.get(known.job.owner.tag, ())) for known, _, found in shown
        )
        hidden = len(owners) - len(listed)
        return Status(
            cluster_id=cluster.id, time=moment(now), outage=self._outage, owners=listed, hidden=hidden
        )

    async def _log_in(self, engine: Engine) -> None:
        try:
            await engine.identity()
        except CloudError as error:
            self._note_outage(engine, retry.problem_of_read(error))

    async def _preview(self, known: KnownOwner) -> Report:
        try:
            return await self._cluster.preview(known)
        except Halt as halt:
            assert known.engine
            self._unchecked.add(known.job.owner.tag)
            return Report(self._note_outage(known.engine, halt.outcome))

    def _note_outage(self, engine: Engine, outage: Waiting | Blocked) -> Waiting | Blocked:
        if why := self._cluster.own_engines[engine].lacks_credentials:
            outage = Blocked(Reason.LOGIN_FAILED, f"{why[0].upper()}{why[1:]}.", OWN_CREDENTIALS)
        self._outage = self._outage or _problem(outage)
        return outage

    async def _trees(self, owners: Sequence[tuple[KnownOwner, Report]]) -> dict[str, tuple[Branch, ...]]:
        """Returns the owners' resources, by their tags."""
        trees: dict[str, tuple[Branch, ...]] = {}

        async def of_project(engine: Engine) -> None:
            here = [(known, report) for known, report in owners if known.engine is engine]
            try:
                trees.update(await _trees(engine, here))
            except (Halt, CloudError) as stop:
                if engine in self._cluster.own_engines:
                    self._note_outage(engine, retry.problem_of(stop))
                elif any(report.observed for _, report in here):
                    raise  # otherwise a tenant's credentials are broken, which the problems of its owners say

        await together(map(of_project, filter(None, dict.fromkeys(known.engine for known, _ in owners))))
        return trees


async def _trees(
    engine: Engine, owners: Sequence[tuple[KnownOwner, Report]]
) -> list[tuple[str, tuple[Branch, ...]]]:
    kinds = kinds_to_list(filter(None, (known.job.owner.kind for known, _ in owners)))
    by_owner = {each.owner.tag: each for each in (await sweep.survey(engine, kinds, reread=False)).by_owner}

    async def tree(known: KnownOwner, report: Report) -> tuple[str, tuple[Branch, ...]]:
        owner, balancer = known.job.owner, report.stack and report.stack.balancer
        found, pools = list(_found(by_owner.get(owner.tag), report)), balancer.pools if balancer else ()
        return owner.tag, tuple(
            await engine.observe(lambda seen: resources.branches(seen, found, [owner], pools))
        )

    return await together(tree(*each) for each in owners)


def _found(owned: OwnerResources | None, report: Report) -> Iterator[Found]:
    """Yields the owner's marked resources, and the unmarked ones that its plan uses."""
    yield from ((marked.kind, marked.row) for marked in (owned.resources if owned else ()))
    for row in report.rows.values():
        yield from ((kind, row) for field, kind in _KIND_WITH.items() if field in row)


def _problem(outcome: Outcome) -> Problem | None:
    """Returns an outcome's problem. A wait gets a remedy too, unless it is the cloud's usual work."""
    problem = Problem.of(outcome)
    if problem and problem.state == "waiting":
        return replace(problem, remedy=remedy_of_wait(problem.reason))
    return problem


def _status(
    known: KnownOwner,
    report: Report,
    events: Events,
    findings: tuple[Finding, ...],
    *,
    checked: bool,
) -> OwnerStatus:
    outcome, steps, paused = report.outcome, len(report.remaining), known.job.paused()
    reported = events.reported(known)
    if paused and steps:
        outcome = Waiting(Reason.PAUSED, f"Writes are paused, with {steps} to make.")
    problem = _problem(outcome)
    if problem and checked and reported and not reported.ready:
        if problem.reason is Reason.STEPS_REMAIN and reported.reason in REASONS:
            problem = _problem(_as_outcome(reported)) or problem  # the controller knows why they remain
        problem = replace(problem, since=problem.since or reported.since)
    return OwnerStatus(
        owner=known.job.owner.label,
        scope=known.job.owner.scope,
        state=problem.state if problem else "ready",
        checked=checked,
        deleting=known.job.leaving,
        paused=paused,
        address=(report.served and report.served.address) or next(iter(known.published), None),
        steps=steps,
        problem=problem,
        controller=reported if known.condition or problem else None,  # an Event may be out of date
        findings=findings,
        notices=report.notices,
        recoveries=tuple(events.recoveries(known)),
    )


def _as_outcome(reported: Reported) -> Waiting | Blocked:
    """Returns the controller's word with its remedy apart. One that is not its reason's stays in the message."""
    reason = REASONS[reported.reason]
    if reported.state == "waiting":
        return Waiting(reason, reported.message)
    return Blocked(reason, reported.message.removesuffix(reason.remedy).strip())
