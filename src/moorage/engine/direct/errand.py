"""One caller's steps for one resource, each through its lane."""

import asyncio
from collections.abc import Sequence

from moorage.engine.direct import changes, keys, tree
from moorage.engine.direct.absences import SecondLooks
from moorage.engine.direct.members import Batches
from moorage.engine.direct.sending import Refused
from moorage.engine.direct.trail import Trail
from moorage.engine.parts import Parts
from moorage.model.apis import NEUTRON
from moorage.model.cloud import Identity
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER
from moorage.model.outcome import Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import Meaning
from moorage.model.step import Action, Step
from moorage.plan import ownership


class Errand(Trail):
    """The steps for one resource, with at most one create among them. Use it within `Direct.running`.

    Afterwards, however it ended, `made` is the resource that it created. If `doubt` is set instead, it may have
    created one of `candidates`; otherwise those are what its create collided with.
    """

    def __init__(
        self, parts: Parts, claims: dict[str, float], batches: Batches, second_looks: SecondLooks
    ) -> None:
        super().__init__(parts, claims)
        self._batches = batches
        self._second_looks = second_looks

    async def identity(self) -> Identity:
        return await self.patiently(self.parts.cloud.identity)

    async def region(self) -> str:
        """Fails if none is configured and the catalog has several."""
        await self.patiently(lambda: self.parts.cloud.endpoint(NEUTRON))
        return (await self.identity()).region

    async def await_second_look(self, kind: Kind) -> None:
        """Waits until an absence is worth checking again. Raises `Halt` if Neutron shows nothing at all.

        A service can deny for a moment that anything exists, and the caller is about to forget the resource.
        """
        self.waiting = f"a second look at the {kind.label}, which seems to be gone"
        await asyncio.sleep(self._second_looks.pause())
        if kind.api.hides_silently:
            floor = self.parts.timeline.stamp()
            await self.patiently(lambda: self.parts.observer.run(ownership.require_sight, lambda _: floor))

    async def create(self, alternatives: Sequence[Step]) -> Row:
        """The first step for which the cloud has room. Returns the resource when it is at rest and healthy."""
        step = await self._first(alternatives)
        assert self.made
        return await changes.settled(
            self, PORT if step.verb else step.kind, self.made["id"], str(step.parent)
        )

    async def update(self, alternatives: Sequence[Step]) -> None:
        step = await self._first(alternatives)
        if step.action is Action.BATCH:
            await changes.check_members(self, str(step.parent))
        elif tree.in_tree(step.kind):
            await changes.settled(self, step.kind, str(step.id), str(step.parent))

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
            if halt.outcome.reason != Reason.NOT_FOUND or not await self._gone(step):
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
                await changes.create(self, step, above)
            else:
                await (changes.delete if step.action is Action.DELETE else changes.update)(self, step, above)

    def _queue(self, above: dict[Kind, str], lane: str) -> None:
        self.waiting = f"{'load balancer ' if above else ''}{lane}, which is busy with an earlier change"
