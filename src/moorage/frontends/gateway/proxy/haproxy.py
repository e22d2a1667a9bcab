"""Writes the proxy's configuration.

Users' text is never written as it is: it is a regular expression of letters, digits and escapes, or hexadecimal,
or a name or host that the compiler has checked.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from moorage.frontends.gateway.compiler import abilities
from moorage.frontends.gateway.compiler.inputs import Backend
from moorage.frontends.gateway.compiler.table import Entry, Handling, HttpPort, Match, Share
from moorage.frontends.gateway.objects import Cors, Filter, HeaderChanges, PathChange
from moorage.frontends.shared.controller import protocols
from moorage.model import l7rules

HEALTH_PORT = 8404
FIRST_PORT = 10000  # an unprivileged process cannot listen on a Gateway's own ports

_DRAWS = 1_000_000  # from which a request draws a number, to find its share
_LONGEST_PIECE = 2048  # bytes; HAProxy does not start with an argument that is longer than its buffer
_PLAIN = re.compile(r"[A-Za-z0-9/._:-]+")
_ANSWERS = {404: "No route matches this request.", 500: "This route has no valid backend."}

# The listener's own timeouts end idle connections, so these only have to be longer. An amphora that has gone closes
# nothing, and without the probes its connections would hold up a stopping Pod, and with it a namespace's deletion.
_START = f"""\
global
    log stdout format raw daemon notice
    fd-hard-limit 65536
    nbthread 2

defaults
    mode http
    timeout connect 5s
    timeout client 24h
    timeout server 24h
    option clitcpka
    clitcpka-idle 20s
    clitcpka-intvl 10s
    clitcpka-cnt 3
    option srvtcpka
    option redispatch
    option idle-close-on-response

frontend health
    bind "${{POD_IP}}:{HEALTH_PORT}"
    timeout client 5s
    http-request return status 200
"""


def configuration(ports: Sequence[HttpPort]) -> str:
    """Returns the whole file. The n-th table is served on the port FIRST_PORT + n."""
    backends: dict[tuple[str, ...], str] = {}
    sections = [_frontend(port, FIRST_PORT + index, backends) for index, port in enumerate(ports)]
    sections += [_section(f"backend {name}", lines) for lines, name in backends.items()]
    return "\n".join([_START, *sections])


def size(entries: tuple[Entry, ...]) -> int:
    """Returns about as many bytes as these entries add to a configuration, and never fewer."""
    return len(configuration([HttpPort(65535, "https", entries)])) - len(_START) + 40 * len(entries)


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n    ".join([title, *lines]) + "\n"


def _frontend(port: HttpPort, number: int, backends: dict[tuple[str, ...], str]) -> str:
    """Returns a port's section, and adds the lines of its backends to `backends`, with their names."""
    acls: dict[str, str] = {}
    choices = []

    def backend(lines: Iterator[str]) -> str:
        return backends.setdefault(tuple(lines), f"b{len(backends)}")

    for entry in port.entries:
        tests = " ".join(acls.setdefault(each, f"a{len(acls)}") for each in _tests(entry.match))
        shares = (
            entry.handling.shares if entry.handling.shares and not entry.handling.redirect else (Share(None),)
        )
        total = sum(each.weight for each in shares)
        for share, bound in zip(shares, itertools.accumulate(each.weight for each in shares), strict=True):
            drawn = f" {{ var(txn.draw) -m int lt {_DRAWS * bound // total} }}" if bound < total else ""
            choices.append(f"use_backend {backend(_backend(port, entry, share))} if {tests}{drawn}")
    return _section(
        f"frontend port-{port.number}",
        [
            f'bind "${{POD_IP}}:{number}"',
            f"http-request set-var(txn.draw) rand({_DRAWS})",
            *(f"acl {name} {test}" for test, name in acls.items()),
            *choices,
            f"default_backend {backend(_answer(404))}",
        ],
    )


def _tests(match: Match) -> Iterator[str]:
    """Yields what a request must pass. Hosts, paths and headers are tested just as Octavia tests them."""
    yield from (f"req.hdr(host) -i -m reg '{each.value}'" for each in abilities.host_rules(match))
    yield from (f"path -m reg '{each.value}'" for each in abilities.path_rules(match))
    if match.method:
        yield f"method {match.method}"
    for name, value in sorted((each.name, each.value) for each in match.headers):
        yield f"req.{'fhdr' if ',' in value else 'hdr'}({name}) -m reg '^{l7rules.literal(value)}$'"
    for name, value in sorted((each.name, each.value) for each in match.query):
        yield f"url_param({name}),url_dec(1) -m reg '^{l7rules.literal(value)}$'"


def _backend(port: HttpPort, entry: Entry, share: Share) -> Iterator[str]:
    handling = entry.handling
    filters = (*handling.filters, *share.filters)
    redirect = next((each.request_redirect for each in filters if each.request_redirect), None)
    for each in filters:
        yield from _filter(each, entry.match)
    if redirect:
        yield "http-request set-var(txn.host) 'req.hdr(host),regsub(:[0-9]*$,)'"
        yield from _path_change(redirect.path, entry.match)
        target = f"{port.origin(redirect, '%[var(txn.host)]')}%[pathq]"
        yield f"http-request redirect code {redirect.status_code} location {target}"
    elif share.backend:
        yield from _servers(share.backend, handling)
    else:
        yield from _answer(handling.status)


def _answer(status: int) -> Iterator[str]:
    yield f'http-request return status {status} content-type text/plain string "{_ANSWERS[status]}\\n"'


def _servers(backend: Backend, handling: Handling) -> Iterator[str]:
    if handling.timeout:
        yield f"timeout server {handling.timeout}ms"
        yield "timeout tunnel 24h"
    if retry := handling.retry:
        yield f"retries {retry.attempts}"
        yield " ".join(["retry-on conn-failure empty-response response-timeout", *map(str, retry.codes)])
    options = ""
    if offered := protocols.offered_over_tls(backend.port.app_protocol):
        options = f" ssl verify none alpn {','.join(offered)}"
    elif protocols.is_clear_http2(backend.port.app_protocol):
        options = " proto h2"
    yield from (f"server s{index} {each}{options}" for index, each in enumerate(backend.servers))


def _filter(found: Filter, match: Match) -> Iterator[str]:
    if found.request_header_modifier:
        yield from _header_changes("http-request", found.request_header_modifier)
    if found.response_header_modifier:
        yield from _header_changes("http-after-response", found.response_header_modifier)
    if rewrite := found.url_rewrite:
        yield from _path_change(rewrite.path, match)
        if rewrite.hostname:
            yield f"http-request set-header Host {rewrite.hostname}"
    if found.cors:
        yield from _cors(found.cors)


def _header_changes(moment: str, changes: HeaderChanges) -> Iterator[str]:
    yield from (f"{moment} set-header {each.name} {_text(each.value)}" for each in changes.set)
    yield from (f"{moment} add-header {each.name} {_text(each.value)}" for each in changes.add)
    yield from (f"{moment} del-header {name}" for name in changes.remove)


def _path_change(change: PathChange | None, match: Match) -> Iterator[str]:
    if change is None:
        return
    is_full = change.type == "ReplaceFullPath"
    text = change.replace_full_path if is_full else change.replace_prefix_match.rstrip("/")
    path = "/" + quote(text.removeprefix("/"), safe="/%:@!$&'()*+,;=")
    # What follows a prefix begins with a slash or is empty, and "/" already has that slash.
    rest = f"%[path,bytes({len(match.path.rstrip('/')) + (path == '/')})]"
    yield f"http-request set-path {_text(path)}{'' if is_full else rest}"


def _cors(cors: Cors) -> Iterator[str]:
    """Answers preflight requests, and tells an allowed origin so. A `*` is answered with what was asked for."""
    for origin in cors.allow_origins:
        pattern = ".+".join(map(l7rules.literal, origin.split("*")))
        yield f"http-request set-var(txn.origin) req.fhdr(origin) if {{ req.fhdr(origin) -m reg '^{pattern}$' }}"
    asked_method = "req.fhdr(access-control-request-method)"
    yield f"http-request set-var(txn.method) {asked_method} if METH_OPTIONS {{ req.fhdr(origin) -m found }}"
    yield "http-request set-var(txn.headers) req.fhdr(access-control-request-headers)"
    allowed, preflight = "{ var(txn.origin) -m found }", "{ var(txn.method) -m found }"
    yield f"http-request return status 204 if {preflight}"

    def listed(items: Sequence[str], asked: str = "") -> str:
        return f"%[var({asked})]" if asked and "*" in items else _text(", ".join(items)) if items else ""

    for name, value, condition in (
        ("Allow-Origin", "%[var(txn.origin)]", allowed),
        ("Allow-Credentials", "true" * cors.allow_credentials, allowed),
        ("Expose-Headers", listed(cors.expose_headers), allowed),
        ("Allow-Methods", listed(cors.allow_methods, "txn.method"), f"{allowed} {preflight}"),
        ("Allow-Headers", listed(cors.allow_headers, "txn.headers"), f"{allowed} {preflight}"),
        ("Max-Age", str(cors.max_age), f"{allowed} {preflight}"),
    ):
        yield f"http-after-response del-header Access-Control-{name}"  # a backend's own may allow more
        if value:
            yield f"http-after-response set-header Access-Control-{name} {value} if {condition}"
    yield "http-after-response add-header Vary Origin"


def _text(text: str) -> str:
    """Returns a word that stands for exactly this text where HAProxy expects a format."""
    if _PLAIN.fullmatch(text):
        return text
    data = text.encode()
    pieces = (data[start : start + _LONGEST_PIECE] for start in range(0, len(data), _LONGEST_PIECE))
    return "".join(f"%[bin({each.hex()})]" for each in pieces) or "%[str()]"
