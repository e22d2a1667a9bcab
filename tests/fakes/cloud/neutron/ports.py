"""Ports. A port's private part is the floating IPs that point at it, by id."""

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.neutron import networks, trunks

INTERFACE = "network:router_interface"
DETACHED = {"status": "DOWN", **dict.fromkeys(("port_id", "fixed_ip_address", "router_id", "port_details"))}


def create_port(neutron, who, fields):
    network = neutron.find("network", fields["network_id"], who)
    if network["router:external"] and not network["shared"]:
        neutron.find("network", network["id"], who, change="create_port")
    fields.pop("tags", None)  # accepted, and dropped
    fields.setdefault("port_security_enabled", network["port_security_enabled"])
    if fields["device_owner"].startswith("network:"):
        fields["port_security_enabled"] = False
    if "security_groups" not in fields:
        secured = fields["port_security_enabled"]
        fields["security_groups"] = [neutron.default_group(fields["project_id"])["id"]] if secured else []
    if "mac_address" not in fields:
        digits = neutron.store.new_hex()
        fields["mac_address"] = f"fa:16:3e:{digits[:2]}:{digits[2:4]}:{digits[4:6]}"
    elif any(port["mac_address"] == fields["mac_address"] for port in network.below("port")):
        problem = f"The mac address {fields['mac_address']} is in use."
        raise Refusal(
            409, f"Unable to complete operation for network {network['id']}. {problem}", "MacAddressInUse"
        )
    _check_security(neutron, who, fields, fields)
    fields["fixed_ips"] = networks.choose_addresses(network, fields.get("fixed_ips"))
    port = neutron.add("port", {**fields, "status": "DOWN", "revision_number": 1}, network)
    port.private = {}
    networks.take(network, port["fixed_ips"], port)
    neutron.devices[port["device_id"]][port["id"]] = port
    return port


def _check_security(neutron, who, fields, port):
    for id in fields.get("security_groups", ()):
        neutron.find("security_group", id, who)
    for pair in fields.get("allowed_address_pairs", ()):
        pair.setdefault("mac_address", port["mac_address"])
    if len(port["allowed_address_pairs"]) > 10:
        message = "The number of allowed address pair exceeds the maximum 10."
        raise Refusal(400, message, "AllowedAddressPairExhausted")
    if not port["port_security_enabled"] and port["allowed_address_pairs"]:
        message = "Port Security must be enabled in order to have allowed address pairs on a port."
        raise Refusal(409, message, "AddressPairAndPortSecurityRequired")
    if not port["port_security_enabled"] and fields.get("security_groups"):
        message = (
            "Port security must be enabled and port must have an IP address in order to use security groups."
        )
        raise Refusal(400, message, "PortSecurityAndIPRequiredForSecurityGroups")
    if not port["port_security_enabled"] and port["security_groups"]:
        message = (
            "Port has security group associated. Cannot disable port security or "
            "IP address until security group is removed."
        )
        raise Refusal(409, message, "PortSecurityPortHasSecurityGroup")


def update_port(neutron, who, port, fields):
    _check_security(neutron, who, fields, {**port, **fields})
    if "fixed_ips" in fields:
        fields["fixed_ips"] = networks.choose_addresses(port.parent, fields["fixed_ips"], port)
        networks.release(port.parent, port["fixed_ips"])
        networks.take(port.parent, fields["fixed_ips"], port)
    if "device_id" in fields:
        del neutron.devices[port["device_id"]][port["id"]]
        neutron.devices[fields["device_id"]][port["id"]] = port
    neutron.change(port, fields)


def delete_port(neutron, who, port):
    if port["device_owner"] == INTERFACE and port["device_id"] in neutron.store.tables["router"]:
        problem = f"cannot be deleted directly via the port API: has device owner {INTERFACE}."
        raise Refusal(409, f"Port {port['id']} {problem}", "ServicePortInUse")
    trunks.refuse_if_trunked(neutron, port)
    remove_port(neutron, port)


def remove_port(neutron, port):
    if not neutron.store.holds(port):
        return
    for floating in list(port.private.values()):
        detach(neutron, floating)
    networks.release(port.parent, port["fixed_ips"])
    del neutron.devices[port["device_id"]][port["id"]]
    neutron.store.remove(port)


def detach(neutron, floating):
    if floating["port_id"]:
        del neutron.store.tables["port"][floating["port_id"]].private[floating["id"]]
        neutron.change(floating, DETACHED)
