"""What OpenStackMachines and OpenStackServers have in common: each is one server that boots once."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from moorage.clients.kube.objects import SECRETS, ResourceType
from moorage.frontends.clusterapi.api import fields
from moorage.frontends.clusterapi.api.objects import OpenStackMachine, OpenStackServer
from moorage.frontends.clusterapi.api.statuses import Resolved
from moorage.frontends.clusterapi.controllers import machine_status
from moorage.frontends.clusterapi.controllers.address_claims import AddressClaims
from moorage.frontends.clusterapi.controllers.cluster_status import ports_of
from moorage.frontends.clusterapi.controllers.contract import ContractLoop, Shared
from moorage.frontends.clusterapi.controllers.machine_status import Status
from moorage.frontends.clusterapi.stacks import servers
from moorage.frontends.clusterapi.stacks.ports import ClusterDefaults
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.frontends.shared.infrastructure import part
from moorage.frontends.shared.infrastructure.machine import Boot, address_key, machine
from moorage.model import ledger
from moorage.model.balancer import Address
from moorage.model.kind import Row
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import PORT, TRUNK
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Outcome, Problem, Ready, Waiting
from moorage.model.owners import OwnerKind
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Resource, Stack

KEY = "server"

Instance = TypeVar("Instance", bound=OpenStackMachine | OpenStackServer)


class InstanceLoop(ContractLoop[Instance]):
    """The loop of either kind. A subclass says where its server goes and what that boots, and writes the status."""

    def __init__(self, shared: Shared, type: ResourceType[Instance], kind: OwnerKind) -> None:
        super().__init__(shared, type, kind)
        self._claims = AddressClaims(shared, type)
        # Both are kept for one pass.
        self._user_data: dict[str, bytes | Problem] = {}
        self._resolved: dict[str, Resolved] = {}

    @abstractmethod
    async def user_data(self, target: Instance) -> bytes | Problem:
        """Returns the user data for a new server, or why none is to be made now. May raise `Halt`."""

    @abstractmethod
    def defaults(self, target: Instance) -> ClusterDefaults: ...

    @abstractmethod
    def zone(self, target: Instance) -> str: ...

    @abstractmethod
    async def publish_server(
        self,
        target: Instance,
        report: Report,
        running: Row | None,
        outcomes: dict[str, Outcome],
        *,
        leaving: bool,
    ) -> None:
        """Writes its status, with these conditions. `running` is its server, if that runs."""

    def pointers(self, target: Instance) -> tuple[list[str], list[str]]:
        """Returns the ids of servers and of ports that it names."""
        return servers.pointers(target.status)

    def names(self, target: Instance) -> Iterable[str]:
        server_ids, port_ids = self.pointers(target)
        return *server_ids, *port_ids

    def abandon(self, key: str) -> None:
        super().abandon(key)
        self._user_data.pop(key, None)
        self._resolved.pop(key, None)

    async def prepare(self, target: Instance) -> None:
        self._user_data[target.key] = await self.user_data(target)
        await self.related.suppliers.watch_for(target.spec)

    async def read_user_data(self, namespace: str, name: str) -> bytes | Problem:
        secret = await self.api.fetch(SECRETS, namespace, name)
        if secret is None:
            message = f"The bootstrap Secret {name} does not exist."
            return Waiting(Reason.WAITING_FOR_BOOTSTRAP_DATA, message, watched=True)
        if "value" not in secret.data:
            return Blocked(
                Reason.INVALID_SPEC, f"The bootstrap Secret {name} has no key value.", "Correct it."
            )
        return secret.data["value"]

    def build(self, target: Instance, snapshot: Snapshot) -> Stack:
        empty, name = self._empty_stack(target, snapshot), target.metadata.name
        if problem := fields.edited(target):
            # It changes nothing, and still shows the server's state, which decides on its membership.
            server = Resource(SERVER, KEY, {"name": name}, obstacle=problem)
            return replace(empty, kinds=(), resources=(server,), problems=(problem,))
        wanted = servers.server(
            snapshot,
            KEY,
            name,
            target.spec,
            self.defaults(target),
            self.related.suppliers.supplies(target.metadata.namespace, name, target.spec),
            zone=self.zone(target),
            user_data=self._user_data[target.key],
        )
        if isinstance(boot := wanted.boot, Boot):
            self._resolved[target.key] = Resolved(
                boot.flavor_id, boot.image_id, str(boot.server_group_id or "")
            )
        whole = machine(wanted)
        return replace(empty, resources=whole.resources, addresses=whole.addresses, problems=whole.problems)

    def teardown(self, target: Instance, snapshot: Snapshot) -> Stack:
        return self._empty_stack(target, snapshot)

    def _empty_stack(self, target: Instance, snapshot: Snapshot) -> Stack:
        """Returns a Stack that wants nothing, and claims what CAPO made for it."""
        server_ids, port_ids = self.pointers(target)
        self.check_scope(target, snapshot, [(SERVER, id) for id in server_ids])
        claims = servers.claims(snapshot, KEY, target.metadata.name, target.spec, server_ids, port_ids)
        # Each kind costs a list, so the rarer ones are looked for only if the spec or the ledger has them.
        owner, claimed = self.owner(target), {claim.kind for claim in claims}
        stored = ledger.decode(target.metadata.annotations.get(LEDGER), owner)
        entries = stored.entries if stored else {}
        rarer = (kind for kind in (TRUNK, VOLUME) if kind in claimed or ledger.of_kind(entries, kind))
        return part.stack(owner, (), (SERVER, *rarer, PORT), claims=claims)

    async def publish(self, target: Instance, report: Report, *, leaving: bool) -> None:
        self._user_data.pop(target.key, None)
        outcome, name, pool = report.outcome, target.metadata.name, target.spec.floating_ip_pool_ref
        if leaving and (pool or self.related.suppliers.claims.is_filled):
            await self._claims.give_up(target, name, report)
        # One that has booted had its claim. `clusterctl move` brings that after it, and takes it away before it.
        elif not leaving and fields.PROVISIONED_AS not in target.metadata.annotations:
            await self._claims.follow(target, name, self.related.cluster_name(target), pool, report)
        if leaving and isinstance(outcome, Ready):
            return
        server = None if leaving else report.rows.get(KEY)
        running = server if server and server["status"] in machine_status.RUNNING else None
        if server and not running and isinstance(outcome, Ready):
            outcome = machine_status.not_running(server)
        outcomes = {"Ready": outcome, "InstanceReady": outcome, **self.common_conditions(target, report)}
        if pool and report.observed and not leaving:
            outcomes["FloatingAddressFromPoolReady"] = (
                Ready() if self._has_address(target, report) else report.outcome
            )
        await self.publish_server(target, report, running, outcomes, leaving=leaving)

    def _has_address(self, target: Instance, report: Report) -> bool:
        """Says whether its pool's address is the one on its port."""
        meta, attached = target.metadata, report.rows.get(address_key(KEY), {})
        given = self.related.suppliers.supplies(meta.namespace, meta.name, target.spec).address
        return isinstance(given, Address) and given.address == attached.get("floating_ip_address")

    def observed(self, target: Instance, status: Status, report: Report, *, leaving: bool) -> Status:
        """Returns the status with what the pass saw of the server."""
        resolved = self._resolved.pop(target.key, None)
        if leaving or not report.observed:
            return status
        if KEY in report.missing:
            return status  # without its addresses it would leave the API's load balancer, on one 404
        return machine_status.observed(
            replace(status, resolved=status.resolved or resolved),
            report.rows.get(KEY),
            ports_of(report, KEY, len(target.spec.ports)),
            report.rows.get(address_key(KEY)),
        )
