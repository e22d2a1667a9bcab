"""Who we are to a cloud, and what it can do."""

from msgspec import Struct

# The versions of Octavia's API that brought each feature.
TAGS_SINCE = (2, 5)
FLAVORS_SINCE = (2, 6)
TLS_POOLS_SINCE = (2, 8)
ALLOWED_CIDRS_SINCE = (2, 12)
ZONES_SINCE = (2, 14)
POOL_ALPN_SINCE = (2, 24)
ADDITIONAL_VIPS_SINCE = (2, 26)


class Identity(Struct, frozen=True):
    """Whom a login is for."""

    project_id: str
    project_name: str
    user_id: str
    region: str  # as configured, or else the region of the catalog's endpoints
    roles: frozenset[str]


class Features(Struct, frozen=True):
    """What one service offers."""

    version: tuple[int, int] = (0, 0)  # Octavia's newest API version, or Nova's or Cinder's microversion
    extensions: frozenset[str] = frozenset()  # Neutron's aliases
