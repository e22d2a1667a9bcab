"""Serves Gateways: their load balancers and their status."""

from collections.abc import Iterable

import msgspec

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import annotate, edit
from moorage.clients.kube.objects import Condition, split_key
from moorage.frontends.gateway import conditions, gateway_status, last_accepted
from moorage.frontends.gateway.catalog import FINALIZER, Catalog, asked_by
from moorage.frontends.gateway.cloud import builder
from moorage.frontends.gateway.compiler.gateway import Compiled
from moorage.frontends.gateway.conditions import READY
from moorage.frontends.gateway.objects import Gateway, Raw
from moorage.frontends.gateway.proxy.deployer import Proxies
from moorage.frontends.gateway.settings import LAST_ACCEPTED, Settings, is_paused
from moorage.frontends.shared.controller.owner_loop import OwnerLoop
from moorage.frontends.shared.controller.reporter import EventNames
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import owners
from moorage.model.outcome import Halt, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack

# A first create takes all Routes in one cycle, and each later one costs several. So it waits while they arrive.
QUIET = 1.0  # seconds
LONGEST_ARRIVAL = 30.0


class Gateways(OwnerLoop[Gateway]):
    def __init__(self, runtime: Runtime, catalog: Catalog, proxies: Proxies) -> None:
        super().__init__(runtime, catalog.gateways.type, owners.GATEWAY, FINALIZER, EventNames())
        self._catalog = catalog
        self._proxies = proxies
        self._arrivals: dict[str, tuple[float, float]] = {}  # a new Gateway's first and last change
        # As each pass has compiled it. The proxy and the Routes' status may be a step ahead.
        self._compiled: dict[str, Compiled] = {}

    def note_change(self, key: str) -> None:
        now = self.runtime.process.clock.monotonic()
        gateway = self.objects.get(*split_key(key))
        if gateway and not conditions.published(gateway):
            self._arrivals[key] = self._arrivals.get(key, (now, now))[0], now
        else:
            self._arrivals.pop(key, None)

    def wants(self, target: Gateway) -> bool:
        return self._catalog.is_ours(target)

    def inputs(self, target: Gateway) -> object:
        return asked_by(target)

    def paused(self, target: Gateway) -> bool:
        return is_paused(target)

    def names(self, target: Gateway) -> Iterable[str]:
        return (*conditions.published(target), *(each.value for each in target.spec.addresses))

    def published(self, target: Gateway) -> tuple[str, ...]:
        return conditions.published(target)

    def condition(self, target: Gateway) -> Condition | None:
        found = conditions.find(target.status, READY)
        return msgspec.convert(found, Condition) if found else None

    async def prepare(self, target: Gateway) -> None:
        self._compiled[target.key] = await self._catalog.refreshed(target)
        if target.key in self._arrivals:
            first, last = self._arrivals[target.key]
            pause = min(last + QUIET, first + LONGEST_ARRIVAL) - self.runtime.process.clock.monotonic()
            if pause > 0:
                raise Halt(Waiting(Reason.PROVISIONING, "Its Routes may still be arriving.", pause=pause))

    def sources(self, target: Gateway) -> object:
        compiled, published = self._compiled[target.key], conditions.published(target)
        if any(each.value and each.value not in published for each in target.spec.addresses):
            return None  # whether it may have that address depends on every other namespace
        members = self._catalog.members
        with_pods = (
            key for key, found in compiled.inputs.backends.items() if any(each.pods for each in found)
        )
        pods = [members.pods.version(key) for key in with_pods]
        return compiled, published, self._proxies.state(compiled), members.nodes.version, pods

    def build(self, target: Gateway, snapshot: Snapshot) -> Stack:
        compiled = self._compiled[target.key]
        found = builder.Builder(
            compiled, self._proxies.state(compiled), self.runtime, self._catalog.members, snapshot
        )
        return found.stack(target, self.owner(target))

    def teardown(self, target: Gateway, snapshot: Snapshot) -> Stack:
        settings = Settings.of(target, self._catalog.parameters(target))
        return builder.empty_stack(target, self.owner(target), settings, self.runtime.config)

    async def publish(self, target: Gateway, report: Report, *, leaving: bool) -> None:
        self._catalog.members.gates.note_pools(target.key, report)
        compiled, now = self._compiled.get(target.key), self.runtime.process.clock.now()
        if leaving and isinstance(report.outcome, Ready):
            self._compiled.pop(target.key, None)
            if not target.metadata.deletion_timestamp:
                target = await annotate(self.api, self.type, target, {LAST_ACCEPTED: None})
        elif compiled and not leaving:
            is_done = report.served is not None and report.served.complete
            self._proxies.note_use(target.key, used=bool(compiled.proxied) or not is_done)
            if compiled.accepted.holds and not is_paused(target):
                record = last_accepted.text(compiled.inputs.gateway, compiled.inputs.parameters)
                target = await annotate(self.api, self.type, target, {LAST_ACCEPTED: record})

        def change(current: Gateway) -> Json | None:
            if compiled and not leaving:
                return conditions.patch(current.status, gateway_status.of(current, compiled, report, now))
            if leaving and isinstance(report.outcome, Ready):
                return conditions.patch(current.status, _without_ours(current))
            verdicts, generation = [gateway_status.readiness(report.outcome)], current.metadata.generation
            return conditions.patch(
                current.status, {"conditions": conditions.merged(current.status, verdicts, generation, now)}
            )

        await edit(self.api, self.type, target, change, subresource="status")


def _without_ours(gateway: Gateway) -> Raw:
    """Returns the status of a Gateway that lives on in another class, whose controller may have written it by now."""
    if gateway.metadata.deletion_timestamp:
        return {}
    is_stale = (
        conditions.find(gateway.status, "Programmed").get("observedGeneration") != gateway.metadata.generation
    )
    ours = (READY, "Accepted", "Programmed") if is_stale else (READY,)
    others = [each for each in gateway.status.get("conditions") or () if each["type"] not in ours]
    return {"conditions": others, **({"addresses": [], "listeners": []} if is_stale else {})}
