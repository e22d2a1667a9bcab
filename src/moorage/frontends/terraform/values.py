"""Terraform's values as Python's: objects and maps are dicts, sets and lists are lists, and null is None."""

import ipaddress
import json
from datetime import UTC, datetime
from enum import Enum
from typing import Any

import msgpack

State = dict[str, Any]
"""A resource's attributes: in the configuration, in a plan or in the state."""


class _Unknown(Enum):
    UNKNOWN = "(known after apply)"


UNKNOWN = _Unknown.UNKNOWN


def unpack(data: bytes) -> Any:
    """Decodes a value from the MessagePack that Terraform sends."""
    # Every extension is an unknown value. The higher codes add what is known of it, such as a prefix.
    return msgpack.unpackb(data, ext_hook=lambda code, hints: UNKNOWN)


def pack(value: Any) -> bytes:
    def extension(other: object) -> object:
        if other is not UNKNOWN:
            raise TypeError(f"Terraform has no value like {type(other).__name__}")
        return msgpack.ExtType(0, b"\0")

    return bytes(msgpack.packb(value, default=extension))


def known(value: Any) -> bool:
    """Says whether no part of the value is unknown."""
    if isinstance(value, dict | list):
        return all(map(known, value.values() if isinstance(value, dict) else value))
    return value is not UNKNOWN


# Forms in which two spellings of one value are equal. Each raises a ValueError that says what was expected.


def address(text: str) -> str:
    try:
        return ipaddress.ip_address(text).compressed
    except ValueError:
        raise ValueError("an IP address") from None


def cidr(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ValueError("an address range such as 10.0.0.0/24") from None


def json_object(text: str) -> str:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise ValueError("a JSON object")
    return json_text(parsed) if parsed else ""


def regex(text: str) -> str:
    import re2  # the syntax is Go's, and no pattern can take long

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(text, options)
    except re2.error:
        raise ValueError("a regular expression") from None
    return text


def timestamp(text: str) -> str:
    """Returns a time as RFC 3339 in UTC, to the second. The services leave out the zone."""
    try:
        moment = datetime.fromisoformat(text)
        return f"{(moment.astimezone(UTC) if moment.tzinfo else moment):%Y-%m-%dT%H:%M:%SZ}"
    except (ValueError, OverflowError):
        raise ValueError("a time such as 2030-01-31T12:00:00Z") from None


# Other forms of a value


def go_time(text: str) -> str:
    """Returns a time as Go prints it by default, which some of upstream's attributes hold."""
    return timestamp(text).replace("T", " ").replace("Z", " +0000 UTC")


def as_text(mapping: dict[str, Any]) -> dict[str, str]:
    """Returns a map with each value as text, since Terraform's maps have one type."""
    return {key: parameter(each) for key, each in mapping.items()}


def only_text(mapping: dict[str, Any]) -> dict[str, str]:
    """Returns a map without the values that are not text."""
    return {key: each for key, each in mapping.items() if isinstance(each, str)}


def parameter(value: Any) -> str:
    """Returns a value for a URL's query."""
    return value if isinstance(value, str) else json_text(value)


def matches(pattern: str, text: str) -> bool:
    import re2

    return re2.search(pattern, text) is not None


def json_text(value: Any) -> str:
    """Returns JSON that is the same for equal values."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def seconds(text: str) -> float:
    from moorage.support.config.values import duration  # its package loads YAML and TLS

    return duration(text)
