"""Moorage's own image, built from the real Dockerfile by `make image`."""

import os
import shlex
import ssl
import tempfile
from pathlib import Path

from moorage.frontends.cluster.settings.downloads import PYTHON_IMAGE
from moorage.sandbox import cache, debian
from moorage.sandbox.inside import namespaces
from moorage.sandbox.mirror import images
from tests import ROOT
from tests.harness.machines import publishing


def build(folder, target="image"):
    """Builds the image on the mirror's stand-in for Python's, and returns its OCI archive in `folder`.

    The wheels come from where the host's pip takes them. The `target` release puts all the rest beside it.
    """
    archive = folder / "moorage.tar"
    with tempfile.TemporaryDirectory(dir=folder) as work, namespaces.entered(publishing.FIRST_NETWORK):
        base = Path(work, "base.tar")
        publishing.Store(images.registry(cache.quiet)).write_archive(PYTHON_IMAGE, base)
        # buildah's own images stay in the folder, on any file system.
        flags = [
            f"--root={work}/storage",
            f"--runroot={work}/run",
            "--storage-driver=vfs",
            "--isolation=chroot",
        ]
        if authorities := ssl.get_default_verify_paths().cafile:
            flags.append(f"--volume={authorities}:/etc/ssl/certs/ca-certificates.crt:ro")
        if index := os.environ.get("PIP_INDEX_URL"):
            flags.append(f"--build-arg=PIP_INDEX_URL={index}")
        variables = [f"BASE=oci-archive:{base}", f"DIST={folder}", f"BUILDAH_FLAGS={shlex.join(flags)}"]
        debian.run("make", "--directory", ROOT, target, *variables, f"TMPDIR={work}")
    return archive
