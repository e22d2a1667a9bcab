"""Judges a Gateway as a whole: its parameters, its addresses and what it asks to be guarded by."""

import ipaddress
from collections.abc import Sequence

from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.compiler.listeners import Listener
from moorage.frontends.gateway.compiler.verdicts import Verdict, refused, well
from moorage.frontends.gateway.objects import AddressSpec
from moorage.frontends.gateway.settings import Settings
from moorage.frontends.shared.controller import families
from moorage.frontends.shared.controller.reporter import explained
from moorage.model.outcome import Problem, some_of
from moorage.plan.problems import attempt


def verdict(inputs: Inputs, settings: Settings, listeners: Sequence[Listener]) -> Verdict:
    """Returns the Gateway's condition Accepted. One that is refused serves on as it last was."""
    spec = inputs.gateway.spec
    if problem := inputs.parameters.problem:
        return refused(
            "InvalidParameters", f"The GatewayClass {spec.gateway_class_name} is not valid. {problem}"
        )
    if spec.infrastructure.parameters_ref:
        return refused(
            "InvalidParameters", "A Gateway takes annotations, and no infrastructure.parametersRef."
        )
    versions = families.in_use((), inputs.published) or families.BOTH
    for guard in (attempt(settings.is_internal), attempt(lambda: settings.source_ranges(versions))):
        if isinstance(guard, Problem):
            return refused("InvalidParameters", explained(guard))
    if any((spec.tls or {}).values()):
        return refused("Invalid", "spec.tls asks for client certificates, which Moorage does not support.")
    if wrong := next(filter(None, map(_unsupported, spec.addresses)), None):
        return refused("UnsupportedAddress", wrong)

    invalid = [each for each in listeners if not each.accepted.holds]
    if not invalid:
        return well("Accepted")
    # No listener wins a conflict, so to accept the rest would close a port that may be serving.
    stands = len(invalid) < len(listeners) and not any(each.conflicted.holds for each in invalid)
    message = f"These listeners are not valid: {some_of([each.spec.name for each in invalid])}."
    return Verdict("Accepted", stands, "ListenersNotValid", f"{message} {invalid[0].accepted.message}")


def _unsupported(address: AddressSpec) -> str:
    if address.type != "IPAddress" or address.routability:
        return "An address can only have the type IPAddress, and no routability."
    try:
        ipaddress.ip_address(address.value or "::")
    except ValueError:
        return f"{address.value[:80]!r} is not an IP address."
    return ""
