"""Real OpenTofu on the real services of the sandbox."""

import os
import re
import signal

import pytest

from tests.harness.e2e import eventually
from tests.harness.terraform import spelling
from tests.harness.terraform.cli import OURS, UPSTREAM, planned

pytestmark = pytest.mark.sandbox


def it(name):
    return f"openstack_{name}_v2.it"


def test_twenty_members_take_at_most_four_cycles_and_meet_no_409(tofu, project):
    log = tofu.folder / "trace.log"
    tofu.environment |= {"TF_DISABLE_PLUGIN_TLS": "", "TF_LOG_PROVIDER": "trace", "TF_LOG_PATH": str(log)}
    output = tofu.use("members.tf").apply()

    logged = log.read_text()
    assert re.search(r"Sent: create load balancer shop .* request_id=req-", logged)
    assert project.auth["password"] not in logged and "gAAAAA" not in logged  # how every token begins
    assert "use_octavia is retired" in output
    assert 1 <= len([call for call in project.calls() if call.is_cycle and "/members" in call.path]) <= 4
    state = tofu.state()
    members = project.api.octavia.get(f"/pools/{state['openstack_lb_pool_v2.shop']['id']}/members")["members"]
    assert {f"openstack_lb_member_v2.node[{each['name'][5:]}]": each["id"] for each in members} == {
        address: each["id"] for address, each in state.items() if "member" in address
    }
    assert len(members) == 20
    tofu.assert_converged()
    tofu.destroy()
    assert project.leftovers() == []
    assert [call for call in project.calls() if call.status == 409] == []


@pytest.mark.long
def test_each_resource_is_created_taken_over_updated_imported_made_again_and_destroyed(tofu, project):
    tofu.set(project=project.id)
    tofu.use("everything.tf").apply()
    first = tofu.state()
    assert tofu.outputs()["found"] == {name: first[it(name)]["id"] for name in tofu.outputs()["found"]}
    tofu.assert_converged()

    state_file = tofu.folder / "terraform.tfstate"
    own = state_file.read_text()
    spelling.respell(state_file, spelling.RELEASED, OURS)
    tofu.assert_converged()
    state_file.write_text(own)

    # From here on, the state is one that the upstream provider has written.
    spelling.respell(state_file)
    tofu.switch(UPSTREAM, OURS)
    tofu.assert_converged()

    # Everything is updated in place, but for a rule, which Neutron cannot update.
    tofu.set(project=project.id, edited=True)
    expected = {address: "update" for address in first if address.endswith(".it")}
    assert planned(tofu.apply("-json")) == expected | {it("networking_secgroup_rule"): "replace"}
    second = tofu.state()
    _check_the_edits(project, second)
    tofu.assert_converged()

    # An import into an empty state finds the same, but for what only a configuration can say.
    state_file.unlink()
    imports = tofu.folder / "imports.tf"
    imports.write_text("".join(_import_block(address, each) for address, each in second.items()))
    project.forget_calls()
    actions = planned(tofu.apply("-json"))
    assert actions.keys() == second.keys()
    assert set(actions.values()) == {"import", "update"}
    assert project.writes() == []
    assert _ids(tofu.state()) == _ids(second)
    imports.unlink()

    _delete_everything(project, second)
    assert project.leftovers() == []
    # A quota cannot be deleted, only put back to the cloud's default.
    assert planned(tofu.apply("-json")) == dict.fromkeys(second, "create") | {it("lb_quota"): "update"}

    third = tofu.state()
    tofu.destroy()
    assert project.leftovers() == []
    for name in ("flavor", "flavorprofile"):
        assert project.admin.octavia.request("GET", f"/{name}s/{third[it(f'lb_{name}')]['id']}").status == 404


def _ids(state):
    return {address: each["id"] for address, each in state.items()}


def _check_the_edits(project, state):
    def actual(client, collection, name):
        return _actual(client, collection, state[it(name)])

    neutron, octavia = project.api.neutron, project.api.octavia
    network = actual(neutron, "networks", "networking_network")
    assert (network["mtu"], network["description"], sorted(network["tags"])) == (1300, "", ["b", "c"])
    port = actual(neutron, "ports", "networking_port")
    assert [each["opt_name"] for each in port["extra_dhcp_opts"]] == ["tftp-server"]
    rules = actual(neutron, "security-groups", "networking_secgroup")["security_group_rules"]
    assert [rule["port_range_max"] for rule in rules] == [90]
    spare = state["openstack_networking_port_v2.spare"]
    assert actual(neutron, "floatingips", "networking_floatingip")["port_id"] == spare["id"]
    listener = actual(octavia, "listeners", "lb_listener")
    assert not listener["insert_headers"] and not listener["allowed_cidrs"]
    assert not actual(octavia, "pools", "lb_pool")["session_persistence"]
    member = actual(octavia, f"pools/{state[it('lb_pool')]['id']}/members", "lb_member")
    assert (member["weight"], member["monitor_port"]) == (0, None)


def _import_block(address, attributes):
    parent = {it("lb_member"): "pool_id", it("lb_l7rule"): "l7policy_id"}.get(address)
    id = f"{attributes[parent]}/{attributes['id']}" if parent else attributes["id"]
    return f'import {{\n  to = {address}\n  id = "{id}"\n}}\n'


def _delete_everything(project, state):
    id = {address: each["id"] for address, each in state.items()}
    neutron, admin = project.api.neutron, project.admin.octavia
    project.api.octavia.delete(f"/loadbalancers/{id[it('lb_loadbalancer')]}?cascade=true")
    project.settle()
    neutron.delete(f"/floatingips/{id[it('networking_floatingip')]}")
    interface = {"port_id": id[it("networking_router_interface")]}
    neutron.put(f"/routers/{id[it('networking_router')]}/remove_router_interface", interface)
    neutron.delete(f"/ports/{id['openstack_networking_port_v2.spare']}")
    for name in ("port", "router", "subnet", "network"):
        neutron.delete(f"/{name}s/{id[it(f'networking_{name}')]}")
    neutron.delete(f"/security-groups/{id[it('networking_secgroup')]}")
    for name in ("flavor", "flavorprofile"):
        admin.delete(f"/{name}s/{id[it(f'lb_{name}')]}")
    admin.delete(f"/quotas/{project.id}")


def test_an_empty_value_clears_a_list_an_address_a_gateway_and_a_subnet(tofu, project):
    tofu.set(subnet=project.subnet_id)
    tofu.use("emptied.tf").apply()
    tofu.set(subnet=project.subnet_id, emptied=True)
    tofu.apply()
    tofu.assert_converged()

    state = tofu.state()
    pool = _actual(project.api.octavia, "pools", state[it("lb_pool")])
    assert not pool["alpn_protocols"] and pool["tls_versions"] == ["TLSv1.2", "TLSv1.3"]  # Octavia's default
    [member] = project.api.octavia.get(f"/pools/{pool['id']}/members")["members"]
    assert member["subnet_id"] is None
    assert _actual(project.api.neutron, "ports", state[it("networking_port")])["fixed_ips"] == []
    assert not _actual(project.api.neutron, "routers", state[it("networking_router")])[
        "external_gateway_info"
    ]
    assert state[it("networking_secgroup_rule")]["remote_ip_prefix"] == "2001:db8:fc00::/39"
    assert state[it("networking_floatingip")]["address"]
    tofu.destroy()
    assert project.leftovers() == []


def _actual(client, collection, attributes):
    [row] = client.get(f"/{collection}/{attributes['id']}").values()
    return row


SMALL = """
variable "subnet" {}
resource "openstack_lb_loadbalancer_v2" "it" {
  vip_subnet_id = var.subnet
}
resource "openstack_lb_listener_v2" "it" {
  loadbalancer_id = openstack_lb_loadbalancer_v2.it.id
  protocol        = "TCP"
  protocol_port   = 80
}
resource "openstack_lb_pool_v2" "it" {
  listener_id = openstack_lb_listener_v2.it.id
  protocol    = "TCP"
  lb_method   = "ROUND_ROBIN"
}
resource "openstack_networking_secgroup_v2" "it" {
  name       = "it"
  depends_on = [openstack_lb_loadbalancer_v2.it]
}
resource "openstack_networking_secgroup_rule_v2" "respelt" {
  for_each          = { tcp = [1, 65535], icmp = [null, null] }
  security_group_id = openstack_networking_secgroup_v2.it.id
  direction         = "ingress"
  ethertype         = "IPv6"
  protocol          = each.key
  port_range_min    = each.value[0]
  port_range_max    = each.value[1]
}
"""


def test_ctrl_c_a_lost_reply_error_states_and_a_wrong_project_lose_nothing(tofu, project, new_project):
    tofu.set(subnet=project.subnet_id)
    project.delay(600)
    process = tofu.write(SMALL).start("apply", "-auto-approve")
    try:
        eventually(project.cycles, "the load balancer's create")
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does: the provider gets it too
        process.communicate(timeout=60)
    finally:
        process.kill()
        project.delay(0)
    [made] = project.api.octavia.get("/loadbalancers")["loadbalancers"]
    assert _ids(tofu.state()) == {it("lb_loadbalancer"): made["id"]}

    project.fault("busy-500", times=1)
    project.fault("lost-reply", times=4, path="/listeners$|/pools$|-rules$")
    tofu.apply()
    assert sorted(call.fault for call in project.calls() if call.fault) == ["busy-500", *["lost-reply"] * 4]
    [pool] = project.api.octavia.get("/pools")["pools"]
    assert tofu.state()[it("lb_pool")]["id"] == pool["id"]

    project.mark("pool", pool["id"], "ERROR")
    assert planned(tofu.apply("-json")) == {it("lb_pool"): "update"}
    assert project.api.octavia.get(f"/pools/{pool['id']}")["pool"]["provisioning_status"] == "ACTIVE"

    tofu.environment |= new_project().environment()
    assert project.id in tofu.run("plan", fails=True)
    tofu.environment |= project.environment()

    # A load balancer in ERROR keeps its children, so they leave the state only when it goes too.
    project.mark("loadbalancer", pool["loadbalancers"][0]["id"], "ERROR")
    assert "is in ERROR" in tofu.destroy(f"-target={it('lb_pool')}", fails=True)
    assert tofu.state()[it("lb_pool")]["id"] == pool["id"]
    tofu.apply(f"-replace={it('lb_loadbalancer')}")
    [successor] = project.api.octavia.get("/loadbalancers")["loadbalancers"]
    project.mark("loadbalancer", successor["id"], "ERROR")
    tofu.destroy()
    assert project.leftovers() == []
