"""Writes that arrive late, reads that are out of date, and parts that go in another order than usual."""

import math

import pytest

from tests.fakes.cloud import faults
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management


async def test_a_port_that_arrives_late_for_a_bastion_that_is_no_longer_wanted_is_removed():
    async with Management() as world:
        await world.build(apiServer={})
        rule = world.cloud.inject(faults.late(20, reset=True), "POST", "network", "/ports$")
        world.edit(bastion={"spec": SMALL})
        await world.until(lambda: rule.hits)
        world.edit(bastion={"enabled": False})
        await world.wait(130)
        assert [call.status for call in world.cloud.writes("network", "/ports")] == [201, 204]


async def test_a_machine_waits_for_a_load_balancer_that_cannot_be_read_but_not_for_one_that_is_gone():
    async with Management() as world:
        await world.build("cp-1", "cp-2")
        balancer = world.one("loadbalancer")["id"]
        world.cloud.row("loadbalancer", balancer).shown_at = math.inf
        forbidden = faults.error(403, "Policy does not allow this request to be performed.")
        rule = world.cloud.inject(forbidden, "GET", "load-balancer", f"/{balancer}$", times=None)
        await world.says("CannotReadBack")
        world.delete("cp-1")
        await world.wait(130)
        assert world.condition("cp-1")["reason"] == "WaitingForLoadBalancer"

        rule.remove()
        world.project.set_quota(loadbalancer=0)
        world.project.delete("loadbalancer", balancer)
        await world.until(lambda: not world.machine("cp-1"))
        assert world.rows("loadbalancer") == []


@pytest.mark.parametrize("borrowed", [False, True])
@pytest.mark.parametrize("loss", ["server", "machine"])
async def test_the_endpoint_leaves_a_machine_whose_port_outlasts_it(loss, borrowed):
    async with Management() as world:
        project, api = world.project, {}
        if borrowed:
            theirs = project.create("floatingip", floating_network_id=project.external_network_id)
            api["floatingIP"] = theirs["floating_ip_address"]
        await world.build("cp-1", apiServer=api)
        world.add_machine("cp-2")
        await world.ready()
        floating, first = world.one("floatingip"), world.named("port", "cp-1-0")
        assert floating["port_id"] == first["id"]
        if loss == "server":
            project.delete("server", first["device_id"])
        else:
            world.cloud.stall("delete_server")
            world.delete("cp-1")
        await world.wait(130)
        assert first in world.rows("port") and floating["port_id"] == world.named("port", "cp-2-0")["id"]


async def test_an_endpoint_that_was_free_a_moment_ago_stays_with_whoever_has_taken_it():
    async with Management() as world:
        await world.build(apiServer={})
        await world.restart()
        await world.wait(5)
        floating = world.one("floatingip")
        vip = world.project.create("port", network_id=world.cluster()["status"]["network"]["id"])
        world.project.update("floatingip", floating["id"], port_id=vip["id"])
        world.add_machine("cp-1")
        await world.ready()
        assert floating["port_id"] == vip["id"]


@pytest.mark.parametrize("others", [(), ("cp-1",)])
async def test_a_server_outlasts_a_late_write_that_makes_it_a_member(others):
    async with Management() as world:
        await world.build(*others)
        late = world.cloud.inject(faults.late(25, reset=True), "PUT", "load-balancer", "members")
        world.add_machine("cp-2")
        await world.until(lambda: late.hits)
        world.delete("cp-2")
        await world.until(lambda: "cp-2" in world.members())
        assert world.named("server", "cp-2")["status"] == "ACTIVE"
        await world.until(lambda: not world.machine("cp-2"))
        assert world.members() == list(others)


async def test_no_server_is_made_on_a_port_whose_delete_may_still_arrive():
    async with Management() as world:
        await world.build(bastion={"spec": SMALL})
        late = world.cloud.inject(faults.late(25, reset=True), "DELETE", "network", "ports")
        world.cloud.inject(faults.error(503), "DELETE", "network", "ports", times=3)
        world.edit(bastion={"enabled": False})
        await world.until(lambda: late.hits)
        world.edit(bastion={"enabled": True})
        await world.wait(200)
        await world.ready()
        assert world.named("port", "demo-bastion-0")["device_id"] == world.one("server")["id"]
