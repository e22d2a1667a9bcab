"""What one errand has done so far, and its reads, which outlast a cloud that fails for a moment."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from msgspec import Struct

from moorage.engine import reads
from moorage.engine.parts import Parts
from moorage.model.kind import Kind, Row
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Missing, Query
from moorage.model.step import Step
from moorage.plan.ownership import READER_REMEDY

T = TypeVar("T")

PASSING = (Meaning.UNAVAILABLE, Meaning.THROTTLED)


class Doubt(Struct, frozen=True):
    """A create that has left, and whose resource we do not know yet."""

    step: Step
    before: frozenset[str]  # the ids that held its natural key already


class Trail:
    def __init__(self, parts: Parts, claims: dict[str, float]) -> None:
        self.parts = parts
        self.claims = claims  # when each resource was made, by any errand of this process
        self.made: Row | None = None
        self.wrote = False  # a write has been accepted, or may have been
        self.doubt: Doubt | None = None
        self.candidates: list[Row] = []  # what a create that failed may have made, or has collided with
        self.warnings: list[str] = []
        self.waiting = "the cloud's reply"
        self.flight: asyncio.Task[Any] | None = None  # the last write, which is never abandoned
        self.over = False

    def claim(self, step: Step, row: Row) -> None:
        self.made, self.doubt = row, None
        self.claims[_claim(step, row)] = self.parts.clock.monotonic()

    def claimed(self, step: Step, row: Row) -> bool:
        return _claim(step, row) in self.claims

    def fresh(self, id: str) -> bool:
        """Whether we made it so lately that parts of the cloud may not know of it yet."""
        made = self.claims.get(id)
        return made is not None and self.parts.clock.monotonic() - made < self.parts.settings.read_grace

    async def pause(self, attempt: int, waiting: str, at_least: float | None = None) -> None:
        settings = self.parts.settings
        self.waiting = waiting
        backoff = self.parts.clock.backoff(attempt, settings.poll_interval, settings.max_poll_interval)
        await asyncio.sleep(max(backoff, at_least or 0))

    async def patiently(self, read: Callable[[], Awaitable[T]]) -> T:
        attempt = 0
        while True:
            attempt += 1
            try:
                return await read()
            except CloudError as error:
                if error.meaning not in PASSING or attempt >= error.api.read_attempts:
                    raise
                await self.pause(attempt, f"the cloud to answer ({error.detail})", error.retry_after)

    async def look(self, kind: Kind, id: str, parent: str = "") -> Row | Missing:
        attempt = 0
        while True:
            row = await self.patiently(lambda: reads.get(self.parts.cloud, kind.whole, id, parent))
            if not (isinstance(row, Missing) and self.fresh(id)):
                return row
            attempt += 1
            await self.pause(attempt, f"the new {kind.label} {id} to show up")

    async def read(self, kind: Kind, id: str, parent: str = "") -> Row | None:
        """None only if the service itself says that it does not exist."""
        return present(kind, id, await self.look(kind, id, parent))

    async def need(self, kind: Kind, id: str, parent: str = "") -> Row:
        if row := await self.read(kind, id, parent):
            return row
        raise absent(kind, id)

    async def find(self, kind: Kind, filters: Mapping[str, str] = {}, parent: str = "") -> list[Row]:
        """Whatever this credential sees, in any project. Filters are for plain fields."""
        query = Query(kind.whole, tuple(filters.items()), parent)
        return await self.patiently(lambda: reads.select(self.parts.cloud, query, any_project=True))


def present(kind: Kind, id: str, answer: Row | Missing) -> Row | None:
    if answer is Missing.HIDDEN:
        message = f"This credential may not read {kind.label} {id}, so it cannot tell whether it exists."
        raise Halt(Blocked(Reason.CANNOT_READ_BACK, message, f"It may be another project's. {READER_REMEDY}"))
    return None if isinstance(answer, Missing) else answer


def absent(kind: Kind, id: str) -> Halt:
    return Halt(Blocked(Reason.NOT_FOUND, f"There is no {kind.label} {id} in this project and region."))


def _claim(step: Step, row: Row) -> str:
    # A router interface is known by its port, which may be older than it, or serve several IPv6 subnets.
    return f"{row['id']} {step.body}" if step.verb else str(row["id"])
