"""Where the load balancer of an Ingress or a Gateway is, and on which subnet it reaches its members."""

from collections.abc import Sequence

from msgspec import Struct

from moorage.frontends.shared.controller import families
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.frontends.shared.controller.backends import Backends
from moorage.frontends.shared.controller.placement import NODES_OWN_SUBNET, Placement, no_subnet, nodes_subnet
from moorage.model import networking
from moorage.model.balancer import Vip
from moorage.model.kind import Row
from moorage.model.kinds.neutron import SUBNET
from moorage.model.snapshot import Snapshot
from moorage.plan import lookups
from moorage.plan.problems import Problems

IP_FAMILIES = "moorage/ip-families"  # an annotation


class Subnets(Struct, frozen=True):
    vip: Vip
    of_members: Row | None  # if that can be told
    versions: tuple[int, ...]  # the families of the load balancer's addresses
    member_range: str  # in which a Node with several addresses is reached

    @property
    def member_subnet_id(self) -> str | None:
        return self.of_members["id"] if self.of_members else None

    @property
    def member_version(self) -> int:
        return int(self.of_members["ip_version"]) if self.of_members else self.versions[0]


def choose(
    placement: Placement,
    given: Annotations,
    problems: Problems,
    snapshot: Snapshot,
    nodes: Backends,
    *,
    balancers: Sequence[Row],
    published: Sequence[str],
) -> Subnets:
    """Returns the subnets of an owner that has these load balancers, and has published these addresses."""

    def guess() -> str:
        if subnet_id := nodes_subnet(snapshot, nodes, 4):
            return subnet_id
        raise no_subnet(snapshot)

    placed = problems.for_creation(lambda: placement.vip(internal=True, address=None, guess=guess))
    vip = placed or Vip(guessed=True)
    id = problems.part(lambda: placement.member_subnet(vip), NODES_OWN_SUBNET) or problems.for_creation(guess)
    subnet = problems.for_creation(lambda: lookups.require(snapshot, SUBNET, id)) if id else None
    front = lookups.require(snapshot, SUBNET, vip.subnet_id) if isinstance(vip.subnet_id, str) else subnet
    within = placement.member_range()
    # Settings may have changed since, so what is in use counts first.
    existing = families.in_use(balancers, ())
    version = networking.version(published[0]) if published else front["ip_version"] if front else 4
    if not problems.part(lambda: asks_for_both(given), "it keeps the addresses that it has"):
        return Subnets(vip, subnet, existing or (version,), within)
    if len(existing) == 1:
        problems.lasting.append(families.made_with_one(*existing))
        return Subnets(vip, subnet, existing, within)
    if vip.subnet_id or vip.network_id:  # otherwise an obstacle says why there is no place
        vip = problems.for_creation(lambda: families.with_both(vip, snapshot, nodes)) or vip
    return Subnets(vip, subnet, families.BOTH, within)


def asks_for_both(given: Annotations) -> bool:
    asked = {each.lower() for each in given.items(IP_FAMILIES)}
    if asked and asked != {"ipv4", "ipv6"}:
        raise invalid(f"{IP_FAMILIES} can only be IPv4,IPv6. With one family, the subnet decides which.")
    return bool(asked)
