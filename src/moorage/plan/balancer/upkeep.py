"""Keeps up the listeners and pools that go on serving while what should replace them is held back."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Balancer, Members
from moorage.model.kind import Row
from moorage.model.kinds.octavia import LISTENER, MEMBER, POOL
from moorage.model.rows import State
from moorage.model.snapshot import Children
from moorage.plan import ownership
from moorage.plan.balancer import pools
from moorage.plan.balancer.tree import socket
from moorage.plan.balancer.writer import Writer


def plan_in_place(writer: Writer, wanted: Balancer) -> bool:
    """Plans members, certificates and repairs, and adds or removes no port or route. Says whether it serves."""
    tree = writer.tree
    follow_members(writer, wanted, tree.pools)
    asked = {(socket(each.fields), each.fields["protocol"]): each for each in wanted.listeners}
    for row in tree.listeners:
        listener = asked.get((socket(row), row["protocol"]))
        fields = writer.draft.resolve(dict(listener.fields)) if listener else {}
        # One that is shut may have only some of its routes.
        fields["admin_state_up"] = row.get("admin_state_up", True)
        writer.update(LISTENER, ownership.key_of(writer.draft, row) or row["id"], row, fields)
    return any(row.get("admin_state_up", True) for row in tree.listeners)


def follow_members(writer: Writer, wanted: Balancer, serving: Collection[Row]) -> None:
    """Gives these pools the present backends: as their keys ask, or else at the ports that they use now."""
    if not serving:
        return
    draft = writer.draft
    draft.snapshot.need(Children.of(MEMBER, row) for row in serving)
    found = pools.candidates(draft, writer.tree, wanted)
    asked = {row["id"]: pool.members for pool in wanted.pools for row in found[pool.key]}
    for row in serving:
        key = f"the serving pool {row['id']}"
        if rows.state(POOL, row) is State.FAILED:
            writer.update(POOL, key, row, {})
        elif members := _members(writer, row, (asked.get(row["id"]), wanted.nodes)):
            pools.plan_members(writer, key, row, members, (), serial=wanted.serial, held=False)


def _members(writer: Writer, pool: Row, choices: Iterable[Members | None]) -> Members | None:
    """The monitor stays as it is, and so does the port that it probes."""
    members = next(filter(None, choices), None)
    held = next(iter(writer.draft.snapshot.members(pool).groups), None)
    if members is None or held is None:
        return members if members and members.port else None
    return replace(members, port=members.port or held.protocol_port, monitor_port=held.monitor_port)
