"""The ids that a state holds and that an import takes, many of which are made of several attributes."""

import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

_PART = r"\{(\w+)([?*]?)\}"
_PATTERNS = {"": "[^/]+?", "?": "[^/]*", "*": ".+?"}


class IdFormat:
    """A template such as `{pool_id}/{id}`. A part that ends in `?` may be empty, and one in `*` may hold slashes."""

    def __init__(self, template: str) -> None:
        self._template = template
        self.names = [name for name, _ in re.findall(_PART, template)]

    def __str__(self) -> str:
        return re.sub(_PART, lambda part: part[1].upper(), self._template)

    def format(self, values: Mapping[str, Any]) -> str:
        return re.sub(_PART, lambda part: str(values[part[1]] or ""), self._template)

    def parse(self, text: str) -> dict[str, str] | None:
        """Returns the parts by name, or None if the text has another form."""
        pattern = re.sub(_PART, lambda part: f"(?P<{part[1]}>{_PATTERNS[part[2]]})", self._template)
        found = re.fullmatch(pattern, text)
        return found.groupdict() if found else None


def of_list(items: Iterable[str]) -> str:
    """Returns the id of a data source that is a list."""
    return str(zlib.crc32(",".join(items).encode()))
