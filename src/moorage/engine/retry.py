"""What each refusal costs: a wait, a few more tries, or a person's action. Both drivers read this one table.

They differ in how they try again. A controller reads the cloud and plans anew, so it can give any refusal that
may be lag a few tries. A blocking caller can only repeat the same step, so it does that only while it has
evidence of the lag.
"""

from enum import Enum, auto

from msgspec import Struct

from moorage.model.outcome import Blocked, Halt, Problem, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step

TRIES = 3  # that a refusal of the cost RETRY gets, and a step that is accepted without effect
LONGEST_PAUSE = 120.0  # seconds between two tries of one step
RELEASE_TIME = 120.0  # seconds for which a resource may stay in use after its users have been deleted


class Cost(Enum):
    """What it takes to get past a refusal."""

    WAIT = auto()  # time alone helps
    RETRY = auto()  # often the cloud has only moved on since we looked, or has yet to catch up with itself
    BLOCK = auto()  # somebody has to act


class Lag(Enum):
    """A delay within the cloud that can cause a refusal."""

    NEW_RESOURCE = auto()  # the step names something so new that not every part of the cloud knows of it
    LATE_RELEASE = auto()  # the step removes something whose users have only just gone


class RetryPolicy(Struct, frozen=True):
    """How to go on after one kind of refusal."""

    cost: Cost
    reason: Reason
    longest_pause: float = LONGEST_PAUSE
    lag: Lag | None = None
    blocking_tries: int | None = None  # after which a blocking caller stops waiting
    try_alternative: bool = False  # another subnet, say, may not be refused so


POLICIES = {
    Meaning.BUSY: RetryPolicy(Cost.WAIT, Reason.BUSY, longest_pause=10.0),
    Meaning.STALE: RetryPolicy(Cost.WAIT, Reason.BUSY, longest_pause=10.0),
    Meaning.THROTTLED: RetryPolicy(Cost.WAIT, Reason.THROTTLED),
    Meaning.UNAVAILABLE: RetryPolicy(Cost.WAIT, Reason.CLOUD_UNAVAILABLE),
    # A service that answers every try with a 500 is not going to stop.
    Meaning.UNKNOWN_RESULT: RetryPolicy(Cost.WAIT, Reason.UNKNOWN_RESULT, blocking_tries=6),
    Meaning.BROKEN: RetryPolicy(Cost.RETRY, Reason.IN_ERROR),
    Meaning.DUPLICATE: RetryPolicy(Cost.RETRY, Reason.CONFLICT),
    Meaning.IN_USE: RetryPolicy(Cost.RETRY, Reason.IN_USE, lag=Lag.LATE_RELEASE),
    Meaning.GONE: RetryPolicy(Cost.RETRY, Reason.NOT_FOUND, lag=Lag.NEW_RESOURCE, try_alternative=True),
    Meaning.HIDDEN: RetryPolicy(Cost.RETRY, Reason.CANNOT_READ_BACK, lag=Lag.NEW_RESOURCE),
    Meaning.NO_ROUTE: RetryPolicy(Cost.BLOCK, Reason.NO_ROUTE, lag=Lag.NEW_RESOURCE),
    Meaning.QUOTA: RetryPolicy(Cost.BLOCK, Reason.QUOTA_EXCEEDED, try_alternative=True),
    Meaning.UNAUTHENTICATED: RetryPolicy(Cost.BLOCK, Reason.LOGIN_FAILED),
    Meaning.FORBIDDEN: RetryPolicy(Cost.BLOCK, Reason.FORBIDDEN),
    Meaning.INVALID: RetryPolicy(Cost.BLOCK, Reason.REFUSED),
    Meaning.UNSUPPORTED: RetryPolicy(Cost.BLOCK, Reason.UNSUPPORTED),
}


def policy(error: CloudError) -> RetryPolicy:
    return POLICIES[error.meaning]


def time_helps(error: CloudError) -> bool:
    """Says whether the same call is expected to work later, with nobody acting."""
    return policy(error).cost is Cost.WAIT


def worth_repeating(step: Step, error: CloudError, *, times: int, waited: float, names_new: bool) -> bool:
    """Says whether a blocking caller should send the same step again.

    The cloud has refused it `times` times in this way, and the first try was `waited` seconds ago. `names_new`
    says that the step names a resource that has only just been created.
    """
    rule = policy(error)
    if rule.cost is Cost.WAIT:
        return rule.blocking_tries is None or times < rule.blocking_tries
    if rule.lag is Lag.LATE_RELEASE:
        return step.removes and step.kind.api.frees_late and waited < RELEASE_TIME
    return rule.lag is Lag.NEW_RESOURCE and names_new


def problem_of(stop: Halt | CloudError) -> Waiting | Blocked:
    """Returns the problem with which code that reads the cloud has ended."""
    return stop.outcome if isinstance(stop, Halt) else problem_of_read(stop)


def problem_of_read(error: CloudError) -> Problem:
    """Returns what a failed read means for an owner. Only a parent that has just gone is worth another look."""
    return _problem(error, _sentence(error.detail), may_be_lag=error.meaning is Meaning.GONE)


def problem_of_step(step: Step, error: CloudError | None, tries: int) -> Problem:
    """Returns why a step is still in a controller's plan after so many tries, of which the last ended in `error`."""
    if error:
        return _problem(error, _could_not(step, error), may_be_lag=tries < TRIES)
    message = f"Still have to {step} ({step.reason}), though the cloud has accepted that before."
    if tries <= TRIES:
        return Waiting(Reason.RETRYING, message)
    return Blocked(
        Reason.NOT_CONVERGING, message, "The cloud fails this change later, or something undoes it."
    )


def problem_of_last_try(step: Step, error: CloudError) -> Problem:
    """Returns why a step has failed that will not be sent again."""
    return _problem(error, _could_not(step, error), may_be_lag=False)


def _problem(error: CloudError, message: str, *, may_be_lag: bool) -> Problem:
    rule = policy(error)
    if rule.cost is Cost.WAIT:
        return Waiting(rule.reason, message, pause=error.retry_after)
    if rule.cost is Cost.RETRY and may_be_lag:
        return Waiting(Reason.RETRYING, message)
    return Blocked(rule.reason, message, pause=error.retry_after)


def _could_not(step: Step, error: CloudError) -> str:
    message = _sentence(f"Could not {step}: {error.detail}")
    hint = step.kind.hints.get(error.meaning) if step.action is Action.CREATE else None
    return f"{message} {hint}" if hint else message


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
