"""What the rules of an Ingress mean."""

import string
from collections.abc import Sequence
from urllib.parse import quote

from moorage.frontends.ingress.objects import IngressSpec
from moorage.frontends.shared.controller.annotations import invalid
from moorage.frontends.shared.routing import table
from moorage.frontends.shared.routing.table import Route
from moorage.model import l7rules
from moorage.model.l7rules import PathType

MOST_ROUTES = 500
MOST_RULES = 2000  # L7 rules of all routes; a long path or host takes several
MOST_HOSTS = 500
MOST_SECRETS = 100
LONGEST_PATH = 2000  # bytes, as a client sends it

# What a browser leaves as it is in a path. HAProxy compares paths without decoding them.
_SENT_AS_IS = "".join(char for char in string.punctuation if char not in '"#<>?`{}')


def of(spec: IngressSpec, namespace: str = "", source: str = "") -> tuple[list[Route], list[Route]]:
    """Returns the routes, the most specific first, and those that an earlier one with another backend hides.

    `namespace` is that of their destinations.
    """
    listed = [(rule.host, path) for rule in spec.rules for path in rule.http.paths]
    for what, count, limit in (
        ("paths", len(listed), MOST_ROUTES),
        ("hosts", len(named_hosts(spec)), MOST_HOSTS),
        ("Secrets", len(spec.secret_names()), MOST_SECRETS),
    ):
        if count > limit:
            raise invalid(f"The Ingress has {count} {what}, and the limit is {limit}.")
    routes: dict[object, Route] = {}
    hidden, count = [], 0
    for host, each in listed:
        path, type = quote(each.path or "/", safe=_SENT_AS_IS), PathType.EXACT
        if len(path) > LONGEST_PATH:
            raise invalid(f"The path {path[:80]}... is longer than the limit of {LONGEST_PATH} bytes.")
        if each.path_type == PathType.PREFIX:
            path, type = path.rstrip("/") or "/", PathType.PREFIX
        elif each.path_type != PathType.EXACT:
            type = PathType.PREFIX if path == "/" else PathType.TEXT
        route = Route(host, path, type, each.backend.service.destination(namespace), source)
        if routes.setdefault(its_rules := route.rules(), route).to != route.to:
            hidden.append(route)
        count += len(its_rules)
        if count > MOST_RULES:
            raise invalid(
                f"The paths and hosts of the Ingress take more than the limit of {MOST_RULES} L7 rules."
            )
    return table.in_order(routes.values()), hidden


def for_default(spec: IngressSpec, namespace: str, source: str) -> list[Route]:
    """Returns routes that give the default backend what is left of the Ingress's own hosts, or else of all."""
    if not spec.default_backend:
        return []
    hosts = {rule.host for rule in spec.rules} or {""}
    widest = (host for host in hosts if not any(l7rules.covers(other, host) for other in hosts - {host}))
    to = spec.default_backend.service.destination(namespace)
    return [Route(host, "/", PathType.PREFIX, to, source) for host in sorted(widest)]


def named_hosts(spec: IngressSpec) -> Sequence[str]:
    hosts = {rule.host for rule in spec.rules} | {host for each in spec.tls for host in each.hosts}
    return sorted(hosts - {""}, key=table.host_precedence)


def is_solver(spec: IngressSpec) -> bool:
    """Says whether an Ingress only answers ACME challenges, as those do that cert-manager makes."""
    paths = [each.path for rule in spec.rules for each in rule.http.paths]
    return bool(paths) and not spec.default_backend and all(map(table.is_challenge, paths))
