"""Scaling and replacing: Nodes are drained first, and etcd keeps its quorum."""

import asyncio

import pytest

from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.kube.etcd import EtcdMember, objection
from moorage.support.errors import UserError
from tests.harness.cluster.guests import MIRROR, pod
from tests.harness.cluster.site import Site, fail, joined, running
from tests.harness.cluster.site import history as whole_history


def history(site):
    return [each for each in whole_history(site) if each[0] != "snapshot"]


async def test_a_group_grows_after_the_first_token_has_expired(tmp_path):
    site = await running(tmp_path)
    await asyncio.sleep(25 * 3600)
    site.edit("nodeGroups:\n", "nodeGroups:  # ours\n  memory-optimised: {count: 1}\n")
    await site.update(node_count=2)
    assert await joined(site) == {"control-plane-1", "nodes-1", "nodes-2", "memory-optimised-1"}
    assert site.state.record().first_token not in site.user_data("nodes-2")
    assert "# ours" in site.file.read_text()

    site.edit("  memory-optimised: {count: 1}\n", "")
    await site.update()
    assert await joined(site) == {"control-plane-1", "nodes-1", "nodes-2"}
    assert len(site.project.rows("server_group")) == 2


async def test_without_the_api_the_first_token_serves_only_while_it_lives(tmp_path):
    site = Site(tmp_path)
    site.guests.booting = False
    await site.create()
    await site.update(node_count=2)
    assert site.state.record().first_token in site.user_data("nodes-2")
    await asyncio.sleep(23 * 3600)
    site.cloud.forget()
    with pytest.raises(UserError, match="need a new join token"):
        await site.update(node_count=3)
    assert site.cloud.writes() == []


async def test_a_plan_changes_neither_the_file_nor_kubernetes(tmp_path):
    site = await running(tmp_path, node_count=2)
    before = {path: path.read_bytes() for path in site.state.path.iterdir()}
    await site.update(yes=False, node_count=1, control_plane_count=3)
    assert "nodes-2-a-example-com will be drained and deleted" in site.output
    assert "- delete server" in site.output
    assert before == {path: path.read_bytes() for path in site.state.path.iterdir()}
    assert (site.cloud.writes(), site.guests.kube.writes()) == ([], [])


async def test_a_node_is_drained_before_its_server_goes(tmp_path):
    site = await running(tmp_path, node_count=3)
    kube, last = site.guests.kube, site.node_name("nodes-3")
    kube.apply(pod("web", last))
    kube.apply(pod("other", site.node_name("nodes-1")))
    kube.apply(pod("static", last, annotations=MIRROR))
    kube.apply(pod("agent", last, ownerReferences=[{"kind": "DaemonSet", "controller": True}]))
    await site.update(node_count=1)
    assert history(site) == [
        ("evicted", "default/web"),
        ("server deleted", "nodes-3"),
        ("server deleted", "nodes-2"),
    ]
    assert await joined(site) == {"control-plane-1", "nodes-1"}
    assert not [row for row in site.project.rows("port") if "nodes-2" in row["name"]]


async def test_a_disruption_budget_keeps_the_server_and_a_change_of_mind_uncordons_it(tmp_path):
    site = await running(tmp_path, node_count=2)
    name = site.node_name("nodes-2")
    site.guests.kube.apply(pod("database", name))
    site.guests.protected.add("default/database")
    with pytest.raises(UserError, match=r"default/database.*disruption budget"):
        await site.update(node_count=1)
    assert site.cloud.writes() == []
    assert site.guests.nodes()[name]["spec"]["unschedulable"]

    await site.update(node_count=2, wait=60)
    node = site.guests.nodes()[name]
    assert not node["spec"].get("unschedulable") and list(node["metadata"]["labels"]) == ["moorage/group"]


async def test_a_new_group_can_take_pods_before_the_old_one_is_drained_also_in_a_later_run(tmp_path):
    site = await running(tmp_path)
    site.guests.kube.apply(pod("web", site.node_name("nodes-1")))
    site.edit("  nodes:\n", "  large:\n")
    site.guests.booting = False
    with pytest.raises(UserError, match="large-1-a-example-com is not yet registered"):
        await site.update()

    site.guests.booting = True
    await joined(site)
    taint = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}
    site.guests.kube.patch("Node", site.node_name("large-1"), {"spec": {"taints": [taint]}})
    with pytest.raises(UserError, match="large-1-a-example-com is not initialised"):
        await site.update()

    site.guests.kube.patch("Node", site.node_name("large-1"), {"spec": {"taints": []}})
    await site.update()
    assert history(site) == [("joined", "large-1"), ("evicted", "default/web"), ("server deleted", "nodes-1")]


async def test_a_file_that_was_cut_short_or_lost_removes_no_node(tmp_path):
    site = await running(tmp_path, node_count=2)
    whole = site.file.read_text()
    for end, message in (("    count: 2", r"line \d+: nodeGroups.nodes.count"), ("nodeGroups", "nodeGroups")):
        site.file.write_text(whole[: whole.index(end)])
        with pytest.raises(UserError, match=f"{message} is not given, so nodes-2-a-example-com would be"):
            await site.update()
    site.file.unlink()
    with pytest.raises(UserError, match="--node-count is not given"):
        await site.create()
    await site.create(node_count=2)
    assert (site.cloud.writes(), site.file.read_text()) == ([], whole)

    site.file.write_text(whole[: whole.index("nodeGroups")] + "nodeGroups: {}")
    await site.update()
    assert list(site.servers()) == ["control-plane-1"]


async def test_without_the_api_a_worker_goes_only_with_cloudonly_and_a_control_plane_never(tmp_path):
    site = await running(tmp_path, control_plane_count=3, node_count=2)
    site.guests.sick.update(site.guests.members)
    with pytest.raises(UserError, match="--cloudonly"):
        await site.update(node_count=1)
    assert site.cloud.writes() == []
    await site.update(cloud_only=True)
    assert history(site) == [("server deleted", "nodes-2")]
    site.cloud.forget()
    with pytest.raises(UserError, match="no control plane is touched"):
        await site.update(control_plane_count=1, cloud_only=True)
    assert site.cloud.writes() == []


async def test_workers_that_failed_or_vanished_are_replaced_on_their_ports(tmp_path):
    site = await running(tmp_path, node_count=3, node_volume_size=10)
    before, old = site.inventory(), {key: row["id"] for key, row in site.servers().items()}
    fail(site, "nodes-1")
    site.project.delete("server", old["nodes-2"])
    site.cloud.force("server", old["nodes-3"], "SHUTOFF")
    await site.update()
    assert {key for key, row in site.servers().items() if row["id"] != old[key]} == {"nodes-1", "nodes-2"}
    assert site.inventory()["port"] == before["port"]
    assert site.counts() == {kind: len(ids) for kind, ids in before.items()}
    assert await joined(site) == set(old)


async def test_a_second_copy_of_a_server_goes_and_the_running_one_stays(tmp_path):
    site = await running(tmp_path)
    before, real = site.inventory(), site.servers()["nodes-1"]
    twin = site.project.add_server(real["name"], "10.0.9.9")
    twin.update(tags=list(real["tags"]), created="2001-01-01T00:00:00Z")
    site.cloud.force("server", twin["id"], "ERROR")
    (site.state.path / "ledger.json").unlink()
    await site.update()
    assert site.inventory()["server"] == before["server"]


async def test_a_new_size_is_for_new_servers_and_the_plan_says_so(tmp_path):
    site = await running(tmp_path)
    site.cloud.nova.add_flavor("large", 8, 16384, 40)
    site.edit("    size: small", "    size: large")
    await site.update(node_count=2)
    await site.update(yes=False)
    assert "1 outdated server, such as nodes-1-a-example-com" in site.output
    assert [row["flavor"]["original_name"] for row in site.servers().values()] == ["small", "small", "large"]


async def test_control_planes_come_and_go_one_at_a_time(tmp_path):
    site = await running(tmp_path)
    alone = site.counts()
    members_at_create = []
    site.cloud.before.append(
        lambda call: (
            (call.method, call.path) == ("POST", "/servers")
            and members_at_create.append((len(site.guests.members), len(site.project.rows("member"))))
        )
    )
    await site.update(control_plane_count=3)
    assert (members_at_create, len(site.guests.members)) == ([(1, 1), (2, 2)], 3)
    assert len(site.guests.balanced()) == 3

    site.guests.history.clear()
    balanced = []
    site.guests.kube.intercept = lambda call, done: (
        done
        and call.verb == "create"
        and "remove" in str(call.body)
        and balanced.append(len(site.project.rows("member")))
    )
    await site.update(control_plane_count=1)
    assert history(site) == [
        (what, f"control-plane-{number}") for number in (3, 2) for what in ("left etcd", "server deleted")
    ]
    assert (balanced, site.guests.stalls) == ([2, 1], [])
    assert site.counts() == alone


@pytest.mark.parametrize("count", [1, 3])
async def test_a_control_plane_that_had_left_etcd_at_a_crash_goes_even_after_a_change_of_mind(
    tmp_path, count
):
    site = await running(tmp_path, control_plane_count=3)
    old = site.servers()["control-plane-3"]["id"]
    shrinking = asyncio.create_task(site.update(control_plane_count=1))
    site.guests.kube.intercept = lambda call, done: history(site) and shrinking.cancel()
    await asyncio.wait([shrinking])
    assert history(site) == [("left etcd", "control-plane-3")]
    await site.update(control_plane_count=count)
    assert old not in site.inventory()["server"]
    assert (len(site.guests.members), len(site.project.rows("member"))) == (count, count)


async def test_the_founders_replacement_joins_and_starts_no_second_cluster(tmp_path):
    site = await running(tmp_path, control_plane_count=3)
    fail(site, "control-plane-1")
    await site.update()
    assert history(site) == [(what, "control-plane-1") for what in ("left etcd", "server deleted", "joined")]
    assert site.state.record().credential_secret not in site.user_data("control-plane-1")
    assert len(site.project.rows("member")) == 3


async def test_a_healthy_control_plane_stays_while_another_member_is_unwell(tmp_path):
    site = await running(tmp_path, control_plane_count=3)
    site.guests.sick.add(site.node_name("control-plane-1"))
    with pytest.raises(UserError, match=r"quorum at risk.*control-plane-1-a-example-com is not healthy"):
        await site.update(control_plane_count=1)
    assert (site.cloud.writes(), history(site)) == ([], [])


async def test_a_node_that_is_not_ready_is_no_reason_to_doubt_its_member(tmp_path):
    site = await running(tmp_path, control_plane_count=3)
    site.guests.unready[site.node_name("control-plane-2")] = "PLEG is not healthy"
    fail(site, "control-plane-3")
    await site.update()
    assert history(site) == [(what, "control-plane-3") for what in ("left etcd", "server deleted", "joined")]


async def test_a_member_that_is_unwell_for_a_moment_is_waited_for(tmp_path):
    site = await running(tmp_path, control_plane_count=3)
    site.guests.sick.add(site.node_name("control-plane-1"))
    asyncio.get_running_loop().call_later(60, site.guests.sick.clear)
    await site.update(control_plane_count=1)
    assert "Waiting for etcd: etcd's member control-plane-1" in site.output
    assert len(site.guests.members) == 1


@pytest.mark.parametrize(("provider", "probe"), [("amphora", ("HTTPS", "/readyz")), ("ovn", ("TCP", None))])
async def test_the_monitor_asks_for_readiness_where_it_can(tmp_path, provider, probe):
    site = Site(tmp_path, provider)
    await site.create(os_octavia_provider=provider)
    assert [(row["type"], row["url_path"]) for row in site.project.rows("healthmonitor")] == [probe]


async def test_a_cluster_with_a_tcp_monitor_gets_the_new_one_and_keeps_its_member(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(builder, "_AMPHORA", ())
        site = await running(tmp_path)
    await site.update()
    assert [row["type"] for row in site.project.rows("healthmonitor")] == ["HTTPS"]
    assert all("healthmonitors" in call.path for call in site.cloud.writes())


@pytest.mark.parametrize(
    ("count", "failed", "message"), [(1, 1, "empty cluster"), (3, 2, "no control plane is touched")]
)
async def test_when_the_quorum_is_lost_no_server_is_touched(tmp_path, count, failed, message):
    site = await running(tmp_path, control_plane_count=count)
    for number in range(failed):
        fail(site, f"control-plane-{number + 1}")
    with pytest.raises(UserError, match=message):
        await site.update(cloud_only=True)
    assert site.cloud.writes() == []


async def test_a_founder_that_ran_and_failed_unseen_is_not_taken_for_a_failed_build(tmp_path):
    site = Site(tmp_path)
    creating = asyncio.create_task(site.create())
    while not site.servers():
        await asyncio.sleep(0.5)
    creating.cancel()
    await asyncio.sleep(3600)
    fail(site, "control-plane-1")
    with pytest.raises(UserError, match="empty cluster"):
        await site.create()


async def test_a_deleted_load_balancer_comes_back_at_the_same_addresses(tmp_path):
    site = await running(tmp_path)
    (old,) = site.project.rows("loadbalancer")
    site.project.call("DELETE", "load-balancer", f"/lbaas/loadbalancers/{old['id']}?cascade=true")
    await asyncio.sleep(10)
    await site.update()
    (new,), (floating,) = site.project.rows("loadbalancer"), site.project.rows("floatingip")
    assert new["id"] != old["id"]
    assert (new["vip_address"], floating["floating_ip_address"]) == site.state.record().addresses


@pytest.mark.parametrize(
    ("voters", "healthy", "leaving", "allowed"),
    [
        ("abc", "abc", "c", True),
        ("abc", "ab", "c", True),
        ("ab", "ab", "b", True),
        ("abc", "ab", "b", False),
        ("abc", "a", "c", False),
        ("ab", "a", "b", False),
        ("a", "a", "a", False),
        ("a", "a", "learner", True),
    ],
)
def test_a_member_may_leave_only_if_a_healthy_majority_stays(voters, healthy, leaving, allowed):
    members = {name: EtcdMember(ord(name), name) for name in voters} | {
        "learner": EtcdMember(1, learner=True)
    }
    assert (objection(list(members.values()), set(healthy), members[leaving]) == "") is allowed
