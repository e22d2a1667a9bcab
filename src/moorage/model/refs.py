"""How desired resources name each other before they have ids."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

Fields = Mapping[str, Any]
"""A resource's fields under the cloud's own names. A `Ref` can stand for any value, at any depth."""

_PLAIN = frozenset({str, int, bool, type(None)})  # nearly every value, so these are passed over first


class Ref(Struct, frozen=True):
    """A field of the resource that has this logical key in the same Stack."""

    key: str
    field: str = "id"


class Unknown(Struct, frozen=True):
    """A `Ref` whose resource is not there yet. A step that holds one can be shown, and cannot be sent."""

    key: str
    field: str = "id"

    def __str__(self) -> str:
        return f"({self.field} of {self.key}, known later)"


def replaced(value: Any, kind: type, by: Callable[[Any], Any]) -> Any:
    """Returns a copy of `value` in which everything of this type has gone through `by`."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, kind):
        return by(value)
    if isinstance(value, dict):
        return {name: replaced(item, kind, by) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [replaced(item, kind, by) for item in value]
    return value


def unknowns(value: Any) -> Iterator[Unknown]:
    """Yields each `Unknown` in the value, at any depth."""
    if isinstance(value, Unknown):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) not in _PLAIN:
                yield from unknowns(item)
