"""OpenStackFloatingIPPools, their claims, and the servers that make those."""

import pytest

from tests.harness.clusterapi import capo, manifests
from tests.harness.clusterapi.manifests import POOL, SMALL
from tests.harness.clusterapi.world import Management

POOLED = {"floatingIPPoolRef": POOL}


def given(world):
    """{claim: address}, for the claims that have been told of theirs."""
    claims = (each for each in world.kube.list("IPAddressClaim") if each.get("status", {}).get("addressRef"))
    names = (each["status"]["addressRef"]["name"] for each in claims)
    return {name: world.kube.get("IPAddress", f"default/{name}")["spec"]["address"] for name in names}


def addresses(world):
    return {row["floating_ip_address"] for row in world.rows("floatingip")}


def users_own(world, **fields):
    row = world.project.create("floatingip", floating_network_id=world.project.external_network_id, **fields)
    world.before = world.project.inventory()
    return row["floating_ip_address"]


async def claim(world, *names):
    for name in names:
        world.kube.apply(manifests.claim(name))
    await world.until(lambda: given(world).keys() >= set(names))
    await world.settle()
    return [given(world)[name] for name in names]


async def give_up(world, name):
    world.kube.delete("IPAddressClaim", f"default/{name}")
    await world.until(lambda: not world.kube.get("IPAddress", f"default/{name}"))
    await world.settle()


def is_on(world, address, port):
    (row,) = world.project.rows("floatingip", floating_ip_address=address)
    return row["port_id"] == world.named("port", port)["id"]


async def test_a_machine_a_bastion_and_a_server_wait_for_the_pool_and_each_get_an_address():
    async with Management() as world:
        world.add_cluster(bastion={"spec": SMALL | POOLED})
        world.add_machine("md-1", **POOLED)
        world.add_server("alone", **POOLED)
        for name in ("demo", "md-1", "alone"):
            await world.says("WaitingForAddress", name)
        assert world.rows("server") == []

        world.kube.apply(manifests.pool())
        await world.ready()
        found = {name.removesuffix("-floating-ip-address"): address for name, address in given(world).items()}
        assert sorted(found) == ["alone", "demo-bastion", "md-1"]
        assert all(is_on(world, address, f"{name}-0") for name, address in found.items())
        assert world.find("pool")["status"]["claimedIPs"] == sorted(found.values())
        assert {"type": "ExternalIP", "address": found["md-1"]} in world.machine("md-1")["status"][
            "addresses"
        ]
        assert world.cluster()["status"]["bastion"]["floatingIP"] == found["demo-bastion"]
        assert world.condition("md-1", "FloatingAddressFromPoolReady")["status"] == "True"
        await world.stays_quiet()

        world.delete("md-1")
        world.edit(bastion={"enabled": False})
        await world.until(lambda: addresses(world) & set(found.values()) == {found["alone"]})
        await world.leaves_nothing()


@pytest.mark.parametrize("policy", ["Retain", "Delete"])
async def test_preallocated_addresses_go_out_first_and_stay_and_the_policy_decides_on_the_others(policy):
    async with Management() as world:
        own = users_own(world)
        world.kube.apply(
            manifests.pool(policy=policy, preAllocatedFloatingIPs=[f" {own}", "192.0.2.1", "nonsense"])
        )
        first, second = await claim(world, "a", "b")
        assert (first, addresses(world)) == (own, {own, second})
        assert world.find("pool")["status"]["failedIPs"] == ["192.0.2.1", "nonsense"]
        await give_up(world, "a")
        await give_up(world, "b")
        kept = [own, second] if policy == "Retain" else [own]
        assert (world.find("pool")["status"]["availableIPs"], addresses(world)) == (kept, set(kept))
        assert (await claim(world, "c", "d"))[: len(kept)] == kept
        await world.leaves_nothing()
        assert addresses(world) == {own}


async def test_a_preallocated_address_that_is_in_use_is_not_given_out():
    async with Management() as world:
        server = world.project.add_server("database")
        used = users_own(world, port_id=world.project.rows("port", device_id=server["id"])[0]["id"])
        world.kube.apply(manifests.pool(preAllocatedFloatingIPs=[used]))
        assert await claim(world, "a") != [used]
        assert world.find("pool")["status"]["failedIPs"] == [used]


async def test_a_full_pool_says_so_to_the_server_and_serves_it_when_an_address_comes_free():
    async with Management() as world:
        world.kube.apply(manifests.pool(maxIPs=1))
        await claim(world, "a")
        world.add_server("alone", **POOLED)
        await world.says("MaxIPsReached", "pool")
        await world.until(lambda: "maxIPs is 1" in world.condition("alone")["message"])
        assert len(addresses(world)) == 1
        await give_up(world, "a")
        await world.ready()
        assert is_on(world, *addresses(world), "alone-0")


async def test_neither_a_deleted_pool_nor_a_deleted_ipaddress_takes_an_address_from_a_claim():
    async with Management() as world:
        world.kube.apply(manifests.pool())
        first, _ = await claim(world, "a", "b")
        world.delete("pool")
        world.kube.delete("IPAddress", "default/a")
        await give_up(world, "b")
        assert "IPAddressClaims: a." in await world.says("AddressesClaimed", "pool")
        assert (addresses(world), given(world)) == ({first}, {"a": first})
        await world.leaves_nothing()


async def test_the_address_goes_to_the_port_that_has_a_way_out_and_is_put_back_there():
    async with Management() as world:
        project = world.project
        storage = project.create("network", name="storage")
        project.create("subnet", network_id=storage["id"], cidr="10.9.0.0/24", ip_version=4)
        world.kube.apply(manifests.pool())
        world.add_server(
            "alone", ports=[{"network": {"id": id}} for id in (storage["id"], project.network_id)], **POOLED
        )
        await world.ready()
        project.update("floatingip", world.one("floatingip")["id"], port_id=None)
        await world.until(lambda: is_on(world, *addresses(world), "alone-1"))


async def test_a_pools_address_never_displaces_the_apis_own():
    async with Management() as world:
        world.kube.apply(manifests.pool())
        world.add_cluster(apiServer={})
        world.add_machine("cp-1", **POOLED)
        await world.settle()
        assert "takes only one" in await world.says(
            "AddressUnavailable", "cp-1", "FloatingAddressFromPoolReady"
        )
        await world.settle()
        world.cloud.forget()
        await world.wait(300)
        assert is_on(world, world.cluster()["spec"]["controlPlaneEndpoint"]["host"], "cp-1-0")
        assert world.cloud.writes() == []
        await world.leaves_nothing()


async def test_a_claim_cannot_ask_for_an_address_that_is_not_the_pools_or_is_anothers():
    async with Management() as world:
        foreign = users_own(world)
        world.kube.apply(manifests.pool())
        (taken,) = await claim(world, "a")
        for name, address in (("b", foreign), ("c", taken)):
            forged = manifests.claim(name)
            forged["metadata"]["annotations"] = {"moorage/address": address}
            world.kube.apply(forged)
        await world.until(lambda: len(given(world)) == 3)
        assert len(set(given(world).values()) - {foreign}) == 3


async def test_the_claims_of_a_paused_cluster_wait():
    async with Management() as world:
        world.kube.apply(manifests.cluster("demo", paused=True))
        world.kube.apply(manifests.pool())
        world.kube.apply(manifests.claim("a", clusterName="demo"))
        await world.wait(70)
        assert addresses(world) == set()
        world.kube.patch("Cluster", "default/demo", {"spec": {"paused": False}})
        await world.until(lambda: given(world), limit=3)


async def test_the_addresses_of_capos_pool_are_adopted_and_go_in_their_turn():
    async with Management() as world:
        world.kube.apply(manifests.pool(policy="Retain"))
        world.add_server("alone", **POOLED)
        await claim(world, "a")
        await give_up(world, "a")
        await world.ready()
        await world.crash()
        capo.unmark(world)
        inventory = world.project.inventory()
        world.start()
        await world.settle()
        await world.ready()
        assert world.project.inventory() == inventory
        await world.leaves_nothing()


async def test_a_pool_that_is_moved_one_object_at_a_time_writes_nothing_at_either_end():
    order = ("Secret", "OpenStackFloatingIPPool", "OpenStackServer", "IPAddressClaim", "IPAddress")
    async with Management() as source:
        source.kube.apply(manifests.pool())
        source.add_server("alone", **POOLED)
        await claim(source, "unattached")
        await source.ready()
        before = given(source)
        source.cloud.forget()
        async with Management(cloud=source.cloud, project=source.project, seed=1) as target:
            await capo.move(source, target, order, pause=20)
            await target.ready()
            await target.wait(70)
            assert (given(target), source.cloud.writes()) == (before, [])
            assert source.kube.list("IPAddress") == []
            await target.leaves_nothing()
