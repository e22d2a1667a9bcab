"""Reads for a caller that blocks. They outlast a cloud that fails for a moment, and can wait for a state."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from moorage.engine import retry
from moorage.engine.parts import Parts
from moorage.engine.read import reads
from moorage.model import rows
from moorage.model.apis import CloudApi
from moorage.model.cloud import Features
from moorage.model.kind import Kind, Row
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import ById, Missing, Query
from moorage.support.clock import Clock

T = TypeVar("T")


class Created:
    """The resources that the operations of this process have created."""

    def __init__(self, clock: Clock, read_grace: float) -> None:
        self._clock = clock
        self._read_grace = read_grace
        # By id, and then by kind and parent: an attachment has its volume's id, and some kinds have names for ids.
        self._times: dict[str, dict[tuple[str, str], float]] = {}

    def has(self, kind: Kind, id: str, parent: str = "") -> bool:
        return (kind.name, parent) in self._times.get(id, ())

    def add(self, kind: Kind, id: str, parent: str = "") -> None:
        self._times.setdefault(id, {})[kind.name, parent] = self._clock.monotonic()

    def discard(self, kind: Kind, id: str, parent: str = "") -> None:
        self._times.get(id, {}).pop((kind.name, parent), None)

    def is_new(self, kind: Kind, id: str, parent: str = "") -> bool:
        """Says whether it was created so lately that parts of the cloud may not know of it yet."""
        return self.has(kind, id, parent) and self._is_recent(self._times[id][kind.name, parent])

    def names_new(self, id: str) -> bool:
        """Says the same of an id of any kind."""
        return any(map(self._is_recent, self._times.get(id, {}).values()))

    def _is_recent(self, moment: float) -> bool:
        return self._clock.monotonic() - moment < self._read_grace


class BlockingReader:
    """One operation's reads. No wait has a limit of its own: the operation's deadline ends them."""

    def __init__(self, parts: Parts, created: Created) -> None:
        self.parts = parts
        self.created = created
        self._waiting_for = "the cloud's reply"

    @property
    def waiting_for(self) -> str:
        """What to tell the user if the deadline comes now."""
        return self._waiting_for

    def note_wait(self, what: str) -> None:
        self._waiting_for = what

    async def pause(self, attempt: int, what: str, at_least: float | None = None) -> None:
        """Sleeps before the next attempt at something, for longer after each."""
        self.note_wait(what)
        settings = self.parts.settings
        backoff = self.parts.clock.backoff(attempt, settings.poll_interval, settings.max_poll_interval)
        await asyncio.sleep(max(backoff, at_least or 0))

    async def retrying(self, read: Callable[[], Awaitable[T]]) -> T:
        """Returns what `read` does, and repeats it while the service is briefly away."""
        attempt = 0
        while True:
            attempt += 1
            try:
                return await read()
            except CloudError as error:
                if not retry.time_helps(error) or attempt >= error.api.read_attempts:
                    raise
                await self._pause_after(attempt, error)

    async def features(self, api: CloudApi) -> Features:
        return await self.retrying(lambda: self.parts.cloud.features(api))

    async def look(self, kind: Kind, id: str, parent: str = "") -> Row | Missing:
        """Returns the resource, or why it is missing. One that we have just created is given time to show up."""
        attempt = 0
        while True:
            row = await self.retrying(lambda: reads.get(self.parts.cloud, kind.whole, id, parent))
            if not (isinstance(row, Missing) and self.created.is_new(kind, id, parent)):
                return row
            attempt += 1
            await self._pause_for_new(attempt, kind, id)

    async def read(self, kind: Kind, id: str, parent: str = "") -> Row | None:
        """Returns the resource, or None if the service itself says that it does not exist."""
        return _unless_hidden(kind, id, await self.look(kind, id, parent))

    async def read_with_others(self, kind: Kind, id: str, parent: str = "") -> Row | None:
        """Does the same, in one call with other operations' reads if the service can be asked for several ids."""
        if "id" in kind.api.any_of_filters and not parent:
            table = self.parts.observer.table(kind.whole)
            answer = await table.read(Query(kind.whole, (("id", id),)), self.parts.timeline.stamp())
            match answer.value:
                case [dict(row)]:
                    return row
        return await self.read(kind, id, parent)  # only this proves an absence, and outlasts a failure

    async def need(self, kind: Kind, id: str, parent: str = "") -> Row:
        """Returns the resource, or raises `NotFound`."""
        if row := await self.read(kind, id, parent):
            return row
        raise NotFound(kind, id)

    async def find(self, kind: Kind, filters: Mapping[str, str] = {}, parent: str = "") -> list[Row]:
        """Returns the matching resources that this credential sees, in any project. Filters are for plain fields."""
        query = Query(kind.whole, tuple(filters.items()), parent)
        return await self.retrying(lambda: reads.select(self.parts.cloud, query, any_project=True))

    async def find_below(self, kind: Kind, parent: str) -> list[Row]:
        """Returns a parent's children, and none if the service says that it has no such parent or list."""
        return await self._find_unless(Meaning.GONE, kind, parent) or []

    async def find_if_allowed(self, kind: Kind) -> list[Row] | None:
        """Returns all resources of a kind, or None if this credential may not list them."""
        return await self._find_unless(Meaning.FORBIDDEN, kind, "")

    async def _find_unless(self, meaning: Meaning, kind: Kind, parent: str) -> list[Row] | None:
        try:
            return await self.find(kind, parent=parent)
        except CloudError as error:
            if error.meaning is not meaning:
                raise
            return None

    async def read_when(
        self, ready: Callable[[Row], bool], kind: Kind, id: str, parent: str = ""
    ) -> Row | None:
        """Returns the resource once `ready` holds for it, or None if it is gone."""
        attempt = 0
        while (row := await self.read(kind, id, parent)) and not ready(row):
            attempt += 1
            await self.pause(attempt, _progress(kind, row))
        return row

    async def read_at_rest(self, kind: Kind, id: str, parent: str = "") -> Row | None:
        """Returns the resource once the cloud has finished with it, or None if it is gone."""
        return await self.read_when(lambda row: rows.at_rest(kind, row), kind, id, parent)

    async def await_unlocked(self, lock: ById) -> Row | None:
        """Does the same for a resource that locks its children, through the poller that all waiters share."""
        kind, since, failures = lock.kind, self.parts.timeline.stamp(), 0
        while True:
            answer = (await self.parts.observer.table(kind).read(lock, since)).value
            if isinstance(answer, dict) and rows.in_progress(kind, answer):
                self.note_wait(_progress(kind, answer))
                since, failures = await self.parts.poller.wait(lock), 0
                continue
            failures += 1
            if isinstance(answer, CloudError):
                if not retry.time_helps(answer):
                    raise answer
                await self._pause_after(failures, answer)
            elif isinstance(answer, Missing) and self.created.is_new(kind, lock.id):
                await self._pause_for_new(failures, kind, lock.id)
            else:
                return _unless_hidden(kind, lock.id, answer)
            since = self.parts.timeline.stamp()

    async def _pause_after(self, attempt: int, error: CloudError) -> None:
        await self.pause(attempt, f"the cloud to answer ({error.detail})", error.retry_after)

    async def _pause_for_new(self, attempt: int, kind: Kind, id: str) -> None:
        await self.pause(attempt, f"the new {kind.label} {id} to show up")


class NotFound(Halt):
    """A resource that the operation needs does not exist."""

    def __init__(self, kind: Kind, id: str) -> None:
        super().__init__(
            Blocked(Reason.NOT_FOUND, f"There is no {kind.label} {id} in this project and region.")
        )


def _progress(kind: Kind, row: Row) -> str:
    return f"{rows.title(kind, row)}, which is {rows.status(row) or 'still there'}"


def _unless_hidden(kind: Kind, id: str, answer: Row | Missing) -> Row | None:
    if answer is Missing.HIDDEN:
        message = f"This credential may not read {kind.label} {id}, so it cannot tell whether it exists."
        remedy = f"It may be another project's. {Reason.CANNOT_READ_BACK.remedy}"
        raise Halt(Blocked(Reason.CANNOT_READ_BACK, message, remedy))
    return None if isinstance(answer, Missing) else answer
