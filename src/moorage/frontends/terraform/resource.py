"""Create, read, update, delete and import, once for every type. A type that is peculiar overrides a part."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import mapping, planning, validation, values
from moorage.frontends.terraform.schema import (
    BOOL,
    OBJECT,
    Attribute,
    Attributes,
    block,
    computed,
    kept,
    optional,
    table,
)
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model import rows
from moorage.model.kind import Change, Kind, Row
from moorage.model.step import Action, Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

ID = kept("id", "")
REGION = kept("region", "", replaces=True)
TENANT = kept("tenant_id", "project_id", replaces=True)
IN_ERROR = computed("in_error", type=BOOL)  # ours alone: it is how a failed resource shows in a plan
_TIMEOUTS = optional(
    "timeouts", "", type=OBJECT, block=block(optional("create update delete", normal=values.seconds))
)
_DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True)
class Edit:
    """An update in place."""

    prior: State
    planned: State
    config: State
    changed: Sequence[Attribute]

    def touches(self, *names: str) -> bool:
        return any(attribute.name in names for attribute in self.changed)


class ManagedType:
    """One type of resource: its attributes, and its operations in terms of Steps."""

    def __init__(
        self,
        name: str,
        kind: Kind,
        *attributes: Attributes,
        parent: str = "",
        lane: str = "",
        any_of: str = "",
    ) -> None:
        """`parent` is the attribute with the id that is part of the path; `lane` the one that writers contend for."""
        self.name = f"openstack_{name}"
        self.kind = kind
        self.attributes = table(kind, ID, REGION, *attributes, _TIMEOUTS)
        self.names = {attribute.name for attribute in self.attributes}
        self._parent = parent
        self._lane = lane
        self._any_of = any_of.split()

    @property
    def can_block_children(self) -> bool:
        """Whether, while it is in ERROR, nothing below it can be deleted."""
        return self.kind.failure_blocks_children

    def problems(self, config: State) -> Iterator[validation.Problem]:
        yield from validation.problems(self.attributes, config)
        if self._any_of and not any(config[name] for name in self._any_of):
            yield self._any_of[0], f"One of {', '.join(self._any_of)} must be set."

    def timeout(self, state: State, action: str) -> float:
        text = (state["timeouts"] or {}).get(action)
        return values.seconds(text) if text else _DEFAULT_TIMEOUT

    # The five operations

    async def create(self, cloud: Operation, planned: State) -> Row:
        body = await self.create_body(cloud, planned)
        row = await cloud.create(self.steps(Action.CREATE, planned, body))
        if await self.complete(cloud, row, planned):
            row = await cloud.need(self.kind, row["id"])
        return row

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        return await cloud.read(self.kind, self.cloud_id(state), self.parent(state))

    async def visible(self, cloud: Operation, state: State) -> bool:
        return isinstance(await cloud.look(self.kind, self.cloud_id(state), self.parent(state)), dict)

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        for attribute in edit.changed:
            # Only the first plan after an import comes here with such a change.
            wanted, actual = edit.planned[attribute.name], row.get(attribute.field)
            if attribute.change is Change.FIXED and wanted and wanted is not UNKNOWN and wanted != actual:
                raise UserError(
                    f"The imported {self.kind.label} has {attribute.name} {actual}, not {wanted}."
                )
        body = await self.update_body(cloud, row, edit)
        if not body and self.kind.repair and rows.state(self.kind, row) is rows.State.FAILED:
            body = self.kind.repair.body(row)
        if body:
            await cloud.update(self.steps(Action.UPDATE, edit.planned, body))

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self.step(Action.DELETE, state))

    def imported(self, text: str) -> State:
        """Returns the attributes that an import id gives."""
        names = [self._parent, "id"] if self._parent else ["id"]
        parts = text.strip().split("/")
        if len(parts) != len(names) or not all(parts):
            raise UserError(f"The import id of {self.name} is {'/'.join(names).upper()}, not {text[:200]!r}.")
        return dict(zip(names, parts, strict=True))

    # The parts that a type may override

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return {**mapping.create_body(self.attributes, planned), **(planned.get("value_specs") or {})}

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        return mapping.update_body(self.attributes, edit.planned, edit.config, edit.changed)

    def unchanged(self, prior: State, planned: State) -> Iterable[str]:
        """Returns the attributes that differ from the state only in appearance."""
        return ()

    def trusted(self, attribute: Attribute, prior: State, planned: State) -> bool:
        """Says whether this change after an import only tells the state what the import could not learn."""
        return attribute.unread

    def cloud_id(self, state: State) -> str:
        return str(state["id"])

    def alternatives(self, planned: State, body: Row) -> list[Row]:
        """Returns the bodies to try in turn, until the cloud can take one."""
        return [body]

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        """Does what the create call cannot. Returns whether there was anything."""
        return False

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        """Returns the fields that the table names and the row lacks."""
        return {}

    # What the others are made of

    async def state(self, cloud: Operation, row: Row, before: State) -> State:
        return self.shown({**row, **await self.extras(cloud, row, before)}, before)

    def shown(self, row: Row, before: State) -> State:
        """Returns the state for a row that has all its extras."""
        row = {"in_error": rows.state(self.kind, row) is rows.State.FAILED, **row}
        id = before["id"] if validation.is_set(before["id"]) else row["id"]
        return {**mapping.shown(self.attributes, row, before), "id": id}

    def edit(self, prior: State, planned: State, config: State) -> Edit:
        return Edit(prior, planned, config, planning.changes(self.attributes, prior, planned))

    def import_id(self, row: Row, state: State) -> str:
        return f"{self.parent(state)}/{row['id']}".lstrip("/")

    def parent(self, state: State) -> str:
        return str(state[self._parent]) if self._parent else ""

    def steps(self, action: Action, state: State, body: Row) -> list[Step]:
        return [self.step(action, state, each) for each in self.alternatives(state, body)]

    def step(self, action: Action, state: State, body: Any = None, verb: str = "") -> Step:
        names = (state.get(name) for name in ("name", "address", "cidr", "description"))
        return Step(
            action,
            self.kind,
            key=repr(next(filter(validation.is_set, names), "(unnamed)")),
            reason=f"{self.name} is planned so",
            id="" if action is Action.CREATE else self.cloud_id(state),
            parent=self.parent(state),
            body=body,
            verb=verb,
            lane=state[self._lane] if self._lane else "",
        )
