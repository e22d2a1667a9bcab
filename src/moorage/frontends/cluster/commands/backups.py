"""`backup` and `restore`."""

from msgspec.structs import replace

from moorage.frontends.cluster.bootstrap.kubeadm import ExpectedSnapshot
from moorage.frontends.cluster.commands import allowance, apply, preflight, preview, reports
from moorage.frontends.cluster.commands.apply import ApplyOptions
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.rollout import backups, restoring
from moorage.frontends.cluster.rollout.fleet import Status
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import CONTROL_PLANE
from moorage.frontends.cluster.state.base import CLUSTER_FILE, ClusterState
from moorage.frontends.cluster.state.record import ClusterRecord, Restoring
from moorage.frontends.shared.backups import archive, catalog
from moorage.frontends.shared.backups.catalog import Backup
from moorage.frontends.shared.display.terminal import counted, duration
from moorage.model.kinds.nova import SERVER
from moorage.support.errors import UserError


async def take(session: CommandSession) -> None:
    """Stores a snapshot of etcd with the cluster's state."""
    cluster = await reports.running_cluster(session)
    async with AdminConnection(session, cluster.record) as connection:
        await connection.require("no snapshot can be taken")
        await backups.take(session, connection, cluster, "manual")


async def names(state: ClusterState) -> list[str]:
    """Returns the names of the backups, the oldest first."""
    state.reachable_record()
    return [each.name for each in await catalog.backups(state.objects)]


async def restore(session: CommandSession, name: str | None, options: ApplyOptions) -> None:
    """Replaces all control planes with ones that have a backup's data and version, or resumes doing so."""
    state, record, say = session.state, session.state.reachable_record(), session.progress.say
    backup = await _chosen(state, record, name)
    file = apply.stored_file(session, {"--kubernetes-version": backup.version})
    with file.locating():
        cluster = await preflight.find_cluster(session, file, restoring=True)
        record, progress = cluster.record, _progress(cluster, backup)
        if not progress.answered:
            async with archive.opened(state.objects, backup, record.backup_key) as packed:
                await _check_cloud(
                    session, cluster, progress, restoring.expectation(cluster, packed, session.clock.now())
                )
                _describe(session, cluster, backup)
                if not options.yes:
                    say("The backup is whole. Nothing was changed; go ahead with --yes.")
                    return
                async with AdminConnection(session, record) as connection:
                    if progress is not record.restoring:
                        await _begin(session, connection, cluster, progress, skip_backup=options.skip_backup)
                    record.kubernetes_version = record.proxy_version = backup.version
                    await state.save_record(record)
                    await state.write(CLUSTER_FILE, file.with_flags())
                    await restoring.run(session, connection, cluster, packed)
    await apply.update(session, {}, replace(options, skip_backup=True))
    if options.yes:
        say(
            "Load balancers of Services that are newer than the backup are still there; `moorage gc` lists them."
        )


async def _chosen(state: ClusterState, record: ClusterRecord, name: str | None) -> Backup:
    stored = {each.name: each for each in await catalog.backups(state.objects)}
    if not (stored and record.backup_key):
        raise UserError(f"{state.place} has no backup of {state.name}")
    name = name or (record.restoring.backup if record.restoring else max(stored))
    if (backup := stored.get(name.strip().rpartition("/")[2].partition(".db")[0])) is None:
        raise UserError(
            f"there is no backup {values.shown(name)}; `moorage cluster backup --list` shows them"
        )
    return backup


def _progress(cluster: FoundCluster, backup: Backup) -> Restoring:
    """Returns the restore to resume, or else a new one."""
    begun, alive = cluster.record.restoring, cluster.fleet.of(CONTROL_PLANE, Status.RUNNING)
    if begun and begun.backup == backup.name and (alive or not begun.answered):
        return begun
    return Restoring(backup.name, restoring.FIRST_FOUNDER + cluster.record.restores)


async def _check_cloud(
    session: CommandSession, cluster: FoundCluster, progress: Restoring, snapshot: ExpectedSnapshot
) -> None:
    """Refuses before any control plane is deleted, if their successor cannot be made."""
    founder = restoring.founder(cluster, progress.founder)
    present = {founder.slot, *(slot for slot in cluster.machines if not slot.control_plane)}
    steps, _ = await preview.writes(session, cluster, present, [founder], snapshot)
    if not any(step.kind is SERVER and step.removes for step in steps):  # those make room for it
        await allowance.check(session, steps)


def _describe(session: CommandSession, cluster: FoundCluster, backup: Backup) -> None:
    servers = sum(slot.control_plane and bool(each.server) for slot, each in cluster.machines.items())
    session.progress.say(
        f"The backup {backup.name} is {duration(session.clock.now() - backup.time)} old, and every later change in "
        f"Kubernetes will be lost. {counted(servers, 'control plane')} will be deleted, and "
        f"{cluster.spec.control_plane.count} made with Kubernetes {backup.version}. Workers that the backup does "
        "not know will be replaced."
    )


async def _begin(
    session: CommandSession,
    connection: AdminConnection,
    cluster: FoundCluster,
    progress: Restoring,
    *,
    skip_backup: bool,
) -> None:
    """Saves what a cluster that still answers has now, in case this restore is a mistake."""
    cluster.record.restores += 1
    alive = cluster.fleet.of(CONTROL_PLANE, Status.RUNNING)
    if alive and not skip_backup and not await (await connection.kubernetes()).outage():
        await backups.take(session, connection, cluster, "before-restore", prune=False)
    cluster.record.restoring = progress
