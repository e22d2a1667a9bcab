"""What new servers are launched with. The preview and the rollout both use it."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.bootstrap.kubeadm import ExpectedSnapshot
from moorage.frontends.cluster.cloud import choices
from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.cloud.stage import Launch
from moorage.frontends.cluster.controller import manifest
from moorage.frontends.cluster.rollout.fleet import Machine
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import CONTROL_PLANE, Spec
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.infrastructure import network
from moorage.model.snapshot import Snapshot


def out_of_balancer(cluster: FoundCluster) -> set[Slot]:
    """Returns the control planes that the API's load balancer has to leave out for now."""
    return {
        each.slot
        for each in cluster.fleet.of(CONTROL_PLANE)
        if not each.admitted or each.slot.key in cluster.record.leaving_etcd
    }


def launch_of(
    spec: Spec,
    record: ClusterRecord,
    machine: Machine,
    addresses: Sequence[str],
    token: str,
    controller: str = "",
    snapshot: ExpectedSnapshot | None = None,
) -> Launch:
    """Returns what a machine's server is made with."""
    spec = replace(spec, kubernetes_version=machine.version)
    text = userdata.for_slot(
        spec, record, machine.slot, addresses, token, controller, admitted=machine.admitted, snapshot=snapshot
    )
    return Launch(text, machine.version, machine.zone)


async def controller_manifest(
    session: CommandSession, spec: Spec, record: ClusterRecord, ids: Mapping[str, str]
) -> str:
    """Returns the cloud controller's manifest. `ids` are those of the cluster's own subnet and router, by key."""

    def build(snapshot: Snapshot) -> str:
        networks = choices.network_ids(snapshot, spec)
        if existing := networks.subnet:
            subnet, router = (
                str(existing.subnet_id),
                choices.router_of(snapshot, existing) if spec.network.routed else "",
            )
        else:
            subnet, router = ids[network.SUBNET], ids[network.ROUTER]
        return manifest.build(spec, record, session.config.credentials, networks, subnet, router)

    return await session.observe(build)
