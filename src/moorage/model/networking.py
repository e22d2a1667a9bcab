"""Addresses, ranges and security group rules in the forms in which the cloud compares them."""

import functools
import ipaddress
from collections.abc import Iterable
from typing import Any

from moorage.model.refs import Fields

_EVERYWHERE = {"0.0.0.0/0", "::/0"}
_PROTOCOLS = {"1": "icmp", "6": "tcp", "17": "udp", "58": "ipv6-icmp", "icmpv6": "ipv6-icmp", "132": "sctp"}


@functools.lru_cache(maxsize=4096)
def address(text: str) -> str:
    """Returns an IP or MAC address in the form in which the cloud stores it."""
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return text.lower()


@functools.lru_cache(maxsize=1024)
def network(cidr: str) -> str:
    """Returns a range in the form in which the cloud stores it."""
    try:
        return str(ipaddress.ip_network(cidr, strict=False))
    except ValueError:
        return cidr  # the cloud will say what is wrong with it


def version(text: str) -> int:
    """Returns the IP version of an address or a range."""
    return 6 if ":" in text else 4


def addresses_of(port: Fields) -> list[str]:
    """Returns a port's addresses, IPv4 before IPv6. Neutron keeps no order."""
    return sorted((each["ip_address"] for each in port["fixed_ips"]), key=version)


def inside(address: str, cidr: str) -> bool:
    return ipaddress.ip_address(address) in ipaddress.ip_network(cidr, strict=False)


def same_ranges(wanted: Iterable[str] | None, actual: Iterable[str] | None) -> bool:
    """Says whether two lists of source ranges are the same, however they are spelt."""
    return _restriction(wanted) == _restriction(actual)


def restricts(cidrs: Iterable[str] | None) -> bool:
    """Says whether these source ranges shut anybody out."""
    return bool(_restriction(cidrs))


def admits_more(wanted: Iterable[str] | None, actual: Iterable[str] | None) -> bool:
    """Says whether the wanted source ranges let in anybody whom the actual ones shut out."""
    new, old = _restriction(wanted), _restriction(actual)
    if not (old and new):
        return bool(old)
    return any(old.isdisjoint(_enclosing(cidr)) for cidr in new - old)


def _restriction(cidrs: Iterable[str] | None) -> set[str]:
    """Returns the ranges in their stored form, or none if they admit everybody."""
    ranges = {network(cidr) for cidr in cidrs or ()}
    return set() if ranges <= _EVERYWHERE else ranges


def _enclosing(cidr: str) -> Iterable[str]:
    found = ipaddress.ip_network(cidr, strict=False)
    return (str(found.supernet(new_prefix=length)) for length in range(found.prefixlen))


def rule_content(rule: Fields) -> tuple[Any, ...]:
    """Returns what Neutron compares to tell whether two rules of a group are the same."""
    protocol = str(rule.get("protocol") or "").lower()
    protocol = _PROTOCOLS.get(protocol, protocol)
    ethertype = rule.get("ethertype") or "IPv4"
    if protocol == "icmp" and ethertype == "IPv6":
        protocol = "ipv6-icmp"
    ports = (rule.get("port_range_min"), rule.get("port_range_max"))
    prefix = rule.get("remote_ip_prefix")
    if isinstance(prefix, str):
        prefix = network(prefix)
    return (
        rule.get("direction"),
        ethertype,
        protocol,
        (None, None) if ports == (1, 65535) else ports,
        None if prefix in _EVERYWHERE else prefix,
        rule.get("remote_group_id"),
        rule.get("remote_address_group_id"),
    )
