"""Networks, subnets and their addresses. Subnets and ports are the children of their network."""

import ipaddress

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.neutron.schema import invalid_input


class Addresses:
    """Which addresses of one subnet are taken, and by which port, router or floating IP."""

    def __init__(self, subnet):
        self.subnet = subnet
        self.range = ipaddress.ip_network(subnet["cidr"])
        self.holders = {}
        self.last = 0

    def __contains__(self, address):
        return ipaddress.ip_address(address) in self.range

    def free(self, besides=()):
        """The next free address. It goes round, so a resource that is made again gets another one."""
        kind = type(self.range.network_address)
        pools = [
            (int(kind(pool["start"])), int(kind(pool["end"]))) for pool in self.subnet["allocation_pools"]
        ]
        for floor in (self.last + 1, 0):
            for start, end in pools:
                for number in range(max(start, floor), end + 1):
                    address = str(kind(number))
                    if address not in self.holders and address not in besides:
                        self.last = number
                        return address
        return None


def choose_addresses(network, wanted, holder=None):
    """The `fixed_ips` that meet `wanted`. Nothing is taken until `take`."""
    subnets, chosen = network.below("subnet"), []
    if wanted is None:
        for version in (4, 6):
            family = [subnet for subnet in subnets if subnet["ip_version"] == version]
            chosen += [_any_address(network, family, ())] if family else []
        return chosen
    for entry in wanted:
        address, subnet_id = entry.get("ip_address"), entry.get("subnet_id")
        fitting = [
            s for s in subnets if (s["id"] == subnet_id if subnet_id else address and address in s.private)
        ]
        if not fitting and subnet_id:
            raise invalid_input(
                f"Failed to create port on network {network['id']}, because "
                f"fixed_ips included invalid subnet {subnet_id}"
            )
        if not fitting:
            problem = "is not a valid IP for any of the subnets on the specified network."
            raise Refusal(400, f"IP address {address} {problem}", "InvalidIpForNetwork")
        subnet = fitting[0]
        if address is None:
            chosen.append(_any_address(network, fitting, [each["ip_address"] for each in chosen]))
            continue
        if address not in subnet.private:
            problem = "is not a valid IP for the specified subnet."
            raise Refusal(400, f"IP address {address} {problem}", "InvalidIpForSubnet")
        if subnet.private.holders.get(address, holder) is not holder:
            message = f"IP address {address} already allocated in subnet {subnet['id']}"
            raise Refusal(409, message, "IpAddressAlreadyAllocated")
        chosen.append({"subnet_id": subnet["id"], "ip_address": address})
    return chosen


def _any_address(network, subnets, besides):
    for subnet in subnets:
        if address := subnet.private.free(besides):
            return {"subnet_id": subnet["id"], "ip_address": address}
    raise Refusal(
        409, f"No more IP addresses available on network {network['id']}.", "IpAddressGenerationFailure"
    )


def take(network, fixed_ips, holder):
    for entry in fixed_ips:
        network.children[entry["subnet_id"]].private.holders[entry["ip_address"]] = holder


def release(network, fixed_ips):
    for entry in fixed_ips:
        del network.children[entry["subnet_id"]].private.holders[entry["ip_address"]]


def create_network(neutron, who, fields):
    neutron.default_group(fields["project_id"])
    fields |= {"status": "ACTIVE", "subnets": [], "availability_zones": [], "revision_number": 1}
    fields |= {
        "ipv4_address_scope": None,
        "ipv6_address_scope": None,
        "qinq": False,
        "vlan_transparent": False,
    }
    if fields["router:external"]:
        fields["is_default"] = False
    return neutron.add("network", fields)


def delete_network(neutron, who, network):
    if network.below("port") or any(subnet.private.holders for subnet in network.below("subnet")):
        ports = ", ".join(port["id"] for port in network.below("port"))
        problem = f"There are one or more ports still in use on the network, id for these ports is: {ports}."
        raise Refusal(
            409, f"Unable to complete operation on network {network['id']}. {problem}", "NetworkInUse"
        )
    neutron.store.remove(network)


def create_subnet(neutron, who, fields):
    network = neutron.find("network", fields["network_id"], who, change="create_subnet")
    if "cidr" not in fields:
        message = "Bad subnets request: a subnetpool must be specified in the absence of a cidr."
        raise Refusal(400, message, "BadRequest")
    block = ipaddress.ip_network(fields["cidr"])
    if block.version != fields["ip_version"]:
        raise invalid_input(f"cidr '{block}' does not match the ip_version '{fields['ip_version']}'")
    if block.is_loopback and fields["enable_dhcp"]:
        raise invalid_input("Loopback IP subnet is not supported if enable_dhcp is True")
    for other in network.below("subnet"):
        if other["ip_version"] == block.version and other.private.range.overlaps(block):
            where = f"cidr: {block} for network: {network['id']}"
            raise invalid_input(f"Requested subnet with {where} overlaps with another subnet")
    gateway = fields.setdefault("gateway_ip", str(block[1 if block.version == 4 else 0]))
    gateway = gateway and ipaddress.ip_address(gateway)
    if "allocation_pools" not in fields:
        first, last = block[1], block[-2 if block.version == 4 else -1]
        spans = (
            [(first, gateway - 1), (gateway + 1, last)] if gateway and gateway in block else [(first, last)]
        )
        fields["allocation_pools"] = [
            {"start": str(start), "end": str(end)} for start, end in spans if start <= end
        ]
    for pool in fields["allocation_pools"]:
        start, end, span = *map(ipaddress.ip_address, pool.values()), "-".join(pool.values())
        if start not in block or end not in block:
            message = f"The allocation pool {span} spans beyond the subnet cidr {block}."
            raise Refusal(400, message, "OutOfBoundsAllocationPool")
        if gateway and start <= gateway <= end:
            message = f"Gateway ip {gateway} conflicts with allocation pool {span}."
            raise Refusal(409, message, "GatewayConflictWithAllocationPools")
    subnet = neutron.add("subnet", {**fields, "router:external": network["router:external"]}, network)
    subnet.private = Addresses(subnet)
    neutron.change(network, {"subnets": [*network["subnets"], subnet["id"]]})
    return subnet


def delete_subnet(neutron, who, subnet):
    if subnet.private.holders:
        problem = "One or more ports have an IP allocation from this subnet."
        raise Refusal(409, f"Unable to complete operation on subnet {subnet['id']}: {problem}", "SubnetInUse")
    neutron.store.remove(subnet)
    neutron.change(subnet.parent, {"subnets": [id for id in subnet.parent["subnets"] if id != subnet["id"]]})
