"""Members that are created at about the same time go into their pool together, in one cycle.

The batch is only a short cut. Whoever it leaves without a member goes on alone, and so meets its own refusal.

Deletes are never merged. That takes the pool's whole list, and Octavia has no compare-and-swap: a member that
somebody added after our read, or before a delayed request arrives, would be deleted with ours.
"""

import asyncio
import contextlib

from moorage.engine.direct import keys, tree
from moorage.engine.direct.sending import Tries, Withdrawn, send
from moorage.engine.direct.trail import Doubt, Trail
from moorage.model.apis import OCTAVIA
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER
from moorage.model.outcome import Halt
from moorage.model.refusal import CloudError
from moorage.model.step import Action, Step

_ADDITIVE_SINCE = (2, 11)  # an older Octavia ignores the flag, and would delete every other member
_QUIET = 0.5  # a batch leaves when nobody has joined it for this long
_ROUNDS = 10  # or after so many such waits


class _Batch:
    def __init__(self) -> None:
        self.steps: dict[Trail, Step] = {}
        self.task: asyncio.Task[None]


class Batches:
    def __init__(self) -> None:
        self._open: dict[str, _Batch] = {}

    async def join(self, trail: Trail, step: Step, above: dict[Kind, str]) -> None:
        """Sets `trail.made`, if a batch could make the member."""
        features = await trail.patiently(lambda: trail.parts.cloud.features(OCTAVIA))
        if features.version < _ADDITIVE_SINCE:
            return
        pool = str(step.parent)
        batch = self._open.get(pool)
        if batch is None:
            batch = self._open[pool] = _Batch()
            own = Trail(trail.parts, trail.claims)
            batch.task = trail.parts.timeline.spawn(self._serve(own, pool, batch, above))
        batch.steps[trail] = step
        try:
            await asyncio.shield(batch.task)
        finally:
            del batch.steps[trail]
            if not batch.steps:
                self._close(pool, batch)
                batch.task.cancel()

    def _close(self, pool: str, batch: _Batch) -> None:
        if self._open.get(pool) is batch:
            del self._open[pool]

    async def _serve(self, own: Trail, pool: str, batch: _Batch, above: dict[Kind, str]) -> None:
        try:
            async with own.parts.lanes.enter(above[LOAD_BALANCER]):
                await tree.at_rest(own, above[LOAD_BALANCER])
                for _ in range(_ROUNDS):
                    before = len(batch.steps)
                    await asyncio.sleep(_QUIET)
                    if len(batch.steps) == before:
                        break
                self._close(pool, batch)
                if len(batch.steps) > 1:
                    await _add(own, pool, batch.steps, above)
        except (Halt, CloudError):
            pass
        finally:
            self._close(pool, batch)


async def _add(own: Trail, pool: str, steps: dict[Trail, Step], above: dict[Kind, str]) -> None:
    def batch_of(bodies: list[Row]) -> Step:
        query = (("additive_only", "true"),)
        return Step(Action.BATCH, MEMBER, f"pool {pool}", "new members", "", pool, bodies, query=query)

    async def collect() -> list[Row]:
        held = await own.find(MEMBER, parent=pool)
        for trail, step in steps.items():
            keys.adopt(trail, [row for row in held if keys.holds(step, row)])
        return held

    tries = Tries(own, batch_of([]), above)
    while True:
        await tries.ready()
        taken, new = await collect(), {}
        for trail, step in steps.items():
            # A batch would take over a member that exists, and one that is listed twice freezes some drivers.
            if not trail.made and not any(keys.holds(step, row) for row in taken):
                new[trail] = step
                taken.append(step.body)
        if len(new) < 2:
            return
        try:
            with contextlib.suppress(Withdrawn):
                doubts = [(trail, Doubt(step, frozenset())) for trail, step in new.items()]
                await send(batch_of([step.body for step in new.values()]), doubts)
                break
        except CloudError as error:
            await tries.endure(error)
    for trail in new:
        trail.waiting = f"load balancer {above[LOAD_BALANCER]} to finish adding the member"
    await tree.at_rest(own, above[LOAD_BALANCER])
    await collect()
