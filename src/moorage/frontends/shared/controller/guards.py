"""Finds annotations that ask for protection which Moorage would not give: misspelt, or meant for another controller."""

import difflib
import re
from collections.abc import Collection, Mapping

from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason

_DENIALS = ("", "false", "no", "off", "0", "none", "external", "internet-facing")
_LIKENESS = 0.85
_RANGES = re.compile(r"source-?ranges?|(?:allow|white)-?list|(?:allowed|inbound)-cidrs")


def asks(value: str) -> bool:
    """Says whether a value could shut anybody out. A range that admits everybody does not."""
    return value.strip().lower() not in _DENIALS and "0.0.0.0/0" not in re.split(r"[,\s]+", value)


def misspelt(annotations: Mapping[str, str], meant: str, prefix: str, known: Collection[str]) -> str | None:
    """Returns an unknown annotation that looks like `meant`, if `meant` itself is not given.

    Under our own `prefix`, any name with the same subject counts, and elsewhere only a slip of a few letters.
    """
    if meant in annotations:
        return None
    domain, _, word = meant.partition("/")
    subject = re.compile("internal|private") if "internal" in word else _RANGES
    for name, value in annotations.items():
        place, _, last = name.lower().rpartition("/")
        if name in known or not asks(value):
            continue
        if name.startswith(prefix) and subject.search(last):
            return name
        if (not place or _alike(place, domain)) and _alike(last, word):
            return name
    return None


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
