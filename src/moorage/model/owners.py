"""Every kind of owner, each described once.

`gc`, `status`, `adopt`, a cluster's teardown and the search for a cluster's id read these descriptions each time,
and keep no list of their own.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from moorage.model.kind import Kind
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.keystone import APPLICATION_CREDENTIAL
from moorage.model.kinds.neutron import FLOATING_IP, NETWORK, PORT, ROUTER, SECURITY_GROUP, SUBNET, TRUNK
from moorage.model.kinds.nova import SERVER, SERVER_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER


@dataclass(frozen=True)
class ObjectType:
    """Where Kubernetes serves the objects of a kind of owner. They are namespaced."""

    group: str
    versions: tuple[str, ...]  # the first that is served is used
    plural: str
    controller: str  # the name in --controllers of what serves them


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnerKind:
    letter: str  # stored: it opens the owner's part of every mark
    title: str  # for people; of a Kubernetes object, its `kind`
    kinds: tuple[Kind, ...]  # all that one can own. A load balancer includes its port and its floating IP
    objects: ObjectType | None = None  # None if Kubernetes does not hold it
    # It lives in the very cluster that its marks name. So it is gone if that cluster lacks it, and goes with it.
    is_workload: bool = False
    part_of: "OwnerKind | None" = None  # it is always in the same Kubernetes as the one of these in its scope
    grouped: bool = False  # its objects can join another's owner, as `model/membership.py` records
    attaches_groups: bool = False  # it puts its security groups on the Nodes' ports, and takes them off

    @property
    def owns_networks(self) -> bool:
        """Whether other owners may have ports on what it owns, and so have to be torn down before it."""
        return NETWORK in self.kinds


_CLUSTER_API = ("infrastructure.cluster.x-k8s.io", ("v1beta2", "v1beta1"))
_CLUSTER_API_ALPHA = (_CLUSTER_API[0], ("v1alpha1",))

SERVICE = OwnerKind(
    letter="s",
    title="Service",
    kinds=(LOAD_BALANCER, SECURITY_GROUP),
    objects=ObjectType("", ("v1",), "services", "service"),
    is_workload=True,
    attaches_groups=True,
)
INGRESS = OwnerKind(
    letter="i",
    title="Ingress",
    kinds=(LOAD_BALANCER, SECURITY_GROUP, SECRET),
    objects=ObjectType("networking.k8s.io", ("v1",), "ingresses", "ingress"),
    is_workload=True,
    grouped=True,
    attaches_groups=True,
)
GATEWAY = OwnerKind(
    letter="g",
    title="Gateway",
    kinds=INGRESS.kinds,
    objects=ObjectType("gateway.networking.k8s.io", ("v1", "v1beta1"), "gateways", "gateway"),
    is_workload=True,
    attaches_groups=True,
)
ROUTES = OwnerKind(letter="r", title="Routes", kinds=())  # they are entries in a router that is borrowed

_OF_A_MACHINE = (SERVER, VOLUME, PORT, FLOATING_IP)
CLUSTER_KINDS = (*_OF_A_MACHINE, SERVER_GROUP, LOAD_BALANCER, SECURITY_GROUP, SUBNET, ROUTER, NETWORK)
OPENSTACK_CLUSTER = OwnerKind(
    letter="o",
    title="OpenStackCluster",
    kinds=(*CLUSTER_KINDS, TRUNK),
    objects=ObjectType(*_CLUSTER_API, "openstackclusters", "cluster-api"),
)
OPENSTACK_MACHINE = OwnerKind(
    letter="m",
    title="OpenStackMachine",
    kinds=(*_OF_A_MACHINE, TRUNK),
    objects=ObjectType(*_CLUSTER_API, "openstackmachines", "cluster-api"),
    part_of=OPENSTACK_CLUSTER,
)
OPENSTACK_SERVER = OwnerKind(
    letter="v",
    title="OpenStackServer",
    kinds=OPENSTACK_MACHINE.kinds,
    objects=ObjectType(*_CLUSTER_API_ALPHA, "openstackservers", "cluster-api"),
)
FLOATING_IP_POOL = OwnerKind(
    letter="p",
    title="OpenStackFloatingIPPool",
    kinds=(FLOATING_IP,),
    objects=ObjectType(*_CLUSTER_API_ALPHA, "openstackfloatingippools", "cluster-api"),
)
# Of `moorage cluster`.
CLUSTER = OwnerKind(letter="c", title="Cluster", kinds=(*CLUSTER_KINDS, APPLICATION_CREDENTIAL))

BY_LETTER = {each.letter: each for each in vars().values() if isinstance(each, OwnerKind)}
"""The registry. An `OwnerKind` above is in it by being there."""


def every() -> list[OwnerKind]:
    return list(BY_LETTER.values())


def workloads() -> list[OwnerKind]:
    return [each for each in every() if each.is_workload]


def kinds_to_list(owners: Iterable[OwnerKind]) -> list[Kind]:
    """Returns the kinds to list in order to find every mark of such owners."""
    found: list[Kind] = []
    for kind in (kind for owner in owners for kind in owner.kinds):
        found += (kind, FLOATING_IP, PORT) if kind is LOAD_BALANCER else (kind,)
    return list(dict.fromkeys(found))
