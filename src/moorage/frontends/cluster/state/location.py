"""Where clusters' states are: what `--state` and its variables mean."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from moorage.clients.objects import ObjectStore
from moorage.clients.objects.s3_login import S3Login
from moorage.clients.objects.swift import SwiftStore
from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.cluster.settings.values import shown
from moorage.frontends.cluster.state.base import CLUSTER_FILE, MOVED, RECORD, Bucket, ClusterState
from moorage.frontends.cluster.state.folder import StateFolder
from moorage.frontends.cluster.state.key import StateKey
from moorage.frontends.cluster.state.stored import StoredState
from moorage.support.errors import UserError

_OURS = "moorage/"  # kOps may use the same bucket, and deletes all below a cluster's name
_PART = r"\w[\w.-]{0,254}"


class Access(Struct, frozen=True):
    """What opening a state may take. Only Swift needs the `cloud`, so its credentials are read on demand."""

    cloud: Callable[[], Cloud]
    say: Callable[[str], None]


class FolderLocation(Struct, frozen=True):
    """A folder with a folder for each cluster."""

    root: Path

    def __str__(self) -> str:
        return str(self.root.absolute())

    def state(self, name: str, access: Access) -> ClusterState:
        return StateFolder(self.root, name)

    async def names(self, access: Access) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob(f"*/{CLUSTER_FILE}"))

    def has(self, name: str) -> bool:
        there = [file for file in (CLUSTER_FILE, RECORD, MOVED) if (self.root / name / file).exists()]
        return bool(there) and MOVED not in there


class StoreLocation(Struct, frozen=True):
    """A bucket, or a path in one."""

    scheme: str
    bucket: str
    path: str  # empty, or with a slash at its end

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.path}".rstrip("/")

    def state(self, name: str, access: Access) -> ClusterState:
        bucket, objects = self._open(f"{name}/", access)
        return StoredState(name, f"{self}/{_OURS}{name}", objects, bucket, StateKey(os.environ, access.say))

    async def names(self, access: Access) -> list[str]:
        return await self._open("", access)[1].names("")

    def _open(self, below: str, access: Access) -> tuple[Bucket, ObjectStore]:
        prefix = self.path + _OURS + below
        if self.scheme == "swift":
            return Bucket(self.bucket, prefix), SwiftStore(access.cloud(), self.bucket, prefix)
        login = S3Login.of(os.environ)
        return Bucket(self.bucket, prefix, login), login.open(self.bucket, prefix)


Location = FolderLocation | StoreLocation


def parse(text: str, source: str) -> Location:
    """Reads a folder's path or a store's URL. `source` is the flag or the variable."""
    if not (url := re.fullmatch(r"([A-Za-z][A-Za-z0-9+]*)://(.*)", text.strip(), re.DOTALL)):
        return FolderLocation(Path(os.path.expanduser(text)))  # noqa: PTH111  (pathlib's raises for an unknown user)
    scheme, rest = url[1].lower(), url[2]
    if scheme == "file":
        return FolderLocation(Path(os.path.expanduser(rest)))  # noqa: PTH111
    if scheme not in ("swift", "s3"):
        raise UserError(
            f"{source} must be a folder, swift://CONTAINER or s3://BUCKET, and begins {scheme}://"
        )
    bucket, *path = rest.rstrip("/").split("/")
    if not all(re.fullmatch(_PART, part, re.ASCII) for part in (bucket, *path)):
        hint = "takes no login" if "@" in rest else f"is {shown(text)}"
        raise UserError(
            f"{source} must name a bucket, and perhaps a path, in letters, digits and ._-; it {hint}"
        )
    return StoreLocation(scheme, bucket, "".join(f"{part}/" for part in path))


def candidates(given: str | None) -> list[Location]:
    """Returns the location that is named, or else the default folder and then any store of kOps's variable."""
    for text, source in ((given, "--state"), (os.environ.get("MOORAGE_STATE"), "$MOORAGE_STATE")):
        if text:
            return [parse(text, source)]
    kops = os.environ.get("KOPS_STATE_STORE", "").strip()
    readable = kops.startswith(("swift://", "s3://"))  # its other stores are for other clouds
    return [_default_folder(), *([parse(kops, "$KOPS_STATE_STORE")] if readable else ())]


def of_cluster(given: str | None, name: str) -> Location:
    """Returns one cluster's location. If the default folder has it, a variable that is set for kOps does not count."""
    first, *others = candidates(given)
    return first if not others or _default_folder().has(name) else others[0]


def _default_folder() -> FolderLocation:
    base = os.environ.get("XDG_STATE_HOME", "")
    return FolderLocation(
        (Path(base) if base.startswith("/") else Path.home() / ".local/state") / "moorage/clusters"
    )
