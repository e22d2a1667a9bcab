"""Brings a cluster to what its file says. Every stage can be cut short: the next run reads how far it got."""

import contextlib
from collections.abc import Iterable, Sequence

from moorage.engine.job import Job
from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.cloud import builder, choices, machines
from moorage.frontends.cluster.cloud.machines import FIRST_CONTROL_PLANE, FoundMachine, Slot
from moorage.frontends.cluster.cloud.stage import Stage
from moorage.frontends.cluster.controller import daemonset, manifest
from moorage.frontends.cluster.kube import delivery
from moorage.frontends.cluster.kube.client import ClusterClient, NotYet, subject_of
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.kube.etcd import Etcd
from moorage.frontends.cluster.kube.logs import Logs
from moorage.frontends.cluster.kube.readiness import Readiness
from moorage.frontends.cluster.rollout import pools
from moorage.frontends.cluster.rollout.copies import SettingsTag
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.cluster.state import tokens
from moorage.frontends.cluster.state.folder import ClusterRecord
from moorage.frontends.shared.doctor import quota
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.machine import port_key
from moorage.model.balancer import FLOATING
from moorage.model.report import Report
from moorage.model.rows import State
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.support.errors import UserError


class Rollout:
    def __init__(
        self,
        session: CommandSession,
        access: AdminConnection,
        spec: Spec,
        record: ClusterRecord,
        found: dict[Slot, FoundMachine],
        tag: SettingsTag,
        *,
        cloud_only: bool,
    ) -> None:
        self._access = access
        self._session = session
        self._spec = spec
        self._record = record
        self._found = found
        self._tag = tag
        self._cloud_only = cloud_only
        self._say = session.progress.say
        self._owner = builder.owner(spec.name, record.uid)
        self._stage = Stage.of(found, found)
        self._stage.out_of_balancer = {slot for slot in found if slot.key in record.leaving_etcd}
        self._running = {slot for slot, each in found.items() if each.state is State.SETTLED}
        self._servers = {slot.name(spec.name): each.server for slot, each in found.items() if each.server}
        secrets = [record.credential_secret, *session.config.credentials.secrets]
        self._logs = Logs(session.engine, self._servers, secrets)

    async def run(self, changes: machines.Changes) -> None:
        """Adds before it takes away, so that Pods and etcd have somewhere to go."""
        record = self._record
        self._stage.group_limit = await quota.server_group_limit(self._session.engine.cloud)
        founding = [] if record.built else changes.new
        await self._launch(founding)
        record.built = True
        self._session.state.save_record(record)
        if not founding:
            await self._change_controller()

        coming = [slot for slot in sorted(changes.lost + changes.new) if slot not in founding]
        going = [slot for slot in changes.surplus if slot in self._running - self._stage.out_of_balancer]
        dead = changes.lost + [slot for slot in changes.surplus if slot not in going]
        await self._change_control_planes(
            *([s for s in each if s.control_plane] for each in (dead, coming, going))
        )
        await self._change_others(
            *([s for s in each if not s.control_plane] for each in (dead, coming, going))
        )

    async def await_cluster(self, seconds: float) -> None:
        """Returns once the cluster works. Otherwise it raises the cause, with the logs that bear on it."""
        kubernetes = await self._access.kubernetes()
        readiness = Readiness(kubernetes.api, self._spec, lambda: self._deliver(kubernetes))
        if stopped := [name for name in readiness.names if machines.is_stopped(self._servers.get(name))]:
            raise UserError(
                f"{subject_of(stopped)} not running ({self._servers[stopped[0]]['status']}), and so cannot be Ready. "
                "Start the server, or delete it and run `update`; --wait 0 skips this check"
            )

        async def check() -> str:
            await kubernetes.uncordon(readiness.names)
            summary = await readiness.check()
            await delivery.remove_old_code(kubernetes.api, self._spec)
            return summary

        wait = kubernetes.until("the cluster", check, seconds)
        self._say(await self._logs.explaining(wait, kubernetes.api, lambda: readiness.unready))

    async def _change_controller(self) -> None:
        """Comes before any change of servers, since new Nodes stay tainted without a controller that runs."""
        if daemonset.origin(self._spec) == self._record.controller_image:
            return
        kubernetes = await self._access.kubernetes()
        if self._spec.cloud_controller.image:
            await self._access.require("the cloud controller keeps its image")
        elif await kubernetes.outage():
            return

        async def deliver() -> None:
            # A cluster that is still coming up gets it during the wait for its Nodes.
            with contextlib.suppress(NotYet):
                await self._deliver(kubernetes)

        await kubernetes.until("the cloud controller to be changed", deliver)

    async def _deliver(self, kubernetes: ClusterClient) -> delivery.DaemonSet:
        daemons = await delivery.deliver(kubernetes.api, self._spec)
        self._record.controller_image = daemonset.origin(self._spec)
        self._session.state.save_record(self._record)
        return daemons

    async def _change_control_planes(self, dead: list[Slot], coming: list[Slot], going: list[Slot]) -> None:
        if not (dead or coming or going):
            return
        await self._access.require("etcd's health is unknown, and no control plane is touched")
        # A dead member counts against the quorum, and would do so more with a newcomer beside it.
        for slot in dead:
            await self._retire_control_plane(slot)
        for slot in coming:
            await self._add_control_plane(slot)
        for slot in going:
            await self._await_join(slot)
        for slot in going:
            await self._retire_control_plane(slot)

    async def _await_join(self, slot: Slot) -> None:
        """Lets a control plane finish joining, since one that got its vote as its server went would cost the quorum."""
        name = slot.name(self._spec.name)
        if not machines.is_stopped(self._servers.get(name)):
            joining = (await self._etcd()).await_vote(name)
            await self._logs.explaining(joining, (await self._access.kubernetes()).api, lambda: [name])

    async def _add_control_plane(self, slot: Slot) -> None:
        await (await self._etcd()).await_members(self._control_planes())
        # A load balancer takes a new member for healthy until its monitor has found otherwise.
        self._stage.out_of_balancer.add(slot)
        await self._launch([slot])
        joining = (await self._etcd()).await_members(self._control_planes())
        await self._logs.explaining(
            joining, (await self._access.kubernetes()).api, lambda: self._names([slot])
        )
        self._stage.out_of_balancer.discard(slot)
        await self._settle()

    async def _retire_control_plane(self, slot: Slot) -> None:
        name, address = slot.name(self._spec.name), self._found.get(slot, FoundMachine()).address
        await (await self._etcd()).check_removal(name, address)
        await self._drain(slot, await self._access.kubernetes())
        # Once its member is gone, its API server leaves every request unanswered.
        self._stage.out_of_balancer.add(slot)
        await self._settle()
        await self._access.disconnect()
        self._say(f"Removing {name} from etcd")
        self._record.leaving_etcd.add(slot.key)
        self._session.state.save_record(self._record)
        await (await self._etcd()).remove(name, address)
        await self._remove(slot, await self._access.kubernetes())
        self._record.leaving_etcd.discard(slot.key)
        self._session.state.save_record(self._record)

    async def _etcd(self) -> Etcd:
        running = [
            name for name in self._control_planes() if not machines.is_stopped(self._servers.get(name))
        ]
        return Etcd(await self._access.kubernetes(), running, self._session.progress.waiting)

    async def _change_others(self, dead: list[Slot], coming: list[Slot], going: list[Slot]) -> None:
        nodes = [slot for slot in dead + going if slot.is_node and slot.key in self._record.booted]
        kubernetes = None
        if nodes and not self._cloud_only:
            kubernetes = await self._access.require(
                "no Node can be drained; --cloudonly goes on without that"
            )
        for slot in dead:
            await self._drain(slot, kubernetes)
            await self._remove(slot, kubernetes)
        record, leaving = self._record, self._names(going)
        record.awaited = {*record.awaited, *(slot.key for slot in coming)} if leaving else set()
        self._session.state.save_record(record)
        if coming:
            await self._launch(coming)
        if kubernetes and leaving:
            successors = self._names(s for s in machines.wanted(self._spec) if s.key in record.awaited)
            await self._logs.explaining(
                kubernetes.await_nodes(successors), kubernetes.api, lambda: successors
            )
            record.awaited = set()
            for name in leaving:  # or Pods would move to the next one to go
                await kubernetes.cordon(name)
        for slot in going:
            await self._drain(slot, kubernetes)
            await self._remove(slot, kubernetes)

    async def _drain(self, slot: Slot, kubernetes: ClusterClient | None) -> None:
        # A server in ERROR may still be running its Pods. One that is gone has nothing to protect.
        name, machine = slot.name(self._spec.name), self._found.get(slot, FoundMachine())
        if kubernetes and slot.is_node and machine.server:
            self._say(f"Draining {name}")
            await pools.leave(self._session, kubernetes, name, machine.address)
            await kubernetes.drain(name)

    async def _remove(self, slot: Slot, kubernetes: ClusterClient | None) -> None:
        """The server goes first, or its kubelet would register again; the port last, to remind a later run."""
        self._stage.removing.add(slot)
        await self._settle()
        self._running.discard(slot)
        if kubernetes and slot.is_node:
            await kubernetes.delete_node(slot.name(self._spec.name))
        self._stage.removing.discard(slot)
        if slot not in machines.wanted(self._spec):
            self._record.booted.discard(slot.key)
            self._session.state.save_record(self._record)
            self._stage.present.discard(slot)
            await self._settle()
            self._stage.port_ids.pop(slot, None)

    async def _launch(self, slots: Sequence[Slot]) -> None:
        """User data holds the addresses of the API and of the server itself, so those are made first."""
        spec, record, session = self._spec, self._record, self._session
        founding = any(userdata.runs_init(slot, record) for slot in slots)
        joining = any(slot.is_node for slot in slots) and not founding
        token = await self._token() if joining and record.built else None
        self._stage.present.update(slots)
        report = await self._settle()
        self._note_addresses(report)
        if not slots:
            return

        controller = ""
        if founding:
            networks = await session.observe(lambda snapshot: choices.network_ids(snapshot, spec))
            ids = (report.rows[key]["id"] for key in (network.SUBNET, network.ROUTER))
            controller = manifest.build(spec, record, session.config.credentials, networks, *ids)
            record.controller_image = spec.cloud_controller.image
            record.first_token_sent = session.clock.now()
            session.state.save_record(record)
        token = token or (await self._token() if joining else record.first_token)
        addresses = {slot: report.rows[port_key(slot.key)]["fixed_ips"][0]["ip_address"] for slot in slots}
        self._stage.launching = {
            slot: userdata.for_slot(spec, record, slot, address, token, controller)
            for slot, address in addresses.items()
        }
        report = await self._settle()
        self._servers.update({slot.name(spec.name): report.rows[slot.key] for slot in slots})
        self._stage.launching = {}
        self._running.update(slots)

    async def _token(self) -> str:
        """A new one if the API answers; else the first, which serves a cluster that is still coming up."""
        kubernetes, record = await self._access.kubernetes(), self._record
        if not (outage := await kubernetes.outage()):
            return await kubernetes.new_token()
        if self._session.clock.now() + tokens.LIFE < record.first_token_sent + tokens.FIRST_LIFE:
            return record.first_token
        raise UserError(
            f"new servers need a new join token, and the cluster's API does not answer ({outage})"
        )

    async def _settle(self) -> Report:
        def note_booted(report: Report) -> None:
            self._record.booted.update(slot.key for slot in self._stage.launching if slot.key in report.ready)
            self._session.state.save_record(self._record)

        def build(snapshot: Snapshot) -> Stack:
            return builder.build(snapshot, self._spec, self._record, self._stage)

        job = Job(self._owner, build, self._session.state)
        await self._tag.before(job)
        return await self._session.settle(job, note_booted)

    def _note_addresses(self, report: Report) -> None:
        assert report.served
        floating = report.rows.get(FLOATING)
        addresses = (report.served.vip, *([floating["floating_ip_address"]] if floating else ()))
        record = self._record
        if FIRST_CONTROL_PLANE.key in record.booted and addresses != record.addresses:
            raise UserError(
                f"the API's load balancer now has {' and '.join(addresses)}, but the cluster's certificates and "
                f"Nodes know it as {' and '.join(record.addresses)}; ask the cloud's operator for those back"
            )
        record.addresses = addresses
        self._session.state.save_record(record)

    def _names(self, slots: Iterable[Slot]) -> list[str]:
        return [slot.name(self._spec.name) for slot in slots if slot.is_node]

    def _control_planes(self) -> list[str]:
        return self._names(slot for slot in self._running if slot.control_plane)
