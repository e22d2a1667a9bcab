"""The life of an owner whose load balancer follows the Nodes, and whose status holds its address."""

import asyncio
import functools
import ipaddress
from collections.abc import Iterable, Sequence

from moorage.clients.kube.objects import NODES, LoadBalancerIngress, LoadBalancerStatus, T
from moorage.frontends.shared.controller.backends import Backends
from moorage.frontends.shared.controller.owners import OwnerLoop


class ExposedLoop(OwnerLoop[T]):
    down: tuple[str, ...] = ("Unknown",)  # the statuses of Ready with which a Node leaves unmonitored pools

    async def start(self) -> None:
        process = self.runtime.process
        nodes = process.informers.of(NODES)
        await super().start()
        await nodes.synced.wait()
        self.runtime.publishers.watch(self.objects)
        self.backends = Backends(nodes, process.clock, self.nodes_changed, down=self.down)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.backends.run())
            await super().run()

    def nodes_changed(self) -> None:
        self.requeue_all()


def published(status: LoadBalancerStatus, also: Iterable[str] = ()) -> tuple[str, ...]:
    found = (*(each.ip for each in status.ingress), *also)
    return tuple(dict.fromkeys(address for address in found if _is_address(address)))


def status_change(wanted: Sequence[LoadBalancerIngress], held: LoadBalancerStatus) -> dict[str, object]:
    """The part of a merge patch of `status` that publishes these addresses; empty if they are there."""
    # Kubernetes before 1.30 drops `ipMode`.
    same = len(wanted) == len(held.ingress) and all(
        (ours.ip, ours.hostname) == (theirs.ip, theirs.hostname) and theirs.ip_mode in ("", ours.ip_mode)
        for ours, theirs in zip(wanted, held.ingress, strict=True)
    )
    return {} if same else {"loadBalancer": {"ingress": wanted or None}}


@functools.lru_cache(maxsize=4096)
def _is_address(text: str) -> bool:
    try:
        return bool(ipaddress.ip_address(text))
    except ValueError:
        return False
