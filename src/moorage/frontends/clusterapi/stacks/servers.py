"""Turns a machine spec into a `WantedMachine`. Machines, bastions and OpenStackServers all come this way."""

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.frontends.clusterapi.api import fields
from moorage.frontends.clusterapi.api.specs.machine import (
    BlockDevice,
    HintValue,
    MachineSpec,
    RootVolume,
    Volume,
)
from moorage.frontends.clusterapi.api.specs.references import NamedReference
from moorage.frontends.clusterapi.api.statuses import InstanceStatus
from moorage.frontends.clusterapi.stacks import names, ports
from moorage.frontends.clusterapi.stacks.ports import ClusterDefaults, distinct
from moorage.frontends.clusterapi.stacks.references import invalid
from moorage.frontends.clusterapi.suppliers import Supplies
from moorage.frontends.shared.infrastructure import lookups
from moorage.frontends.shared.infrastructure.machine import (
    Boot,
    Disk,
    WantedMachine,
    port_key,
    trunk_key,
    volume_key,
)
from moorage.frontends.shared.infrastructure.part import Label
from moorage.model.balancer import Address
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import PORT, TRUNK
from moorage.model.kinds.nova import SERVER, SERVER_GROUP
from moorage.model.outcome import Blocked, Halt, Problem
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Claim


def server(
    snapshot: Snapshot,
    key: str,
    name: str,
    spec: MachineSpec,
    defaults: ClusterDefaults,
    supplies: Supplies,
    *,
    zone: str,
    user_data: bytes | Problem,
    path: str = "spec",
) -> WantedMachine:
    """Returns the machine that a spec asks for.

    Whatever cannot be looked up only keeps a missing server from being made.
    """
    tags, address = distinct((*spec.tags, *defaults.names.tags)), supplies.address
    bare = ports.unresolved(name, spec, tags, defaults.names.description)
    boot: Boot | Problem
    if isinstance(user_data, bytes):
        boot = lookups.or_obstacle(lambda: _boot(snapshot, spec, supplies, user_data, path))
    else:
        boot = user_data
    targets = lookups.or_obstacle(lambda: ports.resolved(snapshot, spec, defaults, bare, path))
    if isinstance(targets, Problem):
        boot, targets = targets if isinstance(boot, Boot) else boot, bare
    obstacle = None if isinstance(boot, Boot) else boot
    floating = address if isinstance(address, Address) else None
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
        floating=floating,
        floating_port=ports.routed_to(snapshot, targets, floating.address)
        if floating and floating.address
        else 0,
        problems=(address,) if isinstance(address, Problem) else (),
    )


def pointers(*published: InstanceStatus | None) -> tuple[list[str], list[str]]:
    """Returns the ids of the servers and of the ports that these statuses name."""
    statuses = [each for each in published if each]
    port_ids = [port.id for each in statuses if each.resources for port in each.resources.ports]
    return [each.instance_id for each in statuses if each.instance_id], port_ids


def claims(
    snapshot: Snapshot,
    key: str,
    name: str,
    spec: MachineSpec,
    server_ids: Iterable[str],
    port_ids: Iterable[str],
) -> list[Claim]:
    """Returns the claims on what CAPO made for a machine.

    A server that is pointed at leads to its ports and volumes, and a port to its trunk.
    """
    server_ids, port_ids, volumes = distinct(server_ids), list(port_ids), []
    devices = [each.name for each in spec.additional_block_devices if each.storage.type == "Volume"]
    labels = {device: names.volume(name, device) for device in [""] * bool(spec.root_volume) + devices}
    for id in server_ids:
        row = snapshot.get(SERVER, id)
        if isinstance(row, dict) and not row["marks"] and row["name"] == name:
            port_ids += [port["id"] for port in snapshot.where(PORT, device_id=id)]
            named = (each for label in labels.values() for each in snapshot.where(VOLUME, name=label.name))
            volumes += [
                each["id"] for each in named if any(a["server_id"] == id for a in each["attachments"])
            ]
    found = [Claim(SERVER, key, server_ids, name)]
    for index, port in enumerate(ports.unresolved(name, spec, (), "")):
        found.append(Claim(PORT, port_key(key, index), distinct(port_ids), port.label.name))
        if port.trunk:
            found.append(Claim(TRUNK, trunk_key(key, index), _trunks_on(snapshot, port_ids), port.label.name))
    return found + [
        Claim(VOLUME, volume_key(key, each), tuple(volumes), label.name) for each, label in labels.items()
    ]


def _trunks_on(snapshot: Snapshot, port_ids: Iterable[str]) -> tuple[str, ...]:
    found = (snapshot.get(PORT, id) for id in port_ids)
    return distinct(
        (row.get("trunk_details") or {}).get("trunk_id", "") for row in found if isinstance(row, dict)
    )


def _hint(value: HintValue) -> object:
    return {"Bool": value.bool_, "Number": value.number, "String": value.string}[value.type]


def _boot(snapshot: Snapshot, spec: MachineSpec, supplies: Supplies, user_data: bytes, path: str) -> Boot:
    if unsupported := fields.unsupported(spec, path):
        raise Halt(
            Blocked(Reason.UNSUPPORTED, f"Moorage cannot honour {', '.join(unsupported)}.", "Do without it.")
        )
    devices = [each.name for each in spec.additional_block_devices]
    if len({"", "root", *devices}) != len(devices) + 2:
        raise invalid(f"{path}.additionalBlockDevices need names that differ, and none can be root.")
    if isinstance(supplies.address, Problem):
        raise Halt(supplies.address)

    return Boot(
        image_id(snapshot, spec, supplies, path),
        flavor_id(snapshot, spec, path),
        user_data,
        _group_id(snapshot, spec.server_group, path) if spec.server_group else None,
    )


def image_id(snapshot: Snapshot, spec: MachineSpec, supplies: Supplies, path: str) -> str:
    """Returns the id that the spec or ORC gives, or of the one image that the spec's filter finds."""
    if isinstance(supplies.image_id, Problem):
        raise Halt(supplies.image_id)
    if supplies.image_id:
        return supplies.image_id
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


def _group_id(snapshot: Snapshot, group: NamedReference, path: str) -> str:
    source = f"{path}.serverGroup"
    if not group.id and group.filter and group.filter.name:
        found = [row for row in snapshot.where(SERVER_GROUP) if row["name"] == group.filter.name]
        return str(lookups.only(snapshot, SERVER_GROUP, found, group.filter.name, source)["id"])
    return _given(group.id, source)


def _given(id: str, source: str) -> str:
    if not id:
        raise invalid(f"{source} has neither an id nor a filter.")
    return id


def _disk(label: Label, size: int, volume: Volume | RootVolume | None, machine_zone: str) -> Disk:
    where = volume.availability_zone if volume else None
    zone = "" if where is None else machine_zone if where.from_ == "Machine" else where.name
    return Disk(label=label, size=size, volume_type=volume.type if volume else "", zone=zone)


def _further_disk(server_name: str, device: BlockDevice, machine_zone: str) -> Disk:
    disk = _disk(names.volume(server_name, device.name), device.size_gib, device.storage.volume, machine_zone)
    return replace(disk, device=device.name, local=device.storage.type == "Local")
