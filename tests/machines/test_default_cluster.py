"""The cluster that a kOps user's command line gives: amphora, the default Pod network, no image of ours.

The tests share it, and run in order.
"""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import yaml

from moorage.sandbox.layout import CLOUD_ADDRESS
from tests.harness.e2e import eventually
from tests.harness.machines import flannel, traffic
from tests.harness.machines.cluster import FRIEND, STRANGER, answer, connects, mirror_flags
from tests.harness.machines.probe import ApiProbe

pytestmark = [pytest.mark.machines, pytest.mark.timeout(1800)]

CONTROL_PLANES = ("control-plane-1", "control-plane-2", "control-plane-3")
CLASS = "example.com/defaults"


@pytest.fixture(scope="module")
def cluster(sandbox, new_cluster):
    cluster = new_cluster("default.test")
    cluster.create(*mirror_flags(sandbox, flannel.changed_flags(sandbox)))
    return cluster


def test_the_nodes_are_ready_when_the_command_ends(cluster):
    assert cluster.ready_nodes() == {cluster.node("control-plane-1"), cluster.node("nodes-1")}


def test_a_pod_resolves_a_service_and_reaches_it_on_another_node(cluster):
    traffic.pods_reach_each_other(cluster, cluster.node("control-plane-1"), cluster.node("nodes-1"))


def test_only_kubernetes_keeps_the_keys_and_nothing_keeps_the_credential(cluster):
    folders = (
        "/var/lib/cloud/instances",
        "/run/cloud-init",
        "/var/log",
        "/etc/moorage",
        "/etc/kubernetes/pki",
    )
    cluster.start_pod("reader", cluster.node("control-plane-1"), reading=folders)
    search = "find /node -type f -exec grep -ls -e 'PRIVATE KEY' -e credential-secret {} + || true"
    found = cluster.execute("reader", search).split()
    cluster.kubectl("delete", "pod", "reader")
    assert "/node/etc/kubernetes/pki/ca.key" in found
    assert [path for path in found if not path.startswith("/node/etc/kubernetes/pki/")] == []


def test_a_request_to_a_floating_ip_reaches_a_pod(cluster):
    traffic.floating_ip_reaches_a_pod(cluster, "amphora")


def test_a_service_is_closed_outside_its_source_ranges(cluster):
    traffic.source_ranges_keep_strangers_out(cluster)


def test_one_update_adds_a_worker_and_closes_the_api_to_strangers(cluster):
    assert connects(cluster.api_address, 6443, STRANGER)
    spec = yaml.safe_load(cluster.file.read_text())
    spec["api"]["access"] = [
        f"{FRIEND}/32",
        f"{CLOUD_ADDRESS}/32",
    ]  # the second is where the commands come from
    cluster.file.write_text(yaml.safe_dump(spec))
    cluster.run("update", "--node-count", "2", "--yes")
    assert cluster.node("nodes-2") in cluster.ready_nodes()
    assert connects(cluster.api_address, 6443, FRIEND)
    assert not connects(cluster.api_address, 6443, STRANGER)


def test_at_default_settings_no_request_goes_to_a_node_without_a_pod_or_to_a_dead_one(
    sandbox, cluster, moorage
):
    """The cluster's own controller has `create-monitor`, so a second one, with only credentials, serves these."""
    conf = cluster.folder / "credentials.conf"
    conf.write_text(cluster.project.cloud_conf.read_text().partition("[LoadBalancer]")[0])
    files = f"--cloud-config={conf}", f"--kubeconfig={cluster.kubeconfig}"
    moorage("controller", *files, f"--load-balancer-class={CLASS}", "--leader-elect=false", "--secure-port=0")
    cluster.expose("unmonitored", "web", type="LoadBalancer", loadBalancerClass=CLASS)
    traffic.local_policy_reaches_only_nodes_with_a_pod(cluster, loadBalancerClass=CLASS)
    address = cluster.published("unmonitored")
    assert [each["operating_status"] for each in cluster.members("unmonitored")] == ["NO_MONITOR"] * 2

    dead, taint = cluster.node("nodes-2"), "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
    server = cluster.server(dead)["id"]
    sandbox.cut_power(server)
    cluster.kubectl("taint", "node", dead, taint)
    eventually(lambda: len(cluster.members("unmonitored")) == 1, "the dead Node to leave")
    traffic.await_only(address, "web")

    cluster.project.api.nova.post(f"/servers/{server}/action", {"reboot": {"type": "HARD"}})
    cluster.kubectl("taint", "node", dead, f"{taint}-")
    cluster.start_pod("revived", dead)
    eventually(lambda: len(cluster.members("unmonitored")) == 2, "the Node to come back")
    traffic.await_only(address, "web")
    cluster.kubectl("delete", "pod/revived", "service/local", "service/unmonitored")


def test_the_api_answers_while_one_control_plane_becomes_three(cluster):
    cluster.kubectl("delete", "pod", "client")
    with ApiProbe(cluster) as probe:
        cluster.run("update", "--control-plane-count", "3", "--yes")
    assert cluster.ready_nodes() >= set(map(cluster.node, CONTROL_PLANES))
    probe.assert_answered(tries=2)


def test_the_api_answers_while_the_first_control_plane_dies_and_is_replaced(sandbox, cluster):
    first = cluster.node("control-plane-1")
    dead = cluster.server(first)["id"]
    with ApiProbe(cluster) as probe:
        sandbox.cut_power(dead)
        cluster.project.admin.nova.post(f"/servers/{dead}/action", {"os-resetState": {"state": "error"}})
        cluster.run("update", "--yes")
    new = cluster.server(first)["id"]
    assert new != dead
    assert cluster.get("node", first)["spec"]["providerID"] == f"openstack:///{new}"
    assert cluster.ready_nodes() >= set(map(cluster.node, CONTROL_PLANES))
    # Until its monitor gives up on the dead member, the load balancer sends it every third connection.
    probe.assert_answered(tries=4)


def test_the_api_answers_while_three_control_planes_become_one(cluster):
    with ApiProbe(cluster) as probe:
        cluster.run("update", "--control-plane-count", "1", "--yes")
    nodes = {node["metadata"]["name"] for node in cluster.get("nodes")["items"]}
    assert nodes == cluster.ready_nodes() == set(map(cluster.node, ("control-plane-1", "nodes-1", "nodes-2")))
    probe.assert_answered(tries=2)

    # Nothing of the founder is left, and the controller and the Services still work.
    cluster.expose("later", "web", type="LoadBalancer")
    for service in ("public", "later"):
        traffic.await_only(cluster.published(service), "web")


def test_no_request_fails_while_a_worker_is_removed(cluster):
    address, answers = cluster.published("public"), []
    with ThreadPoolExecutor(1) as thread:
        update = thread.submit(cluster.run, "update", "--node-count", "1", "--yes")
        while not wait([update], timeout=0.2).done:
            answers.append(answer(address))
    update.result()
    assert len(cluster.members("public")) == 1
    assert set(answers) == {"web"}


def test_delete_leaves_nothing_in_the_cloud(cluster):
    traffic.deletion_leaves_nothing(cluster)
