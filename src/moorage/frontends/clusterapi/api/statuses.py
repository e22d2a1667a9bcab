"""What we publish, in the shape of v1beta2. A status locates resources, and never proves that they are ours."""

from typing import Annotated

from msgspec import field

from moorage.clients.kube.objects import Condition
from moorage.frontends.clusterapi.api.describing import CapoModel, keyed_by


class Initialization(CapoModel, frozen=True):
    provisioned: Annotated[bool, "It has been complete once. This is never taken back."] = False


_Conditions = Annotated[
    tuple[Condition, ...],
    "Ready says whether all is as the spec says, and otherwise why not.",
    keyed_by("type"),
]
_Initialization = Annotated[Initialization, "What Cluster API waits for."]
_Tags = Annotated[tuple[str, ...], "Its tags, without Moorage's mark."]
_ServerId = Annotated[str, "The server's id."]
_ServerState = Annotated[str, "The server's status in Nova, such as ACTIVE."]


class NamedResource(CapoModel, frozen=True):
    id: Annotated[str, "Its id."]
    name: Annotated[str, "Its name."]


class TaggedResource(NamedResource, frozen=True):
    tags: _Tags = ()


class SubnetStatus(NamedResource, frozen=True):
    cidr: Annotated[str, "Its address range."]
    tags: _Tags = ()


class NetworkStatus(TaggedResource, frozen=True):
    subnets: Annotated[tuple[SubnetStatus, ...], "Those of its subnets that are used."] = ()


class RouterStatus(TaggedResource, frozen=True):
    ips: Annotated[tuple[str, ...], "Its external addresses, from which the cluster's requests come."] = ()


class ApiBalancerStatus(NamedResource, frozen=True):
    ip: Annotated[str, "Its floating IP, if it has one."]
    internal_ip: Annotated[str, "Its virtual IP."]
    allowed_cidrs: Annotated[tuple[str, ...], "The ranges that may connect; if none, anybody may."] = ()
    tags: _Tags = ()
    load_balancer_network: Annotated[NetworkStatus | None, "Its network, if that is not the cluster's."] = (
        None
    )


class FailureDomain(CapoModel, frozen=True):
    name: Annotated[str, "The zone's name."]
    control_plane: Annotated[bool | None, "Whether the control plane may use it."] = None
    attributes: Annotated[dict[str, str], "Moorage sets none."] = field(default_factory=dict)


class PortId(CapoModel, frozen=True):
    id: Annotated[str, "The port's id."]


class Resources(CapoModel, frozen=True):
    ports: Annotated[tuple[PortId, ...], "Its ports, in the order of the spec."] = ()


_Resources = Annotated[Resources | None, "What was made for the server."]


class Resolved(CapoModel, frozen=True):
    flavor_id: Annotated[str, "The flavor's id."] = ""
    image_id: Annotated[str, "The image's id."] = ""
    server_group_id: Annotated[str, "The server group's id."] = ""


class BastionStatus(CapoModel, frozen=True):
    id: _ServerId = ""
    name: Annotated[str, "The server's name."] = ""
    ssh_key_name: Annotated[str, "The key pair that logs in."] = ""
    state: _ServerState = ""
    ip: Annotated[str, "Its address on the cluster's network."] = ""
    floating_ip: Annotated[str, "The address to log in at."] = ""
    resources: _Resources = None


class ClusterStatus(CapoModel, frozen=True):
    initialization: _Initialization = Initialization()
    conditions: _Conditions = ()
    network: Annotated[NetworkStatus | None, "The cluster's network, made or borrowed."] = None
    external_network: Annotated[TaggedResource | None, "The network of its floating IPs."] = None
    router: Annotated[RouterStatus | None, "Its router, made or borrowed."] = None
    api_server_managed_load_balancer: Annotated[ApiBalancerStatus | None, "The API's load balancer."] = None
    control_plane_security_group: Annotated[NamedResource | None, "The control plane's managed group."] = None
    worker_security_group: Annotated[NamedResource | None, "The workers' managed group."] = None
    bastion_security_group: Annotated[NamedResource | None, "The bastion's managed group."] = None
    bastion: Annotated[BastionStatus | None, "The bastion."] = None
    failure_domains: Annotated[
        tuple[FailureDomain, ...], "Nova's zones, over which machines are spread."
    ] = ()

    def group(self, role: str) -> NamedResource | None:
        """Returns the managed security group of this role, if there is one."""
        return {
            "controlplane": self.control_plane_security_group,
            "worker": self.worker_security_group,
            "bastion": self.bastion_security_group,
        }[role]


class MachineAddress(CapoModel, frozen=True):
    type: Annotated[str, "InternalIP, ExternalIP or InternalDNS."]
    address: Annotated[str, "The address or the name."]


class InstanceStatus(CapoModel, frozen=True):
    """What machines and OpenStackServers alike say of their servers."""

    conditions: _Conditions = ()
    instance_id: _ServerId = ""
    instance_state: _ServerState = ""
    addresses: Annotated[tuple[MachineAddress, ...], "Its addresses, beginning with its first port's."] = ()
    resolved: Annotated[Resolved | None, "What the spec's filters led to when the server was made."] = None
    resources: _Resources = None


class MachineStatus(InstanceStatus, frozen=True):
    initialization: _Initialization = Initialization()


class ServerStatus(InstanceStatus, frozen=True, kw_only=True):
    ready: Annotated[bool, "Whether the server runs.", {"default": False}]


class PoolStatus(CapoModel, frozen=True):
    claimed_ips: Annotated[tuple[str, ...], "The addresses that claims hold.", {"default": []}]
    available_ips: Annotated[tuple[str, ...], "The addresses that the next claims get.", {"default": []}]
    failed_ips: Annotated[
        tuple[str, ...],
        "Claimed or preallocated addresses that the project lacks, or uses for something else.",
    ] = ()
    floating_ip_network: Annotated[
        TaggedResource | None, "The network that addresses are allocated from."
    ] = None
    conditions: _Conditions = ()


class NodeInfo(CapoModel, frozen=True):
    operating_system: Annotated[str, "The image's os_type."] = ""


class MachineTemplateStatus(CapoModel, frozen=True):
    """What the autoscaler needs to scale a group up from zero."""

    capacity: Annotated[dict[str, int | str], "The flavor's CPUs, memory and storage."] = field(
        default_factory=dict
    )
    node_info: Annotated[NodeInfo | None, "What a Node from this template would run."] = None
    conditions: _Conditions = ()
