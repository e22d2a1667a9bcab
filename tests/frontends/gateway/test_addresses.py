"""`spec.addresses`, and the loan of an address from a Service or an Ingress."""

import pytest

from tests.harness.gateway.manifests import LEND_TO, gateway, listener, route, rule
from tests.harness.gateway.world import GatewayWorld
from tests.harness.ingress.manifests import PUBLIC, ingress
from tests.simulation.balancing import behind

ALL = ("service", "ingress", "gateway")
TO_US = {LEND_TO: "default/web"}


def allocated(world):
    return world.project.create("floatingip", floating_network_id=world.project.external_network_id)


def holder(world, address):
    """Whose load balancer an address leads to: `service`, `ingress` or `gateway`."""
    _, balancer = behind(world.project, address)
    return balancer and balancer["name"].split("_")[1]


async def lender(world, kind):
    """Serves an object of the namespace `old`, and returns its kind, its key and its address."""
    if kind == "ingress":
        world.add_service("old/a")
        world.kube.apply(ingress("nginx", [("/", "a")], namespace="old", annotations=PUBLIC))
    else:
        own = {"loadBalancerIP": allocated(world)["floating_ip_address"]} if kind == "user's address" else {}
        world.add_service("old/nginx", type="LoadBalancer", **own)
    await world.settle()
    kind = "Ingress" if kind == "ingress" else "Service"
    return kind, "old/nginx", world.status_of("old/nginx", kind)["loadBalancer"]["ingress"][0]["ip"]


async def annotate(world, kind, key, annotations):
    world.kube.patch(kind, key, {"metadata": {"annotations": annotations}})
    await world.settle(quiet=130)  # the other side notices at its next look for drift


async def test_the_users_own_address_is_taken_and_left_behind():
    async with GatewayWorld() as world:
        address = allocated(world)["floating_ip_address"]
        await world.apply(gateway(address=address))
        assert world.address() == address
        await world.delete("Gateway", "default/web")
        assert [(each["floating_ip_address"], each["port_id"]) for each in world.rows("floatingip")] == [
            (address, None)
        ]


@pytest.mark.parametrize("addresses", [["192.0.2.1", "192.0.2.2"], ["2001:db8::1"]])
async def test_addresses_that_it_cannot_have_are_not_usable(addresses):
    async with GatewayWorld() as world:
        await world.apply(gateway(addresses=[{"value": each} for each in addresses]))
        assert (world.says("Accepted"), world.says("Programmed")) == (
            "True Accepted",
            "False AddressNotUsable",
        )
        assert world.leftovers() == []


async def test_an_internal_gateway_gets_its_virtual_ip_and_cannot_change_it():
    async with GatewayWorld(parameters={"internal": "true"}) as world:
        start = world.cloud.row("subnet", world.project.subnet_id)["cidr"].rpartition(".")[0]
        await world.apply(gateway(address=f"{start}.77"))
        await world.apply(gateway(address=f"{start}.78"))
        assert (world.address(), world.says("Programmed")) == (f"{start}.77", "False AddressNotUsable")


@pytest.mark.parametrize("kind", ["service", "user's address", "ingress"])
async def test_a_lent_address_moves_to_the_gateway_and_back_and_is_never_unattached(kind):
    async with GatewayWorld(controllers=ALL) as world:
        *owner, address = await lender(world, kind)
        seen = world.record(lambda: holder(world, address))
        await world.apply(gateway(), route("r", rule("/", "a")))
        await world.apply(gateway(address=address))
        assert (world.says("Programmed"), world.visit()) == ("False AddressNotUsable", "a")
        assert LEND_TO in world.conditions()["Programmed"]["message"]

        await annotate(world, *owner, TO_US)
        assert (world.address(), world.says("Programmed"), len(world.rows("floatingip"))) == (
            address,
            "True Programmed",
            1,
        )
        await annotate(world, *owner, {LEND_TO: None})
        assert seen == [owner[0].lower(), "gateway", owner[0].lower()]
        assert (world.says("Programmed"), world.one("floatingip")["tags"]) == ("False AddressNotUsable", [])
        assert world.address() != address

        await annotate(world, *owner, TO_US)
        await world.delete(*owner)
        assert seen[3:] == ["gateway"] and world.visit() == "a" and len(world.rows("loadbalancer")) == 1


async def test_a_lent_address_waits_until_the_gateway_serves_and_returns_if_that_goes():
    async with GatewayWorld(controllers=ALL) as world:
        *owner, address = await lender(world, "service")
        world.deployments.stuck = True
        await world.apply(gateway(address=address))
        await annotate(world, *owner, TO_US)
        assert (holder(world, address), world.conditions()["Programmed"]["status"]) == ("service", "False")
        world.deployments.stuck = False
        world.deployments.finish()
        await world.until(lambda: holder(world, address) == "gateway")
        world.kube.delete("Gateway", "default/web")
        await world.until(lambda: holder(world, address) == "service", limit=130)


async def test_a_lent_address_waits_for_every_port_that_it_serves():
    async with GatewayWorld(controllers=ALL) as world:
        *owner, address = await lender(world, "service")
        await world.apply(gateway(listener(port=8080), address=address))
        await annotate(world, *owner, TO_US)
        assert (holder(world, address), world.says("moorage/Ready")) == ("service", "False PortConflict")
        assert "lacks the port 80/" in world.conditions()["moorage/Ready"]["message"]
        await world.apply(gateway(address=address))
        assert holder(world, address) == "gateway"


@pytest.mark.parametrize("to", ["default/other", "web", "old/web"])
async def test_an_address_that_is_lent_to_another_stays(to):
    async with GatewayWorld(controllers=ALL) as world:
        *owner, address = await lender(world, "service")
        await world.apply(gateway(address=address))
        await annotate(world, *owner, {LEND_TO: to})
        assert holder(world, address) == "service"


async def test_an_address_outlives_a_lender_that_goes_early_and_only_the_borrower_gets_it():
    async with GatewayWorld(controllers=ALL) as world:
        *owner, address = await lender(world, "service")
        await annotate(world, *owner, TO_US)
        await world.delete(*owner)
        await world.apply(gateway(address=address, key="thief"))
        assert holder(world, address) is None
        await world.apply(gateway(address=address))
        assert world.address() == address


async def test_a_loan_that_has_outlived_its_lender_takes_nothing_from_the_next_user():
    async with GatewayWorld(controllers=ALL) as world:
        *owner, address = await lender(world, "service")
        await annotate(world, *owner, TO_US)
        await world.delete(*owner)
        world.add_service("old/next", type="LoadBalancer", loadBalancerIP=address)
        await world.settle()
        await world.apply(gateway(address=address))
        assert holder(world, address) == "service"
