"""Builds URLs from text that users may have written, and refuses what would widen a request."""

import functools
from collections.abc import Mapping, Sequence
from urllib.parse import quote, urlencode

from moorage.model.apis import CloudApi
from moorage.model.refusal import CloudError, Meaning

Path = tuple[str, ...]
Params = Mapping[str, str | Sequence[str]]


def target(api: CloudApi, path: Path, query: Params | None) -> str:
    """Returns what follows the versioned root. An empty id or filter would address the whole collection."""
    if not (path or api.names_in_path) or any(not segment or segment in (".", "..") for segment in path):
        raise CloudError(Meaning.INVALID, api, f"not sent: the path {path!r} has an empty or relative part")
    pairs = []
    for key, value in (query or {}).items():
        values = as_list(value)
        if not values or not all(values):
            raise CloudError(
                Meaning.INVALID, api, f"not sent: the filter {key!r} on {'/'.join(path[-1:])} is empty"
            )
        pairs.append(_encoded(key, tuple(values)))
    encoded = "".join("/" + quote(segment, safe="/" if api.names_in_path else "") for segment in path)
    return f"{encoded}?{'&'.join(pairs)}" if pairs else encoded


def for_project(api: CloudApi, base: str, own: str, other: str) -> str:
    """Returns the root of another project's resources, given that of our own."""
    if other != own and not base.endswith(own):
        raise CloudError(
            Meaning.UNSUPPORTED, api, f"{api.name}'s URL names no project, so no other can be chosen"
        )
    return base.removesuffix(own) + quote(other, safe="") if other != own else base


@functools.lru_cache(maxsize=128)  # every list of a kind asks for the same dozens of fields
def _encoded(key: str, values: tuple[str, ...]) -> str:
    return urlencode({key: values}, doseq=True, quote_via=quote)


def as_list(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
