"""The user's cache folder, in which software is installed once for all sandboxes."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

PINS = Path(__file__).with_name("pins")

Progress = Callable[[str], None]


def quiet(message: str) -> None:
    """Shows nothing; the default for a `Progress`."""


def root() -> Path:
    """Returns the path of the cache folder, which may not exist yet."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if base.startswith("/") else Path.home() / ".cache") / "moorage"


def digest(*parts: str) -> str:
    """Returns a short hash, to name a folder that is only valid for these inputs."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock on `path` against other processes and other threads."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, inputs: Sequence[str], build: Callable[[Path], None], progress: Progress) -> Path:
    """Returns the folder that `build` filled for these inputs, and calls it if there is none yet.

    The folder gets its name only once it is complete, so a build that was killed is begun again.
    """
    folder = root() / f"{name}-{digest(*inputs)}"
    with locked(folder.with_suffix(".lock")):
        if not folder.exists():
            progress(f"Building {folder}")
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder
