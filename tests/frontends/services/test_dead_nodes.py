"""Requests go only to Nodes that can answer them, and one bad moment does not empty a pool."""

import pytest

from tests.fakes.kube import node
from tests.harness.services import MONITORS, OVN, noted, serve, served_by, written
from tests.harness.world import World


@pytest.mark.parametrize(("profile", "conf", "probe"), [("amphora", "", "HTTP"), ("ovn", OVN, "TCP")])
async def test_local_gets_a_monitor_unless_the_service_turns_it_off(profile, conf, probe):
    async with World(profile, conf=conf) as world:
        await serve(world, externalTrafficPolicy="Local")
        assert world.one("healthmonitor")["type"] == probe
        world.annotate("web", noted(enable_health_monitor="false"))
        await world.settle()
        assert world.rows("healthmonitor") == []


@pytest.mark.parametrize(
    "taint", ["node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown"]
)
async def test_a_node_that_is_known_to_be_dead_is_no_member(taint):
    async with World() as world:
        await serve(world)
        world.kube.patch("Node", "node-1", {"spec": {"taints": [{"key": taint, "effect": "NoExecute"}]}})
        await world.wait(10)
        assert served_by(world) == {80: ["node-2", "node-3"]}


@pytest.mark.parametrize(("conf", "silent", "members"), [("", 1, 2), ("", 2, 3), (MONITORS, 1, 3)])
async def test_silent_nodes_leave_a_pool_without_a_monitor_unless_they_are_the_majority(
    conf, silent, members
):
    async with World(conf=conf) as world:
        await serve(world)
        for row in world.rows("member")[:silent]:
            world.kube.apply(node(row["name"], row["address"], ready="Unknown"))
        await world.wait(10)
        assert len(world.rows("member")) == members


async def test_a_silent_node_leaves_an_ovn_pool_whose_monitor_may_never_probe_it():
    async with World("ovn", conf=OVN + MONITORS) as world:
        await serve(world)
        row = world.rows("member")[0]
        world.kube.apply(node(row["name"], row["address"], ready="Unknown"))
        await world.wait(10)
        assert len(world.rows("member")) == 2 and len(world.rows("healthmonitor")) == 1


@pytest.mark.parametrize("wholly", [True, False])
async def test_nodes_that_vanish_together_or_lose_their_addresses_are_given_a_second_look(wholly):
    async with World(nodes=32) as world:
        await serve(world)
        vanishing = [(row["name"], row["address"]) for row in world.rows("member")[1:]]
        world.cloud.forget()
        for name, _ in vanishing:
            if wholly:
                world.kube.delete("Node", name)
            else:
                world.kube.apply(node(name))
        await world.wait(1)
        for each in vanishing:
            world.kube.apply(node(*each))
        await world.wait(60)
        assert written(world) == []
        for name, _ in vanishing:
            world.kube.delete("Node", name)
        await world.wait(25)
        assert len(world.rows("member")) == 1


async def test_a_node_with_two_interfaces_is_reached_on_the_members_subnet():
    async with World(nodes=0) as world:
        world.project.add_network("second", "172.20.0.0/24")
        (subnet,) = world.project.rows("subnet", cidr="172.20.0.0/24")
        both = node("both", "10.0.0.50")
        both["status"]["addresses"].append({"type": "InternalIP", "address": "172.20.0.50"})
        world.kube.apply(both)
        await serve(world, annotations=noted(member_subnet_id=subnet["id"]))
        assert (world.one("member")["address"], world.one("member")["subnet_id"]) == (
            "172.20.0.50",
            subnet["id"],
        )
