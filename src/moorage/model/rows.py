"""Rows: what we keep of the cloud's replies, and what every kind's row can be asked."""

import sys
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any

from moorage.model import marks
from moorage.model.kind import Kind, MarkIn, Row
from moorage.model.refusal import Service

Roster = tuple[int, int]
"""The number of a row's children and a hash of their ids: enough to see that one came or went."""


class State(Enum):
    SETTLED = auto()
    PENDING = auto()
    DELETING = auto()
    FAILED = auto()
    SOFT_DELETED = auto()  # a server that Nova keeps, with its ports and volumes, so that it can be restored


_VOLUME_AT_REST = {"available", "in-use"}


def trim(kind: Kind, raw: dict[str, Any]) -> Row:
    """The described fields, with `id` and `marks`. Octavia's lists of links become plain fields:

    `loadbalancer_id` and `pool_id` name the parent, `listener_ids` the listeners that use a pool, and `roster`
    stands for a pool's members, a listener's policies or a policy's rules. `child_ids` are a load balancer's
    listeners and pools.
    """
    row = {
        # Statuses, protocols and project ids repeat in every row.
        name: sys.intern(value) if type(value := raw[name]) is str and len(value) <= 32 else value
        for name in kind.fields
        if name in raw and name not in kind.secret
    }
    row["id"] = raw.get("id") or (raw.get("secret_ref") or raw.get("container_ref") or "").rpartition("/")[2]
    row["marks"] = _marks(kind, raw)
    if kind.service is Service.LOAD_BALANCER:
        for links, parent in (("loadbalancers", "loadbalancer_id"), ("pools", "pool_id")):
            if parent in kind.fields and raw.get(links):
                row[parent] = raw[links][0]["id"]
        if kind.name == "pool":
            row["listener_ids"] = tuple(link["id"] for link in raw.get("listeners") or ())
        if kind.name == "loadbalancer":
            row["child_ids"] = tuple(
                link["id"] for key in ("listeners", "pools") for link in raw.get(key) or ()
            )
        for links in ("members", "l7policies", "rules"):
            if links in raw:
                ids = frozenset([link["id"] for link in raw[links] or ()])
                row["roster"] = (len(ids), hash(ids))
    return row


def _marks(kind: Kind, raw: dict[str, Any]) -> tuple[marks.Mark, ...]:
    if kind.mark is MarkIn.TAGS:
        return marks.in_tags(raw.get("tags") or ())
    later = marks.in_tags(raw.get("tags") or ()) if kind.later_marks_in_tags else ()
    return later or marks.in_text(raw.get(kind.mark.value) or "")


def status(row: Row) -> str:
    return str(row.get("provisioning_status") or row.get("status") or "")


def state(kind: Kind, row: Row) -> State:
    """Whether the cloud has finished with it. Neutron's and Octavia's operating statuses are no part of this."""
    word = status(row)
    if kind.service is Service.LOAD_BALANCER:
        if word in ("PENDING_DELETE", "DELETED"):
            return State.DELETING
        pending = word.startswith("PENDING")
    elif kind.service is Service.COMPUTE:
        if row.get("OS-EXT-STS:task_state") in ("deleting", "soft-deleting") or word == "DELETED":
            return State.DELETING
        if word == "SOFT_DELETED":
            return State.SOFT_DELETED
        pending = word == "BUILD"
    elif kind.service is Service.VOLUME:
        if word == "deleting":
            return State.DELETING
        # An attached volume goes on serving while it is backed up, retyped, extended or migrated.
        serving = bool(row.get("attachments")) and word != "detaching"
        pending = word not in _VOLUME_AT_REST and not serving
    else:
        return State.SETTLED
    if word.upper().startswith("ERROR"):
        return State.FAILED
    return State.PENDING if pending else State.SETTLED


def moving(kind: Kind, row: Row) -> bool:
    return state(kind, row) in (State.PENDING, State.DELETING)


def forgotten(kind: Kind, row: Row, balancer: Row) -> bool:
    """Whether this is a listener that stays in PENDING_UPDATE until it is written, though nothing works on it.

    The OVN provider leaves the listeners out of its report on an update of a monitor or a pool.
    """
    at_rest = balancer.get("provider") == "ovn" and status(balancer) == "ACTIVE"
    return at_rest and kind.name == "listener" and status(row) == "PENDING_UPDATE"


def server_of(port: Row) -> str:
    """Returns the id of the server that Nova has bound this port to, or an empty string."""
    return str(port.get("device_id") or "") if (port.get("device_owner") or "").startswith("compute:") else ""


def created(row: Row) -> float:
    """Seconds since the epoch, or 0 if the cloud does not say."""
    return _time(row.get("created_at") or row.get("created"))


def changed(row: Row) -> float:
    return _time(row.get("updated_at") or row.get("updated")) or created(row)


def seniority(row: Row) -> tuple[float, str]:
    """Sorts twins the same way in every process."""
    return created(row), row["id"]


def _time(text: str | None) -> float:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return 0.0
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def has_roster(row: Row) -> bool:
    """Whether a pool has members, a listener policies, or a policy rules."""
    return bool(row.get("roster", (0,))[0])


def called(row: Row) -> str:
    """Its name without the mark; of a floating IP, its address."""
    return marks.as_suffix(row.get("floating_ip_address") or row.get("name") or "", None)


def title(kind: Kind, row: Row) -> str:
    """A resource as messages name it."""
    name = called(row)
    return f"{kind.label} {name} ({row['id']})" if name else f"{kind.label} {row['id']}"
