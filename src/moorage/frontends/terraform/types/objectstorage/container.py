"""openstack_objectstorage_container_v1."""

from __future__ import annotations

import hashlib
import json
import re
from typing import TYPE_CHECKING

from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import (
    BOOL,
    MAP,
    SET,
    block,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.types.objectstorage.metadata import metadata_headers
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Row
from moorage.model.kinds import swift
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

_LEGACY_LOCATIONS = {"versions": "x-versions-location", "history": "x-history-location"}


class ContainerType(ManagedType):
    """A container."""

    version = 1

    def upgraded(self, version: int, stored: State) -> State:
        return (
            stored
            if version
            else stored | {"versioning_legacy": stored.get("versioning"), "versioning": False}
        )

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        if is_set(planned["storage_class"]):
            body["x-object-storage-class"] = planned["storage_class"]
        return body | metadata_headers("container", {}, planned["metadata"]) | _versioning(planned)

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        old, new = _versioning(edit.prior), _versioning(edit.planned)
        # Swift has one way of versioning at a time, so the old one is turned off by itself.
        off = {name: "false" if name == "x-versions-enabled" else "" for name in old.keys() - new.keys()}
        body = await self.update_body(cloud, row, edit) | (new if new != old else {})
        if edit.touches("container_sync_key"):
            body["x-container-sync-key"] = edit.config["container_sync_key"] or ""
        if edit.touches("metadata"):
            body |= metadata_headers("container", edit.prior["metadata"], edit.planned["metadata"])
        for headers in filter(None, (off, body)):
            await cloud.update([self.step(Action.UPDATE, edit.planned, headers)])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        if state["force_destroy"]:
            await _empty(cloud, row)
        await super().delete(cloud, row, state)

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        legacy = [
            {"type": type_, "location": row[header]}
            for type_, header in _LEGACY_LOCATIONS.items()
            if header in row
        ]
        versioning = row.get("x-versions-enabled", "").lower() == "true"
        lists = {name: row.get(name, "") for name in ("x-container-read", "x-container-write")}
        return {"versioning_legacy": next(iter(legacy), {}), "versioning": versioning, **lists}


def _versioning(state: State) -> Row:
    legacy = {
        _LEGACY_LOCATIONS[each["type"].lower()]: each["location"] for each in state["versioning_legacy"]
    }
    return {"x-versions-enabled": "true"} if state["versioning"] else legacy


async def _empty(cloud: Operation, container: Row) -> None:
    """Deletes all objects, with their earlier versions if the container has ever kept any."""
    query = {"format": "json", **({"versions": "true"} if "x-versions-enabled" in container else {})}
    position: dict[str, str] = {}
    while True:
        listing = await cloud.need(swift.LISTING.using(query=query | position), "", container["id"])
        if not (objects := json.loads(listing["content"] or "[]")):
            return
        for each in objects:
            version = (("version-id", each["version_id"]),) if "version_id" in each else ()
            name, reason = each["name"], "force_destroy is set"
            await cloud.remove(
                Step(Action.DELETE, swift.OBJECT, name, reason, name, container["id"], query=version)
            )
        position = {"marker": name} | ({"version_marker": each["version_id"]} if version else {})


def _digest(key: str) -> str:
    """Returns what plans and the state have in place of a key."""
    if not key or re.fullmatch("scrypt:[0-9a-f]{32}", key):
        return key
    return "scrypt:" + hashlib.scrypt(key.encode(), salt=b"moorage", n=2**14, r=8, p=1, dklen=16).hex()


def _acl(text: str) -> str:
    return re.sub(r"\s*,\s*", ",", text.strip())


def container_name(text: str) -> str:
    if "/" in text:
        raise ValueError("a name without a slash")
    return text


CONTAINER = ContainerType(
    "objectstorage_container_v1",
    swift.CONTAINER,
    required("name", normal=container_name),
    optional("container_read", "x-container-read", normal=_acl),
    optional("container_write", "x-container-write", normal=_acl),
    optional("container_sync_to", "x-container-sync-to", unread=True),
    # To mark it as sensitive would have every container planned as changed, after a move from upstream or back.
    optional(
        "container_sync_key",
        "x-container-sync-key",
        unread=True,
        recorded=_digest,
        normal=_digest,
        write=str,
    ),
    optional("content_type", "content-type", unread=True),
    kept("storage_policy", "x-storage-policy"),
    kept("storage_class", "x-storage-class", apart=True),
    optional("metadata", "", type=MAP),
    optional("versioning", type=BOOL, apart=True, default=False, conflicts="versioning_legacy"),
    optional(
        "versioning_legacy",
        type=SET,
        single=True,
        apart=True,
        block=block(required("type", choices="versions history", normal=str.lower), required("location")),
    ),
    optional("force_destroy", "", type=BOOL, default=False),
)
