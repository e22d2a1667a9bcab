"""Creates, updates and replaces an owner's listeners. A listener is *open* if it is enabled.

With only some of its routes, a listener would send requests to the wrong backends. So one that has routes is made
closed, and is opened once it has them all.
"""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Balancer, Listener
from moorage.model.kind import Row, State
from moorage.model.kinds.octavia import LISTENER, socket
from moorage.model.refs import Ref, Unknown
from moorage.model.refusal import Meaning
from moorage.model.step import Action, After
from moorage.plan import compare, ownership
from moorage.plan.balancer import bodies, l7
from moorage.plan.balancer.tree import Tree, is_enabled
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft

_TRIAL = "trial"  # the key of the listener that tries out a successor's settings
_HIGHEST_PORT = 65535


class ListenerPlan(Struct, frozen=True):
    """What is left to do once the wanted listeners are planned."""

    going: dict[str, After]  # the ids of the listeners to remove, each with what has to happen first
    closed: After  # the wanted listeners that are not open yet


def plan_listeners(writer: Writer, wanted: Balancer, unready_pools: Collection[str]) -> ListenerPlan:
    """Plans each wanted listener against the one on its port. `unready_pools` cannot take traffic yet."""
    draft = writer.draft
    unmatched = writer.tree.listeners_by_socket()
    replacements = _Replacements(writer, wanted, unready_pools)
    uncertified = _left_out_for_want_of_certificate(draft, wanted)
    going: dict[str, After] = {}
    closed: After = ()

    for listener in wanted.listeners:
        row = unmatched.pop(socket(listener.fields), None)
        if row and row["protocol"] == listener.fields["protocol"] and not _is_trial(draft, row):
            _update(writer, listener, row, unready_pools, redirects_after=uncertified + closed)
            if not is_enabled(row):
                closed += (listener.key,)
        else:
            if row:
                going[row["id"]] = replacements.make_room(listener, row)
            _create(writer, listener, unready_pools, after=(row["id"],) if row else ())
            closed += (listener.key,)

    # An old port may be the only way in until the one with TLS has opened.
    opening = tuple(each.key for each in wanted.listeners if each.certificates and each.key in closed)
    going |= {row["id"]: uncertified + opening for row in unmatched.values() if row is not replacements.trial}
    return ListenerPlan(going, closed)


def update_in_place(writer: Writer, wanted: Balancer) -> None:
    """Updates and repairs the listeners that exist, and neither opens nor closes any."""
    asked = {(socket(each.fields), each.fields["protocol"]): each for each in wanted.listeners}
    for row in writer.tree.listeners:
        listener = asked.get((socket(row), row["protocol"]))
        fields = writer.draft.resolve(dict(listener.fields)) if listener else {}
        settings = {**fields, "admin_state_up": is_enabled(row)}
        if listener:
            _restrict_sources_first(writer, listener, row, settings)
        writer.update(LISTENER, writer.key_of(row), row, settings)


def _left_out_for_want_of_certificate(draft: Draft, wanted: Balancer) -> After:
    """Returns the keys of the TLS listeners that the Stack asks for, and that are not being planned."""
    asked = draft.stack.balancer.listeners if draft.stack.balancer else ()
    planned = {each.key for each in wanted.listeners}
    awaited = (each for each in asked if each.certificates is not None and each.awaited)
    return tuple(each.key for each in awaited if each.key not in planned)


# One listener.


def _create(writer: Writer, wanted: Listener, unready_pools: Collection[str], *, after: After) -> None:
    body = {**bodies.listener(writer.draft, wanted), "loadbalancer_id": writer.tree.id}
    if wanted.pool:
        body["default_pool_id"] = writer.draft.resolve(Ref(wanted.pool))
    writer.create(LISTENER, wanted.key, {**body, "admin_state_up": not wanted.policies}, after)
    if wanted.policies:
        routing = l7.Routing(writer, wanted, None, unready_pools)
        routing.add(default_stays=True, redirects_after=())
        _open(writer, wanted, Unknown(wanted.key), routing.after)


def _update(
    writer: Writer, wanted: Listener, row: Row, unready_pools: Collection[str], *, redirects_after: After
) -> None:
    """Plans a listener's settings, and then its routes and default pool in the order that `l7` lays down.

    `redirects_after` holds the listeners that its redirects may lead to, and that are not open yet.
    """
    draft, routing = writer.draft, l7.Routing(writer, wanted, row, unready_pools)
    draft.found(wanted.key, row)
    pool_id = draft.resolve(Ref(wanted.pool)) if wanted.pool else None
    serving_pool_id = row.get("default_pool_id")
    pool_stays = pool_id == serving_pool_id
    # A serving pool keeps the traffic until its successor is ready for it.
    awaits_pool = isinstance(pool_id, Unknown) or (serving_pool_id and wanted.pool in unready_pools)
    switches_later = not pool_stays and (awaits_pool or not routing.complete)
    opens_later = is_enabled(wanted.fields) and not is_enabled(row) and not routing.complete

    # A certificate or a source range does not wait for routes.
    settings = {
        **_settings(draft, wanted, row),
        "admin_state_up": is_enabled(wanted.fields) and not opens_later,
    }
    _restrict_sources_first(writer, wanted, row, settings)
    writer.update(
        LISTENER, wanted.key, row, settings if switches_later else {**settings, "default_pool_id": pool_id}
    )

    routing.add(default_stays=pool_stays, redirects_after=redirects_after if is_enabled(row) else ())
    if switches_later:
        after = routing.after + ((wanted.pool,) if wanted.pool and awaits_pool else ())
        body = {"default_pool_id": pool_id}
        writer.write(Action.UPDATE, LISTENER, wanted.key, "its pool is new", after, id=row["id"], body=body)
    if opens_later:
        _open(writer, wanted, row["id"], routing.after)
    routing.remove(after=() if pool_stays else (wanted.key,))


def _settings(draft: Draft, wanted: Listener, row: Row) -> bodies.Body:
    """Returns a listener's wanted fields, with the headers that the user has added if those are to stay."""
    fields: bodies.Body = draft.resolve(dict(wanted.fields))
    if draft.stack.balancer_claim.additions_stay and "insert_headers" in fields:
        actual = row.get("insert_headers") or {}
        added = {name: value for name, value in actual.items() if name != "X-Forwarded-For"}
        fields["insert_headers"] = {**added, **fields["insert_headers"]}
    return fields


def _restrict_sources_first(writer: Writer, wanted: Listener, row: Row, settings: bodies.Body) -> None:
    """Gives source ranges a write of their own if the certificate changes too, which may be missing or refused."""
    changes = compare.differences(LISTENER, settings, row)
    if "allowed_cidrs" in changes and "default_tls_container_ref" in changes:
        sources = {name: settings[name] for name in ("allowed_cidrs", "admin_state_up")}
        writer.update(LISTENER, wanted.key, row, sources)


def _open(writer: Writer, wanted: Listener, id: str | Unknown, after: After) -> None:
    body = {"admin_state_up": True}
    writer.write(Action.UPDATE, LISTENER, wanted.key, "it has all its routes", after, id=id, body=body)


# A change of protocol.


class _Replacements:
    """Says when a serving listener may be deleted to make room for a successor with another protocol.

    A protocol cannot be changed and a port cannot be shared, so the port is closed in between. To keep that short
    and safe, listeners are replaced one at a time, and none while another port is closed. Before that, a successor's
    settings are tried on a disabled listener at a port that nobody uses. If the cloud refuses, nothing is lost.
    """

    def __init__(self, writer: Writer, wanted: Balancer, unready_pools: Collection[str]) -> None:
        self._writer = writer
        self._wanted = wanted
        self._unready_pools = unready_pools
        self._previous: Listener | None = None  # the successor that was planned last
        self.trial: Row | None = None  # the trial listener, if it exists and is still needed

    def make_room(self, successor: Listener, old: Row) -> After:
        """Plans what has to precede the deletion of the listener on a successor's port, and returns its keys."""
        if _is_trial(self._writer.draft, old):
            return ()  # it serves nobody
        if "allowed_cidrs" in successor.fields:  # these do not wait for a successor that may be refused
            sources = {"allowed_cidrs": successor.fields["allowed_cidrs"]}
            self._writer.update(LISTENER, successor.key, old, sources)

        after = (self._previous.key,) if self._previous else self._first_missing() + self._try_out(successor)
        self._previous = successor
        if successor.pool and successor.pool in self._unready_pools:
            after += (successor.pool,)
        return after

    def _first_missing(self) -> After:
        """Returns the key of the first wanted listener whose port has none, if there is one."""
        existing = self._writer.tree.listeners_by_socket()
        return tuple(each.key for each in self._wanted.listeners if socket(each.fields) not in existing)[:1]

    def _try_out(self, successor: Listener) -> After:
        """Plans the trial listener, and returns its key until the cloud has accepted it."""
        writer, draft, tree = self._writer, self._writer.draft, self._writer.tree
        fields = {name: value for name, value in successor.fields.items() if name != "protocol_port"}
        fields |= {"name": "moorage-trial", "admin_state_up": False}
        wanted_ports = {each.fields["protocol_port"] for each in self._wanted.listeners}

        for row in tree.listeners:
            suits = row["protocol"] == fields["protocol"] and row["protocol_port"] not in wanted_ports
            if suits and _is_trial(draft, row):
                self.trial = row
                changing = writer.update(LISTENER, _TRIAL, row, draft.resolve(fields))
                accepted = not changing and rows.state(LISTENER, row) is State.USABLE
                return () if accepted else (_TRIAL,)

        used_ports = wanted_ports | {row["protocol_port"] for row in (*tree.listeners, *tree.foreign)}
        fields["protocol_port"] = next(port for port in range(_HIGHEST_PORT, 0, -1) if port not in used_ports)
        body = bodies.listener(draft, replace(successor, key=_TRIAL, fields=fields))
        writer.create(LISTENER, _TRIAL, {**body, "loadbalancer_id": tree.id})
        return (_TRIAL,)


def has_stranded_port(draft: Draft, wanted: Balancer, tree: Tree) -> bool:
    """Says whether the cloud refuses a listener's successor while that listener has lost its pool."""
    existing = tree.listeners_by_socket()
    if not draft.refusals(LISTENER, _TRIAL, *Meaning) or any(_is_trial(draft, row) for row in tree.listeners):
        return False
    return any(
        each.pool and row["protocol"] != each.fields["protocol"] and not row.get("default_pool_id")
        for each in wanted.listeners
        if (row := existing.get(socket(each.fields)))
    )


def _is_trial(draft: Draft, row: Row) -> bool:
    return ownership.is_ours(draft, row, _TRIAL)
