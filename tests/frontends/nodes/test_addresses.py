"""The order and types of a Node's addresses, from plain values."""

import pytest

from moorage.clients.kube.objects import Meta, Node, NodeAddress, NodeStatus
from moorage.frontends.nodes import addresses
from moorage.model.cloud import Identity
from moorage.model.snapshot import Snapshot
from moorage.support.config.sections import Networking


def port(*ips, status="ACTIVE", **more):
    return {"status": status, "fixed_ips": [{"ip_address": ip} for ip in ips], **more}


def fixed(*ips):
    return [{"addr": ip, "OS-EXT-IPS:type": "fixed"} for ip in ips]


SERVER = {
    "id": "s",
    "accessIPv4": "",
    "addresses": {
        "storage": fixed("192.168.0.5"),
        "cluster": [*fixed("10.0.0.5", "fd00::5"), {"addr": "203.0.113.5", "OS-EXT-IPS:type": "floating"}],
    },
}
PORTS = [port("192.168.0.5"), port("10.0.0.5", "fd00::5")]


def shown(server=SERVER, ports=PORTS, provided="", others=None, **conf):
    answers = {"s": ports, **(others or {})}
    snapshot = Snapshot(Identity("p", "p", "u", "r", frozenset()), lambda query: answers[query.filters[0][1]])
    held = (NodeAddress("InternalIP", "10.9.9.9"), NodeAddress("Hostname", "kept"))
    node = Node(Meta(annotations={addresses.PROVIDED: provided}), status=NodeStatus(held))
    found = addresses.of(node, server, snapshot, Networking(**conf))
    return " ".join(f"{each.type[0]}={each.address}" for each in found)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "I=192.168.0.5 I=10.0.0.5 I=fd00::5 E=203.0.113.5"),
        ({"ipv6_support_disabled": True}, "I=192.168.0.5 I=10.0.0.5 E=203.0.113.5"),
        ({"public_network_name": ("storage",)}, "I=10.0.0.5 I=fd00::5 E=203.0.113.5 E=192.168.0.5"),
        ({"internal_network_name": ("storage",)}, "I=192.168.0.5 E=203.0.113.5"),
        (
            {"address_sort_order": "nonsense/8, fd00::/8 ,10.0.0.1/8"},
            "I=fd00::5 I=10.0.0.5 I=192.168.0.5 E=203.0.113.5",
        ),
        ({"address_sort_order": "0.0.0.0/0"}, "I=10.0.0.5 I=192.168.0.5 E=203.0.113.5 I=fd00::5"),
        ({"provided": "10.0.0.5"}, "I=10.0.0.5 E=203.0.113.5"),
        ({"provided": "FD00:0::5,10.0.0.5"}, "I=fd00::5 I=10.0.0.5 E=203.0.113.5"),
    ],
)
def test_settings_choose_and_order_the_addresses(settings, expected):
    assert shown(**settings) == f"{expected} H=kept"


def test_ports_that_are_down_leave_the_order_to_the_networks_names():
    ports = [port("192.168.0.5", status="DOWN")]
    assert shown(ports=ports) == "I=10.0.0.5 I=fd00::5 E=203.0.113.5 I=192.168.0.5 H=kept"


def test_access_addresses_and_a_hostname_follow_those_of_the_ports():
    server = {
        "id": "s",
        "accessIPv4": "198.51.100.1",
        "accessIPv6": "2001:db8::1",
        "metadata": {"hostname": "h"},
    }
    assert shown(server, [port("10.0.0.5")]) == "I=10.0.0.5 E=198.51.100.1 E=2001:db8::1 H=h"


def test_a_trunks_subports_count_under_their_networks():
    ports = [port("10.0.0.5", trunk_details={"sub_ports": [{"port_id": "sub"}, {"port_id": "gone"}]})]
    others = {"sub": [port("172.16.0.5", network_id="n")], "gone": [], "n": [{"name": "vlan"}]}
    assert shown({"id": "s"}, ports, others=others) == "I=10.0.0.5 I=172.16.0.5 H=kept"
    assert shown({"id": "s"}, ports, others=others, public_network_name=("vlan",)).count("E=172.16.0.5") == 1
