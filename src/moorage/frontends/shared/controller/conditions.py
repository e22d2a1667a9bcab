"""An Outcome as a status condition."""

from collections.abc import Sequence
from datetime import UTC, datetime

from moorage.clients.kube.objects import Condition
from moorage.frontends.shared.controller.reporter import explained
from moorage.model.outcome import Outcome, Ready
from moorage.support.telemetry.text import printable, shortened

MESSAGE_BYTES = 2048


def with_outcome(
    conditions: Sequence[Condition], type: str, outcome: Outcome, now: float, generation: int = 0
) -> tuple[Condition, ...]:
    """Returns the conditions with this one set, in place. Its time moves only when its status does."""
    if isinstance(outcome, Ready):
        status, reason, message = "True", "Ready", ""
    else:
        status, reason, message = (
            "False",
            outcome.reason,
            shortened(printable(explained(outcome)), MESSAGE_BYTES),
        )
    before = next((each for each in conditions if each.type == type), None)
    since = before.last_transition_time if before and before.status == status else None
    condition = Condition(
        type, status, reason, message, since or datetime.fromtimestamp(int(now), UTC), generation
    )
    return tuple(condition if each is before else each for each in conditions) + (
        () if before else (condition,)
    )
