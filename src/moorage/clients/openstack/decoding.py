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
    """None if it is not one. The items of a list under the key `collection` are left as `msgspec.Raw`."""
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
        self._convert = convert
        self._earlier: dict[bytes, tuple[str, Row]] = {}
        self._current: dict[bytes, tuple[str, Row]] = {}

    def begin(self) -> None:
        self._earlier, self._current = self._current, {}

    def row(self, text: msgspec.Raw) -> tuple[str, Row] | None:
        """What identifies it, and the converted row. None if the text is not an object."""
        digest = hashlib.sha256(text).digest()
        if not (found := self._earlier.pop(digest, None)):
            if (raw := json_object(text)) is None:
                return None
            key = raw.get("id") or raw.get("secret_ref") or raw.get("container_ref") or raw
            found = str(key), self._convert(raw)
        self._current[digest] = found
        return found
