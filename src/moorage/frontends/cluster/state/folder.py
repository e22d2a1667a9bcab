"""A cluster's state folder: the cluster file, the record with its keys, and the ledger."""

import contextlib
import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from moorage.frontends.cluster.settings.spec import API_PORT
from moorage.frontends.cluster.state import tokens
from moorage.frontends.cluster.state.pki import Keys
from moorage.support.config.files import Files
from moorage.support.errors import UserError

VERSION = 1
CLUSTER_FILE, RECORD, LEDGER = "cluster.yaml", "record.json", "ledger.json"
KUBECONFIG = "session.kubeconfig"  # there only while a command talks to the cluster


class ClusterRecord(Struct, kw_only=True):
    """The cluster's identity and keys, and what must be remembered of its life. It is a stored format."""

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
    settings_tags: set[str] = set()  # of the settings that this folder has last applied; see `copies`
    built: bool = False  # every server of the first creation has run
    deleting: bool = False

    @classmethod
    def new(cls, fixed: dict[str, str], now: float) -> "ClusterRecord":
        """Returns the record of a new cluster, with new keys and secrets."""
        return cls(
            uid=secrets.token_hex(16),
            keys=Keys.new(now),
            fixed=fixed,
            credential_secret=secrets.token_urlsafe(48),
            first_token=tokens.new(),
        )

    def api_url(self, *, internal: bool = False) -> str:
        """Returns the API's URL. Call it only once the load balancer has given the record its `addresses`."""
        return f"https://{self.addresses[0 if internal else -1]}:{API_PORT}"

    def __repr__(self) -> str:
        return f"<Record {self.uid}>"


class _Versioned(Struct):
    version: int


def root(given: str | None) -> Path:
    """Returns the folder that has a folder for each cluster: the given one, or else the default."""
    given = given or os.environ.get("MOORAGE_STATE")
    if not given:
        base = os.environ.get("XDG_STATE_HOME", "")
        return (Path(base) if base.startswith("/") else Path.home() / ".local/state") / "moorage/clusters"
    if re.match(r"[a-z][a-z0-9+]*://", path := given.removeprefix("file://")):
        raise UserError("--state must be a local folder; there is no remote state")
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for an unknown user)


class StateFolder:
    """One cluster's folder, and the engine's `LedgerStore` for it. Readers need no lock: files are replaced whole."""

    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self.path = root / name
        self.cluster_file = self.path / CLUSTER_FILE

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other commands out, and makes the folder if need be.

        The kernel drops the lock however the process ends.
        """
        with _explained(f"use the state folder {self.path}"):
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.path.mkdir(0o700, exist_ok=True)
            folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with _explained(f"lock the state folder {self.path}"):
                self._take(folder)
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    self.path.rmdir()  # if it holds nothing
        finally:
            os.close(folder)

    def _take(self, folder: int) -> None:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the folder.
            taken = os.path.samestat(os.fstat(folder), self.path.stat())
        except (BlockingIOError, FileNotFoundError):
            taken = False
        if not taken:
            raise UserError(f"another command is at work on {self.name}; run this one when it has ended")
        # Editors and restores from a backup bring their own permissions.
        self.path.chmod(0o700)
        for path in (self.path / name for name in (CLUSTER_FILE, RECORD, LEDGER)):
            if path.exists() and not path.is_symlink():
                path.chmod(0o600)

    def read(self, name: str) -> str | None:
        """Returns the text of one of its files, or None if there is none."""
        path = self.path / name
        with _explained(f"read {path}"):
            return Files().text(path, "the file") if path.exists() else None

    def write(self, name: str, text: str) -> None:
        """Replaces one of its files. Whoever reads that, also after a crash, gets the old text or the new."""
        path = (self.path / name).resolve()  # a cluster file may be a link into a repository
        unfinished = path.with_name(f".{path.name}.new")
        with _explained(f"write {path}"):
            unfinished.unlink(missing_ok=True)
            with os.fdopen(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def record(self) -> ClusterRecord | None:
        """Returns the record, or None until a command has been given --yes."""
        if (text := self.read(RECORD)) is None:
            return None
        try:
            if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
                raise UserError(
                    f"{self.path / RECORD} has format {version}, and this release reads up to {VERSION}; "
                    "run the release of Moorage that wrote it, or a later one"
                )
            return msgspec.json.decode(text, type=ClusterRecord)
        except (msgspec.MsgspecError, RecursionError):
            raise UserError(
                f"{self.path / RECORD} is damaged, and it holds the cluster's keys. Restore it from a backup. "
                "To delete the cluster without it, move it away first"
            ) from None

    def save_record(self, record: ClusterRecord) -> None:
        """Stores the record, if it has changed."""
        text = msgspec.json.format(msgspec.json.encode(record, order="deterministic")).decode() + "\n"
        if text != self.read(RECORD):
            self.write(RECORD, text)

    def load(self) -> str | None:
        """Returns the ledger's text."""
        return self.read(LEDGER)

    async def save(self, text: str) -> None:
        """Stores the ledger's text."""
        self.write(LEDGER, text)

    def remove(self) -> None:
        """Deletes our own files. The record goes last, so that a half-removed folder still says "deleting"."""
        with _explained(f"empty {self.path}"):
            for name in (KUBECONFIG, LEDGER, CLUSTER_FILE, RECORD):
                (self.path / f".{name}.new").unlink(missing_ok=True)
                (self.path / name).unlink(missing_ok=True)


@contextlib.contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot {action}: {error.strerror}") from None
