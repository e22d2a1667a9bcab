"""What the front ends of one controller share."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Protocol

from msgspec import Struct

from moorage.clients.kube.objects import Condition
from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.engine.job import Job
from moorage.frontends.shared.controller import identity
from moorage.frontends.shared.controller.process import Process
from moorage.frontends.shared.controller.publishing import Publishers
from moorage.model import owners
from moorage.model.outcome import Blocked, Waiting
from moorage.support.config import CloudConfig, Credentials
from moorage.support.http import Transport

log = logging.getLogger(__name__)


class KnownOwner(Struct, frozen=True):
    """An object that could own something, as the operator's commands see it."""

    job: Job
    engine: Engine | None  # None only with a refusal
    managed: bool  # false: it exists, and is another controller's or wants nothing
    names: frozenset[str] = frozenset()  # the ids and addresses that it names or publishes
    condition: Condition | None = None  # in which the controller reports on it
    refusal: Waiting | Blocked | None = None  # why no pass over it can begin
    published: tuple[str, ...] = ()  # the addresses in its status
    objects: tuple[str, ...] = ()  # the keys of those that it is built from, and that get its Events


class FrontEnd(Protocol):
    async def start(self) -> None:
        """Fills its caches, and writes nothing."""

    async def run(self) -> None:
        """Works until it is cancelled."""

    async def known(self) -> Iterable[KnownOwner]: ...


class Runtime:
    """The engine, the settings and the cluster's id, for all front ends of one controller or command."""

    def __init__(self, process: Process, config: CloudConfig, transport: Transport | None = None) -> None:
        """`transport` stands in for the network between us and OpenStack."""
        self.process = process
        self.options = process.options
        self.config = config
        self.cluster_id = ""
        self.publishers = Publishers()
        self._transport = transport
        self._engine: Engine | None = None
        self._exits = contextlib.AsyncExitStack()

    @property
    def engine(self) -> Engine:
        """The engine for the controller's own credentials."""
        assert self._engine, "the runtime was started without credentials"
        return self._engine

    @contextlib.asynccontextmanager
    async def started(
        self, *, own_credentials: bool = True, read_only: bool = False
    ) -> AsyncIterator["Runtime"]:
        """Starts the engine and finds the cluster's id.

        With `read_only`, as for a command, it records nothing, and fails where a controller would wait.
        """
        async with self._exits as stack:
            # Without them it serves only Cluster API, whose clusters each have a scope of their own.
            if own_credentials:
                self._engine = await stack.enter_async_context(self.engine_for(self.config.credentials))
                self.cluster_id = self.options.cluster_id or await self._identify(read_only)
                log.info("resources are marked for this cluster", extra={"cluster_id": self.cluster_id})
            yield self

    def at_exit(self, close: Callable[[], Awaitable[None]]) -> None:
        self._exits.push_async_callback(close)

    @contextlib.asynccontextmanager
    async def engine_for(self, credentials: Credentials) -> AsyncIterator[Engine]:
        """Yields an engine that shares no token and no read with any other."""
        process, settings = self.process, self.config.moorage
        cloud = connect(
            credentials,
            settings,
            process.clock,
            process.metrics,
            self._transport,
            user_agents=self.options.user_agent,
        )
        period = self.options.resync_period
        try:
            async with Engine(
                cloud, settings, process.clock, period=period, metrics=process.metrics, guard=process.guard
            ) as engine:
                yield engine
        finally:
            await cloud.close()

    async def _identify(self, read_only: bool) -> str:
        process = self.process
        if read_only:
            return (await identity.find(process.api, self.engine)).id
        # The other controllers mark nothing, and may not list the objects that show the id.
        record = any(
            each.objects and each.objects.controller in self.options.controllers
            for each in owners.workloads()
        )
        found = await identity.establish(process, self.engine, record=record)
        if record and found.certain:
            keeper = asyncio.create_task(identity.keep(process.api, found.id))
            self._exits.push_async_callback(asyncio.wait, [keeper])
            self._exits.callback(keeper.cancel)
        return found.id
