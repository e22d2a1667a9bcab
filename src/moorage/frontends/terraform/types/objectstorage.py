"""The resources of Swift."""

from __future__ import annotations

import dataclasses
import email.utils
import hashlib
import hmac
import json
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, quote, unquote, urlsplit

from moorage.frontends.terraform import mapping, values
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import (
    BOOL,
    MAP,
    NUMBER,
    SET,
    STRING,
    Empty,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.source import DataSource
from moorage.frontends.terraform.validation import Problem, is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import swift
from moorage.model.step import Action, Content, Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

_LEGACY_LOCATIONS = {"versions": "x-versions-location", "history": "x-history-location"}
_QUOTA = "Quota-Bytes"  # an account's metadata that only the operator may change


def _metadata_headers(of: str, old: Row | None, new: Row | None) -> Row:
    """Returns the headers that set metadata. An empty one removes its key."""
    changes = {key.lower(): "" for key in old or {}} | {
        key.lower(): value for key, value in (new or {}).items()
    }
    return {f"x-{of}-meta-{key}": value for key, value in changes.items()}


def _canonical(name: str) -> str:
    return "-".join(word.capitalize() for word in name.split("-"))


class AccountType(ManagedType):
    """A project's account. It always exists, and all of its metadata is managed."""

    def kind_for(self, state: State) -> Kind:
        return self.kind.using(project=state["project_id"])

    def adjusted(self, config: State, prior: State, planned: State) -> State:
        if not values.known(planned["metadata"]):
            return {}
        actual, wanted = (
            {_canonical(key): value for key, value in (each["metadata"] or {}).items()}
            for each in (prior, planned)
        )
        if _QUOTA not in wanted:
            actual.pop(_QUOTA, None)
        return {"metadata": prior["metadata"]} if actual == wanted else {}

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["id"] = planned["project_id"] = config["project_id"] or (await cloud.identity()).project_id
        await self._set(cloud, planned, {}, planned["metadata"])
        return await cloud.need(self.kind_for(planned), "")

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await self._set(cloud, edit.planned, edit.prior["metadata"], edit.planned["metadata"])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await self._set(cloud, state, state["metadata"], {})

    async def _set(self, cloud: Operation, state: State, old: Row | None, new: Row | None) -> None:
        removable = {key: value for key, value in (old or {}).items() if _canonical(key) != _QUOTA}
        if headers := _metadata_headers("account", removable, new):
            await cloud.update(
                [Step(Action.UPDATE, self.kind_for(state), state["id"], "it is planned so", body=headers)]
            )

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        headers = {_canonical(name): value for name, value in row["headers"].items()}
        prefix = "X-Account-Meta-"
        metadata = {
            name.removeprefix(prefix): value for name, value in headers.items() if name.startswith(prefix)
        }
        counts = {
            name: int(headers.get(_canonical(f"x-account-{name}".replace("_", "-")), 0))
            for name in ("bytes_used", "container_count", "object_count")
        }
        # The rest goes into plans, where the keys of temporary URLs have no place.
        public = {name: value for name, value in headers.items() if "Temp-Url-Key" not in name}
        return {
            "headers": public,
            "metadata": metadata,
            "quota_bytes": int(metadata.get(_QUOTA, 0)),
            **counts,
        }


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
        return body | _metadata_headers("container", {}, planned["metadata"]) | _versioning(planned)

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        old, new = _versioning(edit.prior), _versioning(edit.planned)
        # Swift has one way of versioning at a time, so the old one is turned off by itself.
        off = {name: "false" if name == "x-versions-enabled" else "" for name in old.keys() - new.keys()}
        body = await self.update_body(cloud, row, edit) | (new if new != old else {})
        if edit.touches("metadata"):
            body |= _metadata_headers("container", edit.prior["metadata"], edit.planned["metadata"])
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


class ObjectType(ManagedType):
    """An object. A change that leaves its content alone does not send that again."""

    def problems(self, config: State) -> Iterator[Problem]:
        yield from super().problems(config)
        if all(config[name] is None for name in _CONTENTS):
            yield "content", f"One of {', '.join(_CONTENTS)} must be set."

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["id"] = self.state_id(planned, {})
        await self._upload(cloud, planned, config)
        return await cloud.need(self.kind, planned["name"], planned["container_name"])

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        if edit.touches("etag", *_CONTENTS):
            await self._upload(cloud, edit.planned, edit.config)
        elif any(each.name != "timeouts" for each in edit.changed):
            await cloud.update([self.step(Action.UPDATE, edit.planned, self._headers(edit.planned))])

    async def _upload(self, cloud: Operation, planned: State, config: State) -> None:
        file = Path(planned["source"]).expanduser() if planned["source"] else None
        if file and not (file.is_file() and os.access(file, os.R_OK)):
            raise UserError(f"Cannot read the source {file}.")
        headers = self._headers(planned)
        headers |= {"etag": config["etag"]} if config["etag"] else {}
        headers |= {"x-copy-from": planned["copy_from"]} if planned["copy_from"] else {}
        body = Content((planned["content"] or "").encode(), str(file or ""), headers)
        kind, name = dataclasses.replace(self.kind, update_method="PUT"), planned["name"]
        await cloud.update(
            [Step(Action.UPDATE, kind, name, "it is planned so", name, planned["container_name"], body)]
        )

    def _headers(self, state: State) -> Row:
        """Returns all that describes the object, since each write replaces that."""
        headers = mapping.create_body(self.attributes, state) | _metadata_headers(
            "object", {}, state["metadata"]
        )
        headers |= {"x-delete-after": str(state["delete_after"])} if state["delete_after"] else {}
        return headers | ({"x-detect-content-type": "true"} if state["detect_content_type"] else {})


class TemporaryUrlType(ManagedType):
    """A signed URL. It is computed here, and Swift knows nothing of it."""

    is_in_cloud = False

    def imported(self, text: str) -> State:
        raise UserError("A temporary URL is not stored in the cloud, so there is nothing to import.")

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        url = await cloud.endpoint(self.kind.api) + quote(f"/{planned['container']}/{planned['object']}")
        split = planned["split"] or "/v1/"
        if split not in url:
            raise UserError(
                f"Swift's URL does not have {split!r} in it. Set split to where its signed part begins."
            )
        expires = int(cloud.now()) + planned["ttl"]
        signed = f"{planned['method'].upper()}\n{expires}\n{unquote(split + url.partition(split)[2])}"
        key = planned["key"] or await _signing_key(cloud, planned["container"])
        signature = hmac.new(key.encode(), signed.encode(), planned["digest"] or "sha1").hexdigest()
        url += f"?temp_url_sig={signature}&temp_url_expires={expires}"
        return {"id": hashlib.md5(url.encode(), usedforsecurity=False).hexdigest(), "url": url}

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        [expires] = parse_qs(urlsplit(state["url"]).query)["temp_url_expires"]
        return None if state["regenerate"] and int(expires) < cloud.now() else {"id": state["id"]}

    async def visible(self, cloud: Operation, state: State) -> bool:
        return True

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        pass


async def _signing_key(cloud: Operation, container: str) -> str:
    for kind, id, of in ((swift.CONTAINER, container, "container"), (swift.ACCOUNT, "", "account")):
        if key := (await cloud.need(kind, id))["headers"].get(f"x-{of}-meta-temp-url-key"):
            return str(key)
    raise UserError("Set key, or give the container or the account the metadata Temp-URL-Key.")


def _container_name(text: str) -> str:
    if "/" in text:
        raise ValueError("a name without a slash")
    return text


def _http_time(text: str) -> str:
    return values.timestamp(email.utils.parsedate_to_datetime(text).isoformat())


_CONTENTS = ("content", "source", "copy_from", "object_manifest")
_UPLOADS = " ".join(_CONTENTS)

RESOURCES = (
    AccountType(
        "objectstorage_account_v1",
        swift.ACCOUNT,
        kept("project_id", "", replaces=True),
        optional("metadata", type=MAP),
        computed("headers", type=MAP),
        computed("bytes_used quota_bytes container_count object_count", type=NUMBER),
        id="{project_id}",
    ),
    ContainerType(
        "objectstorage_container_v1",
        swift.CONTAINER,
        required("name", normal=_container_name),
        optional(
            "container_read", "x-container-read", normal=lambda acl: re.sub(r"\s*,\s*", ",", acl.strip())
        ),
        optional(
            "container_write", "x-container-write", normal=lambda acl: re.sub(r"\s*,\s*", ",", acl.strip())
        ),
        optional("container_sync_to", "x-container-sync-to", unread=True),
        optional("container_sync_key", "x-container-sync-key", unread=True, sensitive=True),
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
    ),
    ObjectType(
        "objectstorage_object_v1",
        swift.OBJECT,
        required("container_name", "", replaces=True, normal=_container_name),
        required("name", "", replaces=True),
        optional("content", "", conflicts="source copy_from object_manifest"),
        optional("source", "", conflicts="copy_from object_manifest"),
        optional(
            "copy_from", "", conflicts="object_manifest content_type content_disposition content_encoding"
        ),
        kept("object_manifest", "x-object-manifest", follows="content source copy_from"),
        kept("content_type", "content-type"),
        kept("content_disposition", "content-disposition"),
        kept("content_encoding", "content-encoding"),
        kept("etag", apart=True, follows=_UPLOADS, empty=Empty.KEEPS),
        kept(
            "delete_at",
            "x-delete-at",
            follows="delete_after",
            normal=values.timestamp,
            write=lambda time: str(int(datetime.fromisoformat(values.timestamp(time)).timestamp())),
            read=lambda seconds: values.timestamp(datetime.fromtimestamp(int(seconds), UTC).isoformat()),
        ),
        optional("delete_after", "", type=NUMBER),
        optional("detect_content_type", "", type=BOOL, default=False),
        optional("metadata", "", type=MAP),
        computed("content_length", "content-length", type=NUMBER, read=int, follows=f"etag {_UPLOADS}"),
        computed("date", read=_http_time),
        computed("last_modified", "last-modified", read=_http_time),
        computed("trans_id", "x-trans-id"),
        parent="container_name",
        key="name",
        id="{container_name}/{name*}",
    ),
    TemporaryUrlType(
        "objectstorage_tempurl_v1",
        swift.OBJECT,
        required("container object", "", replaces=True),
        required("ttl", "", type=NUMBER, replaces=True),
        optional("method", "", replaces=True, default="get", choices="get post"),
        optional("split", "", replaces=True),
        optional("key", "", replaces=True, sensitive=True),
        optional("digest", "", replaces=True, choices="sha1 sha256 sha512"),
        optional("regenerate", "", type=BOOL, replaces=True),
        computed("url", type=STRING, sensitive=True),
    ),
)

SOURCES: tuple[DataSource, ...] = ()
