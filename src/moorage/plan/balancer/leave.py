"""Takes an owner off a load balancer, and removes the ports and floating IPs that no load balancer uses.

A load balancer is deleted only by its holder, and only if nobody else is on it. Otherwise the owner removes its
children, passes on its port and address, and takes its mark off last of all.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model import marks, rows
from moorage.model.balancer import FLOATING, GUEST, HOLDER, VIP_PORT
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import FLOATING_IP, PORT
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.marks import Mark
from moorage.model.reasons import Reason
from moorage.model.step import Action, After, Record, Step
from moorage.plan import ownership, removal
from moorage.plan.balancer import certificates, children, locate, sharing
from moorage.plan.balancer.locate import Found
from moorage.plan.balancer.tree import Tree, read_tree
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft
from moorage.plan.special import floating_ips


def plan_leave(draft: Draft, row: Row, found: Found, *, holder: bool) -> None:
    """Plans the owner's next steps off this load balancer."""
    draft.going[HOLDER if holder else GUEST] = LOAD_BALANCER.rank
    if rows.in_progress(LOAD_BALANCER, row):
        draft.wait_for(LOAD_BALANCER, row)
        return
    # A port or address that is hidden now could not be told from a stray one once the load balancer is let go.
    ownership.require_visibility(draft.snapshot)
    tree = read_tree(draft, row, holder=holder)
    failed = rows.has_failed(LOAD_BALANCER, row)
    if not failed and certificates.repair_deleted(Writer(draft, tree), None):
        return

    if holder and sharing.is_alone(draft, row, tree):
        _dismantle(draft, row, tree, found)
    elif failed:
        draft.block(
            Reason.IN_ERROR,
            f"The shared {rows.title(LOAD_BALANCER, row)} is in ERROR, so this owner's part cannot be removed.",
            "Ask the cloud's operator for a failover, or delete the load balancer if nobody needs it.",
        )
    elif tree.has_children:
        children.remove_all(Writer(draft, tree))
    elif not _await_late_writes(draft, row):
        _hand_over(draft, row, tree, found, holder=holder)


def remove_twin(draft: Draft, twin: Row, *, kept: Row) -> None:
    """Deletes a second copy that a lost reply has left, unless clients can reach it or somebody else is on it."""
    if rows.in_progress(LOAD_BALANCER, twin):
        draft.wait_for(LOAD_BALANCER, twin)
        return
    has_own_port = twin["vip_port_id"] != kept["vip_port_id"]
    reachable = has_own_port and (
        locate.is_published(draft, twin) or floating_ips.on_port(draft, twin["vip_port_id"])
    )
    if reachable or not sharing.is_alone(draft, twin, read_tree(draft, twin, holder=True)):
        message = f"The {rows.title(LOAD_BALANCER, twin)} is a second copy, and is left because it is in use."
        draft.notice(Reason.TWIN_IN_USE, message)
    else:
        delete(draft, twin, "it is a second copy")


def delete(draft: Draft, row: Row, reason: str, after: After = ()) -> None:
    """Deletes a load balancer with all its children. Octavia does that to one in ERROR too."""
    id, query = row["id"], (("cascade", "true"),)
    draft.add(Step(Action.DELETE, LOAD_BALANCER, HOLDER, reason, id, query=query, lane=id, after=after))


def _dismantle(draft: Draft, row: Row, tree: Tree, found: Found) -> None:
    """Removes a load balancer that only this owner uses, beginning with its floating IP."""
    floating = _floating_ips_of(row, found)
    before = len(draft.steps)
    floating_ips.remove(draft, FLOATING, floating, [row["vip_port_id"]], lane=row["id"])
    # An unmarked floating IP is known to be ours only by being on this port, so the delete has to wait for it.
    removing_unmarked = len(draft.steps) > before and any(not each["marks"] for each in floating)

    takes_writes = not rows.has_failed(LOAD_BALANCER, row)
    if tree.has_children and takes_writes and not draft.stack.balancer_claim.cascade:
        children.remove_all(Writer(draft, tree))
    else:
        delete(draft, row, "not wanted", (FLOATING,) if removing_unmarked else ())


def _floating_ips_of(balancer: Row, found: Found) -> list[Row]:
    return [row for row in found.floating if row["port_id"] == balancer["vip_port_id"]]


# Leaving a load balancer that others go on using.


def _await_late_writes(draft: Draft, row: Row) -> bool:
    """Says whether a write that had no reply may still reach the load balancer, and reports the wait."""
    recorded = any(ownership.await_arrival(draft, name) for name in draft.entries)
    return recorded or ownership.await_lane(draft, LOAD_BALANCER, row, own=True)


def _hand_over(draft: Draft, row: Row, tree: Tree, found: Found, *, holder: bool) -> None:
    """Passes our port and floating IP to an owner that stays, or else to the user, and then takes our mark off.

    These steps share the load balancer's lane, so that the heir cannot slip away between them.
    """
    staying = sharing.other_owners(draft, row)
    readable = [mark for mark in staying if mark != marks.UNREADABLE]
    heir = min(readable, key=lambda mark: mark.key != HOLDER, default=None)

    before = len(draft.steps)
    for port in found.ports:
        if port["id"] == row["vip_port_id"]:
            _pass_on(draft, PORT, VIP_PORT, port, heir, lane=row["id"])
    for floating_ip in _floating_ips_of(row, found):
        _pass_on(draft, FLOATING_IP, FLOATING, floating_ip, heir, lane=row["id"])
    if len(draft.steps) > before:
        return

    if holder and heir:
        staying = [replace(mark, key=HOLDER) if mark is heir else mark for mark in staying]
    elif holder:
        what = rows.title(LISTENER, tree.foreign[0]) if tree.foreign else "a mark on it"
        message = f"The {rows.title(LOAD_BALANCER, row)} is left, since {what} is not this owner's."
        draft.notice(Reason.LEFT_BEHIND, message)
    _unmark(draft, row, staying, holder=holder)


def _pass_on(draft: Draft, kind: Kind, key: str, row: Row, heir: Mark | None, *, lane: str) -> None:
    """Gives a resource the heir's mark. It gets none if there is no heir, or if the user wants to keep it."""
    keep = draft.stack.keeps(key)
    mark = replace(heir, key=key) if heir and not keep else None
    reason = "it passes to an owner that stays" if heir else "others still use the load balancer"
    if keep and kind is FLOATING_IP:
        step = floating_ips.keeping(key, row, reason, lane)
    else:
        step = ownership.marking(kind, key, row, mark, reason, lane) if mark or row["marks"] else None
    if step:
        draft.add(step)
    else:
        ownership.forget(draft, kind, key)


def _unmark(draft: Draft, row: Row, staying: Sequence[Mark], *, holder: bool) -> None:
    """Leaves the load balancer with exactly these marks, and without the replaced tool's tag for this owner."""
    actual = row.get("tags") or ()
    tags = marks.retagged([tag for tag in actual if tag != draft.stack.balancer_claim.tag], staying)
    if set(tags) == set(actual) - {""}:
        del draft.going[HOLDER if holder else GUEST]
        ownership.forget(draft, LOAD_BALANCER, HOLDER)
        return
    id, reason = row["id"], "this owner leaves"
    body = {"tags": tags or [""]}  # older releases of Octavia take an empty list for "no change"
    draft.add(
        Step(Action.UPDATE, LOAD_BALANCER, "mark", reason, id, body=body, lane=id, record=Record.IN_FLIGHT)
    )


# What no load balancer uses. `in_use` holds the ids of the VIP ports that one does.


def remove_floating_ips(draft: Draft, found: Found, in_use: Sequence[str]) -> None:
    """Releases the owner's floating IPs that are on none of the ports in use."""
    unused = [row for row in found.floating if row["port_id"] not in in_use]
    floating_ips.remove(draft, FLOATING, unused, [port["id"] for port in found.ports])


def remove_ports(draft: Draft, ports: Sequence[Row], in_use: Sequence[str]) -> None:
    """Deletes those of the owner's VIP ports that are not in use, and records the others in the ledger."""
    for port in ports:
        if port["id"] in in_use:
            ownership.remember(draft, PORT, VIP_PORT, port)
        else:
            _remove_port(draft, port)


def _remove_port(draft: Draft, port: Row) -> None:
    draft.going[VIP_PORT] = PORT.rank
    after: After = ()
    if draft.entry(LOAD_BALANCER, HOLDER).until > draft.context.now:
        after += (HOLDER,)  # a load balancer that is still on its way may have been sent with this port
    if FLOATING in draft.going:
        after += (FLOATING,)
    if not after and (users := draft.snapshot.where(LOAD_BALANCER, vip_port_id=port["id"])):
        message = (
            f"The {rows.title(PORT, port)} is left, since {rows.title(LOAD_BALANCER, users[0])} uses it."
        )
        draft.notice(Reason.LEFT_BEHIND, message)
        removal.release(draft, PORT, VIP_PORT, port)
    else:
        reason = "no load balancer uses it"
        draft.add(
            Step(Action.DELETE, PORT, VIP_PORT, reason, port["id"], after=after, record=Record.IN_FLIGHT)
        )
