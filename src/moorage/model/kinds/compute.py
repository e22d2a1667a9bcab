"""The kinds of Nova, and those of Glance, Cinder and Keystone that servers need."""

from moorage.model.apis import CINDER, GLANCE, KEYSTONE, NOVA
from moorage.model.kind import PARENT, USER, Key, Kind, MarkIn, NameFilter, Purge, Row, State, States, fields


def _server_being_deleted(server: Row) -> State | None:
    """Returns DELETING during a delete, which Nova shows as a task while the status stays as it was."""
    return State.DELETING if server.get("OS-EXT-STS:task_state") in ("deleting", "soft-deleting") else None


def _volume_still_serving(volume: Row) -> State | None:
    """Returns USABLE for an attached volume, which serves on while it is backed up, retyped, extended or moved."""
    status = volume.get("status") or ""
    leaving = status in ("detaching", "deleting") or status.startswith("error")
    return State.USABLE if volume.get("attachments") and not leaving else None


SERVER_GROUP = Kind(
    name="server-group",
    label="server group",
    api=NOVA,
    path=("os-server-groups",),
    singular="server_group",
    plural="server_groups",
    mark=MarkIn.NAME,
    indexes=frozenset({"owner"}),
    in_use_if="members",
    rank=1,
    fields=fields(given={"name": str, "policy": str, "policies": list}, computed={"members": list}),
)

# Nova takes this as a POST below the server, which is its parent.
FORCED_DELETION = Kind(
    name="forced-deletion",
    label="request to force a server's deletion",
    api=NOVA,
    path=("servers", PARENT, "action"),
    singular="",
    plural="",
    side_effects=True,
    fields={},
)

SERVER = Kind(
    name="server",
    label="server",
    api=NOVA,
    path=("servers",),
    singular="server",
    plural="servers",
    mark=MarkIn.TAGS,
    secret=frozenset({"user_data"}),
    detail=True,
    indexes=frozenset({"id", "owner"}),
    name_filter=NameFilter.REGEX,
    numerous=True,
    unwrapped=frozenset({"os:scheduler_hints"}),
    states=States(
        # One that is being rebooted, resized or migrated is none of these, and no reason to replace it.
        at_rest={
            "ACTIVE",
            "SHUTOFF",
            "PAUSED",
            "SUSPENDED",
            "RESCUE",
            "SHELVED",
            "SHELVED_OFFLOADED",
            "VERIFY_RESIZE",
        },
        pending={"BUILD"},
        deleting={"DELETED"},
        failed={"ERROR"},
        soft_deleted={"SOFT_DELETED"},
        exception=_server_being_deleted,
        cause=lambda server: (server.get("fault") or {}).get("message") or "",
        deletable_while_pending=True,
    ),
    side_effects=True,
    purge=Purge(FORCED_DELETION, {"forceDelete": None}),
    takes_parts=True,
    fields=fields(
        mutable={"tags": set},
        given={
            "name": str,
            "imageRef": str,
            "flavorRef": str,
            "networks": list,
            "availability_zone": str,
            "key_name": str,
            "user_data": str,
            "config_drive": bool,
            "metadata": dict,
            "block_device_mapping_v2": list,
            "os:scheduler_hints": dict,
        },
        computed={
            "status": str,
            "OS-EXT-STS:task_state": str,
            "OS-EXT-AZ:availability_zone": str,
            "OS-SRV-USG:launched_at": str,
            "addresses": dict,
            "accessIPv4": str,
            "accessIPv6": str,
            "flavor": dict,
            "fault": dict,
            "created": str,
            "updated": str,
        },
    ),
)

SERVER_FLAVOR = Kind(
    name="flavor",
    label="flavor",
    api=NOVA,
    path=("flavors",),
    singular="flavor",
    plural="flavors",
    detail=True,
    fields=fields(
        computed={"name": str, "vcpus": int, "ram": int, "disk": int, "OS-FLV-EXT-DATA:ephemeral": int}
    ),
)

ZONE = Kind(
    name="zone",
    label="availability zone",
    api=NOVA,
    path=("os-availability-zone",),
    singular="",
    plural="availabilityZoneInfo",
    fields=fields(computed={"zoneName": str, "zoneState": dict}),
)

IMAGE = Kind(
    name="image",
    label="image",
    api=GLANCE,
    path=("images",),
    singular="",
    plural="images",
    states=States(
        at_rest={"active", "deactivated"},
        deleting={"pending_delete", "deleted"},
        failed={"killed"},
        otherwise=State.PENDING,
        deletable_while_pending=True,
    ),
    fields=fields(
        computed={"name": str, "status": str, "tags": set, "min_disk": int, "os_type": str, "created_at": str}
    ),
)

VOLUME = Kind(
    name="volume",
    label="volume",
    api=CINDER,
    path=("volumes",),
    singular="volume",
    plural="volumes",
    mark=MarkIn.DESCRIPTION,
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
    rank=1,
    fields=fields(
        mutable={"description": str},
        given={"name": str, "size": int, "imageRef": str, "volume_type": str, "availability_zone": str},
        computed={"status": str, "attachments": list, "created_at": str, "updated_at": str},
    ),
)

VOLUME_ZONE = Kind(
    name="volume-zone",
    label="availability zone of volumes",
    api=CINDER,
    path=("os-availability-zone",),
    singular="",
    plural="availabilityZoneInfo",
    fields=ZONE.fields,
)

APPLICATION_CREDENTIAL = Kind(
    name="application-credential",
    label="application credential",
    api=KEYSTONE,
    path=("users", USER, "application_credentials"),
    singular="application_credential",
    plural="application_credentials",
    mark=MarkIn.DESCRIPTION,
    natural_key=Key(("name",)),
    secret=frozenset({"secret"}),
    indexes=frozenset({"owner"}),
    rank=1,
    fields=fields(
        given={"name": str, "description": str, "secret": str, "roles": list}, computed={"project_id": str}
    ),
)
