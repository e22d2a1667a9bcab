"""Makes directory trees from Debian's packages, with mmdebstrap. It needs root.

A package is a name, or a name and its upstream version such as `containerd=1.6.20*`. Debian drops a revision
from its archive once another supersedes it, so a full version would soon be impossible to install.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from moorage.errors import UserError
from moorage.sandbox import install
from moorage.sandbox.install import Progress

UNUSED = ("usr/share/doc", "usr/share/info", "usr/share/lintian", "usr/share/locale", "usr/share/man")

# What mmdebstrap mounts and starts is in namespaces of its own, which end when the caller does.
_CONFINED = ("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", "--mount-proc")


def extracted(name: str, release: str, packages: Sequence[str], progress: Progress = install.quiet) -> Path:
    """Returns a cached tree with the files of `packages` and of their dependencies. No package's script has run."""
    return install.cached(name, [release, *packages], lambda root: extract(root, release, packages), progress)


def extract(root: Path, release: str, packages: Sequence[str]) -> None:
    """Unpacks packages into `root`, without their documentation."""
    bootstrap(root, release, packages, "--variant=extract")
    for unused in (*UNUSED, "dev", "var/cache"):
        shutil.rmtree(root / unused, ignore_errors=True)
    # Since Debian 13 these links come from base-files, on which nothing depends.
    for name in ("bin", "sbin", "lib", "lib64"):
        if (root / "usr" / name).exists() and not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")


def bootstrap(root: Path, release: str, packages: Sequence[str], *options: str) -> None:
    """Runs mmdebstrap, with its own choice of archive."""
    if os.geteuid():
        raise UserError("only root can build the sandbox's machines")
    if not shutil.which("mmdebstrap"):
        raise UserError("the sandbox's machines are built by mmdebstrap; run `apt-get install mmdebstrap`")
    included = [f"--include={package}" for package in packages]
    command = [*_CONFINED, "mmdebstrap", "--mode=root", *options, *included, release, str(root)]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, umask=0o022)
    if result.returncode:
        tail = "\n".join(result.stderr.splitlines()[-30:])
        raise UserError(f"cannot install {', '.join(packages)} from Debian {release}:\n{tail}")
