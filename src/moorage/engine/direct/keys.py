"""Finds what a create has made when its reply does not say: by natural key, or else as a list of candidates."""

import ipaddress
from typing import Any

from moorage.engine.direct.trail import Trail
from moorage.model import networking, rows
from moorage.model.kind import Row
from moorage.model.kinds.neutron import (
    ADD_INTERFACE,
    INTERFACE_OWNERS,
    PORT,
    SECURITY_GROUP_RULE,
)
from moorage.model.kinds.octavia import LISTENER, POOL
from moorage.model.step import Action, Step

_ADDRESSES = ("address", "ip_address", "vip_address", "floating_ip_address", "fixed_ip_address")
_CLOCK_SKEW = 60.0


def creates(step: Step) -> bool:
    return step.action is Action.CREATE or step.verb == ADD_INTERFACE


def natural_key(step: Step) -> dict[str, Any]:
    """The values of which the cloud refuses a second set. Empty if a repeat would make a twin."""
    kind, body = step.kind, step.body
    if step.verb:
        return {"device_id": step.id}
    for key in filter(None, (kind.natural_key, *kind.alternative_keys)):
        if all(body.get(name) for name in key.fields) and key.applies(body):
            return {name: body[name] for name in (*key.fields, *key.optional) if name in body}
    return {}


async def holders(trail: Trail, step: Step) -> list[Row]:
    """What has this create's natural key now."""
    key = natural_key(step)
    if not key:
        return []
    if step.kind is POOL:
        default = (await trail.need(LISTENER, key["listener_id"])).get("default_pool_id")
        return [row] if default and (row := await trail.read(POOL, default)) else []
    found = await trail.find(PORT if step.verb else step.kind, _filters(step, key), str(step.parent))
    return [row for row in found if holds(step, row)]


def holds(step: Step, row: Row) -> bool:
    body = step.body
    if step.verb:
        subnets = [each["subnet_id"] for each in row["fixed_ips"]]
        asked_for = row["id"] == body.get("port_id") or body.get("subnet_id") in subnets
        return asked_for and row["device_owner"] in INTERFACE_OWNERS
    if step.kind is SECURITY_GROUP_RULE:
        return networking.rule_content(body) == networking.rule_content(row)
    if step.kind is PORT and not _addresses(body) <= _addresses(row):
        return False
    return _agrees(natural_key(step), row)


async def recover(trail: Trail) -> bool:
    """Takes as ours what has the natural key now, and did not have it before we sent."""
    if trail.doubt:
        adopt(trail, await holders(trail, trail.doubt.step))
    return trail.made is not None


def adopt(trail: Trail, found: list[Row]) -> None:
    for row in found:
        doubt = trail.doubt
        if doubt and row["id"] not in doubt.before and not trail.claimed(doubt.step, row):
            trail.claim(doubt.step, row)


async def candidates(trail: Trail, step: Step) -> list[Row]:
    """All that looks like what the create asked for, newest first. Looking alike proves nothing."""
    described = step.kind.whole.fields
    plain: Row = {
        name: value
        for name, value in step.body.items()
        if name in described and isinstance(value, str | int) and name not in step.kind.shifting
    }
    filters = _filters(step, plain)
    if "project_id" in described and not (step.parent or filters.keys() - {"name"}):
        filters["project_id"] = plain.get("project_id") or (await trail.parts.cloud.identity()).project_id
    alike = [
        row
        for row in await trail.find(step.kind, filters, str(step.parent))
        if _agrees({name: plain[name] for name in plain if name in row}, row) and not trail.claimed(step, row)
    ]
    return sorted(alike, key=rows.seniority, reverse=True)


async def await_candidates(trail: Trail, step: Step, sent: float) -> None:
    """Gives a create that may still be on its way the time to show up."""
    clock = trail.parts.clock
    until, attempt = clock.monotonic() + trail.parts.settings.late_arrival, 0
    while clock.monotonic() < until:
        if any(rows.created(row) > sent - _CLOCK_SKEW for row in await candidates(trail, step)):
            return
        attempt += 1
        await trail.pause(attempt, f"the {step.kind.label} to show up, as its create got no answer")


def _filters(step: Step, values: dict[str, Any]) -> dict[str, str]:
    return {name: value for name, value in values.items() if name in step.kind.api.filters and value}


def _agrees(values: dict[str, Any], row: Row) -> bool:
    return all(_normal(name, value) == _normal(name, row.get(name)) for name, value in values.items())


def _addresses(port: Row) -> set[Any]:
    return {_normal("ip_address", each.get("ip_address")) for each in port.get("fixed_ips", ())} - {None}


def _normal(name: str, value: Any) -> Any:
    if not value:
        return None
    if name == "cidr":
        return networking.network(value)
    if name in _ADDRESSES:
        try:
            return ipaddress.ip_address(value)
        except ValueError:
            return value
    return value.lower() if name == "mac_address" else value
