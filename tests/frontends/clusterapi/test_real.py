"""The provider between a real API server and real Keystone, Neutron, Octavia, Nova and Cinder."""

import os

import pytest

from moorage.sandbox.faults import FaultRule
from tests.harness.clusterapi import definitions, manifests
from tests.harness.clusterapi.installed import Installed, Tenant
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.e2e import eventually

pytestmark = pytest.mark.sandbox

SIX = ("cp-1", "cp-2", "cp-3", "md-1", "md-2", "md-3")


@pytest.fixture
def provider(kube, moorage, tmp_path):
    return Installed(kube, moorage, tmp_path, definitions.ours())


def accepted(project, method, ending):
    return [c for c in project.writes() if c.accepted and c.method == method and c.path.endswith(ending)]


def volumes(project):
    listed = project.api.cinder.get("/volumes/detail")["volumes"]
    return {each["name"]: (each["size"], each["status"]) for each in listed}


def had_no_trouble(process):
    assert process.stop() == 0
    assert "forbidden" not in process.output.lower() and "unexpected failure" not in process.output


@pytest.mark.long
def test_six_machines_are_provisioned_scaled_rolled_and_deleted(provider, kube, project):
    process = provider.start()
    tenant = Tenant(kube, project, "v1beta1")  # stored as v1beta2, so the API server has to call the webhook
    tenant.add_cluster()
    cluster = tenant.provisioned()
    assert project.cycles() == 1
    (balancer,) = project.api.octavia.get("/loadbalancers")["loadbalancers"]
    (floating,) = project.api.neutron.get("/floatingips", port_id=balancer["vip_port_id"])["floatingips"]
    assert cluster["spec"]["controlPlaneEndpoint"] == {"host": floating["floating_ip_address"], "port": 6443}
    assert cluster["status"]["failureDomains"] == [{"name": "nova", "controlPlane": True}]
    old = tenant.cluster("v1beta1")["status"]
    assert (old["ready"], old["apiServerLoadBalancer"]["id"]) == (True, balancer["id"])
    assert old["failureDomains"] == {"nova": {"controlPlane": True}}

    tenant.add_template()
    tenant.add_machines(*SIX)
    machines, members = tenant.serving(*SIX), tenant.members()
    servers = {each["name"]: each for each in project.api.nova.get("/servers/detail")["servers"]}
    assert sorted(servers) == list(SIX)
    for name, server in servers.items():
        ((address,),) = server["addresses"].values()
        assert machines[name]["spec"]["providerID"] == f"openstack:///{server['id']}"
        assert {"type": "InternalIP", "address": address["addr"]} in machines[name]["status"]["addresses"]
        role = "controlplane" if "cp" in name else "worker"
        assert [each["name"].rpartition("-")[2] for each in server["security_groups"]] == [role]
        assert members.get(name) == (address["addr"] if "cp" in name else None)

    capacity = tenant.until(lambda: tenant.listed("OpenStackMachineTemplate")["md"]["status"]["capacity"])
    assert capacity == {"cpu": "2", "memory": "2Gi", "storage": "10Gi"}

    # One more worker, and a successor for a machine of the control plane, in spite of an edit that is wrong.
    wrong = {"apiServer": {"managedLoadBalancer": {"allowedCIDRs": ["anywhere"]}}}
    kube.api.patch(tenant.path("OpenStackCluster", "demo"), {"spec": wrong})
    tenant.says("InvalidSpec")
    tenant.add_machines("cp-4")
    etcd = {"name": "etcd", "sizeGiB": 2, "storage": {"type": "Volume"}}
    tenant.add_machines("md-4", rootVolume={"sizeGiB": 12}, additionalBlockDevices=[etcd])
    tenant.serving("cp-1", "cp-2", "cp-3", "cp-4", "md-1", "md-2", "md-3", "md-4")
    assert volumes(project) == {"md-4-root": (12, "in-use"), "md-4-etcd": (2, "in-use")}
    project.settle()
    project.delay(600)
    for name in ("cp-1", "md-1"):
        kube.api.delete(tenant.path("OpenStackMachine", name))
    tenant.until(lambda: "md-1" not in tenant.listed("OpenStackMachine"))
    leaving = tenant.path("OpenStackMachine", "cp-1")
    tenant.until(lambda: manifests.condition(kube.api.get(leaving))["reason"] == "WaitingForLoadBalancer")
    assert project.api.nova.get(f"/servers/{servers['cp-1']['id']}")["server"]["status"] == "ACTIVE"
    project.delay(0)
    tenant.serving("cp-2", "cp-3", "cp-4", "md-2", "md-3", "md-4")
    assert len(project.api.nova.get("/servers")["servers"]) == 6
    tenant.says("InvalidSpec")
    assert (len(accepted(project, "POST", "/servers")), len(accepted(project, "POST", "/loadbalancers"))) == (
        8,
        1,
    )

    kube.api.delete(f"/api/v1/namespaces/{tenant.namespace}")
    tenant.is_left_with_nothing()
    had_no_trouble(process)


def test_a_server_with_orcs_image_a_trunk_a_subport_and_a_pools_address_leaves_nothing(
    provider, kube, full_sandbox
):
    process, project = provider.start(), full_sandbox.new_project()
    tenant, neutron = Tenant(kube, project), project.api.neutron
    (blank,) = project.api.glance.get("/images", name="blank")["images"]
    tenant.create(manifests.image("node", blank["id"], namespace=tenant.namespace))
    tenant.create(
        manifests.pool(namespace=tenant.namespace, floatingIPNetwork={"id": project.external_network_id})
    )
    spec = {"image": {"imageRef": {"name": "node"}}, "trunk": True, "floatingIPPoolRef": manifests.POOL}
    tenant.create(manifests.server("alone", project.network_id, tenant.namespace, **spec))
    tenant.until(
        lambda: manifests.condition(tenant.listed("OpenStackServer")["alone"]).get("status") == "True"
    )

    (trunk,) = neutron.get("/trunks")["trunks"]
    (floating,) = neutron.get("/floatingips", port_id=trunk["port_id"])["floatingips"]
    status = tenant.listed("OpenStackServer")["alone"]["status"]
    assert {"type": "ExternalIP", "address": floating["floating_ip_address"]} in status["addresses"]
    assert neutron.get(f"/ports/{trunk['port_id']}")["port"]["device_id"] == status["instanceID"]
    subport = neutron.post("/ports", {"port": {"network_id": project.network_id}})["port"]
    vlan = {"port_id": subport["id"], "segmentation_type": "vlan", "segmentation_id": 100}
    neutron.put(f"/trunks/{trunk['id']}/add_subports", {"sub_ports": [vlan]})

    kube.api.delete(f"/api/v1/namespaces/{tenant.namespace}")
    kinds = ("OpenStackServer", "OpenStackFloatingIPPool", "IPAddressClaim", "IPAddress")
    tenant.until(lambda: not any(map(tenant.listed, kinds)))
    tenant.is_left_with_nothing()
    had_no_trouble(process)
    project.release()


def test_a_server_that_nova_refuses_says_why_and_its_reserved_volume_goes(provider, kube, project):
    process, tenant = provider.start(), Tenant(kube, project)
    local = {"name": "etcd", "sizeGiB": 1, "storage": {"type": "Local"}}
    spec = {"rootVolume": {"sizeGiB": 12}, "additionalBlockDevices": [local]}
    tenant.create(manifests.server("alone", project.network_id, tenant.namespace, **spec))
    tenant.until(
        lambda: "Ephemeral disks" in manifests.condition(tenant.listed("OpenStackServer")["alone"])["message"]
    )
    kube.api.delete(f"/api/v1/namespaces/{tenant.namespace}")
    tenant.is_left_with_nothing()
    had_no_trouble(process)


def test_without_reader_nothing_is_made_twice_across_restarts_and_a_new_credential_finishes(
    provider, kube, project
):
    tenant = Tenant(kube, project, auth=project.application_credential(reader=False))
    tenant.add_cluster(managedSecurityGroups=None, apiServer={})
    for _ in range(2):
        process = provider.start()
        eventually(lambda process=process: "CannotReadBack" in process.output, "its own finding")
        condition = tenant.until(lambda: manifests.condition(tenant.cluster()))
        assert (condition["status"], condition["reason"]) == ("False", "CannotReadBack")
        assert "reader role" in condition["message"] and "make a new one" in condition["message"]
        process.kill()
    assert project.writes() == []

    # It goes blind with its network made, and the reply that would have told it so lost in a crash.
    project.add_rule(
        FaultRule(name="hold", methods=("POST",), path="/networks$", times=1, effect=True, action="hold")
    )
    tenant.use(project.application_credential())
    process = provider.start()
    eventually(project.holding, "the network's create")
    process.kill()
    project.clear_faults()
    tenant.use(project.application_credential(reader=False))
    process = provider.start(settings="request-timeout=20s\nlate-arrival=1s\nread-grace=1s")
    eventually(lambda: "CannotReadBack" in process.output, "its own finding")

    tenant.use(project.application_credential())
    cluster = tenant.provisioned()
    assert [
        len(accepted(project, "POST", f"/{kind}")) for kind in ("networks", "routers", "floatingips")
    ] == [1] * 3
    network = project.api.neutron.get(f"/networks/{cluster['status']['network']['id']}")["network"]
    assert network["name"] == f"k8s-clusterapi-cluster-{tenant.namespace}-demo"
    tenant.delete_everything()
    tenant.is_left_with_nothing()
    had_no_trouble(process)


def test_conditions_are_true_while_a_pass_is_held_up(provider, kube, project):
    process = provider.start(settings="request-timeout=600s")
    tenant = Tenant(kube, project, auth={**project.auth, "auth_url": "nowhere"})
    tenant.add_cluster(
        managedSecurityGroups=None, apiServer={"fixedIP": "127.6.0.9"}, enableExternalNetwork=False
    )
    tenant.says("InvalidIdentity")

    def says_during_a_write(reason, cause):
        project.hold_write(1)
        cause()
        tenant.until(project.holding)
        assert manifests.condition(tenant.cluster())["reason"] == reason
        project.clear_faults()

    says_during_a_write("Provisioning", lambda: tenant.use(project.auth))
    tenant.until(lambda: manifests.condition(tenant.cluster())["status"] == "True")
    says_during_a_write("Deleting", tenant.delete_everything)
    tenant.is_left_with_nothing()
    had_no_trouble(process)


# Each create, in the order in which they come. The suite takes a few; the simulation's sweep takes every write.
CREATES = ("networks", "subnets", "security-group-rules", "add_router_interface", "ports", "loadbalancers")
CREATES += ("floatingips", "servers", "members")
STOPS = CREATES if os.environ.get("MOORAGE_EVERY_STOP") else ("subnets", "loadbalancers", "servers")


def test_a_crash_and_a_deletion_at_a_half_built_state_leave_nothing(provider, kube, new_project):
    """Each cluster has a project of its own, and is held at another write until the controller is killed."""
    process, tenants = provider.start(settings="request-timeout=600s"), {}
    for stop in STOPS:
        tenant = tenants[stop] = Tenant(kube, new_project())
        tenant.project.add_rule(
            FaultRule(name="hold", methods=("POST", "PUT"), path=f"/{stop}$", effect=True, action="hold")
        )
        tenant.add_cluster(**({} if stop == "security-group-rules" else {"managedSecurityGroups": None}))
    for stop, tenant in tenants.items():
        if stop in ("servers", "members"):
            tenant.provisioned()
            tenant.add_machines("cp-1")
        tenant.until(tenant.project.holding)
    process.kill()
    for tenant in tenants.values():
        tenant.project.clear_faults()
        assert tenant.project.leftovers()
        tenant.delete_everything()
    process = provider.start(settings="request-timeout=10s\nlate-arrival=1s\nread-grace=1s")
    for tenant in tenants.values():
        tenant.is_left_with_nothing()
    had_no_trouble(process)


@definitions.needs_capos
@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_on_capos_own_definitions(version, kube, moorage, tmp_path, project):
    crds = definitions.capos()
    (clusters,) = (each for each in crds if each["spec"]["names"]["kind"] == "OpenStackCluster")
    served = [each["name"] for each in clusters["spec"]["versions"] if each["served"]]
    if version not in served:
        pytest.skip(f"that release has no {version}")
    process = Installed(kube, moorage, tmp_path, crds).start()
    tenant = Tenant(kube, project, version, newest=max(served))
    tenant.add_cluster(bastion={"spec": SMALL})
    tenant.provisioned()
    tenant.add_template()
    tenant.add_machines("cp-1")
    tenant.serving("cp-1")
    tenant.until(lambda: tenant.cluster(version)["status"]["bastion"]["floatingIP"])
    tenant.delete_everything()
    tenant.is_left_with_nothing()
    had_no_trouble(process)
    assert "is invalid" not in process.output
