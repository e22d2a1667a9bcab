"""Attaches Routes to listeners, as far as the limits allow."""

import math
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.gateway.compiler import http_rules, listeners
from moorage.frontends.gateway.compiler.http_rules import HttpRule
from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.compiler.listeners import Listener
from moorage.frontends.gateway.compiler.table import Entry
from moorage.frontends.gateway.compiler.verdicts import Verdict, refused
from moorage.frontends.gateway.objects import HttpRoute, ParentRef, Raw, Route
from moorage.frontends.gateway.proxy import haproxy

MOST_ROUTES = 1000
MOST_ENTRIES = 2000  # one for each match, hostname and listener
MOST_MATCHES = 500  # of one Route, counted once for each of its hostnames
MOST_CONFIGURATION = 900_000  # bytes of the proxy's; a ConfigMap holds a mebibyte


class Attached(Struct):
    """A Route, and where its references to the Gateway have led."""

    route: Route
    parents: dict[ParentRef, list[Listener] | Verdict]
    rules: Sequence[HttpRule]
    entries: dict[str, list[tuple[str, Entry]]] = {}  # by listener, each with the hostname that ranks it
    displaced: bool = False  # it is being served as it is, and no longer fits

    @property
    def listeners(self) -> list[Listener]:
        found = (each for on in self.parents.values() if isinstance(on, list) for each in on)
        return list({each.spec.name: each for each in found}.values())

    def refuse(self, verdict: Verdict) -> None:
        self.entries = {}
        self.parents = {
            parent: on if isinstance(on, Verdict) else verdict for parent, on in self.parents.items()
        }


def attach(judged: list[Listener], inputs: Inputs, *, takes_new: bool) -> list[Attached]:
    """Returns all Routes, the oldest first. Without `takes_new`, only those are attached that have been before."""
    key, found = inputs.gateway.key, []
    for route in sorted(inputs.routes, key=_age):
        ours = (each for each in route.spec.parent_refs if each.gateway_key(route) == key)
        parents = {each: listeners.attachment(route, each, judged, inputs) for each in ours}
        found.append(
            Attached(route, parents, http_rules.read(route, inputs) if isinstance(route, HttpRoute) else ())
        )
        if not takes_new and not _was_attached(route, key):
            found[-1].refuse(refused("Pending", "The Gateway takes no new Route until it is accepted."))
    _fill_within_limits([each for each in found if each.listeners], inputs)
    return found


def _age(route: Route) -> tuple[float, str]:
    return route.metadata.created or math.inf, route.key


def _was_attached(route: Route, gateway_key: str) -> bool:
    """Says whether a Route has had its requests. One whose rules are refused has, to keep them from other Routes."""
    return any(
        each.get("reason") in ("Accepted", "UnsupportedValue") for each in _acceptances(route, gateway_key)
    )


def _acceptances(route: Route, gateway_key: str) -> Iterator[Raw]:
    """Yields the conditions Accepted that a Route's status has for this Gateway."""
    for parent, entry in route.reported():
        for each in entry.get("conditions") or () if parent.gateway_key(route) == gateway_key else ():
            if each.get("type") == "Accepted":
                yield each


def _fill_within_limits(routes: Sequence[Attached], inputs: Inputs) -> None:
    """Gives each Route its entries, or refuses it. Those that are served unchanged go first, so none displaces them."""

    def is_served(each: Attached) -> bool:
        said = _acceptances(each.route, inputs.gateway.key)
        served = ("True", each.route.metadata.generation)
        return any((one.get("status"), one.get("observedGeneration", 0)) == served for one in said)

    count = entries = size = 0
    for each in sorted(routes, key=lambda each: not is_served(each)):
        hosts = {on.spec.name: listeners.hostnames(each.route, on.spec) for on in each.listeners}
        matches = sum(len(rule.matches) for rule in each.rules)
        own_entries, own_size, excess = matches * sum(map(len, hosts.values())), 0, ""
        if (own := matches * max(1, len(each.route.spec.hostnames))) > MOST_MATCHES:
            excess = f"It has {own} matches, counted for each hostname, and the limit is {MOST_MATCHES}."
        elif count == MOST_ROUTES or entries + own_entries > MOST_ENTRIES:
            excess = f"The Gateway would pass the limit of {MOST_ROUTES} Routes or {MOST_ENTRIES} entries."
        else:
            each.entries = {name: list(_entries(each, pairs)) for name, pairs in hosts.items()}
            if inputs.parameters.proxy:
                own_size = haproxy.size(tuple(entry for found in each.entries.values() for _, entry in found))
            if size + own_size > MOST_CONFIGURATION:
                excess = f"The proxy's configuration would pass the limit of {MOST_CONFIGURATION} bytes."
        if excess:
            each.displaced = is_served(each)
            each.refuse(refused("UnsupportedValue", excess))
        else:
            count, entries, size = count + 1, entries + own_entries, size + own_size


def _entries(attached: Attached, hosts: Sequence[tuple[str, str]]) -> Iterator[tuple[str, Entry]]:
    for host, name in hosts:
        for rule in attached.rules:
            for match in rule.matches:
                yield name, Entry(replace(match, host=host), rule.handling, attached.route.title, rule.number)
