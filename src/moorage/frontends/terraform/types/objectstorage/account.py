"""openstack_objectstorage_account_v1."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorage.frontends.terraform import values
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import (
    MAP,
    NUMBER,
    computed,
    kept,
    optional,
)
from moorage.frontends.terraform.types.objectstorage.metadata import metadata_headers
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import swift
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

_QUOTA = "Quota-Bytes"  # an account's metadata that only the operator may change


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
        if headers := metadata_headers("account", removable, new):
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


ACCOUNT = AccountType(
    "objectstorage_account_v1",
    swift.ACCOUNT,
    kept("project_id", "", replaces=True),
    optional("metadata", type=MAP),
    computed("headers", type=MAP),
    computed("bytes_used quota_bytes container_count object_count", type=NUMBER),
    id="{project_id}",
)
