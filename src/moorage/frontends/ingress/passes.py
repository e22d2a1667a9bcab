"""One pass over a group of Ingresses: the engine's Job, and what follows from its report for each of them."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from moorage.clients.kube.edits import annotate
from moorage.clients.kube.errors import KubeError
from moorage.engine.job import Job, LedgerStore
from moorage.frontends.ingress import classes, joining, routes, status
from moorage.frontends.ingress.builder import Builder
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.ingress.ledgers import GroupLedger
from moorage.frontends.ingress.objects import INGRESSES, Ingress
from moorage.frontends.ingress.old_controller import OldController
from moorage.frontends.ingress.roster import Roster
from moorage.frontends.ingress.status import Status
from moorage.frontends.shared.controller.owner_loop import as_problem
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import ledger
from moorage.model.outcome import Blocked, Halt, Outcome, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.plan.problems import attempt

_STILL_SERVED = Waiting(
    Reason.PROVISIONING, "The load balancer still has routes of an Ingress that is leaving."
)


class Passes:
    """Runs passes over groups. A write that one Ingress refuses holds up no other."""

    def __init__(self, runtime: Runtime, roster: Roster, status: Status, inputs: BuildInputs) -> None:
        self._runtime = runtime
        self._api = runtime.process.api
        self._roster = roster
        self._status = status
        self._inputs = inputs
        # Until we run, which the commands that only look never do.
        self.old_controller: OldController | None = None

    def job(
        self, group: Group, store: LedgerStore, built: Callable[[Stack], None] = lambda stack: None
    ) -> Job:
        roster, owner = self._roster, group.owner(self._runtime.cluster_id)

        def build(snapshot: Snapshot) -> Stack:
            builder = Builder(roster.newest(group), owner, self._inputs, snapshot)
            built(stack := builder.stack() if group.members else builder.teardown())
            return stack

        def superseded() -> bool:
            live = (roster.is_live(roster.present(each) or each) for each in group.members)
            return bool(group.members) and not any(live)

        return Job(
            owner,
            build,
            store,
            leaving=not group.members,
            paused=lambda: roster.newest(group).paused,
            superseded=superseded,
        )

    async def load_inputs(self, group: Group) -> None:
        """Reads what a pure builder cannot: the Secrets, and the Pods if any backend wants them."""
        inputs, of_class = self._inputs, classes.members_choice(group.its_class)
        for member in group.members:
            namespace = member.metadata.namespace
            for name in member.spec.secret_names()[: routes.MOST_SECRETS]:
                await inputs.bundles.load(namespace, name)
        backends = (
            inputs.service(each.metadata.namespace, b.name)
            for each in group.members
            for b in each.spec.backends()
        )
        if any(
            inputs.members.wants_pods(each, port, of_class)
            for each in backends
            if each
            for port in each.spec.ports
        ):
            await inputs.members.load_pods()

    async def run(self, group: Group, wake: Callable[[], None]) -> Outcome | None:
        """Converges a group, tells each Ingress how it fares, and lets go of those that have left."""
        store = GroupLedger(self._api, self._roster, group, group.owner(self._runtime.cluster_id))
        built, failures = list[Stack](), dict[str, Exception]()
        job = replace(self.job(group, store, built.append), wake=wake)

        async def for_one(ingress: Ingress, work: Awaitable[object]) -> None:
            try:
                await work
            except KubeError as error:
                failures[ingress.key] = error
                self._tell_of(error, ingress)

        for member in group.members:
            await for_one(member, self._record(group, member))
        report = await self._converge(group, job)
        self._inputs.members.gates.note_pools(group.key, report)

        # A pass that has ended early reports no Stack, and the members' problems may be why.
        inputs = {each.key: each for each in built[-1].inputs} if built else {}
        for member in filter(None, map(self._roster.present, group.members)):
            await for_one(member, self._status.publish(group, member, report, inputs.get(member.key)))
            if member.key not in failures:
                self._status.tell(
                    member, self._status.own_report(group, member, report, inputs.get(member.key))
                )

        gone = status.has_left(report) if group.members else isinstance(report.outcome, Ready)
        if group.leaving and not gone and isinstance(report.outcome, Ready):
            report = replace(report, outcome=_STILL_SERVED)
        for each in group.leaving:
            self._status.tell(each, Report(Ready()) if gone and group.members else report, leaving=True)
            if gone:
                await for_one(each, self._release(group, each, store))
        for error in failures.values():
            raise error  # the queue logs it, and tries again
        if gone and not group.members:
            self._runtime.engine.forget(job.owner)
        return report.outcome

    async def _record(self, group: Group, member: Ingress) -> None:
        """Keeps up what a member remembers of its group, unless it asks for a move that cannot be made."""
        if not isinstance(attempt(lambda: joining.named_group(member, self._roster.class_by_name)), Blocked):
            joined = group.updated_membership(member)
            joined = joined and replace(joined, asked=joining.asked_for(member))
            await annotate(self._api, INGRESSES, member, joining.record_of(member, joined))

    async def _converge(self, group: Group, job: Job) -> Report:
        try:
            if self.old_controller and group.founder in group.members and group.founder:
                stored = ledger.decode(job.ledger.load(), job.owner)
                await self.old_controller.check_stopped(
                    group.founder, served_before=bool(stored and stored.entries)
                )
            await self.load_inputs(group)
            return await self._runtime.engine.converge(job)
        except Halt as halt:
            return Report(halt.outcome)
        except Exception as error:
            for each in group.everyone:
                self._tell_of(error, each)
            raise

    async def _release(self, group: Group, ingress: Ingress, store: GroupLedger) -> None:
        await store.take_from(ingress)
        if current := self._roster.present(ingress):
            await self._status.release(current)
        self._status.forget(ingress.key)
        self._roster.forget(group.key, ingress)

    def _tell_of(self, error: Exception, ingress: Ingress) -> None:
        if (problem := as_problem(error)) and self._roster.present(ingress):
            self._status.tell(ingress, Report(problem), leaving=not self._roster.is_live(ingress))
