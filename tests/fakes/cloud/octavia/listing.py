"""Octavia's lists: one value for each filter, and next links that forget the filters."""

from tests.fakes.cloud import paging
from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia import schema

CONTROLS = ("fields", "limit", "marker", "page_reverse", "sort", "sort_key", "sort_dir")
SHOWN_ONLY = ("id", "provisioning_status", "operating_status", "created_at", "updated_at")
LB = ("loadbalancer_id", "load_balancer_id")
BY_PARENT = {
    "listener": LB,
    "pool": LB,
    "healthmonitor": ("pool_id",),
    "member": ("pool_id",),
    "l7rule": ("l7policy_id",),
}
MOST = 1000


def listing(octavia, call, kind, plural, parent):
    cloud, who = octavia.cloud, call.who
    project_id = call.param("project_id", None if who.admin else who.project_id)
    octavia.authorize(call, project_id)
    rows = _within_reach(octavia.store, call, kind) if parent is None else parent.below(kind)
    for key, values in call.query.items():
        if key not in CONTROLS and key != "project_id":
            rows = _filter(octavia, kind, rows, key, values)
    now = float("inf") if call.outside else octavia.store.now
    rows = [row for row in rows if project_id in (None, row["project_id"]) and row.shown_at <= now]

    def after(rows, marker):
        row = octavia.store.tables[kind].get(marker)
        serial = octavia.deleted.get(marker) if row is None else row.serial
        if serial is None:
            raise Refusal(400, f"Supplied pagination marker '{marker}' is not valid.")
        return [row for row in rows if row.serial > serial]

    asked = call.param("limit", str(MOST))
    if not asked.isdecimal():
        raise Refusal(400, f"Supplied pagination limit '{asked}' is not valid.")
    limit = paging.limit_of(cloud, call, int(asked), int(asked) and MOST)
    if any_of := paging.tags_in(call.query.get("tags-any", ())):
        # The limit applies to the join, in which a row appears once for each tag that matches.
        rows = [row for row in rows for tag in row["tags"] if tag in any_of]
    rows, more = paging.cut(cloud, call, rows, limit, after)
    if any_of:
        rows = list({row["id"]: row for row in rows}.values())
        more = more and len(rows) >= (limit or 0)
    fields = call.query.get("fields")
    body = {plural: [paging.trim(row, fields) for row in rows] if fields else rows}
    if cloud.paging != "no-last-link":
        body[f"{plural}_links"] = []
    if more or (rows and limit is None):
        body |= paging.links(cloud, call, plural, "/v2", {"limit": limit, "marker": rows[-1]["id"]})
    if rows and "marker" in call.query:
        paging.link_back(cloud, call, body, plural, "/v2", {"limit": limit, "marker": rows[0]["id"]})
    return 200, body


def _within_reach(store, call, kind):
    """The rows that the filters could match. A benchmark has too many to go through them all for each parent."""
    for key in BY_PARENT.get(kind, ()):
        if id := call.param(key):
            parent = store.tables["loadbalancer" if key in LB else "pool"].get(id)
            return parent.below(kind) if parent else []
    return store.tables[kind].values()


def _filter(octavia, kind, rows, key, values):
    if key in paging.TAG_FILTERS:
        return paging.filter_by_tags(rows, key, values)
    parents, spec = BY_PARENT.get(kind, ()), schema.FIELDS[kind].get(key)
    stored = spec is not None and spec[1] is not schema.HIDDEN and spec[3] <= octavia.profile.api
    if not (stored or key in SHOWN_ONLY or key in parents):
        raise Refusal(400, "One or more arguments are either duplicate or invalid")
    if len(values) > 1:
        raise Refusal(500, "Error binding parameter 1: type 'list' is not supported")
    if key in parents:
        return [row for row in rows if row.parent["id"] == values[0]]
    return paging.filter_by_value(rows, key, values)
