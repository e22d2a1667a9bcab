"""The Stack of a running cluster whose spec cannot be applied: it keeps up what does not depend on that.

The endpoint follows the control plane, and allowed ranges and security groups follow the spec where those parts
of it can be read. The network and the bastion stay as they are. The status says what the spec no longer can.
"""

from msgspec.structs import replace

from moorage.frontends.clusterapi import cluster_stack, names, rules
from moorage.frontends.clusterapi.adoption import BASTION_ADDRESS, ENDPOINT
from moorage.frontends.clusterapi.cluster_stack import Built
from moorage.frontends.clusterapi.endpoint import Endpoint
from moorage.frontends.clusterapi.family import Family
from moorage.frontends.clusterapi.ground import Borrowed, Ground
from moorage.frontends.clusterapi.objects import OpenStackCluster
from moorage.frontends.clusterapi.statuses import ClusterStatus
from moorage.frontends.shared.infrastructure import part
from moorage.frontends.shared.infrastructure.part import Part
from moorage.model.balancer import Address
from moorage.model.kinds.neutron import FLOATING_IP, SECURITY_GROUP
from moorage.model.marks import Owner
from moorage.model.outcome import Problem
from moorage.model.snapshot import Snapshot
from moorage.model.stack import PortAddress
from moorage.plan.problems import attempt


def build(
    target: OpenStackCluster, owner: Owner, family: Family, snapshot: Snapshot, problem: Problem
) -> Built:
    spec, status, called = target.spec, target.status, cluster_stack.names_of(target)
    ground = _as_published(status)
    endpoint = Endpoint(target, owner, called, ground, family.control_plane(target), snapshot)
    parts = [Part(problems=(problem,)), endpoint.as_found(problem)]
    groups = attempt(lambda: rules.managed_groups(spec, called, ground.cidrs))
    # The bastion's group comes and goes with the bastion, and the others' rules name it.
    as_before = bool(spec.bastion_wanted) == bool(status.bastion_security_group)
    if isinstance(groups, list) and status.control_plane_security_group and as_before:
        parts += groups
    parts.append(_held_addresses(status, owner, snapshot, taken=[each.key for each in parts[1].addresses]))

    found = cluster_stack.nothing(target, owner, family, snapshot)
    claims = (claim for claim in found.claims if claim.kind is SECURITY_GROUP)
    # With no kinds, nothing is looked for in order to be deleted.
    stack = part.stack(owner, parts, (), claims=claims, balancer_claim=found.balancer_claim, keep=found.keep)
    stack = replace(stack, spared=frozenset(names.ROLES), revision=cluster_stack.revision(spec))
    return Built(stack, ground, endpoint.roster, whole=False)


def _as_published(status: ClusterStatus) -> Ground:
    borrowed = None
    if network := status.network:
        subnets = (
            {"id": s.id, "cidr": s.cidr, "ip_version": 6 if ":" in s.cidr else 4} for s in network.subnets
        )
        borrowed = Borrowed({"id": network.id}, tuple(subnets))
    outward = [{"ip_address": each} for each in (status.router.ips if status.router else ())]
    return Ground(
        managed=None,
        borrowed=borrowed,
        router={"external_gateway_info": {"external_fixed_ips": outward}},
        external={"id": status.external_network.id} if status.external_network else None,
        site=borrowed.site() if borrowed else None,
        balancer_ground=None,
        domains=status.failure_domains,
    )


def _held_addresses(status: ClusterStatus, owner: Owner, snapshot: Snapshot, taken: list[str]) -> Part:
    """Names the cluster's other floating IPs, since the planner releases any that a Stack leaves out."""
    held = {
        mark.key: row["floating_ip_address"]
        for row in snapshot.where(FLOATING_IP, owner=owner.tag)
        for mark in row["marks"]
    }
    if status.bastion and status.bastion.floating_ip:
        held.setdefault(BASTION_ADDRESS, status.bastion.floating_ip)
    network_id = status.external_network.id if status.external_network else None
    return Part(
        addresses=tuple(
            PortAddress(key, None, Address(network_id=network_id, address=held[key]))
            for key in (BASTION_ADDRESS, ENDPOINT)
            if key in held and key not in taken
        )
    )
