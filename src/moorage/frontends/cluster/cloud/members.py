"""Reads which addresses load balancers send to."""

from collections.abc import Sequence

from moorage.model.kind import Row
from moorage.model.kinds.octavia import MEMBER, POOL
from moorage.model.snapshot import Children, Snapshot


def addresses(snapshot: Snapshot, balancers: Sequence[Row]) -> dict[str, set[str]]:
    """Returns the addresses of each load balancer's members, by its id."""
    found: dict[str, set[str]] = {row["id"]: set() for row in balancers}
    pools = [row for row in snapshot.where(POOL) if row.get("loadbalancer_id") in found] if found else []
    snapshot.need(Children.of(MEMBER, pool) for pool in pools)
    for pool in pools:
        members = snapshot.packed_children(MEMBER, pool)
        found[pool["loadbalancer_id"]].update(address for address, _, _ in members.endpoints())
    return found
