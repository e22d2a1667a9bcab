"""Carries a create, an update or a delete through to its end, by the states of its kind."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from moorage.engine import retry
from moorage.engine.direct import recovery
from moorage.engine.direct.recovery import Creation, Unanswered
from moorage.engine.direct.waits import BlockingReader, NotFound
from moorage.engine.write import writes
from moorage.model import rows
from moorage.model.kind import Form, Kind, Row, State
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import ById
from moorage.model.step import Action, Step, purge
from moorage.plan.compare import covers

_FAILED_DELETES = 3  # that the cloud accepts and then fails, before we give up
_SILENT_FAILURE = 90.0  # seconds after which a delete that shows no effect counts as failed

Test = Callable[[Row], bool]


class Withdrawn(Exception):
    """The operation ended while its write was still queued."""


class Refused(Halt):
    """The cloud has refused a step, and another try would not help."""

    def __init__(self, step: Step, error: CloudError) -> None:
        super().__init__(retry.problem_of_last_try(step, error))
        self.error = error


class ParentFailed(Halt):
    """A parent is in ERROR, and the cloud refuses every write below it in the words that it has for busy."""

    def __init__(self, kind: Kind, row: Row) -> None:
        self.id, self.title = row["id"], rows.title(kind, row)
        message = f"The {self.title} is in ERROR, and takes no changes."
        super().__init__(
            Blocked(Reason.IN_ERROR, message, "Replace it, or ask the cloud's operator to repair it.")
        )


class Ancestors(Struct, frozen=True):
    """What a step's resource hangs from, the topmost first. Empty unless its write takes a lock."""

    chain: tuple[ById, ...] = ()

    @property
    def lock(self) -> ById | None:
        return self.chain[0] if self.chain else None

    @classmethod
    async def of(cls, reader: BlockingReader, step: Step) -> "Ancestors":
        """Reads them. A resource that is itself the lock counts as its own."""
        kind, id = step.kind, str(step.id)
        if kind.lock is None:
            return cls()
        if kind.locks:
            return cls((ById(kind, id),) if id else ())
        chain = [ById(kind.parents[0].kind, str(step.parent))] if step.parent else []
        while not (chain and chain[0].kind.locks):
            if chain:
                kind, id = chain[0].kind, chain[0].id
            fields = await reader.need(kind, id) if id else step.body
            parent = next(each for each in kind.parents if fields.get(each.field))
            chain.insert(0, ById(parent.kind, fields[parent.field]))
        return cls(tuple(chain))


class BlockingWriter:
    """One operation's writes. The caller holds the step's lane."""

    def __init__(self, reader: BlockingReader) -> None:
        self.reader = reader
        self.creation = Creation(reader)
        self.last_reply: Mapping[str, Any] = {}
        self._wrote = False
        self._closed = False
        self._last_write: asyncio.Task[Any] | None = None

    @property
    def wrote(self) -> bool:
        """Whether a write has been accepted, or may have been."""
        return self._wrote

    async def create(self, step: Step, ancestors: Ancestors) -> None:
        """Returns when `creation.row` is known. Only a create that the cloud would refuse to repeat is sent twice."""
        creation, tries = self.creation, Tries(self, step, ancestors)
        while not creation.row:
            await tries.until_writable()
            holders = await recovery.holders(self.reader, step)
            creation.recognise(holders)
            if not creation.row:
                await self._try_create(step, holders, tries)
        await self._await_cycle(ancestors)

    async def _try_create(self, step: Step, holders: list[Row], tries: "Tries") -> None:
        creation, sent_at = self.creation, self.reader.parts.clock.now()
        create = creation.unanswered or Unanswered(step, frozenset(row["id"] for row in holders))
        try:
            if holders and step.kind.form is Form.HEADERS:  # the cloud would write over it
                raise CloudError(Meaning.DUPLICATE, step.kind.api, "it exists already")
            await self.send(step, {self: create})
            if not await creation.recover():  # the reply to a verb holds no resource
                raise CloudError(Meaning.UNKNOWN_RESULT, step.kind.api, "the reply names no resource")
        except CloudError as error:
            if creation.unanswered and not recovery.key_of(step):
                await creation.await_lookalike(step, sent_at)
                raise Refused(step, error) from None
            if error.meaning is not Meaning.DUPLICATE:
                await tries.after_refusal(error)
                return
            # After a try with an unknown result, a duplicate that we could not see is most likely that try's own.
            if creation.unanswered and not holders and await creation.await_recovery(step):
                return
            creation.collided(step, holders)
            raise Refused(step, error) from None

    async def update(self, step: Step, ancestors: Ancestors, result: Test | None = None) -> None:
        """Returns when the cloud has accepted the step, and its lock is free again.

        The step is not sent while its resource shows `result`.
        """
        tries = Tries(self, step, ancestors)
        while True:
            await tries.until_writable()
            if result and result(await self.reader.need(step.kind, str(step.id), str(step.parent))):
                return
            # A repeat does no harm, but below a lock it costs a cycle.
            may_be_needless = tries.had_unknown_result or step.action is Action.BATCH
            if ancestors.lock and may_be_needless and await self._is_in_effect(step):
                return
            try:
                await self.send(step, {self: None})
                break
            except CloudError as error:
                if error.meaning is Meaning.GONE and step.removes:
                    return
                await tries.after_refusal(error)
        await self._await_cycle(ancestors)

    async def _is_in_effect(self, step: Step) -> bool:
        if step.action is Action.BATCH:
            actual = await self.reader.find(step.kind, parent=str(step.parent))
            same = covers(step.body, actual)
        else:
            actual = [await self.reader.need(step.kind, str(step.id), str(step.parent))]
            same = all(actual[0].get(name) == value for name, value in step.body.items())
        return same and all(rows.state(step.kind, row) is State.USABLE for row in actual)

    async def delete(self, step: Step, ancestors: Ancestors) -> None:
        """Returns when the resource is gone. If its kind takes time to go, only a read of its id proves that."""
        self.reader.created.discard(
            step.kind, str(step.id), str(step.parent)
        )  # from here on, missing means gone
        tries, accepted = Tries(self, step, ancestors), 0
        if step.kind.states.immediate:
            while not await tries.send(step):
                pass
            return
        while row := await self._read_when_deletable(step, ancestors, accepted):
            if rows.state(step.kind, row) is State.SOFT_DELETED and not step.kind.purge:
                return
            if accepted == _FAILED_DELETES or rows.is_undeletable(step.kind, row):
                times = f" {accepted} times" if accepted > 1 else ""
                message = f"{step.kind.api.name} has failed{times} to delete {rows.title(step.kind, row)}."
                raise Halt(Blocked(Reason.IN_ERROR, message, "Ask the cloud's operator to repair it."))
            if not step.kind.locks:
                await tries.until_writable()
            accepted += await tries.send(_deletion(step, row))

    async def _read_when_deletable(self, step: Step, ancestors: Ancestors, accepted: int) -> Row | None:
        kind, lock, clock = step.kind, None, self.reader.parts.clock
        patience_ends = clock.monotonic() + _SILENT_FAILURE
        if ancestors.lock and not (lock := await self.reader.await_unlocked(ancestors.lock)):
            return None  # it has gone with its parent

        def deletable(row: Row) -> bool:
            if kind.states.vanishes_later:
                return not accepted or clock.monotonic() > patience_ends
            if kind.states.deletable_while_pending:
                return rows.state(kind, row) is not State.DELETING
            return rows.at_rest(kind, row) or (lock is not None and rows.is_abandoned(kind, row, lock))

        return await self.reader.read_when(deletable, kind, str(step.id), str(step.parent))

    async def _await_cycle(self, ancestors: Ancestors) -> None:
        if ancestors.lock:
            await self.reader.await_unlocked(ancestors.lock)

    @staticmethod
    async def send(step: Step, writers: Mapping["BlockingWriter", Unanswered | None]) -> None:
        """Sends the step once on behalf of these writers, each with the create that it stands for, if any.

        The request runs on if their operations are interrupted, so that no id is lost.
        """
        first = next(iter(writers))
        parts = first.reader.parts

        def guard() -> None:
            if any(writer._closed for writer in writers):
                raise Withdrawn
            for writer, create in writers.items():
                if create:
                    writer.creation.about_to_send(create)

        def note_possible_effect() -> None:
            for writer, create in writers.items():
                writer._wrote = True
                if create:
                    writer.creation.sent(create)

        async def request() -> None:
            try:
                sent = await writes.send(parts.cloud, replace(step, kind=step.kind.whole), "direct", guard)
            except CloudError as error:
                if error.meaning is Meaning.UNKNOWN_RESULT:
                    note_possible_effect()
                raise
            note_possible_effect()
            first.last_reply = sent.reply
            if sent.row and step.action is Action.CREATE and writers[first]:
                first.creation.succeeded(step, sent.row)

        task = parts.timeline.spawn(request())
        for writer in writers:
            writer._last_write = task
            writer.reader.note_wait(f"the reply to the request to {step}")
        await asyncio.shield(task)

    async def close(self) -> None:
        """Withdraws a write that is still queued, and awaits the reply to one that has left."""
        self._closed = True
        if self._last_write:
            await asyncio.gather(asyncio.shield(self._last_write), return_exceptions=True)


class Tries:
    """The attempts at one step."""

    def __init__(self, writer: BlockingWriter, step: Step, ancestors: Ancestors) -> None:
        self._writer = writer
        self._reader = writer.reader
        self._step = step
        self._ancestors = ancestors
        self._began = writer.reader.parts.clock.monotonic()
        self._refusals: Counter[Meaning] = Counter()
        self._rewrites = 0

    @property
    def had_unknown_result(self) -> bool:
        return Meaning.UNKNOWN_RESULT in self._refusals

    async def send(self, step: Step) -> bool:
        """Sends a step that creates nothing. Says whether it was accepted, or else waits for the next try."""
        try:
            await self._writer.send(step, {self._writer: None})
        except CloudError as error:
            await self.after_refusal(error)
            return False
        return True

    async def after_refusal(self, error: CloudError) -> None:
        """Returns when it is time for the next try, or raises `Refused` if none can help."""
        self._refusals[error.meaning] += 1
        step, waited = self._step, self._reader.parts.clock.monotonic() - self._began
        named = (step.id, step.parent, *(step.body.values() if isinstance(step.body, dict) else ()))
        names_new = any(isinstance(value, str) and self._reader.created.names_new(value) for value in named)
        times = self._refusals[error.meaning]
        if not retry.worth_repeating(step, error, times=times, waited=waited, names_new=names_new):
            raise Refused(step, error)
        what = f"the cloud to take the request to {step}; it last said: {error.detail}"
        await self._reader.pause(self._refusals.total(), what, error.retry_after)

    async def until_writable(self) -> None:
        """Waits until the ancestors would let the step through, and repairs one that has failed if it can."""
        while failed := await self._failed_ancestor():
            kind, row = failed
            if kind.repair is None or self._rewrites >= kind.repair.tries:
                raise ParentFailed(kind, row)
            body = kind.repair.body(row)
            rewrite = Step(
                Action.UPDATE, kind, row["id"], "it is in ERROR", row["id"], body=body, repair=True
            )
            self._rewrites += await self.send(rewrite)

    async def _failed_ancestor(self) -> tuple[Kind, Row] | None:
        """Waits for each ancestor that can hold a write up, and returns the first that has failed."""
        reader = self._reader
        for each in self._ancestors.chain:
            if not each.kind.failure_blocks_children and not each.kind.locks:
                continue
            # OVN reports a load balancer as finished before its children are, so those are read as well.
            row = await (
                reader.await_unlocked(each) if each.kind.locks else reader.read_at_rest(each.kind, each.id)
            )
            if row is None:
                raise NotFound(each.kind, each.id)
            if each.kind.failure_blocks_children and rows.has_failed(each.kind, row):
                return each.kind, row
        return None


def _deletion(step: Step, row: Row) -> Step:
    """Returns the form of a delete that works on a resource in this state."""
    kind, state = step.kind, rows.state(step.kind, row)
    if state is State.SOFT_DELETED:
        return purge(kind, step.key, row)
    if state is State.FAILED and kind.cascade_flag:
        # Its children cannot go in any other way. A healthy one keeps those that are not ours.
        return replace(step, query=((kind.cascade_flag, "true"),))
    return step
