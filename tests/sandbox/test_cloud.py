"""The sandbox's OpenStack and Kubernetes, as tests use them."""

import pytest

from moorage.sandbox.client import HttpError
from tests.fakes.kube import service
from tests.harness.e2e import eventually, warnings

pytestmark = pytest.mark.sandbox


def test_a_load_balancer_is_held_pending_counted_failed_and_leaves_nothing(project):
    octavia = project.login().octavia
    pool = {"protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}
    listeners = [{"protocol": "TCP", "protocol_port": 80, "default_pool": {**pool, "name": "web"}}]
    project.delay(600)
    wanted = {"name": "web", "vip_subnet_id": project.subnet_id, "listeners": listeners}
    made = octavia.post("/loadbalancers", {"loadbalancer": wanted})["loadbalancer"]
    path, pool_path = f"/loadbalancers/{made['id']}", f"/pools/{made['pools'][0]['id']}"
    assert octavia.request("PUT", path, {"loadbalancer": {"name": "other"}}).status == 409

    project.delay(0)
    project.settle()
    seen = project.api.octavia.get(path)["loadbalancer"]
    assert (seen["provisioning_status"], seen["operating_status"]) == ("ACTIVE", "ONLINE")
    assert [line.split()[0] for line in project.leftovers()] == ["loadbalancer", "port"]

    project.fail("update_pool")
    octavia.put(pool_path, {"pool": {"name": "other"}})
    project.settle()
    assert project.api.octavia.get(pool_path)["pool"]["provisioning_status"] == "ERROR"
    project.mark("pool", made["pools"][0]["id"], "ACTIVE")
    assert project.api.octavia.get(pool_path)["pool"]["provisioning_status"] == "ACTIVE"

    octavia.delete(path + "?cascade=true")
    project.settle()
    assert project.leftovers() == []
    assert [(call.service, call.method, call.status) for call in project.calls()] == [
        ("keystone", "POST", 201),
        ("octavia", "POST", 201),
        ("octavia", "PUT", 409),
        ("octavia", "PUT", 200),
        ("octavia", "DELETE", 204),
    ]
    assert project.cycles() == 3


def test_a_credential_without_reader_does_not_see_its_own_network(project):
    path = f"/networks/{project.network_id}"
    assert project.login(project.application_credential()).neutron.request("GET", path).status == 200
    assert (
        project.login(project.application_credential(reader=False)).neutron.request("GET", path).status == 404
    )


def test_nodes_have_ports_or_servers_and_are_not_leftovers(project, kube):
    [plain] = project.add_nodes(kube)
    [booted] = project.add_nodes(kube, servers=True, initialized=False)

    assert kube.kubectl("get", "nodes", "-o", "name").split() == ["node/node-1", "node/node-2"]
    assert kube.api.get("/api/v1/nodes/node-1")["status"]["addresses"][0]["address"] == plain.address
    assert "providerID" not in kube.api.get("/api/v1/nodes/node-2")["spec"]
    server = project.api.nova.get(f"/servers/{booted.server_id}")["server"]
    assert server["addresses"][project.name][0]["addr"] == booted.address
    assert booted.address.startswith("127.")
    assert project.leftovers() == []


def test_restoring_kubernetes_removes_objects_with_finalizers_and_frees_their_node_ports(kube):
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "finalizers": ["example.com/never"]},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80, "nodePort": 30080}]},
    }
    empty = kube.snapshot()
    kube.apply(service)
    kube.restore(empty)

    with pytest.raises(HttpError, match="404"):
        kube.api.get("/api/v1/namespaces/default/services/web")
    eventually(lambda: len(kube.api.get("/api/v1/services", resourceVersion="0")["items"]) == 1)
    assert (
        kube.api.post("/api/v1/namespaces/default/services", service)["spec"]["ports"][0]["nodePort"] == 30080
    )


def test_the_api_servers_own_warnings_are_not_taken_for_a_controllers(kube):
    path = "/api/v1/namespaces/default"
    web = kube.api.post(f"{path}/services", service("web"))
    kube.api.delete(f"/apis/networking.k8s.io/v1/ipaddresses/{web['spec']['clusterIP']}")
    kube.api.patch(f"{path}/services/web", {"metadata": {"labels": {"a": "b"}}})
    eventually(lambda: kube.api.get(f"{path}/events", fieldSelector="involvedObject.name=web")["items"])

    about = {"kind": "Service", "namespace": "default", "name": "web"}
    told = {"type": "Warning", "reason": "Busy", "message": "It is.", "reportingComponent": "moorage"}
    kube.api.post(f"{path}/events", {"metadata": {"name": "web.1"}, "involvedObject": about, **told})
    assert warnings(kube) == warnings(kube, "web") == ["Busy: It is."]
    assert warnings(kube, "other") == []
