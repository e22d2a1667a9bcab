"""Admits new Ingresses: one write gives each its finalizer and its group.

A namespace's are admitted one after another, so that two for one host cannot each found a group.
"""

from collections.abc import AsyncIterator

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import edit
from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.queue import WorkQueue
from moorage.engine import retry
from moorage.frontends.ingress import classes, groups, joining
from moorage.frontends.ingress.groups import FINALIZER, Group
from moorage.frontends.ingress.joining import Neighbours
from moorage.frontends.ingress.names import Names
from moorage.frontends.ingress.objects import INGRESSES, Ingress
from moorage.frontends.ingress.roster import Roster
from moorage.frontends.ingress.status import Status, names_in
from moorage.frontends.shared.controller import publishing
from moorage.frontends.shared.controller.owner_loop import LEDGER, as_problem
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import ledger
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import Ledger
from moorage.model.marks import Owner
from moorage.model.membership import Membership
from moorage.model.outcome import Halt, Outcome, Problem, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.report import Report

GATHER = 0.2  # seconds, in which the Ingresses of one `kubectl apply` arrive


class Admission:
    def __init__(self, runtime: Runtime, roster: Roster, status: Status, cluster_name: str) -> None:
        process = runtime.process
        self._runtime = runtime
        self._roster = roster
        self._status = status
        self._cluster_name = cluster_name
        self.queue = WorkQueue("Ingress admission", self._handle, process.clock, on_bug=process.on_bug)

    async def foreseen(self, namespace: str) -> AsyncIterator[tuple[Ingress, Problem | None]]:
        """Yields each new Ingress of a namespace as it will be admitted, or as it is and why it will not be."""
        roster = self._roster
        admitted = [each for each in roster.within(namespace) if roster.is_admitted(each)]
        leaving = [each for each in admitted if not roster.is_live(each)]
        neighbours = Neighbours(filter(roster.is_live, admitted), leaving, roster.class_by_name)
        for new in sorted(filter(roster.is_new, roster.within(namespace)), key=joining.turn):
            try:
                found = joining.as_admitted(new, await self._choose(new, neighbours))
            except Halt as halt:
                yield new, halt.outcome
            except CloudError as error:
                yield new, retry.problem_of_read(error)
            else:
                neighbours.add(found)
                yield found, None

    async def _choose(self, new: Ingress, neighbours: Neighbours) -> Membership | None:
        """Returns a new Ingress's group. One that has been served before stays where its address is."""
        if last := self._roster.last_seen(new):
            return groups.membership_of(last)
        joined, published = groups.membership_of(new), publishing.published(new.status.load_balancer)
        if joined and published:
            return joined
        stored = ledger.decode(new.metadata.annotations.get(LEDGER), self._own_owner(new))
        if stored and not joined:
            return None
        chosen = neighbours.choose(new)
        if chosen and published and chosen.group != new.metadata.name and await self._has_balancer(new):
            return None
        return chosen

    async def _has_balancer(self, new: Ingress) -> bool:
        """Says whether its address may be that of a load balancer of its own, and not another controller's."""
        if new.metadata.annotations.get(classes.OLD_ANNOTATION) == classes.OPENSTACK:
            return True
        name = Names(new.metadata.namespace, new.metadata.name, self._cluster_name).balancer
        return bool(await self._runtime.engine.observe(lambda seen: seen.where(LOAD_BALANCER, name=name)))

    async def _handle(self, namespace: str) -> Outcome | None:
        outcome: Problem | None = None
        async for ingress, problem in self.foreseen(namespace):
            try:
                if not problem:
                    await self._admit(ingress)
            except KubeError as error:
                outcome, problem = Waiting(Reason.KUBERNETES_REFUSED, str(error)), as_problem(error)
            if problem:
                outcome = outcome or problem
                self._status.tell(ingress, Report(problem))
        return outcome

    async def _admit(self, foreseen: Ingress) -> None:
        joined = groups.membership_of(foreseen)

        def change(current: Ingress) -> Json | None:
            if not self._roster.is_new(current):
                return None
            written = joining.record_of(current, joined)
            if not (joined or LEDGER in current.metadata.annotations or any(names_in(current))):
                # Nothing has been sent for it.
                written[LEDGER] = Ledger.new(self._own_owner(current)).encode()
            finalizers = list(dict.fromkeys((*current.metadata.finalizers, FINALIZER)))
            return {"metadata": {"finalizers": finalizers, "annotations": written}}

        if current := self._roster.present(foreseen):
            await edit(self._runtime.process.api, INGRESSES, current, change)

    def _own_owner(self, ingress: Ingress) -> Owner:
        return Group.of(ingress.key, [ingress], (), self._roster.class_by_name).owner(
            self._runtime.cluster_id
        )
