"""Turns our types into OpenAPI schemas, in the shape of either version."""

import copy
import typing
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import inspect

from moorage.clients.kube.objects import Condition
from moorage.frontends.clusterapi.api.conversion import FieldMove
from moorage.frontends.clusterapi.api.describing import RULES, Fixed, Schema, rules

FIXED = "x-fixed"  # holds a field's `Fixed` until `immutability` has made a rule of it

_PLAIN = {inspect.StrType: "string", inspect.IntType: "integer", inspect.BoolType: "boolean"}
_CONDITION = {
    "type": "What it is about, such as Ready.",
    "status": "True, False or Unknown.",
    "reason": "The cause in one word, which the troubleshooting page explains.",
    "message": "The cause in full, and the remedy.",
    "last_transition_time": "When the status last changed.",
    "observed_generation": "The generation of the spec that it is about.",
}


def of(struct: type) -> Schema:
    return _schema(inspect.type_info(struct))


def _schema(type_: inspect.Type) -> Schema:
    match type_:
        case inspect.StructType(cls=cls, fields=fields):
            schema: Schema = {"type": "object", **copy.deepcopy(getattr(cls, "SCHEMA", {}))}
            if required := [each.encode_name for each in fields if each.required]:
                schema["required"] = required
            elif cls is Condition:
                schema["required"] = ["type"]
            return {**schema, "properties": {each.encode_name: _field(cls, each) for each in fields}}
        case inspect.VarTupleType(item_type=item):
            return {"type": "array", "items": _schema(item)}
        case inspect.DictType(value_type=value):
            return {"type": "object", "additionalProperties": _schema(value)}
        case inspect.LiteralType(values=values):
            return {"type": "string", "enum": list(values)}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
        case inspect.UnionType(types=types):
            options = [each for each in types if not isinstance(each, inspect.NoneType)]
            return _schema(options[0]) if len(options) == 1 else {"x-kubernetes-int-or-string": True}
    return {"type": _PLAIN[type(type_)]}


def _field(struct: type, field: inspect.Field) -> Schema:
    hint = typing.get_type_hints(struct, include_extras=True)[field.name]
    description, *notes = (_CONDITION[field.name],) if struct is Condition else hint.__metadata__
    schema = {"description": description, **_schema(field.type)}
    if field.default is True or (isinstance(field.type, inspect.LiteralType) and not field.required):
        schema["default"] = field.default
    for note in notes:
        schema |= {FIXED: note} if isinstance(note, Fixed) else copy.deepcopy(note)
    return schema


def at(schema: Any, path: Iterable[str]) -> Any:
    """Returns the schema at this path, in which `*` is the items of a list, or None."""
    for name in path:
        schema = schema and (schema["items"] if name == "*" else schema["properties"].get(name))
    return schema


def walk(schema: Schema, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Schema]]:
    """Yields the schema and all within it, each with its path."""
    yield path, schema
    for name, each in schema.get("properties", {}).items():
        yield from walk(each, (*path, name))
    if "items" in schema:
        yield from walk(schema["items"], (*path, "*"))


def add_rules(schema: Schema, more: Schema) -> None:
    schema[RULES] = [*schema.get(RULES, ()), *more[RULES]]


def moved_down(schema: Schema, moves: Iterable[FieldMove]) -> Schema:
    """Returns a copy with these fields where the older shape has them."""
    schema = copy.deepcopy(schema)
    for move in reversed(list(moves)):
        _move_down(schema, move)
    for _, each in walk(schema):
        if {"flavor", "flavorID"} <= each.get("properties", {}).keys():
            add_rules(each, rules({"has(self.flavor) || has(self.flavorID)": "give a flavor or a flavorID"}))
    return schema


def _move_down(schema: Schema, move: FieldMove) -> None:
    old, new = move.old.split("."), move.new.split(".")
    moved = at(schema, new)
    if moved is None:
        return  # of a status that only CAPO writes
    for length in range(len(new), len(old) - 1, -1):
        parent, name = at(schema, new[: length - 1]), new[length - 1]
        if length == len(new) or not parent["properties"][name]["properties"]:
            del parent["properties"][name]
            if name in parent.get("required", ()):
                parent["required"].remove(name)
    holder, successor = at(schema, old[:-1]), ".".join(new[len(old) - 1 :])
    holder["properties"][old[-1]] = moved
    relation = "The opposite of" if move.inverted else "The same as"
    moved["description"] = f"{relation} {successor} in a v1beta2 spec or status: {moved['description']}"
    if move.inverted:
        if FIXED in moved:
            moved[FIXED] = moved[FIXED]._replace(unset=not moved[FIXED].unset)
        for each in holder.get(RULES, ()):
            each["rule"] = each["rule"].replace(
                f"self.?{new[-1]}.orValue(true)", f"!self.?{old[-1]}.orValue(false)"
            )
