"""Keeps up the load balancer that an owner stays on: its mark, its children, its address, and what to publish."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.model import marks, networking, rows
from moorage.model.balancer import FLOATING, GUEST, HOLDER, Aspect, Balancer, Served
from moorage.model.kind import Change, Kind, Row, State
from moorage.model.kinds.neutron import SECURITY_GROUP_RULE
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, MEMBER, ipv6_vip
from moorage.model.ledger import LAST_IPV6_NOTE, LAST_VIP_NOTE, Entry, slot
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.step import Action, Record, Step
from moorage.plan import compare, ownership, resources
from moorage.plan.balancer import (
    adjust,
    bodies,
    certificates,
    children,
    create,
    leave,
    listeners,
    providers,
    sharing,
    tags,
    takeover,
)
from moorage.plan.balancer.locate import Target
from moorage.plan.balancer.tree import Tree, first_reads, read_tree
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft
from moorage.plan.special import floating_ips


class _Kept(Struct, frozen=True):
    """The load balancer that is kept, and this owner's standing on it."""

    row: Row
    floating: Sequence[Row]  # the owner's floating IPs, attached or not
    holder: bool
    unmarked: bool  # the owner's mark has yet to be written
    frozen: bool  # the owner has not been edited since it was taken over
    never_worked: bool  # it has not yet served this owner, so no client relies on that

    @property
    def key(self) -> str:
        return HOLDER if self.holder else GUEST

    @property
    def state(self) -> State:
        return rows.state(LOAD_BALANCER, self.row)


def plan_keep(draft: Draft, wanted: Balancer, target: Target, floating: Sequence[Row]) -> None:
    """Brings the target to what is wanted, and sets `draft.served`. `floating` are the owner's floating IPs."""
    row = target.row
    if ownership.key_of(draft, row) is None and ownership.await_lane(draft, LOAD_BALANCER, row, own=False):
        return  # another owner's late write of the tags would wipe our mark
    if sharing.is_public_unasked(draft, wanted, row, floating, holder=target.holder):
        wanted = adjust.opening_nothing(wanted)
    if target.holder:
        wanted = sharing.with_address_kept(draft, wanted, row, floating)
    kept = _admit(draft, wanted, target, floating)

    works = complete = False
    if rows.in_progress(LOAD_BALANCER, row):
        draft.wait_for(LOAD_BALANCER, row, _cause_of_hang(draft, kept) if draft.stuck(row) else "")
        draft.next_reads += first_reads(row)
    elif kept.state is State.FAILED:
        _replace_or_report(draft, wanted, kept)
    else:
        problems = len(draft.problems)
        works = _plan_tree(draft, wanted, kept)
        unplanned = Aspect.LAYOUT in wanted.unsure or any(
            isinstance(each, Waiting) for each in draft.problems[problems:]
        )
        complete = works and not unplanned and all(step.kind is MEMBER for step in draft.steps if step.cycle)
    if works:
        ownership.remember(draft, LOAD_BALANCER, kept.key, row, worked=True)
        kept = replace(kept, never_worked=False)

    if kept.holder:
        _plan_floating_ip(draft, wanted, kept, serves=complete and not (draft.steps or draft.stack.problems))
    draft.served = Served(
        id=row["id"],
        claimed=draft.stack.balancer_claim.id,
        vip=row["vip_address"],
        address=_address_to_publish(draft, wanted, kept, works=works),
        ipv6_address=ipv6_vip(row),
        complete=complete,
        holder=kept.holder,
        misdirected=target.misdirected,
    )
    _mention_obstacles(draft)


def _admit(draft: Draft, wanted: Balancer, target: Target, floating: Sequence[Row]) -> _Kept:
    """Checks that the owner may be on the target, and records in the ledger that it is."""
    row, holder = target.row, target.holder
    unmarked = ownership.key_of(draft, row) is None
    adopting = takeover.is_adopting(draft, row, holder=holder)
    frozen = takeover.update_frozen(draft, adopting=adopting)
    if holder:
        sharing.check_inherited(draft, wanted, row, floating)
        draft.notes[LAST_VIP_NOTE] = row["vip_address"]
        if second := ipv6_vip(row):
            draft.notes[LAST_IPV6_NOTE] = second
    elif unmarked and not adopting:
        if wanted.obstacles and draft.stack.problems:
            raise Halt(wanted.obstacles[0])  # a new owner gets nothing at all
        sharing.check_guest(draft, wanted, row)
        draft.entries[slot(LOAD_BALANCER, GUEST)] = Entry(row["id"], never_worked=True)
    else:
        sharing.check_guest(draft, wanted, row)

    if holder and target.misdirected:
        draft.block(
            Reason.SHARING_REFUSED,
            f"This owner has its own {rows.title(LOAD_BALANCER, row)}, which goes on serving. Moving to "
            f"{draft.stack.balancer_claim.id} would drop its traffic.",
            "Put the id back, or delete the owner and create it again with the new id.",
        )
    entry = ownership.remember(draft, LOAD_BALANCER, HOLDER if holder else GUEST, row, worked=False)
    draft.found(HOLDER, row)
    return _Kept(
        row, floating, holder=holder, unmarked=unmarked, frozen=frozen, never_worked=entry.never_worked
    )


def _mention_obstacles(draft: Draft) -> None:
    """Tells the user of the builder's problems that have held nothing back, since a rebuild would meet them."""
    reported = {each.message for each in (*draft.problems, *draft.stack.stated_problems())}
    for each in draft.stack.build_problems():
        if isinstance(each, Blocked) and each.message not in reported:
            message = f"{each.message} That matters only if the load balancer or its address is made anew."
            draft.notice(Reason.STALE_SETTING, message)


# A load balancer that takes no writes.


def _cause_of_hang(draft: Draft, kept: _Kept) -> str:
    """Returns a sentence that names a member in ERROR, or nothing if there is none."""
    for pool in read_tree(draft, kept.row, holder=kept.holder).pools:
        for member in draft.snapshot.packed_children(MEMBER, pool).unusable:
            if rows.has_failed(MEMBER, member):
                return f" The likely cause is {rows.title(MEMBER, member)} at {member['address']}, in ERROR."
    return ""


def _replace_or_report(draft: Draft, wanted: Balancer, kept: _Kept) -> None:
    """Deletes a load balancer in ERROR if nobody relies on it, or if its only user allows that."""
    row = kept.row
    subject = f"The {rows.title(LOAD_BALANCER, row)}"
    alone = kept.holder and sharing.is_alone(draft, row, read_tree(draft, row, holder=True))
    if alone and (kept.never_worked or (wanted.replace_on_error and _can_be_made_again(draft, wanted, kept))):
        draft.notice(Reason.REPLACING, f"{subject} is in ERROR, and is being replaced.")
        leave.delete(draft, row, "it is in ERROR")
        return
    otherwise = ", or allow its replacement with the annotation moorage/replace-on-error" if alone else ""
    draft.block(
        Reason.IN_ERROR,
        f"{subject} is in ERROR. It may still be forwarding traffic, so it is left alone.",
        f"Ask the cloud's operator for a failover{otherwise}.",
    )


def _can_be_made_again(draft: Draft, wanted: Balancer, kept: _Kept) -> bool:
    """Says whether a successor could serve all that is wanted. It could not keep a certificate that has no Secret."""
    certified = all(each.key for listener in wanted.listeners for each in listener.certificates or ())
    return certified and not create.obstacles(draft, wanted, kept.floating)


# A load balancer that is free to be written.


def _plan_tree(draft: Draft, wanted: Balancer, kept: _Kept) -> bool:
    """Plans the load balancer's own fields and its children. Says whether all of this owner's listeners serve."""
    tree = read_tree(draft, kept.row, holder=kept.holder, with_members=kept.never_worked)
    pending = tree.pending_child()
    if pending and _stop_for_child(draft, kept, tree, *pending):
        return False
    certified = certificates.with_references(draft, wanted, tree.listeners)
    if _stop_for_certificate(draft, certified, tree):
        return False
    if wanted.seen_routing is not None and not tree.routing_ids() <= wanted.seen_routing:
        # The builder keeps the routes that it has read, so one that it has missed would be deleted.
        draft.wait(Reason.PROVISIONING, "Its routes have changed since they were read.", pause=0.1)
        certified = replace(certified, unsure=certified.unsure | {Aspect.LAYOUT})
    if listeners.has_stranded_port(draft, certified, tree):
        # It first gets back a pool for the protocol that it has.
        certified = replace(certified, unsure=certified.unsure | {Aspect.PROTOCOL})
    possible, conflicts = _without_conflicts(
        draft, adjust.as_found(draft, certified, tree, frozen=kept.frozen), kept, tree
    )
    if possible.named_pools and not kept.never_worked and adjust.narrows_sources(possible, tree):
        possible = adjust.opening_nothing(possible)

    shut_out = conflicts and not possible.listeners
    if not shut_out:
        _plan_root(draft, possible, kept)
    # A guest's mark comes first: it is what leads back to the children that it puts there.
    joining = kept.unmarked and not kept.holder and not shut_out
    writer = Writer(draft, tree, after=(GUEST,) if joining else ())

    if Aspect.LAYOUT in possible.unsure:
        return children.plan_in_place(writer, possible, frozen=kept.frozen) and not kept.never_worked
    all_open = children.plan_children(writer, possible, frozen=kept.frozen)
    if not kept.unmarked:
        tags.plan_tags(writer, possible, kept.row if kept.holder else None)
    # A new one whose protection is in doubt gets no further listener, so what it has may be only a part.
    unfinished = kept.never_worked and Aspect.EXPOSURE in possible.unsure
    return all_open and not (conflicts or pending or unfinished)


def _stop_for_certificate(draft: Draft, wanted: Balancer, tree: Tree) -> bool:
    """Deals with a served certificate that was deleted, and says if there is one: any other write would hang."""
    if certificates.repair_deleted(Writer(draft, tree), wanted):
        return True
    return Aspect.CERTIFICATE in wanted.unsure and certificates.report_deleted(draft, tree.listeners)


def _without_conflicts(draft: Draft, wanted: Balancer, kept: _Kept, tree: Tree) -> tuple[Balancer, bool]:
    """Returns what is wanted less the listeners whose ports others have, and whether there are any such."""
    conflicts = sharing.report_port_conflicts(draft, wanted, tree)
    if not conflicts:
        return wanted, False
    # A new guest that cannot have all its ports takes none, or two could shut each other out.
    new_guest = kept.never_worked and not kept.holder
    return adjust.without_listeners(wanted, wanted.listeners if new_guest else conflicts), True


def _stop_for_child(draft: Draft, kept: _Kept, tree: Tree, kind: Kind, child: Row) -> bool:
    """Deals with a child that the cloud is working on, and says whether the rest of the tree has to wait.

    One that is stuck holds nothing up, since members have to follow all the same. If the load balancer has never
    worked, it is made again instead.
    """
    stuck = draft.stuck(child)
    if stuck and kept.holder and kept.never_worked and sharing.is_alone(draft, kept.row, tree):
        draft.notes[create.PIECEWISE_NOTE] = "true"
        draft.notice(
            Reason.REPLACING, f"The {rows.title(kind, child)} hangs. Starting again, piece by piece."
        )
        leave.delete(draft, kept.row, "a child of it hangs")
        return True
    draft.wait_for(kind, child)
    return not stuck


def _plan_root(draft: Draft, wanted: Balancer, kept: _Kept) -> None:
    """Plans one write that enables and marks the load balancer itself, if it needs either."""
    changes = {**_enabling(draft, kept), **_marking(draft, wanted, kept)}
    if changes:
        if not kept.unmarked:
            reason = compare.described(changes)
        elif kept.holder or takeover.has_tag(draft, kept.row):
            reason = "adopted"
        else:
            reason = "this owner joins"
        id = kept.row["id"]
        record = Record.IN_FLIGHT if kept.unmarked and not kept.holder else Record.NOTHING
        draft.add(
            Step(Action.UPDATE, LOAD_BALANCER, "mark", reason, id, body=changes, lane=id, record=record)
        )
    if kept.holder:
        _report_fixed_fields(draft, wanted, kept.row)


def _enabling(draft: Draft, kept: _Kept) -> bodies.Body:
    """Returns the field that enables the load balancer, if it is disabled and this owner may change that."""
    row = kept.row
    by_hand = takeover.with_hand_edits(draft, LOAD_BALANCER, row, {}) if kept.frozen and kept.holder else {}
    changes = compare.differences(LOAD_BALANCER, {"admin_state_up": True, **by_hand}, row)
    if changes and not kept.holder:
        message = (
            f"The shared {rows.title(LOAD_BALANCER, row)} is disabled, and is not this owner's to enable."
        )
        draft.block(Reason.SHARING_REFUSED, message, "Enable it, or name another load balancer.")
        return {}
    return changes


def _marking(draft: Draft, wanted: Balancer, kept: _Kept) -> bodies.Body:
    """Returns the load balancer's new tags, if it lacks our mark or the tag that it is found by."""
    row, ours = kept.row, draft.owner.mark(kept.key)
    present = row.get("tags") or ()
    if not kept.unmarked and ours.owner_tag in present:
        return {}
    others = [*sharing.other_owners(draft, row), *takeover.marks_for_sharers(draft, row, ours)]
    return {"tags": marks.retagged([*present, *wanted.fields.get("tags", ())], [*others, ours])}


def _report_fixed_fields(draft: Draft, wanted: Balancer, row: Row) -> None:
    """Tells the user of differences in what only a create can set."""
    vip = wanted.vip
    fixed = {
        "vip_subnet_id": None if vip.port_id or vip.guessed else vip.subnet_id,
        "vip_network_id": None if vip.subnet_id else vip.network_id,
        "vip_address": vip.address,
        "vip_port_id": vip.port_id,
        "flavor_id": wanted.fields.get("flavor_id"),
        "availability_zone": wanted.fields.get("availability_zone"),
    }
    asked = draft.resolve(bodies.without_empty(fixed))
    for name, value in compare.differences(LOAD_BALANCER, asked, row, Change.FIXED).items():
        resources.report_fixed(draft, LOAD_BALANCER, row, name, value)


# Its address.


def _plan_floating_ip(draft: Draft, wanted: Balancer, kept: _Kept, *, serves: bool) -> None:
    port_id = kept.row["vip_port_id"]
    if wanted.floating is None:
        floating_ips.withdraw(draft, port_id, kept.floating)
    elif kept.state is not State.DELETING:
        after = () if _may_attach(draft, wanted, kept) else (HOLDER,)
        floating_ips.plan_address(
            draft,
            FLOATING,
            wanted.floating,
            port_id,
            kept.floating,
            after=after,
            frozen=kept.frozen,
            serves=serves,
        )


def _may_attach(draft: Draft, wanted: Balancer, kept: _Kept) -> bool:
    """Says whether the load balancer may be given a floating IP now. Ask after its listeners are planned."""
    row = kept.row
    if kept.never_worked and kept.state is State.FAILED:
        return False
    if row.get("provider") == providers.OVN and rows.status(row) == "PENDING_CREATE":
        return False  # the provider drops the event of an attach if its own row is slow to appear
    published = draft.stack.balancer_claim.addresses
    if set(published) - {ipv6_vip(row)} and row["vip_address"] not in published:
        return True  # it is public already, so this is a repair or a move
    if Aspect.EXPOSURE in wanted.unsure:
        return False
    rules_change = any(step.kind is SECURITY_GROUP_RULE for step in draft.steps)
    if row.get("provider") == providers.OVN and rules_change and not kept.never_worked:
        return False  # there the group holds the source ranges
    restricted = any(networking.restricts(each.fields.get("allowed_cidrs")) for each in wanted.listeners)
    if kept.never_worked or not restricted:
        return True
    # One edit can make it public and restrict its sources. The listeners have to be restricted first.
    return kept.state is State.USABLE and not any(step.kind is LISTENER for step in draft.steps)


def _address_to_publish(draft: Draft, wanted: Balancer, kept: _Kept, *, works: bool) -> str | None:
    """Returns the address for the owner's status: None to leave what is there, and empty to withdraw it."""
    published, vip = draft.stack.balancer_claim.addresses, str(kept.row["vip_address"])
    if kept.never_worked or kept.state is State.DELETING or not (works or published):
        return None
    if wanted.floating is None:
        # A borrowed floating IP is known to be ours to detach only for as long as it is published.
        detaching = any(step.key == FLOATING for step in draft.steps)
        return None if detaching else vip

    attached = draft.rows.get(FLOATING) or next(
        iter(floating_ips.on_port(draft, kept.row["vip_port_id"])), None
    )
    if attached:
        return str(attached["floating_ip_address"])
    none_will_come = wanted.floating.network_id is None and not wanted.floating.address and not kept.floating
    if none_will_come:
        return vip
    ours = [
        vip,
        ipv6_vip(kept.row),
        wanted.floating.address,
        *(each["floating_ip_address"] for each in kept.floating),
    ]
    return None if all(address in ours for address in published) else ""
