"""Storage, the user's manifests, and what groups can be given, on the model cloud."""

import email
import json

import pytest
import yaml

from moorage.frontends.cluster.addons import cinder
from moorage.support.errors import UserError
from tests.harness.cluster import tools
from tests.harness.cluster.guests import files_in
from tests.harness.cluster.keys import PUBLIC_KEY
from tests.harness.cluster.script import bash
from tests.harness.cluster.site import Site, rules, running

MANIFEST = """\
# A comment alone is no object.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data: {text: "--- 012"}
--- # the second
apiVersion: v1
kind: List
items: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: two, namespace: kube-system}}]
"""


def plugin_arguments(site):
    controller = site.guests.kube.get("Deployment", "kube-system/moorage-cinder-controller")
    return controller["spec"]["template"]["spec"]["containers"][0]["args"]


def claim_volume(site, cluster=None):
    """Makes a volume as the driver would."""
    own = next(each for each in plugin_arguments(site) if each.startswith("--cluster=")).removeprefix(
        "--cluster="
    )
    claim = {"csi.storage.k8s.io/pvc/namespace": "shop", "csi.storage.k8s.io/pvc/name": "data"}
    return site.project.create(
        "volume", name="pvc-1", size=3, metadata={f"{cinder.DRIVER}/cluster": cluster or own, **claim}
    )


async def test_a_new_cluster_gets_the_driver_and_a_default_class_that_suits_the_clouds_zones(tmp_path):
    site = await running(tmp_path)
    kube = site.guests.kube
    assert kube.get("StorageClass", "cinder")["metadata"]["annotations"] == {cinder.DEFAULT: "true"}
    assert "secret" not in str(kube.get("DaemonSet", "kube-system/moorage-cinder-node"))
    version = kube.store.version
    await site.update(wait=600)
    assert [
        each for each in kube.store.history if each.version > version and each.kind not in ("Pod", "Node")
    ] == []

    site.cloud.volume_zones = ["storage"]
    kube.apply({"kind": "StorageClass", "metadata": {"name": "own", "annotations": {cinder.DEFAULT: "true"}}})
    await site.update(wait=600)
    ours = kube.get("StorageClass", "cinder")
    assert (ours["parameters"], ours["metadata"]["annotations"]) == (
        {"availability": "storage"},
        {cinder.DEFAULT: "false"},
    )
    assert (
        "ignore-volume-az = true"
        in kube.get("ConfigMap", "kube-system/moorage-cinder")["data"]["storage.conf"]
    )


async def test_volumes_are_listed_and_go_only_on_request_and_only_the_clusters_own(tmp_path):
    site = await running(tmp_path)
    own = claim_volume(site)
    predecessors = claim_volume(site, "moorage-cluster/a.example.com/00000000")
    neighbours = claim_volume(site, "moorage-cluster/a.example.com.au/00000000")
    assert [(each.id, each.detail) for each in (await site.get()).volumes] == [
        (own["id"], "3 GiB, for shop/data")
    ]
    await site.delete(yes=False)
    assert "They stay, with their data" in site.output
    await site.delete(delete_volumes=True)
    assert site.inventory()["volume"] == {predecessors["id"], neighbours["id"]}

    await site.delete()
    assert predecessors["id"] in site.output and len(site.inventory()["volume"]) == 2
    predecessors.update(status="in-use", attachments=[{"server_id": "another"}])
    with pytest.raises(UserError, match="is attached to another server"):
        await site.delete(delete_volumes=True)
    predecessors.update(status="available", attachments=[])
    await site.delete(delete_volumes=True)
    assert site.inventory()["volume"] == {neighbours["id"]}


async def test_manifests_are_applied_and_one_that_cannot_be_read_holds_back_no_server(tmp_path):
    site = await running(tmp_path / "state")
    (path := tmp_path / "own.yaml").write_bytes(MANIFEST.replace("\n", "\r\n").encode("utf-8-sig"))
    await site.set(f"addons=[{path}, 'https://example.invalid/more.yaml']")
    with pytest.raises(UserError, match=r"no manifest of `addons` was applied: .*404"):
        await site.update(node_count=2, wait=600)
    assert "nodes-2" in site.servers()

    site.downloads["https://example.invalid/more.yaml"] = (
        b"---\n---\nkind: Secret\nstringData: {a: hunter2}\n"
    )
    await site.update(yes=False)
    assert "more.yaml, line 2: each object needs apiVersion" in site.output and "hunter2" not in site.output
    site.downloads["https://example.invalid/more.yaml"] = b""
    await site.update(wait=600)
    assert site.guests.kube.get("ConfigMap", "default/one")["data"] == {"text": "--- 012"}
    assert site.guests.kube.get("ServiceAccount", "kube-system/two")
    await site.update(yes=False)
    assert "Addons" not in site.output


async def test_an_existing_subnet_and_security_group_are_used_and_stay(tmp_path):
    site = Site(tmp_path)
    _, subnet = site.project.add_network("shared", "10.8.0.0/24")
    _, utility = site.project.add_network("utility", "10.9.0.0/24")
    group = site.project.create("security_group", name="monitoring")
    before = site.inventory()
    flags = {
        "bastion": True,
        "ssh_public_key": [PUBLIC_KEY],
        "networking": "kubenet",
        "control_plane_count": 5,
    }
    await site.create(subnets=subnet, utility_subnets="utility", wait=600, **flags)
    ports = {key: site.project.rows("port", device_id=row["id"])[0] for key, row in site.servers().items()}
    assert {key for key, port in ports.items() if port["fixed_ips"][0]["subnet_id"] != subnet} == {
        "bastion-1"
    }
    assert ports["bastion-1"]["fixed_ips"][0]["subnet_id"] == utility and len(site.guests.members) == 5
    assert [site.inventory()[kind] for kind in ("subnet", "router")] == [before["subnet"], before["router"]]
    assert site.project.router_id in files_in(site.user_data("control-plane-1"))["cloud-controller.json"]

    await site.set("nodeGroups.nodes.securityGroups=monitoring", "network.nodePortAccess=192.0.2.0/24")
    await site.update()
    assert group["id"] in ports["nodes-1"]["security_groups"] and "outdated" not in site.output
    assert {("tcp", 30000, "10.8.0.0/24"), ("tcp", 30000, "192.0.2.0/24")} <= rules(site, "nodes")
    with pytest.raises(UserError, match=r"securityGroups is 'monitor'.*did you mean monitoring"):
        await site.set("nodeGroups.nodes.securityGroups=monitor")
    await site.delete()
    assert site.inventory() == before


async def test_a_groups_settings_reach_kubeadm_and_cloud_init_as_they_take_them(tmp_path):
    site = Site(tmp_path / "state")
    site.cloud.cinder.add_type("fast")
    await site.create(yes=False, etcd_storage_type="fast", networking="cilium")
    await site.set(
        "controlPlane.taints=['dedicated=etcd:NoExecute']",
        "controlPlane.userData=['#!/bin/sh\n\necho caf\u00e9']",
        "controlPlane.labels={tier: api, node-role.kubernetes.io/api: ''}",
        "kubelet.extraArgs.max-pods=50",
        "apiServer.extraArgs={--oidc-issuer-url: 'https://id.invalid', audit-log-path: /var/log/audit/log}",
        "apiServer.files./etc/oidc/ca.pem=hunter2",
        "containerdVersion=2.2.3",
    )
    await site.create()
    assert [(row["volume_type"], row["size"]) for row in site.project.rows("volume")] == [("fast", 40)]
    assert "hunter2" not in site.output + site.user_data("nodes-1")

    text = site.user_data("control-plane-1")
    ours, script = email.message_from_string(text).get_payload()
    assert (script.get_content_type(), script.get_payload(decode=True)) == (
        "text/x-shellscript",
        "#!/bin/sh\necho café\n".encode(),
    )
    assert yaml.safe_load(ours.get_payload(decode=True))["runcmd"]
    files = files_in(text)
    (path := tmp_path / "kubeadm.yaml").write_text(files["kubeadm.yaml"])
    assert tools.kubeadm("config", "validate", "--config", path).strip() == "ok"
    init, cluster, _ = tools.documents(files["kubeadm.yaml"])
    assert [each["key"] for each in init["nodeRegistration"]["taints"]] == [
        "dedicated",
        "node-role.kubernetes.io/control-plane",
    ]
    arguments = json.dumps(init["nodeRegistration"]["kubeletExtraArgs"])
    assert "tier=api" in arguments and "max-pods" in arguments and "node-role" not in arguments
    assert [each["hostPath"] for each in cluster["apiServer"]["extraVolumes"]] == [
        "/etc/oidc/ca.pem",
        "/var/log/audit",
    ]
    assert files["/etc/oidc/ca.pem"] == "hunter2\n"

    stand_ins = 'install_archive() { echo "${1##*/download/}"; }; cilium() { echo "cilium $1"; }; '
    assert bash(tmp_path, text, stand_ins + "apply_network").stdout.splitlines()[1] == "cilium install"
    assert "v2.2.3/containerd-2.2.3-linux-@ARCH@.tar.gz" in files["settings"]
