"""How the objects of one cluster find each other, from caches alone."""

from typing import NamedTuple

from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import Object, key_of
from moorage.frontends.clusterapi.api import neighbours, objects
from moorage.frontends.clusterapi.api.conversion import GROUP
from moorage.frontends.clusterapi.api.neighbours import CLUSTER_NAME, CONTROL_PLANE, Cluster, Machine
from moorage.frontends.clusterapi.api.objects import (
    OpenStackCluster,
    OpenStackMachine,
    OpenStackServer,
    Served,
)
from moorage.frontends.clusterapi.suppliers import Suppliers
from moorage.frontends.shared.controller import discovery
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.frontends.shared.controller.process import Process

BASTION_SUFFIX = "-bastion"


class NotServing(NamedTuple):
    """The keys of a control plane's OpenStackMachines whose servers run, and whose API servers cannot be relied on."""

    draining: frozenset[str] = frozenset()  # they lose etcd before their OpenStackMachines are deleted
    joining: frozenset[str] = frozenset()  # they accept connections long before they answer


def beside(target: Object, name: str) -> list[str]:
    """Returns, as the values for an index, the key of what has this name in an object's namespace."""
    return [key_of(target.metadata.namespace, name)] if name else []


class RelatedObjects:
    """The caches of Cluster API's objects and of ours."""

    def __init__(
        self,
        suppliers: Suppliers,
        clusters: Informer[Cluster],
        machines: Informer[Machine],
        openstack_clusters: Informer[OpenStackCluster],
        openstack_machines: Informer[OpenStackMachine],
        servers: Informer[OpenStackServer] | None,
    ) -> None:
        """There are no `servers` if that CRD is not installed."""
        self.suppliers = suppliers
        self.clusters = clusters
        self.machines = machines
        self.openstack_clusters = openstack_clusters
        self.openstack_machines = openstack_machines
        self.servers = servers
        self._infrastructure_by_cluster = openstack_clusters.index(
            lambda each: beside(each, each.cluster_name)
        )
        self._owners_by_cluster = machines.index(lambda each: beside(each, each.spec.cluster_name))
        self._machines_by_owner = openstack_machines.index(lambda each: beside(each, each.owner_name))
        self._machines_by_label = openstack_machines.index(
            lambda each: beside(each, each.metadata.labels.get(CLUSTER_NAME, ""))
        )

    @classmethod
    async def watched(cls, process: Process) -> "RelatedObjects":
        """Returns an instance whose caches are filled. It waits for the CRDs to be installed."""
        of, namespace = process.informers.of, process.options.namespace
        servers = await discovery.installed(process, objects.SERVERS)
        related = cls(
            Suppliers(process),
            of(await discovery.required(process, neighbours.CLUSTERS), namespace),
            of(await discovery.required(process, neighbours.MACHINES), namespace),
            of(await discovery.required(process, objects.OPENSTACK_CLUSTERS), namespace),
            of(await discovery.required(process, objects.OPENSTACK_MACHINES), namespace),
            of(servers, namespace) if servers else None,
        )
        await process.informers.synced()
        return related

    def machine(self, target: OpenStackMachine) -> Machine | None:
        """Returns the Machine that owns it."""
        return self.machines.get(target.metadata.namespace, target.owner_name)

    def cluster_name(self, target: Served) -> str:
        if isinstance(target, OpenStackCluster):
            return target.cluster_name
        machine = self.machine(target) if isinstance(target, OpenStackMachine) else None
        return (machine and machine.spec.cluster_name) or target.metadata.labels.get(CLUSTER_NAME, "")

    def cluster(self, target: Served) -> Cluster | None:
        """Returns the Cluster that it belongs to."""
        return self.clusters.get(target.metadata.namespace, self.cluster_name(target))

    def infrastructure(self, target: OpenStackMachine) -> OpenStackCluster | None:
        """Returns the OpenStackCluster of the machine's Cluster."""
        namespace, name = target.metadata.namespace, self.cluster_name(target)
        if cluster := self.clusters.get(namespace, name):
            return self.openstack_clusters.get(namespace, cluster.spec.infrastructure_ref.name)
        # A Cluster that was deleted by force leaves machines that still need their credentials.
        return next(iter(self._infrastructure_by_cluster.get(key_of(namespace, name))), None)

    def machines_of(self, namespace: str, cluster_name: str) -> list[OpenStackMachine]:
        """Returns a Cluster's OpenStackMachines, sorted by name."""
        key = key_of(namespace, cluster_name)
        owned = (each for owner in self._owners_by_cluster.get(key) for each in self.owned_by(owner))
        found = {each.key: each for each in (*owned, *self._machines_by_label.get(key))}
        return [found[name] for name in sorted(found) if self.cluster_name(found[name]) == cluster_name]

    def owned_by(self, owner: Machine) -> list[OpenStackMachine]:
        return self._machines_by_owner.get(owner.key)

    def control_plane(self, target: OpenStackCluster) -> list[OpenStackMachine]:
        """Returns the OpenStackMachines of its control plane, with those that are being deleted."""
        machines = self.machines_of(target.metadata.namespace, target.cluster_name)
        return [each for each in machines if self.is_control_plane(each)]

    def is_control_plane(self, target: OpenStackMachine) -> bool:
        return CONTROL_PLANE in (self.machine(target) or target).metadata.labels

    def not_serving(self, control_plane: list[OpenStackMachine]) -> NotServing:
        """Returns those that are not to be sent to while another serves. If none does, each is worth a try."""
        owners = {each.key: owner for each in control_plane if (owner := self.machine(each))}
        draining = frozenset(key for key, owner in owners.items() if owner.metadata.deletion_timestamp)
        joining = frozenset(key for key, owner in owners.items() if not owner.serves_api)
        staying = (
            each.key for each in control_plane if each.key in owners and not each.metadata.deletion_timestamp
        )
        return NotServing(draining, joining) if set(staying) - draining - joining else NotServing()

    def is_capos_record(self, server: OpenStackServer) -> bool:
        """Says whether CAPO made it for a machine or a bastion. After a restore, only its name may show that."""
        meta = server.metadata
        if LEDGER in meta.annotations:
            return False
        parents = (OpenStackMachine.KIND, OpenStackCluster.KIND)
        if any(each.kind in parents and each.api_version.startswith(GROUP) for each in meta.owner_references):
            return True
        cluster = meta.name.removesuffix(BASTION_SUFFIX) if meta.name.endswith(BASTION_SUFFIX) else ""
        return bool(
            self.openstack_machines.get(meta.namespace, meta.name)
            or self._infrastructure_by_cluster.get(key_of(meta.namespace, cluster))
        )

    def capos_record(self, namespace: str, name: str) -> OpenStackServer | None:
        """Returns the OpenStackServer that CAPO left for the machine or bastion of this name."""
        found = self.servers.get(namespace, name) if self.servers else None
        return found if found and self.is_capos_record(found) else None
