"""Gives a load balancer an address of each IP family. Octavia can do that only as it makes one."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from moorage.frontends.shared.controller.backends import Backends
from moorage.frontends.shared.controller.placement import nodes_subnet
from moorage.model import networking
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import Vip
from moorage.model.cloud import ADDITIONAL_VIPS_SINCE
from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT, SUBNET
from moorage.model.kinds.octavia import ipv6_vip
from moorage.model.outcome import Blocked, Halt, Notice
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan import lookups

BOTH = (4, 6)


def in_use(balancers: Iterable[Row], published: Sequence[str]) -> tuple[int, ...]:
    """Returns the families of an owner's load balancer, or none if it has never had one."""
    for row in balancers:
        return BOTH if ipv6_vip(row) else (networking.version(row["vip_address"]),)
    return tuple(sorted(set(map(networking.version, published))))


def made_with_one(version: int) -> Blocked:
    message = f"The load balancer was made with only an IPv{version} address, and Octavia cannot add another."
    return Blocked(
        Reason.UNSUPPORTED, message, "Delete this object and create it again; its address can be kept."
    )


def with_both(vip: Vip, snapshot: Snapshot, nodes: Backends) -> Vip:
    """Returns the place of an IPv4 address and an IPv6 one on this network. Raises Halt if there is none."""
    if snapshot.features(OCTAVIA).version < ADDITIONAL_VIPS_SINCE:
        raise _lacking("This Octavia gives a load balancer one address; two need API 2.26.")
    named = vip.subnet_id if isinstance(vip.subnet_id, str) else None
    if vip.port_id:
        place, fixed = "The port of the virtual IP", lookups.require(snapshot, PORT, vip.port_id)["fixed_ips"]
        offered = [(networking.version(each["ip_address"]), each["subnet_id"]) for each in fixed]
    else:
        network_id = lookups.require(snapshot, SUBNET, named)["network_id"] if named else str(vip.network_id)
        place, subnets = f"The network {network_id}", snapshot.where(SUBNET, network_id=network_id)
        offered = sorted((each["ip_version"], each["id"]) for each in subnets)

    def subnet(version: int) -> str:
        ids = [id for its, id in offered if its == version]
        if not ids:
            raise _lacking(f"{place} has no IPv{version} subnet.")
        preferred = named if named in ids or len(ids) == 1 else nodes_subnet(snapshot, nodes, version)
        return preferred if preferred and preferred in ids else ids[0]

    first = subnet(4)
    return replace(
        vip, subnet_id=first, network_id=None, guessed=vip.guessed or first != named, ipv6_subnet_id=subnet(6)
    )


def _lacking(message: str) -> Halt:
    return Halt(Blocked(Reason.UNSUPPORTED, message, "Provide for both IP families, or ask for one."))


def shut_by(ranges: Sequence[str], versions: Sequence[int]) -> Iterator[Notice]:
    """Yields a notice for a family that these source ranges shut out altogether."""
    for version in sorted(set(versions) - set(map(networking.version, ranges))):
        message = f"There is no IPv{version} source range, so nobody can connect to the IPv{version} address."
        yield Notice(Reason.FAMILY_NOT_SERVED, message)
