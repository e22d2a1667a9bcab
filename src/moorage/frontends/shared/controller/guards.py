"""Finds annotations that ask for protection which Moorage would not give: misspelt, or meant for another controller."""

import difflib
import functools
import re

from moorage.frontends.shared.controller.annotations import Annotations
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason

_DENIALS = ("", "false", "no", "off", "0", "none", "external", "internet-facing")
_LIKENESS = 0.85
_OUR_DOMAINS = ("loadbalancer.openstack.org", "octavia.ingress.kubernetes.io")
_RANGES = r"source[-_]?range|(?:allow|white)[-_]?list|(?:allowed|inbound)[-_](?:cidr|ip)|(?:allow|deny)-rules"
_ADDRESS = re.compile(r"\d\.\d{1,3}\.\d{1,3}\.\d|::/\d")

# How other clouds are asked for an internal load balancer: by a switch, or by a choice of its type.
_ABOUT_BALANCERS = re.compile(r"load-?balancer|openstack|\b[en]?lb\b")
_SWITCH = re.compile(r"(?:internal|private)(?:-lb|-load-?balancer)?\Z|disable-public-network\Z")
_CHOICE = re.compile(r"(?:scheme|type|network)\Z")
_ON = ("true", "yes", "on", "1", "0.0.0.0/0")
_PRIVATE = ("internal", "intranet", "private")


def asks(value: str) -> bool:
    """Says whether a value could shut anybody out. A range that admits everybody does not."""
    return value.strip().lower() not in _DENIALS and "0.0.0.0/0" not in re.split(r"[,\s]+", value)


def misspelt(given: Annotations, meant: str, subject: str) -> str | None:
    """Returns an unknown annotation that looks like `meant`, if `meant` itself is not given.

    Under either of our own prefixes, any name counts in which the pattern `subject` is found, and elsewhere only a
    slip of a few letters.
    """
    if given.has(meant):
        return None
    domain, _, word = given.full(meant).partition("/")
    for name, value in given.others.items():
        place, _, last = name.lower().rpartition("/")
        if not asks(value):
            continue
        if place in _OUR_DOMAINS and re.search(subject, last):
            return name
        if (not place or _alike(place, domain)) and _alike(last, word):
            return name
    return None


def stray_internal(given: Annotations, meant: str) -> str | None:
    """Returns an annotation that asks in vain for no floating IP: a misspelt `meant`, or one for another product."""
    others = (name for name, value in given.others.items() if _asks_for_internal(name, value))
    return None if given.has(meant) else misspelt(given, meant, "internal|private") or next(others, None)


def _asks_for_internal(name: str, value: str) -> bool:
    name, value = name.lower(), value.strip().lower()
    asked = (_SWITCH.search(name) and value in _ON) or (_CHOICE.search(name) and value in _PRIVATE)
    return bool(asked and _ABOUT_BALANCERS.search(name))


def stray_ranges(given: Annotations, meant: str) -> str | None:
    """Returns an annotation that lists who may connect in vain: a misspelt `meant`, or one for another product."""
    if given.has(meant):
        return None
    for name, value in given.others.items():
        last = name.lower().rpartition("/")[2]
        exempts = "limit" in last  # from a rate limit
        if re.search(_RANGES, last) and not exempts and _ADDRESS.search(value) and asks(value):
            return name
    return misspelt(given, meant, _RANGES)


@functools.lru_cache(maxsize=16384)  # every pass asks again
def _alike(text: str, meant: str) -> bool:
    if abs(len(text) - len(meant)) > 6:
        return False
    matcher = difflib.SequenceMatcher(None, text.replace("_", "-"), meant)
    return matcher.quick_ratio() >= _LIKENESS and matcher.ratio() >= _LIKENESS


def unhonoured(name: str, remedy: str) -> Blocked:
    """Returns the problem of an annotation that asks for protection in vain."""
    return Blocked(
        Reason.CANNOT_PROTECT,
        f"The annotation {name} asks for protection that Moorage would not give.",
        remedy,
    )
