"""The labels and taints by which a rollout steers Pods and requests between old Nodes and new ones."""

from collections.abc import Collection, Sequence

from moorage.clients.kube.api import Api
from moorage.clients.kube.objects import CONTROL_PLANE_ROLE, EXCLUDED, NODES, Node, Taint
from moorage.frontends.cluster.bootstrap.kubeadm import GROUP_LABEL, JOINING
from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.kube.pods import condition, is_ready
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.shared.controller import provider_ids

_NEEDS_UPDATE = "kops.k8s.io/needs-update"  # an annotation
_SUPERSEDED = Taint("kops.k8s.io/scheduled-for-update", "PreferNoSchedule", "moorage")


async def discourage(kubernetes: ClusterClient, names: Collection[str]) -> None:
    """Has the scheduler avoid these Nodes, so that an evicted Pod need not move again."""

    async def taint() -> None:
        for node in await kubernetes.api.list(NODES):
            if node.key in names and not any(each.key == _SUPERSEDED.key for each in node.spec.taints):
                changes = {"spec": {"taints": [*node.spec.taints, _SUPERSEDED]}}
                await kubernetes.api.patch(NODES, node, changes, if_unchanged=True)

    await kubernetes.until("the outdated Nodes to be tainted", taint)


async def admit(api: Api, names: Collection[str]) -> None:
    """Lets those of these Nodes into the load balancers that have stayed out since they joined, and are Ready."""
    for node in await api.list(NODES):
        if (
            node.key in names
            and is_held(node)
            and is_ready(node)
            and condition(node, "NetworkUnavailable").status != "True"
        ):
            await api.patch(NODES, node, {"metadata": {"labels": {EXCLUDED: None}}})


def is_held(node: Node) -> bool:
    return node.metadata.labels.get(EXCLUDED) == JOINING


async def make_current(api: Api, spec: Spec, slots: Sequence[Slot]) -> None:
    """Gives Nodes that are not outdated the labels that a kubelet may not set, and takes back `discourage`."""
    wanted = {slot.name(spec.name): spec.groups[slot.group].labels for slot in slots}
    for node in await api.list(NODES):
        if node.key not in wanted:
            continue
        missing = {key: value for key, value in wanted[node.key].items() if key not in node.metadata.labels}
        taints = [each for each in node.spec.taints if each != _SUPERSEDED]
        if missing or len(taints) < len(node.spec.taints):
            changes = {"metadata": {"labels": missing}, "spec": {"taints": taints}}
            await api.patch(NODES, node, changes, if_unchanged=True)


async def needing_update(api: Api) -> set[str]:
    """Returns the names of the Nodes whose replacement somebody has asked for."""
    return {node.key for node in await api.list(NODES) if _NEEDS_UPDATE in node.metadata.annotations}


async def server_ids(api: Api) -> dict[str, str]:
    """Returns the servers of the Nodes that Moorage has made, by the Nodes' names."""
    ours = await api.list(NODES, labels=GROUP_LABEL)
    return {node.key: provider_ids.server_id(node.spec.provider_id) for node in ours}


def is_control_plane(node: Node) -> bool:
    return CONTROL_PLANE_ROLE in node.metadata.labels
