"""etcd's members, which change one at a time and only while a majority stays healthy.

etcd cannot be reached from outside the control planes, so `etcdctl` runs in a Pod beside a healthy member.
"""

import contextlib
import secrets
from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field

from moorage.cluster.kubernetes import SYSTEM, Kubernetes, NotYet
from moorage.cluster.pods import PODS, Pod, is_ready
from moorage.errors import UserError
from moorage.kube.api import Json
from moorage.kube.errors import KubeError
from moorage.telemetry.text import printable, shortened

LIST = ("member", "list", "--write-out=json")

_PKI = "/etc/kubernetes/pki/etcd"


class Member(Struct, frozen=True):
    id: int = field(name="ID")
    name: str = ""  # empty until it has started
    peer_urls: tuple[str, ...] = field(default=(), name="peerURLs")
    learner: bool = field(default=False, name="isLearner")


class _Members(Struct):
    members: list[Member]


def members_in(output: str) -> list[Member]:
    """A Pod's log holds etcdctl's warnings too."""
    for line in output.splitlines():
        with contextlib.suppress(msgspec.MsgspecError):
            return msgspec.json.decode(line, type=_Members).members
    raise UserError(f"etcdctl listed no members: {_quoted(output)}")


def removal(member: Member) -> tuple[str, ...]:
    return "member", "remove", f"{member.id:x}"


def objection(members: Sequence[Member], healthy: Collection[str], leaving: Member) -> str:
    """Why this member must not be removed now; empty if it can be."""
    voters = [each for each in members if not each.learner]
    well = [each for each in voters if each.name in healthy]
    unwell = [each.name or f"{each.id:x}" for each in voters if each not in well and each != leaving]
    if 2 * len(well) <= len(voters):
        return f"only {len(well)} of etcd's {len(voters)} members are healthy"
    if well == [leaving]:
        return "it is etcd's only member"
    if leaving in well and unwell:
        return f"etcd's member {unwell[0]} is not healthy"
    return ""


class Etcd:
    def __init__(self, kubernetes: Kubernetes) -> None:
        self._kubernetes = kubernetes
        self._api = kubernetes.api

    async def await_members(self, names: Collection[str]) -> None:
        async def healthy() -> None:
            if missing := sorted(set(names) - set(await self._healthy())):
                raise NotYet(f"{missing[0]} has no healthy member", node=missing[0])

        await self._kubernetes.until("etcd", healthy)

    async def check_removal(self, name: str, address: str, running: Collection[str]) -> Member | None:
        """This control plane's member, if it still has one. `running` are those whose servers run."""
        members = members_in(await self._etcdctl(name, running, *LIST))
        # One whose join broke off is known only by its address.
        own = (m for m in members if m.name == name or address in (urlsplit(u).hostname for u in m.peer_urls))
        member = next(own, None)
        healthy = set(await self._kubernetes.until("etcd", self._healthy)) & set(running)
        if member and (reason := objection(members, healthy, member)):
            raise UserError(f"removing {name} would put etcd's quorum at risk, so it stays: {reason}")
        return member

    async def remove(self, name: str, address: str, running: Collection[str]) -> None:
        if member := await self.check_removal(name, address, running):
            output = await self._etcdctl(name, running, *removal(member))
            # A change of leader can lose the reply, so only the list says whether it worked.
            if await self.check_removal(name, address, running):
                raise UserError(f"etcd did not remove its member {name}: {_quoted(output)}")

    async def _healthy(self) -> dict[str, Pod]:
        """By the names of their Nodes, which kubeadm gives the members too."""
        ready = await self._kubernetes.ready_nodes()
        pods = await self._api.list(PODS, SYSTEM, labels="component=etcd,tier=control-plane")
        return {pod.spec.node_name: pod for pod in pods if pod.spec.node_name in ready and is_ready(pod)}

    async def _etcdctl(self, leaving: str, running: Collection[str], *arguments: str) -> str:
        async def start() -> Pod:
            hosts = [
                pod for name, pod in (await self._healthy()).items() if name != leaving and name in running
            ]
            if not hosts:
                raise UserError(f"{leaving} stays, since no other control plane has a healthy member of etcd")
            for stale in await self._api.list(PODS, SYSTEM, labels="component=moorage-etcdctl"):
                await self._api.delete(PODS, stale)
            return await self._api.create(PODS, SYSTEM, etcdctl_pod(hosts[0], arguments))

        async def output() -> str:
            phase = (await self._api.refresh(PODS, pod)).status.phase
            if phase not in ("Succeeded", "Failed"):
                raise NotYet(f"its Pod is {phase or 'Pending'}")
            return await self._api.text(PODS, pod, "log")

        pod = await self._kubernetes.until("etcdctl to start", start)
        text = await self._kubernetes.until("etcdctl", output)
        with contextlib.suppress(KubeError):  # the next run removes it
            await self._api.delete(PODS, pod)
        return text


def etcdctl_pod(beside: Pod, arguments: Sequence[str]) -> Json:
    login = [
        f"--cacert={_PKI}/ca.crt",
        f"--cert={_PKI}/healthcheck-client.crt",
        f"--key={_PKI}/healthcheck-client.key",
    ]
    container = {
        "name": "etcdctl",
        "image": beside.spec.containers[0].image,
        "command": ["etcdctl", "--endpoints=https://127.0.0.1:2379", *login, *arguments],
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


def _quoted(output: str) -> str:
    return printable(shortened(output.strip(), 300))
