"""Kubernetes objects, cut down to the fields that we read. Other packages declare their own the same way."""

import dataclasses
from datetime import datetime
from typing import Generic, TypeVar, cast
from urllib.parse import quote

from msgspec import Struct, field

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"  # a label of Nodes
ZONE = "topology.kubernetes.io/zone"  # another
CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"  # another, and a taint
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"  # a taint, until a cloud controller lifts it


class Model(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """A part of an object. Its dictionaries are shared with the cache and must not be changed."""


class OwnerReference(Model, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Meta(Model, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0  # Services and Nodes have none
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    def __post_init__(self) -> None:
        # A whole second copy of the object, and for a Secret that includes its data.
        self.annotations.pop("kubectl.kubernetes.io/last-applied-configuration", None)

    @property
    def created(self) -> float:
        """The time of its creation in seconds since the epoch, or 0 if it has none."""
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0


class Object(Model, frozen=True):
    metadata: Meta = field(default_factory=Meta)

    @property
    def key(self) -> str:
        return key_of(self.metadata.namespace, self.metadata.name)


def key_of(namespace: str, name: str) -> str:
    """Returns `namespace/name`, or the name alone for an object without a namespace."""
    return f"{namespace}/{name}" if namespace else name


def split_key(key: str) -> tuple[str, str]:
    """Returns the namespace and the name of a key."""
    namespace, _, name = key.rpartition("/")
    return namespace, name


T = TypeVar("T", bound=Object)


@dataclasses.dataclass(frozen=True)
class ResourceType(Generic[T]):
    """Where a kind of object is in the API, and the struct that it is decoded into."""

    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool
    struct: type[T]

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def custom(self) -> bool:
        built_in = self.group.endswith(".k8s.io") and not self.group.startswith("gateway.")
        return "." in self.group and not built_in

    def metadata_only(self) -> "ResourceType[Object]":
        """The same resource, of which the server then sends nothing but metadata."""
        return dataclasses.replace(cast("ResourceType[Object]", self), struct=Object)

    def path(self, namespace: str = "") -> str:
        inside = f"/namespaces/{segment(namespace)}" if namespace and self.namespaced else ""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}{inside}/{self.plural}"


def segment(name: str) -> str:
    """Returns a name as one element of a path. Names come from users' fields, so even dots are escaped."""
    escaped = quote(name, safe="")
    return escaped.replace(".", "%2E") if name in (".", "..") else escaped


class Condition(Model, frozen=True):
    """A condition without its heartbeat time, so that a Node that only reported in equals its former self."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None
    observed_generation: int = 0


class ServicePort(Model, frozen=True):
    port: int = 0
    protocol: str = "TCP"
    node_port: int = 0
    name: str = ""
    target_port: int | str = 0
    app_protocol: str = ""


class ServiceSpec(Model, frozen=True):
    type: str = "ClusterIP"
    cluster_ip: str = field(default="", name="clusterIP")
    ports: tuple[ServicePort, ...] = ()
    load_balancer_class: str | None = None
    load_balancer_ip: str = field(default="", name="loadBalancerIP")
    load_balancer_source_ranges: tuple[str, ...] = ()
    session_affinity: str = "None"
    external_traffic_policy: str = "Cluster"
    health_check_node_port: int = 0
    ip_families: tuple[str, ...] = ()
    ip_family_policy: str = ""
    selector: dict[str, str] = field(default_factory=dict)

    @property
    def ip_versions(self) -> tuple[int, ...]:
        return tuple(6 if family == "IPv6" else 4 for family in self.ip_families) or (4,)


class LoadBalancerIngress(Model, frozen=True):
    ip: str = ""
    hostname: str = ""
    ip_mode: str = ""


class LoadBalancerStatus(Model, frozen=True):
    ingress: tuple[LoadBalancerIngress, ...] = ()


class ServiceStatus(Model, frozen=True):
    load_balancer: LoadBalancerStatus = LoadBalancerStatus()
    conditions: tuple[Condition, ...] = ()


class Service(Object, frozen=True):
    spec: ServiceSpec = ServiceSpec()
    status: ServiceStatus = ServiceStatus()


class Taint(Model, frozen=True):
    key: str = ""
    effect: str = ""
    value: str = ""
    time_added: str | None = None  # kept because taints are written back as a whole list


class NodeSpec(Model, frozen=True):
    provider_id: str = field(default="", name="providerID")
    pod_cidrs: tuple[str, ...] = field(default=(), name="podCIDRs")
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class NodeAddress(Model, frozen=True):
    type: str = ""
    address: str = ""


class NodeStatus(Model, frozen=True):
    addresses: tuple[NodeAddress, ...] = ()
    conditions: tuple[Condition, ...] = ()


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class Secret(Object, frozen=True):
    type: str = "Opaque"
    data: dict[str, bytes] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Secret {self.key}>"


class ConfigMap(Object, frozen=True):
    data: dict[str, str] | None = None


class LeaseSpec(Model, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int = 0


class Lease(Object, frozen=True):
    spec: LeaseSpec = LeaseSpec()


SERVICES = ResourceType("", "v1", "services", "Service", True, Service)
NODES = ResourceType("", "v1", "nodes", "Node", False, Node)
SECRETS = ResourceType("", "v1", "secrets", "Secret", True, Secret)
CONFIG_MAPS = ResourceType("", "v1", "configmaps", "ConfigMap", True, ConfigMap)
EVENTS = ResourceType("", "v1", "events", "Event", True, Object)
LEASES = ResourceType("coordination.k8s.io", "v1", "leases", "Lease", True, Lease)
