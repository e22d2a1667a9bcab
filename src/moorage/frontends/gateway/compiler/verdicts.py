"""What the compiler has to say of a Gateway, a listener or a Route, before it has a time and a generation."""

from msgspec import Struct


class Verdict(Struct, frozen=True):
    """A condition. Its reasons are Gateway API's."""

    type: str
    holds: bool
    reason: str
    message: str = ""


def well(type: str, message: str = "") -> Verdict:
    return Verdict(type, True, type, message)


def refused(reason: str, message: str) -> Verdict:
    return Verdict("Accepted", False, reason, message)


def unresolved(reason: str, message: str) -> Verdict:
    return Verdict("ResolvedRefs", False, reason, message)
