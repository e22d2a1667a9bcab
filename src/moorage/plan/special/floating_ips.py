"""Floating IPs. An address may be in DNS and in other people's firewalls, so the serving one is let go last."""

import re
from collections.abc import Sequence

from msgspec import Struct

from moorage.model import marks, rows
from moorage.model.balancer import FLOATING, Address
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP, PORT
from moorage.model.ledger import slot
from moorage.model.outcome import Blocked, Problem
from moorage.model.reasons import Reason
from moorage.model.refs import Unknown
from moorage.model.refusal import Meaning
from moorage.model.snapshot import Missing, Query
from moorage.model.stack import Claim
from moorage.model.step import Action, Record, Step
from moorage.plan import inventory, ownership, removal, resources
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks
from moorage.plan.special import loans

KEEP_TAG = "moorage-keep"  # so that the wish to keep an address outlives an owner that goes unseen

BEFORE_ALL = -1  # the rank of an address that is going: its port, and all else, waits for it
_KEPT = " (kept)"
_BORROWED = "borrowed-ip"  # a note: we attached this address of the user's, and may never have published it


class FloatingIpHooks(Hooks):
    own_planner = True

    def is_expected(self, draft: Draft) -> bool:
        return draft.stack.balancer is not None


def first_reads(draft: Draft) -> list[Query]:
    return inventory.queries(draft, FLOATING_IP)


def find_ours(draft: Draft, key: str, port_ids: Sequence[str], claim: Claim | None) -> list[Row] | None:
    """Returns those that have our mark, and an unmarked one with the claimed description on a port of ours."""
    found = ownership.find(draft, FLOATING_IP, key, inventory.owned(draft, FLOATING_IP), claim)
    if found is not None and claim:
        known = {row["id"] for row in found}
        attached = (row for id in port_ids for row in on_port(draft, id))
        found += [row for row in attached if row["id"] not in known and ownership.is_claimed(claim, row)]
    return found


def on_port(draft: Draft, port_id: str) -> Sequence[Row]:
    """Returns the floating IPs that are attached to a port, whoever's they are."""
    return draft.snapshot.rows(Query(FLOATING_IP, (("port_id", port_id),)))


class _Attachment(Struct, frozen=True):
    """A floating IP that is wanted on a port."""

    key: str
    wanted: Address
    port_id: str | Unknown
    after: tuple[str, ...]  # what a write waits for
    takes_from: tuple[str, ...]  # the ports from which a chosen address may be taken
    serves: bool  # all is ready behind the port, so it may take an address that is in use and lent to it


def plan_address(
    draft: Draft,
    key: str,
    wanted: Address,
    port_id: str | Unknown,
    ours: Sequence[Row],
    *,
    after: tuple[str, ...] = (),
    frozen: bool = False,
    takes_from: tuple[str, ...] = (),
    serves: bool = False,
) -> None:
    """Gives the port its floating IP. `draft.rows[key]` is the one that is attached now, if any."""
    attachment = _Attachment(key, wanted, port_id, after, takes_from, serves)
    current = _attached(draft, attachment, ours)
    if current:
        draft.found(key, current)
    elif lent := loans.lent_out(draft, wanted, ours):
        if loans.goes_on(draft, lent):
            draft.notice(Reason.ADDRESS_LENT, f"{lent['floating_ip_address']} is lent, and leads elsewhere.")
        else:
            _set_port(draft, key, lent, port_id, "it is no longer lent", after)
        return

    serving = current["floating_ip_address"] if current else None
    if wanted.address and wanted.address != serving:
        if not (current and frozen):
            available = _move_to_chosen(draft, attachment, current, has_another=bool(current or ours))
            if not available and ours and not current:
                _reattach(draft, attachment, ours)  # it serves until the chosen one is to be had
            return
        draft.notice(
            Reason.LEFT_AS_FOUND,
            f"The address is {serving}, not {wanted.address} as asked. It was so "
            "before Moorage took over, and moves when the owner is next edited.",
        )

    if current:
        steps = len(draft.steps)
        _keep(draft, key, wanted, current, ours)
        if len(draft.steps) == steps:  # two writes of the tags would undo each other
            loans.record_consent(draft, key, current)
    elif ours:
        _reattach(draft, attachment, ours)
    elif wanted.obstacle:
        draft.report(wanted.obstacle)
    elif wanted.network_id:
        _create(draft, key, wanted, port_id, after)


def _attached(draft: Draft, attachment: _Attachment, ours: Sequence[Row]) -> Row | None:
    """Returns the port's floating IP. Of several, that is the one that was asked for, or else the oldest."""
    attached = on_port(draft, attachment.port_id) if isinstance(attachment.port_id, str) else ()
    # A list can be empty by mistake, and on ML2/OVN attaching an address again would interrupt it.
    attached = attached or [row for row in ours if row["port_id"] == attachment.port_id]
    chosen = (row for row in attached if row["floating_ip_address"] == attachment.wanted.address)
    return next(chosen, None) or min(attached, key=rows.oldest_first, default=None)


def _reattach(draft: Draft, attachment: _Attachment, ours: Sequence[Row]) -> None:
    """Gives the port an address that the owner has. It may have been published, so no second one is made."""
    key = attachment.key
    row = ownership.twin_to_keep(draft, FLOATING_IP, key, ours)
    ownership.remember(draft, FLOATING_IP, key, row)
    _set_port(draft, key, row, attachment.port_id, "it is not attached", attachment.after)


def is_on_our_port(draft: Draft, floating_ip: Row) -> bool:
    """Says whether it is attached to a port of this owner's, or to one that has gone."""
    if not floating_ip["port_id"]:
        return False
    port = draft.snapshot.get(PORT, floating_ip["port_id"])
    if isinstance(port, Missing):
        return port is Missing.GONE
    claims = (claim for claim in draft.stack.claims if claim.kind is PORT)
    return ownership.key_of(draft, port) is not None or any(ownership.is_claimed(c, port) for c in claims)


def _keep(draft: Draft, key: str, wanted: Address, current: Row, ours: Sequence[Row]) -> None:
    """Keeps the attached address, with its mark and tags if it is ours, and releases the owner's others."""
    spares = [row for row in ours if row["id"] != current["id"]]
    # A create that arrived late is on a port that we used before. Nobody has moved it there.
    late = [
        row
        for row in spares
        if row["floating_ip_address"] not in in_use(draft) and is_on_our_port(draft, row)
    ]
    remove(draft, key, spares, [row["port_id"] for row in (current, *late)])
    if key == FLOATING and wanted.address == current["floating_ip_address"]:
        # A user's address from another network has served beside it until now.
        detach_borrowed(draft, current["port_id"], [current, *ours])
    if len(spares) == len(ours):
        return  # borrowed
    ownership.remember(draft, FLOATING_IP, key, current)
    keep = draft.stack.keeps(key)
    if not current["marks"]:
        # The mark never comes without the wish to keep it, however late the write arrives.
        tagged = {**current, "tags": [*current["tags"], KEEP_TAG]} if keep and "tags" in current else current
        if step := ownership.marking(FLOATING_IP, key, tagged, draft.owner.mark(key), "adopted"):
            draft.add(step)
    elif keep:
        resources.add_tags(draft, FLOATING_IP, key, current, (*wanted.tags, KEEP_TAG))
    elif KEEP_TAG in (current.get("tags") or ()):
        tags = [tag for tag in current["tags"] if tag != KEEP_TAG]
        draft.add(ownership.tagging(FLOATING_IP, key, current, tags, "it is no longer to be kept"))
    else:
        resources.add_tags(draft, FLOATING_IP, key, current, wanted.tags)


def _move_to_chosen(draft: Draft, attachment: _Attachment, current: Row | None, *, has_another: bool) -> bool:
    """Plans the next step towards the address that was asked for. Says whether the owner can have it now."""
    key, wanted, after = attachment.key, attachment.wanted, attachment.after
    assert wanted.address
    chosen = next(iter(draft.snapshot.where(FLOATING_IP, floating_ip_address=wanted.address)), None)
    if chosen is None:
        _allocate_chosen(draft, attachment, has_another=has_another)
        return False
    if not ownership.is_ours(draft, chosen, key) and (problem := _unavailable(draft, attachment, chosen)):
        draft.problems.append(problem)
        return False

    if current and current["floating_network_id"] == chosen["floating_network_id"]:
        # A port takes one floating IP from each external network.
        if wanted.lender and not ownership.is_ours(draft, current, key):
            message = f"The port for {wanted.address} has the {rows.title(FLOATING_IP, current)}, and takes only one."
            draft.block(Reason.ADDRESS_UNAVAILABLE, message, "Detach that, or do without the pool.")
            return False
        _set_port(draft, key, current, None, f"{wanted.address} takes its place", after)
        return True
    borrowed = key == FLOATING and not ownership.is_ours(draft, chosen, key)
    if borrowed:
        draft.notes[_BORROWED] = wanted.address
    reason = "it is the address that was asked for"
    _set_port(draft, _BORROWED if borrowed else key, chosen, attachment.port_id, reason, after)
    return True


def _allocate_chosen(draft: Draft, attachment: _Attachment, *, has_another: bool) -> None:
    """Asks the cloud for an address that the project lacks, or says why that cannot be done."""
    wanted = attachment.wanted
    if wanted.obstacle:
        draft.report(wanted.obstacle)
    elif wanted.network_id:
        # While another serves, the new one is only allocated: most clouds refuse to let users choose.
        _create(draft, attachment.key, wanted, None if has_another else attachment.port_id, attachment.after)
    else:
        draft.block(
            Reason.ADDRESS_UNAVAILABLE,
            f"The project has no floating IP {wanted.address}, and there is no external network to ask for it.",
            "Allocate that address to the project, or ask for another.",
        )


def _unavailable(draft: Draft, attachment: _Attachment, chosen: Row) -> Problem | None:
    """Returns why the owner may not take an address that is not its own, if it may not."""
    wanted, port_id = attachment.wanted, chosen["port_id"]
    if loans.may_borrow(draft, chosen):
        return loans.obstacle(draft, chosen, serves=attachment.serves)
    held = any(mark.owner != wanted.lender for mark in chosen["marks"])
    if held or (port_id and port_id not in attachment.takes_from):
        use = f"attached to port {port_id}" if port_id else "held by another owner"
        return Blocked(
            Reason.ADDRESS_UNAVAILABLE,
            f"The floating IP {wanted.address} is {use}.",
            "Free it, or ask for another address.",
        )
    if wanted.taken or (wanted.reserved and re.match(wanted.reserved, chosen.get("description") or "")):
        return Blocked(
            Reason.ADDRESS_UNAVAILABLE,
            f"The floating IP {wanted.address} is kept for an owner in another namespace.",
            "Ask for another address. To hand this one over, remove it from that owner and clear its description.",
        )
    return None


def _create(
    draft: Draft, key: str, wanted: Address, port_id: str | Unknown | None, after: tuple[str, ...]
) -> None:
    if not ownership.may_create(draft, FLOATING_IP, key):
        return
    # Once we have let the address go, nothing would stop a first try that arrives after its repeat.
    if not port_id and ownership.await_arrival(draft, slot(FLOATING_IP, key)):
        return
    body: dict[str, object] = {"floating_network_id": wanted.network_id, "description": wanted.description}
    # The port or the address is the natural key: a repeat is refused instead of making a second.
    if port_id:
        body["port_id"] = port_id
    if wanted.address:
        body["floating_ip_address"] = wanted.address
    elif wanted.subnet_ids:
        full = draft.refusals(FLOATING_IP, key, Meaning.QUOTA, Meaning.INVALID)
        body["subnet_id"] = wanted.subnet_ids[full % len(wanted.subnet_ids)]
    reason = f"the project does not have {wanted.address}" if wanted.address else "it does not exist"
    body = draft.marked(FLOATING_IP, key, body)
    draft.add(Step(Action.CREATE, FLOATING_IP, key, reason, body=body, after=after, record=Record.ID))


def _set_port(
    draft: Draft, key: str, row: Row, port_id: str | Unknown | None, reason: str, after: tuple[str, ...] = ()
) -> None:
    # Neutron moves an attached address without complaint, so the revision is what stops two takers.
    draft.add(
        Step(
            Action.UPDATE,
            FLOATING_IP,
            key,
            reason,
            row["id"],
            body={"port_id": port_id},
            revision=row.get("revision_number"),
            lane=row["id"],
            after=after,
            # It may arrive after the owner has turned internal, and then has to be known for ours to undo.
            record=Record.IN_FLIGHT if key == _BORROWED else Record.NOTHING,
        )
    )


def withdraw(draft: Draft, port_id: str, ours: Sequence[Row]) -> None:
    """Takes the floating IP off a port that stays. One that somebody attached by hand is theirs, and is left."""
    remove(draft, FLOATING, ours, [port_id])
    attaching = ownership.await_arrival(draft, slot(FLOATING_IP, _BORROWED))
    if _BORROWED in draft.notes and not attaching and not on_port(draft, port_id):
        ownership.require_visibility(draft.snapshot)
        del draft.notes[_BORROWED]
    for row in detach_borrowed(draft, port_id, ours):
        subject = f"The {rows.title(FLOATING_IP, row)}"
        draft.notice(
            Reason.LEFT_AS_FOUND, f"{subject} is not this owner's, and makes it reachable from outside."
        )


def in_use(draft: Draft) -> tuple[str, ...]:
    """Returns the addresses that this owner has published, or has attached to its load balancer in order to."""
    borrowed = draft.notes.get(_BORROWED)
    return draft.stack.balancer_claim.addresses + ((borrowed,) if borrowed else ())


def detach_borrowed(draft: Draft, port_id: str, ours: Sequence[Row]) -> list[Row]:
    """Detaches a user's floating IP that this owner has used. Returns those of users that stay."""
    staying = []
    for row in on_port(draft, port_id):
        if any(row["id"] == each["id"] for each in ours):
            continue
        if row["floating_ip_address"] in in_use(draft):
            _set_port(draft, FLOATING, row, None, "the address is no longer wanted")
        else:
            staying.append(row)
    return staying


def keeping(key: str, row: Row, reason: str, lane: str, *, detach: bool = False) -> Step | None:
    """Returns the next step that gives an address to its user for good, or None if it is theirs.

    With its old description, a later owner of the same name would adopt it, and then delete it.
    """
    plain = marks.as_suffix(row["description"], None).removesuffix(_KEPT)
    description = plain[: marks.TEXT_LIMIT - len(_KEPT)] + _KEPT
    if (detach and row["port_id"]) or (row["marks"] and row["description"] != description):
        body = {"port_id": None, "description": description} if detach else {"description": description}
        revision = row.get("revision_number")  # or a late write would detach it from its next user
        return Step(
            Action.UPDATE, FLOATING_IP, key, reason, row["id"], body=body, revision=revision, lane=lane
        )
    return ownership.marking(FLOATING_IP, key, row, None, reason, lane) if row["marks"] else None


def remove(draft: Draft, key: str, ours: Sequence[Row], port_ids: Sequence[str], lane: str = "") -> None:
    """Releases these, which are ours and may be attached to these ports of ours."""
    keep = draft.stack.keeps(key)
    if not ours and ownership.await_arrival(draft, slot(FLOATING_IP, key)):
        draft.going[key] = BEFORE_ALL
    for row in ours:
        moved = bool(row["port_id"]) and row["port_id"] not in port_ids
        # Tags take no revision, so a late write of them would mark again what has become the user's.
        if (moved or keep) and ownership.await_lane(draft, FLOATING_IP, row, own=True):
            draft.going[key] = BEFORE_ALL
        elif moved:
            draft.notice(
                Reason.LEFT_BEHIND,
                f"The {rows.title(FLOATING_IP, row)} was moved to port {row['port_id']}, and is left there.",
            )
            removal.release(draft, FLOATING_IP, key, row, lane)
        elif not keep:
            draft.going[key] = BEFORE_ALL
            revision = row.get("revision_number")
            draft.add(
                Step(Action.DELETE, FLOATING_IP, key, "not wanted", row["id"], revision=revision, lane=lane)
            )
        elif step := keeping(key, row, "it is to be kept", lane, detach=True):
            draft.going[key] = BEFORE_ALL
            draft.add(step)
        else:
            ownership.forget(draft, FLOATING_IP, key)
