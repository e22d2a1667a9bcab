"""Filters and pages, as far as the services share them.

`FakeCloud.paging` chooses how a list says that there is more:

    links         `<collection>_links`, on every full page
    next-key      a top-level `next`
    no-last-link  as `links`, but the last page has no such key, even when it is full
    marker        nothing at all; only asking with `marker` tells
    other-host    as `links`, naming a host that is not the catalog's
    repeat        `marker` and `limit` are ignored, and there is always a next link
"""

from urllib.parse import urlencode

STYLES = ("links", "next-key", "no-last-link", "marker", "other-host", "repeat")
TAG_FILTERS = {
    "tags": lambda wanted, tags: all(tag in tags for tag in wanted),
    "tags-any": lambda wanted, tags: any(tag in tags for tag in wanted),
    "not-tags": lambda wanted, tags: not all(tag in tags for tag in wanted),
    "not-tags-any": lambda wanted, tags: not any(tag in tags for tag in wanted),
}


def tags_in(values):
    return [tag for value in values for tag in value.split(",")]


def filter_by_tags(rows, key, values):
    wanted, test = tags_in(values), TAG_FILTERS[key]
    if key == "tags" and len(wanted) == 1:
        return [row for row in rows if wanted[0] in row["tags"]]
    return [row for row in rows if test(wanted, row["tags"])]


def filter_by_value(rows, key, values):
    """The rows whose `key` equals any of `values`, which are text whatever the field's type."""
    wanted = set(values)
    for value in values:
        if value.lower() in ("true", "false"):
            wanted.add(value.lower() == "true")
        elif value.isdecimal():
            wanted.add(int(value))
    return [row for row in rows if not isinstance(row.get(key), list | dict) and row.get(key) in wanted]


def trim(row, fields):
    return {key: value for key, value in row.items() if key in fields} if fields else row


def cut(cloud, call, rows, limit, after):
    """(the page, whether it announces another). `after(rows, marker)` drops the rows up to the marker."""
    if cloud.paging not in STYLES:
        raise ValueError(f"the paging styles are: {', '.join(STYLES)}")
    if cloud.paging == "repeat" and not call.outside:
        return rows, bool(rows)
    if marker := call.param("marker"):
        rows = after(rows, marker)
    if limit is None:
        return rows, False
    return rows[:limit], len(rows) > limit if cloud.paging == "no-last-link" else len(rows) >= limit


def limit_of(cloud, call, asked, most=None):
    limits = [limit for limit in (asked, most, None if call.outside else cloud.page_size) if limit]
    return min(limits, default=None)


def link_back(cloud, call, body, plural, version, query):
    """A client must pick its link by `rel`: this one may come first, or be the only one."""
    if cloud.paging in ("links", "other-host"):
        [link] = links(cloud, call, plural, version, {**query, "page_reverse": True})[f"{plural}_links"]
        body[f"{plural}_links"] = [{**link, "rel": "previous"}, *body.get(f"{plural}_links", ())]


def links(cloud, call, plural, version, query):
    """The keys that announce the page that `query` asks for."""
    base = "http://proxied.backend.invalid" if cloud.paging == "other-host" else cloud.front.base(call)
    href = f"{base}{version}{call.path}?{urlencode(query, doseq=True)}"
    if cloud.paging == "marker":
        return {}
    return (
        {"next": href} if cloud.paging == "next-key" else {f"{plural}_links": [{"rel": "next", "href": href}]}
    )
