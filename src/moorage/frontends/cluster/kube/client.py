"""The changes that a command makes through the cluster's own API: join tokens, and each step of a Node's removal."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TypeVar

from moorage.clients.kube import waiting
from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import EXCLUDED, NODES, SECRETS, UNINITIALIZED, Node
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.kube.pods import PODS, Pod, is_ready
from moorage.frontends.cluster.progress import RESUMABLE
from moorage.frontends.cluster.state import tokens
from moorage.support.clock import Clock

T = TypeVar("T")

SYSTEM = "kube-system"
LEAVING = "moorage/leaving"  # an annotation: the Node was cordoned by us

_MIRROR = "kubernetes.io/config.mirror"
_PROBES, _PROBE_SECONDS = 3, 10  # the load balancer may still be trying a control plane that has just died


class NotRunning(NotYet):
    """A wait for a Node or for Pods, whose logs may say why it lasts."""

    def __init__(self, cause: str, *, node: str = "", pods: Sequence[Pod] = ()) -> None:
        super().__init__(cause)
        self.node = node
        self.pods = pods


class ClusterClient:
    """Calls the API, and bears with its failures for up to `timeout` seconds in each step."""

    def __init__(self, api: Api, clock: Clock, timeout: float, show_wait: Callable[[str], None]) -> None:
        self.api = api
        self._clock = clock
        self._timeout = timeout
        self._show_wait = show_wait

    async def until(self, what: str, attempt: Callable[[], Awaitable[T]], timeout: float | None = None) -> T:
        """Repeats `attempt` while it raises `NotYet` or the API fails, as it does while a control plane changes."""
        return await waiting.until(
            attempt,
            (self._clock.backoff(failures, 0.25, 5) for failures in itertools.count(1)),
            timeout=timeout or self._timeout,
            on_pause=lambda cause: self._show_wait(f"Waiting for {what}: {cause}"),
            refusal=lambda cause: f"gave up waiting for {what}: {cause}. {RESUMABLE}",
        )

    async def outage(self) -> str:
        """Returns why the API cannot be used now, or an empty string if it can."""
        for _ in range(_PROBES):
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self.api.list(NODES)
                return ""
            except (KubeError, TimeoutError) as error:
                cause = str(error) or f"no answer in {_PROBE_SECONDS} s"
        return cause

    async def new_token(self) -> str:
        """Registers a join token, and returns it."""

        async def register() -> str:
            token = tokens.new()  # another for each try; one whose reply was lost just expires
            await self.api.create(SECRETS, SYSTEM, tokens.secret(token, self._clock.now() + tokens.LIFE))
            return token

        return await self.until("a join token", register)

    async def cordon(self, name: str) -> None:
        """Closes a Node to new Pods, and notes on it that this was our doing."""

        async def patch() -> None:
            node = await self.api.fetch(NODES, "", name)
            if node and not node.spec.unschedulable:
                changes = {"metadata": {"annotations": {LEAVING: "true"}}, "spec": {"unschedulable": True}}
                await self.api.patch(NODES, node, changes)

        await self.until(f"{name} to be cordoned", patch)

    async def exclude(self, name: str) -> bool:
        """Tells the cloud controller to take the Node out of all pools, and says whether to wait for that.

        A Node that is not Ready has no traffic to lose, and the controller never removes the last member.
        """

        async def label() -> bool:
            nodes = {node.key: node for node in await self.api.list(NODES)}
            if (node := nodes.pop(name, None)) is None:
                return False
            if not _is_excluded(node):
                await self.api.patch(NODES, node, {"metadata": {"labels": {EXCLUDED: "moorage"}}})
            return is_ready(node) and not all(map(_is_excluded, nodes.values()))

        await self.cordon(name)  # its annotation lets `uncordon` take the label off again
        return await self.until(f"{name} to be excluded from load balancers", label)

    async def uncordon(self, names: Collection[str]) -> None:
        """Takes back into use those of these Nodes that an earlier command had begun to remove."""
        for node in await self.api.list(NODES):
            if node.key in names and LEAVING in node.metadata.annotations:
                ours = node.metadata.labels.get(EXCLUDED) == "moorage"
                meta = {"annotations": {LEAVING: None}, "labels": {EXCLUDED: None} if ours else {}}
                await self.api.patch(NODES, node, {"metadata": meta, "spec": {"unschedulable": None}})

    async def drain(self, name: str) -> None:
        """Evicts a Node's Pods, as far as their disruption budgets allow, and waits for them to end."""

        async def evict() -> None:
            node = await self.api.fetch(NODES, "", name)
            if node is None:
                return
            pods = list(filter(_must_move, await self.api.list(PODS, fields=f"spec.nodeName={name}")))
            staying = [pod for pod in pods if not pod.metadata.deletion_timestamp]
            if refusals := [each for each in await asyncio.gather(*map(self._evict, staying)) if each]:
                raise NotYet(refusals[0])
            # With no kubelet to confirm it, an evicted Pod is listed until its Node is deleted.
            if pods and is_ready(node):
                raise NotYet(f"{subject_of([pod.key for pod in pods])} still running")

        await self.cordon(name)
        await self.until(f"{name} to be drained", evict)

    async def _evict(self, pod: Pod) -> str:
        """Asks for one eviction. Returns the refusal, or an empty string."""
        meta = pod.metadata
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": meta.name, "namespace": meta.namespace},
            "deleteOptions": {"preconditions": {"uid": meta.uid}},
        }
        try:
            await self.api.post(PODS, pod, "eviction", eviction)
        except KubeError as error:
            return "" if error.meaning is Failure.NOT_FOUND else str(error)
        return ""

    async def delete_node(self, name: str) -> None:
        async def delete() -> None:
            if node := await self.api.fetch(NODES, "", name):
                await self.api.delete(NODES, node)

        await self.until(f"the Node {name} to be deleted", delete)


def is_uninitialised(node: Node) -> bool:
    """Says whether the Node still has the taint that the cloud controller removes."""
    return any(taint.key == UNINITIALIZED for taint in node.spec.taints)


def _is_excluded(node: Node) -> bool:
    return node.metadata.labels.get(EXCLUDED, "false").lower() not in ("0", "f", "false")


def _must_move(pod: Pod) -> bool:
    """Says whether a drain waits for this Pod. Static Pods and DaemonSets' go with their Node."""
    bound = _MIRROR in pod.metadata.annotations or any(
        owner.controller and owner.kind == "DaemonSet" for owner in pod.metadata.owner_references
    )
    return not bound and not pod.ended


def subject_of(names: Sequence[str]) -> str:
    """Returns the subject and verb of a sentence about these."""
    return f"{names[0]} is" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more are"
