"""The conversion of kOps's files."""

import os
from pathlib import Path

import pytest

from moorage.frontends.cluster.commands.apply import GivenFile
from moorage.frontends.cluster.kops import conversion
from moorage.support.errors import UserError
from tests.harness.cluster.site import NAME, Site, joined

CLUSTER = f"""\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {{name: {NAME}, creationTimestamp: null}}
spec:
  cloudProvider: openstack
  channel: stable
  kubernetesVersion: v1.34.3
  networkCIDR: 10.1.0.0/16
  kubernetesApiAccess: [192.0.2.0/24, "::/0"]
  authorization: {{rbac: {{}}}}
  cloudLabels: {{team: a}}
  etcdClusters:
  - {{name: main, manager: {{backupRetentionDays: 30}}, etcdMembers: [{{name: a, instanceGroup: a}}]}}
  kubelet: {{anonymousAuth: false, maxPods: 60, imageGCHighThresholdPercent: 80, podPidsLimit: 999}}
  kubeAPIServer:
    oidcIssuerURL: https://id.invalid
    oidcCAFile: /etc/oidc/ca.pem
    auditLogMaxAge: 7
    appendAdmissionPlugins: [AlwaysPullImages]
  fileAssets:
  - {{name: ca, path: /etc/oidc/ca.pem, roles: [ControlPlane], isBase64: true, content: UEVN}}
  networking: {{calico: {{}}}}
  subnets: [{{name: a, zone: nova, type: Public}}]
"""


def group(name, role, more=""):
    return (
        f"---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {{name: {name}}}\n"
        f"spec: {{role: {role}, image: blank, machineType: small, minSize: 1, maxSize: 9, subnets: [a], {more}}}\n"
    )


WORKERS = group(
    "Big_Nodes", "Node", "taints: ['a:NoSchedule'], nodeLabels: {a: b}, rollingUpdate: {maxSurge: 150%}"
)
TEXT = CLUSTER + "".join(group(name, "Master") for name in "abc") + WORKERS


def converted(text):
    return conversion.convert(text, "kops.yaml").file({}).spec


def test_what_has_a_place_is_taken_and_the_rest_is_listed():
    spec = converted(TEXT)
    assert (spec.control_plane.count, spec.control_plane.zones, spec.image) == (3, ("nova",), "blank")
    assert (spec.network.pod_cidr, spec.network.topology, spec.api.access) == (
        "100.96.0.0/11",
        "public",
        ("192.0.2.0/24",),
    )
    assert spec.kubelet.extra_args == {
        "max-pods": "60",
        "pod-max-pids": "999",
        "image-gc-high-threshold": "80",
    }
    assert spec.api_server.extra_args == {
        "oidc-issuer-url": "https://id.invalid",
        "oidc-ca-file": "/etc/oidc/ca.pem",
        "audit-log-maxage": "7",
        "enable-admission-plugins": "NodeRestriction,AlwaysPullImages",
    }
    workers = spec.node_groups["big-nodes"]
    assert (workers.taints, workers.labels, workers.max_surge, workers.kubelet.files) == (
        ("a:NoSchedule",),
        {"a": "b"},
        2,
        {},
    )
    assert (spec.api_server.files, spec.backups.retention_days, spec.ssh.access) == (
        {"/etc/oidc/ca.pem": "PEM\n"},
        30,
        (),
    )
    meaningless, *others = conversion.convert(TEXT, "kops.yaml").report()
    assert "spec.channel" in meaningless
    assert [each.rpartition(": ")[2] for each in others] == [
        "'::/0' in spec.kubernetesApiAccess; the API and SSH are reached over IPv4",
        "spec.cloudLabels.team",
    ]
    assert converted(f"# saved\n---\n{TEXT}---\n".replace("  ", "\u00a0 ")) == spec


def test_one_private_group_keeps_all_private():
    assert converted(TEXT + group("hidden", "Node", "associatePublicIp: false")).network.topology == "private"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("channel: stable", "encryptionConfig: true", "guard access.*\n.*spec.encryptionConfig"),
        ("channel: stable", "authentication: {kopeio: {}}", "guard access.*\n.*spec.authentication.kopeio"),
        ("anonymousAuth: false", "anonymousAuth: true", "guard access.*\n.*spec.kubelet.anonymousAuth"),
        ("auditLogMaxAge: 7", "oidcRequiredClaim: [a=b, c=d]", "guard access.*\n.*oidcRequiredClaim"),
        ("calico: {}", "calico: {wireguardEnabled: true}", "guard access.*\n.*wireguardEnabled"),
        ("instanceGroup: a", "encryptedVolume: true", "guard access.*\n.*encryptedVolume"),
        ("calico: {}", "kuberouter: {}", "spec.networking is 'kuberouter'"),
        ("cloudProvider: openstack", "cloudProvider: aws", "must be openstack"),
        ("v1.34.3", "v1.28.0", "does not convert: kubernetesVersion must be a release of 1.31"),
        ("machineType: small", "machineType: large", "gives another size than the first control plane's"),
        (
            "subnets: [{name: a, zone: nova, type: Public}]",
            "subnets: a",
            "spec.subnets must be a list of mappings",
        ),
        ("kind: InstanceGroup", "kind: Deployment", "line 24: this is no Cluster or InstanceGroup"),
        ("minSize: 1", "minSize: [", "line 28: this is not valid YAML"),
    ],
    ids=lambda value: value[:24],
)
def test_what_guards_access_or_cannot_be_meant_is_refused(old, new, message):
    with pytest.raises(UserError, match=message):
        converted(TEXT.replace(old, new, 1))


async def test_the_files_give_a_cluster_and_the_same_command_resumes(tmp_path):
    site, given = Site(tmp_path), GivenFile(TEXT, "kops.yaml")
    with pytest.raises(UserError, match="no such image"):
        await site.create(given=given, image="absent")
    assert "Not taken" in site.output and site.file.exists()
    assert await site.killed(site.create(given=given), 9)
    await site.create(given=given, wait=600)
    assert await joined(site) == {"control-plane-1", "control-plane-2", "control-plane-3", "big-nodes-1"}
    with pytest.raises(UserError, match="exists with other settings"):
        await site.create(given=GivenFile(TEXT.replace("maxPods: 60", "maxPods: 61"), "kops.yaml"))


@pytest.mark.skipif("MOORAGE_UPSTREAM_KOPS" not in os.environ, reason="needs a checkout of kOps")
def test_kopss_own_openstack_files_convert():
    paths = Path(os.environ["MOORAGE_UPSTREAM_KOPS"], "tests/integration").rglob("*v1alpha2.yaml")
    texts = [text for path in paths if "cloudProvider: openstack" in (text := path.read_text())]
    assert len([converted(text) for text in texts]) == 6
