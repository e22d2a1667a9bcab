"""What `make release` writes, held to what clusterctl and Cluster API have been seen to need."""

import base64
import gzip
import re
import subprocess
import sys
from importlib import metadata

import pytest
import yaml

from moorage.support import config
from tests import ROOT
from tests.harness.cluster import tools
from tests.harness.clusterapi import definitions
from tests.harness.deploy import helm

VERSION = metadata.version("moorage")
CLOUDS = "clouds: {prod: {auth: {auth_url: 'https://keystone.invalid', token: t}, cacert: /on/a/laptop}}"
VARIABLES = {
    "CLUSTER_NAME": "demo",
    "KUBERNETES_VERSION": "v1.34.3",
    "CONTROL_PLANE_MACHINE_COUNT": "3",
    "WORKER_MACHINE_COUNT": "2",
    "MOORAGE_IMAGE_REPOSITORY": "registry.invalid/moorage",
    "OPENSTACK_CLOUD": "prod",
    "OPENSTACK_CLOUD_YAML_B64": base64.b64encode(CLOUDS.encode()).decode(),
    "OPENSTACK_EXTERNAL_NETWORK_ID": "11111111-1111-4111-8111-111111111111",
    "OPENSTACK_IMAGE_NAME": "24.04",
    "OPENSTACK_CONTROL_PLANE_MACHINE_FLAVOR": "2",
    "OPENSTACK_NODE_MACHINE_FLAVOR": "3",
}
TEMPLATES = ("cluster-template.yaml", "cluster-template-topology.yaml")


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    (folder / "moorage.tar").write_text("an image")
    subprocess.run([sys.executable, "-m", "release", folder, folder / "moorage.tar"], cwd=ROOT, check=True)
    return folder


def objects_in(dist, name):
    """Fills in the variables as clusterctl does. One that has neither a value nor a default raises."""

    def value(found):
        return VARIABLES[found[1]] if found[2] is None else VARIABLES.get(found[1], found[2])

    text = (dist / f"infrastructure-moorage/v{VERSION}" / name).read_text()
    assert not re.search(r"@(?!ARCH@)[A-Z_]+@|# include", text)
    return list(yaml.load_all(re.sub(r"\$\{(\w+)(?::=([^}]*))?\}", value, text), yaml.CSafeLoader))


def one(objects, kind, name=None):
    (found,) = (each for each in objects if each["kind"] == kind and name in (None, each["metadata"]["name"]))
    return found


def test_the_checksums_cover_every_file_and_the_packed_chart_renders(dist):
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=dist, text=True)
    files = {str(each.relative_to(dist)) for each in dist.rglob("*") if each.is_file()}
    assert {line.removesuffix(": OK") for line in checked.splitlines()} == files - {"SHA256SUMS"}
    assert f"moorage-{VERSION}-py3-none-any.whl" in files
    assert f"moorage:{VERSION}" in helm("template", dist / f"moorage-{VERSION}.tgz")


def test_the_components_keep_clusterctls_contract(dist):
    objects = objects_in(dist, "infrastructure-components.yaml")
    assert {each["metadata"]["labels"]["cluster.x-k8s.io/provider"] for each in objects} == {
        "infrastructure-moorage"
    }
    namespace = one(objects, "Namespace")["metadata"]["name"]
    (container,) = one(objects, "Deployment")["spec"]["template"]["spec"]["containers"]
    assert (container["name"], container["image"]) == ("manager", f"registry.invalid/moorage:{VERSION}")
    assert namespace not in str(container)  # --target-namespace would not reach it
    role, binding = one(objects, "ClusterRole")["metadata"]["name"], one(objects, "ClusterRoleBinding")
    assert (
        role.startswith(f"{namespace}-") and role == binding["metadata"]["name"] == binding["roleRef"]["name"]
    )
    major, minor = map(int, VERSION.split(".")[:2])
    (series,) = objects_in(dist, "metadata.yaml")
    assert {"major": major, "minor": minor, "contract": "v1beta2"} in series["releaseSeries"]


@pytest.mark.sandbox
def test_our_definitions_admit_what_the_templates_and_the_class_hold(dist, kube):
    definitions.install(kube.api, [definitions.only(each, "v1beta2") for each in definitions.ours()])
    ours = [
        each
        for name in (*TEMPLATES, "clusterclass-moorage.yaml")
        for each in objects_in(dist, name)
        if each["kind"].startswith("OpenStack")
    ]
    assert len(ours) == 5
    for each in ours:
        path = f"/apis/{each['apiVersion']}/namespaces/default/{each['kind'].lower()}s"
        kube.api.post(f"{path}?dryRun=All&fieldValidation=Strict", each)


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_clusters_cloud_controller_gets_its_credentials_and_the_id_that_the_provider_writes(
    dist, template, tmp_path
):
    objects = objects_in(dist, template)
    addons = one(objects, "ClusterResourceSet")["spec"]
    labels = {"moorage/cloud-controller": "demo"}
    assert addons["clusterSelector"]["matchLabels"] == one(objects, "Cluster")["metadata"]["labels"] == labels
    provided, secret, manifest = addons["resources"]
    assert provided == {"kind": "ConfigMap", "name": "demo-moorage-cluster-id"}

    inside = list(yaml.safe_load_all(one(objects, **manifest)["data"]["manifest.yaml"]))
    deployment = one(inside, "Deployment")["spec"]
    (container,) = deployment["template"]["spec"]["containers"]
    assert {"--cluster-id=$(CLUSTER_ID)", "--cluster-name=demo"} <= set(container["args"])
    assert container["env"][0]["valueFrom"]["configMapKeyRef"] == {"name": "moorage-cluster-id", "key": "id"}
    assert deployment["replicas"] == 3

    mounted = yaml.safe_load(one(objects, **secret)["stringData"]["manifest.yaml"])
    for name, data in mounted["data"].items():
        (tmp_path / name).write_bytes(base64.b64decode(data))
    (tmp_path / "cloud.conf").write_text(
        mounted["stringData"]["cloud.conf"].replace("/etc/config", str(tmp_path))
    )
    loaded = config.load(tmp_path / "cloud.conf")
    assert (loaded.credentials["auth_url"], loaded.warnings) == ("https://keystone.invalid", ())


@pytest.mark.parametrize(
    ("kind", "commands", "steps"),
    [
        (
            "KubeadmConfigTemplate",
            "preKubeadmCommands",
            "prepare_kernel install_packages install_kubernetes start_containerd",
        ),
        ("KubeadmControlPlaneTemplate", "postKubeadmCommands", "apply_network"),
    ],
)
def test_the_classes_nodes_get_a_script_that_fits_and_leaves_kubeadm_to_cluster_api(
    dist, tmp_path, kind, commands, steps
):
    spec = one(objects_in(dist, "clusterclass-moorage.yaml"), kind)["spec"]["template"]["spec"]
    spec = spec.get("kubeadmConfigSpec", spec)
    assert max(len(each["content"]) for each in spec["files"]) <= 10240
    (script,) = (each["content"] for each in spec["files"] if each["path"] == "/etc/moorage/bootstrap.sh")
    (tmp_path / "bootstrap.sh").write_bytes(gzip.decompress(base64.b64decode(script)))
    (tmp_path / "settings").touch()
    argument = re.search(r"bootstrap.sh (\w+)", spec[commands][0])[1]
    stubs = "".join(f"{name}() {{ echo {name}; }}; " for name in steps.split())
    command = f"PATH=/nowhere; dirname() {{ echo .; }}; source ./bootstrap.sh; {stubs} main {argument}"
    assert (
        subprocess.check_output(["bash", "-c", command], cwd=tmp_path, env=tools.BARE, text=True).split()
        == steps.split()
    )
