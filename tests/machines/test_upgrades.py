"""What takes too long for CI: three control planes through a minor upgrade and a restore, and short certificates."""

import time
from datetime import datetime

import pytest

from tests.harness.e2e import eventually
from tests.harness.machines import publishing, upkeep

pytestmark = [pytest.mark.machines, pytest.mark.lengthy, pytest.mark.timeout(3600)]

# The command is killed as soon as it has printed each of these in turn.
KILLS = (
    "+ create server control-plane",
    "Draining control-plane",
    "from etcd",
    "- delete server",
    "Upgrading kube-proxy",
    "+ create server nodes",
    "Draining nodes",
)
LIFETIME = 240  # seconds


def kill_at(cluster, text, *command):
    process = cluster.start(*command)
    eventually(
        lambda: text in process.output or process.returncode is not None, text, 1500, longest_pause=0.1
    )
    assert process.returncode is None, process.output
    process.kill()


@pytest.fixture(scope="module")
def three(sandbox, new_cluster):
    previous = publishing.publish_previous_kubernetes(sandbox.path)
    cluster = new_cluster("three.test")
    cluster.create(*sandbox.mirror_flags, f"--kubernetes-version={previous}", "--control-plane-count=3")
    cluster.shop = upkeep.deploy(cluster)
    return cluster


def test_a_minor_upgrade_that_is_killed_again_and_again_finishes_with_no_failed_request(three):
    before, held = upkeep.servers(three), upkeep.counts(three)
    three.run("upgrade", "--kubernetes-version=1.34.3", "--yes")
    with upkeep.under_load(three, three.shop) as probe:
        for text in KILLS:
            kill_at(three, text, "rolling-update", "--yes")
        three.run("rolling-update", "--yes")
    probe.assert_answered(tries=3)  # each of its requests takes etcd's quorum
    eventually(lambda: upkeep.versions(three) == {"v1.34.3"}, "the old Pods to be gone")
    assert set(upkeep.servers(three).values()).isdisjoint(before.values()) and upkeep.counts(three) == held
    assert three.get("deployment", "coredns", "--namespace=kube-system")["metadata"]["generation"] > 1
    assert upkeep.validation(three)["valid"]


def test_three_control_planes_that_lose_their_power_are_restored_in_spite_of_a_kill(sandbox, three):
    three.run("backup")
    before, held = upkeep.servers(three), upkeep.counts(three)
    objects = three.kubectl("get", "services,deployments,pods", "--output=jsonpath={..uid}")
    with upkeep.no_failed_request(three.shop):
        for name, id in before.items():
            if name.startswith("control-plane"):
                sandbox.cut_power(id)
        kill_at(three, "has the snapshot", "restore", "--yes")
        three.run("restore", "--yes")
    assert three.kubectl("get", "services,deployments,pods", "--output=jsonpath={..uid}") == objects
    assert three.ready_nodes() == upkeep.servers(three).keys() and upkeep.counts(three) == held
    assert three.published("shop") == three.shop
    three.run("delete", "--yes")
    assert three.project.leftovers() == []


def test_a_cluster_outlives_certificates_of_a_few_minutes(sandbox, new_cluster):
    cluster = new_cluster("brief.test")
    cluster.run("create", "--image=debian-12", *sandbox.mirror_flags)
    cluster.run("edit", f"--set=controlPlane.certificateLifetime={LIFETIME}s")
    cluster.run("update", "--yes")
    cluster.kubeconfig.write_text(cluster.run("kubeconfig"))
    address = upkeep.deploy(cluster)

    def expiry():
        return datetime.fromisoformat(
            upkeep.validation(cluster)["servers"][0]["certificates_expire"]
        ).timestamp()

    first = expiry()
    assert first <= time.time() + LIFETIME
    with upkeep.under_load(cluster, address):
        time.sleep(first + 30 - time.time())
    assert expiry() > max(first, time.time())

    # This takes the scheduler, the controller manager, the API server's way to a kubelet, and etcd's clients.
    cluster.kubectl("rollout", "restart", "deployment/shop")
    eventually(lambda: cluster.kubectl("rollout", "status", "deployment/shop"), "new Pods", 300)
    eventually(lambda: cluster.execute("deployment/shop", "echo here") == "here", "the kubelet")
    cluster.run("backup")
