"""Installs pinned software into the user's cache folder, once for all sandboxes."""

import asyncio
import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from moorage.support.errors import UserError

PINS = Path(__file__).with_name("pins")

Progress = Callable[[str], None]


def quiet(message: str) -> None:
    """The `Progress` that shows nothing."""


def cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if base.startswith("/") else Path.home() / ".cache") / "moorage"


def digest(*parts: str) -> str:
    """A short name for a folder that is only valid for these inputs."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Excludes other processes and other threads."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, inputs: Sequence[str], build: Callable[[Path], None], progress: Progress) -> Path:
    """Returns the folder that `build` filled for these inputs, and calls it if there is none yet.

    The folder gets its name only once it is complete, so a build that was killed is begun again.
    """
    folder = cache() / f"{name}-{digest(*inputs)}"
    with locked(folder.with_suffix(".lock")):
        if not folder.exists():
            progress(f"Building {folder}")
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder


def openstack(nova: bool, progress: Progress = quiet) -> Path:
    """Returns the virtual environment that holds the services."""
    parts = {"openstack": "Keystone, Neutron, Octavia and Barbican", "nova": "Nova, Glance and Placement"}
    pins = [(PINS / f"{part}.txt").read_text() for part in parts]
    python = Path(sys.executable).resolve()
    venv = cache() / f"openstack-{digest(*pins, str(python))}"
    with locked(venv.with_suffix(".lock")):
        for part in parts if nova else ["openstack"]:
            done = venv / f".{part}-installed"
            if done.exists():
                continue
            progress(f"Installing {parts[part]} into {venv}")
            if part == "openstack":
                shutil.rmtree(venv, ignore_errors=True)
                _uv("venv", "--python", python, venv)
            _uv("pip", "install", "--python", venv, "--no-deps", "--requirement", PINS / f"{part}.txt")
            done.touch()
    return venv


def _uv(*arguments: str | Path) -> None:
    from uv import find_uv_bin

    # Away from the caller's folder, whose pyproject.toml might override the pins.
    result = subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd="/", capture_output=True, text=True)
    if result.returncode:
        raise UserError(f"cannot install the OpenStack services:\n{result.stderr.strip()}")


def program(name: str, progress: Progress = quiet) -> Path:
    """Returns the path of a program of pins/programs.toml, such as kubectl, kubeadm, helm or tofu."""
    sets = tomllib.loads((PINS / "programs.toml").read_text())
    title = next((title for title in sets if name in sets[title]["programs"]), None)
    if title is None:
        raise UserError(f"the sandbox has no program called {name!r}")
    packages = sets[title]["packages"]
    prefix = cache() / f"{title}-{digest(*packages)}"
    with locked(prefix.with_suffix(".lock")):
        done = prefix / ".installed"
        if not done.exists():
            progress(f"Installing {', '.join(sets[title]['programs'])} into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            with ThreadPoolExecutor(1) as thread:  # the caller's thread may be running an event loop
                thread.submit(asyncio.run, _conda(packages, prefix)).result()
            done.touch()
    return prefix / "bin" / name


async def _conda(packages: list[str], prefix: Path) -> None:
    import rattler

    try:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's exceptions share no base class
        raise UserError(f"cannot install {prefix.name} from conda-forge: {error}") from error
