"""A cluster's state in a local folder, whose files people can read and edit."""

import contextlib
import fcntl
import os
from collections.abc import AsyncIterator
from pathlib import Path

from moorage.clients.objects.folder import FolderStore, explained, replacing
from moorage.frontends.cluster.state.base import CLUSTER_FILE, LEDGER, RECORD, Applicant, ClusterState
from moorage.frontends.shared.backups import catalog
from moorage.support.config.files import Files

_HOLDER = ".holder"  # introduces the command that has the lock


class StateFolder(ClusterState):
    """One cluster's folder. The kernel drops its lock however the process ends."""

    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self.path = root / name
        self.place = str(self.path)
        self.objects = FolderStore(self.path)

    @contextlib.asynccontextmanager
    async def locked(self, applicant: Applicant) -> AsyncIterator[None]:
        with contextlib.ExitStack() as held:

            async def attempt() -> str | None:
                with explained(f"use the state folder {self.path}"):
                    return None if self._take(held) else self.read(_HOLDER) or ""

            await applicant.acquire(self.name, attempt)
            held.callback(self._tidy)
            with explained(f"use the state folder {self.path}"):
                self._make_private()
                (self.path / _HOLDER).touch(0o600)
                (self.path / _HOLDER).write_text(applicant.introduction())
            yield

    def _take(self, held: contextlib.ExitStack) -> bool:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.path.mkdir(0o700, exist_ok=True)
        with contextlib.ExitStack() as trying, contextlib.suppress(BlockingIOError, FileNotFoundError):
            folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
            trying.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(folder), self.path.stat()):  # the last holder may have removed it
                held.push(trying.pop_all())
                return True
        return False

    def _make_private(self) -> None:
        """Editors and restores from a backup bring their own permissions."""
        self.path.chmod(0o700)
        for path in (self.path / name for name in (CLUSTER_FILE, RECORD, LEDGER)):
            if path.exists() and not path.is_symlink():
                path.chmod(0o600)

    def _tidy(self) -> None:
        """Removes the folders if they hold nothing."""
        for remove in ((self.path / _HOLDER).unlink, (self.path / catalog.FOLDER).rmdir, self.path.rmdir):
            with contextlib.suppress(OSError):
                remove()

    async def refresh(self) -> None:
        """Does nothing, since each read is from the disk."""

    def guard(self) -> None:
        """Does nothing, since the lock lasts as long as the process."""

    def read(self, name: str) -> str | None:
        path = self.path / name
        with explained(f"read {path}"):
            return Files().text(path, "the file") if path.exists() else None

    async def write(self, name: str, text: str) -> None:
        # A cluster file may be a link into a repository.
        with replacing((self.path / name).resolve()) as file:
            file.write(text.encode())

    async def _remove_files(self) -> None:
        """Deletes our own files. The record goes last, so that a half-removed folder still says "deleting"."""
        for name in (LEDGER, CLUSTER_FILE, RECORD):
            await self.objects.delete(f".{name}.new")
            await self.objects.delete(name)
