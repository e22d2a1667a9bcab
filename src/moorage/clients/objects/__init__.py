"""Stores of named objects: Swift, S3 and a local folder. Every failure is a `UserError` or a `CloudError`."""

from pathlib import Path
from typing import BinaryIO, Protocol


class ObjectStore(Protocol):
    """The objects below one prefix. Names are relative to it, and may hold slashes."""

    async def names(self, folder: str) -> list[str]:
        """Returns what is directly in `folder`, objects and folders alike, sorted. It may lag behind the writes."""

    async def read(self, name: str) -> bytes | None:
        """Returns the newest content of a small object, or None if there is none."""

    async def create(self, name: str, data: bytes) -> bool:
        """Stores a small object unless it exists. After a lost reply, it may be its own that it finds."""

    async def upload(self, name: str, path: Path) -> None:
        """Stores a file of any size. No reader ever sees a part of it."""

    async def download(self, name: str, file: BinaryIO) -> None: ...

    async def delete(self, name: str) -> None:
        """Deletes an object. It succeeds if the object has gone already."""
