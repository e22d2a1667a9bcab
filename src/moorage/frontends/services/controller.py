"""Serves Services: which are ours, and what is written back to them."""

import asyncio
import contextlib
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import annotate, edit
from moorage.clients.kube.objects import SERVICES, Condition, LoadBalancerIngress, Service, split_key
from moorage.frontends.services import annotations, builder, ports
from moorage.frontends.services.annotations import ADDRESS, ID, INTERNAL
from moorage.frontends.services.names import Names
from moorage.frontends.services.sharers import Sharers, with_founders_names
from moorage.frontends.shared.controller import conditions
from moorage.frontends.shared.controller.balancing import SHARE_WITH
from moorage.frontends.shared.controller.owner_loop import LEDGER, OwnerLoop
from moorage.frontends.shared.controller.publishing import status_change
from moorage.frontends.shared.controller.reporter import EventNames, is_routine
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.frontends.shared.controller.sources import GATHER, MemberSources
from moorage.model import marks, networking, owners, rows
from moorage.model.balancer import Served, Sharer
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Notice, Ready
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Stack
from moorage.model.step import Action
from moorage.plan.problems import attempt

FINALIZER = "service.kubernetes.io/load-balancer-cleanup"
CONDITION = "moorage/Ready"
GATE = "moorage/service-ready"

_EVENTS = EventNames(
    source="service-controller",
    starting="EnsuringLoadBalancer",
    ready="EnsuredLoadBalancer",
    members_updated="UpdatedLoadBalancer",
    deleting="DeletingLoadBalancer",
    deleted="DeletedLoadBalancer",
    failed=Reason.SYNC_LOAD_BALANCER_FAILED,
)


def finalizer_for(load_balancer_class: str | None) -> str:
    """Returns the finalizer of a controller with this class."""
    # OCCM tears down any Service that has its finalizer, whatever the class.
    return f"moorage/class-{marks.digest(load_balancer_class, 10)}" if load_balancer_class else FINALIZER


class Services(OwnerLoop[Service]):
    """The front end for Services of type LoadBalancer."""

    merges_writes = True

    def __init__(self, runtime: Runtime) -> None:
        self._class = runtime.options.load_balancer_class or None
        self._began = runtime.process.clock.now()
        super().__init__(runtime, SERVICES, owners.SERVICE, finalizer_for(self._class), _EVENTS)
        self._members = MemberSources(
            runtime, self.objects, gate=GATE, users=self._pod_users, pods_changed=self._pods_changed
        )

    async def start(self) -> None:
        await super().start()
        await self._members.start(self._nodes_changed, down=("Unknown",))
        self.runtime.publishers.watch(self.objects)
        self._sharers = Sharers(self.objects)
        self.objects.subscribe(self._consent_changed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._members.run())
            await super().run()

    def _consent_changed(self, old: Service | None, new: Service | None) -> None:
        """Wakes the other Services on a load balancer when one changes whom it admits, or where it is."""
        if (
            old
            and new
            and any(
                old.metadata.annotations.get(n) != new.metadata.annotations.get(n) for n in (SHARE_WITH, ID)
            )
        ):
            for other in self._sharers.besides(new):
                self.queue.add(other.key)

    def _nodes_changed(self) -> None:
        clock = self.runtime.process.clock
        began = clock.monotonic()
        self.requeue_all()
        self.runtime.process.metrics.nodes_synced(clock.monotonic() - began, failed=False)

    def _pods_changed(self, key: str) -> None:
        service = self.objects.get(*split_key(key))
        if service and self._pod_users(service):
            self.queue.add(key, after=GATHER)

    def _pod_users(self, service: Service) -> Sequence[str] | None:
        """Returns the Service's own key if it wants Pod members from us, and None if it is of another class."""
        if not self.wants(service):
            return None if service.spec.type == "LoadBalancer" else ()
        wanted = any(self._members.wants_pods(service, port) for port in service.spec.ports)
        return [service.key] if wanted and not service.metadata.deletion_timestamp else ()

    async def prepare(self, target: Service) -> None:
        if self._pod_users(target):
            await self._members.load_pods()

    def wants(self, target: Service) -> bool:
        return target.spec.type == "LoadBalancer" and target.spec.load_balancer_class == self._class

    def has_finalizer(self, target: Service) -> bool:
        # Controllers of other classes use OCCM's finalizer too.
        return super().has_finalizer(target) and target.spec.load_balancer_class in (None, self._class)

    def inputs(self, target: Service) -> object:
        given = target.metadata.annotations
        # Any name may be a misspelt wish for protection.
        written = {name: value for name, value in given.items() if name not in (ADDRESS, LEDGER)}
        return target.spec, written, target.metadata.labels.get(INTERNAL)

    def without_own_edit(self, old: Service, new: Service) -> Service:
        before, given = old.metadata.annotations, new.metadata.annotations
        id = given.get(ID)
        if ID in before or not id or id not in given.get(LEDGER, ""):
            return new
        rest = {name: value for name, value in given.items() if name != ID}
        return replace(new, metadata=replace(new.metadata, annotations=rest))

    def sources(self, target: Service) -> object:
        if target.spec.load_balancer_ip not in ("", *annotations.published(target)):
            return None  # whether it may have that address depends on every other namespace
        pods = self._members.pods.version(target.key) if self._pod_users(target) else None
        return target, self._members.nodes.version, pods, self._sharers.besides(target)

    def names(self, target: Service) -> Iterable[str]:
        given = annotations.read(target.metadata.annotations)
        return (
            given.text(ID),
            given.text("port-id"),
            target.spec.load_balancer_ip,
            *annotations.published(target),
        )

    def published(self, target: Service) -> tuple[str, ...]:
        return annotations.published(target)

    def condition(self, target: Service) -> Condition | None:
        return next((each for each in target.status.conditions if each.type == CONDITION), None)

    def build(self, target: Service, snapshot: Snapshot) -> Stack:
        config, cluster = self.runtime.config, self.runtime.options.cluster_name
        stack = builder.Builder(target, config, cluster, self._members, snapshot).stack(self.owner(target))
        sharing = stack.balancer_claim.sharing
        hosts = (
            self._sharer(each) for each in self._sharers.besides(target) if annotations.admits(each, target)
        )
        claim = replace(
            stack.balancer_claim,
            sharers=tuple(self._other_sharers(target)),
            sharing=sharing and replace(sharing, hosts=tuple(hosts)),
        )
        balancer = stack.balancer
        if balancer and balancer.floating and balancer.floating.reserved:
            taken = self.runtime.publishers.is_taken(
                target.metadata.namespace, balancer.floating.address or ""
            )
            stack = replace(
                stack, balancer=replace(balancer, floating=replace(balancer.floating, taken=taken))
            )
        notices = (*stack.notices, *self._unclaimed(stack, snapshot))
        return with_founders_names(replace(stack, balancer_claim=claim, notices=notices), snapshot)

    def _unclaimed(self, stack: Stack, snapshot: Snapshot) -> Iterable[Notice]:
        """Yields a notice for each load balancer that OCCM may have begun for this Service.

        OCCM writes to a Service only once its load balancer is ACTIVE, and may have been stopped before.
        """
        claim = stack.balancer_claim
        if claim.id or not 0 < claim.unserved_since < self._began - 1:
            return
        for row in snapshot.where(LOAD_BALANCER, name=claim.names[0]):
            if not row["marks"] and rows.created(row) >= claim.unserved_since:
                yield Notice(
                    Reason.UNCLAIMED_LOAD_BALANCER,
                    f"OCCM may have begun the {rows.title(LOAD_BALANCER, row)} for this Service, but it could "
                    "be another cluster's, so it is neither used nor deleted.",
                )

    def _other_sharers(self, target: Service) -> Iterable[Sharer]:
        for other in self._sharers.besides(target):
            staying = self.wants(other) and not other.metadata.deletion_timestamp
            if staying and self.has_finalizer(other) and not self.paused(other):
                yield self._sharer(other)

    def _sharer(self, service: Service) -> Sharer:
        own_names = Names(service, self.runtime.options.cluster_name)
        return Sharer(
            self.owner(service), own_names.balancer, (own_names.balancer, own_names.legacy_balancer)
        )

    def teardown(self, target: Service, snapshot: Snapshot) -> Stack:
        config, cluster = self.runtime.config, self.runtime.options.cluster_name
        return with_founders_names(builder.empty_stack(target, self.owner(target), config, cluster), snapshot)

    def measured(self, report: Report, seconds: float, *, leaving: bool) -> None:
        metrics = self.runtime.process.metrics
        members_only = bool(report.done) and all(step.action is Action.BATCH for step in report.done)
        operation = "delete" if leaving else "update" if members_only else "ensure"
        failed = not isinstance(report.outcome, Ready) and not is_routine(report.outcome)
        metrics.reconciled(f"loadbalancer_{operation}", seconds, failed)
        if members_only:
            metrics.members_synced(seconds)

    async def publish(self, target: Service, report: Report, *, leaving: bool) -> None:
        self._members.gates.note_pools(target.key, report)
        if leaving and isinstance(report.outcome, Ready):
            await self._unpublish(target)
            return
        if leaving and not self.has_finalizer(target):
            return  # after a restart nothing would lead back to it, to remove the condition
        served = None if leaving else report.served

        def change(current: Service) -> Json | None:
            """The status of a built-in type takes metadata too, so all of this is one write."""
            wanted = _written_back(current, served) if served else {}
            wanted |= {LEDGER: report.ledger} if report.ledger else {}
            noted = {
                name: text for name, text in wanted.items() if current.metadata.annotations.get(name) != text
            }
            status: dict[str, object] = {}
            if served and served.address is not None and self.wants(current):
                status |= status_change(self._ingress(current, served), current.status.load_balancer)
            actual = current.status.conditions
            # A Node that joins is no news about a Service, and there may be a thousand of them.
            serving = any(each.type == CONDITION and each.status == "True" for each in actual)
            if leaving or not (serving and is_routine(report.outcome)):
                now = self.runtime.process.clock.now()
                if (updated := conditions.with_outcome(actual, CONDITION, report.outcome, now)) != actual:
                    status["conditions"] = updated
            return {"metadata": {"annotations": noted}, "status": status} if noted or status else None

        await edit(self.api, SERVICES, target, change, subresource="status")

    def _ingress(self, target: Service, served: Served) -> tuple[LoadBalancerIngress, ...]:
        """Returns the entries of `status.loadBalancer.ingress`, in the order of the Service's families."""
        given, conf = annotations.read(target.metadata.annotations), self.runtime.config.load_balancer
        addresses = served.addresses
        if served.ipv6_address:
            addresses = tuple(
                each
                for asked in target.spec.ip_versions
                for each in addresses
                if networking.version(each) == asked
            )
        if not addresses:
            return ()
        hostname = attempt(lambda: annotations.hostname(given))
        if not isinstance(hostname, str):
            return target.status.load_balancer.ingress
        if hostname:
            return (LoadBalancerIngress(hostname=hostname),)
        # kube-proxy would send traffic for an IP straight to the Pods, without the PROXY header.
        proxied = bool(ports.proxy_protocol(given))
        if "proxy-protocol" in given.unreadable and (actual := target.status.load_balancer.ingress):
            # The pools stay as they are too.
            proxied = bool(actual[0].hostname) or actual[0].ip_mode == "Proxy"
        if proxied and conf.enable_ingress_hostname:
            # A DNS name holds no colon, and none of its labels begins or ends with a dash.
            labels = (re.sub(r"\A(?=-)|(?<=-)\Z", "0", each.replace(":", "-")) for each in addresses)
            return tuple(
                LoadBalancerIngress(hostname=f"{each}.{conf.ingress_hostname_suffix}") for each in labels
            )
        return tuple(
            LoadBalancerIngress(ip=each, ip_mode="Proxy" if proxied else "VIP") for each in addresses
        )

    async def _unpublish(self, target: Service) -> None:
        """Removes what we wrote to a Service whose resources are gone."""

        def change(current: Service) -> Json | None:
            others = [each for each in current.status.conditions if each.type != CONDITION]
            if not current.status.load_balancer.ingress and len(others) == len(current.status.conditions):
                return None
            return {"status": {"loadBalancer": {"ingress": None}, "conditions": others or None}}

        target = await edit(self.api, SERVICES, target, change, subresource="status")
        id = target.metadata.annotations.get(ID, "").strip()
        if target.metadata.deletion_timestamp:
            return
        # The id of a load balancer that lives on is the user's wish to share it. If the cloud cannot say, both
        # annotations stay, and together they still lead to a new one.
        with contextlib.suppress(CloudError):
            engine = self.runtime.engine
            gone = bool(id) and await engine.observe(
                lambda seen: seen.get(LOAD_BALANCER, id) is Missing.GONE, reread=True
            )
            stale = {ADDRESS: None, **({ID: None} if gone else {})}
            await annotate(self.api, SERVICES, target, stale, if_unchanged=True)


def _written_back(target: Service, served: Served) -> dict[str, str | None]:
    """Returns the changes to the annotations for the load balancer's id and address. None removes one."""
    if annotations.read(target.metadata.annotations).text(ID) != (served.claimed or ""):
        return {}  # the edit stands, and has already asked for another pass
    if not served.id:
        return {ID: None, **({ADDRESS: None} if served.address == "" else {})}
    if served.address is None or (not served.address and ADDRESS not in target.metadata.annotations):
        return {}
    return {ADDRESS: served.address, **({} if served.misdirected else {ID: served.id})}
