"""The types of Barbican."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import mapping, values
from moorage.frontends.terraform.patterns import differences, entries, update_below, verb
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    MAP,
    NUMBER,
    SET,
    Attribute,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.source import DataSource
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import barbican
from moorage.model.step import Action, Content, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class _GuardedType(ManagedType):
    """A secret or a container. Its access control list is set before anything else."""

    acl: Kind

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        if is_set(planned["acl"]):
            [wanted] = planned["acl"]
            body = mapping.create_body(_ACL, wanted) or {"read": {"project-access": True}}
            await cloud.update([update_below(self.acl, row["id"], body)])
        return False

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        if edit.touches("acl"):
            await _GuardedType.complete(self, cloud, row, edit.planned)

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return await _acl(cloud, self.acl, row)


async def _acl(cloud: Operation, kind: Kind, row: Row) -> Row:
    acl = await cloud.look(kind, "", row["id"])
    return {"acl": acl} if isinstance(acl, dict) else {}


class SecretType(_GuardedType):
    """A secret. Its payload is a second call, since a create would strip the white space around it."""

    acl = barbican.SECRET_ACL

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        await super().complete(cloud, row, planned)
        if planned["payload"]:
            headers = {"Content-Type": planned["payload_content_type"] or "text/plain"}
            headers |= (
                {"Content-Encoding": planned["payload_content_encoding"]}
                if planned["payload_content_encoding"]
                else {}
            )
            body = Content(planned["payload"].encode(), headers=headers)
            step = Step(Action.UPDATE, self.kind, row["id"], "it needs its payload", row["id"], body=body)
            await cloud.act(step, lambda secret: bool(secret.get("content_types")))
        await self._set_metadata(cloud, row, {}, planned["metadata"] or {})
        return True

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        await self._set_metadata(cloud, row, edit.prior["metadata"] or {}, edit.planned["metadata"] or {})

    async def _set_metadata(self, cloud: Operation, row: Row, old: Row, new: Row) -> None:
        """Barbican replaces the whole map, and keeps its keys in lower case."""
        if old != new:
            actual = (await cloud.need(barbican.SECRET_METADATA, "", row["id"]))["entries"]
            others = {key: actual[key] for key in actual.keys() - map(str.lower, [*old, *new])}
            await cloud.update([update_below(barbican.SECRET_METADATA, row["id"], others | new)])

    async def state(self, cloud: Operation, row: Row, before: State) -> State:
        if before["secret_ref"] is None:  # it is being imported; a payload never changes
            before = before | await _payload(cloud, row)
        return await super().state(cloud, row, before)

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        metadata = await entries(cloud, barbican.SECRET_METADATA, row["id"])
        return await super().extras(cloud, row, before) | {"metadata": metadata}


async def _payload(cloud: Operation, secret: Row) -> Row:
    """Returns a secret's payload and its type. What is not text is in base 64."""
    if not (media_type := (secret.get("content_types") or {}).get("default")):
        return {}
    content = (await cloud.need(barbican.PAYLOAD.using(headers={"Accept": media_type}), "", secret["id"]))[
        "content"
    ]
    text = content if media_type.startswith("text/") else base64.b64encode(content)
    return {"payload": text.decode(), "payload_content_type": media_type}


class ContainerType(_GuardedType):
    """A container. Only a generic one can be given other secrets."""

    acl = barbican.CONTAINER_ACL

    def is_replaced_by(self, attribute: Attribute, prior: State, planned: State) -> bool:
        return prior["type"] != "generic" if attribute.name == "secret_refs" else bool(attribute.replaces)

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        coming, going = differences(edit.prior["secret_refs"], edit.planned["secret_refs"])
        for each in going:
            await cloud.remove(
                verb(self.kind, row["id"], barbican.REMOVE_SECRET, mapping.create_body(_REFERENCE, each))
            )
        for each in coming:
            await cloud.update(
                [verb(self.kind, row["id"], barbican.ADD_SECRET, mapping.create_body(_REFERENCE, each))]
            )


class _SecretSource(DataSource):
    def query(self, config: State) -> dict[str, Any]:
        dates = {
            "created": "created_at_filter",
            "updated": "updated_at_filter",
            "expiration": "expiration_filter",
        }
        query = {field: _comparison(config[name]) for field, name in dates.items() if config[name]}
        return super().query(config) | query | ({"acl_only": "true"} if config["acl_only"] else {})

    async def extras(self, cloud: Operation, row: Row, config: State) -> Row:
        metadata = await entries(cloud, barbican.SECRET_METADATA, row["id"])
        return (
            await _acl(cloud, barbican.SECRET_ACL, row) | await _payload(cloud, row) | {"metadata": metadata}
        )


async def _container(cloud: Operation, row: Row, config: State) -> Row:
    return await _acl(cloud, barbican.CONTAINER_ACL, row)


def _comparison(text: str) -> str:
    """Returns a time as Barbican filters by it, after the operator that it may begin with."""
    operator = next((each for each in ("gt:", "gte:", "lt:", "lte:") if text.startswith(each)), "")
    return operator + values.timestamp(text.removeprefix(operator)).removesuffix("Z")


_SECRET_TYPES = "symmetric public private passphrase certificate opaque"
_REFERENCE = block(optional("name"), required("secret_ref"))
_ACL = block(
    kept(
        "read",
        type=LIST,
        single=True,
        block=block(
            optional("project_access", "project-access", type=BOOL, default=True),
            optional("users", type=SET),
            computed("created_at", "created", read=values.timestamp),
            computed("updated_at", "updated", read=values.timestamp),
        ),
    )
)
_STANDARD = (
    *computed("creator_id status"),
    *computed("created_at", "created", read=values.timestamp),
    *computed("updated_at", "updated", read=values.timestamp),
)
_GUARDED = kept("acl", type=LIST, single=True, apart=True, block=_ACL)
_SHOWN_ACL = computed("acl", type=LIST, single=True, block=_ACL)
_CONSUMERS = computed("consumers", block=block(computed("name"), computed("url", "URL")))

RESOURCES = (
    SecretType(
        "keymanager_secret_v1",
        barbican.SECRET,
        _STANDARD,
        _GUARDED,
        optional("name"),
        kept("algorithm bit_length mode"),
        kept("secret_type", choices=_SECRET_TYPES),
        optional("expiration", normal=values.timestamp, read=values.timestamp),
        optional("payload", "", sensitive=True, replaces=True, normal=str.strip),
        optional(
            "payload_content_type", "", replaces=True, normal=lambda text: text.partition(";")[0].lower()
        ),
        optional("payload_content_encoding", "", replaces=True, unread=True, choices="base64 binary"),
        optional("metadata", "", type=MAP),
        computed("all_metadata", "metadata", type=MAP, follows="metadata"),
        computed("secret_ref content_types"),
        minutes=30,
    ),
    ContainerType(
        "keymanager_container_v1",
        barbican.CONTAINER,
        _STANDARD,
        _GUARDED,
        _CONSUMERS,
        optional("name"),
        required("type", choices="generic rsa certificate"),
        optional("secret_refs", block=_REFERENCE),
        computed("container_ref"),
        minutes=30,
    ),
    ManagedType(
        "keymanager_order_v1",
        barbican.ORDER,
        required("type", choices="asymmetric key"),
        required(
            "meta",
            type=LIST,
            single=True,
            block=block(
                required("algorithm"),
                required("bit_length", type=NUMBER),
                optional("mode name payload_content_type"),
                optional("expiration", normal=values.timestamp, read=values.timestamp),
            ),
        ),
        computed("order_ref secret_ref container_ref creator_id status sub_status sub_status_message"),
        computed("created updated", read=values.timestamp),
        minutes=30,
    ),
)

SOURCES = (
    _SecretSource(
        "keymanager_secret_v1",
        barbican.SECRET,
        _STANDARD,
        _SHOWN_ACL,
        optional("region", ""),
        optional("name algorithm bit_length mode"),
        optional("secret_type", choices=_SECRET_TYPES),
        optional("acl_only", "", type=BOOL),
        optional("expiration_filter created_at_filter updated_at_filter", "", normal=_comparison),
        computed("secret_ref content_types payload_content_type payload_content_encoding"),
        computed("expiration", read=values.timestamp),
        computed("payload", sensitive=True),
        computed("metadata", type=MAP),
    ),
    DataSource(
        "keymanager_container_v1",
        barbican.CONTAINER,
        _STANDARD,
        _SHOWN_ACL,
        _CONSUMERS,
        optional("region", ""),
        optional("name"),
        computed("type container_ref"),
        computed("secret_refs", block=_REFERENCE),
        extras=_container,
    ),
)
