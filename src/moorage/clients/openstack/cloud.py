"""A cloud as the rest of the program sees it: paths and bodies in, bodies or a `CloudError` out."""

import asyncio
import builtins
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from moorage import __version__
from moorage.clients.openstack import urls, versions
from moorage.clients.openstack.decoding import Decoder as Decoder
from moorage.clients.openstack.labels import request_label
from moorage.clients.openstack.limiter import Limiter
from moorage.clients.openstack.login import KeystoneLogin, Login
from moorage.clients.openstack.paging import Pager
from moorage.clients.openstack.session import Session
from moorage.clients.openstack.urls import Path as Path
from moorage.clients.openstack.urls import Query as Query
from moorage.clients.openstack.wire import Answer, Call, Wire
from moorage.model.cloud import Features, Identity
from moorage.model.refusal import CloudError, Meaning, Service
from moorage.support.clock import Clock
from moorage.support.config import Credentials, Settings, Tls
from moorage.support.http import Transport
from moorage.support.telemetry.metrics import Metrics


class Reply(Struct):
    body: dict[str, Any]  # {} when there is none
    request_id: str


class Cloud:
    """Share one for each set of credentials: the limit on requests and the back-off of logins live here.

    A `path` is the segments below the service's versioned root. A call that has begun keeps the credentials
    that it began with, so no list is half of one project and half of another.
    """

    def __init__(
        self,
        credentials: Credentials,
        settings: Settings,
        clock: Clock,
        metrics: Metrics,
        transport_for: Callable[[Tls], Transport],
        user_agent: str,
    ) -> None:
        self.timeout = settings.request_timeout  # of one request
        self._clock = clock
        self._metrics = metrics
        self._transport_for = transport_for
        self._user_agent = user_agent
        self._limiter = Limiter(settings.max_requests, clock)
        self._transports: dict[Tls, Transport] = {}
        self._client = self._client_for(credentials)

    async def identity(self) -> Identity:
        return (await self._client.session.tokens.current()).identity

    async def endpoint(self, service: Service) -> str:
        """The versioned root, for showing and for references that are URLs."""
        return (await self._client.session.endpoint(service)).base

    async def features(self, service: Service) -> Features:
        """Raises UNSUPPORTED only if the catalog lacks the service. A failure is never cached."""
        return await self._client.features(service)

    async def get(self, service: Service, path: Path, query: Query | None = None) -> dict[str, Any]:
        return (await self._client.send(service, "GET", path, query)).body

    async def list(
        self,
        service: Service,
        path: Path,
        collection: str,
        query: Query | None = None,
        *,
        background: bool = False,
        decoder: Decoder | None = None,
    ) -> builtins.list[dict[str, Any]]:
        """Every row under the key `collection`, from all pages. Background reads queue behind all others.

        `decoder` converts each row as its page arrives, so that a large list is never held whole.
        """
        return await self._client.list(service, path, collection, query or {}, background, decoder)

    async def write(
        self,
        service: Service,
        method: str,
        path: Path,
        body: object = None,
        *,
        query: Query | None = None,
        if_match: int | None = None,
        guard: Callable[[], None] | None = None,
    ) -> Reply:
        """Takes effect at most once. Of its errors, only UNKNOWN_RESULT leaves open whether it did.

        `guard` runs immediately before each sending, with no wait in between, and may raise to prevent it.
        """
        headers = {} if if_match is None else {"If-Match": f"revision_number={if_match}"}
        answer = await self._client.send(service, method, path, query, body, headers, guard=guard)
        return Reply(answer.body, answer.request_id)

    def replace_credentials(self, credentials: Credentials) -> None:
        """Later calls log in afresh. If this raises a UserError, the old credentials stay."""
        if credentials != self._client.session.credentials:
            self._client = self._client_for(credentials)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    def _client_for(self, credentials: Credentials) -> "_Client":
        if credentials.tls not in self._transports:
            self._transports[credentials.tls] = self._transport_for(credentials.tls)
        wire = Wire(
            self._transports[credentials.tls], self._clock, self._metrics, self.timeout, self._user_agent
        )
        login: Login = KeystoneLogin(credentials, wire)
        if credentials.needs_plugin:
            from moorage.clients.openstack.plugin import PluginLogin  # loads keystoneauth and requests

            login = PluginLogin(credentials, wire)
        return _Client(Session(credentials, login, wire, self._limiter))


class _Client:
    """All that is learnt under one set of credentials, and forgotten with it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._pager = Pager(session.wire.clock)
        self._features: dict[Service, Features] = {}
        self._lookups: dict[Service, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failed_lookups: dict[Service, CloudError] = {}

    async def features(self, service: Service) -> Features:
        earlier = self._failed_lookups.get(service)
        async with self._lookups[service]:
            if service not in self._features:
                # Callers that queued behind a failing lookup share its error, rather than each taking a turn.
                if (failure := self._failed_lookups.get(service)) and failure is not earlier:
                    raise failure
                try:
                    self._features[service] = await self._look_up(service)
                except CloudError as error:
                    self._failed_lookups[service] = error
                    raise
        return self._features[service]

    async def _look_up(self, service: Service) -> Features:
        await self.session.endpoint(service)
        match service:
            case Service.LOAD_BALANCER:
                return Features(version=await versions.octavia_version(self.session))
            case Service.COMPUTE:
                return Features(version=await versions.nova_microversion(self.session))
            case Service.VOLUME:
                return Features(version=(3, 0))  # nothing that we send needs a microversion
            case Service.NETWORK:
                try:
                    rows = await self.list(service, ("extensions",), "extensions", {}, False, None)
                except CloudError as error:
                    if error.meaning not in (Meaning.UNSUPPORTED, Meaning.GONE, Meaning.HIDDEN):
                        raise
                    raise CloudError(Meaning.UNAVAILABLE, service, error.detail) from None
                return Features(extensions=frozenset(row.get("alias", "") for row in rows))
        return Features()

    async def list(
        self,
        service: Service,
        path: Path,
        collection: str,
        query: Query,
        background: bool,
        decoder: Decoder | None,
    ) -> builtins.list[dict[str, Any]]:
        async def fetch(page: Query) -> dict[str, Any]:
            return (
                await self.send(service, "GET", path, page, collection=collection, background=background)
            ).body

        urls.target(service, path, query)  # an empty list of values must be refused before it is split
        return await self._pager.all(service, collection, query, fetch, decoder or Decoder())

    async def send(
        self,
        service: Service,
        method: str,
        path: Path,
        query: Query | None,
        body: object = None,
        headers: dict[str, str] | None = None,
        *,
        collection: str = "",
        background: bool = False,
        guard: Callable[[], None] | None = None,
    ) -> Answer:
        target = urls.target(service, path, query)
        headers = dict(headers or {})
        if service is Service.COMPUTE and (version := (await self.features(service)).version) > (2, 0):
            number = f"{version[0]}.{version[1]}"
            headers |= {"OpenStack-API-Version": f"compute {number}", "X-OpenStack-Nova-API-Version": number}
        url = (await self.session.endpoint(service)).base + target
        call = Call(service, method, url, request_label(service, method, path), body, headers, collection)
        return await self.session.send(call, background=background, guard=guard)


def connect(
    credentials: Credentials,
    settings: Settings,
    clock: Clock,
    metrics: Metrics | None = None,
    transport: Transport | None = None,
    *,
    user_agents: Sequence[str] = (),
) -> Cloud:
    """Sends nothing yet. Without `transport`, uses the network, with the credentials' TLS settings."""

    def transport_for(tls: Tls) -> Transport:
        if transport is not None:
            return transport
        from moorage.clients.openstack import network  # loads aiohttp

        return network.transport_for(tls)

    user_agent = " ".join([*user_agents, f"moorage/{__version__}"])
    return Cloud(
        credentials, settings, clock, Metrics() if metrics is None else metrics, transport_for, user_agent
    )
