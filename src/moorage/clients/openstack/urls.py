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
    if not path or any(not segment or segment in (".", "..") for segment in path):
        raise CloudError(Meaning.INVALID, api, f"not sent: the path {path!r} has an empty or relative part")
    pairs = []
    for key, value in (query or {}).items():
        values = as_list(value)
        if not values or not all(values):
            raise CloudError(Meaning.INVALID, api, f"not sent: the filter {key!r} on {path[-1]} is empty")
        pairs.append(_encoded(key, tuple(values)))
    encoded = "".join("/" + quote(segment, safe="") for segment in path)
    return f"{encoded}?{'&'.join(pairs)}" if pairs else encoded


@functools.lru_cache(maxsize=128)  # every list of a kind asks for the same dozens of fields
def _encoded(key: str, values: tuple[str, ...]) -> str:
    return urlencode({key: values}, doseq=True, quote_via=quote)


def as_list(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
