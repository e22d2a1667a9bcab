"""Create, read, update, delete and import, once for every type. A type that is peculiar overrides a part."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import mapping, planning, validation, values
from moorage.frontends.terraform.ids import IdFormat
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
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class Edit:
    """An update in place."""

    prior: State
    planned: State
    config: State
    changed: Sequence[Attribute]
    imported: bool  # it is the first since an import

    def touches(self, *names: str) -> bool:
        return any(attribute.name in names for attribute in self.changed)


class ManagedType:
    """One type of resource: its attributes, and its operations in terms of Steps."""

    version = 0  # of its schema
    is_in_cloud = True  # and not only in the state

    def __init__(
        self,
        name: str,
        kind: Kind,
        *attributes: Attributes,
        parent: str = "",
        key: str = "",
        lane: str = "",
        id: str = "{id}",
        imports: str = "",
        any_of: str = "",
        minutes: int = 10,
    ) -> None:
        """`parent`, `key` and `lane` each name an attribute.

        `parent` has the id that is part of the path, `key` the cloud's id for the resource if the state's `id` lacks
        that, and `lane` the id that writers contend for. `id` is the `IdFormat` of the state's id, and `imports` are
        those that an import takes, if it takes others. `minutes` is the default timeout.
        """
        self.name = f"openstack_{name}"
        self.kind = kind
        self.attributes = table(kind, ID, REGION, *attributes, _TIMEOUTS)
        self._parent = parent
        self._key = key
        self._lane = lane
        self._id = IdFormat(id)
        self._imports = [IdFormat(each) for each in (imports or id).split()]
        self._any_of = any_of.split()
        self._minutes = minutes

    @property
    def can_block_children(self) -> bool:
        """Whether, while it is in ERROR, nothing below it can be deleted."""
        return self.kind.failure_blocks_children

    def problems(self, config: State) -> Iterator[validation.Problem]:
        return validation.problems(self.attributes, config, self._any_of)

    def timeout(self, state: State, action: str) -> float:
        text = (state["timeouts"] or {}).get(action)
        return values.seconds(text) if text else 60.0 * self._minutes

    # The five operations

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        wanted = planned | {
            each.name: config[each.name] for each in self.attributes if each.recorded and not each.computed
        }
        steps = self.steps(Action.CREATE, planned, await self.create_body(cloud, wanted))
        row = await cloud.create(steps)
        # Only the create's reply holds a new secret. If that is lost, what was made is of use to nobody.
        while (secret := self.new_secret(planned)) and not cloud.creation.reply.get(secret):
            await cloud.start_again(self.step(Action.DELETE, planned | {"id": self.state_id(planned, row)}))
            row = await cloud.create(steps)
        if await self.complete(cloud, row, planned):
            row = await cloud.need(self.kind_for(planned), row["id"], self.parent(planned))
        return row | ({secret: cloud.creation.reply[secret]} if secret else {})

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        return await cloud.read_with_others(self.kind_for(state), self.cloud_id(state), self.parent(state))

    async def visible(self, cloud: Operation, state: State) -> bool:
        return isinstance(
            await cloud.look(self.kind_for(state), self.cloud_id(state), self.parent(state)), dict
        )

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        for attribute in edit.changed:
            # Only the first plan after an import comes here with such a change.
            wanted, actual = edit.planned[attribute.name], row.get(attribute.field)
            if attribute.change is Change.FIXED and wanted and wanted is not UNKNOWN and wanted != actual:
                raise UserError(
                    f"The imported {self.kind.label} has {attribute.name} {actual}, not {wanted}."
                )
        body = await self.update_body(cloud, row, edit)
        if not body and self.kind.repair and rows.has_failed(self.kind, row):
            body = self.kind.repair.body(row)
        if body:
            await cloud.update(self.steps(Action.UPDATE, edit.planned, body))

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self.step(Action.DELETE, state))

    def imported(self, text: str) -> State:
        """Returns the attributes that an import id gives."""
        for each in self._imports:
            if parts := each.parse(text.strip()):
                state = {name: parts.get(name) or None for name in (*self._id.names, *parts)}
                return state | {"id": self._id.format(state)}
        raise UserError(
            f"The import id of {self.name} is {' or '.join(map(str, self._imports))}, not {text[:200]!r}."
        )

    # The parts that a type may override

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        specs = {key: _TRUTH.get(text, text) for key, text in (planned.get("value_specs") or {}).items()}
        return mapping.create_body(self.attributes, planned) | specs

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        return mapping.update_body(self.attributes, edit.planned, edit.config, edit.changed)

    def kind_for(self, state: State) -> Kind:
        """Returns the kind, with the options that the calls for this resource need."""
        return self.kind

    def adjusted(self, config: State, prior: State, planned: State) -> State:
        """Returns the attributes that the plan is to have otherwise, such as those that differ only in appearance."""
        return {}

    def is_replaced_by(self, attribute: Attribute, prior: State, planned: State) -> bool:
        return bool(attribute.replaces)

    def warnings(self, edit: Edit) -> Iterable[tuple[str, str]]:
        """Returns the summary and detail of what a user should know about an update in place."""
        return ()

    def new_secret(self, planned: State) -> str:
        """Returns the field of a secret that the cloud will make up, and show once."""
        return ""

    def upgraded(self, version: int, stored: State) -> State:
        """Returns the attributes that were stored under an earlier version of the schema."""
        return stored

    def trusted(self, attribute: Attribute, prior: State, planned: State) -> bool:
        """Says whether this change after an import only tells the state what the import could not learn."""
        return attribute.unread

    def cloud_id(self, state: State) -> str:
        if self._key:
            return str(state[self._key])
        return str((self._id.parse(state["id"]) or {}).get("id", state["id"]))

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
        row = {"in_error": rows.has_failed(self.kind, row), **row}
        id = before["id"] if validation.is_set(before["id"]) else self.state_id(before, row)
        return {**mapping.shown(self.attributes, row, before), "id": id}

    def edit(self, prior: State, planned: State, config: State, *, imported: bool) -> Edit:
        return Edit(prior, planned, config, planning.changes(self.attributes, prior, planned), imported)

    def state_id(self, state: State, row: Row) -> str:
        return self._id.format(state | {"id": row.get("id")})

    def import_id(self, row: Row, state: State) -> str:
        """Returns the import id, in the first form whose parts are known."""
        parts = state | {"id": row["id"]}
        fitting = (
            each for each in self._imports if all(validation.is_set(parts[name]) for name in each.names)
        )
        return next(fitting, self._imports[-1]).format(parts)

    def title(self, state: State) -> str:
        """Returns what people know the resource by."""
        names = (state.get(name) for name in ("name", "address", "cidr", "description"))
        return str(next(filter(validation.is_set, names), "(unnamed)"))

    def parent(self, state: State) -> str:
        return str(state[self._parent]) if self._parent else ""

    def steps(self, action: Action, state: State, body: Row) -> list[Step]:
        return [self.step(action, state, each) for each in self.alternatives(state, body)]

    def step(self, action: Action, state: State, body: Any = None, verb: str = "") -> Step:
        return Step(
            action,
            self.kind_for(state),
            key=repr(self.title(state)),
            reason=f"{self.name} is planned so",
            id="" if action is Action.CREATE else self.cloud_id(state),
            parent=self.parent(state),
            body=body,
            verb=verb,
            lane=state[self._lane] if self._lane else "",
        )
