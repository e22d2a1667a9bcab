"""Where an OpenStackCluster says that its resources are. With CAPO's exact name, that makes them adoptable."""

from collections import defaultdict
from collections.abc import Sequence

from moorage.frontends.clusterapi.api.objects import OpenStackCluster, OpenStackMachine
from moorage.frontends.clusterapi.api.statuses import BastionStatus, NamedResource
from moorage.frontends.clusterapi.stacks import names, references
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.part import Label
from moorage.model.balancer import BalancerClaim
from moorage.model.kind import Kind
from moorage.model.kinds.neutron import FLOATING_IP, NETWORK, PORT, ROUTER, SECURITY_GROUP, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Claim

Pointers = dict[str, list[str]]
"""Ids, by the key of the resource that they may be."""

BASTION = "bastion-server"
BASTION_ADDRESS = "bastion-ip"
ENDPOINT = "endpoint-ip"  # the floating IP of a cluster without a load balancer


def pointers(
    target: OpenStackCluster, called: CapoNames, machines: list[OpenStackMachine], snapshot: Snapshot
) -> Pointers:
    status = target.status
    published: dict[str, Sequence[NamedResource | BastionStatus | None]] = {
        network.NETWORK: [status.network],
        network.SUBNET: list(status.network.subnets) if status.network else [],
        network.ROUTER: [status.router],
        BASTION: [status.bastion],
        **{role: [status.group(role)] for role in names.ROLES},
    }
    found: Pointers = defaultdict(list)
    for key, things in published.items():
        found[key] = [each.id for each in things if each and each.id]
    host = references.address_or_none(target.spec.control_plane_endpoint.host)
    for key, address in ((ENDPOINT, host), (BASTION_ADDRESS, status.bastion and status.bastion.floating_ip)):
        if address and not (key == ENDPOINT and target.spec.balancer):
            found[key] = [row["id"] for row in snapshot.where(FLOATING_IP, floating_ip_address=address)]
    if target.spec.control_plane_endpoint.host and not status.initialization.provisioned:
        _trace(target, called, machines, snapshot, found)
    return found


def _trace(
    target: OpenStackCluster,
    called: CapoNames,
    machines: list[OpenStackMachine],
    snapshot: Snapshot,
    found: Pointers,
) -> None:
    """A cluster that was moved has no status. Its endpoint and its machines' servers still lead to everything."""
    ports = [
        port for each in machines if each.server_id for port in snapshot.where(PORT, device_id=each.server_id)
    ]
    networks = [port["network_id"] for port in ports]
    host = references.address_or_none(target.spec.control_plane_endpoint.host)
    if target.spec.balancer:
        fronted = (
            {row["port_id"] for row in snapshot.where(FLOATING_IP, floating_ip_address=host)}
            if host
            else set()
        )
        for row in snapshot.where(LOAD_BALANCER, name=called.balancer.name):
            # An endpoint that is a host name says nothing, and then the machines' network does.
            if (
                row["vip_port_id"] in fronted
                or row["vip_address"] == host
                or (not host and target.spec.managed_subnets and row["vip_network_id"] in networks)
            ):
                networks.append(row["vip_network_id"])
                found[LOAD_BALANCER.name].append(row["id"])
    for id in dict.fromkeys(networks) if target.spec.managed_subnets else ():
        found[network.NETWORK].append(id)
        found[network.SUBNET] += [row["id"] for row in snapshot.where(SUBNET, network_id=id)]
        ports += snapshot.where(PORT, network_id=id)
    for port in ports:
        if "router" in (port.get("device_owner") or ""):
            found[network.ROUTER].append(port["device_id"])
        elif port["name"].startswith(called.bastion) and port.get("device_id"):
            found[BASTION].append(port["device_id"])

    groups = [id for port in ports for id in port.get("security_groups") or ()]
    for id in list(dict.fromkeys(groups)):
        # A group that no port has yet is named by the rules of the others.
        if isinstance(group := snapshot.get(SECURITY_GROUP, id), dict):
            groups += filter(None, (rule.get("remote_group_id") for rule in group["security_group_rules"]))
    for role in names.ROLES:
        found[role] += dict.fromkeys(groups)


def claims(target: OpenStackCluster, called: CapoNames, found: Pointers) -> list[Claim]:
    """Nothing that the spec borrows is claimed, whatever it is called."""
    spec = target.spec
    made: list[tuple[Kind, str, Label]] = []
    if spec.managed_subnets:
        made.append((SUBNET, network.SUBNET, called.subnet))
        made += [] if spec.network else [(NETWORK, network.NETWORK, called.network)]
        made += [] if spec.router else [(ROUTER, network.ROUTER, called.router)]
    if spec.managed_security_groups is not None:
        made += [(SECURITY_GROUP, role, called.group(role)) for role in names.ROLES]
    return [
        *(
            Claim(kind, key, tuple(dict.fromkeys(found[key])), label.name, label.description or None)
            for kind, key, label in made
        ),
        *(
            Claim(FLOATING_IP, key, tuple(found[key]), description=called.description)
            for key in (ENDPOINT, BASTION_ADDRESS)
        ),
    ]


def balancer_claim(target: OpenStackCluster, called: CapoNames, found: Pointers) -> BalancerClaim:
    status = target.status.api_server_managed_load_balancer
    published = (status.ip or status.internal_ip) if status else ""
    address = published or references.address_or_none(target.spec.control_plane_endpoint.host)
    return BalancerClaim(
        id=status.id if status else next(iter(found[LOAD_BALANCER.name]), None),
        id_is_ours=True,
        addresses=(address,) if address and target.spec.balancer else (),
        names=(called.balancer.name,),
        children=names.BALANCER_CHILDREN,
        floating_description=called.description,
    )
