"""Takes a Node out of the pools of the cluster's Services and Ingresses, before it loses its Pods and server."""

from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.cloud import builder, members
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.session import CommandSession
from moorage.model import rows
from moorage.model.kind import Row
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.refusal import CloudError
from moorage.model.snapshot import Snapshot


async def leave(session: CommandSession, kubernetes: ClusterClient, name: str, address: str) -> None:
    """Returns when the cloud controller has removed the Node's members, and Octavia has finished with that."""
    had_it: set[str] = set()

    def forwarding(snapshot: Snapshot) -> list[Row]:
        balancers = _of_workloads(snapshot, session.name)
        having = {id for id, found in members.addresses(snapshot, balancers).items() if address in found}
        had_it.update(having)
        # A member leaves Octavia's database before the load balancer stops sending to it.
        changing = {row["id"] for row in balancers if rows.in_progress(LOAD_BALANCER, row)}
        return [row for row in balancers if row["id"] in having | (changing & had_it)]

    async def look() -> list[Row]:
        try:
            return await session.engine.observe(forwarding, reread=True)
        except CloudError as error:
            raise NotYet(error.detail) from None

    async def left() -> None:
        if balancers := await look():
            raise NotYet(
                f"the {rows.title(LOAD_BALANCER, balancers[0])} still sends to it. The cloud controller removes "
                "its member unless the Service is paused or blocked; --cloudonly removes a worker regardless"
            )

    what = f"{name} to leave the load balancers"
    is_member = bool(await kubernetes.until(what, look))
    if await kubernetes.exclude(name) and is_member:
        await kubernetes.until(what, left)


def _of_workloads(snapshot: Snapshot, cluster: str) -> list[Row]:
    """Returns the load balancers of the cluster's Services and Ingresses.

    Those in ERROR take no change, and are left out.
    """
    own = builder.owner(cluster)
    return [
        row
        for row in snapshot.where(LOAD_BALANCER)
        if any(mark.scope == own.scope and not own.made(mark) for mark in row["marks"])
        and not rows.has_failed(LOAD_BALANCER, row)
    ]
