"""Report -> the status of an OpenStackCluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.frontends.clusterapi import endpoint, names, statuses
from moorage.frontends.clusterapi.adoption import BASTION_ADDRESS, ENDPOINT
from moorage.frontends.clusterapi.cluster_stack import Built, Section, bastion_key
from moorage.frontends.clusterapi.ground import Borrowed, Ground
from moorage.frontends.clusterapi.specs import ClusterSpec
from moorage.frontends.clusterapi.statuses import ClusterStatus
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.machine import port_key
from moorage.model import marks
from moorage.model.balancer import FLOATING, HOLDER
from moorage.model.kind import Row
from moorage.model.kinds.neutron import SECURITY_GROUP_RULE
from moorage.model.report import Report


def host(spec: ClusterSpec, report: Report) -> str:
    """Where the API can be reached, once it can."""
    if spec.balancer:
        return (report.served and report.served.address) or ""
    if row := report.rows.get(ENDPOINT):
        return str(row["floating_ip_address"])
    waiting = any(step.key == ENDPOINT for step in report.remaining)
    return "" if waiting else spec.control_plane_endpoint.host or spec.api_server.fixed_ip.strip()


def readiness(spec: ClusterSpec, built: Built, report: Report) -> dict[str, bool]:
    """By the type of condition."""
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


def observed(spec: ClusterSpec, before: ClusterStatus, built: Built, report: Report) -> ClusterStatus:
    """Returns the status with what the pass saw of each section that is not frozen.

    What cannot be seen just now stays published: it may be all that points at an adopted resource.
    """
    status = before
    if Section.NETWORK not in built.frozen:
        status = _with_network(status, built.ground, report)
    if Section.GROUPS not in built.frozen:
        status = _with_groups(status, built, report)
    if Section.BASTION not in built.frozen:
        may_exist = spec.bastion_wanted or report.remaining
        status = replace(status, bastion=_bastion(spec, report) or (before.bastion if may_exist else None))
    if Section.ENDPOINT not in built.frozen:
        balancer = _balancer(spec, before.api_server_managed_load_balancer, built, report)
        status = replace(status, api_server_managed_load_balancer=balancer)
    return status


def _with_network(status: ClusterStatus, ground: Ground, report: Report) -> ClusterStatus:
    rows = report.rows
    own = rows.get(network.NETWORK) or (ground.borrowed and ground.borrowed.network)
    subnets = ground.borrowed.subnets if ground.borrowed and not ground.managed else ()
    subnets = (rows[network.SUBNET],) if network.SUBNET in rows else subnets
    if own:
        status = replace(status, network=_network(Borrowed(own, subnets)))
    if router := rows.get(network.ROUTER) or ground.router:
        addresses = tuple(endpoint.router_addresses(router))
        status = replace(status, router=statuses.Router(*_tagged(router), addresses))
    external = statuses.Tagged(*_tagged(ground.external)) if ground.external else None
    return replace(status, external_network=external, failure_domains=ground.domains)


def _with_groups(status: ClusterStatus, built: Built, report: Report) -> ClusterStatus:
    wanted = {each.key for each in built.stack.resources}

    def group(role: str) -> statuses.Group | None:
        if row := report.rows.get(role):
            return statuses.Group(row["id"], row["name"])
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


def _network(ground: Borrowed) -> statuses.Network:
    subnets = (statuses.Subnet(r["id"], r["name"], r["cidr"], _tagged(r)[2]) for r in ground.subnets)
    return statuses.Network(*_tagged(ground.network), tuple(subnets))


def _balancer(
    spec: ClusterSpec, before: statuses.LoadBalancer | None, built: Built, report: Report
) -> statuses.LoadBalancer | None:
    row = report.rows.get(HOLDER)
    # Publishing one that has never worked would keep it from being replaced.
    if not row or not host(spec, report):
        return before if spec.balancer else None
    floating, listener = report.rows.get(FLOATING), report.rows.get(f"listener-{endpoint.port(spec)}")
    allowed = listener.get("allowed_cidrs") if listener else before and before.allowed_cidrs
    own = built.balancer_network
    return statuses.LoadBalancer(
        id=row["id"],
        name=row["name"],
        ip=floating["floating_ip_address"] if floating else "",
        internal_ip=row["vip_address"],
        allowed_cidrs=tuple(sorted(allowed or ())),
        tags=_tagged(row)[2],
        load_balancer_network=_network(own) if own else None,
    )


def _bastion(spec: ClusterSpec, report: Report) -> statuses.Bastion | None:
    key, wanted = bastion_key(spec), spec.bastion_wanted
    if not (wanted and wanted.spec and (server := report.rows.get(key))):
        return None
    ports = ports_of(report, key, len(wanted.spec.ports))
    return statuses.Bastion(
        id=server["id"],
        name=server["name"],
        ssh_key_name=wanted.spec.ssh_key_name,
        state=server["status"],
        ip=next((fixed["ip_address"] for port in ports for fixed in port["fixed_ips"]), ""),
        floating_ip=report.rows.get(BASTION_ADDRESS, {}).get("floating_ip_address", ""),
        resources=statuses.Resources(tuple(statuses.PortId(port["id"]) for port in ports)),
    )


def ports_of(report: Report, key: str, count: int) -> list[Row]:
    keys = (port_key(key, index) for index in range(max(count, 1)))
    return [report.rows[each] for each in keys if each in report.rows]
