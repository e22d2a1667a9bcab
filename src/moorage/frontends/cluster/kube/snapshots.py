"""Has etcdctl save a snapshot on a control plane, and reads it through the API."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection

from moorage.clients.kube.api import Json
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.addons import etcd_client
from moorage.frontends.cluster.kube import helper_pods
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.kube.pods import PODS, Pod, is_ready, why_not_ready

_READER = "reader"
_LIFE = 3600  # seconds, after which the Pod of a command that was killed ends by itself


@contextlib.asynccontextmanager
async def saved(
    kubernetes: ClusterClient, hosts: Collection[str], image: str
) -> AsyncIterator[Callable[[], Awaitable[AsyncIterator[bytes]]]]:
    """Yields a function that returns the snapshot's bytes, or raises `NotYet`. `image` is any that has `cat`."""
    helper = helper_pods.Helper(kubernetes.api, hosts, "etcd", lambda etcd: _manifest(etcd, image))

    async def read() -> AsyncIterator[bytes]:
        if not is_ready(pod := await helper.current()):
            if pod.ended:
                await helper.discard()
            raise NotYet(f"its Pod {why_not_ready(pod)}")
        return kubernetes.api.output(PODS, pod, _READER, ["cat", etcd_client.SNAPSHOT])

    try:
        yield read
    finally:
        await helper.discard()


def _manifest(beside: Pod, image: str) -> Json:
    reader = {"name": _READER, "image": image, "command": ["sleep", str(_LIFE)]}
    spec = etcd_client.with_snapshot(beside.spec.containers[0].image, reader)
    return helper_pods.manifest(beside, {**spec, "activeDeadlineSeconds": _LIFE})
