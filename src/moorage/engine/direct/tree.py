"""A load balancer's lock: which one a step needs, when it is free, and when waiting for it is in vain."""

import asyncio

from moorage.engine.direct.trail import PASSING, Trail, absent, present
from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import L7_POLICY, LOAD_BALANCER, POOL
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.rows import State
from moorage.model.snapshot import ById, Missing
from moorage.model.step import Step


class Locked(Halt):
    """A parent is in ERROR, and Octavia refuses every write below it with the words that it has for busy."""

    def __init__(self, kind: Kind, row: Row) -> None:
        self.parent = rows.title(kind, row)
        remedy = "Replace it, or ask the cloud's operator to repair it."
        super().__init__(
            Blocked(Reason.IN_ERROR, f"The {self.parent} is in ERROR, and takes no changes.", remedy)
        )


def in_tree(kind: Kind) -> bool:
    return kind.lock is not None


async def ancestors(trail: Trail, step: Step) -> dict[Kind, str]:
    """The ids of all that the step's resource hangs from. A load balancer counts as its own."""
    kind = step.kind
    found: dict[Kind, str] = {}
    if kind is LOAD_BALANCER and step.id:
        return {kind: str(step.id)}
    while kind.parents:
        if kind is step.kind and step.parent:
            above, id = kind.parents[0].kind, str(step.parent)
        else:
            id = found.get(kind) or str(step.id)
            row = await trail.need(kind, id) if id else step.body
            above, id = next((each.kind, row[each.field]) for each in kind.parents if row.get(each.field))
        kind, found[above] = above, id
    return found


async def at_rest(trail: Trail, id: str) -> Row | None:
    """The load balancer once Octavia has finished with it, or None if it is gone. Only a deadline ends this."""
    parts, what = trail.parts, ById(LOAD_BALANCER, id)
    since, failures = parts.timeline.stamp(), 0
    while True:
        answer = (await parts.observer.table(LOAD_BALANCER).read(what, since)).value
        if isinstance(answer, dict) and rows.moving(LOAD_BALANCER, answer):
            trail.waiting = f"{rows.title(LOAD_BALANCER, answer)}, which is {rows.status(answer)}"
            since, failures = await _watch(trail, what), 0
            continue
        failures += 1
        if isinstance(answer, CloudError):
            if answer.meaning not in PASSING:
                raise answer
            await trail.pause(failures, f"the cloud to answer ({answer.detail})", answer.retry_after)
        elif isinstance(answer, Missing) and trail.fresh(id):
            await trail.pause(failures, f"the new load balancer {id} to show up")
        else:
            return present(LOAD_BALANCER, id, answer)
        since = parts.timeline.stamp()


async def _watch(trail: Trail, what: ById) -> float:
    woken: asyncio.Queue[float] = asyncio.Queue()
    trail.parts.poller.watch(what, woken.put_nowait)
    try:
        return await woken.get()
    finally:
        trail.parts.poller.unwatch(what, woken.put_nowait)


async def rested(
    trail: Trail, kind: Kind, id: str, parent: str = "", balancer: Row | None = None
) -> Row | None:
    """A resource that is no longer pending. OVN reports a load balancer ACTIVE before its children are.

    Given its `balancer`, this does not wait for a listener that OVN has forgotten.
    """
    attempt = 0
    while (row := await trail.read(kind, id, parent)) and rows.moving(kind, row):
        if balancer and rows.forgotten(kind, row, balancer):
            break
        attempt += 1
        await trail.pause(attempt, f"{rows.title(kind, row)}, which is {rows.status(row)}")
    return row


async def failed_parent(trail: Trail, above: dict[Kind, str]) -> tuple[Kind, Row] | None:
    """Waits for the lock. Returns the load balancer, pool or policy that is in ERROR and so will never give it."""
    for kind in (LOAD_BALANCER, POOL, L7_POLICY):
        if id := above.get(kind):
            row = await (at_rest(trail, id) if kind is LOAD_BALANCER else rested(trail, kind, id))
            if row is None:
                raise absent(kind, id)
            if rows.state(kind, row) is State.FAILED:
                return kind, row
    return None


def check_health(kind: Kind, row: Row) -> None:
    if rows.state(kind, row) is State.FAILED:
        message = f"Octavia accepted the change and then failed it: {rows.title(kind, row)} is in ERROR."
        raise Halt(
            Blocked(Reason.IN_ERROR, message, "Try again. The cause is in the log of Octavia's worker.")
        )
