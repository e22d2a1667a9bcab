"""Serves Ingresses: what wakes one, and what is written back to it."""

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import annotate, edit
from moorage.clients.kube.index import Index
from moorage.clients.kube.objects import SECRETS, SERVICES, LoadBalancerIngress, Object, Service, key_of
from moorage.frontends.ingress import annotations, classes, routes
from moorage.frontends.ingress.builder import Builder
from moorage.frontends.ingress.bundles import Bundles
from moorage.frontends.ingress.classes import SERVED_AS
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.ingress.objects import CLASSES, INGRESSES, Ingress
from moorage.frontends.ingress.old_controller import PROBE, OldController
from moorage.frontends.shared.controller import publishing
from moorage.frontends.shared.controller.balancer_loop import BalancerLoop
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.frontends.shared.controller.reporter import EventNames
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import ledger, owners
from moorage.model.outcome import Ready
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack

FINALIZER = "moorage/ingress"

_EVENTS = EventNames(starting="Updating", ready="Updated")


class Ingresses(BalancerLoop[Ingress]):
    """The front end for Ingresses."""

    down = ("Unknown", "False")  # as octavia-ingress-controller has it

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, INGRESSES, owners.INGRESS, FINALIZER, _EVENTS)
        informers, namespace = runtime.process.informers, runtime.options.namespace
        self._classes = informers.of(CLASSES)
        self._services = informers.of(SERVICES, namespace)
        self._secrets = informers.of(SECRETS.metadata_only(), namespace)
        self._by_backend = self.objects.index(
            lambda each: _keys(each, (b.name for b in each.spec.backends()))
        )
        self._by_secret = self.objects.index(lambda each: _keys(each, each.spec.secret_names()))
        self._bundles = Bundles(self.api, self._secrets, runtime.process.clock)
        self._addresses: dict[str, str] = {}  # the last that we published for each
        # None until we run, which the commands that only look never do.
        self._old_controller: OldController | None = None
        own = runtime.config.ingress
        self._config = replace(runtime.config, load_balancer=own.load_balancer) if own else runtime.config
        self._cluster = own.cluster_name if own else runtime.options.cluster_name

    async def start(self) -> None:
        await super().start()
        for informer in (self._classes, self._services, self._secrets):
            await informer.synced.wait()
        publishers = self.runtime.publishers
        publishers.watch(self._services)  # also where another process serves them
        self._inputs = BuildInputs(
            self._config,
            self._cluster,
            self.backends,
            self._services.get,
            self._bundles.get,
            self._bundles.names_of,
            publishers.is_taken,
        )

    async def run(self) -> None:
        suspected = any(PROBE in each.metadata.annotations for each in self.objects.items())
        self._old_controller = OldController(self.runtime.process, suspected)
        self._classes.subscribe(lambda old, new: self.requeue_all())
        self._services.subscribe(self._service_changed)
        self._secrets.subscribe(lambda old, new: self._wake_users(new or old, self._by_secret))
        await super().run()

    def requeue_all(self, *, urgent: bool = True) -> None:
        self._bundles.keep_only(
            key for each in self.objects.items() for key in _keys(each, each.spec.secret_names())
        )
        super().requeue_all(urgent=urgent)

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        if not (old and new and old.spec == new.spec):
            self._wake_users(new or old, self._by_backend)

    def _wake_users(self, used: Object | None, users: Index[Ingress]) -> None:
        assert used
        for each in users.get(used.key):
            self.queue.add(each.key)

    def wants(self, target: Ingress) -> bool:
        return classes.is_ours(target, self._classes.items(), serving=self.has_finalizer(target))

    def inputs(self, target: Ingress) -> object:
        # Any name may be a wish for protection.
        ours, given = (LEDGER, SERVED_AS, PROBE), target.metadata.annotations
        return target.spec, {name: value for name, value in given.items() if name not in ours}

    def names(self, target: Ingress) -> Iterable[str]:
        asked = annotations.read(target.metadata.annotations).text("floatingip")
        return asked, *publishing.published(target.status.load_balancer)

    async def prepare(self, target: Ingress) -> None:
        if self._old_controller:
            await annotate(self.api, INGRESSES, target, {SERVED_AS: classes.to_record(target)})
            stored = ledger.decode(target.metadata.annotations.get(LEDGER), self.owner(target))
            await self._old_controller.check_stopped(target, served_before=bool(stored and stored.entries))
        for name in target.spec.secret_names()[: routes.MOST_SECRETS]:
            await self._bundles.load(target.metadata.namespace, name)

    def build(self, target: Ingress, snapshot: Snapshot) -> Stack:
        return Builder(target, self.owner(target), self._inputs, snapshot).stack()

    def teardown(self, target: Ingress, snapshot: Snapshot) -> Stack:
        return Builder(target, self.owner(target), self._inputs, snapshot).teardown()

    async def publish(self, target: Ingress, report: Report, *, leaving: bool) -> None:
        if not leaving and report.served and report.served.address is not None:
            self._addresses[target.key] = report.served.address
            await self._set_address(target, report.served.address)
        elif leaving and isinstance(report.outcome, Ready):
            ours = self._addresses.pop(target.key, None)
            if not target.metadata.deletion_timestamp:
                # The controller of its new class may have published its own address by now.
                if ours is None or ours in publishing.published(target.status.load_balancer):
                    await self._set_address(target, "")
                await annotate(self.api, INGRESSES, target, {SERVED_AS: None, PROBE: None})

    async def _set_address(self, target: Ingress, address: str) -> None:
        def change(current: Ingress) -> Json | None:
            wanted = (LoadBalancerIngress(ip=address),) if address else ()
            status = publishing.status_change(wanted, current.status.load_balancer)
            return {"status": status} if status else None

        await edit(self.api, INGRESSES, target, change, subresource="status")


def _keys(ingress: Ingress, names: Iterable[str]) -> list[str]:
    """Returns the keys of the objects of an Ingress's namespace that have these names."""
    return [key_of(ingress.metadata.namespace, name) for name in names]
