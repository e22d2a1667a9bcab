"""What `update` checks before it changes anything, and what it waits for before a Node goes."""

import asyncio
import shutil

import pytest

from moorage.clients.kube.objects import EXCLUDED
from moorage.frontends.cluster.cloud import builder
from moorage.model import marks, owners
from moorage.model.marks import Owner
from moorage.support.errors import UserError
from tests.harness.cluster.guests import pod
from tests.harness.cluster.site import NAME, fail, running


def add_service(site, *keys):
    """Makes a Service's load balancer as the cluster's cloud controller would, and returns its members."""
    mark = Owner.of(builder.cluster_id(NAME), owners.SERVICE, "default", "web", "1").mark("lb")
    ports = [site.project.rows("port", device_id=site.servers()[key]["id"])[0] for key in keys]
    members = [{"address": port["fixed_ips"][0]["ip_address"], "protocol_port": 30080} for port in ports]
    site.project.create(
        "loadbalancer",
        name="web",
        tags=marks.as_tags(mark),
        vip_subnet_id=ports[0]["fixed_ips"][0]["subnet_id"],
        pools=[{"name": "web", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN", "members": members}],
    )
    return site.project.rows("member", protocol_port=30080)


async def test_a_node_leaves_the_pools_before_it_loses_a_pod(tmp_path):
    site = await running(tmp_path, node_count=2)
    name = site.node_name("nodes-2")
    site.guests.kube.apply(pod("web", name))
    _, member = add_service(site, "nodes-1", "nodes-2")
    site.cloud.cycle = 60
    update = asyncio.ensure_future(site.update(node_count=1))

    await asyncio.sleep(120)
    assert EXCLUDED in site.guests.nodes()[name]["metadata"]["labels"]
    site.project.call("DELETE", "load-balancer", f"/lbaas/pools/{member.parent['id']}/members/{member['id']}")
    await asyncio.sleep(55)
    assert site.guests.history == []
    await update
    assert site.guests.history == [("evicted", "default/web"), ("server deleted", name)]


async def test_a_member_that_stays_is_named_and_keeps_only_a_node_that_serves(tmp_path):
    site = await running(tmp_path, node_count=3)
    add_service(site, "nodes-1", "nodes-2", "nodes-3")
    with pytest.raises(UserError, match=r"load balancer web .* still sends to it.*--cloudonly"):
        await site.update(node_count=2)
    assert site.cloud.writes() == []

    fail(site, "nodes-3")
    await site.update()
    await site.update(node_count=1, cloud_only=True)
    site.guests.kube.delete("Node", site.node_name("nodes-2"))
    # The cloud controller never empties a pool.
    site.guests.kube.patch(
        "Node", site.node_name("control-plane-1"), {"metadata": {"labels": {EXCLUDED: ""}}}
    )
    await site.update(node_count=0)
    assert list(site.servers()) == ["control-plane-1"]


async def test_an_old_copy_of_the_state_removes_no_node_that_it_does_not_know(tmp_path):
    site = await running(tmp_path / "state")
    shutil.copytree(site.state.path, tmp_path / "copy")
    await site.update(node_count=3)
    shutil.copytree(tmp_path / "copy", site.state.path, dirs_exist_ok=True)
    site.cloud.forget()
    for yes in (False, True, True):
        with pytest.raises(UserError, match=r"is an old copy .* 2 servers \(nodes-2-a-example-com, nodes-3"):
            await site.update(yes=yes)
    assert site.cloud.writes() == []

    await site.update(node_count=3)
    await site.update(node_count=1)
    assert set(site.servers()) == {"control-plane-1", "nodes-1"}


@pytest.mark.parametrize(("old", "new"), [("count: 4", "count: 2"), ("- 0.0.0.0/0", "- 192.0.2.0/24")])
async def test_an_old_copy_of_the_state_undoes_no_change_until_it_has_caught_up(tmp_path, old, new):
    site = await running(tmp_path / "state", node_count=4)
    shutil.copytree(site.state.path, tmp_path / "copy")
    site.edit(old, new)
    await site.update()
    shutil.copytree(tmp_path / "copy", site.state.path, dirs_exist_ok=True)
    site.cloud.forget()
    for flags in ({"yes": False}, {}, {"node_count": 0}):
        with pytest.raises(UserError, match=r"is an old copy .* changed from another copy"):
            await site.update(**flags)

    site.edit(old, new)
    await site.update()
    assert site.cloud.writes() == []
    site.edit(new, old)
    await site.update()
    assert [len(row["tags"]) for row in site.project.rows("security_group") if row["tags"]] == [1]


async def test_a_command_that_dies_as_it_tags_the_cloud_does_not_make_its_own_folder_old(tmp_path):
    site = await running(tmp_path)
    assert await site.killed(site.update(node_count=2), 1)
    await site.update(node_count=0)
    assert list(site.servers()) == ["control-plane-1"]


async def test_a_control_plane_that_is_still_joining_finishes_before_it_is_removed(tmp_path):
    site = await running(tmp_path)
    growing = asyncio.ensure_future(site.update(control_plane_count=3))
    while site.servers().get("control-plane-2", {}).get("status") != "ACTIVE":
        await asyncio.sleep(1)
    growing.cancel()
    await asyncio.wait([growing])
    site.guests.history.clear()
    await site.update(control_plane_count=1)
    assert [what for what, _ in site.guests.history] == ["snapshot", "joined", "left etcd", "server deleted"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("image: blank", "image: blanc", "no such image"),
        ("size: small", "size: smal", "no such flavor"),
        ("- nova", "- nove", "nove.*is not available"),
    ],
)
async def test_a_name_that_the_cloud_lacks_is_refused_though_no_server_is_to_be_made(
    tmp_path, old, new, message
):
    site = await running(tmp_path)
    site.edit(old, new)
    for yes in (False, True):
        with pytest.raises(UserError, match=message):
            await site.update(yes=yes)


async def test_an_image_that_was_retired_does_not_stop_a_group_from_shrinking(tmp_path):
    site = await running(tmp_path, node_count=2)
    site.cloud.store.remove(site.cloud.row("image", site.cloud.image_id))
    await site.update(node_count=1)
    assert set(site.servers()) == {"control-plane-1", "nodes-1"}
