"""OpenStackServers that stand alone."""

from tests.harness.clusterapi import capo, manifests
from tests.harness.clusterapi.world import Management


def status(world):
    return world.find("alone")["status"]


async def test_it_waits_for_its_user_data_and_then_runs_without_any_cluster():
    async with Management() as world:
        ports = [{"network": {"id": world.project.network_id}, "disablePortSecurity": True}]
        spec = {"userDataRef": {"name": "boot"}, "availabilityZone": "nova", "rootVolume": {"sizeGiB": 5}}
        world.add_server("alone", ports=ports, **spec)
        await world.says("WaitingForBootstrapData", "alone")
        world.kube.apply(manifests.secret("boot", {"value": "#cloud-config"}))
        await world.until(lambda: world.rows("volume"), limit=3)
        await world.ready()
        assert (status(world)["ready"], status(world)["instanceID"]) == (True, world.one("server")["id"])
        assert world.named("port", "alone-0")["port_security_enabled"] is False
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_a_server_that_is_deleted_is_reported_and_not_made_again():
    async with Management() as world:
        world.add_server("alone")
        await world.ready()
        world.project.delete("server", world.one("server")["id"])
        await world.says("InstanceDeleted", "alone")
        await world.restart()
        await world.wait(300)
        assert (status(world)["ready"], world.rows("server")) == (False, [])
        await world.leaves_nothing()


async def test_one_that_capo_made_is_adopted():
    async with Management() as world:
        world.add_server("alone", trunk=True)
        await world.ready()
        await world.crash()
        capo.unmark(world)
        inventory = world.project.inventory()
        world.start()
        await world.until(lambda: "moorage:1" in world.one("server")["tags"])
        await world.settle()
        assert world.project.inventory() == inventory
        await world.leaves_nothing()


async def test_capos_record_of_a_machine_gets_no_server_even_if_a_restore_has_lost_its_owner():
    async with Management() as world:
        await world.build("md-1")
        for name in ("md-1", "demo-bastion"):
            world.add_server(name)
        await world.wait(100)
        assert len(world.rows("server")) == 1


async def test_capos_record_of_a_bastion_that_has_been_replaced_is_deleted():
    async with Management() as world:
        await world.build(bastion={"spec": manifests.SMALL})
        world.kube.apply(capo.server_object("demo-bastion", instanceID=world.one("server")["id"], ready=True))
        await world.wait(70)
        assert world.kube.list("OpenStackServer")
        world.edit(bastion={"spec": {"configDrive": True}})
        await world.until(lambda: not world.kube.list("OpenStackServer"))
