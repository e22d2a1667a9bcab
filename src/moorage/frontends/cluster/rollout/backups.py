"""Takes a backup of etcd from a command."""

from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.cloud import machines
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.kube import snapshots
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.rollout.fleet import Status
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import CONTROL_PLANE
from moorage.frontends.cluster.settings.values import release
from moorage.frontends.shared.backups import archive, catalog
from moorage.frontends.shared.backups.catalog import Backup


async def take(
    session: CommandSession,
    connection: AdminConnection,
    cluster: FoundCluster,
    reason: str,
    *,
    prune: bool = True,
) -> None:
    """Stores a snapshot with the state. It counts as the oldest control plane's version, which can read all of it."""
    spec, state = cluster.spec, session.state
    recipient = cluster.record.backup_recipient()
    await state.save_record(cluster.record)
    running = cluster.fleet.of(CONTROL_PLANE, Status.RUNNING)
    version = min((each.version for each in running), key=release, default=cluster.fleet.version)
    hosts = [
        each.slot.name(spec.name)
        for each in running
        if not machines.is_stopped(cluster.machines[each.slot].server)
    ]
    kubernetes, backup = await connection.kubernetes(), Backup(int(session.clock.now()), version, reason)
    async with snapshots.saved(kubernetes, hosts, daemonset.image(spec)) as read:

        async def store() -> None:
            try:
                await archive.store(state.objects, backup, await read(), recipient)
            except archive.Damaged as error:
                raise NotYet(str(error)) from None

        await kubernetes.until("a snapshot of etcd", store)
    session.progress.say(f"Stored the backup {backup.name}")
    if prune:
        await catalog.prune(state.objects, session.clock.now(), spec.backups.retention_days)
