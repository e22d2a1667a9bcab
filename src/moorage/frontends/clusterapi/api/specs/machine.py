"""The spec of a server: a machine's, a bastion's, or one that stands alone."""

from typing import Annotated, Literal

from moorage.frontends.clusterapi.api.describing import NOT_EMPTY, POSITIVE, CapoModel, keyed_by, rules
from moorage.frontends.clusterapi.api.specs.identity import IdentityRef
from moorage.frontends.clusterapi.api.specs.references import (
    Image,
    Name,
    NamedReference,
    PoolReference,
    Reference,
    SubnetReference,
)

_NOVA_TEXT = {"maxLength": 255}


class VolumeZone(CapoModel, frozen=True):
    SCHEMA = rules({"has(self.name) == (self.from == 'Name')": "give a name, or set from to Machine"})

    from_: Annotated[Literal["Name", "Machine"], "Machine takes the zone of the server."] = "Name"
    name: Annotated[str, "The name of one of Cinder's zones."] = ""


_VolumeType = Annotated[str, "The name of a volume type; by default Cinder chooses."]
_VolumeZone = Annotated[VolumeZone | None, "The volume's zone; by default Cinder chooses."]


class Volume(CapoModel, frozen=True):
    type: _VolumeType = ""
    availability_zone: _VolumeZone = None


class RootVolume(CapoModel, frozen=True):
    size_gib: Annotated[int, "Its size in GiB, which has to hold the image.", POSITIVE]
    type: _VolumeType = ""
    availability_zone: _VolumeZone = None


class Storage(CapoModel, frozen=True):
    type: Annotated[
        Literal["Local", "Volume"], "Local is part of the flavor's ephemeral disk; Volume is Cinder's."
    ]
    volume: Annotated[Volume | None, "The settings of a Volume."] = None


class BlockDevice(CapoModel, frozen=True):
    SCHEMA = rules({"self.name != 'root'": "the name root is that of the root volume"})

    name: Annotated[str, "The tag by which the server knows it. It also ends the volume's name.", NOT_EMPTY]
    size_gib: Annotated[int, "Its size in GiB.", POSITIVE]
    storage: Annotated[Storage, "Where its data is kept."]


class FixedIp(CapoModel, frozen=True):
    subnet: Annotated[SubnetReference | None, "The subnet to take an address from."] = None
    ip_address: Annotated[str, "The address; by default any that is free."] = ""


class AddressPair(CapoModel, frozen=True):
    ip_address: Annotated[str, "An address or a range.", NOT_EMPTY]
    mac_address: Annotated[str, "The MAC address that goes with it; by default the port's."] = ""


class Profile(CapoModel, frozen=True):
    ovs_hw_offload: Annotated[bool | None, "Asks for a port whose switching the card does (switchdev)."] = (
        None
    )
    trusted_vf: Annotated[bool | None, "Asks for a trusted virtual function of an SR-IOV card."] = None


class KeyValue(CapoModel, frozen=True):
    key: Annotated[str, "The key.", NOT_EMPTY, _NOVA_TEXT]
    value: Annotated[str, "Its value.", _NOVA_TEXT]


class ValueSpec(CapoModel, frozen=True):
    key: Annotated[str, "The field, as Neutron names it.", NOT_EMPTY]
    value: Annotated[str, "Its value."]
    name: Annotated[str, "Tells this entry from the others, and is not sent."]


class PortSpec(CapoModel, frozen=True):
    SCHEMA = rules(
        {
            "self.?enablePortSecurity.orValue(true) || !has(self.securityGroups) || size(self.securityGroups) == 0": (
                "a port without port security can have no security groups"
            )
        }
    )

    network: Annotated[Reference | None, "Its network; by default that of its subnets, or the cluster's."] = (
        None
    )
    fixed_ips: Annotated[tuple[FixedIp, ...], "Its addresses; by default Neutron chooses."] = ()
    security_groups: Annotated[
        tuple[Reference, ...], "Its groups, in place of the cluster's managed one."
    ] = ()
    name_suffix: Annotated[str, "Follows the server's name in the port's; by default its index."] = ""
    description: Annotated[str | None, "Its description, to which Moorage adds its mark."] = None
    tags: Annotated[tuple[str, ...], "Its tags, besides the server's."] = ()
    trunk: Annotated[
        bool | None, "Whether it is the parent of a trunk; by default as the server's trunk says."
    ] = None
    admin_state_up: Annotated[bool | None, "With false, it carries no traffic."] = None
    mac_address: Annotated[str, "Its MAC address; by default Neutron chooses."] = ""
    allowed_address_pairs: Annotated[tuple[AddressPair, ...], "Further addresses that it may send from."] = ()
    host_id: Annotated[str, "The host to bind it to, which takes an administrator."] = ""
    vnic_type: Annotated[str, "How it is attached, such as normal, direct or baremetal."] = ""
    profile: Annotated[Profile | None, "Its binding profile."] = None
    enable_port_security: Annotated[
        bool | None,
        "Whether security groups and the guard against spoofing apply; by default as on its network.",
    ] = None
    propagate_uplink_status: Annotated[
        bool | None, "Whether a virtual function's link follows its card's."
    ] = None
    value_specs: Annotated[
        tuple[ValueSpec, ...], "Further fields for its create call.", keyed_by("name")
    ] = ()


class HintValue(CapoModel, frozen=True):
    SCHEMA = rules(
        {
            f"has(self.{type.lower()}) == (self.type == '{type}')": f"{type.lower()} goes with the type {type}"
            for type in ("Bool", "Number", "String")
        }
    )

    type: Annotated[Literal["Bool", "String", "Number"], "Which of the other fields holds the value."]
    bool_: Annotated[bool, "The value of a Bool."] = False
    number: Annotated[int, "The value of a Number."] = 0
    string: Annotated[str, "The value of a String.", _NOVA_TEXT] = ""


class Hint(CapoModel, frozen=True):
    name: Annotated[str, "The hint's name.", NOT_EMPTY]
    value: Annotated[HintValue, "Its value."]


class MachineSpec(CapoModel, frozen=True):
    flavor: Annotated[NamedReference, "The server's flavor."]
    image: Annotated[Image, "The image that it boots from."]
    provider_id: Annotated[str, "Set by Moorage once the server runs: openstack://REGION/ID."] = ""
    identity_ref: Annotated[
        IdentityRef | None, "Its credentials; for a machine, by default its cluster's."
    ] = None
    ssh_key_name: Annotated[str, "The name of a key pair in Nova."] = ""
    ports: Annotated[
        tuple[PortSpec, ...],
        "Its ports, in order; by default one on the cluster's network.",
        {"maxItems": 256},
    ] = ()
    security_groups: Annotated[tuple[Reference, ...], "Further groups for each of its ports."] = ()
    trunk: Annotated[
        bool, "Makes each port the parent of a trunk. A trunk's subports are deleted with the server."
    ] = False
    tags: Annotated[
        tuple[str, ...], "Tags for the server, its ports and its trunks, besides the cluster's."
    ] = ()
    server_metadata: Annotated[tuple[KeyValue, ...], "The server's metadata in Nova.", keyed_by("key")] = ()
    config_drive: Annotated[bool, "Gives it its user data on a drive too."] = False
    root_volume: Annotated[RootVolume | None, "Boots it from a new volume, which is deleted with it."] = None
    additional_block_devices: Annotated[
        tuple[BlockDevice, ...], "Further disks, which are deleted with it.", keyed_by("name")
    ] = ()
    server_group: Annotated[NamedReference | None, "An existing server group to put it into."] = None
    scheduler_hint_additional_properties: Annotated[
        tuple[Hint, ...], "Further hints for Nova's scheduler.", keyed_by("name")
    ] = ()
    floating_ip_pool_ref: Annotated[
        PoolReference | None, "A pool that gives it a floating IP, through an IPAddressClaim."
    ] = None


class ServerSpec(MachineSpec, frozen=True):
    """Of an OpenStackServer, which has in its own spec what a machine takes from its Machine."""

    availability_zone: Annotated[str, "Nova's zone; by default Nova chooses."] = ""
    user_data_ref: Annotated[
        Name | None, "A Secret in this namespace whose key value holds the user data."
    ] = None
