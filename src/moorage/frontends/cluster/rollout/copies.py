"""Notices a state folder that is an old copy, before a command undoes what was done from a newer one.

A command that changes a cluster's settings first leaves their digest in the cloud, as a tag on the control plane's
security group. A folder that does not know that digest has missed the change.
"""

from collections.abc import Container, Iterable

import msgspec

from moorage.engine.job import Job
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import CONTROL_PLANE, Spec
from moorage.frontends.cluster.state.base import CLUSTER_FILE
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.display.terminal import counted
from moorage.model import ledger, marks
from moorage.model.kind import Row
from moorage.model.kinds.neutron import SECURITY_GROUP
from moorage.model.kinds.nova import SERVER
from moorage.model.step import Action, Step
from moorage.plan.marked import MarkedResource
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

_TAG = "moorage-settings-"  # a stored format; the digest follows
_GROUP_KEY = marks.short(builder.security_group(CONTROL_PLANE).key)


def tagged_group(resources: Iterable[MarkedResource]) -> Row | None:
    """Returns the security group that carries the tag, if it exists and Neutron has tags."""
    groups = (each.row for each in resources if each.kind is SECURITY_GROUP and each.mark.key == _GROUP_KEY)
    return next((row for row in groups if "tags" in row), None)


def require_known_servers(
    session: CommandSession, cluster: FoundCluster, surplus: Iterable[Slot], booted: Container[str]
) -> None:
    """Refuses to remove a server that this folder has never heard of. It needs no tag in the cloud.

    `booted` is the record's, from before it was brought up to what the cloud shows.
    """
    spec, record, found = cluster.spec, cluster.record, cluster.machines
    stored = ledger.decode(session.state.load(), builder.owner(spec.name, record.uid))
    sent = stored.entries if stored else {}
    unknown = [
        slot.name(spec.name)
        for slot in sorted(found.keys() & set(surplus))
        if found[slot].server and slot.key not in booted and ledger.slot(SERVER, slot.key) not in sent
    ]
    if unknown:
        raise UserError(
            f"{session.state.place} is an old copy of the cluster's state: it knows nothing of "
            f"{counted(len(unknown), 'server')} ({shortened(', '.join(unknown), 200)}), which this would delete. "
            f"Nothing was changed. Use the newest copy. If that is lost, add the servers to {CLUSTER_FILE}, check "
            "its other settings, and run `update --yes`; after that they can be removed"
        )


def require_known_settings(
    session: CommandSession, spec: Spec, record: ClusterRecord, group: Row | None
) -> None:
    """Refuses if the cluster has settings that this folder has neither applied nor asks for now."""
    if group and (unknown := _settings_tags(group) - {*record.settings_tags, _tag_of(spec)}):
        raise UserError(
            f"{session.state.place} is an old copy of the cluster's state: the settings have since been changed "
            "from another copy, and this would undo that. Nothing was changed. Use the newest copy, or its "
            f"{CLUSTER_FILE}. If both are lost, run `openstack security group unset --tag {printable(min(unknown))} "
            f"{group['id']}`, and read the plan before you give --yes"
        )


class SettingsTag:
    """Puts the tag of new settings into the cloud, as late as is safe: a command that is refused writes nothing."""

    def __init__(self, session: CommandSession, cluster: FoundCluster) -> None:
        record, group = cluster.record, tagged_group(cluster.resources)
        self._session = session
        self._record = record
        self._tag = _tag_of(cluster.spec)
        if not group:
            record.settings_tags = {self._tag}  # the cluster is new, so no copy can be behind
        self._last = (_settings_tags(group) if group else None) or record.settings_tags  # empty if unknown
        self._outdated = group if self._last != {self._tag} else None

    async def before(self, job: Job) -> None:
        """Writes the tag if this job is about to make the first change."""
        if self._outdated and (await self._session.preview(job)).remaining:
            await self._write(self._outdated)

    async def finish(self) -> None:
        """Writes the tag if the settings have changed though the cloud has not, as with an image for new servers."""
        if self._outdated and self._last:
            await self._write(self._outdated)
        await self._remember({self._tag})

    async def _write(self, group: Row) -> None:
        await self._remember({self._tag, *self._last})  # whichever of them a crash leaves in the cloud
        body = {"tags": sorted((set(group["tags"]) - self._last) | {self._tag})}
        step = Step(
            Action.UPDATE, SECURITY_GROUP, _GROUP_KEY, "new settings", group["id"], body=body, verb="tags"
        )
        async with self._session.operation() as operation:
            await operation.update([step])
        self._outdated = None
        await self._remember({self._tag})

    async def _remember(self, tags: set[str]) -> None:
        self._record.settings_tags = tags
        await self._session.state.save_record(self._record)


def _tag_of(spec: Spec) -> str:
    return _TAG + marks.digest(msgspec.json.encode(spec, order="deterministic").decode(), 12)


def _settings_tags(group: Row) -> set[str]:
    return {tag for tag in group["tags"] if tag.startswith(_TAG)}
