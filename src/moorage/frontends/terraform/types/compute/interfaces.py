"""A server's `network` blocks: what Nova is asked for, and which of the server's interfaces each stands for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import planning, values
from moorage.frontends.terraform.patterns import exactly_one
from moorage.frontends.terraform.schema import BOOL, block, computed, kept, optional
from moorage.frontends.terraform.validation import Problem, is_set
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model.kind import Row
from moorage.model.kinds import neutron

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

_IDENTIFYING = ("uuid", "name", "port", "fixed_ip_v4", "fixed_ip_v6")

NETWORK = block(
    kept("uuid name port"),
    kept("fixed_ip_v4 fixed_ip_v6", normal=values.address),
    computed("mac"),
    optional("access_network", type=BOOL, default=False),
)


def problems(blocks: Any) -> Iterator[Problem]:
    for each in blocks if isinstance(blocks, list) else ():
        if isinstance(each, dict) and not (each["uuid"] or each["name"] or each["port"]):
            yield "network", "In network, one of uuid, name and port must be set."


async def resolved(cloud: Operation, blocks: list[State]) -> list[State]:
    """Returns the blocks with the id and the name of each network, and the MAC address of each port."""
    return [
        await _resolved(cloud, {name: value if is_set(value) else "" for name, value in each.items()})
        for each in blocks
    ]


async def _resolved(cloud: Operation, entry: State) -> State:
    if entry["port"] and not (entry["mac"] and entry["uuid"]):
        id = entry["port"]
        port = await cloud.read_with_others(neutron.PORT, id) or await cloud.need(neutron.PORT, id)
        entry |= {"uuid": port["network_id"], "mac": port["mac_address"]}
    if not entry["uuid"]:
        entry["uuid"] = (await exactly_one(cloud, neutron.NETWORK, name=entry["name"]))["id"]
    return entry | {"access_network": bool(entry["access_network"])}


def request(entry: State) -> Row:
    """Returns a resolved block as Nova takes it."""
    if entry["port"]:
        return {"port": entry["port"]}
    address = entry["fixed_ip_v4"] or entry["fixed_ip_v6"]
    return {"uuid": entry["uuid"], **({"fixed_ip": address} if address else {})}


def interfaces(server: Row) -> dict[str, State]:
    """Returns the server's interfaces by MAC address. Nova leaves out those that have no address."""
    found: dict[str, State] = {}
    for network, addresses in (server.get("addresses") or {}).items():
        for each in addresses:
            mac = each.get("OS-EXT-IPS-MAC:mac_addr", "")
            interface = found.setdefault(
                mac, {"name": network, "mac": mac, "fixed_ip_v4": "", "fixed_ip_v6": ""}
            )
            if each.get("OS-EXT-IPS:type", "fixed") == "fixed":
                interface[f"fixed_ip_v{each['version']}"] = each["addr"]
    return found


async def shown(cloud: Operation, server: Row, before: list[State]) -> list[State]:
    """Returns the blocks for the state: those that it had, or else one for each interface."""
    actual = interfaces(server)
    if before and all(each["mac"] in actual for each in before):
        return [each | _addresses(each, actual[each["mac"]], server) for each in before]
    if server["status"] == "BUILD" or not (before or actual):
        return before
    # Only Neutron knows an interface's network by id, and whether one that Nova does not show is gone.
    ports = await cloud.find(neutron.PORT, {"device_id": server["id"]})
    if not before:
        networks = {each["mac_address"]: each["network_id"] for each in ports}
        return [each | {"uuid": networks.get(mac, "")} for mac, each in actual.items()]
    order = list(actual)
    ports.sort(
        key=lambda port: order.index(port["mac_address"]) if port["mac_address"] in actual else len(order)
    )
    blocks = []
    for entry, port in zip(before, _ports_of(before, ports), strict=True):
        if port:
            interface = actual.get(port["mac_address"], {})
            own = {
                "mac": port["mac_address"],
                "uuid": port["network_id"],
                "name": entry["name"] or interface.get("name", ""),
            }
            blocks.append(entry | _addresses(entry, interface, server) | own)
        elif not (entry["mac"] and ports) or server["status"] == "ERROR":
            blocks.append(entry)  # to drop it would replace the server, and nothing proves that it is gone
    return blocks


def _ports_of(blocks: list[State], ports: list[Row]) -> list[Row | None]:
    """Returns each block's port. Blocks that say more of theirs choose first."""
    free, chosen = list(ports), dict[int, Row]()
    for fits in (_is_named_by, _has_address_of, _is_on_network_of):
        for index, entry in enumerate(blocks):
            if index not in chosen and (port := next((each for each in free if fits(entry, each)), None)):
                chosen[index] = port
                free.remove(port)
    return [chosen.get(index) for index in range(len(blocks))]


def _is_named_by(entry: State, port: Row) -> bool:
    return bool(port["id"] == entry["port"] or port["mac_address"] == entry["mac"])


def _has_address_of(entry: State, port: Row) -> bool:
    wanted = (entry["fixed_ip_v4"], entry["fixed_ip_v6"])
    return _is_on_network_of(entry, port) and any(each["ip_address"] in wanted for each in port["fixed_ips"])


def _is_on_network_of(entry: State, port: Row) -> bool:
    return entry["uuid"] == port["network_id"] and not entry["port"]


def _addresses(entry: State, interface: State, server: Row) -> State:
    """Returns what a block shows of its interface. Of several addresses, it keeps the one that it has."""
    every = [each["addr"] for each in (server.get("addresses") or {}).get(interface.get("name"), ())]
    fields = ("fixed_ip_v4", "fixed_ip_v6") if interface else ()
    return {"name": entry["name"] or interface.get("name", "")} | {
        name: interface[name] for name in fields if entry[name] not in every
    }


def access_addresses(server: Row, blocks: list[State]) -> Row:
    """Returns `access_ip_v4` and `access_ip_v6`: those of the access network, or else the first."""
    preferred = [*reversed([each for each in blocks if each.get("access_network")]), *blocks]
    return {
        f"access_ip_v{version}": next(
            filter(None, (each[f"fixed_ip_v{version}"] for each in preferred)),
            server.get(f"accessIPv{version}"),
        )
        for version in (4, 6)
    }


def differ(prior: list[State], planned: Any) -> bool:
    """Says whether the plan has other interfaces, which takes another server."""
    if planned is UNKNOWN or UNKNOWN in planned or len(prior) != len(planned):
        return True
    return any(not _agree(old, new, _IDENTIFYING) for old, new in zip(prior, planned, strict=True))


def in_place(configured: Any, prior: list[State], names: Iterable[str] = _IDENTIFYING) -> list[State] | None:
    """Returns the plan for blocks that name the interfaces which the server has, or None if they name others."""
    if configured is UNKNOWN or UNKNOWN in configured or len(configured) != len(prior):
        return None
    pairs = list(zip(prior, configured, strict=True))
    if not all(_agree(old, new, [name for name in names if new[name]]) for old, new in pairs):
        return None
    return [old | {"access_network": new["access_network"] or False} for old, new in pairs]


def _agree(one: State, other: State, names: Iterable[str]) -> bool:
    return all(
        planning.same(each, one[each.name], other[each.name]) for each in NETWORK if each.name in names
    )
