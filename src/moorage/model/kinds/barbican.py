"""The kinds of Barbican. It has neither tags nor descriptions, so the mark ends the name."""

from moorage.model.apis import BARBICAN
from moorage.model.kind import Kind, MarkIn, NameFilter, fields

SECRET = Kind(
    name="secret",
    label="secret",
    api=BARBICAN,
    path=("secrets",),
    singular="",
    plural="secrets",
    id_field="secret_ref",
    mark=MarkIn.NAME,
    secret=frozenset({"payload"}),
    indexes=frozenset({"owner"}),
    name_filter=NameFilter.LIKE,
    numerous=True,
    rank=1,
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
)

CONTAINER = Kind(
    name="container",
    label="certificate container",
    api=BARBICAN,
    path=("containers",),
    singular="",
    plural="containers",
    id_field="container_ref",
    fields=fields(computed={"name": str, "container_ref": str}),
)
