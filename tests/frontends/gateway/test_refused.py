"""A live Gateway that is no longer accepted serves on as it last was, and opens nothing."""

import pytest

from moorage.frontends.gateway.settings import LAST_ACCEPTED
from tests.harness.gateway.manifests import gateway, grant, listener, parameters, route, rule
from tests.harness.gateway.world import GatewayWorld
from tests.harness.ingress.manifests import pair
from tests.harness.pods import Workloads

DOUBTFUL = {"moorage/internal": "ture"}


@pytest.mark.parametrize(
    "spoilt",
    [
        gateway(listener(), listener(port=81), annotations=DOUBTFUL),
        gateway(listener(), listener(port=81), tls={"frontend": {"default": {}}}),
        gateway(listener(), listener("TCP")),
        gateway(listener("http")),
        parameters({"internal": "perhaps"}),
    ],
)
async def test_it_takes_no_new_port_or_route_and_follows_nodes_and_grants(spoilt):
    async with GatewayWorld(services="a b other/c") as world:
        routes = route("r", rule("/a", "a")), route("far", rule("/far", "other/c"))
        await world.apply(gateway(), *routes, grant("other"))
        before = world.address(), world.proxy_configuration()
        assert await world.apply(spoilt) + await world.apply(route("new", rule("/b", "b"))) == 0
        assert (world.address(), world.proxy_configuration()) == before
        assert (world.visit("/a"), world.visit(port=81)) == ("a", None)
        assert world.says("Programmed") == "False Invalid"
        assert world.says("Accepted", "default/new", "HTTPRoute") == "False Pending"

        world.add_node()
        await world.delete("ReferenceGrant", "other/grant")
        assert [len(each.below("member")) for each in world.rows("pool")] == [3, 3]
        far = world.kube.get("Service", "other/c")["spec"]["clusterIP"]
        assert world.visit("/far") == "proxy" and far in before[1] and far not in world.proxy_configuration()


async def test_without_its_class_parameters_it_keeps_their_values_and_follows_pods():
    data = {
        "members": "pods",
        "timeout-member-data": "7000",
        "proxy-image": "own/haproxy",
        "proxy-replicas": "3",
    }
    async with GatewayWorld(parameters=data, services="") as world:
        workloads = Workloads(world.kube)
        world.add_service(
            "app", [{"port": 80, "targetPort": "http"}], type="ClusterIP", selector={"app": "app"}
        )
        workloads.start("app")
        await world.apply(gateway(), route("r", rule("/", "app")))
        proxy = world.proxy_objects()
        assert await world.delete("ConfigMap", "default/openstack") == 0
        assert (world.says("Accepted"), world.proxy_objects()) == ("False InvalidParameters", proxy)

        workloads.start("app")
        await world.settle()
        [pool] = (each for each in world.rows("pool") if "app" in each["name"])
        assert (len(pool.below("member")), world.listener(80)["timeout_member_data"]) == (2, 7000)


async def test_it_gives_up_a_certificate_whose_grant_is_revoked():
    async with GatewayWorld(services="a other/c") as world:
        secret = pair().secret()
        secret["metadata"] |= {"namespace": "other", "name": "tls"}
        listeners = listener(), listener("HTTPS", 443, secret="other/tls")
        await world.apply(secret, grant("other", kind="Gateway", to="Secret"), gateway(*listeners))
        await world.apply(gateway(*listeners, annotations=DOUBTFUL))
        assert (world.visit(port=443), len(world.rows("secret"))) == ("proxy", 1)
        await world.delete("ReferenceGrant", "other/grant")
        assert (world.visit(port=443), world.rows("secret"), world.visit()) == (None, [], "proxy")


@pytest.mark.parametrize("record", [None, "{", '{"listeners": 1}'])
async def test_without_its_record_all_stays_as_it_is(record):
    async with GatewayWorld(parameters={"timeout-member-data": "7000"}) as world:
        await world.apply(gateway(), route("r", rule("/a", "a")))
        await world.delete("ConfigMap", "default/openstack")
        proxy = world.proxy_objects()
        world.kube.patch("Gateway", "default/web", {"metadata": {"annotations": {LAST_ACCEPTED: record}}})
        assert await world.apply(route("r", rule("/b", "b"))) == 0
        assert (world.visit("/a"), world.proxy_objects()) == ("a", proxy)
        assert "No change takes effect" in world.conditions("default/r", "HTTPRoute")["Accepted"]["message"]


async def test_listeners_with_which_its_routes_would_not_fit_are_refused():
    hosts = [f"{number}.example" for number in range(16)]
    large = route("r", *(rule(f"/{number}", "a", method="GET") for number in range(16)), hosts=hosts)
    async with GatewayWorld() as world:
        await world.apply(gateway(), large)
        before = world.proxy_configuration()
        assert await world.apply(gateway(*(listener(port=80 + each) for each in range(8)))) == 0
        assert "would pass its limits" in world.conditions()["Accepted"]["message"]
        assert (world.says("Accepted", "default/r", "HTTPRoute"), world.proxy_configuration()) == (
            "True Accepted",
            before,
        )
