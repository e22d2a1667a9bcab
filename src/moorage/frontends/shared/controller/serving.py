"""The ports on which the controller listens, and their certificates."""

import contextlib
import functools
import logging
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from aiohttp import web

from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.reviews import Reviewer, Verdict
from moorage.support.certificates import self_signed
from moorage.support.config.files import read_bytes
from moorage.support.errors import UserError
from moorage.support.pem import load_pair
from moorage.support.telemetry.prometheus import CONTENT_TYPE, PrometheusMetrics

log = logging.getLogger(__name__)


OWNER_METRICS = "/metrics/owners"


def probes(is_ready: Callable[[], bool]) -> web.Application:
    """Returns the application that serves the probes."""

    async def alive(request: web.Request) -> web.Response:
        # A cloud that is down is no reason to be restarted, and a lost Lease ends the process by itself.
        return web.Response(text="ok")

    async def ready(request: web.Request) -> web.Response:
        return web.Response(text="ok") if is_ready() else web.Response(status=503, text="not ready")

    application = web.Application()
    for path, handler in {"/healthz": alive, "/livez": alive, "/readyz": ready}.items():
        application.router.add_get(path, handler)
    return application


def add_metrics(application: web.Application, metrics: PrometheusMetrics, reviewer: Reviewer) -> None:
    """Serves the metrics that name nothing to anybody, and those that name owners to whom the reviewer allows."""

    async def anonymous(request: web.Request) -> web.Response:
        return web.Response(body=metrics.render(), headers={"Content-Type": CONTENT_TYPE})

    async def naming_owners(request: web.Request) -> web.Response:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        try:
            verdict = await reviewer.verdict(token.strip() if scheme.lower() == "bearer" else "")
        except KubeError as error:
            log.warning("cannot review a scraper's token: %s", error)
            raise web.HTTPServiceUnavailable(
                text="cannot review the token; see the controller's log"
            ) from None
        if verdict is Verdict.UNKNOWN_TOKEN:
            challenge = {"WWW-Authenticate": "Bearer"}
            raise web.HTTPUnauthorized(text="send a bearer token of this cluster", headers=challenge)
        if verdict is Verdict.FORBIDDEN:
            raise web.HTTPForbidden(text=f"this token may not get the nonResourceURL {OWNER_METRICS}")
        return web.Response(body=metrics.render_owners(), headers={"Content-Type": CONTENT_TYPE})

    application.router.add_get("/metrics", anonymous)
    application.router.add_get(OWNER_METRICS, naming_owners)


@contextlib.asynccontextmanager
async def listening(
    application: web.Application, host: str, port: int, tls: ssl.SSLContext | None
) -> AsyncIterator[None]:
    """Serves an application for as long as the block lasts."""
    # As in Go, either unspecified address means both families, so probes work in an IPv6 cluster.
    both = host in ("0.0.0.0", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(("::" if both else host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UserError(
            f"cannot listen on {host} port {port}: {reason}; choose another, or 0 for none"
        ) from None
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    with listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener, ssl_context=tls).start()
            yield
        finally:
            await runner.cleanup()


def tls_from_files(certificate: Path, key: Path) -> ssl.SSLContext:
    """Returns a context that follows the files, as cert-manager replaces them. If they are bad, the old pair serves."""
    cached = functools.lru_cache(maxsize=1)(_context)

    def read() -> ssl.SSLContext:
        try:
            return cached(read_bytes(certificate) + b"\n" + read_bytes(key))
        except ssl.SSLError:
            raise UserError(
                f"{certificate} and {key} are not a PEM certificate and its unencrypted key"
            ) from None
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None

    first = current = read()

    def before_handshake(connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, _: object) -> None:
        nonlocal current
        try:
            current = read()
        except UserError as error:
            log.warning("still serving the old certificate: %s", error)
        connection.context = current

    first.sni_callback = before_handshake
    return first


def self_signed_tls() -> ssl.SSLContext:
    pair = self_signed("moorage", time.time(), host="localhost")
    return _context((pair.public + pair.private).encode())


def _context(pem: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_pair(context, pem)
    return context
