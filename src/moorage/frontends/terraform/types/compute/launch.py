"""The request that creates a server."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import exactly_one
from moorage.frontends.terraform.schema import BOOL, LIST, MAP, NUMBER, block, optional, required
from moorage.frontends.terraform.types.compute import interfaces
from moorage.frontends.terraform.types.compute.actions import USUAL
from moorage.frontends.terraform.validation import Problem, is_set
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import glance, nova
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

BLOCK_DEVICE = block(
    required("source_type", choices="blank image snapshot volume"),
    optional("destination_type", choices="local volume"),
    optional("uuid guest_format volume_type device_type disk_bus"),
    optional("volume_size", type=NUMBER),
    optional("boot_index", type=NUMBER, initial=0),
    optional("delete_on_termination", type=BOOL, default=False),
    optional("multiattach", "", type=BOOL, default=False),
)
SCHEDULER_HINTS = block(
    optional("group target_cell"),
    optional("different_host same_host different_cell", type=LIST),
    optional("query", type=LIST, write=json.dumps),
    optional("build_near_host_ip", normal=lambda text: values.cidr(text) and text),
    optional("additional_properties", type=MAP),
)
PERSONALITY = block(
    required("file", "path"), required("content", "contents", write=lambda text: _encoded(text))
)

_SIZED = (("image", "volume"), ("blank", "local"))
# An administrator's list holds only public flavors, unless it asks for all.
ALL_FLAVORS = nova.SERVER_FLAVOR.using(query={"is_public": "None"})


def problems(config: State) -> Iterator[Problem]:
    for each in config["block_device"] if isinstance(config["block_device"], list) else ():
        if each is UNKNOWN or not values.known([each["source_type"], each["destination_type"]]):
            continue
        if each["source_type"] != "blank" and not each["uuid"]:
            yield "block_device", f"In block_device, the source_type {each['source_type']} needs a uuid."
        if (each["source_type"], each["destination_type"]) in _SIZED and not each["volume_size"]:
            yield "block_device", "In block_device, a new volume or a blank disk needs a volume_size."


def boots_from_volume(state: State) -> bool:
    devices = state["block_device"]
    if not is_set(devices) or UNKNOWN in devices:
        return False
    return not any((each["source_type"], each["destination_type"]) == ("image", "local") for each in devices)


def microversion(state: State) -> tuple[int, int]:
    """Returns the usual one if it can. That insists on networks, and later ones drop `personality`."""
    needs = {
        USUAL: state["network"] or state["network_mode"],
        (2, 52): state["tags"],
        (2, 60): any(each["multiattach"] for each in state["block_device"]),
        (2, 67): any(each["volume_type"] for each in state["block_device"]),
        (2, 74): is_set(state["hypervisor_hostname"]),
    }
    return max((version for version, needed in needs.items() if needed), default=(2, 1))


async def body(cloud: Operation, state: State, plain: Row) -> Row:
    """Returns the request, given the fields that the table alone yields."""
    networks: Any = (state["network_mode"] or "").lower() or [
        interfaces.request(each) for each in state["network"]
    ]
    further = {
        "networks": networks or ("auto" if microversion(state) >= USUAL else None),
        "availability_zone": plain.get("availability_zone") or state["availability_zone_hints"],
        "imageRef": None if boots_from_volume(state) else await image_id(cloud, state),
        "flavorRef": await flavor_id(cloud, state),
        "tags": state["tags"],
        "hypervisor_hostname": is_set(state["hypervisor_hostname"]) and state["hypervisor_hostname"],
        "os:scheduler_hints": hints(plain.pop("os:scheduler_hints", ())),
    }
    return plain | {name: value for name, value in further.items() if value}


def hints(blocks: Iterable[Row]) -> Row:
    """Returns the blocks of scheduler hints as the one map that Nova or Cinder takes."""
    merged: Row = {}
    for each in blocks:
        merged |= each | each.get("additional_properties", {})
    merged.pop("additional_properties", None)
    if "/" in merged.get("build_near_host_ip", ""):
        address, _, length = merged["build_near_host_ip"].partition("/")
        merged |= {"build_near_host_ip": address, "cidr": f"/{length}"}
    return merged


async def image_id(cloud: Operation, state: State) -> str:
    return await _chosen(cloud, glance.IMAGE, "image", state)


async def flavor_id(cloud: Operation, state: State) -> str:
    return await _chosen(cloud, ALL_FLAVORS, "flavor", state)


async def _chosen(cloud: Operation, kind: Kind, what: str, state: State) -> str:
    """Returns the id that the arguments give, or else the variables such as OS_IMAGE_NAME."""
    names = f"{what}_id", f"{what}_name"
    for id, name in (
        [state[each] for each in names],
        [os.environ.get(f"OS_{each.upper()}") for each in names],
    ):
        if is_set(id):
            return str(id)
        if is_set(name):
            return str((await exactly_one(cloud, kind, name=str(name)))["id"])
    raise UserError(f"One of {what}_id and {what}_name must be set.")


def user_data(text: str) -> str:
    """Returns it in base 64. As upstream, text that is that already goes as it is."""
    try:
        base64.b64decode(re.sub("[\r\n]", "", text), validate=True)
    except ValueError:
        return _encoded(text)
    return text


def fingerprint(text: str) -> str:
    """Returns what the state has in place of the user data."""
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
