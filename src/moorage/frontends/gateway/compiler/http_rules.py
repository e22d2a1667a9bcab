"""Reads the rules of an HTTPRoute, and refuses what neither Octavia nor the proxy can do."""

import re
from collections.abc import Iterable

from msgspec import Struct

from moorage.frontends.gateway.compiler import references, table
from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.compiler.table import Handling, Match
from moorage.frontends.gateway.objects import (
    Cors,
    Filter,
    Header,
    HeaderChanges,
    MatchSpec,
    Retry,
    Rewrite,
    Route,
    RuleSpec,
    ValueMatch,
)
from moorage.support.config import values

# HAProxy takes a name as it is written, so only those are accepted that need no escape.
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_PATH = re.compile(r"/[!-~]{0,1023}")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# A change to one of these could make a backend see two requests in one.
_FRAMING = ("connection", "content-length", "transfer-encoding")
_REDIRECT_CODES = (301, 302, 303, 307, 308)
_RETRY_CODES = (401, 403, 404, 408, 425, 500, 501, 502, 503, 504)
_LONGEST_TIMEOUT = 2**31 - 1  # milliseconds


class _Unsupported(Exception):
    """Its text completes "Rule N ..."."""


class HttpRule(Struct, frozen=True):
    number: int  # counted from 1
    matches: tuple[Match, ...]  # without a host
    handling: Handling
    refusal: str = ""  # completes "Rule N ..."


def read(route: Route, inputs: Inputs) -> list[HttpRule]:
    """Returns every rule. A refused one keeps the matches that can be told, and fails their requests.

    Otherwise those would go to another rule, past a filter that may have been meant to guard them.
    """
    found = []
    for number, rule in enumerate(route.spec.rules, 1):
        matches, refusal, handling = [], "", Handling()
        for spec in rule.matches or (MatchSpec(),):
            try:
                matches.append(_match(spec))
            except _Unsupported as why:
                refusal = str(why)
        try:
            handling = _handling(route, rule, inputs)
        except _Unsupported as why:
            refusal = str(why)
        found.append(HttpRule(number, tuple(matches), handling, refusal))
    return found


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise _Unsupported(otherwise)


def _match(spec: MatchSpec) -> Match:
    path, exact = spec.path.value, spec.path.type == "Exact"
    _require(exact or spec.path.type == "PathPrefix", f"matches a path by {spec.path.type}")
    _require(_PATH.fullmatch(path), f"has the path {path[:80]!r}, which no client can send")
    _require(re.fullmatch("[A-Z]*", spec.method), f"has the method {spec.method[:80]!r}")
    headers = _values((each.name.lower(), each) for each in spec.headers)
    query = _values((each.name, each) for each in spec.query_params)
    return Match("", path if exact else path.rstrip("/") or "/", exact, headers, spec.method, query)


def _values(named: Iterable[tuple[str, ValueMatch]]) -> frozenset[Header]:
    """Returns what headers or query parameters must be. Of several with one name, the first counts."""
    found: dict[str, str] = {}
    for name, each in named:
        _require(each.type == "Exact", f"matches {name[:80]!r} by {each.type}")
        _check_header(name, each.value)
        found.setdefault(name, each.value)
    return frozenset(Header(*each) for each in found.items())


def _check_header(name: str, value: str) -> None:
    _require(_NAME.fullmatch(name), f"has the name {name[:80]!r}, with other signs than '-', '_' and '.'")
    _require(not _CONTROL.search(value), f"has a control character in the value of {name}")


def _handling(route: Route, rule: RuleSpec, inputs: Inputs) -> Handling:
    _require(rule.session_persistence is None, "asks for sessionPersistence")
    for filters in (rule.filters, *(rule.filters + each.filters for each in rule.backend_refs)):
        for each in filters:
            _check_filter(each, rule)
        moves = [each for each in filters if each.url_rewrite or each.request_redirect]
        _require(len(moves) <= 1, "rewrites or redirects a request twice")
    whole, each_try = _milliseconds(rule.timeouts.request), _milliseconds(rule.timeouts.backend_request)
    if rule.retry:
        _check_retry(rule.retry, whole)
    timeout = min(filter(None, (whole, each_try)), default=0)
    return Handling(references.shares(route, rule, inputs), rule.filters, timeout, rule.retry)


def _check_filter(found: Filter, rule: RuleSpec) -> None:
    parts = {
        "RequestHeaderModifier": found.request_header_modifier,
        "ResponseHeaderModifier": found.response_header_modifier,
        "RequestRedirect": found.request_redirect,
        "URLRewrite": found.url_rewrite,
        "CORS": found.cors,
    }
    _require(parts.get(found.type), f"has a filter of type {found.type[:80]}")
    for part in parts.values():
        if isinstance(part, HeaderChanges):
            _check_changes(part)
        elif isinstance(part, Rewrite):
            _check_rewrite(part, rule)
        elif isinstance(part, Cors):
            texts = (*part.allow_origins, *part.allow_methods, *part.allow_headers, *part.expose_headers)
            _check_header("CORS", "".join(texts))
    if redirect := found.request_redirect:
        _require(redirect.status_code in _REDIRECT_CODES, f"redirects with the status {redirect.status_code}")
        _require(
            redirect.scheme in ("", "http", "https"), f"redirects to the scheme {redirect.scheme[:80]!r}"
        )


def _check_changes(changes: HeaderChanges) -> None:
    for each in (*changes.set, *changes.add, *(Header(name) for name in changes.remove)):
        _check_header(each.name, each.value)
        _require(each.name.lower() not in _FRAMING, f"changes the header {each.name}")


def _check_rewrite(rewrite: Rewrite, rule: RuleSpec) -> None:
    host = rewrite.hostname
    _require(not host or (table.is_hostname(host) and host[0] != "*"), f"leads to the host {host[:80]!r}")
    if rewrite.path and rewrite.path.type != "ReplaceFullPath":
        _require(rewrite.path.type == "ReplacePrefixMatch", f"changes the path by {rewrite.path.type[:80]}")
        _require(
            all(each.path.type == "PathPrefix" for each in rule.matches), "replaces a prefix that it lacks"
        )


def _check_retry(retry: Retry, whole_timeout: int) -> None:
    _require(not _milliseconds(retry.backoff), "retries with a backoff")
    _require(not whole_timeout, "retries within timeouts.request; set timeouts.backendRequest instead")
    _require(retry.attempts >= 0, "retries less than never")
    for code in retry.codes:
        _require(code in _RETRY_CODES, f"retries after the status {code}")


def _milliseconds(text: str) -> int:
    try:
        return min(round(1000 * values.duration(text)), _LONGEST_TIMEOUT)
    except ValueError:
        raise _Unsupported(f"has the duration {text[:80]!r}") from None
