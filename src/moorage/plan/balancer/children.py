"""An owner's listeners and pools on a load balancer that is free to be written."""

from collections.abc import Mapping

import msgspec

from moorage.model import rows
from moorage.model.balancer import Balancer, Listener
from moorage.model.kind import Row
from moorage.model.kinds.octavia import L7_POLICY, LISTENER, MEMBER, MONITOR, POOL
from moorage.model.reasons import Reason
from moorage.model.refs import Ref
from moorage.model.rows import State
from moorage.model.snapshot import Children
from moorage.model.step import Action
from moorage.plan import ownership
from moorage.plan.balancer import listeners, pools, postponed, reuse, trial, upkeep
from moorage.plan.balancer.tree import socket
from moorage.plan.balancer.writer import Keys, Writer


def plan_children(writer: Writer, wanted: Balancer, *, held: bool = False) -> bool:
    """Makes what is new before it removes what is old. Says whether every wanted listener is open."""
    draft, tree = writer.draft, writer.tree
    found = pools.candidates(draft, tree, wanted)
    chosen = {pool.key: pools.choose(writer, pool, found[pool.key]) for pool in wanted.pools}
    if wanted.named_pools:
        chosen |= reuse.reassign(writer, wanted, found)
    draft.snapshot.need(Children.of(MEMBER, row) for row in chosen.values() if row)

    unfit = set()
    switching = _switching(writer, wanted, chosen) if tree.ovn else {}
    for pool in wanted.pools:
        # On a cloud where every new pool fails, each is cleared away before the next is tried.
        litter = tuple(row["id"] for row in found[pool.key] if not tree.serves(row["id"]))
        if not pools.plan_pool(
            writer,
            pool,
            chosen[pool.key],
            after=litter,
            monitor_after=switching.get(pool.key, ()),
            serial=wanted.serial,
            held=held,
        ):
            unfit.add(pool.key)

    going, shut = _plan_listeners(writer, wanted, unfit)
    kept = {row["id"] for row in chosen.values() if row}
    spare = [row for row in tree.pools if row["id"] not in kept]
    remove_children(writer, going, spare)
    # These come last, and so are sent only if the steps that would end the pools' service are held back.
    serving = [row for row in spare if rows.state(POOL, row) is State.SETTLED and tree.serves(row["id"])]
    upkeep.follow_members(writer, wanted, serving)
    return not shut


def _switching(writer: Writer, wanted: Balancer, chosen: Mapping[str, Row | None]) -> dict[str, Keys]:
    """Returns, for each pool that an existing listener has yet to be pointed at, that listener's key.

    OVN gives a monitor its address when the monitor or the listener is created, and not when a listener is updated.
    """
    defaults = {socket(row): row.get("default_pool_id") for row in writer.tree.listeners}
    return {
        each.pool: (each.key,)
        for each in wanted.listeners
        if each.pool
        and socket(each.fields) in defaults
        and not ((row := chosen[each.pool]) and row["id"] == defaults[socket(each.fields)])
    }


def _plan_listeners(writer: Writer, wanted: Balancer, unfit: set[str]) -> tuple[dict[str, Keys], Keys]:
    """Returns the listeners that go, by id, with what has to happen first; and the keys of those not yet open."""
    draft = writer.draft
    present = {socket(row): row for row in writer.tree.listeners}
    going: dict[str, Keys] = {}
    shut: Keys = ()
    # One that has been left out for want of a certificate is as shut as one that is being built.
    asked = draft.stack.balancer.listeners if draft.stack.balancer else ()
    planned = {each.key for each in wanted.listeners}
    absent = tuple(each.key for each in asked if each.certificates is not None and each.key not in planned)
    # Listeners are replaced one at a time, and none while another port is closed.
    turn = tuple(each.key for each in wanted.listeners if socket(each.fields) not in present)[:1]
    tried, is_first = None, True
    for listener in wanted.listeners:
        row = present.pop(socket(listener.fields), None)
        if row and trial.is_trial(writer, row):
            going[row["id"]] = ()
        elif row and row["protocol"] == listener.fields["protocol"]:
            now = postponed.with_hosts_as_found(writer, listener, row) if absent else listener
            listeners.update(writer, now, row, unfit, absent + shut)
            shut += () if row.get("admin_state_up", True) else (listener.key,)
            continue
        elif row:
            if "allowed_cidrs" in listener.fields:  # these do not wait for a successor that may be refused
                writer.update(
                    LISTENER, listener.key, row, {"allowed_cidrs": listener.fields["allowed_cidrs"]}
                )
            if is_first:
                tried, untried = trial.plan_trial(writer, wanted, listener)
                turn, is_first = turn + untried, False
            going[row["id"]] = turn + tuple(key for key in [listener.pool] if key in unfit and key)
            turn = (listener.key,)
        listeners.create(writer, listener, (row["id"],) if row else (), unfit)
        shut += (listener.key,)
    opening = tuple(each.key for each in wanted.listeners if each.certificates and each.key in shut)
    going.update((row["id"], absent + opening) for row in present.values() if row is not tried)
    return going, shut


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
            draft.notice(Reason.LEFT_BEHIND, f"The {rows.title(POOL, pool)} is left, since {user} uses it.")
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
    keys = {each.key for each in lost}
    kept = tuple(each for each in wanted.listeners if each.key not in keys)
    used = {each.pool for each in kept} | {
        target.key
        for each in kept
        for policy in each.policies
        if isinstance(target := policy.fields.get("redirect_pool_id"), Ref)
    }
    return msgspec.structs.replace(
        wanted, listeners=kept, pools=tuple(p for p in wanted.pools if p.key in used)
    )
