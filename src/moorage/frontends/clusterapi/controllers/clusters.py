"""Serves OpenStackClusters."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from moorage.frontends.clusterapi.api.objects import PROVISIONED, OpenStackCluster
from moorage.frontends.clusterapi.api.specs import IdentityRef
from moorage.frontends.clusterapi.controllers import cluster_status
from moorage.frontends.clusterapi.controllers.contract import ContractLoop
from moorage.frontends.clusterapi.controllers.identities import Identities
from moorage.frontends.clusterapi.controllers.secret_finalizers import SecretFinalizers
from moorage.frontends.clusterapi.related import RelatedObjects
from moorage.frontends.clusterapi.stacks import cluster_stack, endpoint
from moorage.frontends.clusterapi.stacks.cluster_stack import BuiltCluster
from moorage.frontends.clusterapi.stacks.members import Membership, was_member
from moorage.frontends.shared.controller.reporter import is_routine
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import owners, rows
from moorage.model.balancer import HOLDER
from moorage.model.kind import Kind
from moorage.model.kinds.neutron import NETWORK, SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER, POOL
from moorage.model.outcome import Halt, Outcome, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.rows import State
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack

MANAGED_BY = "cluster.x-k8s.io/managed-by"


class Clusters(ContractLoop[OpenStackCluster]):
    def __init__(
        self,
        runtime: Runtime,
        related: RelatedObjects,
        identities: Identities,
        finalizers: SecretFinalizers,
        on_membership: Callable[[OpenStackCluster], None],
    ) -> None:
        type = related.openstack_clusters.type
        super().__init__(runtime, type, owners.OPENSTACK_CLUSTER, related, identities, finalizers)
        self._built: dict[str, BuiltCluster] = {}  # by the running pass
        self.memberships: dict[str, Membership] = {}  # as the load balancers were last seen to have them
        self._on_membership = on_membership
        self._departures: dict[
            str, dict[str, float]
        ] = {}  # by cluster and machine's UID, when each is certain

    def identity(self, target: OpenStackCluster) -> IdentityRef:
        return target.spec.identity_ref

    def inherited_scope(self, target: OpenStackCluster) -> str:
        return target.metadata.uid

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
        self.memberships.pop(key, None)
        self._departures.pop(key, None)

    def build(self, target: OpenStackCluster, snapshot: Snapshot) -> Stack:
        self.check_scope(target, snapshot, _published(target))
        built = cluster_stack.ClusterBuilder(target, self.owner(target), self.related, snapshot).build()
        self._built[target.key] = built
        return built.stack

    def teardown(self, target: OpenStackCluster, snapshot: Snapshot) -> Stack:
        # The cloud would not stop us: with groups that no port uses, or a borrowed network, nothing is in use.
        machines = self.related.machines_of(target.metadata.namespace, target.cluster_name)
        if names := [each.metadata.name for each in machines if each.metadata.finalizers]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            message = f"It goes after its OpenStackMachines: {', '.join(names[:5])}{more}."
            raise Halt(Waiting(Reason.MACHINES_REMAIN, message, watched=True))
        self.check_scope(target, snapshot, _published(target))
        return cluster_stack.teardown(target, self.owner(target), self.related, snapshot)

    async def publish(self, target: OpenStackCluster, report: Report, *, leaving: bool) -> None:
        outcome, status, built = report.outcome, target.status, self._built.pop(target.key, None)
        if isinstance(outcome, Ready):
            await self.release_capo_server(target.metadata.namespace, cluster_stack.names_of(target).bastion)
            if leaving:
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
            self._note_membership(target, built, report)
        # A member that joins is no news about a cluster.
        was_ready = (condition := self.condition(target)) and condition.status == "True"
        if was_ready and is_routine(outcome) and not leaving:
            outcomes = {type: each for type, each in outcomes.items() if not is_routine(each)}
        await self.write_status(target, status, outcomes)

    async def _set_endpoint(self, target: OpenStackCluster, host: str) -> OpenStackCluster:
        given = target.spec.control_plane_endpoint
        if given.host and given.port:
            return target
        wanted = {"host": given.host or host, "port": endpoint.port(target.spec)}
        return await self.api.patch(
            self.type, target, {"spec": {"controlPlaneEndpoint": wanted}}, if_unchanged=True
        )

    def _note_membership(self, target: OpenStackCluster, built: BuiltCluster, report: Report) -> None:
        balancer = report.rows.get(HOLDER)
        state = rows.state(LOAD_BALANCER, balancer) if balancer else None
        # One that merely cannot be read is still forwarding. Only the planner can say that it is gone.
        gone = report.served is not None and not report.served.id
        if state is State.FAILED or (gone and not balancer):
            # No member can be removed, and a machine that waited for that could not be replaced.
            leaving = (
                each for each in self.related.control_plane(target) if each.metadata.deletion_timestamp
            )
            membership = Membership(departed=frozenset(each.metadata.uid for each in leaving))
        elif (
            built.membership
            and state is State.SETTLED
            and not is_routine(report.outcome)
            and not any(step.kind in (MEMBER, POOL) for step in (*report.done, *report.remaining))
        ):
            membership = self._without_late_joiners(target, built.membership)
        else:
            return
        if self.memberships.get(target.key) != membership:
            self.memberships[target.key] = membership
            self._on_membership(target)

    def _without_late_joiners(self, target: OpenStackCluster, membership: Membership) -> Membership:
        """Returns the roster, in which a machine has not departed while a write could still make it a member.

        That holds for one whose server runs, and which was never seen to be a member.
        """
        settings, now = self.runtime.config.moorage, self.runtime.process.clock.monotonic()
        # The write has to have arrived, and the shared reads have to be newer than that.
        delay = settings.request_timeout + settings.late_arrival + self.runtime.options.resync_period
        before, known = self.memberships.get(target.key, Membership()), self._departures.get(target.key, {})
        certain_at = self._departures[target.key] = {}
        for machine in self.related.control_plane(target):
            if (uid := machine.metadata.uid) in membership.departed:
                joining = machine.status.addresses and uid not in before.members and not was_member(machine)
                certain_at[uid] = known.get(uid, now + delay if joining else now)
        return replace(membership, departed=frozenset(uid for uid, at in certain_at.items() if at <= now))


def _published(target: OpenStackCluster) -> list[tuple[Kind, str]]:
    status = target.status
    found = (
        (NETWORK, status.network),
        (LOAD_BALANCER, status.api_server_managed_load_balancer),
        (SECURITY_GROUP, status.control_plane_security_group),
    )
    return [(kind, each.id) for kind, each in found if each and each.id]


def _not_yet(outcome: Outcome) -> Outcome:
    return Waiting(Reason.PROVISIONING, "It has yet to be made.") if isinstance(outcome, Ready) else outcome
