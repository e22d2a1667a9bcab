"""Puts the front end together once the CRDs of Gateway API are installed. Until then the other controllers go on."""

import asyncio
import logging
from collections.abc import Iterable

from moorage.frontends.gateway.catalog import Catalog
from moorage.frontends.gateway.controller import Gateways
from moorage.frontends.gateway.objects import CLASSES, GATEWAYS
from moorage.frontends.gateway.proxy.deployer import Proxies
from moorage.frontends.gateway.route_status import RouteStatus
from moorage.frontends.shared.controller import discovery
from moorage.frontends.shared.controller.runtime import KnownOwner, Runtime
from moorage.frontends.shared.controller.sources import GATHER

log = logging.getLogger(__name__)

PROXY_GATHER = 0.5  # seconds, in which the objects of one `kubectl apply` make one rollout


class GatewayApi:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._loops: _Loops | None = None

    async def start(self) -> None:
        process = self._runtime.process
        gateways = await discovery.installed(process, *GATEWAYS)
        if gateways and (classes := await discovery.installed(process, *CLASSES)):
            loops = _Loops(self._runtime, Catalog(self._runtime, gateways, classes))
            await loops.start()
            self._loops = loops

    async def run(self) -> None:
        while not self._loops:
            await discovery.required(self._runtime.process, GATEWAYS)
            await discovery.required(self._runtime.process, CLASSES)
            await self.start()
        await self._loops.run()

    async def known(self) -> Iterable[KnownOwner]:
        return await self._loops.gateways.known() if self._loops else ()


class _Loops:
    """The loops that work from a compiled Gateway. None waits for another, so a slow cloud delays only its own."""

    def __init__(self, runtime: Runtime, catalog: Catalog) -> None:
        self._runtime = runtime
        self._catalog = catalog
        self._proxies = Proxies(runtime.process, catalog, self._wake)
        self._routes = RouteStatus(runtime.process, catalog)
        self.gateways = Gateways(runtime, catalog, self._proxies)

    async def start(self) -> None:
        await self._catalog.start()
        await self._proxies.start()

    async def run(self) -> None:
        catalog = self._catalog
        self._proxies.is_deploying = True
        catalog.on_change, catalog.on_members = self._changed, self._wake
        catalog.on_status = lambda key: self._routes.queue.add(key, after=GATHER)
        loops = (
            self.gateways,
            self._proxies.queue,
            self._routes.queue,
            catalog.classes.queue,
            catalog.members,
        )
        async with asyncio.TaskGroup() as tasks:
            for each in loops:
                tasks.create_task(each.run())
            while True:
                self._resync()
                await asyncio.sleep(self._runtime.options.resync_period)
                await catalog.routes.discover()

    def _resync(self) -> None:
        catalog = self._catalog
        catalog.forget_unused()
        for each in catalog.classes.informer.items():
            catalog.classes.queue.add(each.key, urgent=False)
        for key in sorted(self._proxies.gateway_keys() | {each.key for each in catalog.gateways.items()}):
            self._proxies.queue.add(key, urgent=False)
        for key in sorted(catalog.routes.gateways_concerned()):
            self._routes.queue.add(key, urgent=False)

    def _wake(self, key: str) -> None:
        self.gateways.queue.add(key, after=GATHER)

    def _changed(self, key: str) -> None:
        self.gateways.note_change(key)
        self._wake(key)
        self._proxies.queue.add(key, after=PROXY_GATHER)
        self._routes.queue.add(key, after=GATHER)
