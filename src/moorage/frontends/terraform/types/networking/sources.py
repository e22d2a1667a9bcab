"""The data sources of Neutron."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import source, values
from moorage.frontends.terraform.patterns import TAGS
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    SET,
    STRING,
    Attributes,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.source import NAME_REGEX, DataSource, IdsSource, Test
from moorage.frontends.terraform.types.networking import extensions, resources, special
from moorage.frontends.terraform.types.networking.special import GATEWAY
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import neutron as kinds
from moorage.model.kinds import neutron_extensions as extra

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


async def _network(cloud: Operation, row: Row, config: State) -> Row:
    subnets = (
        await cloud.find(kinds.SUBNET, {"network_id": row["id"]}) if config["matching_subnet_cidr"] else []
    )
    return {**special.segments(row), "cidrs": [each["cidr"] for each in subnets]}


async def _floating_ip(cloud: Operation, row: Row, config: State) -> Row:
    """Returns `pool`, which reads here as the network's id, and may be asked for by its name too."""
    named = await special.pool_name(cloud, row) if config["pool"] else {}
    return {"pool": row["floating_network_id"], "pool_name": named.get("pool")}


def _word(flag: bool) -> str:
    return str(flag).lower()


class _SortedIds(IdsSource):
    def query(self, config: State) -> dict[str, Any]:
        direction = (config["sort_direction"] or "asc").lower()
        order = {"sort_key": config["sort_key"], "sort_dir": direction} if config["sort_key"] else {}
        return super().query(config) | order


def _rule_source(name: str, kind: Kind, *attributes: Attributes) -> DataSource:
    policy = required("qos_policy_id", "")
    return DataSource(
        f"networking_qos_{name}_rule_v2",
        kind,
        policy,
        *attributes,
        parent="qos_policy_id",
        id="{qos_policy_id}/{id}",
    )


# Neutron refuses a filter that its release does not know, so the others are only checked here.
_FILTERS = "id name project_id network_id device_id device_owner port_id floating_ip_address"
_source = functools.partial(DataSource, filters=_FILTERS)

_SORTED = (*optional("sort_key", ""), *optional("sort_direction", "", choices="asc desc", normal=str.lower))
_PORT_ARGUMENTS = (
    *optional("name description status admin_state_up network_id device_id device_owner dns_name project_id"),
    *optional("tenant_id", "project_id"),
    *optional("mac_address", normal=str.lower),
    *optional("fixed_ip", "", normal=values.address),
    *optional("security_group_ids", "", type=SET),
)
_PORT_TESTS: Mapping[str, Test] = {
    "fixed_ip": lambda ip, row: any(each["ip_address"] == values.address(ip) for each in row["fixed_ips"]),
    "security_group_ids": lambda ids, row: not set(ids).isdisjoint(row.get("security_groups") or ()),
}
_ROUTE = block(computed("destination_cidr", "destination"), computed("next_hop", "nexthop"))

SOURCES = (
    _source(
        "networking_network_v2",
        kinds.NETWORK,
        TAGS,
        optional("network_id", "id", type=STRING),
        optional("name description status mtu"),
        optional("tenant_id", "project_id"),
        optional("external", "router:external"),
        optional("transparent_vlan", "vlan_transparent"),
        optional("matching_subnet_cidr", "", normal=values.cidr),
        computed("admin_state_up shared", type=STRING, read=_word),
        computed("availability_zone_hints", type=LIST),
        computed("dns_domain subnets"),
        computed("segments", block=resources.SEGMENT),
        tests={"matching_subnet_cidr": lambda cidr, row: values.cidr(cidr) in row["cidrs"]},
        extras=_network,
    ),
    _source(
        "networking_subnet_v2",
        kinds.SUBNET,
        TAGS,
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
        computed("allocation_pools", type=LIST, block=resources.ALLOCATION_POOL),
        computed("host_routes", type=LIST, block=_ROUTE),
    ),
    _source(
        "networking_router_v2",
        kinds.ROUTER,
        TAGS,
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
            block=resources.EXTERNAL_FIXED_IP,
        ),
        computed("availability_zone_hints"),
        computed("routes", type=LIST, block=_ROUTE),
    ),
    _source(
        "networking_port_v2",
        kinds.PORT,
        TAGS,
        resources.PORT_FACTS,
        optional("region", ""),
        optional("port_id", "id", type=STRING),
        _PORT_ARGUMENTS,
        computed("allowed_address_pairs", block=resources.ADDRESS_PAIR),
        computed("extra_dhcp_option", "extra_dhcp_opts", type=LIST, block=resources.DHCP_OPTION),
        computed("binding", type=LIST, single=True, block=resources.BINDING),
        tests=_PORT_TESTS,
        extras=special.port_extras,
    ),
    _source(
        "networking_floatingip_v2",
        kinds.FLOATING_IP,
        TAGS,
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
    _source(
        "networking_secgroup_v2",
        kinds.SECURITY_GROUP,
        TAGS,
        optional("secgroup_id", "id", type=STRING),
        optional("name description"),
        kept("tenant_id", "project_id"),
        kept("stateful"),
    ),
    _SortedIds(
        "networking_subnet_ids_v2",
        kinds.SUBNET,
        NAME_REGEX,
        _SORTED,
        optional(
            "name description network_id ip_version ipv6_address_mode segment_id subnetpool_id dns_publish_fixed_ip"
        ),
        kept("ipv6_ra_mode"),
        optional("tenant_id", "project_id"),
        optional("dhcp_enabled", "enable_dhcp"),
        optional("cidr", normal=values.cidr),
        optional("gateway_ip", normal=values.address),
        optional("tags", "", type=SET),
        filters=_FILTERS,
    ),
    _SortedIds(
        "networking_port_ids_v2",
        kinds.PORT,
        _PORT_ARGUMENTS,
        _SORTED,
        optional("region", ""),
        optional("tags", "", type=SET),
        filters=_FILTERS,
        tests=_PORT_TESTS,
    ),
    _source(
        "networking_addressscope_v2",
        extra.ADDRESS_SCOPE,
        optional("region", ""),
        optional("name ip_version shared project_id"),
    ),
    _source(
        "networking_subnetpool_v2",
        extra.SUBNET_POOL,
        TAGS,
        extensions.REVISION,
        kept("name description project_id address_scope_id ip_version shared is_default default_quota"),
        kept("default_prefixlen min_prefixlen max_prefixlen", read=int),
        computed("prefixes"),
    ),
    _source(
        "networking_segment_v2",
        extra.SEGMENT,
        kept("segment_id", "id", type=STRING),
        kept("name description network_id physical_network segmentation_id revision_number"),
        kept("network_type", normal=str.lower),
        computed("created_at updated_at", read=values.go_time),
    ),
    _source(
        "networking_trunk_v2",
        kinds.TRUNK,
        TAGS,
        optional("trunk_id", "id", type=STRING),
        optional("name description port_id admin_state_up status"),
        kept("project_id"),
        computed("sub_port", "sub_ports", type=LIST, block=extensions.SUB_PORT),
    ),
    _source(
        "networking_qos_policy_v2",
        extra.QOS_POLICY,
        TAGS,
        extensions.REVISION,
        kept("name description project_id shared is_default"),
    ),
    _rule_source(
        "bandwidth_limit", extra.BANDWIDTH_LIMIT_RULE, kept("max_kbps max_burst_kbps"), computed("direction")
    ),
    _rule_source("minimum_bandwidth", extra.MINIMUM_BANDWIDTH_RULE, kept("min_kbps direction")),
    _rule_source("dscp_marking", extra.DSCP_MARKING_RULE, kept("dscp_mark")),
    _source(
        "networking_bgp_peer_v2",
        extra.BGP_PEER,
        optional("region", ""),
        optional("peer_id", "id", type=STRING),
        optional("name"),
        computed("auth_type peer_ip tenant_id"),
        computed("remote_as", read=int),
    ),
    _source(
        "networking_bgp_speaker_v2",
        extra.BGP_SPEAKER,
        extensions.ADVERTISED_ROUTES,
        optional("region", ""),
        optional("speaker_id", "id", type=STRING),
        optional("name"),
        computed(
            "tenant_id ip_version advertise_floating_ip_host_routes advertise_tenant_networks networks peers"
        ),
        computed("local_as", read=int),
        computed("dragents", type=SET),
        extras=extensions.speaker_extras,
    ),
    _source(
        "networking_agent_v2",
        extra.AGENT,
        optional("region", ""),
        optional("agent_id", "id", type=STRING),
        optional("agent_type alive availability_zone binary description host topic"),
        computed("admin_state_up resources_synced"),
        computed("configurations", read=values.as_text),
        computed("created_at started_at heartbeat_timestamp", read=values.go_time),
        filters="id agent_type binary host topic",
    ),
    source.quota("networking_quota_v2", extra.QUOTA),
)
