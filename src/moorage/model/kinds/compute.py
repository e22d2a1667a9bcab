"""The kinds of Nova, and those of Glance, Cinder and Keystone that servers need."""

from moorage.model.kind import PARENT, Kind, MarkIn, fields
from moorage.model.refusal import Service

SERVER = Kind(
    name="server",
    label="server",
    service=Service.COMPUTE,
    path=("servers",),
    singular="server",
    plural="servers",
    mark=MarkIn.TAGS,
    secret=frozenset({"user_data"}),
    detail=True,
    indexes=frozenset({"id", "owner"}),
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

# Nova takes this as a POST below the server, which is its parent.
FORCED_DELETION = Kind(
    name="forced-deletion",
    label="request to force a server's deletion",
    service=Service.COMPUTE,
    path=("servers", PARENT, "action"),
    singular="",
    plural="",
    fields={},
)

SERVER_GROUP = Kind(
    name="server-group",
    label="server group",
    service=Service.COMPUTE,
    path=("os-server-groups",),
    singular="server_group",
    plural="server_groups",
    mark=MarkIn.NAME,
    indexes=frozenset({"owner"}),
    rank=1,
    fields=fields(given={"name": str, "policy": str, "policies": list}, computed={"members": list}),
)

SERVER_FLAVOR = Kind(
    name="flavor",
    label="flavor",
    service=Service.COMPUTE,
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
    service=Service.COMPUTE,
    path=("os-availability-zone",),
    singular="",
    plural="availabilityZoneInfo",
    fields=fields(computed={"zoneName": str, "zoneState": dict}),
)

IMAGE = Kind(
    name="image",
    label="image",
    service=Service.IMAGE,
    path=("images",),
    singular="",
    plural="images",
    fields=fields(
        computed={"name": str, "status": str, "tags": set, "min_disk": int, "os_type": str, "created_at": str}
    ),
)

VOLUME = Kind(
    name="volume",
    label="volume",
    service=Service.VOLUME,
    path=("volumes",),
    singular="volume",
    plural="volumes",
    mark=MarkIn.DESCRIPTION,
    detail=True,
    indexes=frozenset({"id", "owner"}),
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
    service=Service.VOLUME,
    path=("os-availability-zone",),
    singular="",
    plural="availabilityZoneInfo",
    fields=ZONE.fields,
)

# Its parent is the user whom we are logged in as.
APPLICATION_CREDENTIAL = Kind(
    name="application-credential",
    label="application credential",
    service=Service.IDENTITY,
    path=("users", PARENT, "application_credentials"),
    singular="application_credential",
    plural="application_credentials",
    mark=MarkIn.DESCRIPTION,
    natural_key=("name",),
    secret=frozenset({"secret"}),
    indexes=frozenset({"owner"}),
    rank=1,
    fields=fields(
        given={"name": str, "description": str, "secret": str, "roles": list}, computed={"project_id": str}
    ),
)
