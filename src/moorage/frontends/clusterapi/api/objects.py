"""The objects that we watch, in whichever version is installed."""

import functools
from typing import Any, ClassVar, TypeVar

import msgspec

from moorage.clients.kube.objects import Model, Object, ResourceType, T
from moorage.frontends.clusterapi.api import conversion
from moorage.frontends.clusterapi.api.conversion import GROUP, NEW, OLD, Document
from moorage.frontends.clusterapi.api.specs import (
    CapoModel,
    ClusterIdentitySpec,
    ClusterSpec,
    IdentityRef,
    Image,
    MachineSpec,
    Name,
    NamedReference,
)
from moorage.frontends.clusterapi.api.statuses import (
    ClusterStatus,
    Initialization,
    MachineStatus,
    MachineTemplateStatus,
    Resources,
)
from moorage.frontends.shared.controller import provider_ids

S = TypeVar("S", bound=CapoModel)

CORE_GROUP = "cluster.x-k8s.io"
CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"


class Infrastructure(Object, frozen=True, dict=True, gc=True):
    """An object of CAPO's API. It keeps its JSON as it came, so that either shape is read and unknown fields show."""

    KIND: ClassVar[str]
    OWNER: ClassVar[str]

    stored_spec: dict[str, Any] = msgspec.field(default_factory=dict, name="spec")
    stored_status: dict[str, Any] = msgspec.field(default_factory=dict, name="status")

    @functools.cached_property
    def document(self) -> Document:
        """Its spec and status in the shape of v1beta2."""
        return conversion.to_new_shape(self.KIND, {"spec": self.stored_spec, "status": self.stored_status})

    @property
    def owner_name(self) -> str:
        """The name of its Cluster or Machine; empty until Cluster API has claimed it."""
        ours = (
            each for each in self.metadata.owner_references if each.api_version.startswith(CORE_GROUP + "/")
        )
        return next((each.name for each in ours if each.kind == self.OWNER), "")

    def _read(self, part: str, shape: type[S], otherwise: S) -> S:
        try:
            return msgspec.convert(self.document[part], shape)
        except msgspec.ValidationError:
            return otherwise  # `fields.unreadable` says why, and no Stack is built from it


class OpenStackCluster(Infrastructure, frozen=True):
    KIND = "OpenStackCluster"
    OWNER = "Cluster"

    @functools.cached_property
    def spec(self) -> ClusterSpec:
        return self._read("spec", ClusterSpec, ClusterSpec(IdentityRef("", "")))

    @functools.cached_property
    def status(self) -> ClusterStatus:
        return self._read("status", ClusterStatus, ClusterStatus())

    @property
    def cluster_name(self) -> str:
        """The name of its Cluster, from which CAPO's names are made."""
        return self.owner_name or self.metadata.labels.get(CLUSTER_NAME) or self.metadata.name


class OpenStackMachine(Infrastructure, frozen=True):
    KIND = "OpenStackMachine"
    OWNER = "Machine"

    @functools.cached_property
    def spec(self) -> MachineSpec:
        return self._read("spec", MachineSpec, MachineSpec(NamedReference(), Image()))

    @functools.cached_property
    def status(self) -> MachineStatus:
        return self._read("status", MachineStatus, MachineStatus())

    @property
    def server_id(self) -> str:
        """The id of the server that it has become. A garbled providerID counts too, so that no second is made."""
        return provider_ids.server_id(self.spec.provider_id) or self.spec.provider_id


class _Template(CapoModel, frozen=True):
    spec: MachineSpec | None = None


class _TemplateSpec(CapoModel, frozen=True):
    template: _Template = _Template()


class OpenStackMachineTemplate(Infrastructure, frozen=True):
    KIND = "OpenStackMachineTemplate"
    OWNER = "Cluster"

    @functools.cached_property
    def machine(self) -> MachineSpec | None:
        """The spec of the machines that are made from it."""
        return self._read("spec", _TemplateSpec, _TemplateSpec()).template.spec

    @functools.cached_property
    def status(self) -> MachineTemplateStatus:
        return self._read("status", MachineTemplateStatus, MachineTemplateStatus())


class _ServerStatus(CapoModel, frozen=True):
    instance_id: str = ""
    resources: Resources = Resources()


class OpenStackServer(Object, frozen=True):
    """CAPO's record of a machine's or a bastion's server. We read them, and make none."""

    status: _ServerStatus = _ServerStatus()


class ClusterIdentity(Object, frozen=True):
    """An OpenStackClusterIdentity: a Secret that several namespaces may use."""

    spec: ClusterIdentitySpec | None = None


class _CoreClusterSpec(Model, frozen=True):
    paused: bool = False
    infrastructure_ref: Name = Name()


class _ClusterInitialization(Model, frozen=True):
    infrastructure_provisioned: bool = False


class _CoreClusterStatus(Model, frozen=True):
    infrastructure_ready: bool = False  # v1beta1
    initialization: _ClusterInitialization = _ClusterInitialization()


class Cluster(Object, frozen=True):
    """Cluster API's own Cluster, cut down to what we read."""

    spec: _CoreClusterSpec = _CoreClusterSpec()
    status: _CoreClusterStatus = _CoreClusterStatus()

    @property
    def provisioned(self) -> bool:
        return self.status.infrastructure_ready or self.status.initialization.infrastructure_provisioned


class _Bootstrap(Model, frozen=True):
    data_secret_name: str = ""


class _CoreMachineSpec(Model, frozen=True):
    cluster_name: str = ""
    failure_domain: str = ""
    bootstrap: _Bootstrap = _Bootstrap()
    infrastructure_ref: Name = Name()


class Machine(Object, frozen=True):
    """Cluster API's own Machine, cut down to what we read."""

    spec: _CoreMachineSpec = _CoreMachineSpec()


def _versions(group: str, kind: str, struct: type[T]) -> tuple[ResourceType[T], ...]:
    return tuple(ResourceType(group, each, f"{kind.lower()}s", kind, True, struct) for each in (NEW, OLD))


OPENSTACK_CLUSTERS = _versions(GROUP, "OpenStackCluster", OpenStackCluster)
OPENSTACK_MACHINES = _versions(GROUP, "OpenStackMachine", OpenStackMachine)
MACHINE_TEMPLATES = _versions(GROUP, "OpenStackMachineTemplate", OpenStackMachineTemplate)
CLUSTERS = _versions(CORE_GROUP, "Cluster", Cluster)
MACHINES = _versions(CORE_GROUP, "Machine", Machine)
SERVERS = ResourceType(GROUP, "v1alpha1", "openstackservers", "OpenStackServer", True, OpenStackServer)
IDENTITIES = ResourceType(
    GROUP, "v1alpha1", "openstackclusteridentities", "OpenStackClusterIdentity", False, ClusterIdentity
)
NAMESPACES = ResourceType("", "v1", "namespaces", "Namespace", False, Object)

PROVISIONED = Initialization(provisioned=True)
