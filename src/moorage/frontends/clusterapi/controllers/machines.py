"""Serves OpenStackMachines."""

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.clients.kube.objects import SECRETS
from moorage.frontends.clusterapi.api import fields, statuses
from moorage.frontends.clusterapi.api.objects import PROVISIONED, OpenStackCluster, OpenStackMachine
from moorage.frontends.clusterapi.api.specs import IdentityRef, SubnetReference
from moorage.frontends.clusterapi.controllers import machine_status
from moorage.frontends.clusterapi.controllers.cluster_status import ports_of
from moorage.frontends.clusterapi.controllers.clusters import Clusters
from moorage.frontends.clusterapi.controllers.contract import ContractLoop
from moorage.frontends.clusterapi.controllers.membership import IS_MEMBER
from moorage.frontends.clusterapi.stacks import servers
from moorage.frontends.clusterapi.stacks.cluster_stack import names_of
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.servers import ClusterDefaults
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.frontends.shared.controller.provider_ids import ProviderId
from moorage.frontends.shared.infrastructure import part
from moorage.frontends.shared.infrastructure.machine import Boot, machine
from moorage.frontends.shared.infrastructure.network import Location
from moorage.model import ledger, owners
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Halt, Outcome, Problem, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Resource, Stack

KEY = "server"

_NO_CLUSTER = Waiting(
    Reason.WAITING_FOR_CLUSTER_INFRASTRUCTURE, "Its cluster is not provisioned.", watched=True
)


class Machines(ContractLoop[OpenStackMachine]):
    """The loop of OpenStackMachines."""

    def __init__(self, clusters: Clusters) -> None:
        related = clusters.related
        super().__init__(
            clusters.runtime,
            related.openstack_machines.type,
            owners.OPENSTACK_MACHINE,
            related,
            clusters.identities,
            clusters.finalizers,
        )
        self._clusters = clusters
        # Both are kept for one pass.
        self._user_data: dict[str, bytes | Problem] = {}
        self._resolved: dict[str, statuses.Resolved] = {}

    def identity(self, target: OpenStackMachine) -> IdentityRef | None:
        cluster = self.related.infrastructure(target)
        return target.spec.identity_ref or (cluster.spec.identity_ref if cluster else None)

    def inherited_scope(self, target: OpenStackMachine) -> str:
        cluster = self.related.infrastructure(target)
        return self._clusters.scope(cluster) if cluster else ""

    def names(self, target: OpenStackMachine) -> Iterable[str]:
        servers, ports = self._pointers(target)
        return *servers, *ports

    def abandon(self, key: str) -> None:
        super().abandon(key)
        self._user_data.pop(key, None)
        self._resolved.pop(key, None)

    async def prepare(self, target: OpenStackMachine) -> None:
        data = self._user_data[target.key] = await self._bootstrap_data(target)
        # A cluster that has not begun does not wait for its machines, and takes their credentials with it.
        # One that has never logged in needs none to go.
        if data is _NO_CLUSTER and ledger.is_unused(
            target.metadata.annotations.get(LEDGER), self.owner(target)
        ):
            raise Halt(_NO_CLUSTER)

    async def _bootstrap_data(self, target: OpenStackMachine) -> bytes | Problem:
        """Returns the user data for a new server, or why none is to be made now."""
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
            return _NO_CLUSTER
        name = owner.spec.bootstrap.data_secret_name if owner else ""
        secret = await self.api.fetch(SECRETS, target.metadata.namespace, name) if name else None
        if secret is None:
            what = (
                f"The bootstrap Secret {name} does not exist."
                if name
                else "Its Machine has no bootstrap data yet."
            )
            return Waiting(Reason.WAITING_FOR_BOOTSTRAP_DATA, what, watched=True)
        if "value" not in secret.data:
            return Blocked(
                Reason.INVALID_SPEC, f"The bootstrap Secret {name} has no key value.", "Correct it."
            )
        return secret.data["value"]

    def build(self, target: OpenStackMachine, snapshot: Snapshot) -> Stack:
        if problem := fields.edited(target):
            return self._observed_only(target, snapshot, problem)
        owner = self.related.machine(target)
        wanted = servers.server(
            snapshot,
            KEY,
            target.metadata.name,
            target.spec,
            self._defaults(target),
            zone=owner.spec.failure_domain if owner else "",
            user_data=self._user_data[target.key],
        )
        if isinstance(boot := wanted.boot, Boot):
            self._resolved[target.key] = statuses.Resolved(
                boot.flavor_id, boot.image_id, str(boot.server_group_id or "")
            )
        return replace(self._empty_stack(target, snapshot), resources=machine(wanted).resources)

    def _observed_only(self, target: OpenStackMachine, snapshot: Snapshot, problem: Blocked) -> Stack:
        """Returns a Stack that changes nothing, and still shows the server's state, which decides on its membership."""
        server = Resource(SERVER, KEY, {"name": target.metadata.name}, obstacle=problem)
        return replace(
            self._empty_stack(target, snapshot), kinds=(), resources=(server,), problems=(problem,)
        )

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
        return self._empty_stack(target, snapshot)

    def _empty_stack(self, target: OpenStackMachine, snapshot: Snapshot) -> Stack:
        """Returns a Stack that wants nothing, and claims what CAPO made for the machine."""
        server_ids, port_ids = self._pointers(target)
        self.check_scope(target, snapshot, [(SERVER, id) for id in server_ids])
        claims = servers.claims(snapshot, KEY, target.metadata.name, target.spec, server_ids, port_ids)
        volumes = [VOLUME] if any(claim.kind is VOLUME for claim in claims) else []
        return part.stack(self.owner(target), (), (SERVER, *volumes, PORT), claims=claims)

    def _pointers(self, target: OpenStackMachine) -> tuple[list[str], list[str]]:
        """Returns the ids of servers and of ports that it names.

        One that CAPO left half built has them in its OpenStackServer.
        """
        capo_server = self.related.server(target.metadata.namespace, target.metadata.name)
        published = [target.status, *([capo_server.status] if capo_server else ())]
        server_ids = dict.fromkeys([target.server_id, *(each.instance_id for each in published)])
        port_ids = [port.id for each in published if each.resources for port in each.resources.ports]
        return [id for id in server_ids if id], port_ids

    def _defaults(self, target: OpenStackMachine) -> ClusterDefaults:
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
        self._user_data.pop(target.key, None)
        outcome, status, resolved = report.outcome, target.status, self._resolved.pop(target.key, None)
        if isinstance(outcome, Ready):
            await self.release_capo_server(target.metadata.namespace, target.metadata.name)
            if leaving:
                return
        server = None if leaving else report.rows.get(KEY)
        if report.observed and not leaving:
            ports = ports_of(report, KEY, len(target.spec.ports))
            status = machine_status.observed(
                replace(status, resolved=status.resolved or resolved), server, ports
            )
        if server and server["status"] in machine_status.RUNNING:
            target = await self.record_provisioned(await self._set_provider_id(target, server["id"]))
            status = replace(status, initialization=PROVISIONED)
        elif server and isinstance(outcome, Ready):
            outcome = machine_status.not_running(server)
        outcomes: dict[str, Outcome] = {"Ready": outcome, "InstanceReady": outcome}
        if (
            not leaving
            and (cluster := self._balancing(target))
            and (membership := self._clusters.members.get(cluster.key))
        ):
            waiting = Waiting(
                Reason.WAITING_FOR_LOAD_BALANCER, "It is not a member of the API load balancer."
            )
            outcomes[IS_MEMBER] = Ready() if target.metadata.uid in membership.members else waiting
        await self.write_status(target, status, outcomes | self.common_conditions(target, report))

    async def _set_provider_id(self, target: OpenStackMachine, id: str) -> OpenStackMachine:
        if target.spec.provider_id:
            return target
        # The region is only the machine's own: it has to agree with what the cloud controller gives the Node.
        region = target.spec.identity_ref.region if target.spec.identity_ref else ""
        return await self.api.patch(self.type, target, {"spec": {"providerID": str(ProviderId(region, id))}})
