"""Writes a status in the shape of the version in which its object is stored."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from moorage.clients.kube.api import Api
from moorage.clients.kube.edits import edit
from moorage.clients.kube.objects import ResourceType
from moorage.frontends.clusterapi.api import conversion
from moorage.frontends.clusterapi.api.conversion import OLD
from moorage.frontends.clusterapi.api.describing import CapoModel
from moorage.frontends.clusterapi.api.objects import Infrastructure

Stored = TypeVar("Stored", bound=Infrastructure)


async def store_status(api: Api, type: ResourceType[Stored], target: Stored, status: CapoModel) -> None:
    """Makes this the object's whole status. It writes nothing if that is so already."""
    # Going up and down fills in what each shape requires.
    document = conversion.to_new_shape(
        type.kind, {"status": msgspec.json.decode(msgspec.json.encode(status))}
    )
    wanted = (conversion.to_old_shape(type.kind, document) if type.version == OLD else document)["status"]

    def change(current: Stored) -> dict[str, Any] | None:
        patch = _merge_patch(current.stored_status, wanted)
        return {"status": patch} if patch else None

    await edit(api, type, target, change, subresource="status")


def _merge_patch(actual: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the JSON merge patch that turns `actual` into `wanted`."""
    patch: dict[str, Any] = {name: None for name in actual if name not in wanted}
    for name, value in wanted.items():
        if actual.get(name) != value:
            nested = isinstance(value, dict) and isinstance(actual.get(name), dict)
            patch[name] = _merge_patch(actual[name], value) if nested else value
    return patch
