"""Chooses the Octavia provider of a new load balancer. No call tells which one is the cloud's default."""

from moorage.model import networking
from moorage.model.balancer import Balancer
from moorage.model.kinds.octavia import PROVIDER
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Snapshot

OVN = "ovn"

_AMPHORA = {"amphora", "amphorav2", "octavia"}
_OVN_PROTOCOLS = ("TCP", "UDP", "SCTP")
_NOT_SHOWN = (Meaning.FORBIDDEN, Meaning.UNSUPPORTED, Meaning.HIDDEN, Meaning.GONE)


def offered_providers(snapshot: Snapshot) -> list[str]:
    """Returns the names of the cloud's providers, or none if the cloud keeps them to itself."""
    try:
        return sorted(row["name"] for row in snapshot.where(PROVIDER))
    except CloudError as error:
        if error.meaning not in _NOT_SHOWN:
            raise
        return []


def choose(snapshot: Snapshot, wanted: Balancer) -> tuple[str | None, bool]:
    """Returns the provider to ask for, or None for the default; and whether the result may be OVN's.

    The default is passed over only if it may be OVN, OVN could not serve, and amphora is the one alternative.
    """
    if named := wanted.fields.get("provider"):
        return named, named == OVN
    offered = offered_providers(snapshot)
    others = [name for name in offered if name != OVN]
    if OVN in offered and others and set(others) <= _AMPHORA and _is_beyond_ovn(wanted):
        return others[0], False
    return None, OVN in offered


def _is_beyond_ovn(wanted: Balancer) -> bool:
    """Says whether a listener needs a protocol or source ranges that the OVN provider lacks."""
    return any(
        each.fields["protocol"] not in _OVN_PROTOCOLS
        or networking.restricts(each.fields.get("allowed_cidrs"))
        for each in wanted.listeners
    )
