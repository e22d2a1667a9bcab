"""The proxy's objects in Kubernetes."""

import pytest

from tests.fakes.cloud import faults
from tests.harness.gateway.manifests import gateway, listener, parameters, route, rule, setting_header
from tests.harness.gateway.world import GatewayWorld

FILTERED = route("r", rule("/x", "a", **setting_header()))


def deployment(world):
    [found] = world.kube.list("Deployment")
    return found


def key_of(found):
    return f"default/{found['metadata']['name']}"


async def test_its_objects_belong_to_the_gateway_and_follow_its_infrastructure_and_class():
    async with GatewayWorld(
        parameters={"proxy-image": "mirror.example/haproxy:3", "proxy-replicas": "3"}
    ) as world:
        infrastructure = {"labels": {"team": "a", "moorage/proxy": "theirs"}, "annotations": {"note": "b"}}
        await world.apply(gateway(infrastructure=infrastructure))
        spec, uid = deployment(world)["spec"], world.kube.get("Gateway", "default/web")["metadata"]["uid"]
        assert (spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]) == (
            3,
            "mirror.example/haproxy:3",
        )
        for each in (*world.proxy_objects(), spec["template"]):
            labels = each["metadata"]["labels"]
            assert (labels["team"], labels["gateway.networking.k8s.io/gateway-name"]) == ("a", "web")
            assert (labels["moorage/proxy"], each["metadata"]["annotations"]["note"]) == (
                key_of(deployment(world))[8:],
                "b",
            )
        assert [each["metadata"]["ownerReferences"][0]["uid"] for each in world.proxy_objects()] == [uid] * 4

        await world.apply(gateway(), parameters())
        assert deployment(world)["spec"]["replicas"] == 2
        assert not any("team" in each["metadata"]["labels"] for each in world.proxy_objects())


async def test_a_gateway_with_the_longest_name_has_valid_names_and_labels():
    async with GatewayWorld() as world:
        name = ".".join(["a" * 31] * 8)[:253]
        await world.apply(gateway(key=name))
        assert world.says("Programmed", f"default/{name}") == "True Programmed"
        for each in (found["metadata"] for found in world.proxy_objects()):
            assert max(map(len, (each["name"], *each["labels"].values()))) <= 63 and "." not in each["name"]


async def test_what_is_deleted_or_edited_is_put_back():
    async with GatewayWorld() as world:
        await world.apply(gateway(), FILTERED)
        world.kube.patch("Deployment", key_of(deployment(world)), {"spec": {"replicas": 0}})
        await world.settle()
        assert deployment(world)["spec"]["replicas"] == 2
        for each in world.proxy_objects():
            await world.delete(each["kind"], key_of(each))
        assert (len(world.proxy_objects()), world.visit("/x")) == (4, "proxy")
        [port] = world.kube.get("Service", key_of(deployment(world)))["spec"]["ports"]
        assert {each["protocol_port"] for each in world.rows("member")} == {port["nodePort"]}


async def test_a_stuck_rollout_is_reported_and_holds_back_no_native_route():
    async with GatewayWorld() as world:
        await world.apply(gateway(), FILTERED)
        [serving] = (each for each in world.proxy_objects() if each["kind"] == "ConfigMap")
        world.deployments.stuck = True
        for number in range(8):
            await world.apply(route("native", rule(f"/{number}", "b")))
        assert (world.visit("/7"), world.says("Programmed")) == ("b", "False NoResources")
        assert "ProxyUnavailable: The Deployment default/proxy-web-" in world.warnings("web")[-1]
        assert serving in world.proxy_objects() and len(world.proxy_objects()) == 3 + 5

        world.deployments.stuck = False
        world.deployments.finish()
        await world.settle()
        assert (world.says("Programmed"), len(world.proxy_objects())) == ("True Programmed", 4)


async def test_a_refusal_to_make_it_is_told_and_nothing_is_made_in_the_cloud():
    async with GatewayWorld() as world:
        world.rules |= {"configmaps": {"list", "watch"}}
        await world.apply(gateway())
        assert "cannot patch" in world.conditions()["Programmed"]["message"] and world.leftovers() == []


async def test_it_follows_a_route_while_the_cloud_is_down():
    async with GatewayWorld() as world:
        await world.apply(gateway())
        world.cloud.inject(faults.error(503), times=10**6)
        world.kube.apply(FILTERED)
        await world.wait(5)
        assert "X-Set" in world.proxy_configuration()
        await world.wait(200)
        assert (world.says("Programmed"), world.says("Accepted", "default/r", "HTTPRoute")) == (
            "True Programmed",
            "True Accepted",
        )


async def test_it_goes_only_after_the_load_balancer_has_stopped_using_it():
    async with GatewayWorld() as world:
        await world.apply(gateway(), route("r", rule("/", "a", method="GET"), rule("/", "a")))
        seen = world.record(lambda: (world.visit(), bool(world.kube.list("Deployment"))))
        await world.apply(parameters({"proxy": "false"}))
        assert (seen, world.proxy_objects()) == ([("proxy", True), ("a", True)], [])

        await world.apply(parameters())
        await world.apply(gateway(listener("TCP", 5000)))
        assert world.proxy_objects() == []


@pytest.mark.parametrize("place", ["metadata", "infrastructure"])
async def test_a_paused_gateway_changes_neither_its_proxy_nor_the_cloud(place):
    paused = {"annotations": {"moorage/paused": "true"}}
    async with GatewayWorld() as world:
        await world.apply(gateway())
        before = world.proxy_objects()
        await world.apply(gateway(**paused) if place == "metadata" else gateway(infrastructure=paused))
        assert (await world.apply(FILTERED, route("native", rule("/", "b"))), world.proxy_objects()) == (
            0,
            before,
        )
        assert "is paused" in world.conditions("default/r", "HTTPRoute")["Accepted"]["message"]
        await world.apply(
            gateway(
                infrastructure={"annotations": {"moorage/paused": "false"}},
                annotations={"moorage/paused": "false"},
            )
        )
        assert world.visit() == "b" and "X-Set" in world.proxy_configuration()
