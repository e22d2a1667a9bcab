"""Runs uv, pip and rattler, which are fetched into the cache when they are first needed.

They are no dependencies of Moorage: they weigh twice as much as all the rest, and a controller that holds cloud
credentials should have no way to install software.
"""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from moorage.sandbox import cache
from moorage.support.config import yamltext
from moorage.support.config.files import Files
from moorage.support.errors import UserError

PINS = cache.PINS / "installers.txt"
_CONDA_FORGE = "conda-forge"


def fetch(progress: cache.Progress = cache.quiet) -> Path:
    """Returns the folder that holds the installers, and fills it if it is not there yet."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            command = [*_users_pip_install(Path(scratch)), "--quiet", "--no-deps"]
            _run("install uv, pip and py-rattler", [*command, "--target", folder, "--requirement", PINS])

    return cache.cached("installers", [PINS.read_text()], build, progress)


def uv(purpose: str, *arguments: str | Path) -> None:
    """Runs uv. It reads none of pip's settings, so it is told of pip's index unless a variable gives it one."""
    own_index = os.environ.keys() & {"UV_DEFAULT_INDEX", "UV_INDEX_URL"}
    index = "" if own_index else pip_index()
    _run(
        purpose, [fetch() / "bin/uv", "--quiet", *arguments], **({"UV_DEFAULT_INDEX": index} if index else {})
    )


def pip(purpose: str, *arguments: str | Path) -> str:
    """Runs the pinned pip, and returns its output."""
    return _run(purpose, [sys.executable, "-m", "pip", *arguments], PYTHONPATH=str(fetch()))


def conda(purpose: str, prefix: Path, packages: Sequence[str]) -> None:
    """Installs packages of conda-forge into `prefix`."""
    script = Path(__file__).with_name("conda_install.py")
    _run(purpose, [sys.executable, "-P", script, conda_channel(), prefix, *packages], PYTHONPATH=str(fetch()))


def pip_index() -> str:
    """Returns the URL of the index that the user has set for pip, or nothing if there is none."""
    lines = pip("read pip's settings", "config", "list").splitlines()
    settings = dict(line.split("=", 1) for line in lines if "=" in line)
    names = (f"{section}.index-url" for section in (":env:", "install", "global"))
    return next((str(ast.literal_eval(settings[name])) for name in names if name in settings), "")


def conda_channel() -> str:
    """Returns the URL of the user's mirror of conda-forge, from conda's settings, or else the channel's name."""
    path = Path(os.environ.get("CONDARC") or Path.home() / ".condarc")
    settings = yamltext.parse(Files().text(path, "conda's settings"), str(path)) if path.is_file() else None
    match settings, os.environ.get("CONDA_CHANNEL_ALIAS"):
        case (
            ({"custom_channels": {"conda-forge": str(base)}}, _)
            | (_, str(base))
            | ({"channel_alias": str(base)}, _)
        ):
            return f"{base.rstrip('/')}/{_CONDA_FORGE}" if base else _CONDA_FORGE
    return _CONDA_FORGE


def _users_pip_install(scratch: Path) -> list[str | Path]:
    """Returns a `pip install` command that works here. An environment that uv made has no pip."""
    python: str | Path = sys.executable
    if not importlib.util.find_spec("pip"):
        if users_uv := shutil.which("uv"):
            return [users_uv, "pip", "install", "--python", python]
        _run("find pip or uv, or make an environment that has pip", [python, "-m", "venv", scratch])
        python = scratch / "bin/python"
    return [python, "-m", "pip", "install", "--no-user", "--no-compile"]


def _run(purpose: str, command: Sequence[str | Path], **variables: str) -> str:
    # Away from the caller's folder, whose pyproject.toml might override the pins.
    result = subprocess.run(
        command, cwd="/", env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode:
        raise UserError(f"cannot {purpose}:\n{(result.stderr or result.stdout).strip()}")
    return result.stdout
