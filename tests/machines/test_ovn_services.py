"""The real Service controller on the real OVN provider, which shows that the model has left out nothing it needs."""

import pytest

from tests.fakes.kube import service
from tests.harness.e2e import Cluster, eventually
from tests.harness.services import GROUPS, MONITORS, OVN, noted

pytestmark = pytest.mark.machines


def test_a_service_is_made_changed_and_deleted_with_nothing_left(project, kube, moorage):
    cluster, neutron = Cluster(project, kube, moorage), project.api.neutron

    def ready():
        now = cluster.get("web")
        [condition] = [each for each in now["status"]["conditions"] if each["type"] == "moorage/Ready"]
        project.settle()
        rows = [row for kind in ("loadbalancers", "listeners", "pools") for row in cluster.listed(kind)]
        return condition["status"] == "True" and {row["provisioning_status"] for row in rows} == {"ACTIVE"}

    def admitted():
        [group] = [
            each
            for each in neutron.get("/security-groups", project_id=project.id)["security_groups"]
            if each["name"] != "default"
        ]
        holders = neutron.get("/ports", security_groups=group["id"])["ports"]
        rules = [rule for rule in group["security_group_rules"] if rule["direction"] == "ingress"]
        return len(holders), {rule["remote_ip_prefix"] for rule in rules}

    project.add_nodes(kube, 1)
    cluster.configure(OVN + MONITORS + GROUPS)
    controller = cluster.start()
    kube.apply(service("web", loadBalancerSourceRanges=["192.0.2.0/24"]))
    address = cluster.address("web")
    eventually(ready)
    [balancer], [floating] = cluster.listed("loadbalancers"), neutron.get("/floatingips")["floatingips"]
    assert (floating["floating_ip_address"], floating["port_id"]) == (address, balancer["vip_port_id"])
    assert balancer["provider"] == "ovn"
    assert len(neutron.get("/ports", device_owner="ovn-lb-hm:distributed")["ports"]) == 1
    assert admitted() == (1, {"192.0.2.0/24"})

    project.add_nodes(kube, 1)
    cluster.patch("web", {"spec": {"sessionAffinity": "ClientIP"}})
    eventually(lambda: [len(cluster.members(pool)) for pool in cluster.listed("pools")] == [2])
    eventually(lambda: cluster.listed("pools")[0]["session_persistence"] and ready())
    cluster.patch("web", {"metadata": {"annotations": noted(health_monitor_delay="17")}})
    eventually(lambda: cluster.listed("healthmonitors")[0]["delay"] == 17 and ready())
    assert admitted()[0] == 2

    cluster.delete("web")
    assert project.leftovers() == []
    assert cluster.warnings("web") == [] and "Traceback" not in controller.output
