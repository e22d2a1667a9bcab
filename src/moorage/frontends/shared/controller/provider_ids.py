"""The providerID, by which a Node or a machine names its server."""

import re
from typing import NamedTuple

_FORM = re.compile(r"(?:openstack://)?([^/:]*)/([^/]+)")


class ProviderId(NamedTuple):
    region: str  # empty unless the cluster spans regions
    server_id: str

    def __str__(self) -> str:
        return f"openstack://{self.region}/{self.server_id}"


def parse(text: str) -> ProviderId | None:
    """None if it is empty, another provider's, or cannot be understood."""
    found = _FORM.fullmatch(text)
    return ProviderId(*found.groups()) if found else None


def server_id(text: str) -> str:
    """Empty if it names none."""
    found = parse(text)
    return found.server_id if found else ""


def is_foreign(text: str) -> bool:
    scheme, found, _ = text.partition("://")
    return bool(found) and scheme != "openstack"
