"""Publishes what a machine of each OpenStackMachineTemplate would have. It writes nothing to a cloud."""

import asyncio

from msgspec.structs import replace

from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import key_of, split_key
from moorage.clients.kube.queue import WorkQueue
from moorage.engine import retry
from moorage.frontends.clusterapi.api import fields, objects
from moorage.frontends.clusterapi.api.neighbours import OrcImage
from moorage.frontends.clusterapi.api.objects import OpenStackMachineTemplate
from moorage.frontends.clusterapi.api.specs.identity import IdentityRef
from moorage.frontends.clusterapi.api.specs.machine import MachineSpec
from moorage.frontends.clusterapi.api.statuses import MachineTemplateStatus, NodeInfo
from moorage.frontends.clusterapi.api.storing import store_status
from moorage.frontends.clusterapi.controllers.contract import is_filtered_out, is_paused
from moorage.frontends.clusterapi.controllers.identities import Identities
from moorage.frontends.clusterapi.related import RelatedObjects
from moorage.frontends.clusterapi.stacks import servers
from moorage.frontends.clusterapi.suppliers import Supplies
from moorage.frontends.shared.controller import conditions, discovery
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.frontends.shared.infrastructure import lookups
from moorage.model import owners
from moorage.model.kinds.glance import IMAGE
from moorage.model.kinds.nova import SERVER_FLAVOR
from moorage.model.marks import Owner
from moorage.model.outcome import Halt, Outcome, Ready
from moorage.model.refusal import CloudError
from moorage.model.snapshot import Snapshot
from moorage.plan.lookups import require

_PATH = "spec.template.spec"


class Templates:
    """The loop of OpenStackMachineTemplates."""

    def __init__(
        self,
        runtime: Runtime,
        related: RelatedObjects,
        identities: Identities,
        templates: Informer[OpenStackMachineTemplate],
    ) -> None:
        self._process = process = runtime.process
        self._related = related
        self._identities = identities
        self._templates = templates
        self._queue = WorkQueue(templates.type.kind, self._handle, process.clock, on_bug=process.on_bug)
        self._done: dict[str, MachineSpec] = {}  # a flavor never changes, so each is looked up once

    @classmethod
    async def watched(
        cls, runtime: Runtime, related: RelatedObjects, identities: Identities
    ) -> "Templates | None":
        """Returns an instance whose cache is filled, or None if that CRD is not installed."""
        process = runtime.process
        type = await discovery.installed(process, *objects.MACHINE_TEMPLATES)
        if type is None:
            return None
        templates = process.informers.of(type, process.options.namespace)
        await templates.synced.wait()
        return cls(runtime, related, identities, templates)

    async def run(self) -> None:
        self._templates.subscribe(self._changed)
        self._related.suppliers.images.subscribe(self._image_changed)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            while True:
                for each in self._templates.items():
                    self._queue.add(each.key, urgent=False)
                await asyncio.sleep(self._process.options.resync_period)

    def _changed(self, old: OpenStackMachineTemplate | None, new: OpenStackMachineTemplate | None) -> None:
        if new is None or old is None or (old.machine, old.owner_name) != (new.machine, new.owner_name):
            target = new or old
            assert target
            self._done.pop(target.key, None)
            self._queue.add(target.key)

    def _image_changed(self, old: OrcImage | None, new: OrcImage | None) -> None:
        if new and new.status != (old and old.status):
            for each in self._templates.items():
                ref = each.machine and each.machine.image.image_ref
                if ref and key_of(each.metadata.namespace, ref.name) == new.key:
                    self._changed(None, each)

    def _identity(self, target: OpenStackMachineTemplate, spec: MachineSpec) -> IdentityRef | None:
        """Returns the reference to its credentials, or None while it is not to be served."""
        namespace = target.metadata.namespace
        cluster = self._related.clusters.get(namespace, target.owner_name)
        if not cluster or is_paused(target, cluster) or is_filtered_out(target, self._process.options):
            return None
        ours = self._related.openstack_clusters.get(namespace, cluster.spec.infrastructure_ref.name)
        return spec.identity_ref or (ours.spec.identity_ref if ours else None)

    async def _handle(self, key: str) -> Outcome | None:
        namespace, name = split_key(key)
        # It owns nothing. The name only has to differ from that of any machine.
        user = Owner.of("", owners.OPENSTACK_MACHINE, namespace, f"{name}/template", "")
        target, outcome = self._templates.get(namespace, name), None
        spec = target.machine if target else None
        if target and spec and self._done.get(key) != spec and (identity := self._identity(target, spec)):
            outcome = await self._publish(target, spec, user, identity)
        # While it fails the engine is kept, which is what spaces out logins.
        if outcome is None or isinstance(outcome, Ready):
            await self._identities.release(user.hash)
        return outcome

    async def _publish(
        self, target: OpenStackMachineTemplate, spec: MachineSpec, user: Owner, identity: IdentityRef
    ) -> Outcome:
        status = target.status
        outcome: Outcome = Ready()
        try:
            engine = await self._identities.engine(user, target.metadata.namespace, identity)
            await self._related.suppliers.watch_for(spec)
            supplies = self._related.suppliers.supplies(target.metadata.namespace, "", spec)
            status = await engine.observe(
                lambda snapshot: _described(target.status, spec, supplies, snapshot)
            )
        except Halt as halt:
            outcome = halt.outcome
        except CloudError as error:
            outcome = retry.problem_of_read(error)
        left = fields.of_machine(target.document["spec"]["template"]["spec"], spec, _PATH)
        updated, now = status.conditions, self._process.clock.now()
        for type, each in (("Ready", outcome), (fields.HONOURED, fields.honoured(left))):
            updated = conditions.with_outcome(updated, type, each, now, target.metadata.generation)
        try:
            await store_status(
                self._process.api, self._templates.type, target, replace(status, conditions=updated)
            )
        except KubeError as error:
            # CAPO's older definitions give a template no status.
            if error.meaning not in (Failure.NOT_FOUND, Failure.UNSUPPORTED):
                raise
        if isinstance(outcome, Ready):
            self._done[target.key] = spec
        return outcome


def _described(
    before: MachineTemplateStatus, spec: MachineSpec, supplies: Supplies, snapshot: Snapshot
) -> MachineTemplateStatus:
    """Returns the status with the flavor's capacity and the image's operating system."""
    flavor = require(snapshot, SERVER_FLAVOR, servers.flavor_id(snapshot, spec, _PATH), f"{_PATH}.flavor")
    sizes = {
        "cpu": (flavor["vcpus"], ""),
        "memory": (flavor["ram"], "Mi") if flavor["ram"] % 1024 else (flavor["ram"] // 1024, "Gi"),
        "storage": (spec.root_volume.size_gib if spec.root_volume else flavor["disk"], "Gi"),
        "ephemeral-storage": (flavor.get("OS-FLV-EXT-DATA:ephemeral"), "Gi"),
    }
    # The images of old templates are often gone, and the autoscaler then assumes Linux.
    image = lookups.or_obstacle(
        lambda: snapshot.get(IMAGE, servers.image_id(snapshot, spec, supplies, _PATH))
    )
    system = image.get("os_type") if isinstance(image, dict) else None
    return replace(
        before,
        capacity={
            **before.capacity,
            **{name: f"{size}{unit}" for name, (size, unit) in sizes.items() if size},
        },
        node_info=NodeInfo(system) if system else before.node_info,
    )
