"""An Ingress that cannot be served as asked opens nothing more, and still follows its Nodes and Secrets."""

import datetime

import pytest

from tests.fakes.cloud import faults
from tests.harness.ingress.manifests import PREFIX, PUBLIC, Pair, ingress, node_port_service, pair, sign
from tests.harness.ingress.world import IngressWorld
from tests.harness.services import LB, roll_nodes, warned

NGINX = "nginx.ingress.kubernetes.io/"
ROUTES = [("/", "shop")]
GUARDS = [
    {NGINX + "auth-url": "https://oauth.example/auth"},
    {NGINX + "auth-type": "basic"},
    {NGINX + "auth-tls-secret": "default/ca"},
    {NGINX + "denylist-source-range": "192.0.2.0/24"},
    {NGINX + "server-snippet": "location /admin { deny all; }"},
    {"traefik.ingress.kubernetes.io/router.middlewares": "default-basic-auth@kubernetescrd"},
    {PREFIX + "allowlist-source-range": "192.0.2.0/24"},
    {PREFIX + "whitelist-source-range": "a;b"},
    {"moorage/plain-http": "close"},
    {NGINX + "whitelist-source-ranges": "192.0.2.0/24"},
    {"service.beta.kubernetes.io/load-balancer-source-ranges": "192.0.2.0/24"},
    {NGINX + "server-snippet": "location /metrics { return 404; }"},
    {"konghq.com/plugins": "ip-restriction"},
    {"traefik.ingress.kubernetes.io/router.middlewares": "default-sso@kubernetescrd"},
    {"kubernetes.io/ingress.allow-http": "false"},
]


@pytest.mark.parametrize("given", GUARDS, ids=str)
async def test_a_new_ingress_whose_guard_cannot_be_honoured_gets_nothing(given):
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES, annotations=PUBLIC | given)
        assert world.cloud.writes() == [] and warned(world, next(iter(given)))


@pytest.mark.parametrize(
    ("given", "more"),
    [
        (GUARDS[0], [("/admin", "admin")]),
        ({PREFIX + "whitelist-source-range": "a;b"}, [("/admin", "admin")]),
        ({}, [(f"/{n}" + "~" * 1990, "admin") for n in range(499)]),
    ],
    ids=["auth", "ranges", "too many rules"],
)
async def test_a_live_one_gains_no_route_and_follows_its_nodes_and_its_certificate(given, more):
    async with IngressWorld(services="shop admin", conf="manage-security-groups=true") as world:
        world.kube.apply(pair().secret())
        office = {PREFIX + "whitelist-source-range": "192.0.2.0/24"}
        await world.serve("web", ROUTES, tls=["tls"], annotations=office)
        assert await world.serve("web", ROUTES + more, tls=["tls"], annotations=office | given) == 0
        world.kube.apply(pair(version=2).secret())
        names = await roll_nodes(world)
        assert sorted(row["name"] for row in world.rows("member")) == names
        assert world.certificates() == [pair(version=2).chain] and len(world.rows("secret")) == 1
        assert world.visit("/admin", port=443) == "shop" and warned(world, "Until then")
        assert world.listener(443)["allowed_cidrs"] == ["192.0.2.0/24"]


@pytest.mark.parametrize(
    ("given", "more"),
    [(GUARDS[0], [("/new", "new")]), ({}, [(f"/{n}", "new") for n in range(501)])],
    ids=["auth", "too many paths"],
)
async def test_routes_that_stay_follow_their_services_and_so_does_the_group(given, more):
    async with IngressWorld(services="shop admin new", conf="manage-security-groups=true") as world:
        await world.serve("web", [*ROUTES, ("/admin", "admin")])
        await world.serve("web", ROUTES + more, annotations=given)
        for name in ("shop", "admin"):
            world.kube.delete("Service", f"default/{name}")
        world.kube.apply(node_port_service("shop"))
        await world.wait(130)
        moved = {world.service("shop")["spec"]["ports"][0]["nodePort"]}
        assert {row["protocol_port"] for row in world.rows("member")} == moved
        assert {row["port_range_min"] for row in world.rows("security_group_rule")} - {None} == moved
        assert world.visit("/admin") == 503


@pytest.mark.parametrize("text", ["yes", "ture"])
async def test_a_public_ingress_that_may_be_asking_to_be_internal_gains_no_route(text):
    async with IngressWorld(services="shop admin") as world:
        await world.serve("web", ROUTES, annotations=PUBLIC)
        await world.serve("web", [*ROUTES, ("/admin", "admin")], annotations={PREFIX + "internal": text})
        assert world.visit("/admin") == "shop" and warned(world, "CannotProtect")
        assert world.address() == world.one("floatingip")["floating_ip_address"]


@pytest.mark.parametrize(
    ("given", "write"),
    [
        ({}, ("DELETE", "network", "/floatingips")),
        (PUBLIC | {PREFIX + "whitelist-source-range": "192.0.2.0/24"}, ("PUT", LB, "/listeners")),
    ],
    ids=["internal", "ranges"],
)
async def test_a_route_that_comes_with_a_protection_waits_for_it(given, write):
    async with IngressWorld(services="shop admin") as world:
        await world.serve("web", ROUTES, annotations=PUBLIC)
        world.cloud.inject(faults.error(400, "No"), *write, times=6)
        seen = world.record(
            lambda: (
                world.visit("/admin"),
                bool(world.rows("floatingip")) and not world.listener(80)["allowed_cidrs"],
            )
        )
        world.kube.apply(ingress("web", [*ROUTES, ("/admin", "admin")], annotations=given))
        await world.until(lambda: world.visit("/admin") == "admin")
        assert ("admin", True) not in seen


async def test_members_follow_while_the_nodes_subnet_cannot_be_read():
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES)
        world.cloud.inject(faults.error(404, "No"), "GET", "network", "/subnets/", times=1000)
        await world.wait(130)
        names = await roll_nodes(world)
        assert sorted(row["name"] for row in world.rows("member")) == names and warned(world, "NotFound")


async def test_port_80_stays_closed_if_http_is_not_allowed():
    async with IngressWorld(services="shop") as world:
        world.kube.apply(pair().secret())
        given = {"kubernetes.io/ingress.allow-http": "false"}
        await world.serve("web", ROUTES, tls=[("tls", ["shop.example"])], annotations=given)
        assert (world.visit("/"), world.visit("/", port=443)) == (None, "shop")


async def test_ranges_that_are_given_up_for_a_guard_that_cannot_be_had_stay():
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES, annotations={PREFIX + "whitelist-source-range": "192.0.2.0/24"})
        assert await world.serve("web", ROUTES, annotations=GUARDS[0]) == 0
        await world.serve(
            "web", ROUTES, annotations=GUARDS[0] | {PREFIX + "whitelist-source-range": "192.0.2.0/25"}
        )
        assert world.listener(80)["allowed_cidrs"] == ["192.0.2.0/25"]


@pytest.mark.parametrize(("text", "allowed"), [("10.0.0.0/8", ["10.0.0.0/8"]), ("0.0.0.0/0,::/0", [])])
async def test_the_source_ranges_of_ingress_nginx_are_enforced(text, allowed):
    async with IngressWorld(services="shop") as world:
        cors = {NGINX + "configuration-snippet": "add_header Access-Control-Allow-Headers Authorization;"}
        await world.serve("web", ROUTES, annotations={NGINX + "whitelist-source-range": text, **cors})
        assert (world.listener(80)["allowed_cidrs"] or []) == allowed and world.warnings("web") == []


async def test_the_source_ranges_of_openshift_are_enforced():
    async with IngressWorld(services="shop") as world:
        given = {"haproxy.router.openshift.io/ip_whitelist": "10.0.0.0/8 192.0.2.1"}
        await world.serve("web", ROUTES, annotations=given)
        assert world.listener(80)["allowed_cidrs"] == ["10.0.0.0/8", "192.0.2.1/32"]


@pytest.mark.parametrize(
    ("years", "words"), [((2020, 2021), "expired at 2021"), ((2100, 2101), "not valid before")]
)
async def test_a_certificate_that_clients_would_refuse_does_not_replace_the_one_that_serves(years, words):
    async with IngressWorld(services="shop") as world:
        world.kube.apply(pair().secret())
        await world.serve("web", ROUTES, tls=["tls"])
        key, validity = pair(version=2).key, [datetime.datetime(year, 1, 1) for year in years]
        await world.apply(Pair(key, (sign(key, "CN=shop.example", validity=validity),)).secret())
        assert world.certificates() == [pair().chain] and warned(world, words)


async def test_a_certificate_for_another_site_does_not_replace_the_one_that_serves():
    async with IngressWorld(services="shop") as world:
        world.kube.apply(pair("placeholder").secret())
        await world.serve("web", ROUTES, tls=[("tls", ["www.shop.example"])])
        assert world.certificates() == [pair("placeholder").chain] and world.warnings("web") == []
        await world.apply(pair("*.shop.example").secret())
        await world.apply(pair("other.example").secret())
        assert world.certificates() == [pair("*.shop.example").chain] and warned(world, "for other.example")


async def test_a_placeholder_certificate_can_be_renewed():
    async with IngressWorld(services="shop") as world:
        world.kube.apply(pair("placeholder").secret())
        await world.serve("web", ROUTES, tls=[("tls", ["www.shop.example"])])
        await world.apply(pair("placeholder", version=2).secret())
        assert world.certificates() == [pair("placeholder", version=2).chain]


async def test_a_load_balancer_in_error_is_not_replaced_while_its_certificate_has_no_secret():
    async with IngressWorld(services="shop") as world:
        world.kube.apply(pair().secret())
        await world.serve("web", ROUTES, tls=["tls"], annotations={"moorage/replace-on-error": "true"})
        world.kube.delete("Secret", "default/tls")
        await world.wait(5)
        world.cloud.force("loadbalancer", id := world.one("loadbalancer")["id"], "ERROR")
        await world.wait(130)
        assert world.one("loadbalancer")["id"] == id and warned(world, "InError")
        world.kube.apply(pair().secret())
        await world.wait(130)
        assert world.one("loadbalancer")["id"] != id and world.visit("/", port=443) == "shop"


async def test_an_address_that_was_kept_for_another_namespace_is_not_taken():
    async with IngressWorld(services="shop") as world:
        kept = world.project.create(
            "floatingip",
            floating_network_id=world.project.external_network_id,
            description="Floating IP for Kubernetes ingress web in namespace a from cluster kubernetes (kept)",
        )
        await world.serve(
            "web", ROUTES, annotations=PUBLIC | {PREFIX + "floatingip": kept["floating_ip_address"]}
        )
        assert kept["port_id"] is None and warned(world, "another namespace")


async def test_one_empty_list_of_listeners_does_not_cost_a_listener_its_secret():
    async with IngressWorld(services="shop") as world:
        world.kube.apply(pair().secret())
        await world.serve("web", ROUTES, tls=["tls"])
        world.cloud.inject(faults.error(400, "No"), "PUT", LB, "/listeners/", times=None)
        empty = world.cloud.inject(
            faults.reply(200, {"listeners": []}),
            "GET",
            LB,
            "/listeners$",
            when=lambda call: "loadbalancer_id" not in call.query and len(world.rows("secret")) == 2,
        )
        world.kube.apply(pair(version=2).secret())
        await world.wait(30)
        assert empty.hits and world.certificates() == [pair().chain] and not world.cloud.calls("DELETE")


async def test_one_empty_list_of_policies_does_not_have_a_route_made_again():
    async with IngressWorld(services="shop admin") as world:
        await world.serve("web", [*ROUTES, ("/admin", "admin")])
        await world.crash()
        world.cloud.forget()
        empty = world.cloud.inject(faults.reply(200, {"l7policies": []}), "GET", LB, "/l7policies$")
        world.start()
        await world.wait(130)
        assert empty.hits and world.cloud.writes() == []
