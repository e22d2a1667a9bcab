"""Launches, drains and removes single servers. Each change is a new `Stage`, to which the engine brings the cloud."""

from collections.abc import Coroutine, Sequence
from typing import Any

from msgspec.structs import replace

from moorage.engine.job import Job
from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.bootstrap.kubeadm import ExpectedSnapshot
from moorage.frontends.cluster.cloud import builder, machines
from moorage.frontends.cluster.cloud.machines import FoundMachine, Slot
from moorage.frontends.cluster.cloud.stage import Stage
from moorage.frontends.cluster.kube import applying
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.kube.logs import Logs
from moorage.frontends.cluster.kube.readiness import Readiness
from moorage.frontends.cluster.rollout import launches, pools
from moorage.frontends.cluster.rollout.copies import SettingsTag
from moorage.frontends.cluster.rollout.fleet import Machine
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state import tokens
from moorage.frontends.shared.doctor import quota
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.machine import port_key
from moorage.model import networking
from moorage.model.balancer import FLOATING
from moorage.model.kind import State
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.support.errors import UserError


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
        self._found = dict(found)
        self._tag = tag
        self._group_limit: int | None = None
        self._stage = Stage.of(found, found)
        self._stage.out_of_balancer = launches.out_of_balancer(cluster)

    def name(self, slot: Slot) -> str:
        return slot.name(self.spec.name)

    def found(self, slot: Slot) -> FoundMachine:
        return self._found.get(slot, FoundMachine())

    def is_stopped(self, slot: Slot) -> bool:
        return machines.is_stopped(self.found(slot).server)

    def etcd_hosts(self) -> list[str]:
        """Returns the names of the control planes whose servers run."""
        return [self.name(slot) for slot in self.running if slot.control_plane and not self.is_stopped(slot)]

    async def save_record(self) -> None:
        await self._session.state.save_record(self.record)

    async def repair(self) -> Report:
        """Makes or repairs the network, the groups, the ports and the load balancer."""
        report = await self._settle()
        await self._note_api_addresses(report)
        return report

    async def launch(
        self, added: Sequence[Machine], snapshot: ExpectedSnapshot | None = None, *, held: bool = False
    ) -> None:
        """Returns when these machines' servers run. With `snapshot`, the one control plane among them restores that.

        With `held`, even admitted workers stay out of the Services' pools until they are seen to be Ready.
        It takes two stages, since user data holds the addresses of the API and of the server's own port.
        """
        record, stage, slots = self.record, self._stage, [each.slot for each in added]
        runs_init = any(userdata.runs_init(slot, record) for slot in slots)
        needs_token = any(slot.is_node for slot in slots) and not (runs_init or snapshot)
        # A finished cluster is asked before the first write, so that its silence leaves nothing half made.
        token = await self._join_token() if needs_token and record.built else None

        unadmitted = [each.slot for each in added if not each.admitted]
        record.awaited.update(slot.key for slot in unadmitted if slot.is_worker)
        await self.save_record()
        stage.present.update(slots)
        stage.out_of_balancer = stage.out_of_balancer.difference(slots).union(unadmitted)
        report = await self.repair()
        if not slots:
            return

        controller = await self._prepare_init(report) if runs_init else ""
        if token is None:
            token = await self._join_token() if needs_token else record.first_token
        stage.launching = {
            each.slot: launches.launch_of(
                self.spec, record, each, _addresses(report, each.slot), token, controller, snapshot
            )
            for each in ([replace(each, admitted=False) for each in added] if held else added)
        }
        report = await self._settle()
        stage.launching = {}
        self._found |= {
            slot: FoundMachine(report.rows[slot.key], report.rows[port_key(slot.key)]) for slot in slots
        }
        self.servers.update({self.name(slot): report.rows[slot.key] for slot in slots})
        self.running.update(slots)

    async def await_working(self, slots: Sequence[Slot]) -> None:
        """Returns once these Nodes can take over from others."""
        if slots:
            kubernetes = await self.connection.kubernetes()
            readiness = Readiness(kubernetes.api, self.spec, slots, thorough=True)

            async def working() -> None:
                await readiness.check()

            await self.await_boot(kubernetes.until("the new Nodes", working), slots)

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
            await applying.guard_dns(kubernetes)
            await pools.leave(self._session, kubernetes, name, machine.address)
            await kubernetes.drain(name)

    async def remove(self, slot: Slot, kubernetes: ClusterClient | None, *, keeps_port: bool) -> None:
        """Deletes a slot's server and Node, and its port unless it is to get another server.

        The server goes first, or its kubelet would register again. The port goes last, so that a later run
        still finds the slot.
        """
        await self._delete_servers([slot])
        if kubernetes and slot.is_node:
            await kubernetes.delete_node(self.name(slot))
        if not keeps_port:
            await self._forget([slot])

    async def remove_control_planes(self, slots: Sequence[Slot], successor: Slot) -> None:
        """Deletes these servers and their ports at once, with no regard for etcd. The `successor` gets its port."""
        self._stage.out_of_balancer = {*slots} - {successor}
        await self._delete_servers(slots)
        self._stage.present.add(successor)
        await self._forget([slot for slot in slots if slot != successor])

    async def _delete_servers(self, slots: Sequence[Slot]) -> None:
        stage = self._stage
        stage.removing.update(slots)
        await self._settle()
        stage.removing.clear()
        for slot in slots:
            self.running.discard(slot)
            self.servers.pop(self.name(slot), None)
            self._found[slot] = FoundMachine(port=self.found(slot).port)
            self.record.leaving_etcd.discard(slot.key)
            stage.twinned.pop(slot, None)
            stage.unlisted.pop(slot, None)
        await self.save_record()

    async def _forget(self, slots: Sequence[Slot]) -> None:
        keys = {slot.key for slot in slots}
        self.record.booted -= keys
        self.record.awaited -= keys
        await self.save_record()
        self._stage.present.difference_update(slots)
        await self._settle()
        for slot in slots:
            self._stage.port_ids.pop(slot, None)
            self._found.pop(slot, None)

    async def _prepare_init(self, report: Report) -> str:
        """Returns the cloud controller's manifest, and records what the first control plane is about to be given."""
        ids = {key: report.rows[key]["id"] for key in (network.SUBNET, network.ROUTER) if key in report.rows}
        controller = await launches.controller_manifest(self._session, self.spec, self.record, ids)
        self.record.controller_image = self.spec.cloud_controller.image
        self.record.first_token_sent = self._session.clock.now()
        await self.save_record()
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

        if self._group_limit is None:
            self._group_limit = await quota.server_group_limit(self._session.engine.cloud)
        self._stage.group_limit = self._group_limit
        job = Job(builder.owner(self.spec.name, self.record.uid), build, self._session.state)
        await self._tag.before(job)
        try:
            return await self._session.settle(job, note_booted)
        finally:
            await self.save_record()

    async def _note_api_addresses(self, report: Report) -> None:
        """Records the load balancer's addresses, which cannot change once certificates have been issued for them."""
        assert report.served
        record, floating = self.record, report.rows.get(FLOATING)
        addresses = (report.served.vip, *([floating["floating_ip_address"]] if floating else ()))
        if record.founded and addresses != record.addresses:
            raise UserError(
                f"the API's load balancer now has {' and '.join(addresses)}, but the cluster's certificates and "
                f"Nodes know it as {' and '.join(record.addresses)}; ask the cloud's operator for those back"
            )
        record.addresses = addresses
        await self.save_record()


def _addresses(report: Report, slot: Slot) -> list[str]:
    return networking.addresses_of(report.rows[port_key(slot.key)])
