"""Adds and removes workers, and the bastion."""

from moorage.frontends.cluster.cloud import machines
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.rollout.provisioner import Provisioner, SlotChanges


async def change(provisioner: Provisioner, changes: SlotChanges, *, cloud_only: bool) -> None:
    """Removes the dead, adds the new, and removes the surplus once their Pods have somewhere to go.

    With `cloud_only`, Kubernetes is neither asked nor told.
    """
    record, kubernetes = provisioner.record, None
    loses_nodes = any(slot.is_node and slot.key in record.booted for slot in changes.dead + changes.going)
    if loses_nodes and not cloud_only:
        kubernetes = await provisioner.connection.require(
            "no Node can be drained; --cloudonly goes on without that"
        )

    for slot in changes.dead:
        await provisioner.drain(slot, kubernetes)
        await provisioner.remove(slot, kubernetes)

    # To a run that resumes this one, the new Nodes are no longer new, so the record names them.
    leaving = [slot for slot in changes.going if slot.is_node]
    record.awaited = record.awaited | {slot.key for slot in changes.coming} if leaving else set()
    provisioner.save_record()
    if changes.coming:
        await provisioner.launch(changes.coming)

    if kubernetes and leaving:
        await _await_successors(provisioner, kubernetes)
        for slot in leaving:  # all at once, or Pods would move to the next one to go
            await kubernetes.cordon(provisioner.name(slot))
    for slot in changes.going:
        await provisioner.drain(slot, kubernetes)
        await provisioner.remove(slot, kubernetes)


async def _await_successors(provisioner: Provisioner, kubernetes: ClusterClient) -> None:
    record = provisioner.record
    slots = [
        slot for slot in machines.wanted(provisioner.spec) if slot.is_node and slot.key in record.awaited
    ]
    await provisioner.await_boot(kubernetes.await_nodes([provisioner.name(slot) for slot in slots]), slots)
    record.awaited = set()
