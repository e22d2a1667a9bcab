"""Rows: what we keep of the cloud's replies, and what every kind's row can be asked."""

import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from moorage.model import marks
from moorage.model.kind import Kind, MarkIn, Row, State

_ID_LENGTH = 36
_HASH = re.compile("[0-9a-f]{64}")

ChildSummary = tuple[int, int]
"""The number of a row's children and a hash of their ids: enough to see that one came or went."""


def trim(kind: Kind, raw: dict[str, Any]) -> Row:
    """Returns the row for a resource in a reply: its described fields, with `id` and `marks`.

    Lists of links become plain fields, as the kind's `parents`, `links` and `child_list` say.
    """
    hidden = () if kind.is_whole else kind.secret
    row = {name: _shared(raw[name]) for name in kind.fields if name in raw and name not in hidden}
    if kind.is_whole and kind.other_fields:
        row[kind.other_fields] = {name: raw[name] for name in raw if name not in row and name != "id"}
    id = str(raw.get(kind.id_field) or "")
    row["id"] = _shared(id.rpartition("/")[2] if "://" in id else id)
    row["marks"] = _marks(kind, raw)
    for parent in kind.parents:
        if raw.get(parent.links):
            row[parent.field] = _shared(raw[parent.links][0]["id"])
    for name, lists in kind.links.items():
        row[name] = tuple(_shared(link["id"]) for each in lists for link in raw.get(each) or ())
    if kind.child_list in raw:
        ids = frozenset([link["id"] for link in raw[kind.child_list] or ()])
        row["child_summary"] = (len(ids), hash(ids))
    return row


def _shared(value: Any) -> Any:
    """Returns one copy of a short text for all rows: statuses repeat in each, and ids in those that they link."""
    return sys.intern(value) if type(value) is str and len(value) <= _ID_LENGTH else value


def _marks(kind: Kind, raw: dict[str, Any]) -> tuple[marks.Mark, ...]:
    if kind.mark is MarkIn.TAGS:
        return marks.in_tags(raw.get("tags") or ())
    later = marks.in_tags(raw.get("tags") or ()) if kind.later_marks_in_tags else ()
    return later or marks.in_text(raw.get(kind.mark.value) or "")


def status(row: Row) -> str:
    """Returns the cloud's own word for how far it has got. Octavia's operating status is no part of this."""
    return str(row.get("provisioning_status") or row.get("status") or "")


def state(kind: Kind, row: Row) -> State:
    """Returns what the row's status means for its kind."""
    states = kind.states
    return states.exception(row) or states.by_status.get(status(row), states.otherwise)


def has_failed(kind: Kind, row: Row) -> bool:
    return state(kind, row) is State.FAILED


def in_progress(kind: Kind, row: Row) -> bool:
    """Says whether the resource cannot be used until the cloud has finished making, changing or deleting it."""
    return state(kind, row) in (State.PENDING, State.DELETING)


def at_rest(kind: Kind, row: Row) -> bool:
    """Says whether the cloud has finished with the resource. A server that is being resized is usable, and is not."""
    if in_progress(kind, row) or kind.states.working(row):
        return False
    return not kind.states.at_rest or status(row) in kind.states.by_status


def is_undeletable(kind: Kind, row: Row) -> bool:
    """Says whether the cloud refuses every delete of it. Cinder does once it has failed to delete a volume."""
    return status(row) in kind.states.undeletable


def is_abandoned(kind: Kind, row: Row, lock: Row) -> bool:
    """Says whether the resource stays pending until it is written, though nothing works on it."""
    return kind.states.abandoned(row, lock)


def created(row: Row) -> float:
    """Returns when it was created, in seconds since the epoch, or 0 if the cloud does not say."""
    return _time(row.get("created_at") or row.get("created"))


def changed(row: Row) -> float:
    """Returns when it was last changed, in the same way."""
    return _time(row.get("updated_at") or row.get("updated")) or created(row)


def oldest_first(row: Row) -> tuple[float, str]:
    """Returns a sort key that puts the oldest first, and orders twins the same way in every process."""
    return created(row), row["id"]


def _time(text: str | None) -> float:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return 0.0
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def child_count(row: Row) -> int:
    """Returns the number of a pool's members, a listener's policies, or a policy's rules."""
    return int(row.get("child_summary", (0,))[0])


def has_children(row: Row) -> bool:
    return child_count(row) > 0


def name_of(kind: Kind, row: Row) -> str:
    """Returns what people know the resource by, without its mark."""
    return marks.as_suffix(row.get(kind.name_field) or "", None)


def purpose(row: Mapping[str, Any]) -> str:
    """Returns the description of a resource whose name is only a hash, as that of an Ingress's pool is."""
    return (row.get("description") or "") if _HASH.fullmatch(row.get("name") or "") else ""


def title(kind: Kind, row: Row) -> str:
    """Returns the resource as messages name it."""
    name = f"for {purpose(row)}" if purpose(row) else name_of(kind, row)
    return f"{kind.label} {name} ({row['id']})" if name else f"{kind.label} {row['id']}"
