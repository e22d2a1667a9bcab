"""The resources of Glance."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import unwatched, verb
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import BOOL, MAP, Empty, computed, kept, optional, required
from moorage.frontends.terraform.types.images import files
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Row
from moorage.model.kinds import glance
from moorage.model.step import Action, Content, Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

_GLANCES_PROPERTIES = ("direct_url", "stores", "location", "os_hash_algo", "os_hash_value")


class ImageType(ManagedType):
    """An image: a record, and then its data."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        if not (planned["local_file_path"] or planned["image_source_url"]):
            raise UserError("One of local_file_path and image_source_url must be set.")
        file = (
            None if planned["web_download"] else await files.path(cloud, planned)
        )  # before anything is made
        body = await self.create_body(cloud, planned)
        body = {**body.pop("properties", {}), **body}
        row = await cloud.create(
            [Step(Action.CREATE, unwatched(self.kind), planned["name"], "it is planned so", body=body)]
        )
        if file:
            data = Content(file=str(file), headers={"Content-Type": "application/octet-stream"})
            step = verb(self.kind, row["id"], glance.UPLOAD, data)
        else:
            step = verb(
                self.kind,
                row["id"],
                glance.IMPORT,
                {"method": {"name": "web-download", "uri": planned["image_source_url"]}},
            )
        row = await cloud.act(step, lambda image: image["status"] in ("importing", "active"))
        if (
            file
            and config["verify_checksum"] is not False
            and row["checksum"] != (expected := await files.checksum(file))
        ):
            raise UserError(f"Glance has the checksum {row['checksum']}, and the file has {expected}.")
        return row

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        fields = await self.update_body(cloud, row, edit)
        going: Iterable[str] = ()
        if "properties" in fields:
            wanted = _own(fields.pop("properties"))
            going = _own(properties(row)).keys() - wanted.keys()
            fields = wanted | fields
        patch = [{"op": "remove", "path": _pointer(name)} for name in sorted(going)]
        patch += [{"op": "add", "path": _pointer(name), "value": value} for name, value in fields.items()]
        if patch:
            headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
            body = Content(json.dumps(patch).encode(), headers=headers)
            await cloud.update(
                [
                    Step(
                        Action.UPDATE,
                        unwatched(self.kind),
                        row["id"],
                        "it is planned so",
                        row["id"],
                        body=body,
                    )
                ]
            )

    def shown(self, row: Row, before: State) -> State:
        """Shows Glance's own properties too, which no plan compares."""
        return super().shown(row, before) | {"properties": properties(row)}


def properties(image: Row) -> Row:
    return values.only_text({**image.get("properties", {}), "os_type": image.get("os_type")})


def _own(properties: Row) -> Row:
    return {
        name: value
        for name, value in properties.items()
        if name not in _GLANCES_PROPERTIES and not name.startswith("os_glance")
    }


def _pointer(name: str) -> str:
    return "/" + name.replace("~", "~0").replace("/", "~1")


class AccessType(ManagedType):
    """An image's member, as its owner sees it. Only an administrator can set the status too."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return {"member": planned["member_id"]}

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        if due := is_set(planned["status"]) and planned["status"] != row["status"]:
            await cloud.update([self.step(Action.UPDATE, planned, {"status": planned["status"]})])
        return due


class AcceptanceType(ManagedType):
    """An image's member, as that project sees it. It can only answer, and destroying the answer rejects the image."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["member_id"] = await self._member(cloud, planned)
        planned["id"] = self.state_id(planned, {})
        await cloud.update([self.step(Action.UPDATE, planned, {"status": planned["status"]})])
        return await cloud.need(self.kind, planned["member_id"], planned["image_id"])

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        return await cloud.read(self.kind, await self._member(cloud, state), state["image_id"])

    def shown(self, row: Row, before: State) -> State:
        state = super().shown(row, before)
        return state | {"id": self.state_id(state, row)}

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self.step(Action.UPDATE, state, {"status": "rejected"}))

    async def _member(self, cloud: Operation, state: State) -> str:
        if is_set(state["member_id"]):
            return str(state["member_id"])
        members = await cloud.find(self.kind, parent=state["image_id"])
        if len(members) != 1:
            raise UserError(f"The image has {len(members)} members that this project sees. Set member_id.")
        return str(members[0]["id"])


VISIBILITIES = "public private shared community"
_STATUSES = "accepted rejected pending"
_TIMES = computed("created_at updated_at", read=values.timestamp)
_MEMBER = (*required("image_id", "", replaces=True), *computed("schema"), *_TIMES)

# These are also what the data source shows.
FACTS = (
    *_TIMES,
    *computed("checksum file schema"),
    *computed("size_bytes", "size"),
    *computed("metadata", "", type=MAP),
)

RESOURCES = (
    ImageType(
        "images_image_v2",
        glance.IMAGE,
        FACTS,
        kept("image_id", "id"),
        required("name"),
        required("container_format", choices="bare ovf aki ari ami ova docker compressed"),
        required("disk_format", choices="raw vhd vhdx vmdk vdi iso ploop qcow2 aki ari ami"),
        optional("visibility", default="private", choices=VISIBILITIES),
        optional("protected", default=False),
        optional("hidden", "os_hidden", default=False),
        optional("min_disk_gb", "min_disk", default=0, between=(0, 2**31), write=int),
        optional("min_ram_mb", "min_ram", default=0, between=(0, 2**31), write=int),
        optional("tags"),
        kept("properties", type=MAP, normal=_own),
        computed("owner status"),
        optional(
            "local_file_path", "", replaces=True, unread=True, conflicts="image_source_url web_download"
        ),
        optional("image_source_url", "", replaces=True, unread=True),
        optional("image_source_username", "", conflicts="local_file_path"),
        optional("image_source_password", "", sensitive=True, conflicts="local_file_path"),
        optional("image_cache_path", "", default=f"{os.environ.get('HOME', '')}/.terraform/image_cache"),
        optional("decompress", "", type=BOOL, replaces=True, unread=True),
        optional("verify_checksum", "", type=BOOL),
        optional("web_download", "", type=BOOL, conflicts="verify_checksum decompress"),
        minutes=30,
    ),
    AccessType(
        "images_image_access_v2",
        glance.IMAGE_MEMBER,
        _MEMBER,
        required("member_id", replaces=True),
        kept("status", choices=_STATUSES, empty=Empty.KEEPS),
        parent="image_id",
        key="member_id",
        id="{image_id}/{member_id}",
    ),
    AcceptanceType(
        "images_image_access_accept_v2",
        glance.IMAGE_MEMBER,
        _MEMBER,
        kept("member_id", replaces=True),
        required("status", choices=_STATUSES),
        parent="image_id",
        key="member_id",
        id="{image_id}/{member_id}",
        imports="{image_id}/{member_id} {image_id}",
    ),
)
