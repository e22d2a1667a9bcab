"""Serves OpenStackClusters."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from moorage.frontends.clusterapi.api.objects import PROVISIONED, OpenStackCluster
from moorage.frontends.clusterapi.controllers import cluster_status, workload_id
from moorage.frontends.clusterapi.controllers.address_claims import AddressClaims
from moorage.frontends.clusterapi.controllers.contract import ContractLoop, Shared
from moorage.frontends.clusterapi.controllers.membership import MemberTracker
from moorage.frontends.clusterapi.stacks import cluster_stack, endpoint
from moorage.frontends.clusterapi.stacks.cluster_stack import BuiltCluster
from moorage.frontends.shared.controller.reporter import is_routine
from moorage.model import owners
from moorage.model.kind import Kind
from moorage.model.kinds.neutron import NETWORK, SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Halt, Outcome, Ready, Waiting, some_of
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack

MANAGED_BY = "cluster.x-k8s.io/managed-by"


class Clusters(ContractLoop[OpenStackCluster]):
    """The loop of OpenStackClusters. `on_membership` is told when a load balancer's members have changed."""

    def __init__(self, shared: Shared, on_membership: Callable[[OpenStackCluster], None]) -> None:
        super().__init__(shared, shared.related.openstack_clusters.type, owners.OPENSTACK_CLUSTER)
        self._built: dict[str, BuiltCluster] = {}  # by the running pass
        self.members = MemberTracker(shared.runtime)
        self._on_membership = on_membership
        self._claims = AddressClaims(shared, self.type)
        self._id_published: set[str] = set()

    def is_anothers(self, target: OpenStackCluster) -> bool:
        return MANAGED_BY in target.metadata.annotations or super().is_anothers(target)

    def inputs(self, target: OpenStackCluster) -> object:
        bastion = target.status.bastion  # its addresses are among the allowed ones
        return super().inputs(target), bastion and (bastion.ip, bastion.floating_ip)

    def names(self, target: OpenStackCluster) -> Iterable[str]:
        spec, status = target.spec, target.status
        yield from (id for _, id in _published(target))
        yield from (each.id for each in (status.router, status.bastion) if each)
        yield from (each.id for each in (status.network.subnets if status.network else ()))
        yield from (each.floating_ip for each in (status.bastion,) if each)
        # An endpoint that the user set is no sign that anything was made; with a finalizer, it may well be.
        if self.has_finalizer(target):
            yield from (spec.control_plane_endpoint.host, spec.api_server.floating_ip)

    def abandon(self, key: str) -> None:
        super().abandon(key)
        self._built.pop(key, None)
        self.members.forget(key)
        self._id_published.discard(key)

    async def prepare(self, target: OpenStackCluster) -> None:
        if (bastion := target.spec.bastion) and bastion.spec:
            await self.related.suppliers.watch_for(bastion.spec)

    def build(self, target: OpenStackCluster, snapshot: Snapshot) -> Stack:
        self.check_scope(target, snapshot, _published(target))
        built = cluster_stack.ClusterBuilder(target, self.owner(target), self.related, snapshot).build()
        self._built[target.key] = built
        return built.stack

    def teardown(self, target: OpenStackCluster, snapshot: Snapshot) -> Stack:
        # The cloud would not stop us: with groups that no port uses, or a borrowed network, nothing is in use.
        machines = self.related.machines_of(target.metadata.namespace, target.cluster_name)
        if names := [each.metadata.name for each in machines if each.metadata.finalizers]:
            message = f"It goes after its OpenStackMachines: {some_of(names)}."
            raise Halt(Waiting(Reason.MACHINES_REMAIN, message, watched=True))
        self.check_scope(target, snapshot, _published(target))
        return cluster_stack.teardown(target, self.owner(target), self.related, snapshot)

    async def publish(self, target: OpenStackCluster, report: Report, *, leaving: bool) -> None:
        outcome, status, built = report.outcome, target.status, self._built.pop(target.key, None)
        await self._follow_bastion(target, report, leaving=leaving)
        if leaving and isinstance(outcome, Ready):
            return
        outcomes = {"Ready": outcome, **self.common_conditions(target, report)}
        if built and report.observed and not leaving:
            spec = target.spec
            status = cluster_status.observed(spec, status, built, report)
            parts = cluster_status.readiness(spec, built, report) if built.whole else {}
            outcomes |= {type: Ready() if ready else _not_yet(outcome) for type, ready in parts.items()}
            if parts and all(parts.values()):
                target = await self._set_endpoint(target, cluster_status.host(spec, report))
                target = await self.record_provisioned(target)
                status = replace(status, initialization=PROVISIONED)
            if self.members.update(target.key, self.related.control_plane(target), built.membership, report):
                self._on_membership(target)
        # A member that joins is no news about a cluster.
        was_ready = (condition := self.condition(target)) and condition.status == "True"
        if was_ready and is_routine(outcome) and not leaving:
            outcomes = {type: each for type, each in outcomes.items() if not is_routine(each)}
        await self.write_status(target, status, outcomes)
        if not leaving:
            await self._publish_id(target)

    async def _follow_bastion(self, target: OpenStackCluster, report: Report, *, leaving: bool) -> None:
        """Keeps the bastion's IPAddressClaim and CAPO's record of it in step with its server."""
        name = cluster_stack.names_of(target).bastion
        if leaving:
            await self._claims.give_up(target, name, report)
        else:
            await self._claims.follow(target, name, target.cluster_name, target.spec.bastion_pool, report)
        if isinstance(report.outcome, Ready):
            server = report.rows.get(cluster_stack.bastion_key(target.spec), {})
            await self.release_capos_record(target.metadata.namespace, name, server.get("id"))

    async def _publish_id(self, target: OpenStackCluster) -> None:
        cluster = self.related.cluster(target)
        if cluster and workload_id.WANTED in cluster.metadata.labels and target.key not in self._id_published:
            await workload_id.publish(self.api, self.type, target, self.scope(target))
            self._id_published.add(target.key)

    async def _set_endpoint(self, target: OpenStackCluster, host: str) -> OpenStackCluster:
        """Writes `spec.controlPlaneEndpoint`, from which Cluster API takes it, unless the user has."""
        given = target.spec.control_plane_endpoint
        if given.host and given.port:
            return target
        wanted = {"host": given.host or host, "port": endpoint.port(target.spec)}
        return await self.api.patch(
            self.type, target, {"spec": {"controlPlaneEndpoint": wanted}}, if_unchanged=True
        )


def _published(target: OpenStackCluster) -> list[tuple[Kind, str]]:
    """Returns the resources in its status whose marks show under which scope it was made."""
    status = target.status
    found = (
        (NETWORK, status.network),
        (LOAD_BALANCER, status.api_server_managed_load_balancer),
        (SECURITY_GROUP, status.control_plane_security_group),
    )
    return [(kind, each.id) for kind, each in found if each and each.id]


def _not_yet(outcome: Outcome) -> Outcome:
    """Returns the outcome for the condition of a part that is not ready."""
    return Waiting(Reason.PROVISIONING, "It has yet to be made.") if isinstance(outcome, Ready) else outcome
