"""Words the conditions of a Route that is attached, from the ways that its requests go."""

from collections.abc import Iterable, Sequence

from moorage.frontends.gateway.compiler.http_rules import HttpRule
from moorage.frontends.gateway.compiler.policies import Finding, Way
from moorage.frontends.gateway.compiler.verdicts import Verdict, refused, well

BY_OCTAVIA = "Octavia serves it."

_MOST_REASONS = 5


def of_http(rules: Sequence[HttpRule], findings: Sequence[Finding]) -> list[Verdict]:
    """Returns Accepted and, if only some rules are refused, PartiallyInvalid."""
    refusals = {each.number: f"{each.refusal}, which is not supported" for each in rules if each.refusal}
    for each in (each for each in findings if each.way is Way.REFUSED):
        refusals.setdefault(
            each.entry.rule, f"{each.why}, which needs the proxy that the class has turned off"
        )
    said = _sentences(sorted(refusals.items()))
    # A rule that is refused for one match goes on serving its others.
    served = [
        each
        for each in findings
        if each.way is not Way.REFUSED
        and not (each.entry.rule in refusals and each.entry.handling.only_fails)
    ]
    if refusals and not served and len(refusals) == len(rules):
        return [refused("UnsupportedValue", said)]
    accepted = well("Accepted", _ways(served))
    partly = Verdict("PartiallyInvalid", True, "UnsupportedValue", f"Dropped {said}")
    return [accepted, partly] if refusals else [accepted]


def _ways(findings: Sequence[Finding]) -> str:
    ways = {each.way for each in findings}
    if Way.OCTAVIA in ways:
        start = "Octavia serves it, partly through the proxy." if Way.PROXY in ways else BY_OCTAVIA
    elif Way.PROXY in ways:
        start = "The proxy serves it."
    else:
        start = "Octavia answers 503 for it." if Way.FAILS in ways else "It gets no requests."
    reasons = {each.entry.rule: each.why for each in reversed(findings) if each.why}
    return f"{start} {_sentences(sorted(reasons.items()))}".strip()


def _sentences(reasons: Iterable[tuple[int, str]]) -> str:
    return " ".join([f"Rule {number} {why}." for number, why in reasons][:_MOST_REASONS])
