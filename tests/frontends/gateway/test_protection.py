"""Who can reach a Gateway. Doubt never opens it, and never closes what serves."""

import pytest

from tests.harness.gateway.manifests import gateway, grant, listener, route, rule, setting_header
from tests.harness.gateway.world import GatewayWorld

INTERNAL, RANGES = "moorage/internal", "moorage/source-ranges"
DOUBTFUL = [
    {INTERNAL: "ture"},
    {"moorage/internal-lb": "true"},
    {"service.beta.kubernetes.io/openstack-internal-load-balancer": "true"},
    {"service.beta.kubernetes.io/aws-load-balancer-scheme": "internal"},
    {RANGES: "192.0.2.0/33"},
    {"moorage/allowed-cidrs": "192.0.2.0/24"},
    {"nginx.ingress.kubernetes.io/whitelist-source-range": "192.0.2.0/24"},
]


@pytest.mark.parametrize(
    ("of_class", "front"),
    [
        ({"internal": "True\n"}, gateway()),
        ({"internal": "true"}, gateway(annotations={INTERNAL: "false"})),
        ({"internal": "false"}, gateway(annotations={INTERNAL: "true"})),
        ({}, gateway(infrastructure={"annotations": {INTERNAL: "yes"}})),
    ],
)
async def test_either_the_class_or_the_gateway_makes_it_internal(of_class, front):
    async with GatewayWorld(parameters=of_class) as world:
        await world.apply(front)
        assert (world.address(), world.rows("floatingip")) == (world.one("loadbalancer")["vip_address"], [])


async def test_a_gateway_can_narrow_the_source_ranges_of_its_class_and_not_widen_them():
    async with GatewayWorld(parameters={"source-ranges": "192.0.2.0/24,\n198.51.100.0/24"}) as world:
        await world.apply(gateway())
        assert world.listener(80)["allowed_cidrs"] == ["192.0.2.0/24", "198.51.100.0/24"]
        await world.apply(gateway(annotations={RANGES: "192.0.2.0/25"}))
        await world.apply(gateway(annotations={RANGES: "0.0.0.0/0"}))
        assert world.listener(80)["allowed_cidrs"] == ["192.0.2.0/25"]
        assert "lets in more than the class's" in world.conditions()["Accepted"]["message"]


@pytest.mark.parametrize("annotations", DOUBTFUL, ids=lambda each: next(iter(each)))
async def test_a_new_gateway_whose_protection_is_in_doubt_gets_nothing(annotations):
    async with GatewayWorld() as world:
        await world.apply(gateway(annotations=annotations))
        assert world.leftovers() == world.proxy_objects() == []
        assert next(iter(annotations)) in world.conditions()["Accepted"]["message"]


@pytest.mark.parametrize(
    "data",
    [{"source-ranges": " "}, {"timeout-member-data": "5m"}, {"ip-families": "both"}, {"internl": "true"}],
)
async def test_a_slip_in_a_parameter_makes_the_class_invalid(data):
    async with GatewayWorld(parameters=data) as world:
        await world.apply(gateway())
        assert next(iter(data)) in world.conditions("openstack", "GatewayClass")["Accepted"]["message"]
        assert (world.says("Accepted"), world.leftovers()) == ("False InvalidParameters", [])


async def test_a_grant_is_revoked_while_the_proxy_cannot_roll_out():
    async with GatewayWorld(services="a other/c") as world:
        far = route("far", rule("/far", "other/c"), rule("/filtered", "other/c", **setting_header()))
        await world.apply(gateway(), route("r", rule("/", "a")), far, grant("other"))
        world.deployments.stuck = True
        await world.delete("ReferenceGrant", "other/grant")
        assert [world.visit(each) for each in ("/", "/far", "/filtered")] == ["a", 503, 503]


async def test_an_address_that_the_class_keeps_outlives_both():
    async with GatewayWorld(parameters={"keep-floatingip": "true"}) as world:
        await world.apply(gateway())
        await world.delete("ConfigMap", "default/openstack")
        await world.delete("Gateway", "default/web")
        assert [kind for kind, _ in world.leftovers()] == ["floatingip"]


async def test_a_cloud_whose_default_is_ovn_gives_a_gateway_an_amphora():
    async with GatewayWorld(conf="lb-provider=ovn\nlb-method=SOURCE_IP_PORT") as world:
        await world.apply(gateway(listener("TCP")))
        assert (world.one("loadbalancer")["provider"], world.says("Programmed")) == (
            "amphora",
            "True Programmed",
        )
