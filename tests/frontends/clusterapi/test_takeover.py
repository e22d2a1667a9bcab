"""Clusters that CAPO made, and clusters that move to another management cluster."""

import pytest

from tests.harness.clusterapi import capo
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management

LIKE_CAPO = "[Moorage]\nown-vip-port=false\n"


async def made_by_capo(world, **spec):
    await world.build("cp-1", bastion={"spec": SMALL}, tags=["team-a"], **spec)
    world.add_machine("md-1", rootVolume={"sizeGiB": 5}, trunk=True)
    await world.ready()
    await world.crash()
    capo.unmark(world)
    world.cloud.forget()


def only_marks_were_written(world):
    for call in world.cloud.writes():
        fields = call.body if "tags" in call.body else next(iter(call.body.values()))
        assert (call.method, set(fields) - {"tags", "description"}) == ("PUT", set()), call


@pytest.mark.parametrize(("version", "api"), [("v1beta1", {"managedLoadBalancer": {}}), ("v1beta2", {})])
async def test_a_cluster_that_capo_made_is_adopted_with_every_id_kept(version, api):
    async with Management(version=version, conf=LIKE_CAPO) as world:
        await made_by_capo(world, apiServer=api)
        for row in world.rows("server"):
            world.kube.apply(capo.server_object(row["name"], instanceID=row["id"], ready=True))
        inventory = world.project.inventory()
        world.start()
        await world.settle()
        await world.ready()
        assert world.project.inventory() == inventory
        only_marks_were_written(world)
        assert all("moorage:1" in row["tags"] for row in world.rows("server"))
        assert [each["metadata"].get("finalizers") for each in world.kube.list("OpenStackServer")] == [
            None
        ] * 3
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_a_cluster_that_capo_made_can_be_deleted_before_it_was_ever_adopted():
    async with Management(conf=LIKE_CAPO) as world:
        await made_by_capo(world)
        world.delete_everything()
        world.start()
        await world.leaves_nothing()


async def test_a_machine_that_capo_left_half_built_is_found_through_its_openstackserver():
    async with Management() as world:
        await world.build()
        network = world.cluster()["status"]["network"]["id"]
        port = world.project.create("port", name="md-1-0", network_id=network)
        world.kube.apply(capo.server_object("md-1", resources={"ports": [{"id": port["id"]}]}))
        await world.wait(1)
        world.add_machine("md-1")
        await world.ready()
        assert world.named("port", "md-1-0")["device_id"] == world.one("server")["id"]
        await world.leaves_nothing()


async def test_a_status_that_points_at_somebody_elses_resources_gains_nothing():
    async with Management() as world:
        server = world.project.add_server("database", "10.0.0.7")
        world.before = world.project.inventory()
        await world.build("md-1")
        await world.crash()
        network = {
            "id": world.project.network_id,
            "subnets": [{"id": world.project.subnet_id, "name": "", "cidr": ""}],
        }
        status = {
            "network": network,
            "router": {"id": world.project.router_id},
            "bastion": {"id": server["id"]},
        }
        world.kube.patch("OpenStackCluster", "default/demo", {"status": status})
        world.kube.patch("OpenStackMachine", "default/md-1", {"status": {"instanceID": server["id"]}})
        world.delete_everything()
        world.start()
        await world.leaves_nothing()
        assert world.project.inventory() == world.before


@pytest.mark.parametrize("maker", ["Moorage", "CAPO"])
async def test_a_moved_cluster_keeps_its_resources_and_its_members(maker):
    async with Management(conf=LIKE_CAPO) as source:
        if maker == "CAPO":
            await made_by_capo(source)
        else:
            await source.build(
                "cp-1",
                "md-1",
                bastion={"spec": SMALL},
                apiServer={"managedLoadBalancer": {"allowedCIDRs": ["192.0.2.0/24"]}},
            )
            source.cloud.forget()
        inventory, status = source.project.inventory(), source.cluster()["status"]
        async with Management(cloud=source.cloud, project=source.project, seed=1) as target:
            source.kube.patch("Cluster", "default/demo", {"spec": {"paused": True}})
            await capo.move(
                source, target, ("Secret", "Cluster", "OpenStackCluster", "Machine", "OpenStackMachine")
            )
            target.kube.patch("Cluster", "default/demo", {"spec": {"paused": False}})
            await target.ready()
            await target.wait(70)
            assert source.project.inventory() == inventory
            assert maker == "CAPO" or source.cloud.writes() == []
            only_marks_were_written(source)
            assert target.cluster()["status"] | {"conditions": []} == status | {"conditions": []}
            await target.leaves_nothing()
