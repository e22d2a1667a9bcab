"""What we keep beside a resource's attributes, where only its provider looks.

Upstream keeps a JSON object there too and ignores keys that it does not know. Ours is one key within it.
"""

import json
from dataclasses import dataclass
from typing import Any

_KEY, _VERSION = "moorage", 1


@dataclass(frozen=True)
class Private:
    project: str = ""  # of the credential that made the resource, or first found it
    imported: bool = False  # and not updated since

    @classmethod
    def read(cls, data: bytes) -> "Private":
        ours = _object(data).get(_KEY)
        if not isinstance(ours, dict) or ours.get("version") != _VERSION:
            return cls()
        return cls(str(ours.get("project", "")), bool(ours.get("imported")))

    def within(self, data: bytes) -> bytes:
        ours = {"version": _VERSION, "project": self.project, "imported": self.imported}
        return json.dumps({**_object(data), _KEY: ours}).encode()


def _object(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
