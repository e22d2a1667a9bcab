"""What a reply means. The status alone misleads: 403 may be quota, 409 permanent, and 404 a gateway's."""

import re
from collections.abc import Iterable
from enum import Enum, auto

import msgspec
from msgspec import Struct

from moorage.clients.openstack.decoding import json_object
from moorage.model.apis import CloudApi, ErrorBody
from moorage.model.refusal import Meaning
from moorage.support.http import Response
from moorage.support.telemetry.text import shortened


class Author(Enum):
    """Who wrote an error body, going by its shape."""

    TYPED = auto()  # a service that names its exception, as Neutron does
    SIGNED = auto()  # a service whose errors say little, but carry a header of its own
    SERVICE = auto()  # any other OpenStack service
    STRANGER = auto()  # a gateway, a proxy, or a web server that has no such route


class Complaint(Struct, frozen=True):
    """What the body of an error says."""

    author: Author
    text: str
    code: str = ""  # Neutron's exception type, or a gateway's code


READS = ("GET", "HEAD")

# By Neutron's or Designate's exception type; the first match wins.
_EXCEPTIONS = [
    (r"ExternalGatewayForFloatingIPNotFound", Meaning.NO_ROUTE),
    (r"^(HTTP)?NotFound$", Meaning.HIDDEN),
    (r"NotFound|NotAssociated", Meaning.GONE),
    (r"OverQuota|GenerationFailure|Exhausted|NoNetworkAvailable", Meaning.QUOTA),
    (
        r"^(IpAddress|MacAddress|TrunkPort)InUse|Already|Exists|^Duplicate(Zone|Record|Shared)",
        Meaning.DUPLICATE,
    ),
    (r"InUse", Meaning.IN_USE),
    (r"StateInvalid", Meaning.BUSY),
]
_LOCKED = r"is immutable|invalid state pending_"
_FULL = r"quota (has been met|exceeded|reached)|exceed.*quota|limit ?exceeded|maximum number|no more ip addr"
# By status and text, for every service; the first match wins.
_TEXTS = [
    ((403, 409, 413), _FULL, Meaning.QUOTA),
    ((400,), r"quota exceeded|no more ip addresses", Meaning.QUOTA),
    ((409,), r"invalid state error|vm_state error", Meaning.BROKEN),
    ((409,), rf"{_LOCKED}|task_state|vm_state|is locked", Meaning.BUSY),
    ((409,), r"already|duplicate|exists", Meaning.DUPLICATE),
    ((409,), r"in use|used by", Meaning.IN_USE),
    ((400,), r"already has a port|overlaps with another subnet", Meaning.DUPLICATE),
    # How ML2/OVN says that a router already has a port on a subnet.
    ((400,), r"of subnet ([\w-]+) overlaps with cidr \S+ of subnet \1\b", Meaning.DUPLICATE),
    ((400,), r"current status is (reserved|attaching|detaching)", Meaning.BUSY),  # a volume, to Nova
    ((400,), r"disallowed by this deployment", Meaning.UNSUPPORTED),
    ((500,), _LOCKED, Meaning.BUSY),  # older clouds
    # These two are said before the request is looked at. Any other 503 may come from a proxy, afterwards.
    ((503,), r"project is busy|keystone service is temporarily unavailable", Meaning.UNAVAILABLE),
]
_IN_USE = r"in use|used by|has children|allocat|consumers|attached|status must be"
_STATUSES = {
    401: Meaning.UNAUTHENTICATED,
    405: Meaning.UNSUPPORTED,
    406: Meaning.UNSUPPORTED,
    407: Meaning.UNAVAILABLE,
    412: Meaning.STALE,
    429: Meaning.THROTTLED,
    501: Meaning.UNSUPPORTED,
    **dict.fromkeys((301, 307, 308), Meaning.UNAVAILABLE),  # "ask elsewhere"; 302 and 303 may follow a write
}
# A service names what it misses. Its web framework, for a path that it does not know, does not.
_MISSING = (
    r"\S not found|could not be found|could not find|no \w+ found|no such \w|another castle|does not exist"
    r"|is not attached|does not have a port"
)
_NO_SUCH_PATH = r"^(404 )?(not found|(the )?(requested )?(resource|url) (could not be|was not|not) found)\.?$"


def classify(api: CloudApi, method: str, response: Response) -> tuple[Meaning, Complaint]:
    """Returns what a refusal means, and what it says."""
    complaint = _complaint(api, response.body)
    if api.errors is ErrorBody.HTML and "x-trans-id" in response.headers:
        complaint = Complaint(Author.SIGNED, complaint.text)
    return _meaning(method, response, complaint), complaint


def _meaning(method: str, response: Response, complaint: Complaint) -> Meaning:
    status = response.status

    def says(pattern: str) -> bool:
        return re.search(pattern, complaint.text, re.IGNORECASE) is not None

    if status in _STATUSES:
        return _STATUSES[status]
    if status == 413 and response.headers.get("retry-after", "0") != "0" and says("rate"):
        return Meaning.THROTTLED
    if complaint.author is Author.TYPED and status in (400, 404, 409, 413):
        code = complaint.code.replace("_", "")  # Designate writes zone_not_found
        for pattern, meaning in _EXCEPTIONS:
            if re.search(pattern, code, re.IGNORECASE) and (status == 404) == ("NotFound" in pattern):
                return meaning
    if status in (404, 410):
        if complaint.author is Author.TYPED:
            return Meaning.HIDDEN
        named = complaint.author is Author.SERVICE and says(_MISSING) and not says(_NO_SUCH_PATH)
        return Meaning.GONE if named or complaint.author is Author.SIGNED else Meaning.UNAVAILABLE
    if status == 400 and method == "DELETE" and says(_IN_USE):
        return Meaning.IN_USE
    for statuses, pattern, meaning in _TEXTS:
        if status in statuses and says(pattern):
            # Nothing that is being deleted can be a duplicate.
            return Meaning.IN_USE if (meaning, method) == (Meaning.DUPLICATE, "DELETE") else meaning
    if status == 403:
        return Meaning.FORBIDDEN
    if status == 409:
        return Meaning.IN_USE if method == "DELETE" else Meaning.BUSY
    if 400 <= status < 499 and status != 408:
        return Meaning.INVALID
    return Meaning.UNAVAILABLE if method in READS else Meaning.UNKNOWN_RESULT


def _complaint(api: CloudApi, raw: bytes) -> Complaint:
    body = json_object(raw)
    if body is None:
        page = raw[:4096].decode(errors="replace")
        title = re.search(r"<title>([^<]*)", page, re.IGNORECASE)
        return Complaint(Author.STRANGER, title[1] if title else _without_markup(page))
    typed = body.get("NeutronError", body if api.errors is ErrorBody.TYPED and "type" in body else None)
    if isinstance(typed, dict):
        return Complaint(Author.TYPED, str(typed.get("message", "")), str(typed.get("type", "")))
    if typed is not None:
        return Complaint(Author.TYPED, str(typed))
    if "faultstring" in body:
        return Complaint(Author.SERVICE, str(body["faultstring"]))
    if "title" in body and "code" in body:  # Barbican, Glance, and Octavia for a missing parent
        return Complaint(
            Author.SERVICE, _without_markup(str(body.get("description") or body.get("message", "")))
        )
    if len(body) == 1 and isinstance(inner := next(iter(body.values())), dict):
        ours = "title" in inner if "error" in body else api.errors is ErrorBody.WRAPPED
        return Complaint(Author.SERVICE if ours else Author.STRANGER, str(inner.get("message", "")))
    text = body.get("error_msg") or body.get("message") or body.get("error") or ""
    return Complaint(Author.STRANGER, _without_markup(str(text)), str(body.get("error_code", "")))


def _without_markup(text: str) -> str:
    return re.sub(r"<[^<>]*>", " ", text).strip()


def one_line(text: str, secrets: Iterable[str] = ()) -> str:
    """Returns a server's words as one short line without these secrets, which validation errors repeat."""
    for secret in secrets:
        for form in (secret, repr(secret)[1:-1], msgspec.json.encode(secret).decode()[1:-1]):
            # Only whole words: blanking a short password inside other words would give it away.
            text = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", "***", text) if form and form in text else text
    text = " ".join("".join(c if c.isprintable() else " " for c in text[:2000]).split())
    return shortened(text, 400)
