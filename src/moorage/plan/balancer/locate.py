"""Finds an owner's load balancers, ports and floating IPs, and chooses the load balancer that it is to be on."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import FLOATING, GUEST, HOLDER, VIP_PORT, Balancer
from moorage.model.kind import Row, State
from moorage.model.kinds.neutron import FLOATING_IP, PORT
from moorage.model.kinds.octavia import LOAD_BALANCER, ipv6_vip
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Claim
from moorage.plan import inventory, ownership
from moorage.plan.balancer import sharing, takeover
from moorage.plan.draft import Draft
from moorage.plan.special import floating_ips
from moorage.plan.special.ports import vip_ports

_FOUND_NOTE = "found-by-address"  # the id of an unmarked load balancer that a published address led to
_LONGEST_DELETION = 60.0  # seconds for which a successor waits


class Found(Struct, frozen=True):
    """What an owner has in the cloud."""

    owned: list[Row]  # the load balancers that it holds or may adopt; more than one only after a lost reply
    joined: list[Row]  # those that have its mark as a guest
    named: Row | Missing | None  # what the id in its claim leads to, if that is none of the above
    ports: Sequence[Row] = ()  # its VIP ports
    floating: Sequence[Row] = ()  # its floating IPs


class Target(Struct, frozen=True):
    """The existing load balancer that an owner is to be on."""

    row: Row
    holder: bool
    misdirected: bool = False  # the owner names another, and cannot move there


def find(draft: Draft) -> Found | None:
    """Returns what the owner has, or None if something may exist that cannot be seen. The draft then says why."""
    found = _find_balancers(draft)
    ports = ownership.find(draft, PORT, VIP_PORT, draft.snapshot.rows(vip_ports(draft)))
    floating = _find_floating_ips(draft, found.owned) if found else None
    if found is None or ports is None or floating is None:
        return None
    return replace(found, ports=ports, floating=floating)


def _find_balancers(draft: Draft) -> Found | None:
    """Looks by mark and ledger, then by the id that the owner names, and last by its published addresses."""
    claim = draft.stack.balancer_claim
    listed = inventory.owned(draft, LOAD_BALANCER)
    by_name = Claim(LOAD_BALANCER, HOLDER, name=claim.names[0]) if claim.names else None
    owned = ownership.find(draft, LOAD_BALANCER, HOLDER, listed, by_name)
    if owned is None:
        return None
    found = Found(owned, joined=[row for row in listed if ownership.is_ours(draft, row, GUEST)], named=None)

    if claim.id:
        found = _with_named(draft, found, claim.id)
    elif claim.addresses and not (found.owned or found.joined):
        found = replace(found, owned=_find_by_address(draft))
    found = _without_namesakes(draft, found)
    if not (found.owned or found.joined):
        _refuse_if_restored(draft, found.named)
    return found


def _with_named(draft: Draft, found: Found, id: str) -> Found:
    """Adds the load balancer that the owner names, as owned, joined or merely named."""
    if any(row["id"] == id for row in found.owned + found.joined):
        return found
    row = draft.snapshot.get(LOAD_BALANCER, id)
    if isinstance(row, Missing):
        return replace(found, named=row)
    if not ownership.in_project(draft, row):
        return replace(found, named=Missing.HIDDEN)
    if ownership.is_ours(draft, row, HOLDER) or (not found.owned and takeover.is_adoptable(draft, row)):
        return replace(found, owned=ownership.with_row(found.owned, row))
    if ownership.is_ours(draft, row, GUEST):
        return replace(found, joined=ownership.with_row(found.joined, row))
    return replace(found, named=row)


def _find_by_address(draft: Draft) -> list[Row]:
    """Returns the adoptable load balancers that answer at an address which the owner has published."""
    names = draft.stack.balancer_claim.names
    same_name = [row for name in names for row in draft.snapshot.where(LOAD_BALANCER, name=name)]
    adoptable = [row for row in same_name if takeover.is_adoptable(draft, row)]
    found = [
        row for row in adoptable if row["id"] == draft.notes.get(_FOUND_NOTE) or is_published(draft, row)
    ]
    if found and not draft.stack.balancer:
        draft.notes[_FOUND_NOTE] = found[0]["id"]  # the floating IP that led to it is deleted first
    return found


def _without_namesakes(draft: Draft, found: Found) -> Found:
    """Leaves out what served an earlier owner of the same name, so that deleting this one does not touch it.

    Raises `Halt` instead if this owner wants a load balancer: only a person knows whether the other still runs.
    """

    def is_namesakes(row: Row) -> bool:
        if not takeover.served_a_namesake(draft, row):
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

    found = replace(found, owned=[row for row in found.owned if not is_namesakes(row)])
    return (
        replace(found, named=None) if isinstance(found.named, dict) and is_namesakes(found.named) else found
    )


def _refuse_if_restored(draft: Draft, named: Row | Missing | None) -> None:
    """Raises `Halt` if an owner that seems to have nothing points at what it had in another cluster.

    It follows whatever a backup may have kept, and whatever an interrupted `adopt` may have moved already.
    """
    wanted, snapshot = draft.stack.balancer, draft.snapshot
    if isinstance(named, dict):
        ownership.refuse_if_restored(draft, LOAD_BALANCER, [named])
    if wanted is None:
        return

    asked_for = filter(None, (wanted.floating.address if wanted.floating else None, wanted.vip.address))
    known = (*draft.stack.balancer_claim.addresses, *asked_for)
    for address in known:
        ownership.refuse_if_restored(
            draft, FLOATING_IP, snapshot.where(FLOATING_IP, floating_ip_address=address)
        )

    port_ids = _unrecorded_port_ids(draft) + ([wanted.vip.port_id] if wanted.vip.port_id else [])
    if known or port_ids:
        former = (
            row
            for row in snapshot.where(LOAD_BALANCER)
            if any(mark.owner == draft.owner.hash for mark in row["marks"])
            and (row["vip_port_id"] in port_ids or row["vip_address"] in known or is_published(draft, row))
        )
        ownership.refuse_if_restored(draft, LOAD_BALANCER, former)


def _unrecorded_port_ids(draft: Draft) -> list[str]:
    """Returns our VIP ports that the ledger lacks, and the ports of our floating IPs that it lacks."""
    recorded = {entry.id for entry in draft.context.ledger.entries.values()}
    listed = [*draft.snapshot.rows(vip_ports(draft)), *inventory.owned(draft, FLOATING_IP)]
    unrecorded = (row for row in listed if ownership.key_of(draft, row) and row["id"] not in recorded)
    return [row.get("port_id", row["id"]) for row in unrecorded]


def _find_floating_ips(draft: Draft, owned: Sequence[Row]) -> list[Row] | None:
    """Returns those with our mark, and those that the replaced tool attached to one of these load balancers."""
    description = draft.stack.balancer_claim.floating_description
    by_description = Claim(FLOATING_IP, FLOATING, description=description) if description else None
    port_ids = [row["vip_port_id"] for row in owned]
    found = floating_ips.find_ours(draft, FLOATING, port_ids, by_description)
    # A namesake in any other cluster has the same description, so the ledger's word is not enough.
    return found and [row for row in found if row["marks"] or row["port_id"] in port_ids]


def joined_without_mark(draft: Draft, found: Found) -> list[Row]:
    """Returns the load balancer, if any, that the replaced tool put this owner on and that we have not marked."""
    row = found.named
    if isinstance(row, dict) and takeover.has_tag(draft, row) and not sharing.refusal_to_join(draft, row):
        return [row]
    return []


def without_slow_deletions(draft: Draft, wanted: Balancer, found: Found) -> Found:
    """Leaves out the load balancers whose deletion takes too long to wait for, now that one is wanted again.

    A short wait is worth it, since the successor can then have the same virtual IP. Their ports stay with them
    until they have gone, and their floating IP moves to the successor.
    """
    if wanted.vip.port_id or wanted.vip.address:
        return found  # the successor has to have that very port or address
    deleting = (row for row in found.owned if rows.state(LOAD_BALANCER, row) is State.DELETING)
    slow = [row for row in deleting if 0 < rows.changed(row) < draft.context.now - _LONGEST_DELETION]
    for row in slow:
        draft.notice(
            Reason.REPLACING, f"The {rows.title(LOAD_BALANCER, row)} is slow to go, so it is not waited for."
        )
    their_ports = [row["vip_port_id"] for row in slow]
    return replace(
        found,
        owned=[row for row in found.owned if row not in slow],
        ports=[port for port in found.ports if port["id"] not in their_ports],
    )


def choose_target(draft: Draft, found: Found) -> Target | None:
    """Returns the load balancer that the owner is to be on, or None if it has none and one has to be made."""
    claim, named = draft.stack.balancer_claim, found.named
    if found.owned:
        return Target(_twin_to_keep(draft, found.owned), holder=True, misdirected=isinstance(named, dict))

    # Unless the ledger says that it was a guest, an id that a controller wrote back was that of the owner's own.
    lost_its_own = named is Missing.GONE and claim.id_is_ours and not draft.entry(LOAD_BALANCER, GUEST).id
    if named is None or lost_its_own:
        joined = [row for row in found.joined if row["id"] == claim.id] or found.joined
        return Target(joined[0], holder=False) if joined else None

    if isinstance(named, Missing):
        problem = Blocked(
            Reason.NOT_FOUND,
            f"The load balancer {claim.id} that this owner names does not exist, or is another project's.",
            "Name another, or remove the annotation to have a new one made.",
        )
    elif refusal := sharing.refusal_to_join(draft, named):
        problem = Blocked(
            Reason.SHARING_REFUSED, refusal, "Name another load balancer, or remove the annotation."
        )
    else:
        return Target(named, holder=False)

    # A guest that cannot move to the load balancer that it names is kept up on the one that it is on.
    if not found.joined:
        raise Halt(problem)
    draft.problems.append(problem)
    return Target(found.joined[0], holder=False, misdirected=True)


def _twin_to_keep(draft: Draft, owned: Sequence[Row]) -> Row:
    staying = [row for row in owned if rows.state(LOAD_BALANCER, row) is not State.DELETING]
    named = [row["id"] for row in staying if row["id"] == draft.stack.balancer_claim.id]
    return ownership.twin_to_keep(draft, LOAD_BALANCER, HOLDER, staying or owned, named)


def is_published(draft: Draft, row: Row) -> bool:
    """Says whether the owner's status sends its clients to this load balancer."""
    return answers_at(draft.snapshot, row, draft.stack.balancer_claim.addresses)


def answers_at(snapshot: Snapshot, row: Row, ips: Sequence[str]) -> bool:
    """Says whether one of these addresses is the load balancer's virtual IP, or a floating IP of it."""
    return (
        row["vip_address"] in ips
        or ipv6_vip(row) in ips
        or any(
            floating["port_id"] == row["vip_port_id"]
            for address in ips
            for floating in snapshot.where(FLOATING_IP, floating_ip_address=address)
        )
    )
