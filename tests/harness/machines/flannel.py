"""Puts Flannel itself in place of the mirror's stand-in, if MOORAGE_UPSTREAM_FLANNEL names a folder that has it.

The folder holds Flannel's own `kube-flannel.yml`, and `NAME.tar`, an OCI archive, for each image that it names.
"""

import os
import re
from pathlib import Path

from moorage.sandbox import mirror
from moorage.sandbox.layout import CLOUD_ADDRESS
from tests.harness.machines import publishing

MANIFEST = "kube-flannel.yml"


def changed_flags(sandbox):
    """Publishes it on the mirror, and returns the flags of `moorage cluster create` that differ then."""
    if not (given := os.environ.get("MOORAGE_UPSTREAM_FLANNEL")):
        return {}
    folder = Path(given)
    for name, tag in set(re.findall(r"image: [^/]+/(\S+):(\S+)", (folder / MANIFEST).read_text())):
        publishing.publish(sandbox.path, f"{name}:{tag}", folder / f"{Path(name).name}.tar")
    publishing.publish_file(sandbox.path, MANIFEST, folder / MANIFEST)
    return {"--networking-manifest": f"{mirror.url(sandbox.path, CLOUD_ADDRESS)}/{MANIFEST}"}
