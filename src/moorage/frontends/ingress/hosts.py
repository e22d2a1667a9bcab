"""Keeps the namespaces of a shared group off each other's hosts.

A host is the namespace's that is served there, and a free one goes to the oldest Ingress that asks for it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from moorage.frontends.ingress import wishes
from moorage.frontends.ingress.wishes import Wish
from moorage.frontends.shared.routing.served import ServedRoutes
from moorage.model import l7rules
from moorage.model.outcome import Blocked, some_of
from moorage.model.reasons import Reason


class Holders:
    """The namespace of each host. No two namespaces have hosts that one request can match."""

    def __init__(self) -> None:
        self.by_host: dict[str, str] = {}
        # The namespaces that have a host for which the wildcard stands.
        self._by_wildcard: dict[str, set[str]] = defaultdict(set)

    def take(self, host: str, namespace: str) -> bool:
        """Gives a namespace a host, unless another has it or one that overlaps it. Says whether it has it now."""
        wildcard = l7rules.wildcard_of(host)
        rivals = {self.by_host.get(host), self.by_host.get(wildcard), *self._by_wildcard.get(host, ())}
        if rivals - {None, namespace}:
            return False
        self.by_host[host] = namespace
        self._by_wildcard[wildcard].add(namespace)
        return True


def allot(all_wishes: Sequence[Wish], served: ServedRoutes) -> Mapping[str, str]:
    """Takes from each wish the routes that are not its namespace's to have. Returns the namespace of each host."""
    asked = [(host, wish.namespace) for wish in all_wishes if not wish.held for host in wish.hosts]
    held = {wish.source for wish in all_wishes if wish.held}
    holders = Holders()
    if held or not all(holders.take(*each) for each in asked):
        holders = _with_those_served(served, set(asked), held)
    for wish in (each for each in all_wishes if not each.held):
        _take_away(wish, [host for host in wish.hosts if not holders.take(host, wish.namespace)])
    return holders.by_host


def _with_those_served(served: ServedRoutes, asked: set[tuple[str, str]], held: set[str]) -> Holders:
    holders = Holders()
    for route in (route for port in served.listeners for route in served.routes(port)):
        claim = route.host, wishes.namespace_in(route.source)
        if claim in asked or route.source in held:
            holders.take(*claim)
    return holders


def _take_away(wish: Wish, taken: Iterable[str]) -> None:
    if lost := list(taken):
        message = f"The routes for {some_of(lost)} would take another namespace's requests, and are left out."
        wish.problems.lasting.append(
            Blocked(Reason.HOST_TAKEN, message, "Use another host, or another group.")
        )
    if any(not route.host for route in (*wish.routes, *wish.default_routes)):
        message = (
            "A rule or default backend without a host would get other namespaces' requests, and is left out."
        )
        wish.problems.lasting.append(Blocked(Reason.HOST_TAKEN, message, "Give each rule a host."))
    wish.hosts = [host for host in wish.hosts if host not in lost]
    wish.routes = [route for route in wish.routes if route.host in wish.hosts]
    wish.default_routes = [route for route in wish.default_routes if route.host in wish.hosts]
