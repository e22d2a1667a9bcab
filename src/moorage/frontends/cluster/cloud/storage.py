"""Decides whether a cluster gets the Cinder driver, and in which zone that makes volumes."""

from msgspec.structs import replace

from moorage.frontends.cluster.cloud import choices
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import BASTION, SettingError, Spec, StorageSettings
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.model.kinds.cinder import VOLUME_ZONE
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Snapshot


def resolve(snapshot: Snapshot, spec: Spec, record: ClusterRecord) -> StorageSettings | None:
    """Returns the driver's settings as this cloud needs them, or None if there is to be no driver.

    The driver asks Cinder for a Node's own zone, so a cloud whose two sets of zones differ needs one to be named.
    """
    given = spec.storage
    if given.driver == "none" or (given.driver == "auto" and not record.default_storage):
        return None
    try:
        known = sorted(row["zoneName"] for row in snapshot.where(VOLUME_ZONE))
    except CloudError as error:
        if error.meaning is not Meaning.UNSUPPORTED:
            raise
        if given.driver == "auto":
            return None
        raise SettingError(("storage", "driver"), "is cinder, which this cloud lacks") from None

    if given.volume_type:
        choices.volume_type(snapshot, given.volume_type, ("storage", "volumeType"))
    if given.zone and given.zone not in known:
        problem = f"is {values.shown(given.zone)}, which Cinder lacks; {values.suggestion(given.zone, known)}"
        raise SettingError(("storage", "zone"), problem)
    used = {zone for group in spec.groups if group != BASTION for zone in spec.zones_of(group)}
    if given.zone or not used <= set(known):
        return replace(given, zone=given.zone or next(iter(known), ""), ignore_zones=True)
    return given
