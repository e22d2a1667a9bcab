"""openstack_blockstorage_volume_v3, and its attachment to a host that is no server."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import verb
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    MAP,
    SET,
    STRING,
    Attribute,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.types.compute.launch import hints
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import cinder, nova
from moorage.model.step import Action, Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

_CINDERS_KEYS = ("readonly", "attached_mode", "src_backup_id")  # that it adds to the metadata


class VolumeType(ManagedType):
    """A volume, whose size and type change by actions."""

    def kind_for(self, state: State) -> Kind:
        return self.kind.using(microversion=(3, 47)) if state["backup_id"] else self.kind

    def is_replaced_by(self, attribute: Attribute, prior: State, planned: State) -> bool:
        if attribute.name == "size" and is_set(planned["size"]) and planned["size"] < prior["size"]:
            raise UserError(f"A volume cannot shrink, and {prior['id']} has {prior['size']} GB.")
        return super().is_replaced_by(attribute, prior, planned)

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        return body | ({_HINTS: hints(body[_HINTS])} if _HINTS in body else {})

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = await super().update_body(cloud, row, edit)
        if "metadata" in body:
            kept = {key: value for key, value in row["metadata"].items() if key in _CINDERS_KEYS}
            return body | {"metadata": body["metadata"] | kept}
        return body

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        planned = edit.planned
        if edit.touches("size"):
            if row["attachments"] and not planned["enable_online_resize"]:
                raise UserError(
                    "The volume is attached. To extend it there, set enable_online_resize = true."
                )
            kind = self.kind.using(microversion=(3, 42)) if row["attachments"] else self.kind
            step = verb(kind, row["id"], cinder.ACTION, {"os-extend": {"new_size": planned["size"]}})
            await cloud.act(step, lambda volume: volume["size"] >= planned["size"])
        if edit.touches("volume_type"):
            name = await _type_name(cloud, planned["volume_type"])
            retype = {
                "new_type": planned["volume_type"],
                "migration_policy": planned["volume_retype_policy"].lower(),
            }
            step = verb(self.kind, row["id"], cinder.ACTION, {"os-retype": retype})
            await cloud.act(step, lambda volume: volume["volume_type"] in (name, planned["volume_type"]))
        await super().update(cloud, row, edit)

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        for server in filter(None, (each["server_id"] for each in row["attachments"])):
            await cloud.remove(
                Step(Action.DELETE, nova.VOLUME_ATTACHMENT, server, "its volume goes", row["id"], server)
            )
        await super().delete(cloud, row, state)

    async def state(self, cloud: Operation, row: Row, before: State) -> State:
        if before["size"] is None:  # it is being imported
            origin = {
                "snapshot_id": row["snapshot_id"],
                "source_vol_id": row["source_volid"],
                "backup_id": row["metadata"].get("src_backup_id"),
            }
            image = None if any(origin.values()) else (row.get("volume_image_metadata") or {}).get("image_id")
            before = before | origin | {"image_id": image}
        return await super().state(cloud, row, before)

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        """Keeps a type that was given by its id. Cinder shows its name."""
        given = before["volume_type"]
        by_id = (
            is_set(given)
            and given != row["volume_type"]
            and await _type_name(cloud, given) == row["volume_type"]
        )
        return {"volume_type": given} if by_id else {}


async def _type_name(cloud: Operation, name_or_id: str) -> str:
    row = await cloud.look(cinder.VOLUME_TYPE, name_or_id)
    return str(row["name"]) if isinstance(row, dict) else name_or_id


class HostAttachmentType(ManagedType):
    """A volume's export to a host. Connecting to it there is the user's job."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        await cloud.update([self._action(planned, "os-initialize_connection", connector=_connector(planned))])
        connection = cloud.last_reply.get("connection_info") or {}
        mode = {"mode": planned["attach_mode"]} if planned["attach_mode"] else {}
        step = self._action(
            planned, "os-attach", host_name=planned["host_name"], mountpoint=planned["device"] or "", **mode
        )
        volume = await cloud.act(step, lambda row: bool(_of_host(row, planned["host_name"])))
        return {**connection, "id": _of_host(volume, planned["host_name"])}

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        volume = await cloud.read(self.kind, state["volume_id"]) or {}
        found = (
            each for each in volume.get("attachments", ()) if each["attachment_id"] == self.cloud_id(state)
        )
        return next(({"id": each["attachment_id"], "host": each["host_name"]} for each in found), None)

    async def visible(self, cloud: Operation, state: State) -> bool:
        return await self.fetch(cloud, state) is not None

    async def state(self, cloud: Operation, row: Row, before: State) -> State:
        return await super().state(cloud, row, before | {"host_name": before["host_name"] or row["host"]})

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        pass

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.update([self._action(state, "os-terminate_connection", connector=_connector(state))])
        step = self._action(state, "os-detach", attachment_id=row["id"])
        await cloud.act(
            step, lambda volume: all(each["attachment_id"] != row["id"] for each in volume["attachments"])
        )

    def _action(self, state: State, name: str, **arguments: Any) -> Step:
        return verb(self.kind, state["volume_id"], cinder.ACTION, {name: arguments})


def _connector(state: State) -> Row:
    names = {"host": "host_name", "ip": "ip_address", "wwpns": "wwpn", "wwnns": "wwnn"}
    names |= {name: name for name in ("initiator", "multipath", "os_type", "platform")}
    return {field: state[name] for field, name in names.items() if state[name]}


def _of_host(volume: Row, host: str) -> str:
    return next((each["attachment_id"] for each in volume["attachments"] if each["host_name"] == host), "")


_HINTS = "OS-SCH-HNT:scheduler_hints"

ATTACHMENTS = computed(
    "attachment",
    "attachments",
    type=SET,
    block=block(computed("id device"), computed("instance_id", "server_id")),
)

VOLUME = VolumeType(
    "blockstorage_volume_v3",
    cinder.VOLUME,
    ATTACHMENTS,
    required("size", replaces=False),
    optional("name description"),
    kept("availability_zone"),
    kept("volume_type", replaces=False),
    kept(
        "metadata",
        normal=lambda metadata: {key: metadata[key] for key in metadata if key not in _CINDERS_KEYS},
    ),
    # These cannot change, though Cinder shows a source of its own for a volume from its cache of images.
    optional("image_id", "imageRef", unread=True, conflicts="snapshot_id source_vol_id backup_id"),
    optional("snapshot_id", unread=True, conflicts="source_vol_id backup_id"),
    optional("source_vol_id", "source_volid", unread=True, conflicts="backup_id"),
    optional("backup_id source_replica", unread=True),
    optional("consistency_group_id", "consistencygroup_id", unread=True),
    optional(
        "scheduler_hints",
        _HINTS,
        unread=True,
        block=block(
            optional("different_host same_host", type=LIST),
            optional("query local_to_instance"),
            optional("additional_properties", type=MAP),
        ),
    ),
    optional("enable_online_resize", "", type=BOOL),
    optional("volume_retype_policy", "", default="never", choices="never on-demand", normal=str.lower),
)

HOST_ATTACHMENT = HostAttachmentType(
    "blockstorage_volume_attach_v3",
    cinder.VOLUME,
    required("volume_id host_name", "", replaces=True),
    optional("device initiator ip_address os_type platform wwnn", "", replaces=True, unread=True),
    optional("attach_mode", "", replaces=True, unread=True, choices="ro rw"),
    optional("multipath", "", type=BOOL, replaces=True, unread=True),
    optional("wwpn", "", type=LIST, replaces=True, unread=True),
    computed("data", type=MAP, sensitive=True, read=values.only_text),
    computed("driver_volume_type mount_point_base", type=STRING),
    id="{volume_id}/{id}",
)
