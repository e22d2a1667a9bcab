"""The routes of an Ingress on ports 443 and 80."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.frontends.ingress import pools, routes
from moorage.frontends.ingress.names import Names
from moorage.frontends.ingress.objects import IngressSpec, ServiceBackend
from moorage.frontends.ingress.pools import NO_BACKEND
from moorage.frontends.ingress.routes import Route
from moorage.model.balancer import Certificate, Listener, Policy, Rule
from moorage.model.refs import Fields, Ref

MODES = ("redirect", "serve", "closed")

_FORWARDED = dict.fromkeys(("X-Forwarded-For", "X-Forwarded-Port", "X-Forwarded-Proto"), "true")
_PERMANENT = 308  # unlike 301, it keeps the method and the body


class Listeners:
    """Builds an Ingress's listeners, and collects in `backends` what they send requests to."""

    def __init__(self, spec: IngressSpec, table: Sequence[Route], names: Names, settings: Fields) -> None:
        """Every listener gets `settings`."""
        self._spec = spec
        self._table = table
        self._names = names
        self._settings = settings
        self._default = pools.key(spec.default_backend.service) if spec.default_backend else None
        self.backends = dict.fromkeys(route.backend for route in table)
        if spec.default_backend:
            self.backends[spec.default_backend.service] = None

    def with_routes(self, certificates: tuple[Certificate, ...], mode: str) -> tuple[Listener, ...]:
        """Returns the listeners with their policies. `mode` says what port 80 does beside TLS."""
        everything = _ordered(list(map(_routed, self._table)))
        if not self._spec.tls:
            return (self._plain(self._default, everything),)
        secure = self._secure(everything, certificates)
        if mode == "closed":
            return (secure,)
        plain = self._plain(self._default, everything) if mode == "serve" else self._redirecting()
        return (secure, plain) if plain.pool or plain.policies else (secure,)

    def without_routes(self, certificates: tuple[Certificate, ...]) -> tuple[Listener, ...]:
        """Returns both listeners without routes, for a load balancer that is to keep those that it has."""
        plain = replace(self._plain(None, ()), closed_at_takeover=False)
        return plain, self._secure((), certificates if self._spec.tls else None)

    def _secure(self, policies: tuple[Policy, ...], certificates: tuple[Certificate, ...] | None) -> Listener:
        fields = self._fields(self._names.balancer, "TERMINATED_HTTPS", 443)
        return Listener(
            key="https", fields=fields, pool=self._default, policies=policies, certificates=certificates
        )

    def _redirecting(self) -> Listener:
        """Returns the listener on port 80 that redirects what TLS covers, and serves the rest.

        An entry of `tls` without hosts covers everything.
        """
        spec = self._spec
        patterns = {host for each in spec.tls for host in each.hosts}
        everything = not all(each.hosts for each in spec.tls)
        covered = [
            host
            for host in routes.named_hosts(spec)
            if everything or host in patterns or f"*.{host.partition('.')[2]}" in patterns
        ]
        redirects = [_to_https(host) for host in covered if not routes.is_wildcard(host)]
        if everything:
            return self._plain(None, _ordered(redirects))

        served = [_routed(each) for each in self._table if each.host not in covered]
        # Octavia redirects only to a fixed host, so a wildcard has to be turned away. A REJECT would not do:
        # it is applied before every redirect, whatever its position.
        unanswered = []
        if served or self._default:
            unanswered = [_to_503(host) for host in covered if routes.is_wildcard(host)]
        if unanswered:
            self.backends[NO_BACKEND] = None
        return self._plain(self._default, _ordered([*redirects, *unanswered, *served]))

    def _plain(self, pool: str | None, policies: tuple[Policy, ...]) -> Listener:
        beside_tls = bool(self._spec.tls)
        name = self._names.second_listener if beside_tls else self._names.balancer
        fields = self._fields(name, "HTTP", 80)
        return Listener(
            key="http", fields=fields, pool=pool, policies=policies, closed_at_takeover=beside_tls
        )

    def _fields(self, name: str, protocol: str, port: int) -> Fields:
        return {
            "name": name,
            "protocol": protocol,
            "protocol_port": port,
            "insert_headers": _FORWARDED,
            **self._settings,
        }


class _Entry(NamedTuple):
    host: str
    path: str
    rules: tuple[Rule, ...]
    fields: Fields


def _routed(route: Route) -> _Entry:
    return _Entry(route.host, route.path, route.rules(), _to_pool(route.backend))


def _to_503(host: str) -> _Entry:
    return _Entry(host, "", routes.host_rules(host), _to_pool(NO_BACKEND))


def _to_pool(backend: ServiceBackend) -> Fields:
    return {"action": "REDIRECT_TO_POOL", "redirect_pool_id": Ref(pools.key(backend))}


def _to_https(host: str) -> _Entry:
    fields = {
        "action": "REDIRECT_PREFIX",
        "redirect_prefix": f"https://{host}",
        "redirect_http_code": _PERMANENT,
    }
    return _Entry(host, "", routes.host_rules(host), fields)


def _ordered(entries: Sequence[_Entry]) -> tuple[Policy, ...]:
    """Returns entries, given the most specific first, as policies that stay behind those which they overlap."""
    earlier: dict[str, list[int]] = {}
    policies = []
    for index, entry in enumerate(entries):
        behind = {
            other for other in earlier.get(entry.host, ()) if entries[other].path.startswith(entry.path)
        }
        if not entry.host or routes.is_wildcard(entry.host):
            for host, others in earlier.items():
                if host != entry.host and (not entry.host or routes.covers(entry.host, host)):
                    behind.update(others)
        earlier.setdefault(entry.host, []).append(index)
        policies.append(Policy(rules=entry.rules, fields=entry.fields, behind=frozenset(behind)))
    return tuple(policies)
