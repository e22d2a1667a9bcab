"""Members that are created at about the same time go into their pool together, in one cycle.

The batch is only a short cut. Whoever it leaves without a member goes on alone, and so meets its own refusal.

Deletes are never merged. That takes the pool's whole list, and Octavia has no compare-and-swap: a member that
somebody added after our read, or before a delayed request arrives, would be deleted with ours.
"""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from moorage.engine.direct import recovery
from moorage.engine.direct.changes import Ancestors, BlockingWriter, Tries, Withdrawn
from moorage.engine.direct.recovery import Unanswered
from moorage.engine.direct.waits import BlockingReader
from moorage.model.kind import Kind
from moorage.model.outcome import Halt
from moorage.model.refs import Fields
from moorage.model.refusal import CloudError
from moorage.model.snapshot import ById
from moorage.model.step import Action, Step

_QUIET = 0.5  # a batch leaves when nobody has joined it for this long
_ROUNDS = 10  # or after so many such waits


class Batches:
    """The batches that can still be joined, one for each parent."""

    def __init__(self) -> None:
        self._open: dict[str, _SharedCreate] = {}

    async def join(self, writer: BlockingWriter, step: Step, ancestors: Ancestors) -> None:
        """Returns when the batch has ended. If it could make the resource, `writer.creation` has it."""
        reader, kind, parent = writer.reader, step.kind, str(step.parent)
        assert kind.batch
        if (await reader.features(kind.api)).version < kind.batch.additive_since:
            return
        if parent not in self._open:
            # It outlives any one of the operations that join it, so it reads and writes on its own account.
            own = BlockingWriter(BlockingReader(reader.parts, reader.created))
            self._open[parent] = _SharedCreate(own, kind, ancestors, lambda batch: self._close(parent, batch))
        await self._open[parent].take_part(writer, step)

    def _close(self, parent: str, batch: "_SharedCreate") -> None:
        if self._open.get(parent) is batch:
            del self._open[parent]


class _SharedCreate:
    def __init__(
        self, own: BlockingWriter, kind: Kind, ancestors: Ancestors, close: Callable[["_SharedCreate"], None]
    ) -> None:
        self._own = own
        self._kind = kind
        self._ancestors = ancestors
        self._lock: ById = ancestors.chain[0]
        self._parent: ById = ancestors.chain[-1]
        self._close = close
        self._steps: dict[BlockingWriter, Step] = {}
        self._task = own.reader.parts.timeline.spawn(self._run())

    async def take_part(self, writer: BlockingWriter, step: Step) -> None:
        self._steps[writer] = step
        try:
            await asyncio.shield(self._task)
        finally:
            del self._steps[writer]
            if not self._steps:
                self._close(self)
                self._task.cancel()

    async def _run(self) -> None:
        reader = self._own.reader
        try:
            with contextlib.suppress(Halt, CloudError):  # each operation then goes on alone
                async with reader.parts.lanes.enter(self._lock.id):
                    await reader.await_unlocked(self._lock)
                    await self._gather()
                    self._close(self)
                    if len(self._steps) > 1:
                        await self._add_all()
        finally:
            self._close(self)

    async def _gather(self) -> None:
        for _ in range(_ROUNDS):
            before = len(self._steps)
            await asyncio.sleep(_QUIET)
            if len(self._steps) == before:
                return

    async def _add_all(self) -> None:
        tries = Tries(self._own, self._step([]), self._ancestors)
        while True:
            await tries.until_writable()
            new = self._still_to_make(await self._hand_out())
            if len(new) < 2:
                return
            try:
                creates = {writer: Unanswered(step) for writer, step in new.items()}
                await BlockingWriter.send(self._step([step.body for step in new.values()]), creates)
                break
            except Withdrawn:
                continue  # without the operation that has ended
            except CloudError as error:
                await tries.after_refusal(error)
        for writer in new:
            lock = self._lock
            writer.reader.note_wait(f"{lock.kind.label} {lock.id} to finish adding the {self._kind.label}")
        await self._own.reader.await_unlocked(self._lock)
        await self._hand_out()

    async def _hand_out(self) -> set[Any]:
        """Reads the parent's children, gives each operation the one that was sent for it, and returns their keys."""
        children = await self._own.reader.find(self._kind, parent=self._parent.id)
        by_key = {self._key(row): row for row in children}
        for writer, step in self._steps.items():
            if row := by_key.get(self._key(step.body)):
                writer.creation.recognise([row])
        return set(by_key)

    def _still_to_make(self, taken: set[Any]) -> dict[BlockingWriter, Step]:
        """Leaves out each taken key. A batch would take over what exists, and a repeat freezes some drivers."""
        new = {}
        for writer, step in self._steps.items():
            if not writer.creation.row and (key := self._key(step.body)) not in taken:
                new[writer] = step
                taken.add(key)
        return new

    def _key(self, fields: Fields) -> tuple[Any, ...]:
        assert self._kind.natural_key
        return recovery.stored_values(self._kind.natural_key.fields, fields)

    def _step(self, bodies: list[Fields]) -> Step:
        kind, parent = self._kind, self._parent
        assert kind.batch
        key, query = f"{parent.kind.label} {parent.id}", ((kind.batch.additive_flag, "true"),)
        return Step(Action.BATCH, kind, key, f"new {kind.plural}", parent=parent.id, body=bodies, query=query)
