"""L7 policies and their rules."""

import re

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia import listeners, providers, worker
from tests.fakes.cloud.octavia.schema import no_nesting

TARGETS = {
    "REDIRECT_TO_POOL": "redirect_pool_id",
    "REDIRECT_TO_URL": "redirect_url",
    "REDIRECT_PREFIX": "redirect_prefix",
}
TOKEN = re.compile(r"[\w!#$%&'*+\-.^`|~]+", re.ASCII)
PLAIN_VALUE = re.compile(r"[\x21\x23-\x2b\x2d-\x3a\x3c-\x5b\x5d-\x7e]+")
HEADER_VALUE = re.compile(r'[\x21\x23-\x7e]+|"[\x20\x21\x23-\x7e]*"')
MOST_RULES = 50


def _settle_action(fields, listener):
    """A policy has one target, which also decides its action."""
    action = fields.get("action")
    if action in TARGETS and not fields.get(TARGETS[action]):
        names = TARGETS[action] + " or redirect_pool" * (action == "REDIRECT_TO_POOL")
        raise Refusal(400, f"Invalid L7 Policy arguments: {names} must not be None")
    action = action or next((name for name, key in TARGETS.items() if fields.get(key)), None)
    if action is None:
        return
    fields.update({key: None for name, key in TARGETS.items() if name != action}, action=action)
    if action == "REDIRECT_TO_POOL":
        listeners.check_pool(listener.parent, listener["protocol"], fields["redirect_pool_id"])
    redirects = action in ("REDIRECT_TO_URL", "REDIRECT_PREFIX")
    fields["redirect_http_code"] = (fields.get("redirect_http_code") or 302) if redirects else None


def _place(policy):
    """Put it at its position and shift the others; `worker.relink` closes the gaps."""
    others = sorted(
        (p for p in policy.parent.below("l7policy") if p is not policy), key=lambda p: p["position"]
    )
    others.insert(min(policy["position"], len(others) + 1) - 1, policy)
    for position, each in enumerate(others, 1):
        each["position"] = position


def _build_policy(octavia, fields, listener):
    _settle_action(fields, listener)
    # This refusal is amphora's. OVN refuses every policy, in other words.
    if listener.parent["provider"] != "ovn" and listener["protocol"] not in ("HTTP", "TERMINATED_HTTPS"):
        raise providers.unsupported(
            listener.parent["provider"],
            f"{listener['protocol']} protocol listeners do not support L7 policies",
        )
    if octavia.profile.api < 9:
        del fields["redirect_http_code"]
    return octavia.build("l7policy", {**fields, "listener_id": listener["id"]}, listener)


def nest_policy(octavia, fields, listener):
    rules = fields.pop("rules", ())
    policy = octavia.store.link(_build_policy(octavia, fields, listener))
    _place(policy)
    for rule in rules:
        _check_rule(rule)
        octavia.store.link(octavia.build("l7rule", rule, policy))


def create_l7policy(octavia, call, fields, parent):
    listener = octavia.find(call, "listener", fields["listener_id"])
    children = {"rules": fields.pop("rules", None)}
    policy = _build_policy(octavia, fields, listener)
    octavia.check_quota(policy)
    worker.check_unlocked(octavia, policy)
    no_nesting(children, "rules")
    providers.check(octavia, policy)
    _place(policy)
    worker.change(octavia, call, "create", policy)
    return policy


def update_l7policy(octavia, call, policy, fields):
    if not fields:
        raise Refusal(400, "Invalid L7 Policy arguments: Invalid update options")
    _settle_action(fields, policy.parent)
    worker.check_unlocked(octavia, policy)
    policy.update({key: value for key, value in fields.items() if key in policy})
    _place(policy)
    worker.change(octavia, call, "update", policy)


def delete_l7policy(octavia, call, row):
    worker.check_unlocked(octavia, row)
    worker.change(octavia, call, "delete", row)


delete_l7rule = delete_l7policy


def _check_rule(rule):
    kind, compare, value, problem = rule["type"], rule["compare_type"], rule["value"], None
    if not value:
        problem = "Invalid L7 Rule: L7 rule type requires a value"
    elif kind in ("HEADER", "COOKIE") and not rule.get("key"):
        problem = "Invalid L7 Rule: L7 rule type requires a key"
    elif kind in ("HEADER", "COOKIE") and not TOKEN.fullmatch(rule["key"]):
        problem = "Invalid characters in key"
    elif kind == "FILE_TYPE" and compare not in ("REGEX", "EQUAL_TO"):
        problem = "Invalid L7 Rule: invalid comparison type for rule type"
    elif compare == "REGEX":
        try:
            re.compile(value)
        except re.error as error:
            problem = f"Unable to parse regular expression: {error}"
    elif not (PLAIN_VALUE if kind == "COOKIE" else HEADER_VALUE).fullmatch(value):
        problem = "Invalid characters in comparison value"
    if problem:
        raise Refusal(400, f"Error parsing L7Rule: {problem}")


def create_l7rule(octavia, call, fields, policy):
    _check_rule(fields)
    if len(policy["rules"]) >= MOST_RULES:
        raise Refusal(409, f"Too many rules on L7 policy {policy['id']}")
    rule = octavia.build("l7rule", fields, policy)
    octavia.check_quota(rule)
    worker.check_unlocked(octavia, rule)
    worker.change(octavia, call, "create", rule)
    return rule


def update_l7rule(octavia, call, rule, fields):
    _check_rule({**rule, **fields})
    worker.check_unlocked(octavia, rule)
    rule.update(fields)
    worker.change(octavia, call, "update", rule)
