"""etcd's members, which change one at a time and only while etcd itself says that a majority stays healthy."""

import contextlib
import itertools
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field

from moorage.clients.kube import waiting
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.kube import etcdctl, helper_pods
from moorage.frontends.cluster.kube.client import ClusterClient, NotRunning
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

T = TypeVar("T")

LIST = ("member", "list", "--write-out=json")
HEALTH = ("endpoint", "health", "--cluster", "--write-out=json")

# A member that is restarting, or an election, passes within this many more tries, so many seconds apart.
_RETRIES, _PAUSE = 11, 10


class EtcdMember(Struct, frozen=True):
    """A member, as `etcdctl member list` shows it."""

    id: int = field(name="ID")
    name: str = ""  # empty until it has started
    peer_urls: tuple[str, ...] = field(default=(), name="peerURLs")
    client_urls: tuple[str, ...] = field(default=(), name="clientURLs")
    learner: bool = field(default=False, name="isLearner")


class _Members(Struct):
    members: list[EtcdMember]


class _Health(Struct):
    endpoint: str
    health: bool


def members_in(output: str) -> list[EtcdMember]:
    """Reads the output of `LIST`."""
    return _decoded(output, _Members).members


def healthy_urls_in(output: str) -> set[str]:
    """Reads the output of `HEALTH`."""
    return {each.endpoint for each in _decoded(output, list[_Health]) if each.health}


def _decoded(output: str, type: type[T]) -> T:
    """Returns the first line that is such JSON. A Pod's log has etcdctl's warnings too."""
    for line in output.splitlines():
        with contextlib.suppress(msgspec.MsgspecError):
            return msgspec.json.decode(line, type=type)
    raise NotYet(f"it said: {_quoted(output)}")


def handover(successor: EtcdMember) -> tuple[str, ...]:
    """Returns etcdctl's arguments that make this member the leader."""
    return "move-leader", f"{successor.id:x}"


def removal(member: EtcdMember) -> tuple[str, ...]:
    """Returns etcdctl's arguments that remove this member."""
    return "member", "remove", f"{member.id:x}"


def objection(members: Sequence[EtcdMember], healthy: Collection[str], leaving: EtcdMember) -> str:
    """Returns why this member must not be removed now, or an empty string if it can be."""
    voters = [each for each in members if not each.learner]
    answering = [each for each in voters if each.name in healthy]
    unhealthy = [each.name or f"{each.id:x}" for each in voters if each not in answering and each != leaving]
    if 2 * len(answering) <= len(voters):
        return f"only {len(answering)} of etcd's {len(voters)} members are healthy"
    if answering == [leaving]:
        return "it is etcd's only member"
    if leaving in answering and unhealthy:
        return f"etcd's member {unhealthy[0]} is not healthy"
    return ""


class Etcd:
    """Asks and changes the cluster's etcd, through `etcdctl`."""

    def __init__(
        self, kubernetes: ClusterClient, running: Collection[str], show_wait: Callable[[str], None]
    ) -> None:
        """`running` are the control planes whose servers run. kubeadm gives their members the same names."""
        self._kubernetes = kubernetes
        self._running = running
        self._show_wait = show_wait

    async def await_members(self, names: Collection[str]) -> None:
        """Returns once each of these has an API server, and a healthy member that votes."""

        async def started() -> None:
            components = ("etcd", "kube-apiserver")
            await helper_pods.require_static_pods(self._kubernetes.api, components, sorted(names))

        async def voting() -> None:
            members = await self._members(self._running)
            healthy = await self._healthy(self._running, members)
            if missing := sorted(set(names) - {each.name for each in healthy}):
                raise NotYet(f"{missing[0]} has no healthy member")

        await self._kubernetes.until("the control planes", started)
        await self._until_healthy(voting, "etcd is not healthy, so no control plane is added")

    async def await_vote(self, name: str) -> None:
        """Returns once this control plane's member votes, healthy or not."""

        async def votes() -> None:
            members = await self._members(self._others(name))
            if not any(each.name == name and not each.learner for each in members):
                raise NotRunning(
                    "its server runs, and may yet join. If it never will, stop or delete it", node=name
                )

        await self._kubernetes.until(f"{name} to finish joining etcd, before it is removed", votes)

    async def check_removal(self, name: str, address: str) -> tuple[EtcdMember | None, list[EtcdMember]]:
        """Returns this control plane's member, if it still has one, and the healthy members.

        It raises if the removal would put the quorum at risk.
        """
        hosts = self._others(name)

        async def check() -> tuple[EtcdMember | None, list[EtcdMember]]:
            members = await self._members(hosts)
            # One whose join broke off is known only by its address.
            own = (
                m for m in members if m.name == name or address in (urlsplit(u).hostname for u in m.peer_urls)
            )
            if not (member := next(own, None)):
                return None, []
            healthy = await self._healthy(hosts, members)
            if reason := objection(members, [each.name for each in healthy], member):
                raise NotYet(reason)
            return member, healthy

        return await self._until_healthy(
            check, f"removing {name} would put etcd's quorum at risk, so it stays"
        )

    async def remove(self, name: str, address: str) -> None:
        """Removes this control plane's member, after moving the leadership away from it."""
        hosts = self._others(name)

        async def attempt() -> None:
            member, healthy = await self.check_removal(name, address)
            if not member:
                return
            if member in healthy:
                # Removing the leader would stop all writes until an election. Any other member refuses this.
                successor = min((each for each in healthy if each != member), key=lambda each: each.name)
                await etcdctl.run(self._kubernetes, hosts, handover(successor), str, member.client_urls[0])
            output = await etcdctl.run(self._kubernetes, hosts, removal(member), str)
            # A reply can be lost, and etcd refuses for a few seconds after its members have connected.
            if "removed from cluster" not in output:
                raise NotYet(_quoted(output))

        await self._until_healthy(attempt, f"etcd did not remove its member {name}")

    def _others(self, name: str) -> set[str]:
        if not (others := set(self._running) - {name}):
            raise UserError(f"{name} stays, since no other control plane has a healthy member of etcd")
        return others

    async def _members(self, hosts: Collection[str]) -> list[EtcdMember]:
        return await etcdctl.run(self._kubernetes, hosts, LIST, members_in)

    async def _healthy(self, hosts: Collection[str], members: Sequence[EtcdMember]) -> list[EtcdMember]:
        """Returns the voters that answer a read which takes a quorum."""
        urls = await etcdctl.run(self._kubernetes, hosts, HEALTH, healthy_urls_in)
        voters = (each for each in members if not each.learner and each.name in self._running)
        return [each for each in voters if urls.intersection(each.client_urls)]

    async def _until_healthy(self, attempt: Callable[[], Awaitable[T]], refusal: str) -> T:
        """Repeats `attempt` for as long as a member takes to recover, and then raises `refusal` with the cause."""
        return await waiting.until(
            attempt,
            itertools.repeat(_PAUSE, _RETRIES),
            on_pause=lambda cause: self._show_wait(f"Waiting for etcd: {cause}"),
            refusal=lambda cause: f"{refusal}: {cause}",
        )


def _quoted(output: str) -> str:
    return printable(shortened(output.strip(), 300))
