"""Tells the repair of drift from a write that the owner asked for.

A write is a repair if the owner was ready, and still wants the same. Nodes come and go all day, so a change of
members explains only the writes that follow Nodes.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model.stack import Stack
from moorage.model.step import Action, Step


class Drift:
    """Remembers the Stack with which an owner was last ready."""

    def __init__(self) -> None:
        self._settled: Stack | None = None  # what the owner was last ready with
        self._members_moved = False  # something was sent for other members since

    def settle(self, stack: Stack) -> None:
        """Notes that the owner is ready with this Stack."""
        self._settled, self._members_moved = stack, False

    def repair_among(self, accepted: Sequence[Step], stack: Stack) -> Step | None:
        """Returns the write that begins a repair. Ask even if none was accepted: a failed one may have had effect."""
        if self._settled is None:
            return None
        self._settled = _as_published(self._settled, stack)
        self._members_moved |= stack != self._settled
        if self._members_moved:
            if stack.without_nodes() != self._settled.without_nodes():
                self._settled = None
                return None
            accepted = [step for step in accepted if not _follows_nodes(step)]
        if not accepted:
            return None
        self._settled = None
        return accepted[0]


def _as_published(settled: Stack, later: Stack) -> Stack:
    """Returns the Stack of a new owner with what was published for it afterwards, which is no edit."""
    if settled.balancer_claim.id_is_ours:
        return settled
    now = later.balancer_claim
    claim = replace(
        settled.balancer_claim,
        id=now.id,
        id_is_ours=now.id_is_ours,
        addresses=now.addresses,
        unserved_since=now.unserved_since,
    )
    return replace(settled, balancer_claim=claim)


def _follows_nodes(step: Step) -> bool:
    return step.kind.batch is not None or step.action in (Action.ATTACH, Action.DETACH)
