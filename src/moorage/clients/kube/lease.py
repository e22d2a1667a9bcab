"""Leader election on a Lease, by client-go's rules, so that OCCM and Moorage exclude each other."""

import asyncio
import logging
import math
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import Struct, structs

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError, LeaseLost
from moorage.clients.kube.objects import LEASES, Lease, LeaseSpec
from moorage.support.clock import Clock

log = logging.getLogger(__name__)


class LeaseSettings(Struct, frozen=True):
    """Which Lease to hold, and its times in seconds."""

    namespace: str
    name: str
    duration: float = 15.0  # others wait this long after the last renewal that they saw
    renew_deadline: float = 10.0  # we write for this long after sending our last successful renewal
    retry_period: float = 2.0


class Election:
    """Acquires, renews and releases the Lease for one replica.

    It uses get, create and update alone. Clocks may disagree, so no time in the Lease is ever read. Give it an `Api`
    of its own: a renewal must not queue behind other requests.
    """

    def __init__(self, api: Api, clock: Clock, settings: LeaseSettings, identity: str) -> None:
        self._api = api
        self._clock = clock
        self._settings = settings
        self._identity = identity
        self._key = f"{settings.namespace}/{settings.name}"
        self._seen = LeaseSpec()
        self._seen_at = -math.inf
        self._last_written: Lease | None = None  # as we last wrote it
        self._deadline = -math.inf
        self.annotations: dict[str, str] = {}  # each renewal puts them on the Lease

    def check(self) -> None:
        """Raises `LeaseLost` unless we still lead.

        Call it just before each write, since the process may have been frozen.
        """
        if self._clock.monotonic() >= self._deadline:
            raise LeaseLost(f"lost the Lease {self._key}; stopping, since another replica may be leading")

    async def acquire(self, standing_by: Callable[[], None] = lambda: None) -> None:
        """Returns once we lead. `standing_by` is called on seeing that another does."""
        announced = ""
        while not await self._attempt(self._settings.renew_deadline):
            if (holder := self._seen.holder_identity) != announced:
                announced = holder
                log.info("standing by", extra={"lease": self._key, "holder": holder})
                standing_by()
            await asyncio.sleep(self._settings.retry_period * (1 + self._clock.jitter() / 5))
        log.info("leading", extra={"lease": self._key, "holder": self._identity})

    async def hold(self) -> None:
        """Renews until it is cancelled, or raises `LeaseLost`."""
        while True:
            await asyncio.sleep(min(self._settings.retry_period, self._seconds_left()))
            self.check()
            # One hung connection must not use up all the time that is left.
            await self._attempt(min(self._settings.renew_deadline / 2, self._seconds_left()))

    async def release(self) -> None:
        """Gives the Lease up, so that a standby starts at once. Call it only when nothing can write any more."""
        leading, self._deadline = self._seconds_left() > 0, -math.inf
        if not leading:
            return
        try:
            async with asyncio.timeout(self._settings.renew_deadline / 2):
                lease = await self._api.get(LEASES, self._settings.namespace, self._settings.name)
                if lease.spec.holder_identity == self._identity:
                    vacant = structs.replace(lease.spec, holder_identity="", lease_duration_seconds=1)
                    await self._api.replace(LEASES, structs.replace(lease, spec=vacant))
        except (KubeError, TimeoutError) as error:
            log.warning(
                "the Lease is left to expire: %s", str(error) or "no reply", extra={"lease": self._key}
            )

    def _seconds_left(self) -> float:
        return max(0.0, self._deadline - self._clock.monotonic())

    async def _attempt(self, seconds: float) -> bool:
        """Tries once to take or renew the Lease, and returns whether it is ours."""
        started = self._clock.monotonic()
        last_written, self._last_written = self._last_written, None  # after any failure, read before writing
        try:
            async with asyncio.timeout(seconds):
                self._last_written = (
                    await self._write(last_written) if last_written else await self._read_and_claim()
                )
        except TimeoutError:
            log.warning("no reply from Kubernetes within %.0f s", seconds, extra={"lease": self._key})
        except KubeError as error:
            if error.meaning not in (Failure.CONFLICT, Failure.EXISTS):
                log.warning("%s", error, extra={"lease": self._key})
        if self._last_written:
            self._seen, self._seen_at = self._last_written.spec, started
            self._deadline = started + self._settings.renew_deadline
        return self._last_written is not None

    async def _read_and_claim(self) -> Lease | None:
        lease: Lease | None
        try:
            lease = await self._api.get(LEASES, self._settings.namespace, self._settings.name)
        except KubeError as error:
            if error.meaning is not Failure.NOT_FOUND:
                raise
            lease = None
        now = self._clock.monotonic()
        # Deleting the Lease does not stop its holder, so what we last saw of it still counts.
        if lease and lease.spec != self._seen:
            self._seen, self._seen_at = lease.spec, now
        taken = self._seen.holder_identity not in ("", self._identity)
        if taken:
            self._deadline = -math.inf
            if now < self._seen_at + self._seen.lease_duration_seconds:
                return None
        if lease:
            return await self._write(lease)
        body = {
            "metadata": {"name": self._settings.name},
            "spec": self._claim(LeaseSpec(lease_transitions=-1)),
        }
        return await self._api.create(LEASES, self._settings.namespace, body)

    async def _write(self, lease: Lease) -> Lease:
        """Writes our claim. It carries the version that was read, so of two racing writers one gets a conflict."""
        metadata = structs.replace(lease.metadata, annotations=lease.metadata.annotations | self.annotations)
        return await self._api.replace(LEASES, Lease(metadata, self._claim(lease.spec)))

    def _claim(self, old: LeaseSpec) -> LeaseSpec:
        now = datetime.fromtimestamp(self._clock.now(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        ours = old.holder_identity == self._identity
        return LeaseSpec(
            holder_identity=self._identity,
            lease_duration_seconds=math.ceil(self._settings.duration),
            acquire_time=old.acquire_time if ours else now,
            renew_time=now,
            lease_transitions=old.lease_transitions + (not ours),
        )
