"""Whether an amphora can reach the Pods, for pools that have them as members."""

import ipaddress
from collections.abc import Sequence
from typing import Any

from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.shared.doctor import networks
from moorage.frontends.shared.doctor.report import Finding, Findings, ok, problem, warning
from moorage.model.apis import NEUTRON
from moorage.support.config import CloudConfig

Row = dict[str, Any]
Range = ipaddress.IPv4Network | ipaddress.IPv6Network

_CHECK = "pods"


async def check(cloud: Cloud, config: CloudConfig, ranges: Sequence[Range]) -> Findings:
    """Yields a finding for each of the Pods' ranges, and for whatever else keeps requests from them."""
    conf = config.load_balancer
    if not ranges:
        if config.moorage.members == "pods":
            yield warning(_CHECK, "members = pods, and the way to the Pods is not checked", "Give --pods.")
        return
    if conf.lb_provider == "ovn":
        yield problem(_CHECK, "the provider ovn cannot have Pods as members", "Use amphora, or node ports.")
        return
    subnet = await networks.find(cloud, "subnet", conf.subnet_id) if conf.subnet_id else None
    if not subnet:
        yield warning(_CHECK, "it is not known where load balancers are", "Set subnet-id in [LoadBalancer].")
        return
    # An amphora sends to a Pod through the gateway of its virtual IP, unless a subnet says otherwise.
    subnets = await cloud.list(NEUTRON, ("subnets",), "subnets", {"network_id": subnet["network_id"]})
    routers, _ = await networks.routers_on(cloud, subnet)
    routes = [route for each in routers for route in each.get("routes") or ()]
    routes += [route for each in subnets for route in each.get("host_routes") or ()]
    for pods in ranges:
        yield await _way_to(
            cloud, pods, subnets, [each for each in routes if _overlaps(pods, each["destination"])]
        )
    if not (conf.manage_security_groups or config.moorage.open_pod_ports):
        remedy = f"Set open-pod-ports in [Moorage], or open them to {subnet['cidr']} yourself."
        yield warning(_CHECK, "Moorage opens no Pod's port in the Nodes' security groups", remedy)


async def _way_to(cloud: Cloud, pods: Range, subnets: Sequence[Row], routes: Sequence[Row]) -> Finding:
    if own := next((each for each in subnets if _overlaps(pods, each["cidr"])), None):
        return ok(_CHECK, f"the Pods in {pods} are on the subnet {own['id']}")
    if not routes:
        remedy = "With an overlay, keep node ports; otherwise use the route controller. BGP routes do not show here."
        return problem(_CHECK, f"no route leads from the load balancers' subnet into {pods}", remedy)
    hops = [f"ip_address={each}" for each in dict.fromkeys(route["nexthop"] for route in routes)]
    for port in await cloud.list(NEUTRON, ("ports",), "ports", {"fixed_ips": hops}):
        addresses = {each["ip_address"] for each in port["fixed_ips"]}
        pairs = [each["ip_address"] for each in port.get("allowed_address_pairs") or ()]
        is_node = port.get("port_security_enabled", True) and not port["device_owner"].startswith("network:")
        for route in (each for each in routes if is_node and each["nexthop"] in addresses):
            if not any(_overlaps(ipaddress.ip_network(route["destination"]), pair) for pair in pairs):
                message = f"the port {port['id']} drops what Pods in {route['destination']} send"
                return problem(_CHECK, message, "Add that range to its allowed address pairs.")
    return ok(_CHECK, f"{len(routes)} routes lead from the load balancers' subnet into {pods}")


def _overlaps(pods: Range, cidr: str) -> bool:
    """A default route is not taken for a way to the Pods."""
    other = ipaddress.ip_network(cidr, strict=False)
    return other.version == pods.version and other.prefixlen > 0 and other.overlaps(pods)
