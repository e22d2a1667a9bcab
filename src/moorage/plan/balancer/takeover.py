"""The tools that we replace ignore some edits. Taking over must not suddenly apply them to live traffic."""

from msgspec.structs import replace

from moorage.model import networking, rows
from moorage.model.balancer import GUEST, HOLDER, Aspect, Balancer, Pool
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, MONITOR, POOL
from moorage.model.marks import Mark
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.plan import compare, ownership
from moorage.plan.balancer.tree import Tree, socket
from moorage.plan.draft import Draft

_NOTE = "held-at"
_BOUND_TO_PROTOCOL = ("insert_headers", "default_tls_container_ref", "sni_container_refs")
_FIELDS = {
    Aspect.SOURCES: ("allowed_cidrs",),
    Aspect.CERTIFICATE: ("default_tls_container_ref", "sni_container_refs"),
}
_NEVER_COMPARED = ("admin_state_up", "http_method", "url_path", "expected_codes")  # by those tools
_UNTIL = "It was so before Moorage took over, and changes when the owner is next edited."


def is_adopting(draft: Draft, row: Row, *, holder: bool) -> bool:
    """Whether this is the owner's first sight of a load balancer on which the replaced tool has served it."""
    claim = draft.stack.balancer_claim
    if ownership.key_of(draft, row) is None:
        return holder or claim.tag in (row.get("tags") or ())
    if len(row["marks"]) == 1 or any(draft.entry(LOAD_BALANCER, key).id for key in (HOLDER, GUEST)):
        return False
    # A fellow has marked it for us, unless the ledger was lost and the listeners are of our own making.
    listeners = draft.snapshot.where(LISTENER, loadbalancer_id=row["id"])
    return any(not each["marks"] and claim.tag in (each.get("tags") or ()) for each in listeners)


def marks_of_fellows(draft: Draft, row: Row, mine: Mark) -> list[Mark]:
    """The marks that other owners would each spend a cycle on: they point at it, and it has their tags."""
    present, found = [*row["marks"], mine], []
    for fellow in draft.stack.balancer_claim.fellows if row["id"] == draft.stack.balancer_claim.id else ():
        if fellow.tag in (row.get("tags") or ()) and not any(map(fellow.owner.made, present)):
            founder = row.get("name") in fellow.names and all(mark.key == GUEST for mark in present)
            found.append(fellow.owner.mark(HOLDER if founder else GUEST))
    return found


def is_held(draft: Draft, *, adopting: bool) -> bool:
    """Whether the owner is still as it was when it was taken over."""
    revision = draft.stack.revision
    if adopting and revision:
        draft.notes.setdefault(_NOTE, revision)
    elif draft.notes.get(_NOTE) != revision:
        draft.notes.pop(_NOTE, None)
    return draft.notes.get(_NOTE) == revision


def with_hand_edits(draft: Draft, kind: Kind, row: Row, fields: Fields) -> Fields:
    """These fields, with what somebody has set by hand on a resource that the replaced tool made."""
    differing = compare.differences(kind, {"admin_state_up": True, **fields}, row)
    kept = {name: row[name] for name in _NEVER_COMPARED if name in differing}
    for name, value in kept.items():
        difference = "is disabled" if name == "admin_state_up" else f"has {name} {value}, not {fields[name]}"
        draft.notice(Reason.LEFT_AS_FOUND, f"The {rows.title(kind, row)} {difference}. {_UNTIL}")
    return {**fields, **kept}


def as_found(draft: Draft, wanted: Balancer, tree: Tree, *, held: bool) -> Balancer:
    """What is wanted, except in the aspects that are to stay as the load balancer has them now."""
    aspects = wanted.unsure | ({Aspect.PROTOCOL, Aspect.AFFINITY} if held else set())
    if Aspect.EXPOSURE in aspects:
        aspects |= {Aspect.PROTOCOL}  # a listener that is closed to be replaced would not be opened again
    present = {socket(row): row for row in tree.listeners}
    pool_rows = {row["id"]: row for row in tree.pools}
    listeners = {each.key: each for each in wanted.listeners}
    pools = {each.key: each for each in wanted.pools}

    def left(kind: Kind, row: Row, difference: str) -> None:
        if held:
            draft.notice(Reason.LEFT_AS_FOUND, f"The {rows.title(kind, row)} has {difference}. {_UNTIL}")

    def edited(kind: Kind, row: Row, fields: Fields) -> Fields:
        return with_hand_edits(draft, kind, row, fields) if held and not row["marks"] else fields

    for listener in wanted.listeners:
        row = present.get(socket(listener.fields))
        if row is None:
            if held and listener.novel:
                draft.notice(
                    Reason.LEFT_AS_FOUND, f"Port {listener.fields['protocol_port']} is closed. {_UNTIL}"
                )
                del listeners[listener.key]
            elif Aspect.EXPOSURE in aspects:
                del listeners[listener.key]
                if listener.pool and not wanted.named_pools:
                    del pools[listener.pool]
            continue
        unread = [name for aspect in aspects for name in _FIELDS.get(aspect, ())]
        # One edit may give up source ranges in favour of the very protection that cannot be had.
        if Aspect.EXPOSURE in aspects and networking.admits_more(
            listener.fields.get("allowed_cidrs"), row.get("allowed_cidrs")
        ):
            unread.append("allowed_cidrs")
        listener = replace(listener, fields={k: v for k, v in listener.fields.items() if k not in unread})
        listener = listeners[listener.key] = replace(listener, fields=edited(LISTENER, row, listener.fields))
        if Aspect.PROTOCOL in aspects and row["protocol"] != listener.fields["protocol"]:
            left(LISTENER, row, f"protocol {row['protocol']}, not {listener.fields['protocol']}")
            fields = {
                name: value for name, value in listener.fields.items() if name not in _BOUND_TO_PROTOCOL
            }
            listeners[listener.key] = replace(listener, fields={**fields, "protocol": row["protocol"]})
        elif Aspect.PROTOCOL in wanted.unsure:
            fields = {name: value for name, value in listener.fields.items() if name != "insert_headers"}
            listeners[listener.key] = replace(listener, fields=fields)

        pool_row = pool_rows.get(row.get("default_pool_id"))
        if not listener.pool or wanted.named_pools:
            continue
        pool = pools[listener.pool]
        if not pool_row:
            if listeners[listener.key].fields["protocol"] != listener.fields["protocol"]:
                protocol = "HTTP" if row["protocol"] == "TERMINATED_HTTPS" else row["protocol"]
                pools[pool.key] = replace(pool, fields={**pool.fields, "protocol": protocol})
            continue
        fields = dict(pool.fields)
        if Aspect.PROTOCOL in aspects:
            fields["protocol"] = pool_row["protocol"]
        if Aspect.AFFINITY in aspects and "session_persistence" in compare.differences(
            POOL, fields, pool_row
        ):
            left(POOL, pool_row, "another session affinity")
            del fields["session_persistence"]
        pool = replace(pool, fields=edited(POOL, pool_row, fields))
        monitor = tree.monitors.get(pool_row["id"])
        if monitor and pool.monitor and monitor["type"] == pool.monitor["type"]:
            pool = replace(pool, monitor=edited(MONITOR, monitor, pool.monitor))
        pools[pool.key] = (
            _with_monitor_as_found(draft, pool, pool_row, tree) if Aspect.MONITOR in aspects else pool
        )
    return replace(wanted, listeners=tuple(listeners.values()), pools=tuple(pools.values()))


def _with_monitor_as_found(draft: Draft, pool: Pool, row: Row, tree: Tree) -> Pool:
    monitor = tree.monitors.get(row["id"])
    port = next((settings.monitor_port for settings in draft.snapshot.members(row).groups), None)
    members = pool.members and replace(pool.members, monitor_port=port)
    return replace(pool, monitor={"type": monitor["type"]} if monitor else None, members=members)
