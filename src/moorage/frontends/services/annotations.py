"""A Service's annotations: their names and their meanings.

The manual's reference is written from `REFERENCE`.
"""

import re
from collections.abc import Mapping

from moorage.clients.kube.objects import Service
from moorage.frontends.shared.controller import publishing
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.frontends.shared.controller.balancing import LEND_TO, MAX_MEMBERS, SHARE_WITH
from moorage.frontends.shared.controller.sources import MEMBERS

PREFIX = "loadbalancer.openstack.org/"
INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer"
SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
ID = PREFIX + "load-balancer-id"
ADDRESS = PREFIX + "load-balancer-address"

REFERENCE: Mapping[str, str] = {
    INTERNAL: "`true`: no floating IP. `internal-lb` in cloud.conf forces this",
    SOURCE_RANGES: "CIDRs that may connect, if `spec.loadBalancerSourceRanges` is empty",
    "class": "The `[LoadBalancerClass]` section to use",
    "subnet-id": "Subnet of the virtual IP, when the load balancer is made",
    "network-id": "Network of the virtual IP, when the load balancer is made",
    "port-id": "An existing port for the virtual IP, when the load balancer is made; it is never deleted",
    "member-subnet-id": "Subnet on which new members are reached",
    "floating-network-id": "External network of a new floating IP",
    "floating-subnet-id": "Subnet of a new floating IP; wins over the next two",
    "floating-subnet": "Glob on that subnet's name; a leading `~` makes it a regex, `!` negates",
    "floating-subnet-tags": "Its tags: `a,b` any, `&a,b` all, `!a,b` none, `!&a,b` not all",
    "keep-floatingip": "`true`: the floating IP stays allocated when the Service no longer needs it",
    "node-selector": "Labels that member Nodes must have, as `key=value,key`",
    "connection-limit": "Connections for each listener; -1 (the default) is no limit",
    "lb-method": "Pool algorithm",
    "proxy-protocol": "`true` or `v1`, or `v2`: TCP members are spoken to with the PROXY protocol",
    "x-forwarded-for": "`true`: TCP ports become HTTP listeners that add `X-Forwarded-For`",
    "default-tls-container-ref": "Barbican secret or container with which TCP ports end TLS",
    "timeout-client-data": "Milliseconds that a client may be idle; 50000",
    "timeout-member-connect": "Milliseconds to connect to a member; 5000",
    "timeout-member-data": "Milliseconds that a member may be idle; 50000",
    "timeout-tcp-inspect": "Milliseconds to wait for content to inspect; 0",
    "flavor-id": "Octavia flavor, when the load balancer is made",
    "availability-zone": "Octavia zone, when the load balancer is made",
    "enable-health-monitor": "Whether each pool has a health monitor; `true` by default for `Local`",
    "health-monitor-delay": "Seconds between probes",
    "health-monitor-timeout": "Seconds that a probe may take",
    "health-monitor-max-retries": "Good probes before a member is online",
    "health-monitor-max-retries-down": "Failed probes before a member is offline",
    "load-balancer-tags": "Further tags of the load balancer, separated by commas",
    "listener-tags": "The same for its listeners",
    "pool-tags": "The same for its pools",
    "hostname": "Published in the status instead of the address",
    "load-balancer-id": "The load balancer to share; otherwise written back",
    "load-balancer-address": "Written back: the floating IP, or else the virtual IP",
    MEMBERS: "`nodes`, `pods` or `auto`, in place of `members` in cloud.conf; also for an Ingress's backend",
    MAX_MEMBERS: "Nodes in each pool, in place of `max-members` in cloud.conf; 0 for all",
    LEND_TO: "A Gateway, as `namespace/name`, that may take its floating IP until this is removed",
    SHARE_WITH: "Other namespaces whose Services may join this one's load balancer, as `a,b`; `*` for all",
}


def full(name: str) -> str:
    return name if "/" in name else PREFIX + name


KNOWN = frozenset(map(full, REFERENCE))


def settings_of(annotations: Mapping[str, str]) -> dict[str, str]:
    """Returns the annotations that a user sets and that shape the load balancer."""
    return {
        name: value
        for name, value in annotations.items()
        if (name in KNOWN or name.startswith(PREFIX)) and name not in (ID, ADDRESS, SHARE_WITH, LEND_TO)
    }


def read(annotations: Mapping[str, str]) -> Annotations:
    return Annotations(annotations, PREFIX, REFERENCE)


def published(service: Service) -> tuple[str, ...]:
    """Returns the Service's addresses. With a hostname in the status, only the annotation has the address."""
    return publishing.published(service.status.load_balancer, [service.metadata.annotations.get(ADDRESS, "")])


def hostname(given: Annotations) -> str:
    """Returns the name to publish, if any. Raises Halt for one that the API server would refuse."""
    name, label = given.text("hostname"), r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
    is_name = len(name) <= 253 and re.fullmatch(rf"{label}(?:\.{label})*", name)
    if name and (not is_name or re.fullmatch(r"[0-9]+(?:\.[0-9]+){3}", name)):
        raise invalid(f"{full('hostname')}: {name[:80]!r} is not a DNS name in lower case.")
    return name


def admits(host: Service, guest: Service) -> bool:
    """Says whether `guest` may put listeners on a load balancer that `host` holds."""
    named = read(host.metadata.annotations).items(SHARE_WITH)
    return "*" in named or guest.metadata.namespace in (host.metadata.namespace, *named)
