"""Kubernetes objects as documents to apply: our own, and those in a user's manifests."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import yaml

from moorage.support.config import yamltext
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable

SIZE_LIMIT = 16 * 2**20  # bytes of one manifest


class Document(msgspec.Struct, frozen=True):
    """One object. Its text goes to the API server as it is, so it means what it would to kubectl."""

    api_version: str
    kind: str
    namespace: str
    name: str
    text: str

    @classmethod
    def of(cls, body: Mapping[str, Any], text: str = "") -> "Document":
        meta = body["metadata"]
        names = (body["apiVersion"], body["kind"], meta.get("namespace", ""), meta["name"])
        api_version, kind, namespace, name = msgspec.convert(names, tuple[str, str, str, str])
        return cls(api_version, kind, namespace, name, text or msgspec.json.encode(body).decode())

    def __repr__(self) -> str:
        return printable(f"the {self.kind} {self.name}")  # it may be a Secret


def parse(text: str, source: str) -> Iterator[Document]:
    """Yields the objects of a manifest in YAML or JSON. An error gives a line, and never quotes it."""
    for before, part in yamltext.documents(text):
        body = yamltext.parse(part, source, lines_before=before)
        try:
            if body["kind"] == "List":
                yield from map(Document.of, yaml.safe_load(part)["items"])
            else:
                yield Document.of(body, part)
        except (LookupError, TypeError, AttributeError, ValueError, yaml.YAMLError):
            raise UserError(
                f"{printable(source)}, line {before + 1}: each object needs apiVersion, kind and metadata.name"
            ) from None
