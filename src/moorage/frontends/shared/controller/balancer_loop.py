"""The life of an owner whose load balancer follows the Nodes, and whose status holds its address."""

import asyncio

from moorage.clients.kube.objects import NODES, T
from moorage.frontends.shared.controller.backends import Backends
from moorage.frontends.shared.controller.owner_loop import OwnerLoop


class BalancerLoop(OwnerLoop[T]):
    """An `OwnerLoop` that also follows the Nodes, for its owners' pools."""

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
