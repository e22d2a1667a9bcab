"""A backup's content: etcd's snapshot, compressed with gzip and then encrypted with age.

A snapshot has every Secret in clear and can be gigabytes long, so it passes through files that have no name.
"""

import asyncio
import contextlib
import gzip
import hashlib
import tempfile
import zlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO

import pyrage

from moorage.clients.objects import ObjectStore
from moorage.frontends.shared.backups.catalog import Backup
from moorage.support.errors import UserError

_CHUNK = 2**20
_SUM = 32  # bytes


class Damaged(UserError):
    """A snapshot is not what etcd wrote."""


async def store(objects: ObjectStore, backup: Backup, snapshot: AsyncIterator[bytes], recipient: str) -> None:
    """Stores a snapshot, once its checksum has shown that all of it has arrived. `recipient` is a public key."""
    with tempfile.TemporaryFile() as packed, tempfile.NamedTemporaryFile() as encrypted:
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1) as packing:
            async for chunk in _checked(snapshot, "etcd's snapshot has not arrived whole"):
                packing.write(chunk)
        packed.seek(0)
        pyrage.encrypt_io(packed, encrypted, [pyrage.x25519.Recipient.from_str(recipient)])
        encrypted.flush()
        await objects.upload(backup.path, Path(encrypted.name))


@contextlib.asynccontextmanager
async def opened(objects: ObjectStore, backup: Backup, key: str) -> AsyncIterator[BinaryIO]:
    """Yields the snapshot, decrypted and checked, and still compressed."""
    damaged = f"the backup {backup.name} is damaged, or is another cluster's"
    with tempfile.TemporaryFile() as packed:
        try:
            with tempfile.TemporaryFile() as encrypted:
                await objects.download(backup.path, encrypted)
                encrypted.seek(0)
                pyrage.decrypt_io(encrypted, packed, [pyrage.x25519.Identity.from_str(key)])
            packed.seek(0)
            async for _ in _checked(chunks(gzip.GzipFile(fileobj=packed, mode="rb")), damaged):
                pass
        except (pyrage.DecryptError, OSError, EOFError, zlib.error) as error:
            raise Damaged(f"{damaged} ({error})") from None
        packed.seek(0)
        yield packed


async def chunks(file: BinaryIO | gzip.GzipFile) -> AsyncIterator[bytes]:
    """Yields a file's content, and lets other tasks run meanwhile."""
    while chunk := file.read(_CHUNK):
        yield chunk
        await asyncio.sleep(0)


async def _checked(snapshot: AsyncIterator[bytes], problem: str) -> AsyncIterator[bytes]:
    """Passes a snapshot on, and raises `problem` at its end unless that is the SHA-256 sum of the rest."""
    digest, tail = hashlib.sha256(), b""
    async for chunk in snapshot:
        pending = tail + chunk
        digest.update(pending[:-_SUM])
        tail = pending[-_SUM:]
        yield chunk
    if digest.digest() != tail:
        raise Damaged(f"{problem} (its checksum is wrong)")
