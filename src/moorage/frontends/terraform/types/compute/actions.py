"""Changes to a server that Nova takes as actions: its power, its size, its image and its security groups."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform.patterns import differences
from moorage.model.kind import Row
from moorage.model.kinds import neutron, nova
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

USUAL = (2, 46)  # the last microversion in which a server names its flavor by id
SERVER = nova.SERVER.using(microversion=USUAL)

_ENTER = {"shutoff": "os-stop", "paused": "pause", "shelved_offloaded": "shelve"}
_LEAVE = {"shutoff": "os-start", "paused": "unpause", "shelved_offloaded": "unshelve", "suspended": "resume"}
POWER_STATES = ("active", *_ENTER)


def power_state(text: str) -> str:
    """Returns a status as the attribute has it. How soon a shelved server is offloaded is the cloud's choice."""
    return "shelved_offloaded" if text.lower() == "shelved" else text.lower()


def can_be_set(status: str) -> bool:
    """Says whether a server in this status can be given a power state. Others pass, or need a person."""
    return power_state(status) in ("active", *_LEAVE)


def action(server: Row, name: str, arguments: Any = None) -> Step:
    return Step(
        Action.UPDATE, SERVER, server["id"], name, server["id"], body={name: arguments}, verb=nova.ACTION
    )


async def set_power(cloud: Operation, server: Row, wanted: str) -> Row:
    """Returns the server once it has this power state. The way between two others may lead through `active`."""

    async def reach(state: str, name: str) -> Row:
        return await cloud.act(action(server, name), lambda row: power_state(row["status"]) == state)

    wanted, now = power_state(wanted), power_state(server["status"])
    if wanted == now or wanted not in POWER_STATES or not can_be_set(now):
        return server
    if now != "active" and wanted != "shelved_offloaded":
        server = await reach("active", _LEAVE[now])
    return server if wanted == "active" else await reach(wanted, _ENTER[wanted])


async def resize(cloud: Operation, server: Row, flavor: str, *, confirm: bool) -> Row:
    """Returns the server with this flavor. Some clouds confirm a resize themselves, and let nobody else."""

    def confirmed(row: Row) -> bool:
        return row["status"] not in ("VERIFY_RESIZE", "RESIZE")

    if server["flavor"]["id"] != flavor:
        server = await _running_or_stopped(cloud, server)
        step = action(server, "resize", {"flavorRef": flavor})
        server = await cloud.act(step, lambda row: row["flavor"]["id"] == flavor)
    if confirm and not confirmed(server):
        return await cloud.act(action(server, "confirmResize"), confirmed, unseen=True)
    return await cloud.read_when(confirmed, SERVER, server["id"]) or server


async def rebuild(cloud: Operation, server: Row, image: str, files: list[Row], *, always: bool) -> Row:
    """Returns the server with a new disk from this image. Unless `always`, one that has the image stays as it is."""
    if server["image"]["id"] == image and not always:
        return server
    server = await _running_or_stopped(cloud, server)
    step = action(server, "rebuild", {"imageRef": image, **({"personality": files} if files else {})})
    if server["image"]["id"] != image:
        return await cloud.act(step, lambda row: row["image"]["id"] == image)
    await cloud.update([step])
    return server


async def _running_or_stopped(cloud: Operation, server: Row) -> Row:
    return server if server["status"] == "SHUTOFF" else await set_power(cloud, server, "active")


async def set_groups(cloud: Operation, server: Row, old: list[str], new: list[str]) -> None:
    """Adds groups before it removes any, so that no traffic is dropped in between. Each is a name or an id."""
    coming, going = differences(old, new)
    names = {each: await group_name(cloud, each) for each in (*coming, *going)}
    actual = group_names(server)
    for group in coming:
        if names[group] not in actual:
            await cloud.update([action(server, "addSecurityGroup", {"name": group})])
    for group in going:
        if names[group] in actual and names[group] not in (names[each] for each in coming):
            await cloud.update([action(server, "removeSecurityGroup", {"name": group})])


def group_names(server: Row) -> list[str]:
    return sorted({each["name"] for each in server.get("security_groups") or ()})


async def group_name(cloud: Operation, group: str) -> str:
    """Returns the name by which Nova shows a security group that was given by its name or its id."""
    is_id = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", group)
    row = await cloud.look(neutron.SECURITY_GROUP, group) if is_id else None
    return str(row["name"]) if isinstance(row, dict) else group
