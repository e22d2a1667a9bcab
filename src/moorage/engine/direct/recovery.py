"""Finds what a create has made when no reply says so: by its key, or else as a list of candidates."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from msgspec import Struct

from moorage.engine.direct.waits import BlockingReader
from moorage.model import networking, rows
from moorage.model.kind import Change, Key, Kind, Parent, Row, State
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.step import Step

_CLOCK_SKEW = 60.0
_GOING = (State.DELETING, State.SOFT_DELETED)


class Attempt(Struct, frozen=True):
    """What has to be kept of a create, to find its resource after the process that sent it has died."""

    sent_at: float
    before: frozenset[str] = frozenset()  # ids that are known to be those of other resources
    id: str = ""  # once the cloud has said it


class Journal(Protocol):
    """Keeps the attempt at one create where it outlives the process."""

    @property
    def earlier(self) -> Attempt | None:
        """An attempt at the same create by a process that has died."""

    def write(self, attempt: Attempt | None) -> None:
        """Replaces what is kept. None says that nothing was made."""


class Unanswered(Struct, frozen=True):
    """A create that has been sent, and whose resource we do not know yet."""

    step: Step
    before: frozenset[str] = frozenset()  # the ids that had its key already


class Creation:
    """The result of an operation's one create, as far as it is known."""

    def __init__(self, reader: BlockingReader) -> None:
        self._reader = reader
        self.journal: Journal | None = None
        self._attempt: Attempt | None = None
        self.reply: Row = {}  # some secrets are in the create's reply alone
        self.resumed = False  # an earlier process made the resource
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

    def about_to_send(self, create: Unanswered) -> None:
        self._note(Attempt(self._reader.parts.clock.now(), create.before))

    def close(self) -> None:
        """Clears the journal if the cloud has certainly made nothing."""
        if self._attempt and not (self._row or self._unanswered):
            self._note(None)

    def forget(self) -> None:
        """Begins afresh, now that the resource has been deleted."""
        self._row, self.resumed = None, False

    def _note(self, attempt: Attempt | None) -> None:
        self._attempt = attempt
        if self.journal:
            self.journal.write(attempt)

    async def resume(self, step: Step) -> None:
        """Takes over what an earlier process has made with this step, or raises `Halt` if that cannot be proved."""
        earlier = self.journal and self.journal.earlier
        if not earlier or self._attempt:
            return
        kind = step.creates
        assert kind
        if earlier.id:
            row = await self._reader.read(kind, earlier.id, str(step.parent))
            made = [row] if row and rows.state(kind, row) not in _GOING else []
        else:
            made = await self._made_by(step, earlier)
        if made and not (earlier.id or key_of(step)):
            self._attempt, self._unanswered, self._candidates = (
                earlier,
                Unanswered(step, earlier.before),
                made,
            )
            message = f"An earlier run sent the request to {step}, and did not learn its result."
            raise Halt(Blocked(Reason.AMBIGUOUS, message, "Nothing more is created until that is settled."))
        self._attempt = earlier
        if made:
            self.resumed = True
            self.succeeded(step, made[0])

    async def _made_by(self, step: Step, attempt: Attempt) -> list[Row]:
        """Returns what has appeared in the time in which this attempt could take effect, with its key or its look."""
        clock, pauses = self._reader.parts.clock, 0
        settings = self._reader.parts.settings
        until = attempt.sent_at + settings.request_timeout + settings.late_arrival

        def fits(row: Row) -> bool:
            in_time = attempt.sent_at - _CLOCK_SKEW < (rows.created(row) or until) < until + _CLOCK_SKEW
            return (
                in_time and row["id"] not in attempt.before and not self._belongs_to_another_step(step, row)
            )

        while True:
            found = await (holders(self._reader, step) if key_of(step) else self._lookalikes(step))
            if (made := list(filter(fits, found))) or clock.now() > until:
                return made
            if key_of(step):
                # It can be sent again at once. If the first arrives meanwhile, the second is refused.
                self._unanswered = Unanswered(step, frozenset(row["id"] for row in found))
                return []
            pauses += 1
            await self._pause(pauses, step)

    def sent(self, create: Unanswered) -> None:
        self._unanswered = create

    def succeeded(self, step: Step, row: Row) -> None:
        self._row, self._unanswered, self.reply = row, None, row
        self._reader.created.add(step.kind, _identifier(step, row), str(step.parent))
        self._note(
            Attempt(self._attempt.sent_at if self._attempt else self._reader.parts.clock.now(), id=row["id"])
        )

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
        elif not self._candidates:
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
        if kind.api.lists_all_projects and "project_id" in described and not confined:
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
        return self._reader.created.has(step.kind, _identifier(step, row), str(step.parent))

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
    if key.is_id:
        row = await reader.read(kind, step.body[key.fields[0]], str(step.parent))
        return [row] if row else []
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
