"""How the objects of one cluster find each other, from caches alone."""

from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import Object, key_of
from moorage.frontends.clusterapi.api import objects
from moorage.frontends.clusterapi.api.objects import (
    CLUSTER_NAME,
    CONTROL_PLANE,
    Cluster,
    Machine,
    OpenStackCluster,
    OpenStackMachine,
    OpenStackServer,
)
from moorage.frontends.shared.controller import discovery
from moorage.frontends.shared.controller.process import Process


def beside(target: Object, name: str) -> list[str]:
    """Returns, as the values for an index, the key of what has this name in an object's namespace."""
    return [key_of(target.metadata.namespace, name)] if name else []


class RelatedObjects:
    """The caches of Cluster API's objects and of ours."""

    def __init__(
        self,
        clusters: Informer[Cluster],
        machines: Informer[Machine],
        openstack_clusters: Informer[OpenStackCluster],
        openstack_machines: Informer[OpenStackMachine],
        servers: Informer[OpenStackServer] | None,
    ) -> None:
        """There are `servers` only where CAPO has been."""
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
            of(await discovery.required(process, objects.CLUSTERS), namespace),
            of(await discovery.required(process, objects.MACHINES), namespace),
            of(await discovery.required(process, objects.OPENSTACK_CLUSTERS), namespace),
            of(await discovery.required(process, objects.OPENSTACK_MACHINES), namespace),
            of(servers, namespace) if servers else None,
        )
        await process.informers.synced()
        return related

    def machine(self, target: OpenStackMachine) -> Machine | None:
        """Returns the Machine that owns it."""
        return self.machines.get(target.metadata.namespace, target.owner_name)

    def cluster_name(self, target: OpenStackCluster | OpenStackMachine) -> str:
        if isinstance(target, OpenStackCluster):
            return target.cluster_name
        machine = self.machine(target)
        return (machine and machine.spec.cluster_name) or target.metadata.labels.get(CLUSTER_NAME, "")

    def cluster(self, target: OpenStackCluster | OpenStackMachine) -> Cluster | None:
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

    def server(self, namespace: str, name: str) -> OpenStackServer | None:
        """Returns the OpenStackServer that CAPO left under this name."""
        return self.servers.get(namespace, name) if self.servers else None
