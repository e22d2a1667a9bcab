"""Adjusts a wanted load balancer before it is compared with the cloud. Nothing here plans a step."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from moorage.model import networking, rows
from moorage.model.balancer import Aspect, Balancer, Listener, Pool
from moorage.model.certificates import REF_FIELDS
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import LISTENER, MEMBER, MONITOR, POOL, socket
from moorage.model.members import Backend
from moorage.model.refs import Fields
from moorage.plan import compare
from moorage.plan.balancer import takeover
from moorage.plan.balancer.tree import Tree
from moorage.plan.draft import Draft

_BOUND_TO_PROTOCOL = ("insert_headers", *REF_FIELDS)


def without_listeners(wanted: Balancer, dropped: Sequence[Listener]) -> Balancer:
    """Returns the load balancer less these listeners, and less the pools that only they would use."""
    keys = {each.key for each in dropped}
    listeners = tuple(each for each in wanted.listeners if each.key not in keys)
    return replace(wanted, listeners=listeners, pools=pools_used_by(wanted, listeners))


def pools_used_by(wanted: Balancer, listeners: Sequence[Listener]) -> tuple[Pool, ...]:
    """Returns the pools that these listeners send requests to, by default or by a policy."""
    used = {each.pool for each in listeners} | {policy.pool for each in listeners for policy in each.policies}
    return tuple(pool for pool in wanted.pools if pool.key in used)


# Protection that has yet to take effect.


def opening_nothing(wanted: Balancer) -> Balancer:
    """Holds back new ports and routes. One edit may bring both a protection and the very thing that needs it."""
    routes = {Aspect.LAYOUT} if wanted.named_pools else set()
    return replace(wanted, unsure=wanted.unsure | {Aspect.EXPOSURE} | routes)


def narrows_sources(wanted: Balancer, tree: Tree) -> bool:
    """Says whether a listener that stays lets in anybody whom it is to shut out."""
    existing = tree.listeners_by_socket()
    return any(
        row["protocol"] == each.fields["protocol"]
        and networking.admits_more(row.get("allowed_cidrs"), each.fields.get("allowed_cidrs"))
        for each in wanted.listeners
        if (row := existing.get(socket(each.fields)))
    )


# Addresses that come from other resources of the same Stack.


def with_sibling_addresses(draft: Draft, wanted: Balancer) -> Balancer:
    """Fills in the members that are ports of the same Stack, and the allowed sources that are its routers.

    A new load balancer waits for them all. An existing pool keeps its members while one of its ports is not ready.
    """
    siblings = [ref.key for pool in wanted.pools if pool.members for _, ref in pool.members.ports]
    siblings += [ref.key for listener in wanted.listeners for ref in listener.allowed_routers]
    if not siblings:
        return wanted
    return replace(
        wanted,
        listeners=tuple(_with_router_addresses(draft, each) for each in wanted.listeners),
        pools=tuple(_with_port_addresses(draft, each) for each in wanted.pools),
        after=(*wanted.after, *siblings),
    )


def _with_port_addresses(draft: Draft, pool: Pool) -> Pool:
    members = pool.members
    if not members or not members.ports:
        return pool
    if any(ref.key not in draft.ready for _, ref in members.ports):
        return replace(pool, members=None)
    backends = {
        Backend(address, name)
        for name, ref in members.ports
        for address in networking.addresses_of(draft.rows[ref.key])[:1]
    }
    return replace(pool, members=replace(members, backends=members.backends | backends))


def _with_router_addresses(draft: Draft, listener: Listener) -> Listener:
    """Lets the routers' IPv4 addresses in. Servers reach a floating IP through their router, under its address."""
    gateways = [
        draft.rows.get(ref.key, {}).get("external_gateway_info") or {} for ref in listener.allowed_routers
    ]
    ips = [fixed["ip_address"] for gateway in gateways for fixed in gateway.get("external_fixed_ips", ())]
    sources = [f"{ip}/32" for ip in ips if ":" not in ip]
    if not sources:
        return listener
    allowed = sorted({*listener.fields["allowed_cidrs"], *sources})
    return replace(listener, fields={**listener.fields, "allowed_cidrs": allowed})


# Aspects that stay as the cloud has them.


def as_found(draft: Draft, wanted: Balancer, tree: Tree, *, frozen: bool) -> Balancer:
    """Returns what is wanted, except in the aspects that are to stay as the load balancer has them now.

    Those are the aspects that the builder is unsure of and, for a frozen owner, what the replaced tool ignored.
    """
    return _AsFound(draft, wanted, tree, frozen).balancer() if frozen or wanted.unsure else wanted


class _AsFound:
    """Each method takes a wanted part and the row that stands for it, and returns the part to plan with."""

    def __init__(self, draft: Draft, wanted: Balancer, tree: Tree, frozen: bool) -> None:
        self._draft = draft
        self._wanted = wanted
        self._tree = tree
        self._frozen = frozen
        self._aspects = set(wanted.unsure)
        if frozen:
            self._aspects |= {Aspect.PROTOCOL, Aspect.AFFINITY}
        if Aspect.EXPOSURE in self._aspects:
            # A listener that is closed to be replaced would not open again.
            self._aspects.add(Aspect.PROTOCOL)

    def balancer(self) -> Balancer:
        wanted = self._wanted
        listener_rows = self._tree.listeners_by_socket()
        listeners, pools = [], {each.key: each for each in wanted.pools}
        for listener in wanted.listeners:
            own_pool = None if wanted.named_pools else listener.pool  # one that comes and goes with it
            if row := listener_rows.get(socket(listener.fields)):
                listeners.append(self._listener(listener, row))
                if own_pool:
                    pools[own_pool] = self._default_pool(pools[own_pool], listener, row)
            elif self._frozen and listener.closed_at_takeover:
                takeover.report_difference(self._draft, f"Port {listener.fields['protocol_port']} is closed.")
            elif Aspect.EXPOSURE not in self._aspects:
                listeners.append(listener)
            elif own_pool:  # the port stays closed, and so needs no pool
                del pools[own_pool]
        return replace(wanted, listeners=tuple(listeners), pools=tuple(pools.values()))

    def _listener(self, listener: Listener, row: Row) -> Listener:
        fields = listener.fields
        if Aspect.CERTIFICATE in self._aspects:
            fields = _without(fields, REF_FIELDS)
        if self._keeps_sources(listener, row):
            fields = _without(fields, ["allowed_cidrs"])
        fields = self._with_hand_edits(LISTENER, row, fields)
        if self._keeps_other_protocol(listener, row):
            self._report(LISTENER, row, f"protocol {row['protocol']}, not {fields['protocol']}")
            fields = {**_without(fields, _BOUND_TO_PROTOCOL), "protocol": row["protocol"]}
        elif Aspect.PROTOCOL in self._wanted.unsure:
            fields = _without(fields, ["insert_headers"])
        return replace(listener, fields=fields)

    def _keeps_sources(self, listener: Listener, row: Row) -> bool:
        # One edit may give up source ranges in favour of the very protection that cannot be had.
        would_widen = Aspect.EXPOSURE in self._aspects and networking.admits_more(
            listener.fields.get("allowed_cidrs"), row.get("allowed_cidrs")
        )
        return would_widen or Aspect.SOURCES in self._aspects

    def _keeps_other_protocol(self, listener: Listener, row: Row) -> bool:
        return Aspect.PROTOCOL in self._aspects and row["protocol"] != listener.fields["protocol"]

    def _default_pool(self, pool: Pool, listener: Listener, listener_row: Row) -> Pool:
        for row in self._tree.pools:
            if row["id"] == listener_row.get("default_pool_id"):
                return self._with_monitor(self._pool(pool, row), row)
        if not self._keeps_other_protocol(listener, listener_row):
            return pool
        # The pool has yet to be made, and has to suit the listener that stays.
        protocol = "HTTP" if listener_row["protocol"] == "TERMINATED_HTTPS" else listener_row["protocol"]
        return replace(pool, fields={**pool.fields, "protocol": protocol})

    def _pool(self, pool: Pool, row: Row) -> Pool:
        fields = dict(pool.fields)
        if Aspect.PROTOCOL in self._aspects:
            fields["protocol"] = row["protocol"]
        if Aspect.AFFINITY in self._aspects and "session_persistence" in compare.differences(
            POOL, fields, row
        ):
            self._report(POOL, row, "another session affinity")
            del fields["session_persistence"]
        return replace(pool, fields=self._with_hand_edits(POOL, row, fields))

    def _with_monitor(self, pool: Pool, row: Row) -> Pool:
        monitor = self._tree.monitors.get(row["id"])
        if monitor and pool.monitor and monitor["type"] == pool.monitor["type"]:
            pool = replace(pool, monitor=self._with_hand_edits(MONITOR, monitor, pool.monitor))
        if Aspect.MONITOR not in self._aspects:
            return pool
        port = next(
            (settings.monitor_port for settings in self._draft.snapshot.packed_children(MEMBER, row).groups),
            None,
        )
        members = pool.members and replace(pool.members, monitor_port=port)
        return replace(pool, monitor={"type": monitor["type"]} if monitor else None, members=members)

    def _with_hand_edits(self, kind: Kind, row: Row, fields: Fields) -> Fields:
        adopted = self._frozen and not row["marks"]
        return takeover.with_hand_edits(self._draft, kind, row, fields) if adopted else fields

    def _report(self, kind: Kind, row: Row, difference: str) -> None:
        """Tells the user of a frozen difference. Of an aspect that it is unsure of, the builder has told."""
        if self._frozen:
            takeover.report_difference(self._draft, f"The {rows.title(kind, row)} has {difference}.")


def _without(fields: Fields, names: Collection[str]) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}
