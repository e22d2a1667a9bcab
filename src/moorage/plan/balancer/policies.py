"""The L7 policies of one listener, changed under traffic.

Every step leaves each request going either where it went before or where it is to go in the end:

1. Wanted policies are put in place from the first to the last, each directly behind the one before it. So whatever
   a new policy catches, no wanted one before it had a claim to.
2. The listener's default pool changes. What reaches it by now is what no wanted policy matches.
3. Unwanted policies go from the last to the first, so that none uncovers another.

Editing a rule in place both adds and removes a route, so it is safe only between the last of 1 and the first of 3.
"""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from moorage.model import rows
from moorage.model.balancer import Listener, Policy, Rule
from moorage.model.kind import Row
from moorage.model.kinds.octavia import L7_POLICY, L7_RULE
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Ref, Unknown
from moorage.model.rows import State
from moorage.model.snapshot import Children
from moorage.model.step import Action
from moorage.plan import compare, ownership
from moorage.plan.balancer import bodies, order
from moorage.plan.balancer.writer import Keys, Writer

_PLAIN_RULE = {"invert": False, "admin_state_up": True}


class _Held(Struct, frozen=True, eq=False):
    """A policy that exists."""

    row: Row
    rule_rows: list[Row]
    rules: frozenset[Rule]

    @property
    def id(self) -> str:
        return str(self.row["id"])

    @property
    def live(self) -> bool:
        return bool(self.row["admin_state_up"] and self.rules)

    def twins(self) -> list[Row]:
        """Rules that say what another says: a create that arrived late leaves one."""
        kept = {_rule(row): row for row in sorted(self.rule_rows, key=rows.seniority, reverse=True)}
        return [row for row in self.rule_rows if kept[_rule(row)] is not row]

    def failed(self) -> list[Row]:
        return [row for row in (self.row, *self.rule_rows) if rows.state(L7_POLICY, row) is State.FAILED]


class _Work(Struct, frozen=True):
    policy: Policy
    held: _Held | None
    place: int  # in the final order
    moves: bool


def rules_of(writer: Writer, policy: Row) -> frozenset[Rule]:
    return frozenset(map(_rule, writer.draft.snapshot.rules(policy)))


def _rule(row: Row) -> Rule:
    """One that somebody has inverted or disabled equals none that we want."""
    plain = all(row.get(name, value) == value for name, value in _PLAIN_RULE.items())
    return Rule(row["type"], row["compare_type"] if plain else "", row["value"])


class Routing:
    """Call `add`, then plan the default pool `after` it, then call `remove`."""

    def __init__(self, writer: Writer, wanted: Listener, row: Row | None, unfit: Collection[str]) -> None:
        """`unfit` holds the keys of the pools that cannot take traffic yet."""
        self._writer = writer
        self._draft = writer.draft
        self._wanted = wanted
        self._unfit = unfit
        self._listener_id = row["id"] if row else Unknown(wanted.key)
        self.after: Keys = ()  # what the next step in this order has to wait for

        ours = not self._draft.stack.balancer_claim.additions_stay
        listed = writer.tree.policies.get(row["id"], []) if row and ours else []
        snapshot = self._draft.snapshot
        snapshot.need(Children.of(L7_RULE, each) for each in listed)
        self._spare = [_Held(each, list(snapshot.rules(each)), rules_of(writer, each)) for each in listed]
        # The listener's order as it will be after the steps so far; a new policy stands there as its key.
        self._order = [each.id for each in self._spare]
        self._found = [self._take(policy) for policy in wanted.policies]
        self._last_spare = next((held for held in reversed(self._spare) if held.live), None)
        self._final, self._work = self._arrange()

    @property
    def complete(self) -> bool:
        """Whether every wanted policy is whole, in its place and leading where it should."""
        return not self._work

    def add(self, *, default_stays: bool, redirects_after: Keys) -> None:
        """A redirect starts only `redirects_after` what it leads to."""
        for policy, held in zip(self._wanted.policies, self._found, strict=True):
            if held:
                self._repair(bodies.policy_key(policy), held)
        for work in self._work:
            policy, held, spare = work.policy, work.held, self._last_spare
            before = self._final[work.place - 1] if work.place else None
            ready = redirects_after
            if isinstance(target := policy.fields.get("redirect_pool_id"), Ref):
                ready = (target.key,) if target.key in self._unfit else ()
            is_last = default_stays and work is self._work[-1]
            if held and held.live:
                position = self._move(held.id, before) if work.moves else {}
                self._update(policy, held.id, {**self._changes(policy, held), **position}, ready)
            elif is_last and spare and not held and self._editable(spare, policy):
                self._edit(spare, policy, before, self._final[work.place + 1 :])
            else:
                self._build(policy, held, before, ready)

    def remove(self, after: Keys) -> None:
        self.after += after
        for held in sorted(self._spare, key=lambda held: (not held.live, -held.row["position"])):
            key = ownership.key_of(self._draft, held.row) or held.id
            self._writer.delete(L7_POLICY, key, held.row, after=self.after if held.live else ())
            if held.live:
                self.after = (key,)

    def _take(self, wanted: Policy) -> _Held | None:
        """The policy that has these rules, or else one that was begun for them."""
        rules = frozenset(wanted.rules)
        whole = [held for held in self._spare if held.rules == rules]
        begun = [
            held
            for held in self._spare
            if not held.live
            and held.rules < rules
            and ownership.is_ours(self._draft, held.row, bodies.policy_key(wanted))
        ]
        candidates = sorted(whole, key=lambda held: not held.live) + begun
        sound = [
            held for held in candidates if not any(self._writer.beyond_repair(r["id"]) for r in held.failed())
        ]
        if not sound and len(candidates) == 1 and candidates[0].live:
            title = rows.title(L7_POLICY, candidates[0].row)
            self._draft.notice(Reason.REPLACING, f"The {title} stays in ERROR, and is being replaced.")
            return None
        if held := next(iter(sound or candidates), None):
            self._spare.remove(held)
        return held

    def _arrange(self) -> tuple[list[str], list[_Work]]:
        """The final order, and the policies in it that need a write."""
        policies, found = self._wanted.policies, self._found
        positions = {index: held.row["position"] for index, held in enumerate(found) if held}
        live = {index: positions[index] for index, held in enumerate(found) if held and held.live}
        misplaced = order.misplaced(policies, live)
        steady = {index: position for index, position in live.items() if index not in misplaced}
        if self._last_spare:
            # A new policy goes where the one stands that may be edited into it.
            positions = dict.fromkeys(range(len(policies)), int(self._last_spare.row["position"])) | positions

        names, work = [], []
        for place, index in enumerate(order.arranged(policies, steady, positions)):
            policy, held = policies[index], found[index]
            names.append(held.id if held else bodies.policy_key(policy))
            if not held or index not in steady or self._changes(policy, held):
                work.append(_Work(policy, held, place, moves=index not in steady))
        return names, work

    def _changes(self, wanted: Policy, held: _Held) -> dict[str, Any]:
        fields = self._draft.resolve(dict(wanted.fields))
        # Octavia checks an action and its target together.
        return fields if compare.differences(L7_POLICY, fields, held.row) else {}

    def _move(self, name: str, before: str | None) -> Fields:
        """Puts a policy directly behind another, and gives the field that does so if it was elsewhere."""
        was = self._order.index(name) if name in self._order else None
        if was is not None:
            del self._order[was]
        index = self._order.index(before) + 1 if before else 0
        self._order.insert(index, name)
        return {} if index == was else {"position": index + 1}

    def _repair(self, key: str, held: _Held) -> None:
        writer, failed = self._writer, held.failed()
        for row in held.twins() if held.row not in failed else ():
            writer.delete(L7_RULE, f"{key} {row['type']}", row, "it is a second copy", parent=held.id)
        if held.row in failed:
            writer.report_failure(L7_POLICY, held.row)
            body = {"admin_state_up": held.row["admin_state_up"]}
            writer.write(Action.UPDATE, L7_POLICY, key, "it is in ERROR", id=held.id, body=body, repair=True)
        else:  # a policy in ERROR refuses all writes to its rules
            for row in failed:
                writer.update(L7_RULE, f"{key} {row['type']}", row, {}, parent=held.id)
        if failed and not held.live:
            self.after = (key,)

    def _update(self, wanted: Policy, id: str | Unknown, body: Fields, after: Keys, reason: str = "") -> None:
        if body:
            key, reason = bodies.policy_key(wanted), reason or compare.described(body)
            self._writer.write(Action.UPDATE, L7_POLICY, key, reason, self.after + after, id=id, body=body)
            self.after = (key,)

    def _build(self, wanted: Policy, held: _Held | None, before: str | None, ready: Keys) -> None:
        """A policy is live from its first rule, so it is kept disabled until it is whole."""
        writer, key = self._writer, bodies.policy_key(wanted)
        id = held.id if held else Unknown(key)
        position = self._move(held.id if held else key, before)
        if held:
            if held.row["admin_state_up"]:
                self._update(wanted, id, {"admin_state_up": False}, (), "it is not whole")
            opening = {**self._changes(wanted, held), **position}
        else:
            body = {**bodies.policy(self._draft, wanted), **position, "listener_id": self._listener_id}
            writer.create(L7_POLICY, key, {**body, "admin_state_up": False}, self.after)
            opening = {}
        for rule in wanted.rules:
            if not held or rule not in held.rules:
                writer.create(L7_RULE, f"{key} {rule.type}", bodies.rule(rule), self.after, parent=id)
                self.after = (f"{key} {rule.type}",)
        self._update(wanted, id, {**opening, "admin_state_up": True}, ready, "it is whole")

    def _editable(self, held: _Held, wanted: Policy) -> bool:
        """Whether they differ in one rule and in nothing else."""
        old = [row for row in held.rule_rows if _rule(row) not in wanted.rules]
        differing = len(old), len(set(wanted.rules) - held.rules)
        return differing == (1, 1) and not held.failed() and not self._changes(wanted, held)

    def _edit(self, held: _Held, wanted: Policy, before: str | None, behind: list[str]) -> None:
        """It never has its new rule while it stands further to the front than that rule belongs."""
        self._spare.remove(held)
        place = self._order.index
        if before and place(before) > place(held.id):
            self._update(wanted, held.id, self._move(held.id, before), ())
        old = next(row for row in held.rule_rows if _rule(row) not in wanted.rules)
        new = next(rule for rule in wanted.rules if rule not in held.rules)
        key, body = f"{bodies.policy_key(wanted)} {new.type}", {**bodies.rule(new), **_PLAIN_RULE}
        reason = f"its value is to be {new.value}"
        self._writer.write(
            Action.UPDATE, L7_RULE, key, reason, self.after, id=old["id"], parent=held.id, body=body
        )
        self.after = (key,)
        if behind and place(behind[0]) < place(held.id):
            self._update(wanted, held.id, self._move(held.id, before), ())
