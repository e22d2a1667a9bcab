"""What we keep beside a resource's attributes, where only its provider looks.

Upstream keeps a JSON object there too and ignores keys that it does not know. Ours is one key within it.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

_KEY, _VERSION = "moorage", 1


@dataclass(frozen=True)
class Private:
    project: str = ""  # of the credential that made the resource, or first found it
    imported: bool = False  # and not updated since
    id: str = ""  # the plan of a replacement is given nothing else of the resource that it replaces
    # For each attribute that can be cleared and that the last apply's configuration had: whether it had a value.
    configured: Mapping[str, bool] = field(default_factory=dict)

    @classmethod
    def read(cls, data: bytes) -> "Private":
        """Decodes what Terraform has stored. Anything that is not ours counts as empty."""
        ours = _object(data).get(_KEY)
        if not isinstance(ours, dict) or ours.get("version") != _VERSION:
            return cls()
        configured = ours.get("configured")
        return cls(
            str(ours.get("project", "")),
            bool(ours.get("imported")),
            str(ours.get("id", "")),
            configured if isinstance(configured, dict) else {},
        )

    def within(self, data: bytes) -> bytes:
        """Returns the stored data with this in place of our part."""
        return json.dumps({**_object(data), _KEY: {"version": _VERSION, **asdict(self)}}).encode()


def _object(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
