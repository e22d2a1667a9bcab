"""Where the services of one sandbox listen, and the secrets that they share."""

import base64
import secrets
from pathlib import Path

import msgspec

REGION = "RegionOne"
TENANT_ROLES = ("member", "reader", "load-balancer_member", "creator")
HOST = "sandbox"  # the name of the one compute host
STATE = (
    "/proc/self/cwd"  # the state folder, for paths that a service would make absolute or expand `%` or `$` in
)

# A sandbox with machines has a network namespace to itself, so these are the same in each. See RFC 2544.
EXTERNAL_RANGE = "198.18.0.0/16"
CLOUD_ADDRESS = "198.18.0.1"  # the external network's gateway, where the APIs and the mirror listen
OUTSIDE_ADDRESSES = ("198.19.0.1", "198.19.0.2")  # for clients that come from beyond the cloud
# And RFC 5180.
IPV6_EXTERNAL_RANGE = "2001:2::/64"
IPV6_GATEWAY = "2001:2::1"
IPV6_OUTSIDE_ADDRESSES = ("2001:2:0:1::1", "2001:2:0:1::2")
PHYSICAL_NETWORK = "external"
MTU = 9000  # the userspace datapath spends its time on packets, not on bytes


class ServiceEntry(msgspec.Struct, frozen=True):
    """How a service appears in Keystone's catalog."""

    type: str  # in the catalog
    path: str  # of the catalog's URL
    base: str  # under which `Clients` addresses its resources
    extra: str = ""  # that has to be asked for


SERVICES = {
    "keystone": ServiceEntry("identity", "/v3", "/v3"),
    "neutron": ServiceEntry("network", "", "/v2.0"),
    "octavia": ServiceEntry("load-balancer", "", "/v2/lbaas"),
    "barbican": ServiceEntry("key-manager", "", "/v1"),
    "placement": ServiceEntry("placement", "", "", "nova"),
    "glance": ServiceEntry("image", "", "/v2", "nova"),
    "nova": ServiceEntry("compute", "/v2.1", "/v2.1", "nova"),
    "cinder": ServiceEntry("block-storage", "/v3/$(project_id)s", "/v3", "cinder"),
    "swift": ServiceEntry("object-store", "/v1/AUTH_$(project_id)s", "/v1", "swift"),
    "designate": ServiceEntry("dns", "", "/v2", "designate"),
}
# What a sandbox has only if it is asked for. Each has its pins in pins/NAME.txt.
EXTRAS = {
    "nova": "Nova, Glance and Placement",
    "cinder": "Cinder",
    "swift": "Swift",
    "designate": "Designate",
    "neutron-extensions": "Neutron's further extensions",
}


def new_key() -> str:
    """Returns a random key in the form that Keystone and Barbican take."""
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


class Secrets(msgspec.Struct):
    """The sandbox's passwords and key. They are saved with the databases, which hold their hashes."""

    admin: str = msgspec.field(default_factory=lambda: secrets.token_hex(12))
    service: str = msgspec.field(default_factory=lambda: secrets.token_hex(12))
    barbican: str = msgspec.field(default_factory=new_key)

    def __repr__(self) -> str:
        return "Secrets()"


class Layout(msgspec.Struct, kw_only=True):
    """The addresses and settings of one sandbox. It is stored as sandbox.json, for the gateway and the services."""

    version: int = 1
    direct: dict[str, str]  # service: its own URL, which the other services use
    public: dict[str, str]  # service: the gateway's URL for it, which the catalog gives to clients
    control: str  # the gateway's own URL
    block: int  # this sandbox has the addresses 127.BLOCK.0.0/12 to itself
    haproxy: str | None
    port_shift: int  # added to a listener's port where that is too low for this user to bind
    secrets: Secrets
    machines: bool = False
    extras: frozenset[str] = frozenset()

    @property
    def nova(self) -> bool:
        return "nova" in self.direct

    @property
    def floating_range(self) -> str:
        return EXTERNAL_RANGE if self.machines else f"127.{self.block}.0.0/16"

    def project_range(self, number: int) -> str:
        """Returns the CIDR of the subnet of the project with this number."""
        high, low = divmod(number % (15 * 256), 256)
        return f"{10 if self.machines else 127}.{self.block + 1 + high}.{low}.0/24"

    def save(self, folder: Path) -> None:
        (folder / "sandbox.json").write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> "Layout":
        return msgspec.json.decode((folder / "sandbox.json").read_bytes(), type=cls)
