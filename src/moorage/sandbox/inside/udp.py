"""Forwards an amphora's UDP with nftables, by the configuration that Octavia writes for keepalived.

An amphora uses IPVS, which many kernels lack. Addresses, ports and weights are followed; monitors are not run.
"""

import re
from pathlib import Path

from . import namespaces, switch

_SERVICE = re.compile(
    r"virtual_server_group ipv([46])-group \{(.*?)\}(.*?)(?=virtual_server_group|\Z)", re.DOTALL
)
_ENDPOINT = re.compile(r"(\S+) (\d+)")
_MEMBER = re.compile(r"real_server (\S+) (\d+) \{\s*weight (\d+)")


def forward(network: switch.NetworkNamespace, listener_id: str, config: str) -> None:
    """Replaces a listener's rules in one step. An empty configuration leaves none."""
    with namespaces.entered(network.namespace):
        for setting in ("ipv4/ip_forward", "ipv6/conf/all/forwarding"):
            Path("/proc/sys/net", setting).write_text("1")
    network.run("nft", ruleset(listener_id, config))


def ruleset(listener_id: str, config: str) -> str:
    table, rules = f"table inet udp_{listener_id.replace('-', '')}", []
    for version, virtual, server in _SERVICE.findall(config):
        family, shares, total = "ip" if version == "4" else "ip6", [], 0
        for address, port, weight in _MEMBER.findall(server):
            if int(weight):
                shares.append(f"{total}-{total + int(weight) - 1} : {address} . {port}")
                total += int(weight)
        choice = f"numgen random mod {total} map {{ {', '.join(shares)} }}"
        for address, port in _ENDPOINT.findall(virtual) if shares and "protocol UDP" in server else ():
            rules.append(f"{family} daddr {address} udp dport {port} dnat {family} to {choice};")
    return (
        f"add {table}; delete {table}; {table} {{"
        f" chain arriving {{ type nat hook prerouting priority dstnat; {' '.join(rules)} }};"
        " chain leaving { type nat hook postrouting priority srcnat; ct status dnat masquerade; }; }"
    )
