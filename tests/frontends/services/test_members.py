"""Nodes as members, and the security groups that open their ports."""

import itertools

import pytest
from msgspec.structs import replace

from moorage.support.config import Credentials
from tests.fakes.kube import node, service
from tests.harness.services import GROUPS, LB, OVN, condition, delete, edit, noted, serve, warned, written
from tests.harness.world import World

EXCLUDE = "node.kubernetes.io/exclude-from-external-load-balancers"


def members(world):
    return sorted({row["name"] for row in world.rows("member")})


def group(world):
    (row,) = [row for row in world.rows("security_group") if row["name"].startswith("lb-sg-")]
    return row


def rules(world):
    found = group(world).below("security_group_rule")
    return sorted((r["direction"], r["protocol"], r["port_range_min"], r["remote_ip_prefix"]) for r in found)


def carriers(world):
    return sorted(row["name"] for row in world.rows("port") if group(world)["id"] in row["security_groups"])


async def test_which_nodes_are_members():
    async with World(nodes=0) as world:
        for number, fields in enumerate(
            [
                {"ready": False},
                {"unschedulable": True},
                {"labels": {EXCLUDE: "false"}},
                {"labels": {EXCLUDE: ""}},
                {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]},
            ]
        ):
            world.kube.apply(node(f"n{number}", f"10.0.5.{number + 1}", **fields))
        world.kube.apply(node("no-address"))
        world.kube.apply(node("other-family", "2001:db8::1"))
        await serve(world)
        assert members(world) == ["n0", "n1", "n2"]


async def test_a_node_of_another_region_is_no_member():
    world = World(nodes=0)
    config = replace(world.config(), credentials=Credentials.of(world.auth, region=world.project.region))
    world.config = lambda: config
    async with world:
        for number, region in enumerate(("", world.project.region, "Far")):
            world.kube.apply(
                node(f"n{number}", f"10.0.5.{number + 1}", providerID=f"openstack://{region}/{number}")
            )
        await serve(world)
        assert members(world) == ["n0", "n1"]


async def test_labels_and_addresses_that_change_are_followed_at_once():
    async with World() as world:
        world.kube.apply(service("web", annotations=noted(node_selector="edge, zone=a")))
        await world.settle()
        assert condition(world)["reason"] == "NoMembers"
        assert members(world) == [] and warned(world, "UnAvailableLoadBalancer")
        for name, zone in (("node-1", "a"), ("node-2", "b")):
            world.kube.patch("Node", name, {"metadata": {"labels": {"edge": "", "zone": zone}}})
        await world.until(lambda: members(world) == ["node-1"], limit=5)
        world.kube.apply(node("node-1", "10.0.9.9", labels={"edge": "", "zone": "a"}))
        await world.until(lambda: [row["address"] for row in world.rows("member")] == ["10.0.9.9"], limit=10)


async def test_members_stay_as_long_as_their_nodes_while_the_selector_fits_none():
    async with World(conf=GROUPS) as world:
        await serve(world)
        world.annotate("web", noted(node_selector="egde"))
        world.add_node(labels={"edge": "yes"})
        world.kube.delete("Node", "node-1")
        await world.settle()
        assert members(world) == ["node-2", "node-3"] and {"node-2", "node-3"} <= set(carriers(world))
        assert condition(world)["reason"] == "NoMembers"
        world.annotate("web", noted(node_selector="edge==yes"))
        await world.settle()
        assert members(world) == ["node-4"] == carriers(world)


async def test_changes_that_arrive_during_slow_cycles_are_merged_and_no_pool_starves():
    async with World() as world:
        await serve(world, ports=range(80, 90))
        world.cloud.cycle = 120
        world.cloud.forget()
        for _ in range(10):
            world.add_node()
            await world.wait(125)
        assert len({call.path for call in world.cloud.writes()}) == 10
        await world.settle(quiet=140, limit=3000)
        assert len(world.rows("member")) == 10 * 13 and len(written(world)) <= 20
        starts = [call.time for call in world.cloud.writes()]
        assert max(later - earlier for earlier, later in itertools.pairwise(starts)) <= 120 + 11


async def test_twenty_nodes_in_ten_seconds_cost_each_pool_three_batches_at_most():
    async with World() as world:
        await serve(world)
        for _ in range(20):
            world.add_node()
            await world.wait(0.5)
        await world.settle()
        assert len(world.cloud.calls("PUT", LB)) <= 3 and len(world.rows("member")) == 23


async def test_pools_are_not_emptied_when_no_node_is_left_and_are_filled_again_unasked():
    async with World(conf=GROUPS) as world:
        await serve(world)
        nodes = world.kube.list("Node")
        world.cloud.forget()
        for each in nodes:
            world.kube.delete("Node", each["metadata"]["name"])
        await world.wait(130)
        assert written(world) == []
        world.add_node()
        await world.settle()
        world.project.delete("member", world.one("member")["id"])
        await world.wait(70)
        assert members(world) == carriers(world) == ["node-4"]


async def test_separate_load_balancers_advance_side_by_side():
    async with World() as world:
        world.cloud.cycle = 60
        for number in range(30):
            world.kube.apply(service(f"web-{number}"))
        await world.until(lambda: all(world.address(f"web-{number}") for number in range(30)), limit=70)


async def test_idle_traffic_grows_neither_with_our_services_nor_with_strangers():
    async def idle_calls(services, strangers):
        async with World() as world:
            for _ in range(strangers):
                world.project.create("port", network_id=world.project.network_id)
            for number in range(services):
                world.kube.apply(service(f"web-{number}"))
            await world.wait(130)
            world.cloud.forget()
            await world.wait(300)
            return len(world.cloud.log) / 5

    assert await idle_calls(40, 0) == pytest.approx(await idle_calls(80, 300), abs=1)


async def test_on_ovn_the_group_holds_the_source_ranges_and_a_new_node_changes_no_rule():
    async with World("ovn", conf=OVN + GROUPS) as world:
        await serve(world, loadBalancerSourceRanges=["192.0.2.0/24"])
        node_port = world.service("web")["spec"]["ports"][0]["nodePort"]
        world.cloud.forget()
        world.add_node()
        await world.settle()
        assert rules(world) == [("ingress", "tcp", node_port, "192.0.2.0/24")]
        assert world.cloud.writes("network", "rules") == [] and len(carriers(world)) == 4
        assert world.warnings("web") == []


async def test_a_new_rule_comes_before_the_old_one_goes():
    async with World(conf=GROUPS) as world:
        await serve(world)
        world.cloud.forget()
        edit(world, ports=[{"port": 80, "nodePort": 31999}])
        await world.settle()
        assert [call.method for call in world.cloud.writes("network", "rules")] == ["POST", "DELETE"]
        assert rules(world) == [("ingress", "tcp", 31999, "10.0.0.0/16")]


async def test_services_that_come_and_go_together_keep_each_others_groups():
    async with World(conf=GROUPS) as world:
        before = {row["id"]: list(row["security_groups"]) for row in world.rows("port")}
        default_rules = len(world.rows("security_group_rule"))
        for number in range(6):
            world.kube.apply(service(f"web-{number}"))
        await world.settle()
        nodes = [row for row in world.rows("port") if row["name"].startswith("node-")]
        assert [len(row["security_groups"]) for row in nodes] == [7, 7, 7]
        for number in range(6):
            await delete(world, f"web-{number}")
        assert {row["id"]: row["security_groups"] for row in world.rows("port")} == before
        assert len(world.rows("security_group_rule")) == default_rules and world.cloud.statuses[412] == 0


async def test_a_group_that_somebody_adds_to_a_port_in_the_same_instant_survives():
    async with World(conf=GROUPS, nodes=1) as world:
        theirs = world.project.create("security_group", name="theirs")["id"]
        (port,) = [row for row in world.rows("port") if row["name"] == "node-1"]

        def interfere(call):
            if call.method == "PUT" and port["id"] in call.path and theirs not in port["security_groups"]:
                world.project.update("port", port["id"], security_groups=[*port["security_groups"], theirs])

        world.cloud.before.append(interfere)
        await serve(world)
        assert {theirs, group(world)["id"]} <= set(port["security_groups"])


async def test_a_node_that_stops_being_a_member_loses_the_group_and_so_do_all_when_the_option_goes():
    async with World(conf=GROUPS) as world:
        await serve(world)
        world.kube.patch("Node", "node-2", {"metadata": {"labels": {EXCLUDE: "true"}}})
        await world.settle()
        assert carriers(world) == ["node-1", "node-3"]
        world.conf = ""
        await world.restart()
        await world.settle()
        assert [row["name"] for row in world.rows("security_group")] == ["default"]
