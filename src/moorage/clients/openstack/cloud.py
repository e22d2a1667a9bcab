"""A cloud as the rest of the program sees it: paths and bodies in, bodies or a `CloudError` out."""

import asyncio
import builtins
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from moorage import __version__
from moorage.clients.openstack import downloads, urls, versions
from moorage.clients.openstack.classify import READS
from moorage.clients.openstack.decoding import Decoder as Decoder
from moorage.clients.openstack.keystone.login import KeystoneLogin, Login, Token
from moorage.clients.openstack.labels import request_label
from moorage.clients.openstack.limiter import Limiter
from moorage.clients.openstack.paging import Pager
from moorage.clients.openstack.session import CloudSession
from moorage.clients.openstack.urls import Params, Path
from moorage.clients.openstack.wire import Call, Wire
from moorage.clients.openstack.wire import Reply as Reply
from moorage.model.apis import CallOptions, CloudApi, Discovery, ErrorBody
from moorage.model.cloud import Features, Identity
from moorage.model.refusal import CloudError, Meaning
from moorage.support.clock import Clock
from moorage.support.config import Credentials, Settings, Tls
from moorage.support.http import Transport
from moorage.support.telemetry.metrics import Metrics

_USUAL = CallOptions()


class Cloud:
    """The client for one set of credentials. Share it: it limits requests, and backs off from failed logins.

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

    async def token(self) -> Token:
        return await self._client.session.tokens.current()

    async def endpoint(self, api: CloudApi) -> str:
        """Returns the versioned root, for showing and for references that are URLs."""
        return (await self._client.session.endpoint(api)).base

    async def features(self, api: CloudApi) -> Features:
        """Returns what the service offers, or raises UNSUPPORTED if the catalog lacks it. No failure is cached."""
        return await self._client.features(api)

    async def get(
        self, api: CloudApi, path: Path, query: Params | None = None, *, options: CallOptions = _USUAL
    ) -> dict[str, Any]:
        return (await self._client.send(api, "GET", path, query, options=options)).body

    async def get_raw(self, api: CloudApi, method: str, path: Path, options: CallOptions) -> Reply:
        """Reads something that is no JSON, with GET or HEAD."""
        return await self._client.send(api, method, path, None, options=options, raw=True)

    async def download(self, url: str, headers: Mapping[str, str], file: BinaryIO) -> None:
        """Copies what is at a user's URL, trusting the authorities that we trust for the cloud."""
        await downloads.copy(self._client.session.wire, url, headers, file)

    async def list(
        self,
        api: CloudApi,
        path: Path,
        collection: str,
        query: Params | None = None,
        *,
        background: bool = False,
        decoder: Decoder | None = None,
        options: CallOptions = _USUAL,
    ) -> builtins.list[dict[str, Any]]:
        """Returns every row under the key `collection`, from all pages. Background reads queue behind all others.

        `decoder` converts each row as its page arrives, so that a large list is never held whole.
        """
        return await self._client.list(api, path, collection, query or {}, background, decoder, options)

    async def write(
        self,
        api: CloudApi,
        method: str,
        path: Path,
        body: object = None,
        *,
        query: Params | None = None,
        if_match: int | None = None,
        guard: Callable[[], None] | None = None,
        options: CallOptions = _USUAL,
    ) -> Reply:
        """Sends a write, which takes effect at most once. Only UNKNOWN_RESULT leaves open whether it did.

        `guard` runs immediately before each sending, with no wait in between, and may raise to prevent it.
        """
        headers = {} if if_match is None else {"If-Match": f"revision_number={if_match}"}
        raw = method in READS or api.errors is ErrorBody.HTML  # their replies have no JSON
        return await self._client.send(
            api, method, path, query, body, headers, guard=guard, options=options, raw=raw
        )

    def replace_credentials(self, credentials: Credentials) -> None:
        """Has later calls log in with these. If this raises a UserError, the old credentials stay."""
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
            # Loads keystoneauth and requests.
            from moorage.clients.openstack.keystone.plugin import PluginLogin

            login = PluginLogin(credentials, wire)
        return _Client(CloudSession(credentials, login, wire, self._limiter))


class _Client:
    """All that is learnt under one set of credentials, and forgotten with it."""

    def __init__(self, session: CloudSession) -> None:
        self.session = session
        self._pager = Pager(session.wire.clock)
        self._features: dict[CloudApi, Features] = {}
        self._lookups: dict[CloudApi, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failed_lookups: dict[CloudApi, CloudError] = {}

    async def features(self, api: CloudApi) -> Features:
        earlier = self._failed_lookups.get(api)
        async with self._lookups[api]:
            if api not in self._features:
                # Callers that queued behind a failing lookup share its error, rather than each taking a turn.
                if (failure := self._failed_lookups.get(api)) and failure is not earlier:
                    raise failure
                try:
                    self._features[api] = await self._look_up(api)
                except CloudError as error:
                    self._failed_lookups[api] = error
                    raise
        return self._features[api]

    async def _look_up(self, api: CloudApi) -> Features:
        await self.session.endpoint(api)
        match api.discovery:
            case Discovery.VERSIONS:
                return Features(version=await versions.newest(self.session, api))
            case Discovery.MICROVERSIONS:
                return Features(version=await versions.microversion(self.session, api))
            case Discovery.EXTENSIONS:
                return Features(extensions=await self._extensions(api))
            case Discovery.NONE:
                return Features(version=api.microversion)

    async def _extensions(self, api: CloudApi) -> frozenset[str]:
        try:
            rows = await self.list(api, ("extensions",), "extensions", {}, False, None, _USUAL)
        except CloudError as error:
            if error.meaning not in (Meaning.UNSUPPORTED, Meaning.GONE, Meaning.HIDDEN):
                raise
            # The service is in the catalog, so this must not be taken to mean that the cloud lacks it.
            raise CloudError(Meaning.UNAVAILABLE, api, error.detail) from None
        return frozenset(row.get("alias", "") for row in rows)

    async def list(
        self,
        api: CloudApi,
        path: Path,
        collection: str,
        query: Params,
        background: bool,
        decoder: Decoder | None,
        options: CallOptions,
    ) -> builtins.list[dict[str, Any]]:
        async def fetch(page: Params) -> dict[str, Any]:
            return (
                await self.send(
                    api, "GET", path, page, collection=collection, background=background, options=options
                )
            ).body

        urls.target(api, path, query)  # an empty list of values must be refused before it is split
        return await self._pager.all(api, collection, query, fetch, decoder or Decoder())

    async def send(
        self,
        api: CloudApi,
        method: str,
        path: Path,
        query: Params | None,
        body: object = None,
        headers: dict[str, str] | None = None,
        *,
        collection: str = "",
        background: bool = False,
        guard: Callable[[], None] | None = None,
        options: CallOptions = _USUAL,
        raw: bool = False,
    ) -> Reply:
        target = urls.target(api, path, {**options.query, **(query or {})})
        headers = {**await self._version_headers(api, options), **options.headers, **(headers or {})}
        base = (await self.session.endpoint(api)).base
        if options.project:
            own = (await self.session.tokens.current()).identity.project_id
            if not api.project_header:
                base = urls.for_project(api, base, own, options.project)
            elif options.project != own:
                headers[api.project_header] = options.project
        call = Call(
            api, method, base + target, request_label(api, method, path), body, headers, collection, raw
        )
        return await self.session.send(call, background=background, guard=guard)

    async def _version_headers(self, api: CloudApi, options: CallOptions) -> dict[str, str]:
        wanted = options.microversion
        if wanted and wanted > api.microversion:
            return versions.headers(api, wanted)
        if api.discovery is not Discovery.MICROVERSIONS:
            return {}
        agreed = (await self.features(api)).version
        return versions.headers(api, min(agreed, wanted or agreed))


def connect(
    credentials: Credentials,
    settings: Settings,
    clock: Clock,
    metrics: Metrics | None = None,
    transport: Transport | None = None,
    *,
    user_agents: Sequence[str] = (),
) -> Cloud:
    """Returns a client, which has sent nothing yet. Without `transport`, it uses the network."""

    def transport_for(tls: Tls) -> Transport:
        if transport is not None:
            return transport
        from moorage.clients.openstack import network  # loads aiohttp

        return network.transport_for(tls)

    user_agent = " ".join([*user_agents, f"moorage/{__version__}"])
    return Cloud(
        credentials, settings, clock, Metrics() if metrics is None else metrics, transport_for, user_agent
    )
