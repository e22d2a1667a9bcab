"""Attributes. A table gives their names and modes; their types, and what forces a replacement, come from the Kind."""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from moorage.frontends.terraform import protocol
from moorage.frontends.terraform.values import State
from moorage.model.kind import Change, Kind

STRING, NUMBER, BOOL = "string", "number", "bool"
SET, LIST, MAP = ("set", STRING), ("list", STRING), ("map", STRING)
OBJECT = "object"  # a block that appears once or not at all, and is no list
_TYPES = {str: STRING, int: NUMBER, float: NUMBER, bool: BOOL, set: SET, list: LIST, dict: MAP}


class Mode(Enum):
    """Who gives an attribute its value."""

    REQUIRED = auto()
    OPTIONAL = auto()  # leaving it out clears it
    KEPT = auto()  # leaving it out keeps what the cloud has
    COMPUTED = auto()


class Empty(Enum):
    """What "" or [] means for a KEPT attribute.

    Modules pass these for "not set", and another resource may be setting the field: a pool makes itself its
    listener's default. So by default they clear only a value that the configuration itself has given before.
    """

    CLEARS_OURS = auto()
    CLEARS = auto()  # whatever the cloud has
    RESETS = auto()  # once, since the cloud answers a null with its default
    KEEPS = auto()  # the cloud has to have a value


@dataclass(frozen=True)
class Attribute:
    """One attribute of a resource, a data source or a block."""

    name: str
    mode: Mode
    field: str  # the cloud's name, with a dot to reach into an object; empty if the cloud has no such thing
    type: Any = None
    block: tuple["Attribute", ...] = ()  # of each element, if the elements are objects
    single: bool = False  # the block appears at most once, and the cloud has an object rather than a list
    change: Change | None = None  # None if the Kind lacks the field, and the resource's code supplies it
    replaces: bool | None = None
    default: Any = None
    sensitive: bool = False
    empty: Empty | None = None  # `table` gives CLEARS_OURS to any text that can be updated

    initial: Any = None  # what a create sends if it has no value, where the cloud's default is another
    apart: bool = False  # it is read from the row, and no part of a create's or an update's body
    unread: bool = False  # the state keeps what was configured
    unordered: bool = False  # a list to Terraform, and a set to the cloud
    normal: Callable[[Any], Any] | None = None  # one form for all spellings; also checks the configuration
    recorded: Callable[[Any], Any] | None = None  # what the state gets in place of the configured value
    write: Callable[[Any], Any] | None = None
    read: Callable[[Any], Any] | None = None
    group: str = ""  # attributes that the cloud takes only together
    follows: str = ""  # attributes whose change makes this one unknown

    choices: str = ""
    between: tuple[int, int] | None = None
    fraction: bool = False  # a number that need not be whole
    conflicts: str = ""
    needs: str = ""

    @property
    def computed(self) -> bool:
        return self.mode in (Mode.KEPT, Mode.COMPUTED)

    @property
    def clearable(self) -> bool:
        return self.empty not in (None, Empty.KEEPS)

    @property
    def is_block(self) -> bool:
        """Whether Terraform sees a block. Objects that only the cloud fills are a plain attribute to it."""
        return bool(self.block) and self.mode is not Mode.COMPUTED

    @property
    def shape(self) -> str:
        return str(self.type if isinstance(self.type, str) else self.type[0])

    @property
    def zero(self) -> Any:
        return {STRING: "", NUMBER: 0, BOOL: False, "set": [], "list": [], "map": {}}.get(self.shape)

    @property
    def unset(self) -> Any:
        """Its value when it is left out. A list or set of blocks is never null."""
        return self.zero if self.is_block else None


Attributes = tuple[Attribute, ...]


def _row(mode: Mode, names: str, field: str | None = None, **details: Any) -> Attributes:
    return tuple(Attribute(name, mode, name if field is None else field, **details) for name in names.split())


# Each makes one row of a table: names that are separated by spaces, and what they have in common.
required = functools.partial(_row, Mode.REQUIRED)
optional = functools.partial(_row, Mode.OPTIONAL)
kept = functools.partial(_row, Mode.KEPT)
computed = functools.partial(_row, Mode.COMPUTED)


def table(kind: Kind | None, *rows: Attributes) -> Attributes:
    """Returns the attributes of these rows, completed from the description of the kind."""
    return tuple(_bound(attribute, kind) for row in rows for attribute in row)


def _bound(attribute: Attribute, kind: Kind | None) -> Attribute:
    name, dot, _ = attribute.field.partition(".")
    field = kind.whole.fields.get(name) if kind else None
    if field is None or dot:
        if kind and attribute.field and not (dot or attribute.type):
            raise LookupError(f"{kind} has no field {name}")
        return dataclasses.replace(attribute, type=attribute.type or STRING)
    fixed = field.change in (Change.FIXED, Change.GIVEN)
    updatable_text = attribute.mode is Mode.KEPT and field.change is Change.MUTABLE and field.type is str
    return dataclasses.replace(
        attribute,
        empty=attribute.empty or (Empty.CLEARS_OURS if updatable_text else None),
        type=attribute.type or _TYPES[field.type],
        change=field.change,
        replaces=fixed if attribute.replaces is None else attribute.replaces,
        unordered=field.type is set,
        fraction=field.type is float,
    )


def block(*rows: Attributes) -> Attributes:
    """Returns the attributes of a nested block, which no kind describes."""
    return table(None, *rows)


def conformed(attributes: Iterable[Attribute], stored: State) -> State:
    """Returns the state with exactly these attributes, whichever release of whichever provider stored it."""
    state = {}
    for attribute in attributes:
        value = stored.get(attribute.name)
        if value is None:
            value = attribute.unset
        elif attribute.type == OBJECT:
            value = conformed(attribute.block, value)
        elif attribute.block:
            value = [conformed(attribute.block, each or {}) for each in value]
        state[attribute.name] = value
    return state


def described(attributes: Attributes, version: int = 0) -> protocol.Message:
    """Returns the schema as the protocol has it."""
    return {"version": version, "block": _described_block(attributes)}


def _described_block(attributes: Attributes) -> protocol.Message:
    nestings = {OBJECT: protocol.SINGLE, "list": protocol.LIST, "set": protocol.SET}
    blocks = [
        {
            "type_name": each.name,
            "block": _described_block(each.block),
            "nesting": nestings[each.shape],
            "min_items": int(each.mode is Mode.REQUIRED),
            "max_items": int(each.single),
        }
        for each in attributes
        if each.is_block
    ]
    return {
        "attributes": [_described(each) for each in attributes if not each.is_block],
        "block_types": blocks,
    }


def _described(attribute: Attribute) -> protocol.Message:
    return {
        "name": attribute.name,
        "type": json.dumps(_full_type(attribute)).encode(),
        "required": attribute.mode is Mode.REQUIRED,
        "optional": attribute.mode in (Mode.OPTIONAL, Mode.KEPT),
        "computed": attribute.computed,
        "sensitive": attribute.sensitive,
    }


def _full_type(attribute: Attribute) -> Any:
    if attribute.block:
        return attribute.shape, (OBJECT, {each.name: _full_type(each) for each in attribute.block})
    return attribute.type
