"""`imageRef`: the image is the one that ORC has put into Glance."""

from moorage.frontends.clusterapi.api import neighbours
from tests.harness.clusterapi import manifests
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management

BY_REF = {"image": {"imageRef": {"name": "node"}}}


def blank(world):
    return next(id for id, row in world.cloud.store.tables["image"].items() if row["name"] == "blank")


async def test_servers_wait_with_a_reason_until_the_image_is_available_and_then_outlive_it():
    async with Management() as world:
        world.add_cluster(bastion={"spec": SMALL | BY_REF})
        world.add_machine("md-1", **BY_REF)
        assert "does not exist" in await world.says("WaitingForImage", "md-1")
        assert "does not exist" in await world.says("WaitingForImage")
        world.kube.apply(manifests.image("node", reason="InvalidConfiguration"))
        await world.until(
            lambda: "ORC says: InvalidConfiguration" in world.condition("md-1")["message"], limit=2
        )
        assert world.rows("server") == []

        world.kube.apply(manifests.image("node", blank(world)))
        await world.until(lambda: len(world.rows("server")) == 2, limit=3)
        await world.ready()
        assert world.machine("md-1")["status"]["resolved"]["imageID"] == blank(world)
        world.kube.delete("Image", "default/node")
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_orc_may_be_installed_after_us():
    async with Management(orc=False) as world:
        await world.build("cp-1")
        world.add_machine("md-1", **BY_REF)
        assert "images.openstack.k-orc.cloud is not installed" in await world.says("NotFound", "md-1")
        world.kube.install(neighbours.IMAGES[0])
        world.kube.apply(manifests.image("node", blank(world)))
        await world.ready()


async def test_another_namespaces_image_is_not_used():
    async with Management() as world:
        world.kube.apply(manifests.image("node", blank(world), namespace="other"))
        world.add_server("alone", **BY_REF)
        await world.says("WaitingForImage", "alone")
        await world.leaves_nothing()
