"""The addresses that a Gateway asks for in `spec.addresses`."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.frontends.gateway.objects import Gateway
from moorage.frontends.shared.controller import families
from moorage.frontends.shared.controller.subnets import Subnets
from moorage.model import networking
from moorage.model.balancer import Vip
from moorage.model.kind import Row
from moorage.model.kinds.octavia import ipv6_vip
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason


def asked_for(gateway: Gateway, versions: Sequence[int]) -> dict[int, str]:
    """Returns the chosen address of each family. Raises Halt if the load balancer cannot have them all."""
    chosen: dict[int, str] = {}
    for address in (networking.address(each.value) for each in gateway.spec.addresses if each.value):
        version = networking.version(address)
        if version not in versions:
            raise _unusable(f"The load balancer has no IPv{version} subnet for {address}.")
        if chosen.setdefault(version, address) != address:
            raise _unusable(f"A Gateway has one IPv{version} address, and {address} would be its second.")
    return chosen


def _unusable(message: str) -> Halt:
    return Halt(Blocked(Reason.ADDRESS_UNAVAILABLE, message, "Correct spec.addresses."))


def vip(place: Subnets, chosen: dict[int, str], *, public: bool) -> Vip:
    """Returns the virtual IP. The IPv4 address of a public Gateway is its floating IP instead."""
    if place.versions == families.BOTH:
        return replace(place.vip, address=None if public else chosen.get(4), ipv6_address=chosen.get(6))
    return replace(place.vip, address=None if public else chosen.get(place.versions[0]))


def check_vip(wanted: Vip, balancers: Sequence[Row]) -> None:
    """Raises Halt if the load balancer was made with another virtual IP."""
    for row in balancers:
        for address in filter(None, (wanted.address, wanted.ipv6_address)):
            if address not in (row["vip_address"], ipv6_vip(row)):
                raise _unusable(
                    f"The load balancer was made without {address}, and Octavia cannot change that."
                )
