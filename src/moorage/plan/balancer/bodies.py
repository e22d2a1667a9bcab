"""The request bodies of a load balancer's parts, which are the same nested in its create as on their own."""

from typing import Any

from moorage.model import members, networking
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import Balancer, Listener, Members, Policy, Pool, Rule
from moorage.model.kinds.octavia import L7_POLICY, LISTENER, MONITOR, POOL
from moorage.model.marks import digest
from moorage.model.members import Backend
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Ref
from moorage.plan.draft import Draft

Body = dict[str, Any]

# Octavia 15 mended `allowed_cidrs` in a fully populated create; the first API version after that is this one.
_NESTED_CIDRS = (2, 29)


def given(fields: Fields) -> Body:
    """Without the fields that are to be empty: older clouds refuse some even then."""
    return {name: value for name, value in fields.items() if value not in (None, [], (), {})}


def listener(draft: Draft, wanted: Listener) -> Body:
    fields = {"admin_state_up": True, **draft.resolve(given(wanted.fields))}
    if not networking.restricts(fields.get("allowed_cidrs")):
        fields.pop("allowed_cidrs", None)
    return draft.marked(LISTENER, wanted.key, fields, root=False)


def pool(draft: Draft, wanted: Pool) -> Body:
    return draft.marked(POOL, wanted.key, given(wanted.fields), root=False)


def monitor(draft: Draft, wanted: Pool) -> Body:
    return draft.marked(MONITOR, wanted.key, given(wanted.monitor or {}), root=False)


def backends(draft: Draft, wanted: Members, vip: str) -> frozenset[Backend]:
    found = members.distinct(wanted.backends)
    if vip not in members.addresses(found):
        return found
    draft.notice(
        Reason.MEMBER_REFUSED, f"{vip} is the load balancer's own address, and is left out of its members."
    )
    return frozenset(backend for backend in found if backend.address != vip)


def member_list(draft: Draft, wanted: Members, vip: str) -> list[Body]:
    shared = given(
        {
            "protocol_port": wanted.port,
            "monitor_port": wanted.monitor_port,
            "subnet_id": draft.resolve(wanted.subnet_id),
        }
    )
    return [
        {"name": each.name, "address": each.address, **shared}
        for each in sorted(backends(draft, wanted, vip))
    ]


def policy_key(wanted: Policy) -> str:
    return "route-" + digest(repr(sorted(wanted.rules)), 10)


def policy(draft: Draft, wanted: Policy) -> Body:
    return draft.marked(L7_POLICY, policy_key(wanted), draft.resolve(given(wanted.fields)), root=False)


def rule(wanted: Rule) -> Body:
    return {"type": wanted.type, "compare_type": wanted.compare_type, "value": wanted.value}


def whole_tree(draft: Draft, wanted: Balancer, vip: str) -> Body:
    """The `listeners` and `pools` of a fully populated create, in which a pool is known by its name alone."""
    names = {each.key: {"name": each.fields["name"]} for each in wanted.pools}
    nested_cidrs = draft.snapshot.features(OCTAVIA).version >= _NESTED_CIDRS

    pools = []
    for each in wanted.pools:
        body = pool(draft, each)
        if each.members:
            body["members"] = member_list(draft, each.members, vip)
        if each.monitor:
            body["healthmonitor"] = monitor(draft, each)
        pools.append(body)

    listeners = []
    for one in wanted.listeners:
        body = listener(draft, one)
        if "allowed_cidrs" in body and not nested_cidrs:
            # It stays shut until the next plan gives it its ranges.
            del body["allowed_cidrs"]
            body["admin_state_up"] = False
        if one.pool:
            body["default_pool"] = names[one.pool]
        if one.policies:
            body["l7policies"] = [
                _nested_policy(draft, each, position, names) for position, each in enumerate(one.policies, 1)
            ]
        listeners.append(body)
    return given({"listeners": listeners, "pools": pools})


def _nested_policy(draft: Draft, wanted: Policy, position: int, pools: dict[str, Body]) -> Body:
    body = {**policy(draft, wanted), "position": position, "rules": [rule(each) for each in wanted.rules]}
    if isinstance(target := wanted.fields.get("redirect_pool_id"), Ref):
        del body["redirect_pool_id"]
        body["redirect_pool"] = pools[target.key]
    return body
