"""The kinds of cloud that the model can be. `msgspec.structs.replace` makes variants."""

from msgspec import Struct


class Profile(Struct, frozen=True, kw_only=True):
    release: int = 19  # Octavia's; decides which of its bugs exist
    api: int = 30  # the minor part of Octavia's newest API version; decides which fields exist
    providers: tuple[str, ...] = ("amphora",)  # the first is the default
    busy_as_500: bool = False  # a locked load balancer refuses with 500, not 409
    vip_port_id: bool = True  # whether a caller may bring the VIP port
    pool_holds_listener: bool = False  # a listener with a default pool cannot be deleted
    gateway: bool = False  # one host, prefixed and versioned URLs, its own errors, no trailing slashes
    paging: str = "links"  # see paging.py
    ml2_ovn: bool = False  # Neutron's backend, which has other router fields, texts and extensions
    without_extensions: tuple[str, ...] = ()  # Neutron's aliases
    compute_api: int = 104  # the minor part of Nova's newest microversion


PROFILES = {
    "amphora": Profile(),
    "ovn": Profile(providers=("ovn",), ml2_ovn=True),
    "gateway": Profile(gateway=True, paging="other-host"),
    "octavia14": Profile(release=14, api=28, compute_api=96),
    "old": Profile(release=5, api=12, busy_as_500=True, compute_api=79),
    "oldest": Profile(
        release=4, api=5, busy_as_500=True, compute_api=72, without_extensions=("extraroute-atomic",)
    ),
}

OVN_FIRST = Profile(providers=("ovn", "amphora"), ml2_ovn=True)  # OVN is the default, beside amphora
