"""Pools of a large cluster have only some of its Nodes."""

from collections import Counter

import pytest

from moorage.clients.kube.objects import ZONE
from tests.fakes.kube import service
from tests.harness.services import GROUPS, MONITORS, OVN, edit, serve, served_by, warned
from tests.harness.world import World

MAX_MEMBERS = "moorage/max-members"


def members(world):
    return set(served_by(world)[80])


async def test_a_node_that_joins_a_full_pool_or_leaves_from_outside_it_costs_no_write():
    async with World(conf=MONITORS, nodes=40) as world:
        await serve(world, ports=[80, 443])
        assert len(members(world)) == 32
        world.cloud.forget()
        world.add_node()
        world.kube.delete("Node", min({f"node-{number}" for number in range(1, 41)} - members(world)))
        await world.wait(70)
        await world.restart()
        await world.wait(70)
        assert world.cloud.writes() == []


async def test_a_member_that_leaves_is_replaced_by_the_newest_node_in_one_cycle():
    async with World(conf=MONITORS, nodes=40) as world:
        await serve(world)
        before, new = members(world), world.add_node()
        world.cloud.forget()
        world.kube.delete("Node", min(before))
        await world.settle()
        assert members(world) == before - {min(before)} | {new} and world.cloud.cycle_count() == 1


async def test_a_lower_limit_removes_no_member_and_a_higher_one_adds_some():
    async with World(conf="[Moorage]\nmax-members=0\n", nodes=40) as world:
        await serve(world)
        world.cloud.forget()
        world.conf = ""
        await world.restart()
        world.add_node()
        await world.wait(70)
        assert len(members(world)) == 40 and world.cloud.writes() == []
        world.annotate("web", {MAX_MEMBERS: "0"})
        await world.settle()
        assert len(members(world)) == 41


@pytest.mark.parametrize(
    ("profile", "conf", "policy"), [("amphora", MONITORS, "Local"), ("ovn", OVN, "Cluster")]
)
async def test_local_and_ovn_have_every_node(profile, conf, policy):
    async with World(profile, conf=conf, nodes=5) as world:
        await serve(world, annotations={MAX_MEMBERS: "2"}, externalTrafficPolicy=policy)
        assert len(members(world)) == 5


async def test_a_service_that_becomes_local_gets_every_node():
    async with World(nodes=5) as world:
        await serve(world, annotations={MAX_MEMBERS: "2"})
        assert len(members(world)) == 2
        edit(world, externalTrafficPolicy="Local")
        await world.settle()
        assert len(members(world)) == 5


async def test_a_zone_that_fails_is_replaced_and_gets_its_share_when_it_is_back():
    async with World(conf=MONITORS, nodes=0) as world:
        zones = {world.add_node(labels={ZONE: zone}): zone for zone in "abc" * 6}
        await serve(world, annotations={MAX_MEMBERS: "6"})
        for ready, expected in (("Unknown", "bbbccc"), ("True", "aabbcc")):
            for name in (name for name, zone in zones.items() if zone == "a"):
                world.kube.patch(
                    "Node", name, {"status": {"conditions": [{"type": "Ready", "status": ready}]}}
                )
            await world.settle()
            assert Counter(map(zones.get, members(world))) == Counter(expected)


async def test_every_node_admits_the_load_balancer_before_it_is_needed_as_a_member():
    async with World(conf=GROUPS, nodes=5) as world:
        await serve(world, annotations={MAX_MEMBERS: "2"})
        (group,) = (row["id"] for row in world.rows("security_group") if row["name"].startswith("lb-sg"))
        assert sum(group in row["security_groups"] for row in world.rows("port")) == 5


@pytest.mark.parametrize("value", ["many", "-1", "1.5"])
async def test_a_limit_that_is_no_count_is_named_and_the_setting_holds(value):
    async with World(nodes=5) as world:
        await serve(world, annotations={MAX_MEMBERS: "2"})
        world.annotate("web", {MAX_MEMBERS: value})
        await world.settle()
        assert warned(world, MAX_MEMBERS) and len(members(world)) == 5


async def test_services_do_not_all_take_the_same_nodes():
    async with World(nodes=10) as world:
        for number in range(20):
            world.kube.apply(service(f"web-{number}", annotations={MAX_MEMBERS: "3"}))
        await world.settle()
        assert len({row["name"] for row in world.rows("member")}) == 10
