"""Octavia's OVN provider. The real one needs the sandbox with machines.

The members of a pool that has a listener and a monitor have no ports here. OVN would probe them otherwise, and
report on the whole tree at moments of its own.
"""

import ipaddress
from functools import cache

import pytest

from tests.harness.contract import Model, refused

POOL = {"protocol": "TCP", "lb_algorithm": "SOURCE_IP_PORT"}
LISTENER = {"protocol": "TCP", "protocol_port": 80}
MONITOR = {"type": "TCP", "delay": 60, "timeout": 5, "max_retries": 2}
PROBES = "ovn-lb-hm:distributed"  # the owner of the ports that monitors probe from
OPTION = "Provider 'ovn' does not support a requested option: "


@pytest.fixture(scope="module", params=["model", pytest.param("real", marks=pytest.mark.machines)])
def world(request):
    return Model(ovn=True) if request.param == "model" else request.getfixturevalue("real")


def create(world, **fields):
    body = {"provider": "ovn", "vip_subnet_id": world.project.subnet_id, **fields}
    return world.api.octavia("POST /loadbalancers", {"loadbalancer": body})


def write(world, line, body=None):
    """Sends an accepted write, and waits until the provider has done all that it will."""
    answer = world.api.octavia(line, body)
    assert answer.status < 300, answer.body
    world.settle()
    return answer.body and next(iter(answer.body.values()))


def ports(world, owner):
    return world.api.neutron(f"GET /ports?device_owner={owner}").body["ports"]


def health(world, *paths):
    return [world.api.read(path)["operating_status"] for path in paths]


@cache
def portless(world):
    """A member in the project's subnet whose address no port can have."""
    cidr = world.api.neutron(f"GET /subnets/{world.project.subnet_id}").body["subnet"]["cidr"]
    return {"address": str(ipaddress.ip_network(cidr)[-1]), "protocol_port": 9}


class Tree:
    """A load balancer that was made in one call. Attributes such as `pool` are paths."""

    def __init__(self, world):
        pool = {"name": "web", **POOL, "members": [portless(world)], "healthmonitor": MONITOR}
        with world.kept_pending():
            self.reply = create(world, listeners=[{**LISTENER, "default_pool": pool}]).body["loadbalancer"]
            [pool], self.id = self.reply["pools"], self.reply["id"]
            self.listener_id = self.reply["listeners"][0]["id"]
            self.lb, self.listener = f"/loadbalancers/{self.id}", f"/listeners/{self.listener_id}"
            self.pool, self.monitor = f"/pools/{pool['id']}", f"/healthmonitors/{pool['healthmonitor']['id']}"
            self.member = f"{self.pool}/members/{pool['members'][0]['id']}"
            self.paths = self.lb, self.listener, self.pool, self.member, self.monitor
            self.at_first = world.api.state(*self.paths)
        self.spare_id = write(world, "POST /pools", {"pool": {"loadbalancer_id": self.id, **POOL}})["id"]


@pytest.fixture(scope="module")
def tree(world):
    made = Tree(world)
    yield made
    write(world, f"DELETE {made.lb}?cascade=true")


def test_one_call_makes_the_whole_tree_on_a_port_of_the_providers(world, api, tree):
    assert (tree.at_first, api.state(*tree.paths)) == (["PENDING_CREATE"] * 5, ["ACTIVE"] * 5)
    [port] = ports(world, "ovn-lb:vip")
    [default] = api.neutron("GET /security-groups?name=default").body["security_groups"]
    expected = {
        "id": tree.reply["vip_port_id"],
        "name": f"ovn-lb-vip-{tree.id}",
        "device_id": f"lb-{tree.id}",
    }
    assert port.items() >= {**expected, "admin_state_up": True, "security_groups": [default["id"]]}.items()


def test_a_monitored_member_without_a_port_is_in_error_and_so_is_all_above_it(world, tree):
    assert health(world, *tree.paths) == [*["ERROR"] * 4, "ONLINE"]
    assert ports(world, PROBES) == []


def refusals(tree, member):
    """name: (request, body, status, text)"""
    lb, members = {"loadbalancer_id": tree.id}, f"{tree.pool}/members"
    lacks = OPTION + "OVN provider does not support "

    def listener(**fields):
        return "POST /listeners", {"listener": {**lb, **LISTENER, "protocol_port": 81, **fields}}

    def pool(**fields):
        return "POST /pools", {"pool": {**lb, **POOL, **fields}}

    def one(**fields):
        return f"POST {members}", {"member": {**member, "protocol_port": 10, **fields}}

    def batch(**fields):
        return f"PUT {members}", {"members": [{**member, **fields}]}

    ranges, cookie = {"allowed_cidrs": ["10.0.0.0/8"]}, {"session_persistence": {"type": "HTTP_COOKIE"}}
    crash = "Provider 'ovn' reports error: 'dict' object has no attribute 'type'"
    elsewhere = OPTION + "OVN Load Balancer does not support different member monitor address or port."
    subnet = (
        OPTION + "Subnet is required, or Loadbalancer associated with Pool must have a subnet, for Member "
    )
    return {
        "HTTP listener": (*listener(protocol="HTTP"), 501, lacks + "HTTP protocol"),
        "source ranges": (*listener(**ranges), 501, lacks + "allowed_cidrs option"),
        "source ranges later": (f"PUT {tree.listener}", {"listener": ranges}, 501, lacks + "allowed_cidrs"),
        "PROXY pool": (*pool(protocol="PROXY"), 501, lacks + "PROXY protocol"),
        "round robin": (*pool(lb_algorithm="ROUND_ROBIN"), 501, lacks + "ROUND_ROBIN algorithm"),
        "cookie": (*pool(**cookie), 500, crash),
        "cookie later": (f"PUT {tree.pool}", {"pool": cookie}, 500, crash),
        "HTTP monitor": (
            "POST /healthmonitors",
            {"healthmonitor": {"pool_id": tree.spare_id, **MONITOR, "type": "HTTP"}},
            501,
            lacks + "HTTP health monitor type. Supported types: UDP-CONNECT, TCP",
        ),
        "policy": (
            "POST /l7policies",
            {"l7policy": {"listener_id": tree.listener_id, "action": "REJECT"}},
            501,
            "does not support a requested action: This provider does not support creating l7policies.",
        ),
        "monitor port": (*one(monitor_port=1), 501, elsewhere),
        "monitor port later": (f"PUT {tree.member}", {"member": {"monitor_port": 1}}, 501, elsewhere),
        "monitor port in a batch": (*batch(monitor_port=1), 501, lacks + "monitor options"),
        "other family": (*one(address="2001:db8::1"), 501, lacks + "mixing IPv4/IPv6"),
        "other family in a batch": (*batch(address="2001:db8::1"), 501, lacks + "mixing IPv4/IPv6"),
        "no subnet": (*one(address="192.0.2.1"), 501, subnet + "creation with OVN"),
        "no subnet in a batch": (*batch(address="192.0.2.1"), 501, subnet + "batch update with OVN"),
    }


class Anything:
    def __getattr__(self, name):
        return ""


@pytest.mark.parametrize("case", refusals(Anything(), {}))
def test_what_the_provider_lacks_is_refused_at_once_and_changes_nothing(world, api, tree, case):
    line, body, status, text = refusals(tree, portless(world))[case]
    refused(api.octavia(line, body), status, text)
    lb = api.read(tree.lb)
    assert (lb["provisioning_status"], len(lb["listeners"]), len(lb["pools"])) == ("ACTIVE", 1, 2)
    assert [row["monitor_port"] for row in api.read(f"{tree.pool}/members")] == [None]


def test_there_is_no_failover(world, api, tree):
    refused(world.admin.octavia(f"PUT {tree.lb}/failover"), 501, "does not support loadbalancer failover")
    assert api.state(tree.lb) == ["ACTIVE"]


@pytest.mark.parametrize(
    ("part", "body"), [("monitor", {"healthmonitor": {"delay": 70}}), ("pool", {"pool": {"name": "other"}})]
)
def test_some_updates_leave_the_listener_pending_until_it_is_written(world, api, tree, part, body):
    write(world, f"PUT {getattr(tree, part)}", body)
    assert api.state(*tree.paths) == ["ACTIVE", "PENDING_UPDATE", "ACTIVE", "ACTIVE", "ACTIVE"]
    write(world, f"PUT {tree.listener}", {"listener": {"admin_state_up": True}})
    assert api.state(tree.listener) == ["ACTIVE"]


def test_a_change_of_persistence_fails_unless_it_also_says_whether_the_pool_is_up(world, api, tree):
    write(world, f"PUT {tree.pool}", {"pool": {"session_persistence": {"type": "SOURCE_IP"}}})
    assert api.state(tree.lb, tree.listener, tree.pool) == ["ACTIVE", "ACTIVE", "ERROR"]
    write(world, f"PUT {tree.pool}", {"pool": {"session_persistence": None, "admin_state_up": True}})
    assert api.state(tree.lb, tree.listener, tree.pool) == ["ACTIVE"] * 3


def test_a_refused_create_leaks_its_port_only_if_a_child_was_at_fault(world, api, tree):
    taken = create(world, vip_address=tree.reply["vip_address"])
    refused(taken, 409, "The VIP IP address is already in use")
    with world.quota("neutron", "port", 0):
        refused(create(world), 409, "Quota exceeded for resources: ['port'].")
    assert len(ports(world, "ovn-lb:vip")) == 1
    with world.quota("octavia", "pool", 0):
        refused(create(world, pools=[{"name": "web", **POOL}]), 403, "Quota has been met for resources: Pool")
    [leaked] = [port for port in ports(world, "ovn-lb:vip") if port["id"] != tree.reply["vip_port_id"]]
    assert api.neutron(f"DELETE /ports/{leaked['id']}").status == 204


def node_and_member(world):
    port = world.api.make("port", network_id=world.project.network_id)
    return f"/ports/{port['id']}", {"address": port["fixed_ips"][0]["ip_address"], "protocol_port": 9}


def test_a_batch_keeps_who_stays_and_a_monitor_has_a_port_while_it_has_members_to_probe(world, api):
    (node, member), name = node_and_member(world), f"ovn-lb-hm-{world.project.subnet_id}"
    lb = create(world, pools=[{"name": "web", **POOL, "healthmonitor": MONITOR}]).body["loadbalancer"]
    pool = f"/pools/{lb['pools'][0]['id']}"
    world.settle()

    def batch(*members):
        write(world, f"PUT {pool}/members", {"members": members})
        rows = api.read(f"{pool}/members")
        assert [row["provisioning_status"] for row in rows] == ["ACTIVE"] * len(members)
        return {row["address"]: (row["id"], row["operating_status"]) for row in rows}

    assert ports(world, PROBES) == []
    first = batch(member)[member["address"]]
    [port] = ports(world, PROBES)
    assert (port["name"], port["device_id"], port["port_security_enabled"]) == (name, name, False)
    assert (first[1], health(world, pool)) == ("ONLINE", ["ONLINE"])
    assert batch(member, portless(world))[member["address"]] == first
    assert health(world, pool) == ["DEGRADED"]
    batch()
    assert (ports(world, PROBES), health(world, pool)) == ([], ["OFFLINE"])

    batch(member)
    write(world, f"DELETE /healthmonitors/{api.read(pool)['healthmonitor_id']}")
    assert ports(world, PROBES) == []
    assert [row["operating_status"] for row in api.read(f"{pool}/members")] == ["NO_MONITOR"]
    write(world, f"DELETE /loadbalancers/{lb['id']}?cascade=true")
    assert api.neutron(f"DELETE {node}").status == 204


def test_the_monitors_port_is_left_for_good_if_the_last_member_goes_after_its_own_port(world, api):
    node, member = node_and_member(world)
    pool = {"name": "web", **POOL, "members": [member], "healthmonitor": MONITOR}
    lb = create(world, pools=[pool]).body["loadbalancer"]
    world.settle()
    assert api.neutron(f"DELETE {node}").status == 204
    write(world, f"PUT /pools/{lb['pools'][0]['id']}/members", {"members": []})
    write(world, f"DELETE /loadbalancers/{lb['id']}?cascade=true")
    [left] = ports(world, PROBES)
    assert api.neutron(f"DELETE /ports/{left['id']}").status == 204


def test_a_cascade_takes_every_port_of_the_providers_and_only_detaches_a_floating_ip(world, api):
    network, (node, member) = world.project.network_id, node_and_member(world)
    second = api.make("subnet", network_id=network, cidr="198.51.100.0/24", ip_version=4)["id"]
    before = {port["id"] for port in api.neutron("GET /ports").body["ports"]}
    pool = {"name": "web", **POOL, "members": [member], "healthmonitor": MONITOR}
    lb = create(world, pools=[pool], additional_vips=[{"subnet_id": second}]).body["loadbalancer"]
    world.settle()
    made = {
        each["name"]: each["id"]
        for each in api.neutron("GET /ports").body["ports"]
        if each["id"] not in before
    }
    further = f"ovn-lb-vip-additional-1-{lb['id']}"
    assert made.keys() == {f"ovn-lb-vip-{lb['id']}", further, f"ovn-lb-hm-{world.project.subnet_id}"}
    assert [vip["port_id"] for vip in lb["additional_vips"]] == [made[further]]
    external = world.project.external_network_id
    floating = api.make("floatingip", floating_network_id=external, port_id=lb["vip_port_id"])["id"]

    write(world, f"DELETE /loadbalancers/{lb['id']}?cascade=true")
    assert api.octavia(f"GET /loadbalancers/{lb['id']}").status == 404
    assert api.read(f"/pools?loadbalancer_id={lb['id']}") == []
    assert {port["id"] for port in api.neutron("GET /ports").body["ports"]} == before
    assert api.neutron(f"GET /floatingips/{floating}").body["floatingip"]["port_id"] is None
    for path in (f"/floatingips/{floating}", node, f"/subnets/{second}"):
        assert api.neutron(f"DELETE {path}").status == 204


def test_a_callers_port_is_left_as_it_was_and_taking_a_listeners_pool_away_holds_the_lock(world, api):
    port = api.make("port", network_id=world.project.network_id, name="mine")
    listener = {**LISTENER, "default_pool": {"name": "web", **POOL}}
    lb = create(world, vip_port_id=port["id"], listeners=[listener]).body["loadbalancer"]
    path, listener = f"/loadbalancers/{lb['id']}", f"/listeners/{lb['listeners'][0]['id']}"
    world.settle()
    assert (api.state(path), lb["vip_address"]) == (["ACTIVE"], port["fixed_ips"][0]["ip_address"])

    write(world, f"PUT {listener}", {"listener": {"default_pool_id": None}})
    assert api.state(path, listener) == ["PENDING_UPDATE"] * 2

    world.mark("loadbalancer", lb["id"], "ACTIVE")
    write(world, f"DELETE {path}?cascade=true")
    assert api.octavia(f"GET {path}").status == 404
    now = api.neutron(f"GET /ports/{port['id']}").body["port"]
    kept = ("name", "device_id", "device_owner", "security_groups", "fixed_ips")
    assert [now[key] for key in kept] == [port[key] for key in kept]
    assert api.neutron(f"DELETE /ports/{port['id']}").status == 204
