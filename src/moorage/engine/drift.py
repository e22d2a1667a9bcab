"""Tells the repair of drift from a write that the owner asked for.

A write is a repair if the owner was ready, and still wants the same. Nodes come and go all day, so a change of
members explains only the writes that follow Nodes.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model.balancer import Pool
from moorage.model.kinds.octavia import MEMBER
from moorage.model.stack import Stack
from moorage.model.step import Action, Step


class Drift:
    def __init__(self) -> None:
        self._settled: Stack | None = None  # what the owner was last ready with
        self._members_moved = False  # something was sent for other members since

    def settle(self, stack: Stack) -> None:
        self._settled, self._members_moved = stack, False

    def repair_among(self, accepted: Sequence[Step], stack: Stack) -> Step | None:
        """The write that begins a repair. Ask even if none was accepted: a failed one may have had its effect."""
        if self._settled is None:
            return None
        self._members_moved |= stack != self._settled
        if self._members_moved:
            if _without_members(stack) != _without_members(self._settled):
                self._settled = None
                return None
            accepted = [step for step in accepted if not _follows_nodes(step)]
        if not accepted:
            return None
        self._settled = None
        return accepted[0]


def _follows_nodes(step: Step) -> bool:
    return step.kind is MEMBER or step.action in (Action.ATTACH, Action.DETACH)


def _without_members(stack: Stack) -> Stack:
    def emptied(pool: Pool) -> Pool:
        return replace(pool, members=pool.members and replace(pool.members, backends=frozenset()))

    balancer = stack.balancer
    balancer = balancer and replace(
        balancer, pools=tuple(map(emptied, balancer.pools)), fallback_members=None
    )
    attachments = tuple(replace(each, port_ids=()) for each in stack.attachments)
    return replace(stack, balancer=balancer, attachments=attachments)
