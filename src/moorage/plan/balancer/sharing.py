"""The rules for several owners on one load balancer: who may join it, and what none of them may change alone.

They all publish its one address. So nobody may take that address from the others, or make theirs public.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import GUEST, HOLDER, Address, Balancer, Listener, Sharing
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, socket
from moorage.model.marks import Mark
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.plan import ownership
from moorage.plan.balancer import takeover
from moorage.plan.balancer.tree import Tree
from moorage.plan.draft import Draft
from moorage.plan.special import floating_ips


def other_owners(draft: Draft, row: Row) -> list[Mark]:
    return sorted(mark for mark in row["marks"] if not draft.owner.made(mark))


def is_alone(draft: Draft, row: Row, tree: Tree) -> bool:
    """Says whether nobody else has a mark or a listener on the load balancer. Only then may it be deleted."""
    return not tree.foreign and not other_owners(draft, row)


def refusal_to_join(draft: Draft, row: Row) -> str | None:
    """Returns why this owner may not put listeners on a load balancer that it names, or None if it may."""
    terms = draft.stack.balancer_claim.sharing
    subject = f"The {rows.title(LOAD_BALANCER, row)}"
    if terms is None:
        return f"{subject} is not this owner's."
    if any(mark.scope != draft.owner.scope for mark in row["marks"]):
        return f"{subject} belongs to another cluster."
    if any(mark.owner[0] != draft.owner.hash[0] for mark in row["marks"]):
        return f"{subject} belongs to another kind of owner."
    if not row["marks"] and re.fullmatch(terms.foreign_names, row.get("name") or "", re.DOTALL):
        return f"{subject} was made by a controller for somebody else."
    if not takeover.has_tag(draft, row) and not _holder_consents(terms, row):
        return (
            f"{subject} belongs to a Service of another namespace, whose annotation moorage/share-with does not "
            "name this one. Its id may have come with a copied or restored manifest."
        )
    users = [tag for tag in row.get("tags") or () if tag.startswith(terms.tag_prefix)]
    if draft.stack.balancer_claim.tag not in users and len(users) >= terms.limit:
        return f"{subject} is already shared by {len(users)} owners, which is the limit."
    return None


def _holder_consents(terms: Sharing, row: Row) -> bool:
    """Says whether the holder lets this owner in. A load balancer that the user made has none, and is open."""
    if holders := [mark for mark in row["marks"] if mark.key == HOLDER]:
        return any(host.owner.made(mark) for host in terms.hosts for mark in holders)
    name, tags = row.get("name") or "", row.get("tags") or ()
    if not (name and re.fullmatch(terms.peer_names, name, re.DOTALL)):
        return True
    # OCCM keeps the name of the first Service after that has gone, and then those that stay decide.
    first_has_gone = name not in tags
    return any(name in host.names or (first_has_gone and host.tag in tags) for host in terms.hosts)


def check_guest(draft: Draft, wanted: Balancer, row: Row) -> None:
    """Refuses a guest that wants to be public on an internal load balancer, or internal on a public one.

    A guest never attaches or detaches a floating IP, so it has to want what is there.
    """
    attached = _public_addresses(draft, row)
    public = bool(attached)
    if not public:
        ownership.require_visibility(draft.snapshot)
    subject = f"The shared {rows.title(LOAD_BALANCER, row)}"
    if public and wanted.floating is None:
        problem = Blocked(
            Reason.SHARING_REFUSED,
            f"{subject} has a floating IP, and this owner is internal.",
            "Share an internal load balancer instead.",
        )
    elif not public and wanted.floating and wanted.floating.network_id:
        problem = Blocked(
            Reason.SHARING_REFUSED,
            f"{subject} has no floating IP, and only its first owner can give it one.",
            "Make this owner internal too, or give the load balancer a floating IP.",
        )
    else:
        asked = wanted.floating.address if wanted.floating else wanted.vip.address
        if asked not in (None, row["vip_address"], *attached):
            message = f"{subject} does not have the address {asked}, and only its first owner can choose one."
            draft.notice(Reason.CANNOT_CHANGE_IN_PLACE, message)
        return
    if ownership.key_of(draft, row) is None or draft.entry(LOAD_BALANCER, GUEST).never_worked:
        raise Halt(problem)
    draft.problems.append(problem)  # it is serving already, and its members still have to be kept right


def check_inherited(draft: Draft, wanted: Balancer, row: Row, floating: Sequence[Row]) -> None:
    """Refuses an internal guest that has never served, and has inherited a public load balancer.

    A floating IP that the former holder left on it is not this owner's to detach.
    """
    never_served = draft.entry(LOAD_BALANCER, GUEST).never_worked and not floating_ips.in_use(draft)
    if wanted.floating or not never_served:
        return
    ours = {each["id"] for each in floating}
    for address in floating_ips.on_port(draft, row["vip_port_id"]):
        if address["id"] not in ours:
            raise Halt(
                Blocked(
                    Reason.SHARING_REFUSED,
                    f"The {rows.title(LOAD_BALANCER, row)} has passed to this owner, which is internal, with the "
                    f"{rows.title(FLOATING_IP, address)} on it.",
                    "Detach that floating IP.",
                )
            )


def is_public_unasked(
    draft: Draft, wanted: Balancer, row: Row, floating: Sequence[Row], *, holder: bool
) -> bool:
    """Says whether an internal owner is still behind a floating IP, other than one attached to its own by hand."""
    if wanted.floating:
        return False
    attached = _public_addresses(draft, row)
    return _changes_address(draft, None, row, attached, floating) if holder else bool(attached)


def with_address_kept(draft: Draft, wanted: Balancer, row: Row, floating: Sequence[Row]) -> Balancer:
    """Returns what a holder wants, less a change of address that would cut its guests off or make them public."""
    if not other_owners(draft, row):
        return wanted
    attached = _public_addresses(draft, row)
    if not _changes_address(draft, wanted.floating, row, attached, floating):
        return wanted
    draft.block(
        Reason.SHARING_REFUSED,
        f"Other owners share the {rows.title(LOAD_BALANCER, row)}, so its address stays as it is.",
        "Undo the change, or first take the others off it.",
    )
    return replace(wanted, floating=Address(network_id=None) if attached else None)


def _public_addresses(draft: Draft, row: Row) -> list[str]:
    """Returns the addresses of the floating IPs on a load balancer, whoever's they are."""
    return [each["floating_ip_address"] for each in floating_ips.on_port(draft, row["vip_port_id"])]


def _changes_address(
    draft: Draft, wanted: Address | None, row: Row, attached: Sequence[str], floating: Sequence[Row]
) -> bool:
    """Says whether the holder's wish would detach a floating IP, exchange it, or attach the first."""
    if wanted is None:
        ours = (*floating_ips.in_use(draft), *(each["floating_ip_address"] for each in floating))
        return any(address in ours for address in attached)
    if attached:
        frozen = takeover.update_frozen(draft, adopting=ownership.key_of(draft, row) is None)
        return wanted.address not in (None, *attached) and not frozen
    claim = draft.stack.balancer_claim
    # An owner that has been served and shows no address has published a hostname, which may stand for the VIP.
    may_be_internal = not (claim.addresses or floating or claim.unserved_since)
    internal = row["vip_address"] in claim.addresses or may_be_internal
    return internal and bool(wanted.network_id or wanted.address)


def report_port_conflicts(draft: Draft, wanted: Balancer, tree: Tree) -> list[Listener]:
    """Reports and returns the wanted listeners whose port somebody else has."""
    taken = {socket(row): row for row in tree.foreign}
    conflicting = [listener for listener in wanted.listeners if socket(listener.fields) in taken]
    for listener in conflicting:
        protocol, port = socket(listener.fields)
        draft.block(
            Reason.PORT_CONFLICT,
            f"Port {port}/{protocol} is taken by {rows.title(LISTENER, taken[protocol, port])}, which is not "
            "this owner's.",
            "Use another port, or another load balancer. If the id of this one came with a copied or restored "
            "manifest, remove the annotation load-balancer-id.",
        )
    return conflicting
