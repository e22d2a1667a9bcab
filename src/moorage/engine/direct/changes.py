"""Carries a create, an update or a delete through to its end. The caller holds the step's lane."""

from msgspec.structs import replace

from moorage.engine.direct import keys, tree
from moorage.engine.direct.sending import Refused, Tries, send
from moorage.engine.direct.trail import Doubt, Trail, absent
from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import REMOVE_INTERFACE
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER, POOL
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.rows import State
from moorage.model.step import Action, Step
from moorage.plan.compare import covers

_DELETES = 3  # that Octavia accepts and then fails

Above = dict[Kind, str]


async def create(trail: Trail, step: Step, above: Above) -> None:
    """Ends with `trail.made`. Only a create that the cloud would refuse to repeat is ever sent twice."""
    tries = Tries(trail, step, above)
    while not trail.made:
        await tries.ready()
        found = await keys.holders(trail, step)
        keys.adopt(trail, found)
        if trail.made:
            break
        doubt = trail.doubt or Doubt(step, frozenset(row["id"] for row in found))
        sent = trail.parts.clock.now()
        try:
            await send(step, [(trail, doubt)])
            if not await keys.recover(trail):  # the reply to a router interface holds no resource
                raise CloudError(Meaning.UNKNOWN_RESULT, step.kind.api, "the reply names no resource")
        except CloudError as error:
            if trail.doubt and not keys.natural_key(step):
                await keys.await_candidates(trail, step, sent)
                raise Refused(step, error) from None
            if error.meaning is Meaning.DUPLICATE:
                await _collided(trail, step, error, found)
            else:
                await tries.endure(error)
    if above:
        await tree.at_rest(trail, above[LOAD_BALANCER])


async def _collided(trail: Trail, step: Step, error: CloudError, found: list[Row]) -> None:
    """After a try with an unknown result, the duplicate is most likely that try's own resource."""
    clock, attempt = trail.parts.clock, 0
    until = clock.monotonic() + trail.parts.settings.read_grace
    while trail.doubt and not found and clock.monotonic() < until:
        if await keys.recover(trail):
            return
        attempt += 1
        await trail.pause(attempt, f"the {step.kind.label} to show up, as its create got no answer")
    trail.doubt = None
    trail.candidates = [row for row in found if not trail.claimed(step, row)]
    raise Refused(step, error)


async def update(trail: Trail, step: Step, above: Above) -> None:
    tries = Tries(trail, step, above)
    while True:
        await tries.ready()
        # A repeat does no harm, but costs Octavia a cycle.
        if above and (tries.unknown_results or step.action is Action.BATCH) and await _shown(trail, step):
            return
        try:
            await send(step, [(trail, None)])
            break
        except CloudError as error:
            if error.meaning is Meaning.GONE and step.verb == REMOVE_INTERFACE:
                return
            await tries.endure(error)
    if above:
        await tree.at_rest(trail, above[LOAD_BALANCER])


async def _shown(trail: Trail, step: Step) -> bool:
    if step.action is Action.BATCH:
        held = await trail.find(MEMBER, parent=str(step.parent))
    else:
        held = [await trail.need(step.kind, str(step.id), str(step.parent))]
    healthy = all(rows.state(step.kind, row) is State.SETTLED for row in held)
    if step.action is Action.BATCH:
        return healthy and covers(step.body, held)
    return healthy and all(held[0].get(name) == value for name, value in step.body.items())


async def check_members(trail: Trail, pool: str) -> None:
    if row := await tree.rested(trail, POOL, pool):
        tree.check_health(POOL, row)
    for member in await trail.find(MEMBER, parent=pool):
        tree.check_health(MEMBER, member)


async def settled(trail: Trail, kind: Kind, id: str, parent: str) -> Row:
    """The resource as it reads after a write, which is an error if the write has failed."""
    if kind is LOAD_BALANCER:
        await tree.at_rest(trail, id)
    row = await tree.rested(trail, kind, id, parent)
    if row is None:
        raise absent(kind, id)
    if trail.made and trail.made["id"] == id:
        trail.made = row
    tree.check_health(kind, row)
    return row


async def delete(trail: Trail, step: Step, above: Above) -> None:
    """Ends when the service confirms the absence, which no 5xx does."""
    id, parent = str(step.id), str(step.parent)
    trail.claims.pop(id, None)  # from here on, missing means gone
    tries, accepted = Tries(trail, step, above), 0
    while True:
        if above:
            balancer = await tree.at_rest(trail, above[LOAD_BALANCER])
            row = balancer and await tree.rested(trail, step.kind, id, parent, balancer)
            if not row:
                return
            if accepted == _DELETES:
                message = f"Octavia has failed {accepted} times to delete {rows.title(step.kind, row)}."
                raise Halt(Blocked(Reason.IN_ERROR, message, "Ask the cloud's operator to repair it."))
            if step.kind is not LOAD_BALANCER:
                await tries.ready()
            elif rows.state(LOAD_BALANCER, row) is State.FAILED:
                # Its children cannot go in any other way. A healthy one keeps those that are not ours.
                step = replace(step, query=(("cascade", "true"),))
        try:
            await send(step, [(trail, None)])
            accepted += 1
        except CloudError as error:
            await tries.endure(error)
        if accepted and not above:
            return
