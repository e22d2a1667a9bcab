"""`upgrade`, `edit`, `rolling-update` and `validate`, on the model cloud."""

import asyncio

import pytest

from moorage.clients.kube.objects import EXCLUDED
from moorage.frontends.cluster.bootstrap import renewal
from moorage.support.clock import timestamp
from moorage.support.errors import UserError
from tests.harness.cluster.guests import pod
from tests.harness.cluster.site import fail, history, is_change, joined, running

OLD, NEW = "1.33.4", "1.34.3"
REPEATED = ("pods", "secrets")  # each run makes its own helper Pods and join token


def ids(site):
    return {row["id"] for row in site.servers().values()}


def versions(site):
    return {site.guests.versions[name] for name in site.guests.nodes()} | {site.guests.proxy_version()}


async def killed_at_next_change(site, command):
    """Kills it once it has changed the cloud, a Kubernetes object, etcd's members or the record."""
    task, record, members = (
        asyncio.ensure_future(command),
        site.state.read("record.json"),
        set(site.guests.members),
    )

    def kill(call=None):
        if call and is_change(call):
            task.cancel()
        if site.state.read("record.json") != record or members - set(site.guests.members):
            task.cancel()

    def kill_in_kubernetes(call, done):
        if done and call.verb in ("patch", "delete") and call.resource not in REPEATED:
            task.cancel()
        kill()

    site.cloud.after.append(kill)
    site.guests.kube.intercept = kill_in_kubernetes
    await asyncio.wait([task])
    site.cloud.after.remove(kill)
    return task.cancelled() or task.result() is not None


async def test_an_upgrade_is_shown_and_then_replaces_each_server_new_before_old(tmp_path):
    site = await running(tmp_path, kubernetes_version=OLD)
    site.guests.kube.apply(pod("web", site.node_name("nodes-1")))
    held = site.counts()
    await site.upgrade(NEW, yes=False)
    assert OLD in site.file.read_text()
    await site.upgrade(NEW)
    await site.update(wait=600)
    assert "2 outdated servers" in site.output
    await site.roll(yes=False)
    assert "2. Launch control-plane-2-a-example-com, with Kubernetes 1.34.3." in site.output
    assert (
        "8. nodes-1-a-example-com will be drained and deleted, since it has Kubernetes 1.33.4." in site.output
    )
    assert (site.cloud.calls("POST", "compute"), site.guests.kube.writes()) == ([], [])

    await site.roll()
    assert history(site) == [
        ("snapshot", ""),
        ("joined", "control-plane-2"),
        ("left etcd", "control-plane-1"),
        ("server deleted", "control-plane-1"),
        ("DNS upgraded", "control-plane-2"),
        ("joined", "nodes-2"),
        ("evicted", "default/web"),
        ("server deleted", "nodes-1"),
    ]
    assert (versions(site), site.counts(), site.guests.stalls) == ({NEW}, held, [])
    assert site.guests.kube.get("ClusterRoleBinding", "kubeadm:apiserver-kubelet-client")
    site.cloud.forget()
    await site.roll()
    assert site.cloud.writes() == []


@pytest.mark.parametrize("control_planes", [1, 3])
async def test_a_rollout_that_is_killed_after_each_change_finishes_with_no_duplicate(
    tmp_path, control_planes
):
    """The model also fails any run in which etcd loses its quorum, or a Node is outside the skew."""
    site = await running(tmp_path, kubernetes_version=OLD, control_plane_count=control_planes)
    before, held, kills = ids(site), site.counts(), 0
    await site.upgrade(NEW)
    while await killed_at_next_change(site, site.roll()):
        kills += 1
        assert site.guests.quorum() and kills < 100
    assert kills > 12 * (control_planes + 1)
    assert len(site.cloud.calls("POST", "compute", "^/servers$")) == control_planes + 1
    assert (versions(site), site.counts(), len(site.guests.members)) == ({NEW}, held, control_planes)
    assert ids(site).isdisjoint(before)
    print(f"killed {kills} times")


async def test_the_name_of_the_first_control_plane_comes_back_and_joins(tmp_path):
    site = await running(tmp_path, node_count=0)
    for expected in ("control-plane-2", "control-plane-1"):
        await site.roll(force=True)
        assert await joined(site) == {expected}
    assert site.state.record().credential_secret not in site.user_data("control-plane-1")


async def test_force_resumes_and_keeps_to_its_groups_and_an_annotation_asks_for_one_server(tmp_path):
    site = await running(tmp_path, node_count=2)
    assert await site.killed(site.roll(force=True, roles=["Node"]), 5)
    await site.roll(force=True, roles=["Node"])
    assert [key for what, key in history(site) if what == "server deleted"] == ["nodes-2", "nodes-1"]

    site.guests.history.clear()
    site.guests.kube.patch(
        "Node", site.node_name("nodes-3"), {"metadata": {"annotations": {"kops.k8s.io/needs-update": ""}}}
    )
    await site.roll(groups=["nodes"])
    assert history(site) == [("joined", "nodes-1"), ("server deleted", "nodes-3")]
    with pytest.raises(UserError, match="--instance-group cannot be 'node'; did you mean nodes"):
        await site.roll(groups=["node"])


async def test_a_new_node_gets_no_request_and_costs_no_old_one_until_its_network_runs(tmp_path):
    site = await running(tmp_path)
    await site.set("nodeGroups.nodes.labels.node-role.kubernetes.io/web=")
    new, old = site.node_name("nodes-2"), site.node_name("nodes-1")
    network = pod("network", new, "kube-flannel", ownerReferences=[{"kind": "DaemonSet", "controller": True}])
    network["spec"]["priorityClassName"] = "system-node-critical"
    site.guests.kube.apply({**network, "status": {"phase": "Pending"}})
    with pytest.raises(UserError, match="critical Pod kube-flannel/network is Pending"):
        await site.roll()
    assert EXCLUDED in site.guests.nodes()[new]["metadata"]["labels"]
    assert not site.guests.nodes()[old]["spec"].get("unschedulable")

    site.guests.kube.apply(network)
    await site.update(wait=600)  # which finishes what has been begun, too
    assert set(site.guests.nodes()[new]["metadata"]["labels"]) == {
        "moorage/group",
        "node-role.kubernetes.io/web",
    }
    assert old not in site.guests.nodes()


async def test_no_node_is_a_member_before_it_is_ready_unless_the_command_does_not_wait(tmp_path):
    site = await running(tmp_path)

    def excluded():
        nodes = site.guests.nodes()
        return {key for key in site.servers() if EXCLUDED in nodes[site.node_name(key)]["metadata"]["labels"]}

    site.guests.unready[site.node_name("nodes-3")] = "no network yet"
    with pytest.raises(UserError, match="no network yet"):
        await site.update(node_count=3, wait=120)
    assert excluded() == {"control-plane-1", "nodes-3"}
    site.guests.unready.clear()
    assert "not yet in the Services' pools" in (await site.validate()).failures[0]
    await site.update(wait=120)
    await site.update(node_count=4)
    await joined(site)
    assert excluded() == {"control-plane-1"}


async def test_settings_that_give_a_broken_server_can_be_taken_back(tmp_path):
    site = await running(tmp_path)
    before, text = ids(site), site.file.read_text()
    await site.set("nodeGroups.nodes.kubelet.extraArgs.max-pod=7")
    site.guests.unbootable.add("nodes-2")
    with pytest.raises(UserError, match="nodes-2-a-example-com is not yet registered"):
        await site.roll()
    site.file.write_text(text)
    await site.roll()
    assert ids(site) == before


async def test_an_upgrade_whose_first_server_never_served_can_be_taken_back(tmp_path):
    site = await running(tmp_path, kubernetes_version=OLD)
    before = ids(site)
    await site.upgrade(NEW)
    site.guests.unbootable.add("control-plane-2")
    with pytest.raises(UserError, match="control-plane-2-a-example-com has no etcd"):
        await site.roll()
    site.project.delete("server", site.servers()["control-plane-2"]["id"])
    await site.upgrade(OLD)
    await site.roll()
    assert (ids(site), versions(site)) == (before, {OLD})


@pytest.mark.parametrize(
    ("version", "message"), [("1.35.0", "can be skipped"), ("1.33.3", "cannot be downgraded")]
)
async def test_a_skipped_minor_version_and_a_downgrade_are_refused_before_any_write(
    tmp_path, version, message
):
    site = await running(tmp_path, kubernetes_version=OLD)
    with pytest.raises(UserError, match=f"^--kubernetes-version is {version}, but .*{message}"):
        await site.upgrade(version)
    site.edit(OLD, version)
    for command in (site.roll, site.update):
        with pytest.raises(UserError, match=f"line 4: kubernetesVersion .*{message}"):
            await command()
    assert (site.cloud.writes(), site.guests.kube.writes()) == ([], [])


async def test_a_minor_version_or_none_stands_for_its_newest_patch(tmp_path):
    site = await running(tmp_path, kubernetes_version=OLD, kubernetes_releases="https://mirror.invalid")
    site.downloads = {"https://mirror.invalid/stable-1.33.txt": b"v1.33.13\n"}
    await site.upgrade("")
    assert "kubernetesVersion: 1.33.13\n" in site.file.read_text()
    with pytest.raises(UserError, match="Name the release in full"):
        await site.upgrade("v1.34")


async def test_a_rollout_needs_the_quota_for_one_more_server_and_a_snapshot(tmp_path):
    site = await running(tmp_path)
    site.project.set_quota(server=2)
    with pytest.raises(UserError, match="instances 2 of 2 used, and 1 more needed"):
        await site.roll(force=True)
    site.project.set_quota(server=3)
    site.guests.damages_snapshots, site.timeout = 10**6, 60
    with pytest.raises(UserError, match="snapshot has not arrived whole"):
        await site.roll(force=True)
    assert site.cloud.writes() == []
    site.guests.damages_snapshots, site.timeout = 2, 900
    await site.roll(force=True)


async def test_dns_gets_a_budget_before_a_drain_unless_it_has_one(tmp_path):
    site = await running(tmp_path, node_count=2)
    await site.update(node_count=1)
    (ours,) = site.guests.kube.list("PodDisruptionBudget")
    site.guests.kube.apply({**ours, "metadata": {"name": "own", "namespace": "kube-system"}})
    await site.update(node_count=0)
    assert [each["metadata"]["name"] for each in site.guests.kube.list("PodDisruptionBudget")] == ["own"]


async def test_a_control_plane_of_release_0_1_0_is_replaced_before_its_certificates_end(tmp_path):
    site = await running(tmp_path, node_count=0)
    del site.servers()["control-plane-1"]["metadata"]["moorage-kubernetes"]
    await site.roll(yes=False)
    assert "Nothing to change" in site.output
    site.servers()["control-plane-1"]["created"] = timestamp(site.clock.now() - 310 * 86400)
    assert "it has not renewed them" in (await site.validate()).failures[0]
    await site.roll()
    assert (await site.validate()).valid and await joined(site) == {"control-plane-2"}


async def test_validate_names_what_is_wrong_and_can_wait_for_it(tmp_path):
    site = await running(tmp_path, node_count=2)
    name, end = site.node_name("control-plane-1"), timestamp(site.clock.now() + 100 * 86400)
    site.guests.kube.patch("Node", name, {"metadata": {"annotations": {renewal.EXPIRY: end}}})
    report = await site.validate(count=3)
    assert report.valid and [each.certificates_expire for each in report.servers] == [end, "", ""]

    site.guests.unready[site.node_name("nodes-1")] = "PLEG is not healthy"
    assert (await site.validate()).failures == ["nodes-1-a-example-com is not Ready: PLEG is not healthy"]
    asyncio.get_running_loop().call_later(100, site.guests.unready.clear)
    assert (await site.validate(wait=300)).valid

    fail(site, "nodes-2")
    site.guests.sick.add(name)
    first, second = (await site.validate(wait=60)).failures
    assert "nodes has 1 of its 2 servers" in first and "the API does not answer" in second
    assert (site.cloud.writes(), site.guests.kube.writes()) == ([], [])
