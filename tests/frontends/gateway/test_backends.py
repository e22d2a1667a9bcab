"""A Gateway's pools: weights, Pods, TCP and UDP."""

import pytest

from tests.harness.gateway.manifests import GATE, gateway, listener, route, rule, setting_header, stream_route
from tests.harness.gateway.world import GatewayWorld
from tests.harness.pods import PODS, Workloads

HTTP = [{"port": 80, "targetPort": "http"}]


def with_pods(world, **counts):
    workloads = Workloads(world.kube)
    for name, count in counts.items():
        world.add_service(name, HTTP, type="ClusterIP", selector={"app": name}, annotations=PODS)
        for _ in range(count):
            workloads.start(name)
    return workloads


def pool(world):
    [found] = [each for each in world.rows("pool") if not each["name"].startswith("proxy")]
    return found


@pytest.mark.parametrize("serial", [False, True])
async def test_each_backend_gets_its_share_however_many_members_it_has(serial):
    async with GatewayWorld(conf=f"provider-requires-serial-api-calls={serial}", nodes=3) as world:
        workloads = with_pods(world, old=5, new=1)
        await world.apply(gateway(), route("r", rule("/", "old*70", "new*20", "a*10", "b*0")))
        assert world.weights(pool(world)) == {"old": 70, "new": 20, "a": 10}
        workloads.start("new")
        await world.apply(route("r", rule("/", "old*200000", "new*700000", "a*50000", "a*50000")))
        assert world.weights(pool(world)) == {"old": 20, "new": 70, "a": 10}


async def test_swapped_weights_take_effect_without_batches():
    async with GatewayWorld(conf="provider-requires-serial-api-calls=true") as world:
        with_pods(world, old=1, new=1)
        await world.apply(gateway(listener("TCP")), stream_route("TCPRoute", "r", "old*3", "new"))
        await world.apply(stream_route("TCPRoute", "r", "old", "new*3"))
        assert world.weights(pool(world)) == {"old": 25, "new": 75}


async def test_a_pod_that_two_services_select_is_one_member():
    async with GatewayWorld() as world:
        with_pods(world, app=2)
        world.add_service("twin", HTTP, type="ClusterIP", selector={"app": "app"}, annotations=PODS)
        await world.apply(gateway(), route("r", rule("/", "app", "twin")))
        assert (len(pool(world).below("member")), world.says("moorage/Ready")) == (2, "True Ready")


async def test_the_gate_of_each_weighted_backend_opens_once_its_pod_is_a_member_and_the_proxy_stays():
    async with GatewayWorld() as world:
        workloads = with_pods(world, old=1, new=1)
        await world.apply(gateway(), route("r", rule("/", "old", "new")))
        rollouts, pod = world.deployments.rollouts, workloads.start("new", gates=[GATE])
        await world.wait(10)
        assert not workloads.is_ready(pod)
        await world.until(lambda: workloads.is_ready(pod))
        assert pod in [each["name"] for each in pool(world).below("member")]
        assert world.deployments.rollouts == rollouts


@pytest.mark.parametrize(("conf", "met"), [("", "proxy"), ("[Moorage]\nopen-pod-ports=true", "app")])
async def test_routed_pods_are_members_unasked_only_if_their_ports_are_opened(conf, met):
    async with GatewayWorld(conf=conf) as world:
        workloads = Workloads(world.kube)
        workloads.route_pods()
        workloads.start("app")
        world.add_service("app", HTTP, type="ClusterIP", selector={"app": "app"})
        await world.apply(gateway(), route("r", rule("/", "app")))
        assert world.visit() == met


async def test_the_pods_ports_stay_open_until_their_last_route_has_gone_to_the_proxy():
    async with GatewayWorld(conf="[Moorage]\nopen-pod-ports=true") as world:
        with_pods(world, app=1)
        await world.apply(gateway(), route("r", rule("/", "app")))
        [group] = [each["id"] for each in world.rows("security_group") if "gateway" in each["name"]]
        seen = world.record(
            lambda: (world.visit(), sum(group in p["security_groups"] for p in world.rows("port")))
        )
        await world.apply(route("r", rule("/", "app", **setting_header())))
        assert seen == [("app", 2), ("proxy", 2), ("proxy", 1), ("proxy", 0)]


async def test_the_proxy_follows_the_pods_of_a_headless_service():
    async with GatewayWorld() as world:
        workloads = Workloads(world.kube)
        world.add_service("app", HTTP, type="ClusterIP", clusterIP="None", selector={"app": "app"})
        first = workloads.start("app")
        await world.apply(gateway(), route("r", rule("/", "app")))
        workloads.start("app", port=9090)
        workloads.remove(first)
        await world.settle()
        servers = [
            line.split()[2]
            for line in world.proxy_configuration().splitlines()
            if line.startswith("    server")
        ]
        assert servers == ["10.244.0.3:9090"]


async def test_tcp_and_udp_share_a_port_and_need_no_proxy():
    async with GatewayWorld(conf="manage-security-groups=true") as world:
        world.add_service("dns", [(80, "UDP")])
        routes = stream_route("TCPRoute", "t", "a"), stream_route("UDPRoute", "u", "dns")
        assert await world.apply(gateway(listener("TCP", 53), listener("UDP", 53)), *routes) == 1
        assert {each["protocol"]: world.weights(each) for each in world.rows("pool")} == {
            "TCP": {"a": 100},
            "UDP": {"dns": 100},
        }
        opened = {each["protocol"] for each in world.rows("security_group_rule") if each["port_range_min"]}
        assert (opened, world.proxy_objects()) == ({"tcp", "udp"}, [])
        assert await world.delete("TCPRoute", "default/t") == 1


async def test_a_port_changes_from_tcp_to_http():
    async with GatewayWorld() as world:
        await world.apply(
            gateway(listener("TCP")), stream_route("TCPRoute", "t", "a"), route("r", rule("/b", "b"))
        )
        await world.apply(gateway())
        assert (world.visit("/"), world.visit("/b"), len(world.rows("pool"))) == ("proxy", "b", 2)


async def test_udp_has_members_of_each_family_or_says_why_not():
    async with GatewayWorld(ipv6=True) as world:
        world.add_service("both", [(80, "UDP")], ipFamilies=["IPv4", "IPv6"])
        world.add_service("four", [(80, "UDP")])
        front = gateway(listener("UDP"), annotations={"moorage/ip-families": "IPv4,IPv6"})
        await world.apply(front, stream_route("UDPRoute", "u", "both", "four"))
        assert [":" in each["value"] for each in world.status_of()["addresses"]] == [False, True]
        assert (
            sorted(":" in each["address"] for each in pool(world).below("member")) == [False] * 4 + [True] * 2
        )
        assert "default/four:80 has no IPv6" in world.warnings("web")[0]


async def test_a_header_rule_is_edited_into_a_path_rule_and_back():
    async with GatewayWorld() as world:
        by_header = route("r", rule("/", "a", headers={"V": "1"}))
        await world.apply(gateway(), by_header)
        assert await world.apply(route("r", rule("/x", "a"))) == 1
        assert await world.apply(by_header) == 1
        assert [world.visit("/", headers={"v": each}) for each in "12"] == ["a", "proxy"]
