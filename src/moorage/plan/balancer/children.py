"""An owner's listeners and pools on a load balancer that is free to be written."""

import msgspec

from moorage.model import rows
from moorage.model.balancer import Balancer, Listener
from moorage.model.kind import Row
from moorage.model.kinds.octavia import L7_POLICY, LISTENER, MEMBER, MONITOR, POOL
from moorage.model.refs import Ref
from moorage.model.snapshot import Children
from moorage.model.step import Action
from moorage.plan import ownership
from moorage.plan.balancer import listeners, pools, postponed, reuse
from moorage.plan.balancer.tree import socket
from moorage.plan.balancer.writer import Keys, Writer


def plan_children(writer: Writer, wanted: Balancer, *, held: bool = False) -> bool:
    """Makes what is new before it removes what is old. Says whether every wanted listener is open."""
    draft, tree = writer.draft, writer.tree
    found = {pool.key: pools.candidates(draft, tree, wanted, pool) for pool in wanted.pools}
    chosen = {pool.key: pools.choose(writer, pool, found[pool.key]) for pool in wanted.pools}
    if wanted.named_pools:
        chosen |= reuse.reassign(writer, wanted, found)
    draft.snapshot.need(Children.of(MEMBER, row) for row in chosen.values() if row)

    unfit = set()
    for pool in wanted.pools:
        # On a cloud where every new pool fails, each is cleared away before the next is tried.
        litter = tuple(row["id"] for row in found[pool.key] if not tree.serves(row["id"]))
        if not pools.plan_pool(writer, pool, chosen[pool.key], after=litter, serial=wanted.serial, held=held):
            unfit.add(pool.key)

    present = {socket(row): row for row in tree.listeners}
    going: dict[str, Keys] = {}  # listeners, by id, with what has to happen first
    shut: Keys = ()
    # One that has been left out for want of a certificate is as shut as one that is being built.
    asked = draft.stack.balancer.listeners if draft.stack.balancer else ()
    planned = {each.key for each in wanted.listeners}
    absent = tuple(each.key for each in asked if each.certificates is not None and each.key not in planned)
    for listener in wanted.listeners:
        row = present.pop(socket(listener.fields), None)
        if row and row["protocol"] == listener.fields["protocol"]:
            now = postponed.with_hosts_as_found(writer, listener, row) if absent else listener
            listeners.update(writer, now, row, unfit, absent + shut)
        else:
            if row:
                # Its protocol cannot be changed and its port cannot be shared, so the gap is kept short.
                going[row["id"]] = tuple(key for key in [listener.pool] if key in unfit and key)
            listeners.create(writer, listener, (row["id"],) if row else (), unfit)
            row = None
        if not (row and row.get("admin_state_up", True)):
            shut += (listener.key,)
    opening = tuple(each.key for each in wanted.listeners if each.certificates and each.key in shut)
    going.update((row["id"], absent + opening) for row in present.values())

    kept = {row["id"] for row in chosen.values() if row}
    remove_children(writer, going, [row for row in tree.pools if row["id"] not in kept])
    return not shut


def remove_children(writer: Writer, going: dict[str, Keys], spare_pools: list[Row]) -> None:
    """Policies go first, then pools, then listeners: some clouds refuse a listener that still has a pool."""
    draft, tree = writer.draft, writer.tree
    spare = {pool["id"] for pool in spare_pools}
    for row in tree.listeners:
        routes = [each for each in tree.policies.get(row["id"], ()) if each.get("redirect_pool_id") in spare]
        if routes and row["id"] in going:
            _remove_routes(writer, row, routes, going[row["id"]])

    doomed = set()
    for pool in spare_pools:
        if user := _foreign_user(writer, pool, going):
            draft.notice("LeftBehind", f"The {rows.title(POOL, pool)} is left, since {user} uses it.")
            continue
        doomed.add(pool["id"])
        after: Keys = ("its routes",) if tree.routed_to(pool["id"]) else ()
        for row in tree.listeners:
            if row.get("default_pool_id") == pool["id"]:
                after += going.get(row["id"], ("its successor",))
        key = ownership.key_of(draft, pool) or pool["id"]
        if (monitor := tree.monitors.get(pool["id"])) and not draft.stack.balancer_claim.cascade:
            writer.delete(MONITOR, key, monitor, after=after)
        writer.delete(POOL, key, pool, after=after)

    for row in tree.listeners:
        if row["id"] in going:
            after = going[row["id"]] + (("its pool",) if row.get("default_pool_id") in doomed else ())
            writer.delete(LISTENER, ownership.key_of(draft, row) or row["id"], row, after=after)


def _remove_routes(writer: Writer, listener: Row, routes: list[Row], after: Keys) -> None:
    """With only some of its routes, an open listener would send requests to the wrong backends."""
    if listener.get("admin_state_up", True):
        key, body = ownership.key_of(writer.draft, listener) or listener["id"], {"admin_state_up": False}
        writer.write(Action.UPDATE, LISTENER, key, "it is to go", after, id=listener["id"], body=body)
        after = (key,)
    for policy in reversed(routes):
        writer.delete(L7_POLICY, ownership.key_of(writer.draft, policy) or policy["id"], policy, after=after)


def _foreign_user(writer: Writer, pool: Row, going: dict[str, Keys]) -> str | None:
    tree = writer.tree
    if any(row["id"] in pool["listener_ids"] for row in tree.foreign):
        return "another's listener"
    staying = (row for id, found in tree.policies.items() if id not in going for row in found)
    routed = any(row.get("redirect_pool_id") == pool["id"] for row in staying)
    return "somebody's L7 policy" if routed and writer.draft.stack.balancer_claim.additions_stay else None


def remove_all(writer: Writer) -> None:
    remove_children(writer, {row["id"]: () for row in writer.tree.listeners}, list(writer.tree.pools))


def without(wanted: Balancer, lost: list[Listener]) -> Balancer:
    """The load balancer less these listeners, and less the pools that only they would use."""
    kept = tuple(each for each in wanted.listeners if each not in lost)
    used = {each.pool for each in kept} | {
        target.key
        for each in kept
        for policy in each.policies
        if isinstance(target := policy.fields.get("redirect_pool_id"), Ref)
    }
    return msgspec.structs.replace(
        wanted, listeners=kept, pools=tuple(p for p in wanted.pools if p.key in used)
    )
