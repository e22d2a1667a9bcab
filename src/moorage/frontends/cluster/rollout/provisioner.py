"""Launches, drains and removes single servers. Each change is a new `Stage`, to which the engine brings the cloud."""

from collections.abc import Coroutine, Sequence
from typing import Any

from msgspec import Struct

from moorage.engine.job import Job
from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.cloud import builder, choices, machines
from moorage.frontends.cluster.cloud.machines import FIRST_CONTROL_PLANE, FoundCluster, FoundMachine, Slot
from moorage.frontends.cluster.cloud.stage import Stage
from moorage.frontends.cluster.controller import manifest
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.kube.logs import Logs
from moorage.frontends.cluster.rollout import pools
from moorage.frontends.cluster.rollout.copies import SettingsTag
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state import tokens
from moorage.frontends.shared.doctor import quota
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.machine import port_key
from moorage.model.balancer import FLOATING
from moorage.model.kind import State
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.support.errors import UserError


class SlotChanges(Struct, frozen=True):
    """What a rollout has to do. A slot whose server is replaced is both dead and coming."""

    dead: list[Slot]  # their servers have failed, are gone, or may have left etcd
    coming: list[Slot]  # they are to get a server
    going: list[Slot]  # their servers work, and are no longer wanted

    def only(self, *, control_plane: bool) -> "SlotChanges":
        """Returns the changes of the control planes, or of all other servers."""

        def chosen(slots: list[Slot]) -> list[Slot]:
            return [slot for slot in slots if slot.control_plane == control_plane]

        return SlotChanges(chosen(self.dead), chosen(self.coming), chosen(self.going))


class Provisioner:
    """Changes a cluster's servers when it is told to, and keeps the record in step."""

    def __init__(
        self, session: CommandSession, connection: AdminConnection, cluster: FoundCluster, tag: SettingsTag
    ) -> None:
        found = cluster.machines
        self.connection = connection
        self.progress = session.progress
        self.spec = cluster.spec
        self.record = cluster.record
        self.running = {slot for slot, each in found.items() if each.state is State.USABLE}
        self.servers = {self.name(slot): each.server for slot, each in found.items() if each.server}
        self.logs = Logs(
            session.engine, self.servers, [self.record.credential_secret, *session.config.credentials.secrets]
        )
        self._session = session
        self._found = found
        self._tag = tag
        self._stage = Stage.of(found, found)
        self._stage.out_of_balancer = {slot for slot in found if slot.key in self.record.leaving_etcd}

    def name(self, slot: Slot) -> str:
        return slot.name(self.spec.name)

    def found(self, slot: Slot) -> FoundMachine:
        """Returns what the slot had when the command began."""
        return self._found.get(slot, FoundMachine())

    def is_stopped(self, slot: Slot) -> bool:
        return machines.is_stopped(self.servers.get(self.name(slot)))

    def save_record(self) -> None:
        self._session.state.save_record(self.record)

    async def start(self, slots: Sequence[Slot]) -> None:
        """Makes or repairs the network, the groups and the load balancer, and launches these first servers."""
        self._stage.group_limit = await quota.server_group_limit(self._session.engine.cloud)
        await self.launch(slots)

    async def launch(self, slots: Sequence[Slot], *, balanced: bool = True) -> None:
        """Returns when these slots' servers run. Unless they are `balanced`, the API's load balancer leaves them out.

        It takes two stages, since user data holds the addresses of the API and of the server's own port.
        """
        record, stage = self.record, self._stage
        runs_init = any(userdata.runs_init(slot, record) for slot in slots)
        needs_token = any(slot.is_node for slot in slots) and not runs_init
        # A finished cluster is asked before the first write, so that its silence leaves nothing half made.
        token = await self._join_token() if needs_token and record.built else None

        stage.present.update(slots)
        if not balanced:
            stage.out_of_balancer.update(slots)
        report = await self._settle()
        self._note_api_addresses(report)
        if not slots:
            return

        controller = await self._prepare_init(report) if runs_init else ""
        if token is None:
            token = await self._join_token() if needs_token else record.first_token
        stage.launching = {
            slot: userdata.for_slot(self.spec, record, slot, _address(report, slot), token, controller)
            for slot in slots
        }
        report = await self._settle()
        stage.launching = {}
        self.servers.update({self.name(slot): report.rows[slot.key] for slot in slots})
        self.running.update(slots)

    async def await_boot(self, wait: Coroutine[Any, Any, None], slots: Sequence[Slot]) -> None:
        """Awaits `wait`, which depends on these servers. It ends early if their consoles say that they have failed."""
        api, names = (await self.connection.kubernetes()).api, [self.name(slot) for slot in slots]
        await self.logs.explaining(wait, api, lambda: names)

    async def join_balancer(self, slot: Slot) -> None:
        """Makes a control plane a member of the API's load balancer."""
        self._stage.out_of_balancer.discard(slot)
        await self._settle()

    async def leave_balancer(self, slot: Slot) -> None:
        """Takes a control plane off the API's load balancer."""
        self._stage.out_of_balancer.add(slot)
        await self._settle()

    async def drain(self, slot: Slot, kubernetes: ClusterClient | None) -> None:
        """Takes a Node out of its Services' pools, and evicts its Pods. A server in ERROR may still be running some."""
        name, machine = self.name(slot), self.found(slot)
        if kubernetes and slot.is_node and machine.server:
            self.progress.say(f"Draining {name}")
            await pools.leave(self._session, kubernetes, name, machine.address)
            await kubernetes.drain(name)

    async def remove(self, slot: Slot, kubernetes: ClusterClient | None) -> None:
        """Deletes a slot's server and Node, and its port unless it is to get another server.

        The server goes first, or its kubelet would register again. The port goes last, so that a later run
        still finds the slot.
        """
        stage = self._stage
        stage.removing.add(slot)
        await self._settle()
        self.running.discard(slot)
        if kubernetes and slot.is_node:
            await kubernetes.delete_node(self.name(slot))
        stage.removing.discard(slot)

        if slot not in machines.wanted(self.spec):
            self.record.booted.discard(slot.key)
            self.save_record()
            stage.present.discard(slot)
            await self._settle()
            stage.port_ids.pop(slot, None)

    async def _prepare_init(self, report: Report) -> str:
        """Returns the cloud controller's manifest, and records what the first control plane is about to be given."""
        spec, record, session = self.spec, self.record, self._session
        networks = await session.observe(lambda snapshot: choices.network_ids(snapshot, spec))
        subnet_id, router_id = report.rows[network.SUBNET]["id"], report.rows[network.ROUTER]["id"]
        controller = manifest.build(spec, record, session.config.credentials, networks, subnet_id, router_id)
        record.controller_image = spec.cloud_controller.image
        record.first_token_sent = session.clock.now()
        self.save_record()
        return controller

    async def _join_token(self) -> str:
        """Returns a new token if the API answers, and else the first, which serves a cluster that is coming up."""
        kubernetes, record = await self.connection.kubernetes(), self.record
        if not (outage := await kubernetes.outage()):
            return await kubernetes.new_token()
        if self._session.clock.now() + tokens.LIFE < record.first_token_sent + tokens.FIRST_LIFE:
            return record.first_token
        raise UserError(
            f"new servers need a new join token, and the cluster's API does not answer ({outage})"
        )

    async def _settle(self) -> Report:
        """Returns when the cloud is as the present stage wants it."""

        def build(snapshot: Snapshot) -> Stack:
            return builder.build(snapshot, self.spec, self.record, self._stage)

        def note_booted(report: Report) -> None:
            self.record.booted.update(slot.key for slot in self._stage.launching if slot.key in report.ready)
            self.save_record()

        job = Job(builder.owner(self.spec.name, self.record.uid), build, self._session.state)
        await self._tag.before(job)
        return await self._session.settle(job, note_booted)

    def _note_api_addresses(self, report: Report) -> None:
        """Records the load balancer's addresses, which cannot change once certificates have been issued for them."""
        assert report.served
        record, floating = self.record, report.rows.get(FLOATING)
        addresses = (report.served.vip, *([floating["floating_ip_address"]] if floating else ()))
        if FIRST_CONTROL_PLANE.key in record.booted and addresses != record.addresses:
            raise UserError(
                f"the API's load balancer now has {' and '.join(addresses)}, but the cluster's certificates and "
                f"Nodes know it as {' and '.join(record.addresses)}; ask the cloud's operator for those back"
            )
        record.addresses = addresses
        self.save_record()


def _address(report: Report, slot: Slot) -> str:
    return str(report.rows[port_key(slot.key)]["fixed_ips"][0]["ip_address"])
