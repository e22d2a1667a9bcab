"""A cluster's later life: a patch release, a state in Swift, scheduled backups, and a restore.

The tests share one cluster, and run in order.
"""

import json
from pathlib import Path

import pytest
import yaml

from tests.harness.e2e import eventually
from tests.harness.machines import publishing, upkeep
from tests.harness.machines.cluster import answer

pytestmark = [pytest.mark.machines, pytest.mark.timeout(1800)]

RELEASED = Path(__file__).parents[1] / "frontends/cluster/released"
AUDIT_POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [delete]}]\n"
ROLE = "node-role.kubernetes.io/shop"  # which no kubelet may set


@pytest.fixture(scope="module")
def cluster(sandbox, new_cluster):
    first_patch = publishing.publish_previous_kubernetes(sandbox.path, "first-patch-kubernetes")
    cluster = new_cluster("upkeep.test")
    cluster.create(*sandbox.mirror_flags, f"--kubernetes-version={first_patch}")
    cluster.shop = upkeep.deploy(cluster)
    return cluster


def test_a_state_in_the_format_of_release_0_1_0_plans_nothing(cluster):
    """That release's servers did not boot here, so this cluster is given its record and its servers' metadata."""
    path = cluster.file.with_name("record.json")
    record, released = json.loads(path.read_text()), json.loads((RELEASED / "record-1.json").read_text())
    record["fixed"] = {
        key: record["fixed"].get(key, record["kubernetes_version"]) for key in released["fixed"]
    }
    path.write_text(json.dumps({**{key: record[key] for key in released}, "version": 1}))
    for id in upkeep.servers(cluster).values():
        cluster.project.api.nova.delete(f"/servers/{id}/metadata/moorage-kubernetes")
    assert cluster.run("rolling-update").splitlines()[1:] == ["Nothing to change in the cloud."]


def test_no_request_fails_while_it_takes_a_patch_release_and_new_settings(cluster):
    before, held = upkeep.servers(cluster), upkeep.counts(cluster)
    cluster.run("upgrade", "--kubernetes-version=1.34.3", "--yes")
    spec = yaml.safe_load(cluster.file.read_text())
    audit = {"audit-policy-file": "/etc/audit/policy.yaml", "audit-log-path": "/var/log/audit/api.log"}
    spec["apiServer"] |= {"extraArgs": audit, "files": {"/etc/audit/policy.yaml": AUDIT_POLICY}}
    spec["nodeGroups"]["nodes"] |= {
        "labels": {"tier": "web", ROLE: ""},
        "taints": ["busy=yes:PreferNoSchedule"],
        "kubelet": {"extraArgs": {"max-pods": "77"}},
        "userData": [
            "#cloud-config\nruncmd: [touch /var/log/from-config]",
            "#!/bin/sh\ntouch /var/log/from-script",
        ],
    }
    cluster.file.write_text(yaml.safe_dump(spec))
    with upkeep.under_load(cluster, cluster.shop) as probe:
        cluster.run("rolling-update", "--yes")
    probe.assert_answered(tries=3)
    eventually(lambda: upkeep.versions(cluster) == {"v1.34.3"}, "the old Pods to be gone")
    assert upkeep.servers(cluster).keys().isdisjoint(before) and upkeep.counts(cluster) == held
    assert cluster.run("backup", "--list").endswith("-1.34.0-before-change\n")


def test_the_new_servers_have_those_settings(cluster):
    worker = cluster.get("node", cluster.node("nodes-2"))
    assert worker["metadata"]["labels"].items() >= {"tier": "web", ROLE: ""}.items()
    assert [taint["key"] for taint in worker["spec"]["taints"]] == ["busy"]
    assert worker["status"]["capacity"]["pods"] == "77"

    def log(key, path):
        return cluster.kubectl("get", "--raw", f"/api/v1/nodes/{cluster.node(key)}/proxy/logs/{path}")

    assert log("nodes-2", "from-config") == log("nodes-2", "from-script") == ""
    assert '"verb":"delete"' in log("control-plane-2", "audit/api.log")


def test_once_its_state_is_in_swift_it_backs_itself_up_and_applies_manifests(cluster):
    manifest = cluster.folder / "manifest.yaml"
    manifest.write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept}\ndata: {since: before}\n")
    cluster.run("move-state", "--to=swift://state", "--yes")
    assert "has moved" in cluster.attempt("update").stderr
    cluster.state = "swift://state"
    cluster.run("edit", "--set=backups.interval=1m", f"--set=addons=[{manifest}]")
    cluster.run("update", "--yes")
    cluster.kubectl("create", "configmap", "own", "--from-literal=since=before")
    cluster.kubectl("create", "job", "now", "--from=cronjob/moorage-backup", "--namespace=kube-system")
    cluster.kubectl(
        "wait", "--for=condition=Complete", "job/now", "--namespace=kube-system", "--timeout=180s"
    )
    report = upkeep.validation(cluster)
    assert report["newest_backup"].endswith("-1.34.3-scheduled")
    assert [each["certificates_expire"][:2] for each in report["servers"]] == ["20", ""]


def test_after_its_control_plane_is_destroyed_a_restore_brings_all_back(cluster):
    before, held = upkeep.servers(cluster), upkeep.counts(cluster)
    objects = cluster.kubectl("get", "configmaps,services,deployments,pods", "--output=jsonpath={..uid}")
    with upkeep.no_failed_request(cluster.shop):
        cluster.project.api.nova.delete(f"/servers/{before.pop(cluster.node('control-plane-2'))}")
        eventually(lambda: upkeep.servers(cluster) == before, "the control plane to be gone")
        assert "moorage cluster restore" in cluster.attempt("update", "--yes").stderr
        cluster.run("restore", "--yes")
        assert upkeep.validation(cluster)["valid"]

    # The kubeconfig is the one from before.
    assert (
        cluster.kubectl("get", "configmaps,services,deployments,pods", "--output=jsonpath={..uid}") == objects
    )
    assert cluster.get("configmap", "kept")["data"] == cluster.get("configmap", "own")["data"]
    assert cluster.ready_nodes() == upkeep.servers(cluster).keys() and upkeep.counts(cluster) == held
    assert upkeep.servers(cluster).items() >= before.items()
    assert cluster.published("shop") == cluster.shop
    cluster.kubectl("rollout", "restart", "deployment/shop")
    cluster.kubectl("rollout", "status", "deployment/shop", "--timeout=300s")
    assert answer(cluster.shop) == "shop"


def test_delete_leaves_nothing_in_the_cloud_or_in_swift(cluster):
    cluster.run("delete", "--yes")
    assert cluster.project.leftovers() == []
    assert not cluster.project.api.client("swift").get(f"/AUTH_{cluster.project.id}/state", format="json")
