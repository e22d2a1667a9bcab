"""Mistakes and ordinary accidents, with no fault in the cloud, lose no traffic and open nothing."""

import datetime

import pytest

from tests.fakes.kube import service
from tests.harness.e2e import eventually
from tests.harness.ingress.manifests import PREFIX, PUBLIC, Pair, ingress, pair, sign
from tests.harness.ingress.site import Site
from tests.harness.services import INTERNAL, noted

pytestmark = pytest.mark.sandbox

PRIVATE = {INTERNAL: "true"}


def own_external_subnet(project, name):
    """Moves the project's router to an external network that no other project sees. Returns its subnet."""
    neutron = project.admin.neutron
    network = neutron.post("/networks", {"network": {"name": name}})["network"]["id"]
    grant = {"object_type": "network", "action": "access_as_external", "target_tenant": project.id}
    neutron.post("/rbac-policies", {"rbac_policy": {**grant, "object_id": network}})
    fields = {"name": name, "network_id": network, "cidr": "198.18.0.0/24", "ip_version": 4}
    subnet = neutron.post("/subnets", {"subnet": fields})["subnet"]
    neutron.put(
        f"/routers/{project.router_id}", {"router": {"external_gateway_info": {"network_id": network}}}
    )
    return subnet


def test_members_follow_the_nodes_after_a_subnet_is_renamed_and_the_clusters_id_is_lost(
    cluster, project, kube
):
    subnet = own_external_subnet(project, "edge-1")
    project.add_nodes(kube, 1)
    cluster.configure(f"floating-network-id={subnet['network_id']}\n")
    controller = cluster.start()
    kube.apply(service("web", annotations=noted(floating_subnet="edge-*")))
    address = cluster.address("web")

    assert controller.stop() == 0
    project.admin.neutron.put(f"/subnets/{subnet['id']}", {"subnet": {"name": "retired"}})
    first = cluster.get("kubernetes")["metadata"]["uid"]
    kube.kubectl("delete", "service", "kubernetes")
    eventually(lambda: cluster.get("kubernetes") and cluster.get("kubernetes")["metadata"]["uid"] != first)
    new = cluster.replace_nodes()
    cluster.start()
    eventually(lambda: cluster.member_addresses() == {new}, "the members to follow")
    cluster.warned("web", "StaleSetting")

    cluster.patch("web", {"metadata": {"annotations": noted(floating_subnet="old-*")}})
    new = cluster.replace_nodes()
    eventually(lambda: cluster.member_addresses() == {new}, "the members to follow again")
    cluster.says("Ready", "web")
    assert cluster.address("web") == address
    cluster.delete("web")
    assert project.leftovers() == []


def test_what_cannot_be_served_says_why_and_holds_up_no_other(cluster, project, kube):
    [node] = project.add_nodes(kube, 1)
    neutron = project.api.neutron
    network = neutron.post("/networks", {"network": {"name": "second"}})["network"]["id"]
    fields = {"network_id": network, "cidr": "192.168.7.0/24", "ip_version": 4}
    subnet = neutron.post("/subnets", {"subnet": fields})["subnet"]["id"]
    addresses = [{"type": "InternalIP", "address": each} for each in (node.address, "192.168.7.9")]
    kube.api.patch(f"/api/v1/nodes/{node.name}/status", {"status": {"addresses": addresses}})
    cluster.configure()
    cluster.start()

    without_node_ports = {"allocateLoadBalancerNodePorts": False}
    kube.api.post(
        "/api/v1/namespaces/default/services", service("huge", range(1, 3501), **without_node_ports)
    )
    kube.apply(service("portless", **without_node_ports))
    kube.apply(service("web", annotations=PRIVATE | noted(member_subnet_id=subnet)))
    assert "limit is 1000" in cluster.says("InvalidSettings", "huge")
    cluster.says("NoNodePort", "portless")
    cluster.address("web")
    assert cluster.member_addresses() == {"192.168.7.9"}

    kube.kubectl("create", "namespace", "restored")
    kube.apply(
        service("web", namespace="restored", annotations=cluster.get("web")["metadata"]["annotations"])
    )
    assert "copied or restored" in cluster.says("SharingRefused", "web", "restored")
    assert len(cluster.listed("loadbalancers")) == len(cluster.listed("listeners")) == 1


@pytest.mark.long
def test_a_deletion_that_hangs_holds_up_its_successor_for_only_a_minute(cluster, project, kube):
    project.add_nodes(kube, 1)
    cluster.configure()
    controller = cluster.start()
    kube.apply(service("web"))
    address = cluster.address("web")
    assert controller.stop() == 0
    [old] = cluster.listed("loadbalancers")
    project.mark("loadbalancer", old["id"], "PENDING_DELETE")
    cluster.start("--resync-period=5s")

    def successor():
        [floating] = project.api.neutron.get("/floatingips")["floatingips"]
        serving = cluster.listed("loadbalancers", provisioning_status="ACTIVE")
        return [
            floating["floating_ip_address"] for row in serving if row["vip_port_id"] == floating["port_id"]
        ]

    assert eventually(successor, "a successor with the address") == [address]


def test_an_ingress_opens_nothing_unguarded_and_follows_its_nodes_and_secret(
    cluster, project, kube, backends, moorage
):
    site, host = Site(project, kube, backends, moorage), "shop.example"
    old, new = pair(host, 1), pair(host, 2)

    def served():
        return site.visit(address, "/", host, tls=True).certificate

    site.add_services("shop")
    site.apply(old.secret())
    site.start()
    guard = {"nginx.ingress.kubernetes.io/auth-url": "https://oauth.example/auth"}
    site.apply(ingress("admin", [("/admin", "shop")], annotations=PUBLIC | guard))
    web = {"default": "shop", "tls": ["tls"]}
    site.apply(ingress("web", annotations=PUBLIC, **web))
    address = site.address("web")
    site.await_event("admin", "Failed", "CannotProtect")

    years = [datetime.datetime(year, 1, 1) for year in (2020, 2021)]
    site.apply(Pair(new.key, (sign(new.key, f"CN={host}", validity=years),)).secret())
    site.await_event("web", "CertificateRefused", "expired")
    assert served() == old.der

    cluster.start()
    kube.kubectl("create", "namespace", "b")
    [listener] = cluster.listed("listeners", protocol_port=443)
    theirs = noted(default_tls_container_ref=listener["default_tls_container_ref"])
    kube.apply(service("thief", [443], namespace="b", annotations=theirs))
    cluster.says("SharingRefused", "thief", "b")

    site.apply(ingress("web", annotations=PUBLIC | {PREFIX + "whitelist-source-range": "a;b"}, **web))
    site.await_event("web", "InvalidSettings", "whitelist-source-range")
    site.apply(new.secret())
    node = cluster.replace_nodes()
    eventually(lambda: cluster.member_addresses() == {node}, "the members to follow")
    eventually(lambda: served() == new.der, "the renewed certificate")
    assert len(cluster.listed("loadbalancers")) == 1
