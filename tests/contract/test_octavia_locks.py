"""Octavia's one lock, and what its worker leaves behind when it fails."""

import pytest

from tests.harness.contract import refused
from tests.harness.samples import HTTP_POOL, MONITOR, RULE, bundle, member

IMMUTABLE = "{} {} is immutable and cannot be updated."


def test_even_a_change_of_tags_is_a_cycle_and_replaces_the_list(world, api, tree):
    with world.kept_pending():
        answer = api.octavia(f"PUT {tree.lb}", {"loadbalancer": {"tags": ["all", "new"]}})
        assert (answer.status, api.state(tree.lb)) == (200, ["PENDING_UPDATE"])
    assert api.state(tree.lb) == ["ACTIVE"]
    with world.kept_pending():
        assert api.octavia(f"PUT {tree.lb}", {"loadbalancer": {"tags": ["all"]}}).body["loadbalancer"][
            "tags"
        ] == ["all"]


@pytest.mark.parametrize("state", ["PENDING_CREATE", "PENDING_UPDATE", "PENDING_DELETE", "ERROR"])
def test_only_an_active_load_balancer_takes_writes(world, api, tree, state):
    own = f"Invalid state {state} of loadbalancer resource {tree.lb_id}"
    listener = {"loadbalancer_id": tree.lb_id, "protocol": "TCP", "protocol_port": 8081}
    with world.marked("loadbalancer", tree.lb_id, state):
        refused(api.octavia(f"PUT {tree.lb}", {"loadbalancer": {"name": "x"}}), 409, own)
        for line, body in [
            ("POST /listeners", {"listener": listener}),
            (f"PUT {tree.web}", {"pool": {"name": "x"}}),
            (f"POST {tree.web}/members", {"member": member(7)}),
            (f"PUT {tree.web}/members", {"members": [member(7)]}),
            (f"DELETE {tree.monitor}", None),
        ]:
            refused(api.octavia(line, body), 409, IMMUTABLE.format("Load Balancer", tree.lb_id))
        refused(
            api.octavia(f"DELETE {tree.lb}"),
            400,
            f"Cannot delete Load Balancer {tree.lb_id} - it has children",
        )
        if state != "ERROR":
            refused(api.octavia(f"DELETE {tree.lb}?cascade=true"), 409, own)
            refused(world.admin.octavia(f"PUT {tree.lb}/failover"), 409, own)


def test_a_failed_pool_keeps_its_new_values_blocks_its_children_and_heals_by_a_put(world, api, tree):
    world.fail("update_pool")
    api.octavia(f"PUT {tree.web}", {"pool": {"description": "failed"}})
    world.settle()
    assert api.state(tree.lb, tree.listener, tree.web) == ["ACTIVE", "ACTIVE", "ERROR"]
    assert api.read(tree.web)["description"] == "failed"
    for line, body in [
        (f"POST {tree.web}/members", {"member": member(7)}),
        (f"PUT {tree.web}/members", {"members": [member(7)]}),
        (f"PUT {tree.monitor}", {"healthmonitor": {"delay": 70}}),
    ]:
        refused(api.octavia(line, body), 409, IMMUTABLE.format("Pool", tree.web_id))
    with world.kept_pending():
        assert api.octavia(f"PUT {tree.web}", {"pool": {"description": ""}}).status == 200
    assert api.state(tree.web) == ["ACTIVE"]


def test_a_listener_or_policy_in_error_takes_a_put_but_the_policys_rules_do_not(world, api, tree):
    world.mark("listener", tree.listener_id, "ERROR")
    with world.kept_pending():
        assert api.octavia(f"PUT {tree.listener}", {"listener": {"name": "http"}}).status == 200
    assert api.state(tree.listener) == ["ACTIVE"]
    world.mark("l7policy", tree.policy_id, "ERROR")
    refused(
        api.octavia(f"POST {tree.policy}/rules", {"rule": RULE}),
        409,
        IMMUTABLE.format("L7Policy", tree.policy_id),
    )
    with world.kept_pending():
        assert api.octavia(f"PUT {tree.policy}", {"l7policy": {"name": ""}}).status == 200
    assert api.state(tree.policy) == ["ACTIVE"]


def test_a_member_write_holds_its_pool_and_listener_but_not_the_other_pools(world, api, tree):
    with world.kept_pending():
        assert api.octavia(f"PUT {tree.member}", {"member": {"weight": 1}}).status == 200
        assert api.state(tree.lb, tree.listener, tree.web, tree.member, tree.api) == [
            *["PENDING_UPDATE"] * 4,
            "ACTIVE",
        ]


def test_a_failed_create_loses_its_port_and_can_only_be_deleted(world, api):
    world.fail("create_load_balancer")
    body = {"vip_subnet_id": world.project.subnet_id, "pools": [{"name": "web", **HTTP_POOL}]}
    lb = api.octavia("POST /loadbalancers", {"loadbalancer": body}).body["loadbalancer"]
    id, path = lb["id"], f"/loadbalancers/{lb['id']}"
    world.settle()
    assert api.state(path, f"/pools/{lb['pools'][0]['id']}") == ["ERROR", "PENDING_CREATE"]
    refused(api.neutron(f"GET /ports/{lb['vip_port_id']}"), 404, "PortNotFound")
    refused(api.octavia(f"PUT {path}/failover"), 403, "Policy does not allow this request to be performed.")
    with world.kept_pending():
        assert api.octavia(f"DELETE {path}?cascade=true").status == 204
        refused(api.octavia(f"DELETE {path}?cascade=true"), 409, "Invalid state PENDING_DELETE")
        assert [row["id"] for row in api.read("/loadbalancers?provisioning_status=PENDING_DELETE")] == [id]
    for line, body in [
        (f"GET {path}", None),
        (f"DELETE {path}", None),
        (f"PUT {path}", {"loadbalancer": {}}),
    ]:
        refused(api.octavia(line, body), 404, f"Load Balancer {id} not found.")
    refused(world.admin.octavia(f"PUT {path}/failover"), 404, f"Load Balancer {id} not found.")
    assert api.read("/loadbalancers?provisioning_status=DELETED") == []
    assert api.read(f"/pools?loadbalancer_id={id}") == []


def test_a_failover_mends_an_error_and_a_delete_takes_the_port_but_only_detaches_a_floating_ip(world, api):
    body = {"loadbalancer": {"vip_network_id": world.project.network_id}}
    lb = api.octavia("POST /loadbalancers", body).body["loadbalancer"]
    path, port = f"/loadbalancers/{lb['id']}", f"GET /ports/{lb['vip_port_id']}"
    world.settle()
    assert api.neutron(port).body["port"]["name"] == f"octavia-lb-{lb['id']}"
    floating = api.make(
        "floatingip", floating_network_id=world.project.external_network_id, port_id=lb["vip_port_id"]
    )
    world.mark("loadbalancer", lb["id"], "ERROR")
    assert world.admin.octavia(f"PUT {path}/failover").status == 202
    world.until(lambda: api.state(path) == ["ACTIVE"])
    assert api.octavia(f"DELETE {path}").status == 204
    world.settle()
    assert api.neutron(port).status == 404
    assert api.neutron(f"GET /floatingips/{floating['id']}").body["floatingip"]["port_id"] is None
    assert api.neutron(f"DELETE /floatingips/{floating['id']}").status == 204


def test_a_callers_port_survives_and_a_lost_secret_leaves_the_lock_held(world, api):
    port = api.make("port", network_id=world.project.network_id)
    ref = api.barbican("POST /secrets", bundle()).body["secret_ref"]
    pool = {"name": "web", **HTTP_POOL, "healthmonitor": MONITOR}
    listener = {"protocol": "TERMINATED_HTTPS", "protocol_port": 8443, "default_tls_container_ref": ref}
    body = {"vip_port_id": port["id"], "listeners": [{**listener, "default_pool": pool}]}
    lb = api.octavia("POST /loadbalancers", {"loadbalancer": body}).body["loadbalancer"]
    path = f"/loadbalancers/{lb['id']}"
    world.settle()
    assert (api.state(path), lb["vip_address"]) == (["ACTIVE"], port["fixed_ips"][0]["ip_address"])
    now = api.neutron(f"GET /ports/{port['id']}").body["port"]
    assert now["device_id"] == "" and not set(now["security_groups"]) & set(port["security_groups"])
    assert api.neutron(f"PUT /ports/{port['id']}", {"port": {"device_id": f"lb-{lb['id']}"}}).status == 200
    refused(
        api.octavia("POST /loadbalancers", {"loadbalancer": {"vip_port_id": port["id"]}}), 400, "already used"
    )

    assert api.barbican(f"DELETE /secrets/{ref.rpartition('/')[2]}").status == 204
    assert api.octavia(f"PUT /pools/{lb['pools'][0]['id']}/members", {"members": [member(1)]}).status == 202
    world.settle()
    assert api.state(path) == ["PENDING_UPDATE"]

    world.mark("loadbalancer", lb["id"], "ACTIVE")
    assert api.octavia(f"DELETE {path}?cascade=true").status == 204
    world.settle()
    assert api.octavia(f"GET {path}").status == 404
    assert api.neutron(f"GET /ports/{port['id']}").body["port"]["security_groups"] == []
