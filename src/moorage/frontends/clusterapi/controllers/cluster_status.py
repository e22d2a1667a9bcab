"""Turns a Report into the status of an OpenStackCluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.frontends.clusterapi.api import statuses
from moorage.frontends.clusterapi.api.specs.cluster import ClusterSpec
from moorage.frontends.clusterapi.api.statuses import ClusterStatus
from moorage.frontends.clusterapi.stacks import endpoint, names
from moorage.frontends.clusterapi.stacks.adoption import BASTION_ADDRESS, ENDPOINT
from moorage.frontends.clusterapi.stacks.cluster_stack import BuiltCluster, StackSection, bastion_key
from moorage.frontends.clusterapi.stacks.networks import BorrowedNetwork, ClusterNetworks
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.machine import port_key
from moorage.model import marks
from moorage.model.balancer import FLOATING, HOLDER
from moorage.model.kind import Row
from moorage.model.kinds.neutron import SECURITY_GROUP_RULE
from moorage.model.report import Report


def host(spec: ClusterSpec, report: Report) -> str:
    """Returns the address at which the API can be reached, or an empty string while it cannot."""
    if spec.balancer:
        return (report.served and report.served.address) or ""
    if row := report.rows.get(ENDPOINT):
        return str(row["floating_ip_address"])
    waiting = any(step.key == ENDPOINT for step in report.remaining)
    return "" if waiting else spec.control_plane_endpoint.host or spec.api_server.fixed_ip.strip()


def readiness(spec: ClusterSpec, built: BuiltCluster, report: Report) -> dict[str, bool]:
    """Says of each part of the cluster whether it is ready, by the type of its condition."""
    stack = built.stack
    wanted = {each.key for each in stack.resources} | {each.key for each in stack.interfaces}

    def ready(*keys: str) -> bool:
        return wanted.intersection(keys) <= report.ready

    lacking_rules = any(step.kind is SECURITY_GROUP_RULE for step in report.remaining)
    reserved = all(each.key in report.ready for each in stack.addresses if each.key == ENDPOINT)
    return {
        "NetworkReady": ready(network.NETWORK, network.SUBNET),
        "RouterReady": ready(network.ROUTER, network.INTERFACE),
        "SecurityGroupsReady": ready(*names.ROLES) and not lacking_rules,
        "APIEndpointReady": reserved and bool(host(spec, report)),
    }


def observed(spec: ClusterSpec, before: ClusterStatus, built: BuiltCluster, report: Report) -> ClusterStatus:
    """Returns the status with what the pass saw of each section that is not frozen.

    What cannot be seen just now stays published: it may be all that points at an adopted resource.
    """
    status = before
    if StackSection.NETWORK not in built.frozen:
        status = _with_network(status, built.networks, report)
    if StackSection.GROUPS not in built.frozen:
        status = _with_groups(status, built, report)
    if StackSection.BASTION not in built.frozen:
        may_exist = spec.bastion_wanted or report.remaining
        status = replace(status, bastion=_bastion(spec, report) or (before.bastion if may_exist else None))
    if StackSection.ENDPOINT not in built.frozen:
        balancer = _balancer(spec, before.api_server_managed_load_balancer, built, report)
        status = replace(status, api_server_managed_load_balancer=balancer)
    return status


def _with_network(status: ClusterStatus, networks: ClusterNetworks, report: Report) -> ClusterStatus:
    rows = report.rows
    own = rows.get(network.NETWORK) or (networks.borrowed and networks.borrowed.network)
    subnets = networks.borrowed.subnets if networks.borrowed and not networks.managed else ()
    subnets = (rows[network.SUBNET],) if network.SUBNET in rows else subnets
    if own:
        status = replace(status, network=_network(BorrowedNetwork(own, subnets)))
    if router := rows.get(network.ROUTER) or networks.router:
        addresses = tuple(endpoint.router_addresses(router))
        status = replace(status, router=statuses.RouterStatus(*_tagged(router), addresses))
    external = statuses.TaggedResource(*_tagged(networks.external)) if networks.external else None
    return replace(status, external_network=external, failure_domains=networks.domains)


def _with_groups(status: ClusterStatus, built: BuiltCluster, report: Report) -> ClusterStatus:
    wanted = {each.key for each in built.stack.resources}

    def group(role: str) -> statuses.NamedResource | None:
        if row := report.rows.get(role):
            return statuses.NamedResource(row["id"], row["name"])
        return status.group(role) if role in wanted or report.remaining else None

    return replace(
        status,
        control_plane_security_group=group("controlplane"),
        worker_security_group=group("worker"),
        bastion_security_group=group("bastion"),
    )


def _tagged(row: Row) -> tuple[str, str, tuple[str, ...]]:
    return row["id"], row["name"], _plain(row.get("tags") or ())


def _plain(tags: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(marks.retagged(tags, ())))


def _network(networks: BorrowedNetwork) -> statuses.NetworkStatus:
    subnets = (statuses.SubnetStatus(r["id"], r["name"], r["cidr"], _tagged(r)[2]) for r in networks.subnets)
    return statuses.NetworkStatus(*_tagged(networks.network), tuple(subnets))


def _balancer(
    spec: ClusterSpec, before: statuses.ApiBalancerStatus | None, built: BuiltCluster, report: Report
) -> statuses.ApiBalancerStatus | None:
    row = report.rows.get(HOLDER)
    # Publishing one that has never worked would keep it from being replaced.
    if not row or not host(spec, report):
        return before if spec.balancer else None
    floating, listener = report.rows.get(FLOATING), report.rows.get(f"listener-{endpoint.port(spec)}")
    allowed = listener.get("allowed_cidrs") if listener else before and before.allowed_cidrs
    own = built.balancer_network
    return statuses.ApiBalancerStatus(
        id=row["id"],
        name=row["name"],
        ip=floating["floating_ip_address"] if floating else "",
        internal_ip=row["vip_address"],
        allowed_cidrs=tuple(sorted(allowed or ())),
        tags=_tagged(row)[2],
        load_balancer_network=_network(own) if own else None,
    )


def _bastion(spec: ClusterSpec, report: Report) -> statuses.BastionStatus | None:
    key, wanted = bastion_key(spec), spec.bastion_wanted
    if not (wanted and wanted.spec and (server := report.rows.get(key))):
        return None
    ports = ports_of(report, key, len(wanted.spec.ports))
    return statuses.BastionStatus(
        id=server["id"],
        name=server["name"],
        ssh_key_name=wanted.spec.ssh_key_name,
        state=server["status"],
        ip=next((fixed["ip_address"] for port in ports for fixed in port["fixed_ips"]), ""),
        floating_ip=report.rows.get(BASTION_ADDRESS, {}).get("floating_ip_address", ""),
        resources=statuses.Resources(tuple(statuses.PortId(port["id"]) for port in ports)),
    )


def ports_of(report: Report, key: str, count: int) -> list[Row]:
    """Returns those of a server's ports that exist, in order. A spec that lists none has one."""
    keys = (port_key(key, index) for index in range(max(count, 1)))
    return [report.rows[each] for each in keys if each in report.rows]
