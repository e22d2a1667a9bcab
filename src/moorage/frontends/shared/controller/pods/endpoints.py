"""Which of a Service's Pods are members of its pools, and at which addresses and ports."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from moorage.frontends.shared.controller.discovery import OnDemand
from moorage.frontends.shared.controller.pods.objects import (
    ENDPOINT_SLICES,
    PODS,
    Endpoint,
    EndpointSlice,
    Pod,
    has_our_gate,
)
from moorage.frontends.shared.controller.process import Process
from moorage.model import marks
from moorage.model.members import Backend


class Target(Struct, frozen=True, order=True):
    """One Pod at one port."""

    backend: Backend
    port: int
    node: str


class Endpoints:
    """Follows the EndpointSlices once any owner has Pod members, and of the Pods only those with our gates."""

    def __init__(self, process: Process, changed: Callable[[str], None]) -> None:
        """`changed` is called with the key of a Service whose members may have changed."""
        self.slices = OnDemand(process, (ENDPOINT_SLICES,))
        self.gated = OnDemand(process, (PODS,), keep=has_our_gate)
        self._changed = changed
        self.slices.subscribe(self._slice_changed)
        self.gated.subscribe(self._pod_changed)

    async def load(self) -> None:
        """Fills the caches. Call it before a pass over an owner that has Pod members."""
        await self.gated.fill()
        await self.slices.fill()

    def slices_of(self, service_key: str) -> Sequence[EndpointSlice]:
        """Raises Halt if they cannot be watched."""
        return self.slices.having(EndpointSlice.service_keys, service_key)

    def version(self, service_key: str) -> object:
        """Returns a value that changes whenever this Service's members may have."""
        if not self.slices.is_filled:
            return None
        slices = self.slices_of(service_key)
        return (
            self.gated.is_filled,
            slices,
            [
                self._is_ready(found.metadata.namespace, each)
                for found in slices
                for each in found.endpoints or ()
            ],
        )

    def targets(self, service_key: str, port_name: str, version: int) -> list[Target]:
        """Returns the Pods that are ready, or else those that still serve as they terminate, as kube-proxy does."""
        ready, ending = [], []
        for found in self.slices_of(service_key):
            namespace, port = found.metadata.namespace, found.port(port_name)
            if not port or found.ip_version != version:
                continue
            for each in filter(lambda each: each.addresses, found.endpoints or ()):
                name = f"{namespace}/{each.target_ref.name}"[: marks.TEXT_LIMIT]
                target = Target(Backend(each.addresses[0], name), port, each.node_name)
                if self._is_ready(namespace, each):
                    ready.append(target)
                elif each.conditions.terminating and each.conditions.serving:
                    ending.append(target)
        return sorted(ready or ending)

    def _is_ready(self, namespace: str, endpoint: Endpoint) -> bool:
        if endpoint.conditions.terminating:
            return False
        # Our gate keeps a Pod unready until it is a member.
        pod = self.gated.get(namespace, endpoint.target_ref.name) if self.gated.is_filled else None
        return endpoint.conditions.ready is not False or bool(pod and pod.awaits_only_pools)

    def _slice_changed(self, old: EndpointSlice | None, new: EndpointSlice | None) -> None:
        for key in dict.fromkeys(key for each in (old, new) if each for key in each.service_keys()):
            self._changed(key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if (
            pod
            and self.slices.is_filled
            and bool(old and old.awaits_only_pools) != bool(new and new.awaits_only_pools)
        ):
            for each in self.slices.having(EndpointSlice.pod_keys, pod.key):
                self._slice_changed(None, each)
