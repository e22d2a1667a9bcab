"""Brings a cluster to what its file says. Every stage can be cut short: the next run reads how far it got."""

import contextlib

from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.cloud import machines
from moorage.frontends.cluster.cloud.machines import FoundCluster, Slot
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.kube import delivery
from moorage.frontends.cluster.kube.client import ClusterClient, subject_of
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.kube.readiness import Readiness
from moorage.frontends.cluster.rollout import credential, workers
from moorage.frontends.cluster.rollout.control_planes import ControlPlanes
from moorage.frontends.cluster.rollout.copies import SettingsTag
from moorage.frontends.cluster.rollout.provisioner import Provisioner, SlotChanges
from moorage.frontends.cluster.session import CommandSession
from moorage.support.errors import UserError


class Rollout:
    """One `create` or `update` with --yes."""

    def __init__(self, session: CommandSession, connection: AdminConnection, cluster: FoundCluster) -> None:
        self._session = session
        self._connection = connection
        self._cluster = cluster
        self._spec = cluster.spec
        self._record = cluster.record
        self._tag = SettingsTag(session, cluster)
        self._provisioner = Provisioner(session, connection, cluster, self._tag)

    async def run(self, *, cloud_only: bool) -> None:
        """Returns when the cloud has all that the file asks for, and nothing more."""
        provisioner, record = self._provisioner, self._record
        # It comes first, so that a refusal leaves nothing behind.
        await credential.ensure(self._session, self._cluster)

        # A new cluster's servers boot side by side. For an existing one, this only repairs what is around them.
        first_servers = [] if record.built else self._cluster.changes.new
        await provisioner.start(first_servers)
        record.built = True
        provisioner.save_record()
        if not first_servers:
            await self._change_controller()  # without one that runs, new Nodes would stay tainted

        changes = self._remaining_changes(first_servers)
        await ControlPlanes(provisioner).change(changes.only(control_plane=True))
        await workers.change(provisioner, changes.only(control_plane=False), cloud_only=cloud_only)
        await self._tag.finish()

    async def await_cluster(self, seconds: float) -> str:
        """Returns a summary once the cluster works. Otherwise it raises the cause, with the logs that bear on it."""
        kubernetes, servers = await self._connection.kubernetes(), self._provisioner.servers
        readiness = Readiness(kubernetes.api, self._spec, lambda: self._deliver_controller(kubernetes))
        if stopped := [name for name in readiness.names if machines.is_stopped(servers.get(name))]:
            raise UserError(
                f"{subject_of(stopped)} not running ({servers[stopped[0]]['status']}), and so cannot be Ready. "
                "Start the server, or delete it and run `update`; --wait 0 skips this check"
            )

        async def check() -> str:
            await kubernetes.uncordon(readiness.names)
            summary = await readiness.check()
            await delivery.remove_old_code(kubernetes.api, self._spec)
            return summary

        wait = kubernetes.until("the cluster", check, seconds)
        return await self._provisioner.logs.explaining(wait, kubernetes.api, lambda: readiness.unready)

    def _remaining_changes(self, launched: list[Slot]) -> SlotChanges:
        changes, running = self._cluster.changes, self._provisioner.running
        going = [
            slot for slot in changes.surplus if slot in running and slot.key not in self._record.leaving_etcd
        ]
        return SlotChanges(
            dead=changes.lost + [slot for slot in changes.surplus if slot not in going],
            coming=[slot for slot in sorted(changes.lost + changes.new) if slot not in launched],
            going=going,
        )

    async def _change_controller(self) -> None:
        """Sends the cloud controller, if it is to run another image or release."""
        if daemonset.origin(self._spec) == self._record.controller_image:
            return
        kubernetes = await self._connection.kubernetes()
        if self._spec.cloud_controller.image:
            await self._connection.require("the cloud controller keeps its image")
        elif await kubernetes.outage():
            return

        async def deliver() -> None:
            # A cluster that is still coming up gets it during the wait for its Nodes.
            with contextlib.suppress(NotYet):
                await self._deliver_controller(kubernetes)

        await kubernetes.until("the cloud controller to be changed", deliver)

    async def _deliver_controller(self, kubernetes: ClusterClient) -> delivery.DaemonSet:
        daemons = await delivery.deliver(kubernetes.api, self._spec)
        self._record.controller_image = daemonset.origin(self._spec)
        self._provisioner.save_record()
        return daemons
