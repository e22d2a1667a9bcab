"""Moorage's own image, built from the real Dockerfile by `make image`."""

import functools
import os
import shlex
import ssl
import tempfile
from pathlib import Path

from moorage.cluster.downloads import PYTHON_IMAGE
from moorage.sandbox import debian, install
from moorage.sandbox.inside import namespaces
from moorage.sandbox.mirror import images, oci

ROOT = Path(__file__).parents[2]

# Opened before any test enters the sandbox's network, whose mirror has only the cloud controller's wheels.
_FIRST_NETWORK = namespaces.network_of(os.getpid())


@functools.cache
def build(folder: Path, index: str | None = None) -> Path:
    """Builds the image on the mirror's stand-in for Python's, and returns its OCI archive in `folder`.

    The wheels come from `index`, or else from where the host's pip takes them. Tests that name the same folder,
    such as `tmp_path_factory.getbasetemp()`, share one build.
    """
    archive = folder / "moorage.tar"
    with tempfile.TemporaryDirectory(dir=folder) as work, namespaces.entered(_FIRST_NETWORK):
        base = Path(work, "base.tar")
        oci.Store(images.registry(install.quiet)).write_archive(PYTHON_IMAGE, base)
        flags = [*_storage(Path(work)), "--isolation=chroot"]
        if authorities := ssl.get_default_verify_paths().cafile:
            flags.append(f"--volume={authorities}:/etc/ssl/certs/ca-certificates.crt:ro")
        if index := index or os.environ.get("PIP_INDEX_URL"):
            flags.append(f"--build-arg=PIP_INDEX_URL={index}")
        variables = [f"BASE=oci-archive:{base}", f"ARCHIVE={archive}", f"BUILDAH_FLAGS={shlex.join(flags)}"]
        debian.run("make", "--directory", ROOT, "image", *variables, f"TMPDIR={work}")
    return archive


def run(archive: Path, script: str) -> str:
    """Runs a shell script in an image, as the image's user, and returns what it prints."""
    with tempfile.TemporaryDirectory(dir=archive.parent) as work:
        buildah = ("buildah", *_storage(Path(work)))
        container = debian.run(*buildah, "from", f"oci-archive:{archive}").strip()
        return debian.run(*buildah, "run", "--isolation=chroot", container, "/bin/sh", "-c", script)


def _storage(folder: Path) -> list[str]:
    """Returns the flags that keep buildah's images in `folder`, on any file system."""
    return [f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs"]
