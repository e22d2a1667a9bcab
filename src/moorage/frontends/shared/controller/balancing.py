"""The parts of a load balancer that Services, Ingresses and Gateways build alike."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from moorage.frontends.shared.controller import guards
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.frontends.shared.controller.backends import Backends, Choice
from moorage.model import marks, networking, owners
from moorage.model.balancer import Address, Members
from moorage.model.candidates import Subset
from moorage.model.cloud import FLAVORS_SINCE, ZONES_SINCE
from moorage.model.kind import Row
from moorage.model.kinds.neutron import SECURITY_GROUP
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.stack import GroupAttachment, Resource, Stack
from moorage.plan.problems import Problems
from moorage.support.config.sections import LoadBalancer

MAX_MEMBERS = "moorage/max-members"  # an annotation
SHARE_WITH = "moorage/share-with"  # another
LEND_TO = "moorage/lend-address-to"  # another
GROUP = "group"  # the key of the security group that opens the members' ports

FORWARDED = dict.fromkeys(("X-Forwarded-For", "X-Forwarded-Port", "X-Forwarded-Proto"), "true")
MOST_RANGES = 2000
_MOST_RETRIES = 10  # of a monitor, as Octavia has it

_TIMEOUTS = {"client-data": 50000, "member-connect": 5000, "member-data": 50000, "tcp-inspect": 0}

Opening = tuple[str, int, Sequence[str]]
"""A protocol, a port of the members, and the ranges that may reach it."""


def members(
    given: Annotations, problems: Problems, nodes: Backends, choice: Choice, subnet_id: str | None, most: int
) -> Members | None:
    """Returns the members of an owner's pools, with 0 for their port, or None if they are to stay as they are.

    An owner with no Node to send traffic to is not ready, though its load balancer is made. A selector that fits no
    Node is more likely a slip than a wish to drop all traffic, so its members stay for as long as their Nodes do.
    `most` is the setting `max-members`.
    """
    chosen, size = nodes.select(choice), given.number(MAX_MEMBERS, most)
    if chosen:
        subset = Subset(size, nodes.candidates(choice)) if 0 < size < len(chosen) else None
        return Members(backends=chosen, subset=subset, port=0, subnet_id=subnet_id)
    what = "No Node can be a member" if chosen is None else "node-selector fits no Node"
    message = f"{what}, so the members stay."
    given.notice(Reason.UNAVAILABLE_LOAD_BALANCER, message)
    problems.lasting.append(Blocked(Reason.NO_MEMBERS, message, "Check the Nodes and their labels."))
    eligible = nodes.select(replace(choice, selector=()))
    if eligible is None:
        return None
    return Members(backends=frozenset(), may_stay=eligible, port=0, subnet_id=subnet_id)


def on_every_node(wanted: Members | None) -> Members | None:
    """Returns the members for `externalTrafficPolicy: Local`, where a subset could miss every Node with a Pod."""
    return wanted and replace(wanted, subset=None)


def reserved_for_others(namespace: str) -> str:
    """Returns a regular expression for the descriptions of floating IPs that were made for another namespace."""
    ours = re.escape(namespace)
    by_key, by_words = rf"(?:external service|gateway) (?!{ours}/)", rf"ingress \S+ in namespace (?!{ours} )"
    return f"Floating IP for Kubernetes (?:{by_key}|{by_words})"


def unless_others(
    wanted: Address, namespace: str, published: Sequence[str], is_taken: Callable[[str, str], bool]
) -> Address:
    """Returns the wish for a floating IP with what keeps it off another namespace's. One that it has stays its own."""
    if not wanted.address or wanted.address in published:
        return wanted
    return replace(wanted, reserved=reserved_for_others(namespace), taken=is_taken(namespace, wanted.address))


def truncated(text: str) -> str:
    """Returns as much of a name or description as the cloud takes."""
    return text.encode()[: marks.TEXT_LIMIT].decode(errors="ignore")


def revision(*asked: object) -> str:
    """Returns a short hash of what a user has asked for, by which an edit is recognised."""
    return marks.digest(msgspec.json.encode(asked, order="sorted").decode(), 10)


def keeps_address(given: Annotations, denials: Sequence[str] = ("false",)) -> bool:
    """Says whether to keep the floating IP. It cannot be had back, so anything but a clear denial keeps it."""
    asked = given.text("keep-floatingip").lower() not in ("", *denials)
    return asked or bool(given.text(LEND_TO) or guards.misspelt(given, "keep-floatingip", "keep|retain"))


def borrower(given: Annotations) -> str:
    """Returns the hash of the Gateway to which the owner lends its floating IP, if it names one."""
    text = given.text(LEND_TO)
    if named := re.fullmatch(r"([a-z0-9-]+)/([a-z0-9.-]+)", text):
        return marks.Owner.of("", owners.GATEWAY, named[1], named[2], "").hash
    if text:
        given.ignore(LEND_TO, "is not the NAMESPACE/NAME of a Gateway")
    return ""


def is_internal(given: Annotations, conf: LoadBalancer, *, asked: bool) -> bool:
    """Says whether an owner gets no floating IP, since it has `asked` for that or cloud.conf forces it."""
    if conf.internal_lb and not asked:
        given.notice(
            Reason.LOAD_BALANCER_FORCED_INTERNAL,
            "cloud.conf sets internal-lb, which no annotation overrides.",
        )
    return asked or conf.internal_lb


def provider_fields(given: Annotations, conf: LoadBalancer, api: tuple[int, int]) -> Fields:
    """Returns the provider, flavor and zone of a new load balancer. `api` is Octavia's version."""
    ovn = conf.lb_provider == "ovn"
    flavor = given.text("flavor-id", conf.flavor_id)
    zone = given.text("availability-zone", conf.availability_zone)
    if flavor and (ovn or api < FLAVORS_SINCE):
        flavor = ""
        given.notice(
            Reason.LOAD_BALANCER_FLAVOR_IGNORED, "This Octavia has no flavors, so flavor-id is ignored."
        )
    if zone and (ovn or api < ZONES_SINCE):
        zone = ""
        given.notice(
            Reason.LOAD_BALANCER_AVAILABILITY_ZONES_IGNORED, "This Octavia has no availability zones."
        )
    return {
        "provider": conf.lb_provider or None,
        "flavor_id": flavor or None,
        "availability_zone": zone or None,
    }


def timeouts(given: Annotations) -> Fields:
    fields: dict[str, int] = {}
    for name, default in _TIMEOUTS.items():
        fields |= given.listener_setting(f"timeout-{name}", default)
    return fields


def monitor_timing(given: Annotations, conf: LoadBalancer) -> Fields:
    return {
        "delay": given.number("health-monitor-delay", int(conf.monitor_delay)),
        "timeout": given.number("health-monitor-timeout", int(conf.monitor_timeout)),
        "max_retries": given.number("health-monitor-max-retries", conf.monitor_max_retries, 1, _MOST_RETRIES),
        "max_retries_down": given.number(
            "health-monitor-max-retries-down", conf.monitor_max_retries_down, 1, _MOST_RETRIES
        ),
    }


def source_ranges(texts: Sequence[str], source: str, versions: Sequence[int]) -> list[str]:
    """Returns the ranges of the virtual IPs' families, since Octavia refuses others. Raises Halt for a bad list."""
    if len(texts) > MOST_RANGES:
        raise invalid(f"{source}: there are {len(texts)} ranges, and the limit is {MOST_RANGES}.")
    ranges = []
    for text in texts:
        try:
            ranges.append(ipaddress.ip_network(text.strip(), strict=False))
        except ValueError:
            raise invalid(f"{source}: {text[:80]!r} is not a CIDR such as 192.0.2.0/24.") from None
    usable = sorted({str(each) for each in ranges if each.version in versions})
    if ranges and not usable:
        raise invalid(
            f"{source}: there is no IPv{versions[0]} range, and an empty list would let everybody in."
        )
    return (
        usable
        if networking.restricts(usable)
        else ["::/0" if each == 6 else "0.0.0.0/0" for each in versions]
    )


def with_group(
    stack: Stack, fields: Fields, openings: Iterable[Opening] | None, ports: Sequence[Row] | None
) -> Stack:
    """Adds a security group on the members' ports. With None for openings or ports, those stay."""
    rules = tuple(
        {
            "direction": "ingress",
            "ethertype": "IPv6" if ":" in cidr else "IPv4",
            "protocol": protocol,
            "port_range_min": number,
            "port_range_max": number,
            "remote_ip_prefix": cidr,
        }
        for protocol, number, cidrs in openings or ()
        if number
        for cidr in cidrs
    )
    port_ids = tuple(port["id"] for port in ports or () if port.get("port_security_enabled", True))
    return replace(
        stack,
        resources=(
            *stack.resources,
            Resource(SECURITY_GROUP, GROUP, fields, rules=None if openings is None else rules),
        ),
        attachments=() if ports is None else (GroupAttachment(GROUP, port_ids),),
    )
