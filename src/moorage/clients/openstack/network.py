"""The real transport, to a cloud or to a file's URL: its certificates, and the proxies of the environment."""

import io
import ipaddress
import urllib.request
from urllib.parse import urlsplit

from moorage import __version__
from moorage.clients.openstack import downloads
from moorage.clients.openstack.wire import Wire
from moorage.support.clock import Clock
from moorage.support.config import Tls
from moorage.support.http import Transport
from moorage.support.http.network import NetworkTransport
from moorage.support.telemetry.metrics import Metrics


def transport_for(tls: Tls) -> Transport:
    return NetworkTransport(tls.context(), proxy_for)


async def fetch(url: str, ca_pem: str, limit: int) -> bytes:
    """Returns what is at a URL outside the cloud, or raises `UserError`, as it does beyond `limit` bytes.

    It trusts the system's authorities, and `ca_pem`.
    """
    tls = Tls().context()
    if ca_pem:
        tls.load_verify_locations(cadata=ca_pem)
    transport, file = NetworkTransport(tls, proxy_for), io.BytesIO()
    try:
        await downloads.copy(
            Wire(transport, Clock(), Metrics(), 60, f"moorage/{__version__}"), url, {}, file, limit
        )
    finally:
        await transport.close()
    return file.getvalue()


def proxy_for(origin: str) -> str | None:
    """Returns the proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose, in either case."""
    proxies = urllib.request.getproxies_environment()
    url = urlsplit(origin)
    proxy = proxies.get(url.scheme)
    if not proxy or any(
        _exempts(rule.strip().lower(), url.hostname or "", url.netloc)
        for rule in proxies.get("no", "").split(",")
    ):
        return None
    return proxy


def _exempts(rule: str, host: str, host_and_port: str) -> bool:
    """Says whether an entry of NO_PROXY covers the host. Clusters put CIDRs there, which urllib ignores."""
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False)
    except ValueError:
        domain = rule.removeprefix("*").removeprefix(".")
        return rule == "*" or (
            bool(domain) and any(f".{name}".endswith(f".{domain}") for name in (host, host_and_port))
        )
