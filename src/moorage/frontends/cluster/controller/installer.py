"""The init container's program: it puts the cloud controller's code and libraries into folders on the Node.

Its arguments are the archive and those two folders. It runs in a stock Python image, and so imports only the
standard library. A folder that exists is complete, so a restart or a reboot needs no index.
"""

import compileall
import ctypes
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import urlsplit

_SYSTEM_CAS = Path("/etc/ssl/certs/ca-certificates.crt")


def install(archive: Path, code: Path, libraries: Path) -> None:
    """Fills whichever folder is missing, and then removes those of other releases from beside them."""
    scratch = code.with_name("scratch")
    shutil.rmtree(scratch, ignore_errors=True)
    if not code.exists():
        _unpack(archive, scratch / code.name)
        _publish(scratch / code.name, code)
    if not libraries.exists():
        scratch.mkdir(exist_ok=True)
        _download(code / "requirements.txt", scratch / libraries.name, scratch)
        _publish(scratch / libraries.name, libraries)
    for other in set(code.parent.iterdir()) - {code, libraries, scratch}:
        scratch.mkdir(exist_ok=True)
        other.rename(scratch / other.name)  # half of a folder must not keep its name
    shutil.rmtree(scratch, ignore_errors=True)


def _unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as packed:
        packed.extractall(folder)
    # The controller cannot write here, and would otherwise compile every module at every start.
    if not compileall.compile_dir(folder, quiet=1):
        sys.exit("moorage: the cloud controller's code does not compile with this Python")


def _download(requirements: Path, folder: Path, scratch: Path) -> None:
    options = ["--require-hashes", "--only-binary=:all:", "--no-deps", "--no-cache-dir", "--no-input"]
    options += ["--disable-pip-version-check", "--progress-bar=off", "--root-user-action=ignore"]
    if index := os.environ.get("PYTHON_INDEX"):
        options.append(f"--index-url={index}")
        if urlsplit(index).scheme == "http":  # the hashes vouch for the files
            options.append(f"--trusted-host={urlsplit(index).netloc}")
    if authority := os.environ.get("MIRROR_CA"):
        # pip takes one file in place of its own, and the index may be a public one.
        system = _SYSTEM_CAS.read_bytes() if _SYSTEM_CAS.exists() else b""
        (scratch / "ca.pem").write_bytes(system + b"\n" + authority.encode())
        options.append(f"--cert={scratch / 'ca.pem'}")
    pip = [sys.executable, "-m", "pip", "install", f"--requirement={requirements}", f"--target={folder}"]
    if subprocess.run([*pip, *options], env={**os.environ, "TMPDIR": str(scratch)}).returncode:
        sys.exit(
            "moorage: pip could not install the cloud controller's libraries; "
            "see --python-index and --mirror-ca, or use --controller-image"
        )


def _publish(unfinished: Path, folder: Path) -> None:
    """Writes the files to disk before the name, or a power cut could leave empty files under it."""
    descriptor = os.open(unfinished, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            sys.exit(f"moorage: cannot write {folder}: {os.strerror(ctypes.get_errno())}")
    finally:
        os.close(descriptor)
    unfinished.rename(folder)


if __name__ == "__main__":
    install(*map(Path, sys.argv[1:]))
