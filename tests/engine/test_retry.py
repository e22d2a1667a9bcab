"""What each refusal costs a controller, and a caller that blocks."""

import pytest

from moorage.engine import retry
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import REMOVE_INTERFACE, ROUTER, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Blocked, Waiting
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step

CREATE = Step(Action.CREATE, SUBNET, "a", "it does not exist", body={})
DELETE = Step(Action.DELETE, SUBNET, "a", "not wanted", "1")

# meaning: (a controller's reason at the first try, at the last, and whether a blocking caller repeats a create)
COSTS = {
    Meaning.BUSY: ("waits: Busy", "waits: Busy", True),
    Meaning.STALE: ("waits: Busy", "waits: Busy", True),
    Meaning.THROTTLED: ("waits: Throttled", "waits: Throttled", True),
    Meaning.UNAVAILABLE: ("waits: CloudUnavailable", "waits: CloudUnavailable", True),
    Meaning.UNKNOWN_RESULT: ("waits: UnknownResult", "waits: UnknownResult", True),
    Meaning.BROKEN: ("waits: Retrying", "blocked: InError", False),
    Meaning.DUPLICATE: ("waits: Retrying", "blocked: Conflict", False),
    Meaning.IN_USE: ("waits: Retrying", "blocked: InUse", False),
    Meaning.GONE: ("waits: Retrying", "blocked: NotFound", False),
    Meaning.HIDDEN: ("waits: Retrying", "blocked: CannotReadBack", False),
    Meaning.NO_ROUTE: ("blocked: NoRoute", "blocked: NoRoute", False),
    Meaning.QUOTA: ("blocked: QuotaExceeded", "blocked: QuotaExceeded", False),
    Meaning.UNAUTHENTICATED: ("blocked: LoginFailed", "blocked: LoginFailed", False),
    Meaning.FORBIDDEN: ("blocked: Forbidden", "blocked: Forbidden", False),
    Meaning.INVALID: ("blocked: Refused", "blocked: Refused", False),
    Meaning.UNSUPPORTED: ("blocked: Unsupported", "blocked: Unsupported", False),
}


def refusal(meaning, **more):
    return CloudError(meaning, SUBNET.api, "no", **more)


def summary(problem):
    return f"{'waits' if isinstance(problem, Waiting) else 'blocked'}: {problem.reason}"


def repeats(step, meaning, times=1, waited=0.0, names_new=False):
    return retry.worth_repeating(step, refusal(meaning), times=times, waited=waited, names_new=names_new)


@pytest.mark.parametrize("meaning", Meaning)
def test_every_refusal_has_its_cost_and_both_drivers_end_on_the_same_reason(meaning):
    first, last = (summary(retry.problem_of_step(CREATE, refusal(meaning), n)) for n in (1, retry.TRIES))
    assert (first, last, repeats(CREATE, meaning)) == COSTS[meaning]
    assert summary(retry.problem_of_last_try(CREATE, refusal(meaning))) == last


@pytest.mark.parametrize(
    ("step", "meaning", "circumstances", "expected"),
    [
        (CREATE, Meaning.BUSY, {"times": 1000, "waited": 1e6}, True),
        (CREATE, Meaning.UNKNOWN_RESULT, {"times": 5}, True),
        (CREATE, Meaning.UNKNOWN_RESULT, {"times": 6}, False),
        (CREATE, Meaning.GONE, {"names_new": True}, True),
        (CREATE, Meaning.NO_ROUTE, {"names_new": True}, True),
        (CREATE, Meaning.DUPLICATE, {"names_new": True}, False),
        (DELETE, Meaning.IN_USE, {"waited": 119}, True),
        (DELETE, Meaning.IN_USE, {"waited": 121}, False),
        (Step(Action.UPDATE, ROUTER, "a", "", "1", verb=REMOVE_INTERFACE), Meaning.IN_USE, {}, True),
        (Step(Action.UPDATE, ROUTER, "a", "", "1"), Meaning.IN_USE, {}, False),
        (Step(Action.DELETE, VOLUME, "a", "", "1"), Meaning.IN_USE, {}, False),
    ],
    ids=str,
)
def test_a_blocking_caller_repeats_a_step_only_on_evidence_of_lag(step, meaning, circumstances, expected):
    assert repeats(step, meaning, **circumstances) is expected


def test_a_step_that_is_accepted_again_and_again_ends_up_blocked():
    assert summary(retry.problem_of_step(CREATE, None, retry.TRIES)) == "waits: Retrying"
    assert summary(retry.problem_of_step(CREATE, None, retry.TRIES + 1)) == "blocked: NotConverging"


def test_a_failed_read_is_final_unless_time_helps_or_its_parent_has_just_gone():
    assert summary(retry.problem_of_read(refusal(Meaning.GONE))) == "waits: Retrying"
    assert isinstance(retry.problem_of_read(refusal(Meaning.HIDDEN)), Blocked)
    assert retry.problem_of_read(refusal(Meaning.THROTTLED, retry_after=7)).pause == 7


def test_a_kind_adds_its_own_hint_to_a_refused_create():
    create = Step(Action.CREATE, LOAD_BALANCER, "lb", "", body={})
    assert "port quota" in retry.problem_of_step(create, refusal(Meaning.UNKNOWN_RESULT), 1).message
    assert "port quota" not in retry.problem_of_step(CREATE, refusal(Meaning.UNKNOWN_RESULT), 1).message
