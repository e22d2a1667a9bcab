"""The kinds of Swift. Their fields are headers, and their ids are their names."""

from moorage.model.apis import SWIFT
from moorage.model.kind import PARENT, Form, Key, Kind, fields

ACCOUNT = Kind(
    name="object-account",
    label="object storage account",
    api=SWIFT,
    path=(),
    single=True,
    form=Form.HEADERS,
    other_fields="headers",
)

CONTAINER = Kind(
    name="object-container",
    label="container",
    api=SWIFT,
    path=(),
    form=Form.HEADERS,
    id_field="name",
    natural_key=Key(("name",), is_id=True),
    other_fields="headers",
    secret=frozenset({"x-container-sync-key"}),
    fields=fields(
        mutable={
            **dict.fromkeys(("x-container-read", "x-container-write", "content-type"), str),
            **dict.fromkeys(("x-container-sync-to", "x-container-sync-key"), str),
            **dict.fromkeys(("x-versions-enabled", "x-versions-location", "x-history-location"), str),
        },
        fixed={"name": str, "x-storage-policy": str, "x-storage-class": str},
    ),
)

# A JSON list of the first objects in a container.
LISTING = Kind(
    name="object-listing",
    label="list of a container's objects",
    api=SWIFT,
    path=(PARENT,),
    single=True,
    form=Form.BYTES,
)

OBJECT = Kind(
    name="stored-object",
    label="object",
    api=SWIFT,
    path=(PARENT,),
    form=Form.HEADERS,
    other_fields="headers",
    fields=fields(
        mutable=dict.fromkeys(
            (
                *("content-type", "content-disposition", "content-encoding", "etag"),
                *("x-delete-at", "x-object-manifest"),
            ),
            str,
        ),
        computed=dict.fromkeys(("content-length", "date", "last-modified", "x-trans-id"), str),
    ),
)
