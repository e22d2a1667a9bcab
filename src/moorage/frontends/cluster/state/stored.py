"""A cluster's state in an object store, below `moorage/NAME/`.

`generations/NUMBER` holds the state's three files as JSON, encrypted with age. Each change makes the next, none is
overwritten, and the newest 200 are kept. Deleting the newest goes back to the one before. `lock/NUMBER` says who holds
the lock, and `backups/` has the backups.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import msgspec

from moorage.clients.objects import ObjectStore
from moorage.frontends.cluster.settings.values import require_format
from moorage.frontends.cluster.state.base import Applicant, Bucket, ClusterState
from moorage.frontends.cluster.state.key import StateKey
from moorage.frontends.cluster.state.lock import StoreLock
from moorage.frontends.cluster.state.numbered import NumberedObjects
from moorage.support.errors import UserError

VERSION = 1
_KEPT = 200  # generations; a rollout writes about ten for each server


class _Generation(msgspec.Struct):
    """A stored format."""

    version: int
    cluster: str = ""
    files: dict[str, str] = {}


class StoredState(ClusterState):
    """One cluster's objects. A writer that has lost its lock unawares finds its next generation taken."""

    def __init__(self, name: str, place: str, objects: ObjectStore, bucket: Bucket, key: StateKey) -> None:
        self.name = name
        self.place = place
        self.objects = objects
        self.bucket = bucket
        self._key = key
        self._generations = NumberedObjects(objects, "generations", _KEPT)
        self._number = 0
        self._files: dict[str, str] = {}
        self._lock: StoreLock | None = None
        self._writing = asyncio.Lock()
        self._unconfirmed: tuple[dict[str, str], bytes] | None = None

    @contextlib.asynccontextmanager
    async def locked(self, applicant: Applicant) -> AsyncIterator[None]:
        await self.refresh()  # a wrong key is refused before even the lock is written
        self._lock = StoreLock(self.objects, self.place, applicant)
        async with self._lock.held(self.name, lambda: not self._number):
            await self.refresh()
            yield

    async def refresh(self) -> None:
        number, data = await self._generations.newest()
        self._number, self._files = number, {} if data is None else self._decode(number, data)
        self._unconfirmed = None

    def guard(self) -> None:
        if self._lock:
            self._lock.check()

    def source(self, name: str) -> str:
        return f"{name} in {self.place}"

    def read(self, name: str) -> str | None:
        return self._files.get(name)

    async def write(self, name: str, text: str) -> None:
        async with self._writing:
            await self._confirm()
            files = {**self._files, name: text}
            plain = msgspec.json.encode(_Generation(VERSION, self.name, files))
            self._unconfirmed = files, self._key.encrypt(plain)
            await self._confirm()

    async def _confirm(self) -> None:
        """Stores the next generation. One whose write broke off is sent again, since it may hold the number."""
        if not self._unconfirmed:
            return
        self.guard()
        files, data = self._unconfirmed
        if not await self._generations.append(self._number + 1, data):
            raise UserError(
                f"another command has changed {self.place} meanwhile, so this one stops. "
                "Running it again carries on from here"
            )
        self._number, self._files, self._unconfirmed = self._number + 1, files, None

    async def _remove_files(self) -> None:
        self.guard()
        await self._generations.clear(self._number)
        self._number, self._files = 0, {}

    def _decode(self, number: int, data: bytes) -> dict[str, str]:
        what = f"{self.place}/{self._generations.name(number)}"
        try:
            generation = msgspec.json.decode(self._key.decrypt(data, what), type=_Generation)
        except msgspec.MsgspecError:
            raise UserError(f"{what} is no generation of a cluster's state") from None
        require_format(generation.version, VERSION, what)
        if generation.cluster != self.name:
            raise UserError(f"{what} is the state of another cluster than {self.name}")
        return generation.files
