"""Turns the ports of a machine spec into `WantedPort`s."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.clusterapi.api import fields
from moorage.frontends.clusterapi.api.specs.machine import FixedIp, MachineSpec, PortSpec, Profile
from moorage.frontends.clusterapi.api.specs.references import Reference, SubnetReference
from moorage.frontends.clusterapi.stacks import names
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.references import follow, invalid
from moorage.frontends.shared.infrastructure.machine import WantedPort
from moorage.frontends.shared.infrastructure.network import Location
from moorage.frontends.shared.infrastructure.part import Id, Label, given
from moorage.model.kinds.neutron import (
    FLOATING_IP,
    NETWORK,
    PORT,
    ROUTER,
    SECURITY_GROUP,
    SUBNET,
    TRUNK,
    is_interface,
)
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot


class ClusterDefaults(Struct, frozen=True, kw_only=True):
    """What a machine takes from its cluster."""

    names: CapoNames
    location: Location | None  # for a port that names no network
    subnets: tuple[SubnetReference, ...] = ()  # in each of which such a port gets an address
    group: Id | None = None
    port_security: bool = True  # of a network that is yet to be made


def distinct(values: Iterable[str]) -> tuple[str, ...]:
    """Returns those that are not empty, each once."""
    return tuple(dict.fromkeys(filter(None, values)))


def specs_of(spec: MachineSpec) -> list[PortSpec]:
    """Returns a machine's ports, with their `valueSpecs` applied. One that lists none has one."""
    return [fields.with_value_specs(each) for each in spec.ports or (PortSpec(),)]


def unresolved(
    server_name: str, spec: MachineSpec, tags: Sequence[str], description: str
) -> list[WantedPort]:
    """Returns the ports as far as they are known without a lookup, which is enough to find those that exist."""
    return [
        WantedPort(
            label=Label(
                names.port(server_name, index, each),
                description if each.description is None else each.description,
                distinct((*tags, *each.tags)),
            ),
            location=Location(""),
            trunk=spec.trunk if each.trunk is None else each.trunk,
        )
        for index, each in enumerate(specs_of(spec))
    ]


def routed_to(snapshot: Snapshot, ports: Sequence[WantedPort], address: str) -> int:
    """Returns the index of the first port that a router connects to this floating IP's network, or else 0."""
    if len(ports) == 1:
        return 0
    outside = {row["floating_network_id"] for row in snapshot.where(FLOATING_IP, floating_ip_address=address)}
    for index, port in enumerate(ports):
        if not isinstance(network_id := port.location.network_id, str):
            return index  # it is the cluster's own, which is made with its router
        for interface in filter(
            is_interface, snapshot.where(PORT, network_id=network_id) if network_id else ()
        ):
            router = snapshot.get(ROUTER, interface["device_id"])
            if (
                isinstance(router, dict)
                and (router["external_gateway_info"] or {}).get("network_id") in outside
            ):
                return index
    return 0


def resolved(
    snapshot: Snapshot, spec: MachineSpec, defaults: ClusterDefaults, bare: Sequence[WantedPort], path: str
) -> list[WantedPort]:
    """Returns the `bare` ports with their networks, addresses and groups, or raises `Halt`."""

    def groups(refs: Sequence[Reference], source: str) -> list[Id]:
        return [ref.id or follow(snapshot, SECURITY_GROUP, ref, source)["id"] for ref in refs]

    ports = []
    for index, (port, named) in enumerate(zip(specs_of(spec), bare, strict=True)):
        if named.trunk:
            snapshot.require_extension(TRUNK)
        source = f"{path}.ports[{index}]"
        location, fixed_ips, secured = _port_network(snapshot, port, defaults, source)
        ids = groups(port.security_groups, f"{source}.securityGroups") or (
            [defaults.group] if defaults.group else []
        )
        ids += groups(spec.security_groups, f"{path}.securityGroups")
        if not (secured if port.enable_port_security is None else port.enable_port_security):
            if port.security_groups:
                raise invalid(f"{source} has security groups, and no port security.")
            ids = []
        wanted = tuple(dict.fromkeys(ids)) or None
        ports.append(
            replace(
                named,
                location=location,
                fixed_ips=fixed_ips,
                security_groups=wanted,
                extra=_extra(port),
            )
        )
    return ports


def _port_network(
    snapshot: Snapshot, port: PortSpec, defaults: ClusterDefaults, source: str
) -> tuple[Location, tuple[Fields, ...], bool]:
    """Returns a port's network, its fixed IPs, and whether ports there have port security."""
    network, location, asked = None, defaults.location, port.fixed_ips
    # The subnets of a port that gives only addresses may be on any network, and then they choose it.
    within: dict[str, str] = {}
    if port.network:
        network = follow(snapshot, NETWORK, port.network, f"{source}.network")
        within = {"network_id": network["id"]}
    elif not asked:
        asked = tuple(FixedIp(each) for each in defaults.subnets)
        if location and isinstance(location.network_id, str):
            within = {"network_id": location.network_id}
    subnets = [
        follow(snapshot, SUBNET, each.subnet, f"{source}.fixedIPs", **within) if each.subnet else None
        for each in asked
    ]

    if network is None and (first := next(filter(None, subnets), None)):
        network = follow(snapshot, NETWORK, Reference(first["network_id"]), source)
    if network:
        location = Location(network["id"])
    elif location is None:
        raise invalid(f"{source} names no network, and the cluster has none.")
    elif isinstance(location.network_id, str):
        network = follow(snapshot, NETWORK, Reference(location.network_id), "the cluster's status")

    fixed_ips = tuple(
        given(subnet_id=subnet and subnet["id"], ip_address=each.ip_address)
        for each, subnet in zip(asked, subnets, strict=True)
    )
    secured = network.get("port_security_enabled", True) if network else defaults.port_security
    return location, fixed_ips, secured


def _extra(port: PortSpec) -> Fields:
    """Returns the port's other fields, as Neutron names them."""
    profile = port.profile or Profile()
    binding = given(
        capabilities=["switchdev"] if profile.ovs_hw_offload else None, trusted=profile.trusted_vf or None
    )
    pairs = [
        given(ip_address=each.ip_address, mac_address=each.mac_address) for each in port.allowed_address_pairs
    ]
    values = {each.key: each.value for each in port.value_specs if each.key not in PORT.fields}
    return values | given(
        admin_state_up=port.admin_state_up,
        mac_address=port.mac_address.lower(),
        allowed_address_pairs=pairs,
        port_security_enabled=port.enable_port_security,
        propagate_uplink_status=port.propagate_uplink_status,
        **{"binding:host_id": port.host_id, "binding:vnic_type": port.vnic_type, "binding:profile": binding},
    )
