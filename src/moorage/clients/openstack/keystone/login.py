"""Logs in to Keystone v3 with a password, an application credential or a token, scoped to a project or trust.

These go through our own transport, so they need no thread and no keystoneauth. `plugin` has the rest.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Protocol

from msgspec import Struct

from moorage.clients.openstack import catalog
from moorage.clients.openstack.catalog import CatalogEntry
from moorage.clients.openstack.classify import one_line
from moorage.clients.openstack.limiter import http_date
from moorage.clients.openstack.wire import Call, Refusal, Reply, Wire
from moorage.model.apis import KEYSTONE, NEUTRON
from moorage.model.cloud import Identity
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config import Credentials


class Token(Struct, frozen=True, eq=False):
    """What a login yields."""

    headers: Mapping[str, str]  # what authorises a request
    lifetime: float  # seconds from now, so that our clock need not agree with Keystone's
    catalog: tuple[CatalogEntry, ...]
    identity: Identity
    details: Mapping[str, Any] = {}  # all that Keystone says of it

    def __repr__(self) -> str:
        return f"<Token for project {self.identity.project_id}>"


class Login(Protocol):
    """A way to log in."""

    async def __call__(self) -> Token:
        """Tries once to log in. Raises a CloudError that means UNAUTHENTICATED, THROTTLED or UNAVAILABLE."""


class KeystoneLogin:
    """Logs in with one of Keystone's own methods."""

    def __init__(self, credentials: Credentials, wire: Wire) -> None:
        self._credentials = credentials
        self._wire = wire

    async def __call__(self) -> Token:
        credentials = self._credentials
        if not credentials["auth_url"]:
            raise CloudError(Meaning.UNAUTHENTICATED, KEYSTONE, "there are no credentials for OpenStack")
        url = catalog.endpoint(KEYSTONE, credentials["auth_url"]).base + "/auth/tokens"
        scope, given = _scope(credentials), credentials["token"]
        try:
            if credentials.method == "token" and not scope:
                # Exchanging the token would drop its scope, so ask what it is good for and use it as it is.
                call = Call(KEYSTONE, "GET", url, "token_get", headers={"X-Subject-Token": given})
                return self._token(
                    await self._wire.send(call, {"X-Auth-Token": given}), given, just_issued=False
                )
            identity = {"methods": [credentials.method], credentials.method: _proof(credentials)}
            body = {"auth": {"identity": identity, **({"scope": scope} if scope else {})}}
            reply = await self._wire.send(Call(KEYSTONE, "POST", url, "token_create", body), {})
        except Refusal as refusal:
            raise self._failure(refusal) from None
        return self._token(reply, reply.headers.get("x-subject-token", ""), just_issued=True)

    def _token(self, reply: Reply, secret: str, just_issued: bool) -> Token:
        try:
            token = reply.body["token"]
            issued = token.get("issued_at") if just_issued else None
            now = _seconds(issued) if issued else http_date(reply.headers.get("date", ""))
            lifetime = _seconds(token["expires_at"]) - (now or self._wire.clock.now())
            if secret:
                return token_from(token, {"X-Auth-Token": secret}, lifetime, self._credentials)
        except (LookupError, TypeError, ValueError, AttributeError):
            pass
        problem = f"cannot log in: {self._credentials['auth_url']} does not answer as Keystone v3 does"
        raise CloudError(Meaning.UNAVAILABLE, KEYSTONE, problem)

    def _failure(self, refusal: Refusal) -> Refusal:
        """Returns the refusal as a failure to log in, with advice."""
        credentials = self._credentials
        meaning, advice = Meaning.UNAUTHENTICATED, credentials.quoting_hint or _ADVICE[credentials.method]
        if refusal.meaning is Meaning.THROTTLED:
            meaning, advice = Meaning.THROTTLED, ""
        elif refusal.meaning in (Meaning.UNAVAILABLE, Meaning.UNKNOWN_RESULT, Meaning.UNSUPPORTED):
            meaning, advice = Meaning.UNAVAILABLE, "check the auth URL" if refusal.status < 500 else ""
            if "CERTIFICATE_VERIFY_FAILED" in refusal.detail:
                advice = "for a private authority, set ca-file (cacert in clouds.yaml)"
        # A 404 here is about the user or the credential, never about the resource that a caller asked for.
        detail = f"cannot log in: {one_line(refusal.detail, [credentials['token']])}"
        failure = Refusal(
            meaning,
            KEYSTONE,
            f"{detail.rstrip('.')}; {advice}" if advice else detail,
            request_id=refusal.request_id,
            retry_after=refusal.retry_after,
        )
        failure.status = refusal.status
        return failure


_ADVICE = {
    "password": "check the user, the password, their domain and the project",
    "application_credential": "check the application credential's id and secret, and that it has not expired",
    "token": "the token may have expired, or may not be valid for this project",
}


def token_from(
    body: Mapping[str, Any], headers: Mapping[str, str], lifetime: float, given: Credentials
) -> Token:
    """Builds a Token from `body`, the `token` object of a Keystone v3 reply."""
    if not body.get("project"):
        raise CloudError(
            Meaning.UNAUTHENTICATED,
            KEYSTONE,
            "the login works, but names no project; set tenant-id or tenant-name "
            "(project_id or project_name in clouds.yaml)",
        )
    entries = tuple(
        CatalogEntry(
            service["type"], at["interface"], at.get("region_id") or at.get("region") or "", at["url"]
        )
        for service in body.get("catalog", ())
        for at in service.get("endpoints", ())
    )
    identity = Identity(
        project_id=body["project"]["id"],
        project_name=body["project"].get("name", ""),
        user_id=body["user"]["id"],
        region=region_in_use(entries, given),
        roles=frozenset(role["name"] for role in body.get("roles", ())),
    )
    return Token(headers, lifetime, entries, identity, body)


def region_in_use(entries: tuple[CatalogEntry, ...], credentials: Credentials) -> str:
    """Returns the configured region, or else the one in which the catalog has Neutron, which every owner needs."""
    if credentials.region:
        return credentials.region
    usable = [entry for entry in entries if entry.interface == credentials.interface and entry.region]
    networks = [entry for entry in usable if entry.type == NEUTRON.type]
    return min((entry.region for entry in networks or usable), default="")


def _seconds(timestamp: str) -> float:
    moment = datetime.fromisoformat(timestamp)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _proof(given: Credentials) -> dict[str, Any]:
    if given.method == "token":
        return {"id": given["token"]}
    user: dict[str, Any] = {"id": given["user_id"]}
    if not given["user_id"]:
        user = {"name": given["username"], "domain": _domain(given, "user_", "", "default_", "project_")}
    if given.method == "password":
        return {"user": user | {"password": given["password"]}}
    secret = {"secret": given["application_credential_secret"]}
    if given["application_credential_id"]:
        return secret | {"id": given["application_credential_id"]}
    return secret | {"name": given["application_credential_name"], "user": user}


def _scope(given: Credentials) -> dict[str, Any] | None:
    if given.method == "application_credential":
        return None  # it has its own, and Keystone refuses another
    if given["trust_id"]:
        return {"OS-TRUST:trust": {"id": given["trust_id"]}}
    if given["project_id"]:
        return {"project": {"id": given["project_id"]}}
    if given["project_name"]:
        domain = _domain(given, "project_", "", "default_", "user_")
        return {"project": {"name": given["project_name"], "domain": domain}}
    return None


def _domain(given: Credentials, *prefixes: str) -> dict[str, str]:
    for prefix in prefixes:
        for by in ("id", "name"):
            if value := given[f"{prefix}domain_{by}"]:
                return {by: value}
    return {"id": given["default_domain"] or "default"}
