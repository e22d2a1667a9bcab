"""Runs programs in Pods on a control plane, which is the only way to its files and to etcd."""

import contextlib
import secrets
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from moorage.clients.kube.api import Api, Json
from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.objects import NODES
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.kube.client import SYSTEM, ClusterClient, NotRunning
from moorage.frontends.cluster.kube.pods import PODS, Pod, condition, is_ready, why_not_ready

T = TypeVar("T")

_SELECTOR = "component=moorage-helper"


async def static_pods(api: Api, component: str) -> dict[str, Pod]:
    """Returns kubeadm's Ready Pods of this component by their Nodes, except where the kubelet is silent."""
    nodes = await api.list(NODES)
    reporting = {node.key for node in nodes if condition(node, "Ready").status in ("True", "False")}
    pods = await api.list(PODS, SYSTEM, labels=f"component={component},tier=control-plane")
    return {pod.spec.node_name: pod for pod in pods if pod.spec.node_name in reporting and is_ready(pod)}


async def require_static_pods(api: Api, components: Sequence[str], names: Sequence[str]) -> None:
    """Raises `NotRunning` for the first of these control planes on which a component is not Ready."""
    for component in components:
        ready = await static_pods(api, component)
        if lacking := [name for name in names if name not in ready]:
            raise NotRunning(f"{lacking[0]} has no {component} that is Ready", node=lacking[0])


def manifest(beside: Pod, spec: Json) -> Json:
    """Returns a Pod that runs once, on the Node and in the network of a static Pod."""
    return {
        "metadata": {
            "name": f"moorage-helper-{secrets.token_hex(4)}",
            "labels": {"component": "moorage-helper"},
        },
        "spec": {
            "nodeName": beside.spec.node_name,
            "hostNetwork": True,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 120,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            **spec,
        },
    }


class Helper:
    """One Pod beside a Ready `component` on one of the `hosts`. It is made anew if its Node falls silent."""

    def __init__(
        self, api: Api, hosts: Collection[str], component: str, build: Callable[[Pod], Json]
    ) -> None:
        self._api = api
        self._hosts = hosts
        self._component = component
        self._build = build
        self._pod: Pod | None = None

    async def current(self) -> Pod:
        """Returns the Pod as it is now, and starts one if need be."""
        api = self._api
        self._pod = self._pod and await api.fetch(PODS, SYSTEM, self._pod.metadata.name)
        if self._pod and self._pod.ended:
            return self._pod
        ready = await static_pods(api, self._component)
        if not (usable := {name: pod for name, pod in ready.items() if name in self._hosts}):
            raise NotYet(f"no {self._component} is Ready on {' or '.join(sorted(self._hosts))}")
        if not (self._pod and self._pod.spec.node_name in usable):
            for stale in await api.list(PODS, SYSTEM, labels=_SELECTOR):
                await api.delete(PODS, stale)
            self._pod = await api.create(PODS, SYSTEM, self._build(usable[min(usable)]))
        return self._pod

    async def discard(self) -> None:
        pod, self._pod = self._pod, None
        with contextlib.suppress(KubeError):  # the next helper removes it
            if pod:
                await self._api.delete(PODS, pod)


async def run(kubernetes: ClusterClient, what: str, helper: Helper, read: Callable[[Pod, str], T]) -> T:
    """Returns what `read` makes of the Pod that has ended, and its output. It runs again if that raises `NotYet`."""

    async def attempt() -> T:
        if not (pod := await helper.current()).ended:
            raise NotYet(
                f"its Pod {why_not_ready(pod)}" if pod.unready_container else "its Pod has not ended"
            )
        try:
            return read(pod, await kubernetes.api.text(PODS, pod, "log"))
        finally:
            await helper.discard()

    return await kubernetes.until(what, attempt)
