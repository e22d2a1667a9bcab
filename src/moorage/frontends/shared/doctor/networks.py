"""Whether the configured networks exist, and a router joins the subnet to the external network."""

from typing import Any

from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.shared.doctor.report import Finding, Findings, ok, problem, warning
from moorage.model.apis import NEUTRON
from moorage.model.cloud import Identity
from moorage.model.kinds.neutron import INTERFACE_OWNERS
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config import CloudConfig
from moorage.support.config.sections import LoadBalancerClass, Networking

Row = dict[str, Any]

_KINDS = {
    "subnet_id": "subnet",
    "network_id": "network",
    "member_subnet_id": "subnet",
    "floating_network_id": "network",
    "floating_subnet_id": "subnet",
}


async def check(cloud: Cloud, identity: Identity, config: CloudConfig, load_balancers: bool) -> Findings:
    """Yields a finding for each router, network and subnet that the configuration names."""
    if router_id := config.route.router_id:
        router = await find(cloud, "router", router_id)
        where = "router-id in [Route]"
        yield (
            ok("networks", f"{where} is {_name(router)}")
            if router
            else _missing(where, "router", router_id, identity)
        )
    async for finding in _node_networks(cloud, identity, config.networking):
        yield finding
    if not load_balancers:
        return
    classes = {f'[LoadBalancerClass "{name}"]': each for name, each in config.load_balancer_classes.items()}
    for title, section in {"[LoadBalancer]": config.load_balancer, **classes}.items():
        async for finding in _section(cloud, identity, config, title, section):
            yield finding


async def _node_networks(cloud: Cloud, identity: Identity, section: Networking) -> Findings:
    """Looks up the names that sort Nodes' addresses. Nodes work for as long as one internal name is right."""
    keys = {
        "internal-network-name": section.internal_network_name,
        "public-network-name": section.public_network_name,
    }
    for key, names in keys.items():
        rows = await cloud.list(NEUTRON, ("networks",), "networks", {"name": names}) if names else []
        found = {row["name"] for row in rows} & set(names)
        for name in names:
            if name in found:
                yield ok("networks", f"{key} in [Networking] is {name}")
                continue
            finding = problem if key == "internal-network-name" and not found else warning
            yield finding(
                "networks",
                f"{key} in [Networking]: project {identity.project_name} sees no network named {name!r}",
                "Use a name (not an id) from `openstack network list`, and one line for each network.",
            )


async def _section(
    cloud: Cloud, identity: Identity, config: CloudConfig, title: str, section: LoadBalancerClass
) -> Findings:
    """Yields the findings of [LoadBalancer] or of one class."""
    found: dict[str, Row] = {}
    complete = True
    for attribute, kind in _KINDS.items():
        if wanted := getattr(section, attribute) or getattr(config.load_balancer, attribute):
            if row := await find(cloud, kind, wanted):
                found[attribute] = row
                continue
            complete = False
            if getattr(section, attribute):  # what a class inherits has been reported already
                yield _missing(f"{attribute.replace('_', '-')} in {title}", kind, wanted, identity)
    if not complete:
        return
    subnet, network = found.get("subnet_id"), found.get("network_id")
    if subnet and network and subnet["network_id"] != network["id"]:
        message = f"{title}: subnet {_name(subnet)} is not on network {_name(network)}"
        yield problem("networks", message, "Remove network-id; the subnet is enough.")
    elif subnet or network:
        kind = "subnet" if subnet else "network"
        yield ok("networks", f"{title}: virtual IPs are on {kind} {_name(subnet or network or {})}")
    else:
        remedy = "Nothing, if the first Node's subnet is right. Set subnet-id to have its route checked."
        yield warning("networks", f"{title} names no subnet for virtual IPs", remedy)
    if not config.load_balancer.internal_lb:
        async for finding in _floating(cloud, identity, title, found):
            yield finding


async def _floating(cloud: Cloud, identity: Identity, title: str, found: dict[str, Row]) -> Findings:
    """Yields whether floating IPs can be had, and attached to the virtual IPs."""
    external = found.get("floating_network_id") or await _first_external(cloud)
    pool, subnet = found.get("floating_subnet_id"), found.get("subnet_id")
    if not external:
        remedy = "Set internal-lb = true if Services need no floating IPs; else ask the cloud's operator."
        yield warning("networks", "no external network with an IPv4 subnet is visible", remedy)
    elif not external.get("router:external"):
        message = f"{title}: floating-network-id {_name(external)} is not an external network"
        yield problem("networks", message, "Choose one from `openstack network list --external`.")
    elif pool and pool["network_id"] != external["id"]:
        message = f"{title}: floating-subnet-id {_name(pool)} is not on network {_name(external)}"
        yield problem("networks", message, f"Set floating-network-id = {pool['network_id']}.")
    elif subnet and subnet.get("ip_version") != 6:
        yield await _route(cloud, identity, subnet, external)
    else:
        yield ok("networks", f"{title}: floating IPs come from {_name(external)}")


async def _route(cloud: Cloud, identity: Identity, subnet: Row, external: Row) -> Finding:
    """Returns whether a router joins the subnet to the external network, and if not, how to make one do so."""
    routers, some_hidden = await routers_on(cloud, subnet)
    ends = f"subnet {_name(subnet)} to external network {_name(external)}"
    for router in routers:
        gateways = [router.get("external_gateway_info") or {}, *router.get("external_gateways", ())]
        if any(gateway.get("network_id") == external["id"] for gateway in gateways):
            return ok("networks", f"router {_name(router)} joins {ends}")
    if some_hidden or subnet.get("project_id") != identity.project_id:
        remedy = "Ask the owner of the subnet or its router; floating IPs cannot be attached without one."
        return warning("networks", f"no router that this project can see joins {ends}", remedy)
    if not routers:
        remedy = f"Run `openstack router add subnet ROUTER {subnet['id']}` on a router with that gateway."
    elif elsewhere := (routers[0].get("external_gateway_info") or {}).get("network_id"):
        remedy = f"Set floating-network-id = {elsewhere}, which is where the subnet's router leads."
    else:
        remedy = f"Run `openstack router set --external-gateway {external['id']} {routers[0]['id']}`."
    return problem("networks", f"no router joins {ends}, so floating IPs cannot be attached", remedy)


async def routers_on(cloud: Cloud, subnet: Row) -> tuple[list[Row], bool]:
    """Returns the routers that have an interface on the subnet, and whether there are more that cannot be seen."""
    query = {"network_id": subnet["network_id"], "device_owner": INTERFACE_OWNERS}
    ids = [
        port["device_id"]
        for port in await cloud.list(NEUTRON, ("ports",), "ports", query)
        if port["device_id"] and any(address["subnet_id"] == subnet["id"] for address in port["fixed_ips"])
    ]
    routers = await cloud.list(NEUTRON, ("routers",), "routers", {"id": ids}) if ids else []
    return routers, len(routers) < len(set(ids))


async def _first_external(cloud: Cloud) -> Row | None:
    for network in await cloud.list(NEUTRON, ("networks",), "networks", {"router:external": "true"}):
        for subnet_id in network.get("subnets", ()):
            subnet = await find(cloud, "subnet", subnet_id)
            if not subnet or subnet.get("ip_version") == 4:  # policy often hides an external subnet
                return network
    return None


async def find(cloud: Cloud, kind: str, wanted: str) -> Row | None:
    """Returns the resource with this id, or None if it is missing or hidden."""
    try:
        row: Row | None = (await cloud.get(NEUTRON, (f"{kind}s", wanted))).get(kind)
    except CloudError as error:
        if error.meaning in (Meaning.GONE, Meaning.HIDDEN, Meaning.FORBIDDEN, Meaning.INVALID):
            return None
        raise
    return row


def _missing(where: str, kind: str, wanted: str, identity: Identity) -> Finding:
    finding = warning if where.startswith("floating-subnet-id") else problem  # usable even if hidden
    return finding(
        "networks",
        f"{where}: {kind} {wanted} does not exist, or is hidden from project {identity.project_name}",
        f"Use an id (not a name) from `openstack {kind} list`, or have it shared with the project.",
    )


def _name(row: Row) -> str:
    return f"{row['name']} ({row['id']})" if row.get("name") else str(row["id"])
