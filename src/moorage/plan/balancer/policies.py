"""The L7 policies of one listener."""

from moorage.model.balancer import Listener, Policy, Rule
from moorage.model.kind import Row
from moorage.model.kinds.octavia import L7_POLICY, L7_RULE
from moorage.model.refs import Ref, Unknown
from moorage.model.snapshot import Children
from moorage.model.step import Action
from moorage.plan import ownership
from moorage.plan.balancer import bodies
from moorage.plan.balancer.writer import Keys, Writer


def plan_policies(writer: Writer, wanted: Listener, listener_id: str | Unknown, unfit: set[str]) -> None:
    """`unfit` holds the keys of the pools that cannot take traffic yet."""
    draft = writer.draft
    held = writer.tree.policies.get(listener_id, []) if isinstance(listener_id, str) else []
    draft.snapshot.need(Children.of(L7_RULE, row) for row in held)
    rules = {row["id"]: _rules(writer, row) for row in held}

    spare = list(held)
    unfinished: list[str] = []
    for position, policy in enumerate(wanted.policies, 1):
        key = bodies.policy_key(policy)
        row = next((each for each in spare if rules[each["id"]] == set(policy.rules)), None) or next(
            (
                each
                for each in spare
                if not each["admin_state_up"]
                and ownership.is_ours(draft, each, key)
                and rules[each["id"]] < set(policy.rules)
            ),
            None,
        )
        if row:
            spare.remove(row)
        before = len(draft.steps)
        _plan_policy(writer, policy, row, rules[row["id"]] if row else set(), listener_id, position, unfit)
        if len(draft.steps) > before:
            unfinished.append(key)
            break  # positions shift with each write, so the rest are planned after this one
    for row in spare:
        writer.delete(L7_POLICY, ownership.key_of(draft, row) or row["id"], row, after=tuple(unfinished))


def _rules(writer: Writer, policy: Row) -> set[Rule]:
    return {
        Rule(row["type"], row["compare_type"], row["value"]) for row in writer.draft.snapshot.rules(policy)
    }


def _plan_policy(
    writer: Writer,
    wanted: Policy,
    row: Row | None,
    held: set[Rule],
    listener_id: str | Unknown,
    position: int,
    unfit: set[str],
) -> None:
    draft, key = writer.draft, bodies.policy_key(wanted)
    target = wanted.fields.get("redirect_pool_id")
    pool: Keys = (target.key,) if isinstance(target, Ref) and target.key in unfit else ()
    id = row["id"] if row else Unknown(key)
    if row is None:
        # A policy is live from its first rule, so it is kept shut until it is whole.
        body = {**bodies.policy(draft, wanted), "listener_id": listener_id, "position": position}
        writer.create(L7_POLICY, key, {**body, "admin_state_up": False})
    missing = [rule for rule in wanted.rules if rule not in held]
    for rule in missing:
        writer.create(L7_RULE, f"{key} {rule.type}", bodies.rule(rule), parent=id)
    if row is None:
        writer.write(Action.UPDATE, L7_POLICY, key, "it is whole", id=id, body={"admin_state_up": True})
    else:
        fields = {**draft.resolve(dict(wanted.fields)), "position": position}
        writer.update(L7_POLICY, key, row, fields, pool + ((f"the rules of {key}",) if missing else ()))
