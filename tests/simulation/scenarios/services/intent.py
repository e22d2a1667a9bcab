"""What a Service asks for and what it is told, read from its manifest as the manual says."""

import ipaddress
import re

from tests.simulation import balancing

NAMES = ("web", "api", "db")
LEND_TO = "moorage/lend-address-to"
PREFIX = "loadbalancer.openstack.org/"
INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer"
RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
ID, ADDRESS = PREFIX + "load-balancer-id", PREFIX + "load-balancer-address"
PROXY, FORWARDED = PREFIX + "proxy-protocol", PREFIX + "x-forwarded-for"
CERTIFICATE, MONITOR = PREFIX + "default-tls-container-ref", PREFIX + "enable-health-monitor"
PAUSED, REPLACE, SHARE_WITH = "moorage/paused", "moorage/replace-on-error", "moorage/share-with"

# These are not ours, and show that their author wants protection.
LIKE_INTERNAL = (
    "service.beta.kubernetes.io/openstack-internal-loadbalancer",
    "service.beta.kubernetes.io/aws-load-balancer-internal",
)
LIKE_RANGES = PREFIX + "source-ranges"


def namespace(name):
    return "team" if name == "db" else "default"


def key(name):
    return f"{namespace(name)}/{name}"


def tag(name):
    """Returns the tag that OCCM, and so Moorage, puts on this Service's load balancer and listeners."""
    return f"kube_service_kubernetes_{namespace(name)}_{name}"


def tagged(row):
    """Returns the names of the Services whose tags are on a row or a body."""
    return [name for name in NAMES if tag(name) in row.get("tags", ())]


def given(service, name, default=None):
    return balancing.given(service, name if "/" in name else PREFIX + name, default)


def switch(service, name, default=False):
    return given(service, name, str(default)).lower() in ("true", "yes")


def is_exact(service, name):
    """Says whether a switch is absent or spelt exactly. Any other leaves a live load balancer as it is."""
    return given(service, name) in (None, "true", "false", "v1")


def number(service, name, default):
    return balancing.number(given(service, name), default)


def is_live(service):
    return service["spec"]["type"] == "LoadBalancer" and "deletionTimestamp" not in service["metadata"]


def is_paused(service):
    return given(service, PAUSED, "false").lower() != "false"


def keeps_address(service):
    return given(service, "keep-floatingip", "false") != "false" or LEND_TO in service["metadata"].get(
        "annotations", ()
    )


def is_internal(service):
    """A switch that is spelt loosely or wrongly is still meant to be on."""
    if given(service, INTERNAL) is None:
        return any(given(service, name) for name in LIKE_INTERNAL)
    return given(service, INTERNAL) != "false"


def ranges(service):
    """Returns who may connect: an empty list for everybody, and None if the Service asks for what cannot be read."""
    if listed := service["spec"].get("loadBalancerSourceRanges"):
        return listed
    if given(service, RANGES) is None and given(service, LIKE_RANGES):
        return None
    try:
        texts = re.findall(r"[^,\s]+", given(service, RANGES, ""))
        return [str(ipaddress.IPv4Network(text, strict=False)) for text in texts]
    except ValueError:
        return None


def restricts(service):
    return ranges(service) != []


def admits(service, guest):
    """Says whether a Service lets the one named `guest` join its load balancer."""
    named = re.findall(r"[^,\s]+", given(service, SHARE_WITH, ""))
    return "*" in named or namespace(guest) in (service["metadata"]["namespace"], *named)


def selects_no_node(service):
    return "pool" in given(service, "node-selector", "")  # no Node has that label


def is_local(service):
    return service["spec"].get("externalTrafficPolicy") == "Local"


def chosen(service):
    return service["spec"].get("loadBalancerIP")


def ports(service):
    """Returns {(TCP or UDP, port): node port}."""
    return {(port["protocol"], port["port"]): port.get("nodePort") for port in service["spec"]["ports"]}


def socket(listener):
    """Returns the key of `ports` that a listener serves."""
    return "UDP" if listener["protocol"] == "UDP" else "TCP", listener["protocol_port"]


def protocol_is_certain(service):
    exact = is_exact(service, PROXY) and is_exact(service, FORWARDED)
    return exact and not (is_proxied(service) and switch(service, FORWARDED))


def is_proxied(service):
    return switch(service, PROXY) or given(service, PROXY) == "v1"


def protocol(service, transport):
    """Returns the protocol of the listener for a TCP or UDP port."""
    if transport == "TCP" and given(service, CERTIFICATE):
        return "TERMINATED_HTTPS"
    return "HTTP" if transport == "TCP" and switch(service, FORWARDED) else transport


def why_unservable(service):
    """Returns why no cloud could serve the Service as it asks, or None."""
    if not all(ports(service).values()):
        return "a port has no node port, so its pool is empty"
    if selects_no_node(service):
        return "its node-selector fits no Node, so its pools are empty"
    if service["spec"].get("ipFamilyPolicy") == "RequireDualStack":
        return "it requires two families, and has one address"
    return "its source ranges cannot be read" if ranges(service) is None else None


def published(service):
    """Returns its address. With a hostname in the status, only the annotation has it."""
    entry = service["status"]["loadBalancer"].get("ingress", [{}])[0]
    return (given(service, ADDRESS) or None) if entry.get("hostname") else entry.get("ip")


def condition(service):
    return next((c for c in service["status"].get("conditions", ()) if c["type"] == "moorage/Ready"), {})


def is_ready(service):
    return condition(service).get("status") == "True"
