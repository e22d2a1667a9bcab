"""Sends calls under one set of credentials, and decides which may be sent again."""

import asyncio
from collections.abc import Callable

from moorage.clients.openstack import catalog
from moorage.clients.openstack.catalog import Endpoint
from moorage.clients.openstack.keystone.login import Login
from moorage.clients.openstack.keystone.tokens import Tokens
from moorage.clients.openstack.limiter import Limiter
from moorage.clients.openstack.wire import Call, Refusal, Reply, Wire
from moorage.model.apis import CloudApi
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config import Credentials

READ_ATTEMPTS = 4
THROTTLING_LIMIT = 120.0  # how long a call waits out throttling before its caller is told


class CloudSession:
    """Adds the token, the limit on requests and the safe retries to a `Wire`."""

    def __init__(self, credentials: Credentials, login: Login, wire: Wire, limiter: Limiter) -> None:
        self.credentials = credentials
        self.wire = wire
        self.tokens = Tokens(login, wire.clock)
        self._limiter = limiter

    async def endpoint(self, api: CloudApi) -> Endpoint:
        token = await self.tokens.current()
        return catalog.find(api, token.catalog, self.credentials, token.identity.project_id)

    async def send(
        self, call: Call, *, background: bool = False, guard: Callable[[], None] | None = None
    ) -> Reply:
        """Sends the call within the limit on requests, and repeats it where that is safe.

        A read is repeated after a brief outage. A write is repeated only after a 401 or a 429, since nothing else
        proves that it was not carried out.
        """
        clock, limiter = self.wire.clock, self._limiter
        failures, rejected, deadline = 0, False, None
        while True:
            if pause := limiter.pause:
                deadline = deadline or clock.monotonic() + THROTTLING_LIMIT
                if clock.monotonic() + pause > deadline:
                    detail = f"the cloud is throttling our requests, so {call!r} has to wait"
                    raise CloudError(Meaning.THROTTLED, call.api, detail, retry_after=pause)
                await asyncio.sleep(pause + clock.jitter() / 10)
                continue
            await limiter.acquire(background)
            try:
                token = await self.tokens.current()
                if limiter.pause:  # it began while we queued
                    continue
                if guard:
                    guard()
                sent_at = clock.monotonic()
                reply = await self.wire.send(call, token.headers)
            except Refusal as refusal:
                if refusal.meaning is Meaning.THROTTLED:
                    limiter.throttled(refusal.retry_after)
                    continue
                if refusal.meaning is Meaning.UNAUTHENTICATED:
                    if not self.tokens.rejected(token, call.api, again=rejected):
                        raise _token_refused(refusal) from None
                    rejected = True
                    continue
                failures += 1
                final = failures == READ_ATTEMPTS or (refusal.retry_after or 0.0) > 10.0
                if not call.reads or not refusal.transient or final:
                    raise
                pause = refusal.retry_after or clock.backoff(failures, 0.25, 2.0)
            else:
                limiter.served()
                if not call.reads:
                    limiter.wrote(clock.monotonic() - sent_at)
                if call.label != "version_list":  # served to anyone
                    self.tokens.accepted(call.api)
                return reply
            finally:
                limiter.release()
            await asyncio.sleep(pause)


def _token_refused(refusal: Refusal) -> CloudError:
    detail = (
        f"{refusal.detail.rstrip('.')}; it refuses even a new token, so check the credential's access rules, "
        "or ask the cloud's operator whether the service can reach Keystone"
    )
    return CloudError(refusal.meaning, refusal.api, detail, request_id=refusal.request_id)
