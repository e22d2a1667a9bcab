"""What we publish, in the shape of v1beta2. A status locates resources, and never proves that they are ours."""

from msgspec import field

from moorage.clients.kube.objects import Condition
from moorage.frontends.clusterapi.specs import Shape


class Initialization(Shape, frozen=True):
    provisioned: bool = False


class Group(Shape, frozen=True):
    id: str
    name: str


class Tagged(Group, frozen=True):
    tags: tuple[str, ...] = ()


class Subnet(Group, frozen=True):
    cidr: str
    tags: tuple[str, ...] = ()


class Network(Tagged, frozen=True):
    subnets: tuple[Subnet, ...] = ()


class Router(Tagged, frozen=True):
    ips: tuple[str, ...] = ()


class LoadBalancer(Group, frozen=True):
    ip: str
    internal_ip: str
    allowed_cidrs: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    load_balancer_network: Network | None = None


class FailureDomain(Shape, frozen=True):
    name: str
    control_plane: bool | None = None
    attributes: dict[str, str] = field(default_factory=dict)


class PortId(Shape, frozen=True):
    id: str


class Resources(Shape, frozen=True):
    ports: tuple[PortId, ...] = ()


class Resolved(Shape, frozen=True):
    flavor_id: str = ""
    image_id: str = ""
    server_group_id: str = ""


class Bastion(Shape, frozen=True):
    id: str = ""
    name: str = ""
    ssh_key_name: str = ""
    state: str = ""
    ip: str = ""
    floating_ip: str = ""
    resources: Resources | None = None


class ClusterStatus(Shape, frozen=True):
    initialization: Initialization = Initialization()
    conditions: tuple[Condition, ...] = ()
    network: Network | None = None
    external_network: Tagged | None = None
    router: Router | None = None
    api_server_managed_load_balancer: LoadBalancer | None = None
    control_plane_security_group: Group | None = None
    worker_security_group: Group | None = None
    bastion_security_group: Group | None = None
    bastion: Bastion | None = None
    failure_domains: tuple[FailureDomain, ...] = ()

    def group(self, role: str) -> Group | None:
        return {
            "controlplane": self.control_plane_security_group,
            "worker": self.worker_security_group,
            "bastion": self.bastion_security_group,
        }[role]


class Address(Shape, frozen=True):
    type: str
    address: str


class MachineStatus(Shape, frozen=True):
    initialization: Initialization = Initialization()
    conditions: tuple[Condition, ...] = ()
    instance_id: str = ""
    instance_state: str = ""
    addresses: tuple[Address, ...] = ()
    resolved: Resolved | None = None
    resources: Resources | None = None


class NodeInfo(Shape, frozen=True):
    operating_system: str = ""


class MachineTemplateStatus(Shape, frozen=True):
    """What the autoscaler needs to scale a group up from zero."""

    capacity: dict[str, int | str] = field(default_factory=dict)
    node_info: NodeInfo | None = None
    conditions: tuple[Condition, ...] = ()
