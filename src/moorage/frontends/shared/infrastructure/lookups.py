"""Finds what a cluster borrows. Each function gives one answer, or raises `Halt` and names `source`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.cinder import VOLUME_ZONE
from moorage.model.kinds.glance import IMAGE
from moorage.model.kinds.neutron import NETWORK
from moorage.model.kinds.nova import SERVER_FLAVOR, ZONE
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Query, Snapshot
from moorage.plan.lookups import not_found, require
from moorage.plan.ownership import require_visibility

T = TypeVar("T")

_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def only(snapshot: Snapshot, kind: Kind, found: Sequence[Row], what: str, source: str) -> Row:
    """Returns the one row that was found. `what` says what was looked for."""
    if not found:
        raise not_found(snapshot, kind, f"{what} (from {source})")
    if len(found) > 1:
        ids = ", ".join(row["id"] for row in sorted(found, key=rows.oldest_first)[:5])
        message = f"There is more than one {kind.label} {what} (from {source}): {ids}."
        raise Halt(Blocked(Reason.AMBIGUOUS, message, "Give the id of the one that is meant."))
    return found[0]


def matching(snapshot: Snapshot, kind: Kind, filters: Mapping[str, str], source: str) -> Row:
    """Returns the one resource that the cloud finds with these filters of its own."""
    what = "with " + ", ".join(f"{name} {value}" for name, value in filters.items())
    return only(snapshot, kind, snapshot.rows(Query.of(kind, **filters)), what, source)


def named(snapshot: Snapshot, kind: Kind, name_or_id: str, source: str) -> Row:
    """Returns the resource with this id, or the only one with this name."""
    if _UUID.fullmatch(name_or_id):
        return require(snapshot, kind, name_or_id, source)
    return matching(snapshot, kind, {"name": name_or_id}, source)


def external_network(snapshot: Snapshot, source: str) -> Row | None:
    """Returns the cloud's one external network, or None if it has none. `source` is how to choose among several."""
    found = snapshot.where(NETWORK, **{"router:external": "true"})
    if not found:
        require_visibility(snapshot)
    return only(snapshot, NETWORK, found, "that is external", source) if found else None


def image(snapshot: Snapshot, name: str, source: str, tags: Sequence[str] = ()) -> Row:
    """Returns the one active image with this name and these tags. The name may also be an id."""
    filters = (*([("name", name)] if name else ()), *(("tag", tag) for tag in tags))
    found = [
        row
        for row in snapshot.rows(Query(IMAGE, filters))
        if row.get("status") == "active" and set(tags) <= set(row.get("tags") or ())
    ]
    if not found and not tags and _UUID.fullmatch(name):
        return require(snapshot, IMAGE, name, source)
    what = " and ".join([*([f"named {name}"] if name else ()), *(f"tagged {tag}" for tag in tags)])
    return only(snapshot, IMAGE, found, what, source)


def flavor(snapshot: Snapshot, name_or_id: str, source: str) -> Row:
    """Returns the flavor with this name, or else with this id."""
    flavors = snapshot.where(SERVER_FLAVOR)  # Nova cannot filter by name
    found = [row for row in flavors if row["name"] == name_or_id]
    found = found or [row for row in flavors if row["id"] == name_or_id]
    return only(snapshot, SERVER_FLAVOR, found, name_or_id, source)


def zones(snapshot: Snapshot) -> list[str]:
    """Returns the names of Nova's zones that are available."""
    listed = snapshot.where(ZONE)
    return sorted(row["zoneName"] for row in listed if (row.get("zoneState") or {}).get("available", True))


def volume_zone(snapshot: Snapshot, zone: str) -> str:
    """Returns a server's zone if Cinder has one of that name, since a cloud may not attach across zones."""
    return zone if zone and any(row["zoneName"] == zone for row in snapshot.where(VOLUME_ZONE)) else ""


def or_obstacle(lookup: Callable[[], T]) -> T | Waiting | Blocked:
    """Returns what `lookup` does, or why it cannot, even if that is an outage.

    It is for what only a create needs: an image that has since been deleted must not disturb its servers.
    """
    try:
        return lookup()
    except Halt as halt:
        return halt.outcome
    except CloudError as error:
        if error.meaning is Meaning.UNSUPPORTED:
            return Blocked(Reason.UNSUPPORTED, error.detail)
        return Waiting(Reason.CLOUD_UNAVAILABLE, error.detail, pause=error.retry_after)
