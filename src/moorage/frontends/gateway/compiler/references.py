"""Resolves the backends that a Route names."""

from moorage.clients.kube.objects import key_of
from moorage.frontends.gateway.compiler.inputs import Backend, Inputs
from moorage.frontends.gateway.compiler.table import Share
from moorage.frontends.gateway.compiler.verdicts import Verdict, unresolved, well
from moorage.frontends.gateway.objects import BackendRef, Route, RuleSpec


def resolved(route: Route, ref: BackendRef, inputs: Inputs) -> Backend | Verdict:
    namespace = ref.namespace or route.metadata.namespace
    key, protocol = key_of(namespace, ref.name), "UDP" if route.KIND == "UDPRoute" else "TCP"
    if ref.group or ref.kind not in ("", "Service"):
        return unresolved("InvalidKind", f"The backend {ref.name} is not a Service.")
    # This comes before all that would tell whether it exists.
    if not inputs.permits(route, route.KIND, "Service", namespace, ref.name):
        return unresolved("RefNotPermitted", f"No ReferenceGrant permits the Service {key}.")
    if key not in inputs.backends:
        return unresolved("BackendNotFound", f"The Service {key} does not exist.")
    for backend in inputs.backends[key]:
        if backend.service.spec.type == "ExternalName":  # it could name another namespace's Service
            return unresolved("InvalidKind", f"The Service {key} is of type ExternalName.")
        if (backend.port.protocol, backend.port.port) == (protocol, ref.port):
            return backend
    return unresolved("BackendNotFound", f"The Service {key} has no {protocol} port {ref.port}.")


def shares(route: Route, rule: RuleSpec, inputs: Inputs) -> tuple[Share, ...]:
    """Returns where a rule's requests go. A backend with the weight 0 gets none, and is left out."""
    found = ((ref, resolved(route, ref, inputs)) for ref in rule.backend_refs if ref.weight > 0)
    return tuple(
        Share(to, ref.weight, ref.filters)
        if isinstance(to, Backend)
        else Share(None, ref.weight, ref.filters, forbidden=to.reason == "RefNotPermitted")
        for ref, to in found
    )


def verdict(route: Route, inputs: Inputs) -> Verdict:
    """Returns the Route's condition ResolvedRefs."""
    found = (resolved(route, ref, inputs) for rule in route.spec.rules for ref in rule.backend_refs)
    return next((each for each in found if isinstance(each, Verdict)), well("ResolvedRefs"))
