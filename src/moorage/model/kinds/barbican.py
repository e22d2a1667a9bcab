"""The kinds of Barbican. It has neither tags nor descriptions, so the mark ends the name."""

from moorage.model.kind import Kind, MarkIn, fields
from moorage.model.refusal import Service

SECRET = Kind(
    name="secret",
    label="secret",
    service=Service.KEY_MANAGER,
    path=("secrets",),
    singular="",
    plural="secrets",
    mark=MarkIn.NAME,
    secret=frozenset({"payload"}),
    indexes=frozenset({"owner"}),
    rank=1,
    vital=True,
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
    service=Service.KEY_MANAGER,
    path=("containers",),
    singular="",
    plural="containers",
    fields=fields(computed={"name": str, "container_ref": str}),
)
