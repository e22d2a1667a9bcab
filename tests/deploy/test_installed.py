"""The chart on a real API server, and the real controller with the chart's arguments and rights."""

import json

import pytest

from tests.fakes.kube import service
from tests.harness import takeover
from tests.harness.deploy import CHART, Rendered, helm
from tests.harness.e2e import eventually

pytestmark = pytest.mark.sandbox


def test_the_installed_controller_serves_nodes_routes_and_services(project, kube, moorage, tmp_path):
    install = ["install", "moorage", CHART, "--namespace=kube-system", f"--kubeconfig={kube.kubeconfig}"]
    helm(*install, clusterCIDR="10.244.0.0/16")
    deployment = kube.api.get("/apis/apps/v1/namespaces/kube-system/deployments/moorage")["spec"]
    pod = deployment["template"]["spec"]
    assert deployment["replicas"] == 2
    kubeconfig = takeover.kubeconfig_of(kube, tmp_path / "kubeconfig", pod["serviceAccountName"])
    takeover.configure(project, f"[Route]\nrouter-id={project.router_id}")
    container = pod["containers"][0]
    here = [f"--kubeconfig={kubeconfig}", f"--cloud-config={project.cloud_conf}", "--secure-port=0"]
    process = moorage(*container["command"][1:], *container["args"], *here, "--node-monitor-period=500ms")

    (staying,) = project.add_nodes(kube, 1)  # it has a port, and no server
    (machine,) = project.add_nodes(kube, 1, servers=True, initialized=False)
    path, cidr = f"/api/v1/nodes/{machine.name}", "10.244.7.0/24"
    kube.kubectl("patch", "node", machine.name, "--patch", json.dumps({"spec": {"podCIDRs": [cidr]}}))
    kube.apply(service("web"))

    def conditions():
        return {each["type"]: each["status"] for each in kube.api.get(path)["status"]["conditions"]}

    def routes():
        return project.api.neutron.get(f"/routers/{project.router_id}")["router"]["routes"]

    def pairs():
        port = project.api.neutron.get(f"/ports/{machine.port_id}")["port"]
        return [pair["ip_address"] for pair in port["allowed_address_pairs"]]

    eventually(lambda: conditions() == {"Ready": "True", "NetworkUnavailable": "False"}, "the route")
    node = kube.api.get(path)
    assert node["spec"]["providerID"] == f"openstack:///{machine.server_id}" and "taints" not in node["spec"]
    assert node["status"]["addresses"] == [{"type": "InternalIP", "address": machine.address}]
    assert node["metadata"]["labels"]["topology.kubernetes.io/zone"] == "nova"
    assert routes() == [{"destination": cidr, "nexthop": machine.address}]
    assert pairs() == [cidr]
    takeover.await_ready(kube, "web")

    unready = json.dumps({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    for each in (machine, staying):
        kube.kubectl("patch", "node", each.name, "--subresource=status", "--patch", unready)
    project.api.nova.post(f"/servers/{machine.server_id}/action", {"os-stop": None})
    eventually(lambda: kube.api.get(path)["spec"]["taints"][0]["key"].endswith("/shutdown"), "the taint")
    project.api.nova.delete(f"/servers/{machine.server_id}")
    eventually(lambda: not routes() and not pairs(), "the Node, and so its route and address pair, to go")
    assert [each["metadata"]["name"] for each in kube.api.get("/api/v1/nodes")["items"]] == [staying.name]

    assert process.stop() == 0
    assert "forbidden" not in process.output.lower() and '"level": "error"' not in process.output


def test_the_api_server_accepts_the_other_shapes_and_their_pods_as_restricted(kube):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.api.post("/api/v1/namespaces", {"metadata": {"name": "infra", "labels": restricted}})
    kube.api.post("/api/v1/namespaces/infra/serviceaccounts", {"metadata": {"name": "moorage"}})
    for values in (
        {"controllers": ["service", "ingress"], "loadBalancerClass": "a/b", "cloudConfig": {"contents": "x"}},
        {
            "controllers": ["ingress"],
            "networkPolicy": {"enabled": True},
            "monitoring": {"owners": True, "dashboard": True},
        },
        {"clusterAPI": {"enabled": True, "installCRDs": False}},
    ):
        chart = Rendered(**values)
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "p", "namespace": "infra"},
            "spec": chart.pod,
        }
        builtin = [each for each in chart.objects if not each["apiVersion"].startswith("cert-manager.io")]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": [*builtin, pod]})
        assert "pod/p created" in kube.kubectl("apply", "--dry-run=server", "--filename=-", stdin=text)
