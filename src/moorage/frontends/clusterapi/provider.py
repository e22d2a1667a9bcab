"""Starts the provider's loops, and wakes each object when another that it depends on has changed."""

import asyncio
from collections.abc import Iterator
from typing import Any

from moorage.clients.kube.objects import Object, key_of
from moorage.frontends.clusterapi.api import objects
from moorage.frontends.clusterapi.api.neighbours import Cluster, IpAddress, IpClaim, Machine, OrcImage
from moorage.frontends.clusterapi.api.objects import (
    ClusterIdentity,
    OpenStackCluster,
    OpenStackMachine,
    OpenStackServer,
    Served,
    pool_of,
)
from moorage.frontends.clusterapi.controllers.clusters import Clusters
from moorage.frontends.clusterapi.controllers.contract import ContractLoop, Shared
from moorage.frontends.clusterapi.controllers.identities import Identities
from moorage.frontends.clusterapi.controllers.machines import Machines
from moorage.frontends.clusterapi.controllers.pools import Pools
from moorage.frontends.clusterapi.controllers.secret_finalizers import SecretFinalizers
from moorage.frontends.clusterapi.controllers.servers import Servers
from moorage.frontends.clusterapi.controllers.templates import Templates
from moorage.frontends.clusterapi.related import RelatedObjects, beside
from moorage.frontends.clusterapi.stacks.cluster_stack import names_of
from moorage.frontends.clusterapi.suppliers import claim_name
from moorage.frontends.shared.controller import discovery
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
        shared = Shared(runtime, self._related, self._identities, self._finalizers)
        self._clusters = Clusters(shared, self._wake_machines)
        self._machines = Machines(shared, self._clusters)
        self._standing_alone: list[ContractLoop[Any]] = []  # the loops of the kinds that need no Cluster
        if self._related.servers:
            self._standing_alone.append(Servers(shared, objects.SERVERS))
        pools = await discovery.installed(runtime.process, objects.POOLS)
        self._pools = Pools(shared, pools) if pools else None
        if self._pools:
            await self._pools.start()
            self._standing_alone.append(self._pools)
        self._loops: list[ContractLoop[Any]] = [self._clusters, self._machines, *self._standing_alone]
        self._templates = await Templates.watched(runtime, self._related, self._identities)

    async def run(self) -> None:
        related = self._related
        self._dependants = [(loop, loop.objects.index(_dependencies)) for loop in self._loops]
        self._by_bootstrap_secret = related.machines.index(
            lambda each: beside(each, each.spec.bootstrap.data_secret_name)
        )
        related.clusters.subscribe(self._cluster_changed)
        related.machines.subscribe(self._machine_changed)
        related.openstack_clusters.subscribe(self._openstack_cluster_changed)
        related.openstack_machines.subscribe(self._openstack_machine_changed)
        related.suppliers.images.subscribe(self._image_changed)
        related.suppliers.claims.subscribe(self._claim_changed)
        related.suppliers.addresses.subscribe(self._claim_changed)
        for loop in self._standing_alone:
            loop.objects.subscribe(lambda old, new: self._finalizers.review())
        self._identities.secrets.subscribe(self._secret_changed)
        if self._identities.shared:
            self._identities.shared.subscribe(self._shared_identity_changed)
        async with asyncio.TaskGroup() as tasks:
            for loop in self._loops:
                tasks.create_task(loop.run())
            tasks.create_task(self._finalizers.run())
            if self._templates:
                tasks.create_task(self._templates.run())

    async def known(self) -> list[KnownOwner]:
        return [each for loop in self._loops for each in await loop.known()]

    def _needed_secrets(self) -> Iterator[str]:
        for loop in self._loops:
            yield from map(loop.secret_key, filter(loop.has_finalizer, loop.objects.items()))

    def _wake_dependants(self, dependency: str) -> None:
        """Queues each object that `_dependencies` gives this for."""
        for loop, index in self._dependants:
            for each in index.get(dependency):
                loop.queue.add(each.key)
                if isinstance(each, OpenStackCluster):
                    self._wake_machines(each)

    def _wake_machines(self, target: OpenStackCluster) -> None:
        for each in self._related.machines_of(target.metadata.namespace, target.cluster_name):
            self._machines.queue.add(each.key)

    def _cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        def relevant(target: Cluster | None) -> object:
            return target and (
                target.spec,
                target.provisioned,
                target.metadata.annotations,
                target.metadata.labels,
            )

        if (target := new or old) and relevant(old) != relevant(new):
            namespace = target.metadata.namespace
            self._clusters.queue.add(key_of(namespace, target.spec.infrastructure_ref.name))
            for each in self._related.machines_of(namespace, target.metadata.name):
                self._machines.queue.add(each.key)
            self._wake_dependants(f"Clusters {namespace}")

    def _machine_changed(self, old: Machine | None, new: Machine | None) -> None:
        if new and (old and (old.spec, old.metadata.labels)) != (new.spec, new.metadata.labels):
            self._machines.queue.add(key_of(new.metadata.namespace, new.spec.infrastructure_ref.name))
        if (
            old
            and new
            and (old.serves_api, old.metadata.deletion_timestamp)
            != (new.serves_api, new.metadata.deletion_timestamp)
        ):
            for each in filter(self._related.is_control_plane, self._related.owned_by(new)):
                if cluster := self._related.infrastructure(each):
                    self._clusters.queue.add(cluster.key)

    def _image_changed(self, old: OrcImage | None, new: OrcImage | None) -> None:
        if new and new.status != (old and old.status):
            self._wake_dependants(f"Image {new.key}")

    def _claim_changed(self, old: IpClaim | IpAddress | None, new: IpClaim | IpAddress | None) -> None:
        target = new or old
        assert target
        self._wake_dependants(f"IPAddressClaim {target.key}")
        if self._pools and (pool := pool_of(target)):
            self._pools.queue.add(pool)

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
            self._wake_dependants(f"Secret {identity}")
        for owner in self._by_bootstrap_secret.get(target.key):
            for each in self._related.owned_by(owner):
                if not each.server_id:
                    self._machines.queue.add(each.key)
        if new and new.metadata.finalizers:
            self._finalizers.review()

    def _shared_identity_changed(self, old: ClusterIdentity | None, new: ClusterIdentity | None) -> None:
        for loop in self._loops:
            loop.requeue_all()
        self._finalizers.review()


def _dependencies(target: Served) -> Iterator[str]:
    """Yields the kind and the key of each object that it names. An OpenStackClusterIdentity counts as a Secret."""
    namespace, ref = target.metadata.namespace, target.spec.identity_ref
    if ref:
        yield f"Secret {key_of(namespace if ref.type == 'Secret' else '', ref.name)}"
    if not target.OWNER:
        yield f"Clusters {namespace}"  # it or one of its claims may be paused with any of them
    if isinstance(target, OpenStackServer):
        yield f"Secret {key_of(namespace, target.user_data_secret)}"
    server, spec = target.metadata.name, None
    if isinstance(target, OpenStackCluster):
        server, spec = names_of(target).bastion, target.spec.bastion.spec if target.spec.bastion else None
    elif isinstance(target, OpenStackMachine | OpenStackServer):
        spec = target.spec
    if spec and spec.image.image_ref:
        yield f"Image {key_of(namespace, spec.image.image_ref.name)}"
    if spec and spec.floating_ip_pool_ref:
        yield f"IPAddressClaim {key_of(namespace, claim_name(server))}"
