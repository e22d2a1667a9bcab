"""Which load balancer is an owner's, and by what right."""

import re
from collections.abc import Sequence

from msgspec import Struct

from moorage.model import rows
from moorage.model.balancer import GUEST, HOLDER, Balancer, Sharing
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.marks import Mark
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Claim
from moorage.plan import inventory, ownership
from moorage.plan.draft import Draft

_FOUND = "found-by-address"
_SKEW = 60.0  # by which the clocks of the cloud and of Kubernetes may differ


class Located(Struct, frozen=True):
    held: list[Row]  # ours, marked or adoptable; more than one only after a lost reply
    visited: list[Row]  # those that have our mark as a guest
    pointed: Row | Missing | None  # what the claim's id names, if that is none of the above


def locate(draft: Draft) -> Located | None:
    """None if the owner may have one that we cannot see."""
    claim = draft.stack.balancer_claim
    listed = inventory.owned(draft, LOAD_BALANCER)
    by_name = Claim(LOAD_BALANCER, HOLDER, name=claim.names[0]) if claim.names else None
    held = ownership.find(draft, LOAD_BALANCER, HOLDER, listed, by_name)
    if held is None:
        return None
    visited = [row for row in listed if ownership.is_ours(draft, row, GUEST)]

    pointed = None
    if claim.id and all(row["id"] != claim.id for row in held + visited):
        pointed = draft.snapshot.get(LOAD_BALANCER, claim.id)
        if not isinstance(pointed, Missing):
            if not ownership.in_project(draft, pointed):
                pointed = Missing.HIDDEN
            elif ownership.is_ours(draft, pointed, HOLDER) or (not held and _adoptable(draft, pointed)):
                held, pointed = ownership.with_row(held, pointed), None
            elif ownership.is_ours(draft, pointed, GUEST):
                visited, pointed = ownership.with_row(visited, pointed), None
    elif not claim.id and not held and not visited and claim.addresses:
        named = (row for name in claim.names for row in draft.snapshot.where(LOAD_BALANCER, name=name))
        adoptable = [row for row in named if _adoptable(draft, row)]
        held = [row for row in adoptable if row["id"] == draft.notes.get(_FOUND) or is_published(draft, row)]
        if held and not draft.stack.balancer:
            draft.notes[_FOUND] = held[0]["id"]  # the floating IP that led to it is deleted first
    held = [row for row in held if not _is_namesakes(draft, row)]
    if isinstance(pointed, dict) and _is_namesakes(draft, pointed):
        pointed = None
    if draft.stack.balancer and not held and not visited:
        _refuse_if_restored(draft, draft.stack.balancer, pointed)
    elif isinstance(pointed, dict) and not held and not visited:
        ownership.refuse_if_restored(draft, LOAD_BALANCER, [pointed])
    return Located(held, visited, pointed)


def _is_namesakes(draft: Draft, row: Row) -> bool:
    """Whether the replaced tool made this, or listeners on it, under the owner's name before the owner existed.

    A manifest that is copied to another cluster brings its annotations along, and clusters often have one name.
    """
    claim = draft.stack.balancer_claim
    if not claim.unserved_since or any(mark.scope != draft.owner.scope for mark in row["marks"]):
        return False
    if ownership.key_of(draft, row) is not None:
        return False
    listeners = draft.snapshot.where(LISTENER, loadbalancer_id=row["id"])
    named = [each for each in listeners if not each["marks"] and claim.tag in (each.get("tags") or ())]
    named += [row] if _adoptable(draft, row) else []
    if not any(0 < rows.created(each) < claim.unserved_since - _SKEW for each in named):
        return False
    if draft.stack.balancer:
        raise Halt(
            Blocked(
                Reason.NEEDS_ADOPTION,
                f"The {rows.title(LOAD_BALANCER, row)} that this owner names has served an earlier owner of "
                "the same name, perhaps in another cluster.",
                "If that one still runs, create this owner again without its annotations. After a restore, "
                "restore its status too.",
            )
        )
    return True


def _refuse_if_restored(draft: Draft, wanted: Balancer, pointed: Row | Missing | None) -> None:
    """Follows whatever a backup may have kept, and whatever an interrupted `adopt` may have moved already."""
    claim, snapshot = draft.stack.balancer_claim, draft.snapshot
    ownership.refuse_if_restored(draft, LOAD_BALANCER, [pointed] if isinstance(pointed, dict) else [])
    chosen = filter(None, (wanted.floating.address if wanted.floating else None, wanted.vip.address))
    addresses = (*claim.addresses, *chosen)
    for address in addresses:
        ownership.refuse_if_restored(
            draft, FLOATING_IP, snapshot.where(FLOATING_IP, floating_ip_address=address)
        )

    recorded = {entry.id for entry in draft.context.ledger.entries.values()}
    ours = [*snapshot.rows(inventory.vip_ports(draft)), *inventory.owned(draft, FLOATING_IP)]
    ports = [
        r.get("port_id", r["id"]) for r in ours if ownership.key_of(draft, r) and r["id"] not in recorded
    ]
    if addresses or ports or wanted.vip.port_id:
        former = (
            row
            for row in snapshot.where(LOAD_BALANCER)
            if any(mark.owner == draft.owner.hash for mark in row["marks"])
            and (
                row["vip_port_id"] in (*ports, wanted.vip.port_id)
                or row["vip_address"] in addresses
                or is_published(draft, row)
            )
        )
        ownership.refuse_if_restored(draft, LOAD_BALANCER, former)


def _adoptable(draft: Draft, row: Row) -> bool:
    # Guests of ours may have marked it before its founder came to.
    return row.get("name") in draft.stack.balancer_claim.names and all(
        mark.key == GUEST and mark.scope == draft.owner.scope and not draft.owner.made(mark)
        for mark in row["marks"]
    )


def is_published(draft: Draft, row: Row) -> bool:
    return answers_at(draft.snapshot, row, draft.stack.balancer_claim.addresses)


def answers_at(snapshot: Snapshot, row: Row, addresses: Sequence[str]) -> bool:
    return row["vip_address"] in addresses or any(
        floating["port_id"] == row["vip_port_id"]
        for address in addresses
        for floating in snapshot.where(FLOATING_IP, floating_ip_address=address)
    )


def other_owners(draft: Draft, row: Row) -> list[Mark]:
    return sorted(mark for mark in row["marks"] if not draft.owner.made(mark))


def _is_admitted(sharing: Sharing, row: Row) -> bool:
    """Says whether its holder consents. A load balancer that the user made has none, and is open to all."""
    if holders := [mark for mark in row["marks"] if mark.key == HOLDER]:
        return any(host.owner.made(mark) for host in sharing.hosts for mark in holders)
    name, tags = row.get("name") or "", row.get("tags") or ()
    if not (name and re.fullmatch(sharing.made, name, re.DOTALL)):
        return True
    # OCCM leaves it under the name of a founder that has gone, and then those that stay decide.
    return any(name in host.names or (name not in tags and host.tag in tags) for host in sharing.hosts)


def refusal_to_join(draft: Draft, row: Row) -> str | None:
    """Why this owner may not put listeners on a load balancer that it merely points at."""
    claim = draft.stack.balancer_claim
    subject = f"The {rows.title(LOAD_BALANCER, row)}"
    if claim.sharing is None:
        return f"{subject} is not this owner's."
    if any(mark.scope != draft.owner.scope for mark in row["marks"]):
        return f"{subject} belongs to another cluster."
    if any(mark.owner[0] != draft.owner.hash[0] for mark in row["marks"]):
        return f"{subject} belongs to another kind of owner."
    if not row["marks"] and re.fullmatch(claim.sharing.closed, row.get("name") or "", re.DOTALL):
        return f"{subject} was made by a controller for somebody else."
    if claim.tag not in (row.get("tags") or ()) and not _is_admitted(claim.sharing, row):
        return (
            f"{subject} belongs to a Service of another namespace, whose annotation moorage/share-with does not "
            "name this one. Its id may have come with a copied or restored manifest."
        )
    users = [tag for tag in row.get("tags") or () if tag.startswith(claim.sharing.tag_prefix)]
    if claim.tag not in users and len(users) >= claim.sharing.limit:
        return f"{subject} is already shared by {len(users)} owners, which is the limit."
    return None
