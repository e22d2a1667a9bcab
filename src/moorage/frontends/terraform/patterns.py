"""Sorts of resource, and ways of changing one, that several services have in common."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import MAP, SET, Attributes, computed, optional, required
from moorage.frontends.terraform.values import State, json_text
from moorage.model.kind import Kind, Row, States
from moorage.model.step import Action, Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

TAGS = (*optional("tags", "", type=SET), *computed("all_tags", "tags", follows="tags"))
VALUE_SPECS = optional("value_specs", "", type=MAP, replaces=True, unread=True)


class TaggedType(ManagedType):
    """A resource whose tags take a call of their own. Tags that the configuration does not manage are left alone."""

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        return await self._tag(cloud, row, [], planned["tags"] or [])

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        await self._tag(cloud, row, edit.prior["tags"] or [], edit.planned["tags"] or [])

    async def _tag(self, cloud: Operation, row: Row, old: list[str], new: list[str]) -> bool:
        actual = set(row.get("tags") or ())
        wanted = actual.difference(old).union(new)
        if wanted != actual:
            await cloud.update([self.step(Action.UPDATE, row, {"tags": sorted(wanted)}, verb="tags")])
        return wanted != actual

    def shown(self, row: Row, before: State) -> State:
        tags = before["tags"] and [tag for tag in before["tags"] if tag in row.get("tags", ())]
        return super().shown(row, {**before, "tags": tags})


class LinkType(ManagedType):
    """Something that has no id in the cloud, such as a role on a project. Making it again changes nothing."""

    async def add(self, cloud: Operation, state: State) -> None:
        raise NotImplementedError

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["id"] = self.state_id(planned, {})
        await self.add(cloud, planned)
        return await self.fetch(cloud, planned) or {}

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        """Returns the row with its key from its parent's list, unless the parent has gone."""
        found = await cloud.find_below(self.kind_for(state), self.parent(state))
        return next((row for row in found if row["id"] == self.cloud_id(state)), None)

    async def visible(self, cloud: Operation, state: State) -> bool:
        return await self.fetch(cloud, state) is not None

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        pass


class QuotaType(ManagedType):
    """A project's quota. It always exists, so it is only ever updated, and destroying it changes nothing."""

    def __init__(self, name: str, kind: Kind, *attributes: Attributes) -> None:
        project = required("project_id", "", replaces=True)
        id = "{project_id}/{region?}"
        super().__init__(
            name, kind, project, *attributes, key="project_id", id=id, imports=f"{id} {{project_id}}"
        )

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["id"] = self.state_id(planned, {})
        if body := await self.create_body(cloud, planned):
            await cloud.update(self.steps(Action.UPDATE, planned, body))
        return await cloud.need(self.kind_for(planned), planned["project_id"])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        pass


async def exactly_one(cloud: Operation, kind: Kind, **filters: str) -> Row:
    """Returns the one resource that matches, or raises a `UserError`."""
    found = await cloud.find(kind, filters)
    if len(found) != 1:
        wanted = ", ".join(f"{name} {value!r}" for name, value in filters.items())
        raise UserError(
            f"Exactly one {kind.label} must have the {wanted}, and this project sees {len(found)}."
        )
    return found[0]


def unwatched(kind: Kind) -> Kind:
    """Returns the kind for writes whose end is not awaited."""
    return dataclasses.replace(kind.whole, states=States())


def verb(kind: Kind, id: str, name: str, body: Any = None, **query: str) -> Step:
    """Returns the step that calls `<resource>/<name>`."""
    return Step(
        Action.UPDATE, kind, id, "it is planned so", id, body=body, verb=name, query=tuple(query.items())
    )


def update_below(kind: Kind, parent: str, body: Row) -> Step:
    """Returns the step that writes something with no id of its own below a resource, such as its metadata."""
    return Step(Action.UPDATE, kind, f"of {parent}", "it is planned so", parent=parent, body=body)


def differences(old: Iterable[Any] | None, new: Iterable[Any] | None) -> tuple[list[Any], list[Any]]:
    """Returns the elements that come and those that go."""
    before, after = ({json_text(each): each for each in elements or ()} for elements in (old, new))
    return [after[key] for key in after if key not in before], [
        before[key] for key in before if key not in after
    ]


async def set_entries(
    cloud: Operation, kind: Kind, parent: str, old: Mapping[str, str] | None, new: Mapping[str, str] | None
) -> bool:
    """Changes a map that is kept below a resource, and leaves the keys of others. Says whether it had to."""
    old, new = old or {}, new or {}
    if changed := {key: value for key, value in new.items() if old.get(key) != value}:
        await cloud.update([update_below(kind, parent, changed)])
    for key in sorted(old.keys() - new.keys()):
        await cloud.remove(Step(Action.DELETE, kind, f"of {parent}", "it is planned so", key, parent))
    return old != new


async def entries(cloud: Operation, kind: Kind, parent: str) -> Mapping[str, str]:
    """Returns such a map, or an empty one if this credential may not read it."""
    row = await cloud.look(kind, "", parent)
    return dict(row["entries"]) if isinstance(row, dict) else {}


def still_set(configured: Mapping[str, str] | None, actual: Mapping[str, str]) -> Mapping[str, str] | None:
    """Returns the configured keys of a map that others write too, with the values that they have now."""
    return configured and {key: actual[key] for key in configured if key in actual}
