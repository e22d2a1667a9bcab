"""Lays the wishes of a group out as the routes of ports 443 and 80.

TLS is a matter of the host: if one Ingress covers a host, the routes of all others for it follow.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from moorage.frontends.ingress.wishes import MODES, Wish, namespace_in
from moorage.frontends.shared.routing import table
from moorage.frontends.shared.routing.served import ServedRoutes
from moorage.frontends.shared.routing.table import NOWHERE, Destination, Route
from moorage.model import l7rules
from moorage.model.reasons import Reason


@dataclass
class PortTable:
    """What one port is to do."""

    routes: dict[object, Route] = field(default_factory=dict)  # by their rules
    default: Destination | None = None

    def add(self, route: Route) -> Route:
        """Adds a route unless an earlier one matches the same requests. Returns the one that stands."""
        return self.routes.setdefault(route.rules(), route)

    def destinations(self) -> Iterator[Destination]:
        yield from filter(None, (*(route.to for route in table.in_order(self.routes.values())), self.default))


class Layout:
    """After `arrange`, `plain` and `secure` are the two ports' tables."""

    def __init__(
        self,
        wishes: Sequence[Wish],
        served: ServedRoutes,
        certified: Callable[[Wish], bool],
        *,
        sole: bool,
        shared: bool,
    ) -> None:
        """`certified` says whether port 443 has a certificate for an Ingress with `tls`."""
        self._wishes = wishes
        self._served = served
        self._sole = sole
        self._shared = shared
        self._with_tls = [wish for wish in wishes if wish.has_tls]
        self.certified = {wish.source for wish in self._with_tls if certified(wish)}
        # Hosts that need a 503 on port 80, if anything else there could take them.
        self._shut: list[Route] = []
        self.plain, self.secure = PortTable(), PortTable()

    def arrange(self) -> "Layout":
        served = [wish for wish in self._wishes if not wish.held]
        for wish in self._wishes:
            if wish.held:
                self._keep_routes(wish)
            else:
                self._add_routes(wish, wish.routes)
        for wish in served:
            self._add_routes(wish, wish.default_routes, quietly=True)
            self._add_default(wish)
        for wish in served:
            for host in (*wish.hosts, ""):
                self._guard_plain_port(wish, host)
        for wish in self._wishes:
            if wish.guarded:
                self._refuse_paths(wish)
        # Octavia redirects only to a fixed host. A REJECT would not do: it is applied before every redirect.
        if self.plain.default or any(
            each.to and each.path and not each.is_challenge for each in self.plain.routes.values()
        ):
            for route in self._shut:
                self.plain.add(route)
        return self

    def serves(self, wish: Wish) -> bool:
        """Says whether an Ingress is, or is about to be, served in any way."""
        kept = (
            route
            for port in (self.plain, self.secure)
            for route in port.routes.values()
            if route.source == wish.source and not route.is_refusal
        )
        has_default = not wish.source and (self.plain.default or self.secure.default)
        return bool(has_default or any(kept) or (not wish.held and (wish.hosts or wish.routes)))

    def _keep_routes(self, wish: Wish) -> None:
        for number, port in ((80, self.plain), (443, self.secure)):
            for route in self._served.routes(number):
                # One that has lost its host to an outsider's edit would take other namespaces' requests.
                is_own = route.source == wish.source and (route.host or not self._shared)
                if is_own and not (wish.guarded and route.is_refusal):
                    port.add(route)
            if not wish.source:
                port.default = self._served.default(number)

    def _refuse_paths(self, wish: Wish) -> None:
        """Answers 503 on the paths that cannot be guarded, where another Ingress of the namespace would serve them."""
        for port in (self.plain, self.secure):
            hosts = {
                each.host
                for each in port.routes.values()
                if each.to not in (None, NOWHERE)
                and not each.is_challenge
                and namespace_in(each.source) in ("", wish.namespace)
            }
            for route in wish.routes:
                if not route.is_challenge and (
                    port.default or any(l7rules.covers(each, route.host) for each in hosts)
                ):
                    port.add(replace(route, to=NOWHERE))

    def _add_routes(self, wish: Wish, routes: Sequence[Route], *, quietly: bool = False) -> None:
        for route in routes:
            ports = [self.secure] if self._is_secure(wish, route.host, follows=not route.is_challenge) else []
            exempt = route.is_challenge and not (wish.has_tls and wish.mode == "closed")
            if exempt or self._mode(wish, route.host) == "serve":
                ports.append(self.plain)
            standing = [port.add(route) for port in ports]
            if not quietly and any(each.to != route.to for each in standing):
                message = f"{route} is also another Ingress's of its group; that wins over {route.to}."
                wish.given.notice(Reason.ROUTE_HIDDEN, message)

    def _add_default(self, wish: Wish) -> None:
        if wish.default and self._is_secure(wish, "", follows=False):
            self.secure.default = wish.default
        if wish.default and self._mode(wish, "") == "serve":
            self.plain.default = wish.default

    def _guard_plain_port(self, wish: Wish, host: str) -> None:
        """Turns a host that TLS covers away from port 80."""
        mode = self._mode(wish, host)
        if mode == "serve":
            return
        if not any(each.source in self.certified for each in self._covering(wish, host)):
            self._await_certificate(wish, host, mode)
        elif host:
            self._turn_away(wish, host, mode)

    def _turn_away(self, wish: Wish, host: str, mode: str) -> None:
        if mode == "redirect" and not l7rules.is_wildcard(host):
            self.plain.add(table.turned_away(host, None, wish.source))
        else:
            self._shut.append(table.turned_away(host, NOWHERE, wish.source))

    def _await_certificate(self, wish: Wish, host: str, mode: str) -> None:
        """Leaves port 80 as it is for a host that has no certificate yet, except that its challenges are answered.

        A change to a redirect would wait for port 443, and so would all that comes after it. So one that has to
        change gives way to a 503.
        """
        listener = self._served.listeners.get(80)
        found = [each for each in self._served.routes(80) if (each.source, each.host) == (wish.source, host)]
        if not host and not wish.source:
            self.plain.default = self._served.default(80)
        if serving := [each for each in found if each.path and not each.is_challenge]:
            for route in serving:
                self.plain.add(route)
        elif host and (any(not each.path for each in found) or not (listener and listener["admin_state_up"])):
            challenged = any(
                each.is_challenge and l7rules.covers(each.host, host) for each in self.plain.routes.values()
            )
            if mode == "redirect" and (challenged or any(each.to == NOWHERE for each in found)):
                self.plain.add(table.turned_away(host, NOWHERE, wish.source))
            else:
                self._turn_away(wish, host, mode)

    def _is_secure(self, wish: Wish, host: str, *, follows: bool) -> bool:
        """Says whether a route is served on port 443. With `follows`, another Ingress's certificate will do."""
        # The planner leaves out a port that has no certificate, and meanwhile makes its pools.
        if wish.has_tls and (self._sole or wish.source in self.certified):
            return True
        return follows and any(each.source in self.certified for each in self._covering(wish, host))

    def _mode(self, wish: Wish, host: str) -> str:
        return min((each.mode for each in self._covering(wish, host)), key=MODES.index, default="serve")

    def _covering(self, wish: Wish, host: str) -> list[Wish]:
        return [
            each
            for each in self._with_tls
            if each.namespace == wish.namespace and each.secures(host, own=each is wish)
        ]
