"""openstack_compute_instance_v2."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import mapping, planning, values
from moorage.frontends.terraform.patterns import TAGS, TaggedType, set_entries, still_set
from moorage.frontends.terraform.resource import Edit
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    SET,
    STRING,
    Attribute,
    Empty,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.types.compute import actions, interfaces, launch
from moorage.frontends.terraform.types.compute.actions import SERVER
from moorage.frontends.terraform.validation import Problem, is_set
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import cinder, glance, nova
from moorage.model.outcome import Halt
from moorage.model.step import Action, Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

# Upstream stores these in place of an id and a name.
_NO_IMAGE = "Attempt to boot from volume - no image supplied"
_IMAGE_GONE = "Image not found"

_IMAGE = ("image_id", "image_name")


class InstanceType(TaggedType):
    """A server."""

    def problems(self, config: State) -> Iterator[Problem]:
        yield from super().problems(config)
        yield from interfaces.problems(config["network"])
        yield from launch.problems(config)

    def adjusted(self, config: State, prior: State, planned: State) -> State:
        kept_as_is = [*_IMAGE] if prior["image_id"] == _NO_IMAGE else []
        if not actions.can_be_set(prior["power_state"] or ""):
            kept_as_is.append("power_state")
        if is_set(planned["availability_zone"]) and planned["availability_zone"].startswith(":"):
            kept_as_is.append("availability_zone")  # it names only a host
        adjusted = {name: prior[name] for name in kept_as_is}
        if networks := interfaces.in_place(config["network"], prior["network"]):
            adjusted["network"] = networks
            if networks == prior["network"]:
                adjusted |= {name: prior[name] for name in ("access_ip_v4", "access_ip_v6")}
        return adjusted

    def is_replaced_by(self, attribute: Attribute, prior: State, planned: State) -> bool:
        if attribute.name == "network":
            return interfaces.differ(prior["network"], planned["network"])
        return super().is_replaced_by(attribute, prior, planned)

    def trusted(self, attribute: Attribute, prior: State, planned: State) -> bool:
        """Also accepts ports. An import cannot tell those that Nova made from those that it was given."""
        if attribute.name != "network":
            return super().trusted(attribute, prior, planned)
        blocks = planned["network"]
        if blocks is UNKNOWN or UNKNOWN in blocks:
            return False
        given = [{name: is_set(value) and value for name, value in each.items()} for each in blocks]
        return interfaces.in_place(given, prior["network"], ("uuid", "name", "fixed_ip_v4")) is not None

    def warnings(self, edit: Edit) -> Iterable[tuple[str, str]]:
        if edit.touches(*_IMAGE) or _has_new_files(edit):
            detail = "It keeps its id, addresses and volumes. All that is on its root disk is lost."
            yield f"The server {edit.prior['id']} will be rebuilt", detail

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["network"] = await interfaces.resolved(
            cloud, planned["network"] if is_set(planned["network"]) else []
        )
        return await super().create(cloud, planned, config)

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return await launch.body(cloud, planned, await super().create_body(cloud, planned))

    def steps(self, action: Action, state: State, body: Row) -> list[Step]:
        if action is not Action.CREATE:
            return super().steps(action, state, body)
        kind = SERVER.using(microversion=launch.microversion(state))
        return [Step(action, kind, state["name"], f"{self.name} is planned so", body=body)]

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        switched = await actions.set_power(cloud, row, planned["power_state"]) is not row
        return switched or launch.microversion(planned) != actions.USUAL  # then the row has another form

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        row = await cloud.read(SERVER, state["id"])
        return None if row and row["status"] in ("DELETED", "SOFT_DELETED") else row

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        prior, planned = edit.prior, edit.planned
        await super().update(cloud, row, edit)
        await set_entries(cloud, nova.SERVER_METADATA, row["id"], prior["metadata"], planned["metadata"])
        if edit.touches("security_groups"):
            await actions.set_groups(cloud, row, prior["security_groups"], planned["security_groups"])
        if edit.touches("flavor_id", "flavor_name"):
            confirm = not _option(planned, "ignore_resize_confirmation")
            row = await actions.resize(cloud, row, await launch.flavor_id(cloud, planned), confirm=confirm)
        new_files = _has_new_files(edit)
        if edit.touches(*_IMAGE) or new_files:
            if not row["image"]:
                raise UserError("A server that boots from a volume cannot be rebuilt. Use -replace.")
            files = [mapping.create_body(launch.PERSONALITY, each) for each in planned["personality"]]
            row = await actions.rebuild(
                cloud, row, await launch.image_id(cloud, planned), files, always=new_files
            )
        if edit.touches("admin_pass") and planned["admin_pass"] and not edit.imported:
            row = await actions.set_power(cloud, row, "active")
            await cloud.update([actions.action(row, "changePassword", {"adminPass": planned["admin_pass"]})])
        await actions.set_power(cloud, row, planned["power_state"])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        if state["stop_before_destroy"] and row["status"] == "ACTIVE":
            with contextlib.suppress(Halt):  # one that will not stop is still to go
                await actions.set_power(cloud, row, "shutoff")
        if _option(state, "detach_ports_before_destroy"):
            for port in filter(None, (each["port"] for each in state["network"])):
                await cloud.remove(
                    Step(Action.DELETE, nova.SERVER_INTERFACE, port, "its server goes", port, row["id"])
                )
        # Where deleted servers can be restored for a while, only force_delete gives that up.
        kind = SERVER if state["force_delete"] else dataclasses.replace(SERVER, purge=None)
        await cloud.remove(Step(Action.DELETE, kind, row["name"], f"{self.name} is planned so", row["id"]))

    async def state(self, cloud: Operation, row: Row, before: State) -> State:
        if before["name"] is None:  # it is being imported
            before = before | {"metadata": row["metadata"], "block_device": await _boot_volumes(cloud, row)}
        elif not values.known(before["network"]):  # the configuration has just named the ports of an import
            before = before | {"network": await interfaces.resolved(cloud, before["network"])}
        return await super().state(
            cloud, row, before | {"metadata": still_set(before["metadata"], row["metadata"])}
        )

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return await facts(cloud, row, before)


async def facts(cloud: Operation, server: Row, before: State) -> Row:
    """Returns what the resource and the data source show, and the row lacks. What cannot have changed costs no read."""
    networks = await interfaces.shown(cloud, server, before["network"] or [])
    given = {await actions.group_name(cloud, each): each for each in _known(before["security_groups"]) or ()}
    found = {
        "network": networks,
        **interfaces.access_addresses(server, networks),
        "security_groups": [{"name": given.get(name, name)} for name in actions.group_names(server)],
        "power_state": server["status"].lower(),
        "availability_zone": server.get("OS-EXT-AZ:availability_zone") or _known(before["availability_zone"]),
        **await _named(cloud, nova.SERVER_FLAVOR, "flavor", server["flavor"]["id"], before, ""),
    }
    if server["status"] == "BUILD":  # it has no ports yet
        found["security_groups"] = [{"name": each} for each in given.values()]
    if server["image"]:
        return found | await _named(cloud, glance.IMAGE, "image", server["image"]["id"], before, _IMAGE_GONE)
    return found | {"image_id": _NO_IMAGE}


async def _named(cloud: Operation, kind: Kind, what: str, id: str, before: State, gone: str) -> Row:
    """Returns the id and name of a flavor or an image. One that was renamed or deleted keeps the name it had.

    Otherwise the next plan would resize or rebuild the server.
    """
    name = _known(before[f"{what}_name"])
    if not (name and before[f"{what}_id"] in (id, UNKNOWN)):
        row = await cloud.look(kind, id)
        name = row["name"] if isinstance(row, dict) else gone
    return {f"{what}_id": id, f"{what}_name": name}


async def _boot_volumes(cloud: Operation, server: Row) -> list[State]:
    """Returns `block_device` for an import: a best guess, which the configuration may correct without a replacement."""
    attached = [] if server["image"] else server.get("os-extended-volumes:volumes_attached") or []
    devices = []
    for index, each in enumerate(attached):
        volume = await cloud.need(cinder.VOLUME, each["id"])
        device = {
            "source_type": "image",
            "destination_type": "volume",
            "uuid": (volume.get("volume_image_metadata") or {}).get("image_id"),
            "volume_size": volume["size"],
            "boot_index": index,
            "delete_on_termination": each.get("delete_on_termination", True),
        }
        if volume["bootable"] == "true":
            devices.append(
                planning.filled(launch.BLOCK_DEVICE, mapping.shown(launch.BLOCK_DEVICE, device, {}))
            )
    return devices


def _has_new_files(edit: Edit) -> bool:
    """Says whether `personality` takes a rebuild. After an import it is new only to the state."""
    return edit.touches("personality") and not edit.imported


def _known(value: Any) -> Any:
    return None if value is UNKNOWN else value


def _option(state: State, name: str) -> bool:
    return any(each[name] for each in state["vendor_options"])


_EMPTY_USER_DATA = launch.fingerprint("")

# These are also what the data source shows.
TIMES = computed("created updated", read=values.go_time)
ACCESS = computed("access_ip_v4 access_ip_v6", type=STRING, follows="network")


def names(groups: list[Row]) -> list[str]:
    return [each["name"] for each in groups]


INSTANCE = InstanceType(
    "compute_instance_v2",
    SERVER,
    TAGS,
    TIMES,
    ACCESS,
    required("name"),
    kept("image_id", type=STRING, apart=True, follows="image_name"),
    kept("image_name", type=STRING, apart=True, follows="image_id"),
    kept("flavor_id", type=STRING, apart=True, follows="flavor_name"),
    kept("flavor_name", type=STRING, apart=True, follows="flavor_id"),
    optional("key_pair", "key_name"),
    optional("config_drive", unread=True),
    optional(
        "user_data",
        unread=True,
        recorded=launch.fingerprint,
        write=launch.user_data,
        normal=lambda digest: "" if digest == _EMPTY_USER_DATA else digest,
    ),
    optional("admin_pass", "adminPass", sensitive=True, unread=True, replaces=False),
    optional("metadata", unread=True, replaces=False),
    computed("all_metadata", "metadata", follows="metadata"),
    kept(
        "security_groups",
        replaces=False,
        empty=Empty.CLEARS_OURS,
        write=lambda groups: [{"name": each} for each in groups],
        read=names,
    ),
    # It may go on with a host and a node, which Nova does not show again.
    kept("availability_zone", normal=lambda zone: zone.partition(":")[0], write=str),
    optional("availability_zone_hints", "", replaces=True, unread=True, conflicts="availability_zone"),
    kept(
        "hypervisor_hostname",
        "OS-EXT-SRV-ATTR:hypervisor_hostname",
        apart=True,
        replaces=True,
        conflicts="personality",
    ),
    kept("network", type=LIST, apart=True, block=interfaces.NETWORK),
    optional(
        "network_mode",
        "",
        replaces=True,
        unread=True,
        choices="auto none",
        normal=str.lower,
        conflicts="network",
    ),
    optional("block_device", "block_device_mapping_v2", unread=True, block=launch.BLOCK_DEVICE),
    optional("scheduler_hints", "os:scheduler_hints", type=SET, unread=True, block=launch.SCHEDULER_HINTS),
    optional("personality", unread=True, replaces=False, block=launch.PERSONALITY),
    optional(
        "power_state",
        type=STRING,
        apart=True,
        default="active",
        choices=" ".join(actions.POWER_STATES),
        normal=actions.power_state,
    ),
    optional("stop_before_destroy force_delete", "", type=BOOL, default=False),
    optional(
        "vendor_options",
        "",
        type=SET,
        single=True,
        block=block(
            optional("ignore_resize_confirmation detach_ports_before_destroy", type=BOOL, default=False)
        ),
    ),
    minutes=30,
)
