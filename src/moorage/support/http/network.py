"""The transport that uses real sockets."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from moorage.support.http import Request, Response, Stream, TransportError


class NetworkTransport:
    def __init__(
        self,
        tls: ssl.SSLContext | None = None,
        proxy_for: Callable[[str], str | None] = lambda origin: None,
        server_name: str | None = None,
    ) -> None:
        """`proxy_for` is asked once for each origin, such as `https://example.com:9696`."""
        self.tls = tls  # once it is replaced, no request takes a connection that was made before
        self._proxy_for = proxy_for
        self._proxies: dict[URL, URL | None] = {}
        self._server_name = server_name
        self._session: aiohttp.ClientSession | None = None

    async def send(self, request: Request) -> Response:
        with _translated(request), _body(request) as body:
            async with asyncio.timeout(request.timeout), await self._open(request, body) as reply:
                return Response(reply.status, _headers(reply), await reply.read())

    @contextlib.asynccontextmanager
    async def stream(self, request: Request) -> AsyncIterator[Stream]:
        if request.websocket:
            async with self._websocket(request) as upgraded:
                yield upgraded
            return
        with _translated(request):
            async with asyncio.timeout(request.timeout):
                reply = await self._open(request, request.body)
        async with reply:
            yield Stream(reply.status, _headers(reply), _chunks(request, reply))

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    @contextlib.asynccontextmanager
    async def _websocket(self, request: Request) -> AsyncIterator[Stream]:
        url = URL(request.url, encoded=True)
        with _translated(request):
            async with asyncio.timeout(request.timeout):
                socket = await self._started().ws_connect(
                    url, protocols=[request.websocket], headers=request.headers, **self._route(url)
                )
        async with socket:
            yield Stream(200, {}, _messages(request, socket))

    def _started(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),  # the clients set their own limits
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=None),
            )
            # aiohttp would send a PUT or DELETE again by itself when a kept-alive connection drops.
            self._session._retry_connection = False
        return self._session

    def _route(self, url: URL) -> dict[str, Any]:
        """Returns aiohttp's options for the proxy and for TLS."""
        origin = url.origin()
        if origin not in self._proxies:
            self._proxies[origin] = _proxy_url(self._proxy_for(str(origin)))
        return {
            "proxy": self._proxies[origin],
            "ssl": self.tls or True,
            "server_hostname": self._server_name if url.scheme == "https" else None,
        }

    async def _open(self, request: Request, body: bytes | aiohttp.Payload | None) -> aiohttp.ClientResponse:
        url = URL(request.url, encoded=True)
        return await self._started().request(
            request.method,
            url,
            headers=request.headers,
            data=body,
            skip_auto_headers=("Content-Type",),
            allow_redirects=False,
            # Giving up on the connection first tells "never sent" from "no reply".
            timeout=aiohttp.ClientTimeout(total=None, connect=request.timeout / 2),
            **self._route(url),
        )


@contextlib.contextmanager
def _body(request: Request) -> Iterator[bytes | aiohttp.Payload | None]:
    if not request.file:
        yield request.body
        return
    with Path(request.file).open("rb") as file:
        payload = aiohttp.BufferedReaderPayload(file)
        del payload.headers["Content-Disposition"]  # Swift would store it
        yield payload


def _proxy_url(text: str | None) -> URL | None:
    if not text:
        return None
    with contextlib.suppress(ValueError):
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise TransportError("the proxy must be an http:// or https:// URL", sent=False)  # it may hold a password


def _headers(reply: aiohttp.ClientResponse) -> dict[str, str]:
    return {name.lower(): value for name, value in reply.headers.items()}


async def _chunks(request: Request, reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    while True:
        with _translated(request):
            async with asyncio.timeout(request.timeout):
                chunk = await reply.content.readany()
        if not chunk:
            return
        yield chunk


async def _messages(request: Request, socket: "aiohttp.ClientWebSocketResponse[Any]") -> AsyncIterator[bytes]:
    while True:
        with _translated(request):
            message = await socket.receive(request.timeout)
        if message.type is not aiohttp.WSMsgType.BINARY:
            return
        yield message.data


@contextlib.contextmanager
def _translated(request: Request) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientHttpProxyError as error:  # its own text holds the proxy's password
        raise TransportError(f"the proxy answered {error.status} {error.message}", sent=False) from None
    except aiohttp.WSServerHandshakeError as error:
        raise TransportError(
            f"the server answered {error.status}, and opened no WebSocket", sent=True
        ) from None
    except aiohttp.ClientConnectorError as error:
        cause = error.os_error
        reason = (
            "connection refused" if isinstance(cause, ConnectionRefusedError) else cause.strerror or cause
        )
        raise TransportError(f"cannot connect to {error.host}:{error.port}: {reason}", sent=False) from None
    except aiohttp.ConnectionTimeoutError:
        raise TransportError(f"no connection within {request.timeout / 2:g} s", sent=False) from None
    except TimeoutError:
        raise TransportError(f"no reply within {request.timeout:g} s", sent=True) from None
    except (aiohttp.ClientError, OSError) as error:
        raise TransportError(f"the connection broke ({type(error).__name__})", sent=True) from None
