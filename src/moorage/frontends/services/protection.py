"""What a Service asks to keep private: whether it is internal, and who may connect. Doubt never opens either."""

from collections.abc import Iterable, Sequence

from moorage.clients.kube.objects import Service
from moorage.frontends.services import annotations
from moorage.frontends.services.annotations import INTERNAL, SOURCE_RANGES
from moorage.frontends.shared.controller import balancing, guards
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.model import networking, rows
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP, PORT, SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Blocked, Halt, Problem
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan import ownership
from moorage.support.config import values

MOST_RANGES_ON_PORTS = 20_000  # each is a row of a listener, or a rule of a security group


def is_internal(service: Service, snapshot: Snapshot) -> bool:
    """Says whether the Service asks for no floating IP. Raises Halt if it may, and that is not certain."""
    written = service.metadata.annotations
    if INTERNAL not in written:
        if name := guards.stray_internal(annotations.read(written), INTERNAL):
            raise Halt(guards.unhonoured(name, f"Set {INTERNAL} to true or false."))
        if guards.asks(service.metadata.labels.get(INTERNAL, "")):
            message = f"{INTERNAL} is a label, and counts only as an annotation."
            raise Halt(Blocked(Reason.CANNOT_PROTECT, message, "Move it to the annotations."))
        return False
    text = written[INTERNAL]
    try:
        internal = values.boolean(text.strip())
    except ValueError:
        raise invalid(f"{INTERNAL}: {text[:80]!r} is neither true nor false.") from None
    if internal and text != "true":
        # OCCM reads this as false, so people may be relying on the address, which cannot be had back.
        for address in annotations.published(service):
            if _is_floating(address, service, snapshot):
                raise Halt(
                    Blocked(
                        Reason.CANNOT_PROTECT,
                        f"{INTERNAL} is {text[:80]!r}, and the Service has the floating IP {address}.",
                        "Write exactly true to give that address up, or false to keep it.",
                    )
                )
            ownership.require_visibility(snapshot)  # or the list may only seem to be empty
    return internal


def check_no_tls_is_meant(given: Annotations) -> None:
    """Raises Halt if a Service that names no certificate seems to mean to, since its ports would be in the clear."""
    if name := guards.misspelt(given, "default-tls-container-ref", "(?:tls|ssl).*(?:container|secret|cert)"):
        raise Halt(guards.unhonoured(name, f"Set {given.full('default-tls-container-ref')} instead."))


def misspelt_floating_network(given: Annotations) -> Problem | None:
    """Returns the problem of a Service that seems to choose its external network, and would get the default one."""
    for meant, subject in (("floating-network-id", "floating.*net"), ("class", "class")):
        if name := guards.misspelt(given, meant, subject):
            message = f"The annotation {name} means nothing, and the address might be on the wrong network."
            return invalid(message).outcome
    return None


def open_nodes(service: Service, member_ports: Sequence[Row], groups: Iterable[Row]) -> Blocked | None:
    """Returns the problem of members that let everybody in, whatever the Service's own group says.

    `groups` are all the project's other security groups.
    """
    remedy = "On OVN only the Nodes' security groups can restrict sources. Close the node ports there."
    for port in member_ports:
        if not port.get("port_security_enabled", True):
            message = f"The {rows.title(PORT, port)} has no port security, so everybody could connect."
            return Blocked(Reason.CANNOT_PROTECT, message, remedy)
    carried = {id for port in member_ports for id in port.get("security_groups") or ()}
    for group in (each for each in groups if each["id"] in carried):
        for rule in group.get("security_group_rules") or ():
            if number := _opened_to_everybody(rule, service):
                message = (
                    f"The {rows.title(SECURITY_GROUP, group)} opens the node port {number} to everybody."
                )
                return Blocked(Reason.CANNOT_PROTECT, message, remedy)
    return None


def _opened_to_everybody(rule: Row, service: Service) -> int | None:
    """Returns the first of a Service's node ports to which a rule admits any source."""
    direction, family, protocol, (first, last), *sources = networking.rule_content(rule)
    if direction != "ingress" or family not in (service.spec.ip_families or ("IPv4",)) or any(sources):
        return None
    opened = (
        port.node_port
        for port in service.spec.ports
        if protocol in ("", port.protocol.lower()) and (first or 1) <= port.node_port <= (last or 65535)
    )
    return next(opened, None)


def _is_floating(address: str, service: Service, snapshot: Snapshot) -> bool:
    """Says whether a published address is a floating IP. Octavia is asked too, since a list can be empty by mistake."""
    if networking.version(address) == 6:
        return False
    if snapshot.where(FLOATING_IP, floating_ip_address=address):
        return True
    id = service.metadata.annotations.get(annotations.ID, "").strip()
    balancer = snapshot.get(LOAD_BALANCER, id) if id else None
    return isinstance(balancer, dict) and balancer["vip_address"] != address


def source_ranges(
    service: Service, given: Annotations, versions: Sequence[int], *, enforced: bool
) -> list[str]:
    """Returns the ranges that may connect. Raises Halt if they are unreadable, or could not be `enforced`."""
    if texts := service.spec.load_balancer_source_ranges:
        ranges = balancing.source_ranges(texts, "spec.loadBalancerSourceRanges", versions)
    elif name := guards.stray_ranges(given, SOURCE_RANGES):
        raise Halt(guards.unhonoured(name, "Set spec.loadBalancerSourceRanges instead."))
    else:
        ranges = balancing.source_ranges(given.items(SOURCE_RANGES), SOURCE_RANGES, versions)
    if len(ranges) * len(service.spec.ports) > MOST_RANGES_ON_PORTS:
        raise invalid(
            f"The Service's source ranges times its ports exceed the limit of {MOST_RANGES_ON_PORTS}."
        )
    if networking.restricts(ranges) and not enforced:
        raise Halt(
            Blocked(
                Reason.CANNOT_PROTECT,
                "This Octavia cannot restrict sources, so everybody could connect.",
                "With OVN, set manage-security-groups. Otherwise remove the source ranges.",
            )
        )
    return ranges
