"""The order to put a listener's policies in. Only those that can match the same request need one at all."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from moorage.model.balancer import Policy


def misplaced(wanted: Sequence[Policy], positions: Mapping[int, int]) -> set[int]:
    """A few of the policies, by index, whose moving leaves all others right where they are."""
    clashes = [
        (first, later)
        for later, position in positions.items()
        for first in wanted[later].behind
        if positions.get(first, 0) > position
    ]
    moving = set()
    while clashes:
        counts = Counter(index for pair in clashes for index in pair)
        # Of two, the more specific goes: that is where an edit in place leaves the edited one.
        worst = min(counts, key=lambda index: (-counts[index], index))
        moving.add(worst)
        clashes = [pair for pair in clashes if worst not in pair]
    return moving


def arranged(wanted: Sequence[Policy], steady: Mapping[int, int], preferred: Mapping[int, int]) -> list[int]:
    """The indexes in their final order. The steady keep their positions; the rest come as near theirs as they may."""
    places: dict[int, float] = dict(steady)
    for index, policy in enumerate(wanted):
        if index not in steady:
            earliest = max((places[first] for first in policy.behind), default=0)
            latest = min(
                (steady[later] for later in steady if index in wanted[later].behind), default=math.inf
            )
            places[index] = max(earliest, min(preferred.get(index, math.inf), latest))
    return sorted(places, key=lambda index: (places[index], index))
