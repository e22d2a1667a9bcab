"""What the rules of an Ingress mean, and the L7 rules that say the same to Octavia."""

import string
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec import Struct

from moorage.frontends.ingress.objects import IngressSpec, ServiceBackend
from moorage.frontends.shared.controller.annotations import invalid
from moorage.model.balancer import Rule

MOST_ROUTES = 500
MOST_RULES = 2000  # L7 rules of all routes; a long path or host takes several
MOST_HOSTS = 500
MOST_SECRETS = 100
LONGEST_PATH = 2000  # bytes, as a client sends it

_VALUE_LIMIT = 255
_PLAIN = frozenset(string.ascii_letters + string.digits + "/_-%")
# What a browser leaves as it is in a path. HAProxy compares paths without decoding them.
_SENT_AS_IS = "".join(char for char in string.punctuation if char not in '"#<>?`{}')
_TYPES = ("Exact", "Prefix", "ImplementationSpecific")


class Route(Struct, frozen=True):
    host: str  # empty for any
    path: str  # as a client sends it
    type: str
    backend: ServiceBackend

    def __str__(self) -> str:
        return f"{self.host}{self.path[:120]} ({self.type})"

    def rules(self) -> tuple[Rule, ...]:
        # By path element, so /foo takes /foo/bar and not /foobar. The third type is a plain prefix of the text.
        end = {"Exact": "$", "Prefix": "" if self.path == "/" else "(/|$)"}.get(self.type, "")
        return host_rules(self.host) + _anchored("PATH", "", _path_tokens(self.path), end)


def of(spec: IngressSpec) -> tuple[list[Route], list[Route]]:
    """Returns the routes, the most specific first, and those that an earlier one with another backend hides."""
    listed = [(rule.host, path) for rule in spec.rules for path in rule.http.paths]
    for what, count, limit in (
        ("paths", len(listed), MOST_ROUTES),
        ("hosts", len(named_hosts(spec)), MOST_HOSTS),
        ("Secrets", len(spec.secret_names()), MOST_SECRETS),
    ):
        if count > limit:
            raise invalid(f"The Ingress has {count} {what}, and the limit is {limit}.")
    routes: dict[tuple[str, str, str], Route] = {}
    hidden, rules = [], 0
    for host, each in listed:
        path, type = quote(each.path or "/", safe=_SENT_AS_IS), each.path_type
        if len(path) > LONGEST_PATH:
            raise invalid(f"The path {path[:80]}... is longer than the limit of {LONGEST_PATH} bytes.")
        if type == "Prefix":
            path = path.rstrip("/") or "/"
        elif type != "Exact":
            type = "Prefix" if path == "/" else "ImplementationSpecific"
        route = Route(host, path, type, each.backend.service)
        if routes.setdefault((host, path, type), route) != route:
            hidden.append(route)
        rules += len(route.rules())
        if rules > MOST_RULES:
            raise invalid(
                f"The paths and hosts of the Ingress take more than the limit of {MOST_RULES} L7 rules."
            )
    return sorted(routes.values(), key=_precedence), hidden


def _precedence(route: Route) -> tuple[object, ...]:
    return host_precedence(route.host), -len(route.path), _TYPES.index(route.type), route.path


def host_precedence(host: str) -> tuple[int, str]:
    return 2 if not host else 1 if is_wildcard(host) else 0, host


def is_wildcard(host: str) -> bool:
    return host.startswith("*.")


def covers(pattern: str, host: str) -> bool:
    """Says whether every request for `host`, which may be a wildcard too, is one for `pattern`."""
    return pattern == host or (is_wildcard(pattern) and host.partition(".")[2] == pattern[2:])


def host_rules(host: str) -> tuple[Rule, ...]:
    if not host:
        return ()
    # A wildcard stands for exactly one label. The Host header may carry a port.
    start, name = (r"[^.]+\.", host[2:]) if is_wildcard(host) else ("", host)
    return _anchored("HOST_NAME", start, map(_literal, name), "(:[0-9]+)?$")


def _literal(char: str) -> str:
    """Returns a regular expression for one character, with punctuation in hexadecimal.

    Octavia escapes neither quotes nor `#` in HAProxy's configuration.
    """
    if char in _PLAIN:
        return char
    return r"\." if char == "." else "".join(rf"\x{byte:02x}" for byte in char.encode())


def _path_tokens(path: str) -> list[str]:
    """Returns a regular expression for each character. Clients disagree on the case of a percent escape."""
    return [
        f"[{char.upper()}{char.lower()}]"
        if char in "ABCDEFabcdef" and "%" in path[max(0, index - 2) : index]
        else _literal(char)
        for index, char in enumerate(path)
    ]


def _anchored(type: str, start: str, tokens: Iterable[str], end: str) -> tuple[Rule, ...]:
    """Returns rules that together match `start`, one character for each token, and `end`.

    A value has a limited length, so a long one goes on in a further rule, which skips what is already matched.
    """
    values = [f"^{start}"]
    for index, token in enumerate(tokens):
        if len(values[-1]) + len(token) + len(end) > _VALUE_LIMIT:
            values.append(f"^{start}.{{{index}}}")
        values[-1] += token
    values[-1] += end
    return tuple(Rule(type, "REGEX", value) for value in values)


def named_hosts(spec: IngressSpec) -> Sequence[str]:
    hosts = {rule.host for rule in spec.rules} | {host for each in spec.tls for host in each.hosts}
    return sorted(hosts - {""}, key=host_precedence)
