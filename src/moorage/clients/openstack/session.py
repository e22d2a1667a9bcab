"""Sends calls under one set of credentials, and decides which may be sent again."""

import asyncio
from collections.abc import Callable

from moorage.clients.openstack import catalog
from moorage.clients.openstack.catalog import Endpoint
from moorage.clients.openstack.limiter import Limiter
from moorage.clients.openstack.login import Login
from moorage.clients.openstack.tokens import Tokens
from moorage.clients.openstack.wire import Answer, Call, Refusal, Wire
from moorage.model.refusal import CloudError, Meaning, Service
from moorage.support.config import Credentials

READ_ATTEMPTS = 4
PATIENCE = 120.0  # how long a call waits out throttling before its caller is told


class Session:
    def __init__(self, credentials: Credentials, login: Login, wire: Wire, limiter: Limiter) -> None:
        self.credentials = credentials
        self.wire = wire
        self.tokens = Tokens(login, wire.clock)
        self._limiter = limiter

    async def endpoint(self, service: Service) -> Endpoint:
        token = await self.tokens.current()
        return catalog.find(service, token.catalog, self.credentials, token.identity.project_id)

    async def send(
        self, call: Call, *, background: bool = False, guard: Callable[[], None] | None = None
    ) -> Answer:
        """Only a 401 and a 429 prove that a write was not carried out, so only they let it go out again."""
        clock, limiter = self.wire.clock, self._limiter
        failures, rejected, deadline = 0, False, None
        while True:
            if pause := limiter.pause:
                deadline = deadline or clock.monotonic() + PATIENCE
                if clock.monotonic() + pause > deadline:
                    detail = f"the cloud is throttling our requests, so {call!r} has to wait"
                    raise CloudError(Meaning.THROTTLED, call.service, detail, retry_after=pause)
                await asyncio.sleep(pause + clock.jitter() / 10)
                continue
            await limiter.acquire(background)
            try:
                token = await self.tokens.current()
                if limiter.pause:  # it began while we queued
                    continue
                if guard:
                    guard()
                answer = await self.wire.send(call, token.headers)
            except Refusal as refusal:
                if refusal.meaning is Meaning.THROTTLED:
                    limiter.throttled(refusal.retry_after)
                    continue
                if refusal.meaning is Meaning.UNAUTHENTICATED:
                    if not self.tokens.rejected(token, call.service, again=rejected):
                        raise _distrusted(refusal) from None
                    rejected = True
                    continue
                failures += 1
                final = failures == READ_ATTEMPTS or (refusal.retry_after or 0.0) > 10.0
                if call.method != "GET" or not refusal.transient or final:
                    raise
                pause = refusal.retry_after or clock.backoff(failures, 0.25, 2.0)
            else:
                limiter.served()
                if call.label != "version_list":  # served to anyone
                    self.tokens.accepted(call.service)
                return answer
            finally:
                limiter.release()
            await asyncio.sleep(pause)


def _distrusted(refusal: Refusal) -> CloudError:
    detail = (
        f"{refusal.detail.rstrip('.')}; it refuses even a new token, so check the credential's access rules, "
        "or ask the cloud's operator whether the service can reach Keystone"
    )
    return CloudError(refusal.meaning, refusal.service, detail, request_id=refusal.request_id)
