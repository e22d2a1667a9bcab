"""What a refusal means for an owner: waiting, or blocked with a remedy."""

from collections.abc import Sequence

import msgspec

from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Blocked, Outcome, Problem, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step
from moorage.plan.ownership import READER_REMEDY

_WAITING = {
    Meaning.BUSY: Reason.BUSY,
    Meaning.STALE: Reason.BUSY,
    Meaning.THROTTLED: Reason.THROTTLED,
    Meaning.UNAVAILABLE: Reason.CLOUD_UNAVAILABLE,
    Meaning.UNKNOWN_RESULT: Reason.UNKNOWN_RESULT,
}

_BLOCKED = {
    Meaning.BROKEN: (Reason.IN_ERROR, "Ask the cloud's operator to repair it."),
    Meaning.DUPLICATE: (Reason.CONFLICT, "Something else has taken it. Free it, or ask for another."),
    Meaning.IN_USE: (Reason.IN_USE, "Delete what uses it, or move that elsewhere."),
    Meaning.GONE: (Reason.NOT_FOUND, "Check the ids in the settings."),
    Meaning.HIDDEN: (Reason.CANNOT_READ_BACK, READER_REMEDY),
    Meaning.QUOTA: (Reason.QUOTA_EXCEEDED, "Have the quota raised, or free some of it."),
    Meaning.UNAUTHENTICATED: (Reason.LOGIN_FAILED, "Correct the credentials; `moorage doctor` checks them."),
    Meaning.FORBIDDEN: (Reason.FORBIDDEN, "The credential lacks a role, or the cloud's policy forbids this."),
    Meaning.INVALID: (Reason.REFUSED, "Correct the setting that the cloud names."),
    Meaning.NO_ROUTE: (
        Reason.NO_ROUTE,
        "Attach the subnet to a router whose gateway is on the external network.",
    ),
    Meaning.UNSUPPORTED: (
        Reason.UNSUPPORTED,
        "Do without the feature, or choose a provider or cloud that has it.",
    ),
}

# These often mean only that the cloud has moved on since we looked, or has yet to catch up with itself.
_OFTEN_PASSING = {Meaning.DUPLICATE, Meaning.IN_USE, Meaning.GONE, Meaning.HIDDEN, Meaning.BROKEN}
_BENEFIT_OF_DOUBT = 3


def of_read(error: CloudError) -> Problem:
    return _problem(
        error, _sentence(error.detail), _BENEFIT_OF_DOUBT if error.meaning is not Meaning.GONE else 0
    )


def of_step(step: Step, error: CloudError | None, tries: int) -> Problem:
    """Why a step that has been tried is still in the plan."""
    if error is None:
        message = f"Still have to {step} ({step.reason}), though the cloud has accepted that before."
        if tries <= _BENEFIT_OF_DOUBT:
            return Waiting(Reason.RETRYING, message)
        return Blocked(
            Reason.NOT_CONVERGING, message, "The cloud fails this change later, or something undoes it."
        )
    message = _sentence(f"Could not {step}: {error.detail}")
    if (
        step.kind is LOAD_BALANCER
        and step.action is Action.CREATE
        and error.meaning is Meaning.UNKNOWN_RESULT
    ):
        message += " Some clouds answer so when the port quota is full."
    return _problem(error, message, tries)


def _problem(error: CloudError, message: str, tries: int) -> Problem:
    if reason := _WAITING.get(error.meaning):
        return Waiting(reason, message, pause=error.retry_after)
    if error.meaning in _OFTEN_PASSING and tries < _BENEFIT_OF_DOUBT:
        return Waiting(Reason.RETRYING, message)
    reason, remedy = _BLOCKED[error.meaning]
    return Blocked(reason, message, remedy, pause=error.retry_after)


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def overall(problems: Sequence[Problem]) -> Outcome:
    """The problem that the user most needs to hear of, due again when the first of them all is."""
    if not problems:
        return Ready()
    worst = min(problems, key=lambda each: (isinstance(each, Waiting), each.reason == Reason.PROVISIONING))
    pause = min((each.pause for each in problems if each.pause is not None), default=None)
    if isinstance(worst, Blocked):
        return msgspec.structs.replace(worst, pause=pause)
    watched = all(isinstance(each, Waiting) and each.watched for each in problems)
    return msgspec.structs.replace(worst, pause=pause, watched=watched)
