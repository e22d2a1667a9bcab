"""Installs the pinned OpenStack services and programs into the cache."""

import shutil
import sys
import tomllib
from collections.abc import Collection
from pathlib import Path

from moorage.sandbox import cache, installers
from moorage.sandbox.cache import PINS, Progress, digest, locked, quiet
from moorage.sandbox.layout import EXTRAS
from moorage.support.errors import UserError


def openstack(extras: Collection[str], progress: Progress = quiet) -> Path:
    """Returns the virtual environment that holds the services."""
    parts = {"openstack": "Keystone, Neutron, Octavia and Barbican", **EXTRAS}
    pins = [(PINS / f"{part}.txt").read_text() for part in parts]
    python = Path(sys.executable).resolve()
    venv = cache.root() / f"openstack-{digest(*pins, str(python))}"
    purpose = "install the OpenStack services"
    with locked(venv.with_suffix(".lock")):
        for part in (each for each in parts if each in ("openstack", *extras)):
            done = venv / f".{part}-installed"
            if done.exists():
                continue
            installers.fetch(progress)
            progress(f"Installing {parts[part]} into {venv}")
            if part == "openstack":
                shutil.rmtree(venv, ignore_errors=True)
                installers.uv(purpose, "venv", "--python", python, venv)
            installers.uv(
                purpose,
                "pip",
                "install",
                "--python",
                venv,
                "--no-deps",
                "--requirement",
                PINS / f"{part}.txt",
            )
            done.touch()
    return venv


def program(name: str, progress: Progress = quiet, *, from_set: str = "") -> Path:
    """Returns the path of a program of pins/programs.toml, such as kubectl or helm, from the first set with it."""
    sets = tomllib.loads((PINS / "programs.toml").read_text())
    title = from_set or next((title for title in sets if name in sets[title]["programs"]), None)
    if title is None:
        raise UserError(f"the sandbox has no program called {name!r}")
    packages = sets[title]["packages"]
    prefix = cache.root() / f"{title}-{digest(*packages)}"
    with locked(prefix.with_suffix(".lock")):
        done = prefix / ".installed"
        if not done.exists():
            installers.fetch(progress)
            progress(f"Installing {', '.join(sets[title]['programs'])} into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            installers.conda(f"install {prefix.name} from conda-forge", prefix, packages)
            done.touch()
    return prefix / "bin" / name
