"""Sends one step until the cloud takes it: which refusals are worth another try, and for how long."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.engine import outcomes, writes
from moorage.engine.direct import tree
from moorage.engine.direct.trail import PASSING, Doubt, Trail
from moorage.model.kind import Kind
from moorage.model.kinds.neutron import REMOVE_INTERFACE
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Halt
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step

_UNKNOWN_RESULTS = 6  # a service that answers every try with a 500 is not going to stop
_RELEASE = 120.0  # Nova and Octavia give up their ports some time after they have reported a deletion
_LAGGING = (Meaning.GONE, Meaning.HIDDEN, Meaning.NO_ROUTE)
_FINAL = 100  # more tries than `outcomes` gives any refusal the benefit of the doubt for


class Withdrawn(Exception):
    """The errand ended while its write was still queued."""


class Refused(Halt):
    def __init__(self, step: Step, error: CloudError) -> None:
        super().__init__(outcomes.of_step(step, error, _FINAL))
        self.meaning = error.meaning


async def send(step: Step, doubts: Sequence[tuple[Trail, Doubt | None]]) -> None:
    """Sends once, for these errands. The write runs on if they are interrupted, so that no id is lost."""
    trails = [trail for trail, _ in doubts]
    parts = trails[0].parts

    def guard() -> None:
        if any(trail.over for trail in trails):
            raise Withdrawn

    def may_have_effect() -> None:
        for trail, doubt in doubts:
            trail.wrote, trail.doubt = True, doubt or trail.doubt

    async def fly() -> None:
        try:
            row = await writes.send(parts.cloud, replace(step, kind=step.kind.whole), "direct", guard)
        except CloudError as error:
            if error.meaning is Meaning.UNKNOWN_RESULT:
                may_have_effect()
            raise
        may_have_effect()
        if row and step.action is Action.CREATE:
            trails[0].claim(step, row)

    flight = parts.timeline.spawn(fly())
    for trail in trails:
        trail.flight, trail.waiting = flight, f"the reply to the request to {step}"
    await asyncio.shield(flight)


class Tries:
    """The attempts at one step."""

    def __init__(self, trail: Trail, step: Step, above: dict[Kind, str]) -> None:
        self._trail = trail
        self._step = step
        self._above = above
        self._began = trail.parts.clock.monotonic()
        self._count = 0
        self._repaired = False
        self.unknown_results = 0

    async def ready(self) -> None:
        """Waits until Octavia would take the step. A pool or policy in ERROR is first written again, once."""
        while failed := await tree.failed_parent(self._trail, self._above):
            kind, row = failed
            if kind is LOAD_BALANCER or self._repaired:
                raise tree.Locked(kind, row)
            body = {"admin_state_up": row["admin_state_up"]}
            repair = Step(Action.UPDATE, kind, row["id"], "it is in ERROR", row["id"], body=body, repair=True)
            try:
                await send(repair, [(self._trail, None)])
                self._repaired = True
            except CloudError as error:
                await self.endure(error)

    async def endure(self, error: CloudError) -> None:
        """Returns when it is time for the next try, or raises if none can help."""
        self._count += 1
        self.unknown_results += error.meaning is Meaning.UNKNOWN_RESULT
        if not self._passing(error):
            raise Refused(self._step, error)
        waiting = f"the cloud to take the request to {self._step}; it last said: {error.detail}"
        await self._trail.pause(self._count, waiting, error.retry_after)

    def _passing(self, error: CloudError) -> bool:
        step, meaning = self._step, error.meaning
        if meaning is Meaning.UNKNOWN_RESULT:
            return self.unknown_results < _UNKNOWN_RESULTS
        if meaning is Meaning.IN_USE:
            waited = self._trail.parts.clock.monotonic() - self._began
            removing = step.action is Action.DELETE or step.verb == REMOVE_INTERFACE
            return removing and step.kind.api.frees_late and waited < _RELEASE
        if meaning in _LAGGING:
            named = (step.id, step.parent, *(step.body.values() if isinstance(step.body, dict) else ()))
            return any(isinstance(value, str) and self._trail.fresh(value) for value in named)
        return meaning in (*PASSING, Meaning.BUSY, Meaning.STALE)
