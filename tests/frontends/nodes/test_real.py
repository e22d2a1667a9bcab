"""A Node's whole life on the real Nova and Neutron, within OCCM's stock rights."""

import pytest

from tests.harness import takeover
from tests.harness.e2e import events, eventually, warnings

pytestmark = pytest.mark.sandbox

SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"


def test_a_node_is_initialised_routed_tainted_and_deleted(project, kube, moorage, tmp_path):
    neutron, nova = project.api.neutron, project.api.nova
    router = f"/routers/{project.router_id}"
    (other,) = project.add_nodes(kube, 1)  # routes stay while there is no Node at all
    theirs = {"destination": "192.0.2.0/24", "nexthop": other.address}
    neutron.put(router, {"router": {"routes": [theirs]}})
    takeover.configure(
        project, f'[Route]\nrouter-id={project.router_id}\n[Networking]\ninternal-network-name=""'
    )
    controller = moorage(
        "controller",
        *takeover.occm_flags(project, takeover.occm_account(kube, tmp_path / "kubeconfig")),
        f"--cluster-cidr={takeover.POD_RANGE}",
        "--node-monitor-period=1s",
        "--node-status-update-frequency=3s",
    )

    node = takeover.join(project, kube, "10.244.1.0/24")
    path, server = f"/api/v1/nodes/{node.name}", f"/servers/{node.server_id}"
    found = kube.api.get(path)
    assert found["spec"]["providerID"] == f"openstack:///{node.server_id}"
    assert found["status"]["addresses"] == [{"type": "InternalIP", "address": node.address}]
    assert {
        "node.kubernetes.io/instance-type": "small",
        "topology.kubernetes.io/zone": "nova",
        "topology.kubernetes.io/region": "RegionOne",
    }.items() <= found["metadata"]["labels"].items()

    def pairs():
        return [
            pair["ip_address"]
            for pair in neutron.get(f"/ports/{node.port_id}")["port"]["allowed_address_pairs"]
        ]

    ours = {"destination": "10.244.1.0/24", "nexthop": node.address}
    assert sorted(neutron.get(router)["router"]["routes"], key=lambda each: each["destination"]) == [
        ours,
        theirs,
    ]
    assert pairs() == ["10.244.1.0/24"] and len(project.writes()) == 2

    nova.post(f"{server}/metadata", {"metadata": {"hostname": "renamed"}})
    eventually(
        lambda: {"type": "Hostname", "address": "renamed"} in kube.api.get(path)["status"]["addresses"]
    )

    nova.post(f"{server}/action", {"os-stop": None})
    kube.api.patch(f"{path}/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    eventually(lambda: [taint["key"] for taint in kube.api.get(path)["spec"]["taints"]] == [SHUTDOWN])

    nova.delete(server)
    eventually(lambda: kube.api.request("GET", path).status == 404)
    eventually(lambda: neutron.get(router)["router"]["routes"] == [theirs] and not pairs())
    told = {"Synced", "DeletingNode"}
    eventually(lambda: told <= {event["reason"] for event in events(kube)})
    assert warnings(kube) == []
    assert controller.stop() == 0 and "forbidden" not in controller.output.lower()


def test_a_misspelt_network_keeps_the_taint_and_a_soft_deleted_server_loses_its_node(
    sandbox, project, kube, moorage, tmp_path
):
    takeover.configure(project, "[Networking]\ninternal-network-name=misspelt")
    (node,) = project.add_nodes(kube, 1, servers=True, initialized=False)
    path, server = f"/api/v1/nodes/{node.name}", f"/servers/{node.server_id}"
    moorage("controller", *takeover.occm_flags(project, takeover.occm_account(kube, tmp_path / "kubeconfig")))
    eventually(lambda: any("internal-network-name 'misspelt'" in each["message"] for each in events(kube)))
    assert "node.cloudprovider.kubernetes.io/uninitialized" in str(kube.api.get(path)["spec"]["taints"])

    kube.api.patch(path, {"spec": {"providerID": f"openstack:///{node.server_id}"}})
    (sandbox.path / f"run/soft-delete-{project.id}").touch()
    project.api.nova.delete(server)
    eventually(lambda: project.api.nova.get(server)["server"]["status"] == "SOFT_DELETED")
    kube.api.patch(f"{path}/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    eventually(lambda: kube.api.request("GET", path).status == 404)
