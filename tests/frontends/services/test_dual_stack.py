"""A Service that asks for both IP families."""

import pytest

from tests.fakes.kube import service
from tests.harness.services import (
    GROUPS,
    INTERNAL,
    OVN,
    condition,
    delete,
    edit,
    noted,
    reports,
    serve,
    warned,
)
from tests.harness.world import World

BOTH = {"ipFamilyPolicy": "RequireDualStack", "ipFamilies": ["IPv4", "IPv6"]}
RANGES = ["192.0.2.0/24", "2001:db8::/32"]


def addresses(world):
    return [each["ip"] for each in world.service("web")["status"]["loadBalancer"].get("ingress", ())]


def families_of_members(world):
    return {
        pool["protocol"]: {6 if ":" in each["address"] else 4 for each in pool.below("member")}
        for pool in world.rows("pool")
    }


@pytest.mark.parametrize("conf", ["", "[Moorage]\nown-vip-port=false"])
@pytest.mark.parametrize("order", [1, -1])
async def test_it_gets_an_address_of_each_in_its_own_order_and_keeps_both_through_a_rebuild(order, conf):
    async with World(conf=GROUPS + conf, ipv6=True) as world:
        both = {**BOTH, "ipFamilies": BOTH["ipFamilies"][::order]}
        await serve(world, ports=[80, (53, "UDP")], loadBalancerSourceRanges=RANGES, **both)
        [second] = world.one("loadbalancer")["additional_vips"]
        published = [world.one("floatingip")["floating_ip_address"], second["ip_address"]][::order]
        assert addresses(world) == published and not world.warnings("web")
        assert [row["allowed_cidrs"] for row in world.rows("listener")] == [RANGES] * 2
        assert families_of_members(world) == {"TCP": {4}, "UDP": {4, 6}}
        assert {row["ethertype"] for row in world.rows("security_group_rule") if row["port_range_min"]} == {
            "IPv4",
            "IPv6",
        }

        world.project.delete("loadbalancer", world.one("loadbalancer")["id"])
        await world.wait(200)
        assert (
            addresses(world) == published
            and world.one("loadbalancer")["additional_vips"][0]["ip_address"] == second["ip_address"]
        )
        await delete(world)
        assert world.leftovers() == []


async def test_on_ovn_each_family_has_its_members_and_its_source_ranges():
    async with World("ovn", conf=OVN + GROUPS, ipv6=True) as world:
        await serve(world, loadBalancerSourceRanges=RANGES, annotations={INTERNAL: "True"}, **BOTH)
        assert len(addresses(world)) == 2 and families_of_members(world) == {"TCP": {4, 6}}
        assert (
            sorted(
                row["remote_ip_prefix"] for row in world.rows("security_group_rule") if row["port_range_min"]
            )
            == RANGES
        )


async def test_a_port_of_the_users_gives_both_addresses():
    async with World(ipv6=True) as world:
        fixed = [{"subnet_id": id} for id in (world.ipv6_subnet_id, world.project.subnet_id)]
        port = world.project.create("port", network_id=world.project.network_id, fixed_ips=fixed)
        await serve(world, annotations={**noted(port_id=port["id"]), INTERNAL: "true"}, **BOTH)
        assert sorted(addresses(world)) == sorted(each["ip_address"] for each in port["fixed_ips"])


async def test_ranges_of_one_family_shut_the_other_with_a_warning_and_none_open_both():
    async with World(ipv6=True) as world:
        await serve(world, loadBalancerSourceRanges=RANGES[:1], **BOTH)
        assert world.one("listener")["allowed_cidrs"] == RANGES[:1] and warned(
            world, "nobody can connect to the IPv6"
        )
        edit(world, loadBalancerSourceRanges=None)
        await world.settle()
        assert world.one("listener")["allowed_cidrs"] == ["0.0.0.0/0", "::/0"]


@pytest.mark.parametrize(
    ("options", "cause"), [({}, "no IPv6 subnet"), ({"profile": "old", "ipv6": True}, "API 2.26")]
)
async def test_where_only_one_can_be_had_a_requirement_blocks_and_a_preference_warns(options, cause):
    async with World(**options) as world:
        world.kube.apply(service("web", **BOTH))
        assert cause in await reports(world, "Unsupported") and world.leftovers() == []
        await serve(world, **BOTH | {"ipFamilyPolicy": "PreferDualStack"})
        assert len(addresses(world)) == 1 and warned(world, "FamilyNotServed")


async def test_a_live_service_that_comes_to_require_both_keeps_its_address_and_is_not_ready():
    async with World(ipv6=True) as world:
        address = await serve(world)
        world.cloud.forget()
        edit(world, loadBalancerSourceRanges=RANGES, **BOTH)
        assert "cannot add another" in await reports(world, "Unsupported")
        await world.settle()
        assert addresses(world) == [address] and world.one("listener")["allowed_cidrs"] == RANGES[:1]


async def test_a_service_that_gives_up_a_family_stops_publishing_it():
    async with World(ipv6=True) as world:
        await serve(world, **BOTH)
        before = addresses(world)
        edit(world, ipFamilyPolicy="SingleStack", ipFamilies=["IPv4"])
        await world.settle()
        assert addresses(world) == before[:1] and condition(world)["status"] == "True"
