"""A Service from creation to deletion, with what each stage may cost."""

import pytest

from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.services import GROUPS, MONITORS, OVN, serve
from tests.harness.world import World

PORTS = [80, 443, (53, "UDP")]


async def test_three_ports_with_monitors_on_ten_nodes_take_one_cycle():
    async with World(conf=MONITORS, nodes=10) as world:
        world.kube.apply(service("web", PORTS))
        address = await world.until(lambda: world.address("web"))
        await world.settle()
        assert world.cloud.cycle_count() == 1
        assert [call.path for call in world.cloud.writes()] == [
            "/ports",
            "/lbaas/loadbalancers",
            f"/ports/{world.one('loadbalancer')['vip_port_id']}",
            "/floatingips",
        ]
        assert world.one("floatingip")["floating_ip_address"] == address
        assert world.one("floatingip")["port_id"] == world.one("loadbalancer")["vip_port_id"]
        assert len(world.rows("member")) == 30
        assert sorted(row["type"] for row in world.rows("healthmonitor")) == ["TCP", "TCP", "UDP-CONNECT"]
        reasons = [event["reason"] for event in world.kube.events("default/web")]
        assert reasons == ["EnsuringLoadBalancer", "EnsuredLoadBalancer"]


@pytest.mark.parametrize("profile", ["amphora", "gateway", "octavia14", "old", "oldest", "ovn"])
async def test_restarts_and_resyncs_write_nothing(profile):
    provider = OVN if profile == "ovn" else ""
    async with World(profile, conf=MONITORS + provider + GROUPS) as world:
        ranges = [] if profile == "oldest" else ["192.0.2.0/24"]  # it could not enforce them
        world.kube.apply(service("web", [*PORTS, 8080], loadBalancerSourceRanges=ranges))
        await world.settle()
        assert world.address("web")
        world.cloud.forget()
        written = len(world.kube.writes())
        await world.wait(200)
        await world.restart()
        await world.wait(200)
        assert world.cloud.writes() == []
        assert [call for call in world.kube.writes()[written:] if call.resource != "events"] == []

        world.kube.delete("Service", "default/web")
        await world.until(lambda: not world.service("web"))
        assert world.leftovers() == []


async def test_a_node_that_joins_costs_one_batch_for_each_pool():
    async with World(conf=MONITORS, nodes=30) as world:
        world.kube.apply(service("web", PORTS))
        await world.settle()
        world.cloud.forget()
        world.add_node()
        await world.settle()
        pools = sorted(f"/lbaas/pools/{row['id']}/members" for row in world.rows("pool"))
        assert sorted(call.path for call in world.cloud.writes()) == pools
        assert len(world.rows("member")) == 3 * 31


@pytest.mark.parametrize("how", ["deleted", "ClusterIP", "finalizer removed by force"])
async def test_nothing_is_left_of_a_service_that_no_longer_wants_it(how):
    async with World(conf=MONITORS) as world:
        world.kube.apply(service("web", PORTS))
        await world.settle()
        assert world.leftovers()
        if how == "ClusterIP":
            world.kube.patch("Service", "default/web", {"spec": {"type": "ClusterIP"}})
        else:
            if how != "deleted":
                world.kube.patch("Service", "default/web", {"metadata": {"finalizers": None}})
            world.kube.delete("Service", "default/web")
        await world.settle()
        assert world.leftovers() == []
        if how == "ClusterIP":
            meta = world.service("web")["metadata"]
            assert not meta.get("finalizers") and not meta.get("annotations") and not world.address("web")
        else:
            assert world.service("web") is None


async def test_a_deleted_pool_comes_back_unasked():
    async with World(conf=MONITORS) as world:
        world.kube.apply(service("web", [80]))
        await world.settle()
        world.project.delete("pool", world.one("pool")["id"])
        await world.wait(80)
        assert world.one("listener")["default_pool_id"] == world.one("pool")["id"]
        assert (len(world.rows("member")), len(world.rows("healthmonitor"))) == (3, 1)
        assert any(each.startswith("DriftRepaired") for each in world.warnings("web"))


async def test_the_vip_port_names_its_load_balancer_so_that_no_server_gets_it_and_serves_a_successor():
    async with World() as world:
        await serve(world)
        first = world.one("loadbalancer")
        port = world.cloud.row("port", first["vip_port_id"])
        assert port["device_id"] == f"lb-{first['id']}"
        world.project.delete("loadbalancer", first["id"])
        await world.wait(100)
        second = world.one("loadbalancer")
        assert (second["vip_port_id"], port["device_id"]) == (port["id"], f"lb-{second['id']}")


async def test_a_service_serves_where_the_policy_forbids_a_ports_device():
    async with World() as world:
        world.cloud.inject(
            faults.error(403, "Policy", type="PolicyNotAuthorized"), "PUT", "network", "/ports/", times=None
        )
        assert await serve(world)
