"""What octavia-ingress-controller has left for an Ingress, and how its requests will fare once we serve it."""

import functools
from collections.abc import Iterator, Sequence

from moorage.frontends.ingress import ledgers, names, routes
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.names import Names
from moorage.frontends.shared.controller import patterns
from moorage.frontends.shared.controller.balancing import GROUP
from moorage.frontends.shared.controller.tls import stored
from moorage.frontends.shared.routing.table import Route
from moorage.model import ledger, rows
from moorage.model.balancer import Balancer, Rule
from moorage.model.kind import Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.neutron import FLOATING_IP, SECURITY_GROUP
from moorage.model.kinds.octavia import L7_POLICY, L7_RULE, LISTENER, LOAD_BALANCER, POOL
from moorage.model.l7rules import is_wildcard
from moorage.model.marks import Owner
from moorage.model.outcome import Notice
from moorage.model.reasons import Reason
from moorage.model.snapshot import Children, Missing, Snapshot
from moorage.model.stack import Claim
from moorage.plan.balancer import locate

_NO_ANSWER = "no backend"
_EXAMPLES = 3

_compiled = functools.lru_cache(maxsize=4 * routes.MOST_ROUTES)(patterns.compiled)

Table = Sequence[tuple[Sequence[Rule], str]]
"""Rules, and where the requests go that match them all. The last row has none, and is the default."""


class Takeover:
    """Finds what octavia-ingress-controller has made for the founder of a group."""

    def __init__(
        self, group: Group, owner: Owner, own_names: Names, addresses: Sequence[str], snapshot: Snapshot
    ) -> None:
        self._ingress = group.founder or group.lead
        self._owner = owner
        self._names = own_names
        self._snapshot = snapshot
        self._ledger = ledger.decode(ledgers.text_of(group, owner), owner)

        named = snapshot.where(LOAD_BALANCER, name=own_names.balancer)
        self._ours = [row for row in named if any(map(owner.made, row["marks"]))]
        unmarked = [row for row in named if not row["marks"]]
        self._unmarked = [row for row in unmarked if locate.answers_at(snapshot, row, addresses)]
        self._unproven = [row for row in unmarked if row not in self._unmarked]
        self.balancers = self._ours + self._unmarked  # whoever made them

    def group(self) -> Claim:
        """Returns the claim to its security group, which points at one only beside its load balancer."""
        name = self._names.balancer
        ids = [row["id"] for row in self._snapshot.where(SECURITY_GROUP, name=name)] if self._unmarked else []
        return Claim(SECURITY_GROUP, GROUP, tuple(ids), name, self._names.group_description)

    def secret_ids(self) -> set[str]:
        return stored.secret_ids(self._snapshot, self.balancers, self._ledger)

    def secrets(self) -> list[Claim]:
        """Returns claims to those of them that the replaced controller made. Barbican cannot mark them later."""
        ids = self.secret_ids() - {""}
        if ids:
            ids.difference_update(row["id"] for row in self._snapshot.where(SECRET, owner=self._owner.tag))
        found = (self._snapshot.get(SECRET, id) for id in sorted(ids))
        return [
            Claim(SECRET, f"inherited {row['id']}", (row["id"],), row["name"])
            for row in found
            if not isinstance(row, Missing) and not row["marks"] and self._names.is_secret(row["name"] or "")
        ]

    def differences(self, table: Sequence[Route], wanted: Balancer) -> Iterator[Notice]:
        """Yields a notice for each thing that a takeover leaves alone, or that it changes for clients."""
        for row in self._unproven:
            yield Notice(
                Reason.LEFT_BEHIND,
                f"The {rows.title(LOAD_BALANCER, row)} has this Ingress's name and not its address, so it is left "
                "alone. If octavia-ingress-controller left it half built, delete it.",
            )
        if self._ours or not self._unmarked:
            return
        balancer = self._unmarked[0]
        if not wanted.floating:
            for row in self._snapshot.where(FLOATING_IP, port_id=balancer["vip_port_id"]):
                yield Notice(
                    Reason.LEFT_AS_FOUND,
                    f"The Ingress is internal, and has the {rows.title(FLOATING_IP, row)}.",
                )
        ports = [each.fields["protocol_port"] for each in wanted.listeners] or [80]
        for listener in self._listeners([balancer]):
            if listener["name"] != self._names.balancer:
                continue
            if (port := listener["protocol_port"]) != ports[0]:
                fate = "follows moorage/plain-http" if port == 80 else "closes"
                yield Notice(
                    Reason.ROUTE_CHANGES,
                    f"Port {ports[0]} opens, as the Ingress asks, and port {port} {fate}.",
                )
            yield from self._changed_routes(table, self._as_served(balancer, listener))

    def _listeners(self, balancers: Sequence[Row]) -> list[Row]:
        return [
            row for each in balancers for row in self._snapshot.where(LISTENER, loadbalancer_id=each["id"])
        ]

    def _as_served(self, balancer: Row, listener: Row) -> Table:
        """Returns the routes that a listener has in the cloud."""
        snapshot = self._snapshot
        destinations = (each.destination() for each in self._ingress.spec.backends())
        known = {names.pool(each): str(each) for each in destinations}
        pools = {
            row["id"]: known.get(row["name"], rows.title(POOL, row))
            for row in snapshot.where(POOL, loadbalancer_id=balancer["id"])
        }
        policies = sorted(
            snapshot.where(L7_POLICY, listener_id=listener["id"]), key=lambda row: row["position"]
        )
        snapshot.need(Children.of(L7_RULE, row) for row in policies)
        table = [
            (
                [
                    Rule(each["type"], each["compare_type"], each["value"])
                    for each in snapshot.children(L7_RULE, row)
                ],
                pools.get(row["redirect_pool_id"], rows.title(L7_POLICY, row)),
            )
            for row in policies
            if row["admin_state_up"] and snapshot.children(L7_RULE, row)
        ]
        return [*table, ([], pools.get(listener["default_pool_id"], _NO_ANSWER))]

    def _changed_routes(self, table: Sequence[Route], before: Table) -> Iterator[Notice]:
        default = self._ingress.spec.default_backend
        after: Table = [
            *((route.rules(), str(route.to)) for route in table),
            ([], str(default.service.destination()) if default else _NO_ANSWER),
        ]
        if before[-1][1] != after[-1][1]:
            yield Notice(
                Reason.ROUTE_CHANGES, f"The default backend changes from {before[-1][1]} to {after[-1][1]}."
            )
        for route in table:
            changes = [
                f"{host}{path[:120]} goes to {new}, not {old}"
                for host, path in _samples(route)
                if (old := _lookup(before, host, path)) != (new := _lookup(after, host, path))
            ]
            if changes:
                yield Notice(
                    Reason.ROUTE_CHANGES, f"{route} matches differently: {'; '.join(changes[:_EXAMPLES])}."
                )


def _samples(route: Route) -> Iterator[tuple[str, str]]:
    """Yields the requests at the edges of a route, which is where the two controllers disagree."""
    host = f"any{route.host[1:]}" if is_wildcard(route.host) else route.host
    stem = route.path.rstrip("/")
    for path in dict.fromkeys((route.path, stem or "/", f"{stem}/x", f"{route.path}x")):
        yield host, path


def _lookup(table: Table, host: str, path: str) -> str:
    return next(to for rules, to in table if all(_matches(rule, host, path) for rule in rules))


def _matches(rule: Rule, host: str, path: str) -> bool:
    """Says whether a request matches a rule of the sorts that either controller writes."""
    text = host if rule.type == "HOST_NAME" else path
    if rule.compare_type == "STARTS_WITH":
        return text.startswith(rule.value)
    pattern = _compiled(rule.value) if rule.compare_type == "REGEX" else None
    return bool(pattern and pattern.search(text))
