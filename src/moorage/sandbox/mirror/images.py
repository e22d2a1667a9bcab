"""The images of the mirror's registry, made from packages under the names that a cluster pulls."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from moorage.frontends.cluster.settings import downloads
from moorage.sandbox import cache, debian, install
from moorage.sandbox.cache import Progress
from moorage.sandbox.mirror import layers, oci, releases

BUSYBOX = "busybox:1"

_HERE = Path(__file__).parent
_INSIDE = _HERE / "inside"
_ENVIRONMENT = [f"PATH={layers.PATH}", "LANG=C.UTF-8"]


def registry(progress: Progress, kubernetes_set: str = "") -> Path:
    """Returns the cached folder of an `oci.Store`."""
    kubernetes = install.program("kubeadm", progress, from_set=kubernetes_set).parent
    coredns = install.program("coredns", progress)
    sources = [Path(__file__), _HERE / "layers.py", _HERE / "oci.py", *sorted(_INSIDE.glob("*.[ps][yh]"))]
    inputs = [*map(Path.read_text, sources), str(kubernetes), str(coredns), downloads.PYTHON_IMAGE]
    inputs += [str(debian.pinned(name)) for name in ("image-base", "image-python", "image-etcd")]

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as work:
            _build(oci.Store(folder), Path(work), kubernetes, coredns)

    return cache.cached("mirror-images", inputs, build, progress)


def _build(store: oci.Store, work: Path, kubernetes: Path, coredns: Path) -> None:
    with ThreadPoolExecutor() as threads:
        for step in [
            threads.submit(layers.base, work / "base"),
            threads.submit(layers.python, work / "python"),
            threads.submit(debian.extract, work / "etcd", *debian.pinned("image-etcd")),
        ]:
            step.result()
    layers.subtract(work / "python", work / "base")
    base, python = store.add_layer(work / "base"), store.add_layer(work / "python")

    store.add_image(BUSYBOX, [base], {"Env": _ENVIRONMENT, "Cmd": ["sh"]})
    store.add_image(downloads.PYTHON_IMAGE, [base, python], {"Env": _ENVIRONMENT, "Cmd": ["python3"]})
    agent = _layer(store, work, {"vxlan.py": _INSIDE / "vxlan.py"})
    settings = {"Env": _ENVIRONMENT, "Entrypoint": ["python3", "/vxlan.py"]}
    store.add_image("moorage/flannel-stand-in:1", [base, python, agent], settings)

    real = {"etcd": work / "etcd/usr/bin/etcd", "coredns": coredns}
    for reference in _kubeadm_images(kubernetes):
        name = reference.rpartition("/")[2].partition(":")[0]
        if name == "pause":
            store.add_image(reference, [base], {"Entrypoint": ["/bin/sleep", "inf"]})
            continue
        layer = _layer(store, work, _files(name, real.get(name, kubernetes / name)))
        store.add_image(reference, [base, layer], {"Env": _ENVIRONMENT, "Entrypoint": [name]})


def _kubeadm_images(kubernetes: Path) -> list[str]:
    version = f"--kubernetes-version={releases.kubernetes_version(kubernetes)}"
    command = [str(kubernetes / "kubeadm"), "config", "images", "list", version]
    return subprocess.check_output(command, text=True).split()


def _files(name: str, program: Path) -> dict[str, Path]:
    """Returns an image's own files, by their path in it. A wrapper takes its program's place on PATH."""
    files = {f"usr/local/bin/{name}": program}
    if (wrapper := _INSIDE / f"{name}.sh").exists():
        files = {f"usr/local/bin/{name}": wrapper, f"usr/local/libexec/{name}": program}
    if name == "etcd":
        files |= {f"usr/local/bin/{tool}": program.with_name(tool) for tool in ("etcdctl", "etcdutl")}
    return files


def _layer(store: oci.Store, work: Path, programs: Mapping[str, Path]) -> oci.Layer:
    with tempfile.TemporaryDirectory(dir=work) as tree:
        for name, program in programs.items():
            Path(tree, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(program, Path(tree, name))
        for path in Path(tree).rglob("*"):
            path.chmod(0o755)
        return store.add_layer(Path(tree))
