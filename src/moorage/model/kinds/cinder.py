"""The kinds of Cinder."""

from moorage.model.apis import CINDER, CallOptions
from moorage.model.kind import PARENT, Key, Kind, MarkIn, Row, State, States, Verb, fields
from moorage.model.kinds.nova import ZONE

ACTION = "action"  # the verb whose body says what to do
# Cinder takes these changes as a GET.
ASSOCIATE, DISASSOCIATE, DISASSOCIATE_ALL = "associate", "disassociate", "disassociate_all"
DELETE_KEYS = "delete_keys"


def _volume_still_serving(volume: Row) -> State | None:
    """Returns USABLE for an attached volume, which serves on while it is backed up, retyped, extended or moved."""
    status = volume.get("status") or ""
    leaving = status in ("detaching", "deleting") or status.startswith("error")
    return State.USABLE if volume.get("attachments") and not leaving else None


VOLUME = Kind(
    name="volume",
    label="volume",
    api=CINDER,
    path=("volumes",),
    singular="volume",
    plural="volumes",
    mark=MarkIn.DESCRIPTION,
    unwrapped=frozenset({"OS-SCH-HNT:scheduler_hints"}),
    verbs={ACTION: Verb(method="POST")},
    detail=True,
    indexes=frozenset({"id", "owner"}),
    states=States(
        at_rest={"available", "in-use"},
        deleting={"deleting"},
        failed={
            "error",
            "error_deleting",
            "error_backing-up",
            "error_restoring",
            "error_extending",
            "error_managing",
            "error_unmanaging",
        },
        otherwise=State.PENDING,
        exception=_volume_still_serving,
        undeletable={"error_deleting"},
    ),
    in_use_if="attachments",
    rank=2,
    fields=fields(
        mutable={"description": str},
        given={"name": str, "size": int, "imageRef": str, "volume_type": str, "availability_zone": str},
        computed={"status": str, "attachments": list, "created_at": str, "updated_at": str},
    ),
    rare=fields(
        mutable={"name": str, "metadata": dict},
        fixed=dict.fromkeys(("snapshot_id", "source_volid", "backup_id"), str),
        given={"consistencygroup_id": str, "source_replica": str, "OS-SCH-HNT:scheduler_hints": set},
        computed={"bootable": str, "os-vol-host-attr:host": str, "volume_image_metadata": dict},
    ),
)

ATTACHMENT = Kind(
    name="cinder-attachment",
    label="volume's reservation",
    api=CINDER,
    path=("attachments",),
    singular="attachment",
    plural="attachments",
    options=CallOptions(microversion=(3, 27)),
    numerous=True,
    fields=fields(computed=dict.fromkeys(("volume_id", "instance", "status"), str)),
)

VOLUME_ZONE = Kind(
    name="volume-zone",
    label="availability zone of volumes",
    api=CINDER,
    path=("os-availability-zone",),
    plural="availabilityZoneInfo",
    fields=ZONE.fields,
)


SNAPSHOT = Kind(
    name="volume-snapshot",
    label="snapshot",
    api=CINDER,
    path=("snapshots",),
    singular="snapshot",
    plural="snapshots",
    detail=True,
    fields=fields(
        computed={
            **dict.fromkeys(("name", "description", "status", "volume_id", "created_at"), str),
            "size": int,
            "metadata": dict,
        }
    ),
)

VOLUME_TYPE = Kind(
    name="volume-type",
    label="volume type",
    api=CINDER,
    path=("types",),
    singular="volume_type",
    plural="volume_types",
    verbs={ACTION: Verb(method="POST")},
    natural_key=Key(("name",)),
    fields=fields(mutable={"name": str, "description": str, "is_public": bool}, given={"extra_specs": dict}),
)

VOLUME_TYPE_SPECS = Kind(
    name="volume-type-specs",
    label="volume type's extra specs",
    api=CINDER,
    path=("types", PARENT, "extra_specs"),
    singular="extra_specs",
    single=True,
    update_method="POST",
    other_fields="entries",
)

VOLUME_TYPE_ACCESS = Kind(
    name="volume-type-access",
    label="access to a volume type",
    api=CINDER,
    path=("types", PARENT, "os-volume-type-access"),
    plural="volume_type_access",
    id_field="project_id",
)

VOLUME_QOS = Kind(
    name="volume-qos",
    label="QoS specification",
    api=CINDER,
    path=("qos-specs",),
    singular="qos_specs",
    plural="qos_specs",
    verbs={
        ASSOCIATE: Verb(method="GET"),
        DISASSOCIATE: Verb(method="GET", removes=True),
        DISASSOCIATE_ALL: Verb(method="GET", removes=True),
        DELETE_KEYS: Verb(removes=True),
    },
    natural_key=Key(("name",)),
    fields=fields(mutable={"consumer": str, "specs": dict}, fixed={"name": str}),
)

VOLUME_QOS_ASSOCIATION = Kind(
    name="volume-qos-association",
    label="QoS association",
    api=CINDER,
    path=("qos-specs", PARENT, "associations"),
    plural="qos_associations",
)

# Every project has one, under the project's id. Each volume type adds fields to it.
QUOTA = Kind(
    name="volume-quota",
    label="volume quota",
    api=CINDER,
    path=("os-quota-sets",),
    singular="quota_set",
    other_fields="by_type",
    fields=fields(
        mutable=dict.fromkeys(
            (
                "volumes",
                "snapshots",
                "gigabytes",
                "per_volume_gigabytes",
                "backups",
                "backup_gigabytes",
                "groups",
            ),
            int,
        )
    ),
)
