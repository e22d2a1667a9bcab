"""An owner gives up a load balancer. It is deleted only if it is ours and nobody else is using it."""

from collections.abc import Sequence

import msgspec

from moorage.model import marks, rows
from moorage.model.balancer import FLOATING, GUEST, HOLDER, VIP_PORT
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import FLOATING_IP, PORT
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.marks import Mark
from moorage.model.reasons import Reason
from moorage.model.rows import State
from moorage.model.step import Action, Record, Step
from moorage.plan import addresses, ownership
from moorage.plan.balancer import certificates, children, locate, tree
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft


def delete(draft: Draft, row: Row, reason: str, after: tuple[str, ...] = ()) -> None:
    """Octavia deletes one in ERROR as it is; there is no ACTIVE to wait for."""
    query = (("cascade", "true"),)
    draft.add(
        Step(
            Action.DELETE, LOAD_BALANCER, HOLDER, reason, row["id"], query=query, lane=row["id"], after=after
        )
    )


def is_alone(draft: Draft, row: Row, found: tree.Tree) -> bool:
    return not found.foreign and not locate.other_owners(draft, row)


def leave(draft: Draft, row: Row, ports: Sequence[Row], floating: Sequence[Row], *, holder: bool) -> None:
    """`ports` and `floating` are those of ours that serve this load balancer."""
    key = HOLDER if holder else GUEST
    draft.going[key] = LOAD_BALANCER.rank
    if rows.moving(LOAD_BALANCER, row):
        draft.wait_for(LOAD_BALANCER, row)
        return
    # A port or address that is hidden now could not be told from a stray one once the load balancer is let go.
    ownership.require_sight(draft.snapshot)
    found = tree.read(draft, row, holder=holder)
    failed = rows.state(LOAD_BALANCER, row) is State.FAILED
    has_children = bool(found.listeners or found.pools)
    if not failed and certificates.restore(Writer(draft, found), None):
        return

    if holder and is_alone(draft, row, found):
        # The floating IP goes first: an adopted one is known only by being on this port.
        before = len(draft.steps)
        addresses.remove(draft, FLOATING, floating, [row["vip_port_id"]], lane=row["id"])
        unmarked = any(not each["marks"] for each in floating) and len(draft.steps) > before
        if has_children and not failed and not draft.stack.balancer_claim.cascade:
            children.remove_all(Writer(draft, found))
        else:
            delete(draft, row, "not wanted", (FLOATING,) if unmarked else ())
    elif failed:
        draft.block(
            Reason.IN_ERROR,
            f"The shared {rows.title(LOAD_BALANCER, row)} is in ERROR, so this owner's part cannot be removed.",
            "Ask the cloud's operator for a failover, or delete the load balancer if nobody needs it.",
        )
    elif has_children:
        children.remove_all(Writer(draft, found))
    elif not _await_writes(draft, row):
        _hand_over(draft, row, found, ports, floating, holder=holder)


def _await_writes(draft: Draft, row: Row) -> bool:
    recorded = any(ownership.await_arrival(draft, name) for name in draft.entries)
    return recorded or ownership.await_lane(draft, LOAD_BALANCER, row, own=True)


def _hand_over(
    draft: Draft, row: Row, found: tree.Tree, ports: Sequence[Row], floating: Sequence[Row], *, holder: bool
) -> None:
    """What is ours passes to an owner that stays, or else to the user. Our mark comes off last of all.

    These steps share the load balancer's lane, so that the heir cannot slip away between them.
    """
    others = locate.other_owners(draft, row)
    heirs = [mark for mark in others if mark != marks.UNREADABLE]
    heir = min(heirs, key=lambda mark: mark.key != HOLDER, default=None)
    reason = "it passes to an owner that stays" if heir else "others still use the load balancer"
    before = len(draft.steps)
    for kind, key, each in [(PORT, VIP_PORT, p) for p in ports] + [
        (FLOATING_IP, FLOATING, f) for f in floating
    ]:
        _pass_on(draft, kind, key, each, heir, reason, row["id"])
    if len(draft.steps) > before:
        return

    if holder and heir:
        others = [msgspec.structs.replace(mark, key=HOLDER) if mark is heir else mark for mark in others]
    elif holder:
        what = rows.title(LISTENER, found.foreign[0]) if found.foreign else "a mark on it"
        message = f"The {rows.title(LOAD_BALANCER, row)} is left, since {what} is not this owner's."
        draft.notice(Reason.LEFT_BEHIND, message)
    tags = [tag for tag in row.get("tags") or () if tag != draft.stack.balancer_claim.tag]
    tags = marks.retagged(tags, others)
    if set(tags) == set(row.get("tags") or ()) - {""}:
        del draft.going[HOLDER if holder else GUEST]
        ownership.forget(draft, LOAD_BALANCER, HOLDER)
    else:
        # Older releases take an empty list for "no change".
        id, body, reason = row["id"], {"tags": tags or [""]}, "this owner leaves"
        draft.add(
            Step(Action.UPDATE, LOAD_BALANCER, "mark", reason, id, body=body, lane=id, record=Record.DOUBT)
        )


def _pass_on(draft: Draft, kind: Kind, key: str, row: Row, heir: Mark | None, reason: str, lane: str) -> None:
    keep = key in draft.stack.keep
    mark = msgspec.structs.replace(heir, key=key) if heir and not keep else None
    if keep and kind is FLOATING_IP:
        step = addresses.keeping(key, row, reason, lane)
    else:
        step = ownership.marking(kind, key, row, mark, reason, lane) if mark or row["marks"] else None
    if step:
        draft.add(step)
    else:
        ownership.forget(draft, kind, key)
