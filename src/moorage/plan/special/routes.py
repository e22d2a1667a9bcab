"""Routes on a borrowed router, and the address pairs that let their traffic through the next hops' ports.

A route is ours if it leads into our ranges. A pair has no such rule, since users add pairs for those ranges
too: it is ours only while a route says so. So the route is the first of the two to come and the last to go.
"""

import ipaddress
from collections.abc import Sequence

from moorage.model import networking
from moorage.model.apis import NEUTRON
from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT, ROUTER, is_interface
from moorage.model.ledger import slot
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Query, Snapshot
from moorage.model.stack import Route, RouteAttachment
from moorage.model.step import Action, Record, Step
from moorage.plan import lookups, ownership
from moorage.plan.draft import Draft

_PAIRS = "allowed_address_pairs"


def plan_routes(draft: Draft, wanted: RouteAttachment) -> None:
    """Gives the router the wanted routes with their address pairs, and removes the others within our ranges."""
    snapshot = draft.snapshot
    extensions = snapshot.features(NEUTRON).extensions
    if extensions.isdisjoint(("extraroute", "extraroute-atomic")):
        remedy = "Remove router-id from cloud.conf, and use a network plugin that needs no routes."
        raise Halt(Blocked(Reason.UNSUPPORTED, "This Neutron has no extra routes.", remedy))
    router = lookups.require(snapshot, ROUTER, wanted.router_id, "router-id")
    draft.found("router", router)

    actual = {_route(entry): entry for entry in router.get("routes") or ()}
    present = {(route.destination, route.nexthop) for route in actual}
    routed = [route for route in wanted.routes if route.nexthop]
    kept = {(route.destination, route.nexthop) for route in wanted.routes}
    stale = [
        route
        for route in actual
        if _inside(route.destination, wanted.ranges)
        and kept.isdisjoint([(route.destination, route.nexthop), (route.destination, "")])
    ]
    hops = _Hops(snapshot, router, [*routed, *stale]) if "allowed-address-pairs" in extensions else None

    for route in stale:
        ports = (hops.ports(route) or hops.confirmed(route)) if hops else ()
        if ports is None:
            draft.wait(Reason.NOT_VISIBLE_YET, f"The {route.key} stays until the router's ports can be read.")
        else:
            _remove(draft, router, route, actual[route], ports)
    for route in routed:
        if not _inside(route.destination, wanted.ranges):
            draft.notice(
                Reason.LEFT_BEHIND, f"The {route.key} is outside --cluster-cidr: it will never be removed."
            )
        # With two routes to one destination, half of the traffic would take the old one.
        after = tuple(old.key for old in stale if old.destination == route.destination)
        _ensure(draft, router, route, hops, after, there=(route.destination, route.nexthop) in present)
    destinations = {route.destination for route in actual}
    draft.ready.update(r.key for r in wanted.routes if not r.nexthop and r.destination in destinations)


def unwanted_destinations(router: Row, wanted: RouteAttachment) -> list[str]:
    """Returns the destinations within our ranges that the router has and no wanted route leads to."""
    present = {_route(entry).destination for entry in router.get("routes") or ()}
    unwanted = present - {route.destination for route in wanted.routes}
    return sorted(each for each in unwanted if _inside(each, wanted.ranges))


def _ensure(
    draft: Draft, router: Row, route: Route, hops: "_Hops | None", after: tuple[str, ...], *, there: bool
) -> None:
    ports = hops.ports(route) if hops else []
    if hops and there and not ports:
        confirmed = hops.confirmed(route)
        if confirmed is None:
            # Calling the route missing would keep Pods off every Node at once.
            draft.wait(Reason.NOT_VISIBLE_YET, f"The {route.key} is in place, and its port cannot be read.")
            draft.ready.add(route.key)
            return
        ports = confirmed
    if hops and len(ports) != 1:
        draft.block(
            Reason.CONFLICT if ports else Reason.NOT_FOUND,
            f"The {route.key} needs one port with that address on the router's networks, which have "
            f"{len(ports) or 'none'}.",
            "The Node's first InternalIP has to be on a subnet of the router; see address-sort-order.",
        )
        return
    if not there:
        body = {"routes": [{"destination": route.destination, "nexthop": route.nexthop}]}
        reason = "the router lacks it"
        draft.add(Step(Action.ATTACH, ROUTER, route.key, reason, router["id"], body=body, after=after))
    closed = [p for p in ports if p.get("port_security_enabled", True) and not _pairs(p, route)]
    for port in closed:
        draft.add(
            Step(
                Action.ATTACH,
                PORT,
                _pair_key(route),
                "the port would drop the route's traffic",
                port["id"],
                body={_PAIRS: [{"ip_address": route.destination}]},
                after=() if there else (route.key,),
                record=Record.IN_FLIGHT,
            )
        )
    if there and not closed:
        draft.ready.add(route.key)


def _remove(draft: Draft, router: Row, route: Route, entry: Row, ports: Sequence[Row]) -> None:
    reason, key = "no Node wants it", _pair_key(route)
    with_pairs = [port for port in ports if _pairs(port, route)]
    for port in with_pairs:
        draft.add(Step(Action.DETACH, PORT, key, reason, port["id"], body={_PAIRS: _pairs(port, route)}))
    after = (key,) if with_pairs or ownership.await_arrival(draft, slot(PORT, key)) else ()
    body = {"routes": [entry]}
    draft.add(Step(Action.DETACH, ROUTER, route.key, reason, router["id"], body=body, after=after))


def _pair_key(route: Route) -> str:
    return f"address pair for the {route.key}"


class _Hops:
    """The ports of next hops. Networks that the router does not join may use the same addresses."""

    def __init__(self, snapshot: Snapshot, router: Row, routes: Sequence[Route]) -> None:
        self._snapshot = snapshot
        own = Query.of(PORT, device_id=router["id"])
        snapshot.need([own, *map(self._query, routes)])
        self._own = snapshot.rows(own)
        self._networks = {port["network_id"] for port in self._own}

    def ports(self, route: Route) -> list[Row]:
        """Returns the ports on the router's networks that have the route's next hop as their address."""
        found = self._with_address(route, self._query(route))
        # The address may be on a port that is not the server's own, such as a trunk's subport.
        return found or self._with_address(route, self._query(Route(route.destination, route.nexthop)))

    def confirmed(self, route: Route) -> list[Row] | None:
        """Returns the same from lists that show the router's own ports too, or None if they do not.

        Neutron gives an empty list to a credential that lacks `reader`, even if only for a moment.
        """
        inner = (port for port in self._own if is_interface(port))
        queries = [Query.of(PORT, network_id=id) for id in sorted({port["network_id"] for port in inner})]
        self._snapshot.need(queries)
        if not self._own or not all(self._snapshot.rows(query) for query in queries):
            return None
        return [port for query in queries for port in self._with_address(route, query)]

    def _with_address(self, route: Route, query: Query) -> list[Row]:
        return [
            port
            for port in self._snapshot.rows(query)
            if port["network_id"] in self._networks
            and any(fixed["ip_address"] == route.nexthop for fixed in port["fixed_ips"])
        ]

    @staticmethod
    def _query(route: Route) -> Query:
        if route.server_id:
            return Query.of(PORT, device_id=route.server_id)
        return Query.of(PORT, fixed_ips=f"ip_address={route.nexthop}")


def _route(entry: Row) -> Route:
    return Route(networking.network(entry["destination"]), str(ipaddress.ip_address(entry["nexthop"])))


def _pairs(port: Row, route: Route) -> list[Row]:
    return [p for p in port.get(_PAIRS) or () if networking.network(p["ip_address"]) == route.destination]


def _inside(destination: str, ranges: Sequence[str]) -> bool:
    """Says whether it is wholly within a range. A wider route that merely overlaps one is somebody else's."""
    network = ipaddress.ip_network(destination)
    return any(network[0] in each and network[-1] in each for each in map(ipaddress.ip_network, ranges))
