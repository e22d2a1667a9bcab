"""What a load balancer has in Neutron: its VIP port, and with amphora a second port and a security group."""

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.neutron import ports
from tests.fakes.cloud.octavia.schema import failure


def lookup(octavia, who, kind, id):
    """Read from Neutron with the caller's own token, as Octavia does."""
    neutron = octavia.cloud.neutron
    try:
        row = neutron.find(kind, id, who)
        if neutron.readable(row, who):
            return row
    except Refusal:
        pass
    raise Refusal(400, f"{kind.replace('_', ' ').title()} {id} not found.")


def resolve(octavia, who, lb):
    """Fill in the network, the subnet and, for a port of the caller's, the address."""
    if lb["vip_port_id"] and not octavia.profile.vip_port_id:
        raise failure("use of vip_port_id is disallowed by this deployment's configuration.")
    if lb["vip_port_id"]:
        _from_port(lb, lookup(octavia, who, "port", lb["vip_port_id"]))
    elif lb["vip_network_id"]:
        _from_network(lb, lookup(octavia, who, "network", lb["vip_network_id"]))
    elif lb["vip_subnet_id"]:
        lb["vip_network_id"] = lookup(octavia, who, "subnet", lb["vip_subnet_id"])["network_id"]
    else:
        raise failure("VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id.")
    subnet_ids = [lb["vip_subnet_id"], *(vip["subnet_id"] for vip in lb.get("additional_vips", ()))]
    if len(set(subnet_ids)) < len(subnet_ids):
        raise failure("Duplicate VIP subnet(s) specified. Only one IP can be bound per subnet.")
    if any(lookup(octavia, who, "subnet", id)["network_id"] != lb["vip_network_id"] for id in subnet_ids[1:]):
        raise failure("All VIP subnets must belong to the same network.")
    for id in lb.get("vip_sg_ids", ()):
        lookup(octavia, who, "security_group", id)


def _from_port(lb, port):
    if port["device_id"]:
        raise failure(f"Port {port['id']} is already used by device {port['device_id']} ")
    entries = port["fixed_ips"]
    if lb["vip_subnet_id"]:
        entries = [entry for entry in entries if entry["subnet_id"] == lb["vip_subnet_id"]][:1]
        problem = "No VIP address found on the specified VIP port within the specified subnet."
    elif lb["vip_address"]:
        entries = [entry for entry in entries if entry["ip_address"] == lb["vip_address"]]
        problem = "Specified VIP address not found on the specified VIP port."
    else:
        problem = "VIP port's subnet could not be determined. Please specify either a VIP subnet or address."
    if len(entries) != 1:
        raise failure(problem)
    lb.update(
        vip_network_id=port["network_id"],
        vip_subnet_id=entries[0]["subnet_id"],
        vip_address=entries[0]["ip_address"],
    )


def _from_network(lb, network):
    subnets = sorted(network.below("subnet"), key=lambda subnet: subnet["ip_version"])
    if lb["vip_subnet_id"]:
        if lb["vip_subnet_id"] not in network["subnets"]:
            raise Refusal(400, f"Subnet {lb['vip_subnet_id']} not found.")
        return
    if lb["vip_address"]:
        subnets = [subnet for subnet in subnets if lb["vip_address"] in subnet.private]
    if not subnets:
        purpose = " for VIP address specified" if lb["vip_address"] else ""
        raise failure(f"Supplied network does not contain a subnet{purpose}.")
    lb["vip_subnet_id"] = subnets[0]["id"]


def allocate(octavia, lb):
    """Make the VIP port unless the caller brought one. No later refusal takes it back."""
    ovn, extra = lb["provider"] == "ovn", lb.get("additional_vips", ())
    lb.private = {"ports": [], "group": None}
    if lb["vip_port_id"]:
        port = octavia.store.tables["port"][lb["vip_port_id"]]
    else:
        first = {"subnet_id": lb["vip_subnet_id"], "ip_address": lb["vip_address"]}
        port = _make_port(
            octavia, lb, "ovn-lb-vip-" if ovn else "octavia-lb-", first, *(() if ovn else extra)
        )
        lb.update(vip_port_id=port["id"], vip_address=port["fixed_ips"][0]["ip_address"])

    def additional(number, vip):
        """OVN gives each further address a port of its own."""
        holder = _make_port(octavia, lb, f"ovn-lb-vip-additional-{number}-", vip) if ovn else port
        addresses = {entry["subnet_id"]: entry["ip_address"] for entry in holder["fixed_ips"]}
        address = addresses.get(vip["subnet_id"])
        return {"subnet_id": vip["subnet_id"], "ip_address": address, "port_id": holder["id"]}

    if extra:
        lb["additional_vips"] = [additional(number, vip) for number, vip in enumerate(extra, 1)]


def _make_port(octavia, lb, prefix, *wanted):
    neutron, ovn = octavia.cloud.neutron, lb["provider"] == "ovn"
    body = {
        "name": prefix + lb["id"],
        "network_id": lb["vip_network_id"],
        "fixed_ips": [
            {key: vip[key] for key in ("subnet_id", "ip_address") if vip.get(key)} for vip in wanted
        ],
        "admin_state_up": ovn,
        "device_id": f"lb-{lb['id']}",
        "device_owner": "ovn-lb:vip" if ovn else "Octavia",
    }
    try:
        port = neutron.create("port", neutron.admin(lb["project_id"]), body)
    except Refusal as refusal:
        if refusal.status == 409:
            raise Refusal(409, f"The VIP IP address is already in use: {refusal.message}") from None
        raise
    lb.private["ports"].append(port)
    return port


def plug(octavia, lb):
    """The worker's part of a create. It says whether it worked."""
    neutron, vip = octavia.cloud.neutron, octavia.store.tables["port"].get(lb["vip_port_id"])
    if vip is None or lb["provider"] == "ovn":
        return vip is not None
    owner = octavia.project_id
    fields = {
        "name": f"lb-{lb['id']}",
        "description": "",
        "stateful": True,
        "project_id": owner,
        "tenant_id": owner,
    }
    group = lb.private["group"] = neutron.add(
        "security_group", {**fields, "shared": False, "security_group_rules": []}
    )
    neutron.change(vip, {"security_groups": [*lb.get("vip_sg_ids", ()), group["id"]]})
    body = {
        "name": f"octavia-lb-vrrp-{octavia.store.new_id()}",
        "network_id": lb["vip_network_id"],
        "fixed_ips": [{"subnet_id": lb["vip_subnet_id"]}],
        "device_id": octavia.store.new_id(),
        "device_owner": "Octavia",
        "security_groups": [group["id"]],
        "allowed_address_pairs": [{"ip_address": lb["vip_address"]}],
    }
    try:
        lb.private["ports"].append(neutron.create("port", neutron.admin(owner), body, quota=False))
    except Refusal:
        return False
    return True


def unplug(octavia, lb):
    neutron, group = octavia.cloud.neutron, lb.private["group"]
    for port in lb.private["ports"]:
        ports.remove_port(neutron, port)
    if group is not None:
        if vip := octavia.store.tables["port"].get(lb["vip_port_id"]):
            neutron.change(
                vip, {"security_groups": [id for id in vip["security_groups"] if id != group["id"]]}
            )
        octavia.store.remove(group)
    lb.private = {"ports": [], "group": None}
