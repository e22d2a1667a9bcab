"""The routes that a load balancer has now, read back from its policies.

They are the only record of what was served for an object that can no longer be served as it asks.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

from moorage.frontends.shared.routing.table import Destination, Route
from moorage.model import l7rules, rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import L7_POLICY, L7_RULE, LISTENER, POOL
from moorage.model.snapshot import Children, Query, Snapshot
from moorage.plan.balancer.l7 import as_rule


class ServedRoutes:
    """Reads nothing until it is asked. Give `seen` to the planner, which checks that the reads were current."""

    def __init__(
        self,
        snapshot: Snapshot,
        balancers: Sequence[Row],
        destination_of: Callable[[Row], Destination | None],
    ) -> None:
        """`destination_of` tells what a pool was made for, if it can."""
        self._snapshot = snapshot
        self._balancers = balancers
        self._destination_of = destination_of
        # The ids of listeners and enabled policies, once they have been read.
        self.seen: frozenset[str] | None = None

    @cached_property
    def listeners(self) -> dict[int, Row]:
        """The listeners by port."""
        return {row["protocol_port"]: row for row in self._below(LISTENER)}

    @cached_property
    def destinations(self) -> dict[str, Destination | None]:
        """What each pool was made for, by its id."""
        return {row["id"]: self._destination_of(row) for row in self._below(POOL)}

    def default(self, port: int) -> Destination | None:
        return self.destinations.get(self.listeners.get(port, {}).get("default_pool_id") or "")

    def routes(self, port: int) -> list[Route]:
        return [route for _, route in self._policies.get(port, ()) if route]

    def has_foreign_policies(self) -> bool:
        """Says whether a policy is none of our making, and so cannot be kept by asking for its route."""
        return any(not row["marks"] for listed in self._policies.values() for row, _ in listed)

    @cached_property
    def _policies(self) -> dict[int, list[tuple[Row, Route | None]]]:
        snapshot = self._snapshot
        queries = {port: Query.of(L7_POLICY, listener_id=row["id"]) for port, row in self.listeners.items()}
        snapshot.need(queries.values())
        enabled = {
            port: [row for row in snapshot.rows(query) if row["admin_state_up"]]
            for port, query in queries.items()
        }
        snapshot.need(Children.of(L7_RULE, row) for listed in enabled.values() for row in listed)
        read = (*self.listeners.values(), *(row for listed in enabled.values() for row in listed))
        self.seen = frozenset(row["id"] for row in read if self._is_whole(row))
        return {port: [(row, self._route(row)) for row in listed] for port, listed in enabled.items()}

    def _is_whole(self, row: Row) -> bool:
        """Says whether the lists have shown a listener's or a policy's pool, and all of a policy's rules."""
        pool_id = row.get("default_pool_id") or row.get("redirect_pool_id")
        lacks_rules = "action" in row and len(self._snapshot.children(L7_RULE, row)) < rows.child_count(row)
        return (not pool_id or pool_id in self.destinations) and not lacks_rules

    def _route(self, policy: Row) -> Route | None:
        redirects = policy["action"] == "REDIRECT_PREFIX"
        found = map(as_rule, self._snapshot.children(L7_RULE, policy))
        match = l7rules.parsed({rule for rule in found if not (redirects and rule.invert)})
        to = self.destinations.get(policy.get("redirect_pool_id") or "")
        return Route(*match, to, policy.get("description") or "") if match and (to or redirects) else None

    def _below(self, kind: Kind) -> list[Row]:
        return [
            row for each in self._balancers for row in self._snapshot.where(kind, loadbalancer_id=each["id"])
        ]
