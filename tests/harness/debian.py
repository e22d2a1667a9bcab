"""Programs from Debian's or Ubuntu's packages. They are only unpacked, which needs no root and starts no server."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from moorage.sandbox import cache


def unpacked(package):
    """Unpacks a package into the cache, and returns the folder that stands for `/`."""
    if not shutil.which("apt-get"):
        pytest.skip(f"{package} is taken from Debian's or Ubuntu's packages")
    folder = cache.root() / f"debian-{package}"
    with cache.locked(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _fetch(package, Path(scratch)).rename(folder)
    return folder


def _fetch(package, scratch):
    def run(*command):
        subprocess.run(command, cwd=scratch, check=True, timeout=300)

    # With package lists of its own, apt leaves the system as it is.
    (scratch / "lists/partial").mkdir(parents=True)
    apt = ("apt-get", "-qq", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}/apt")
    run(*apt, "update")
    run(*apt, "download", package)
    run("dpkg-deb", "--extract", next(scratch.glob("*.deb")), "root")
    return scratch / "root"
