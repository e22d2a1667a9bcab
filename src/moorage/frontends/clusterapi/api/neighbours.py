"""The objects of other controllers that we read or write, cut down to the fields that we use."""

from moorage.clients.kube.objects import Condition, Model, Object, ResourceType, T
from moorage.frontends.clusterapi.api.conversion import NEW, OLD

CORE_GROUP = "cluster.x-k8s.io"
CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"


class ObjectReference(Model, frozen=True):
    name: str = ""
    kind: str = ""
    api_group: str = ""


class _ClusterSpec(Model, frozen=True):
    paused: bool = False
    infrastructure_ref: ObjectReference = ObjectReference()


class _ClusterInitialization(Model, frozen=True):
    infrastructure_provisioned: bool = False


class _ClusterStatus(Model, frozen=True):
    infrastructure_ready: bool = False  # v1beta1
    initialization: _ClusterInitialization = _ClusterInitialization()


class Cluster(Object, frozen=True):
    spec: _ClusterSpec = _ClusterSpec()
    status: _ClusterStatus = _ClusterStatus()

    @property
    def provisioned(self) -> bool:
        return self.status.infrastructure_ready or self.status.initialization.infrastructure_provisioned


class _Bootstrap(Model, frozen=True):
    data_secret_name: str = ""


class _MachineSpec(Model, frozen=True):
    cluster_name: str = ""
    failure_domain: str = ""
    bootstrap: _Bootstrap = _Bootstrap()
    infrastructure_ref: ObjectReference = ObjectReference()


class _MachineStatus(Model, frozen=True):
    node_ref: ObjectReference = ObjectReference()
    conditions: tuple[Condition, ...] = ()


class Machine(Object, frozen=True):
    spec: _MachineSpec = _MachineSpec()
    status: _MachineStatus = _MachineStatus()

    @property
    def serves_api(self) -> bool:
        """Whether it has a Node, and its API server is healthy if its control plane's provider tells that."""
        health = (each.status for each in self.status.conditions if each.type == "APIServerPodHealthy")
        return bool(self.status.node_ref.name) and all(each == "True" for each in health)


class _ClaimSpec(Model, frozen=True):
    pool_ref: ObjectReference = ObjectReference()
    cluster_name: str = ""


class _ClaimStatus(Model, frozen=True):
    address_ref: ObjectReference = ObjectReference()
    conditions: tuple[Condition, ...] = ()


class IpClaim(Object, frozen=True):
    """An IPAddressClaim: a request to a pool for one address."""

    spec: _ClaimSpec = _ClaimSpec()
    status: _ClaimStatus = _ClaimStatus()

    @property
    def cluster_name(self) -> str:
        return self.spec.cluster_name or self.metadata.labels.get(CLUSTER_NAME, "")


class _AddressSpec(Model, frozen=True):
    address: str = ""
    pool_ref: ObjectReference = ObjectReference()


class IpAddress(Object, frozen=True):
    """An IPAddress: a pool's answer to a claim, whose name it has."""

    spec: _AddressSpec = _AddressSpec()


class _ImageStatus(Model, frozen=True):
    id: str = ""
    conditions: tuple[Condition, ...] = ()


class OrcImage(Object, frozen=True):
    """An Image of the OpenStack Resource Controller, which puts it into Glance."""

    status: _ImageStatus = _ImageStatus()


def in_both_versions(group: str, kind: str, struct: type[T], plural: str = "") -> tuple[ResourceType[T], ...]:
    """Returns the type in v1beta2 and in v1beta1."""
    plural = plural or f"{kind.lower()}s"
    return tuple(ResourceType(group, each, plural, kind, True, struct) for each in (NEW, OLD))


CLUSTERS = in_both_versions(CORE_GROUP, "Cluster", Cluster)
MACHINES = in_both_versions(CORE_GROUP, "Machine", Machine)
IP_CLAIMS = in_both_versions(f"ipam.{CORE_GROUP}", "IPAddressClaim", IpClaim)
IP_ADDRESSES = in_both_versions(f"ipam.{CORE_GROUP}", "IPAddress", IpAddress, "ipaddresses")
IMAGES = (ResourceType("openstack.k-orc.cloud", "v1alpha1", "images", "Image", True, OrcImage),)
NAMESPACES = ResourceType("", "v1", "namespaces", "Namespace", False, Object)
