"""Builds all that the mirror serves. Each part is cached by itself, and is one folder of the mirror's URL."""

import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from moorage.sandbox import cache
from moorage.sandbox.cache import Progress
from moorage.sandbox.mirror import apt, images, releases, wheels
from moorage.support.errors import UserError

_PARTS = {
    "debian": apt.archive,
    "registry": images.registry,
    "releases": releases.files,
    "python": wheels.index,
}


def contents(progress: Progress = cache.quiet) -> Path:
    """Returns the cached folder to serve. It builds the machines' disk too, from which the apt archive follows."""
    if platform.machine() != "x86_64":
        raise UserError("the sandbox's machines need an x86-64 host")
    with ThreadPoolExecutor(len(_PARTS)) as threads:
        parts = dict(zip(_PARTS, threads.map(lambda build: build(progress), _PARTS.values()), strict=True))
    parts["debian-security"] = parts["debian"]

    def link(folder: Path) -> None:
        for name, part in parts.items():
            (folder / name).symlink_to(f"../{part.name}")

    return cache.cached("mirror", [part.name for part in parts.values()], link, progress)
