"""What each provider refuses after the API has accepted it."""

import ipaddress

from tests.fakes.cloud.calls import Refusal

OVN_SUPPORTS = {
    "protocol": (("TCP", "UDP", "SCTP"), "protocol"),
    "lb_algorithm": (("SOURCE_IP_PORT", "SOURCE_IP"), "algorithm"),
    "type": (("TCP", "UDP-CONNECT"), "health monitor type. Supported types: UDP-CONNECT, TCP"),
}


def unsupported(provider, problem, what="option"):
    return Refusal(501, f"Provider '{provider}' does not support a requested {what}: {problem}")


def check(octavia, row, changes=None, *, batch=False):
    lb, fields = row.root(), {**row, **changes} if changes else row
    if lb["provider"] != "ovn":
        if fields.get("lb_algorithm") == "SOURCE_IP_PORT":
            raise unsupported(lb["provider"], "Amphora provider does not support SOURCE_IP_PORT algorithm.")
    elif row.kind in ("l7policy", "l7rule"):
        raise unsupported("ovn", "This provider does not support creating l7policies.", "action")
    elif problem := _ovn_member(octavia, lb, fields, batch) if row.kind == "member" else _ovn_other(fields):
        raise unsupported("ovn", problem)
    elif (persistence := fields.get("session_persistence")) and persistence["type"] != "SOURCE_IP":
        # It means to answer 501, and fails while it writes the message.
        raise Refusal(500, "Provider 'ovn' reports error: 'dict' object has no attribute 'type'")


def _ovn_other(fields):
    for key, (choices, name) in OVN_SUPPORTS.items():
        if key in fields and fields[key] not in choices:
            return f"OVN provider does not support {fields[key]} {name}"
    if fields.get("allowed_cidrs"):
        return "OVN provider does not support allowed_cidrs option"
    return None


def _ovn_member(octavia, lb, fields, batch):
    if fields["monitor_port"] or fields["monitor_address"]:
        if batch:
            return "OVN provider does not support monitor options"
        return "OVN Load Balancer does not support different member monitor address or port."
    vips = [lb["vip_address"], *(vip["ip_address"] for vip in lb.get("additional_vips", ()))]
    if all((":" in vip) != (":" in fields["address"]) for vip in vips):
        return "OVN provider does not support mixing IPv4/IPv6 configuration within the same Load Balancer."
    subnet = octavia.store.tables["subnet"].get(lb["vip_subnet_id"])
    if not fields["subnet_id"] and not (
        subnet and ipaddress.ip_address(fields["address"]) in subnet.private.range
    ):
        return (
            "Subnet is required, or Loadbalancer associated with Pool "
            f"must have a subnet, for Member {'batch update' if batch else 'creation'} "
            "with OVN Provider Driver if it is not the same as LB VIP subnet"
        )
    return None
