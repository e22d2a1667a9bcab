"""The load balancer that an owner stays on: its mark, its children, its address, and what to publish."""

from collections.abc import Sequence

from moorage.model import marks, rows
from moorage.model.balancer import FLOATING, GUEST, HOLDER, Aspect, Balancer, Listener, Served
from moorage.model.kind import Change, Row
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, MEMBER
from moorage.model.ledger import Entry, slot
from moorage.model.outcome import Halt
from moorage.model.reasons import Reason
from moorage.model.rows import State
from moorage.model.step import Action, Record, Step
from moorage.plan import addresses, compare, ownership, resources
from moorage.plan.balancer import (
    bodies,
    certificates,
    children,
    creation,
    exposure,
    leaving,
    locate,
    obstacles,
    takeover,
    tree,
    upkeep,
)
from moorage.plan.balancer.tree import Tree, socket
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft


def plan_serving(
    draft: Draft, wanted: Balancer, row: Row, floating: Sequence[Row], *, holder: bool, misdirected: bool
) -> None:
    key = HOLDER if holder else GUEST
    state = rows.state(LOAD_BALANCER, row)
    unmarked = ownership.key_of(draft, row) is None
    adopting = takeover.is_adopting(draft, row, holder=holder)
    held = takeover.is_held(draft, adopting=adopting)
    if not holder:
        if wanted.obstacles and unmarked and not adopting and draft.stack.problems:
            raise Halt(wanted.obstacles[0])  # a new owner gets nothing at all
        exposure.check_guest(draft, wanted, row)
        if unmarked and not adopting:
            draft.entries[slot(LOAD_BALANCER, GUEST)] = Entry(row["id"], fresh=True)
    elif wanted.floating is None and draft.entry(LOAD_BALANCER, GUEST).fresh and not addresses.in_use(draft):
        exposure.check_heir(draft, row, floating)
    fresh = ownership.remember(draft, LOAD_BALANCER, key, row, worked=False).fresh
    draft.found(HOLDER, row)
    if holder:
        draft.notes[creation.LAST_VIP] = row["vip_address"]
    if misdirected and holder:
        draft.block(
            Reason.SHARING_REFUSED,
            f"This owner has its own {rows.title(LOAD_BALANCER, row)}, which goes on serving. Moving to "
            f"{draft.stack.balancer_claim.id} would drop its traffic.",
            "Put the id back, or delete the owner and create it again with the new id.",
        )

    works = False
    if rows.moving(LOAD_BALANCER, row):
        draft.wait_for(LOAD_BALANCER, row, _cause_of_hang(draft, row, holder) if draft.stuck(row) else "")
    elif state is State.FAILED:
        _failed(draft, wanted, row, floating, holder=holder, fresh=fresh)
    else:
        works = _plan_tree(draft, wanted, row, holder=holder, fresh=fresh, held=held)
    if works:
        fresh = ownership.remember(draft, LOAD_BALANCER, key, row).fresh

    if holder and wanted.floating and state is not State.DELETING:
        after = () if exposure.may_attach(draft, wanted, row, fresh=fresh) else (HOLDER,)
        addresses.plan_address(
            draft, FLOATING, wanted.floating, row["vip_port_id"], floating, after=after, held=held
        )
    elif holder and not wanted.floating:
        addresses.withdraw(draft, row["vip_port_id"], floating)

    publish = (
        not fresh and state is not State.DELETING and (works or bool(draft.stack.balancer_claim.addresses))
    )
    draft.served = Served(
        id=row["id"],
        claimed=draft.stack.balancer_claim.id,
        vip=row["vip_address"],
        address=_address(draft, wanted, row, floating) if publish else None,
        holder=holder,
        misdirected=misdirected,
    )


def _address(draft: Draft, wanted: Balancer, row: Row, floating: Sequence[Row]) -> str | None:
    if wanted.floating is None:
        # A borrowed floating IP is known to be ours to detach only for as long as it is published.
        detaching = any(step.key == FLOATING for step in draft.steps)
        return None if detaching else str(row["vip_address"])
    attached = draft.rows.get(FLOATING) or next(iter(addresses.on_port(draft, row["vip_port_id"])), None)
    if attached:
        return str(attached["floating_ip_address"])
    if wanted.floating.network_id is None and not wanted.floating.address and not floating:
        return str(row["vip_address"])
    ours = [row["vip_address"], wanted.floating.address, *(each["floating_ip_address"] for each in floating)]
    return None if all(address in ours for address in draft.stack.balancer_claim.addresses) else ""


def _plan_tree(draft: Draft, wanted: Balancer, row: Row, *, holder: bool, fresh: bool, held: bool) -> bool:
    """Says whether all of this owner's listeners are serving."""
    found = tree.read(draft, row, holder=holder)
    awaited = ((kind, child) for kind, child in found.children() if child["id"] not in found.forgotten)
    if moving := [(kind, child) for kind, child in awaited if rows.moving(kind, child)]:
        kind, child = moving[0]
        if holder and fresh and draft.stuck(child) and leaving.is_alone(draft, row, found):
            draft.notes[creation.PIECEWISE] = "true"
            draft.notice(
                Reason.REPLACING, f"The {rows.title(kind, child)} hangs. Starting again, piece by piece."
            )
            leaving.delete(draft, row, "a child of it hangs")
            return False
        draft.wait_for(kind, child)
        if not draft.stuck(child):
            return False

    wanted = certificates.settle(draft, wanted, found.listeners)
    if certificates.restore(Writer(draft, found), wanted):
        return False
    if Aspect.CERTIFICATE in wanted.unsure and certificates.report_deleted(draft, found.listeners):
        return False
    if held or wanted.unsure:
        wanted = takeover.as_found(draft, wanted, found, held=held)
    lost = _lost_ports(draft, wanted, found)
    if lost:
        # A newcomer that cannot have all its ports holds on to none, or two could shut each other out.
        wanted = children.without(wanted, list(wanted.listeners) if fresh and not holder else lost)
    marking = False
    if wanted.listeners or not lost:
        marking = _plan_root(draft, wanted, row, holder=holder, held=held)
    writer = Writer(draft, found, after=(GUEST,) if marking and not holder else ())
    if Aspect.LAYOUT in wanted.unsure:
        return upkeep.plan_in_place(writer, wanted) and not fresh
    works = children.plan_children(writer, wanted, held=held) and not lost and not moving
    return works and not (fresh and Aspect.EXPOSURE in wanted.unsure)


def _lost_ports(draft: Draft, wanted: Balancer, found: Tree) -> list[Listener]:
    taken = {socket(row): row for row in found.foreign}
    lost = [listener for listener in wanted.listeners if socket(listener.fields) in taken]
    for listener in lost:
        protocol, port = socket(listener.fields)
        draft.block(
            Reason.PORT_CONFLICT,
            f"Port {port}/{protocol} is taken by {rows.title(LISTENER, taken[protocol, port])}, which is not "
            "this owner's.",
            "Use another port, or another load balancer. If the id of this one came with a copied or restored "
            "manifest, remove the annotation load-balancer-id.",
        )
    return lost


def _plan_root(draft: Draft, wanted: Balancer, row: Row, *, holder: bool, held: bool) -> bool:
    """Says whether our mark has yet to be put on it."""
    key, id = HOLDER if holder else GUEST, row["id"]
    mark = draft.owner.mark(key)
    tags = row.get("tags") or ()
    left = takeover.with_hand_edits(draft, LOAD_BALANCER, row, {}) if held and holder else {}
    changes = compare.differences(LOAD_BALANCER, {"admin_state_up": True, **left}, row)
    if changes and not holder:
        changes = {}
        message = (
            f"The shared {rows.title(LOAD_BALANCER, row)} is disabled, and is not this owner's to enable."
        )
        draft.block(Reason.SHARING_REFUSED, message, "Enable it, or name another load balancer.")
    unmarked = ownership.key_of(draft, row) is None
    if unmarked or mark.owner_tag not in tags:
        others = [*locate.other_owners(draft, row), *takeover.marks_of_fellows(draft, row, mark)]
        changes["tags"] = marks.retagged([*tags, *wanted.fields.get("tags", ())], [*others, mark])
    if changes:
        inherited = holder or draft.stack.balancer_claim.tag in tags
        reason = ("adopted" if inherited else "this owner joins") if unmarked else compare.described(changes)
        record = Record.DOUBT if unmarked and not holder else Record.NOTHING
        draft.add(
            Step(Action.UPDATE, LOAD_BALANCER, "mark", reason, id, body=changes, lane=id, record=record)
        )
    if holder:
        vip = wanted.vip
        fixed = {
            "vip_subnet_id": None if vip.port_id or vip.guessed else vip.subnet_id,
            "vip_network_id": None if vip.subnet_id else vip.network_id,
            "vip_address": vip.address,
            "vip_port_id": vip.port_id,
            "flavor_id": wanted.fields.get("flavor_id"),
            "availability_zone": wanted.fields.get("availability_zone"),
        }
        asked = draft.resolve(bodies.given(fixed))
        for name, value in compare.differences(LOAD_BALANCER, asked, row, Change.FIXED).items():
            resources.report_fixed(draft, LOAD_BALANCER, row, name, value)
    return unmarked


def _failed(
    draft: Draft, wanted: Balancer, row: Row, floating: Sequence[Row], *, holder: bool, fresh: bool
) -> None:
    subject = f"The {rows.title(LOAD_BALANCER, row)}"
    alone = holder and leaving.is_alone(draft, row, tree.read(draft, row, holder=True))
    if alone and (fresh or (wanted.replace_on_error and not obstacles.to_creation(draft, wanted, floating))):
        draft.notice(Reason.REPLACING, f"{subject} is in ERROR, and is being replaced.")
        leaving.delete(draft, row, "it is in ERROR")
        return
    replace = ", or allow its replacement with the annotation moorage/replace-on-error" if alone else ""
    draft.block(
        Reason.IN_ERROR,
        f"{subject} is in ERROR. It may still be forwarding traffic, so it is left alone.",
        f"Ask the cloud's operator for a failover{replace}.",
    )


def _cause_of_hang(draft: Draft, row: Row, holder: bool) -> str:
    for pool in tree.read(draft, row, holder=holder).pools:
        for member in draft.snapshot.members(pool).unwell:
            if rows.state(MEMBER, member) is State.FAILED:
                return f" The likely cause is {rows.title(MEMBER, member)} at {member['address']}, in ERROR."
    return ""
