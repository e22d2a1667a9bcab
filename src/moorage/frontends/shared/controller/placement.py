"""Where a load balancer's addresses come from. The order of precedence is OCCM's."""

import fnmatch
import ipaddress
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from moorage.frontends.shared.controller import patterns
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.frontends.shared.controller.backends import Backends, Choice
from moorage.model.balancer import Address, Vip
from moorage.model.kind import Row
from moorage.model.kinds.neutron import NETWORK, PORT, SUBNET
from moorage.model.outcome import Blocked, Halt, Problem
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot
from moorage.plan import lookups, ownership
from moorage.plan.problems import Problems, attempt
from moorage.support.config.sections import CloudConfig, LoadBalancerClass

PATTERN_LIMIT = 1000
NODES_OWN_SUBNET = "new members are reached on the Nodes' own subnet"


def nodes_subnet(snapshot: Snapshot, nodes: Backends, version: int) -> str | None:
    """Returns the subnet of the oldest Node whose port can be found, if any."""
    for port in nodes.ports(snapshot, Choice(version), limit=3):
        for fixed in port["fixed_ips"]:
            if ipaddress.ip_address(fixed["ip_address"]).version == version:
                return str(fixed["subnet_id"])
    return None


def no_subnet(snapshot: Snapshot) -> Halt:
    """Returns the Halt for an owner that has no subnet, unless the cause is a credential that cannot see."""
    ownership.require_visibility(snapshot)
    return Halt(
        Blocked(
            Reason.NOT_FOUND,
            "No subnet is configured, and no Node has a port that would show which to use.",
            "Set subnet-id in the controller's configuration.",
        )
    )


class Placement:
    """Chooses subnets and networks from an owner's annotations, its class and cloud.conf."""

    def __init__(
        self, given: Annotations, config: CloudConfig, snapshot: Snapshot, problems: Problems
    ) -> None:
        self._given = given
        self._conf = config.load_balancer
        self._snapshot = snapshot
        name = given.text("class")
        self._no_class: Problem | None = None
        if name and name not in config.load_balancer_classes:
            known = ", ".join(config.load_balancer_classes) or "none"
            message = f"{given.full('class')}: cloud.conf has no class {name[:80]!r} (it has {known})."
            self._no_class = invalid(message).outcome
            problems.add(self._no_class, "no address is allocated")
        self._class = config.load_balancer_classes.get(name) or LoadBalancerClass()

    def vip(self, *, internal: bool, address: str | None, guess: Callable[[], str | None]) -> Vip:
        """Returns where the virtual IP is to be. If nothing says, `guess` is asked for the Nodes' subnet."""
        if port_id := self._given.text("port-id"):
            lookups.require(self._snapshot, PORT, port_id, self._given.full("port-id"))
            return Vip(port_id=port_id, address=address)

        annotated = self._given.text("subnet-id"), self._given.text("network-id")
        classed = self._class.subnet_id, self._class.network_id
        sources = [annotated, classed] if internal else [classed, annotated]
        sources.append((self._conf.subnet_id, self._conf.network_id))
        first_subnet, network_id = next(filter(any, sources), ("", ""))
        if subnet_id := next((id for id, _ in sources if id), ""):
            its_network = lookups.require(self._snapshot, SUBNET, subnet_id, "subnet-id")["network_id"]
            if first_subnet and network_id not in ("", its_network):
                message = (
                    f"network-id {network_id[:80]} is ignored, since subnet-id is in network {its_network}."
                )
                self._given.notice(Reason.ANNOTATION_IGNORED, message)
            # A later source's subnet only narrows an earlier one's network.
            if first_subnet or network_id == its_network:
                return Vip(subnet_id=subnet_id, address=address)
        if not network_id:
            return Vip(subnet_id=guess(), address=address, guessed=True)
        lookups.require(self._snapshot, NETWORK, network_id, "network-id")
        return Vip(network_id=network_id, address=address)

    def member_subnet(self, vip: Vip) -> str | None:
        given, class_, conf = self._given, self._class, self._conf
        id = (
            given.text("member-subnet-id")
            or class_.member_subnet_id
            or conf.member_subnet_id
            or conf.subnet_id
            or given.text("subnet-id")
            or class_.subnet_id
        )
        if id:
            lookups.require(self._snapshot, SUBNET, id, "member-subnet-id")
            return id
        return vip.subnet_id if isinstance(vip.subnet_id, str) else None

    def member_range(self) -> str:
        """Returns the range of `member-subnet-id`, in which a Node with several addresses is reached."""
        id = (
            self._given.text("member-subnet-id")
            or self._class.member_subnet_id
            or self._conf.member_subnet_id
        )
        subnet = attempt(lambda: self._snapshot.get(SUBNET, id)) if id else None
        return str(subnet["cidr"]) if isinstance(subnet, dict) else ""

    def floating(self, address: str | None, description: str) -> Address:
        """Returns the wanted floating IP. A wrong setting is only an obstacle: it counts at allocation alone."""
        network_id = (
            self._class.floating_network_id
            or self._given.text("floating-network-id", self._conf.floating_network_id)
            or self._external_network()
        )
        wanted = Address(network_id=network_id, address=address, description=description)
        if self._no_class or not network_id:
            return replace(wanted, obstacle=self._no_class)
        found = attempt(lambda: self._floating_subnets(network_id))
        return (
            replace(wanted, obstacle=found)
            if isinstance(found, Problem)
            else replace(wanted, subnet_ids=found)
        )

    def _external_network(self) -> str | None:
        for network in self._snapshot.where(NETWORK, **{"router:external": "true"}):
            # Many clouds show an external network and hide its subnets.
            shown = self._snapshot.where(SUBNET, network_id=network["id"])
            if any(subnet["ip_version"] == 4 for subnet in shown) or len(shown) < len(
                network.get("subnets") or ()
            ):
                return str(network["id"])
        self._given.notice(
            Reason.LOAD_BALANCER_EXTERNAL_NETWORK_SEARCH_FAILED,
            "The cloud has no external network with an IPv4 subnet, so there is no floating IP.",
        )
        return None

    def _floating_subnets(self, network_id: str) -> tuple[str, ...]:
        """Returns the subnets to allocate from, in order; none if any will do."""
        given = self._given
        choices = [
            (self._class.floating_subnet_id, self._class.floating_subnet, self._class.floating_subnet_tags),
            (
                given.text("floating-subnet-id"),
                given.text("floating-subnet"),
                given.text("floating-subnet-tags"),
            ),
            (self._conf.floating_subnet_id, self._conf.floating_subnet, self._conf.floating_subnet_tags),
        ]
        id, pattern, tags = next(filter(any, choices), ("", "", ""))
        if id:
            subnet = self._snapshot.get(SUBNET, id)
            if not isinstance(subnet, Missing) and subnet["network_id"] != network_id:
                raise invalid(f"floating-subnet-id: subnet {id} is not in the floating network {network_id}.")
            return (id,)
        if not pattern and not tags:
            return ()
        named = _name_test(pattern)
        subnets = sorted(self._snapshot.where(SUBNET, network_id=network_id), key=lambda each: each["name"])
        ids = tuple(
            each["id"] for each in subnets if each["ip_version"] == 4 and named(each) and _tagged(each, tags)
        )
        if not ids:
            wish = " and ".join(repr(each[:80]) for each in (pattern, tags) if each)
            raise lookups.not_found(self._snapshot, SUBNET, f"that matches {wish} in network {network_id}")
        return ids


def _name_test(pattern: str) -> Callable[[Row], bool]:
    """Returns a test of a subnet's name against the value of `floating-subnet`."""
    if len(pattern) > PATTERN_LIMIT:
        raise invalid(f"floating-subnet: the pattern is longer than {PATTERN_LIMIT} characters.")
    negated, text = pattern.startswith("!"), pattern.removeprefix("!")
    if not text.startswith("~"):
        return lambda subnet: not pattern or fnmatch.fnmatchcase(subnet["name"], text) != negated
    if (compiled := patterns.compiled(text[1:])) is None:
        raise invalid(f"floating-subnet: {text[1:81]!r} is not a regular expression.")
    return lambda subnet: bool(compiled.fullmatch(subnet["name"])) != negated


def _tagged(subnet: Row, expression: str) -> bool:
    """Says whether a subnet has the tags that `floating-subnet-tags` asks for."""
    if not expression:
        return True
    negated, rest = expression.startswith("!"), expression.removeprefix("!")
    tags: Sequence[str] = subnet.get("tags") or ()
    present = (tag.strip() in tags for tag in rest.removeprefix("&").split(","))
    return (all(present) if rest.startswith("&") else any(present)) != negated
