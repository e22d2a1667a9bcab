"""What each Ingress is told of its group's pass: its Events and its address."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import edit, remove_finalizer
from moorage.clients.kube.objects import LoadBalancerIngress
from moorage.frontends.ingress import annotations
from moorage.frontends.ingress.classes import SERVED_AS
from moorage.frontends.ingress.groups import FINALIZER, Group
from moorage.frontends.ingress.objects import INGRESSES, Ingress
from moorage.frontends.ingress.old_controller import PROBE
from moorage.frontends.shared.controller import publishing
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.frontends.shared.controller.process import Process
from moorage.frontends.shared.controller.reporter import EventNames, Reporter, explained
from moorage.model import membership
from moorage.model.outcome import Notice, Ready
from moorage.model.report import Report
from moorage.model.stack import Input
from moorage.model.step import Action

_EVENTS = EventNames(starting="Updating", ready="Updated")
_OURS = (LEDGER, SERVED_AS, PROBE, membership.ANNOTATION)


def asked_by(ingress: Ingress) -> object:
    """Returns all that the user has written. Any annotation may be a wish for protection."""
    return ingress.spec, {
        name: value for name, value in ingress.metadata.annotations.items() if name not in _OURS
    }


def names_in(ingress: Ingress) -> Iterable[str]:
    """Returns the addresses that an Ingress asks for or publishes."""
    asked = annotations.read(ingress.metadata.annotations).text("floatingip")
    return asked, *publishing.published(ingress.status.load_balancer)


def has_left(report: Report) -> bool:
    """Says whether a group that lives on has nothing any more of the Ingresses that its Stack leaves out."""
    deleting = any(step.action is Action.DELETE for step in report.remaining)
    return (report.unmade or bool(report.served and report.served.complete)) and not deleting


class Status:
    """Writes to Ingresses."""

    def __init__(self, process: Process) -> None:
        self._api = process.api
        self._reporter = Reporter(process, INGRESSES, _EVENTS)
        self._published: dict[str, tuple[str, ...]] = {}  # the last that we wrote, by Ingress
        self._ready_with: dict[str, object] = {}  # what each had asked for when it was last ready

    def tell(self, ingress: Ingress, report: Report, *, leaving: bool = False) -> None:
        self._reporter.tell(ingress, report, leaving=leaving)
        if isinstance(report.outcome, Ready):
            self._ready_with[ingress.key] = asked_by(ingress)

    def own_report(self, group: Group, member: Ingress, report: Report, own: Input | None) -> Report:
        """Returns the part of a group's report that concerns one member. The work for others is no news to it."""
        if group.sole:
            return report
        # After a restart, one that has its address counts as ready.
        known = self._ready_with.get(
            member.key, asked_by(member) if member.status.load_balancer.ingress else None
        )
        done = () if known == asked_by(member) else report.done
        if own is None:
            return replace(report, done=done)
        first, *others = own.problems or (report.outcome,)
        more = (Notice(each.reason, explained(each)) for each in others if not isinstance(each, Ready))
        return replace(report, outcome=first, done=done, notices=(*own.notices, *more, *report.notices))

    async def publish(self, group: Group, member: Ingress, report: Report, own: Input | None) -> None:
        """Writes the group's addresses to a member. One that joins gets them once its routes are in place."""
        served = report.served
        if not (served and served.address is not None and report.stack):
            return
        has_them = set(report.stack.balancer_claim.addresses) & set(
            publishing.published(member.status.load_balancer)
        )
        if group.sole or has_them or (own and own.served and served.complete):
            self._published[member.key] = served.addresses
            await self._set_addresses(member, served.addresses)

    async def release(self, ingress: Ingress) -> None:
        """Takes all that is ours off an Ingress for which nothing is left."""
        if not ingress.metadata.deletion_timestamp:
            # The controller of its new class may have published its own address by now.
            ours = self._published.get(ingress.key)
            if ours is None or set(ours) & set(publishing.published(ingress.status.load_balancer)):
                ingress = await self._set_addresses(ingress, ())

        def change(current: Ingress) -> Json | None:
            meta = current.metadata
            if FINALIZER not in meta.finalizers and meta.annotations.keys().isdisjoint(_OURS):
                return None
            # In one write, since an Ingress with our finalizer and no group would be a founder.
            others = [each for each in meta.finalizers if each != FINALIZER]
            return {"metadata": {"finalizers": others, "annotations": dict.fromkeys(_OURS)}}

        if ingress.metadata.deletion_timestamp:
            await remove_finalizer(self._api, INGRESSES, ingress, FINALIZER)
        else:
            await edit(self._api, INGRESSES, ingress, change)

    def forget(self, key: str) -> None:
        self._reporter.forget(key)
        self._published.pop(key, None)
        self._ready_with.pop(key, None)

    async def _set_addresses(self, ingress: Ingress, addresses: Sequence[str]) -> Ingress:
        def change(current: Ingress) -> Json | None:
            wanted = [LoadBalancerIngress(ip=each) for each in addresses]
            status = publishing.status_change(wanted, current.status.load_balancer)
            return {"status": status} if status else None

        return await edit(self._api, INGRESSES, ingress, change, subresource="status")
