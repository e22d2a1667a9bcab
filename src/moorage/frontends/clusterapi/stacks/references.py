"""Reads a spec's references, addresses and ranges. `source` is the field's path, for the message."""

import ipaddress

import msgspec

from moorage.frontends.clusterapi.api.specs.references import Reference, SubnetReference
from moorage.frontends.shared.infrastructure import lookups
from moorage.model.kind import Kind, Row
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan.lookups import require

_HYPHENATED = ("tags_any", "not_tags", "not_tags_any")


def invalid(message: str) -> Halt:
    """Returns the `Halt` for a spec that is wrong."""
    return Halt(Blocked(Reason.INVALID_SPEC, message, "Correct the spec."))


def follow(snapshot: Snapshot, kind: Kind, ref: Reference | SubnetReference, source: str, **more: str) -> Row:
    """Returns the one resource that an id or a filter means. `more` narrows a filter."""
    if ref.id:
        return require(snapshot, kind, ref.id, source)
    given = msgspec.structs.asdict(ref.filter) if ref.filter else {}
    filters = {
        name.replace("_", "-") if name in _HYPHENATED else name: (
            ",".join(value) if isinstance(value, tuple) else str(value)
        )
        for name, value in given.items()
        if value
    }
    if not filters:
        raise invalid(f"{source} has neither an id nor a filter, and that never means any {kind.label}.")
    return lookups.matching(snapshot, kind, {**filters, **more}, source)


def address_or_none(host: str) -> str | None:
    """Returns the host in its usual form if it is an IP address, and None if it is a name."""
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return None


def address(text: str, source: str) -> str | None:
    """Returns an IP address in its usual form, or None if the field is empty."""
    if text and not address_or_none(text.strip()):
        raise invalid(f"{source}: {text[:100]!r} is not an IP address.")
    return address_or_none(text.strip())


def cidr(text: str, source: str) -> str:
    """Returns an address range in its usual form."""
    try:
        return str(ipaddress.ip_network(text.strip(), strict=False))
    except ValueError:
        raise invalid(f"{source}: {text[:100]!r} is not an address range.") from None
