"""A Python package index with the wheels that a cluster's cloud controller installs."""

import re
from importlib import resources
from pathlib import Path

from moorage.sandbox import cache, installers
from moorage.sandbox.cache import Progress

_PLATFORMS = ("manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 37)))


def index(progress: Progress) -> Path:
    """Returns the cached folder that holds `simple` and `wheels`."""
    requirements = (
        resources.files("moorage.frontends.cluster.controller")
        .joinpath("controller-requirements.txt")
        .read_text()
    )

    def build(folder: Path) -> None:
        (folder / "requirements.txt").write_text(requirements)
        _download(folder / "requirements.txt", folder / "wheels")
        write_pages(folder)

    return cache.cached("mirror-wheels", [Path(__file__).read_text(), requirements], build, progress)


def write_pages(folder: Path) -> None:
    """Writes a page in `simple` for each project that has a file in `wheels`."""
    for wheel in sorted(folder.glob("wheels/*.whl")):
        project = folder / "simple" / re.sub(r"[_.]+", "-", wheel.name.partition("-")[0]).lower()
        project.mkdir(parents=True, exist_ok=True)
        with (project / "index.html").open("a") as page:
            page.write(f'<!DOCTYPE html><a href="../../wheels/{wheel.name}">{wheel.name}</a>\n')


def _download(requirements: Path, folder: Path) -> None:
    options = ["--quiet", "--no-deps", "--require-hashes", "--only-binary=:all:", "--python-version=3.11"]
    options += [f"--platform={name}" for name in _PLATFORMS]
    options += [f"--requirement={requirements}", f"--dest={folder}"]
    installers.pip("download the cloud controller's wheels", "download", *options)
