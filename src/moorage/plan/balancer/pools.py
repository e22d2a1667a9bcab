"""Matches an owner's wanted pools to those that exist, and plans each with its members and its monitor."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Balancer, Members, Pool, Rule
from moorage.model.kind import Row, State
from moorage.model.kinds.octavia import MEMBER, MONITOR, POOL, Socket, socket
from moorage.model.marks import short
from moorage.model.reasons import Reason
from moorage.model.refs import Unknown
from moorage.model.snapshot import Children
from moorage.model.step import Action, After, Precondition
from moorage.plan import ownership
from moorage.plan.balancer import bodies, l7, members
from moorage.plan.balancer.members import Health
from moorage.plan.balancer.writer import Writer

_LABELS = ("name", "description", "tags")

_Route = tuple[Socket, frozenset[Rule] | None]
"""A way for requests to reach a pool: a listener, and the rules of its policy or None for its default."""


class PoolPlan(Struct, frozen=True):
    """What the listeners and the removal need to know once the wanted pools are planned."""

    unready: set[str]  # the keys of the wanted pools that cannot take traffic yet
    unwanted: list[Row]  # the pools that no wanted one is matched to


def plan_pools(writer: Writer, wanted: Balancer, *, frozen: bool) -> PoolPlan:
    """Creates or updates every wanted pool. It deletes none, since a listener may still be using it."""
    tree = writer.tree
    candidates = _candidates(writer, wanted)
    matched = {pool.key: row for pool in wanted.pools if (row := _choose(writer, pool, candidates[pool.key]))}
    if wanted.named_pools:
        matched |= _reuse(writer, wanted, candidates)
    writer.draft.snapshot.need(Children.of(MEMBER, matched[p.key]) for p in wanted.pools if p.key in matched)

    unready = set()
    awaited_listeners = _listeners_to_switch(writer, wanted, matched) if tree.ovn else {}
    for pool in wanted.pools:
        row, monitor_after = matched.get(pool.key), awaited_listeners.get(pool.key, ())
        if row is None:
            # On a cloud where every new pool fails, each is cleared away before the next is tried.
            failed_tries = tuple(each["id"] for each in candidates[pool.key] if not tree.uses(each["id"]))
            _create(writer, pool, failed_tries, monitor_after)
            unready.add(pool.key)
        elif not _update(writer, pool, row, monitor_after, serial=wanted.serial, frozen=frozen):
            unready.add(pool.key)

    matched_ids = {row["id"] for row in matched.values()}
    return PoolPlan(unready, unwanted=[row for row in tree.pools if row["id"] not in matched_ids])


def _create(writer: Writer, wanted: Pool, after: After, monitor_after: After) -> None:
    draft, key = writer.draft, wanted.key
    writer.create(POOL, key, {**bodies.pool(draft, wanted), "loadbalancer_id": writer.tree.id}, after)
    if wanted.members and any(part.backends for part in wanted.members.parts):
        members.batch(writer, key, Unknown(key), members.for_pool(writer, wanted.members), "it has none")
    if wanted.monitor:
        writer.create(MONITOR, key, {**bodies.monitor(draft, wanted), "pool_id": Unknown(key)}, monitor_after)


def _update(
    writer: Writer, wanted: Pool, row: Row, monitor_after: After, *, serial: bool, frozen: bool
) -> bool:
    """Plans an existing pool with its members and its monitor. Says whether it is ready to take traffic."""
    draft, key = writer.draft, wanted.key
    draft.found(key, row)
    writer.update(POOL, key, row, wanted.fields)
    if rows.state(POOL, row) is not State.USABLE:
        return False  # a pool in ERROR refuses all writes to its members and its monitor

    # A monitor of the wrong type, pointed at the members' new port, would mark them all down. So it goes first.
    monitor = writer.tree.monitors.get(row["id"])
    after: After = ()
    if monitor and (wanted.monitor is None or wanted.monitor["type"] != monitor["type"]):
        writer.delete(MONITOR, key, monitor, "not wanted" if wanted.monitor is None else "its type differs")
        monitor, after = None, (Precondition.OLD_MONITOR_GONE,)

    if wanted.members is None:
        ready = rows.has_children(row)
    else:
        health = members.plan_members(writer, key, row, wanted.members, after, serial=serial, frozen=frozen)
        ready = health is Health.READY
        if health is Health.DIFFERENT:
            after += (Precondition.MEMBERS_SET,)

    if wanted.monitor and monitor:
        writer.update(MONITOR, key, monitor, wanted.monitor)
    elif wanted.monitor:
        writer.create(
            MONITOR, key, {**bodies.monitor(draft, wanted), "pool_id": row["id"]}, monitor_after + after
        )
    return ready


def _listeners_to_switch(writer: Writer, wanted: Balancer, matched: Mapping[str, Row]) -> dict[str, After]:
    """Returns, for each pool that an existing listener has yet to be pointed at, that listener's key.

    OVN gives a monitor its address when the monitor or the listener is created, and not when a listener is updated.
    """
    defaults = writer.tree.default_pool_ids()
    switching: dict[str, After] = {}
    for listener in wanted.listeners:
        if listener.pool and socket(listener.fields) in defaults:
            row = matched.get(listener.pool)
            if row is None or row["id"] != defaults[socket(listener.fields)]:
                switching[listener.pool] = (listener.key,)
    return switching


# Which existing pool stands for which wanted one.


def _candidates(writer: Writer, wanted: Balancer) -> dict[str, list[Row]]:
    """Returns the pools that were made for each wanted key.

    Ours are known by their mark. An adopted one is known by the listener whose default it is, or else by its name:
    the replaced tool numbers the names, so they go stale when ports are reordered.
    """
    defaults = writer.tree.default_pool_ids()
    by_mark, by_name, by_id = defaultdict(list), defaultdict(list), {}
    for row in writer.tree.pools:
        if row["marks"]:
            by_mark[ownership.key_of(writer.draft, row)].append(row)
        elif not wanted.named_pools and row["id"] in defaults.values():
            by_id[row["id"]] = row
        else:
            by_name[row["name"]].append(row)

    by_listener: dict[str | None, dict[str, Row]] = defaultdict(dict)
    for listener in wanted.listeners:
        if default := by_id.get(defaults.get(socket(listener.fields))):
            by_listener[listener.pool][default["id"]] = default
    return {
        pool.key: [*by_mark[short(pool.key)], *by_listener[pool.key].values(), *by_name[pool.fields["name"]]]
        for pool in wanted.pools
    }


def _choose(writer: Writer, wanted: Pool, candidates: Sequence[Row]) -> Row | None:
    """Returns the candidate to keep: of those that can become what is wanted, one in use, or else the oldest."""
    usable = []
    for row in candidates:
        if rows.has_failed(POOL, row) and writer.beyond_repair(row["id"]):
            writer.draft.notice(
                Reason.REPLACING, f"The {rows.title(POOL, row)} stays in ERROR, and is being replaced."
            )
        elif row["protocol"] == wanted.fields["protocol"]:
            usable.append(row)
    if len(usable) == 1:
        return usable[0]  # nearly always, and `uses` walks every policy
    return min(
        usable, key=lambda row: (not writer.tree.uses(row["id"]), rows.oldest_first(row)), default=None
    )


def _reuse(writer: Writer, wanted: Balancer, candidates: Mapping[str, Sequence[Row]]) -> dict[str, Row]:
    """Renames each pool whose routes all go over to one new backend, and returns those pools by their new keys.

    That costs two cycles, where a new pool costs four. It is done only while no route comes or goes, or a request
    would meanwhile reach a backend that it is not for.
    """
    tree = writer.tree
    taken = {row["id"] for found in candidates.values() for row in found}
    spare = [row for row in tree.pools if row["id"] not in taken and rows.state(POOL, row) is State.USABLE]
    missing = [pool for pool in wanted.pools if not candidates[pool.key] and pool.members]
    if not spare or not missing or tree.foreign or not l7.has_wanted_rules(writer, wanted):
        return {}

    reused = {}
    for pool in missing:
        routes = _wanted_routes(wanted, pool)
        alike = (row for row in spare if row["protocol"] == pool.fields["protocol"])
        if routes and (row := next((row for row in alike if _actual_routes(writer, row) == routes), None)):
            body = {name: value for name, value in bodies.pool(writer.draft, pool).items() if name in _LABELS}
            writer.write(
                Action.UPDATE, POOL, pool.key, "its routes have a new backend", id=row["id"], body=body
            )
            reused[pool.key] = row
    return reused


def _wanted_routes(wanted: Balancer, pool: Pool) -> set[_Route]:
    routes: set[_Route] = {(socket(each.fields), None) for each in wanted.listeners if each.pool == pool.key}
    return routes | {
        (socket(each.fields), frozenset(policy.rules))
        for each in wanted.listeners
        for policy in each.policies
        if policy.pool == pool.key
    }


def _actual_routes(writer: Writer, pool: Row) -> set[_Route]:
    tree = writer.tree
    routes: set[_Route] = {(port, None) for port, id in tree.default_pool_ids().items() if id == pool["id"]}
    return routes | {
        (socket(row), l7.rules_of(writer, policy))
        for row in tree.listeners
        for policy in tree.policies.get(row["id"], ())
        if policy.get("redirect_pool_id") == pool["id"]
    }


# Pools that serve on while what should replace them is held back.


def follow_backends(writer: Writer, wanted: Balancer, serving: Collection[Row], *, frozen: bool) -> None:
    """Repairs these pools and gives them the present backends, and changes nothing else about them."""
    if not serving:
        return
    writer.draft.snapshot.need(Children.of(MEMBER, row) for row in serving)
    candidates = _candidates(writer, wanted)
    members_by_id = {row["id"]: pool.members for pool in wanted.pools for row in candidates[pool.key]}
    for row in serving:
        key = f"the serving pool {row['id']}"
        asked = members_by_id.get(row["id"]) or _fallback(writer, wanted, row)
        if rows.has_failed(POOL, row):
            writer.update(POOL, key, row, {})
        elif asked and (present := _at_present_ports(writer, row, asked)).port:
            members.plan_members(writer, key, row, present, serial=wanted.serial, frozen=frozen)


def _fallback(writer: Writer, wanted: Balancer, pool: Row) -> Members | None:
    """Returns the members for a pool that is not wanted. One that is larger than a subset may need every Node."""
    members, groups = wanted.fallback_members, writer.draft.snapshot.packed_children(MEMBER, pool).groups
    if not members or any(group[0].is_pod for group in groups.values()):
        return None  # no Node answers at a Pod's port
    weights = {each.protocol_port: each.weight for each in groups}
    if len(weights) == 1 or set(weights.values()) <= {1}:
        weights = {0: 1}  # otherwise it divides its requests between backends, and each keeps its share
    if members.subset and rows.child_count(pool) > members.subset.size * len(weights):
        members = replace(members, subset=None)
    first, *more = (replace(members, port=port, weight=weight) for port, weight in weights.items())
    return replace(first, more=tuple(more))


def _at_present_ports(writer: Writer, pool: Row, wanted: Members) -> Members:
    """Returns these members with the port that the pool's monitor probes now, and its own port if they name none."""
    actual = next(iter(writer.draft.snapshot.packed_children(MEMBER, pool).groups), None)
    if actual is None or wanted.pods_of:
        return wanted
    first, *more = (
        replace(part, port=part.port or actual.protocol_port, monitor_port=actual.monitor_port)
        for part in wanted.parts
    )
    return replace(first, more=tuple(more))
