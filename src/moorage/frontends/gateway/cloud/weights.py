"""Puts several backends into one pool, with weights that give each its share of the requests."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model.balancer import Members
from moorage.model.members import Backend

HEAVIEST = 256  # Octavia's limit


def combined(shares: Sequence[tuple[int, Members]]) -> Members:
    """Returns the members of all, given each backend's weight and members. They divide its weight between them."""
    if len(shares) == 1:
        return shares[0][1]
    portions: dict[tuple[str, int], float] = defaultdict(float)  # two Services can select one Pod
    for weight, members in shares:
        endpoints = [(each.address, part.port) for part in members.parts for each in part.backends]
        for endpoint in endpoints:
            portions[endpoint] += weight / len(endpoints)
    largest = max(portions.values(), default=1.0)
    # Subsets of the Nodes are alike in size, but one beside Pods would get too little.
    only_nodes = not any(members.pods_of for _, members in shares)

    parts = []
    for _, members in shares:
        for part in members.parts:
            by_weight: dict[int, set[Backend]] = defaultdict(set)
            for backend in sorted(part.backends):
                if portion := portions.pop((backend.address, part.port), 0):
                    by_weight[max(1, round(HEAVIEST * portion / largest))].add(backend)
            for weight, found in sorted(by_weight.items()) or [(1, set())]:
                subset = part.subset if only_nodes and found else None
                alike = replace(part, backends=frozenset(found), weight=weight, subset=subset, more=())
                parts.append(replace(alike, pods_of=members.pods_of))
    return replace(parts[0], more=tuple(parts[1:]))
