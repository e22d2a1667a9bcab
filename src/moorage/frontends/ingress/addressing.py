"""The floating IP of a group's load balancer."""

from collections import Counter

from moorage.frontends.ingress.annotations import BOOLEANS
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.shared.controller import balancing, publishing
from moorage.frontends.shared.controller.annotations import Annotations, ip_address
from moorage.frontends.shared.controller.placement import Placement
from moorage.model.balancer import Address
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan.problems import Problems


def published_by(group: Group) -> tuple[str, ...]:
    """Returns the addresses that most of a group's Ingresses publish. A new one may still have another controller's."""
    found = (publishing.published(each.status.load_balancer) for each in (group.lead, *group.everyone))
    counts = Counter(filter(None, found))
    return max(counts, key=counts.__getitem__, default=())


class Addressing:
    """Works out which floating IP one group wants."""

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
        return balancing.unless_others(floating, self._namespace, self._published, self._inputs.is_taken)
