"""Replies as values. A list's rows stay text until they are used, since most are as they were a minute ago."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec

Row = dict[str, Any]
Convert = Callable[[Row], Row]

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TEXTS = msgspec.json.Decoder(list[msgspec.Raw])


def json_object(raw: bytes | msgspec.Raw, collection: str = "") -> dict[str, Any] | None:
    """Decodes a JSON object, or returns None. The items of a list under `collection` are left as text."""
    try:
        if collection:
            return {name: _value(text, name == collection) for name, text in _FIELDS.decode(raw).items()}
        body = msgspec.json.decode(raw)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _value(text: msgspec.Raw, shallow: bool) -> Any:
    return _TEXTS.decode(text) if shallow and memoryview(text)[0] == ord("[") else msgspec.json.decode(text)


class Decoder:
    """Turns the texts of one list into rows. Kept for the next read, it converts only those that have changed."""

    def __init__(self, convert: Convert = lambda row: row) -> None:
        """A converted row has its id, if any, under `id`."""
        self._convert = convert
        self._earlier: dict[bytes, tuple[str, Row]] = {}
        self._current: dict[bytes, tuple[str, Row]] = {}

    def begin(self) -> None:
        """Starts the next read of the list. Rows that it lacks are forgotten at the one after."""
        self._earlier, self._current = self._current, {}

    def row(self, text: msgspec.Raw) -> tuple[str, Row] | None:
        """Returns what identifies the row, and the row converted; None if the text is not an object."""
        digest = hashlib.sha256(text).digest()
        if not (found := self._earlier.pop(digest, None)):
            if (raw := json_object(text)) is None:
                return None
            row = self._convert(raw)
            found = str(row.get("id") or raw), row
        self._current[digest] = found
        return found
