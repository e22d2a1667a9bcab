"""The resources of Cinder."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import LinkType, QuotaType, set_entries, still_set, verb
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import MAP, kept, optional, required
from moorage.frontends.terraform.types.blockstorage.volume import HOST_ATTACHMENT, VOLUME
from moorage.frontends.terraform.validation import Problem, is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Row
from moorage.model.kinds import cinder
from moorage.model.step import Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class TypeType(ManagedType):
    """A volume type, whose extra specs change by calls of their own."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        return {"os-volume-type-access:is_public": body.pop("is_public"), **body}

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        await set_entries(
            cloud, cinder.VOLUME_TYPE_SPECS, row["id"], edit.prior["extra_specs"], edit.planned["extra_specs"]
        )


class TypeAccessType(LinkType):
    """A project's access to a private volume type."""

    async def add(self, cloud: Operation, state: State) -> None:
        if not await self.fetch(cloud, state):
            await cloud.update([self._action(state, "addProjectAccess")])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self._action(state, "removeProjectAccess"))

    def _action(self, state: State, name: str) -> Step:
        return verb(
            cinder.VOLUME_TYPE,
            state["volume_type_id"],
            cinder.ACTION,
            {name: {"project": state["project_id"]}},
        )


class QosType(ManagedType):
    """A QoS specification. Cinder takes its specs beside its other fields, and shows them apart."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        return {**body.pop("specs", {}), **body}

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = await super().update_body(cloud, row, edit)
        return {**body.pop("specs", {}), **body}

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        if keys := sorted(row["specs"].keys() - (edit.planned["specs"] or {}).keys()):
            await cloud.remove(verb(self.kind, row["id"], cinder.DELETE_KEYS, {"keys": keys}))

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(verb(self.kind, row["id"], cinder.DISASSOCIATE_ALL))
        await super().delete(cloud, row, state)


class QosAssociationType(LinkType):
    """A volume type's QoS specification."""

    async def add(self, cloud: Operation, state: State) -> None:
        await cloud.update([self._call(state, cinder.ASSOCIATE)])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self._call(state, cinder.DISASSOCIATE))

    def _call(self, state: State, name: str) -> Step:
        return verb(cinder.VOLUME_QOS, state["qos_id"], name, vol_type_id=state["volume_type_id"])


class VolumeQuotaType(QuotaType):
    """A project's quota of volumes. Of the limits for single volume types, it manages those that it names."""

    def problems(self, config: State) -> Iterator[Problem]:
        yield from super().problems(config)
        for key, text in config["volume_type_quota"].items() if is_set(config["volume_type_quota"]) else ():
            if is_set(text) and not re.fullmatch(r"-?[0-9]{1,12}", text):
                yield "volume_type_quota", f"In volume_type_quota, {key} must be a whole number."

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return await super().create_body(cloud, planned) | _by_type(planned)

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = await super().update_body(cloud, row, edit)
        return body | (_by_type(edit.planned) if edit.touches("volume_type_quota") else {})

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return {"volume_type_quota": still_set(before["volume_type_quota"], values.as_text(row["by_type"]))}


def _by_type(state: State) -> Row:
    return {key: int(text) for key, text in (state["volume_type_quota"] or {}).items()}


RESOURCES = (
    VOLUME,
    HOST_ATTACHMENT,
    TypeType(
        "blockstorage_volume_type_v3",
        cinder.VOLUME_TYPE.using(query={"is_public": "None"}),
        required("name"),
        kept("description"),
        kept("is_public", initial=False),
        kept("extra_specs", replaces=False),
    ),
    TypeAccessType(
        "blockstorage_volume_type_access_v3",
        cinder.VOLUME_TYPE_ACCESS,
        required("volume_type_id project_id", "", replaces=True),
        parent="volume_type_id",
        key="project_id",
        id="{volume_type_id}/{project_id}",
    ),
    QosType(
        "blockstorage_qos_v3",
        cinder.VOLUME_QOS,
        required("name"),
        optional("consumer", default="back-end", choices="front-end back-end both"),
        optional("specs"),
    ),
    QosAssociationType(
        "blockstorage_qos_association_v3",
        cinder.VOLUME_QOS_ASSOCIATION,
        required("qos_id volume_type_id", "", replaces=True),
        parent="qos_id",
        key="volume_type_id",
        id="{qos_id}/{volume_type_id}",
    ),
    VolumeQuotaType(
        "blockstorage_quotaset_v3",
        cinder.QUOTA,
        kept(" ".join(cinder.QUOTA.fields)),
        optional("volume_type_quota", type=MAP, apart=True),
    ),
)
