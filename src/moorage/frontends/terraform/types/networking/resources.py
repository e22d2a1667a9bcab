"""The resources that every Neutron has."""

import json
import os

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import TAGS, VALUE_SPECS
from moorage.frontends.terraform.resource import TENANT
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    MAP,
    NUMBER,
    SET,
    STRING,
    Empty,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.types.networking import special
from moorage.frontends.terraform.types.networking.special import GATEWAY
from moorage.model.kinds import neutron as kinds


def _domain(text: str) -> str:
    if not text.endswith("."):
        raise ValueError("a domain that ends with a dot")
    return text.lower()


_ROOT = (*TENANT, *TAGS, *VALUE_SPECS, *optional("description"))
_DEFAULT_POOL = os.environ.get("OS_POOL_NAME") or None
_REMOTES = "remote_group_id remote_address_group_id"

# These are also what the data sources show.
SEGMENT = block(
    optional("physical_network", "provider:physical_network"),
    optional("network_type", "provider:network_type"),
    kept("segmentation_id", "provider:segmentation_id", type=NUMBER),
)
ALLOCATION_POOL = block(required("start end", normal=values.address))
EXTERNAL_FIXED_IP = block(kept("subnet_id"), kept("ip_address", normal=values.address))
ADDRESS_PAIR = block(required("ip_address"), optional("mac_address", normal=str.lower))
DHCP_OPTION = block(
    required("name", "opt_name"),
    required("value", "opt_value"),
    optional("ip_version", type=NUMBER, default=4),
)
BINDING = block(
    kept("host_id", "binding:host_id"),
    optional(
        "profile", "binding:profile", normal=values.json_object, write=json.loads, read=values.json_text
    ),
    optional("vnic_type", "binding:vnic_type", default="normal", normal=str.lower),
    computed("vif_type", "binding:vif_type"),
    computed("vif_details", "binding:vif_details", type=MAP, read=values.as_text),
)
PORT_FACTS = (
    *computed(
        "all_fixed_ips",
        "fixed_ips",
        type=LIST,
        read=lambda actual: [each["ip_address"] for each in actual],
        follows="fixed_ip no_fixed_ip",
    ),
    *computed("all_security_group_ids", "security_groups", follows="security_group_ids no_security_groups"),
    *computed(
        "dns_assignment",
        type=("list", MAP),
        read=lambda actual: [values.as_text(each) for each in actual],
        follows="dns_name fixed_ip no_fixed_ip",
    ),
)

RESOURCES = (
    special.NetworkType(
        "networking_network_v2",
        kinds.NETWORK,
        _ROOT,
        optional("name"),
        kept("admin_state_up shared port_security_enabled mtu qos_policy_id availability_zone_hints"),
        kept("external", "router:external"),
        kept("transparent_vlan", "vlan_transparent", write=lambda wanted: wanted or None),
        kept("dns_domain", normal=_domain),
        kept("segments", block=SEGMENT),
    ),
    special.SubnetType(
        "networking_subnet_v2",
        kinds.SUBNET,
        _ROOT,
        required("network_id"),
        kept("cidr", normal=values.cidr, conflicts="prefix_length"),
        optional("prefix_length", "prefixlen", type=NUMBER, unread=True, between=(0, 128)),
        optional("name dns_nameservers dns_publish_fixed_ip segment_id subnetpool_id"),
        optional("ip_version", default=4, choices="4 6"),
        optional("enable_dhcp", default=True),
        kept(
            "gateway_ip",
            normal=values.address,
            conflicts="no_gateway",
            follows="no_gateway",
            empty=Empty.KEEPS,
        ),
        optional("no_gateway", type=BOOL, default=False),
        kept("ipv6_address_mode ipv6_ra_mode", choices="slaac dhcpv6-stateful dhcpv6-stateless"),
        kept("service_types", type=LIST),
        kept("allocation_pool", "allocation_pools", block=ALLOCATION_POOL),
    ),
    special.RouterType(
        "networking_router_v2",
        kinds.ROUTER,
        _ROOT,
        optional("name flavor_id"),
        kept("admin_state_up distributed availability_zone_hints"),
        kept("external_network_id", f"{GATEWAY}.network_id", group=GATEWAY, empty=Empty.CLEARS),
        kept(
            "external_qos_policy_id",
            f"{GATEWAY}.qos_policy_id",
            group=GATEWAY,
            needs="external_network_id",
            empty=Empty.CLEARS_OURS,
        ),
        kept(
            "enable_snat",
            f"{GATEWAY}.enable_snat",
            type=BOOL,
            group=GATEWAY,
            needs="external_network_id",
            follows="external_network_id",
        ),
        kept(
            "external_fixed_ip",
            f"{GATEWAY}.external_fixed_ips",
            type=LIST,
            block=EXTERNAL_FIXED_IP,
            group=GATEWAY,
            needs="external_network_id",
            follows="external_network_id",
        ),
        optional(
            "external_subnet_ids", "", type=LIST, conflicts="external_fixed_ip", needs="external_network_id"
        ),
        optional(
            "vendor_options",
            "",
            type=SET,
            single=True,
            block=block(optional("set_router_gateway_after_create", type=BOOL, default=False)),
        ),
    ),
    special.InterfaceType(
        "networking_router_interface_v2",
        kinds.PORT,
        required("router_id", type=STRING, replaces=True),
        kept("subnet_id port_id", type=STRING, replaces=True),
        optional("force_destroy", "", type=BOOL, default=False),
        any_of="subnet_id port_id",
    ),
    special.PortType(
        "networking_port_v2",
        kinds.PORT,
        _ROOT,
        PORT_FACTS,
        required("network_id"),
        optional("name"),
        kept("admin_state_up device_owner device_id port_security_enabled dns_name qos_policy_id"),
        kept("mac_address", normal=str.lower),
        # Nova and other resources add groups and addresses, which only the `all_` attributes show.
        optional("security_group_ids", "security_groups", unread=True, conflicts="no_security_groups"),
        optional(
            "fixed_ip",
            "fixed_ips",
            type=LIST,
            block=block(optional("subnet_id"), optional("ip_address", normal=values.address)),
            unread=True,
            conflicts="no_fixed_ip",
        ),
        optional("no_security_groups no_fixed_ip", type=BOOL),
        optional("allowed_address_pairs", block=ADDRESS_PAIR),
        optional("extra_dhcp_option", "extra_dhcp_opts", block=DHCP_OPTION),
        kept("binding", type=LIST, single=True, block=BINDING),
    ),
    special.FloatingIpType(
        "networking_floatingip_v2",
        kinds.FLOATING_IP,
        _ROOT,
        (optional if _DEFAULT_POOL else required)("pool", type=STRING, replaces=True, default=_DEFAULT_POOL),
        kept("address", "floating_ip_address", normal=values.address),
        kept("port_id", group="port"),
        kept("fixed_ip", "fixed_ip_address", group="port", follows="port_id", empty=Empty.KEEPS),
        kept("subnet_id", replaces=False, conflicts="subnet_ids"),
        optional("subnet_ids", "", type=LIST),
        kept("dns_name"),
        kept("dns_domain", normal=_domain),
    ),
    special.AssociationType(
        "networking_floatingip_associate_v2",
        kinds.FLOATING_IP,
        required("floating_ip", "floating_ip_address", normal=values.address),
        required("port_id", group="port"),
        kept("fixed_ip", "fixed_ip_address", group="port", follows="port_id", empty=Empty.KEEPS),
    ),
    special.SecurityGroupType(
        "networking_secgroup_v2",
        kinds.SECURITY_GROUP,
        TENANT,
        TAGS,
        required("name"),
        kept("description stateful"),
        optional("delete_default_rules", "", type=BOOL, replaces=True, unread=True),
    ),
    special.SecurityGroupRuleType(
        "networking_secgroup_rule_v2",
        kinds.SECURITY_GROUP_RULE,
        TENANT,
        required("security_group_id"),
        required("direction", choices="ingress egress"),
        required("ethertype", choices="IPv4 IPv6"),
        optional("description"),
        optional("protocol", normal=str.lower),
        optional("port_range_min", between=(0, 65535), needs="protocol port_range_max"),
        optional("port_range_max", between=(0, 65535), needs="protocol port_range_min"),
        kept("remote_ip_prefix", normal=values.cidr, recorded=str.lower, conflicts=_REMOTES),
        kept("remote_group_id", conflicts="remote_address_group_id"),
        kept("remote_address_group_id"),
        lane="security_group_id",
    ),
)
