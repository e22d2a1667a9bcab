"""Questions as calls: how each service is asked, and how its answer is checked."""

import asyncio
import functools
import re
from collections.abc import Sequence
from typing import Any

from moorage.clients.openstack.cloud import Cloud, Decoder
from moorage.model import marks, rows
from moorage.model.kind import USER, Form, Kind, MarkIn, NameFilter, Row
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Missing, Query


async def collection(cloud: Cloud, kind: Kind, parent: str = "", *, create: bool = False) -> tuple[str, ...]:
    """Returns the path at which resources of this kind are listed and created."""
    user = (await cloud.identity()).user_id if USER in kind.path else ""
    return kind.collection(parent, user, create=create)


async def get(cloud: Cloud, kind: Kind, id: str, parent: str = "") -> Row | Missing:
    """Returns the resource with this id, or why it is missing."""
    # Web servers decode an escaped slash, so a user's text with one would name some other call.
    if not kind.api.names_in_path and ("/" in id or id in (".", "..") or len(id) > marks.TEXT_LIMIT):
        return Missing.GONE
    try:
        path = await collection(cloud, kind, parent)
        return await _row(cloud, kind, path if kind.single else (*path, id), id)
    except CloudError as error:
        if error.meaning is Meaning.GONE:
            return Missing.GONE
        if error.meaning in (Meaning.HIDDEN, Meaning.FORBIDDEN):  # Octavia's answer for another project's
            return Missing.HIDDEN
        raise


async def _row(cloud: Cloud, kind: Kind, path: tuple[str, ...], id: str) -> Row:
    match kind.form:
        case Form.JSON:
            return rows.trim(kind, unwrapped(kind, await cloud.get(kind.api, path, options=kind.options)))
        case Form.HEADERS:
            reply = await cloud.get_raw(kind.api, "HEAD", path, kind.options)
            return rows.trim(kind, {**reply.headers, kind.id_field: id})
        case Form.BYTES:
            return {"id": id, "content": (await cloud.get_raw(kind.api, "GET", path, kind.options)).content}


def unwrapped(kind: Kind, body: dict[str, Any]) -> dict[str, Any]:
    """Returns the resource in a reply's body."""
    raw = body.get(kind.singular) if kind.singular else body
    if not isinstance(raw, dict):
        problem = f"the reply holds no {kind.label}; a proxy may have answered"
        raise CloudError(Meaning.UNAVAILABLE, kind.api, problem)
    return raw


def decoder_for(kind: Kind) -> Decoder:
    """Returns a decoder for lists of this kind."""

    def convert(item: dict[str, Any]) -> Row:
        wrapped = len(item) == 1 and kind.singular in item  # as Nova lists key pairs
        return rows.trim(kind, unwrapped(kind, item) if wrapped else item)

    return Decoder(convert)


async def select(
    cloud: Cloud,
    query: Query,
    *,
    background: bool = False,
    any_project: bool = False,
    decoder: Decoder | None = None,
) -> list[Row]:
    """Returns the rows that match the query. `decoder` is for a caller that asks the same again and again."""
    kind = query.kind
    wanted: dict[str, list[str]] = {}
    for name, value in query.filters:
        wanted.setdefault(name, []).append(value)
    filters = _filters(kind, wanted)
    # An administrator's token lists every project unless it is told not to.
    if not any_project and kind.indexes and kind.indexes >= wanted.keys() and kind.api.lists_all_projects:
        wanted["project_id"] = filters["project_id"] = [(await cloud.identity()).project_id]
    if kind.api.selects_fields and kind.fields:
        filters["fields"] = list(kind.read_fields)
    path = await collection(cloud, kind, query.parent) + (("detail",) if kind.detail else ())
    decoder = decoder or decoder_for(kind)
    ask = functools.partial(
        cloud.list, kind.api, path, kind.plural, background=background, decoder=decoder, options=kind.options
    )
    if names := filters.pop("named", None):
        lists = await asyncio.gather(*(ask({**filters, "name": [each]}) for each in _patterns(names)))
        found = list({row["id"]: row for each in lists for row in each}.values())
    else:
        found = await ask(filters)
    # Operators can turn filtering off, and the filters are then silently ignored.
    return [row for row in found if all(_matches(kind, row, name, values) for name, values in wanted.items())]


def _filters(kind: Kind, wanted: dict[str, list[str]]) -> dict[str, list[str]]:
    """Returns the filters as the service takes them."""
    filters = dict(wanted)
    owner = filters.pop("owner", None)
    if kind.filters_by_mark and (owner or (kind.numerous and not wanted)):
        if kind.mark is MarkIn.TAGS:
            filters["tags"] = owner or [marks.FORMAT_TAG]
        else:
            filters["name"] = [f"%{owner[0] if owner else marks.PREFIX}%"]
    if kind.name_filter is NameFilter.REGEX and "name" in wanted:
        filters["name"] = ["^" + re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", wanted["name"][0]) + "$"]
    return filters


def _patterns(names: Sequence[str]) -> list[str]:
    """Returns regular expressions that match these names of servers, in either case, and few others.

    Nova has no filter for several ids, and on MySQL it takes `|` literally. So names of one length share a
    pattern that lists the characters of each position.
    """
    alike: dict[int, list[str]] = {}
    for name in names:
        alike.setdefault(len(name), []).append(name)

    def one_of(*characters: str) -> str:
        text = "".join(characters)
        if not re.fullmatch(r"[a-z0-9._-]+", text):
            return "."  # each database has its own way to escape the rest
        return (
            f"[{''.join(sorted({*text, *text.upper()}, key=lambda each: (each == '-', each == '.', each)))}]"
        )

    return [f"^{''.join(map(one_of, *group))}$" for group in alike.values()]


def index_values(row: Row, name: str) -> Sequence[str]:
    """Returns the values of a filter that select this row."""
    if name == "owner":
        return list(dict.fromkeys(mark.owner_tag for mark in row["marks"]))
    if name == "named":
        return (row["name"].lower(),)
    value = row.get(name)
    return value if isinstance(value, list) else () if value is None else (value,)


def scans_for_mark(query: Query) -> bool:
    """Says whether the service can be asked for ids, and not for the owner that this query ends in."""
    kind = query.kind
    by_owner = bool(query.filters) and query.filters[-1][0] == "owner"
    return by_owner and not kind.filters_by_mark and "id" in kind.api.any_of_filters


def fits(query: Query, row: Row) -> bool:
    """Says whether the row is among the answers to a query that repeats no filter."""
    return all(_matches(query.kind, row, name, (value,)) for name, value in query.filters)


def _matches(kind: Kind, row: Row, name: str, values: Sequence[str]) -> bool:
    if name in ("owner", "named") or (name in kind.api.any_of_filters and isinstance(row.get(name), list)):
        return any(value in values for value in index_values(row, name))
    actual = row.get(name, ())
    if isinstance(actual, bool):
        return str(actual).lower() in map(str.lower, values)
    if actual is None or isinstance(actual, str | int):
        return str(actual) in values
    return True  # a filter with a syntax of its own, such as `tags-any`
