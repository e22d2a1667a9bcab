"""Finds what a create has made when no reply says so: by its key, or else as a list of candidates."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from moorage.engine.direct.waits import BlockingReader
from moorage.model import networking, rows
from moorage.model.kind import Change, Key, Kind, Parent, Row
from moorage.model.refs import Fields
from moorage.model.step import Step

_CLOCK_SKEW = 60.0


class Unanswered(Struct, frozen=True):
    """A create that has been sent, and whose resource we do not know yet."""

    step: Step
    before: frozenset[str] = frozenset()  # the ids that had its key already


class Creation:
    """The result of an operation's one create, as far as it is known."""

    def __init__(self, reader: BlockingReader) -> None:
        self._reader = reader
        self._row: Row | None = None
        self._unanswered: Unanswered | None = None
        self._candidates: Sequence[Row] = ()

    @property
    def row(self) -> Row | None:
        """The resource that it has made."""
        return self._row

    @property
    def unanswered(self) -> Unanswered | None:
        return self._unanswered

    @property
    def candidates(self) -> Sequence[Row]:
        """What it may have made, if it is unanswered; otherwise what it has collided with."""
        return self._candidates

    def sent(self, create: Unanswered) -> None:
        self._unanswered = create

    def succeeded(self, step: Step, row: Row) -> None:
        self._row, self._unanswered = row, None
        self._reader.created.add(_identifier(step, row))

    def collided(self, step: Step, holders: Iterable[Row]) -> None:
        self._unanswered = None
        self._candidates = [row for row in holders if not self._belongs_to_another_step(step, row)]

    def seen(self, row: Row) -> None:
        """Keeps a newer read, if it is of the resource that was made."""
        if self._row and self._row["id"] == row["id"]:
            self._row = row

    def recognise(self, holders: Iterable[Row]) -> None:
        """Takes as ours whichever of these has the create's key now, and did not have it before we sent."""
        for row in holders:
            create = self._unanswered
            if (
                create
                and row["id"] not in create.before
                and not self._belongs_to_another_step(create.step, row)
            ):
                self.succeeded(create.step, row)

    async def recover(self) -> bool:
        """Looks an unanswered create up by its key. Says whether its resource is known now."""
        if self._unanswered:
            self.recognise(await holders(self._reader, self._unanswered.step))
        return self._row is not None

    async def await_recovery(self, step: Step) -> bool:
        """Does the same for as long as a new resource may be unreadable."""
        clock, attempt = self._reader.parts.clock, 0
        until = clock.monotonic() + self._reader.parts.settings.read_grace
        while clock.monotonic() < until:
            if await self.recover():
                return True
            attempt += 1
            await self._pause(attempt, step)
        return False

    async def await_lookalike(self, step: Step, sent_at: float) -> None:
        """Gives a create without a key, which may still be on its way, the time to show up."""
        clock, attempt = self._reader.parts.clock, 0
        until = clock.monotonic() + self._reader.parts.settings.late_arrival
        while clock.monotonic() < until:
            if any(rows.created(row) > sent_at - _CLOCK_SKEW for row in await self._lookalikes(step)):
                return
            attempt += 1
            await self._pause(attempt, step)

    async def look_once_more(self, step: Step) -> None:
        """Learns what can still be learnt of an unanswered create, when its operation ends."""
        if key_of(step):
            await self.recover()
        else:
            self._candidates = await self._lookalikes(step)

    async def _lookalikes(self, step: Step) -> list[Row]:
        """Returns all that looks like what the create asked for, newest first. Looking alike proves nothing."""
        kind, described = step.kind, step.kind.whole.fields
        plain: Row = {
            name: value
            for name, value in step.body.items()
            if name in described and name not in kind.volatile and isinstance(value, str | int)
        }
        filters = _filters(kind, plain)
        confined = step.parent or filters.keys() - {"name"}  # to one parent, and so to one project
        if "project_id" in described and not confined:
            filters["project_id"] = (
                plain.get("project_id") or (await self._reader.parts.cloud.identity()).project_id
            )
        alike = [
            row
            for row in await self._reader.find(kind, filters, str(step.parent))
            if _agree([name for name in plain if name in row], plain, row)
            and not self._belongs_to_another_step(step, row)
        ]
        return sorted(alike, key=rows.oldest_first, reverse=True)

    def _belongs_to_another_step(self, step: Step, row: Row) -> bool:
        """Says whether another operation of this process has made it."""
        return _identifier(step, row) in self._reader.created

    async def _pause(self, attempt: int, step: Step) -> None:
        await self._reader.pause(attempt, f"the {step.kind.label} to show up, as its create got no answer")


def key_of(step: Step) -> Key | None:
    """Returns the key by which the cloud would refuse a repeat of this create. None if that would make a twin."""
    if step.verb:
        return step.kind.verbs[step.verb].key
    for key in (step.kind.natural_key, *step.kind.alternative_keys):
        if key and all(step.body.get(name) for name in key.fields) and key.applies(step.body):
            return key
    return None


async def holders(reader: BlockingReader, step: Step) -> list[Row]:
    """Returns what has this create's key now."""
    key, kind = key_of(step), step.creates
    if key is None or kind is None:
        return []
    if step.verb:
        values = {key.fields[0]: str(step.id)}
    else:
        values = {name: step.body[name] for name in (*key.fields, *key.optional) if name in step.body}
    if parent := _only_parent_tells(kind, key):
        id = (await reader.need(parent.kind, values[parent.field])).get(parent.child_field)
        return [row] if id and (row := await reader.read(kind, id)) else []
    found = await reader.find(kind, _filters(kind, values), str(step.parent))
    return [row for row in found if _agree(list(values), values, row) and key.matches(step.body, row)]


def stored_values(names: Sequence[str], fields: Fields) -> tuple[Any, ...]:
    """Returns these fields' values in the form in which the cloud stores them."""
    return tuple(_stored(name, fields.get(name)) for name in names)


def _only_parent_tells(kind: Kind, key: Key) -> Parent | None:
    """Returns the parent that is the whole key, if rows do not name it. A listener names its default pool."""
    for parent in kind.parents:
        if key.fields == (parent.field,) and kind.fields[parent.field].change is Change.GIVEN:
            return parent
    return None


def _filters(kind: Kind, values: Fields) -> dict[str, str]:
    return {name: value for name, value in values.items() if name in kind.api.filters and value}


def _agree(names: Sequence[str], wanted: Fields, row: Row) -> bool:
    return stored_values(names, wanted) == stored_values(names, row)


def _stored(name: str, value: Any) -> Any:
    if value and name.endswith("address"):
        return networking.address(value)
    if value and name == "cidr":
        return networking.network(value)
    return value or None


def _identifier(step: Step, row: Row) -> str:
    # What a verb makes is known by a resource that may be older than it, or serve several: a router's port.
    return f"{row['id']} {step.body}" if step.verb else str(row["id"])
