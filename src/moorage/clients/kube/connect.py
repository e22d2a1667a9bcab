"""Finds the API server and our credentials: in a kubeconfig, or in the Pod that we run in."""

import asyncio
import contextlib
import logging
import math
import os
import re
import ssl
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.kubeconfig import Kubeconfig, UserCredentials
from moorage.clients.kube.wire import Connection
from moorage.support import pem
from moorage.support.certificates import Pair
from moorage.support.clock import Clock
from moorage.support.config.files import decode
from moorage.support.errors import UserError
from moorage.support.http.network import NetworkTransport

log = logging.getLogger(__name__)

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60.0  # the kubelet replaces a token when a fifth of its life, two minutes or more, is left


async def connect(
    kubeconfig: str | None, clock: Clock, server: str | None = None, context: str = ""
) -> Connection:
    """Returns a connection from the first of `kubeconfig`, $KUBECONFIG, the Pod's account and ~/.kube/config.

    It sends nothing. `server` replaces the address, and `context` the current one. The caller closes the transport.
    """
    paths = [kubeconfig] if kubeconfig else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [path for path in paths if path]
    if not (paths or context) and (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        return await _in_cluster(server or f"https://{f'[{host}]' if ':' in host else host}:{port}", clock)
    # Path's own expanduser raises if there is no such home.
    wanted = [Path(os.path.expanduser(path)) for path in paths or ["~/.kube/config"]]  # noqa: PTH111
    if not (files := [path for path in wanted if not _absent(path)]):
        raise UserError(f"there is no kubeconfig at {wanted[0]}; name one with --kubeconfig or KUBECONFIG")
    config = Kubeconfig(files, context)
    cluster = config.cluster
    url = _address(server or cluster.server)
    transport = NetworkTransport(
        None, lambda origin: cluster.proxy_url or _proxy(origin), cluster.tls_server_name or None
    )

    def read_authority() -> str:
        now = config.reread()
        if now.authority != config.authority and now.cluster.server != cluster.server:
            raise UserError(f"{config.name} now describes another cluster")
        return now.authority

    login = _Authenticator(
        read_authority,
        lambda: config.reread().identity(),
        config.name,
        transport,
        clock,
        verify=not cluster.insecure_skip_tls_verify,
    )
    await login.renew()
    return Connection(url, transport, login)


async def with_certificate(url: str, authority: str, user: Pair, clock: Clock) -> Connection:
    """Returns a connection that logs in with a client certificate, which touches no disk."""

    async def identity() -> UserCredentials:
        return UserCredentials(client_certificate_data=user.public, client_key_data=user.private)

    transport = NetworkTransport(None, _proxy)
    login = _Authenticator(lambda: authority, identity, "the cluster", transport, clock)
    await login.renew()
    return Connection(_address(url), transport, login)


def own_namespace() -> str | None:
    """Returns the namespace of the Pod that we run in, if any."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return None


def _absent(path: Path) -> bool:
    """Whether a file is known not to exist. One that we may not look at is read, so that the error says why."""
    try:
        return not path.exists()
    except OSError:
        return False


async def _in_cluster(url: str, clock: Clock) -> Connection:
    def read(name: str) -> str:
        try:
            return decode((SERVICE_ACCOUNT / name).read_bytes(), str(SERVICE_ACCOUNT / name))
        except OSError as error:
            raise UserError(
                f"cannot read {SERVICE_ACCOUNT / name}: {error.strerror}; "
                "mount the service account (automountServiceAccountToken) or pass --kubeconfig"
            ) from None

    async def account() -> UserCredentials:
        reread_at = datetime.fromtimestamp(clock.now() + REREAD_SECONDS, UTC)
        return UserCredentials(read("token"), expiration_timestamp=reread_at)

    transport = NetworkTransport(None, _proxy)
    login = _Authenticator(lambda: read("ca.crt"), account, "the service account", transport, clock)
    await login.renew()
    return Connection(_address(url), transport, login)


def _trusting(authority: str, source: str) -> ssl.SSLContext:
    try:
        tls = ssl.create_default_context(cadata=pem.for_ssl(authority) if authority else None)
    except (ssl.SSLError, ValueError):
        raise UserError(f"the certificate authority of {source} is not a PEM certificate") from None
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # older clusters' certificates lack key identifiers
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, the authority may be an intermediate
    return tls


def _address(server: str) -> str:
    url = server.strip().rstrip("/")
    url = url if "://" in url else f"https://{url}"
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-?A-~]+", url):
        raise UserError("the Kubernetes server must be a URL such as https://192.0.2.1:6443")
    return url


def _proxy(origin: str) -> str | None:
    """Returns the proxy from the environment as Go reads it: NO_PROXY may hold networks, and loopback has none."""
    parts = urlsplit(origin)
    host, proxies = parts.hostname or "", getproxies()
    if host == "localhost" or proxy_bypass(parts.netloc):
        return None
    for network in ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]:
        with contextlib.suppress(ValueError):
            if ip_address(host) in ip_network(network.strip(), strict=False):
                return None
    return proxies.get(parts.scheme)


class _Authenticator:
    """Keeps the credentials and the certificate authority current.

    The credentials are read again when they expire or are refused. The authority is also read every minute, since a
    server with a new one cannot be reached to refuse anything.
    """

    def __init__(
        self,
        read_authority: Callable[[], str],
        read_identity: Callable[[], Awaitable[UserCredentials]],
        source: str,
        transport: NetworkTransport,
        clock: Clock,
        *,
        verify: bool = True,
    ) -> None:
        self._read_authority = read_authority
        self._read_identity = read_identity
        self._source = source
        self._transport = transport
        self._clock = clock
        self._verify = verify
        self._certificates: tuple[str, str, str] | None = None
        self._identity = UserCredentials()
        self._good_until = 0.0
        self._reread_authority_at = 0.0
        self._reading = asyncio.Lock()

    async def authorization(self) -> str | None:
        async with self._reading:
            if self._clock.now() >= self._good_until:
                try:
                    await self.renew()
                except UserError as error:
                    raise KubeError(Failure.UNAUTHENTICATED, str(error)) from None
            elif self._clock.now() >= self._reread_authority_at:
                try:
                    self._set_certificates(self._identity)
                except UserError as error:
                    log.warning("keeping the old certificate authority: %s", error)
        return f"Bearer {self._identity.token.strip()}" if self._identity.token else None

    def rejected(self) -> None:
        self._good_until = 0.0

    async def renew(self) -> None:
        found = await self._read_identity()
        if not re.fullmatch("[!-~]*", found.token.strip()):
            raise UserError("the Kubernetes token holds spaces or unprintable characters")
        self._set_certificates(found)
        self._identity, expiry = found, found.expiration_timestamp
        self._good_until = expiry.timestamp() - 10 if expiry else math.inf

    def _set_certificates(self, identity: UserCredentials) -> None:
        """Reads the authority, and has new connections use it and the identity's client certificate."""
        self._reread_authority_at = self._clock.now() + REREAD_SECONDS
        certificates = self._read_authority(), identity.client_certificate_data, identity.client_key_data
        if certificates != self._certificates:
            # A context of its own, since a connection that is kept alive goes on with the old certificate.
            self._transport.tls, self._certificates = self._context(*certificates), certificates

    def _context(self, authority: str, certificate: str, key: str) -> ssl.SSLContext:
        tls = _trusting(authority, self._source)
        if not self._verify:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if certificate:
            try:
                pem.load_pair(tls, certificate.encode(), key.encode())
            except ssl.SSLError:
                raise UserError("the kubeconfig's client certificate and key are not a PEM pair") from None
        return tls
