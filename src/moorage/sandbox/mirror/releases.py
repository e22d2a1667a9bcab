"""Kubernetes' programs, the CNI plugins and the Pod network's manifest, laid out as their projects publish them."""

import hashlib
import shutil
import subprocess
import tarfile
from pathlib import Path

from moorage.frontends.cluster.settings import downloads
from moorage.frontends.cluster.settings.spec import Spec
from moorage.sandbox import cache, install
from moorage.sandbox.cache import Progress

KUBERNETES = "kubernetes"
CNI_PLUGINS = "cni-plugins"
NETWORKING_MANIFEST = "flannel-stand-in.yaml"

_MANIFEST = Path(__file__).with_name("inside") / NETWORKING_MANIFEST


def files(progress: Progress, kubernetes_set: str = "") -> Path:
    """Returns the cached folder that holds them."""
    programs = install.program("kubeadm", progress, from_set=kubernetes_set).parent
    plugins = install.program("coredns", progress).parent.parent / "lib/cni"

    def build(folder: Path) -> None:
        _add_programs(folder / KUBERNETES / kubernetes_version(programs) / "bin/linux/amd64", programs)
        _add_plugins(folder / CNI_PLUGINS / _plugins_path(), plugins)
        shutil.copy(_MANIFEST, folder)

    texts = [Path(__file__).read_text(), _MANIFEST.read_text()]
    inputs = [*texts, str(programs), str(plugins), _plugins_path()]
    return cache.cached("mirror-releases", inputs, build, progress)


def kubernetes_version(programs: Path) -> str:
    """Returns the version of the kubeadm in that folder, such as `v1.34.3`."""
    output = subprocess.check_output([programs / "kubeadm", "version", "--output=short"], text=True)
    return output.strip().partition("-")[0]


def _add_programs(folder: Path, programs: Path) -> None:
    folder.mkdir(parents=True)
    for name in ("kubeadm", "kubectl", "kubelet"):
        shutil.copy(programs / name, folder)
        _add_checksum(folder / name)


def _plugins_path() -> str:
    """Returns the release and the archive that the user data asks for, which are newer than the pinned plugins."""
    url = downloads.cni_plugins(Spec()).replace("@ARCH@", "amd64")
    return "/".join(url.split("/")[-2:])


def _add_plugins(path: Path, plugins: Path) -> None:
    path.parent.mkdir(parents=True)
    with tarfile.open(path, "w:gz", compresslevel=1, dereference=True) as archive:
        for name in ("bridge", "host-local", "loopback", "portmap"):
            archive.add(plugins / name, f"./{name}")
    _add_checksum(path)


def _add_checksum(path: Path) -> None:
    with path.open("rb") as file:
        Path(f"{path}.sha256").write_text(hashlib.file_digest(file, "sha256").hexdigest())
