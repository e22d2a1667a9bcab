"""How a pass over one owner ended. Only the work queue turns this into a time for the next pass."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import force_setattr

from moorage.model.reasons import Reason

_NAMED = 5  # things of one list in a message


class Ready(Struct, frozen=True, tag="ready", tag_field="state"):
    """Everything is as desired, children included. For an owner being deleted, everything is gone."""


class Waiting(Struct, frozen=True, tag="waiting", tag_field="state"):
    """Time alone is expected to help."""

    reason: Reason
    message: str
    since: float = 0.0  # seconds since the epoch
    watched: bool = False  # the engine will ask for the next pass when the wait is over
    pause: float | None = None  # seconds until another pass can help, where that is known


class Blocked(Struct, frozen=True, tag="blocked", tag_field="state"):
    """Somebody has to act. It is tried again all the same: quota gets raised."""

    reason: Reason
    message: str
    remedy: str = ""  # by default the reason's
    since: float = 0.0
    pause: float | None = None

    def __post_init__(self) -> None:
        if not self.remedy:
            force_setattr(self, "remedy", self.reason.remedy)


Problem = Waiting | Blocked
Outcome = Ready | Problem


class Notice(Struct, frozen=True):
    """Something that the user should hear of once, and that does not keep an owner from being ready."""

    reason: Reason
    message: str


class Halt(Exception):
    """Ends a build or a plan that cannot go on. Nothing is written: no Stack is not an empty Stack.

    A problem with one part must not stop members and repairs, so it belongs in `Stack.problems` instead.
    """

    def __init__(self, outcome: Waiting | Blocked) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


def some_of(names: Sequence[str]) -> str:
    """Returns the first few of these for a problem's message, and how many more there are."""
    more = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {more} more" if more > 0 else "")


class Unmade(Halt):
    """The Halt of an owner that has no load balancer, and is to get nothing at all."""
