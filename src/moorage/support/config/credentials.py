"""How to reach a cloud and log in to it, whichever file or variables that came from."""

import hashlib
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from moorage.support import pem
from moorage.support.config.files import INVISIBLE, Files, is_blank
from moorage.support.errors import UserError

# The values of keystoneauth's `auth_type` that we speak ourselves, and Keystone's name for each method.
_METHODS = {
    "password": "password",
    "v3password": "password",
    "token": "token",
    "v3token": "token",
    "applicationcredential": "application_credential",
    "v3applicationcredential": "application_credential",
}
_SECRET_OF = {
    "token": "token",
    "application_credential": "application_credential_secret",
    "password": "password",
}
_OLD_NAMES = {"tenant_id": "project_id", "tenant_name": "project_name", "user_name": "username"}
# Any other key may be a piece of a password, and is never repeated.
_PLAIN_OPTION = re.compile(r"username|password|[a-z_]{1,40}_(?:id|name|secret)")
_WRAPPERS = {"``": "backticks", "''": "single quotes", "\u201c\u201d": "typographic quotes"}


class Tls(Struct, frozen=True, kw_only=True):
    """The authorities to trust, and the client certificate to present."""

    ca_pem: str = ""  # replaces the system's roots
    ca_file: str = ""  # where `ca_pem` came from, if from a file
    cert_file: str = ""
    key_file: str = ""
    cert_digest: str = ""  # of both files, so that a renewed certificate compares as different
    insecure: bool = False

    @classmethod
    def read(
        cls, files: Files, *, ca_file: str, ca_pem: str, cert_file: str, key_file: str, insecure: bool
    ) -> "Tls":
        """Reads and checks the files. A blank path or content means none, as templates write it."""
        ca_file, cert_file, key_file = ("" if is_blank(p) else p for p in (ca_file, cert_file, key_file))
        pair = [files.text(path, "the client certificate or key") for path in (cert_file, key_file) if path]
        if all(map(is_blank, pair)):
            pair, cert_file, key_file = [], "", ""
        if ca_file:
            ca_pem = files.text(ca_file, "the CA file")
        if is_blank(ca_pem):
            ca_pem = ca_file = ""
        tls = cls(
            ca_pem=ca_pem,
            ca_file=_expanded(ca_file),
            cert_file=_expanded(cert_file),
            key_file=_expanded(key_file),
            cert_digest=hashlib.sha256("".join(pair).encode()).hexdigest() if pair else "",
            insecure=insecure,
        )
        if tls.ca_file or tls.ca_pem or tls.cert_file:
            tls.context()  # so that a broken file is refused while the old credentials are still in use
        return tls

    def context(self) -> ssl.SSLContext:
        """Returns an SSL context with these settings, or raises if a file is unusable."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.ca_pem or self.ca_file:
            try:
                context.load_verify_locations(cadata=pem.for_ssl(self.ca_pem))
            except (ssl.SSLError, ValueError):
                raise UserError(f"{self.ca_file or 'the inline CA'} holds no PEM certificate") from None
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, an intermediate will do
        else:
            context.load_default_certs()
        if self.cert_file:
            paths = filter(None, (self.cert_file, self.key_file))
            texts = [Files().text(path, "the client certificate or key") for path in paths]
            try:
                pem.load_pair(context, *(text.encode() for text in texts))
            except OSError:
                raise UserError(
                    f"the client certificate {self.cert_file} and its key must be a matching PEM pair "
                    "with no passphrase"
                ) from None
        if self.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context


class Credentials(Struct, frozen=True, kw_only=True):
    """All that it takes to log in; equal ones log in alike. Make them with `of`, which checks them."""

    method: str  # password, application_credential, token, or else the name of a keystoneauth plugin
    options: tuple[tuple[str, str], ...]  # under keystoneauth's names, sorted
    region: str = ""
    interface: str = "public"
    tls: Tls = Tls()
    endpoint_overrides: tuple[tuple[str, str], ...] = ()  # service type and URL

    @classmethod
    def of(
        cls,
        auth: Mapping[str, str],
        *,
        auth_type: str = "",
        region: str = "",
        interface: str = "",
        tls: Tls | None = None,
        endpoint_overrides: Mapping[str, str] | None = None,
        source: str = "the credentials",
    ) -> "Credentials":
        """Returns checked credentials. `auth` is as in clouds.yaml: auth_url, username, password and so on."""
        auth = {name: value for name, value in auth.items() if name == "password" or not is_blank(value)}
        auth_type, region, interface = ("" if is_blank(v) else v for v in (auth_type, region, interface))
        options = {new: auth[old] for old, new in _OLD_NAMES.items() if auth.get(old)}
        options |= {name: value for name, value in auth.items() if value and name not in _OLD_NAMES}
        overrides = {
            name: url.strip() for name, url in (endpoint_overrides or {}).items() if not is_blank(url)
        }
        interface = interface.lower().removesuffix("url") or "public"
        try:
            method = _method(auth_type.lower(), options)
            if method in _SECRET_OF:
                _check_complete(method, options)
                options["auth_url"] = options["auth_url"].strip()
                _check_url("the auth URL", options["auth_url"])
            for name, url in overrides.items():
                _check_url(f"the endpoint override for {name}", url)
            if interface not in ("public", "internal", "admin"):
                raise UserError("the interface (endpoint type) must be public, internal or admin")
        except UserError as error:
            raise UserError(f"{source}: {error}") from None
        return cls(
            method=method,
            options=tuple(sorted(options.items())),
            region=region,
            interface=interface,
            tls=tls or Tls(),
            endpoint_overrides=tuple(sorted(overrides.items())),
        )

    def __getitem__(self, option: str) -> str:
        return dict(self.options).get(option, "")

    @property
    def needs_plugin(self) -> bool:
        return self.method not in _SECRET_OF

    @property
    def secrets(self) -> list[str]:
        """The values that must never be shown."""
        return [value for name, value in self.options if re.search("pass|secret|token$|code$|key$", name)]

    @property
    def warnings(self) -> tuple[str, ...]:
        """Names the values that hold an invisible character. They are sent as they are, since a name may."""
        return tuple(
            f"{name} holds an invisible character, such as a no-break space"
            for name, value in (*self.options, ("region_name", self.region))
            if INVISIBLE.search(value) and _PLAIN_OPTION.fullmatch(name)
        )

    @property
    def quoting_hint(self) -> str:
        """What looks mistyped, if anything, to explain a login that was refused."""
        secret = self[_SECRET_OF.get(self.method, "password")]
        if len(secret) > 2 and (wrapper := _WRAPPERS.get(secret[0] + secret[-1])):
            return f"the secret is wrapped in {wrapper}, which are sent as part of it; use double quotes"
        if secret != secret.strip():
            return "the secret begins or ends with white space, which is sent as part of it"
        return next(iter(self.warnings), "")

    def __repr__(self) -> str:
        return f"<Credentials: {self.method} at {self['auth_url']}>"

    def __rich_repr__(self) -> list[tuple[str, str]]:
        return [("method", self.method), ("auth_url", self["auth_url"])]


def _expanded(path: str) -> str:
    return str(Path(path).expanduser()) if path else ""


def is_plugin(auth_type: str) -> bool:
    """Whether logging in this way takes keystoneauth."""
    return bool(auth_type) and auth_type.lower() not in _METHODS


def _method(auth_type: str, options: Mapping[str, str]) -> str:
    if is_plugin(auth_type):
        return auth_type
    named = _METHODS.get(auth_type)
    # Generators write `auth_type: password` whatever the secret is, and the Go tools go by the secret.
    if named and (named != "password" or "password" in options):
        return named
    return next((method for method, secret in _SECRET_OF.items() if secret in options), "password")


def _check_complete(method: str, options: Mapping[str, str]) -> None:
    def need(what: str, *names: str) -> None:
        if not any(name in options for name in names):
            raise UserError(f"{what} is missing")

    need("the auth URL", "auth_url")
    if method == "token":
        need("the token", "token")
        if not re.fullmatch(r"[!-~]+", options["token"]):
            raise UserError("the token holds white space or other characters that no token has")
    elif method == "password":
        need("a password, an application credential secret or a token", "password")
        need("the user's name or id", "username", "user_id")
    else:
        need("the application credential's secret", "application_credential_secret")
        need("the application credential's id", "application_credential_id", "application_credential_name")
        need("the user of the named credential", "application_credential_id", "username", "user_id")


def _check_url(what: str, url: str) -> None:
    if not is_http_url(url):
        raise UserError(f"{what} must look like https://host:port/path, with no user, query or spaces")


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(valid and re.fullmatch(r"[!-~]+", url) and not re.search(r"[@?#\\]", url))
