"""Requests to the API server: credentials, the limits on their rate, and the lines of a watch."""

import asyncio
import dataclasses
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Protocol

from msgspec.structs import replace

from moorage import __version__
from moorage.clients.kube.errors import Failure, KubeError, refusal
from moorage.support.clock import Clock
from moorage.support.http import Request, Transport, TransportError

REQUEST_TIMEOUT = 30.0
# A healthy watch gets a bookmark every minute, so a longer silence suggests a dead connection.
WATCH_SILENCE = 90.0
IN_FLIGHT = 32  # each needs a connection of its own
THROTTLED_TRIES = 5
UPLOAD_TIMEOUT = 3600.0


class Authenticator(Protocol):
    """Supplies the credentials for each request."""

    async def authorization(self) -> str | None:
        """Returns the Authorization header, if one is needed."""

    def rejected(self) -> None:
        """The server has answered 401: read the credentials again before the next request."""


@dataclasses.dataclass(frozen=True)
class Connection:
    """Where the API server is, and how to reach it and log in."""

    url: str
    transport: Transport
    credentials: Authenticator


class Sender:
    """Sends requests within the limits on their rate and number."""

    def __init__(self, connection: Connection, clock: Clock, qps: float, burst: int) -> None:
        self._connection = connection
        self._clock = clock
        self._interval = 1 / qps if qps > 0 else 0.0
        self._burst = burst
        self._next_send_at = float("-inf")
        self._slots = asyncio.Semaphore(IN_FLIGHT)

    async def send(
        self,
        action: str,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None,
        before: Callable[[], None],
        file: str = "",
    ) -> bytes:
        """Returns the body of a successful reply. `before` runs just before each sending, and `file` is a body.

        A request is sent again only after 401 and 429, which had no effect.
        """
        renewed, throttled = False, 0
        while True:
            await self._pace()
            async with self._slots:
                request = await self._request(method, path, headers, body, REQUEST_TIMEOUT)
                if file:
                    request = replace(request, file=file, timeout=UPLOAD_TIMEOUT)
                before()
                try:
                    reply = await self._connection.transport.send(request)
                except TransportError as error:
                    raise KubeError(Failure.UNAVAILABLE, f"cannot {action}: {error}") from None
            if 200 <= reply.status < 300:
                return reply.body
            if reply.status == 401 and not renewed:
                renewed = True
                self._connection.credentials.rejected()
            elif reply.status == 429 and (throttled := throttled + 1) < THROTTLED_TRIES:
                after = reply.headers.get("retry-after", "")
                await asyncio.sleep(min(int(after), 30) if after.isdecimal() else 1)
            else:
                raise refusal(action, reply.body, reply.status)

    async def lines(self, action: str, path: str, headers: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        """Yields the lines of a watch. Only the byte ends one, since text may hold other line breaks."""
        request = await self._request("GET", path, headers, None, WATCH_SILENCE)
        try:
            async with self._connection.transport.stream(request) as stream:
                if stream.status != 200:
                    if stream.status == 401:
                        self._connection.credentials.rejected()
                    raise refusal(action, b"".join([each async for each in stream.chunks]), stream.status)
                unfinished: list[bytes] = []
                async for chunk in stream.chunks:
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        if line := b"".join([*unfinished, end]):
                            yield line
                        unfinished.clear()
                    unfinished.append(rest)
        except TransportError as error:
            raise KubeError(Failure.UNAVAILABLE, f"cannot {action}: {error}") from None

    async def messages(self, action: str, path: str, protocol: str) -> AsyncGenerator[bytes, None]:
        """Yields the messages of a WebSocket."""
        request = replace(await self._request("GET", path, {}, None, WATCH_SILENCE), websocket=protocol)
        try:
            async with self._connection.transport.stream(request) as stream:
                async for message in stream.chunks:
                    yield message
        except TransportError as error:
            raise KubeError(Failure.UNAVAILABLE, f"cannot {action}: {error}") from None

    async def _request(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None, timeout: float
    ) -> Request:
        sent = {"User-Agent": f"moorage/{__version__}", **headers}
        if authorization := await self._connection.credentials.authorization():
            sent["Authorization"] = authorization
        return Request(method, self._connection.url + path, sent, body, timeout)

    async def _pace(self) -> None:
        now = self._clock.monotonic()
        self._next_send_at = max(self._next_send_at, now) + self._interval
        if (pause := self._next_send_at - now - self._burst * self._interval) > 1e-6:
            await asyncio.sleep(pause)
