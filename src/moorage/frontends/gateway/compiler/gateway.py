"""`compile_gateway`, and what it returns."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.gateway.compiler import (
    abilities,
    acceptance,
    http_rules,
    listeners,
    policies,
    references,
    route_verdicts,
    table,
)
from moorage.frontends.gateway.compiler.http_rules import HttpRule
from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.compiler.listeners import Listener
from moorage.frontends.gateway.compiler.policies import Division, Finding
from moorage.frontends.gateway.compiler.table import Entry, Handling, HttpPort, Match, Share
from moorage.frontends.gateway.compiler.verdicts import Verdict, refused, well
from moorage.frontends.gateway.objects import HttpRoute, ParentRef, Route
from moorage.frontends.gateway.proxy import haproxy
from moorage.frontends.gateway.settings import Settings

MOST_ROUTES = 1000
MOST_ENTRIES = 2000  # one for each match, host and listener
MOST_ENTRIES_OF_A_ROUTE = 500
MOST_CONFIGURATION = 900_000  # bytes of the proxy's; a ConfigMap holds a mebibyte


class Port(Struct, frozen=True):
    """The listeners that share a port, which are one listener in Octavia."""

    number: int
    protocol: str
    listeners: Sequence[Listener]
    shares: tuple[Share, ...] = ()  # of TCP and UDP
    table: HttpPort | None = None  # of HTTP and HTTPS
    division: Division | None = None  # likewise


class CompiledRoute(Struct, frozen=True):
    route: Route
    verdicts: Mapping[ParentRef, Sequence[Verdict]]  # for each reference to this Gateway


class Compiled(Struct, frozen=True, eq=False):
    inputs: Inputs
    settings: Settings
    accepted: Verdict
    listeners: Sequence[Listener]
    attached: Mapping[str, int]  # how many Routes each listener has, by its name
    ports: Sequence[Port]
    routes: Mapping[str, CompiledRoute]  # by title

    @property
    def proxied(self) -> list[HttpPort]:
        """The tables that the proxy has. With none, there is no proxy."""
        return [each.table for each in self.ports if each.table and self.inputs.parameters.proxy]


class _Attached(Struct):
    """A Route, and where its references have led."""

    route: Route
    parents: dict[ParentRef, list[Listener] | Verdict]
    rules: Sequence[HttpRule] = ()
    entries: dict[str, list[tuple[str, Entry]]] = {}  # by listener, each with the hostname that ranks it

    def is_on(self, listener: Listener) -> bool:
        return any(
            each is listener for found in self.parents.values() if isinstance(found, list) for each in found
        )


def compile_gateway(inputs: Inputs) -> Compiled:
    """Returns what each port is to do, and the conditions of the Gateway, its listeners and its Routes."""
    settings, judged = Settings.of(inputs.gateway, inputs.parameters), listeners.judged(inputs)
    routes = [_attach(route, judged, inputs) for route in sorted(inputs.routes, key=_age)]
    _refuse_past_limits(routes, inputs)

    by_socket: dict[tuple[int, str], list[Listener]] = defaultdict(list)
    for listener in (each for each in judged if each.is_served):
        by_socket[listener.spec.port, listener.spec.protocol].append(listener)
    ports = [_port(*socket, found, judged, routes, inputs) for socket, found in sorted(by_socket.items())]

    findings: dict[tuple[str, int], list[Finding]] = defaultdict(list)  # by Route and port
    for port in ports:
        for finding in port.division.findings if port.division else ():
            findings[finding.entry.route, port.number].append(finding)
    accepted = acceptance.verdict(inputs, settings, judged)
    compiled, attached = {}, Counter[str]()
    for each in routes:
        resolved, verdicts, names = references.verdict(each.route, inputs), {}, set[str]()
        for parent, found in each.parents.items():
            own = [found] if isinstance(found, Verdict) else _verdicts(each, found, routes, findings, inputs)
            if own[0].holds and isinstance(found, list):
                names.update(listener.spec.name for listener in found)
            if own[0].holds and not accepted.holds:
                own = [well("Accepted", "No change to it takes effect until the Gateway is accepted.")]
            verdicts[parent] = [*own, resolved]
        attached.update(names)
        compiled[each.route.title] = CompiledRoute(each.route, verdicts)
    return Compiled(inputs, settings, accepted, judged, attached, ports, compiled)


def _age(route: Route) -> tuple[float, str]:
    created = route.metadata.creation_timestamp
    return created.timestamp() if created else math.inf, route.key


def _attach(route: Route, judged: list[Listener], inputs: Inputs) -> _Attached:
    ours = (each for each in route.spec.parent_refs if each.gateway_key(route) == inputs.gateway.key)
    attached = _Attached(route, {each: listeners.attachment(route, each, judged, inputs) for each in ours})
    if not isinstance(route, HttpRoute):
        return attached
    attached.rules = http_rules.read(route, inputs)
    hosts = {each.spec.name: listeners.hostnames(route, each.spec) for each in judged if attached.is_on(each)}
    count = sum(map(len, hosts.values())) * sum(len(each.matches) for each in attached.rules)
    if count > MOST_ENTRIES_OF_A_ROUTE:
        _refuse(
            attached,
            f"Its matches, hosts and listeners make {count} entries, and the limit is {MOST_ENTRIES_OF_A_ROUTE}.",
        )
        return attached
    for listener, pairs in hosts.items():
        attached.entries[listener] = [
            (name, Entry(replace(match, host=host), rule.handling, route.title, rule.number))
            for host, name in pairs
            for rule in attached.rules
            for match in rule.matches
        ]
    return attached


def _refuse(attached: _Attached, message: str) -> None:
    attached.entries = {}
    for parent, found in attached.parents.items():
        attached.parents[parent] = (
            found if isinstance(found, Verdict) else refused("UnsupportedValue", message)
        )


def _refuse_past_limits(routes: Sequence[_Attached], inputs: Inputs) -> None:
    """Refuses the Routes that do not fit. Those that are served unchanged count first, so none displaces them."""
    count = entries = size = 0
    for each in sorted(routes, key=lambda each: not _is_served_as_it_is(each.route, inputs.gateway.key)):
        if all(isinstance(found, Verdict) for found in each.parents.values()):
            continue
        own = tuple(entry for found in each.entries.values() for _, entry in found)
        own_size = haproxy.size(own) if inputs.parameters.proxy else 0
        if count == MOST_ROUTES or entries + len(own) > MOST_ENTRIES:
            _refuse(
                each, f"The Gateway would pass the limit of {MOST_ROUTES} Routes or {MOST_ENTRIES} entries."
            )
        elif size + own_size > MOST_CONFIGURATION:
            _refuse(each, f"The proxy's configuration would pass the limit of {MOST_CONFIGURATION} bytes.")
        else:
            count, entries, size = count + 1, entries + len(own), size + own_size


def _is_served_as_it_is(route: Route, gateway_key: str) -> bool:
    return any(
        (each.get("type"), each.get("status"), each.get("observedGeneration"))
        == ("Accepted", "True", route.metadata.generation)
        for parent, entry in route.reported()
        if parent.gateway_key(route) == gateway_key
        for each in entry.get("conditions") or ()
    )


def _port(
    number: int,
    protocol: str,
    served: Sequence[Listener],
    judged: Sequence[Listener],
    routes: Sequence[_Attached],
    inputs: Inputs,
) -> Port:
    if protocol in ("TCP", "UDP"):
        oldest = _oldest_on(served[0], routes)
        shares = _stream_shares(oldest.route, inputs) if oldest else ()
        return Port(
            number, protocol, served, () if abilities.beyond_reaching(shares, has_proxy=False) else shares
        )

    # A request belongs to the narrowest listener of its host, even to one that cannot be served.
    alike = (each for each in judged if (each.spec.port, each.spec.protocol) == (number, protocol))
    narrowest_first = sorted(
        alike, key=lambda each: (table.host_precedence(each.spec.hostname), each.spec.hostname)
    )
    entries: list[Entry] = []
    for index, listener in enumerate(narrowest_first):
        host = listener.spec.hostname
        ranked = [each for route in routes for each in route.entries.get(listener.spec.name, ())]
        ranked.sort(key=lambda each: (table.host_precedence(each[0]), each[1].match.precedence()))
        entries += [entry for _, entry in ranked if listener.is_served]
        is_narrower = any(
            table.host_covers(each.spec.hostname, host) for each in narrowest_first[index + 1 :]
        )
        if is_narrower and table.is_hostname(host):
            entries.append(Entry(Match(host), Handling(status=404)))
    found = HttpPort(number, protocol.lower(), tuple(entries))
    return Port(
        number, protocol, served, (), found, policies.divide(found, has_proxy=inputs.parameters.proxy)
    )


def _oldest_on(listener: Listener, routes: Sequence[_Attached]) -> _Attached | None:
    return next((each for each in routes if each.is_on(listener)), None)


def _stream_shares(route: Route, inputs: Inputs) -> tuple[Share, ...]:
    return tuple(each for rule in route.spec.rules for each in references.shares(route, rule, inputs))


def _verdicts(
    attached: _Attached,
    on: Sequence[Listener],
    routes: Sequence[_Attached],
    findings: Mapping[tuple[str, int], Sequence[Finding]],
    inputs: Inputs,
) -> list[Verdict]:
    """Returns the conditions for one parent that attaches a Route to these listeners, with Accepted first."""
    route = attached.route
    if isinstance(route, HttpRoute):
        numbers = sorted({each.spec.port for each in on if each.is_served})
        found = [each for number in numbers for each in findings.get((route.title, number), ())]
        return route_verdicts.of_http(attached.rules, found)
    if why := abilities.beyond_reaching(_stream_shares(route, inputs), has_proxy=False):
        return [refused("UnsupportedValue", f"It {why}. Only Octavia serves TCP and UDP.")]
    is_oldest = any(_oldest_on(each, routes) is attached for each in on)
    return [
        well("Accepted", route_verdicts.BY_OCTAVIA if is_oldest else "An older Route gets all the traffic.")
    ]
