"""Attributes as the body of a request, and a row as attributes."""

from collections.abc import Collection
from typing import Any

from moorage.frontends.terraform.planning import filled, same
from moorage.frontends.terraform.schema import OBJECT, STRING, Attribute, Attributes, Empty, Mode
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model.kind import Change, Row

_ABSENT = object()
_EMPTIED = ("name", "description", "dns_name", "dns_domain")  # other text is cleared with null


def create_body(attributes: Attributes, planned: State) -> Row:
    """Returns a create's body, without what is not set: a cloud refuses even an empty value for what it lacks."""
    body: Row = {}
    for attribute in attributes:
        value = planned[attribute.name]
        zero_means_something = attribute.mode is not Mode.OPTIONAL or attribute.default
        wanted = value or (isinstance(value, int) and zero_means_something)
        if wanted and _sendable(attribute, value) and (written := _written(attribute, value)) is not None:
            _put(body, attribute.field, written)
        elif attribute.initial is not None:
            _put(body, attribute.field, attribute.initial)
    return body


def update_body(attributes: Attributes, planned: State, config: State, changed: Collection[Attribute]) -> Row:
    """Returns the body of an update: what has changed, and what the cloud takes only together with that."""
    body: Row = {}
    groups = {attribute.group for attribute in changed} - {""}
    for attribute in attributes:
        value = planned[attribute.name]
        if attribute.group:
            cleared = attribute.clearable and attribute in changed
            due = cleared or (attribute.group in groups and config[attribute.name] not in (None, "", []))
        else:
            due = attribute in changed
        if due and attribute.change in (Change.MUTABLE, None) and _sendable(attribute, value):
            _put(body, attribute.field, _written(attribute, value))
    return body


def _sendable(attribute: Attribute, value: Any) -> bool:
    in_body = attribute.field and not attribute.apart and attribute.mode is not Mode.COMPUTED
    return bool(in_body) and value is not UNKNOWN


def _written(attribute: Attribute, value: Any) -> Any:
    """Returns an attribute's value in the form that the cloud takes."""
    if attribute.write:
        return attribute.write(value)
    if attribute.block:
        elements = [create_body(attribute.block, element) for element in value or ()]
        return next(iter(elements), None) if attribute.single else elements
    if not value:
        return _written_empty(attribute, value)
    if attribute.normal and attribute.type == STRING:
        return attribute.normal(value) or value
    return value


def _written_empty(attribute: Attribute, value: Any) -> Any:
    """Returns what to send for null, zero, false or nothing: that very value, or whatever clears the field."""
    if attribute.empty is Empty.RESETS:
        return None
    cannot_be_unset = attribute.computed and not attribute.clearable
    if attribute.default or attribute.mode is Mode.REQUIRED or cannot_be_unset:
        return value
    nullable = attribute.shape in ("string", "number") and attribute.field not in _EMPTIED
    return None if nullable else attribute.zero


def _put(body: Row, field: str, value: Any) -> None:
    outer, _, inner = field.rpartition(".")
    (body.setdefault(outer, {}) if outer else body)[inner] = value


def shown(attributes: Attributes, row: Row, before: State) -> State:
    """Returns the state for this row. A value that has not changed keeps the spelling that it had."""
    state = {}
    for attribute in attributes:
        old, actual = before.get(attribute.name), _field(row, attribute.field)
        if attribute.unread or actual is _ABSENT:
            state[attribute.name] = _resolved(attribute, old)
            continue
        new = _read(attribute, actual)
        undecided = old is None and (attribute.computed or attribute.is_block)
        state[attribute.name] = old if same(attribute, old, new) and not undecided else new
    return state


def with_zeros(attributes: Attributes, state: State) -> State:
    """Returns the state with an empty value for each collection and field of the cloud that is null, as upstream.

    Configurations put these into strings, conditions and loops, where null is an error.
    """
    readable = (each for each in attributes if each.field and not each.unread)
    collections = (each for each in attributes if each.shape in ("set", "list", "map"))
    return state | {each.name: each.zero for each in (*readable, *collections) if state[each.name] is None}


def _field(row: Row, field: str) -> Any:
    outer, _, inner = field.partition(".")
    if outer not in row:
        return _ABSENT
    return (row[outer] or {}).get(inner) if inner else row[outer]


def _read(attribute: Attribute, actual: Any) -> Any:
    if actual is None:
        return _nothing(attribute)
    if attribute.read:
        return attribute.read(actual)
    if attribute.block:
        elements = ([actual] if actual else []) if attribute.single else actual
        return [filled(attribute.block, shown(attribute.block, each, {})) for each in elements]
    return actual


def _nothing(attribute: Attribute) -> Any:
    """Returns the value for a null. Configurations for upstream put such attributes into strings, where null fails."""
    return None if attribute.shape in ("number", "bool") else attribute.zero


def _resolved(attribute: Attribute, value: Any) -> Any:
    """Returns the state for a planned value of which the cloud says nothing. No unknown may reach the state."""
    if value is UNKNOWN or (value is None and (attribute.is_block or attribute.computed)):
        return _nothing(attribute)
    if value is None:
        return attribute.default
    if value and attribute.block and attribute.type != OBJECT:
        return [shown(attribute.block, {}, element) for element in value]
    return value
