"""When a load balancer may be given its floating IP, and who may share one that has it."""

from collections.abc import Sequence

from moorage.model import networking, rows
from moorage.model.balancer import GUEST, Aspect, Balancer
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.rows import State
from moorage.plan import addresses, ownership
from moorage.plan.draft import Draft


def may_attach(draft: Draft, wanted: Balancer, row: Row, *, fresh: bool) -> bool:
    """Says whether the load balancer may be given a floating IP now. Ask after its listeners are planned."""
    state = rows.state(LOAD_BALANCER, row)
    if fresh and state is State.FAILED:
        return False
    if row.get("provider") == "ovn" and rows.status(row) == "PENDING_CREATE":
        return False  # the provider drops the event of an attach if its own row is slow to appear
    published = draft.stack.balancer_claim.addresses
    if published and row["vip_address"] not in published:
        return True  # it is public already, so this is a repair or a move
    if Aspect.EXPOSURE in wanted.unsure:
        return False
    if fresh or not any(networking.restricts(each.fields.get("allowed_cidrs")) for each in wanted.listeners):
        return True
    # One edit can make it public and restrict its sources. The listeners have to be restricted first.
    return state is State.SETTLED and not any(step.kind is LISTENER for step in draft.steps)


def check_guest(draft: Draft, wanted: Balancer, row: Row) -> None:
    """A guest never attaches or detaches a floating IP, so it has to want what is there."""
    exposed = bool(addresses.on_port(draft, row["vip_port_id"]))
    if not exposed:
        ownership.require_sight(draft.snapshot)
    subject = f"The shared {rows.title(LOAD_BALANCER, row)}"
    if exposed and wanted.floating is None:
        problem = Blocked(
            Reason.SHARING_REFUSED,
            f"{subject} has a floating IP, and this owner is internal.",
            "Share an internal load balancer instead.",
        )
    elif not exposed and wanted.floating and wanted.floating.network_id:
        problem = Blocked(
            Reason.SHARING_REFUSED,
            f"{subject} has no floating IP, and only its first owner can give it one.",
            "Make this owner internal too, or give the load balancer a floating IP.",
        )
    else:
        return
    if ownership.key_of(draft, row) is None or draft.entry(LOAD_BALANCER, GUEST).fresh:
        raise Halt(problem)
    draft.problems.append(problem)  # it is serving already, and its members still have to be kept right


def check_heir(draft: Draft, row: Row, floating: Sequence[Row]) -> None:
    """An internal heir that has never served. The address that the first owner left is not ours to detach."""
    ours = {each["id"] for each in floating}
    for address in addresses.on_port(draft, row["vip_port_id"]):
        if address["id"] not in ours:
            raise Halt(
                Blocked(
                    Reason.SHARING_REFUSED,
                    f"The {rows.title(LOAD_BALANCER, row)} has passed to this owner, which is internal, with the "
                    f"{rows.title(FLOATING_IP, address)} on it.",
                    "Detach that floating IP.",
                )
            )
