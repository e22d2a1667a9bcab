"""Keeps one token for all callers, and keeps logins rare: too many failed ones get a user locked out."""

import asyncio
import logging

from moorage.clients.openstack.keystone.login import Login, Token
from moorage.clients.openstack.wire import Refusal
from moorage.model.apis import CloudApi
from moorage.model.refusal import CloudError, Meaning
from moorage.support.clock import Clock

log = logging.getLogger(__name__)

_RENEW_EARLY = 120.0
_ATTEMPTS = 3


class _Backoff:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failures = 0
        self._until = 0.0

    @property
    def remaining(self) -> float:
        # Rounded, so that a caller that has slept for this long finds nothing left.
        return max(0.0, round(self._until - self._clock.monotonic(), 2))

    def fail(self, first: float, longest: float, at_least: float = 0.0) -> None:
        if not self.remaining:
            self._failures += 1
            pause = max(at_least, self._clock.backoff(self._failures, first, longest))
            self._until = self._clock.monotonic() + pause


class Tokens:
    """Hands out the one token of a set of credentials, and renews it."""

    def __init__(self, login: Login, clock: Clock) -> None:
        self._login = login
        self._clock = clock
        self._lock = asyncio.Lock()
        self._token: Token | None = None
        self._renew_at = self._expires_at = 0.0
        self._failure: tuple[CloudError, _Backoff] | None = None
        self._rejecting: dict[CloudApi, _Backoff] = {}  # the services that refuse even a new token

    async def current(self) -> Token:
        """Returns a valid token, and logs in if there is none or it is about to expire."""
        # While one caller renews early, the others carry on with the old token.
        if self._token and self._clock.monotonic() < (
            self._expires_at if self._lock.locked() else self._renew_at
        ):
            return self._token
        async with self._lock:
            if self._token and self._clock.monotonic() < self._renew_at:
                return self._token
            try:
                return await self._renew()
            except CloudError:
                if self._token and self._clock.monotonic() < self._expires_at:
                    return self._token
                raise

    def rejected(self, token: Token, api: CloudApi, again: bool) -> bool:
        """Notes a 401, and says whether the request is worth sending with another token.

        A service that refuses a new token as well is at fault itself. For a while its 401s cause no login,
        and the token stays in use for the other services.
        """
        if again:
            self._rejecting.setdefault(api, _Backoff(self._clock)).fail(5.0, 300.0)
        if api in self._rejecting and self._rejecting[api].remaining:
            return False
        if token is self._token:
            self._token = None
        return True

    def accepted(self, api: CloudApi) -> None:
        """Notes that the service has taken a token."""
        self._rejecting.pop(api, None)

    async def _renew(self) -> Token:
        if self._failure and self._failure[1].remaining:
            raise _repeated(*self._failure)
        try:
            token = await self._attempts()
        except CloudError as error:
            backoff = self._failure[1] if self._failure else _Backoff(self._clock)
            if error.meaning is Meaning.UNAUTHENTICATED:
                backoff.fail(10.0, 300.0)
            else:
                backoff.fail(1.0, 30.0, error.retry_after or 0.0)
            self._failure = error, backoff
            log.info("%s; next attempt in %.0f s", error, backoff.remaining)
            raise _repeated(error, backoff) from None
        # A token that is about to expire is all that an expiring credential gets, however often it asks.
        lifetime = max(token.lifetime, 10.0)
        self._token, self._failure = token, None
        self._expires_at = self._clock.monotonic() + lifetime
        self._renew_at = self._expires_at - min(_RENEW_EARLY, lifetime / 2)
        return token

    async def _attempts(self) -> Token:
        for attempt in range(1, _ATTEMPTS):
            try:
                return await self._login()
            except Refusal as error:
                brief = error.meaning is Meaning.THROTTLED and (error.retry_after or 0.0) <= 30.0
                if not (brief or error.transient):
                    raise
                pause = (brief and error.retry_after) or self._clock.backoff(attempt, 0.25, 2.0)
                await asyncio.sleep(pause)
        return await self._login()


def _repeated(error: CloudError, backoff: _Backoff) -> CloudError:
    """Returns a plain copy of the error for one caller, so that no request takes it for its own refusal."""
    return CloudError(
        error.meaning, error.api, error.detail, request_id=error.request_id, retry_after=backoff.remaining
    )
