import asyncio
import json

import pytest

from moorage.clients.openstack.decoding import Decoder, json_object
from moorage.clients.openstack.paging import Pager
from moorage.model.apis import BARBICAN, KEYSTONE, NEUTRON, OCTAVIA
from moorage.model.refusal import Meaning
from moorage.support.clock import Clock
from moorage.support.http import Response
from tests.harness.openstack.scripted import Scripted, failure, neutron, query_of, reply

NET, LB = NEUTRON, OCTAVIA
ROWS = [{"id": f"r{number}"} for number in range(7)]
STYLES = {
    "links": lambda at: {
        "things_links": [{"rel": "previous", "href": "?marker=no"}, {"rel": "next", "href": at}]
    },
    "next": lambda at: {"next": at},
    "keystone": lambda at: {"links": {"next": at}},
    "next_marker": lambda at: {"page_info": {"next_marker": at.rpartition("=")[2]}},
    "silent": lambda at: {},
}


def paged(style, rows=ROWS, size=3):
    """Its links name another host and drop the filters."""

    def answer(request):
        query = query_of(request)
        start = [row["id"] for row in rows].index(query["marker"][0]) + 1 if "marker" in query else 0
        limit = min(size, int(query.get("limit", [size])[0]))
        page = rows[start : start + limit]
        more = len(page) == limit
        link = (
            STYLES[style](f"http://inside.test/things?limit={limit}&marker={page[-1]['id']}") if more else {}
        )
        return reply(200, {"things": page, **link})

    return answer


def things(cloud, query=None, service=NET):
    return cloud.list(service, ("things",), "things", query)


@pytest.mark.parametrize("style", ["links", "next", "keystone", "next_marker"])
async def test_every_kind_of_next_link_is_followed(style):
    wire = Scripted(paged(style))
    assert await things(wire.connect()) == ROWS
    assert len(wire.requests) == 3


async def test_a_failing_later_page_yields_no_partial_list():
    wire = Scripted(paged("next"), reply(500))
    assert (await failure(things(wire.connect()))).meaning is Meaning.UNAVAILABLE


@pytest.mark.parametrize(
    "end", [{}, {"next": None}, {"next": ""}, {"things_links": []}, {"links": {"next": None}}]
)
async def test_a_page_without_a_next_link_is_the_last(end):
    wire = Scripted(reply(200, {"things": ROWS[:1], **end}))
    assert await things(wire.connect()) == ROWS[:1]
    assert len(wire.requests) == 1


async def test_a_list_that_pages_by_marker_without_links_is_read_whole_also_after_an_upgrade():
    wire = Scripted(paged("links", size=1000))
    cloud = wire.connect()
    for _ in range(5):
        assert await things(cloud) == ROWS
    assert len(wire.requests) == 5 + 1  # finding out costs one call
    wire.answers = [paged("silent")]
    assert await things(wire.connect()) == ROWS
    await asyncio.sleep(3600)
    assert await things(cloud) == ROWS


async def test_pages_come_from_our_own_endpoint_with_our_own_filters():
    wire = Scripted(paged("links"))
    assert await things(wire.connect(), {"tags": "ours", "fields": ["name"]}, LB) == ROWS
    for request in wire.requests:
        assert request.url.startswith("https://lb.test/v2.0/things?")
        assert (query_of(request)["tags"], query_of(request)["fields"]) == (["ours"], ["name", "id"])


async def test_an_endpoint_that_ignores_the_marker_is_not_asked_for_ever():
    wire = Scripted(reply(200, {"things": ROWS, "next": "?marker=r6"}))
    assert await things(wire.connect()) == ROWS
    assert len(wire.requests) == 2


async def test_a_deleted_marker_restarts_the_list_and_is_never_reported_as_gone():
    gone = neutron(404, "PortNotFound")
    assert await things(Scripted(paged("links"), gone, paged("links")).connect()) == ROWS
    always = Scripted(lambda request: gone if "marker" in request.url else paged("links")(request))
    assert (await failure(things(always.connect()))).meaning is Meaning.UNAVAILABLE


async def test_octavias_short_page_for_tags_any_is_not_the_last():
    assert await things(Scripted(paged("silent", size=1)).connect(), {"tags-any": "a,b"}, LB) == ROWS


async def test_barbican_is_read_again_when_a_deletion_shifts_its_offsets():
    secrets = [{"secret_ref": f"ref{number}"} for number in range(250)]

    def answer(request):
        query = query_of(request)
        assert query["sort"] == ["created:asc"] and query["name"] == ["ours"]
        start = int(query.get("offset", ["0"])[0])
        if start and len(secrets) == 250:
            del secrets[0]
        more = {"next": f"/v1/secrets?limit=100&offset={start + 100}"} if start + 100 < len(secrets) else {}
        return reply(200, {"secrets": secrets[start : start + 100], "total": len(secrets), **more})

    found = await Scripted(answer).connect().list(BARBICAN, ("secrets",), "secrets", {"name": "ours"})
    assert found == secrets


async def test_a_long_list_of_ids_is_spread_over_urls_that_a_web_server_accepts():
    ids = [f"{number:036}" for number in range(500)]
    wire = Scripted(
        lambda request: reply(200, {"things": [{"id": id} for id in query_of(request)["device_id"]]})
    )
    assert [row["id"] for row in await things(wire.connect(), {"device_id": ids})] == ids
    assert max(map(len, wire.urls)) < 8000


async def test_rows_are_converted_page_by_page_without_disturbing_the_marker():
    wire = Scripted(paged("silent"))
    rows = await wire.connect().list(
        NET, ("things",), "things", decoder=Decoder(lambda row: {"name": row["id"]})
    )
    assert rows == [{"name": row["id"]} for row in ROWS]


async def test_a_list_that_is_read_again_converts_only_the_rows_that_have_changed():
    stored, converted = [dict(row) for row in ROWS], []
    cloud = Scripted(paged("links", stored)).connect()
    decoder = Decoder(lambda row: converted.append(row["id"]) or row)
    await cloud.list(NET, ("things",), "things", decoder=decoder)
    converted.clear()
    stored[4]["name"] = "edited"
    del stored[1]
    assert await cloud.list(NET, ("things",), "things", decoder=decoder) == stored
    assert converted == ["r4"]


@pytest.mark.parametrize("rows", [b"null", b'"text"', b"{}", b"[1]", b'[{"id": "\xff"}]'])
async def test_a_reply_whose_rows_are_not_objects_is_no_list(rows):
    cloud = Scripted(lambda request: Response(200, {}, b'{"things":  ' + rows + b"}")).connect()
    assert (await failure(things(cloud))).meaning is Meaning.UNAVAILABLE


async def test_keystone_is_never_sent_a_limit_which_it_fails_on():
    async def fetch(query):
        assert "limit" not in query
        return json_object(json.dumps({"things": ROWS}).encode(), "things")

    assert await Pager(Clock()).all(KEYSTONE, "things", {}, fetch, Decoder()) == ROWS
