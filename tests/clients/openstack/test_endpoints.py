import asyncio

import pytest

from moorage.clients.openstack.network import proxy_for
from moorage.model.apis import BARBICAN, CINDER, GLANCE, KEYSTONE, NEUTRON, NOVA, OCTAVIA
from moorage.model.refusal import Meaning
from tests.harness.openstack.scripted import CATALOG, Scripted, failure, reply

NET, LB, NOVA = NEUTRON, OCTAVIA, NOVA
OK = reply(200, {})
NO_API = reply(404, {"error_code": "APIGW.0101", "error_msg": "The API does not exist", "request_id": "1"})


def versions(*ids):
    return reply(200, {"versions": [{"id": name} for name in ids]})


@pytest.mark.parametrize("segment", ["", ".", "..", None])
async def test_no_request_is_built_from_an_empty_or_relative_id(segment):
    wire = Scripted(OK)
    assert (await failure(wire.connect().write(NET, "DELETE", ("ports", segment)))).meaning is Meaning.INVALID
    assert not wire.requests


@pytest.mark.parametrize("value", ["", [], ["a", ""], None])
async def test_an_empty_filter_never_means_all(value):
    wire = Scripted(OK)
    error = await failure(wire.connect().list(NET, ("ports",), "ports", {"network_id": value}))
    assert error.meaning is Meaning.INVALID and not wire.requests


async def test_users_text_stays_text_in_paths_and_filters():
    wire = Scripted(OK)
    await wire.connect().get(NET, ("ports", "../a?b#%2F"), {"name": "a&b=c +\u00e9", "id": ["1", "2"]})
    assert wire.urls == [
        "https://net.test/v2.0/ports/..%2Fa%3Fb%23%252F?name=a%26b%3Dc%20%2B%C3%A9&id=1&id=2"
    ]


@pytest.mark.parametrize(
    ("kind", "service", "url", "base"),
    [
        ("load-balancer", LB, "https://h:9876", "https://h:9876/v2.0"),
        ("load-balancer", LB, "https://h/v2.0/", "https://h/v2.0"),
        ("load-balancer", LB, "https://h/load-balancer/v2", "https://h/load-balancer/v2"),
        ("load-balancer", LB, "https://h/v2/p1", "https://h/v2/p1"),
        ("network", NET, "https://h/api/v1/network/", "https://h/api/v1/network/v2.0"),
        ("network", NET, "https://v2", "https://v2/v2.0"),
        ("compute", NOVA, "https://h/compute/v2.1/%(tenant_id)s", "https://h/compute/v2.1/p1"),
        ("volumev3", CINDER, "https://h/volume", "https://h/volume/v3/p1"),
        ("block-storage", CINDER, "https://h/v3", "https://h/v3"),
        ("identity", KEYSTONE, "https://h/v2.0", "https://h/v3"),
    ],
)
async def test_catalog_urls_work_with_or_without_version_prefix_and_project(kind, service, url, base):
    assert await Scripted(catalog=[(kind, "public", "One", url)]).connect().endpoint(service) == base


async def test_a_missing_service_is_named_with_region_and_interface():
    cloud = Scripted(OK).connect(region="Two", interface="internal")
    error = await failure(cloud.features(LB))
    assert error.meaning is Meaning.UNSUPPORTED
    assert all(word in error.detail for word in ("load-balancer", "Two", "internal", "public in One"))


async def test_the_interface_applies_to_every_service_and_an_override_beats_it():
    inside = [(kind, "internal", region, url.replace(".test", ".inside")) for kind, _, region, url in CATALOG]
    wire = Scripted(catalog=CATALOG + inside)
    cloud = wire.connect(interface="internalURL", endpoint_overrides={"image": "https://mirror.test"})
    for service in (NET, LB, NOVA, BARBICAN):
        assert ".inside" in await cloud.endpoint(service)
    assert await cloud.endpoint(GLANCE) == "https://mirror.test/v2"


async def test_one_of_several_regions_is_never_picked_by_chance():
    wire = Scripted(catalog=[*CATALOG, ("network", "public", "Two", "https://two.test")])
    assert "One, Two; set the region" in (await failure(wire.connect().endpoint(NET))).detail
    assert await wire.connect(region="Two").endpoint(NET) == "https://two.test/v2.0"


async def test_octavias_version_is_its_own_and_compared_as_numbers():
    wire = Scripted(versions("v2.0", "v2.27", "v2.9", "v2.10"))
    cloud = wire.connect()
    found = await asyncio.gather(*(cloud.features(LB) for _ in range(5)))
    assert {features.version for features in found} == {(2, 27)} and wire.urls == ["https://lb.test/"]


async def test_versions_are_found_below_a_prefix_that_wants_a_slash():
    wire = Scripted(
        reply(301), versions("v2.5"), catalog=[("load-balancer", "public", "", "https://h/lb/v2")]
    )
    assert (await wire.connect(region="One").features(LB)).version == (2, 5)
    assert wire.urls == ["https://h/lb", "https://h/lb/"]


@pytest.mark.parametrize("answer", [reply(500), reply(501), NO_API, OK])
@pytest.mark.parametrize("service", [LB, NET])
async def test_a_failed_feature_lookup_is_neither_unsupported_nor_remembered(service, answer):
    wire = Scripted(answer)
    cloud = wire.connect()
    assert (await failure(cloud.features(service))).meaning is Meaning.UNAVAILABLE
    wire.answers = [reply(200, {"versions": [{"id": "v2.5"}], "extensions": [{"alias": "router"}]})]
    features = await cloud.features(service)
    assert features.version == (2, 5) if service is LB else features.extensions == {"router"}


@pytest.mark.parametrize(("newest", "sent"), [("2.100", "compute 2.67"), ("2.9", "compute 2.9"), ("", None)])
async def test_nova_gets_the_best_microversion_that_both_sides_know(newest, sent):
    listed = [{"id": "v2.0", "version": ""}, {"id": "v2.1", "version": newest, "min_version": "2.1"}]
    wire = Scripted(reply(300, {"versions": listed}), OK)
    await wire.connect().get(NOVA, ("servers", "a"))
    assert wire.requests[-1].headers.get("OpenStack-API-Version") == sent


@pytest.mark.parametrize(
    ("exempt", "origin", "proxied"),
    [
        ("", "https://a.example.test", True),
        (".example.test", "https://a.example.test:9696", False),
        ("example.test", "https://badexample.test", True),
        ("x, a.example.test:9696", "https://a.example.test:9696", False),
        ("127.8.0.0/16", "https://127.8.1.1:5000", False),
        ("127.8.0.0/16", "https://127.9.1.1:5000", True),
        ("*", "https://a.example.test", False),
    ],
)
def test_no_proxy_takes_domains_ports_and_cidrs(monkeypatch, exempt, origin, proxied):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", exempt)
    assert proxy_for(origin) == ("127.0.0.1:3128" if proxied else None)


@pytest.mark.parametrize("url", ["net.test:9696", "https://net.test:port", "https://[", ""])
async def test_a_broken_catalog_entry_is_reported(url):
    wire = Scripted(OK, catalog=[("network", "public", "One", url)])
    assert "not an HTTP URL" in (await failure(wire.connect().get(NET, ("ports", "a")))).detail
