"""The addresses of a Service's load balancer, and the subnet of its members."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.clients.kube.objects import Service
from moorage.frontends.services import protection
from moorage.frontends.services.annotations import ID, INTERNAL, published
from moorage.frontends.shared.controller import balancing, families, publishing
from moorage.frontends.shared.controller.annotations import Annotations, invalid, ip_address
from moorage.frontends.shared.controller.backends import Backends
from moorage.frontends.shared.controller.placement import NODES_OWN_SUBNET, Placement, no_subnet, nodes_subnet
from moorage.model import networking
from moorage.model.balancer import Address, Vip
from moorage.model.kinds.neutron import PORT, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.outcome import Problem
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan import lookups
from moorage.plan.problems import Problems, attempt
from moorage.support.config import CloudConfig


class Addressing:
    """Works out where one Service's load balancer is, and on which subnet it reaches its members."""

    def __init__(
        self,
        service: Service,
        given: Annotations,
        config: CloudConfig,
        nodes: Backends,
        snapshot: Snapshot,
        problems: Problems,
        description: str,
    ) -> None:
        """`description` is that of a new floating IP."""
        self._service = service
        self._given = given
        self._conf = config.load_balancer
        self._nodes = nodes
        self._snapshot = snapshot
        self._problems = problems
        self._description = description
        # With two addresses it is 4, once `addresses` has been asked.
        self.member_version = service.spec.ip_versions[0]
        self._placement = Placement(given, config, snapshot, problems)
        self.internal_unknown = False  # whether it is to be internal, once `addresses` has been asked

    def member_range(self) -> str:
        return self._placement.member_range()

    def addresses(self, owner: Owner) -> tuple[Vip, Address | None, tuple[int, ...]]:
        """Returns the virtual IP, the floating IP, and the families in which the load balancer has an address."""
        service, problems, text = self._service, self._problems, self._service.spec.load_balancer_ip
        meanwhile = "its address stays as it is"
        address = (
            problems.part(lambda: ip_address(text, "spec.loadBalancerIP"), meanwhile)
            if text.strip()
            else None
        )
        internal = self._is_internal()
        vip, version = problems.for_creation(lambda: self._vip(internal=bool(internal))) or (
            Vip(guessed=True),
            self._version_of(Vip()),
        )
        versions: tuple[int, ...] = (version,)
        if len(service.spec.ip_versions) > 1:
            vip, versions = self._dual_stack(vip, version, owner)
        if versions == families.BOTH:
            version = self.member_version = 4
            if address and networking.version(address) == 6:
                vip, address, text = replace(vip, ipv6_address=address), None, ""
        if version == 6 and not internal:
            self._given.notice(
                Reason.LOAD_BALANCER_FLOATING_IP_SKIPPED,
                "Floating IPs are IPv4, so an IPv6 address has none.",
            )
        if internal or version == 6:
            return replace(vip, address=address), None, versions
        if internal is None or (text.strip() and not address):
            return vip, Address(network_id=None), versions
        floating = self._placement.floating(address, self._description)
        if doubt := protection.misspelt_floating_network(self._given):
            floating = replace(floating, obstacle=doubt)
        if address and address not in publishing.published(service.status.load_balancer):
            floating = replace(floating, reserved=balancing.reserved_for_others(service.metadata.namespace))
        return vip, floating, versions

    def _dual_stack(self, vip: Vip, version: int, owner: Owner) -> tuple[Vip, tuple[int, ...]]:
        """Returns the virtual IP and the families of a Service that asks for both. It reports why it has only one."""
        snapshot, problems, id = self._snapshot, self._problems, self._given.text(ID)
        named = attempt(lambda: snapshot.get(LOAD_BALANCER, id)) if id else None
        balancers = [named] if isinstance(named, dict) else snapshot.where(LOAD_BALANCER, owner=owner.tag)
        existing = families.in_use(balancers, published(self._service))
        both: Vip | Problem = vip
        if len(existing) == 1:
            both = families.made_with_one(*existing)
        elif vip.port_id or vip.subnet_id or vip.network_id:  # or else an obstacle says why there is no place
            both = attempt(lambda: families.with_both(vip, snapshot, self._nodes))
        if isinstance(both, Vip):
            return both, families.BOTH
        if existing == families.BOTH:
            problems.obstacles.append(both)
            return vip, existing
        if self._service.spec.ip_family_policy != "RequireDualStack":
            self._given.notice(
                Reason.FAMILY_NOT_SERVED, f"It prefers both IP families, and has one. {both.message}"
            )
        elif existing:
            problems.lasting.append(both)
        else:
            problems.add(both, "it gets no load balancer")
        return vip, existing or (version,)

    def _is_internal(self) -> bool | None:
        """None if that is in doubt."""
        given, conf = self._given, self._conf
        if conf.internal_lb:
            return balancing.is_internal(given, conf, asked=given.text(INTERNAL).lower() != "false")
        internal = self._problems.part(
            lambda: protection.is_internal(self._service, self._snapshot),
            "its address stays as it is, and no port is opened",
        )
        self.internal_unknown = internal is None
        return internal

    def _vip(self, *, internal: bool) -> tuple[Vip, int]:
        vip = self._placement.vip(internal=internal, address=None, guess=self._guess_subnet)
        if self.member_version == 6 and isinstance(vip.network_id, str):  # left to choose, Octavia takes IPv4
            subnets = self._snapshot.where(SUBNET, network_id=vip.network_id)
            if fitting := sorted(each["id"] for each in subnets if each["ip_version"] == 6):
                vip = Vip(subnet_id=fitting[0], guessed=True)
        return vip, self._version_of(vip)

    def member_subnets(self, vip: Vip, versions: tuple[int, ...]) -> dict[int, str | None]:
        """Returns the subnet on which members of each family are reached, or None to leave that to Octavia."""
        subnets = {self.member_version: self._member_subnet(vip)}
        if versions == families.BOTH:
            subnets[6] = nodes_subnet(self._snapshot, self._nodes, 6) or vip.ipv6_subnet_id
        return subnets

    def _member_subnet(self, vip: Vip) -> str | None:
        id = self._problems.part(lambda: self._placement.member_subnet(vip) or "", NODES_OWN_SUBNET)
        if not id:  # from the user's port, or with a setting that is wrong, the Nodes may be out of reach
            unknown = id is None or vip.port_id or (vip.guessed and self._problems.obstacles)
            return nodes_subnet(self._snapshot, self._nodes, self.member_version) if unknown else None
        guessed = vip.guessed and id == vip.subnet_id
        if not guessed and lookups.require(self._snapshot, SUBNET, id)["ip_version"] != self.member_version:
            if vip.ipv6_subnet_id and (own := nodes_subnet(self._snapshot, self._nodes, self.member_version)):
                return own  # the setting names the IPv6 half of a pair
            self._given.notice(
                Reason.UNAVAILABLE_LOAD_BALANCER,
                f"The members are IPv{self.member_version}, and their subnet {id} is not. Set member-subnet-id.",
            )
        return id

    def _version_of(self, vip: Vip) -> int:
        """Returns the virtual IP's family. Settings may have changed since it was made, so what is in use wins."""
        known = published(self._service)
        if not known and vip.port_id:
            port = lookups.require(self._snapshot, PORT, vip.port_id)
            known = tuple(each["ip_address"] for each in port["fixed_ips"])
        elif not known and isinstance(vip.subnet_id, str) and not (vip.guessed or self._given.text(ID)):
            known = (lookups.require(self._snapshot, SUBNET, vip.subnet_id)["cidr"],)
        versions = {6 if ":" in each else 4 for each in known}
        return versions.pop() if len(versions) == 1 else self.member_version

    def _guess_subnet(self) -> str | None:
        subnet_id = nodes_subnet(self._snapshot, self._nodes, self.member_version)
        if subnet_id or self._given.text(ID):  # with an id, it has its load balancer
            return subnet_id
        raise no_subnet(self._snapshot)

    def ranges_of(self, subnet_ids: Sequence[object]) -> list[str]:
        """Returns the ranges from which the load balancer reaches its members. Raises Halt if the first is unknown."""
        first = subnet_ids[0] or self._guess_subnet()
        if not first:
            raise invalid("manage-security-groups needs member-subnet-id or subnet-id.")
        ids = dict.fromkeys(id for id in (first, *subnet_ids[1:]) if isinstance(id, str))
        return [lookups.require(self._snapshot, SUBNET, id, "member-subnet-id")["cidr"] for id in ids]
