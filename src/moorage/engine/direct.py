"""The engine for a caller that plans for itself, as Terraform does: it hands in Steps, and gets rows back.

Its resources carry no marks and have no ledger. What makes a create safe here is its natural key, and what
keeps one from leaking is that the caller learns every id, however the errand ends.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from moorage.engine import direct_keys as keys
from moorage.engine import direct_tree as tree
from moorage.engine import direct_writes as writes
from moorage.engine import outcomes
from moorage.engine.direct_members import Batches
from moorage.engine.direct_sending import Refused
from moorage.engine.direct_trail import Trail
from moorage.engine.parts import Parts
from moorage.model.cloud import Identity
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER
from moorage.model.outcome import Blocked, Halt
from moorage.model.refusal import CloudError, Meaning, Service
from moorage.model.step import Action, Step

_LAST_LOOK = 20.0  # seconds beyond an errand's end, to learn what its create has made


class Errand(Trail):
    """The steps for one resource, with at most one create among them. Use it within `Direct.running`.

    Afterwards, however it ended, `made` is the resource that it created. If `doubt` is set instead, it may have
    created one of `candidates`; otherwise those are what its create collided with.
    """

    def __init__(self, parts: Parts, claims: dict[str, float], batches: Batches) -> None:
        super().__init__(parts, claims)
        self._batches = batches

    async def identity(self) -> Identity:
        return await self.patiently(self.parts.cloud.identity)

    async def region(self) -> str:
        """Fails if none is configured and the catalog has several."""
        await self.patiently(lambda: self.parts.cloud.endpoint(Service.NETWORK))
        return (await self.identity()).region

    async def create(self, alternatives: Sequence[Step]) -> Row:
        """The first step for which the cloud has room. Returns the resource when it is at rest and healthy."""
        step = await self._first(alternatives)
        assert self.made
        return await writes.settled(self, PORT if step.verb else step.kind, self.made["id"], str(step.parent))

    async def update(self, alternatives: Sequence[Step]) -> None:
        step = await self._first(alternatives)
        if step.action is Action.BATCH:
            await writes.check_members(self, str(step.parent))
        elif tree.in_tree(step.kind):
            await writes.settled(self, step.kind, str(step.id), str(step.parent))

    async def remove(self, step: Step) -> None:
        """A delete, or an update that takes something away. What Octavia has locked in is left, with a warning."""
        try:
            await self._apply(step)
        except tree.Locked as locked:
            self.warnings.append(
                f"Could not {step}, because {locked.parent} is in ERROR. It goes when that is deleted, "
                "and stays if that is repaired."
            )
        except Halt as halt:
            if halt.outcome.reason != "NotFound" or not await self._gone(step):
                raise

    async def _gone(self, step: Step) -> bool:
        """A parent that has vanished has taken its children along."""
        return bool(step.id) and await self.read(step.kind, str(step.id), str(step.parent)) is None

    async def _first(self, alternatives: Sequence[Step]) -> Step:
        for step in alternatives[:-1]:
            try:
                await self._apply(step)
                return step
            except Refused as refused:
                if refused.meaning is not Meaning.QUOTA or self.doubt:
                    raise
        await self._apply(alternatives[-1])
        return alternatives[-1]

    async def _apply(self, step: Step) -> None:
        await self.identity()
        above = await tree.ancestors(self, step)
        lane = above.get(LOAD_BALANCER) or str(step.lane or step.id)
        if step.kind is MEMBER and step.action is Action.CREATE:
            self._queue(above, lane)
            await self._batches.join(self, step, above)
            if self.made:
                return
        self._queue(above, lane)
        async with self.parts.lanes.enter(lane):
            if keys.creates(step):
                await writes.create(self, step, above)
            else:
                await (writes.delete if step.action is Action.DELETE else writes.update)(self, step, above)

    def _queue(self, above: dict[Kind, str], lane: str) -> None:
        self.waiting = f"{'load balancer ' if above else ''}{lane}, which is busy with an earlier change"


class Direct:
    """One for each credential and region."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._claims: dict[str, float] = {}
        self._batches = Batches()
        self._deadlines: set[asyncio.Timeout] = set()
        self._stopped = False

    def errand(self) -> Errand:
        return Errand(self._parts, self._claims, self._batches)

    @contextlib.asynccontextmanager
    async def running(self, errand: Errand, seconds: float) -> AsyncIterator[None]:
        """Limits the errand's time, and turns whatever the cloud does wrong into a `Halt`."""
        if self._stopped:
            raise Halt(Blocked("Interrupted", "Interrupted before anything was sent."))
        deadline = asyncio.timeout(seconds)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                yield
        except TimeoutError:
            if self._stopped:
                raise Halt(
                    Blocked("Interrupted", f"Interrupted while waiting for {errand.waiting}.")
                ) from None
            message = f"Still waiting after {seconds:g} s for {errand.waiting}."
            raise Halt(Blocked("TimedOut", message, "Try again, or allow more time.")) from None
        except CloudError as error:
            raise Halt(outcomes.of_read(error)) from None
        finally:
            self._deadlines.discard(deadline)
            await self._wind_up(errand)

    def stop(self) -> None:
        """Ends every errand as its deadline would, and refuses new ones."""
        self._stopped = True
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(self._parts.clock.monotonic())

    async def close(self) -> None:
        await self._parts.timeline.close()
        await self._parts.cloud.close()

    async def _wind_up(self, errand: Errand) -> None:
        errand.over = True
        if errand.flight:
            await asyncio.gather(asyncio.shield(errand.flight), return_exceptions=True)
        if errand.doubt:
            step = errand.doubt.step
            with contextlib.suppress(TimeoutError, CloudError, Halt):
                async with asyncio.timeout(_LAST_LOOK):
                    if keys.natural_key(step):
                        await keys.recover(errand)
                    else:
                        errand.candidates = await keys.candidates(errand, step)
