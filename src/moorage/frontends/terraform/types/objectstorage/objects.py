"""openstack_objectstorage_object_v1, and the temporary URL of one."""

from __future__ import annotations

import dataclasses
import email.utils
import hashlib
import hmac
import os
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
    STRING,
    Empty,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.types.objectstorage.container import container_name
from moorage.frontends.terraform.types.objectstorage.metadata import metadata_headers
from moorage.frontends.terraform.validation import Problem
from moorage.frontends.terraform.values import State
from moorage.model.kind import Row
from moorage.model.kinds import swift
from moorage.model.step import Action, Content, Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

_CONTENTS = ("content", "source", "copy_from", "object_manifest")
_UPLOADS = " ".join(_CONTENTS)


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
        headers = mapping.create_body(self.attributes, state) | metadata_headers(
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


def _http_time(text: str) -> str:
    return values.timestamp(email.utils.parsedate_to_datetime(text).isoformat())


OBJECT = ObjectType(
    "objectstorage_object_v1",
    swift.OBJECT,
    required("container_name", "", replaces=True, normal=container_name),
    required("name", "", replaces=True),
    optional("content", "", conflicts="source copy_from object_manifest"),
    optional("source", "", conflicts="copy_from object_manifest"),
    optional("copy_from", "", conflicts="object_manifest content_type content_disposition content_encoding"),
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
)

TEMPORARY_URL = TemporaryUrlType(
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
)
