"""The two ends of real traffic: servers that stand in for Pods behind node ports, and a client."""

import asyncio
import contextlib
import functools
import http.client
import ipaddress
import json
import socket
import ssl
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from moorage.sandbox.nodes import SandboxNode
from moorage.support.errors import UserError


class EchoServers:
    """HTTP servers in one background thread, for the length of a `with` block.

    Each answers every request with JSON: its `name` and `node`, the `method`, `path` and `headers` (in lower
    case) that it saw, and as `proxy` the line of the PROXY protocol's first version, if one came.
    """

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._servers: list[asyncio.Server] = []
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def serve(self, name: str, nodes: Iterable[SandboxNode], port: int) -> None:
        """Answers on each Node's address, as a node port does."""
        for node in nodes:
            handler = functools.partial(_answer, {"name": name, "node": node.name})
            starting = asyncio.start_server(handler, _loopback(node.address), port)
            self._servers.append(asyncio.run_coroutine_threadsafe(starting, self._loop).result())

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            for server in self._servers:
                server.close()


async def _answer(who: Mapping[str, str], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    # A TCP health check connects and leaves without a word.
    silence = (OSError, ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)
    with contextlib.closing(writer), contextlib.suppress(*silence):
        lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        proxy = lines.pop(0) if lines[0].startswith("PROXY ") else None
        method, path, _ = lines[0].split(" ")
        headers = {name.lower(): value.strip() for name, _, value in (s.partition(":") for s in lines[1:])}
        await reader.readexactly(int(headers.get("content-length", 0)))
        body = json.dumps({**who, "method": method, "path": path, "headers": headers, "proxy": proxy})
        head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\nConnection: close\r\n\r\n{body}".encode())
        await writer.drain()


@dataclass(frozen=True)
class Visit:
    """What one request came back with."""

    status: int
    headers: http.client.HTTPMessage
    seen: dict[str, Any]  # what one of the `EchoServers` said; empty if HAProxy itself answered
    certificate: bytes | None  # the server's, in DER


def visit(
    address: str,
    port: int,
    path: str = "/",
    *,
    host: str = "",
    tls: bool | ssl.SSLContext = False,
    headers: Mapping[str, str] = {},
) -> Visit:
    """Sends one GET on a new connection. `host` is also the TLS server name. `tls=True` accepts any certificate."""
    if tls is True:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with contextlib.closing(http.client.HTTPConnection(address, port)) as connection:
        connection.sock = socket.create_connection((_loopback(address), port), timeout=60)
        certificate = None
        if tls:
            connection.sock = tls.wrap_socket(
                connection.sock, server_hostname=host.partition(":")[0] or address
            )
            certificate = connection.sock.getpeercert(binary_form=True)
        connection.request("GET", path, headers={**headers, "Host": host} if host else headers)
        response = connection.getresponse()
        body = response.read()
    seen = json.loads(body) if response.headers.get_content_type() == "application/json" else {}
    return Visit(response.status, response.headers, seen, certificate)


def _loopback(address: str) -> str:
    if not ipaddress.ip_address(address).is_loopback:
        raise UserError(f"the sandbox's traffic stays on loopback, and {address} is elsewhere")
    return address
