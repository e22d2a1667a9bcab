"""What a Service asks to keep private: whether it is internal, and who may connect. Doubt never opens either."""

import re

from moorage.clients.kube.objects import Service
from moorage.frontends.services import annotations
from moorage.frontends.services.annotations import INTERNAL, KNOWN, PREFIX, SOURCE_RANGES
from moorage.frontends.shared.controller import balancing, guards
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.model import networking
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.support.config import values

MOST_RANGES_ON_PORTS = 20_000  # each is a row of a listener, or a rule of a security group

# How AWS, Azure, Google, Oracle, Alibaba and others are asked for an internal load balancer.
_OTHER_CLOUDS = re.compile(r"[^/]+/(?:.+-)?load-?balancer-(?:internal|scheme|type|address-type)")
_PRIVATE = ("true", "internal", "intranet", "0.0.0.0/0")


def is_internal(service: Service, snapshot: Snapshot) -> bool:
    """Says whether the Service asks for no floating IP. Raises Halt if it may, and that is not certain."""
    written = service.metadata.annotations
    if INTERNAL not in written:
        others = (
            name
            for name, value in written.items()
            if _OTHER_CLOUDS.fullmatch(name) and value.strip().lower() in _PRIVATE
        )
        if name := guards.misspelt(written, INTERNAL, PREFIX, KNOWN) or next(others, None):
            raise Halt(guards.unhonoured(name, f"Set {INTERNAL} to true or false."))
        return False
    text = written[INTERNAL]
    try:
        internal = values.boolean(text.strip())
    except ValueError:
        raise invalid(f"{INTERNAL}: {text[:80]!r} is neither true nor false.") from None
    if internal and text != "true":
        # OCCM reads this as false, so people may be relying on the address, which cannot be had back.
        for address in annotations.published(service):
            if snapshot.where(FLOATING_IP, floating_ip_address=address):
                raise Halt(
                    Blocked(
                        Reason.CANNOT_PROTECT,
                        f"{INTERNAL} is {text[:80]!r}, and the Service has the floating IP {address}.",
                        "Write exactly true to give that address up, or false to keep it.",
                    )
                )
    return internal


def source_ranges(service: Service, given: Annotations, version: int, *, enforced: bool) -> list[str]:
    """Returns the ranges that may connect. Raises Halt if they are unreadable, or could not be `enforced`."""
    if texts := service.spec.load_balancer_source_ranges:
        ranges = balancing.source_ranges(texts, "spec.loadBalancerSourceRanges", version)
    elif name := guards.misspelt(service.metadata.annotations, SOURCE_RANGES, PREFIX, KNOWN):
        raise Halt(guards.unhonoured(name, "Set spec.loadBalancerSourceRanges instead."))
    else:
        ranges = balancing.source_ranges(given.items(SOURCE_RANGES), SOURCE_RANGES, version)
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
