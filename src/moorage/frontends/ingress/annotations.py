"""An Ingress's annotations: their names and their meanings.

The manual's reference is written from `REFERENCE`.
"""

from collections.abc import Mapping

from moorage.frontends.shared.controller.annotations import Annotations
from moorage.frontends.shared.controller.balancing import LEND_TO, MAX_MEMBERS
from moorage.frontends.shared.controller.owner_loop import REPLACE_ON_ERROR
from moorage.frontends.shared.controller.subnets import IP_FAMILIES

PREFIX = "octavia.ingress.kubernetes.io/"
PLAIN_HTTP = "moorage/plain-http"
GROUP = "moorage/group"
RANGES = PREFIX + "whitelist-source-range"

REFERENCE: Mapping[str, str] = {
    "internal": "`true` (the default): no floating IP",
    "floatingip": "This floating IP and no other; one that the project already has is never deleted",
    "keep-floatingip": "`true`: the floating IP stays allocated when the Ingress no longer needs it",
    "whitelist-source-range": "CIDRs that may connect, separated by commas",
    "timeout-client-data": "Milliseconds that a client may be idle; 50000",
    "timeout-member-connect": "Milliseconds to connect to a member; 5000",
    "timeout-member-data": "Milliseconds that a member may be idle; 50000",
    "timeout-tcp-inspect": "Milliseconds to wait for content to inspect; 0",
    PLAIN_HTTP: "Port 80 beside TLS: `redirect` (the default), `serve` or `closed`",
    GROUP: "The group whose load balancer it shares",
    IP_FAMILIES: "`IPv4,IPv6`: an address of each family, when the load balancer is made",
    LEND_TO: "A Gateway, as `namespace/name`, that may take its floating IP until this is removed",
    MAX_MEMBERS: "Nodes in each pool, in place of `max-members` in cloud.conf; 0 for all",
    REPLACE_ON_ERROR: "`true`: a load balancer in ERROR is made anew, with the same addresses",
}

# As Go's strconv.ParseBool reads them.
BOOLEANS = dict.fromkeys(("true", "True", "TRUE", "t", "T", "1"), True) | dict.fromkeys(
    ("false", "False", "FALSE", "f", "F", "0"), False
)


def read(annotations: Mapping[str, str]) -> Annotations:
    return Annotations(annotations, PREFIX, REFERENCE)


def settings_of(annotations: Mapping[str, str]) -> list[tuple[str, str]]:
    """Returns the annotations that a user sets and that shape the load balancer."""
    return sorted(item for item in annotations.items() if item[0].startswith(PREFIX) or item[0] in REFERENCE)
