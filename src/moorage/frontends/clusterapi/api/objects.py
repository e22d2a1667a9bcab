"""The objects of CAPO's API, in whichever version is installed."""

import functools
from typing import Any, ClassVar, TypeVar

import msgspec

from moorage.clients.kube.objects import Object, ResourceType, key_of
from moorage.frontends.clusterapi.api import conversion
from moorage.frontends.clusterapi.api.conversion import ALPHA, GROUP, Document
from moorage.frontends.clusterapi.api.describing import CapoModel
from moorage.frontends.clusterapi.api.neighbours import (
    CLUSTER_NAME,
    CORE_GROUP,
    IpAddress,
    IpClaim,
    in_both_versions,
)
from moorage.frontends.clusterapi.api.specs.cluster import ClusterSpec
from moorage.frontends.clusterapi.api.specs.identity import ClusterIdentitySpec, IdentityRef
from moorage.frontends.clusterapi.api.specs.machine import MachineSpec, ServerSpec
from moorage.frontends.clusterapi.api.specs.pool import PoolSpec
from moorage.frontends.clusterapi.api.specs.references import Image, NamedReference
from moorage.frontends.clusterapi.api.statuses import (
    ClusterStatus,
    Initialization,
    MachineStatus,
    MachineTemplateStatus,
    PoolStatus,
    ServerStatus,
)
from moorage.frontends.shared.controller import provider_ids

S = TypeVar("S", bound=CapoModel)


class Infrastructure(Object, frozen=True, dict=True, gc=True):
    """An object of CAPO's API. It keeps its JSON as it came, so that either shape is read and unknown fields show."""

    KIND: ClassVar[str]
    OWNER: ClassVar[str] = ""  # the kind of Cluster API's that it belongs to, if any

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


class OpenStackServer(Infrastructure, frozen=True):
    """A server that stands alone, or CAPO's record of a machine's or a bastion's."""

    KIND = "OpenStackServer"

    @functools.cached_property
    def spec(self) -> ServerSpec:
        return self._read("spec", ServerSpec, ServerSpec(NamedReference(), Image()))

    @functools.cached_property
    def status(self) -> ServerStatus:
        return self._read("status", ServerStatus, ServerStatus(ready=False))

    @property
    def user_data_secret(self) -> str:
        return self.spec.user_data_ref.name if self.spec.user_data_ref else ""


class FloatingIpPool(Infrastructure, frozen=True):
    KIND = "OpenStackFloatingIPPool"

    @functools.cached_property
    def spec(self) -> PoolSpec:
        return self._read("spec", PoolSpec, PoolSpec(IdentityRef("", ""), "Retain"))

    @functools.cached_property
    def status(self) -> PoolStatus:
        return self._read("status", PoolStatus, PoolStatus((), ()))


def pool_of(target: IpClaim | IpAddress) -> str:
    """Returns the key of the OpenStackFloatingIPPool that it names, or an empty string for another provider's."""
    ref = target.spec.pool_ref
    ours = ref.kind == FloatingIpPool.KIND and ref.api_group in ("", GROUP)
    return key_of(target.metadata.namespace, ref.name) if ours else ""


class ClusterIdentity(Object, frozen=True):
    """An OpenStackClusterIdentity: a Secret that several namespaces may use."""

    spec: ClusterIdentitySpec | None = None


Served = OpenStackCluster | OpenStackMachine | OpenStackServer | FloatingIpPool
"""The kinds that own something in a cloud."""

OPENSTACK_CLUSTERS = in_both_versions(GROUP, OpenStackCluster.KIND, OpenStackCluster)
OPENSTACK_MACHINES = in_both_versions(GROUP, OpenStackMachine.KIND, OpenStackMachine)
MACHINE_TEMPLATES = in_both_versions(GROUP, OpenStackMachineTemplate.KIND, OpenStackMachineTemplate)
SERVERS = ResourceType(GROUP, ALPHA, "openstackservers", OpenStackServer.KIND, True, OpenStackServer)
POOLS = ResourceType(GROUP, ALPHA, "openstackfloatingippools", FloatingIpPool.KIND, True, FloatingIpPool)
IDENTITIES = ResourceType(
    GROUP, ALPHA, "openstackclusteridentities", "OpenStackClusterIdentity", False, ClusterIdentity
)

PROVISIONED = Initialization(provisioned=True)
