"""Runs a command with the real state, cloud, clock and terminal."""

import asyncio
import contextlib
import functools
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from moorage.clients.kube import connect as kube
from moorage.clients.openstack import network
from moorage.clients.openstack.cloud import Cloud, connect
from moorage.engine.engine import Engine
from moorage.frontends.cluster.progress import RESUMABLE, Progress
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state import location
from moorage.frontends.cluster.state.base import Applicant, ClusterState
from moorage.frontends.cluster.state.location import Access
from moorage.frontends.shared.display import terminal
from moorage.support import config
from moorage.support.clock import Clock

T = TypeVar("T")


class Runner:
    """One command. It reads the cloud's credentials only when something needs them."""

    def __init__(
        self,
        command: str,
        state: str | None,
        cloud_config: Path | None,
        os_cloud: str | None,
        timeout: float,
        *,
        quiet: bool = False,
    ) -> None:
        """A `quiet` command keeps its standard output for its result."""
        self._given_state = state
        self.clock = Clock()
        self.progress = Progress(terminal.console(sys.stderr if quiet else None))
        self.access = Access(self._cloud, self.progress.say)
        self._applicant = Applicant(f"moorage cluster {command}", self.clock, timeout, self.progress.waiting)
        self._settings = functools.cache(lambda: config.load(cloud_config, os_cloud))
        self._timeout = timeout
        self._connected: Cloud | None = None

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Returns what `work` does."""
        logging.getLogger("moorage").addHandler(logging.NullHandler())  # progress says the same, for people

        async def main() -> T:
            try:
                with self.progress.live():
                    return await work()
            finally:
                if self._connected:
                    await self._connected.close()
                self._connected = None

        try:
            return asyncio.run(main())
        except KeyboardInterrupt:
            print(f"moorage: interrupted. {RESUMABLE}", file=sys.stderr)
            sys.exit(130)

    def on_state(self, name: str, work: Callable[[ClusterState], Awaitable[T]]) -> T:
        """Runs `work`, which only reads a cluster's state."""

        async def main() -> T:
            async with self.opened(self.state_of(name), lock=False) as state:
                state.require_not_moved()
                return await work(state)

        return self.run(main)

    def on_cluster(self, name: str, work: Callable[[CommandSession], Awaitable[T]], *, lock: bool) -> T:
        """Runs `work` in a session. With `lock`, it has the cluster's state to itself."""

        async def main() -> T:
            state, settings = self.state_of(name), self._settings()
            engine = Engine(self._cloud(), settings.moorage, self.clock, guard=state.guard)
            reach = functools.partial(kube.with_certificate, clock=self.clock)
            async with self.opened(state, lock=lock), engine:
                state.require_not_moved()
                return await work(
                    CommandSession(
                        state,
                        settings,
                        engine,
                        self.clock,
                        self.progress,
                        reach,
                        network.fetch,
                        self._timeout,
                    )
                )

        return self.run(main)

    def state_of(self, name: str) -> ClusterState:
        return location.of_cluster(self._given_state, name).state(name, self.access)

    @contextlib.asynccontextmanager
    async def opened(self, state: ClusterState, *, lock: bool) -> AsyncIterator[ClusterState]:
        async with contextlib.AsyncExitStack() as stack:
            await (stack.enter_async_context(state.locked(self._applicant)) if lock else state.refresh())
            yield state

    def _cloud(self) -> Cloud:
        settings = self._settings()
        self._connected = self._connected or connect(settings.credentials, settings.moorage, self.clock)
        return self._connected
