"""Finds the API server and our credentials: in a kubeconfig, or in the Pod that we run in."""

import asyncio
import contextlib
import os
import re
import ssl
import types
from datetime import datetime
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from moorage.clock import Clock
from moorage.errors import UserError
from moorage.http.network import NetworkTransport
from moorage.kube.errors import Failure, KubeError
from moorage.kube.wire import Connection
from moorage.telemetry.text import printable

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60.0  # the kubelet replaces a token when a fifth of its life, two minutes or more, is left
PLUGIN_SECONDS = 300.0  # it may wait for a person to log in
KUBECONFIG_BYTES = 16 * 2**20


async def connect(kubeconfig: str | None, clock: Clock, server: str | None = None) -> Connection:
    """Tries `kubeconfig`, $KUBECONFIG, the Pod's service account, then ~/.kube/config. Sends nothing.

    `server` replaces the address. The caller closes the transport.
    """
    paths = [kubeconfig] if kubeconfig else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [path for path in paths if path]
    if not paths and (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        return await _in_cluster(server or f"https://{f'[{host}]' if ':' in host else host}:{port}", clock)
    wanted = [Path(path).expanduser() for path in paths or ["~/.kube/config"]]
    if not (files := [path for path in wanted if path.exists()]):
        raise UserError(f"there is no kubeconfig at {wanted[0]}; name one with --kubeconfig or KUBECONFIG")
    credentials = _Kubeconfig(files, clock)
    settings = await credentials.load()
    transport = NetworkTransport(
        credentials.tls, lambda origin: settings.proxy or _proxy(origin), settings.tls_server_name
    )
    return Connection(_address(server or settings.host), transport, credentials)


def own_namespace() -> str | None:
    """That of the Pod we run in, if any."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return None


async def _in_cluster(url: str, clock: Clock) -> Connection:
    credentials = _TokenFile(SERVICE_ACCOUNT / "token", clock)
    await credentials.authorization()
    try:
        tls = ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt")
    except OSError as error:
        raise UserError(f"cannot use {SERVICE_ACCOUNT / 'ca.crt'}: {error.strerror}") from None
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # older clusters' certificates lack key identifiers
    return Connection(_address(url), NetworkTransport(tls, _proxy), credentials)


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
    """From the environment as Go reads it: NO_PROXY may hold networks, and loopback is never proxied."""
    parts = urlsplit(origin)
    host, proxies = parts.hostname or "", getproxies()
    if host == "localhost" or proxy_bypass(parts.netloc):
        return None
    for network in ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]:
        with contextlib.suppress(ValueError):
            if ip_address(host) in ip_network(network.strip(), strict=False):
                return None
    return proxies.get(parts.scheme)


class _TokenFile:
    def __init__(self, path: Path, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        self._header = ""
        self._good_until = 0.0

    async def authorization(self) -> str:
        if self._clock.now() >= self._good_until:
            try:
                self._header = f"Bearer {self._path.read_text().strip()}"
            except OSError as error:
                if not self._header:
                    raise UserError(
                        f"cannot read the service account's token {self._path}: {error.strerror}; "
                        "mount it (automountServiceAccountToken) or pass --kubeconfig"
                    ) from None
            self._good_until = self._clock.now() + REREAD_SECONDS
        return self._header

    def rejected(self) -> None:
        self._good_until = 0.0


class _Kubeconfig:
    """Reads the files again, and so runs their plugin again, when the credentials expire or are refused."""

    def __init__(self, files: list[Path], clock: Clock) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._files = files
        self._name = os.pathsep.join(map(str, files))
        self._clock = clock
        self._header: str | None = None
        self._good_until = 0.0
        self._loading = asyncio.Lock()

    async def authorization(self) -> str | None:
        async with self._loading:
            if self._clock.now() >= self._good_until:
                try:
                    await self.load()
                except UserError as error:
                    raise KubeError(Failure.UNAUTHENTICATED, str(error)) from None
        return self._header

    def rejected(self) -> None:
        self._good_until = 0.0

    async def load(self) -> types.SimpleNamespace:
        # Half a second and 40 MB, which a controller inside its cluster never pays.
        from kubernetes_asyncio.config.kube_config import KubeConfigLoader

        settings = types.SimpleNamespace(
            api_key={}, host="", verify_ssl=True, proxy=None, tls_server_name=None
        )
        try:
            loader = KubeConfigLoader(self._merged())
            async with asyncio.timeout(PLUGIN_SECONDS):
                await loader.load_and_set(settings)
            self._trust(settings)
        except UserError:
            raise
        except Exception as error:  # the loader lets through whatever a malformed file makes it raise
            raise UserError(f"cannot use the kubeconfig {self._name}: {_explained(error)}") from None
        header = settings.api_key.get("BearerToken")
        self._header = " ".join(header.split()) if header else None
        expiry: datetime | None = getattr(loader, "exec_plugin_expiry", None)
        self._good_until = expiry.timestamp() - 10 if expiry else float("inf")
        return settings

    def _trust(self, settings: types.SimpleNamespace) -> None:
        if not settings.verify_ssl:
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        elif authority := getattr(settings, "ssl_ca_cert", None):
            self.tls.load_verify_locations(authority)
        else:
            self.tls.load_default_certs()
        if certificate := getattr(settings, "cert_file", None):
            self.tls.load_cert_chain(certificate, settings.key_file, password="")

    def _merged(self) -> dict[str, Any]:
        """The first file to define a thing wins. The loader's own merge would quote tokens in errors."""
        merged: dict[str, Any] = {"clusters": [], "contexts": [], "users": []}
        for path in self._files:
            document = _read(path)
            if document.get("current-context"):
                merged.setdefault("current-context", document["current-context"])
            for section in ("clusters", "contexts", "users"):
                for entry in document.get(section) or ():
                    if all(entry["name"] != known["name"] for known in merged[section]):
                        _anchor(entry.get(section[:-1]) or {}, path.absolute().parent)
                        merged[section].append(entry)
        if "current-context" not in merged:
            raise UserError(f"the kubeconfig {self._name} has no current-context")
        return merged


def _read(path: Path) -> dict[str, Any]:
    import yaml

    try:
        with path.open("rb") as file:
            data = file.read(KUBECONFIG_BYTES + 1)
        if len(data) > KUBECONFIG_BYTES:
            raise UserError(f"the kubeconfig {path} is larger than {KUBECONFIG_BYTES // 2**20} MiB")
        document = yaml.safe_load(data) or {}
    except OSError as error:
        raise UserError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except yaml.YAMLError as error:  # its text quotes the line, which may hold a key
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"the kubeconfig {path} is not valid YAML{where}") from None
    if not isinstance(document, dict):
        raise UserError(f"{path} is not a kubeconfig")
    return document


def _anchor(entry: dict[str, Any], folder: Path) -> None:
    """Paths are relative to the file that holds them."""
    for name in ("certificate-authority", "client-certificate", "client-key", "tokenFile"):
        if entry.get(name):
            entry[name] = str(folder / entry[name])
    if (plugin := entry.get("exec")) and os.sep in plugin.get("command", ""):
        plugin["command"] = str(folder / plugin["command"])


def _explained(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return f"a certificate or key is unusable ({error.reason or 'not PEM'})"
    if isinstance(error, TimeoutError):
        return f"its exec plugin did not finish within {PLUGIN_SECONDS:g} s"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}"
    if type(error).__name__ == "ConfigException":
        return printable(str(error).removeprefix("Invalid kube-config file. "))
    return "an entry is incomplete or has the wrong type"
