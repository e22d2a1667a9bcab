"""Adds images and files to the mirror of one sandbox, and moves images in and out of OCI archives."""

import io
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from moorage.sandbox import cache
from moorage.sandbox.inside import namespaces
from moorage.sandbox.mirror import images, oci, releases
from moorage.sandbox.mirror.oci import MANIFEST, blob_path, tag_path
from moorage.sandbox.mirror.running import PUBLISHED
from moorage.support.errors import UserError

# Opened before any test enters the sandbox's network, which has no way to the package indexes.
FIRST_NETWORK = namespaces.network_of(os.getpid())


class Store(oci.Store):
    def add_archive(self, reference: str, path: Path) -> None:
        """Stores the first image of an OCI archive."""
        try:
            with tarfile.open(path) as archive:
                members = {each.name.removeprefix("./"): each for each in archive if each.isfile()}
                files = {name: file for name in members if (file := archive.extractfile(members[name]))}
                digest = json.load(files["index.json"])["manifests"][0]["digest"]
                stored = [
                    self._add_blob(files[name])["digest"] for name in files if name.startswith("blobs/")
                ]
        except (OSError, tarfile.TarError, LookupError, ValueError) as error:
            raise UserError(f"{path} is not an OCI archive: {error}") from error
        if digest not in stored:
            raise UserError(f"{path} lacks its manifest, {digest}")
        self._tag(reference, digest)

    def write_archive(self, reference: str, path: Path) -> None:
        """Writes one image as an OCI archive."""
        digest = (self.path / tag_path(reference)).read_text()
        data = (self.path / blob_path(digest)).read_bytes()
        manifest = json.loads(data)
        entry: dict[str, Any] = {"mediaType": MANIFEST, "digest": digest, "size": len(data)}
        documents = {
            "oci-layout": {"imageLayoutVersion": "1.0.0"},
            "index.json": {"schemaVersion": 2, "manifests": [entry]},
        }
        with tarfile.open(path, "w") as archive:
            for name, document in documents.items():
                member, data = tarfile.TarInfo(name), json.dumps(document).encode()
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
            for part in (entry, manifest["config"], *manifest["layers"]):
                archive.add(self.path / blob_path(part["digest"]), blob_path(part["digest"]))


def publish(folder_path: Path, name_and_tag: str, oci_archive: Path) -> None:
    """Adds an image to this sandbox's mirror only. A Pod may name it with any registry's host, or with none."""
    Store(_published(folder_path) / "registry").add_archive(name_and_tag, oci_archive)


def publish_program(folder_path: Path, name_and_tag: str, program: Path) -> None:
    """Adds an image that holds only this static program, as /manager."""
    store = Store(_published(folder_path) / "registry")
    with tempfile.TemporaryDirectory() as tree:
        shutil.copy(program, Path(tree, "manager"))
        Path(tree, "tmp").mkdir()
        Path(tree, "tmp").chmod(0o1777)
        store.add_image(
            name_and_tag, [store.add_layer(Path(tree))], {"Entrypoint": ["/manager"], "User": "65532"}
        )


def publish_previous_kubernetes(folder_path: Path, pinned_set: str = "previous-kubernetes") -> str:
    """Adds the programs and images of a release before the mirror's own, and returns its version."""
    with namespaces.entered(FIRST_NETWORK):
        parts = {"registry": images.registry, "releases": releases.files}
        built = {name: build(cache.quiet, pinned_set) for name, build in parts.items()}
    for name, folder in built.items():
        shutil.copytree(folder, _published(folder_path) / name, dirs_exist_ok=True)
    (version,) = (built["releases"] / releases.KUBERNETES).iterdir()
    return version.name


def publish_file(folder_path: Path, name: str, file: Path) -> None:
    """Adds a file to this sandbox's mirror only, at the path `name` below its `url`."""
    published = _published(folder_path)
    path = (published / name).resolve()
    if published not in path.parents:
        raise UserError(f"{name!r} is not a path below the mirror's URL")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    shutil.copyfile(file, partial)
    partial.replace(path)


def _published(folder_path: Path) -> Path:
    if not (folder_path / PUBLISHED).is_dir():
        raise UserError(f"the sandbox in {folder_path} has no mirror; start it with --machines")
    return (folder_path / PUBLISHED).resolve()
