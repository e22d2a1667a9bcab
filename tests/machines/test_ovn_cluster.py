"""A cluster as for production: our own image, kubenet, the OVN provider, and an API for administrators only.

Its servers have floating IPs, so that only security groups protect them. The tests share it, and run in order.
"""

import itertools
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorage.sandbox.layout import CLOUD_ADDRESS
from tests.harness import footprint
from tests.harness.cluster.keys import PUBLIC_KEY
from tests.harness.deploy import CHART, helm
from tests.harness.e2e import eventually
from tests.harness.machines import image, publishing, traffic
from tests.harness.machines.cluster import FRIEND, STRANGER, answer, connects

pytestmark = [pytest.mark.machines, pytest.mark.timeout(1800)]

REPOSITORY, TAG = "registry.example/moorage", "test"
ETCD, ETCD_PEERS, KUBELET, API, SSH = 2379, 2380, 10250, 6443, 22
CLASS = "example.com/chart"


@pytest.fixture(scope="module")
def cluster(sandbox, new_cluster):
    cluster = new_cluster("ovn.test")
    publishing.publish(sandbox.path, f"moorage:{TAG}", image.build(cluster.folder))
    (key := cluster.folder / "key.pub").write_text(PUBLIC_KEY)
    cluster.create(
        *sandbox.mirror_flags,
        *("--controller-image", f"{REPOSITORY}:{TAG}"),
        *("--networking", "kubenet", "--os-octavia-provider", "ovn", "--node-count", "2"),
        *("--topology", "public", "--ssh-public-key", key),
        *("--admin-access", f"{FRIEND}/32,{CLOUD_ADDRESS}/32"),  # the second is where the commands come from
    )
    return cluster


def test_the_nodes_are_ready_and_the_controller_is_the_dockerfiles_image(cluster):
    assert cluster.ready_nodes() == set(map(cluster.node, ("control-plane-1", "nodes-1", "nodes-2")))
    [pod] = cluster.get("pods", "--namespace=kube-system", "--selector=app.kubernetes.io/name=moorage")[
        "items"
    ]
    [container] = pod["status"]["containerStatuses"]
    assert (container["image"], container["ready"]) == (f"{REPOSITORY}:{TAG}", True)


def test_the_image_is_light_and_runs_without_root_as_occms_manifests_start_it(cluster):
    """They put the program first in `args`, so the image must have no entry point."""
    occm = "/bin/openstack-cloud-controller-manager --v=1 --cloud-provider=openstack --secure-port=0"
    measure = shlex.join(["/opt/moorage/bin/python", "-c", footprint.SCRIPT])
    script = f"id -u; {measure}; {occm} '--cloud-config=a folder/cloud.conf' 2>&1; echo $?"
    cluster.kubectl("run", "occm", f"--image={REPOSITORY}:{TAG}", "--restart=Never", "--", "sh", "-c", script)
    cluster.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/occm", "--timeout=300s")
    user, measured, *complaint, status = cluster.kubectl("logs", "occm").splitlines()
    assert (user, status) == ("1001", "1")
    assert "a folder/cloud.conf" in " ".join(complaint)
    footprint.check(measured, also_without=["setuptools"])


def test_a_pod_resolves_a_service_and_reaches_it_through_the_routers_routes(cluster):
    traffic.pods_reach_each_other(cluster, cluster.node("nodes-2"), cluster.node("nodes-1"))
    [router] = cluster.project.api.neutron.get("/routers", name=cluster.name)["routers"]
    assert len(router["routes"]) == 3


def test_a_request_to_a_floating_ip_reaches_a_pod(cluster):
    traffic.floating_ip_reaches_a_pod(cluster, "ovn")


def test_a_service_is_closed_outside_its_source_ranges(cluster):
    traffic.source_ranges_keep_strangers_out(cluster)


def test_the_local_policy_reaches_only_nodes_that_have_a_pod(cluster):
    traffic.local_policy_reaches_only_nodes_with_a_pod(cluster)


def test_etcd_the_kubelet_and_the_api_are_closed_from_outside(cluster):
    control, worker = (
        cluster.address(cluster.node(key), "floating") for key in ("control-plane-1", "nodes-1")
    )
    assert connects(control, SSH, STRANGER) and connects(worker, SSH, STRANGER)  # so packets do get there
    assert connects(cluster.api_address, API, FRIEND)
    closed = [(control, ETCD), (control, ETCD_PEERS), (control, KUBELET), (worker, KUBELET)]
    tries = [(*each, FRIEND) for each in closed]
    tries += [(address, API, STRANGER) for address in (cluster.api_address, control)]
    with ThreadPoolExecutor(len(tries)) as threads:
        connected = list(threads.map(lambda each: connects(*each), tries))
    assert list(itertools.compress(tries, connected)) == []


def test_etcd_is_closed_to_pods(cluster):
    control = cluster.address(cluster.node("control-plane-1"))
    script = f"for port in {API} {ETCD}; do nc -w 3 {control} $port -e true && echo $port; done; true"
    assert cluster.execute("client", script) == str(API)


def test_the_charts_standby_takes_over_a_create_when_the_leaders_node_loses_power(sandbox, cluster):
    project, system = cluster.project, "--namespace=kube-system"
    helm(
        *("install", "chart", CHART, system, f"--kubeconfig={cluster.kubeconfig}", "--wait"),
        image={"repository": REPOSITORY, "tag": TAG},
        loadBalancerClass=CLASS,
        clusterID=f"moorage-cluster/{cluster.name}",
        cloudConfig={"secretName": "moorage"},
        nodeSelector={"moorage/group": "nodes"},
        lease={"name": "chart"},
    )
    pods = cluster.get("pods", system, "--selector=app.kubernetes.io/instance=chart")["items"]
    nodes = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}
    assert len(set(nodes.values())) == 2

    def leading_node():
        holder = cluster.get("lease", "chart", system)["spec"]["holderIdentity"]
        return nodes[holder.partition("_")[0]]

    leader = eventually(leading_node, "a leader")
    [standby] = set(nodes.values()) - {leader}
    cluster.start_pod("survivor", standby)

    project.delay(600)
    cluster.expose("classed", "survivor", type="LoadBalancer", loadBalancerClass=CLASS)
    [begun] = eventually(lambda: cluster.balancers("classed"), "the leader to send its create")
    sandbox.cut_power(cluster.server(leader)["id"])
    project.delay(0)

    # The dead Node becomes a member too, since Kubernetes still calls it Ready, and must then be taken out.
    traffic.await_only(cluster.published("classed"), "survivor")
    assert leading_node() == standby
    assert [each["id"] for each in cluster.balancers("classed")] == [begun["id"]]
    # One for each server, the API and each of the four Services.
    assert len(project.api.neutron.get("/floatingips")["floatingips"]) == 3 + 1 + 4


def test_a_cluster_comes_back_after_a_power_cut(sandbox, cluster):
    address = cluster.published("public")
    servers = [server["id"] for server in cluster.project.api.nova.get("/servers")["servers"]]
    for id in filter(lambda id: sandbox.folder.pid(f"server-{id}"), servers):
        sandbox.cut_power(id)
    eventually(lambda: answer(address) is None, "the servers to go down")
    for id in servers:
        cluster.project.api.nova.post(f"/servers/{id}/action", {"reboot": {"type": "HARD"}})
    traffic.await_only(address, "web")
    eventually(
        lambda: cluster.execute("client", "timeout 5 wget -qO- http://inside") == "web", "DNS and routes"
    )


def test_delete_leaves_nothing_in_the_cloud(cluster):
    traffic.deletion_leaves_nothing(cluster)
