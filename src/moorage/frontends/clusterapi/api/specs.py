"""What users write, in the shape of v1beta2. The CRDs are generated from these and from `statuses`."""

from typing import Literal

from msgspec import Struct, field

_SPELLINGS = {"id": "ID", "ip": "IP", "ips": "IPs", "cidrs": "CIDRs", "gib": "GiB"}
_SPELLINGS |= {word: word.upper() for word in ("ra", "hw", "vf")}


def _go_case(name: str) -> str:
    first, *rest = name.rstrip("_").split("_")
    return first + "".join(_SPELLINGS.get(word, word.title()) for word in rest)


class CapoModel(Struct, frozen=True, rename=_go_case, omit_defaults=True):
    """A part of CAPO's API. Its attributes have their JSON names as Go spells them, such as `subnetID`."""


class Filter(CapoModel, frozen=True):
    name: str = ""
    description: str = ""
    project_id: str = ""
    tags: tuple[str, ...] = ()
    tags_any: tuple[str, ...] = ()
    not_tags: tuple[str, ...] = ()
    not_tags_any: tuple[str, ...] = ()


class SubnetFilter(Filter, frozen=True):
    cidr: str = ""
    gateway_ip: str = ""
    ip_version: int = 0
    ipv6_address_mode: str = ""
    ipv6_ra_mode: str = ""


class Reference(CapoModel, frozen=True):
    """Names a resource by its id, or else by a filter that has to match exactly one."""

    id: str = ""
    filter: Filter | None = None


class SubnetReference(CapoModel, frozen=True):
    id: str = ""
    filter: SubnetFilter | None = None


class Name(CapoModel, frozen=True):
    name: str = ""


class NamedReference(CapoModel, frozen=True):
    id: str = ""
    filter: Name | None = None


class ImageFilter(CapoModel, frozen=True):
    name: str = ""
    tags: tuple[str, ...] = ()


class Image(CapoModel, frozen=True):
    id: str = ""
    filter: ImageFilter | None = None
    image_ref: Name | None = None


class IdentityRef(CapoModel, frozen=True):
    name: str
    cloud_name: str
    region: str = ""
    type: Literal["Secret", "ClusterIdentity"] = "Secret"


class VolumeZone(CapoModel, frozen=True):
    from_: Literal["Name", "Machine"] = "Name"
    name: str = ""


class Volume(CapoModel, frozen=True):
    type: str = ""
    availability_zone: VolumeZone | None = None


class RootVolume(CapoModel, frozen=True):
    size_gib: int
    type: str = ""
    availability_zone: VolumeZone | None = None


class Storage(CapoModel, frozen=True):
    type: Literal["Local", "Volume"]
    volume: Volume | None = None


class BlockDevice(CapoModel, frozen=True):
    name: str
    size_gib: int
    storage: Storage


class FixedIp(CapoModel, frozen=True):
    subnet: SubnetReference | None = None
    ip_address: str = ""


class AddressPair(CapoModel, frozen=True):
    ip_address: str
    mac_address: str = ""


class Profile(CapoModel, frozen=True):
    ovs_hw_offload: bool | None = None
    trusted_vf: bool | None = None


class KeyValue(CapoModel, frozen=True):
    key: str
    value: str


class ValueSpec(KeyValue, frozen=True):
    name: str


class PortSpec(CapoModel, frozen=True):
    network: Reference | None = None
    fixed_ips: tuple[FixedIp, ...] = ()
    security_groups: tuple[Reference, ...] = ()
    name_suffix: str = ""
    description: str | None = None
    tags: tuple[str, ...] = ()
    trunk: bool | None = None
    admin_state_up: bool | None = None
    mac_address: str = ""
    allowed_address_pairs: tuple[AddressPair, ...] = ()
    host_id: str = ""
    vnic_type: str = ""
    profile: Profile | None = None
    enable_port_security: bool | None = None
    propagate_uplink_status: bool | None = None
    value_specs: tuple[ValueSpec, ...] = ()


class HintValue(CapoModel, frozen=True):
    type: Literal["Bool", "String", "Number"]
    bool_: bool = False
    number: int = 0
    string: str = ""


class Hint(CapoModel, frozen=True):
    name: str
    value: HintValue


class PoolReference(CapoModel, frozen=True):
    kind: str
    name: str
    api_group: str = ""


class MachineSpec(CapoModel, frozen=True):
    flavor: NamedReference
    image: Image
    provider_id: str = ""
    identity_ref: IdentityRef | None = None
    ssh_key_name: str = ""
    ports: tuple[PortSpec, ...] = ()
    security_groups: tuple[Reference, ...] = ()
    trunk: bool = False
    tags: tuple[str, ...] = ()
    server_metadata: tuple[KeyValue, ...] = ()
    config_drive: bool = False
    root_volume: RootVolume | None = None
    additional_block_devices: tuple[BlockDevice, ...] = ()
    server_group: NamedReference | None = None
    scheduler_hint_additional_properties: tuple[Hint, ...] = ()
    floating_ip_pool_ref: PoolReference | None = None


class AllocationPool(CapoModel, frozen=True):
    start: str
    end: str


class ManagedSubnet(CapoModel, frozen=True):
    cidr: str
    dns_nameservers: tuple[str, ...] = ()
    allocation_pools: tuple[AllocationPool, ...] = ()


class ManagedNetwork(CapoModel, frozen=True):
    mtu: int | None = None
    enable_port_security: bool | None = None


class ExternalIp(CapoModel, frozen=True):
    subnet: SubnetReference
    fixed_ip: str = ""


class ManagedRouter(CapoModel, frozen=True):
    external_ips: tuple[ExternalIp, ...] = ()


class RuleSpec(CapoModel, frozen=True):
    name: str
    direction: Literal["ingress", "egress"]
    description: str = ""
    ether_type: str = ""
    protocol: str = ""
    port_range_min: int | None = None
    port_range_max: int | None = None
    remote_group_id: str = ""
    remote_ip_prefix: str = ""
    remote_managed_groups: tuple[Literal["bastion", "controlplane", "worker"], ...] = ()


class ManagedGroups(CapoModel, frozen=True):
    allow_all_in_cluster_traffic: bool = False
    cluster_nodes_security_group_rules: tuple[RuleSpec, ...] = ()
    control_plane_nodes_security_group_rules: tuple[RuleSpec, ...] = ()
    worker_nodes_security_group_rules: tuple[RuleSpec, ...] = ()


class MonitorSpec(CapoModel, frozen=True):
    delay: int = 0
    timeout: int = 0
    max_retries: int = 0
    max_retries_down: int = 0


class LoadBalancerSpec(CapoModel, frozen=True):
    enabled: bool = True
    additional_ports: tuple[int, ...] = ()
    allowed_cidrs: tuple[str, ...] = ()
    provider: str = ""
    flavor: str = ""
    availability_zone: str = ""
    network: Reference | None = None
    subnets: tuple[SubnetReference, ...] = ()
    monitor: MonitorSpec | None = None


class ApiServer(CapoModel, frozen=True):
    port: int = 0
    fixed_ip: str = ""
    floating_ip: str = ""
    enable_floating_ip: bool | None = None
    managed_load_balancer: LoadBalancerSpec | None = None


class BastionSpec(CapoModel, frozen=True):
    enabled: bool = True
    spec: MachineSpec | None = None
    availability_zone: str = ""
    floating_ip: str = ""


class ControlPlaneEndpoint(CapoModel, frozen=True):
    host: str = ""
    port: int = 0


class ClusterSpec(CapoModel, frozen=True):
    identity_ref: IdentityRef
    managed_subnets: tuple[ManagedSubnet, ...] = ()
    managed_network: ManagedNetwork | None = None
    managed_router: ManagedRouter | None = None
    network: Reference | None = None
    subnets: tuple[SubnetReference, ...] = ()
    primary_subnet: SubnetReference | None = None
    router: Reference | None = None
    external_network: Reference | None = None
    enable_external_network: bool | None = None
    managed_security_groups: ManagedGroups | None = None
    api_server: ApiServer = ApiServer()
    control_plane_endpoint: ControlPlaneEndpoint = ControlPlaneEndpoint()
    control_plane_availability_zones: tuple[str, ...] = ()
    control_plane_omit_availability_zone: bool = False
    bastion: BastionSpec | None = None
    tags: tuple[str, ...] = ()

    @property
    def balancer(self) -> LoadBalancerSpec | None:
        """The load balancer's settings, if one is wanted."""
        balancer = self.api_server.managed_load_balancer
        return balancer if balancer and balancer.enabled else None

    @property
    def bastion_wanted(self) -> BastionSpec | None:
        """The bastion's settings, if one is wanted."""
        return self.bastion if self.bastion and self.bastion.enabled else None


class Requirement(CapoModel, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Selector(CapoModel, frozen=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()


class SecretReference(CapoModel, frozen=True):
    name: str
    namespace: str


class ClusterIdentitySpec(CapoModel, frozen=True):
    secret_ref: SecretReference
    namespace_selector: Selector | None = None
