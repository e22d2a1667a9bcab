"""An apt archive with only what a machine needs to become a Node, so that `apt-get update` costs next to nothing."""

import hashlib
import shutil
import tempfile
from email.utils import formatdate
from pathlib import Path

from moorage.sandbox import cache, debian, guest
from moorage.sandbox.cache import Progress

# The sources of Debian's cloud image name all of these, and their source packages too.
_POCKETS = ("", "-updates", "-security", "-backports")
_LARGE = 1_000_000


def archive(progress: Progress) -> Path:
    """Returns the cached folder that holds `dists` and `pool`."""
    packages, key = guest.packages(progress), guest.signing_key(progress)
    inputs = [Path(__file__).read_text(), str(packages.stat().st_mtime_ns)]  # each new disk has a new key
    return cache.cached("mirror-apt", inputs, lambda folder: _build(folder, packages, key), progress)


def _build(folder: Path, packages: Path, key: Path) -> None:
    (folder / "pool").mkdir()
    entries = [_add(package, folder) for package in sorted(packages.glob("*.deb"))]
    release, _ = debian.pinned("node")
    for pocket in _POCKETS:
        _write_suite(folder / "dists" / f"{release}{pocket}", "" if pocket else "\n".join(entries), key)


def _add(package: Path, folder: Path) -> str:
    """Puts a package into the pool, and returns its entry in the index."""
    name = f"pool/{package.name.partition('_')[0]}.deb"
    if package.stat().st_size < _LARGE:
        shutil.copy(package, folder / name)
    else:
        # Every boot unpacks it, and Debian's xz takes seconds.
        with tempfile.TemporaryDirectory(dir=folder) as work:
            debian.run("dpkg-deb", "--raw-extract", package, f"{work}/tree")
            debian.run("dpkg-deb", "-Zzstd", "-z3", "--build", f"{work}/tree", folder / name)
    data = (folder / name).read_bytes()
    fields = debian.run("dpkg-deb", "--field", package)
    return f"{fields}Filename: {name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"


def _write_suite(suite: Path, entries: str, key: Path) -> None:
    lines = [
        f"Suite: {suite.name}",
        f"Codename: {suite.name}",
        f"Date: {formatdate(0, usegmt=True)}",
        "Architectures: amd64",
        "Components: main",
        "SHA256:",
    ]
    for name, data in {"main/binary-amd64/Packages": entries.encode(), "main/source/Sources": b""}.items():
        (suite / name).parent.mkdir(parents=True)
        (suite / name).write_bytes(data)
        lines.append(f" {hashlib.sha256(data).hexdigest()} {len(data)} {name}")
    (suite / "Release").write_text("\n".join(lines) + "\n")
    sign = ("--batch", "--digest-algo=SHA256", "--output", suite / "InRelease", "--clearsign")
    debian.run("gpg", "--homedir", key, *sign, suite / "Release")
