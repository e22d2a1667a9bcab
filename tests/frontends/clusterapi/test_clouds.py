"""Clouds as operators really configure them, and routine states that are no faults."""

import base64

import pytest

from tests.fakes.cloud import faults
from tests.fakes.cloud.profiles import OVN_FIRST
from tests.harness.clusterapi.world import Management


async def test_a_soft_deleted_server_goes_with_its_machine_and_not_before():
    async with Management() as world:
        world.cloud.soft_delete = True
        await world.build("cp-1", "cp-2")
        world.add_machine("md-1", rootVolume={"sizeGiB": 5})
        await world.ready()
        world.delete("md-1")
        await world.until(lambda: not world.machine("md-1"), 60)
        assert (len(world.made("server")), world.made("volume")) == (2, [])

        server = world.named("server", "cp-2")
        world.project.delete("server", server["id"])
        await world.says("InstanceDeleted", "cp-2")
        await world.until(lambda: world.members() == ["cp-1"])
        world.project.call("POST", "compute", f"/servers/{server['id']}/action", {"restore": None})
        await world.ready()
        assert world.members() == ["cp-1", "cp-2"]
        await world.leaves_nothing()


async def test_a_port_that_nova_left_bound_is_deleted():
    async with Management() as world:
        world.cloud.unbinding_fails = True
        await world.build("md-1")
        await world.leaves_nothing()


async def test_backups_and_migrations_leave_a_machine_ready_and_a_reboot_asks_for_nothing():
    async with Management() as world:
        await world.build()
        world.add_machine("md-1", rootVolume={"sizeGiB": 5})
        await world.ready()
        server, volume = world.named("server", "md-1")["id"], world.one("volume")["id"]
        world.cloud.force("server", server, "MIGRATING")
        for status in ("backing-up", "retyping", "maintenance", "in-use"):
            world.cloud.force("volume", volume, status)
            await world.wait(130)
            assert world.condition("md-1")["status"] == "True"
        world.cloud.force("server", server, "REBOOT")
        assert await world.says("InstanceNotReady", "md-1") == f"Its server {server} is REBOOT."


async def test_where_ovn_is_the_default_it_makes_its_own_port_and_gets_its_algorithm():
    async with Management(OVN_FIRST) as world:
        await world.build("cp-1", "cp-2")
        balancer = world.one("loadbalancer")
        assert world.cloud.row("port", balancer["vip_port_id"])["name"].startswith("ovn-lb-vip-")
        assert (world.one("pool")["lb_algorithm"], world.members()) == ("SOURCE_IP_PORT", ["cp-1", "cp-2"])
        assert [call for call in world.cloud.writes() if call.status >= 400] == []
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_a_cacert_of_one_newline_is_none():
    async with Management() as world:
        world.kube.patch("Secret", "default/cloud", {"data": {"cacert": base64.b64encode(b"\n").decode()}})
        await world.build("cp-1")
        await world.leaves_nothing()


@pytest.mark.parametrize(("reason", "wrong"), [("InvalidIdentity", "auth_url"), ("LoginFailed", "password")])
async def test_conditions_are_true_during_a_long_pass(reason, wrong):
    async with Management() as world:
        world.use({**world.auth, wrong: "wrong"})
        world.add_cluster()
        await world.says(reason)
        world.cloud.inject(faults.slow(10), "WRITE", "network", times=None)
        world.use(world.auth)
        await world.wait(5)
        assert world.condition()["reason"] == "Provisioning"
        assert world.condition(type="OpenStackAuthenticationSucceeded")["status"] == "True"

        await world.ready()
        world.delete("demo")
        await world.wait(5)
        assert (world.condition()["status"], world.condition()["reason"]) == ("False", "Deleting")
