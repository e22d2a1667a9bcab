"""Which version of a custom resource the API server serves."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import Generic

from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.index import Index
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import Object, ResourceType, T
from moorage.frontends.shared.controller.process import Process
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason

log = logging.getLogger(__name__)


async def _first_served(process: Process, versions: Iterable[ResourceType[T]]) -> ResourceType[T] | None:
    for version in versions:
        try:
            await process.api.list(
                version.metadata_only(), process.options.namespace, fields="metadata.name=-"
            )
            return version
        except KubeError as error:
            if error.meaning is not Failure.UNSUPPORTED:
                raise
    return None


async def installed(process: Process, *versions: ResourceType[T]) -> ResourceType[T] | None:
    """Returns the first of these that the API server serves. It waits out a server that cannot say."""
    failures = 0
    while True:
        try:
            return await _first_served(process, versions)
        except KubeError as error:
            failures += 1
            log.warning("%s; trying again", error)
            await asyncio.sleep(process.clock.backoff(failures, 0.5, 30))


async def required(process: Process, versions: tuple[ResourceType[T], ...]) -> ResourceType[T]:
    """Returns the first of these that is served, and waits if none is: providers are often installed together."""
    tries = 0
    while not (found := await installed(process, *versions)):
        tries += 1
        log.warning("the CRD %s.%s is not installed; waiting for it", versions[0].plural, versions[0].group)
        await asyncio.sleep(process.clock.backoff(tries, 1, 30))
    return found


class OnDemand(Generic[T]):
    """A cache that is filled when it is first needed, since its CRD or the right to it may come after us, or never.

    Until then, each way to read it raises `Halt` with the reason.
    """

    def __init__(
        self, process: Process, versions: tuple[ResourceType[T], ...], keep: Callable[[T], bool] | None = None
    ) -> None:
        self._process = process
        self._keep = keep
        self._versions = versions
        self._handlers: list[Callable[[T | None, T | None], None]] = []
        self._indexes: dict[object, Index[T]] = {}
        self._filling = asyncio.Lock()
        self._informer: Informer[T] | None = None
        name = f"{versions[0].plural}.{versions[0].group}"
        self._missing = Blocked(
            Reason.NOT_FOUND, f"The CRD {name} is not installed.", "Install it, with its controller."
        )
        self._problem = self._missing

    async def fill(self) -> None:
        """Starts to watch, unless that has begun or cannot."""
        async with self._filling:
            if self._informer:
                return
            try:
                type, self._problem = await _first_served(self._process, self._versions), self._missing
            except KubeError as error:
                if error.meaning is not Failure.FORBIDDEN:
                    raise
                type, self._problem = None, Blocked(Reason.KUBERNETES_REFUSED, f"{str(error).rstrip('.')}.")
            if type:
                informer = self._process.informers.of(type, self._process.options.namespace, keep=self._keep)
                await informer.synced.wait()
                for handler in self._handlers:
                    informer.subscribe(handler)
                self._informer = informer

    def subscribe(self, handler: Callable[[T | None, T | None], None]) -> None:
        self._handlers.append(handler)
        if self._informer:
            self._informer.subscribe(handler)

    @property
    def is_filled(self) -> bool:
        return self._informer is not None

    def filled(self) -> Informer[T]:
        if self._informer is None:
            raise Halt(self._problem)
        return self._informer

    @property
    def type(self) -> ResourceType[T]:
        return self.filled().type

    def get(self, namespace: str, name: str) -> T | None:
        return self.filled().get(namespace, name)

    def having(self, values: Callable[[T], Iterable[str]], value: str) -> list[T]:
        """Returns the objects for which `values` yields this one."""
        if values not in self._indexes:
            self._indexes[values] = self.filled().index(values)
        return self._indexes[values].get(value)

    def within(self, neighbour: Object) -> list[T]:
        """Returns all that are in this object's namespace."""
        return self.having(namespace_of, neighbour.metadata.namespace)


def namespace_of(found: Object) -> list[str]:
    return [found.metadata.namespace]
