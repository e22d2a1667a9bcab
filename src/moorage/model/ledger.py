"""The ledger: a JSON record of the creates that were sent for an owner, since OpenStack has no idempotency key.

It is the annotation `moorage/ledger`, or a file for `moorage cluster`. That of a group is on one of its Ingresses.

    {"version": 1, "owner": "sq3j2xw7k5mzab", "project": "5c1f...", "region": "RegionOne",
     "entries": {"port/vip": {"id": "0d9e..."}, "loadbalancer/lb": {"until": 1800000120, "fresh": true}}}

It locates resources and holds back resends. Users can edit it, so it never proves that anything is ours, and losing
it never causes a delete.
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

    id: str = ""  # what the create returned. If that cannot be read back, nothing more is made
    # Stored before a create is sent. Up to this time the resource may still appear, so the create is not sent again
    # and the owner is not let go.
    until: float = 0
    # It has never worked, so it may be replaced if it fails.
    never_worked: bool = field(default=False, name="fresh")


class Ledger(Struct, frozen=True, omit_defaults=True):
    version: int
    owner: str  # the `OWNER` of the marks. A ledger that came along in a copied manifest is ignored
    project: str = ""  # under other credentials the owner is blocked. Empty until the first login
    region: str = ""  # likewise
    # By `KIND/KEY`. One that begins with `delete/` holds back the reuse of something that is being deleted.
    entries: dict[str, Entry] = {}
    # The last virtual IP, a user's floating IP that we attached, the state at a takeover, whether to create piece by
    # piece, and when to look again for something that is missing.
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
