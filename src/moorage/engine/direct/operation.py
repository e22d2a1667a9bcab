"""An operation: the steps for one resource, within a deadline, and never with an id unaccounted for."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Container, Mapping, Sequence
from typing import Any, BinaryIO

from moorage.engine import retry
from moorage.engine.direct.batches import Batches
from moorage.engine.direct.changes import Ancestors, BlockingWriter, ParentFailed, Refused, Test
from moorage.engine.direct.waits import BlockingReader, Created, NotFound
from moorage.engine.parts import Parts
from moorage.engine.read.answerer import Freshness
from moorage.model import rows
from moorage.model.apis import CloudApi
from moorage.model.cloud import Identity
from moorage.model.kind import Kind, Row
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.snapshot import ById
from moorage.model.step import Action, Step
from moorage.plan import ownership
from moorage.plan.missing import SECOND_LOOK
from moorage.support.clock import Clock

_LAST_LOOK = 20.0  # seconds beyond an operation's end, to learn what its create has made


class Direct:
    """Starts operations and ends them. `Engine.direct` makes one."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._created = Created(parts.clock, parts.settings.read_grace)
        self._batches = Batches()
        self._second_looks = _SecondLooks(parts.clock)
        self._deadlines: list[asyncio.Timeout] = []
        self._stopped = False

    def operation(self, deleting: Container[str] = ()) -> "Operation":
        """Returns a new operation, to be used within `running`. `deleting` has the ids that the caller deletes next."""
        return Operation(self._parts, self._created, self._batches, self._second_looks, deleting)

    @contextlib.asynccontextmanager
    async def running(self, operation: "Operation", seconds: float) -> AsyncIterator[None]:
        """Limits the operation's time, and turns whatever the cloud does wrong into a `Halt`."""
        if self._stopped:
            raise Halt(Blocked(Reason.INTERRUPTED, "Interrupted before anything was sent."))
        self._deadlines.append(deadline := asyncio.timeout(seconds))
        try:
            async with deadline:
                yield
        except TimeoutError:
            raise Halt(self._out_of_time(operation, seconds)) from None
        except CloudError as error:
            raise Halt(retry.problem_of_read(error)) from None
        finally:
            self._deadlines.remove(deadline)
            await operation.finish()

    def stop(self) -> None:
        """Ends every operation as its deadline would, and refuses new ones."""
        self._stopped = True
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(self._parts.clock.monotonic())

    async def close(self) -> None:
        await self._parts.timeline.close()
        await self._parts.cloud.close()

    def _out_of_time(self, operation: "Operation", seconds: float) -> Blocked:
        if self._stopped:
            return Blocked(Reason.INTERRUPTED, f"Interrupted while waiting for {operation.waiting_for}.")
        message = f"Still waiting after {seconds:g} s for {operation.waiting_for}."
        return Blocked(Reason.TIMED_OUT, message, "Try again, or allow more time.")


class Operation(BlockingReader):
    """The reads and steps for one resource, with at most one create among them.

    Afterwards, however it ended, `creation` says what that create has made, or may have.
    """

    def __init__(
        self,
        parts: Parts,
        created: Created,
        batches: Batches,
        second_looks: "_SecondLooks",
        deleting: Container[str],
    ) -> None:
        super().__init__(parts, created)
        self._writer = BlockingWriter(self)
        self._batches = batches
        self._second_looks = second_looks
        self._deleting = deleting
        self.creation = self._writer.creation
        self.warnings: list[str] = []

    @property
    def wrote(self) -> bool:
        """Whether a write has been accepted, or may have been."""
        return self._writer.wrote

    @property
    def last_reply(self) -> Mapping[str, Any]:
        """The body of the reply to the last write that was accepted."""
        return self._writer.last_reply

    def now(self) -> float:
        return self.parts.clock.now()

    async def identity(self) -> Identity:
        return await self.retrying(self.parts.cloud.identity)

    async def token(self) -> tuple[str, Mapping[str, Any]]:
        """Returns the token in use, and all that Keystone says of it."""
        token = await self.retrying(self.parts.cloud.token)
        return token.headers.get("X-Auth-Token", ""), token.details

    async def endpoint(self, api: CloudApi) -> str:
        return await self.retrying(lambda: self.parts.cloud.endpoint(api))

    async def version(self, api: CloudApi) -> tuple[int, int]:
        """Returns the newest version of the service's API that both sides speak."""
        return (await self.features(api)).version

    async def download(self, url: str, headers: Mapping[str, str], file: BinaryIO) -> None:
        self.note_wait("a download to finish")
        await self.parts.cloud.download(url, headers, file)

    async def region(self, api: CloudApi) -> str:
        """Returns the region in use. Fails if none is configured, and the catalog has this service in several."""
        await self.endpoint(api)
        return (await self.identity()).region

    async def await_second_look(self, kind: Kind) -> None:
        """Waits until an absence is worth checking again. Raises `Halt` if the service shows nothing at all.

        A service can deny for a moment that anything exists, and the caller is about to forget the resource.
        """
        self.note_wait(f"a second look at the {kind.label}, which seems to be gone")
        await asyncio.sleep(self._second_looks.pause())
        if kind.api.hides_silently:
            now = self.parts.timeline.stamp()
            fresh = Freshness(lambda kind: now)
            await self.retrying(lambda: self.parts.observer.run(ownership.require_visibility, fresh))

    async def create(self, alternatives: Sequence[Step]) -> Row:
        """Sends the first step that the cloud can take, and returns the resource when it is at rest and healthy."""
        step = alternatives[0]
        await self._require_extension(step.kind)
        await self.creation.resume(step)
        if not self.creation.row:
            await self._apply_first(alternatives)
            if polls := step.kind.states.skipped_polls:
                await self.pause(
                    1, f"the {step.kind.label} to be built", polls * self.parts.settings.poll_interval
                )
        assert step.creates and self.creation.row
        return await self._await_result(step.creates, self.creation.row["id"], str(step.parent))

    async def update(self, alternatives: Sequence[Step]) -> None:
        """Sends the first step that the cloud can take, and returns when its resource is at rest and healthy."""
        step = await self._apply_first(alternatives)
        if step.action is Action.BATCH:
            await self._await_batch_result(step.kind, str(step.parent))
        elif not step.kind.states.immediate:
            await self._await_result(step.kind, str(step.id), str(step.parent))

    async def act(self, step: Step, result: Test, *, unseen: bool = False) -> Row:
        """Sends a step that the cloud would not take twice, unless its resource shows the `result` already.

        Returns the resource when it is at rest with that result. A service may accept an action and then undo it.
        `unseen` says that nothing shows the cloud at work on this one, so that only the result ends the wait.
        """
        await self._apply(step, result)
        kind, id, parent = step.kind, str(step.id), str(step.parent)
        if unseen:
            await self.read_when(lambda row: result(row) or rows.has_failed(kind, row), kind, id, parent)
        row = await self._await_result(kind, id, parent)
        if not result(row):
            raise NoEffect(step)
        return row

    async def start_again(self, step: Step) -> None:
        """Carries out the delete of what `create` has taken over, so that it can be created anew."""
        await self.remove(step)
        self.creation.forget()

    async def remove(self, step: Step) -> None:
        """Carries out a delete, or an update that takes something away. What is gone already counts as done."""
        try:
            await self._apply(step)
        except ParentFailed as parent:
            message = f"Could not {step}, because {parent.title} is in ERROR."
            if parent.id not in self._deleting:
                remedy = "Ask the cloud's operator to repair that, or delete or replace it in the same run."
                raise Halt(Blocked(Reason.IN_ERROR, message, remedy)) from None
            self.warnings.append(f"{message} That is deleted next, and takes its children along.")
        except Halt as halt:
            # A parent that has vanished has taken its children along.
            if halt.outcome.reason is not Reason.NOT_FOUND or not await self._is_gone(step):
                raise

    async def finish(self) -> None:
        """Awaits a write that has left, and takes a last look for a create that has had no answer."""
        await self._writer.close()
        if create := self.creation.unanswered:
            with contextlib.suppress(TimeoutError, CloudError, Halt):
                async with asyncio.timeout(_LAST_LOOK):
                    await self.creation.look_once_more(create.step)
        self.creation.close()

    async def _require_extension(self, kind: Kind) -> None:
        if kind.extension and kind.extension not in (await self.features(kind.api)).extensions:
            raise Halt(Blocked(Reason.UNSUPPORTED, kind.without_extension))

    async def _is_gone(self, step: Step) -> bool:
        return bool(step.id) and await self.read(step.kind, str(step.id), str(step.parent)) is None

    async def _apply_first(self, alternatives: Sequence[Step]) -> Step:
        for step in alternatives[:-1]:
            try:
                await self._apply(step)
                return step
            except Refused as refused:
                if self.creation.unanswered or not retry.policy(refused.error).try_alternative:
                    raise
        await self._apply(alternatives[-1])
        return alternatives[-1]

    async def _apply(self, step: Step, result: Test | None = None) -> None:
        await self.identity()
        ancestors = await Ancestors.of(self, step)
        lock = ancestors.lock
        lane = lock.id if lock else str(step.lane or step.id)
        queued = f"{f'{lock.kind.label} ' if lock else ''}{lane}, which is busy with an earlier change"
        if lock and step.kind.batch and step.action is Action.CREATE:
            self.note_wait(queued)
            await self._batches.join(self._writer, step, ancestors)
            if self.creation.row:
                return
        self.note_wait(queued)
        async with self.parts.lanes.enter(lane):
            if step.creates:
                await self._writer.create(step, ancestors)
            elif step.action is Action.DELETE:
                await self._writer.delete(step, ancestors)
            else:
                await self._writer.update(step, ancestors, result)

    async def _await_result(self, kind: Kind, id: str, parent: str) -> Row:
        """Returns the resource once the cloud has finished a write to it, or raises `Halt` if that has failed."""
        if kind.locks:
            await self.await_unlocked(ById(kind, id))
        row = await self.read_at_rest(kind, id, parent)
        if row is None:
            raise NotFound(kind, id)
        self.creation.seen(row)
        _require_health(kind, row)
        return row

    async def _await_batch_result(self, kind: Kind, parent_id: str) -> None:
        parent_kind = kind.parents[0].kind
        if parent := await self.read_at_rest(parent_kind, parent_id):
            _require_health(parent_kind, parent)
        for child in await self.find(kind, parent=parent_id):
            _require_health(kind, child)


class NoEffect(Halt):
    """The cloud has accepted a step, and has come to rest without its result."""

    def __init__(self, step: Step) -> None:
        service = step.kind.api.name
        message = f"{service} accepted the request to {step}, and then did not carry it out ({step.reason})."
        super().__init__(Blocked(Reason.IN_ERROR, message, f"Try again. The cause is in {service}'s logs."))


def _require_health(kind: Kind, row: Row) -> None:
    if rows.has_failed(kind, row):
        service, cause, status = kind.api.name, kind.states.cause(row), rows.status(row)
        message = f"{service} accepted the change and then failed it: {rows.title(kind, row)} is in ERROR"
        message += "" if status.upper() == "ERROR" else f" ({status})"
        if cause:
            raise Halt(Blocked(Reason.IN_ERROR, f"{message}: {cause}", "Remove the cause, and try again."))
        raise Halt(Blocked(Reason.IN_ERROR, f"{message}.", f"Try again. The cause is in {service}'s logs."))


class _SecondLooks:
    """Absences that are seen close together share one pause, so that 1,000 cost no more than one."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due = self._last = -math.inf

    def pause(self) -> float:
        """Notes an absence, and returns the seconds until the second look at it."""
        now = self._clock.monotonic()
        if now > self._last + SECOND_LOOK:
            self._due = now + SECOND_LOOK
        self._last = max(now, self._due)
        return max(0.0, self._due - now)
