"""The Nodes from which pools take a subset, arranged once so that each choice costs the subset's size, not theirs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import IntEnum, auto

from msgspec import Struct

from moorage.model.members import Backend


class Fitness(IntEnum):
    """How good a member a Node would make, the best first."""

    SOUND = auto()
    DOUBTFUL = auto()  # it serves, but is not ready or is about to be removed
    DOWN = auto()


class Candidate(Struct, frozen=True):
    backend: Backend
    zone: str  # empty if it is not known
    fitness: Fitness
    joined: float  # the date


class Candidates:
    """One for each address. All pools with the same Nodes share one instance, so instances compare by identity."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        self.by_address = {each.backend.address: each for each in sorted(candidates, key=lambda c: c.backend)}
        groups = defaultdict(list)
        for each in sorted(self.by_address.values(), key=lambda each: each.joined):
            groups[each.fitness, each.zone].append(each)
        self.groups = dict(groups)  # by fitness and zone, the oldest first
        self.sound = Counter(each.zone for each in self.by_address.values() if each.fitness is Fitness.SOUND)


class Subset(Struct, frozen=True):
    """Says that any `size` of a pool's backends will do."""

    size: int
    candidates: Candidates
