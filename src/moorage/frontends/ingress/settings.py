"""The annotations that apply to a whole load balancer, and what it means if an Ingress and its group differ in them."""

from collections.abc import Mapping

from moorage.frontends.ingress import annotations, protection
from moorage.frontends.ingress.annotations import BOOLEANS, PREFIX
from moorage.frontends.shared.controller import families
from moorage.frontends.shared.controller.balancing import LEND_TO, MAX_MEMBERS
from moorage.frontends.shared.controller.owner_loop import REPLACE_ON_ERROR
from moorage.frontends.shared.controller.subnets import IP_FAMILIES
from moorage.model import networking
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.plan.problems import attempt

Written = Mapping[str, str]


def of_group(written: Written) -> dict[str, str]:
    """Returns those of the annotations that apply to a whole load balancer."""
    return {
        name: value
        for name, value in written.items()
        if name.startswith(PREFIX)
        or name in (MAX_MEMBERS, REPLACE_ON_ERROR, IP_FAMILIES, LEND_TO)
        or protection.lists_ranges(name)
    }


def are_readable(written: Written) -> bool:
    """Says whether it is known who may connect."""
    return isinstance(attempt(lambda: _ranges(written)), list) and _side_is_readable(written)


def is_public(written: Written) -> bool:
    return not annotations.read(written).choice("internal", BOOLEANS, True)


def opens(own: Written, group: Written) -> bool:
    """Says whether an Ingress's annotations would let in anybody whom a group's shut out."""
    ours, theirs = attempt(lambda: _ranges({**group, **own})), attempt(lambda: _ranges(group))
    wider = isinstance(ours, list) and isinstance(theirs, list) and networking.admits_more(ours, theirs)
    return wider or (is_public(own) and not is_public(group))


def asks_for_its_own(own: Written, group: Written) -> bool:
    """Says whether a new Ingress wants a load balancer beside that of its host.

    Other controllers' ranges guard a path at the host's address, so they are no such wish.
    """
    return differ({name: value for name, value in own.items() if not protection.lists_ranges(name)}, group)


def differ(own: Written, group: Written) -> bool:
    """Says whether an Ingress asks in so many words for other addresses or other clients than a group has."""
    given, theirs = annotations.read(own), annotations.read(group)
    ranges = attempt(lambda: _ranges(own))
    if not isinstance(ranges, list):
        return True
    other_ranges = networking.restricts(ranges) and ranges != attempt(lambda: _ranges(group))
    other_side = given.has("internal") and is_public(own) != is_public(group)
    return (
        other_ranges
        or other_side
        or any(given.text(name) not in ("", theirs.text(name)) for name in ("floatingip", IP_FAMILIES))
    )


def check_protection(own: Written, group: Written, who: str, origin: str) -> None:
    """Raises Halt if a group, with the settings of `origin`, would let in anybody whom `who` shuts out."""
    ranges, theirs = _ranges(own), attempt(lambda: _ranges(group))
    if annotations.read(own).has("internal") and not is_public(own) and is_public(group):
        value = annotations.read(own).text("internal")[:80]
        message = (
            f"The load balancer is public by the settings of {origin}, and {who} has internal: {value!r}."
        )
    elif isinstance(theirs, list) and networking.admits_more(theirs, ranges):
        message = f"Source ranges hold for a whole load balancer, and those of {origin} let in more than {who} does."
    else:
        return
    remedy = f"Name another group in {annotations.GROUP}, or make the two agree."
    raise Halt(Blocked(Reason.CANNOT_PROTECT, message, remedy))


def overruled(own: Written, group: Written) -> list[str]:
    """Returns an Ingress's annotations for a whole load balancer that have no effect in this group."""
    return sorted(
        name
        for name, value in of_group(own).items()
        if value != group.get(name) and not (protection.lists_ranges(name) and "0.0.0.0/0" in value)
    )


def _side_is_readable(written: Written) -> bool:
    given = annotations.read(written)
    given.choice("internal", BOOLEANS, True)
    return not given.unreadable


def _ranges(written: Written) -> list[str]:
    return protection.source_ranges(written, annotations.read(written), families.BOTH, enforced=True)
