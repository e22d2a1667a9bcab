"""Routers, their interfaces and routes, and the floating IPs that pass through them."""

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.neutron import networks, ports, schema

PORT_DETAILS = ("name", "network_id", "mac_address", "admin_state_up", "status", "device_id", "device_owner")


def bad(resource, problem):
    return Refusal(400, f"Bad {resource} request: {problem}.", "BadRequest")


def interfaces(neutron, router):
    return [
        port for port in neutron.devices[router["id"]].values() if port["device_owner"] == ports.INTERFACE
    ]


def _subnets(port):
    return [port.parent.children[entry["subnet_id"]] for entry in port["fixed_ips"]]


def _floating(neutron, router):
    return [row for row in neutron.store.tables["floatingip"].values() if row["router_id"] == router["id"]]


def create_router(neutron, who, fields):
    gateway = _gateway(neutron, who, fields["external_gateway_info"], "create")
    fields |= {"status": "ACTIVE", "routes": [], "availability_zones": [], "external_gateway_info": None}
    if neutron.cloud.profile.ml2_ovn:
        fields["external_gateways"] = []
    router = neutron.add("router", {**fields, "revision_number": 1})
    if gateway:
        _set_gateway(neutron, router, gateway)
    return router


def _gateway(neutron, who, wanted, verb):
    if not wanted:
        return None
    for key in ("enable_snat", "external_fixed_ips"):
        if wanted.get(key) not in (None, True) and not who.admin:
            raise schema.not_authorized(f"rule:{verb}_router:external_gateway_info:{key}")
    network = neutron.find("network", wanted.get("network_id"), who)
    if not network["router:external"]:
        raise bad("router", f"Network {network['id']} is not an external network")
    fixed_ips = networks.choose_addresses(network, wanted.get("external_fixed_ips"))
    return {
        "network_id": network["id"],
        "external_fixed_ips": fixed_ips,
        "enable_snat": wanted.get("enable_snat", True),
    }


def _set_gateway(neutron, router, gateway):
    table = neutron.store.tables["network"]
    if old := router["external_gateway_info"]:
        networks.release(table[old["network_id"]], old["external_fixed_ips"])
    if gateway:
        networks.take(table[gateway["network_id"]], gateway["external_fixed_ips"], router)
    if "external_gateways" in router:
        keys = ("network_id", "external_fixed_ips")
        router["external_gateways"] = [{key: gateway[key] for key in keys}] if gateway else []
    neutron.change(router, {"external_gateway_info": gateway})


def update_router(neutron, who, router, fields):
    _check_routes(neutron, router, fields.get("routes", ()))
    if "external_gateway_info" in fields:
        wanted, old = fields.pop("external_gateway_info") or {}, router["external_gateway_info"] or {}
        if wanted.get("network_id") != old.get("network_id"):
            gateway = _gateway(neutron, who, wanted, "update")
            if _floating(neutron, router):
                problem = (
                    f"a gateway to external network {old['network_id']} is "
                    "required by one or more floating IPs."
                )
                message = f"Gateway cannot be updated for router {router['id']}, since {problem}"
                raise Refusal(409, message, "RouterExternalGatewayInUseByFloatingIp")
            _set_gateway(neutron, router, gateway)
    neutron.change(router, fields)


def _check_routes(neutron, router, routes):
    if len(routes) > 30:
        problem = "The number of routes exceeds the maximum 30."
        raise Refusal(400, f"Unable to complete operation for {router['id']}. {problem}", "RoutesExhausted")
    own = interfaces(neutron, router)
    for route in routes:
        problem = None
        if not any(route["nexthop"] in subnet.private for port in own for subnet in _subnets(port)):
            problem = "the nexthop is not connected with router"
        elif any(route["nexthop"] == entry["ip_address"] for port in own for entry in port["fixed_ips"]):
            problem = "the nexthop is used by router"
        if problem:
            raise Refusal(400, f"Invalid format for routes: {routes}, {problem}", "InvalidRoutes")


def delete_router(neutron, who, router):
    if own := interfaces(neutron, router):
        raise Refusal(409, f"Router {router['id']} has ports still attached: {own[0]['id']}", "RouterInUse")
    _set_gateway(neutron, router, None)
    neutron.store.remove(router)


def add_extraroutes(neutron, who, router, body):
    routes = router["routes"] + [route for route in _routes_of(who, body) if route not in router["routes"]]
    if routes != router["routes"]:
        update_router(neutron, who, router, {"routes": routes})
    return {"router": router}


def remove_extraroutes(neutron, who, router, body):
    unwanted = _routes_of(who, body)
    if any(route in unwanted for route in router["routes"]):
        neutron.change(router, {"routes": [route for route in router["routes"] if route not in unwanted]})
    return {"router": router}


def _routes_of(who, body):
    return schema.check("router", body.get("router"), who, creating=False).get("routes", [])


def add_router_interface(neutron, who, router, body):
    if "port_id" in body:
        port = neutron.find("port", body["port_id"], who)
        if port["device_id"]:
            where = f"port {port['id']} for network {port['network_id']}"
            problem = f"Port already has an attached device {port['device_id']}."
            raise Refusal(409, f"Unable to complete operation on {where}. {problem}", "PortInUse")
        for subnet in _subnets(port):
            _check_overlap(neutron, router, subnet)
        ports.update_port(neutron, who, port, {"device_id": router["id"], "device_owner": ports.INTERFACE})
    elif "subnet_id" in body:
        subnet = neutron.find("subnet", body["subnet_id"], who)
        if not subnet["gateway_ip"]:
            raise bad("router", "Subnet for router interface must have a gateway IP")
        _check_overlap(neutron, router, subnet)
        fields = {
            "network_id": subnet["network_id"],
            "device_id": router["id"],
            "device_owner": ports.INTERFACE,
        }
        fields["fixed_ips"] = [{"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}]
        port = neutron.create("port", neutron.admin(router["project_id"]), fields, quota=False)
    else:
        raise bad("router", "Either subnet_id or port_id must be specified")
    neutron.change(router, {})
    return _interface(router, port)


def _check_overlap(neutron, router, subnet):
    for other in (each for port in interfaces(neutron, router) for each in _subnets(port)):
        if other is subnet and not neutron.cloud.profile.ml2_ovn:
            raise bad("router", f"Router already has a port on subnet {subnet['id']}")
        if other["ip_version"] == subnet["ip_version"] and other.private.range.overlaps(subnet.private.range):
            first, second = (f"{each['cidr']} of subnet {each['id']}" for each in (subnet, other))
            raise bad("router", f"Cidr {first} overlaps with cidr {second}")


def remove_router_interface(neutron, who, router, body):
    own, name = interfaces(neutron, router), f"Router {router['id']}"
    if "port_id" in body:
        found = [port for port in own if port["id"] == body["port_id"]]
        missing = f"{name} does not have an interface with id {body['port_id']}", "RouterInterfaceNotFound"
    elif "subnet_id" in body:
        subnet = neutron.find("subnet", body["subnet_id"], who)
        found = [port for port in own if any(each is subnet for each in _subnets(port))]
        missing = f"{name} has no interface on subnet {subnet['id']}", "RouterInterfaceNotFoundForSubnet"
    else:
        raise bad("router", "Either subnet_id or port_id must be specified")
    if not found:
        raise Refusal(404, *missing)
    for subnet in _subnets(found[0]):
        held = (
            f"Router interface for subnet {subnet['id']} on router {router['id']} "
            "cannot be deleted, as it is required by one or more"
        )
        if any(row["fixed_ip_address"] in subnet.private for row in _floating(neutron, router)):
            raise Refusal(409, f"{held} floating IPs.", "RouterInterfaceInUseByFloatingIP")
        if any(route["nexthop"] in subnet.private for route in router["routes"]):
            raise Refusal(409, f"{held} routes.", "RouterInterfaceInUseByRoute")
    ports.remove_port(neutron, found[0])
    neutron.change(router, {})
    return _interface(router, found[0])


def _interface(router, port):
    subnet_ids = [entry["subnet_id"] for entry in port["fixed_ips"]]
    owner = {"id": router["id"], "project_id": router["project_id"]}
    return {
        **owner,
        "port_id": port["id"],
        "network_id": port["network_id"],
        "subnet_id": subnet_ids[0],
        "subnet_ids": subnet_ids,
    }


# A floating IP's private part is its allocation on the external network.


def create_floatingip(neutron, who, fields):
    network = neutron.find("network", fields["floating_network_id"], who)
    if not network["router:external"]:
        raise bad("floatingip", f"Network {network['id']} is not a valid external network")
    subnets = [subnet for subnet in network.below("subnet") if subnet["ip_version"] == 4]
    if not subnets:
        raise bad("floatingip", f"Network {network['id']} does not contain any IPv4 subnet")

    wanted = {"subnet_id": fields.pop("subnet_id"), "ip_address": fields["floating_ip_address"]}
    if wanted["subnet_id"] and wanted["subnet_id"] not in neutron.store.tables["subnet"]:
        neutron.find("subnet", wanted["subnet_id"], who)
    fixed_ips = networks.choose_addresses(network, [wanted] if any(wanted.values()) else None)[:1]
    fields |= {"floating_ip_address": fixed_ips[0]["ip_address"], "id": neutron.store.new_id()}
    fields |= _association(neutron, who, fields, fields)
    floating = neutron.add("floatingip", fields)
    floating.private = fixed_ips
    networks.take(network, fixed_ips, floating)
    if floating["port_id"]:
        neutron.store.tables["port"][floating["port_id"]].private[floating["id"]] = floating
    return floating


def _association(neutron, who, floating, fields):
    address = fields.get("fixed_ip_address")
    if not fields.get("port_id"):
        if address:
            raise bad("floatingip", "fixed_ip_address cannot be specified without a port_id")
        return dict(ports.DETACHED)
    port, external = neutron.find("port", fields["port_id"], who), floating["floating_network_id"]
    if port["project_id"] != floating["project_id"] and not who.admin:
        raise bad(
            "floatingip", f"Port {port['id']} is associated with a different project than the Floating IP"
        )
    entries = [e for e in port["fixed_ips"] if "." in e["ip_address"] and address in (None, e["ip_address"])]
    if not entries and address:
        raise bad("floatingip", f"Port {port['id']} does not have fixed ip {address}")
    if not entries:
        raise bad(
            "floatingip", f"Cannot add floating IP to port {port['id']} that has no fixed IPv4 addresses"
        )
    if len(entries) > 1:
        raise bad(
            "floatingip",
            f"Port {port['id']} has multiple fixed IPv4 addresses.  Must provide a "
            "specific IPv4 address when assigning a floating IP",
        )
    address, subnet_id = entries[0]["ip_address"], entries[0]["subnet_id"]
    paths = [
        router
        for router in neutron.store.tables["router"].values()
        if (router["external_gateway_info"] or {}).get("network_id") == external
        and any(
            subnet["id"] == subnet_id for each in interfaces(neutron, router) for subnet in _subnets(each)
        )
    ]
    if not paths:
        problem = f"Therefore, cannot associate Port {port['id']} with a Floating IP."
        message = f"External network {external} is not reachable from subnet {subnet_id}.  {problem}"
        raise Refusal(404, message, "ExternalGatewayForFloatingIPNotFound")
    for other in port.private.values():
        if other is not floating and (other["floating_network_id"], other["fixed_ip_address"]) == (
            external,
            address,
        ):
            message = (
                f"Cannot associate floating IP {floating['floating_ip_address']} "
                f"({floating['id']}) with port "
                f"{port['id']} using fixed IP {address}, as that fixed IP already has "
                f"a floating IP on external network {external}."
            )
            raise Refusal(409, message, "FloatingIPPortAlreadyAssociated")
    details = {key: port[key] for key in PORT_DETAILS}
    return {
        "port_id": port["id"],
        "fixed_ip_address": address,
        "router_id": paths[0]["id"],
        "port_details": details,
        "status": "ACTIVE",  # as with OVN or an L3 agent; the sandbox without machines has neither
    }


def update_floatingip(neutron, who, floating, fields):
    if "port_id" in fields or not fields:
        fields |= _association(neutron, who, floating, fields)
        table = neutron.store.tables["port"]
        if floating["port_id"]:
            del table[floating["port_id"]].private[floating["id"]]
        if fields["port_id"]:
            table[fields["port_id"]].private[floating["id"]] = floating
    neutron.change(floating, fields)


def delete_floatingip(neutron, who, floating):
    ports.detach(neutron, floating)
    networks.release(neutron.store.tables["network"][floating["floating_network_id"]], floating.private)
    neutron.store.remove(floating)
