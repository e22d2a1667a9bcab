"""The kinds of Neutron. It takes no tags in a create, so the mark ends the description."""

from moorage.model.kind import Kind, MarkIn, fields
from moorage.model.refusal import Service

_DESCRIBED = {"description": str, "tags": set}
_NAMED = {"name": str, **_DESCRIBED}
_STANDARD = {"project_id": str, "revision_number": int, "created_at": str}

NETWORK = Kind(
    name="network",
    label="network",
    service=Service.NETWORK,
    path=("networks",),
    singular="network",
    plural="networks",
    mark=MarkIn.DESCRIPTION,
    indexes=frozenset({"owner"}),
    rank=5,
    fields=fields(
        mutable={
            **_NAMED,
            "admin_state_up": bool,
            "shared": bool,
            "router:external": bool,
            "port_security_enabled": bool,
            "mtu": int,
        },
        given={"availability_zone_hints": set},
        computed={**_STANDARD, "status": str, "subnets": list},
    ),
    rare=fields(
        mutable={
            "dns_domain": str,
            "qos_policy_id": str,
            "segments": set,
            "provider:network_type": str,
            "provider:physical_network": str,
            "provider:segmentation_id": int,
        },
        fixed={"vlan_transparent": bool},
    ),
)

SUBNET = Kind(
    name="subnet",
    label="subnet",
    service=Service.NETWORK,
    path=("subnets",),
    singular="subnet",
    plural="subnets",
    mark=MarkIn.DESCRIPTION,
    natural_key=("network_id", "cidr"),
    indexes=frozenset({"owner"}),
    rank=3,
    fields=fields(
        mutable={
            **_NAMED,
            "gateway_ip": str,
            "enable_dhcp": bool,
            "dns_nameservers": list,
            "allocation_pools": set,
        },
        fixed={
            "network_id": str,
            "cidr": str,
            "ip_version": int,
            "ipv6_address_mode": str,
            "ipv6_ra_mode": str,
        },
        computed=_STANDARD,
    ),
    rare=fields(
        mutable={"dns_publish_fixed_ip": bool, "host_routes": set, "segment_id": str, "service_types": set},
        fixed={"subnetpool_id": str},
        given={"prefixlen": int},
    ),
)

ROUTER = Kind(
    name="router",
    label="router",
    service=Service.NETWORK,
    path=("routers",),
    singular="router",
    plural="routers",
    mark=MarkIn.DESCRIPTION,
    indexes=frozenset({"owner"}),
    rank=4,
    fields=fields(
        mutable={**_NAMED, "admin_state_up": bool, "external_gateway_info": dict, "routes": set},
        given={"availability_zone_hints": list},
        computed={**_STANDARD, "status": str},
    ),
    rare=fields(fixed={"distributed": bool, "flavor_id": str}),
)

# An interface is a port, which only these calls on its router make and remove. A router has other ports too: its
# gateway, and if it is distributed, one for SNAT beside each interface.
ADD_INTERFACE, REMOVE_INTERFACE = "add_router_interface", "remove_router_interface"
INTERFACE_OWNERS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)

# Ports have no indexes: a project can hold thousands that are not ours.
PORT = Kind(
    name="port",
    label="port",
    service=Service.NETWORK,
    path=("ports",),
    singular="port",
    plural="ports",
    mark=MarkIn.DESCRIPTION,
    rank=1,
    fields=fields(
        mutable={
            **_NAMED,
            "admin_state_up": bool,
            "port_security_enabled": bool,
            "security_groups": set,
            "allowed_address_pairs": set,
            "fixed_ips": set,
        },
        fixed={"network_id": str, "mac_address": str},
        given={"device_id": str, "device_owner": str, "binding:vnic_type": str},
        computed={**_STANDARD, "status": str, "trunk_details": dict},
    ),
    rare=fields(
        mutable={
            "binding:host_id": str,
            "binding:profile": dict,
            "dns_name": str,
            "extra_dhcp_opts": set,
            "qos_policy_id": str,
        },
        computed={"binding:vif_details": dict, "binding:vif_type": str, "dns_assignment": list},
    ),
)

FLOATING_IP = Kind(
    name="floatingip",
    label="floating IP",
    service=Service.NETWORK,
    path=("floatingips",),
    singular="floatingip",
    plural="floatingips",
    mark=MarkIn.DESCRIPTION,
    later_marks_in_tags=True,  # at each update ML2/OVN deletes the NAT rule, and then adds it again
    natural_key=("floating_network_id", "port_id"),
    indexes=frozenset({"id", "owner", "port_id", "floating_ip_address"}),
    fields=fields(
        mutable={**_DESCRIBED, "port_id": str, "fixed_ip_address": str},
        fixed={"floating_network_id": str, "floating_ip_address": str},
        given={"subnet_id": str},
        computed={**_STANDARD, "status": str},
    ),
    rare=fields(fixed={"dns_name": str, "dns_domain": str}),
)

SECURITY_GROUP = Kind(
    name="security-group",
    label="security group",
    service=Service.NETWORK,
    path=("security-groups",),
    singular="security_group",
    plural="security_groups",
    mark=MarkIn.DESCRIPTION,
    indexes=frozenset({"owner", "name"}),
    rank=2,
    fields=fields(mutable={**_NAMED, "stateful": bool}, computed={**_STANDARD, "security_group_rules": set}),
)

_RULE = {
    "security_group_id": str,
    "direction": str,
    "ethertype": str,
    "protocol": str,
    "port_range_min": int,
    "port_range_max": int,
    "remote_ip_prefix": str,
    "remote_group_id": str,
    "remote_address_group_id": str,
}

SECURITY_GROUP_RULE = Kind(
    name="security-group-rule",
    label="security group rule",
    service=Service.NETWORK,
    path=("security-group-rules",),
    singular="security_group_rule",
    plural="security_group_rules",
    natural_key=tuple(_RULE),
    fields=fields(fixed={**_RULE, "description": str}, computed=_STANDARD),
)
