"""Makes directory trees from Debian's packages, with mmdebstrap. It needs root.

A package is a name, or a name and its upstream version such as `containerd=1.6.20*`. Debian drops a revision
from its archive once another supersedes it, so a full version would soon be impossible to install.
"""

import os
import shutil
import subprocess
import tomllib
from collections.abc import Sequence
from pathlib import Path

from moorage.sandbox import cache
from moorage.sandbox.cache import Progress
from moorage.support.errors import UserError

UNUSED = ("usr/share/doc", "usr/share/info", "usr/share/lintian", "usr/share/locale", "usr/share/man")

# What a tool mounts and starts is in namespaces of its own, which end when the tool or its caller does.
_CONFINED = ("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", "--mount-proc")


def pinned(name: str) -> tuple[str, list[str]]:
    """Returns the release and the packages of a set in pins/debian.toml."""
    found = tomllib.loads((cache.PINS / "debian.toml").read_text())[name]
    return found["release"], found["packages"]


def extracted(name: str, release: str, packages: Sequence[str], progress: Progress = cache.quiet) -> Path:
    """Returns a cached tree with the files of `packages` and of their dependencies. No package's script has run."""
    return cache.cached(name, [release, *packages], lambda root: extract(root, release, packages), progress)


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
    included = [f"--include={package}" for package in packages]
    run("mmdebstrap", "--mode=root", *options, *included, release, root)


def run(tool: str, *arguments: str | Path) -> str:
    """Runs one of the host's tools so that it leaves no mount and no process, and returns its output."""
    if os.geteuid():
        raise UserError("only root can build the sandbox's machines")
    if not shutil.which(tool):
        raise UserError(f"building the sandbox's machines needs {tool}; install it from your distribution")
    command = [*_CONFINED, tool, *arguments]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, umask=0o022)
    if result.returncode:
        tail = "\n".join(result.stderr.splitlines()[-30:])
        raise UserError(f"{tool} failed to build a part of the sandbox's machines:\n{tail}")
    return result.stdout
