"""The status of a Gateway, from what was compiled and what the last pass has reported."""

from moorage.frontends.gateway import conditions
from moorage.frontends.gateway.compiler.gateway import Compiled
from moorage.frontends.gateway.compiler.listeners import Listener
from moorage.frontends.gateway.compiler.verdicts import Verdict, well
from moorage.frontends.gateway.conditions import READY
from moorage.frontends.gateway.objects import GROUP, Gateway, Raw
from moorage.frontends.shared.controller.balancing import LEND_TO
from moorage.frontends.shared.controller.reporter import explained, is_routine
from moorage.model import networking
from moorage.model.balancer import FLOATING
from moorage.model.outcome import Blocked, Outcome, Ready
from moorage.model.reasons import Reason
from moorage.model.report import Report

_NOT_PROGRAMMED = {
    Reason.ADDRESS_UNAVAILABLE: "AddressNotUsable",
    Reason.QUOTA_EXCEEDED: "NoResources",
    Reason.PROXY_UNAVAILABLE: "NoResources",
    Reason.IN_ERROR: "NoResources",
}


def of(current: Gateway, compiled: Compiled, report: Report, now: float) -> Raw:
    """Returns the fields of the status that are ours."""
    generation, served = compiled.inputs.gateway.metadata.generation, report.served
    addresses = served.addresses if served and served.address is not None else conditions.published(current)
    if served and served.address is None and FLOATING not in report.rows and _is_elsewhere(report.outcome):
        addresses = tuple(filter(None, [served.ipv6_address]))
    programmed = _programmed(compiled, report, has_address=bool(addresses))
    ready = readiness(report.outcome)
    # A Route or a Node that comes is no news about the Gateway, and neither does an outage of the cloud stop it.
    if addresses and _has_held(current, "Programmed", generation) and _serves_on(compiled, report):
        programmed = well("Programmed")
    asked = (networking.address(each.value) for each in compiled.inputs.gateway.spec.addresses if each.value)
    if programmed.holds and (lacking := next((each for each in asked if each not in addresses), None)):
        programmed = Verdict(
            "Programmed", False, "AddressNotAssigned", f"It gets {lacking} once all else is ready."
        )
    if is_routine(report.outcome) and _has_held(current, READY, generation):
        ready = readiness(Ready())

    before = {each.get("name"): each for each in current.status.get("listeners") or ()}
    return {
        "addresses": [{"type": "IPAddress", "value": each} for each in addresses],
        "conditions": conditions.merged(
            current.status, [compiled.accepted, programmed, ready], generation, now
        ),
        "listeners": [
            {
                "name": each.spec.name,
                "supportedKinds": [{"group": GROUP, "kind": kind} for kind in each.kinds],
                "attachedRoutes": compiled.attached.get(each.spec.name, 0),
                "conditions": conditions.merged(
                    before.get(each.spec.name, {}), _of_listener(each, programmed), generation, now
                ),
            }
            for each in compiled.listeners
        ],
    }


def _is_elsewhere(outcome: Outcome) -> bool:
    """Says whether the floating IP that is asked for is known to be somebody else's."""
    return isinstance(outcome, Blocked) and outcome.reason is Reason.ADDRESS_UNAVAILABLE


def readiness(outcome: Outcome) -> Verdict:
    if isinstance(outcome, Ready):
        return Verdict(READY, True, "Ready")
    return Verdict(READY, False, outcome.reason, explained(outcome))


def _has_held(gateway: Gateway, type: str, generation: int) -> bool:
    found = conditions.find(gateway.status, type)
    return (found.get("status"), found.get("observedGeneration")) == ("True", generation)


def _serves_on(compiled: Compiled, report: Report) -> bool:
    """Says whether nothing is known to stop a Gateway that has been serving."""
    problems = (report.outcome, *(report.stack.problems if report.stack else ()))
    blocked = any(isinstance(each, Blocked) and each.reason is not Reason.NO_CERTIFICATE for each in problems)
    return compiled.accepted.holds and bool(compiled.ports) and not blocked


def _programmed(compiled: Compiled, report: Report, *, has_address: bool) -> Verdict:
    outcome = report.outcome
    if not compiled.accepted.holds:
        return Verdict("Programmed", False, "Invalid", compiled.accepted.message)
    if isinstance(outcome, Ready) or (has_address and _lacks_only_certificates(compiled, report)):
        return well("Programmed")
    reason = _NOT_PROGRAMMED.get(outcome.reason, "Invalid" if isinstance(outcome, Blocked) else "Pending")
    asks_for_one = (
        outcome.reason is Reason.ADDRESS_UNAVAILABLE and len(compiled.inputs.gateway.spec.addresses) == 1
    )
    hint = (
        f" Its holder can lend it with the annotation {LEND_TO}: {compiled.inputs.gateway.key}."
        * asks_for_one
    )
    return Verdict("Programmed", False, reason, explained(outcome) + hint)


def _lacks_only_certificates(compiled: Compiled, report: Report) -> bool:
    """Says whether all is served but some listeners without a certificate, which say so themselves."""
    if not (report.stack and report.served and report.served.complete) or report.remaining:
        return False
    problems = (report.outcome, *report.stack.problems)
    only = all(isinstance(each, Blocked) and each.reason is Reason.NO_CERTIFICATE for each in problems)
    return only and any(each.is_sound for each in compiled.listeners)


def _of_listener(listener: Listener, of_gateway: Verdict) -> list[Verdict]:
    programmed = well("Programmed")
    if not listener.is_sound:
        cause = listener.resolved if listener.accepted.holds else listener.accepted
        programmed = Verdict("Programmed", False, "Invalid", cause.message)
    elif not of_gateway.holds:
        programmed = Verdict("Programmed", False, "Pending", "The Gateway is not programmed.")
    return [listener.accepted, listener.resolved, listener.conflicted, programmed]
