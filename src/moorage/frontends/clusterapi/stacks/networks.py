"""Finds a cluster's networks: its own, made or borrowed, its router and its external network; and its zones."""

from msgspec import Struct

from moorage.frontends.clusterapi.api.objects import OpenStackCluster
from moorage.frontends.clusterapi.api.specs.cluster import ClusterSpec, ManagedNetwork
from moorage.frontends.clusterapi.api.specs.references import Reference, SubnetReference
from moorage.frontends.clusterapi.api.statuses import ClusterStatus, FailureDomain, NamedResource
from moorage.frontends.clusterapi.stacks import references
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.references import follow, invalid
from moorage.frontends.shared.infrastructure import lookups
from moorage.frontends.shared.infrastructure.network import Location, WantedNetwork, WantedRouter
from moorage.model.kind import Row
from moorage.model.kinds.neutron import NETWORK, ROUTER, SUBNET
from moorage.model.snapshot import Snapshot


class BorrowedNetwork(Struct, frozen=True):
    """An existing network, with those of its subnets that are to be used."""

    network: Row
    subnets: tuple[Row, ...]

    def location(self, preferred: Row | None = None) -> Location:
        """Returns where ports go: on the `preferred` subnet, or else on the first, IPv4 before IPv6."""
        subnet = preferred or min(self.subnets, key=lambda row: row["ip_version"], default=None)
        return Location(self.network["id"], subnet["id"] if subnet else None)


class ClusterNetworks(Struct, frozen=True, kw_only=True):
    """The networks that a cluster makes and borrows."""

    managed: WantedNetwork | None
    borrowed: BorrowedNetwork | None  # with `managed`, only the network is
    router: Row | None  # a borrowed one
    external: Row | None
    location: Location | None  # where a VIP goes; None if every machine names its own networks
    domains: tuple[FailureDomain, ...]

    @property
    def cidrs(self) -> list[str]:
        """The ranges of the cluster's subnets."""
        if self.managed:
            return [self.managed.cidr]
        return [row["cidr"] for row in self.borrowed.subnets] if self.borrowed else []


def resolve(target: OpenStackCluster, names: CapoNames, snapshot: Snapshot) -> ClusterNetworks:
    """Returns the networks that the spec asks for, or raises `Halt`."""
    spec, status = target.spec, target.status
    settled = status.initialization.provisioned

    def pinned(ref: Reference | None, found: NamedResource | None) -> Reference | None:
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

    managed = location = None
    if spec.managed_subnets:
        borrowed = (
            BorrowedNetwork(follow(snapshot, NETWORK, network_ref, "spec.network"), ())
            if network_ref
            else None
        )
        managed = _managed(spec, names, snapshot, borrowed, router, external)
        location = managed.location
    elif borrowed := borrow(snapshot, network_ref, spec.subnets, "spec"):
        primary, within = spec.primary_subnet, borrowed.network["id"]
        location = borrowed.location(
            follow(snapshot, SUBNET, primary, "spec.primarySubnet", network_id=within) if primary else None
        )

    return ClusterNetworks(
        managed=managed,
        borrowed=borrowed,
        router=router,
        external=external,
        location=location,
        domains=_domains(target, snapshot),
    )


def as_published(status: ClusterStatus) -> ClusterNetworks:
    """Returns the networks that the status names, for a running cluster whose spec does not lead to them."""
    borrowed = None
    if network := status.network:
        subnets = (
            {"id": s.id, "cidr": s.cidr, "ip_version": 6 if ":" in s.cidr else 4} for s in network.subnets
        )
        borrowed = BorrowedNetwork({"id": network.id}, tuple(subnets))
    outward = [{"ip_address": each} for each in (status.router.ips if status.router else ())]
    return ClusterNetworks(
        managed=None,
        borrowed=borrowed,
        router={"external_gateway_info": {"external_fixed_ips": outward}},
        external={"id": status.external_network.id} if status.external_network else None,
        location=borrowed.location() if borrowed else None,
        domains=status.failure_domains,
    )


def borrow(
    snapshot: Snapshot, ref: Reference | None, subnet_refs: tuple[SubnetReference, ...], path: str
) -> BorrowedNetwork | None:
    """Looks up a network and its subnets, of which either can stand for the other.

    Returns None if neither is given.
    """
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
    return BorrowedNetwork(network, tuple(subnets))


def _managed(
    spec: ClusterSpec,
    names: CapoNames,
    snapshot: Snapshot,
    borrowed: BorrowedNetwork | None,
    borrowed_router: Row | None,
    external: Row | None,
) -> WantedNetwork:
    if len(spec.managed_subnets) > 1:
        raise invalid("spec.managedSubnets takes one subnet.")
    subnet, settings = spec.managed_subnets[0], spec.managed_network or ManagedNetwork()
    router: WantedRouter | str | None = borrowed_router["id"] if borrowed_router else None
    if external and not router:
        source = "spec.managedRouter.externalIPs"
        addresses = tuple(
            (
                follow(snapshot, SUBNET, each.subnet, source)["id"],
                references.address(each.fixed_ip, source) or "",
            )
            for each in (spec.managed_router.external_ips if spec.managed_router else ())
        )
        router = WantedRouter(label=names.router, external_network_id=external["id"], external_ips=addresses)
    return WantedNetwork(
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
    """Returns the failure domains.

    Nova is asked once, since a zone that dropped out would have its machines moved.
    """
    spec = target.spec
    chosen = spec.control_plane_availability_zones
    zones = [each.name for each in target.status.failure_domains]
    if not zones or not set(chosen) <= set(zones):
        zones = sorted({*zones, *lookups.zones(snapshot)})
    return tuple(
        FailureDomain(zone, zone in chosen if chosen else not spec.control_plane_omit_availability_zone)
        for zone in zones
    )
