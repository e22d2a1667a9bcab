"""The interface through which all HTTP goes. `network` uses real sockets; simulations bring their own."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct


class Request(Struct, frozen=True):
    method: str
    url: str  # already percent-encoded; sent as it is
    headers: Mapping[str, str]
    body: bytes | None = None
    timeout: float = 60.0  # for the whole exchange; for a stream, for its headers and then between chunks
    file: str = ""  # whose bytes are sent in place of `body`
    websocket: str = ""  # a subprotocol; a stream is then upgraded, and each of its chunks is one message

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.url}>"  # headers and bodies hold secrets


class Response(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]  # names in lower case
    body: bytes


class Stream(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]  # cut at arbitrary places


class TransportError(Exception):
    """No complete reply arrived. `sent` is false only if the request cannot have reached the server."""

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class Transport(Protocol):
    """Sends each request once and follows no redirect. Every failure is a `TransportError`."""

    async def send(self, request: Request) -> Response: ...

    def stream(self, request: Request) -> AbstractAsyncContextManager[Stream]: ...

    async def close(self) -> None: ...
