"""What the two controllers of Nodes share: a pass for each Node, and rounds in which their reads merge."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable

from moorage.clients.kube.objects import NODES, Node
from moorage.clients.kube.queue import WorkQueue
from moorage.engine import retry
from moorage.frontends.nodes import servers
from moorage.frontends.shared.controller.provider_ids import is_foreign
from moorage.frontends.shared.controller.reporter import REPEAT_AFTER, explained
from moorage.frontends.shared.controller.runtime import KnownOwner, Runtime
from moorage.model.outcome import Blocked, Halt, Outcome, Waiting
from moorage.model.refusal import CloudError

log = logging.getLogger(__name__)

_AT_ONCE = 10_000  # a pass only waits for reads, and those that wait together share their calls


class NodeLoop(ABC):
    """Visits each Node that is due once in each period, and at once when its inputs change."""

    def __init__(self, runtime: Runtime, name: str, period: float) -> None:
        process = runtime.process
        self.runtime = runtime
        self.process = process
        self.nodes = process.informers.of(NODES)
        self.servers = servers.Servers()
        self.queue = WorkQueue(name, self._handle, process.clock, limit=_AT_ONCE, on_bug=process.on_bug)
        self.region = ""  # known before any visit
        self._name = name
        self._period = period
        self._said: dict[tuple[str, str], float] = {}

    @abstractmethod
    def due(self, node: Node) -> bool:
        """Says whether this round has work for the Node."""

    @abstractmethod
    def inputs(self, node: Node) -> object:
        """Returns the fields whose change gives a Node that is due a visit at once."""

    @abstractmethod
    async def visit(self, node: Node) -> Outcome | None:
        """Does the controller's work for one Node. It may raise `Halt` and `CloudError`."""

    def failed(self, node: Node, problem: Waiting | Blocked) -> Outcome | None:
        """Reports a visit that raised. It returns the outcome to try again by, or None to wait for the next round."""
        return None

    def forget(self, node: Node) -> None:
        """Drops what is remembered of a Node that has gone."""
        self.servers.forget(node)

    async def start(self) -> None:
        await self.nodes.synced.wait()

    async def known(self) -> Iterable[KnownOwner]:
        return ()  # a Node owns nothing in the cloud

    async def run(self) -> None:
        self.nodes.subscribe(self._changed)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.queue.run())
            while True:
                now = self.process.clock.monotonic()
                self._said = {what: at for what, at in self._said.items() if now - at < REPEAT_AFTER}
                for node in self.nodes.items():
                    if self.due(node):
                        self.queue.add(node.key, urgent=False)
                await asyncio.sleep(self._period)

    def is_news(self, about: str, message: str) -> bool:
        """Says whether this message has not been given lately, and notes that now it has."""
        news = (about, message) not in self._said
        self._said.setdefault((about, message), self.process.clock.monotonic())
        return news

    def _changed(self, old: Node | None, new: Node | None) -> None:
        if old and not new:
            self.forget(old)
        elif new and self.due(new) and not (old and self.inputs(old) == self.inputs(new)):
            self.queue.add(new.key)

    async def _handle(self, key: str) -> Outcome | None:
        node = self.nodes.get("", key)
        if node is None or is_foreign(node.spec.provider_id):
            return None
        try:
            self.region = await servers.own_region(self.runtime)
            if servers.is_of_another_region(node, self.region):
                return None
            return await self.visit(node)
        except Halt as halt:
            problem, about = halt.outcome, f"Node {key}"
        except CloudError as error:
            problem, about = retry.problem_of_read(error), "Nodes"  # an outage is one line, not one for each
        if self.is_news(about, problem.reason):
            extra = {"controller": self._name, "owner": about, "reason": problem.reason}
            log.warning(explained(problem), extra=extra)
        return self.failed(node, problem)
