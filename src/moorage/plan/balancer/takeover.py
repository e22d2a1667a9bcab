"""The tools that we replace ignore some edits. Taking over must not suddenly apply them to live traffic."""

import msgspec

from moorage.model import rows
from moorage.model.balancer import Balancer
from moorage.model.kinds.octavia import LISTENER, POOL
from moorage.plan import compare
from moorage.plan.balancer.tree import Tree, socket
from moorage.plan.draft import Draft

_NOTE = "held-at"
_BOUND_TO_PROTOCOL = ("insert_headers", "default_tls_container_ref", "sni_container_refs")
_UNTIL = "It was so before Moorage took over, and changes when the owner is next edited."


def is_held(draft: Draft, *, adopting: bool) -> bool:
    """Whether the owner is still as it was when it was taken over."""
    revision = draft.stack.revision
    if adopting and revision:
        draft.notes.setdefault(_NOTE, revision)
    elif draft.notes.get(_NOTE) != revision:
        draft.notes.pop(_NOTE, None)
    return draft.notes.get(_NOTE) == revision


def as_found(draft: Draft, wanted: Balancer, tree: Tree) -> Balancer:
    """What is wanted, with the protocols and the affinity that the load balancer has now."""
    present = {socket(row): row for row in tree.listeners}
    pool_rows = {row["id"]: row for row in tree.pools}
    listeners = {each.key: each for each in wanted.listeners}
    pools = {each.key: each for each in wanted.pools}

    for listener in wanted.listeners:
        row = present.get(socket(listener.fields))
        if row is None:
            continue
        other_protocol = row["protocol"] != listener.fields["protocol"]
        if other_protocol:
            draft.notice(
                "LeftAsFound",
                f"The {rows.title(LISTENER, row)} speaks {row['protocol']}, "
                f"not {listener.fields['protocol']}. {_UNTIL}",
            )
            fields = {
                name: value for name, value in listener.fields.items() if name not in _BOUND_TO_PROTOCOL
            }
            listeners[listener.key] = msgspec.structs.replace(
                listener, fields={**fields, "protocol": row["protocol"]}
            )

        if listener.pool and (pool_row := pool_rows.get(row.get("default_pool_id"))):
            pool = pools[listener.pool]
            fields = dict(pool.fields)
            if "session_persistence" in compare.differences(POOL, fields, pool_row):
                draft.notice(
                    "LeftAsFound", f"The {rows.title(POOL, pool_row)} has another affinity. {_UNTIL}"
                )
                del fields["session_persistence"]
            if other_protocol:
                fields["protocol"] = pool_row["protocol"]
            pools[pool.key] = msgspec.structs.replace(pool, fields=fields)
    return msgspec.structs.replace(wanted, listeners=tuple(listeners.values()), pools=tuple(pools.values()))
