"""The messages of plugin protocol 6 that we use, with only the fields that we use, and their encoding.

A message is a dict. The protobuf library would add a tenth of a second to each of the provider's many starts,
for the two wire types that these messages have.
"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any

from moorage.frontends.terraform import values

Message = dict[str, Any]
Layout = Mapping[str, tuple[int, Any]]
"""Each field's number and type. A type is a `Scalar`, a layout, or a list of one of those for a repeated field."""


class Scalar(Enum):
    """The type of a field that is no message."""

    NUMBER = auto()  # or a bool, or an enum
    TEXT = auto()
    BYTES = auto()
    VALUE = auto()  # a Terraform value, as MessagePack within a message of its own


NUMBER, TEXT, BYTES, VALUE = Scalar
ERROR, WARNING = 1, 2  # a diagnostic's severity
SINGLE, LIST, SET = 1, 2, 3  # how a block nests

_DYNAMIC: Layout = {"msgpack": (1, BYTES)}
_PATH: Layout = {"steps": (1, [{"attribute_name": (1, TEXT)}])}
_DIAGNOSTICS = [{"severity": (1, NUMBER), "summary": (2, TEXT), "detail": (3, TEXT), "attribute": (4, _PATH)}]
_ATTRIBUTE: Layout = {
    "name": (1, TEXT),
    "type": (2, BYTES),
    "required": (4, NUMBER),
    "optional": (5, NUMBER),
    "computed": (6, NUMBER),
    "sensitive": (7, NUMBER),
}
_BLOCK: dict[str, tuple[int, Any]] = {"attributes": (2, [_ATTRIBUTE])}
_NESTED: Layout = {
    "type_name": (1, TEXT),
    "block": (2, _BLOCK),
    "nesting": (3, NUMBER),
    "min_items": (4, NUMBER),
    "max_items": (5, NUMBER),
}
_BLOCK["block_types"] = (3, [_NESTED])
_SCHEMA: Layout = {"version": (1, NUMBER), "block": (2, _BLOCK)}
_SCHEMAS = [{"name": (1, TEXT), "schema": (2, _SCHEMA)}]  # a map travels as a list of its entries
_TYPED_CONFIG: Layout = {"type_name": (1, TEXT), "config": (2, VALUE)}
_TYPED_CHANGE: Layout = {
    "type_name": (1, TEXT),
    "prior": (2, VALUE),
    "config": (4, VALUE),
    "private": (5, BYTES),
}

SERVICE = "tfplugin6.Provider"
CALLS: Mapping[str, tuple[Layout, Layout]] = {
    "GetProviderSchema": (
        {},
        {
            "provider": (1, _SCHEMA),
            "resources": (2, _SCHEMAS),
            "data_sources": (3, _SCHEMAS),
            "diagnostics": (4, _DIAGNOSTICS),
            "capabilities": (6, {"plan_destroy": (1, NUMBER), "schema_call_optional": (2, NUMBER)}),
        },
    ),
    "ValidateProviderConfig": ({"config": (1, VALUE)}, {"diagnostics": (2, _DIAGNOSTICS)}),
    "ValidateResourceConfig": (_TYPED_CONFIG, {"diagnostics": (1, _DIAGNOSTICS)}),
    "ValidateDataResourceConfig": (_TYPED_CONFIG, {"diagnostics": (1, _DIAGNOSTICS)}),
    "ConfigureProvider": ({"config": (2, VALUE)}, {"diagnostics": (1, _DIAGNOSTICS)}),
    "UpgradeResourceState": (
        {"type_name": (1, TEXT), "version": (2, NUMBER), "stored": (3, {"json": (1, BYTES)})},
        {"state": (1, VALUE), "diagnostics": (2, _DIAGNOSTICS)},
    ),
    "ReadResource": (
        {"type_name": (1, TEXT), "state": (2, VALUE), "private": (3, BYTES)},
        {"state": (1, VALUE), "diagnostics": (2, _DIAGNOSTICS), "private": (3, BYTES)},
    ),
    "PlanResourceChange": (
        {**_TYPED_CHANGE, "proposed": (3, VALUE)},
        {
            "planned": (1, VALUE),
            "requires_replace": (2, [_PATH]),
            "private": (3, BYTES),
            "diagnostics": (4, _DIAGNOSTICS),
            "legacy_type_system": (5, NUMBER),
        },
    ),
    "ApplyResourceChange": (
        {**_TYPED_CHANGE, "planned": (3, VALUE)},
        {
            "state": (1, VALUE),
            "private": (2, BYTES),
            "diagnostics": (3, _DIAGNOSTICS),
            "legacy_type_system": (4, NUMBER),
        },
    ),
    "ImportResourceState": (
        {"type_name": (1, TEXT), "id": (2, TEXT)},
        {
            "resources": (1, [{"type_name": (1, TEXT), "state": (2, VALUE), "private": (3, BYTES)}]),
            "diagnostics": (2, _DIAGNOSTICS),
        },
    ),
    "ReadDataSource": (_TYPED_CONFIG, {"state": (1, VALUE), "diagnostics": (2, _DIAGNOSTICS)}),
    "StopProvider": ({}, {}),
}


def path(attribute: str) -> Message:
    """Returns the protocol's reference to a top-level attribute."""
    return {"steps": [{"attribute_name": attribute}]}


def diagnostic(severity: int, summary: str, detail: str = "", attribute: str = "") -> Message:
    where = {"attribute": path(attribute)} if attribute else {}
    return {"severity": severity, "summary": summary, "detail": detail, **where}


def encode(layout: Layout, message: Message) -> bytes:
    """Returns a message as Protobuf."""
    out = bytearray()
    for name, value in message.items():
        number, type_ = layout[name]
        type_, items = (type_[0], value) if isinstance(type_, list) else (type_, [value])
        for item in items:
            if type_ is NUMBER:
                out += _varint(number << 3) + _varint(item)
            else:
                data = _payload(type_, item)
                out += _varint(number << 3 | 2) + _varint(len(data)) + data
    return bytes(out)


def _payload(type_: Any, value: Any) -> bytes:
    if type_ is VALUE:
        return encode(_DYNAMIC, {"msgpack": values.pack(value)})
    if type_ is TEXT:
        return str(value).encode(errors="replace")
    return bytes(value) if type_ is BYTES else encode(type_, value)


def decode(layout: Layout, data: bytes) -> Message:
    """Decodes a request, none of which repeats a field. What is absent has its zero value; what is new is skipped."""
    found = dict(_fields(data))
    message: Message = {}
    for name, (number, type_) in layout.items():
        raw = found.get(number, 0 if type_ is NUMBER else b"")
        if type_ is VALUE:
            message[name] = values.unpack(decode(_DYNAMIC, raw)["msgpack"]) if raw else None
        elif type_ is TEXT:
            message[name] = raw.decode()
        else:
            message[name] = raw if isinstance(type_, Scalar) else decode(type_, raw)
    return message


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(data):
        key, at = _read_varint(data, at)
        number, wire_type = key >> 3, key & 7
        if wire_type == 0:
            value, at = _read_varint(data, at)
            yield number, value
        else:
            size, at = _read_varint(data, at) if wire_type == 2 else ({1: 8, 5: 4}[wire_type], at)
            yield number, data[at : at + size]
            at += size


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1
