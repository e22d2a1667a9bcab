"""Checks the certificate that a Service names, before any listener is given it."""

import re
from collections.abc import Iterable

from moorage.frontends.shared.controller.annotations import invalid
from moorage.model import certificates
from moorage.model.kinds.barbican import CONTAINER, SECRET
from moorage.model.kinds.octavia import LISTENER
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Missing, Snapshot
from moorage.plan import lookups

STORED_BY_US = ("kube_ingress_", "kube_gateway_")  # how the names begin of the secrets that hold others' keys


def check(ref: str, snapshot: Snapshot, owner: Owner, tag: str, own_prefixes: Iterable[str] | None) -> str:
    """Returns `ref`, or raises Halt if it is gone or holds the key of another namespace's Ingress or Gateway.

    The names of its own namespace's secrets begin with one of `own_prefixes`; None permits any. `tag` is on the
    listeners that OCCM made for this Service.
    """
    found = re.search(r"/(containers|secrets)/([^/\s]+)/?\Z", ref)
    if not found:
        raise invalid(
            f"default-tls-container-ref: {ref[:200]!r} does not end in /secrets/ID or /containers/ID."
        )
    kind = SECRET if found[1] == "secrets" else CONTAINER
    try:
        row = snapshot.get(kind, found[2])
    except CloudError as error:
        if error.meaning is not Meaning.UNAVAILABLE:
            raise
        if own_prefixes is None or _is_served(ref, snapshot, owner, tag):
            return ref
        message = "Barbican cannot say whose certificate default-tls-container-ref names."
        raise Halt(Waiting(Reason.CLOUD_UNAVAILABLE, message)) from None
    if row is Missing.GONE:
        raise lookups.not_found(snapshot, kind, f"{found[2]} (from default-tls-container-ref)")
    if isinstance(row, Missing) or own_prefixes is None:
        return ref  # one that we may not read is none of ours, and could still be readable by Octavia
    name = row.get("name") or ""
    foreign = name.startswith(STORED_BY_US) and not name.startswith(tuple(own_prefixes))
    if foreign and not _is_served(ref, snapshot, owner, tag):
        raise Halt(
            Blocked(
                Reason.SHARING_REFUSED,
                f"default-tls-container-ref: the secret {found[2]} holds a key of another namespace.",
                "Put a certificate of your own into Barbican, and name that.",
            )
        )
    return ref


def _is_served(ref: str, snapshot: Snapshot, owner: Owner, tag: str) -> bool:
    """Says whether a listener of this Service has it already, as it may after an upgrade or a takeover."""
    return any(
        ref in certificates.refs_of(row)
        and (any(map(owner.made, row["marks"])) if row["marks"] else tag in (row.get("tags") or ()))
        for row in snapshot.where(LISTENER)
    )
