"""Data sources. Each finds the one resource that agrees with every argument."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import mapping, networking, neutron, planning, values
from moorage.frontends.terraform.neutron import GATEWAY
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    SET,
    STRING,
    Attribute,
    Attributes,
    block,
    computed,
    kept,
    optional,
    table,
)
from moorage.frontends.terraform.values import State
from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds import neutron as kinds
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

Test = Callable[[Any, Row], bool]
"""Whether a row meets an argument that is not simply one of its values."""
Extras = Callable[["Operation", Row, State], Awaitable[Row]]

# Neutron refuses a filter that its release does not know, so the others are only checked here.
_FILTERS = {
    "id",
    "name",
    "project_id",
    "network_id",
    "device_id",
    "device_owner",
    "port_id",
    "floating_ip_address",
}
_SHOWN = 10


class DataSource:
    """One type of data source: its attributes, and how they select a row."""

    def __init__(
        self,
        name: str,
        kind: Kind,
        *attributes: Attributes,
        tests: Mapping[str, Test] = {},
        extras: Extras | None = None,
    ) -> None:
        self.name = f"openstack_{name}"
        self.kind = kind
        self.attributes = table(kind, kept("id", type=STRING), *attributes)
        self._tests = {"tags": lambda tags, row: set(tags) <= set(row.get("tags") or ()), **tests}
        self._extras = extras

    async def read(self, cloud: Operation, config: State) -> State:
        given = [
            each
            for each in self.attributes
            if config[each.name] not in (None, "", []) and (each.field or each.name in self._tests)
        ]
        filters = {each.field: config[each.name] for each in given if each.field in _FILTERS}
        found = []
        for row in await cloud.find(self.kind, filters):
            # What the row itself can rule out costs no further read.
            if not all(self._meets(each, config, row) for each in given if each.change):
                continue
            if self._extras:
                row = {**row, **await self._extras(cloud, row, config)}
            if all(self._meets(each, config, row) for each in given):
                found.append(row)
        if len(found) != 1:
            asked = ", ".join(f"{each.name} = {values.json_text(config[each.name])}" for each in given)
            names = "".join(f"\n  {rows.title(self.kind, row)}" for row in found[:_SHOWN])
            raise UserError(
                f"Exactly one {self.kind.label} must match ({asked or 'no arguments'}), and {len(found)} do.{names}"
            )
        state = mapping.shown(self.attributes, found[0], dict.fromkeys(config, values.UNKNOWN))
        # As upstream, what the cloud does not show is false or 0: null would be an error in a condition.
        state = planning.filled(self.attributes, state)
        arguments = {each.name: config[each.name] for each in given}
        return state | {name: config[name] for name in self._tests if not state[name]} | arguments

    def _meets(self, attribute: Attribute, config: State, row: Row) -> bool:
        wanted = config[attribute.name]
        if test := self._tests.get(attribute.name):
            return test(wanted, row)
        return planning.same(attribute, wanted, mapping.shown((attribute,), row, {})[attribute.name])


async def _network(cloud: Operation, row: Row, config: State) -> Row:
    subnets = (
        await cloud.find(kinds.SUBNET, {"network_id": row["id"]}) if config["matching_subnet_cidr"] else []
    )
    return {**neutron.segments(row), "cidrs": [each["cidr"] for each in subnets]}


async def _floating_ip(cloud: Operation, row: Row, config: State) -> Row:
    """Returns `pool`, which reads here as the network's id, and may be asked for by its name too."""
    named = await neutron.pool_name(cloud, row) if config["pool"] else {}
    return {"pool": row["floating_network_id"], "pool_name": named.get("pool")}


def _word(flag: bool) -> str:
    return str(flag).lower()


_TAGS = (*optional("tags", "", type=SET), *computed("all_tags", "tags"))
_ROUTE = block(computed("destination_cidr", "destination"), computed("next_hop", "nexthop"))

SOURCES = (
    DataSource(
        "networking_network_v2",
        kinds.NETWORK,
        _TAGS,
        kept("region", ""),
        optional("network_id", "id", type=STRING),
        optional("name description status mtu"),
        optional("tenant_id", "project_id"),
        optional("external", "router:external"),
        optional("transparent_vlan", "vlan_transparent"),
        optional("matching_subnet_cidr", "", normal=values.cidr),
        computed("admin_state_up shared", type=STRING, read=_word),
        computed("availability_zone_hints", type=LIST),
        computed("dns_domain subnets"),
        computed("segments", block=networking.SEGMENT),
        tests={"matching_subnet_cidr": lambda cidr, row: values.cidr(cidr) in row["cidrs"]},
        extras=_network,
    ),
    DataSource(
        "networking_subnet_v2",
        kinds.SUBNET,
        _TAGS,
        kept("region", ""),
        kept("subnet_id", "id", type=STRING),
        kept(
            "name description network_id ip_version ipv6_address_mode ipv6_ra_mode segment_id subnetpool_id"
        ),
        kept("tenant_id", "project_id"),
        kept("cidr", normal=values.cidr),
        kept("gateway_ip", normal=values.address),
        optional("dhcp_enabled", "enable_dhcp"),
        optional("dns_publish_fixed_ip"),
        computed("enable_dhcp service_types"),
        computed("dns_nameservers", type=SET),
        computed("allocation_pools", type=LIST, block=networking.ALLOCATION_POOL),
        computed("host_routes", type=LIST, block=_ROUTE),
    ),
    DataSource(
        "networking_router_v2",
        kinds.ROUTER,
        _TAGS,
        optional("region", ""),
        optional("router_id", "id", type=STRING),
        optional("name description status admin_state_up distributed"),
        optional("tenant_id", "project_id"),
        kept("flavor_id"),
        kept("enable_snat", f"{GATEWAY}.enable_snat", type=BOOL),
        computed("external_network_id", f"{GATEWAY}.network_id"),
        computed("external_qos_policy_id", f"{GATEWAY}.qos_policy_id"),
        computed(
            "external_fixed_ip",
            f"{GATEWAY}.external_fixed_ips",
            type=LIST,
            block=networking.EXTERNAL_FIXED_IP,
        ),
        computed("availability_zone_hints"),
        computed("routes", type=LIST, block=_ROUTE),
    ),
    DataSource(
        "networking_port_v2",
        kinds.PORT,
        _TAGS,
        networking.PORT_FACTS,
        optional("region", ""),
        optional("port_id", "id", type=STRING),
        optional(
            "name description status admin_state_up network_id device_id device_owner dns_name project_id"
        ),
        optional("tenant_id", "project_id"),
        optional("mac_address", normal=str.lower),
        optional("fixed_ip", "", normal=values.address),
        optional("security_group_ids", "", type=SET),
        computed("allowed_address_pairs", block=networking.ADDRESS_PAIR),
        computed("extra_dhcp_option", "extra_dhcp_opts", type=LIST, block=networking.DHCP_OPTION),
        computed("binding", type=LIST, single=True, block=networking.BINDING),
        tests={
            "fixed_ip": lambda ip, row: any(
                each["ip_address"] == values.address(ip) for each in row["fixed_ips"]
            ),
            "security_group_ids": lambda ids, row: not set(ids).isdisjoint(row.get("security_groups") or ()),
        },
        extras=neutron.port_extras,
    ),
    DataSource(
        "networking_floatingip_v2",
        kinds.FLOATING_IP,
        _TAGS,
        optional("region", ""),
        optional("description status port_id"),
        optional("tenant_id", "project_id"),
        optional("address", "floating_ip_address"),
        optional("fixed_ip", "fixed_ip_address"),
        optional("pool", type=STRING),
        computed("dns_name dns_domain"),
        tests={"pool": lambda pool, row: pool in (row["pool"], row["pool_name"])},
        extras=_floating_ip,
    ),
    DataSource(
        "networking_secgroup_v2",
        kinds.SECURITY_GROUP,
        _TAGS,
        kept("region", ""),
        optional("secgroup_id", "id", type=STRING),
        optional("name description"),
        kept("tenant_id", "project_id"),
        kept("stateful"),
    ),
    DataSource(
        "lb_loadbalancer_v2",
        LOAD_BALANCER,
        kept("region", ""),
        kept("loadbalancer_id", "id", type=STRING),
        kept("name description"),
        kept("vip_address", normal=values.address),
        kept("tags", type=LIST),
        optional("tags_any tags_not tags_not_any", "", type=LIST),
        computed(
            "admin_state_up availability_zone flavor_id project_id operating_status provisioning_status"
        ),
        computed("vip_network_id vip_port_id vip_qos_policy_id vip_subnet_id"),
        computed("loadbalancer_provider", "provider"),
        computed("additional_vips", read=lambda actual: [each["ip_address"] for each in actual]),
        computed("listeners pools", block=block(computed("id"))),
        tests={
            "tags_any": lambda tags, row: not set(tags).isdisjoint(row.get("tags") or ()),
            "tags_not": lambda tags, row: not set(tags) <= set(row.get("tags") or ()),
            "tags_not_any": lambda tags, row: set(tags).isdisjoint(row.get("tags") or ()),
        },
    ),
)
