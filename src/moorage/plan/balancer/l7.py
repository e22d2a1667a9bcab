"""Changes the L7 policies of one listener under traffic.

Every step leaves each request going either where it went before or where it is to go in the end:

1. Wanted policies are put in place from the first to the last, each directly behind the one before it. So whatever
   a new policy catches, no wanted one before it had a claim to.
2. The listener's default pool changes. What reaches it by now is what no wanted policy matches.
3. Unwanted policies go from the last to the first, so that none uncovers another.

Editing a rule in place both adds and removes a route, so it is safe only between the last of 1 and the first of 3.
A policy is *live* if it can match a request: it is enabled, and has a rule.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from moorage.model import l7rules, rows
from moorage.model.balancer import Balancer, Listener, Policy, Rule
from moorage.model.kind import Row
from moorage.model.kinds.octavia import L7_POLICY, L7_RULE, REWRITE, socket
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Unknown
from moorage.model.snapshot import Children
from moorage.model.step import Action, After
from moorage.plan import compare, ownership
from moorage.plan.balancer import bodies
from moorage.plan.balancer.tree import is_enabled
from moorage.plan.balancer.writer import Writer


class _Actual(Struct, frozen=True, eq=False):
    """A policy that exists, with its rules."""

    row: Row
    rule_rows: list[Row]
    rules: frozenset[Rule]

    @property
    def id(self) -> str:
        return str(self.row["id"])

    @property
    def position(self) -> int:
        return int(self.row["position"])

    @property
    def live(self) -> bool:
        return bool(self.row["admin_state_up"] and self.rules)

    def repeated_rules(self) -> list[Row]:
        """Returns the rules that say what an older one says. A create that arrived late leaves such a rule."""
        oldest = {as_rule(row): row for row in sorted(self.rule_rows, key=rows.oldest_first, reverse=True)}
        return [row for row in self.rule_rows if oldest[as_rule(row)] is not row]

    def failed(self) -> list[Row]:
        """Returns those of the policy and its rules that are in ERROR."""
        return [row for row in (self.row, *self.rule_rows) if rows.has_failed(L7_POLICY, row)]


class _Placement(Struct, frozen=True):
    """A wanted policy that needs a write, and its neighbours in the final order, as `Routing._order` names them."""

    wanted: Policy
    actual: _Actual | None
    moves: bool
    previous: str | None
    following: str | None


class Routing:
    """Plans one listener's policies. Call `add`, then plan the default pool `after` it, then call `remove`."""

    def __init__(
        self, writer: Writer, wanted: Listener, row: Row | None, unready_pools: Collection[str]
    ) -> None:
        """`row` is the listener, if it exists. `unready_pools` cannot take traffic yet."""
        self._writer = writer
        self._draft = writer.draft
        self._wanted = wanted.policies
        self._unready_pools = unready_pools
        self._listener_id = row["id"] if row else Unknown(wanted.key)
        self.after: After = ()  # what the next step has to wait for

        policies_are_ours = not self._draft.stack.balancer_claim.additions_stay
        listed = writer.tree.policies.get(row["id"], []) if row and policies_are_ours else []
        # The listener's policies as they will stand after the steps so far: by id, and a new one by its key.
        self._order = [each["id"] for each in listed]
        self._unwanted = _read(writer, listed)  # all at first, until each wanted one has taken its match
        self._matches = [self._take_match(policy) for policy in wanted.policies]
        # This one would be the first to go, so it alone may be edited into a wanted one instead.
        self._editable = next((each for each in reversed(self._unwanted) if each.live), None)
        self._placements = self._arrange()

    @property
    def complete(self) -> bool:
        """Says whether every wanted policy is whole, in its place and leading where it should."""
        return not self._placements

    def add(self, *, default_stays: bool, redirects_after: After) -> None:
        """Repairs the wanted policies, and puts them in place from the first to the last.

        A policy takes effect only when what it leads to is ready: its pool, or else the keys in `redirects_after`.
        """
        for policy, match in zip(self._wanted, self._matches, strict=True):
            if match:
                self._repair(bodies.policy_key(policy), match)
        for placement in self._placements:
            wanted, actual = placement.wanted, placement.actual
            destination = redirects_after
            if wanted.pool:
                destination = (wanted.pool,) if wanted.pool in self._unready_pools else ()
            may_edit = default_stays and actual is None and placement is self._placements[-1]

            if actual and actual.live:
                position = self._move(actual.id, placement.previous) if placement.moves else {}
                self._update(wanted, actual.id, {**self._changes(wanted, actual), **position}, destination)
            elif may_edit and self._editable and self._differ_in_one_rule(wanted, self._editable):
                self._edit(placement, self._editable)
            else:
                self._build(placement, destination)

    def remove(self, after: After) -> None:
        """Deletes the unwanted policies: live ones from the last to the first, and the others at any time."""
        self.after += after
        for actual in sorted(self._unwanted, key=lambda each: (not each.live, -each.position)):
            key = self._writer.key_of(actual.row)
            self._writer.routes[key] = actual.rules
            self._writer.delete(L7_POLICY, key, actual.row, after=self.after if actual.live else ())
            if actual.live:
                self.after = (key,)

    def _take_match(self, wanted: Policy) -> _Actual | None:
        """Takes from the unwanted, and returns, the policy that has these rules or that was begun for them."""
        rules, key = frozenset(wanted.rules), bodies.policy_key(wanted)
        self._writer.routes[key] = rules
        whole = [each for each in self._unwanted if each.rules == rules]
        begun = [
            each
            for each in self._unwanted
            if not each.live and each.rules < rules and ownership.is_ours(self._draft, each.row, key)
        ]
        candidates = sorted(whole, key=lambda each: not each.live) + begun
        repairable = [each for each in candidates if not self._beyond_repair(each)]
        if not repairable and len(candidates) == 1 and candidates[0].live:
            title = f"L7 policy for {l7rules.described(rules)} ({candidates[0].id})"
            self._draft.notice(Reason.REPLACING, f"The {title} stays in ERROR, and is being replaced.")
            return None
        match = next(iter(repairable or candidates), None)
        if match:
            self._unwanted.remove(match)
        return match

    def _beyond_repair(self, actual: _Actual) -> bool:
        return any(self._writer.beyond_repair(row["id"]) for row in actual.failed())

    def _arrange(self) -> list[_Placement]:
        """Works out the final order, and returns the policies in it that need a write.

        Throughout, an `index` counts the wanted policies, and a `position` is a place on the listener now.
        """
        staying = self._staying()
        order = _final_order(self._wanted, staying, self._preferred_positions())
        names = [self._name(index) for index in order]
        placements = []
        for index, previous, following in zip(order, [None, *names], [*names[1:], None], strict=False):
            wanted, actual, moves = self._wanted[index], self._matches[index], index not in staying
            if actual is None or moves or self._changes(wanted, actual):
                placements.append(_Placement(wanted, actual, moves, previous, following))
        return placements

    def _staying(self) -> dict[int, int]:
        """Returns, by index, the positions of the live policies that need not move."""
        live = {index: match.position for index, match in enumerate(self._matches) if match and match.live}
        misplaced = _misplaced(self._wanted, live)
        return {index: position for index, position in live.items() if index not in misplaced}

    def _preferred_positions(self) -> dict[int, int]:
        """Returns, by index, where each costs least: where it is, or where the one is that may be edited into it."""
        places = (match or self._editable for match in self._matches)
        return {index: place.position for index, place in enumerate(places) if place}

    def _name(self, index: int) -> str:
        """Returns what stands for a wanted policy in `_order`: its id, or its key if it is new."""
        match = self._matches[index]
        return match.id if match else bodies.policy_key(self._wanted[index])

    def _changes(self, wanted: Policy, actual: _Actual) -> Fields:
        """Returns the action and its target if either differs, since Octavia checks the two together."""
        fields: Fields = self._draft.resolve(dict(wanted.fields))
        changes = fields if compare.differences(L7_POLICY, fields, actual.row) else {}
        described = (actual.row.get("description") or "") == wanted.description
        return changes if described else {**changes, "description": wanted.description}

    def _move(self, name: str, previous: str | None) -> Fields:
        """Puts a policy directly behind another in `_order`. Returns the field that does so, if it was elsewhere."""
        was = self._order.index(name) if name in self._order else None
        if was is not None:
            del self._order[was]
        index = self._order.index(previous) + 1 if previous else 0
        self._order.insert(index, name)
        return {} if index == was else {"position": index + 1}

    def _repair(self, key: str, actual: _Actual) -> None:
        """Writes again what is in ERROR, and deletes repeated rules."""
        writer, failed = self._writer, actual.failed()
        if actual.row in failed:  # it refuses all writes to its rules
            writer.report_failure(L7_POLICY, actual.row)
            body = REWRITE.body(actual.row)
            writer.write(
                Action.UPDATE, L7_POLICY, key, "it is in ERROR", id=actual.id, body=body, repair=True
            )
        else:
            for row in actual.repeated_rules():
                writer.delete(L7_RULE, f"{key} {row['type']}", row, "it is a second copy", parent=actual.id)
            for row in failed:
                writer.update(L7_RULE, f"{key} {row['type']}", row, {}, parent=actual.id)
        if failed and not actual.live:
            self.after = (key,)

    def _update(
        self, wanted: Policy, id: str | Unknown, body: Fields, after: After = (), reason: str = ""
    ) -> None:
        """Plans a policy's update as the next step in the order, unless there is nothing to write."""
        if body:
            key, reason = bodies.policy_key(wanted), reason or compare.described(body)
            self._writer.write(Action.UPDATE, L7_POLICY, key, reason, self.after + after, id=id, body=body)
            self.after = (key,)

    def _build(self, placement: _Placement, destination: After) -> None:
        """Makes or finishes a policy. It would match from its first rule on, so it is disabled until it is whole."""
        writer, wanted, actual = self._writer, placement.wanted, placement.actual
        key = bodies.policy_key(wanted)
        id = actual.id if actual else Unknown(key)
        position = self._move(actual.id if actual else key, placement.previous)
        if actual:
            if actual.row["admin_state_up"]:
                self._update(wanted, id, {"admin_state_up": False}, reason="it is not whole")
            last_changes = {**self._changes(wanted, actual), **position}
        else:
            body = {**bodies.policy(self._draft, wanted), **position, "listener_id": self._listener_id}
            writer.create(L7_POLICY, key, {**body, "admin_state_up": False}, self.after)
            last_changes = {}
        for rule in wanted.rules:
            if not actual or rule not in actual.rules:
                writer.create(L7_RULE, f"{key} {rule.type}", bodies.rule(rule), self.after, parent=id)
                self.after = (f"{key} {rule.type}",)
        self._update(wanted, id, {**last_changes, "admin_state_up": True}, destination, "it is whole")

    def _differ_in_one_rule(self, wanted: Policy, actual: _Actual) -> bool:
        """Says whether editing one rule would turn a sound policy into the wanted one."""
        old = [row for row in actual.rule_rows if as_rule(row) not in wanted.rules]
        new = set(wanted.rules) - actual.rules
        return len(old) == len(new) == 1 and not actual.failed() and not self._changes(wanted, actual)

    def _edit(self, placement: _Placement, actual: _Actual) -> None:
        """Turns an unwanted policy into a wanted one by editing one rule.

        It must never have its new rule while it stands further to the front than that rule belongs. So it moves
        back before the edit, and forward only after it.
        """
        wanted, previous, following = placement.wanted, placement.previous, placement.following
        self._unwanted.remove(actual)
        place = self._order.index
        if previous and place(previous) > place(actual.id):
            self._update(wanted, actual.id, self._move(actual.id, previous))

        old = next(row for row in actual.rule_rows if as_rule(row) not in wanted.rules)
        new = next(rule for rule in wanted.rules if rule not in actual.rules)
        key, body = (
            f"{bodies.policy_key(wanted)} {new.type}",
            {"invert": False, "admin_state_up": True, **bodies.rule(new)},
        )
        reason = f"its value is to be {new.value}"
        self._writer.write(
            Action.UPDATE, L7_RULE, key, reason, self.after, id=old["id"], parent=actual.id, body=body
        )
        self.after = (key,)

        if following and place(following) < place(actual.id):
            self._update(wanted, actual.id, self._move(actual.id, previous))


# The order. Only policies that can match the same request need one. Each is named by its index in `wanted`.


def _misplaced(wanted: Sequence[Policy], positions: Mapping[int, int]) -> set[int]:
    """Returns a few of the policies with these positions, whose moving leaves all others right where they are."""
    inversions = [
        (first, later)
        for later, position in positions.items()
        for first in wanted[later].behind
        if positions.get(first, 0) > position
    ]
    moving = set()
    while inversions:
        counts = Counter(index for pair in inversions for index in pair)
        # Of two, the more specific goes: that is where an edit in place leaves the edited one.
        worst = min(counts, key=lambda index: (-counts[index], index))
        moving.add(worst)
        inversions = [pair for pair in inversions if worst not in pair]
    return moving


def _final_order(
    wanted: Sequence[Policy], steady: Mapping[int, int], preferred: Mapping[int, int]
) -> list[int]:
    """Returns all policies in order. The steady keep their positions; the rest come as near theirs as they may."""
    places: dict[int, float] = dict(steady)
    for index, policy in enumerate(wanted):
        if index not in steady:
            earliest = max((places[first] for first in policy.behind), default=0)
            latest = min(
                (steady[later] for later in steady if index in wanted[later].behind), default=math.inf
            )
            places[index] = max(earliest, min(preferred.get(index, math.inf), latest))
    return sorted(places, key=lambda index: (places[index], index))


# Reading policies.


def rules_of(writer: Writer, policy: Row) -> frozenset[Rule]:
    return frozenset(map(as_rule, writer.draft.snapshot.children(L7_RULE, policy)))


def has_wanted_rules(writer: Writer, wanted: Balancer) -> bool:
    """Says whether the enabled policies of all listeners have exactly the wanted rules, wherever they lead."""
    tree = writer.tree
    listed = [(socket(row), policy) for row in tree.listeners for policy in tree.policies.get(row["id"], ())]
    writer.draft.snapshot.need(Children.of(L7_RULE, policy) for _, policy in listed)
    actual = {(port, rules_of(writer, policy)) for port, policy in listed if policy["admin_state_up"]}
    return actual == {
        (socket(each.fields), frozenset(policy.rules))
        for each in wanted.listeners
        for policy in each.policies
    }


def _read(writer: Writer, policies: Sequence[Row]) -> list[_Actual]:
    snapshot = writer.draft.snapshot
    snapshot.need(Children.of(L7_RULE, row) for row in policies)
    return [_Actual(row, list(snapshot.children(L7_RULE, row)), rules_of(writer, row)) for row in policies]


def as_rule(row: Row) -> Rule:
    """Returns a rule as a value. One that somebody has disabled equals none that we want."""
    compare_type = row["compare_type"] if is_enabled(row) else ""
    key = row.get("key") if row["type"] == "HEADER" else None  # an edit of the type leaves the old key behind
    return Rule(row["type"], compare_type, row["value"], bool(row.get("invert")), key or "")
