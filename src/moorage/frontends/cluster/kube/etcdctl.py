"""Runs `etcdctl` in a Pod beside a member, since etcd cannot be reached from outside the control planes."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from moorage.clients.kube.api import Json
from moorage.frontends.cluster.addons import etcd_client
from moorage.frontends.cluster.addons.etcd_client import LOCAL
from moorage.frontends.cluster.kube import helper_pods
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.kube.pods import Pod

T = TypeVar("T")


async def run(
    kubernetes: ClusterClient,
    hosts: Collection[str],
    arguments: Sequence[str],
    read: Callable[[str], T],
    endpoint: str = LOCAL,
) -> T:
    """Returns what `read` makes of the output. It runs again if that raises `NotYet`, or its Node falls silent."""
    helper = helper_pods.Helper(
        kubernetes.api, hosts, "etcd", lambda etcd: manifest(etcd, arguments, endpoint)
    )
    what = f"`etcdctl {' '.join(arguments[:2])}`"
    return await helper_pods.run(kubernetes, what, helper, lambda _, output: read(output))


def manifest(beside: Pod, arguments: Sequence[str], endpoint: str = LOCAL) -> Json:
    """Returns a Pod that runs etcdctl with the image, the Node and the certificates of the etcd `beside` it."""
    container = etcd_client.container(beside.spec.containers[0].image, arguments, endpoint)
    return helper_pods.manifest(beside, {"containers": [container], "volumes": [etcd_client.PKI_VOLUME]})
