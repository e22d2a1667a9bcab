"""A plain listener whose hosts are to move to a TLS listener that has no certificate yet."""

from msgspec.structs import replace

from moorage.model.balancer import Listener, Policy
from moorage.model.kind import Row
from moorage.model.kinds.octavia import L7_RULE
from moorage.model.snapshot import Children
from moorage.plan.balancer import policies
from moorage.plan.balancer.writer import Writer


def with_hosts_as_found(writer: Writer, wanted: Listener, row: Row) -> Listener:
    """A host that is to be turned away keeps the routes that it has, so the others can go on changing."""
    if not wanted.pool and all(map(_turns_away, wanted.policies)):
        return wanted  # there are no others, and all waits for the first redirect
    listed = [each for each in writer.tree.policies.get(row["id"], ()) if each["admin_state_up"]]
    writer.draft.snapshot.need(Children.of(L7_RULE, each) for each in listed)
    held = {policies.rules_of(writer, each): each for each in listed}

    result: list[Policy] = []
    places: list[range] = []  # of each wanted policy, or of what stands in for it
    for policy in wanted.policies:
        rules, first = frozenset(policy.rules), len(result)
        behind = frozenset(place for index in policy.behind for place in places[index])
        if not _turns_away(policy) or rules in held:
            result.append(replace(policy, behind=behind))
        else:
            for found, each in held.items():
                if rules < found and each.get("redirect_pool_id"):
                    fields = {name: each[name] for name in ("action", "redirect_pool_id")}
                    ahead = behind.union(range(first, len(result)))
                    result.append(Policy(rules=tuple(sorted(found)), fields=fields, behind=ahead))
        places.append(range(first, len(result)))
    return replace(wanted, policies=tuple(result))


def _turns_away(policy: Policy) -> bool:
    return all(rule.type == "HOST_NAME" for rule in policy.rules)
