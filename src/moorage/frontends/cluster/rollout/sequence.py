"""Carries out a plan of actions. Each can be cut short: the next run reads how far it got."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from moorage.frontends.cluster.cloud import machines
from moorage.frontends.cluster.kube import delivery, kubeadm, nodes
from moorage.frontends.cluster.kube.client import subject_of
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.kube.readiness import Readiness
from moorage.frontends.cluster.rollout import actions, backups, credential, workers
from moorage.frontends.cluster.rollout.actions import Action, Add, Admit, BackUp, Goal, Remove, UpgradeProxy
from moorage.frontends.cluster.rollout.addons import Addons
from moorage.frontends.cluster.rollout.control_planes import ControlPlanes
from moorage.frontends.cluster.rollout.copies import SettingsTag
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.rollout.provisioner import Provisioner
from moorage.frontends.cluster.session import CommandSession
from moorage.support.errors import UserError


class Pauses(Struct, frozen=True):
    """Seconds to wait after a server has been removed."""

    control_plane: float = 0
    node: float = 0


class Rollout:
    """One `create`, `update` or `rolling-update` with --yes."""

    def __init__(
        self,
        session: CommandSession,
        connection: AdminConnection,
        cluster: FoundCluster,
        addons: Addons,
        *,
        waits: bool,
    ) -> None:
        """`waits` says that `await_cluster` will follow."""
        self._waits = waits
        self._session = session
        self._connection = connection
        self._cluster = cluster
        self._spec = cluster.spec
        self._record = cluster.record
        self._fleet = cluster.fleet
        self._addons = addons
        self._tag = SettingsTag(session, cluster)
        self._provisioner = Provisioner(session, connection, cluster, self._tag)
        self._control_planes = ControlPlanes(self._provisioner)

    async def run(self, goal: Goal, plan: Sequence[Action], pauses: Pauses) -> None:
        """Returns when the cloud has all that the file asks for, and nothing more."""
        # It comes first, so that a refusal leaves nothing behind.
        await credential.ensure(self._session, self._cluster)
        if self._fleet.built:
            await self._provisioner.repair()
            await self._addons.change_controller(self._connection)  # without one, new Nodes stay tainted
        for action in plan:
            await self._carry_out(action, goal, pauses)
            self._fleet = actions.after(self._fleet, action)
        self._record.restoring = None
        await self._tag.finish()

    async def await_cluster(self, seconds: float) -> str:
        """Returns a summary once the cluster works. Otherwise it raises the cause, with the logs that bear on it."""
        kubernetes, servers = await self._connection.kubernetes(), self._provisioner.servers
        slots = [slot for slot in sorted(self._fleet.machines) if slot.is_node]
        readiness = Readiness(kubernetes.api, self._spec, slots)
        if stopped := [name for name in readiness.names if machines.is_stopped(servers.get(name))]:
            raise UserError(
                f"{subject_of(stopped)} not running ({servers[stopped[0]]['status']}), and so cannot be Ready. "
                "Start the server, or delete it and run `update`; --wait 0 skips this check"
            )
        current = [slot for slot in slots if not self._fleet.machines[slot].outdated]

        async def check() -> str:
            await kubernetes.uncordon(readiness.names)
            await nodes.admit(kubernetes.api, readiness.names)
            summary = await readiness.check(lambda: self._addons.deliver_controller(kubernetes))
            await nodes.make_current(kubernetes.api, self._spec, current)
            await delivery.remove_old_code(kubernetes.api, self._spec)
            return summary

        wait = kubernetes.until("the cluster", check, seconds)
        return await self._provisioner.logs.explaining(wait, kubernetes.api, lambda: readiness.unready)

    async def _carry_out(self, action: Action, goal: Goal, pauses: Pauses) -> None:
        provisioner = self._provisioner
        match action:
            case Add(added) if not self._fleet.built:
                await provisioner.launch(added)
                self._record.built = True
                await provisioner.save_record()
            case BackUp():
                await self._require_etcd()
                await backups.take(self._session, self._connection, self._cluster, "before-change")
            case Add((machine,)) if machine.slot.control_plane:
                await self._require_etcd()
                await self._control_planes.add(machine)
            case Add(added):
                await provisioner.launch(added, held=self._waits)  # `await_cluster` lets them in
            case Admit(slots) if slots[0].control_plane:
                for slot in slots:
                    await self._control_planes.admit(self._fleet.machines[slot])
            case Admit():
                await workers.admit(provisioner, action)
            case Remove(machine) if machine.slot.control_plane:
                await self._require_etcd()
                await provisioner.await_working(action.successors)
                await self._control_planes.remove(machine, keeps_port=action.keeps_port)
                await asyncio.sleep(pauses.control_plane)
            case Remove():
                await workers.remove(provisioner, action, cloud_only=goal.cloud_only)
                await asyncio.sleep(pauses.node)
            case UpgradeProxy(version):
                await self._upgrade_proxy(version)

    async def _require_etcd(self) -> None:
        await self._connection.require(
            "etcd's health is unknown, and no control plane is touched. If most of them are lost for good, run "
            "`moorage cluster restore`"
        )

    async def _upgrade_proxy(self, version: str) -> None:
        self._session.progress.say(f"Upgrading kube-proxy and CoreDNS for Kubernetes {version}")
        kubernetes = await self._connection.kubernetes()
        await kubeadm.configure(kubernetes, self._spec, self._record, version)
        await kubeadm.upgrade_addons(kubernetes, self._provisioner.etcd_hosts(), version)
        self._record.proxy_version = version
        await self._provisioner.save_record()
