"""Floating IPs: whose they are, and how a Service moves between them."""

import pytest

from tests.fakes.kube import service
from tests.harness.services import INTERNAL, delete, edit, noted, ready, reports, serve, warned
from tests.harness.world import World


def allocate(world, **fields):
    return world.project.create("floatingip", floating_network_id=world.project.external_network_id, **fields)


async def test_an_address_in_use_elsewhere_is_neither_taken_nor_deleted():
    async with World() as world:
        theirs = allocate(world, port_id=world.rows("port")[-1]["id"])
        before = dict(theirs)
        address = theirs["floating_ip_address"]
        world.kube.apply(
            service("web", loadBalancerIP=address, annotations=noted(load_balancer_address=address))
        )
        assert address in await reports(world, "AddressUnavailable")
        await delete(world)
        assert dict(world.one("floatingip")) == before


@pytest.mark.parametrize("ours", [True, False])
async def test_a_service_that_turns_internal_gives_up_its_floating_ip(ours):
    async with World() as world:
        await serve(world, **({} if ours else {"loadBalancerIP": allocate(world)["floating_ip_address"]}))
        world.annotate("web", {INTERNAL: "true"})
        edit(world, loadBalancerIP=None)
        await world.settle()
        assert [row["port_id"] for row in world.rows("floatingip")] == ([] if ours else [None])
        assert world.address("web") == world.one("loadbalancer")["vip_address"]


async def test_a_service_moves_to_the_address_that_it_asks_for():
    async with World() as world:
        await serve(world)
        first, second = allocate(world), allocate(world)
        for wanted in (first, second):
            edit(world, loadBalancerIP=wanted["floating_ip_address"])
            await world.settle()
            assert world.address("web") == wanted["floating_ip_address"]
            assert world.rows("floatingip") == [first, second]
        assert (first["port_id"], second["port_id"]) == (None, world.one("loadbalancer")["vip_port_id"])
        await delete(world)
        assert world.rows("floatingip") == [first, second]


async def test_the_old_address_serves_on_while_the_new_one_cannot_be_had():
    async with World() as world:
        address = await serve(world)
        edit(world, loadBalancerIP="203.0.113.77")
        await reports(world, "Forbidden")
        assert world.address("web") == address and world.one("floatingip")["port_id"]


async def test_an_address_from_an_annotated_network_is_released():
    async with World(conf="floating-network-id=") as world:
        network = world.cloud.add_external_network("second", "198.51.100.0/24")
        world.project.update("router", world.project.router_id, external_gateway_info={"network_id": network})
        address = await serve(world, annotations=noted(floating_network_id=network))
        assert address.startswith("198.51.100.")
        world.annotate("web", noted(floating_network_id=None))
        await delete(world)
        assert world.rows("floatingip") == []


@pytest.mark.parametrize("value", ["true", "True", "yes"])
async def test_a_kept_address_loses_our_mark_and_can_be_used_again(value):
    async with World() as world:
        address = await serve(world, annotations=noted(keep_floatingip=value))
        await delete(world)
        assert [kind for kind, _ in world.leftovers()] == ["floatingip"]
        assert "moorage" not in world.one("floatingip")["description"]
        assert await serve(world, "next", loadBalancerIP=address) == address
        await delete(world, "next")
        assert world.one("floatingip")["floating_ip_address"] == address


async def test_a_kept_address_survives_a_successor_of_the_same_name():
    async with World() as world:
        address = await serve(world, annotations=noted(keep_floatingip="true"))
        await delete(world)
        assert await serve(world, loadBalancerIP=address) == address
        await world.wait(70)
        await delete(world)
        assert world.one("floatingip")["floating_ip_address"] == address


async def test_of_two_services_that_ask_for_one_address_one_keeps_it():
    async with World() as world:
        address = allocate(world)["floating_ip_address"]
        for name in "ab":
            world.kube.apply(service(name, loadBalancerIP=address))
        await world.wait(300)
        assert sorted(world.address(name) or "" for name in "ab") == ["", address]
        assert len([call for call in world.cloud.writes("network", "floatingips") if call.status == 200]) == 1


async def test_an_internal_service_gets_the_vip_that_it_asks_for_and_a_new_wish_is_only_reported():
    async with World() as world:
        assert await serve(world, loadBalancerIP="10.0.7.7", annotations={INTERNAL: "true"}) == "10.0.7.7"
        edit(world, loadBalancerIP="10.0.7.8")
        await ready(world)
        assert world.address("web") == "10.0.7.7" and warned(world, "CannotChangeInPlace")
        assert world.rows("floatingip") == []
