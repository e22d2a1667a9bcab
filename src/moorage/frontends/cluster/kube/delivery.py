"""Gives the cluster its cloud controller's DaemonSet and code, through the Kubernetes API."""

from typing import Any

from msgspec import field

from moorage.clients.kube import objects
from moorage.clients.kube.api import Api
from moorage.clients.kube.objects import SECRETS, Model, Object, ResourceType
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.addons.manifests import Document
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.controller import bundle, daemonset, manifest
from moorage.frontends.cluster.controller.daemonset import NAME, NAMESPACE
from moorage.frontends.cluster.kube import applying
from moorage.frontends.cluster.settings.spec import Spec
from moorage.plan import compare


class DaemonSetStatus(Model, frozen=True):
    observed_generation: int = 0
    desired_number_scheduled: int = 0
    updated_number_scheduled: int = 0


class DaemonSet(Object, frozen=True):
    spec: dict[str, Any] = field(default_factory=dict)
    status: DaemonSetStatus = DaemonSetStatus()

    @property
    def rolled_out(self) -> bool:
        """Whether every Pod was made from the present template."""
        status = self.status
        seen = status.observed_generation >= self.metadata.generation
        return seen and status.updated_number_scheduled >= status.desired_number_scheduled


DAEMON_SETS = ResourceType("apps", "v1", "daemonsets", "DaemonSet", True, DaemonSet)
CONFIG_MAPS = objects.CONFIG_MAPS.metadata_only()


async def deliver(api: Api, spec: Spec) -> DaemonSet:
    """Makes the DaemonSet and its code as the cluster file wants them, and writes nothing if they are."""
    # Until then, `kubeadm init` may yet be reset, and the Pods would have no account.
    if not await api.fetch(SECRETS.metadata_only(), NAMESPACE, NAME):
        raise NotYet(f"the Secret {NAMESPACE}/{NAME}, which the first control plane makes, is not there")
    if not spec.cloud_controller.image:
        packed = bundle.installed()
        if not await api.fetch(CONFIG_MAPS, NAMESPACE, packed.code):
            await api.create(CONFIG_MAPS, NAMESPACE, packed.config_map())

    wanted = daemonset.build(spec, builder.cluster_id(spec.name))
    if not (actual := await api.fetch(DAEMON_SETS, NAMESPACE, NAME)):
        return await api.create(DAEMON_SETS, NAMESPACE, wanted)
    # A merge patch replaces each list whole, and None removes one.
    changes = {"template": {"spec": {"initContainers": None, **wanted["spec"]["template"]["spec"]}}}
    if compare.covers(changes, actual.spec):
        return actual
    for each in manifest.own_rights():  # another release may need others
        await applying.apply(api, Document.of(each))
    return await api.patch(DAEMON_SETS, actual, {"spec": changes})


async def remove_old_code(api: Api, spec: Spec) -> None:
    """Deletes the ConfigMaps of other releases. Call it only once no Pod mounts them."""
    for each in await api.list(CONFIG_MAPS, NAMESPACE, labels=bundle.LABEL):
        if spec.cloud_controller.image or each.metadata.name != bundle.installed().code:
            await api.delete(CONFIG_MAPS, each)
