"""Security groups. Their rules are their children, and are also shown inside them."""

import ipaddress

from tests.fakes.cloud.calls import Refusal

PROTOCOLS = {
    "icmp": "1",
    "tcp": "6",
    "udp": "17",
    "dccp": "33",
    "ipv6-icmp": "58",
    "icmpv6": "58",
    "sctp": "132",
}
PROTOCOLS |= {"igmp": "2", "ipip": "4", "gre": "47", "esp": "50", "ah": "51", "ospf": "89", "vrrp": "112"}
WITH_PORTS, ICMP = ("6", "17", "33", "132", "136"), ("1", "58")


def create_security_group(neutron, who, fields):
    if fields["name"].lower() == "default":
        raise Refusal(409, "Default security group already exists.", "SecurityGroupDefaultAlreadyExists")
    neutron.default_group(fields["project_id"])
    return add_group(neutron, fields)


def add_group(neutron, fields):
    group = neutron.add("security_group", {**fields, "shared": False, "security_group_rules": []})
    admin, own = neutron.admin(group["project_id"]), {"security_group_id": group["id"]}
    rules = [{"direction": "egress"}]
    if group["name"] == "default":
        rules.append({"direction": "ingress", "remote_group_id": group["id"]})
    for rule in rules:
        for ethertype in ("IPv4", "IPv6"):
            body = {**own, **rule, "ethertype": ethertype}
            neutron.create("security_group_rule", admin, body, quota=False)["description"] = None
    _show_rules(neutron, group)
    group["revision_number"] = 1
    return group


def delete_security_group(neutron, who, group):
    store = neutron.store
    if any(group["id"] in port["security_groups"] for port in store.tables["port"].values()):
        raise Refusal(409, f"Security Group {group['id']} in use.", "SecurityGroupInUse")
    if group["name"] == "default" and not who.admin:
        message = "Insufficient rights for removing default security group."
        raise Refusal(409, message, "SecurityGroupCannotRemoveDefault")
    for rule in list(store.tables["security_group_rule"].values()):
        if rule["remote_group_id"] == group["id"]:
            delete_security_group_rule(neutron, who, rule)
    store.remove(group)


def _key(rule):
    prefix = None if rule["remote_ip_prefix"] in ("0.0.0.0/0", "::/0") else rule["remote_ip_prefix"]
    rest = ("direction", "ethertype", "port_range_min", "port_range_max", "remote_group_id")
    return (PROTOCOLS.get(rule["protocol"], rule["protocol"]), prefix, *(rule[key] for key in rest))


def check_batch(rules):
    if len({rule["security_group_id"] for rule in rules}) > 1:
        message = "Only allowed to update rules for one security profile at a time"
        raise Refusal(400, message, "SecurityGroupNotSingleGroupRules")
    if len({_key(rule) for rule in rules}) < len(rules):
        raise Refusal(409, "Duplicate Security Group Rule in POST.", "DuplicateSecurityGroupRuleInPost")


def _check_ports(rule):
    protocol, low, high = rule["protocol"], rule["port_range_min"], rule["port_range_max"]
    number = PROTOCOLS.get(protocol, protocol)
    if number is not None and not (number.isdecimal() and int(number) < 256):
        message = f"Security group rule protocol {protocol} not supported."
        raise Refusal(400, message, "SecurityGroupRuleInvalidProtocol")
    if low is None and high is None:
        return
    if number is None:
        message = "Must also specify protocol if port range is given."
        raise Refusal(400, message, "SecurityGroupProtocolRequiredWithPorts")
    if number in WITH_PORTS:
        for port in (low, high):
            if port is not None and not 0 < port < 65536:
                raise Refusal(400, f"Invalid value for port {port}", "SecurityGroupInvalidPortValue")
        if low is None or high is None or low > high:
            message = "For TCP/UDP protocols, port_range_min must be <= port_range_max"
            raise Refusal(400, message, "SecurityGroupInvalidPortRange")
        if (low, high) == (1, 65535):
            rule["port_range_min"] = rule["port_range_max"] = None
    elif number not in ICMP:
        message = f"Port cannot be specified for protocol {protocol}."
        raise Refusal(400, message, "SecurityGroupInvalidProtocolForPort")


def create_security_group_rule(neutron, who, fields):
    _check_ports(fields)
    prefix = fields["remote_ip_prefix"] and ipaddress.ip_network(fields["remote_ip_prefix"], strict=False)
    if prefix and fields["remote_group_id"]:
        message = (
            "Only one of remote_ip_prefix or remote_group_id or remote_address_group_id may be provided."
        )
        raise Refusal(400, message, "SecurityGroupMultipleRemoteEntites")
    if prefix and fields["ethertype"] != f"IPv{prefix.version}":
        message = f"Conflicting value ethertype {fields['ethertype']} for CIDR {fields['remote_ip_prefix']}"
        raise Refusal(400, message, "SecurityGroupRuleParameterConflict")
    if fields["remote_group_id"]:
        neutron.find("security_group", fields["remote_group_id"], who)
    group, key = neutron.find("security_group", fields["security_group_id"], who), _key(fields)
    for other in group.below("security_group_rule"):
        if other.private == key:
            message = f"Security group rule already exists. Rule id is {other['id']}."
            raise Refusal(409, message, "SecurityGroupRuleExists")
    fields |= {"normalized_cidr": prefix and str(prefix), "belongs_to_default_sg": group["name"] == "default"}
    rule = neutron.add("security_group_rule", fields, group)
    rule.private = key
    del rule["tags"]

    _show_rules(neutron, group)
    return rule


def delete_security_group_rule(neutron, who, rule):
    neutron.store.remove(rule)
    _show_rules(neutron, rule.parent)


def _show_rules(neutron, group):
    rules = group.below("security_group_rule")
    shown = [
        {**rule, "tags": [], "standard_attr_id": rule.serial, "belongs_to_default_sg": None} for rule in rules
    ]
    neutron.change(group, {"security_group_rules": shown})
