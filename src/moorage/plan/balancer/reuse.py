"""Routes that all go over to a new backend take their pool along: two cycles, where a new pool costs four."""

from collections.abc import Hashable, Mapping, Sequence

from moorage.model import rows
from moorage.model.balancer import Balancer, Pool
from moorage.model.kind import Row
from moorage.model.kinds.octavia import L7_RULE, POOL
from moorage.model.refs import Ref
from moorage.model.rows import State
from moorage.model.snapshot import Children
from moorage.model.step import Action
from moorage.plan.balancer import bodies, policies
from moorage.plan.balancer.tree import socket
from moorage.plan.balancer.writer import Writer

_LABELS = ("name", "description", "tags")


def reassign(writer: Writer, wanted: Balancer, found: Mapping[str, Sequence[Row]]) -> dict[str, Row]:
    """Renames such pools, and returns them by their new keys. `found` holds the pools that each key has."""
    tree = writer.tree
    taken = {row["id"] for candidates in found.values() for row in candidates}
    spare = [row for row in tree.pools if row["id"] not in taken and rows.state(POOL, row) is State.SETTLED]
    lacking = [pool for pool in wanted.pools if not found[pool.key] and pool.members]
    if not (spare and lacking) or tree.foreign or not _only_pools_change(writer, wanted):
        return {}
    reassigned = {}
    for pool in lacking:
        users = _wanted_users(wanted, pool)
        if row := next((row for row in spare if users and _users(writer, row) == users), None):
            body = {name: value for name, value in bodies.pool(writer.draft, pool).items() if name in _LABELS}
            writer.write(
                Action.UPDATE, POOL, pool.key, "its routes have a new backend", id=row["id"], body=body
            )
            reassigned[pool.key] = row
    return reassigned


def _only_pools_change(writer: Writer, wanted: Balancer) -> bool:
    """Or a request whose route is about to come or go would meanwhile reach a backend that it is not for."""
    tree = writer.tree
    held = [(socket(row), policy) for row in tree.listeners for policy in tree.policies.get(row["id"], ())]
    writer.draft.snapshot.need(Children.of(L7_RULE, policy) for _, policy in held)
    live = {(port, policies.rules_of(writer, policy)) for port, policy in held if policy["admin_state_up"]}
    return live == {
        (socket(each.fields), frozenset(one.rules)) for each in wanted.listeners for one in each.policies
    }


def _wanted_users(wanted: Balancer, pool: Pool) -> set[Hashable]:
    users: set[Hashable] = {socket(each.fields) for each in wanted.listeners if each.pool == pool.key}
    return users | {
        (socket(each.fields), frozenset(policy.rules))
        for each in wanted.listeners
        for policy in each.policies
        if policy.fields.get("redirect_pool_id") == Ref(pool.key)
    }


def _users(writer: Writer, pool: Row) -> set[Hashable]:
    tree = writer.tree
    users: set[Hashable] = {socket(row) for row in tree.listeners if row.get("default_pool_id") == pool["id"]}
    return users | {
        (socket(row), policies.rules_of(writer, policy))
        for row in tree.listeners
        for policy in tree.policies.get(row["id"], ())
        if policy.get("redirect_pool_id") == pool["id"]
    }
