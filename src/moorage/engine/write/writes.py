"""Steps as calls. Each is sent once, and logged with its owner, its reason and the cloud's request id."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from moorage.clients.openstack.cloud import Cloud, Reply
from moorage.engine.read import reads
from moorage.model import rows
from moorage.model.kind import Row
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step
from moorage.plan.compare import covers

log = logging.getLogger("moorage.engine.writes")  # users filter their logs by this name

Guard = Callable[[], None]

_RACES = 5  # lost to other writers of one list, before the step is given back
_METHODS = {Action.CREATE: "POST", Action.UPDATE: "PUT", Action.BATCH: "PUT", Action.DELETE: "DELETE"}


class Sent(NamedTuple):
    """The result of a step that was not refused."""

    row: Row | None = None  # the resource, if the reply holds it
    not_found: bool = False  # there was nothing to remove, says the cloud


async def send(cloud: Cloud, step: Step, owner: str, guard: Guard | None = None) -> Sent:
    """Sends the step, or raises its refusal. Removing what is not found counts as done."""
    assert not step.waits_for(), step
    about = {"owner": owner, "reason": step.reason}
    try:
        if step.action in (Action.ATTACH, Action.DETACH):
            reply = await _edit_list(cloud, step, guard)
        else:
            reply = await _call(cloud, step, guard)
    except CloudError as error:
        if error.meaning is Meaning.GONE and step.action in (Action.DELETE, Action.DETACH):
            log.info("No need to %s: it is gone", step, extra={**about, "request_id": error.request_id})
            return Sent(not_found=True)
        log.warning("Could not %s: %s", step, error, extra={**about, "request_id": error.request_id})
        raise
    raw = reply.body.get(step.kind.singular) if step.kind.singular else reply.body
    row = rows.trim(step.kind, raw) if isinstance(raw, dict) and raw else None
    made = {"id": row["id"]} if row and step.action is Action.CREATE else {}
    log.info("Sent: %s", step, extra={**about, **made, "request_id": reply.request_id})
    return Sent(row)


async def _path(cloud: Cloud, step: Step) -> tuple[str, ...]:
    path = await reads.collection(cloud, step.kind, str(step.parent))
    if step.action in (Action.CREATE, Action.BATCH):
        return path
    return (*path, str(step.id), step.verb) if step.verb else (*path, str(step.id))


async def _call(cloud: Cloud, step: Step, guard: Guard | None) -> Reply:
    return await cloud.write(
        step.kind.api,
        _METHODS[step.action],
        await _path(cloud, step),
        _envelope(step),
        query=dict(step.query) or None,
        if_match=step.revision,
        guard=guard,
    )


def _envelope(step: Step) -> Any:
    kind, body = step.kind, step.body
    if isinstance(body, list):
        return {kind.plural: body}
    if body is None or step.verb or not kind.singular:
        return body
    beside = {name: value for name, value in body.items() if name in kind.unwrapped}
    return {kind.singular: {name: value for name, value in body.items() if name not in beside}, **beside}


async def _edit_list(cloud: Cloud, step: Step, guard: Guard | None) -> Reply:
    """Adds or removes our entries in a list that others write too, without ever undoing a write of theirs."""
    kind, path, adding = step.kind, await _path(cloud, step), step.action is Action.ATTACH
    for name, verbs in kind.list_verbs.items():
        if name in step.body and verbs.extension in (await cloud.features(kind.api)).extensions:
            verb = verbs.add if adding else verbs.remove
            return await cloud.write(kind.api, "PUT", (*path, verb), {kind.singular: step.body}, guard=guard)

    races = 0
    while True:
        actual = reads.unwrapped(kind, await cloud.get(kind.api, path))
        lists = {
            name: _edited(actual.get(name) or [], entries, adding) for name, entries in step.body.items()
        }
        if all(entries == (actual.get(name) or []) for name, entries in lists.items()):
            return Reply({kind.singular: actual})
        try:
            body, revision = {kind.singular: lists}, actual.get("revision_number")
            return await cloud.write(kind.api, "PUT", path, body, if_match=revision, guard=guard)
        except CloudError as error:
            races += 1
            if error.meaning is not Meaning.STALE or races == _RACES:
                raise


def _edited(actual: list[Any], entries: list[Any], adding: bool) -> list[Any]:
    if adding:
        return actual + [entry for entry in entries if not any(covers(entry, other) for other in actual)]
    return [other for other in actual if not any(covers(entry, other) for entry in entries)]
