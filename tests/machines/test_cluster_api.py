"""The provider as clusterctl installs it, under Cluster API's real controllers. The tests run in order."""

import base64
import contextlib
import hashlib
import json
import re
import ssl
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moorage.sandbox import bootstrap
from moorage.sandbox.layout import CLOUD_ADDRESS
from tests.harness.clusterapi import manifests
from tests.harness.e2e import eventually
from tests.harness.machines import publishing, traffic
from tests.harness.machines.management import Management, Repository, Tenant, needs_upstream, upstream

pytestmark = [pytest.mark.machines, pytest.mark.timeout(3600), needs_upstream]

CURRENT = "v1.34.3"
CAPOS = "repository/infrastructure-openstack/*"
NOWHERE = f"https://{CLOUD_ADDRESS}/none.img"  # ORC finds each image in Glance, and so downloads none
CAPOS_VARIABLES = {
    "OPENSTACK_CLOUD_CACERT_B64": "Cg==",
    "OPENSTACK_DNS_NAMESERVERS": CLOUD_ADDRESS,
    "OPENSTACK_EXTERNAL_NETWORK_NAME": "public",
    "OPENSTACK_VOLUME_TYPE_ALT": "__DEFAULT__",
    "CLOUD_CONFIG_SECRET": "demo-cloud-config",
    "OPENSTACK_CLOUD_PROVIDER_CONF_B64": "Cg==",
    "OPENSTACK_BASTION_IMAGE_HASH_ALGORITHM": "md5",
    "OPENSTACK_BASTION_IMAGE_HASH": hashlib.md5(bytes(4096)).hexdigest(),
    "DOWNLOAD_E2E_IMAGE": "false",
    **dict.fromkeys(("CCM_RESOURCES", "CNI_RESOURCES"), "{}"),
    **dict.fromkeys(("OPENSTACK_FAILURE_DOMAIN", "OPENSTACK_FAILURE_DOMAIN_ALT"), "nova"),
    **dict.fromkeys(("OPENSTACK_BASTION_MACHINE_FLAVOR", "OPENSTACK_BASTION_FLAVOR"), "small"),
    **dict.fromkeys(("FLATCAR_IMAGE_NAME", "OPENSTACK_FLATCAR_IMAGE_NAME"), "blank"),
    **dict.fromkeys(("OPENSTACK_BASTION_IMAGE_NAME", "OPENSTACK_IMAGE_NAME_UPGRADE_FROM"), "blank"),
    **dict.fromkeys(
        ("NODE_IMAGE_URL", "FLATCAR_IMAGE_URL", "OPENSTACK_FLATCAR_IMAGE_URL", "E2E_IMAGE_URL"), NOWHERE
    ),
    **dict.fromkeys(
        ("OPENSTACK_IMAGE_URL", "OPENSTACK_IMAGE_URL_UPGRADE_FROM", "OPENSTACK_BASTION_IMAGE_URL"), NOWHERE
    ),
}


@pytest.fixture(scope="module")
def repository(sandbox, tmp_path_factory):
    return Repository(sandbox, tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def management(sandbox, new_cluster, repository):
    cluster = new_cluster("management.test")
    cluster.create(*sandbox.mirror_flags, "--node-count", "1")
    management = Management(cluster, repository)
    management.shell("clusterctl init --infrastructure moorage --wait-providers")
    return management


@pytest.fixture(scope="module")
def tenant(sandbox, management):
    """A cluster of our ClusterClass, one minor release back."""
    tenant, flags = Tenant(management, sandbox.new_project(), "ours"), sandbox.mirror_flags
    mirror = dict(zip(flags[::2], flags[1::2], strict=True))
    downloads = {
        "kubernetesReleases": mirror["--kubernetes-releases"],
        "cniPluginsReleases": mirror["--cni-plugins-releases"],
        "networkingManifest": mirror["--networking-manifest"],
        "aptMirror": mirror["--apt-mirror"],
        "registryMirror": mirror["--registry-mirror"],
        "mirrorCA": Path(mirror["--mirror-ca"]).read_text(),
    }
    objects = tenant.generate(
        "--flavor topology",
        KUBERNETES_VERSION=publishing.publish_previous_kubernetes(sandbox.path),
        OPENSTACK_IMAGE_NAME="debian-12",
        MOORAGE_DOWNLOADS=json.dumps(downloads),
    )
    tenant.apply(*objects)
    return tenant


@pytest.fixture(scope="module")
def workload(tenant, tmp_path_factory):
    tenant.until(tenant.is_available)
    return tenant.workload(tmp_path_factory.mktemp("workload"))


@contextlib.contextmanager
def probing(tenant):
    """Asks the API for /readyz over a new connection each half second, and yields a list of the results."""
    (secret,) = (each for each in tenant.list("secrets") if each["metadata"]["name"] == "demo-ca")
    tls = ssl.create_default_context(cadata=base64.b64decode(secret["data"]["tls.crt"]).decode())
    url = "https://{host}:{port}/readyz".format(**tenant.list("clusters")[0]["spec"]["controlPlaneEndpoint"])
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    results, done = [], threading.Event()

    def probe():
        while not done.wait(0.5):
            try:
                results.append(opener.open(url, timeout=20).read().decode())
            except OSError as error:
                results.append(f"{time.strftime('%X')} {error}")

    with ThreadPoolExecutor() as threads:
        threads.submit(probe)
        try:
            yield results
        finally:
            done.set()


def nodes_of(tenant):
    """{name: the kubelet's version}, if every Machine has a Node that is ready."""
    machines = tenant.list("machines")
    assert all(manifests.condition(each).get("status") == "True" for each in machines)
    return {
        each["metadata"]["name"]: each["status"]["nodeInfo"]["kubeletVersion"].partition("-")[0]
        for each in machines
    }


def worker_of(tenant):
    names = [name for name in nodes_of(tenant) if "-md-0-" in name]
    assert len(names) == 1
    return names[0]


def test_a_cluster_of_our_class_is_available_and_its_load_balancer_answers(tenant, workload):
    node = tenant.until(lambda: worker_of(tenant))
    traffic.pods_reach_each_other(workload, node, node)
    traffic.floating_ip_reaches_a_pod(workload, "amphora")
    assert "OpenStackCluster" in tenant.management.shell("clusterctl describe cluster demo --namespace ours")


def test_it_rolls_to_the_next_minor_and_heals_while_its_api_answers(tenant, workload):
    with probing(tenant) as results:
        tenant.kubectl(
            "patch",
            "cluster",
            "demo",
            "--type=merge",
            "--patch",
            json.dumps({"spec": {"topology": {"version": CURRENT}}}),
        )
        tenant.until(lambda: list(nodes_of(tenant).values()) == [CURRENT] * 2, timeout=1800)
        lost = worker_of(tenant)
        tenant.project.api.nova.delete(f"/servers/{workload.server(lost)['id']}")
        tenant.until(lambda: worker_of(tenant) != lost)
    print(f"{len(results)} probes")
    assert set(results) == {"ok"}
    workload.kubectl("delete", "pod", "web", "--ignore-not-found")
    workload.start_pod("web", worker_of(tenant))
    traffic.await_only(workload.published("public"), "web")


def test_our_plain_template_gives_a_working_cluster_too(sandbox, management, tenant, tmp_path):
    """The sandbox has no image with Kubernetes, so its Nodes first install that as those of the class do."""
    (control_plane,) = tenant.list("kubeadmcontrolplanes")
    install = {
        name: control_plane["spec"]["kubeadmConfigSpec"][name] for name in ("files", "preKubeadmCommands")
    }
    plain, flags = Tenant(management, sandbox.new_project(), "plain"), sandbox.mirror_flags
    network = flags[flags.index("--networking-manifest") + 1]
    objects = plain.generate("", OPENSTACK_IMAGE_NAME="debian-12", MOORAGE_NETWORKING_MANIFEST=network)
    for each in objects:
        if each["kind"] == "KubeadmControlPlane":
            each["spec"]["kubeadmConfigSpec"] |= install
        elif each["kind"] == "KubeadmConfigTemplate":
            each["spec"]["template"]["spec"] |= install
    plain.apply(*objects)
    plain.until(plain.is_available)
    cluster, node = plain.workload(tmp_path), plain.until(lambda: worker_of(plain))
    traffic.pods_reach_each_other(cluster, node, node)
    traffic.floating_ip_reaches_a_pod(cluster, "amphora")
    plain.deletion_leaves_nothing()


def test_a_move_into_the_cluster_itself_and_back_and_an_upgrade_write_nothing(
    management, repository, tenant, workload
):
    tenant.add_pooled_server()
    itself = Management(workload, repository)
    itself.shell("clusterctl init --infrastructure moorage --wait-providers")
    tenant.until(tenant.is_ready)
    tenant.project.forget_calls()
    for source, target in ((management, itself), (itself, management)):
        source.shell(f"clusterctl move --namespace ours --to-kubeconfig {target.cluster.kubeconfig}")
        assert (
            tenant.list("openstackclusters,openstackservers,openstackfloatingippools,ipaddresses.ipam") == []
        )
        tenant.management = target
        tenant.until(lambda: tenant.is_ready() and tenant.is_available() and nodes_of(tenant))

    later = repository.add_patch_release()
    management.shell("clusterctl upgrade apply --contract v1beta2 --wait-providers")
    (deployment,) = management.get("deployments", "--namespace=moorage-system")["items"]
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f":{later}")
    calls = len(tenant.project.calls())
    eventually(lambda: len(tenant.project.calls()) > calls + 20, "the new release to look at the cloud")
    assert tenant.project.writes() == []


def test_its_deletion_takes_its_services_load_balancer_and_the_pools_address_along(tenant, workload):
    assert workload.balancers("public")
    tenant.deletion_leaves_nothing()


def add_capos_class(tenant, *, with_image):
    """Applies what CAPO's manual has users apply before a template of its ClusterClass."""
    (folder,) = upstream().glob(CAPOS)
    files = ["clusterclass-dev-test.yaml", *(["image-template-node.yaml"] if with_image else ())]
    for name in files:
        text = tenant.management.shell(f"clusterctl generate yaml --from {folder / name}", **tenant.variables)
        tenant.kubectl("apply", "--filename=-", stdin=text)


def gets_servers_and_leaves_nothing(sandbox, management, template):
    tenant = Tenant(management, sandbox.new_project(), template.stem)
    tenant.variables |= CAPOS_VARIABLES
    project, text = tenant.project, template.read_text()
    if "type: Local" in text:
        tenant.variables |= {
            f"OPENSTACK_{role}_MACHINE_FLAVOR": "with-disk" for role in ("CONTROL_PLANE", "NODE")
        }
    for number in (1, 2) if "CLUSTER_EXTRA_NET" in text else ():
        id = project.api.neutron.post("/networks", {"network": {"name": f"extra-{number}"}})["network"]["id"]
        project.api.neutron.post(
            "/subnets", {"subnet": {"network_id": id, "cidr": f"10.14.{number}.0/24", "ip_version": 4}}
        )
        tenant.variables[f"CLUSTER_EXTRA_NET_{number}"] = id
    before = project.leftovers()
    if "kind: Secret" not in text:
        cloud = {"clouds.yaml": base64.b64decode(tenant.variables["OPENSTACK_CLOUD_YAML_B64"]).decode()}
        tenant.apply(manifests.secret("demo-cloud-config", cloud, tenant.namespace))
    if "dev-test" in text:
        add_capos_class(tenant, with_image="kind: Image" not in text)
    tenant.apply(*tenant.generate(f"--from {template}"))
    tenant.provision_without_nodes()
    tenant.until(tenant.is_ready)
    tenant.deletion_leaves_nothing(but=before)
    project.release()


def test_capos_templates_and_end_to_end_variants_get_their_servers(sandbox, management):
    management.install_orc()
    admin = sandbox.new_project().admin
    bootstrap.add_image(admin, name="flatcar_production")
    flavor = {"name": "with-disk", "vcpus": 2, "ram": 2048, "disk": 10, "OS-FLV-EXT-DATA:ephemeral": 1}
    admin.nova.post("/flavors", {"flavor": flavor})
    templates = [*upstream().glob(f"{CAPOS}/cluster-template*.yaml"), *upstream().glob("variants/*.yaml")]
    with ThreadPoolExecutor(4) as threads:
        runs = {
            each.stem: threads.submit(gets_servers_and_leaves_nothing, sandbox, management, each)
            for each in templates
        }
    assert len(runs) > 6
    assert {name: run.exception() for name, run in runs.items() if run.exception()} == {}


def test_clusterctl_deletes_all_of_the_provider(management):
    unowned = "clusterclasses,openstackclustertemplates,openstackmachinetemplates,openstackclusteridentities"
    management.kubectl("delete", unowned, "--all", "--all-namespaces")
    management.shell("clusterctl delete --infrastructure moorage --include-crd --include-namespace")
    listing = ("get", "clusterroles,clusterrolebindings,crds,namespaces", "--output=name")
    eventually(lambda: not re.search("moorage-system|infrastructure.cluster", management.kubectl(*listing)))


def test_a_cluster_of_the_real_capo_is_taken_over_and_given_back_by_the_manuals_commands(sandbox, management):
    management.install_orc()
    management.shell("clusterctl init --infrastructure openstack --wait-providers")
    tenant = Tenant(management, sandbox.new_project(), "capos")
    tenant.variables |= CAPOS_VARIABLES
    project = tenant.project
    tenant.apply(*tenant.generate(f"--from {upstream() / 'variants/default.yaml'}"))
    tenant.add_pooled_server()
    tenant.provision_without_nodes()

    def capo_is_done():
        found = tenant.list("openstackservers")
        return (
            len(found) == 4
            and all(each["status"]["ready"] for each in found)
            and tenant.list("openstackclusters")[0]["status"]["bastion"]["floatingIP"]
        )

    def only_marks_were_written():
        assert sorted(project.leftovers()) == resources
        assert {call.method for call in project.writes()} <= {"PUT"}
        for server in project.api.nova.get("/servers")["servers"]:
            actions = project.api.nova.get(f"/servers/{server['id']}/os-instance-actions")["instanceActions"]
            assert [each["action"] for each in actions] == ["create"]

    tenant.until(capo_is_done)
    tenant.until(lambda: project.api.octavia.get("/pools")["pools"][0]["members"])
    project.settle()
    resources = sorted(project.leftovers())
    project.forget_calls()
    management.follow_manual("Exchange the provider")
    tenant.until(tenant.is_ready)
    only_marks_were_written()

    # CAPO has to find this one by its name.
    tenant.kubectl("scale", "machinedeployment", "demo-md-0", "--replicas=2")
    tenant.provision_without_nodes()
    resources = sorted(project.leftovers())
    project.forget_calls()
    management.follow_manual("Back to CAPO")
    tenant.until(lambda: [each["status"]["ready"] for each in tenant.list("openstackservers")] == [True] * 5)
    only_marks_were_written()
    assert not any(
        each["metadata"].get("finalizers", []).count("moorage/identity") for each in tenant.list("secrets")
    )
    tenant.deletion_leaves_nothing()
