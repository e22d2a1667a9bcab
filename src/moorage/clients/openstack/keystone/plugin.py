"""Logs in through any installed keystoneauth plugin (OpenID Connect, Kerberos, TOTP, ...), in a thread."""

import asyncio
import math
from typing import Any

from keystoneauth1 import exceptions, loading, session

from moorage.clients.openstack.catalog import CatalogEntry
from moorage.clients.openstack.classify import one_line
from moorage.clients.openstack.keystone.login import Token, region_in_use, token_from
from moorage.clients.openstack.wire import Wire
from moorage.model.apis import KEYSTONE
from moorage.model.cloud import Identity
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config import Credentials
from moorage.support.errors import UserError

_TRANSIENT = (exceptions.ConnectionError, exceptions.HttpServerError, exceptions.DiscoveryFailure)


class PluginLogin:
    def __init__(self, credentials: Credentials, wire: Wire) -> None:
        self._credentials = credentials
        self._wire = wire
        self._plugin = _load(credentials)

    async def __call__(self) -> Token:
        try:
            return await asyncio.to_thread(self._log_in)
        except CloudError:
            raise
        except Exception as error:  # plugins are other people's code, and raise what they like
            meaning = Meaning.UNAVAILABLE if isinstance(error, _TRANSIENT) else Meaning.UNAUTHENTICATED
            text = one_line(str(error) or type(error).__name__, self._credentials.secrets)
            detail = f"cannot log in with {self._credentials.method}: {text}"
            raise CloudError(meaning, KEYSTONE, detail) from None

    def _log_in(self) -> Token:
        given, tls, plugin = self._credentials, self._credentials.tls, self._plugin
        cert: Any = (tls.cert_file, tls.key_file) if tls.key_file else tls.cert_file or None
        http = session.Session(
            verify=False if tls.insecure else tls.ca_file or True,
            cert=cert,
            timeout=self._wire.timeout,
            user_agent=self._wire.user_agent,
            redirect=False,
        )
        try:
            plugin.invalidate()
            headers = plugin.get_headers(http) or {}
            access = plugin.get_access(http) if hasattr(plugin, "get_access") else None
        finally:
            http.session.close()
        if access is None:  # no Keystone is involved, so endpoints come from overrides alone
            identity = Identity(given["project_id"], given["project_name"], "", given.region, frozenset())
            return Token(headers, math.inf, (), identity)
        lifetime = access.expires.timestamp() - self._wire.clock.now()
        if access.version == "v3":
            return token_from(access._data["token"], headers, lifetime, given)
        entries = tuple(
            CatalogEntry(service["type"], key.removesuffix("URL"), at.get("region", ""), url)
            for service in access.service_catalog.catalog
            for at in service["endpoints"]
            for key, url in at.items()
            if key.endswith("URL")
        )
        region = region_in_use(entries, given)
        roles = frozenset(access.role_names)
        identity = Identity(access.project_id, access.project_name, access.user_id, region, roles)
        return Token(headers, lifetime, entries, identity)


def _load(credentials: Credentials) -> Any:
    try:
        loader: Any = loading.get_plugin_loader(credentials.method)
        options: dict[str, Any] = {}
        for option in loader.get_options():
            names = [option.dest, *(old.dest for old in option.deprecated)]
            if value := next((credentials[name] for name in names if credentials[name]), ""):
                options[option.dest] = value
        if "auth_methods" in options:  # v3multifactor takes the options of each of its methods
            options = dict(credentials.options) | {"auth_methods": options["auth_methods"].split(",")}
        return loader.load_from_options(**options)
    except exceptions.NoMatchingPlugin:
        raise UserError(f"auth_type {credentials.method!r} is not an installed keystoneauth plugin") from None
    except (exceptions.ClientException, ImportError, TypeError, ValueError) as error:
        raise UserError(
            f"auth_type {credentials.method}: {one_line(str(error), credentials.secrets)}"
        ) from None
