"""A cluster's network: one of its own, or one that it borrows."""

import ipaddress

from msgspec import Struct

from moorage.frontends.shared.infrastructure.part import Id, Label, Part, given
from moorage.model.kinds import neutron
from moorage.model.refs import Ref
from moorage.model.stack import Interface, Resource

NETWORK = "network"
SUBNET = "subnet"
ROUTER = "router"
INTERFACE = "interface"
IPV6_SUBNET = "subnet6"
IPV6_INTERFACE = "interface6"


class Location(Struct, frozen=True):
    """Where ports go: a network, and perhaps one of its subnets."""

    network_id: Id
    subnet_id: Id | None = None
    routed_after: tuple[str, ...] = ()  # the keys that a floating IP has to wait for
    ipv6_subnet_id: Id | None = None  # on which a machine's port has a second address


class WantedRouter(Struct, frozen=True, kw_only=True):
    """A router of our own, with its gateway."""

    label: Label
    external_network_id: str
    external_ips: tuple[tuple[str, str], ...] = ()  # subnet id, and an address or ""


class WantedNetwork(Struct, frozen=True, kw_only=True):
    """A subnet of our own, with its network and router, each of which may be borrowed."""

    label: Label
    subnet_label: Label
    cidr: str
    router: WantedRouter | str | None  # one of our own, the id of a borrowed one, or no way out
    ipv6_cidr: str = ""  # of a second subnet
    borrowed_id: str | None = None  # make only the subnet, on this network
    dns_nameservers: tuple[str, ...] = ()
    allocation_pools: tuple[tuple[str, str], ...] = ()
    mtu: int | None = None
    port_security: bool | None = None

    @property
    def location(self) -> Location:
        """Where the ports of the same Stack go."""
        second = Ref(IPV6_SUBNET) if self.ipv6_cidr else None
        return Location(
            self.borrowed_id or Ref(NETWORK), Ref(SUBNET), (INTERFACE,) if self.router else (), second
        )


def network(spec: WantedNetwork) -> Part:
    """Returns the subnet, the router's interface on it, and the network and the router unless they are borrowed."""
    resources = []
    if not spec.borrowed_id:
        settings = given(mtu=spec.mtu, port_security_enabled=spec.port_security)
        resources.append(Resource(neutron.NETWORK, NETWORK, {**spec.label.fields(), **settings}))

    cidr = ipaddress.ip_network(spec.cidr, strict=False)
    settings = given(
        network_id=spec.location.network_id,
        cidr=str(cidr),
        ip_version=cidr.version,
        enable_dhcp=False if cidr.is_loopback else None,  # Neutron takes such a range only so
        dns_nameservers=list(spec.dns_nameservers),
        allocation_pools=[{"start": start, "end": end} for start, end in spec.allocation_pools],
    )
    resources.append(Resource(neutron.SUBNET, SUBNET, {**spec.subnet_label.fields(), **settings}))
    subnets = {INTERFACE: SUBNET}
    if spec.ipv6_cidr:
        # Servers get static addresses from Nova: one that forwards packets ignores the router's advertisements.
        settings = given(
            network_id=spec.location.network_id, cidr=spec.ipv6_cidr, ip_version=6, enable_dhcp=False
        )
        label = {**spec.subnet_label.fields(), "name": f"{spec.subnet_label.name}-ipv6"}
        resources.append(Resource(neutron.SUBNET, IPV6_SUBNET, {**label, **settings}))
        subnets[IPV6_INTERFACE] = IPV6_SUBNET

    if spec.router is None:
        return Part(resources=tuple(resources))
    if isinstance(spec.router, WantedRouter):
        resources.append(_router(spec.router))
    router_id = spec.router if isinstance(spec.router, str) else Ref(ROUTER)
    interfaces = tuple(Interface(key, router_id, Ref(subnet)) for key, subnet in subnets.items())
    return Part(resources=tuple(resources), interfaces=interfaces)


def _router(spec: WantedRouter) -> Resource:
    addresses = [given(subnet_id=subnet_id, ip_address=address) for subnet_id, address in spec.external_ips]
    gateway = given(network_id=spec.external_network_id, external_fixed_ips=addresses)
    return Resource(neutron.ROUTER, ROUTER, {**spec.label.fields(), **given(external_gateway_info=gateway)})
