"""The kinds of Glance."""

from moorage.model.apis import GLANCE
from moorage.model.kind import PARENT, Key, Kind, Row, State, States, Verb, fields

UPLOAD, IMPORT = "file", "import"  # the two ways in which an image gets its data


def _import_failed(image: Row) -> State | None:
    """Returns FAILED after an import has, which puts the image back to `queued` and leaves a property."""
    failed = image.get("status") == "queued" and image.get("properties", {}).get("os_glance_failed_import")
    return State.FAILED if failed else None


IMAGE = Kind(
    name="image",
    label="image",
    api=GLANCE,
    path=("images",),
    plural="images",
    update_method="PATCH",
    verbs={UPLOAD: Verb(), IMPORT: Verb(method="POST")},
    alternative_keys=(Key(("id",), is_id=True),),
    other_fields="properties",
    states=States(
        at_rest={"active", "deactivated"},
        deleting={"pending_delete", "deleted"},
        failed={"killed"},
        otherwise=State.PENDING,
        exception=_import_failed,
        deletable_while_pending=True,
    ),
    fields=fields(
        computed={"name": str, "status": str, "tags": set, "min_disk": int, "os_type": str, "created_at": str}
    ),
    rare=fields(
        mutable={
            "name": str,
            "tags": set,
            "min_disk": int,
            "min_ram": int,
            "visibility": str,
            "protected": bool,
            "os_hidden": bool,
        },
        fixed={"id": str, "container_format": str, "disk_format": str},
        computed={
            **dict.fromkeys(("owner", "checksum", "file", "schema", "self", "updated_at"), str),
            **dict.fromkeys(("size", "virtual_size"), int),
        },
    ),
)


IMAGE_MEMBER = Kind(
    name="image-member",
    label="image member",
    api=GLANCE,
    path=("images", PARENT, "members"),
    plural="members",
    id_field="member_id",
    natural_key=Key(("member",), is_id=True),
    fields=fields(
        mutable={"status": str},
        given={"member": str},
        computed={"member_id": str, "schema": str, "created_at": str, "updated_at": str},
    ),
)
