"""Starts errands, and ends them: at their deadline or at an interrupt, and never with an id unaccounted for."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from moorage.engine import outcomes
from moorage.engine.direct import keys
from moorage.engine.direct.absences import SecondLooks
from moorage.engine.direct.errand import Errand
from moorage.engine.direct.members import Batches
from moorage.engine.parts import Parts
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError

_LAST_LOOK = 20.0  # seconds beyond an errand's end, to learn what its create has made


class Direct:
    """One for each credential and region."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._claims: dict[str, float] = {}
        self._batches = Batches()
        self._second_looks = SecondLooks(parts.clock)
        self._deadlines: set[asyncio.Timeout] = set()
        self._stopped = False

    def errand(self) -> Errand:
        return Errand(self._parts, self._claims, self._batches, self._second_looks)

    @contextlib.asynccontextmanager
    async def running(self, errand: Errand, seconds: float) -> AsyncIterator[None]:
        """Limits the errand's time, and turns whatever the cloud does wrong into a `Halt`."""
        if self._stopped:
            raise Halt(Blocked(Reason.INTERRUPTED, "Interrupted before anything was sent."))
        deadline = asyncio.timeout(seconds)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                yield
        except TimeoutError:
            if self._stopped:
                raise Halt(
                    Blocked(Reason.INTERRUPTED, f"Interrupted while waiting for {errand.waiting}.")
                ) from None
            message = f"Still waiting after {seconds:g} s for {errand.waiting}."
            raise Halt(Blocked(Reason.TIMED_OUT, message, "Try again, or allow more time.")) from None
        except CloudError as error:
            raise Halt(outcomes.of_read(error)) from None
        finally:
            self._deadlines.discard(deadline)
            await self._wind_up(errand)

    def stop(self) -> None:
        """Ends every errand as its deadline would, and refuses new ones."""
        self._stopped = True
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(self._parts.clock.monotonic())

    async def close(self) -> None:
        await self._parts.timeline.close()
        await self._parts.cloud.close()

    async def _wind_up(self, errand: Errand) -> None:
        errand.over = True
        if errand.flight:
            await asyncio.gather(asyncio.shield(errand.flight), return_exceptions=True)
        if errand.doubt:
            step = errand.doubt.step
            with contextlib.suppress(TimeoutError, CloudError, Halt):
                async with asyncio.timeout(_LAST_LOOK):
                    if keys.natural_key(step):
                        await keys.recover(errand)
                    else:
                        errand.candidates = await keys.candidates(errand, step)
