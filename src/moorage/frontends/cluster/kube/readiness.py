"""Checks that a cluster works: its Nodes are Ready and initialised, and its cloud controller and DNS run."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from moorage.clients.kube.api import Api
from moorage.clients.kube.objects import NODES, Node
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.kube import helper_pods
from moorage.frontends.cluster.kube.client import SYSTEM, NotRunning, is_uninitialised, subject_of
from moorage.frontends.cluster.kube.delivery import DaemonSet
from moorage.frontends.cluster.kube.pods import PODS, Pod, condition, is_ready, why_not_ready
from moorage.frontends.cluster.settings.spec import Spec

_NO_CNI = "NetworkPluginNotReady"  # in the kubelet's message
_STATIC = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_FEW = 10


class Readiness:
    """One check of these slots' Nodes, to be repeated.

    A `thorough` one excuses no Node that lacks a CNI, and also wants the Pods that are critical to each Node.
    """

    def __init__(self, api: Api, spec: Spec, slots: Sequence[Slot], *, thorough: bool = False) -> None:
        self._api = api
        self._spec = spec
        self._thorough = thorough
        self._control_planes = [slot.name(spec.name) for slot in slots if slot.control_plane]
        self.names = [slot.name(spec.name) for slot in sorted(slots, key=lambda slot: not slot.control_plane)]
        self.unready = self.names  # as of the last check

    async def check(self, deliver: Callable[[], Awaitable[DaemonSet]] | None = None) -> str:
        """Returns a sentence on what works, or raises `NotYet` with the cause that the others follow from.

        `deliver` sends the cloud controller, and returns its DaemonSet.
        """
        nodes = {node.key: node for node in await self._api.list(NODES) if node.key in self.names}
        self.unready = [
            name
            for name in self.names
            if name not in nodes or is_uninitialised(nodes[name]) or self._problem(nodes[name])
        ]
        try:
            daemons = await deliver() if deliver else None
        except NotYet as error:
            raise NotRunning(str(error), node=self.names[0]) from None
        if missing := [name for name in self.names if name not in nodes]:
            raise NotRunning(f"{subject_of(missing)} not yet registered as a Node", node=missing[0])
        # Nothing else can be expected of a Node whose kubelet is silent.
        if silent := [name for name in self.names if condition(nodes[name], "Ready").status == "Unknown"]:
            raise NotRunning(
                f"{subject_of(silent)} not Ready: its kubelet has stopped reporting", node=silent[0]
            )
        self._check_nodes(nodes, await self._check_controller(daemons))
        if self._thorough:
            await self._check_critical_pods()

        count = f"{len(nodes)} of {len(nodes)} Nodes"
        if not all(map(is_ready, nodes.values())):
            return (
                f"{count} are initialised, and the cloud controller runs. "
                "Nodes become Ready, and DNS starts, once you have installed a CNI."
            )
        await self._check_dns()
        return f"{count} are Ready and initialised, and the cloud controller and DNS run."

    def _problem(self, node: Node) -> str:
        """Returns what is wrong with a Node, in words that follow "is", or an empty string."""
        ready, network = condition(node, "Ready"), condition(node, "NetworkUnavailable")
        if not is_ready(node):
            expected = (
                self._spec.network.networking == "cni" and _NO_CNI in ready.message and not self._thorough
            )
            return "" if expected else f"not Ready: {ready.message or 'its kubelet gives no reason'}"
        if network.status == "True" or (self._spec.network.routed and network.status != "False"):
            return f"without a Pod network: {network.message or 'it has no route yet'}"
        return ""

    async def _check_controller(self, daemons: DaemonSet | None) -> list[Pod]:
        """Returns the cloud controller's Pods, once each control plane has a Ready one of the present template."""
        pods = await self._pods(f"{daemonset.LABEL}={daemonset.NAME}")
        pods = [pod for pod in pods if pod.spec.node_name in self._control_planes or not self._control_planes]
        for pod in pods if self._control_planes else ():
            if not is_ready(pod):
                raise NotRunning(
                    f"the cloud controller on {pod.spec.node_name} {why_not_ready(pod)}", pods=[pod]
                )
        if lacking := sorted(set(self._control_planes) - {pod.spec.node_name for pod in pods}):
            raise NotRunning(f"the cloud controller has no Pod on {lacking[0]}", node=lacking[0])
        if daemons and not daemons.rolled_out:
            raise NotYet("the cloud controller's Pods are being replaced")
        return pods

    def _check_nodes(self, nodes: Mapping[str, Node], controllers: list[Pod]) -> None:
        if tainted := [name for name in self.names if is_uninitialised(nodes[name])]:
            raise NotRunning(
                f"{subject_of(tainted)} not initialised by the cloud controller", pods=controllers
            )
        if self.unready:
            first = nodes[self.unready[0]]
            unrouted = self._spec.network.routed and is_ready(first)
            cause = f"{first.key} is {self._problem(first)}"
            raise NotRunning(cause, pods=controllers) if unrouted else NotRunning(cause, node=first.key)

    async def _check_critical_pods(self) -> None:
        if self._control_planes:
            await helper_pods.require_static_pods(self._api, _STATIC, self._control_planes)
        # One list of all is cheaper than a list for each of many Nodes.
        selectors = [f"spec.nodeName={name}" for name in self.names] if len(self.names) <= _FEW else [""]
        for fields in selectors:
            for pod in await self._api.list(PODS, fields=fields):
                critical = (
                    pod.spec.priority_class_name == "system-node-critical"
                    and pod.spec.node_name in self.names
                )
                if critical and not (is_ready(pod) or pod.ended):
                    raise NotRunning(f"the critical Pod {pod.key} {why_not_ready(pod)}", pods=[pod])

    async def _check_dns(self) -> None:
        """Requires one Ready Pod of cluster DNS. That is enough, since its Service leads only to those."""
        if not (pods := await self._pods("k8s-app=kube-dns")):
            raise NotRunning("cluster DNS has no Pod", node=self.names[0])
        if not any(map(is_ready, pods)):
            first = pods[0]
            raise NotRunning(
                f"the DNS Pod {first.key} {why_not_ready(first)}", node=first.spec.node_name, pods=[first]
            )

    async def _pods(self, labels: str) -> list[Pod]:
        pods = await self._api.list(PODS, SYSTEM, labels=labels)
        return [pod for pod in pods if not (pod.metadata.deletion_timestamp or pod.ended)]
