"""Wrong and odd values for every annotation of a Service. A name in braces stands for something in the cloud."""

from tests.simulation.balancing import MAX_MEMBERS, NOBODY
from tests.simulation.scenarios.services.intent import (
    ADDRESS,
    CERTIFICATE,
    FORWARDED,
    ID,
    INTERNAL,
    LEND_TO,
    LIKE_INTERNAL,
    LIKE_RANGES,
    MONITOR,
    PAUSED,
    PREFIX,
    PROXY,
    RANGES,
    REPLACE,
    SHARE_WITH,
)

# These may block a Service, and its user corrects them once told. Some are right until a subnet is renamed or deleted.
WRONG = {
    INTERNAL: ("True", "yes", "ture"),
    **dict.fromkeys(LIKE_INTERNAL, ("true",)),
    RANGES: ("a;b", "2001:db8::/32"),
    LIKE_RANGES: ("192.0.2.0/24",),
    PREFIX + "class": ("gone",),
    PREFIX + "subnet-id": (NOBODY, "../networks", "{inner_subnet}"),
    PREFIX + "network-id": (NOBODY,),
    PREFIX + "port-id": (NOBODY,),
    PREFIX + "member-subnet-id": (NOBODY, "{inner_subnet}"),
    PREFIX + "floating-network-id": (NOBODY, "public"),
    PREFIX + "floating-subnet-id": (NOBODY, "{inner_subnet}", "{outer_subnet}"),
    PREFIX + "floating-subnet": ("old-*", "~(", "pub*", "second"),
    PREFIX + "floating-subnet-tags": ("none",),
    PREFIX + "node-selector": ("pool=none",),
    PREFIX + "lb-method": ("round_robin",),
    CERTIFICATE: ("cert.pem", f"/secrets/{NOBODY}", "{no_certificate}", "{key_of_team}"),
    PREFIX + "flavor-id": (NOBODY, "large"),
    PREFIX + "availability-zone": ("nowhere", "zone 1"),
    PREFIX + "hostname": ("Web", "192.0.2.1"),
    ID: (NOBODY, "my load balancer"),
}

# These are read leniently or ignored, so nobody ever corrects them.
ODD = {
    RANGES: (" 192.0.2.9/24, ", ""),
    PREFIX + "class": ("",),
    PREFIX + "floating-subnet-tags": ("!none",),
    PREFIX + "keep-floatingip": ("True", "maybe"),
    PREFIX + "node-selector": (" , ",),
    PREFIX + "connection-limit": ("1k", "99999999999"),
    PREFIX + "lb-method": ("",),
    PROXY: ("True", "v3"),
    FORWARDED: ("yes", "2"),
    PREFIX + "timeout-client-data": ("-5",),
    PREFIX + "timeout-member-connect": ("5s",),
    PREFIX + "timeout-member-data": ("1e3",),
    PREFIX + "timeout-tcp-inspect": ("99999999999",),
    MONITOR: ("yes", "maybe"),
    PREFIX + "health-monitor-delay": ("5s",),
    PREFIX + "health-monitor-timeout": ("",),
    PREFIX + "health-monitor-max-retries": ("11",),
    PREFIX + "health-monitor-max-retries-down": ("0",),
    PREFIX + "hostname": ("web.example\n",),
    PREFIX + "load-balancer-tags": (" a,,a ", "moorage:1"),
    PREFIX + "listener-tags": ("a,kube_service_other",),
    PREFIX + "pool-tags": ("a," + "b" * 256,),
    "moorage/members": ("Nodes", "node"),
    LEND_TO: ("nobody", "default/nobody"),
    ADDRESS: ("nonsense",),
    SHARE_WITH: ("*", "Team", " team , default"),
    MAX_MEMBERS: ("0", "all", "-1"),
    PAUSED: ("no", "False"),
    REPLACE: ("True", "maybe"),
}


def pairs(table, ids):
    """Returns each (annotation, value) of a table, with `ids` in place of the names in braces."""
    return [(name, value.format(**ids)) for name, values in table.items() for value in values]


def correction(name):
    """Returns the annotations that a user writes to put a wrong value right."""
    return {name: None, INTERNAL: "true"} if name in (INTERNAL, *LIKE_INTERNAL) else {name: None}
