"""The lock on a state in an object store, which expires unless its holder renews it.

Taking, renewing and releasing each create the next of a series of objects. A command that has seen the same one for
`EXPIRY` takes over. Each side measures time on its own clock, so the clocks need not agree.
"""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable

import msgspec

from moorage.clients.objects import ObjectStore
from moorage.frontends.cluster.state.base import Applicant
from moorage.frontends.cluster.state.numbered import NumberedObjects
from moorage.model.refusal import CloudError
from moorage.support.errors import UserError

EXPIRY = 60.0  # seconds
_TRUSTED = 45.0  # seconds after a renewal for which the holder goes on writing
_RENEWAL = 10.0
_KEPT = 30


class _Lease(msgspec.Struct):
    holder: str  # empty: released
    nonce: str


class StoreLock:
    """One command's hold on one cluster's state."""

    def __init__(self, objects: ObjectStore, place: str, applicant: Applicant) -> None:
        self._objects = objects
        self._place = place
        self._applicant = applicant
        self._clock = applicant.clock
        self._leases = NumberedObjects(objects, "lock", _KEPT)
        self._holder = ""
        self._number = 0  # of our newest lease, or while we wait of the holder's
        self._seen_at = 0.0
        self._pending = b""  # a lease that may have been stored without our knowing
        self._trusted_until = 0.0  # by the date, which goes on while a laptop sleeps
        self._trouble = "it was not renewed in time"

    @contextlib.asynccontextmanager
    async def held(self, name: str, is_empty: Callable[[], bool]) -> AsyncIterator[None]:
        """Holds the lock. If the state `is_empty` by the end, no object is left."""
        await self._applicant.acquire(name, self._attempt)
        renewing = asyncio.create_task(self._renew())
        try:
            await self._require_refusals()
            yield
        finally:
            renewing.cancel()
            await asyncio.wait([renewing])
            # If this fails, the lock expires.
            with contextlib.suppress(UserError, CloudError, TimeoutError):
                async with asyncio.timeout(_RENEWAL):
                    await self._release(is_empty())

    def check(self) -> None:
        """Raises unless the lock is sure to be ours."""
        if self._clock.now() >= self._trusted_until:
            raise UserError(
                f"this command has lost its lock on {self._place} ({self._trouble}), and writes nothing more. "
                "Running it again carries on from here"
            )

    async def _attempt(self) -> str | None:
        number, data = await self._leases.newest()
        if number != self._number:
            self._number, self._seen_at = number, self._clock.monotonic()
        holder = _holder_in(data)
        if holder and self._clock.monotonic() < self._seen_at + EXPIRY:
            return holder
        self._holder = self._applicant.introduction()
        return None if await self._extend() else ""

    async def _extend(self) -> bool:
        """Writes the next lease, and says whether the lock is then ours."""
        began, number = self._clock.now(), self._number + 1
        self._pending = self._pending or _lease(self._holder)
        # After a long sleep the number may be free only because it has been deleted as old.
        won = await self._leases.append(number, self._pending) and (await self._leases.newest())[0] == number
        self._pending = b""
        if won:
            self._number, self._trusted_until = number, began + _TRUSTED
        return won

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_RENEWAL)
            try:
                async with asyncio.timeout(_RENEWAL):
                    if not await self._extend():
                        self._trusted_until, self._trouble = 0, "another command has taken it"
                        return
            except (UserError, CloudError, TimeoutError) as error:
                self._trouble = f"it could not be renewed: {str(error) or 'no answer'}"

    async def _release(self, clear: bool) -> None:
        if self._pending and not await self._extend():
            return
        self.check()
        self._trusted_until = 0
        if clear:
            await self._leases.clear(self._number)
        else:
            await self._leases.append(self._number + 1, _lease(""))

    async def _require_refusals(self) -> None:
        """Creates our lease a second time, since some S3 servers ignore the condition."""
        if await self._objects.create(self._leases.name(self._number), _lease(self._holder)):
            raise UserError(
                f"the server of {self._place} overwrites objects in spite of `If-None-Match: *`, so two commands "
                "could lose each other's changes. Use a store that honours it"
            )


def _lease(holder: str) -> bytes:
    return msgspec.json.encode(_Lease(holder, secrets.token_hex(16)))


def _holder_in(data: bytes | None) -> str:
    try:
        return "" if data is None else msgspec.json.decode(data, type=_Lease).holder
    except msgspec.MsgspecError:
        return "an unknown command"
