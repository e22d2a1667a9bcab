"""Reads a whole collection, or raises. A short list would be taken for proof that something is absent."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn
from urllib.parse import parse_qs

from msgspec import Raw

from moorage.clients.openstack.catalog import NAMES
from moorage.clients.openstack.decoding import Decoder, Row, json_object
from moorage.clients.openstack.urls import Query, as_list
from moorage.model.refusal import CloudError, Meaning, Service
from moorage.support.clock import Clock

Fetch = Callable[[Query], Awaitable[dict[str, Any]]]

_POSITION = ("marker", "offset", "limit")
_VALUES_PER_REQUEST = 80  # ids that fit well into the 8 kB that web servers allow a request line
_RESTARTS = 3
_STYLE_LIFETIME = 3600.0  # clouds get upgraded


class _Shifted(Exception):
    """The collection changed between two pages in a way that may have cost us rows."""


class Pager:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._silent: dict[tuple[Service, str], tuple[bool, float]] = {}
        self._probing: dict[tuple[Service, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def all(
        self, service: Service, collection: str, query: Query, fetch: Fetch, decoder: Decoder
    ) -> list[Row]:
        rows: dict[object, Row] = {}
        decoder.begin()
        for part in _parts(service, _prepared(service, collection, query)):
            for _ in range(_RESTARTS):
                try:
                    rows |= await self._walk(service, collection, part, fetch, decoder)
                    break
                except _Shifted:
                    continue
            else:
                problem = f"{NAMES[service]} gave no complete list of {collection}; it changed at each try"
                raise CloudError(Meaning.UNAVAILABLE, service, problem)
        return list(rows.values())

    async def _walk(
        self, service: Service, collection: str, query: Query, fetch: Fetch, decoder: Decoder
    ) -> dict[object, Row]:
        rows: dict[object, Row] = {}
        body = await fetch(query)
        total = body.get("total")
        asked: list[Query] = []
        while True:
            page, before = _rows(service, collection, body), len(rows)
            rows.update(decoder.row(text) or _no_list(service, collection) for text in page)
            if service is Service.KEY_MANAGER and body.get("total") != total:
                raise _Shifted  # Barbican pages by offset
            position = _next_position(collection, body)
            if position is None and len(rows) > before and "id" in (last := json_object(page[-1]) or {}):
                # Octavia counts a row once for each of `tags-any` that it has, and may then omit the link.
                uneven = service is Service.LOAD_BALANCER and "tags-any" in query
                unlinked = bool(asked) and self._known_silent(service, collection)
                if (
                    uneven
                    or unlinked
                    or (not asked and await self._is_silent(service, collection, page, query, fetch))
                ):
                    position = {"marker": [str(last["id"])]}
            # An endpoint that ignores the marker repeats itself for ever.
            if position is None or position in asked or (page and len(rows) == before):
                return rows
            asked.append(position)
            del page, body  # the next page is as large
            try:
                # Only the link's position is used: its host may not be ours, and Octavia's drops the filters.
                body = await fetch(
                    {**position, **query, **{k: position[k] for k in _POSITION if k in position}}
                )
            except CloudError as error:
                if error.meaning in (Meaning.INVALID, Meaning.GONE, Meaning.HIDDEN):
                    raise _Shifted from None  # the marker's row was deleted
                raise

    def _known_silent(self, service: Service, collection: str) -> bool:
        return self._silent.get((service, collection), (False, 0.0))[0]

    async def _is_silent(
        self, service: Service, collection: str, page: list[Raw], query: Query, fetch: Fetch
    ) -> bool:
        """Whether this endpoint cuts a list short without a link. To find out, ask for one row of several."""
        if service is Service.IDENTITY:
            return False  # Keystone has no pages, and answers 500 to a `limit` on application credentials
        key = service, collection
        if len(page) >= 2 and self._is_unknown(key):
            # At a start, the members of hundreds of pools are listed at once. One of them asks for all.
            async with self._probing[key]:
                if self._is_unknown(key):
                    silent = await _omits_link(service, collection, query, fetch)
                    self._silent[key] = silent, self._clock.monotonic() + _STYLE_LIFETIME
        return self._known_silent(service, collection)

    def _is_unknown(self, key: tuple[Service, str]) -> bool:
        return key not in self._silent or self._silent[key][1] <= self._clock.monotonic()


async def _omits_link(service: Service, collection: str, query: Query, fetch: Fetch) -> bool:
    try:
        body = await fetch({**query, "limit": "1"})
    except CloudError as error:
        if error.meaning is not Meaning.INVALID:
            raise
        return False  # it knows no limit, and so no pages
    return len(_rows(service, collection, body)) == 1 and _next_position(collection, body) is None


def _prepared(service: Service, collection: str, query: Query) -> Query:
    if "fields" in query and "id" not in (fields := as_list(query["fields"])):
        query = {**query, "fields": [*fields, "id"]}
    if service is Service.KEY_MANAGER:  # 10 a page by default, and in no fixed order
        query = {"limit": "100", **({"sort": "created:asc"} if collection == "secrets" else {}), **query}
    return query


def _parts(service: Service, query: Query) -> list[Query]:
    """Neutron reads a repeated filter as "any of", so a long one can be spread over several requests."""
    if service is not Service.NETWORK:
        return [query]
    choices = []
    for key, value in query.items():
        values = as_list(value)
        size = len(values) if key == "fields" or "tags" in key else _VALUES_PER_REQUEST
        choices.append([values[at : at + size] for at in range(0, len(values), size)])
    return [dict(zip(query, choice, strict=True)) for choice in itertools.product(*choices)]


def _rows(service: Service, collection: str, body: dict[str, Any]) -> list[Raw]:
    page = body.get(collection)
    return page if isinstance(page, list) else _no_list(service, collection)


def _no_list(service: Service, collection: str) -> NoReturn:
    problem = f"{NAMES[service]}'s reply holds no list of {collection}; a proxy may have answered"
    raise CloudError(Meaning.UNAVAILABLE, service, problem)


def _next_position(collection: str, body: dict[str, Any]) -> dict[str, list[str]] | None:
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
