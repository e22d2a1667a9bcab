"""The kinds of Neutron. It takes no tags in a create, so the mark ends the description."""

from moorage.model import networking
from moorage.model.apis import NEUTRON
from moorage.model.kind import Key, Kind, ListVerbs, MarkIn, Row, Verb, fields
from moorage.model.refs import Fields

_DESCRIBED = {"description": str, "tags": set}
_NAMED = {"name": str, **_DESCRIBED}
_STANDARD = {"project_id": str, "revision_number": int, "created_at": str}

# An interface is a port, which only these calls on its router make and remove.
ADD_INTERFACE, REMOVE_INTERFACE = "add_router_interface", "remove_router_interface"
INTERFACE_OWNERS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)


def is_interface(port: Row) -> bool:
    """Says whether a port is a router's interface, and not its gateway or a distributed router's port for SNAT."""
    return port.get("device_owner") in INTERFACE_OWNERS


def server_of(port: Row) -> str:
    """Returns the id of the server that Nova has bound this port to, or an empty string."""
    return str(port.get("device_id") or "") if (port.get("device_owner") or "").startswith("compute:") else ""


def _is_the_interface(request: Fields, port: Row) -> bool:
    subnets = [each["subnet_id"] for each in port["fixed_ips"]]
    return is_interface(port) and (
        port["id"] == request.get("port_id") or request.get("subnet_id") in subnets
    )


def _addresses(port: Fields) -> set[str]:
    given = (each.get("ip_address") for each in port.get("fixed_ips", ()))
    return {networking.address(address) for address in given if address}


def _has_addresses(wanted: Fields, port: Row) -> bool:
    return _addresses(wanted) <= _addresses(port)


def _is_the_rule(wanted: Fields, rule: Row) -> bool:
    return networking.rule_content(wanted) == networking.rule_content(rule)


NETWORK = Kind(
    name="network",
    label="network",
    api=NEUTRON,
    path=("networks",),
    singular="network",
    plural="networks",
    mark=MarkIn.DESCRIPTION,
    indexes=frozenset({"owner"}),
    in_use_if="subnets",
    rank=6,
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
    api=NEUTRON,
    path=("subnets",),
    singular="subnet",
    plural="subnets",
    mark=MarkIn.DESCRIPTION,
    natural_key=Key(("network_id", "cidr")),
    indexes=frozenset({"owner"}),
    rank=4,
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

FLOATING_IP = Kind(
    name="floatingip",
    label="floating IP",
    api=NEUTRON,
    path=("floatingips",),
    singular="floatingip",
    plural="floatingips",
    name_field="floating_ip_address",
    mark=MarkIn.DESCRIPTION,
    later_marks_in_tags=True,  # at each update ML2/OVN deletes the NAT rule, and then adds it again
    natural_key=Key(("floating_network_id", "port_id"), optional=("fixed_ip_address",)),
    alternative_keys=(Key(("floating_network_id", "floating_ip_address"), optional=("fixed_ip_address",)),),
    in_use_if="port_id",
    indexes=frozenset({"id", "owner", "port_id", "floating_ip_address"}),
    fields=fields(
        mutable={**_DESCRIBED, "port_id": str, "fixed_ip_address": str},
        fixed={"floating_network_id": str, "floating_ip_address": str},
        given={"subnet_id": str},
        computed={**_STANDARD, "status": str},
    ),
    rare=fields(fixed={"dns_name": str, "dns_domain": str}),
)

PORT = Kind(
    name="port",
    label="port",
    api=NEUTRON,
    path=("ports",),
    singular="port",
    plural="ports",
    mark=MarkIn.DESCRIPTION,
    alternative_keys=(
        Key(("network_id",), applies=lambda body: bool(_addresses(body)), matches=_has_addresses),
        Key(("network_id", "mac_address")),
    ),
    numerous=True,
    in_use_if="device_id",
    rank=2,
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

TRUNK = Kind(
    name="trunk",
    label="trunk",
    api=NEUTRON,
    path=("trunks",),
    singular="trunk",
    plural="trunks",
    extension="trunk",
    verbs={"add_subports": Verb(), "remove_subports": Verb(removes=True)},
    mark=MarkIn.DESCRIPTION,
    natural_key=Key(("port_id",)),
    indexes=frozenset({"owner"}),
    rank=1,
    fields=fields(
        mutable={**_NAMED, "admin_state_up": bool},
        fixed={"port_id": str},
        given={"sub_ports": set},
        computed={**_STANDARD, "status": str},
    ),
    rare=fields(computed={"updated_at": str}),
)

ROUTER = Kind(
    name="router",
    label="router",
    api=NEUTRON,
    path=("routers",),
    singular="router",
    plural="routers",
    mark=MarkIn.DESCRIPTION,
    indexes=frozenset({"owner"}),
    verbs={
        ADD_INTERFACE: Verb(creates=PORT, key=Key(("device_id",), matches=_is_the_interface)),
        REMOVE_INTERFACE: Verb(removes=True),
    },
    list_verbs={"routes": ListVerbs("extraroute-atomic", "add_extraroutes", "remove_extraroutes")},
    rank=5,
    fields=fields(
        mutable={**_NAMED, "admin_state_up": bool, "external_gateway_info": dict, "routes": set},
        given={"availability_zone_hints": list},
        computed={**_STANDARD, "status": str},
    ),
    rare=fields(fixed={"distributed": bool, "flavor_id": str}),
)

SECURITY_GROUP = Kind(
    name="security-group",
    label="security group",
    api=NEUTRON,
    path=("security-groups",),
    singular="security_group",
    plural="security_groups",
    mark=MarkIn.DESCRIPTION,
    indexes=frozenset({"owner", "name"}),
    always_present=("default", "security-group"),
    rank=3,
    fields=fields(mutable={**_NAMED, "stateful": bool}, computed={**_STANDARD, "security_group_rules": set}),
)

SECURITY_GROUP_RULE = Kind(
    name="security-group-rule",
    label="security group rule",
    api=NEUTRON,
    path=("security-group-rules",),
    singular="security_group_rule",
    plural="security_group_rules",
    natural_key=Key(("security_group_id",), matches=_is_the_rule),
    fields=fields(
        fixed={
            "security_group_id": str,
            "direction": str,
            "ethertype": str,
            "protocol": str,
            "port_range_min": int,
            "port_range_max": int,
            "remote_ip_prefix": str,
            "remote_group_id": str,
            "remote_address_group_id": str,
            "description": str,
        },
        computed=_STANDARD,
    ),
)
