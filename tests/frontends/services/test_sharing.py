"""Several Services on one load balancer, and several clusters in one project."""

import itertools

import pytest

from tests.fakes.kube import service
from tests.harness.services import (
    INTERNAL,
    condition,
    delete,
    edit,
    joining,
    noted,
    reports,
    serve,
    warned,
    written,
)
from tests.harness.world import World

THREE = "max-shared-lb=3"


def ports(world):
    return sorted(row["protocol_port"] for row in world.rows("listener"))


def everything(project):
    kinds = ("loadbalancer", "listener", "pool", "member", "floatingip", "port")
    return {row["id"]: repr(dict(row)) for kind in kinds for row in project.rows(kind)}


@pytest.mark.parametrize("order", list(itertools.permutations("abc")), ids="".join)
async def test_a_shared_load_balancer_and_its_address_go_with_the_last_owner(order):
    async with World(conf=THREE) as world:
        numbers = {"a": 80, "b": 81, "c": 82}
        address = await serve(world, "a", [80])
        for name in "bc":
            assert await serve(world, name, [numbers[name]], annotations=joining(world)) == address
        for name in order[:2]:
            await delete(world, name)
            del numbers[name]
            await world.wait(70)
            assert ports(world) == sorted(numbers.values()) and len(world.rows("pool")) == len(numbers)
            assert {world.address(each) for each in numbers} == {
                world.one("floatingip")["floating_ip_address"],
                address,
            }
        await delete(world, order[2])
        assert world.leftovers() == []


async def test_owners_that_all_leave_at_once_leave_nothing():
    async with World(conf=THREE) as world:
        await serve(world, "a", [80])
        for number, name in enumerate("bc", 81):
            await serve(world, name, [number], annotations=joining(world))
        for name in "abc":
            world.kube.delete("Service", f"default/{name}")
        await world.until(lambda: len(world.kube.list("Service")) == 1)
        assert world.leftovers() == [] and world.cloud.statuses[409] == 0


async def test_a_users_load_balancer_is_left_as_it_was_found():
    async with World() as world:
        theirs = world.project.create(
            "loadbalancer", name="mine", vip_subnet_id=world.project.subnet_id, tags=["team"]
        )
        world.project.create("listener", loadbalancer_id=theirs["id"], protocol="TCP", protocol_port=22)
        before = world.project.inventory()
        assert await serve(world, annotations=joining(world, **{INTERNAL: "true"})) == theirs["vip_address"]
        assert ports(world) == [22, 80]
        await delete(world)
        assert world.project.inventory() == before and theirs["tags"] == ["team"]


@pytest.mark.parametrize(("first", "second"), [("true", "false"), ("false", "true")])
async def test_an_internal_and_an_external_service_cannot_share(first, second):
    async with World() as world:
        await serve(world, "a", annotations={INTERNAL: first})
        world.cloud.forget()
        world.kube.apply(service("web", [81], annotations=joining(world, **{INTERNAL: second})))
        await reports(world, "SharingRefused")
        await delete(world)
        assert written(world) == []


async def test_internal_services_share_with_no_floating_ip_write_and_no_warning():
    async with World() as world:
        address = await serve(world, "a", annotations={INTERNAL: "true"})
        assert await serve(world, "b", [81], annotations=joining(world, **{INTERNAL: "true"})) == address
        assert world.cloud.writes("network", "floatingips") == [] and world.warnings("b") == []


@pytest.mark.parametrize("seed", range(4))
async def test_of_two_that_want_the_same_ports_at_once_one_wins_them_all(seed):
    async with World(conf=THREE, seed=seed) as world:
        await serve(world, "a", [80])
        world.kube.apply(service("b", [81, 82], annotations=joining(world)))
        await world.wait(seed * 1.7)
        world.kube.apply(service("c", [82, 81], annotations=joining(world)))
        await world.settle(quiet=70)
        winner, loser = sorted("bc", key=lambda name: not world.address(name))
        assert condition(world, winner)["status"] == "True"
        assert condition(world, loser)["reason"] == "PortConflict" and not world.address(loser)
        assert ports(world) == [80, 81, 82] and len(world.rows("pool")) == 3


async def test_an_existing_listener_wins_its_port():
    async with World() as world:
        await serve(world, "a", [80])
        await serve(world, "b", [81], annotations=joining(world))
        listeners = [dict(row) for row in world.rows("listener")]
        edit(
            world,
            "b",
            ports=[{"port": 80, "name": "new"}, {**world.service("b")["spec"]["ports"][0], "name": "old"}],
        )
        assert "80/TCP" in await reports(world, "PortConflict", "b")
        assert [dict(row) for row in world.rows("listener")] == listeners


async def test_the_limit_on_sharing_holds():
    async with World() as world:
        await serve(world, "a", [80])
        await serve(world, "b", [81], annotations=joining(world))
        world.kube.apply(service("web", [82], annotations=joining(world)))
        assert "limit" in await reports(world, "SharingRefused")


async def test_a_service_with_its_own_load_balancer_keeps_it_when_pointed_at_another():
    async with World() as world:
        await serve(world, "a", [80])
        address = await serve(world, ports=[81])
        world.cloud.forget()
        world.annotate("web", joining(world))
        await reports(world, "SharingRefused")
        await world.wait(130)
        assert written(world) == [] and world.address("web") == address


async def test_a_mistyped_id_is_reported_and_makes_nothing():
    async with World() as world:
        world.kube.apply(service("web", annotations=noted(load_balancer_id="../no such id")))
        await reports(world, "NotFound")
        await delete(world)
        assert written(world) == []


async def test_two_clusters_of_one_name_in_one_project_keep_to_their_own():
    async with World(seed=1) as one, World(seed=2, cloud=one.cloud, project=one.project) as two:
        first = await serve(one)
        before = everything(one.project)
        assert await serve(two) != first
        two.add_node()
        await two.settle()
        await delete(two)
        assert before.items() <= everything(one.project).items()
        assert len(one.rows("loadbalancer")) == 1


@pytest.mark.parametrize("name", ["web", "other"])
async def test_annotations_copied_from_another_cluster_cannot_change_or_delete_anything(name):
    async with World(seed=1) as one, World(seed=2, cloud=one.cloud, project=one.project) as two:
        address = await serve(one)
        one.cloud.forget()
        copied = one.service("web")["metadata"]["annotations"]
        two.kube.apply(service(name, [81], annotations=copied, loadBalancerIP=address))
        await two.wait(200)
        assert condition(two, name)["status"] == "False" and warned(two, "cluster", name)
        await delete(two, name)
        assert written(one) == []


async def test_a_guest_is_told_if_it_asks_for_another_address_than_the_shared_one():
    async with World(conf="max-shared-lb=3") as world:
        address = await serve(world)
        await serve(world, "api", [443], annotations=joining(world), loadBalancerIP=address)
        assert (
            await serve(world, "db", [5432], annotations=joining(world), loadBalancerIP="192.0.2.7")
            == address
        )
        (warning,) = world.warnings("db")
        assert "192.0.2.7" in warning and world.warnings("api") == []


async def test_a_users_vip_port_is_never_deleted():
    async with World() as world:
        port = world.project.create("port", network_id=world.project.network_id)
        await serve(world, annotations=noted(port_id=port["id"]))
        assert world.one("loadbalancer")["vip_port_id"] == port["id"]
        world.kube.apply(service("second", annotations=noted(port_id=port["id"])))
        await reports(world, "InUse", "second")
        await delete(world, "second")
        await delete(world)
        assert world.leftovers() == [("port", port["id"])]


async def test_a_successor_of_the_same_name_inherits():
    async with World() as world:
        address = await serve(world)
        await world.crash()
        world.kube.patch("Service", "default/web", {"metadata": {"finalizers": None}})
        world.kube.delete("Service", "default/web")
        world.start()
        assert await serve(world) == address
        await delete(world)
        assert world.leftovers() == []
