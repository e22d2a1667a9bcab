"""Whether what the cloud holds is what we want. A false alarm here would be a write on every pass."""

import functools
import ipaddress
from collections.abc import Iterable
from typing import Any

from moorage.model.kind import Change, Kind, Row
from moorage.model.refs import Fields, Unknown

_EVERYWHERE = {"0.0.0.0/0", "::/0"}
_PROTOCOLS = {"1": "icmp", "6": "tcp", "17": "udp", "58": "ipv6-icmp", "icmpv6": "ipv6-icmp", "132": "sctp"}
_EXACT = {"insert_headers"}  # other mappings come back with more keys than were sent


def differences(kind: Kind, wanted: Fields, row: Row, change: Change = Change.MUTABLE) -> dict[str, Any]:
    """The wanted fields of this sort that the row lacks. Names, descriptions and tags are not looked at."""
    return {
        name: value
        for name, value in wanted.items()
        if name not in ("name", "description", "tags")
        and (field := kind.fields.get(name))
        and field.change is change
        # A cloud that does not know a field leaves it out, and would refuse it for ever.
        and name in row
        and value != row[name]
        and not _same(name, field.type, value, row[name])
    }


def _same(name: str, type_: type, wanted: Any, held: Any) -> bool:
    if name == "allowed_cidrs":
        return _ranges(wanted) == _ranges(held)
    if type_ in (str, list, set, dict) and not (wanted and held):
        return not wanted and not held
    if name in _EXACT:
        return False
    if type_ is list:
        return len(wanted) == len(held) and all(map(covers, wanted, held))
    return covers(wanted, held)


def covers(wanted: Any, held: Any) -> bool:
    """Equal, except that `held` may have more keys, and its lists another order."""
    if isinstance(wanted, dict):
        return isinstance(held, dict) and all(covers(value, held.get(name)) for name, value in wanted.items())
    if isinstance(wanted, list | tuple):
        return (
            isinstance(held, list | tuple)
            and all(any(covers(item, other) for other in held) for item in wanted)
            and all(any(covers(item, other) for item in wanted) for other in held)
        )
    return not isinstance(wanted, Unknown) and bool(wanted == held)


@functools.lru_cache(maxsize=1024)
def network(cidr: str) -> str:
    """A range in the form in which Neutron and Octavia store it."""
    try:
        return str(ipaddress.ip_network(cidr, strict=False))
    except ValueError:
        return cidr  # the cloud will say what is wrong with it


def _ranges(cidrs: Iterable[str] | None) -> set[str]:
    ranges = {network(cidr) for cidr in cidrs or ()}
    return set() if ranges <= _EVERYWHERE else ranges


def restricts(cidrs: Iterable[str] | None) -> bool:
    """Whether these source ranges shut anybody out."""
    return bool(_ranges(cidrs))


def admits_more(wanted: Iterable[str] | None, held: Iterable[str] | None) -> bool:
    """Says whether the wanted source ranges let in anybody whom those that are held shut out."""
    new, old = _ranges(wanted), _ranges(held)
    if not (old and new):
        return bool(old)
    return any(old.isdisjoint(_enclosing(cidr)) for cidr in new - old)


def _enclosing(cidr: str) -> Iterable[str]:
    found = ipaddress.ip_network(cidr, strict=False)
    return (str(found.supernet(new_prefix=length)) for length in range(found.prefixlen))


def rule_content(rule: Fields) -> tuple[Any, ...]:
    """What Neutron compares to tell whether two rules are the same."""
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


def described(changes: Fields) -> str:
    return f"{', '.join(changes)} {'differs' if len(changes) == 1 else 'differ'}"


def inside(address: str, cidr: str) -> bool:
    return ipaddress.ip_address(address) in ipaddress.ip_network(cidr, strict=False)
