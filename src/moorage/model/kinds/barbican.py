"""The kinds of Barbican. It has neither tags nor descriptions, so the mark ends the name."""

from dataclasses import replace

from moorage.model.apis import BARBICAN
from moorage.model.kind import PARENT, Form, Kind, MarkIn, NameFilter, States, Verb, fields

ADD_SECRET, REMOVE_SECRET = "add_secret", "remove_secret"

_CREATION = {"creator_id": str, "status": str, "created": str, "updated": str}

SECRET = Kind(
    name="secret",
    label="secret",
    api=BARBICAN,
    path=("secrets",),
    plural="secrets",
    id_field="secret_ref",
    mark=MarkIn.NAME,
    secret=frozenset({"payload"}),
    indexes=frozenset({"owner"}),
    name_filter=NameFilter.LIKE,
    numerous=True,
    rank=2,
    needed_for_writes=True,
    fields=fields(
        given={
            "name": str,
            "secret_type": str,
            "payload": str,
            "payload_content_type": str,
            "payload_content_encoding": str,
        },
        computed={"secret_ref": str, "status": str, "created": str},
    ),
    rare=fields(
        given={"algorithm": str, "bit_length": int, "mode": str, "expiration": str},
        computed={**_CREATION, "content_types": dict},
    ),
)

CONTAINER = Kind(
    name="container",
    label="certificate container",
    api=BARBICAN,
    path=("containers",),
    plural="containers",
    id_field="container_ref",
    verbs={
        ADD_SECRET: Verb(method="POST", path="secrets"),
        REMOVE_SECRET: Verb(method="DELETE", path="secrets", removes=True),
    },
    fields=fields(given={"name": str}, computed={"container_ref": str}),
    rare=fields(given={"type": str, "secret_refs": set}, computed={**_CREATION, "consumers": list}),
)

PAYLOAD = Kind(
    name="secret-payload",
    label="secret's payload",
    api=BARBICAN,
    path=("secrets", PARENT, "payload"),
    single=True,
    form=Form.BYTES,
)

SECRET_METADATA = Kind(
    name="secret-metadata",
    label="secret's metadata",
    api=BARBICAN,
    path=("secrets", PARENT, "metadata"),
    singular="metadata",
    single=True,
    other_fields="entries",
)

SECRET_ACL = Kind(
    name="secret-acl",
    label="access control list",
    api=BARBICAN,
    path=("secrets", PARENT, "acl"),
    single=True,
    fields=fields(mutable={"read": dict}),
)

CONTAINER_ACL = replace(SECRET_ACL, name="container-acl", path=("containers", PARENT, "acl"))

ORDER = Kind(
    name="secret-order",
    label="order",
    api=BARBICAN,
    path=("orders",),
    plural="orders",
    id_field="order_ref",
    states=States(
        pending={"PENDING"},
        failed={"ERROR"},
        cause=lambda order: order.get("error_reason") or "",
        deletable_while_pending=True,
    ),
    fields=fields(
        given={"type": str, "meta": dict},
        computed={
            **_CREATION,
            **dict.fromkeys(("order_ref", "secret_ref", "container_ref"), str),
            **dict.fromkeys(("sub_status", "sub_status_message", "error_reason"), str),
        },
    ),
)
