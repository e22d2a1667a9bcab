"""The addresses of a group's load balancer, and the subnet of its members."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.frontends.ingress.annotations import BOOLEANS, IP_FAMILIES
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.shared.controller import balancing, families, publishing
from moorage.frontends.shared.controller.annotations import Annotations, invalid, ip_address
from moorage.frontends.shared.controller.placement import NODES_OWN_SUBNET, Placement, no_subnet, nodes_subnet
from moorage.model import networking
from moorage.model.balancer import Address, Vip
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP, SUBNET
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan import lookups
from moorage.plan.problems import Problems


def published_by(group: Group) -> tuple[str, ...]:
    """Returns the addresses that most of a group's Ingresses publish. A new one may still have another controller's."""
    found = (publishing.published(each.status.load_balancer) for each in (group.lead, *group.everyone))
    counts = Counter(filter(None, found))
    return max(counts, key=counts.__getitem__, default=())


class Addressing:
    """Works out where one group's load balancer is, and on which subnet it reaches its members."""

    def __init__(
        self,
        namespace: str,
        published: tuple[str, ...],
        given: Annotations,
        inputs: BuildInputs,
        snapshot: Snapshot,
        problems: Problems,
    ) -> None:
        self._namespace = namespace
        self._given = given
        self._inputs = inputs
        self._conf = inputs.config.load_balancer
        self._snapshot = snapshot
        self._problems = problems
        self._published = published
        self.placement = Placement(given, inputs.config, snapshot, problems)
        self.internal_unknown = False  # whether it is to be internal, once `floating` has been asked

    def subnets(self, balancers: Sequence[Row]) -> tuple[Vip, Row | None, tuple[int, ...]]:
        """Returns the virtual IP, the members' subnet if that can be told, and the families of the addresses.

        `balancers` are those that the group has.
        """
        problems, snapshot = self._problems, self._snapshot
        placed = problems.for_creation(
            lambda: self.placement.vip(internal=True, address=None, guess=self._guess_subnet)
        )
        vip = placed or Vip(guessed=True)
        id = problems.part(lambda: self.placement.member_subnet(vip), NODES_OWN_SUBNET)
        id = id or problems.for_creation(self._guess_subnet)
        subnet = problems.for_creation(lambda: lookups.require(snapshot, SUBNET, id)) if id else None
        front = lookups.require(snapshot, SUBNET, vip.subnet_id) if isinstance(vip.subnet_id, str) else subnet
        # Settings may have changed since, so what is in use counts first.
        existing = families.in_use(balancers, ())
        version = (
            networking.version(self._published[0]) if self._published else front["ip_version"] if front else 4
        )
        if not self._problems.part(self._asks_for_both, "it keeps the addresses that it has"):
            return vip, subnet, existing or (version,)
        if len(existing) == 1:
            problems.lasting.append(families.made_with_one(*existing))
            return vip, subnet, existing
        if vip.subnet_id or vip.network_id:  # otherwise an obstacle says why there is no place
            vip = (
                problems.for_creation(lambda: families.with_both(vip, snapshot, self._inputs.members.nodes))
                or vip
            )
        return vip, subnet, families.BOTH

    def _asks_for_both(self) -> bool:
        asked = {each.lower() for each in self._given.items(IP_FAMILIES)}
        if asked and asked != {"ipv4", "ipv6"}:
            raise invalid(f"{IP_FAMILIES} can only be IPv4,IPv6. With one family, the subnet decides which.")
        return bool(asked)

    def _guess_subnet(self) -> str:
        if subnet_id := nodes_subnet(self._snapshot, self._inputs.members.nodes, 4):
            return subnet_id
        raise no_subnet(self._snapshot)

    def _report_if_public(self) -> None:
        """Reports an Ingress that may be asking to be internal, and has a floating IP."""
        if any(self._snapshot.where(FLOATING_IP, floating_ip_address=each) for each in self._published[:1]):
            name = self._given.full("internal")
            problem = Blocked(
                Reason.CANNOT_PROTECT,
                f"{name} is {self._given.text(name)[:80]!r}, and the Ingress has a floating IP.",
                "Write exactly true to give that address up, or false to keep it.",
            )
            self._problems.add(problem, "its address, ports and routes stay as they are")
            self.internal_unknown = True

    def floating(self, description: str) -> Address | None:
        """Returns the floating IP that is wanted, or None for an internal Ingress."""
        given, config = self._given, self._inputs.config
        internal = given.choice("internal", BOOLEANS, True)
        if "internal" in given.unreadable and self._published and not self._conf.internal_lb:
            if internal:
                self._report_if_public()
            return Address(network_id=None)  # a slip neither takes an address away nor gives it one
        asked = given.text("floatingip")
        if balancing.is_internal(given, self._conf, asked=internal):
            if asked:
                given.notice(
                    Reason.ANNOTATION_IGNORED,
                    f"{given.full('floatingip')} needs {given.full('internal')}: false.",
                )
            return None
        meanwhile = "its address stays as it is"
        address = (
            self._problems.part(lambda: ip_address(asked, given.full("floatingip")), meanwhile)
            if asked
            else None
        )
        if asked and not address:
            return Address(network_id=None)
        if config.ingress and not self._conf.floating_network_id:
            given.notice(
                Reason.LOAD_BALANCER_FLOATING_IP_SKIPPED,
                "octavia.floating-network-id is not set, so none is allocated.",
            )
            floating = Address(network_id=None, address=address)
        else:
            floating = self.placement.floating(address, description)
        if address and address not in self._published:
            namespace = self._namespace
            reserved, taken = (
                balancing.reserved_for_others(namespace),
                self._inputs.is_taken(namespace, address),
            )
            return replace(floating, reserved=reserved, taken=taken)
        return floating
