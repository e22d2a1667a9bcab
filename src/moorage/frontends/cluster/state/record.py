"""A cluster's record: its identity and keys, and what must be remembered of its life. It is a stored format."""

import secrets

import msgspec
import pyrage
from msgspec import Struct

from moorage.frontends.cluster.settings.spec import API_PORT, CONTROL_PLANE
from moorage.frontends.cluster.settings.values import require_format
from moorage.frontends.cluster.state import tokens
from moorage.frontends.cluster.state.pki import Keys
from moorage.support.errors import UserError

# Format 2 only adds fields. It has its own number, since a reader of format 1 would drop the backups' key.
VERSION = 2


class Restoring(Struct):
    """A restore that has begun."""

    backup: str
    founder: int  # the number of the control plane that gets the snapshot
    answered: bool = False  # its API has answered, and all that is left is an ordinary update


class ClusterRecord(Struct, kw_only=True):
    version: int = VERSION
    uid: str  # in its marks, to tell it from another cluster of the same name
    keys: Keys
    fixed: dict[str, str]  # the settings that cannot change
    credential_secret: str
    credential_user: str = ""  # to whom the cloud controller's application credential belongs
    controller_image: str = ""  # as last given to the cluster; see `daemonset.origin`
    first_token: str
    first_token_sent: float = 0  # when the server that registers it was ordered; its life begins later
    addresses: tuple[str, ...] = ()  # of the API, as its certificates have them: inside, then outside
    booted: set[str] = set()  # machines whose servers have run, and so may be Nodes and members of etcd
    # Control planes that may have left etcd, and so cannot stay.
    leaving_etcd: set[str] = msgspec.field(default_factory=set, name="condemned")
    awaited: set[str] = set()  # new workers that must be able to take Pods before others are drained
    settings_tags: set[str] = set()  # of the settings that this state has last applied; see `copies`
    built: bool = False  # every server of the first creation has run
    deleting: bool = False

    kubernetes_version: str = ""  # the newest with which a control plane has served
    proxy_version: str = ""  # that for which kube-proxy and CoreDNS were last installed
    forced: set[str] = set()  # ids of the servers that `rolling-update --force` has yet to replace
    # Whether `storage.driver: auto` installs a driver. A cluster of format 1 may have one of the user's own.
    default_storage: bool = False
    addons: str = ""  # a digest of those that were last applied
    backup_key: str = ""  # an age identity; see `backup_recipient`
    restores: int = 0
    restoring: Restoring | None = None

    @classmethod
    def new(cls, fixed: dict[str, str], now: float) -> "ClusterRecord":
        """Returns the record of a new cluster, with new keys and secrets."""
        return cls(
            uid=secrets.token_hex(16),
            keys=Keys.new(now),
            fixed=fixed,
            credential_secret=secrets.token_urlsafe(48),
            first_token=tokens.new(),
            default_storage=True,
        )

    @property
    def founded(self) -> bool:
        """Whether a server has been told to start the cluster. Every later one joins it, or restores it."""
        return self.built or f"{CONTROL_PLANE}-1" in self.booted

    @property
    def first_version(self) -> str:
        """The version of the servers that do not name theirs. Format 1 has it among the fixed settings."""
        return self.fixed.get("kubernetesVersion", self.kubernetes_version)

    def backup_recipient(self) -> str:
        """Returns the public key for backups, and makes the pair if need be. Save the record before using it."""
        self.backup_key = self.backup_key or str(pyrage.x25519.Identity.generate())
        return str(pyrage.x25519.Identity.from_str(self.backup_key).to_public())

    def api_url(self, *, internal: bool = False) -> str:
        """Returns the API's URL. Call it only once the load balancer has given the record its `addresses`."""
        return f"https://{self.addresses[0 if internal else -1]}:{API_PORT}"

    def __repr__(self) -> str:
        return f"<Record {self.uid}>"


class _Versioned(Struct):
    version: int


def decode(text: str, source: str) -> ClusterRecord:
    """Reads a record of any format up to this release's."""
    try:
        require_format(msgspec.json.decode(text, type=_Versioned).version, VERSION, source)
        record = msgspec.json.decode(text, type=ClusterRecord)
    except (msgspec.MsgspecError, RecursionError):
        raise UserError(
            f"{source} is damaged, and it holds the cluster's keys. Restore it from a backup. "
            "To delete the cluster without it, move it away first"
        ) from None
    if record.version == 1:
        record.kubernetes_version = record.proxy_version = record.first_version
    return record


def encode(record: ClusterRecord) -> str:
    newest = msgspec.structs.replace(record, version=VERSION)
    return msgspec.json.format(msgspec.json.encode(newest, order="deterministic")).decode() + "\n"
