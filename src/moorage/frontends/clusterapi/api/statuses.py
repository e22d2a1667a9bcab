"""What we publish, in the shape of v1beta2. A status locates resources, and never proves that they are ours."""

from msgspec import field

from moorage.clients.kube.objects import Condition
from moorage.frontends.clusterapi.api.specs import CapoModel


class Initialization(CapoModel, frozen=True):
    provisioned: bool = False


class NamedResource(CapoModel, frozen=True):
    id: str
    name: str


class TaggedResource(NamedResource, frozen=True):
    tags: tuple[str, ...] = ()


class SubnetStatus(NamedResource, frozen=True):
    cidr: str
    tags: tuple[str, ...] = ()


class NetworkStatus(TaggedResource, frozen=True):
    subnets: tuple[SubnetStatus, ...] = ()


class RouterStatus(TaggedResource, frozen=True):
    ips: tuple[str, ...] = ()


class ApiBalancerStatus(NamedResource, frozen=True):
    ip: str
    internal_ip: str
    allowed_cidrs: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    load_balancer_network: NetworkStatus | None = None


class FailureDomain(CapoModel, frozen=True):
    name: str
    control_plane: bool | None = None
    attributes: dict[str, str] = field(default_factory=dict)


class PortId(CapoModel, frozen=True):
    id: str


class Resources(CapoModel, frozen=True):
    ports: tuple[PortId, ...] = ()


class Resolved(CapoModel, frozen=True):
    """The ids that a machine's filters led to when its server was made."""

    flavor_id: str = ""
    image_id: str = ""
    server_group_id: str = ""


class BastionStatus(CapoModel, frozen=True):
    id: str = ""
    name: str = ""
    ssh_key_name: str = ""
    state: str = ""
    ip: str = ""
    floating_ip: str = ""
    resources: Resources | None = None


class ClusterStatus(CapoModel, frozen=True):
    initialization: Initialization = Initialization()
    conditions: tuple[Condition, ...] = ()
    network: NetworkStatus | None = None
    external_network: TaggedResource | None = None
    router: RouterStatus | None = None
    api_server_managed_load_balancer: ApiBalancerStatus | None = None
    control_plane_security_group: NamedResource | None = None
    worker_security_group: NamedResource | None = None
    bastion_security_group: NamedResource | None = None
    bastion: BastionStatus | None = None
    failure_domains: tuple[FailureDomain, ...] = ()

    def group(self, role: str) -> NamedResource | None:
        """Returns the managed security group of this role, if there is one."""
        return {
            "controlplane": self.control_plane_security_group,
            "worker": self.worker_security_group,
            "bastion": self.bastion_security_group,
        }[role]


class MachineAddress(CapoModel, frozen=True):
    type: str
    address: str


class MachineStatus(CapoModel, frozen=True):
    initialization: Initialization = Initialization()
    conditions: tuple[Condition, ...] = ()
    instance_id: str = ""
    instance_state: str = ""
    addresses: tuple[MachineAddress, ...] = ()
    resolved: Resolved | None = None
    resources: Resources | None = None


class NodeInfo(CapoModel, frozen=True):
    operating_system: str = ""


class MachineTemplateStatus(CapoModel, frozen=True):
    """What the autoscaler needs to scale a group up from zero."""

    capacity: dict[str, int | str] = field(default_factory=dict)
    node_info: NodeInfo | None = None
    conditions: tuple[Condition, ...] = ()
