"""A Node's addresses. Their order matters: Kubernetes takes the first of each type as the Node's own."""

import ipaddress
from collections.abc import Sequence

from moorage.clients.kube.objects import Node, NodeAddress
from moorage.model.kind import Row
from moorage.model.kinds.neutron import NETWORK, PORT
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Query, Snapshot
from moorage.plan import ownership
from moorage.support.config.sections import Networking

INTERNAL, EXTERNAL, HOSTNAME = "InternalIP", "ExternalIP", "Hostname"
PROVIDED = "alpha.kubernetes.io/provided-node-ip"

IP = ipaddress.IPv4Address | ipaddress.IPv6Address


def of(node: Node, server: Row, snapshot: Snapshot, conf: Networking) -> tuple[NodeAddress, ...]:
    """Returns a Node's addresses, in order.

    It is empty if the cloud shows none, and then the Node keeps what it has.
    """
    ports = snapshot.where(PORT, device_id=server["id"])
    if not ports:
        ownership.require_visibility(snapshot)  # without its ports, another address could come first
    found = [
        NodeAddress(INTERNAL, fixed["ip_address"])
        for port in ports
        if port.get("status") == "ACTIVE"
        for fixed in port["fixed_ips"]
    ]
    found += [
        NodeAddress(EXTERNAL, server[name]) for name in ("accessIPv4", "accessIPv6") if server.get(name)
    ]
    if hostname := server.get("metadata", {}).get("hostname"):
        found.append(NodeAddress(HOSTNAME, hostname))

    dropped: set[str] = set()
    for network, address, floating in _by_network(server, ports, snapshot):
        if floating:
            found.append(NodeAddress(EXTERNAL, address))
        elif network in conf.public_network_name:
            found = [*(each for each in found if each.address != address), NodeAddress(EXTERNAL, address)]
        elif not conf.internal_network_name or network in conf.internal_network_name:
            found.append(NodeAddress(INTERNAL, address))
        else:
            dropped.add(network)
            found = [each for each in found if each.address != address]

    if conf.ipv6_support_disabled:
        found = [each for each in found if each.type == HOSTNAME or ":" not in each.address]
    found = _sorted(list(dict.fromkeys(found)), conf.address_sort_order)
    if dropped and all(each.type != INTERNAL for each in found):
        raise _no_internal_network(conf.internal_network_name, dropped)
    if all(each.type == HOSTNAME for each in found):
        return ()
    if not hostname:
        found += [each for each in node.status.addresses if each.type == HOSTNAME]
    return _provided_first(found, node.metadata.annotations.get(PROVIDED, ""))


def _no_internal_network(named: Sequence[str], others: set[str]) -> Halt:
    return Halt(
        Blocked(
            Reason.INVALID_SETTINGS,
            f"The server has no address on the internal-network-name {', '.join(map(repr, named))[:200]}; "
            f"it is on {', '.join(map(repr, sorted(others)))}.",
            "Correct internal-network-name in the [Networking] section of cloud.conf, or remove it.",
        )
    )


def _by_network(server: Row, ports: Sequence[Row], snapshot: Snapshot) -> list[tuple[str, str, bool]]:
    """Returns each address with its network's name and whether it floats.

    Nova does not know of a trunk's subports.
    """
    found = [
        (network, each["addr"], each.get("OS-EXT-IPS:type") == "floating")
        for network, entries in server.get("addresses", {}).items()
        for each in entries
    ]
    trunks = (port.get("trunk_details") or {} for port in ports)
    queries = [Query.of(PORT, id=each["port_id"]) for trunk in trunks for each in trunk.get("sub_ports", ())]
    snapshot.need(queries)
    subports = [port for query in queries for port in snapshot.rows(query)]
    snapshot.need(Query.of(NETWORK, id=port["network_id"]) for port in subports)
    found += [
        (network["name"], fixed["ip_address"], False)
        for port in subports
        for network in snapshot.where(NETWORK, id=port["network_id"])
        for fixed in port["fixed_ips"]
    ]
    return sorted(found, key=lambda each: each[0])


def _sorted(addresses: list[NodeAddress], order: str) -> list[NodeAddress]:
    """Returns the addresses with those in the ranges of `address-sort-order` first."""
    ranges = []
    for word in order.replace(",", " ").split():
        try:
            ranges += [ipaddress.ip_network(word, strict=False)] if "/" in word else []
        except ValueError:
            continue

    def rank(each: NodeAddress) -> tuple[int, int]:
        ip = parsed(each.address)
        ranks = ((number, int(ip)) for number, cidr in enumerate(ranges) if ip and ip in cidr)
        return next(ranks, (len(ranges), 0))

    return sorted(addresses, key=rank)


def _provided_first(addresses: list[NodeAddress], provided: str) -> tuple[NodeAddress, ...]:
    """Puts the kubelet's --node-ip first, and drops the other addresses of its type."""
    chosen: list[NodeAddress] = []
    for word in provided.replace(",", " ").split():
        ip = parsed(word)
        matching = [each for each in addresses if ip and parsed(each.address) == ip]
        if not matching:
            raise Halt(
                Blocked(
                    Reason.INVALID_SETTINGS,
                    f"The kubelet's --node-ip {word[:100]} is none of the server's addresses "
                    f"({', '.join(each.address for each in addresses)}).",
                    "Correct --node-ip, or the [Networking] section of cloud.conf.",
                )
            )
        chosen += matching
    types = {each.type for each in chosen}
    return (*dict.fromkeys(chosen), *(each for each in addresses if each.type not in types))


def parsed(text: str) -> IP | None:
    """Returns the IP address, or None if the text is none."""
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
