"""Runs `etcdctl` in a Pod beside a member, since etcd cannot be reached from outside the control planes."""

import contextlib
import secrets
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from moorage.clients.kube.api import Api, Json
from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.objects import NODES
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.kube.client import SYSTEM, ClusterClient
from moorage.frontends.cluster.kube.pods import PODS, Pod, condition, is_ready, why_not_ready

T = TypeVar("T")

LOCAL = "https://127.0.0.1:2379"

_PKI = "/etc/kubernetes/pki/etcd"


async def static_pods(api: Api, component: str) -> dict[str, Pod]:
    """Returns kubeadm's Ready Pods of this component by their Nodes, except where the kubelet is silent."""
    nodes = await api.list(NODES)
    reporting = {node.key for node in nodes if condition(node, "Ready").status in ("True", "False")}
    pods = await api.list(PODS, SYSTEM, labels=f"component={component},tier=control-plane")
    return {pod.spec.node_name: pod for pod in pods if pod.spec.node_name in reporting and is_ready(pod)}


async def run(
    kubernetes: ClusterClient,
    hosts: Collection[str],
    arguments: Sequence[str],
    read: Callable[[str], T],
    endpoint: str = LOCAL,
) -> T:
    """Returns what `read` makes of the output. It runs again if that raises `NotYet`, or its Node falls silent."""
    api = kubernetes.api
    pod: Pod | None = None

    async def attempt() -> T:
        nonlocal pod
        pod = pod and await api.fetch(PODS, SYSTEM, pod.metadata.name)
        if pod and pod.ended:
            ended, pod = pod, None
            output = await api.text(PODS, ended, "log")
            with contextlib.suppress(KubeError):  # the next run removes it
                await api.delete(PODS, ended)
            return read(output)
        usable = {name: each for name, each in (await static_pods(api, "etcd")).items() if name in hosts}
        if not usable:
            raise NotYet(f"no member of etcd is Ready on {' or '.join(sorted(hosts))}")
        if not (pod and pod.spec.node_name in usable):
            for stale in await api.list(PODS, SYSTEM, labels="component=moorage-etcdctl"):
                await api.delete(PODS, stale)
            pod = await api.create(PODS, SYSTEM, manifest(usable[min(usable)], arguments, endpoint))
        raise NotYet(f"its Pod {why_not_ready(pod)}" if pod.unready_container else "its Pod has not ended")

    return await kubernetes.until(f"`etcdctl {' '.join(arguments[:2])}`", attempt)


def manifest(beside: Pod, arguments: Sequence[str], endpoint: str = LOCAL) -> Json:
    """Returns a Pod that runs etcdctl with the image, the Node and the certificates of the etcd `beside` it."""
    login = [
        f"--cacert={_PKI}/ca.crt",
        f"--cert={_PKI}/healthcheck-client.crt",
        f"--key={_PKI}/healthcheck-client.key",
    ]
    container = {
        "name": "etcdctl",
        "image": beside.spec.containers[0].image,
        "command": ["etcdctl", f"--endpoints={endpoint}", *login, *arguments],
        "volumeMounts": [{"name": "pki", "mountPath": _PKI, "readOnly": True}],
    }
    return {
        "metadata": {
            "name": f"moorage-etcdctl-{secrets.token_hex(4)}",
            "labels": {"component": "moorage-etcdctl"},
        },
        "spec": {
            "nodeName": beside.spec.node_name,
            "hostNetwork": True,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 120,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [{"name": "pki", "hostPath": {"path": _PKI, "type": "Directory"}}],
        },
    }
