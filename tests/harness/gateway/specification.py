"""Where Gateway API says that a request goes, read from the manifests without the product's help."""

import re
from typing import NamedTuple
from urllib.parse import urlencode


class Request(NamedTuple):
    host: str
    path: str
    headers: tuple = ()
    query: tuple = ()
    method: str = "GET"

    @property
    def target(self):
        return f"{self.path}?{urlencode(self.query)}" if self.query else self.path


def _fits(pattern, host):
    return not pattern or host == pattern or (pattern[0] == "*" and host.endswith(pattern[1:]))


def _rank(pattern):
    return len(pattern) * (not pattern.startswith("*")), len(pattern)


def _matches(match, request):
    path, elements = match["path"]["value"], request.path.split("/")
    prefix = path.rstrip("/").split("/")
    return (
        (request.path == path if match["path"]["type"] == "Exact" else elements[: len(prefix)] == prefix)
        and match.get("method", request.method) == request.method
        and all((each["name"], each["value"]) in request.headers for each in match.get("headers", ()))
        and all((each["name"], each["value"]) in request.query for each in match.get("queryParams", ()))
    )


def rule_for(gateway, routes, request):
    """The Route and the rule that get a request, or None. `routes` has the oldest first."""
    listeners = [
        each for each in gateway["spec"]["listeners"] if _fits(each.get("hostname", ""), request.host)
    ]
    listener = max(listeners, key=lambda each: _rank(each.get("hostname", "")), default=None)
    candidates = []
    for route in routes if listener else ():
        if route["spec"]["parentRefs"][0].get("sectionName", listener["name"]) != listener["name"]:
            continue
        names = route["spec"].get("hostnames", [listener.get("hostname", "")])
        for name in (each for each in names if _fits(each, request.host)):
            for rule in route["spec"]["rules"]:
                for match in (each for each in rule["matches"] if _matches(each, request)):
                    path = match["path"]["type"] == "Exact", len(match["path"]["value"].rstrip("/"))
                    more = "method" in match, len(match.get("headers", ())), len(match.get("queryParams", ()))
                    candidates.append(((_rank(name), path, more), (route, rule)))
    return max(candidates, key=lambda each: each[0], default=(None, None))[1]


def answer(gateway, routes, request, services):
    """A backend's name, a redirect's target, 404 or 500, for rules with one backend at most."""
    if not (found := rule_for(gateway, routes, request)):
        return 404
    _, rule = found
    for each in rule.get("filters", ()):
        if (redirect := each.get("requestRedirect")) is not None:
            return (
                f"{redirect.get('scheme', 'http')}://{redirect.get('hostname', request.host)}{request.target}"
            )
    return next((each["name"] for each in rule["backendRefs"] if each["name"] in services), 500)


def by_policies(policies, request):
    """The key of the pool that Octavia chooses, a redirect's target, or None for the default pool."""

    def holds(rule):
        texts = {"HOST_NAME": [request.host], "PATH": [request.path]}.get(rule.type)
        items = (
            item.strip() for name, value in request.headers if name == rule.key for item in value.split(",")
        )
        return any(re.search(rule.value, each) for each in texts or items) != rule.invert

    for policy in sorted(policies, key=lambda each: each.pool is not None):  # redirects come before all else
        if all(map(holds, policy.rules)):
            return policy.pool or policy.fields["redirect_prefix"] + request.target
    return None
