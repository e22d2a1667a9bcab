"""Which attributes Neutron accepts for each kind, and how it refuses the rest."""

import ipaddress
import re

from tests.fakes.cloud.calls import Refusal

REQUIRED, UNSET = object(), object()
UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def bad_request(message):
    return Refusal(400, message, "HTTPBadRequest")


def invalid_input(message):
    return Refusal(400, f"Invalid input for operation: {message}.", "InvalidInput")


def text(value):
    if not isinstance(value, str):
        raise ValueError(f"'{value}' is not a valid string")
    if len(value) > 255:
        raise ValueError(f"'{value}' exceeds maximum length of 255")
    return value


def boolean(value):
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"'{value}' cannot be converted to boolean")
    return str(value).lower() in ("true", "1")


def integer(value):
    if not str(value).isdecimal():
        raise ValueError(f"'{value}' is not an integer")
    return int(value)


def uuid(value):
    if not isinstance(value, str) or not UUID.fullmatch(value):
        raise ValueError(f"'{value}' is not a valid UUID")
    return value


def address(value):
    try:
        return str(ipaddress.ip_address(str(value)))
    except ValueError:
        raise ValueError(f"'{value}' is not a valid IP address") from None


def cidr(value):
    try:
        return str(ipaddress.ip_network(str(value), strict=False))
    except ValueError:
        raise ValueError(f"'{value}' is not a valid IP subnet") from None


def anything(value):
    return value


def optional(check):
    return lambda value: None if value is None else check(value)


def one_of(*choices):
    def check(value):
        if value not in choices:
            raise ValueError(f"{value} is not in valid_values")
        return value

    return check


def list_of(check):
    def each(values):
        if not isinstance(values, list | None):
            raise ValueError(f"'{values}' is not a list")
        checked = [check(value) for value in values or ()]
        if len({repr(value) for value in checked}) < len(checked):
            raise ValueError(f"Duplicate items in the list: '{values}'")
        return checked

    return each


def record(required=(), **checks):
    def check(value):
        if not isinstance(value, dict) or not set(required) <= value.keys() <= checks.keys():
            raise ValueError(f"Invalid data format: '{value}'")
        return {key: check(value[key]) for key, check in checks.items() if key in value}

    return check


def address_or_cidr(value):
    return value if "/" in str(value) and cidr(value) else address(value)


routes = list_of(record(("destination", "nexthop"), destination=cidr, nexthop=address))
fixed_ips = list_of(record(subnet_id=uuid, ip_address=address))
gateway = record(network_id=uuid, enable_snat=boolean, external_fixed_ips=fixed_ips, qos_policy_id=anything)
pairs = list_of(record(("ip_address",), ip_address=address_or_cidr, mac_address=text))

# attribute: (check, default, where it is accepted: P for POST, U for PUT, A if only from an admin)
COMMON = {"description": (text, "", "PU"), "project_id": (text, UNSET, "P"), "tenant_id": (text, UNSET, "P")}
NAMED = {**COMMON, "name": (text, "", "PU")}
SCHEMAS = {
    "network": {
        **NAMED,
        "admin_state_up": (boolean, True, "PU"),
        "shared": (boolean, False, "PUA"),
        "router:external": (boolean, False, "PUA"),
        "mtu": (integer, 1450, "PU"),
        "port_security_enabled": (boolean, True, "PU"),
        "availability_zone_hints": (list_of(text), [], "P"),
    },
    "subnet": {
        **NAMED,
        "network_id": (uuid, REQUIRED, "P"),
        "ip_version": (lambda value: one_of(4, 6)(integer(value)), REQUIRED, "P"),
        "cidr": (cidr, UNSET, "P"),
        "gateway_ip": (optional(address), UNSET, "PU"),
        "allocation_pools": (list_of(record(("start", "end"), start=address, end=address)), UNSET, "PU"),
        "dns_nameservers": (list_of(address), [], "PU"),
        "host_routes": (routes, [], "PU"),
        "enable_dhcp": (boolean, True, "PU"),
        "ipv6_ra_mode": (optional(text), None, "P"),
        "ipv6_address_mode": (optional(text), None, "P"),
        "subnetpool_id": (optional(uuid), None, "P"),
        "service_types": (list_of(text), [], "PU"),
    },
    "port": {
        **NAMED,
        "network_id": (uuid, REQUIRED, "P"),
        "admin_state_up": (boolean, True, "PU"),
        "mac_address": (text, UNSET, "P"),
        "fixed_ips": (fixed_ips, UNSET, "PU"),
        "device_id": (text, "", "PU"),
        "device_owner": (text, "", "PU"),
        "security_groups": (list_of(uuid), UNSET, "PU"),
        "port_security_enabled": (boolean, UNSET, "PU"),
        "allowed_address_pairs": (pairs, [], "PU"),
        "extra_dhcp_opts": (list_of(anything), [], "PU"),
        "binding:vnic_type": (text, "normal", "PU"),
        "binding:host_id": (optional(text), UNSET, "PUA"),
        "binding:profile": (anything, UNSET, "PUA"),
        "tags": (anything, UNSET, "P"),
    },
    "trunk": {
        **NAMED,
        "port_id": (uuid, REQUIRED, "P"),
        "admin_state_up": (boolean, True, "PU"),
        "sub_ports": (list_of(anything), [], "P"),
    },
    "router": {
        **NAMED,
        "admin_state_up": (boolean, True, "PU"),
        "external_gateway_info": (optional(gateway), None, "PU"),
        "routes": (routes, UNSET, "U"),
        "availability_zone_hints": (list_of(text), [], "P"),
        "flavor_id": (optional(uuid), None, "P"),
        "distributed": (boolean, UNSET, "PUA"),
        "ha": (boolean, UNSET, "PUA"),
    },
    "floatingip": {
        **COMMON,
        "floating_network_id": (uuid, REQUIRED, "P"),
        "subnet_id": (optional(uuid), None, "P"),
        "floating_ip_address": (optional(address), None, "PA"),
        "port_id": (optional(uuid), None, "PU"),
        "fixed_ip_address": (optional(address), None, "PU"),
    },
    "security_group": {**NAMED, "stateful": (boolean, True, "PU")},
    "security_group_rule": {
        **COMMON,
        "security_group_id": (text, REQUIRED, "P"),
        "direction": (one_of("ingress", "egress"), REQUIRED, "P"),
        "ethertype": (lambda value: one_of("IPv4", "IPv6")("IPv" + str(value)[3:]), "IPv4", "P"),
        "protocol": (optional(lambda value: str(value).lower()), None, "P"),
        "port_range_min": (optional(integer), None, "P"),
        "port_range_max": (optional(integer), None, "P"),
        "remote_ip_prefix": (
            optional(lambda value: cidr(value) and (value if "/" in value else cidr(value))),
            None,
            "P",
        ),
        "remote_group_id": (optional(text), None, "P"),
        "remote_address_group_id": (optional(text), None, "P"),
    },
}
READ_ONLY = ("id", "status", "tags", "created_at", "updated_at", "revision_number")


def check(kind, body, who, *, creating):
    """The attributes of `body`, converted, and when `creating` with their defaults."""
    if not isinstance(body, dict):
        raise bad_request("Body contains invalid data")
    schema, verb = SCHEMAS[kind], "create" if creating else "update"
    known = READ_ONLY if kind != "security_group_rule" else ("id", "created_at", "updated_at")
    if unknown := [key for key in body if key not in schema and key not in known]:
        raise bad_request(f"Unrecognized attribute(s) '{', '.join(unknown)}'")
    fields = {}
    for key, value in body.items():
        convert, default, where = schema.get(key, (None, None, ""))
        if creating and "P" not in where:
            raise bad_request(f"Attribute '{key}' not allowed in POST")
        if not creating and "U" not in where:
            raise bad_request(f"Cannot update read-only attribute {key}")
        try:
            fields[key] = convert(value)
        except ValueError as error:
            raise bad_request(f"Invalid input for {key}. Reason: {error}.") from None
        if "A" in where and fields[key] != default and not who.admin:
            raise not_authorized(f"(rule:{verb}_{kind} and rule:{verb}_{kind}:{key})")
    if not creating:
        return fields
    for key, (_, default, _) in schema.items():
        if key not in fields and default is REQUIRED:
            raise bad_request(f"Failed to parse request. Required attribute '{key}' not specified")
        if key not in fields and default is not UNSET:
            fields[key] = [] if default == [] else default
    project_id = fields.get("project_id", fields.get("tenant_id", who.project_id))
    if project_id != who.project_id and not who.admin:
        other = "Specifying 'project_id' or 'tenant_id' other than the authenticated project"
        raise bad_request(f"{other} in request requires admin or service role")
    return {**fields, "project_id": project_id, "tenant_id": project_id}


def not_authorized(rule):
    return Refusal(403, f"{rule} is disallowed by policy", "PolicyNotAuthorized")
