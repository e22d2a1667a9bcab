"""Trunks, and the subports that software on a server adds to them."""

from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management


def add_subport(world, **fields):
    network = world.cluster()["status"]["network"]["id"]
    port = world.project.create("port", network_id=network, **fields)
    body = {"sub_ports": [{"port_id": port["id"], "segmentation_type": "vlan", "segmentation_id": 100}]}
    world.project.call("PUT", "network", f"/trunks/{world.one('trunk')['id']}/add_subports", body)
    assert port["id"] in [each["port_id"] for each in world.one("trunk")["sub_ports"]]
    return port


async def test_a_port_gets_its_trunk_before_the_server_and_a_port_can_do_without():
    async with Management() as world:
        await world.build(tags=["team-a"])
        world.add_machine("md-1", trunk=True, ports=[{"nameSuffix": "vlans"}, {"trunk": False}])
        await world.ready()
        trunk, port = world.one("trunk"), world.named("port", "md-1-vlans")
        assert (trunk["name"], trunk["port_id"], trunk["tags"]) == (port["name"], port["id"], ["team-a"])
        assert port["device_id"] == world.one("server")["id"]
        assert world.condition("md-1", "moorage/SpecHonoured")["status"] == "True"
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_subports_go_with_their_server_even_across_a_crash_after_the_trunk_has_gone():
    async with Management() as world:
        await world.build()
        world.add_machine("md-1", trunk=True)
        await world.ready()
        subport = add_subport(world)
        await world.stays_quiet()
        world.cloud.after.append(
            lambda call: call.method == "DELETE" and "trunks" in call.path and world.kill()
        )
        world.delete("md-1")
        await world.until(lambda: not world.rows("trunk"))
        assert world.cloud.row("port", subport["id"])
        await world.restart()
        await world.until(lambda: not world.machine("md-1"))
        assert not world.cloud.row("port", subport["id"])
        await world.leaves_nothing()


async def test_a_subport_that_another_owner_made_stays():
    async with Management() as world:
        await world.build()
        world.add_machine("md-1", trunk=True)
        await world.ready()
        subport = add_subport(world, description=f"[moorage:1:{'a' * 12}:v{'a' * 12}:aaaaaa:server.p0]")
        world.delete("md-1")
        await world.until(lambda: not world.machine("md-1"))
        assert world.cloud.row("port", subport["id"]) and not world.rows("trunk")


async def test_a_bastion_that_is_replaced_takes_its_trunk_and_subports_along():
    async with Management() as world:
        await world.build(bastion={"spec": {**SMALL, "trunk": True}})
        subport = add_subport(world)
        world.edit(bastion={"spec": {"trunk": False}})
        await world.until(lambda: not world.cloud.row("port", subport["id"]))
        await world.ready()
        assert world.rows("trunk") == []
        await world.leaves_nothing()


async def test_a_cloud_without_trunks_is_never_asked_for_any_and_makes_no_server_that_needs_one():
    async with Management(trunks=False) as world:
        await world.build("md-1")
        world.add_machine("md-2", trunk=True)
        assert "extension trunk" in await world.says("Unsupported", "md-2")
        assert [row["name"] for row in world.rows("server")] == ["md-1"]
        await world.leaves_nothing()
        assert not [call for call in world.cloud.calls() if "trunk" in call.path]
