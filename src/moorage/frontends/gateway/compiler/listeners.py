"""Judges a Gateway's listeners, and says which Routes each of them takes."""

from collections.abc import Mapping

from msgspec import Struct

from moorage.clients.kube.objects import key_of
from moorage.frontends.gateway.compiler import table
from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.compiler.verdicts import Verdict, refused, unresolved, well
from moorage.frontends.gateway.objects import GROUP, ListenerSpec, ParentRef, Route
from moorage.frontends.shared.controller.tls.certificates import Bundle

_KINDS = {"HTTP": "HTTPRoute", "HTTPS": "HTTPRoute", "TCP": "TCPRoute", "UDP": "UDPRoute"}  # by protocol
_AMPHORA_PEERS = 1025  # the port on which the two amphorae of a load balancer exchange their state


class Listener(Struct, frozen=True):
    spec: ListenerSpec
    kinds: tuple[str, ...]  # of the Routes that it takes
    accepted: Verdict
    resolved: Verdict
    conflicted: Verdict
    # By key, the Secrets that it may use. None stands for one that is of no use now.
    secrets: Mapping[str, Bundle | None]

    @property
    def is_served(self) -> bool:
        """Whether it is to have a port. With a Secret that has become unusable, it keeps its certificate."""
        return self.accepted.holds and (self.spec.protocol != "HTTPS" or bool(self.secrets))

    @property
    def is_sound(self) -> bool:
        return self.is_served and (self.spec.protocol != "HTTPS" or any(self.secrets.values()))


def judged(specs: tuple[ListenerSpec, ...], inputs: Inputs) -> list[Listener]:
    found = []
    for spec in specs:
        kinds, of_kinds = _kinds(spec)
        secrets, of_secrets = _secrets(spec, inputs) if spec.protocol == "HTTPS" else ({}, None)
        conflicted = _conflict(spec, specs)
        accepted = refused("PortUnavailable", conflicted.message) if conflicted.holds else _acceptance(spec)
        resolved = of_secrets or of_kinds or well("ResolvedRefs")
        found.append(Listener(spec, kinds, accepted, resolved, conflicted, secrets))
    return found


def _acceptance(spec: ListenerSpec) -> Verdict:
    if spec.protocol not in _KINDS:
        return refused("UnsupportedProtocol", f"{spec.protocol[:80]!r} is none of {', '.join(_KINDS)}.")
    if spec.port == _AMPHORA_PEERS and spec.protocol != "UDP":
        return refused("PortUnavailable", f"An amphora keeps the TCP port {_AMPHORA_PEERS} for itself.")
    if spec.hostname and not table.is_hostname(spec.hostname):
        return refused("UnsupportedValue", f"{spec.hostname[:80]!r} is not a hostname.")
    if spec.filters or spec.tls.mode != "Terminate":
        return refused("UnsupportedValue", "A listener can have no filters, and cannot pass TLS through.")
    return well("Accepted")


def _conflict(spec: ListenerSpec, everyone: tuple[ListenerSpec, ...]) -> Verdict:
    for other in everyone:
        shares_port = other.port == spec.port and (other.protocol == "UDP") == (spec.protocol == "UDP")
        if other is spec or not shares_port or not {spec.protocol, other.protocol} <= _KINDS.keys():
            continue
        if other.protocol != spec.protocol:
            message = f"The listener {other.name} speaks {other.protocol} on port {spec.port}."
            return Verdict("Conflicted", True, "ProtocolConflict", message)
        if other.hostname == spec.hostname or _KINDS[spec.protocol] != "HTTPRoute":
            message = f"The listener {other.name} takes the same requests on port {spec.port}."
            return Verdict("Conflicted", True, "HostnameConflict", message)
    return Verdict("Conflicted", False, "NoConflicts")


def _kinds(spec: ListenerSpec) -> tuple[tuple[str, ...], Verdict | None]:
    """Returns the kinds of Route that a listener takes, and what is wrong with those that it lists."""
    kind, listed = _KINDS.get(spec.protocol), spec.allowed_routes.kinds
    wrong = [each.kind for each in listed if each.group not in (None, GROUP) or each.kind != kind]
    problem = unresolved("InvalidRouteKinds", f"It cannot take the kind {wrong[0]}.") if wrong else None
    return (kind,) if kind and (not listed or len(wrong) < len(listed)) else (), problem


def _secrets(spec: ListenerSpec, inputs: Inputs) -> tuple[dict[str, Bundle | None], Verdict | None]:
    """Returns the Secrets that a listener may use, and the first thing that is wrong with those that it lists."""
    gateway, secrets, problems = inputs.gateway, dict[str, Bundle | None](), list[Verdict]()
    for ref in spec.tls.certificate_refs:
        namespace = ref.namespace or gateway.metadata.namespace
        key = key_of(namespace, ref.name)
        if not inputs.permits(gateway, "Gateway", "Secret", namespace, ref.name):
            problems.append(unresolved("RefNotPermitted", f"No ReferenceGrant permits the Secret {key}."))
            continue
        is_secret = not ref.group and ref.kind in ("", "Secret")
        bundle = inputs.bundles.get(key, "does not exist") if is_secret else "is named as another kind"
        secrets[key] = bundle if isinstance(bundle, Bundle) else None
        if isinstance(bundle, str):
            problems.append(unresolved("InvalidCertificateRef", f"The Secret {key} {bundle}."))
    if not spec.tls.certificate_refs:
        problems.append(unresolved("InvalidCertificateRef", "It names no Secret in tls.certificateRefs."))
    return secrets, next(iter(problems), None)


def attachment(
    route: Route, parent: ParentRef, listeners: list[Listener], inputs: Inputs
) -> list[Listener] | Verdict:
    """Returns the listeners to which one of a Route's parents attaches it, or why there are none."""
    named = [
        each
        for each in listeners
        if parent.section_name in ("", each.spec.name) and parent.port in (0, each.spec.port)
    ]
    if not named:
        return refused("NoMatchingParent", "The Gateway has no listener of that name and port.")
    namespace = route.metadata.namespace
    allowing = [each for each in named if route.KIND in each.kinds and _admits(each.spec, namespace, inputs)]
    if not allowing:
        return refused("NotAllowedByListeners", f"No such listener takes a {route.KIND} of {namespace}.")
    return [each for each in allowing if hostnames(route, each.spec)] or refused(
        "NoMatchingListenerHostname", "No such listener has a hostname in common with it."
    )


def hostnames(route: Route, listener: ListenerSpec) -> list[tuple[str, str]]:
    """Returns the hosts that a Route serves on a listener, each with the name that gives it its precedence."""
    own = listener.hostname
    return [
        (name if table.host_covers(own, name) else own, name)
        for name in dict.fromkeys(route.spec.hostnames or (own,))
        if not name or table.is_hostname(name)
        if table.host_covers(own, name) or table.host_covers(name, own)
    ]


def _admits(spec: ListenerSpec, namespace: str, inputs: Inputs) -> bool:
    allowed = spec.allowed_routes.namespaces
    if allowed.source == "Selector":
        labels = inputs.namespace_labels.get(namespace)
        return allowed.selector is not None and labels is not None and allowed.selector.selects(labels)
    return allowed.source == "All" or (allowed.source, namespace) == (
        "Same",
        inputs.gateway.metadata.namespace,
    )
