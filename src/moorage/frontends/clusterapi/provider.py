"""Starts the provider's loops, and wakes each object when another that it depends on has changed."""

import asyncio
from collections.abc import Iterator

from moorage.clients.kube.objects import Object, key_of
from moorage.frontends.clusterapi.api.objects import (
    Cluster,
    ClusterIdentity,
    Machine,
    OpenStackCluster,
    OpenStackMachine,
)
from moorage.frontends.clusterapi.controllers.clusters import Clusters
from moorage.frontends.clusterapi.controllers.identities import Identities
from moorage.frontends.clusterapi.controllers.machines import Machines
from moorage.frontends.clusterapi.controllers.secret_finalizers import SecretFinalizers
from moorage.frontends.clusterapi.controllers.templates import Templates
from moorage.frontends.clusterapi.related import RelatedObjects, beside
from moorage.frontends.shared.controller.runtime import KnownOwner, Runtime


class ClusterApiProvider:
    """The front end for `--controllers cluster-api`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def start(self) -> None:
        runtime = self._runtime
        self._related = await RelatedObjects.watched(runtime.process)
        self._identities = await Identities.watched(runtime)
        runtime.at_exit(self._identities.close)
        self._finalizers = SecretFinalizers(runtime.process, self._identities.secrets, self._needed_secrets)
        self._clusters = Clusters(
            runtime, self._related, self._identities, self._finalizers, self._wake_machines
        )
        self._machines = Machines(self._clusters)
        self._templates = await Templates.watched(runtime, self._related, self._identities)

    async def run(self) -> None:
        related = self._related
        self._clusters_by_identity = related.openstack_clusters.index(_identity_of)
        self._machines_by_identity = related.openstack_machines.index(_identity_of)
        self._by_bootstrap_secret = related.machines.index(
            lambda each: beside(each, each.spec.bootstrap.data_secret_name)
        )
        related.clusters.subscribe(self._cluster_changed)
        related.machines.subscribe(self._machine_changed)
        related.openstack_clusters.subscribe(self._openstack_cluster_changed)
        related.openstack_machines.subscribe(self._openstack_machine_changed)
        self._identities.secrets.subscribe(self._secret_changed)
        if self._identities.shared:
            self._identities.shared.subscribe(self._shared_identity_changed)
        async with asyncio.TaskGroup() as tasks:
            for loop in (self._clusters, self._machines, self._finalizers):
                tasks.create_task(loop.run())
            if self._templates:
                tasks.create_task(self._templates.run())

    async def known(self) -> list[KnownOwner]:
        return await self._clusters.known() + await self._machines.known()

    def _needed_secrets(self) -> Iterator[str]:
        clusters, machines = self._clusters, self._machines
        yield from map(clusters.secret_key, filter(clusters.has_finalizer, clusters.objects.items()))
        yield from map(machines.secret_key, filter(machines.has_finalizer, machines.objects.items()))

    def _wake_machines(self, target: OpenStackCluster) -> None:
        for each in self._related.machines_of(target.metadata.namespace, target.cluster_name):
            self._machines.queue.add(each.key)

    def _cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        target = new or old
        if target and (old and (old.spec, old.provisioned, old.metadata.annotations)) != (
            new and (new.spec, new.provisioned, new.metadata.annotations)
        ):
            namespace = target.metadata.namespace
            self._clusters.queue.add(key_of(namespace, target.spec.infrastructure_ref.name))
            for each in self._related.machines_of(namespace, target.metadata.name):
                self._machines.queue.add(each.key)

    def _machine_changed(self, old: Machine | None, new: Machine | None) -> None:
        if new and (old and (old.spec, old.metadata.labels)) != (new.spec, new.metadata.labels):
            self._machines.queue.add(key_of(new.metadata.namespace, new.spec.infrastructure_ref.name))

    def _openstack_cluster_changed(self, old: OpenStackCluster | None, new: OpenStackCluster | None) -> None:
        def relevant(target: OpenStackCluster | None) -> object:
            return target and (target.spec, target.status.initialization, target.metadata.deletion_timestamp)

        if (target := new or old) and relevant(old) != relevant(new):
            self._wake_machines(target)
            self._finalizers.review()

    def _openstack_machine_changed(self, old: OpenStackMachine | None, new: OpenStackMachine | None) -> None:
        def relevant(target: OpenStackMachine | None) -> object:
            meta = target and target.metadata
            return (
                target
                and meta
                and (target.spec, target.status.addresses, meta.deletion_timestamp, meta.finalizers)
            )

        if (target := new or old) and relevant(old) != relevant(new):
            self._finalizers.review()
            cluster = self._related.infrastructure(target)
            if cluster and (self._related.is_control_plane(target) or cluster.metadata.deletion_timestamp):
                self._clusters.queue.add(cluster.key)

    def _secret_changed(self, old: Object | None, new: Object | None) -> None:
        target = new or old
        assert target
        for identity in self._identities.leading_to(target):
            for cluster in self._clusters_by_identity.get(identity):
                self._clusters.queue.add(cluster.key)
                self._wake_machines(cluster)
            for each in self._machines_by_identity.get(identity):
                self._machines.queue.add(each.key)
        for owner in self._by_bootstrap_secret.get(target.key):
            for each in self._related.owned_by(owner):
                if not each.server_id:
                    self._machines.queue.add(each.key)
        if new and new.metadata.finalizers:
            self._finalizers.review()

    def _shared_identity_changed(self, old: ClusterIdentity | None, new: ClusterIdentity | None) -> None:
        self._clusters.requeue_all()
        self._machines.requeue_all()
        self._finalizers.review()


def _identity_of(target: OpenStackCluster | OpenStackMachine) -> list[str]:
    """Returns the key of the Secret or the OpenStackClusterIdentity that it names. The latter has no namespace."""
    ref = target.spec.identity_ref
    return [] if ref is None else beside(target, ref.name) if ref.type == "Secret" else [ref.name]
