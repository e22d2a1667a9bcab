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
    """Returns its parts, or None if it is empty, another provider's, or cannot be understood."""
    found = _FORM.fullmatch(text)
    return ProviderId(*found.groups()) if found else None


def server_id(text: str) -> str:
    """Returns the id of the server that it names, or an empty string."""
    found = parse(text)
    return found.server_id if found else ""


def names_another_region(text: str, own: str) -> bool:
    """Says whether it names a region other than this one. With no own region, none is known to be."""
    found = parse(text)
    return bool(own and found and found.region not in ("", own))


def is_foreign(text: str) -> bool:
    """Says whether it is another cloud provider's."""
    scheme, found, _ = text.partition("://")
    return bool(found) and scheme != "openstack"
