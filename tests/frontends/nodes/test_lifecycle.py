"""`cloud-node-lifecycle`: above all, when a Node is not deleted."""

import pytest

from moorage.frontends.nodes.lifecycle import SEEN_IN
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.support.config import Credentials
from tests.fakes.cloud import faults
from tests.fakes.kube import node
from tests.harness.nodes import NodeWorld


def cluster():
    world = NodeWorld()
    return world, [world.join(name) for name in ("a", "b")]


async def test_a_node_whose_server_is_gone_is_deleted_once_it_is_unready():
    world, (server, _) = cluster()
    async with world:
        await world.wait(1)
        world.project.delete("server", server["id"])
        await world.wait(400)
        assert world.node("a")
        world.set_ready("a", "Unknown")
        await world.wait(1)
        assert not world.node("a") and world.node("b")
        assert [event.split(":")[0] for event in world.events("a")] == ["DeletingNode"]


async def test_a_node_is_tainted_while_its_server_is_shut_off():
    world, (server, _) = cluster()
    async with world:
        world.set_ready("a", "False")
        for status in ("ERROR", "ACTIVE"):
            world.cloud.force("server", server["id"], status)
            await world.wait(20)
            assert world.taints("a") == []
        world.cloud.force("server", server["id"], "SHUTOFF")
        await world.wait(6)
        assert world.taints("a") == ["shutdown"]
        world.set_ready("a", "True")
        await world.wait(1)
        assert world.taints("a") == []


async def test_soft_deleted_servers_lose_their_nodes_after_a_second_look_unless_they_are_restored():
    world, servers = cluster()
    async with world:
        world.cloud.soft_delete = True
        for name, server in zip("ab", servers, strict=True):
            world.project.delete("server", server["id"])
            world.set_ready(name, "Unknown")
        await world.wait(15)
        assert world.taints("a") == world.taints("b") == ["shutdown"]
        world.project.call("POST", "compute", f"/servers/{servers[1]['id']}/action", {"restore": None})
        await world.wait(60)
        assert not world.node("a") and world.node("b")


async def test_a_renamed_server_is_not_a_missing_one():
    world, (server, _) = cluster()
    async with world:
        world.set_ready("a", "False")
        await world.wait(10)
        world.project.update("server", server["id"], name="größer [2]")
        await world.wait(10)
        world.cloud.forget()
        await world.wait(10)
        assert world.node("a")
        assert {call.path for call in world.cloud.log} == {"/servers/detail"}


@pytest.mark.parametrize(
    "fault",
    [
        faults.reply(404, {"error_code": "APIGW.0101", "error_msg": "The API does not exist"}),
        faults.reply(404, {"itemNotFound": {"code": 404, "message": "The resource could not be found."}}),
        faults.reply(404, b"<html><title>404 Not Found</title></html>"),
        faults.error(403, "Policy doesn't allow it."),
        faults.error(500, "Unexpected API Error."),
        faults.bad_gateway(),
        faults.refused(),
    ],
)
async def test_no_answer_but_novas_own_deletes_a_node(fault):
    world, (server, _) = cluster()
    async with world:
        await world.wait(1)
        rule = world.cloud.inject(fault, "GET", "compute", f"/servers/{server['id']}", times=None)
        world.project.delete("server", server["id"])
        world.set_ready("a", "Unknown")
        await world.wait(120)
        assert rule.hits and world.node("a")
        world.cloud.heal()
        await world.until(lambda: not world.node("a"), 60)


@pytest.mark.parametrize("seen_before", [True, False])
async def test_credentials_of_another_project_delete_nothing(seen_before):
    world, _ = cluster()
    async with world:
        if seen_before:
            await world.wait(1)
        await world.crash()
        world.auth = world.cloud.project("other").auth()
        world.set_ready("a", "Unknown")
        world.start()
        await world.wait(60)
        world.set_ready("b", "Unknown")
        await world.wait(600)
        for name in "ab":
            assert world.node(name)
            assert [event.split(":")[0] for event in world.events(name)] == ["NodeNotDeleted"]


async def test_credentials_that_change_during_the_read_delete_nothing(monkeypatch):
    runtimes, started = [], Runtime.started
    monkeypatch.setattr(Runtime, "started", lambda self, **k: runtimes.append(self) or started(self, **k))
    world, (server, _) = cluster()
    other = Credentials.of(world.cloud.project("other").auth())
    async with world:
        await world.wait(1)
        world.project.update(
            "server", server["id"], name="renamed"
        )  # so that a second read follows the first
        world.cloud.after.append(lambda call: runtimes[0].engine.cloud.replace_credentials(other))
        world.set_ready("a", "Unknown")
        await world.wait(60)
        assert any(call.status == 404 for call in world.cloud.log) and world.node("a")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"providerID": "openstack://Far/0a"},
        {"providerID": "openstack:///0a", "labels": {"topology.kubernetes.io/region": "Far"}},
        {"providerID": "openstack:///0a", "annotations": {SEEN_IN: "{"}},
        {"providerID": "aws:///0a"},
    ],
)
async def test_a_node_that_may_be_elsewhere_is_never_deleted(fields):
    world, _ = cluster()
    async with world:
        world.kube.apply(node("far", ready=False, **fields))
        await world.wait(60)
        assert world.node("far")


async def test_a_node_that_lived_without_a_visible_server_is_never_deleted():
    world, _ = cluster()
    server = world.cloud.project("other").add_server("far")
    world.kube.apply(node("far", providerID=f"openstack:///{server['id']}"))
    async with world:
        await world.wait(5)
        world.set_ready("far", "Unknown")
        await world.restart()
        await world.wait(60)
        assert world.node("far")


async def test_a_server_that_went_before_the_first_start_is_vouched_for_by_the_others():
    world, (server, _) = cluster()
    world.project.delete("server", server["id"])
    world.set_ready("a", "Unknown")
    async with world:
        await world.wait(6)
        assert not world.node("a")
        assert [event.split(":")[0] for event in world.events("a")] == ["DeletingNode"]


async def test_a_stale_cache_deletes_no_node_that_is_back():
    world, (server, _) = cluster()
    async with world:
        world.set_ready("a", "Unknown")
        await world.wait(1)
        world.kube.stall_watches()
        world.project.delete("server", server["id"])
        world.kube.delete("Node", "a")
        world.join("a", ready=False)
        await world.wait(60)
        assert world.node("a")


async def test_a_refused_deletion_is_reported_and_tried_again():
    world, (server, _) = cluster()
    async with world:
        await world.wait(1)
        world.kube.fail("delete", "nodes", status=403)
        world.project.delete("server", server["id"])
        world.set_ready("a", "False")
        await world.wait(10)
        assert not world.node("a")
        assert any(event.startswith("DeletingNodeFailed") for event in world.events("a"))


def hide_servers(world, ids):
    """Nova lists none of them, and answers for each as for one that was deleted."""
    world.cloud.inject(faults.reply(200, {"servers": []}), "GET", "compute", "/servers/detail", times=None)
    for id in ids:
        body = {"itemNotFound": {"code": 404, "message": f"Instance {id} could not be found."}}
        world.cloud.inject(faults.reply(404, body), "GET", "compute", f"/servers/{id}", times=None)


@pytest.mark.parametrize(("count", "seconds"), [(30, 6), (1, 6), (3, 900)])
async def test_no_node_is_deleted_while_nova_shows_nothing(count, seconds):
    world = NodeWorld()
    ids = [world.join(f"n{number}")["id"] for number in range(count + 1)]
    async with world:
        await world.wait(1)
        for number in range(count):
            world.set_ready(f"n{number}", "Unknown")
        for _ in range(2):  # two short spells are not one long one
            hide_servers(world, ids)
            await world.wait(seconds)
            world.cloud.heal()
            await world.wait(300)
        assert any(call.status == 404 for call in world.cloud.log)
        assert len(world.kube.list("Node")) == count + 1
        assert any("NodeNotDeleted" in event for event in world.events("n0")) == (seconds > 300)


async def test_several_nodes_are_deleted_after_a_second_look():
    world, servers = cluster()
    async with world:
        await world.wait(1)
        for name, server in zip("ab", servers, strict=True):
            world.set_ready(name, "Unknown")
            world.project.delete("server", server["id"])
        await world.wait(25)
        assert len(world.kube.list("Node")) == 2
        await world.wait(15)
        assert world.kube.list("Node") == []


async def test_a_port_that_nova_failed_to_unbind_only_delays_the_deletion():
    world, (server, _) = cluster()
    async with world:
        await world.wait(1)
        world.project.delete("server", server["id"])
        world.project.create("port", network_id=world.project.network_id, device_id=server["id"])
        world.set_ready("a", "Unknown")
        await world.wait(290)
        assert world.node("a")
        await world.wait(20)
        assert not world.node("a")
