"""Turns a machine spec into a `WantedMachine`. An OpenStackMachine and a bastion both come this way."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.clusterapi.api import fields, specs
from moorage.frontends.clusterapi.api.specs import MachineSpec, SubnetReference
from moorage.frontends.clusterapi.stacks import names
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.references import follow, invalid
from moorage.frontends.shared.infrastructure import lookups
from moorage.frontends.shared.infrastructure.machine import (
    Boot,
    Disk,
    WantedMachine,
    WantedPort,
    port_key,
    volume_key,
)
from moorage.frontends.shared.infrastructure.network import Location
from moorage.frontends.shared.infrastructure.part import Id, Label, given
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import NETWORK, PORT, SECURITY_GROUP, SUBNET
from moorage.model.kinds.nova import SERVER, SERVER_GROUP
from moorage.model.outcome import Blocked, Halt, Problem
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Claim


class ClusterDefaults(Struct, frozen=True, kw_only=True):
    """What a machine takes from its cluster."""

    names: CapoNames
    location: Location | None  # for a port that names no network
    subnets: tuple[SubnetReference, ...] = ()  # in each of which such a port gets an address
    group: Id | None = None
    port_security: bool = True  # of a network that is yet to be made


def server(
    snapshot: Snapshot,
    key: str,
    name: str,
    spec: MachineSpec,
    defaults: ClusterDefaults,
    *,
    zone: str,
    user_data: bytes | Problem,
    path: str = "spec",
) -> WantedMachine:
    """Returns the machine that a spec asks for.

    Whatever cannot be looked up only keeps a missing server from being made.
    """
    tags = _distinct((*spec.tags, *defaults.names.tags))
    labels = _port_labels(name, spec, tags, defaults.names)
    boot: Boot | Problem
    if isinstance(user_data, bytes):
        boot = lookups.or_obstacle(lambda: _boot(snapshot, spec, user_data, path))
    else:
        boot = user_data
    targets = lookups.or_obstacle(lambda: _ports(snapshot, spec, defaults, labels, path))
    if isinstance(targets, Problem):
        # The ports that exist are still found by their names.
        boot = targets if isinstance(boot, Boot) else boot
        targets = [WantedPort(label=label, location=Location("")) for label in labels]
    obstacle = None if isinstance(boot, Boot) else boot
    root = spec.root_volume
    return WantedMachine(
        key=key,
        name=name,
        boot=boot,
        ports=tuple(replace(port, obstacle=obstacle) for port in targets),
        root=_disk(names.volume(name), root.size_gib, root, zone) if root else None,
        disks=tuple(_further_disk(name, each, zone) for each in spec.additional_block_devices),
        zone=zone,
        key_name=spec.ssh_key_name,
        config_drive=spec.config_drive,
        metadata={each.key: each.value for each in spec.server_metadata},
        tags=tags,
        hints={each.name: _hint(each.value) for each in spec.scheduler_hint_additional_properties},
    )


def claims(
    snapshot: Snapshot,
    key: str,
    name: str,
    spec: MachineSpec,
    server_ids: Iterable[str],
    port_ids: Iterable[str],
) -> list[Claim]:
    """Returns the claims on what CAPO made for a machine.

    A server that is pointed at leads to its ports and volumes.
    """
    server_ids, ports, volumes = _distinct(server_ids), list(port_ids), []
    devices = [each.name for each in spec.additional_block_devices if each.storage.type == "Volume"]
    labels = {device: names.volume(name, device) for device in [""] * bool(spec.root_volume) + devices}
    for id in server_ids:
        row = snapshot.get(SERVER, id)
        if isinstance(row, dict) and not row["marks"] and row["name"] == name:
            ports += [port["id"] for port in snapshot.where(PORT, device_id=id)]
            named = (each for label in labels.values() for each in snapshot.where(VOLUME, name=label.name))
            volumes += [
                each["id"] for each in named if any(a["server_id"] == id for a in each["attachments"])
            ]
    return [
        Claim(SERVER, key, server_ids, name),
        *(
            Claim(PORT, port_key(key, index), _distinct(ports), names.port(name, index, each))
            for index, each in enumerate(_port_specs(spec))
        ),
        *(
            Claim(VOLUME, volume_key(key, device), tuple(volumes), label.name)
            for device, label in labels.items()
        ),
    ]


def _port_specs(spec: MachineSpec) -> Sequence[specs.PortSpec]:
    return spec.ports or (specs.PortSpec(),)


def _port_labels(
    server_name: str, spec: MachineSpec, tags: tuple[str, ...], capo_names: CapoNames
) -> list[Label]:
    return [
        Label(
            names.port(server_name, index, each),
            capo_names.description if each.description is None else each.description,
            _distinct((*tags, *each.tags)),
        )
        for index, each in enumerate(_port_specs(spec))
    ]


def _hint(value: specs.HintValue) -> object:
    return {"Bool": value.bool_, "Number": value.number, "String": value.string}[value.type]


def _distinct(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))


def _boot(snapshot: Snapshot, spec: MachineSpec, user_data: bytes, path: str) -> Boot:
    if unsupported := fields.unsupported(spec, path):
        raise Halt(
            Blocked(Reason.UNSUPPORTED, f"Moorage cannot honour {', '.join(unsupported)}.", "Do without it.")
        )
    devices = [each.name for each in spec.additional_block_devices]
    if len({"", "root", *devices}) != len(devices) + 2:
        raise invalid(f"{path}.additionalBlockDevices need names that differ, and none can be root.")

    return Boot(
        image_id(snapshot, spec, path),
        flavor_id(snapshot, spec, path),
        user_data,
        _group_id(snapshot, spec.server_group, path) if spec.server_group else None,
    )


def image_id(snapshot: Snapshot, spec: MachineSpec, path: str) -> str:
    """Returns the id that the spec gives, or of the one image that its filter finds."""
    image, source = spec.image, f"{path}.image"
    if not image.id and image.filter and (image.filter.name or image.filter.tags):
        return str(lookups.image(snapshot, image.filter.name, source, image.filter.tags)["id"])
    return _given(image.id, source)


def flavor_id(snapshot: Snapshot, spec: MachineSpec, path: str) -> str:
    """Returns the id that the spec gives, or of the one flavor that its filter finds."""
    flavor, source = spec.flavor, f"{path}.flavor"
    if not flavor.id and flavor.filter and flavor.filter.name:
        return str(lookups.flavor(snapshot, flavor.filter.name, source)["id"])
    return _given(flavor.id, source)


def _group_id(snapshot: Snapshot, group: specs.NamedReference, path: str) -> str:
    source = f"{path}.serverGroup"
    if not group.id and group.filter and group.filter.name:
        found = [row for row in snapshot.where(SERVER_GROUP) if row["name"] == group.filter.name]
        return str(lookups.only(snapshot, SERVER_GROUP, found, group.filter.name, source)["id"])
    return _given(group.id, source)


def _given(id: str, source: str) -> str:
    if not id:
        raise invalid(f"{source} has neither an id nor a filter.")
    return id


def _disk(label: Label, size: int, volume: specs.Volume | specs.RootVolume | None, machine_zone: str) -> Disk:
    where = volume.availability_zone if volume else None
    zone = "" if where is None else machine_zone if where.from_ == "Machine" else where.name
    return Disk(label=label, size=size, volume_type=volume.type if volume else "", zone=zone)


def _further_disk(server_name: str, device: specs.BlockDevice, machine_zone: str) -> Disk:
    disk = _disk(names.volume(server_name, device.name), device.size_gib, device.storage.volume, machine_zone)
    return replace(disk, device=device.name, local=device.storage.type == "Local")


def _ports(
    snapshot: Snapshot, spec: MachineSpec, defaults: ClusterDefaults, labels: list[Label], path: str
) -> list[WantedPort]:
    def groups(refs: Sequence[specs.Reference], source: str) -> list[Id]:
        return [ref.id or follow(snapshot, SECURITY_GROUP, ref, source)["id"] for ref in refs]

    ports = []
    for index, (port, label) in enumerate(zip(_port_specs(spec), labels, strict=True)):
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
            WantedPort(
                label=label,
                location=location,
                fixed_ips=fixed_ips,
                security_groups=wanted,
                extra=_extra(port),
            )
        )
    return ports


def _port_network(
    snapshot: Snapshot, port: specs.PortSpec, defaults: ClusterDefaults, source: str
) -> tuple[Location, tuple[Fields, ...], bool]:
    """Returns a port's network, its fixed IPs, and whether ports there have port security."""
    network, location, asked = None, defaults.location, port.fixed_ips
    # The subnets of a port that gives only addresses may be on any network, and then they choose it.
    within: dict[str, str] = {}
    if port.network:
        network = follow(snapshot, NETWORK, port.network, f"{source}.network")
        within = {"network_id": network["id"]}
    elif not asked:
        asked = tuple(specs.FixedIp(each) for each in defaults.subnets)
        if location and isinstance(location.network_id, str):
            within = {"network_id": location.network_id}
    subnets = [
        follow(snapshot, SUBNET, each.subnet, f"{source}.fixedIPs", **within) if each.subnet else None
        for each in asked
    ]

    if network is None and (first := next(filter(None, subnets), None)):
        network = follow(snapshot, NETWORK, specs.Reference(first["network_id"]), source)
    if network:
        location = Location(network["id"])
    elif location is None:
        raise invalid(f"{source} names no network, and the cluster has none.")
    elif isinstance(location.network_id, str):
        network = follow(snapshot, NETWORK, specs.Reference(location.network_id), "the cluster's status")

    fixed_ips = tuple(
        given(subnet_id=subnet and subnet["id"], ip_address=each.ip_address)
        for each, subnet in zip(asked, subnets, strict=True)
    )
    secured = network.get("port_security_enabled", True) if network else defaults.port_security
    return location, fixed_ips, secured


def _extra(port: specs.PortSpec) -> Fields:
    """Returns the port's other fields, as Neutron names them."""
    profile = port.profile or specs.Profile()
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
