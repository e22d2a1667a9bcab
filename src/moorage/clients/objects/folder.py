"""A local folder as an object store, private to its user."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from moorage.support.errors import UserError


class FolderStore:
    """Files below `root`. Its writers have to keep out of each other's way."""

    def __init__(self, root: Path) -> None:
        self._root = root

    async def names(self, folder: str) -> list[str]:
        with explained(f"read {self._root / folder}"):
            return sorted(path.name for path in (self._root / folder).glob("[!.]*"))

    async def read(self, name: str) -> bytes | None:
        with explained(f"read {self._root / name}"):
            return (self._root / name).read_bytes() if (self._root / name).exists() else None

    async def create(self, name: str, data: bytes) -> bool:
        if (self._root / name).exists():
            return False
        with replacing(self._root / name) as file:
            file.write(data)
        return True

    async def upload(self, name: str, path: Path) -> None:
        with replacing(self._root / name) as file, path.open("rb") as source:
            shutil.copyfileobj(source, file)

    async def download(self, name: str, file: BinaryIO) -> None:
        with explained(f"read {self._root / name}"), (self._root / name).open("rb") as source:
            shutil.copyfileobj(source, file)

    async def delete(self, name: str) -> None:
        with explained(f"delete {self._root / name}"):
            (self._root / name).unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that then takes the path's place. A reader, also after a crash, gets the old or the new."""
    unfinished = path.with_name(f".{path.name}.new")
    with explained(f"write {path}"):
        path.parent.mkdir(0o700, exist_ok=True)
        unfinished.unlink(missing_ok=True)
        with os.fdopen(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextlib.contextmanager
def explained(action: str) -> Iterator[None]:
    """Turns the operating system's error into one that says what could not be done."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot {action}: {error.strerror}") from None
