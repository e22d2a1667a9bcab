"""What Octavia can say of an entry, and why it cannot say the rest. Each reason completes "Rule N ..."."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.frontends.gateway.compiler.table import Entry, Match, Share
from moorage.frontends.shared.controller import protocols
from moorage.model import l7rules
from moorage.model.balancer import Rule
from moorage.model.l7rules import PathType


def widened(match: Match) -> Match:
    """Returns the narrowest match that Octavia can express, and that covers this one."""
    headers = frozenset(each for each in match.headers if l7rules.header_rule(each.name, each.value))
    return replace(match, headers=headers, method="", query=frozenset())


def host_rules(match: Match) -> tuple[Rule, ...]:
    return l7rules.host_rules(match.host, any_depth=True)


def path_rules(match: Match) -> tuple[Rule, ...]:
    return l7rules.path_rules(match.path, PathType.EXACT if match.exact else PathType.PREFIX)


def l7_rules(match: Match) -> tuple[Rule, ...]:
    """Returns the rules of a match that Octavia can express. Each costs a cycle, and a policy needs one."""
    headers = sorted(filter(None, (l7rules.header_rule(each.name, each.value) for each in match.headers)))
    others = (*host_rules(match), *headers)
    return others if others and (match.path, match.exact) == ("/", False) else others + path_rules(match)


def beyond_matching(match: Match) -> str:
    if match.method or match.query:
        return f"matches a {'method' if match.method else 'query parameter'}"
    return "" if widened(match) == match else "matches a header's value that is long or has a comma"


def beyond_handling(entry: Entry, *, has_proxy: bool) -> str:
    handling = entry.handling
    filters = (*handling.filters, *(each for share in handling.shares for each in share.filters))
    if other := next(
        (each for each in filters if each.request_redirect != handling.redirect or not handling.redirect),
        None,
    ):
        return f"has a filter of type {other.type}"
    if redirect := handling.redirect:
        if redirect.path:
            return "redirects to another path"
        is_fixed = redirect.hostname or (entry.match.host and not l7rules.is_wildcard(entry.match.host))
        return "" if is_fixed else "redirects to whichever host was asked for"
    if handling.timeout or handling.retry:
        return "has timeouts" if handling.timeout else "retries"
    # Without a proxy to fail its share, the valid backends get all requests.
    if has_proxy and not all(each.backend for each in handling.shares):
        return "has an invalid backend"
    return beyond_speaking(handling.shares) or beyond_reaching(handling.shares, has_proxy=has_proxy)


def beyond_speaking(shares: Sequence[Share]) -> str:
    spoken = [each.backend.port.app_protocol for each in shares if each.backend]
    if any(map(protocols.is_clear_http2, spoken)):
        return "has a backend that speaks HTTP/2 without TLS"
    return "has backends that speak different protocols" * (
        len(set(map(protocols.offered_over_tls, spoken))) > 1
    )


def beyond_reaching(shares: Sequence[Share], *, has_proxy: bool) -> str:
    backends = [each.backend for each in shares if each.backend]
    for each in backends:
        if not (each.pods or each.port.node_port) or (each.pods_may_be_shut and has_proxy):
            return f"leads to {each}, which has no node port and no Pod members"
        # Which Nodes have a Pod, and so how many members share the weight, only the monitor knows.
        if len(backends) > 1 and not each.pods and each.service.spec.external_traffic_policy == "Local":
            return f"gives a weight to {each}, which has externalTrafficPolicy: Local"
    return ""
