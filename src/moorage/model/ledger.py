"""The ledger: a small record kept with an owner, of the creates that were sent for it. It is a stored format.

It locates resources and holds back resends. Users can edit it, so it never proves that anything is ours.
"""

from collections.abc import Mapping

import msgspec
from msgspec import Struct, field

from moorage.model.kind import Kind
from moorage.model.marks import Owner, short
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason

VERSION = 1
SIZE_LIMIT = 1_000_000
DELETION = "delete/"
# Followed by an id, a note of when a missing resource is looked for again. It lasts while each plan repeats it.
SECOND_LOOK_NOTE = "missing-until/"
# The address that a load balancer's successor asks for. Each plan notes it again, so it can wait to be stored.
LAST_VIP_NOTE = "vip"
LAST_IPV6_NOTE = "vip6"  # its second address


class Entry(Struct, frozen=True, omit_defaults=True):
    """What is known of one write, and of the resource that it made."""

    id: str = ""  # empty while the result of the create is unknown
    until: float = 0  # it has not been seen yet, and may still appear up to this time
    never_worked: bool = field(default=False, name="fresh")  # so nobody can be relying on it


class Ledger(Struct, frozen=True, omit_defaults=True):
    version: int
    owner: str  # a ledger that came along in a copied manifest is not this owner's
    project: str = ""  # empty until we have logged in for this owner: nothing was ever sent
    region: str = ""
    entries: dict[str, Entry] = {}  # by `slot`
    notes: dict[str, str] = {}

    @classmethod
    def new(cls, owner: Owner) -> "Ledger":
        return cls(VERSION, owner.hash)

    def encode(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()


class _Versioned(Struct):
    version: int


def slot(kind: Kind, key: str) -> str:
    """Returns the name of a resource's entry."""
    return f"{kind.name}/{short(key)}"


def deletion_slot(kind: Kind, key: str) -> str:
    """Returns the name of a delete's entry. It has its own, since the resource's goes on holding its id."""
    return DELETION + slot(kind, key)


def of_kind(entries: Mapping[str, Entry], kind: Kind) -> dict[str, Entry]:
    """Returns the entries of this kind's creates, by key in its short form."""
    prefix = f"{kind.name}/"
    return {name.removeprefix(prefix): entry for name, entry in entries.items() if name.startswith(prefix)}


def decode(text: str | None, owner: Owner) -> Ledger | None:
    """Returns the owner's ledger, or None if the text is not one. That costs some time, and never a resource."""
    if not text or len(text) > SIZE_LIMIT:
        return None
    try:
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > VERSION:
            raise Halt(
                Blocked(
                    Reason.NEWER_LEDGER,
                    f"The ledger has format {version}, and this release reads up to {VERSION}.",
                    "Run the release of Moorage that wrote it, or a later one.",
                )
            )
        ledger = msgspec.json.decode(text, type=Ledger)
    except (msgspec.MsgspecError, RecursionError):
        return None
    return ledger if ledger.owner == owner.hash else None


def is_unused(text: str | None, owner: Owner) -> bool:
    """Says whether the ledger says that we never got as far as sending anything."""
    try:
        ledger = decode(text, owner)
    except Halt:
        return False
    return ledger is not None and not ledger.project and not ledger.entries
