"""The cloud controller's code and its list of dependencies, packed from this installation for a ConfigMap."""

import base64
import functools
import hashlib
import io
import tarfile
from collections.abc import Iterator, Mapping
from importlib import resources
from importlib.resources.abc import Traversable

from moorage.clients.kube.api import Json
from moorage.frontends.cluster.settings.downloads import PYTHON_IMAGE

LABEL = "moorage/controller-code"  # on the ConfigMaps of every release

_REQUIREMENTS = "requirements.txt"
# A ConfigMap holds 1 MiB, and a change to one of these must not restart the controller.
_NEVER_IMPORTED = (
    "moorage/cli/cluster_flags.py",
    "moorage/frontends/cluster",
    "moorage/frontends/clusterapi",
    "moorage/frontends/operations",
    "moorage/frontends/terraform",
    "moorage/sandbox",
    "moorage/terraform.py",
)
_COMMANDS = ("__init__.py", "controller.py")


class CodeBundle:
    """The files of one release. Its names follow from their contents, so a clone and a wheel give the same."""

    def __init__(self, package: Traversable) -> None:
        own = package / "frontends" / "cluster" / "controller"
        self._installer = (own / "installer.py").read_text("utf-8")
        requirements = (own / "controller-requirements.txt").read_bytes()
        self._files = dict(sorted(_sources(package, "moorage"))) | {_REQUIREMENTS: requirements}
        self.code = f"moorage-code-{_digest({**self._files, 'installer': self._installer.encode()})}"
        self.libraries = f"libraries-{_digest({PYTHON_IMAGE: requirements})}"

    def config_map(self) -> Json:
        """Returns the ConfigMap with the installer and the packed code."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:xz") as archive:
            for name, data in self._files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        return {
            "metadata": {"name": self.code, "labels": {LABEL: "true"}},
            "immutable": True,
            "data": {"installer.py": self._installer},
            "binaryData": {"code.tar.xz": base64.b64encode(packed.getvalue()).decode()},
        }


@functools.cache
def installed() -> CodeBundle:
    """Returns the bundle of the release that is running."""
    return CodeBundle(resources.files("moorage"))


def _sources(folder: Traversable, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if f"{path}/{entry.name}" in _NEVER_IMPORTED:
            continue
        if entry.is_dir():
            yield from _sources(entry, f"{path}/{entry.name}")
        elif entry.name.endswith(".py") and (path != "moorage/cli/commands" or entry.name in _COMMANDS):
            yield f"{path}/{entry.name}", entry.read_bytes()


def _digest(files: Mapping[str, bytes]) -> str:
    sums = (f"{hashlib.sha256(data).hexdigest()} {name}\n" for name, data in files.items())
    return hashlib.sha256("".join(sums).encode()).hexdigest()[:16]
