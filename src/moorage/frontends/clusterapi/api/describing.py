"""How a type of CAPO's API says what its CRD is to hold.

A field is `Annotated` with its description, and then with any OpenAPI keywords and a `Fixed`. Only the API server
enforces these, so that an object which was stored under looser rules can still be read.
"""

from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

Schema = dict[str, Any]

RULES = "x-kubernetes-validations"

UUID: Schema = {"format": "uuid"}
NOT_EMPTY: Schema = {"minLength": 1}
POSITIVE: Schema = {"minimum": 1}
PORT_NUMBER: Schema = {"minimum": 0, "maximum": 65535}
EXACTLY_ONE: Schema = {"minProperties": 1, "maxProperties": 1}

_SPELLINGS = {"id": "ID", "ip": "IP", "ips": "IPs", "cidrs": "CIDRs", "gib": "GiB"}
_SPELLINGS |= {word: word.upper() for word in ("ra", "hw", "vf")}


def _go_case(name: str) -> str:
    first, *rest = name.rstrip("_").split("_")
    return first + "".join(_SPELLINGS.get(word, word.title()) for word in rest)


class CapoModel(Struct, frozen=True, rename=_go_case, omit_defaults=True):
    """A part of CAPO's API. Its attributes have their JSON names as Go spells them, such as `subnetID`."""

    SCHEMA: ClassVar[Schema] = {}  # keywords that hold wherever the type is used


class Fixed(NamedTuple):
    """The field cannot change once its object is provisioned. Texts are CEL, at the root of the object."""

    unset: str | bool | None = None  # the value that leaving it out stands for
    unless: str = ""  # the edit is harmless; {new} and {old} stand for the field, which both objects have
    presence_only: bool = False  # what is inside it may change
    may_be_added: bool = False


def rules(messages: dict[str, str]) -> Schema:
    """Returns the keyword for these rules in CEL, each of which has the message for an object that breaks it."""
    return {RULES: [{"rule": rule, "message": message} for rule, message in messages.items()]}


def keyed_by(name: str) -> Schema:
    """Returns the keywords of a list whose items differ in this field. Several managers can then each own some."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [name]}
