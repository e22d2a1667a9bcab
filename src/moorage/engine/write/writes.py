"""Steps as calls. Each is sent once, and logged with its owner, its reason and the cloud's request id."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from moorage.clients.openstack.cloud import Cloud, Reply
from moorage.engine.read import reads
from moorage.model import rows
from moorage.model.kind import Form, Row
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Content, Step
from moorage.plan.compare import covers

log = logging.getLogger("moorage.engine.writes")  # users filter their logs by this name

Guard = Callable[[], None]

_RACES = 5  # lost to other writers of one list, before the step is given back


class Sent(NamedTuple):
    """The result of a step that was not refused."""

    row: Row | None = None  # the resource, if the reply holds it
    not_found: bool = False  # there was nothing to remove, says the cloud
    reply: Mapping[str, Any] = {}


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
    raw = _resource(step, reply.body)
    row = rows.trim(step.kind, raw) if isinstance(raw, dict) and raw else None
    made = {"id": row["id"]} if row and step.action is Action.CREATE else {}
    log.info("Sent: %s", step, extra={**about, **made, "request_id": reply.request_id})
    return Sent(row, reply=reply.body)


def _resource(step: Step, reply: dict[str, Any]) -> object:
    kind = step.kind
    if kind.bulk_only and step.action is Action.CREATE:
        return next(iter(reply.get(kind.plural) or ()), None)
    return reply.get(kind.singular) if kind.singular else reply


async def _path(cloud: Cloud, step: Step) -> tuple[str, ...]:
    kind = step.kind
    path = await reads.collection(cloud, kind, str(step.parent), create=step.action is Action.CREATE)
    if step.action is Action.CREATE and kind.form is Form.HEADERS:
        return (*path, step.body[kind.id_field])
    if step.action in (Action.CREATE, Action.BATCH) or (kind.single and not step.id):
        return path
    if step.verb:
        return (*(step.call.collection or path), str(step.id), step.call.path or step.verb)
    return (*path, str(step.id))


def _method(step: Step) -> str:
    kind = step.kind
    match step.action:
        case Action.CREATE:
            return "PUT" if kind.form is Form.HEADERS else "POST"
        case Action.DELETE:
            return "DELETE"
        case _:
            return step.call.method if step.verb else kind.update_method or kind.api.update_method


async def _call(cloud: Cloud, step: Step, guard: Guard | None) -> Reply:
    return await cloud.write(
        step.kind.api,
        _method(step),
        await _path(cloud, step),
        _envelope(step),
        query=dict(step.query) or None,
        if_match=step.revision,
        guard=guard,
        options=step.kind.options,
    )


def _envelope(step: Step) -> Any:
    kind, body = step.kind, step.body
    if isinstance(body, list):
        return {kind.plural: body}
    if not isinstance(body, dict) or step.verb:
        return body
    if kind.form is Form.HEADERS:
        return Content(headers={name: value or "" for name, value in body.items() if name != kind.id_field})
    if kind.bulk_only and step.action is Action.CREATE:
        return {kind.plural: [body]}
    if kind.unwrapped_body or not kind.singular:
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
