"""Keeps each Gateway's proxy as it is compiled. It needs no cloud, so an outage of that holds no Route back here."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.objects import Meta, Object, ResourceType, Service, ServiceSpec, key_of, split_key
from moorage.clients.kube.queue import WorkQueue
from moorage.frontends.gateway.catalog import Catalog
from moorage.frontends.gateway.compiler.gateway import Compiled
from moorage.frontends.gateway.objects import Gateway, Raw
from moorage.frontends.gateway.proxy import manifests
from moorage.frontends.gateway.proxy.manifests import CONFIGURATIONS, DEPLOYMENTS, SERVICES, TYPES, Managed
from moorage.frontends.gateway.settings import is_paused
from moorage.frontends.shared.controller.owner_loop import as_problem
from moorage.frontends.shared.controller.process import Process
from moorage.model.outcome import Blocked, Problem, Waiting
from moorage.model.reasons import Reason
from moorage.plan import compare

_APPLIED = "moorage/applied"  # an annotation: the hash of a manifest, which shows that a field has left it
_RECENT = 4  # configurations that stay beside the oldest while a rollout is under way


class ProxyState(Struct, frozen=True):
    """What a Gateway's Stack needs to know of its proxy."""

    service: Service | None = None
    problem: Problem | None = None  # why it does not yet serve as it is compiled
    awaited: bool = False  # it has no Service yet, and this process is to make one


class Proxies:
    """Its queue holds the keys of Gateways."""

    def __init__(self, process: Process, catalog: Catalog, changed: Callable[[str], None]) -> None:
        """`changed` is called with the key of a Gateway whose proxy's state may have changed."""
        self._api = process.api
        self._catalog = catalog
        self._changed = changed
        self.queue = WorkQueue("Gateway proxy", self._handle, process.clock, on_bug=process.on_bug)
        labels = ",".join(f"{name}={value}" for name, value in manifests.LABELS.items())
        self._informers = {
            type: process.informers.of(type, process.options.namespace, labels=labels) for type in TYPES
        }
        self._by_gateway = {type: each.index(_gateway_keys) for type, each in self._informers.items()}
        self._manifests: dict[str, tuple[Compiled, dict[ResourceType[Any], Raw]]] = {}
        self.is_deploying = False  # an operator's command only looks
        self._refusals: dict[str, Blocked] = {}
        self._unused: set[str] = set()  # the Gateways whose load balancers are known to lead to no proxy

    async def start(self) -> None:
        for informer in self._informers.values():
            await informer.synced.wait()
            informer.subscribe(self._object_changed)

    def gateway_keys(self) -> set[str]:
        """Returns the keys of the Gateways that have any object, whether or not they still exist."""
        return {
            key for each in self._informers.values() for found in each.items() for key in _gateway_keys(found)
        }

    def note_use(self, key: str, *, used: bool) -> None:
        """Hears whether a Gateway's load balancer may lead to a proxy. An unwanted one stays until it does not."""
        if used:
            self._unused.discard(key)
        elif key not in self._unused:
            self._unused.add(key)
            self.queue.add(key)

    def state(self, compiled: Compiled) -> ProxyState:
        gateway = compiled.inputs.gateway
        found = self._informers[SERVICES].get(gateway.metadata.namespace, manifests.name_for(gateway))
        named = Meta(manifests.name_for(gateway), gateway.metadata.namespace)
        service = found and Service(named, msgspec.convert(found.spec, ServiceSpec))
        awaited = self.is_deploying and bool(compiled.proxied) and service is None
        if not self._is_due(compiled):
            return ProxyState(service, None, awaited)
        return ProxyState(
            service, self._refusals.get(gateway.key) or self._rollout_problem(compiled), awaited
        )

    def _is_due(self, compiled: Compiled) -> bool:
        """Says whether to apply the proxy now. A new Gateway that can open no port has no use for one yet."""
        opens = compiled.accepted.holds and any(each.is_sound for each in compiled.listeners)
        return bool(compiled.proxied and (opens or compiled.inputs.published) and not compiled.frozen)

    def _wanted(self, compiled: Compiled) -> dict[ResourceType[Any], Raw]:
        gateway, parameters = compiled.inputs.gateway, compiled.inputs.parameters
        if gateway.key not in self._manifests or self._manifests[gateway.key][0] is not compiled:
            image, replicas = parameters.image, parameters.replicas
            # Only a class may choose the image, so that is not among what a Gateway remembers.
            if parameters.problem and (running := self._deployment(gateway)):
                image, replicas = (
                    running.spec["template"]["spec"]["containers"][0]["image"],
                    running.spec["replicas"],
                )
            found = manifests.of(compiled, image, replicas)
            self._manifests[gateway.key] = compiled, {type: _hashed(each) for type, each in found.items()}
        return self._manifests[gateway.key][1]

    def _deployment(self, gateway: Gateway) -> Managed | None:
        return self._informers[DEPLOYMENTS].get(gateway.metadata.namespace, manifests.name_for(gateway))

    def _rollout_problem(self, compiled: Compiled) -> Problem | None:
        found = self._deployment(compiled.inputs.gateway)
        under_way = Waiting(Reason.PROVISIONING, "Its proxy is being rolled out.", watched=True)
        if not found or _applied(found.metadata.annotations) != _applied(
            self._wanted(compiled)[DEPLOYMENTS]["metadata"]["annotations"]
        ):
            return under_way
        status, subject = found.status, f"The Deployment {found.key}"
        if status.get("observedGeneration", 0) < found.metadata.generation:
            return under_way
        conditions = {each["type"]: each for each in status.get("conditions") or ()}
        progress = conditions.get("Progressing", {})
        if "ReplicaFailure" in conditions or progress.get("status") == "False":
            cause = conditions.get("ReplicaFailure", progress).get("message", "")
            return Blocked(Reason.PROXY_UNAVAILABLE, f"{subject} cannot roll out: {cause.rstrip('.')}.")
        if status.get("availableReplicas") and status.get("replicas") == status.get("updatedReplicas"):
            return None
        if progress.get("reason") == "NewReplicaSetAvailable" and not status.get("availableReplicas"):
            return Blocked(Reason.PROXY_UNAVAILABLE, f"{subject} has no ready Pod, so its routes answer 503.")
        return under_way

    def _object_changed(self, old: Object | None, new: Object | None) -> None:
        for key in {key for each in (old, new) if each for key in _gateway_keys(each)}:
            self.queue.add(key)
            self._changed(key)

    async def _handle(self, key: str) -> None:
        try:
            await self._converge(key)
        except KubeError as error:
            if refusal := as_problem(error):
                self._refusals[key] = refusal
                self._changed(key)
            raise
        if self._refusals.pop(key, None):
            self._changed(key)

    async def _converge(self, key: str) -> None:
        gateway = self._catalog.gateways.get(*split_key(key))
        if gateway and (is_paused(gateway) or self._catalog.is_leaving(gateway)):
            return  # its load balancer goes first
        if not (gateway and self._catalog.is_ours(gateway)):
            await self._delete_all_but(key, set())
            self._manifests.pop(key, None)
            self._unused.discard(key)
            return
        compiled = await self._catalog.refreshed(gateway)
        if self._is_due(compiled):
            await self._apply(compiled)
        elif compiled.accepted.holds and not compiled.proxied and key in self._unused:
            await self._delete_all_but(key, set())

    async def _apply(self, compiled: Compiled) -> None:
        gateway, wanted = compiled.inputs.gateway, self._wanted(compiled)
        for type, manifest in wanted.items():
            namespace, name = gateway.metadata.namespace, manifest["metadata"]["name"]
            if not _is_as_wanted(self._informers[type].get(namespace, name), manifest):
                await self._api.apply(type, namespace, name, msgspec.json.encode(manifest).decode())
        staying = {each["metadata"]["name"] for each in wanted.values()}
        if self._rollout_problem(compiled):  # the Pods that serve meanwhile need theirs to start again
            by_age = sorted(self._by_gateway[CONFIGURATIONS].get(gateway.key), key=_age)
            staying.update(each.metadata.name for each in (*by_age[:1], *by_age[-_RECENT:]))
        await self._delete_all_but(gateway.key, staying)

    async def _delete_all_but(self, key: str, names: set[str]) -> None:
        for type in reversed(TYPES):
            for each in self._by_gateway[type].get(key):
                if each.metadata.name not in names and not each.metadata.deletion_timestamp:
                    await self._api.delete(type, each)


def _gateway_keys(found: Object) -> list[str]:
    meta = found.metadata
    return [key_of(meta.namespace, each.name) for each in meta.owner_references if each.kind == "Gateway"]


def _age(found: Object) -> tuple[float, str]:
    return found.metadata.created, found.metadata.name


def _hashed(manifest: Raw) -> Raw:
    digest = hashlib.sha256(msgspec.json.encode(manifest, order="sorted")).hexdigest()[:16]
    metadata = manifest["metadata"]
    return manifest | {
        "metadata": metadata | {"annotations": metadata.get("annotations", {}) | {_APPLIED: digest}}
    }


def _applied(annotations: dict[str, str]) -> str | None:
    return annotations.get(_APPLIED)


def _is_as_wanted(found: Object | None, manifest: Raw) -> bool:
    """Says whether an object was applied from this manifest, and nobody has changed what that sets."""
    if found is None or _applied(found.metadata.annotations) != _applied(manifest["metadata"]["annotations"]):
        return False
    return not isinstance(found, Managed) or compare.covers(manifest["spec"], found.spec)
