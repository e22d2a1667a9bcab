"""Finds the resources that an OpenStackCluster points at. Those that also have CAPO's exact name are adopted."""

from collections import defaultdict
from collections.abc import Sequence

from moorage.frontends.clusterapi.api.objects import OpenStackCluster, OpenStackMachine
from moorage.frontends.clusterapi.api.statuses import BastionStatus, NamedResource
from moorage.frontends.clusterapi.stacks import names, references
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.part import Label
from moorage.model.balancer import BalancerClaim
from moorage.model.kind import Kind, Row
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
    target: OpenStackCluster, capo_names: CapoNames, machines: list[OpenStackMachine], snapshot: Snapshot
) -> Pointers:
    """Returns the ids that the cluster's status, endpoint and machines lead to."""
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
        _trace_moved_cluster(target, capo_names, machines, snapshot, found)
    return found


def _trace_moved_cluster(
    target: OpenStackCluster,
    capo_names: CapoNames,
    machines: list[OpenStackMachine],
    snapshot: Snapshot,
    found: Pointers,
) -> None:
    """Adds what the endpoint and the machines' servers lead to, since a cluster that was moved has no status."""
    server_ids = [each.server_id for each in machines if each.server_id]
    ports = [port for id in server_ids for port in snapshot.where(PORT, device_id=id)]
    network_ids = [port["network_id"] for port in ports]

    if target.spec.balancer:
        balancers = _balancers_at_endpoint(target, capo_names, network_ids, snapshot)
        found[LOAD_BALANCER.name] += [row["id"] for row in balancers]
        network_ids += [row["vip_network_id"] for row in balancers]

    if target.spec.managed_subnets:
        for id in dict.fromkeys(network_ids):
            found[network.NETWORK].append(id)
            found[network.SUBNET] += [row["id"] for row in snapshot.where(SUBNET, network_id=id)]
            ports += snapshot.where(PORT, network_id=id)

    for port in ports:
        if "router" in (port.get("device_owner") or ""):
            found[network.ROUTER].append(port["device_id"])
        elif port["name"].startswith(capo_names.bastion) and port.get("device_id"):
            found[BASTION].append(port["device_id"])

    group_ids = _groups_around(ports, snapshot)
    for role in names.ROLES:
        found[role] += group_ids


def _balancers_at_endpoint(
    target: OpenStackCluster, capo_names: CapoNames, machine_networks: Sequence[str], snapshot: Snapshot
) -> list[Row]:
    """Returns the load balancers that have CAPO's name for this cluster, and the endpoint's address.

    An endpoint that is a host name has no address. Then they have to be on the network made for the machines.
    """
    host = references.address_or_none(target.spec.control_plane_endpoint.host)
    floating = snapshot.where(FLOATING_IP, floating_ip_address=host) if host else ()
    named = snapshot.where(LOAD_BALANCER, name=capo_names.balancer.name)
    if not host:
        return [
            row for row in named if target.spec.managed_subnets and row["vip_network_id"] in machine_networks
        ]
    port_ids = {row["port_id"] for row in floating}
    return [row for row in named if row["vip_address"] == host or row["vip_port_id"] in port_ids]


def _groups_around(ports: Sequence[Row], snapshot: Snapshot) -> list[str]:
    """Returns the ids of these ports' security groups, and of those that their rules name, which may have no port."""
    ids = list(dict.fromkeys(id for port in ports for id in port.get("security_groups") or ()))
    groups = [group for id in ids if isinstance(group := snapshot.get(SECURITY_GROUP, id), dict)]
    remotes = [rule.get("remote_group_id") for group in groups for rule in group["security_group_rules"]]
    return list(dict.fromkeys(filter(None, ids + remotes)))


def claims(target: OpenStackCluster, capo_names: CapoNames, found: Pointers) -> list[Claim]:
    """Returns the claims on what CAPO would have made for this spec. Nothing that the spec borrows is claimed."""
    spec = target.spec
    made: list[tuple[Kind, str, Label]] = []
    if spec.managed_subnets:
        made.append((SUBNET, network.SUBNET, capo_names.subnet))
        made += [] if spec.network else [(NETWORK, network.NETWORK, capo_names.network)]
        made += [] if spec.router else [(ROUTER, network.ROUTER, capo_names.router)]
    if spec.managed_security_groups is not None:
        made += [(SECURITY_GROUP, role, capo_names.group(role)) for role in names.ROLES]
    return [
        *(
            Claim(kind, key, tuple(dict.fromkeys(found[key])), label.name, label.description or None)
            for kind, key, label in made
        ),
        *(
            Claim(FLOATING_IP, key, tuple(found[key]), description=capo_names.description)
            for key in (ENDPOINT, BASTION_ADDRESS)
        ),
    ]


def balancer_claim(target: OpenStackCluster, capo_names: CapoNames, found: Pointers) -> BalancerClaim:
    """Returns the claim on the load balancer that CAPO would have made."""
    status = target.status.api_server_managed_load_balancer
    published = (status.ip or status.internal_ip) if status else ""
    address = published or references.address_or_none(target.spec.control_plane_endpoint.host)
    return BalancerClaim(
        id=status.id if status else next(iter(found[LOAD_BALANCER.name]), None),
        id_is_ours=True,
        addresses=(address,) if address and target.spec.balancer else (),
        names=(capo_names.balancer.name,),
        children=names.BALANCER_CHILDREN,
        floating_description=capo_names.description,
    )
