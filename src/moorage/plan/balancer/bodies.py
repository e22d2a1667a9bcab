"""Builds the request bodies of a load balancer's children, for their own creates or for a fully populated one."""

from typing import Any

from moorage.model import members, networking
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import Balancer, Listener, Members, Policy, Pool, Rule
from moorage.model.cloud import POOL_ALPN_SINCE
from moorage.model.kinds.octavia import L7_POLICY, LISTENER, MONITOR, POOL
from moorage.model.marks import digest
from moorage.model.members import Backend
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.plan.balancer import subsets
from moorage.plan.draft import Draft

Body = dict[str, Any]

# Octavia 15 mended `allowed_cidrs` in a fully populated create; the first API version after that is this one.
_NESTED_CIDRS_SINCE = (2, 29)
# A nested pool with TLS fails with a 500 unless it names these, once the API has each. Null asks for the default.
_NESTED_TLS_FIELDS = {"tls_ciphers": (2, 15), "tls_versions": (2, 17), "alpn_protocols": POOL_ALPN_SINCE}


def without_empty(fields: Fields) -> Body:
    """Returns the fields that have a value. Older clouds refuse some fields even when they are empty."""
    return {name: value for name, value in fields.items() if value not in (None, [], (), {})}


def listener(draft: Draft, wanted: Listener) -> Body:
    fields = {"admin_state_up": True, **draft.resolve(without_empty(wanted.fields))}
    if not networking.restricts(fields.get("allowed_cidrs")):
        fields.pop("allowed_cidrs", None)
    return draft.marked(LISTENER, wanted.key, fields, root=False)


def pool(draft: Draft, wanted: Pool) -> Body:
    return draft.marked(POOL, wanted.key, without_empty(wanted.fields), root=False)


def monitor(draft: Draft, wanted: Pool) -> Body:
    return draft.marked(MONITOR, wanted.key, without_empty(wanted.monitor or {}), root=False)


def backends(draft: Draft, wanted: Members, vip: str) -> tuple[Backend, ...]:
    """Returns the backends that may be members: one for each address, and not the load balancer itself."""
    found = members.distinct(wanted.backends)
    if vip not in members.addresses(wanted.backends):
        return found
    draft.notice(
        Reason.MEMBER_REFUSED, f"{vip} is the load balancer's own address, and is left out of its members."
    )
    return tuple(backend for backend in found if backend.address != vip)


def member_list(draft: Draft, wanted: Members, vip: str) -> list[Body]:
    return [body for part in wanted.parts for body in _like_members(draft, part, vip)]


def _like_members(draft: Draft, wanted: Members, vip: str) -> list[Body]:
    shared = without_empty(
        {
            "protocol_port": wanted.port,
            "monitor_port": wanted.monitor_port,
            "subnet_id": draft.resolve(wanted.subnet_id),
            "weight": None if wanted.weight == 1 else wanted.weight,
        }
    )
    return [{"name": each.name, "address": each.address, **shared} for each in backends(draft, wanted, vip)]


def policy_key(wanted: Policy) -> str:
    """Returns a policy's logical key, which follows from its rules alone."""
    return "route-" + digest(repr(sorted(wanted.rules)), 10)


def policy(draft: Draft, wanted: Policy) -> Body:
    fields = without_empty({**wanted.fields, "description": wanted.description or None})
    return draft.marked(L7_POLICY, policy_key(wanted), draft.resolve(fields), root=False)


def rule(wanted: Rule) -> Body:
    body = {"type": wanted.type, "compare_type": wanted.compare_type, "value": wanted.value}
    return body | without_empty({"invert": wanted.invert or None, "key": wanted.key or None})


def whole_tree(draft: Draft, wanted: Balancer, vip: str) -> Body:
    """Returns the `listeners` and `pools` of a fully populated create, where a pool is known by its name alone."""
    names = {each.key: {"name": each.fields["name"]} for each in wanted.pools}
    takes_cidrs = draft.snapshot.features(OCTAVIA).version >= _NESTED_CIDRS_SINCE
    pools = [_nested_pool(draft, each, vip) for each in wanted.pools]
    listeners = [_nested_listener(draft, each, names, takes_cidrs=takes_cidrs) for each in wanted.listeners]
    return without_empty({"listeners": listeners, "pools": pools})


def _nested_pool(draft: Draft, wanted: Pool, vip: str) -> Body:
    body = pool(draft, wanted)
    if body.get("tls_enabled"):
        version = draft.snapshot.features(OCTAVIA).version
        body = {name: None for name, since in _NESTED_TLS_FIELDS.items() if version >= since} | body
    if wanted.members:
        body["members"] = member_list(draft, subsets.narrowed(draft, wanted.members), vip)
    if wanted.monitor:
        body["healthmonitor"] = monitor(draft, wanted)
    return body


def _nested_listener(draft: Draft, wanted: Listener, pools: dict[str, Body], *, takes_cidrs: bool) -> Body:
    body = listener(draft, wanted)
    if "allowed_cidrs" in body and not takes_cidrs:
        del body["allowed_cidrs"]
        body["admin_state_up"] = False  # until the next plan gives it its ranges
    if wanted.pool:
        body["default_pool"] = pools[wanted.pool]
    if wanted.policies:
        numbered = enumerate(wanted.policies, 1)
        body["l7policies"] = [_nested_policy(draft, each, position, pools) for position, each in numbered]
    return body


def _nested_policy(draft: Draft, wanted: Policy, position: int, pools: dict[str, Body]) -> Body:
    body = {**policy(draft, wanted), "position": position, "rules": [rule(each) for each in wanted.rules]}
    if wanted.pool:
        del body["redirect_pool_id"]
        body["redirect_pool"] = pools[wanted.pool]
    return body
