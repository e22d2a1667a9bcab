"""What each port of a Gateway does. The listeners that share one are a single listener in Octavia."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from moorage.frontends.gateway.compiler import abilities, policies, references, table
from moorage.frontends.gateway.compiler.admission import Attached
from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.compiler.listeners import Listener
from moorage.frontends.gateway.compiler.policies import Division
from moorage.frontends.gateway.compiler.table import Entry, Handling, HttpPort, Match, Share
from moorage.frontends.gateway.objects import Route


class Port(Struct, frozen=True):
    number: int
    protocol: str
    listeners: Sequence[Listener]  # those that are served
    route: str = ""  # of TCP and UDP: the title of the one that gets the traffic
    shares: tuple[Share, ...] = ()  # likewise
    table: HttpPort | None = None  # of HTTP and HTTPS
    division: Division | None = None  # likewise


def of(judged: Sequence[Listener], routes: Sequence[Attached], inputs: Inputs) -> list[Port]:
    sharing: dict[tuple[int, str], list[Listener]] = defaultdict(list)
    for listener in judged:
        sharing[listener.spec.port, listener.spec.protocol].append(listener)
    ports = []
    for (number, protocol), found in sorted(sharing.items()):
        if not (served := [each for each in found if each.is_served]):
            continue
        if protocol in ("HTTP", "HTTPS"):
            own = HttpPort(number, protocol.lower(), _entries(found, routes))
            ports.append(
                Port(
                    number,
                    protocol,
                    served,
                    table=own,
                    division=policies.divide(own, has_proxy=inputs.parameters.proxy),
                )
            )
            continue
        attached = (each.route for each in routes if any(on is served[0] for on in each.listeners))
        oldest = next((each for each in attached if not beyond_stream(each, inputs)), None)
        ports.append(
            Port(number, protocol, served, oldest.title, _shares(oldest, inputs))
            if oldest
            else Port(number, protocol, served)
        )
    return ports


def beyond_stream(route: Route, inputs: Inputs) -> str:
    """Returns why Octavia cannot serve a TCPRoute or a UDPRoute, if it cannot."""
    return abilities.beyond_reaching(_shares(route, inputs), has_proxy=False)


def _shares(route: Route, inputs: Inputs) -> tuple[Share, ...]:
    return tuple(each for rule in route.spec.rules for each in references.shares(route, rule, inputs))


def _entries(listeners: Sequence[Listener], routes: Sequence[Attached]) -> tuple[Entry, ...]:
    """Returns a port's table. A request belongs to the narrowest listener of its host, served or not."""
    narrowest_first = sorted(
        listeners, key=lambda each: (table.host_precedence(each.spec.hostname), each.spec.hostname)
    )
    entries: list[Entry] = []
    for index, listener in enumerate(narrowest_first):
        host = listener.spec.hostname
        # The sort is stable, so of two alike the older Route wins, and then its earlier rule.
        ranked = [each for route in routes for each in route.entries.get(listener.spec.name, ())]
        ranked.sort(key=lambda each: (table.host_precedence(each[0]), each[1].match.precedence()))
        entries += [entry for _, entry in ranked if listener.is_served]
        is_narrower = any(
            table.host_covers(each.spec.hostname, host) for each in narrowest_first[index + 1 :]
        )
        if is_narrower and table.is_hostname(host):
            entries.append(Entry(Match(host), Handling(status=404)))
    return tuple(entries)
