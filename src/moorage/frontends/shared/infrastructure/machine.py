"""A machine: its ports and volumes, the server that is given them, and its floating IP."""

import base64
from collections.abc import Mapping

from msgspec import Struct

from moorage.frontends.shared.infrastructure.network import Location
from moorage.frontends.shared.infrastructure.part import Id, Label, Part, given
from moorage.model.balancer import Address
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import PORT, TRUNK
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Waiting
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Ref
from moorage.model.stack import PortAddress, Resource

USER_DATA_LIMIT = 65535  # Nova's, after base64


class WantedPort(Struct, frozen=True, kw_only=True):
    label: Label  # its name is how a live owner finds it, so it has to have one
    location: Location
    security_groups: tuple[Id, ...] | None = None  # None: the project's default group
    fixed_ips: tuple[Fields, ...] = ()  # in place of an address on each of the location's subnets
    trunk: bool = False  # it is the parent of a trunk, which has its label
    extra: Fields = {}  # any more of Neutron's fields
    obstacle: Waiting | Blocked | None = None  # why it cannot be made now


class Disk(Struct, frozen=True, kw_only=True):
    """A server's root volume, or another block device."""

    label: Label
    size: int  # GiB
    device: str = ""  # the tag by which the guest knows it
    local: bool = False  # on the hypervisor, out of the flavor's ephemeral space; otherwise a Cinder volume
    volume_type: str = ""
    zone: str = ""


class Boot(Struct, frozen=True):
    """What is needed to make a server, and never again."""

    image_id: str
    flavor_id: str
    user_data: bytes = b""
    server_group_id: Id | None = None

    def __repr__(self) -> str:
        return f"Boot({self.image_id}, {self.flavor_id})"  # user data holds secrets


class WantedMachine(Struct, frozen=True, kw_only=True):
    """A server with its ports, disks and floating IP."""

    key: str  # of the server; those of its other parts follow from it
    name: str
    boot: Boot | Waiting | Blocked  # or why it cannot be made now, which is no matter while it exists
    ports: tuple[WantedPort, ...]
    root: Disk | None = None
    disks: tuple[Disk, ...] = ()
    zone: str = ""
    key_name: str = ""
    config_drive: bool = False
    metadata: Mapping[str, str] = {}
    tags: tuple[str, ...] = ()
    hints: Fields = {}
    floating: Address | None = None
    floating_port: int = 0  # the index of the port that gets it
    floating_key: str = ""  # one of its own lets the address outlive this server
    replace_on_error: bool = False
    problems: tuple[Waiting | Blocked, ...] = ()  # which hold nothing back


def port_key(key: str, index: int = 0) -> str:
    """Returns the key of one of the ports of the server with this key."""
    return f"{key}.p{index}"


def trunk_key(key: str, index: int) -> str:
    """Returns the key of the trunk on one of the server's ports."""
    return f"{key}.t{index}"


def volume_key(key: str, device: str = "") -> str:
    """Returns the key of the server's volume for this device, or without one of its root volume."""
    return f"{key}.v.{device}" if device else f"{key}.root"


def address_key(key: str) -> str:
    """Returns the key of the server's floating IP."""
    return f"{key}.ip"


def machine(spec: WantedMachine) -> Part:
    """Returns the machine's ports, trunks, floating IP, volumes and server."""
    boot = _within_limit(spec.name, spec.boot) if isinstance(spec.boot, Boot) else spec.boot
    disks = (*([spec.root] if spec.root else ()), *spec.disks)
    volumes = [_volume(spec, disk, boot) for disk in disks if not disk.local]
    trunks = [_trunk(spec, index, port) for index, port in enumerate(spec.ports) if port.trunk]
    fields = _server(spec, boot, disks) if isinstance(boot, Boot) else {"name": spec.name}
    server = Resource(
        SERVER,
        spec.key,
        {**fields, "tags": list(spec.tags)},
        # A server that boots before its subnet has a way out gets no metadata, and never tries again.
        # And Neutron makes no trunk on a port that a server has.
        after=(*spec.ports[0].location.routed_after, *(each.key for each in trunks)),
        replace_on_error=spec.replace_on_error,
        obstacle=None if isinstance(boot, Boot) else boot,
    )
    return connections(spec) + Part(resources=(*trunks, *volumes, server), problems=spec.problems)


def connections(spec: WantedMachine) -> Part:
    """Returns a machine's ports and floating IP alone, for whoever needs the addresses before it can say what boots."""
    ports = tuple(_port(spec, index, port) for index, port in enumerate(spec.ports))
    if spec.floating is None:
        return Part(resources=ports)
    key, port = spec.floating_key or address_key(spec.key), Ref(port_key(spec.key, spec.floating_port))
    address = PortAddress(key, port, spec.floating, spec.ports[spec.floating_port].location.routed_after)
    return Part(resources=ports, addresses=(address,))


def _port(spec: WantedMachine, index: int, port: WantedPort) -> Resource:
    on_subnet = [{"subnet_id": id} for id in (port.location.subnet_id, port.location.ipv6_subnet_id) if id]
    fields = {
        **port.label.fields(),
        **given(network_id=port.location.network_id, fixed_ips=list(port.fixed_ips) or on_subnet),
        **({} if port.security_groups is None else {"security_groups": list(port.security_groups)}),
        **port.extra,
    }
    return Resource(PORT, port_key(spec.key, index), fields, obstacle=port.obstacle, part_of=spec.key)


def _trunk(spec: WantedMachine, index: int, port: WantedPort) -> Resource:
    fields = {**port.label.fields(), "port_id": Ref(port_key(spec.key, index))}
    return Resource(TRUNK, trunk_key(spec.key, index), fields, obstacle=port.obstacle, part_of=spec.key)


def _within_limit(name: str, boot: Boot) -> Boot | Blocked:
    if len(base64.b64encode(boot.user_data)) <= USER_DATA_LIMIT:
        return boot
    message = (
        f"The user data of {name} is {len(boot.user_data)} bytes, and Nova takes {USER_DATA_LIMIT // 4 * 3}."
    )
    return Blocked(Reason.REFUSED, message, "Make it smaller, or compress it with gzip.")


def _disk_key(spec: WantedMachine, disk: Disk) -> str:
    return volume_key(spec.key, "" if disk is spec.root else disk.device)


def _volume(spec: WantedMachine, disk: Disk, boot: Boot | Waiting | Blocked) -> Resource:
    fields = given(
        name=disk.label.name,
        description=disk.label.description,
        size=disk.size,
        imageRef=boot.image_id if isinstance(boot, Boot) and disk is spec.root else None,
        volume_type=disk.volume_type,
        availability_zone=disk.zone,
    )
    obstacle = None if isinstance(boot, Boot) else boot
    return Resource(VOLUME, _disk_key(spec, disk), fields, obstacle=obstacle, part_of=spec.key)


def _block_device(spec: WantedMachine, disk: Disk) -> Fields:
    mapping = given(boot_index=0 if disk is spec.root else -1, delete_on_termination=True, tag=disk.device)
    if disk.local:
        return mapping | {"source_type": "blank", "destination_type": "local", "volume_size": disk.size}
    return mapping | {
        "source_type": "volume",
        "destination_type": "volume",
        "uuid": Ref(_disk_key(spec, disk)),
    }


def _server(spec: WantedMachine, boot: Boot, disks: tuple[Disk, ...]) -> Fields:
    mappings = [_block_device(spec, disk) for disk in disks]
    if mappings and not spec.root:
        # Once there is any mapping, Nova wants the image's among them.
        image = {"source_type": "image", "destination_type": "local", "uuid": boot.image_id}
        mappings.insert(0, {**image, "boot_index": 0, "delete_on_termination": True})
    hints = {**spec.hints, **given(group=boot.server_group_id)}
    return given(
        name=spec.name,
        imageRef=None if spec.root else boot.image_id,
        flavorRef=boot.flavor_id,
        networks=[{"port": Ref(port_key(spec.key, index))} for index in range(len(spec.ports))],
        availability_zone=spec.zone,
        key_name=spec.key_name,
        user_data=base64.b64encode(boot.user_data).decode(),
        config_drive=spec.config_drive or None,
        metadata=dict(spec.metadata),
        block_device_mapping_v2=mappings,
        **{"os:scheduler_hints": hints},
    )
