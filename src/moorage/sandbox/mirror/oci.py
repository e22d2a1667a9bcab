"""Container images in a folder: what the mirror's registry serves, and how they get in and out."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from moorage.sandbox import install
from moorage.support.errors import UserError

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CONFIG = "application/vnd.oci.image.config.v1+json"
_LAYER = "application/vnd.oci.image.layer.v1.tar+zstd"

_WORD = r"[a-z0-9][a-z0-9._-]*"
_REFERENCE = re.compile(
    rf"(?:[^/]*[.:][^/]*/|localhost/)?(?:library/)?(?P<name>{_WORD}(?:/{_WORD})*):(?P<tag>\w[\w.-]*)"
)


@dataclass(frozen=True)
class Layer:
    descriptor: Mapping[str, Any]
    unpacked_digest: str


def blob_path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def tag_path(reference: str) -> str:
    """Returns where a tag is kept. The registry's host does not count, since the mirror stands for all."""
    match = _REFERENCE.fullmatch(reference)
    if not match:
        raise UserError(f"{reference!r} is not an image's name and tag, such as example/app:1")
    return f"tags/{match['name']}:{match['tag']}"


class Store:
    """Holds blobs as an OCI layout does, and for each tag a file with its manifest's digest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        (path / "blobs/sha256").mkdir(parents=True, exist_ok=True)

    def add_layer(self, tree: Path) -> Layer:
        """Stores a tree, as root's. containerd unpacks zstd several times faster than gzip."""
        with tempfile.TemporaryDirectory(dir=self.path) as work:
            plain = Path(work, "layer")
            with tarfile.open(plain, "w", format=tarfile.GNU_FORMAT) as archive:
                for child in sorted(tree.iterdir()):
                    archive.add(child, child.name, filter=_owned_by_root)
            subprocess.run([install.program("zstd"), "--quiet", plain], check=True)
            with plain.open("rb") as unpacked, plain.with_suffix(".zst").open("rb") as packed:
                digest = hashlib.file_digest(unpacked, "sha256").hexdigest()
                return Layer({"mediaType": _LAYER, **self._add_blob(packed)}, f"sha256:{digest}")

    def add_image(self, reference: str, layers: Sequence[Layer], settings: Mapping[str, Any]) -> None:
        """Stores an image. `settings` has the keys of OCI's `config`, such as Entrypoint and Env."""
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": settings,
            "rootfs": {"type": "layers", "diff_ids": [layer.unpacked_digest for layer in layers]},
            "history": [{"created_by": "moorage sandbox"} for _ in layers],
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": {"mediaType": _CONFIG, **self._add_json(config)},
            "layers": [layer.descriptor for layer in layers],
        }
        self._tag(reference, self._add_json(manifest)["digest"])

    def _add_json(self, document: Mapping[str, Any]) -> dict[str, Any]:
        return self._add_blob(io.BytesIO(json.dumps(document).encode()))

    def _add_blob(self, source: IO[bytes]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(dir=self.path) as work, Path(work, "blob").open("w+b") as file:
            shutil.copyfileobj(source, file)
            size = file.tell()
            file.seek(0)
            digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
            Path(file.name).replace(self.path / blob_path(digest))
        return {"digest": digest, "size": size}

    def _tag(self, reference: str, digest: str) -> None:
        """Replaces the tag in one step, since the server may be reading it."""
        path = self.path / tag_path(reference)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path) as work:
            Path(work, "tag").write_text(digest)
            Path(work, "tag").replace(path)


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
