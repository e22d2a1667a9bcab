"""Where the Ingress specification sends a request, written without the product's code."""

import itertools

HOSTS = ("", "a.example", "b.example", "*.example")
PATHS = ("/", "/a", "/a/", "/a/b", "/a/b/c", "/ab", "/c")
TYPES = ("Prefix", "Prefix", "Exact", "ImplementationSpecific")
REQUESTS = tuple(
    itertools.product(
        ("/", "/a", "/a/", "/a/b", "/a/b/c/d", "/abc", "/c"), ("a.example", "b.example", "x.example", "other")
    )
)


def host_rank(pattern, host):
    """0 if it does not match."""
    if pattern.startswith("*."):
        return 2 * (host.split(".")[1:] == pattern.split(".")[1:])
    return 1 if not pattern else 3 * (pattern == host)


def _path_rank(pattern, type, path):
    if type == "Exact":
        return (len(pattern), 2) if path == pattern else None
    if type == "Prefix" or pattern == "/":
        elements = pattern.rstrip("/").split("/")
        return (len(pattern.rstrip("/") or "/"), 1) if path.split("/")[: len(elements)] == elements else None
    return (len(pattern), 0) if path.startswith(pattern) else None


def backend_for(routes, default, path, host):
    """Routes are (host, path, type, backend). Of equals, the first wins."""
    matches = [
        ((host_rank(route[0], host), rank), route[3])
        for route in routes
        if host_rank(route[0], host) and (rank := _path_rank(route[1], route[2], path))
    ]
    return max(matches, key=lambda match: match[0])[1] if matches else default or 503


def draw_route(dice, backends):
    return dice.choice(HOSTS), dice.choice(PATHS), dice.choice(TYPES), dice.choice(backends)
