"""A cloud that is busy, failing or stuck."""

import itertools

import pytest

from tests.fakes.cloud import faults
from tests.fakes.kube import node, service
from tests.harness.services import (
    LB,
    OVN,
    condition,
    delete,
    edit,
    most_at_once,
    ready,
    reports,
    serve,
    warned,
    written,
)
from tests.harness.world import World

IMMUTABLE = "Load Balancer 1 is immutable and cannot be updated."


@pytest.mark.parametrize("status", [409, 500])
async def test_refused_writes_converge_and_delay_no_other_service(status):
    async with World() as world:
        await serve(world)
        pool = world.one("pool")["id"]
        busy = world.cloud.inject(faults.error(status, IMMUTABLE), "PUT", LB, pool, times=None)
        world.add_node()
        await world.wait(150)
        assert 3 < busy.hits < 25
        world.kube.apply(service("other", [80]))
        await world.until(lambda: world.address("other"), limit=4)
        busy.remove()
        await ready(world)
        assert len(world.cloud.row("pool", pool).below("member")) == 4


async def test_each_write_waits_for_the_one_before():
    async with World(conf="create-monitor=true") as world:
        await serve(world, ports=[{"port": 80, "nodePort": 31080}])
        edit(
            world,
            ports=[{"port": n, "name": f"p{n}", "nodePort": 31000 + n} for n in (80, 81, 82)],
            loadBalancerSourceRanges=["10.0.0.0/8"],
        )
        await world.settle()
        assert [row["allowed_cidrs"] for row in world.rows("listener")] == [["10.0.0.0/8"]] * 3
        assert world.cloud.statuses[409] == 0
        assert world.cloud.cycle_count() == 1 + 1 + 2 * 4


async def test_a_pending_load_balancer_is_no_failure():
    async with World() as world:
        await serve(world)
        world.cloud.stall("batch_update_members")
        world.add_node()
        await world.wait(200)
        assert condition(world)["status"] == "True"
        world.cloud.release()
        await world.settle()
        assert world.warnings("web") == []


async def test_an_address_is_published_once_its_own_create_ends_while_earlier_ones_hang():
    async with World() as world:
        slow = [f"slow-{number}" for number in range(8)]
        world.cloud.stall("create_load_balancer", times=len(slow))
        for name in slow:
            world.kube.apply(service(name))
        await world.until(lambda: len(world.rows("loadbalancer")) == len(slow))
        world.kube.apply(service("web"))
        await world.until(lambda: len(world.rows("loadbalancer")) > len(slow))
        assert world.rows("loadbalancer")[-1]["provisioning_status"] == "PENDING_CREATE"
        assert not world.address("web")
        await world.until(lambda: world.address("web"), limit=5)
        assert not any(map(world.address, slow))
        assert not any(map(world.warnings, [*slow, "web"]))


async def test_a_pool_in_error_is_written_again_and_named():
    async with World() as world:
        await serve(world)
        pool = world.one("pool")["id"]
        world.cloud.force("pool", pool, "ERROR")
        world.add_node()
        await world.settle()
        assert (world.one("pool")["id"], world.one("pool")["provisioning_status"]) == (pool, "ACTIVE")
        assert len(world.rows("member")) == 4
        assert warned(world, pool)


async def test_a_pool_that_stays_in_error_is_replaced_without_a_gap():
    async with World() as world:
        await serve(world)
        old = world.one("pool")["id"]
        sizes = []

        def note_serving_pool(call):
            pool = world.cloud.row("pool", world.one("listener")["default_pool_id"])
            sizes.append(len(pool.below("member")))

        world.cloud.after.append(note_serving_pool)
        world.cloud.fail("update_pool", times=None)
        world.cloud.force("pool", old, "ERROR")
        await world.wait(120)
        assert world.one("pool")["id"] != old
        assert set(sizes) == {3}


async def test_a_member_that_a_batch_left_in_error_is_written_again():
    async with World() as world:
        await serve(world)
        world.cloud.fail("batch_update_members")
        world.add_node()
        await world.settle()
        assert [row["provisioning_status"] for row in world.rows("member")] == ["ACTIVE"] * 4


async def test_a_serving_listener_in_error_is_only_rewritten_and_reported():
    async with World() as world:
        await serve(world)
        listener = world.one("listener")["id"]
        world.cloud.fail("update_listener", times=None)
        world.cloud.force("listener", listener, "ERROR")
        assert listener in await reports(world, "InError")
        assert world.cloud.calls("DELETE") == []
        world.cloud.heal()
        await ready(world)


async def test_a_new_load_balancer_in_error_is_replaced_ever_more_slowly():
    async with World() as world:
        balancers, addresses = most_at_once(world, "loadbalancer"), most_at_once(world, "floatingip")
        world.cloud.fail("create_load_balancer", times=None)
        world.kube.apply(service("web"))
        await world.wait(600)
        starts = [call.time for call in world.cloud.calls("POST", LB)]
        gaps = [later - earlier for earlier, later in itertools.pairwise(starts)]
        assert 4 < len(starts) < 15 and gaps[-1] > 4 * gaps[0]
        assert not world.address("web") and warned(world, "is in ERROR")
        world.cloud.heal()
        await ready(world)
        assert max(balancers) == max(addresses) == 1


async def test_a_published_load_balancer_in_error_is_replaced_only_if_asked_and_keeps_its_addresses():
    async with World() as world:
        address = await serve(world)
        old = dict(world.one("loadbalancer"))
        world.cloud.force("loadbalancer", old["id"], "ERROR")
        assert "moorage/replace-on-error" in await reports(world, "InError")
        await world.restart()
        await world.wait(300)
        assert world.cloud.calls("DELETE") == []
        world.annotate("web", {"moorage/replace-on-error": "true"})
        await ready(world)
        new = world.one("loadbalancer")
        assert new["id"] != old["id"] and new["vip_address"] == old["vip_address"]
        assert world.address("web") == address == world.one("floatingip")["floating_ip_address"]


async def test_a_load_balancer_in_error_is_deleted_as_it_is():
    async with World() as world:
        await serve(world)
        world.cloud.force("loadbalancer", world.one("loadbalancer")["id"], "ERROR")
        await delete(world)
        assert world.leftovers() == []


async def test_a_slow_create_is_reported_and_never_repeated():
    async with World() as world:
        world.cloud.stall("create_load_balancer")
        world.kube.apply(service("web"))
        assert "PENDING_CREATE" in await reports(world, "Stuck")
        await world.restart()
        await world.wait(100)
        world.cloud.release()
        await ready(world)
        assert len(world.cloud.calls("POST", LB)) == 1


async def test_a_stuck_load_balancer_keeps_its_finalizer_and_is_polled_slowly():
    async with World() as world:
        await serve(world)
        id = world.one("loadbalancer")["id"]
        world.cloud.stall("batch_update_members")
        world.add_node()
        await world.wait(5)
        world.kube.delete("Service", "default/web")
        assert id in await reports(world, "Stuck")
        world.kube.apply(service("other"))
        await world.until(lambda: world.address("other"), limit=5)
        await world.wait(300)
        world.cloud.forget()
        await world.wait(600)
        assert len(world.cloud.calls("GET", LB, "loadbalancers")) <= 40 and written(world) == []
        world.cloud.release()
        await world.until(lambda: not world.service("web"))
        assert id not in [row["id"] for row in world.rows("loadbalancer")]


async def test_children_that_hang_under_an_active_load_balancer_are_made_piece_by_piece():
    # With no provider named and none listed, nothing says beforehand that this cloud's default is OVN.
    async with World("ovn", conf="lb-provider=\nlb-method=SOURCE_IP_PORT") as world:
        world.cloud.inject(faults.error(403, "Forbidden"), "GET", LB, "/providers$", times=None)
        world.cloud.stall("create_pool")
        world.kube.apply(service("web"))
        await world.wait(300)
        assert world.one("loadbalancer")["provisioning_status"] == "ACTIVE" and not world.address("web")
        await world.until(lambda: len(world.cloud.calls("POST", LB, "loadbalancers")) == 2)
        world.cloud.heal()
        await ready(world)
        assert "pools" not in world.cloud.calls("POST", LB, "loadbalancers")[1].body["loadbalancer"]
        assert len(world.rows("member")) == 3


async def test_ovn_is_never_sent_a_fully_populated_create():
    async with World("ovn", conf=OVN) as world:
        await serve(world)
        (create,) = world.cloud.calls("POST", LB, "loadbalancers")
        assert not {"pools", "listeners", "vip_port_id"} & create.body["loadbalancer"].keys()


async def test_neither_the_vip_nor_a_repeated_address_is_sent_as_a_member():
    async with World() as world:
        await serve(world)
        taken = world.rows("member")[0]["address"]
        for name, address in (
            ("twin", taken),
            ("vip", world.one("loadbalancer")["vip_address"]),
            ("new", "10.0.9.9"),
        ):
            world.kube.apply(node(name, address))
        await world.settle()
        sent = [each["address"] for each in world.cloud.calls("PUT", LB, "members")[-1].body["members"]]
        assert len(sent) == len(set(sent)) == 4
        assert warned(world, "MemberRefused")


async def test_a_member_in_error_is_named_as_the_cause_of_a_hang():
    async with World() as world:
        await serve(world)
        member = world.rows("member")[0]
        world.cloud.force("member", member["id"], "ERROR")
        world.cloud.force("loadbalancer", world.one("loadbalancer")["id"], "PENDING_UPDATE")
        assert member["address"] in await reports(world, "Stuck")


async def test_a_bad_gateway_is_no_empty_list():
    async with World() as world:
        address = await serve(world)
        world.cloud.forget()
        outage = world.cloud.inject(faults.bad_gateway(), "GET", LB, "listeners", times=None)
        await reports(world, "CloudUnavailable")
        await world.wait(200)
        outage.remove()
        await ready(world)
        assert written(world) == [] and world.address("web") == address


async def test_polls_that_break_do_not_break_the_create():
    async with World(seed=3) as world:
        resets = world.cloud.inject(faults.reset(), "GET", times=None, chance=0.3)
        await serve(world)
        assert resets.hits and len(written(world)) == 4


async def test_a_throttled_create_is_sent_again_and_made_once():
    async with World() as world:
        world.cloud.inject(faults.throttled(50), "POST", LB, times=2)
        await serve(world)
        assert [call.status for call in world.cloud.calls("POST", LB)] == [429, 429, 201]
        assert len(world.rows("loadbalancer")) == 1


async def test_a_gateways_404_never_means_gone():
    async with World("gateway") as world:
        await serve(world)
        body = {"error_code": "APIGW.0101", "error_msg": "The API does not exist", "request_id": "1"}
        rule = world.cloud.inject(faults.reply(404, body), None, LB, times=None)
        world.kube.delete("Service", "default/web")
        await world.wait(300)
        assert world.service("web")
        rule.remove()
        await world.until(lambda: not world.service("web"))
        assert world.leftovers() == []


async def test_a_catalog_without_octavia_is_named():
    async with World() as world:
        world.cloud.catalog.remove(LB)
        world.kube.apply(service("web"))
        message = await reports(world, "Unsupported")
        assert "load-balancer" in message and "public" in message
        await delete(world)
