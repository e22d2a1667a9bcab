"""Puts a snapshot in the place of all control planes. An ordinary update then completes the cluster."""

import hashlib
import os
from typing import BinaryIO

from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.objects import NODES
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.bootstrap import receiver
from moorage.frontends.cluster.bootstrap.kubeadm import ExpectedSnapshot
from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.kube import nodes
from moorage.frontends.cluster.kube.client import ClusterClient, NotRunning
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.rollout import credential
from moorage.frontends.cluster.rollout.copies import SettingsTag
from moorage.frontends.cluster.rollout.fleet import Machine, Status
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.rollout.provisioner import Provisioner
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import CONTROL_PLANE
from moorage.frontends.cluster.settings.values import release
from moorage.frontends.cluster.state import pki

# A restore's first control plane takes a number that no Node of any earlier snapshot has.
FIRST_FOUNDER = 11


def founder(cluster: FoundCluster, number: int) -> Machine:
    """Returns the control plane that is to get the snapshot."""
    zone = next(iter(cluster.spec.zones_of(CONTROL_PLANE)), "")
    return Machine(Slot(CONTROL_PLANE, number), version=cluster.spec.kubernetes_version, zone=zone)


def expectation(cluster: FoundCluster, packed: BinaryIO, now: float) -> ExpectedSnapshot:
    """Returns what that server is told of the compressed snapshot."""
    packed.seek(0)
    checksum = hashlib.file_digest(packed, "sha256").hexdigest()  # type: ignore[call-overload]
    identity = pki.api_server(cluster.record.keys.ca, cluster.record.addresses, now)
    return ExpectedSnapshot(checksum, os.fstat(packed.fileno()).st_size, identity)


async def run(
    session: CommandSession, connection: AdminConnection, cluster: FoundCluster, packed: BinaryIO
) -> None:
    """Returns once the API answers from the snapshot, and its Nodes and the cloud's servers agree."""
    record = cluster.record
    assert record.restoring
    machine = founder(cluster, record.restoring.founder)
    provisioner = Provisioner(session, connection, cluster, SettingsTag(session, cluster))
    await credential.ensure(session, cluster)

    # They all go first, so that no client ever sees two clusters behind one address.
    old = (
        each
        for each in cluster.fleet.of(CONTROL_PLANE)
        if each.slot != machine.slot or each.status is Status.DEAD
    )
    await provisioner.remove_control_planes([each.slot for each in old], machine.slot)
    await connection.disconnect()
    if machine.slot not in provisioner.running:
        await provisioner.launch([machine], expectation(cluster, packed, session.clock.now()))

    kubernetes, name = await connection.kubernetes(), provisioner.name(machine.slot)
    wait = kubernetes.until("the restored API", lambda: _hand_over(kubernetes, packed, name))
    await provisioner.await_boot(wait, [machine.slot])
    await _reconcile_nodes(provisioner, kubernetes, cluster)
    record.restoring.answered = True
    await provisioner.save_record()


async def _hand_over(kubernetes: ClusterClient, packed: BinaryIO, name: str) -> None:
    """Returns if the new control plane is a Node. A receiver in the API's place gets the snapshot."""
    try:
        node = await kubernetes.api.fetch(NODES, "", name)
    except KubeError as error:
        try:
            await kubernetes.api.read_path(receiver.PATH)
        except KubeError:
            raise NotRunning(str(error), node=name) from None
        packed.seek(0)
        await kubernetes.api.upload(receiver.PATH, f"/dev/fd/{packed.fileno()}")
        raise NotYet(f"{name} has the snapshot") from None
    if not (node and nodes.is_control_plane(node)):
        raise NotRunning(f"{name} is not yet a Node", node=name)


async def _reconcile_nodes(
    provisioner: Provisioner, kubernetes: ClusterClient, cluster: FoundCluster
) -> None:
    """Deletes the Nodes whose servers have gone since the snapshot, and the workers that have come since.

    A kubelet registers only as it starts, and could be newer than the API server.
    """
    known = await kubernetes.until("the Nodes", lambda: nodes.server_ids(kubernetes.api))
    for slot, machine in sorted(cluster.fleet.machines.items()):
        if slot.is_worker and machine.status is Status.RUNNING:
            unknown = known.get(provisioner.name(slot)) != provisioner.servers[provisioner.name(slot)]["id"]
            if unknown or release(machine.version) > release(cluster.spec.kubernetes_version):
                await provisioner.remove(slot, kubernetes, keeps_port=True)
    for name in sorted(known.keys() - provisioner.servers.keys()):
        await kubernetes.delete_node(name)
