"""Reads a whole collection, or raises. A short list would be taken for proof that something is absent."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn
from urllib.parse import parse_qs

from msgspec import Raw

from moorage.clients.openstack.decoding import Decoder, Row, json_object
from moorage.clients.openstack.urls import Params, as_list
from moorage.model.apis import CloudApi, Paging
from moorage.model.refusal import CloudError, Meaning
from moorage.support.clock import Clock

Fetch = Callable[[Params], Awaitable[dict[str, Any]]]

_POSITION = ("marker", "offset", "limit")
_VALUES_PER_REQUEST = 80  # ids that fit well into the 8 kB that web servers allow a request line
_RESTARTS = 3
_STYLE_LIFETIME = 3600.0  # clouds get upgraded


class _Shifted(Exception):
    """The collection changed between two pages in a way that may have cost us rows."""


class Pager:
    """Follows lists from page to page, and learns which endpoints give no link to the next."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._omits_links: dict[tuple[CloudApi, str], tuple[bool, float]] = {}  # with when to probe again
        self._probing: dict[tuple[CloudApi, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def all(
        self, api: CloudApi, collection: str, query: Params, fetch: Fetch, decoder: Decoder
    ) -> list[Row]:
        """Returns every row, and starts again if the collection changes under it."""
        rows: dict[object, Row] = {}
        decoder.begin()
        for part in _parts(api, _prepared(api, collection, query)):
            for _ in range(_RESTARTS):
                try:
                    rows |= await self._walk(api, collection, part, fetch, decoder)
                    break
                except _Shifted:
                    continue
            else:
                problem = f"{api.name} gave no complete list of {collection}; it changed at each try"
                raise CloudError(Meaning.UNAVAILABLE, api, problem)
        return list(rows.values())

    async def _walk(
        self, api: CloudApi, collection: str, query: Params, fetch: Fetch, decoder: Decoder
    ) -> dict[object, Row]:
        """Returns the rows of all pages of one query. Raises `_Shifted` if some may have been missed."""
        rows: dict[object, Row] = {}
        body = await fetch(query)
        total = body.get("total")
        asked: list[Params] = []
        while True:
            page, before = _rows(api, collection, body), len(rows)
            rows.update(decoder.row(text) or _no_list(api, collection) for text in page)
            grew = len(rows) > before
            if api.paging is Paging.OFFSET and body.get("total") != total:
                raise _Shifted

            position = _next_position(collection, body)
            if position is None and grew and "id" in (last := json_object(page[-1]) or {}):
                can_probe = not asked and len(page) >= 2
                if await self._may_lack_link(api, collection, query, fetch, can_probe=can_probe):
                    position = {"marker": [str(last["id"])]}
            # An endpoint that ignores the marker repeats itself for ever.
            if position is None or position in asked or (page and not grew):
                return rows
            asked.append(position)
            del page, body  # the next page is as large
            body = await _page_at(position, query, fetch)

    async def _may_lack_link(
        self, api: CloudApi, collection: str, query: Params, fetch: Fetch, *, can_probe: bool
    ) -> bool:
        """Says whether a page without a link to the next may still not be the last.

        Some endpoints cut a list short in that way. With `can_probe`, the query is known to match several rows,
        so asking it for only one shows whether this is such an endpoint.
        """
        if any(name in query for name in api.miscounted_filters):
            return True
        key = api, collection
        if can_probe and api.paging is not Paging.NONE and self._is_unknown(key):
            # At a start, the members of hundreds of pools are listed at once. One of them asks for all.
            async with self._probing[key]:
                if self._is_unknown(key):
                    omits = await _omits_link(api, collection, query, fetch)
                    self._omits_links[key] = omits, self._clock.monotonic() + _STYLE_LIFETIME
        return key in self._omits_links and self._omits_links[key][0]

    def _is_unknown(self, key: tuple[CloudApi, str]) -> bool:
        return key not in self._omits_links or self._omits_links[key][1] <= self._clock.monotonic()


async def _page_at(position: Params, query: Params, fetch: Fetch) -> dict[str, Any]:
    """Fetches the page that a link leads to.

    The link's host may not be ours, and Octavia's drops the filters. So the query wins, except in the position.
    """
    place = {name: position[name] for name in _POSITION if name in position}
    try:
        return await fetch({**position, **query, **place})
    except CloudError as error:
        if error.meaning in (Meaning.INVALID, Meaning.GONE, Meaning.HIDDEN):
            raise _Shifted from None  # the marker's row was deleted
        raise


async def _omits_link(api: CloudApi, collection: str, query: Params, fetch: Fetch) -> bool:
    try:
        body = await fetch({**query, "limit": "1"})
    except CloudError as error:
        if error.meaning is not Meaning.INVALID:
            raise
        return False  # it knows no limit, and so no pages
    return len(_rows(api, collection, body)) == 1 and _next_position(collection, body) is None


def _prepared(api: CloudApi, collection: str, query: Params) -> Params:
    """Returns the query with what paging needs: the id among the fields, a page size and a fixed order."""
    if "fields" in query and "id" not in (fields := as_list(query["fields"])):
        query = {**query, "fields": [*fields, "id"]}
    size = {"limit": str(api.page_size)} if api.page_size else {}
    order = {"sort": api.sort_orders[collection]} if collection in api.sort_orders else {}
    return {**size, **order, **query}


def _parts(api: CloudApi, query: Params) -> list[Params]:
    """Splits a query whose "any of" filters are too long for one request."""
    if not api.repeats_mean_any:
        return [query]
    choices = []
    for key, value in query.items():
        values = as_list(value)
        size = len(values) if key == "fields" or "tags" in key else _VALUES_PER_REQUEST
        choices.append([values[at : at + size] for at in range(0, len(values), size)])
    return [dict(zip(query, choice, strict=True)) for choice in itertools.product(*choices)]


def _rows(api: CloudApi, collection: str, body: dict[str, Any]) -> list[Raw]:
    page = body.get(collection)
    return page if isinstance(page, list) else _no_list(api, collection)


def _no_list(api: CloudApi, collection: str) -> NoReturn:
    problem = f"{api.name}'s reply holds no list of {collection}; a proxy may have answered"
    raise CloudError(Meaning.UNAVAILABLE, api, problem)


def _next_position(collection: str, body: dict[str, Any]) -> dict[str, list[str]] | None:
    """Returns the parameters that ask for the next page, in whichever way the reply gives them."""
    links = body.get(f"{collection}_links") or body.get("links")
    link = body.get("next")
    if isinstance(links, dict):  # Keystone
        link = link or links.get("next")
    elif isinstance(links, list):
        hrefs = [each.get("href") for each in links if isinstance(each, dict) and each.get("rel") == "next"]
        link = link or next(iter(hrefs), None)
    if link and isinstance(link, str):
        return parse_qs(link.partition("?")[2]) or None
    info = body.get("page_info")
    marker = (info if isinstance(info, dict) else body).get("next_marker")
    return {"marker": [str(marker)]} if marker else None
