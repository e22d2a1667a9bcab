"""What a builder's obstacles mean: they stop a load balancer from being made, and never from being kept up."""

from collections.abc import Sequence

from moorage.model.balancer import Balancer
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.outcome import Blocked, Problem
from moorage.model.reasons import Reason
from moorage.plan.draft import Draft


def to_creation(draft: Draft, wanted: Balancer, floating: Sequence[Row]) -> list[Problem]:
    """Returns why a new load balancer could not serve. `floating` holds the addresses that the owner has."""
    found, address = list(wanted.obstacles), wanted.floating
    if address and address.obstacle and not floating:
        chosen = address.address and draft.snapshot.where(FLOATING_IP, floating_ip_address=address.address)
        found += [] if chosen else [address.obstacle]
    return found


def mention(draft: Draft) -> None:
    """Tells the user of those that have held nothing back, since a rebuild would meet them."""
    reported = {each.message for each in (*draft.problems, *draft.stack.problems)}
    for each in draft.stack.refusals():
        if isinstance(each, Blocked) and each.message not in reported:
            message = f"{each.message} That matters only if the load balancer or its address is made anew."
            draft.notice(Reason.STALE_SETTING, message)
