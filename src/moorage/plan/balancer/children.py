"""Orders the work on an owner's children of a load balancer: pools, then listeners, then whatever has to go."""

from collections.abc import Mapping, Sequence

from moorage.model import rows
from moorage.model.balancer import Balancer
from moorage.model.kind import Row, State
from moorage.model.kinds.octavia import L7_POLICY, LISTENER, MONITOR, POOL
from moorage.model.reasons import Reason
from moorage.model.step import Action, After, Precondition
from moorage.plan.balancer import listeners, pools
from moorage.plan.balancer.tree import is_enabled
from moorage.plan.balancer.writer import Writer


def plan_children(writer: Writer, wanted: Balancer, *, frozen: bool = False) -> bool:
    """Makes what is new, and then removes what is old. Says whether every wanted listener is open."""
    pool_plan = pools.plan_pools(writer, wanted, frozen=frozen)
    listener_plan = listeners.plan_listeners(writer, wanted, pool_plan.unready)
    _remove(writer, listener_plan.going, pool_plan.unwanted)

    # These steps come last, and so are sent only if those that would end the pools' service are held back.
    settled = (row for row in pool_plan.unwanted if rows.state(POOL, row) is State.USABLE)
    pools.follow_backends(
        writer, wanted, [row for row in settled if writer.tree.uses(row["id"])], frozen=frozen
    )
    return not listener_plan.closed


def plan_in_place(writer: Writer, wanted: Balancer, *, frozen: bool) -> bool:
    """Plans members, certificates and repairs, and adds or removes no port or route. Says whether a port is open."""
    pools.follow_backends(writer, wanted, writer.tree.pools, frozen=frozen)
    listeners.update_in_place(writer, wanted)
    return any(map(is_enabled, writer.tree.listeners))


def remove_all(writer: Writer) -> None:
    """Removes all of this owner's children, and leaves the load balancer itself."""
    _remove(writer, {row["id"]: () for row in writer.tree.listeners}, writer.tree.pools)


def _remove(writer: Writer, going: Mapping[str, After], unwanted_pools: Sequence[Row]) -> None:
    """Removes these pools, and the listeners whose ids are in `going`, each after the keys that it has there.

    Policies go first, then pools, then listeners: some clouds refuse to delete a listener that still has a pool.
    """
    listener_rows = [row for row in writer.tree.listeners if row["id"] in going]
    unwanted_ids = {pool["id"] for pool in unwanted_pools}
    for row in listener_rows:
        _remove_routes(writer, row, unwanted_ids, going[row["id"]])

    deleted_ids = set()
    for pool in unwanted_pools:
        if user := _foreign_user(writer, pool, going):
            writer.draft.notice(
                Reason.LEFT_BEHIND, f"The {rows.title(POOL, pool)} is left, since {user} uses it."
            )
        else:
            _remove_pool(writer, pool, going)
            deleted_ids.add(pool["id"])

    for row in listener_rows:
        its_pool = (Precondition.POOL_GONE,) if row.get("default_pool_id") in deleted_ids else ()
        writer.delete(LISTENER, writer.key_of(row), row, after=going[row["id"]] + its_pool)


def _remove_routes(writer: Writer, listener: Row, pool_ids: set[str], after: After) -> None:
    """Closes a listener that is going, and then deletes its policies that lead to these pools.

    With only some of its routes, an open listener would send requests to the wrong backends.
    """
    policies = writer.tree.policies.get(listener["id"], ())
    routes = [row for row in policies if row.get("redirect_pool_id") in pool_ids]
    if routes and is_enabled(listener):
        key, body = writer.key_of(listener), {"admin_state_up": False}
        writer.write(Action.UPDATE, LISTENER, key, "it is to go", after, id=listener["id"], body=body)
        after = (key,)
    for policy in reversed(routes):
        writer.delete(L7_POLICY, writer.key_of(policy), policy, after=after)


def _remove_pool(writer: Writer, pool: Row, going: Mapping[str, After]) -> None:
    """Deletes a pool once no route leads to it, and its listener has another pool or may go itself."""
    tree, key = writer.tree, writer.key_of(pool)
    after: After = (Precondition.ROUTES_GONE,) if tree.routes_to(pool["id"]) else ()
    for row in tree.listeners:
        if row.get("default_pool_id") == pool["id"]:
            after += going.get(row["id"], (Precondition.POOL_REPLACED,))
    monitor = tree.monitors.get(pool["id"])
    if monitor and not writer.draft.stack.balancer_claim.cascade:
        writer.delete(MONITOR, key, monitor, after=after)
    writer.delete(POOL, key, pool, after=after)


def _foreign_user(writer: Writer, pool: Row, going: Mapping[str, After]) -> str | None:
    """Returns the words for something of somebody else's that uses the pool, or None if nothing does."""
    tree = writer.tree
    if any(row["id"] in pool["listener_ids"] for row in tree.foreign):
        return "another's listener"
    staying = (row for id, listed in tree.policies.items() if id not in going for row in listed)
    routed = any(row.get("redirect_pool_id") == pool["id"] for row in staying)
    return "somebody's L7 policy" if routed and writer.draft.stack.balancer_claim.additions_stay else None
