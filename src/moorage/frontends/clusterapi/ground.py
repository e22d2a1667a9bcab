"""What a cluster stands on: its network, made or borrowed, its way out, and its zones."""

from msgspec import Struct

from moorage.frontends.clusterapi import references
from moorage.frontends.clusterapi.names import Names
from moorage.frontends.clusterapi.objects import OpenStackCluster
from moorage.frontends.clusterapi.references import follow, invalid
from moorage.frontends.clusterapi.specs import ClusterSpec, ManagedNetwork, Reference, SubnetReference
from moorage.frontends.clusterapi.statuses import ClusterStatus, FailureDomain, Group
from moorage.frontends.shared.infrastructure import lookups
from moorage.frontends.shared.infrastructure.network import Network, Router, Site
from moorage.model.kind import Row
from moorage.model.kinds.neutron import NETWORK, ROUTER, SUBNET
from moorage.model.snapshot import Snapshot


class Borrowed(Struct, frozen=True):
    network: Row
    subnets: tuple[Row, ...]

    def site(self, preferred: Row | None = None) -> Site:
        subnet = preferred or min(self.subnets, key=lambda row: row["ip_version"], default=None)
        return Site(self.network["id"], subnet["id"] if subnet else None)


class Ground(Struct, frozen=True, kw_only=True):
    managed: Network | None
    borrowed: Borrowed | None  # with `managed`, only the network is
    router: Row | None  # a borrowed one
    external: Row | None
    site: Site | None  # where a VIP goes; None if every machine names its own networks
    domains: tuple[FailureDomain, ...]

    @property
    def cidrs(self) -> list[str]:
        if self.managed:
            return [self.managed.cidr]
        return [row["cidr"] for row in self.borrowed.subnets] if self.borrowed else []


def survey(target: OpenStackCluster, names: Names, snapshot: Snapshot) -> Ground:
    spec, status = target.spec, target.status
    settled = status.initialization.provisioned

    def pinned(ref: Reference | None, found: Group | None) -> Reference | None:
        """A namesake that appears later must not unsettle a running cluster."""
        return Reference(found.id) if settled and found and not (ref and ref.id) else ref

    external = None
    if spec.enable_external_network is not False:
        source = "spec.externalNetwork"
        if ref := pinned(spec.external_network, status.external_network):
            external = follow(snapshot, NETWORK, ref, source)
        elif not settled:
            external = lookups.external_network(snapshot, source)
    router_ref = spec.router and pinned(spec.router, status.router)
    router = follow(snapshot, ROUTER, router_ref, "spec.router") if router_ref else None
    network_ref = spec.network and pinned(spec.network, status.network)

    managed = site = None
    if spec.managed_subnets:
        borrowed = (
            Borrowed(follow(snapshot, NETWORK, network_ref, "spec.network"), ()) if network_ref else None
        )
        managed = _managed(spec, names, snapshot, borrowed, router, external)
        site = managed.site
    elif borrowed := borrow(snapshot, network_ref, spec.subnets, "spec"):
        primary, within = spec.primary_subnet, borrowed.network["id"]
        site = borrowed.site(
            follow(snapshot, SUBNET, primary, "spec.primarySubnet", network_id=within) if primary else None
        )

    return Ground(
        managed=managed,
        borrowed=borrowed,
        router=router,
        external=external,
        site=site,
        domains=_domains(target, snapshot),
    )


def as_published(status: ClusterStatus) -> Ground:
    """Returns the networks that the status names, for a running cluster whose spec does not lead to them."""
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
        domains=status.failure_domains,
    )


def borrow(
    snapshot: Snapshot, ref: Reference | None, subnet_refs: tuple[SubnetReference, ...], path: str
) -> Borrowed | None:
    network = follow(snapshot, NETWORK, ref, f"{path}.network") if ref else None
    within = {"network_id": network["id"]} if network else {}
    subnets = [follow(snapshot, SUBNET, each, f"{path}.subnets", **within) for each in subnet_refs]
    if network is None:
        if not subnets:
            return None
        network = follow(snapshot, NETWORK, Reference(subnets[0]["network_id"]), f"{path}.subnets")
    if any(row["network_id"] != network["id"] for row in subnets):
        raise invalid(f"{path}.subnets are not all on the network {network['id']}.")
    subnets = subnets or sorted(
        snapshot.where(SUBNET, **within), key=lambda row: (row["created_at"], row["id"])
    )
    return Borrowed(network, tuple(subnets))


def _managed(
    spec: ClusterSpec,
    names: Names,
    snapshot: Snapshot,
    borrowed: Borrowed | None,
    borrowed_router: Row | None,
    external: Row | None,
) -> Network:
    if len(spec.managed_subnets) > 1:
        raise invalid("spec.managedSubnets takes one subnet.")
    subnet, settings = spec.managed_subnets[0], spec.managed_network or ManagedNetwork()
    router: Router | str | None = borrowed_router["id"] if borrowed_router else None
    if external and not router:
        source = "spec.managedRouter.externalIPs"
        addresses = tuple(
            (
                follow(snapshot, SUBNET, each.subnet, source)["id"],
                references.address(each.fixed_ip, source) or "",
            )
            for each in (spec.managed_router.external_ips if spec.managed_router else ())
        )
        router = Router(label=names.router, external_network_id=external["id"], external_ips=addresses)
    return Network(
        label=names.network,
        subnet_label=names.subnet,
        cidr=references.cidr(subnet.cidr, "spec.managedSubnets"),
        router=router,
        borrowed_id=borrowed.network["id"] if borrowed else None,
        dns_nameservers=subnet.dns_nameservers,
        allocation_pools=tuple((each.start, each.end) for each in subnet.allocation_pools),
        mtu=settings.mtu or None,
        port_security=settings.enable_port_security,
    )


def _domains(target: OpenStackCluster, snapshot: Snapshot) -> tuple[FailureDomain, ...]:
    """Nova is asked once. A zone that dropped out for a while would have its machines moved."""
    spec = target.spec
    chosen = spec.control_plane_availability_zones
    zones = [each.name for each in target.status.failure_domains]
    if not zones or not set(chosen) <= set(zones):
        zones = sorted({*zones, *lookups.zones(snapshot)})
    return tuple(
        FailureDomain(zone, zone in chosen if chosen else not spec.control_plane_omit_availability_zone)
        for zone in zones
    )
