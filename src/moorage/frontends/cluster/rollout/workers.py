"""Admits and removes workers, and the bastion."""

from moorage.frontends.cluster.kube import nodes
from moorage.frontends.cluster.rollout.actions import Admit, Remove
from moorage.frontends.cluster.rollout.provisioner import Provisioner


async def admit(provisioner: Provisioner, action: Admit) -> None:
    """Waits until new Nodes can take Pods and forward requests, and then lets them into the Services' pools."""
    kubernetes = await provisioner.connection.require("nothing shows whether the new Nodes work")
    await provisioner.await_working(action.slots)
    await nodes.discourage(kubernetes, [provisioner.name(slot) for slot in action.superseded])

    async def open_to_requests() -> None:
        await nodes.make_current(kubernetes.api, provisioner.spec, action.slots)
        await nodes.admit(kubernetes.api, [provisioner.name(slot) for slot in action.slots])

    await kubernetes.until("the new Nodes to be let into the load balancers", open_to_requests)
    provisioner.record.awaited -= {slot.key for slot in action.slots}
    await provisioner.save_record()


async def remove(provisioner: Provisioner, action: Remove, *, cloud_only: bool) -> None:
    """Drains and deletes a server. With `cloud_only`, Kubernetes is neither asked nor told."""
    slot, kubernetes = action.machine.slot, None
    if slot.is_node and slot.key in provisioner.record.booted and not cloud_only:
        kubernetes = await provisioner.connection.require(
            "no Node can be drained; --cloudonly goes on without that"
        )
        for follower in action.followers:
            await kubernetes.cordon(provisioner.name(follower))
    await provisioner.drain(slot, kubernetes)
    await provisioner.remove(slot, kubernetes, keeps_port=action.keeps_port)
