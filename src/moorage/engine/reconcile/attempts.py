"""Which steps to send now.

Sending the same step again is slowed down whether it failed or was accepted, so no disagreement between us and
a cloud can become a busy loop. A step that is held back does not hold back the others.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

import msgspec
from msgspec import Struct

from moorage.engine import retry
from moorage.model.ledger import slot
from moorage.model.outcome import Problem, Waiting
from moorage.model.refusal import CloudError
from moorage.model.step import Action, Step
from moorage.plan.context import History
from moorage.support.clock import Clock

_FORGOTTEN_AFTER = 1800.0
_IN_ORDER = 3  # passing failures of a step, before later steps of its lane may overtake it


class _Attempt(Struct):
    count: int
    error: CloudError | None
    next_at: float


class Attempts:
    """What has been sent for one owner since it was last ready."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._attempts: dict[Hashable, _Attempt] = {}
        self._batched: dict[str, float] = {}
        self.history = History()

    def triage(self, steps: Sequence[Step]) -> tuple[list[Step], list[Problem]]:
        """Returns the steps that are due, with at most one cycle for each lock, and why others are held back."""
        now = self._clock.monotonic()
        due: list[Step] = []
        problems: list[Problem] = []
        closed: set[object] = set()
        # What has to be deleted again has survived its delete, which so no longer explains a 404.
        self.history.deleted -= {str(step.id) for step in steps if step.action is Action.DELETE}
        for step in self._in_turn(steps):
            if step.lane in closed or step.waits_for():
                continue
            attempt = self._attempts.get(_identity(step))
            if attempt and attempt.next_at > now:
                problem = retry.problem_of_step(step, attempt.error, attempt.count)
                problems.append(msgspec.structs.replace(problem, pause=attempt.next_at - now))
                close = isinstance(problem, Waiting) and attempt.count <= _IN_ORDER
            else:
                due.append(step)
                close = step.cycle
            if close and step.lane:
                closed.add(step.lane)
        return due, problems

    def _in_turn(self, steps: Sequence[Step]) -> list[Step]:
        """Puts urgent steps first, and the least recently sent batch before the other batches.

        Members that keep changing would otherwise starve all pools but one.
        """
        batches = (step for step in steps if step.action is Action.BATCH)
        turns = iter(sorted(batches, key=lambda step: self._batched.get(step.key, -math.inf)))
        ordered = (next(turns) if step.action is Action.BATCH else step for step in steps)
        return sorted(ordered, key=lambda step: not step.urgent)

    def record(self, step: Step, error: CloudError | None) -> None:
        """Notes a try, and when the same step may be sent again."""
        now = self._clock.monotonic()
        self._attempts = {
            key: old for key, old in self._attempts.items() if old.next_at > now - _FORGOTTEN_AFTER
        }
        before = self._attempts.get(identity := _identity(step))
        count = before.count + 1 if before else 1
        longest = retry.policy(error).longest_pause if error else retry.LONGEST_PAUSE
        pause = max(self._clock.backoff(count, 1.0, longest), (error and error.retry_after) or 0)
        self._attempts[identity] = _Attempt(count, error, now + pause)

        if step.action is Action.BATCH and not error:
            self._batched[step.key] = now
        if error and step.action is Action.CREATE:
            name = slot(step.kind, step.key)
            self.history.refusals.setdefault(name, Counter())[error.meaning] += 1
            self.history.last_refusal[name] = retry.problem_of_step(step, error, count).message
        elif step.repair and not error:
            repaired = f"{step.parent}/{step.kind.plural}" if step.action is Action.BATCH else str(step.id)
            self.history.repairs[repaired] += 1


def _identity(step: Step) -> Hashable:
    # Secrets are left out: a bundle or user data is different each time that it is built.
    body = hash(msgspec.json.encode(step.shown_body() if step.kind.secret else step.body))
    return step.action, step.kind.name, step.key, step.id, step.parent, step.verb, body
