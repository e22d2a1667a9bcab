"""The kinds of Nova."""

from moorage.model.apis import NOVA, CallOptions
from moorage.model.kind import PARENT, Key, Kind, MarkIn, NameFilter, Purge, Row, State, States, Verb, fields

ACTION = "action"  # the verb whose body says what to do
_ACTIONS = {ACTION: Verb(method="POST")}
_FIRST_VERSION = CallOptions(microversion=(2, 1))  # later ones drop fields that Terraform's schemas have


def _server_being_deleted(server: Row) -> State | None:
    """Returns DELETING during a delete, which Nova shows as a task while the status stays as it was."""
    return State.DELETING if server.get("OS-EXT-STS:task_state") in ("deleting", "soft-deleting") else None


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
    rank=2,
    fields=fields(given={"name": str, "policy": str, "policies": list}, computed={"members": list}),
    rare=fields(given={"rules": dict}, computed={"user_id": str, "project_id": str, "metadata": dict}),
)

# Nova takes this as a POST below the server, which is its parent.
FORCED_DELETION = Kind(
    name="forced-deletion",
    label="request to force a server's deletion",
    api=NOVA,
    path=("servers", PARENT, "action"),
    side_effects=True,
)

SERVER = Kind(
    name="server",
    label="server",
    api=NOVA,
    path=("servers",),
    singular="server",
    plural="servers",
    mark=MarkIn.TAGS,
    secret=frozenset({"user_data", "adminPass", "personality"}),
    verbs=_ACTIONS,
    detail=True,
    indexes=frozenset({"id", "owner"}),
    name_filter=NameFilter.REGEX,
    numerous=True,
    unwrapped=frozenset({"os:scheduler_hints"}),
    states=States(
        skipped_polls=10,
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
        working=lambda server: bool(server.get("OS-EXT-STS:task_state")),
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
    rare=fields(
        mutable={"name": str},
        given={"adminPass": str, "personality": set, "security_groups": set, "hypervisor_hostname": str},
        computed={
            "image": dict,
            "tenant_id": str,
            "OS-EXT-SRV-ATTR:hypervisor_hostname": str,
            "os-extended-volumes:volumes_attached": list,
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
    verbs=_ACTIONS,
    natural_key=Key(("name",)),
    fields=fields(
        fixed={"name": str, "vcpus": int, "ram": int, "disk": int, "OS-FLV-EXT-DATA:ephemeral": int}
    ),
    rare=fields(
        mutable={"description": str},
        fixed={"id": str, "swap": int, "rxtx_factor": float, "os-flavor-access:is_public": bool},
        computed={"extra_specs": dict},
    ),
)

ZONE = Kind(
    name="zone",
    label="availability zone",
    api=NOVA,
    path=("os-availability-zone",),
    plural="availabilityZoneInfo",
    fields=fields(computed={"zoneName": str, "zoneState": dict}),
)


SERVER_METADATA = Kind(
    name="server-metadata",
    label="server's metadata",
    api=NOVA,
    path=("servers", PARENT, "metadata"),
    singular="metadata",
    single=True,
    update_method="POST",
    other_fields="entries",
)

SERVER_INTERFACE = Kind(
    name="server-interface",
    label="server's interface",
    api=NOVA,
    path=("servers", PARENT, "os-interface"),
    singular="interfaceAttachment",
    plural="interfaceAttachments",
    id_field="port_id",
    alternative_keys=(Key(("port_id",), is_id=True),),
    states=States(vanishes_later=True),
    fields=fields(fixed={"port_id": str, "net_id": str, "fixed_ips": list}),
)

VOLUME_ATTACHMENT = Kind(
    name="volume-attachment",
    label="volume attachment",
    api=NOVA,
    path=("servers", PARENT, "os-volume_attachments"),
    singular="volumeAttachment",
    plural="volumeAttachments",
    id_field="volumeId",
    natural_key=Key(("volumeId",), is_id=True),
    states=States(vanishes_later=True),
    fields=fields(fixed={"volumeId": str}, given={"device": str, "tag": str}),
)

KEY_PAIR = Kind(
    name="key-pair",
    label="key pair",
    api=NOVA,
    path=("os-keypairs",),
    singular="keypair",
    plural="keypairs",
    id_field="name",
    natural_key=Key(("name",), is_id=True),
    secret=frozenset({"private_key"}),
    fields=fields(
        fixed={"name": str, "public_key": str, "user_id": str},
        computed={"private_key": str, "fingerprint": str, "created_at": str},
    ),
)

FLAVOR_SPECS = Kind(
    name="flavor-specs",
    label="flavor's extra specs",
    api=NOVA,
    path=("flavors", PARENT, "os-extra_specs"),
    singular="extra_specs",
    single=True,
    update_method="POST",
    other_fields="entries",
)

FLAVOR_ACCESS = Kind(
    name="flavor-access",
    label="access to a flavor",
    api=NOVA,
    path=("flavors", PARENT, "os-flavor-access"),
    plural="flavor_access",
    id_field="tenant_id",
)

AGGREGATE = Kind(
    name="aggregate",
    label="host aggregate",
    api=NOVA,
    path=("os-aggregates",),
    singular="aggregate",
    plural="aggregates",
    verbs=_ACTIONS,
    natural_key=Key(("name",)),
    fields=fields(
        mutable={"name": str, "availability_zone": str},
        computed={"hosts": set, "metadata": dict, "created_at": str},
    ),
)

HYPERVISOR = Kind(
    name="hypervisor",
    label="hypervisor",
    api=NOVA,
    path=("os-hypervisors",),
    plural="hypervisors",
    options=_FIRST_VERSION,
    detail=True,
    name_field="hypervisor_hostname",
    fields=fields(
        computed={
            **dict.fromkeys(("hypervisor_hostname", "hypervisor_type", "host_ip", "state", "status"), str),
            **dict.fromkeys(("vcpus", "memory_mb", "local_gb"), int),
        }
    ),
)

# Every project has one, under the project's id.
QUOTA = Kind(
    name="compute-quota",
    label="compute quota",
    api=NOVA,
    path=("os-quota-sets",),
    singular="quota_set",
    options=_FIRST_VERSION,
    fields=fields(
        mutable=dict.fromkeys(
            (
                *("instances", "cores", "ram", "key_pairs", "metadata_items"),
                *("server_groups", "server_group_members"),
                *("injected_files", "injected_file_content_bytes", "injected_file_path_bytes"),
                *("fixed_ips", "floating_ips", "security_groups", "security_group_rules"),
            ),
            int,
        )
    ),
)

LIMITS = Kind(
    name="compute-limits",
    label="summary of compute limits",
    api=NOVA,
    path=("limits",),
    singular="limits",
    single=True,
    options=_FIRST_VERSION,
    fields=fields(computed={"absolute": dict}),
)
