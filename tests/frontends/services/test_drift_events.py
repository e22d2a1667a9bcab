"""A repair is announced as one, and a write that was asked for never is."""

import pytest

from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.services import GROUPS, LB, MONITORS, OVN, edit, ready, serve, written
from tests.harness.world import World


def repairs(world):
    return [each for each in world.warnings("web") if each.startswith("DriftRepaired")]


async def test_a_pool_that_goes_just_before_a_node_joins_is_announced():
    async with World(conf=MONITORS + GROUPS) as world:
        await serve(world, ports=[80, 443])
        world.project.delete("pool", world.rows("pool")[0]["id"])
        world.add_node()
        await world.wait(80)
        assert len(world.rows("member")) == 8
        (event,) = repairs(world)
        assert "Had to create pool" in event


async def test_a_pool_that_goes_before_the_last_batch_is_seen_to_end_is_announced():
    async with World(conf=MONITORS) as world:
        await serve(world, ports=[80, 443])
        world.add_node()
        await world.until(lambda: sum(each.endswith("/members") for each in written(world)) == 2)
        world.cloud.settle()
        world.project.delete("pool", world.rows("pool")[0]["id"])
        await world.wait(80)
        assert len(world.rows("member")) == 8
        (event,) = repairs(world)
        assert "Had to create pool" in event


async def test_a_member_that_is_deleted_after_a_node_has_joined_is_announced():
    async with World() as world:
        await serve(world)
        world.add_node()
        await world.settle()
        path = f"/lbaas/pools/{world.one('pool')['id']}/members/{world.rows('member')[0]['id']}"
        world.project.call("DELETE", LB, path)
        await world.wait(80)
        (event,) = repairs(world)
        assert "Had to set the members" in event


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize(
    ("profile", "conf"),
    [("amphora", ""), ("ovn", OVN), ("amphora", "provider-requires-serial-api-calls=true\n")],
)
async def test_a_node_that_comes_and_goes_at_once_is_no_drift(profile, conf, lost):
    async with World(profile, conf=conf + GROUPS) as world:
        await serve(world)
        world.cloud.cycle = 20
        if lost:
            for method in ("PUT", "POST"):
                world.cloud.inject(faults.error(500, after=True), method, LB)
        name = world.add_node()
        await world.until(lambda: len(world.rows("member")) > 3)
        world.kube.delete("Node", name)
        await world.settle(quiet=60)
        assert len(world.rows("member")) == 3 and repairs(world) == []


async def test_an_edit_that_is_taken_back_after_a_lost_reply_is_no_drift():
    async with World() as world:
        await serve(world)
        world.cloud.inject(faults.error(500, after=True), "PUT", LB)
        edit(world, sessionAffinity="ClientIP")
        await world.until(lambda: world.one("pool")["session_persistence"])
        edit(world, sessionAffinity="None")
        await world.settle(quiet=60)
        assert not world.one("pool")["session_persistence"] and repairs(world) == []


async def test_an_edit_that_comes_with_a_node_is_no_drift():
    async with World(conf=MONITORS + GROUPS) as world:
        await serve(world)
        world.add_node()
        world.kube.apply(service("web", [80, 443]))
        await ready(world)
        await world.settle()
        assert len(world.rows("member")) == 8 and repairs(world) == []


async def test_what_our_own_batch_left_in_error_is_no_drift():
    async with World() as world:
        await serve(world)
        world.cloud.fail("batch_update_members")
        world.add_node()
        await world.settle(quiet=60)
        assert [row["provisioning_status"] for row in world.rows("member")] == ["ACTIVE"] * 4
        assert len(written(world)) > 4 and repairs(world) == []
