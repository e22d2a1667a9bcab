"""A pool, its members and its monitor."""

from collections import defaultdict

from moorage.model import rows
from moorage.model.balancer import Balancer, Members, Pool
from moorage.model.kind import Row
from moorage.model.kinds.octavia import MEMBER, MONITOR, POOL
from moorage.model.marks import short
from moorage.model.members import MemberList, Settings
from moorage.model.reasons import Reason
from moorage.model.refs import Unknown
from moorage.model.rows import State
from moorage.model.snapshot import Query
from moorage.model.step import Action
from moorage.plan import ownership
from moorage.plan.balancer import bodies
from moorage.plan.balancer.tree import Tree, socket
from moorage.plan.balancer.writer import Keys, Writer
from moorage.plan.draft import Draft


def candidates(draft: Draft, tree: Tree, balancer: Balancer) -> dict[str, list[Row]]:
    """Returns the pools made for each key. An adopted one has no mark, and is known by its listener or its name."""
    marked, named, unmarked = defaultdict(list), defaultdict(list), {}
    # Names go stale when ports are reordered, so they count only for pools that no listener has as its default.
    defaults = {socket(row): row.get("default_pool_id") for row in tree.listeners}
    attached = set() if balancer.named_pools else set(defaults.values())
    for row in tree.pools:
        if row["marks"]:
            marked[ownership.key_of(draft, row)].append(row)
        elif row["id"] in attached:
            unmarked[row["id"]] = row
        else:
            named[row["name"]].append(row)
    behind: dict[str | None, dict[str, Row]] = defaultdict(dict)
    for listener in balancer.listeners:
        if adopted := unmarked.get(defaults.get(socket(listener.fields))):
            behind[listener.pool][adopted["id"]] = adopted
    return {
        pool.key: [*marked[short(pool.key)], *behind[pool.key].values(), *named[pool.fields["name"]]]
        for pool in balancer.pools
    }


def choose(writer: Writer, wanted: Pool, found: list[Row]) -> Row | None:
    """The pool to keep. One that cannot become what is wanted serves on until its successor takes over."""
    fit = []
    for row in found:
        if rows.state(POOL, row) is State.FAILED and writer.beyond_repair(row["id"]):
            writer.draft.notice(
                Reason.REPLACING, f"The {rows.title(POOL, row)} stays in ERROR, and is being replaced."
            )
        elif row["protocol"] == wanted.fields["protocol"]:
            fit.append(row)
    if len(fit) < 2:
        return fit[0] if fit else None
    return min(fit, key=lambda row: (not writer.tree.serves(row["id"]), rows.seniority(row)))


def plan_pool(
    writer: Writer,
    wanted: Pool,
    row: Row | None,
    *,
    after: Keys,
    monitor_after: Keys,
    serial: bool,
    held: bool,
) -> bool:
    """Says whether the pool is fit to be given traffic. It is created `after` those keys."""
    draft, key = writer.draft, wanted.key
    if row is None:
        writer.create(POOL, key, {**bodies.pool(draft, wanted), "loadbalancer_id": writer.tree.id}, after)
        if wanted.members and wanted.members.backends:
            _batch(writer, key, Unknown(key), wanted.members, "it has none")
        if wanted.monitor:
            writer.create(
                MONITOR, key, {**bodies.monitor(draft, wanted), "pool_id": Unknown(key)}, monitor_after
            )
        return False

    draft.found(key, row)
    writer.update(POOL, key, row, wanted.fields)
    if rows.state(POOL, row) is not State.SETTLED:
        return False  # a pool in ERROR refuses all writes to its members and its monitor

    # A monitor of the wrong type, pointed at the members' new port, would mark them all down.
    monitor = writer.tree.monitors.get(row["id"])
    obsolete = monitor is not None and (wanted.monitor is None or wanted.monitor["type"] != monitor["type"])
    if monitor and obsolete:
        writer.delete(MONITOR, key, monitor, "not wanted" if wanted.monitor is None else "its type differs")
    old_monitor: Keys = (f"the old monitor of {key}",) if obsolete else ()

    same, well = True, True
    if wanted.members is not None:
        same, well = plan_members(writer, key, row, wanted.members, old_monitor, serial=serial, held=held)
    if wanted.monitor and monitor and not obsolete:
        writer.update(MONITOR, key, monitor, wanted.monitor)
    elif wanted.monitor:
        body = {**bodies.monitor(draft, wanted), "pool_id": row["id"]}
        writer.create(
            MONITOR, key, body, monitor_after + old_monitor + (() if same else (f"the members of {key}",))
        )
    return same and well and (wanted.members is not None or rows.has_roster(row))


def plan_members(
    writer: Writer, key: str, pool: Row, wanted: Members, after: Keys, *, serial: bool, held: bool
) -> tuple[bool, bool]:
    """Whether the members are the wanted ones, and whether they are all ACTIVE."""
    draft = writer.draft
    listed = draft.snapshot.members(pool)
    backends = bodies.backends(draft, wanted, writer.tree.vip)
    target = MemberList({Settings(wanted.port, wanted.monitor_port): backends} if backends else {})
    same = listed.groups == target.groups
    if not same and (held or serial) and listed.endpoints() == target.endpoints():
        same = held or all(
            settings == Settings(wanted.port, wanted.monitor_port) for settings in listed.groups
        )
        if held and any(each.weight != 1 or each.backup or not each.admin_state_up for each in listed.groups):
            draft.notice(
                Reason.LEFT_AS_FOUND,
                f"Members of the {rows.title(POOL, pool)} were drained or weighted before Moorage took over. "
                "They are reset when the owner is next edited, or its members change.",
            )

    failed = [row for row in listed.unwell if rows.state(MEMBER, row) is State.FAILED]
    for row in listed.unwell:
        if row in failed:
            continue
        if draft.stuck(row):
            draft.wait_for(MEMBER, row)
        else:
            draft.wait(Reason.PROVISIONING, f"The {rows.title(MEMBER, row)} is {rows.status(row)}.", pause=2)
            return same, False
    if failed:
        writer.report_failure(MEMBER, failed[0], repaired_through=f"{pool['id']}/members")
    if (failed or not same) and serial:
        _one_by_one(writer, key, pool, wanted, after)
    elif failed or not same:
        reason = (
            f"{len(listed)} members are to be {len(target)}" if len(listed) != len(target) else "they differ"
        )
        _batch(
            writer, key, pool["id"], wanted, "a member is in ERROR" if same else reason, after, bool(failed)
        )
    return same, not failed


def _batch(
    writer: Writer,
    key: str,
    pool_id: str | Unknown,
    wanted: Members,
    reason: str,
    after: Keys = (),
    repair: bool = False,
) -> None:
    body = bodies.member_list(writer.draft, wanted, writer.tree.vip)
    writer.write(Action.BATCH, MEMBER, key, reason, after, parent=pool_id, body=body, repair=repair)


def _one_by_one(writer: Writer, key: str, pool: Row, wanted: Members, after: Keys) -> None:
    """New members come before old ones go, so that the pool is never empty in between."""
    held = {
        (row["address"], row["protocol_port"]): row
        for row in writer.draft.snapshot.rows(Query(MEMBER, parent=pool["id"]))
    }
    settings = {"weight": 1, "backup": False, "monitor_port": wanted.monitor_port, "monitor_address": None}
    members = bodies.member_list(writer.draft, wanted, writer.tree.vip)
    kept = 0
    for body in members:
        name = f"{key} {body['address']}"
        if row := held.pop((body["address"], body["protocol_port"]), None):
            kept += 1
            writer.update(MEMBER, name, row, settings, after, parent=pool["id"])
        else:
            writer.create(MEMBER, name, body, after, parent=pool["id"])
    successors = (f"the members of {key}",) if members and not kept else ()
    for row in held.values():
        writer.delete(MEMBER, f"{key} {row['address']}", row, after=after + successors, parent=pool["id"])
