"""Neutron's lists: a repeated key means "or", an unknown one is refused, and links keep the filters."""

from tests.fakes.cloud import paging
from tests.fakes.cloud.neutron import schema

CONTROLS = ("fields", "limit", "marker", "page_reverse", "sort_key", "sort_dir", "verbose")
SHOWN_ONLY = ("id", "status", "revision_number", "router_id", "shared", "router:external", "is_default")


def listing(neutron, call, kind):
    cloud, plural = neutron.cloud, f"{kind}s"
    known = (*CONTROLS, *SHOWN_ONLY, *paging.TAG_FILTERS, "changed_since")
    if unknown := [key for key in call.query if key not in known and key not in schema.SCHEMAS[kind]]:
        raise schema.bad_request(f"{unknown} is invalid attribute for filtering")
    if kind == "security_group":
        neutron.default_group(call.who.project_id)
    table = neutron.store.tables[kind]
    rows = (
        [table[id] for id in set(call.query["id"]) if id in table] if "id" in call.query else table.values()
    )
    for key, values in call.query.items():
        if key not in CONTROLS:
            rows = _filter(rows, key, values)
    rows = [row for row in rows if neutron.readable(row, call.who) and neutron.arrived(row, call.who)]
    rows.sort(key=lambda row: row["id"])
    if order := call.param("sort_key"):
        rows.sort(key=lambda row: str(row.get(order)), reverse=call.param("sort_dir") == "desc")

    def after(rows, marker):
        neutron.find(kind, marker, call.who)
        if order:
            return rows[next((n + 1 for n, row in enumerate(rows) if row["id"] == marker), len(rows)) :]
        return [row for row in rows if row["id"] > marker]

    asked = call.param("limit", "0")
    if not asked.isdecimal():
        raise schema.bad_request(f"Limit must be an integer 0 or greater and not '{asked}'")
    limit = paging.limit_of(cloud, call, int(asked))
    rows, more = paging.cut(cloud, call, rows, limit, after)
    fields = call.query.get("fields")
    body = {plural: [paging.trim(neutron.shown(row, call.who), fields) for row in rows]}
    if more:
        body |= paging.links(cloud, call, plural, "/v2.0", {**call.query, "marker": rows[-1]["id"]})
    if rows and limit:
        paging.link_back(cloud, call, body, plural, "/v2.0", {**call.query, "marker": rows[0]["id"]})
    return 200, body


def _filter(rows, key, values):
    if key in paging.TAG_FILTERS:
        return paging.filter_by_tags(rows, key, values)
    if key == "changed_since":
        return [row for row in rows if row["updated_at"][:19] >= values[0][:19]]
    if key == "security_groups":
        return [row for row in rows if any(id in row[key] for id in values)]
    if key == "fixed_ips":
        wanted = {}
        for name, _, value in (each.partition("=") for each in values):
            wanted.setdefault(name, []).append(value)
        return [row for row in rows if any(_address_fits(entry, wanted) for entry in row[key])]
    return paging.filter_by_value(rows, key, values)


def _address_fits(entry, wanted):
    return all(
        any(part in entry["ip_address"] for part in values)
        if name == "ip_address_substr"
        else entry.get(name) in values
        for name, values in wanted.items()
    )
