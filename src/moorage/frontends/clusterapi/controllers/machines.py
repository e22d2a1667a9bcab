"""Serves OpenStackMachines."""

from msgspec.structs import replace

from moorage.frontends.clusterapi.api.objects import PROVISIONED, OpenStackCluster, OpenStackMachine
from moorage.frontends.clusterapi.api.specs.identity import IdentityRef
from moorage.frontends.clusterapi.api.specs.references import SubnetReference
from moorage.frontends.clusterapi.controllers.clusters import Clusters
from moorage.frontends.clusterapi.controllers.contract import Shared
from moorage.frontends.clusterapi.controllers.instances import KEY, InstanceLoop
from moorage.frontends.clusterapi.controllers.membership import IS_MEMBER
from moorage.frontends.clusterapi.stacks import servers
from moorage.frontends.clusterapi.stacks.cluster_stack import names_of
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.ports import ClusterDefaults, distinct
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.frontends.shared.controller.provider_ids import ProviderId
from moorage.frontends.shared.infrastructure.network import Location
from moorage.model import ledger, owners
from moorage.model.kind import Row
from moorage.model.outcome import Blocked, Halt, Outcome, Problem, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack

_NO_CLUSTER = Waiting(
    Reason.WAITING_FOR_CLUSTER_INFRASTRUCTURE, "Its cluster is not provisioned.", watched=True
)


class Machines(InstanceLoop[OpenStackMachine]):
    """The loop of OpenStackMachines."""

    def __init__(self, shared: Shared, clusters: Clusters) -> None:
        super().__init__(shared, shared.related.openstack_machines.type, owners.OPENSTACK_MACHINE)
        self._clusters = clusters

    def identity(self, target: OpenStackMachine) -> IdentityRef | None:
        cluster = self.related.infrastructure(target)
        return target.spec.identity_ref or (cluster.spec.identity_ref if cluster else None)

    def inherited_scope(self, target: OpenStackMachine) -> str:
        cluster = self.related.infrastructure(target)
        return self._clusters.scope(cluster) if cluster else ""

    async def user_data(self, target: OpenStackMachine) -> bytes | Problem:
        if target.server_id:
            # Its bootstrap data is spent, and a second server would join as another Node of the same name.
            message = f"Its server {target.server_id} has been deleted, or is not this machine's."
            return Blocked(Reason.INSTANCE_DELETED, message, "Delete the Machine to have it replaced.")
        cluster, ours, owner = (
            self.related.cluster(target),
            self.related.infrastructure(target),
            self.related.machine(target),
        )
        ready = ours and ours.status.initialization.provisioned and not ours.metadata.deletion_timestamp
        if not (ready and cluster and cluster.provisioned):
            # A cluster that has not begun does not wait for its machines, and takes their credentials with it.
            # One that has never logged in needs none to go.
            if ledger.is_unused(target.metadata.annotations.get(LEDGER), self.owner(target)):
                raise Halt(_NO_CLUSTER)
            return _NO_CLUSTER
        if not (owner and (name := owner.spec.bootstrap.data_secret_name)):
            return Waiting(
                Reason.WAITING_FOR_BOOTSTRAP_DATA, "Its Machine has no bootstrap data yet.", watched=True
            )
        return await self.read_user_data(target.metadata.namespace, name)

    def zone(self, target: OpenStackMachine) -> str:
        owner = self.related.machine(target)
        return owner.spec.failure_domain if owner else ""

    def teardown(self, target: OpenStackMachine, snapshot: Snapshot) -> Stack:
        cluster = self._balancing(target)
        membership = cluster and self._clusters.members.get(cluster.key)
        if cluster and target.server_id and not (membership and target.metadata.uid in membership.departed):
            state = self._clusters.condition(cluster)
            cause = (
                f" The OpenStackCluster says: {state.message}" if state and state.status == "False" else ""
            )
            message = f"It is still a member of the API load balancer, or a write may yet make it one.{cause}"
            raise Halt(Waiting(Reason.WAITING_FOR_LOAD_BALANCER, message, watched=True))
        return super().teardown(target, snapshot)

    def pointers(self, target: OpenStackMachine) -> tuple[list[str], list[str]]:
        """One that CAPO left half built has them in its OpenStackServer."""
        record = self.related.capos_record(target.metadata.namespace, target.metadata.name)
        server_ids, port_ids = servers.pointers(target.status, record.status if record else None)
        return list(distinct([target.server_id, *server_ids])), port_ids

    def defaults(self, target: OpenStackMachine) -> ClusterDefaults:
        cluster = self.related.infrastructure(target)
        if cluster is None:
            return ClusterDefaults(
                names=CapoNames(target.metadata.namespace, self.related.cluster_name(target)), location=None
            )
        spec, network = cluster.spec, cluster.status.network
        group = cluster.status.group("controlplane" if self.related.is_control_plane(target) else "worker")
        chosen = spec.subnets or (spec.managed_subnets and spec.network)
        subnets = tuple(SubnetReference(each.id) for each in network.subnets) if network and chosen else ()
        return ClusterDefaults(
            names=names_of(cluster),
            location=Location(network.id) if network else None,
            subnets=(spec.primary_subnet,) if spec.primary_subnet and network else subnets,
            group=group.id if group else None,
        )

    def _balancing(self, target: OpenStackMachine) -> OpenStackCluster | None:
        """Returns the cluster in whose load balancer we keep this machine, if there is one."""
        cluster = self.related.infrastructure(target)
        if not (cluster and cluster.spec.balancer and self.related.is_control_plane(target)):
            return None
        status = cluster.status
        if status.initialization.provisioned and not status.api_server_managed_load_balancer:
            return None  # its spec has been edited to ask for one, which is refused
        # One that is being deleted waits for its machines, and one without its Cluster is not served.
        served = not cluster.metadata.deletion_timestamp and self.related.cluster(cluster)
        return cluster if served and not self._clusters.is_anothers(cluster) else None

    async def publish(self, target: OpenStackMachine, report: Report, *, leaving: bool) -> None:
        if isinstance(report.outcome, Ready):
            server_id = report.rows.get(KEY, {}).get("id")
            await self.release_capos_record(target.metadata.namespace, target.metadata.name, server_id)
        await super().publish(target, report, leaving=leaving)

    async def publish_server(
        self,
        target: OpenStackMachine,
        report: Report,
        running: Row | None,
        outcomes: dict[str, Outcome],
        *,
        leaving: bool,
    ) -> None:
        status = self.observed(target, target.status, report, leaving=leaving)
        if running:
            target = await self.record_provisioned(await self._set_provider_id(target, running["id"]))
            status = replace(status, initialization=PROVISIONED)
        if (
            not leaving
            and (cluster := self._balancing(target))
            and (membership := self._clusters.members.get(cluster.key))
        ):
            waiting = Waiting(
                Reason.WAITING_FOR_LOAD_BALANCER, "It is not a member of the API load balancer."
            )
            outcomes[IS_MEMBER] = Ready() if target.metadata.uid in membership.members else waiting
        await self.write_status(target, status, outcomes)

    async def _set_provider_id(self, target: OpenStackMachine, id: str) -> OpenStackMachine:
        if target.spec.provider_id:
            return target
        # The region is only the machine's own: it has to agree with what the cloud controller gives the Node.
        region = target.spec.identity_ref.region if target.spec.identity_ref else ""
        return await self.api.patch(self.type, target, {"spec": {"providerID": str(ProviderId(region, id))}})
