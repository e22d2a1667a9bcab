"""Caches that follow the API server by list and watch."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from typing import Any, Generic, Self

import msgspec

from moorage.clients.kube.api import Api, WatchEvent, decode
from moorage.clients.kube.errors import BugHandler, Failure, KubeError, log_bug
from moorage.clients.kube.index import Index
from moorage.clients.kube.objects import Object, ResourceType, T, key_of
from moorage.support.clock import Clock

log = logging.getLogger(__name__)

WATCH_SECONDS = 300  # and up to as much again, so that watches do not all end together
HEALTHY_AFTER = 10.0  # a watch that lasted this long is resumed without a pause


class Informer(Generic[T]):
    """A cache of the objects of one type.

    An object here is never older than one that `Api` has returned, so a pass reads its own writes.
    """

    def __init__(
        self,
        api: Api,
        clock: Clock,
        type: ResourceType[T],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        keep: Callable[[T], bool] | None = None,
        on_bug: BugHandler = log_bug,
    ) -> None:
        """`keep` selects where the server cannot. It must depend only on fields that never change."""
        self.type = type
        self._keep = keep
        self.synced = asyncio.Event()
        self._api = api
        self._clock = clock
        self._selection = (namespace, labels, fields)
        self._on_bug = on_bug
        self._objects: dict[str, T] = {}
        self._handlers: list[Callable[[T | None, T | None], None]] = []
        self._indexes: list[Index[T]] = []
        self._version = ""  # where the watch resumes; empty if a list must come first
        # What replies have shown and the watch has not reached. Only these versions are ever compared:
        # after a restore of etcd the server's versions go backwards, and then it is right.
        self._ahead: dict[str, T] = {}

    def get(self, namespace: str, name: str) -> T | None:
        return self._cache().get(key_of(namespace, name))

    def items(self) -> list[T]:
        return list(self._cache().values())

    def subscribe(self, handler: Callable[[T | None, T | None], None]) -> None:
        """Has `handler(old, new)` called for each change after the first list, once the cache holds it.

        An object replaced by one with another UID is reported as a deletion and then an addition.
        """
        self._handlers.append(handler)

    def index(self, values: Callable[[T], Iterable[str]]) -> Index[T]:
        """Returns an index of the objects by these values, which is up to date whenever a handler is called."""
        index = Index(values)
        for each in self._objects.values():
            index.update(None, each)
        self._indexes.append(index)
        return index

    def observe(self, found: T) -> None:
        """Updates the cache from a reply that is ahead of the watch. It adds no object, which may have gone since."""
        old = self._objects.get(found.key)
        if old and old.metadata.uid == found.metadata.uid and _newer(found, old):
            self._ahead[found.key] = self._objects[found.key] = found
            self._changed(old, found)

    async def run(self) -> None:
        """Lists and watches until it is cancelled, and starts again after every failure."""
        failures = empty_watches = 0
        while True:
            version = self._version
            started = None
            try:
                if not self._version:
                    await self._list()
                started = self._clock.monotonic()
                await self._watch()
                problem = None
            except KubeError as error:
                problem = error
                if error.meaning is Failure.EXPIRED:
                    self._version = ""
            if started is not None and self._clock.monotonic() - started >= HEALTHY_AFTER:
                # One broken watch is routine. Several that brought nothing suggest a server out of reach, or
                # one restored from a backup, which accepts a version from its future and then stays silent.
                empty_watches = empty_watches + 1 if problem and self._version == version else 0
                if empty_watches == 3:
                    self._version, empty_watches = "", 0
                failures = 0
                continue
            failures += 1
            if problem and problem.meaning is not Failure.EXPIRED:
                log.warning("%s; trying again", problem)
            if failures % 5 == 0:
                self._version = ""  # whatever keeps this watch from resuming, a list gets past it
            await asyncio.sleep(self._clock.backoff(failures, 0.5, 30))

    def _cache(self) -> dict[str, T]:
        if not self.synced.is_set():
            raise KubeError(Failure.UNAVAILABLE, f"{self.type.plural} have not been listed yet")
        return self._objects

    async def _list(self) -> None:
        self._ahead.clear()  # the list will be at least as new as these
        listed: dict[str, T] = {}
        version = ""
        async for version, items in self._api.pages(self.type, *self._selection):  # noqa: B007
            for item in items:
                if found := self._decode(item):
                    listed[found.key] = found
        for key, found in listed.items():
            listed[key] = self._newest(found)
        before, self._objects, self._version = self._objects, listed, version
        changes = [(before.get(key), listed.get(key)) for key in before | listed]
        for old, new in changes:
            self._reindex(old, new)
        if self.synced.is_set():
            for old, new in changes:
                self._notify(old, new)
        self.synced.set()

    async def _watch(self) -> None:
        seconds = int(WATCH_SECONDS * (1 + self._clock.jitter()))
        changes = self._api.watch(self.type, *self._selection, self._version, seconds)
        async with contextlib.aclosing(changes):
            async for change in changes:
                self._apply(change)

    def _apply(self, change: WatchEvent) -> None:
        head = decode(change.object, Object)
        self._version = head.metadata.resource_version
        if change.type == "DELETED":
            self._ahead.pop(head.key, None)
            self._changed(self._objects.pop(head.key, None), None)
        elif change.type != "BOOKMARK" and (found := self._decode(change.object)):
            old = self._objects.get(found.key)
            self._objects[found.key] = new = self._newest(found)
            self._changed(old, new)

    def _newest(self, found: T) -> T:
        ahead = self._ahead.get(found.key)
        if ahead and _newer(ahead, found):
            return ahead
        self._ahead.pop(found.key, None)
        return found

    def _decode(self, data: msgspec.Raw) -> T | None:
        """Returns the object, or its last good form if it is malformed, so that it does not look deleted."""
        try:
            found = decode(data, self.type.struct)
            return found if self._keep is None or self._keep(found) else None
        except KubeError as error:
            key = decode(data, Object).key
            log.error("ignoring a change to %s %s: %s", self.type.kind, key, error)
            return self._objects.get(key)

    def _changed(self, old: T | None, new: T | None) -> None:
        self._reindex(old, new)
        self._notify(old, new)

    def _reindex(self, old: T | None, new: T | None) -> None:
        for index in self._indexes:
            index.update(old, new)

    def _notify(self, old: T | None, new: T | None) -> None:
        if old == new:
            return
        if old and new and old.metadata.uid != new.metadata.uid:
            self._notify(old, None)
            old = None
        for handler in self._handlers:
            try:
                handler(old, new)
            except Exception as error:
                self._on_bug(f"a handler of {self.type.plural}", error)


def _newer(one: Object, other: Object) -> bool:
    """Whether `one` has the later version. Those of one resource type are decimal numbers of any length."""
    a, b = one.metadata.resource_version, other.metadata.resource_version
    return (len(a), a) > (len(b), b)


class Informers:
    """Starts each informer once, however many controllers ask for it, and stops them all on leaving."""

    def __init__(self, api: Api, clock: Clock, on_bug: BugHandler = log_bug) -> None:
        self._api = api
        self._clock = clock
        self._on_bug = on_bug
        self._informers: dict[tuple[object, ...], Informer[Any]] = {}
        self._tasks: list[asyncio.Task[None]] = []

    def of(
        self,
        type: ResourceType[T],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        keep: Callable[[T], bool] | None = None,
    ) -> Informer[T]:
        """Returns the running informer for this selection."""
        key = (type, namespace, labels, fields, keep)
        if key not in self._informers:
            self._informers[key] = informer = Informer(
                self._api,
                self._clock,
                type,
                namespace,
                labels=labels,
                fields=fields,
                keep=keep,
                on_bug=self._on_bug,
            )
            self._tasks.append(asyncio.create_task(self._keep_running(informer)))
        return self._informers[key]

    async def synced(self) -> None:
        """Waits until every informer asked for so far has its first list."""
        for informer in list(self._informers.values()):
            await informer.synced.wait()

    async def __aenter__(self) -> Self:
        self._api.observers.append(self._observe)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._api.observers.remove(self._observe)
        for task in self._tasks:
            task.cancel()
        for result in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(result, Exception):
                raise result

    async def _keep_running(self, informer: Informer[Any]) -> None:
        while True:
            try:
                await informer.run()
            except Exception as error:
                self._on_bug(f"the informer of {informer.type.plural}", error)
                await asyncio.sleep(HEALTHY_AFTER)

    def _observe(self, type: ResourceType[Any], found: Object) -> None:
        for informer in list(self._informers.values()):
            if informer.type == type:
                informer.observe(found)
