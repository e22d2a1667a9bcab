"""Where Neutron's resources need more than their tables in `resources` can say."""

from __future__ import annotations

import ipaddress
from typing import TYPE_CHECKING

from moorage.frontends.terraform.mapping import create_body
from moorage.frontends.terraform.patterns import TaggedType, exactly_one
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import State, json_text, known
from moorage.model.kind import Row
from moorage.model.kinds.neutron import (
    ADD_INTERFACE,
    FLOATING_IP,
    NETWORK,
    REMOVE_INTERFACE,
    ROUTER,
    SECURITY_GROUP_RULE,
    SUBNET,
)
from moorage.model.networking import inside, rule_content
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

GATEWAY = "external_gateway_info"
_SEGMENT = ("provider:network_type", "provider:physical_network", "provider:segmentation_id")


class NetworkType(TaggedType):
    """A network. A single segment is three fields of the network itself."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return _one_segment(await super().create_body(cloud, planned))

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        return _one_segment(await super().update_body(cloud, row, edit))

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return segments(row)


def _one_segment(body: Row) -> Row:
    return {**body.pop("segments")[0], **body} if len(body.get("segments", ())) == 1 else body


def segments(network: Row) -> Row:
    """Returns a network's own segment as a list of one, as the schema has it."""
    return {"segments": [{name: network.get(name) for name in _SEGMENT}]} if network.get(_SEGMENT[0]) else {}


class SubnetType(TaggedType):
    """A subnet, whose `no_gateway` stands for a null gateway."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        return body | {"gateway_ip": None} if body.pop("no_gateway", False) else body

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = await super().update_body(cloud, row, edit)
        if "no_gateway" in body:
            first = str(ipaddress.ip_network(row["cidr"], strict=False).network_address + 1)
            body["gateway_ip"] = None if body.pop("no_gateway") else body.get("gateway_ip", first)
        return body

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return {"no_gateway": not row["gateway_ip"]}


class RouterType(TaggedType):
    """A router, whose gateway may come after its create, and from any of several subnets."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        if _gateway_comes_later(planned):
            body.pop(GATEWAY, None)
        return body

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        gateway = _gateway_comes_later(planned) and (await super().create_body(cloud, planned)).get(GATEWAY)
        if gateway:
            await cloud.update(self.steps(Action.UPDATE, {**planned, "id": row["id"]}, {GATEWAY: gateway}))
        return await super().complete(cloud, row, planned) or bool(gateway)

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = await super().update_body(cloud, row, edit)
        return body | {GATEWAY: {}} if GATEWAY in body and not edit.planned["external_network_id"] else body

    def alternatives(self, planned: State, body: Row) -> list[Row]:
        subnets = planned["external_subnet_ids"]
        if not (subnets and body.get(GATEWAY)):
            return [body]
        return [
            body | {GATEWAY: body[GATEWAY] | {"external_fixed_ips": [{"subnet_id": id}]}} for id in subnets
        ]


def _gateway_comes_later(router: State) -> bool:
    return any(each["set_router_gateway_after_create"] for each in router["vendor_options"])


class InterfaceType(ManagedType):
    """A router's interface. It is a port, which only its router can make and remove."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        by = "port_id" if is_set(planned["port_id"]) else "subnet_id"
        return await cloud.create([self._ask_router(planned, ADD_INTERFACE, {by: planned[by]})])

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        port = await super().fetch(cloud, state)
        attached = port and port["device_id"] and state["router_id"] in (None, port["device_id"])
        return port if port and attached and state["subnet_id"] in (None, "", *_subnets(port)) else None

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        subnets = [state["subnet_id"]] if state["subnet_id"] else _subnets(row)
        if state["force_destroy"]:
            ranges = [(await cloud.need(SUBNET, id))["cidr"] for id in subnets]
            router = await cloud.need(ROUTER, state["router_id"])
            routes = [each for each in router["routes"] if any(inside(each["nexthop"], r) for r in ranges)]
            if routes:
                reason, body = "they pass through an interface that goes", {"routes": routes}
                await cloud.remove(Step(Action.DETACH, ROUTER, router["id"], reason, router["id"], body=body))
        # Several IPv6 subnets of a network share one port.
        which = {"port_id": row["id"]} if subnets == _subnets(row) else {"subnet_id": subnets[0]}
        await cloud.remove(self._ask_router(state, REMOVE_INTERFACE, which))

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        subnets = _subnets(row)
        only = {"subnet_id": subnets[0]} if len(subnets) == 1 else {}
        return {"router_id": row["device_id"], "port_id": row["id"], **only}

    def _ask_router(self, state: State, verb: str, body: Row) -> Step:
        router, reason = state["router_id"], f"{self.name} is planned so"
        return Step(Action.UPDATE, ROUTER, router, reason, router, body=body, verb=verb)


def _subnets(port: Row) -> list[str]:
    return [each["subnet_id"] for each in port["fixed_ips"]]


class PortType(TaggedType):
    """A port, whose blocks and switches become Neutron's lists."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return _port_body(await super().create_body(cloud, planned), planned)

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = _port_body(await super().update_body(cloud, row, edit), edit.planned)
        if body.get("fixed_ips"):
            body["fixed_ips"] = _keeping_addresses(body["fixed_ips"], row["fixed_ips"])
        if edit.touches("binding") and row.get("binding:profile"):
            body.setdefault("binding:profile", {})
        if "extra_dhcp_opts" in body:
            # Neutron merges options, and removes one that is given no value.
            staying = {(each["opt_name"], each["ip_version"]) for each in body["extra_dhcp_opts"]}
            body["extra_dhcp_opts"] += [
                each | {"opt_value": None}
                for each in row["extra_dhcp_opts"]
                if (each["opt_name"], each.get("ip_version", 4)) not in staying
            ]
        # Policy often forbids naming a binding's field at all, even with the value that it has.
        return {name: value for name, value in body.items() if not _equal(value, row.get(name))}

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return await port_extras(cloud, row, before)


async def port_extras(cloud: Operation, row: Row, before: State) -> Row:
    """Returns a port's address pairs and binding in the form of the schema."""
    # Neutron gives a pair the port's own MAC address unless it has another.
    spelt_out = {each["ip_address"] for each in before["allowed_address_pairs"] or () if each["mac_address"]}
    pairs = [
        {"ip_address": each["ip_address"]}
        if each.get("mac_address") == row["mac_address"] and each["ip_address"] not in spelt_out
        else each
        for each in row.get("allowed_address_pairs") or ()
    ]
    binding = {name: value for name, value in row.items() if name.startswith("binding:")}
    return {"allowed_address_pairs": pairs, "binding": binding}


def _port_body(body: Row, planned: State) -> Row:
    body |= body.pop("binding", None) or {}
    # No block leaves the addresses to Neutron. Only empty blocks mean that the port is to have none.
    if blocks := body.pop("fixed_ips", ()):
        body["fixed_ips"] = [each for each in blocks if each]
    for switch, field in (("no_fixed_ip", "fixed_ips"), ("no_security_groups", "security_groups")):
        body.pop(switch, None)
        if planned[switch]:
            body[field] = []
    return body


def _keeping_addresses(wanted: list[Row], actual: list[Row]) -> list[Row]:
    """Gives an entry that names only a subnet the port's address there, which Neutron would otherwise change."""
    named = {each.get("ip_address") for each in wanted}
    spare = [each for each in actual if each["ip_address"] not in named]
    entries = []
    for entry in wanted:
        same_subnet = (each for each in spare if each["subnet_id"] == entry.get("subnet_id"))
        if "ip_address" not in entry and (old := next(same_subnet, None)):
            spare.remove(entry := old)
        entries.append(entry)
    return entries


def _equal(wanted: object, actual: object) -> bool:
    if isinstance(wanted, list) and isinstance(actual, list):
        return sorted(map(json_text, wanted)) == sorted(map(json_text, actual))
    return wanted == actual


class FloatingIpType(TaggedType):
    """A floating IP. `pool` is the name of its external network."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        network = await exactly_one(cloud, NETWORK, name=body.pop("pool"))
        return body | {"floating_network_id": network["id"]}

    def alternatives(self, planned: State, body: Row) -> list[Row]:
        subnets = planned["subnet_ids"] if "floating_network_id" in body else None
        return [body | {"subnet_id": id} for id in subnets or ()] or [body]

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return {} if before["pool"] else await pool_name(cloud, row)  # its network never changes


async def pool_name(cloud: Operation, floating_ip: Row) -> Row:
    """Returns `pool` for a floating IP, if this credential can see its network."""
    network = await cloud.look(NETWORK, floating_ip["floating_network_id"])
    return {"pool": network["name"]} if isinstance(network, dict) else {}


class AssociationType(ManagedType):
    """The port of a floating IP that is managed elsewhere."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        body = await self.create_body(cloud, planned)
        address = await exactly_one(cloud, FLOATING_IP, floating_ip_address=body.pop("floating_ip_address"))
        planned["id"] = address["id"]
        if any(address[name] != value for name, value in body.items()):
            await cloud.update([self.step(Action.UPDATE, planned, body)])
        return await cloud.need(self.kind, address["id"])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        if row["port_id"] and row["port_id"] == state["port_id"]:  # somebody else's association stays
            await cloud.remove(self.step(Action.UPDATE, state, {"port_id": None}))


class SecurityGroupType(TaggedType):
    """A security group, which may have to lose the rules that it is created with."""

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        for rule in row["security_group_rules"] if planned["delete_default_rules"] else ():
            id, reason = rule["id"], "delete_default_rules is set"
            await cloud.remove(Step(Action.DELETE, SECURITY_GROUP_RULE, id, reason, id, lane=row["id"]))
        return await super().complete(cloud, row, planned)


class SecurityGroupRuleType(ManagedType):
    """A rule, which Neutron may store in other words."""

    def adjusted(self, config: State, prior: State, planned: State) -> State:
        """Allows for Neutron storing ports 1 to 65535 as no ports, and `icmp` over IPv6 as `ipv6-icmp`."""
        respelt = ("protocol", "port_range_min", "port_range_max")
        actual, wanted = (rule_content(create_body(self.attributes, each)) for each in (prior, planned))
        same = actual == wanted and known([planned[name] for name in respelt])
        return {name: prior[name] for name in respelt if same}
