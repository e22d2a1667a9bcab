"""Lets a builder fail at one part of a Stack and still yield the rest."""

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from moorage.model.outcome import Blocked, Halt, Problem
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning

T = TypeVar("T")

_LASTING = {
    Meaning.UNSUPPORTED: Reason.UNSUPPORTED,
    Meaning.FORBIDDEN: Reason.FORBIDDEN,
    Meaning.INVALID: Reason.REFUSED,
}


def attempt(part: Callable[[], T]) -> T | Problem:
    """Returns what `part` builds, or why it cannot. An outage is raised, since it says nothing of a setting."""
    try:
        return part()
    except Halt as halt:
        return halt.outcome
    except CloudError as error:
        if error.meaning not in _LASTING:
            raise
        remedy = "Correct the setting that needs this, or the credential's roles."
        return Blocked(_LASTING[error.meaning], f"{error.detail.rstrip('.')}.", remedy)


class Problems:
    """Collects what a builder cannot do, for `Stack.problems` and `Balancer.obstacles`."""

    def __init__(self) -> None:
        self.lasting: list[Problem] = []  # these keep any owner from being ready
        self.obstacles: list[Problem] = []  # these keep a load balancer from being made

    def add(self, problem: Problem, meanwhile: str) -> None:
        """Adds a problem that blocks a new owner. `meanwhile` tells the user of a live one what is held back."""
        self.obstacles.append(problem)
        if isinstance(problem, Blocked):
            problem = replace(problem, remedy=f"{problem.remedy} Until then {meanwhile}.")
        self.lasting.append(problem)

    def part(self, build: Callable[[], T], meanwhile: str) -> T | None:
        """Returns what `build` does, or None after adding its problem."""
        result = attempt(build)
        if isinstance(result, Problem):
            self.add(result, meanwhile)
            return None
        return result

    def for_creation(self, build: Callable[[], T]) -> T | None:
        """Does the same for a setting that no longer matters once the load balancer exists."""
        result = attempt(build)
        if isinstance(result, Problem):
            self.obstacles.append(result)
            return None
        return result
