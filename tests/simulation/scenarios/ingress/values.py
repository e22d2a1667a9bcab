"""Wrong and odd values for every annotation of an Ingress."""

from tests.harness.ingress.manifests import PREFIX
from tests.simulation.balancing import MAX_MEMBERS

INTERNAL, FLOATING, KEEP = PREFIX + "internal", PREFIX + "floatingip", PREFIX + "keep-floatingip"
RANGES, LIKE_RANGES = PREFIX + "whitelist-source-range", PREFIX + "whitelist-source-ranges"
NGINX = "nginx.ingress.kubernetes.io/"
NGINX_RANGES = NGINX + "whitelist-source-range"
PLAIN, PAUSED, REPLACE = "moorage/plain-http", "moorage/paused", "moorage/replace-on-error"
FAMILIES, LEND_TO = "moorage/ip-families", "moorage/lend-address-to"

# Wishes for protection, or for a place, that cannot be honoured. Their user removes them once told.
GUARDS = {
    NGINX + "auth-url": ("https://auth.example",),
    NGINX + "denylist-source-range": ("198.51.100.0/24",),
    RANGES: ("a;b", "2001:db8::/32"),
    LIKE_RANGES: ("192.0.2.0/24",),
    PLAIN: ("close",),
    "moorage/group": ("my team",),
}
# These may block an Ingress, and go likewise.
WRONG = {**GUARDS, FLOATING: ("nonsense", "127.24.9.9"), FAMILIES: ("IPv6", "IPv4,IPv6")}

# These are read leniently or ignored, so nobody corrects them; except for `maybe` beside a floating IP.
ODD = {
    INTERNAL: ("False", "T", "maybe"),
    KEEP: ("True", "maybe"),
    RANGES: (" 192.0.2.9/24, ",),
    NGINX_RANGES: ("192.0.2.0/24", "0.0.0.0/0"),
    PREFIX + "timeout-client-data": ("-5",),
    PREFIX + "timeout-member-connect": ("5s",),
    PREFIX + "timeout-member-data": ("1e3",),
    PREFIX + "timeout-tcp-inspect": ("99999999999",),
    PLAIN: ("Closed",),
    LEND_TO: ("nobody", "default/nobody"),
    MAX_MEMBERS: ("0", "all", "-1"),
    PAUSED: ("no", "False"),
    REPLACE: ("yes", "maybe"),
}


def pairs(table):
    return [(name, value) for name, values in table.items() for value in values]
