"""A cluster's state, wherever it is kept: the cluster file, the record with its keys, the ledger and the backups."""

import abc
import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager

from msgspec import Struct

from moorage.clients.objects import ObjectStore
from moorage.clients.objects.s3_login import S3Login
from moorage.frontends.cluster.state import record
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.backups import catalog
from moorage.frontends.shared.display.terminal import duration
from moorage.support.clock import Clock, timestamp
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

CLUSTER_FILE, RECORD, LEDGER = "cluster.yaml", "record.json", "ledger.json"
MOVED = "moved"  # says where the state is now

_POLL = 2.0  # seconds


class Bucket(Struct, frozen=True):
    """Where in an object store a cluster's objects are. Without `s3`, it is a container of the cloud's Swift."""

    name: str
    prefix: str
    s3: S3Login | None = None


class Applicant(Struct, frozen=True):
    """A command that wants the lock."""

    command: str
    clock: Clock
    patience: float  # seconds
    show_wait: Callable[[str], None]

    def introduction(self) -> str:
        """Returns what the others are told while this one holds the lock."""
        user = f"{os.environ.get('USER') or os.getuid()}@{socket.gethostname()}"
        return f"`{self.command}` of {user} (process {os.getpid()}), since {timestamp(self.clock.now())}"

    async def acquire(self, name: str, attempt: Callable[[], Awaitable[str | None]]) -> None:
        """Repeats `attempt`, which takes the lock and returns None, or returns the holder's introduction."""
        deadline = self.clock.monotonic() + self.patience
        while (holder := await attempt()) is not None:
            held = f"{name} is locked by {printable(shortened(holder, 300)) or 'another command'}"
            if self.clock.monotonic() >= deadline:
                raise UserError(f"gave up after {duration(self.patience)}: {held}")
            self.show_wait(f"Waiting: {held}")
            await asyncio.sleep(_POLL)


class ClusterState(abc.ABC):
    """One cluster's state, and the engine's `LedgerStore` for it. Only its writers need the lock."""

    name: str
    place: str  # for people
    objects: ObjectStore  # has the backups
    bucket: Bucket | None = None  # how the cluster itself reaches those, if it can

    @abc.abstractmethod
    def locked(self, applicant: Applicant) -> AbstractAsyncContextManager[None]:
        """Keeps other commands out, after waiting for its turn."""

    @abc.abstractmethod
    async def refresh(self) -> None:
        """Makes `read` show what is stored now. Taking the lock does so too."""

    @abc.abstractmethod
    def guard(self) -> None:
        """Raises if the lock may have passed to another command. It is called before each write, to anything."""

    @abc.abstractmethod
    def read(self, name: str) -> str | None:
        """Returns the text of one of its files, or None if there is none."""

    @abc.abstractmethod
    async def write(self, name: str, text: str) -> None:
        """Replaces one of its files. Whoever reads that, also after a crash, gets the old text or the new."""

    @abc.abstractmethod
    async def _remove_files(self) -> None: ...

    def source(self, name: str) -> str:
        """Names one of its files."""
        return f"{self.place}/{name}"

    def require_not_moved(self) -> None:
        if target := self.read(MOVED):
            raise UserError(f"the state of {self.name} has moved; use --state {printable(target.strip())}")

    def cluster_text(self) -> str:
        """Returns the cluster file's text, or raises if there is none."""
        if (text := self.read(CLUSTER_FILE)) is None:
            raise UserError(
                f"there is no {self.source(CLUSTER_FILE)}; check the name and --state, or create the cluster"
            )
        return text

    def record(self) -> ClusterRecord | None:
        """Returns the record, or None until a command has been given --yes."""
        text = self.read(RECORD)
        return None if text is None else record.decode(text, self.source(RECORD))

    def reachable_record(self) -> ClusterRecord:
        """Returns the record of a cluster that has an API, or raises."""
        found = self.record()
        if not (found and found.addresses):
            raise UserError(
                f"{self.place} knows of no API for {self.name}; check --state, or create it with --yes"
            )
        return found

    async def save_record(self, changed: ClusterRecord) -> None:
        """Stores the record, if it has changed."""
        if (text := record.encode(changed)) != self.read(RECORD):
            await self.write(RECORD, text)

    def load(self) -> str | None:
        """Returns the ledger's text."""
        return self.read(LEDGER)

    async def save(self, text: str) -> None:
        """Stores the ledger's text."""
        await self.write(LEDGER, text)

    async def remove(self) -> None:
        """Deletes the backups, which only the record can open, and then the files."""
        for backup in await catalog.backups(self.objects):
            await self.objects.delete(backup.path)
        await self._remove_files()
