"""Chooses the members of a pool that needs only some of the Nodes.

The choice starts from the members that the pool has, since every change costs a cycle. So it is stored nowhere,
and a pool that has more than it needs, after an upgrade or a takeover, keeps them all.
"""

import bisect
import functools
import random
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from moorage.model.balancer import Members
from moorage.model.candidates import Candidate, Candidates, Fitness, Subset
from moorage.model.members import Backend
from moorage.plan.draft import Draft

RECENT = 24 * 3600.0  # seconds for which a new Node may be a successor in a roll of the cluster


def narrowed(draft: Draft, wanted: Members, present: Collection[str] = ()) -> Members:
    """Returns the members for a pool that has these addresses now."""
    if wanted.more:
        wanted = replace(wanted, more=tuple(narrowed(draft, each, present) for each in wanted.more))
    if wanted.subset is None:
        return wanted
    now = draft.context.now if present else 0.0
    chosen = choose(wanted.subset, frozenset(present), seed=draft.owner.hash, now=now)
    return replace(wanted, backends=chosen, subset=None)


@functools.lru_cache(maxsize=300)  # the pools of an owner ask the same, in each round of its pass
def choose(subset: Subset, present: frozenset[str], *, seed: str, now: float) -> frozenset[Backend]:
    """Returns the present members that may stay, and successors for the others. Each `seed` draws other Nodes."""
    by_address = subset.candidates.by_address
    members = [by_address[address] for address in sorted(present) if address in by_address]
    live = [each for each in members if each.fitness is not Fitness.DOWN]
    if len(live) >= subset.size and not _short_zones(subset, live):
        return frozenset(each.backend for each in members)

    spares = _Spares(subset.candidates, members, random.Random(seed), now)
    while len(live) < subset.size and (spare := spares.take(live, Fitness.DOUBTFUL)):
        live.append(spare)
    _spread(subset, live, spares)

    # One that is down only makes way for one that is not. Kubernetes may be wrong about it.
    down = [each for each in members if each.fitness is Fitness.DOWN]
    chosen = [*live, *down][: max(subset.size, len(members))]
    while len(chosen) < subset.size and (spare := spares.take(chosen, Fitness.DOWN)):
        chosen.append(spare)
    return frozenset(each.backend for each in chosen)


def _shares(subset: Subset) -> dict[str, int]:
    """Returns the members that each zone is due. A Node without a zone has often just not been labelled yet."""
    sound = subset.candidates.sound
    return {zone: min(count, subset.size // len(sound)) for zone, count in sound.items() if zone}


def _short_zones(subset: Subset, live: Sequence[Candidate]) -> list[str]:
    """Returns the zones with less than half their share. A smaller gap is not worth a cycle."""
    have = Counter(each.zone for each in live)
    return [zone for zone, share in _shares(subset).items() if 2 * have[zone] < share]


def _spread(subset: Subset, live: list[Candidate], spares: "_Spares") -> None:
    """Gives each short zone its share, such as one that is back after a failure, from those that have too many."""
    shares = _shares(subset)
    for zone in _short_zones(subset, live):
        for _ in range(shares[zone] - sum(each.zone == zone for each in live)):
            have = Counter(each.zone for each in live)
            live.remove(max(live, key=lambda m: (have[m.zone] - shares.get(m.zone, 0), m.fitness, -m.joined)))
            spare = spares.take(live, Fitness.SOUND, zone)
            assert spare, "a share is at most the zone's sound Nodes"
            live.append(spare)


class _Spares:
    """The candidates that are not members, in tiers by fitness, zone and how long they are likely to last."""

    def __init__(
        self, candidates: Candidates, members: Sequence[Candidate], dice: random.Random, now: float
    ) -> None:
        self._dice = dice
        self._taken = {each.backend.address for each in members}
        self._tiers: dict[tuple[Fitness, str, int], list[Candidate]] = {}
        for (fitness, zone), group in candidates.groups.items():
            dates = [each.joined for each in members if each.zone == zone]
            for rank, tier in enumerate(_by_prospect(group, dates, now)):
                if tier:
                    self._tiers[fitness, zone, rank] = tier

    def take(self, chosen: Sequence[Candidate], worst: Fitness, zone: str | None = None) -> Candidate | None:
        """Returns one of the fittest, from the zone that has the fewest of `chosen`, or None if none is left."""
        have = Counter(each.zone for each in chosen)
        while keys := [key for key in self._tiers if key[0] <= worst and zone in (None, key[1])]:
            best = min(keys, key=lambda key: (key[0], have[key[1]], key[2], self._dice.random()))
            tier = self._tiers[best]
            spare = tier.pop(self._dice.randrange(len(tier)))
            if not tier:
                del self._tiers[best]
            if spare.backend.address not in self._taken:
                return spare
        return None


def _by_prospect(group: list[Candidate], members: Sequence[float], now: float) -> list[list[Candidate]]:
    """Splits Nodes, oldest first, into tiers, given when the members of their zone joined. The first lasts longest.

    A roll removes old Nodes and brings new ones. Those that are newer than every member come first: each step of the
    roll then gives its own Nodes their part of the pools. Next are those that are newer than any member.
    """
    if not members:
        return [list(group)]
    newest, oldest = (
        bisect.bisect(group, max(date, now - RECENT), key=lambda each: each.joined)
        for date in (max(members), min(members))
    )
    return [group[newest:], group[oldest:newest], group[:oldest]]
