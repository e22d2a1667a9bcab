"""What an Ingress asks to be guarded by, also in the annotations of other controllers. Doubt never opens it."""

import re
from collections.abc import Mapping, Sequence

from moorage.frontends.ingress.annotations import PREFIX, RANGES
from moorage.frontends.shared.controller import balancing, guards
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.model import networking
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason

ALLOW_HTTP = "kubernetes.io/ingress.allow-http"

_CONTROLLERS = (
    r"(?:(?:[a-z0-9-]+\.)*ingress\.kubernetes\.io|nginx\.(?:org|com)|haproxy\.(?:org|com)"
    r"|haproxy-ingress\.github\.io|konghq\.com|k8s\.apisix\.apache\.org|ingress\.pomerium\.io"
    r"|haproxy\.router\.openshift\.io)/"
)
# These list the ranges that may connect, as our own annotation does.
_ALLOWED = re.compile(_CONTROLLERS + r"(?:(?:ip_)?(?:white|allow)-?list(?:-source-range)?|inbound-cidrs)")
_GUARD = re.compile(
    _CONTROLLERS + r"(?:auth-(?:url|type|secret|tls-secret)|basic-auth-secret|jwt-key|oauth|client-ca|policy"
    r"|allowed_[a-z_]+|(?:deny|black|block)-?list(?:-source-range)?|enable-modsecurity|mutual-authentication)"
)
# These hold free text or the names of other objects, which may or may not be guards.
_FREE = re.compile(_CONTROLLERS + r"(?:[a-z-]*snippets?|router\.middlewares|plugins)")
_GUARDING = re.compile(
    r"auth|deny|allow-?list|white-?list|jwt|oidc|keycloak|restrict|verify[-_]client|\binternal;"
    r"|\b(?:sso|acl|vpn|mtls|40[13])\b|\breturn\s+4[04]4\b",
    re.IGNORECASE,
)
_RESTRICTS_IPV6 = re.compile(r":[0-9a-f]*/[1-9]", re.IGNORECASE)
_HEADERS = re.compile(r"authoriz|authorit", re.IGNORECASE)  # as in a list of headers for CORS


def lists_ranges(name: str) -> bool:
    """Says whether an annotation is another controller's list of the ranges that may connect."""
    return not name.startswith(PREFIX) and _ALLOWED.fullmatch(name) is not None


def check_guards(annotations: Mapping[str, str]) -> None:
    """Raises Halt if requests are to be authenticated or filtered in a way that Octavia has no means for."""
    for name, value in sorted(annotations.items()):
        guard = _GUARD.fullmatch(name) and (guards.asks(value) or "/0" in value)
        if guard or (_FREE.fullmatch(name) and _GUARDING.search(_HEADERS.sub("", value))):
            remedy = "Guard the backend itself and remove the annotation, or use a class that honours it."
            raise Halt(guards.unhonoured(name, remedy))


def forbids_http(annotations: Mapping[str, str]) -> bool:
    return annotations.get(ALLOW_HTTP, "").strip().lower() == "false"


def source_ranges(
    annotations: Mapping[str, str], given: Annotations, versions: Sequence[int], *, enforced: bool
) -> list[str]:
    """Returns the ranges that may connect. Raises Halt if they are unreadable, or could not be `enforced`."""
    source = RANGES
    if not given.items(RANGES):
        lists = {name: value for name, value in annotations.items() if lists_ranges(name)}
        others = sorted(
            name for name, value in lists.items() if guards.asks(value) or _RESTRICTS_IPV6.search(value)
        )
        if others:
            source = others[0]
        elif name := guards.stray_ranges(given, RANGES):
            raise Halt(guards.unhonoured(name, f"Set {RANGES} instead."))
    ranges = balancing.source_ranges(given.items(source), source, versions)
    if networking.restricts(ranges) and not enforced:
        message = "This Octavia cannot restrict sources, so everybody could connect."
        raise Halt(Blocked(Reason.CANNOT_PROTECT, message, f"Remove {source}."))
    return ranges
