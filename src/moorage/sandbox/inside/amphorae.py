"""In a sandbox with machines, an amphora is a network namespace with Octavia's ports, in which HAProxy runs."""

import ipaddress
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import namespaces, switch

networks: dict[str, switch.NetworkNamespace] = {}  # by the amphora's compute id


def plug_vip(machine: str, vip: str, request: Mapping[str, Any]) -> None:
    """Does what the amphora's agent does for this request of Octavia's."""
    network = networks[machine]
    interface = network.interface(request["mac_address"])
    # Announcing its addresses makes OVN bind the virtual IP's port to this one.
    with namespaces.entered(network.namespace):
        Path(f"/proc/sys/net/ipv4/conf/{interface}/arp_notify").write_text("1")
    subnets = [
        {**request, "ip_address": request["vrrp_ip"]},
        {**request, "ip_address": vip},
        *request["additional_vips"],
    ]
    _configure(network, interface, subnets)
    for gateway in {subnet["gateway"] for subnet in subnets} - {None}:
        network.run("ip", "route", "replace", "default", "via", gateway, "dev", interface)


def plug_network(machine: str, request: Mapping[str, Any]) -> None:
    """Adds the addresses by which it reaches members on another subnet."""
    network = networks[machine]
    _configure(network, network.interface(request["mac_address"]), request["fixed_ips"])


def _configure(network: switch.NetworkNamespace, interface: str, subnets: list[Mapping[str, Any]]) -> None:
    for subnet in subnets:
        length = ipaddress.ip_network(subnet["subnet_cidr"]).prefixlen
        at_once = ["nodad"] if ":" in subnet["ip_address"] else []
        network.run(
            "ip", "address", "replace", f"{subnet['ip_address']}/{length}", "dev", interface, *at_once
        )
    network.run("ip", "link", "set", interface, "up")
    for route in (route for subnet in subnets for route in subnet["host_routes"]):
        network.run("ip", "route", "replace", route["destination"], "via", route["nexthop"], "dev", interface)
