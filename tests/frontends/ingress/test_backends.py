"""How an Ingress's backends are reached: their protocol, their family, and Pods in place of Nodes."""

import pytest

from tests.fakes.kube import service
from tests.harness.ingress.manifests import PREFIX, PUBLIC, ingress_class, node_port_service
from tests.harness.ingress.teams import TeamsWorld
from tests.harness.ingress.world import IngressWorld
from tests.harness.pods import INGRESS_GATE, PODS, Workloads
from tests.harness.services import GROUPS, warned

ROUTES = [("/", "shop")]


def speaking(protocol):
    return node_port_service("shop", [{"name": "tcp-80", "port": 80, "appProtocol": protocol}])


def headless(**fields):
    return service(
        "shop", [{"port": 80, "targetPort": "http"}], type="ClusterIP", selector={"app": "shop"}, **fields
    )


@pytest.mark.parametrize(
    ("protocol", "offered"),
    [("HTTPS", ["h2", "http/1.1"]), ("grpcs", ["h2"]), ("kubernetes.io/wss", ["http/1.1"])],
)
async def test_a_pool_follows_the_app_protocol_there_and_back(protocol, offered):
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES)
        assert await world.apply(speaking(protocol)) == 1
        assert (world.one("pool")["tls_enabled"], world.one("pool")["alpn_protocols"]) == (True, offered)
        assert await world.apply(speaking("http")) == 1 and not world.one("pool")["tls_enabled"]


@pytest.mark.parametrize("profile", ["amphora", "old"])
async def test_a_pool_with_tls_is_made_with_its_load_balancer(profile):
    async with IngressWorld(profile=profile) as world:
        await world.apply(speaking("https"))
        await world.serve("web", ROUTES)
        assert world.one("pool")["tls_enabled"]
        assert [call.status for call in world.cloud.calls() if call.status >= 500] == []


@pytest.mark.parametrize(
    ("profile", "protocol"),
    [("amphora", "kubernetes.io/h2c"), ("amphora", "grpc"), ("old", "grpcs"), ("oldest", "https")],
)
async def test_what_octavia_cannot_speak_is_refused_and_a_pool_that_serves_goes_on(profile, protocol):
    async with IngressWorld(profile, services="shop") as world:
        await world.serve("web", ROUTES)
        assert await world.apply(speaking(protocol)) == 0
        await world.serve("new", ROUTES)
        assert (world.visit("/"), world.visit("/", name="new")) == ("shop", 503)
        assert all(
            warned(world, f"Unsupported: The Service shop:80 has the appProtocol {protocol}", name)
            for name in ("web", "new")
        )


async def test_a_backend_without_a_node_port_gets_its_pods_once_they_are_routed():
    async with IngressWorld(conf=GROUPS) as world:
        workloads = Workloads(world.kube)
        world.kube.apply(headless())
        pod = workloads.start("shop")
        await world.serve("web", ROUTES)
        assert world.visit("/") == 503 and warned(world, "moorage/members: pods")

        workloads.route_pods()
        await world.settle()
        assert (world.one("member")["name"], world.one("member")["protocol_port"]) == (pod, 8080)
        assert world.one("healthmonitor")["type"] == "TCP"
        assert [
            row["port_range_min"] for row in world.rows("security_group_rule") if row["port_range_min"]
        ] == [8080]


async def test_a_class_chooses_pods_and_their_gate_waits_for_every_group():
    async with TeamsWorld() as world:
        workloads = Workloads(world.kube)
        world.kube.apply(ingress_class("direct", annotations=PODS))
        world.kube.apply(
            node_port_service("shop", [{"port": 80, "targetPort": 8080}], selector={"app": "shop"})
        )
        await world.serve("one", ROUTES, class_name="direct")
        await world.serve("two", ROUTES, class_name="direct", annotations={"moorage/paused": "true"})
        pod = workloads.start("shop", gates=[INGRESS_GATE])
        await world.wait(120)
        assert world.visit("/", name="one") == "shop" and not workloads.is_ready(pod)
        world.annotate("two", {"moorage/paused": None}, "Ingress")
        await world.until(lambda: workloads.is_ready(pod))
        assert world.visit("/", name="two") == "shop"


async def test_an_ingress_gets_an_address_of_each_family_and_its_ranges_hold_for_both():
    async with TeamsWorld(services="shop", ipv6=True) as world:
        ranges = {PREFIX + "whitelist-source-range": "2001:db8::/32, 192.0.2.0/24"}
        await world.serve("web", ROUTES, annotations={"moorage/ip-families": "IPv4,IPv6", **PUBLIC, **ranges})
        [second] = world.one("loadbalancer")["additional_vips"]
        assert world.addresses("default/web") == [
            world.one("floatingip")["floating_ip_address"],
            second["ip_address"],
        ]
        assert world.listener(80)["allowed_cidrs"] == [
            "192.0.2.0/24",
            "2001:db8::/32",
        ] and not world.warnings("web")


async def test_a_backend_of_the_other_family_is_reached_at_the_nodes_addresses_of_that():
    async with IngressWorld(conf=GROUPS, ipv6=True) as world:
        world.kube.apply(node_port_service("shop", ipFamilies=["IPv6"]))
        await world.serve("web", ROUTES)
        assert {(":" in row["address"], row["subnet_id"]) for row in world.rows("member")} == {
            (True, world.ipv6_subnet_id)
        }
        assert [row["ethertype"] for row in world.rows("security_group_rule") if row["port_range_min"]] == [
            "IPv6"
        ]
