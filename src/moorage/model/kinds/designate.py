"""The kinds of Designate."""

from moorage.model.apis import DESIGNATE
from moorage.model.kind import PARENT, Key, Kind, Row, State, States, fields

_STANDARD = {"project_id": str, "status": str, "action": str, "created_at": str, "updated_at": str}


def _being_deleted(row: Row) -> State | None:
    """Returns DELETING during a delete, whose status is PENDING as for any other change."""
    return State.DELETING if (row.get("status"), row.get("action")) == ("PENDING", "DELETE") else None


_STATES = States(
    pending={"PENDING"},
    deleting={"DELETED"},
    failed={"ERROR"},
    exception=_being_deleted,
    deletable_while_pending=True,
)

ZONE = Kind(
    name="dns-zone",
    label="zone",
    api=DESIGNATE,
    path=("zones",),
    plural="zones",
    natural_key=Key(("name",)),
    states=_STATES,
    fields=fields(
        mutable={"email": str, "ttl": int, "description": str, "masters": set},
        fixed={"name": str, "type": str, "attributes": dict},
        computed={**_STANDARD, "pool_id": str, "version": int, "serial": int, "transferred_at": str},
    ),
)

RECORD_SET = Kind(
    name="record-set",
    label="record set",
    api=DESIGNATE,
    path=("zones", PARENT, "recordsets"),
    plural="recordsets",
    update_method="PUT",
    natural_key=Key(("name", "type")),
    states=_STATES,
    fields=fields(
        mutable={"records": set, "ttl": int, "description": str},
        fixed={"name": str, "type": str},
        computed=_STANDARD,
    ),
)

ZONE_SHARE = Kind(
    name="zone-share",
    label="share of a zone",
    api=DESIGNATE,
    path=("zones", PARENT, "shares"),
    plural="shared_zones",
    natural_key=Key(("target_project_id",)),
    fields=fields(fixed={"target_project_id": str}, computed={"project_id": str, "created_at": str}),
)

TRANSFER_REQUEST = Kind(
    name="transfer-request",
    label="request to transfer a zone",
    api=DESIGNATE,
    path=("zones", "tasks", "transfer_requests"),
    create_path=("zones", PARENT, "tasks", "transfer_requests"),
    plural="transfer_requests",
    secret=frozenset({"key"}),
    fields=fields(
        mutable={"description": str},
        fixed={"target_project_id": str},
        computed={**_STANDARD, "zone_id": str, "key": str},
    ),
)

TRANSFER_ACCEPT = Kind(
    name="transfer-accept",
    label="acceptance of a zone's transfer",
    api=DESIGNATE,
    path=("zones", "tasks", "transfer_accepts"),
    plural="transfer_accepts",
    secret=frozenset({"key"}),
    states=_STATES,
    fields=fields(fixed={"zone_transfer_request_id": str}, given={"key": str}, computed=_STANDARD),
)

# Every project has one, under the project's id.
QUOTA = Kind(
    name="dns-quota",
    label="DNS quota",
    api=DESIGNATE,
    path=("quotas",),
    fields=fields(
        mutable=dict.fromkeys(
            ("zones", "zone_records", "zone_recordsets", "recordset_records", "api_export_size"), int
        )
    ),
)
