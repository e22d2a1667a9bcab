"""Builds the Stack of a group of Ingresses."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from moorage.frontends.ingress import annotations, hosts, listeners, names, pools, protection, wishes
from moorage.frontends.ingress.addressing import Addressing, published_by
from moorage.frontends.ingress.annotations import BOOLEANS
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.ingress.layout import Layout, PortTable
from moorage.frontends.ingress.names import Names
from moorage.frontends.ingress.pools import Backend, Backends
from moorage.frontends.ingress.takeover import Takeover
from moorage.frontends.ingress.tls import Certificates
from moorage.frontends.ingress.wishes import Wish
from moorage.frontends.shared.controller import balancing, families, subnets
from moorage.frontends.shared.controller.backend_pools import BackendMembers, MemberPorts
from moorage.frontends.shared.controller.balancing import GROUP
from moorage.frontends.shared.controller.owner_loop import REPLACE_ON_ERROR
from moorage.frontends.shared.routing.served import ServedRoutes
from moorage.frontends.shared.routing.table import Destination
from moorage.model import networking
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import FLOATING, Address, Aspect, Balancer, BalancerClaim, Listener
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.neutron import SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.model.stack import GroupAttachment, Input, Stack
from moorage.plan.problems import Problems

_NO_HTTP = Blocked(
    Reason.UNSUPPORTED,
    "The provider ovn cannot route HTTP.",
    "Name another as octavia.provider in the file of --config, which applies to Ingresses alone.",
)
_NOTHING_TO_SERVE = Blocked(
    Reason.INVALID_SETTINGS, "No Ingress of the group can be served yet.", "See the Events of each."
)
_NOT_TAKEN_OVER = Blocked(
    Reason.CONFLICT,
    "An Ingress is to keep routes that Moorage has not made, so all routes stay as they are.",
    "Correct that Ingress, or delete those L7 policies.",
)


class Builder:
    """Builds one group's Stack, and collects the problems that it meets on the way."""

    def __init__(self, group: Group, owner: Owner, inputs: BuildInputs, snapshot: Snapshot) -> None:
        self._group = group
        self._owner = owner
        self._inputs = inputs
        self._snapshot = snapshot
        self._conf = inputs.config.load_balancer
        self._names = Names(group.namespace, group.name, inputs.cluster)
        self._settings = group.settings
        self._given = annotations.read(self._settings)
        self._published = published_by(group)
        self._takeover = Takeover(group, owner, self._names, self._published, snapshot)
        self._problems = Problems()
        self._unsure: set[Aspect] = set()

    def teardown(self) -> Stack:
        """Returns the Stack of a group that wants nothing."""
        return self._empty_stack(group=True, floating=True, secrets=True)

    def _empty_stack(self, *, group: bool, floating: bool, secrets: bool) -> Stack:
        """Returns a Stack that says only where its resources may be.

        The flags say which of the replaced controller's resources it takes for its own.
        """
        given, takeover = self._given, self._takeover
        claims = takeover.secrets()
        # That controller writes its description over that of an address which the user has brought.
        floating &= not given.text("floatingip")
        return Stack(
            owner=self._owner,
            # An outage of Barbican need not hold up an Ingress that has nothing there.
            kinds=(
                LOAD_BALANCER,
                SECURITY_GROUP,
                *([SECRET] if secrets or takeover.secret_ids() else []),
            ),
            claims=(*claims, *([takeover.group()] if group else [])),
            attachments=(GroupAttachment(GROUP),),
            keep=frozenset({FLOATING} if balancing.keeps_address(given, ("false", "f", "0")) else ()),
            balancer_claim=BalancerClaim(
                addresses=self._published,
                names=(self._names.balancer,),
                children=names.CHILDREN,
                floating_description=self._names.floating_description if floating else None,
                lends_to=balancing.borrower(given),
                cascade=self._conf.cascade_delete,
            ),
        )

    def stack(self) -> Stack:
        """Returns what the group wants. A setting that cannot be used holds back only what depends on it."""
        group, given, conf = self._group, self._given, self._conf
        problems, inputs = self._problems, self._inputs
        if conf.lb_provider == "ovn":
            problems.obstacles.append(_NO_HTTP)
        api = self._snapshot.features(OCTAVIA).version
        addressing = Addressing(group.namespace, self._published, given, inputs, self._snapshot, problems)
        place = subnets.choose(
            addressing.placement,
            given,
            problems,
            self._snapshot,
            inputs.members.nodes,
            balancers=self._takeover.balancers,
            published=self._published,
        )
        vip, versions = place.vip, place.versions
        floating = addressing.floating(self._names.floating_description) if 4 in versions else None

        named = self._named_destinations()
        served = ServedRoutes(
            self._snapshot, self._takeover.balancers, lambda row: pools.destination_of(row, named)
        )
        all_wishes = wishes.of_members(group, given, problems, inputs.class_by_name)
        if addressing.internal_unknown:
            self._hold_what_may_be_internal(all_wishes)
        if group.sole and all_wishes[0].held:
            self._unsure |= {Aspect.LAYOUT, Aspect.EXPOSURE}
        certificates = Certificates(
            inputs, self._snapshot, self._owner, served, sole=group.sole, published=bool(self._published)
        )
        certificates.choose(all_wishes, hosts.allot(all_wishes, served) if group.shared else {})
        settings = self._listener_settings(api, versions)
        self._protect_the_held(all_wishes, served, settings, floating)
        layout = self._layout(all_wishes, served, certificates)

        if layout:
            destinations = [*layout.secure.destinations(), *layout.plain.destinations()]
        else:  # routes that stay lead to the backends that they were made for, wherever those are now
            destinations = list(filter(None, served.destinations.values()))
        members = BackendMembers(inputs.members, self._snapshot, given, problems, place, inputs.config)
        source = Backends(group, inputs, self._snapshot, given, members)
        backends = {each: source.of(each) for each in dict.fromkeys(destinations)}
        only_pods = backends and all(
            each.pool.members and each.pool.members.pods_of for each in backends.values()
        )
        fallback = None if only_pods else members.nodes(place.member_version)
        self._report_backends(all_wishes, backends)
        if not group.sole and not backends:
            problems.obstacles.append(_NOTHING_TO_SERVE)

        with_tls = any(wish.has_tls for wish in all_wishes)
        balancer = Balancer(
            fields={
                "name": self._names.balancer,
                "description": self._names.description,
                **balancing.provider_fields(given, conf, api),
            },
            vip=vip,
            floating=floating,
            listeners=self._listeners(layout, settings, certificates, with_tls=with_tls),
            pools=tuple(each.pool for each in backends.values()),
            serial=conf.provider_requires_serial_api_calls,
            replace_on_error=given.flag(REPLACE_ON_ERROR, False),
            named_pools=True,
            unsure=frozenset(self._unsure),
            obstacles=tuple(problems.obstacles),
            fallback_members=fallback,
            seen_routing=served.seen if layout else None,
        )

        managed = conf.manage_security_groups or (inputs.config.moorage.open_pod_ports and members.pods.used)
        stack = self._empty_stack(
            group=conf.manage_security_groups, floating=bool(floating), secrets=with_tls
        )
        stack = replace(stack, resources=tuple(certificates.secrets.values()))
        if managed:
            all_known = bool(place.of_members) and bool(
                layout or (backends and None not in served.destinations.values())
            )
            fields = {"name": self._names.balancer, "description": self._names.group_description}
            stack = members.with_group(
                stack, fields, _member_ports(backends.values()) if all_known else None, vip
            )
        differences = self._takeover.differences(all_wishes[0].routes, balancer) if layout else ()
        own = (notice for wish in all_wishes if group.sole for notice in wish.given.notices)
        return replace(
            stack,
            balancer=balancer,
            revision=self._revision(),
            notices=tuple(dict.fromkeys((*given.notices, *own, *differences))),
            problems=tuple(problems.lasting),
            inputs=() if group.sole else tuple(_as_input(wish, layout) for wish in all_wishes),
        )

    def _named_destinations(self) -> list[Destination]:
        """Returns the founder's backends, which alone can have pools of the replaced controller."""
        founder = self._group.founder
        return [each.destination() for each in founder.spec.backends()] if founder else []

    def _revision(self) -> str:
        asked = (
            (each.spec, annotations.settings_of(each.metadata.annotations)) for each in self._group.members
        )
        return balancing.revision(*(part for parts in asked for part in parts))

    def _listener_settings(self, api: tuple[int, int], versions: Sequence[int]) -> Fields:
        """Returns the timeouts and source ranges that both listeners get."""
        enforced = api >= ALLOWED_CIDRS_SINCE
        ranges = self._problems.part(
            lambda: protection.source_ranges(self._settings, self._given, versions, enforced=enforced),
            "those who can connect stay the same, and no port or route is added or removed",
        )
        if ranges is None:  # a new route may be the very thing that the ranges were to guard
            self._unsure |= {Aspect.SOURCES, Aspect.EXPOSURE, Aspect.LAYOUT}
        else:
            self._given.notices += families.shut_by(ranges, versions)
        return {
            **balancing.timeouts(self._given),
            **({"allowed_cidrs": ranges} if ranges and enforced else {}),
        }

    def _hold_what_may_be_internal(self, all_wishes: Sequence[Wish]) -> None:
        """Serves nothing new at a floating IP for those who may have asked not to have one."""
        if self._group.sole or self._group.shared:
            self._unsure |= {Aspect.LAYOUT, Aspect.EXPOSURE}
            return
        self._unsure.add(Aspect.EXPOSURE)
        for wish in all_wishes:
            if wish.given.has("internal") and wish.given.choice("internal", BOOLEANS, True):
                wish.held = wish.guarded = True

    def _protect_the_held(
        self, all_wishes: Sequence[Wish], served: ServedRoutes, settings: Fields, floating: Address | None
    ) -> None:
        """Keeps the load balancer from opening further while it serves an Ingress that asks for more protection."""
        wary = {wish.source: wish for wish in all_wishes if wish.unprotected}
        if not wary or self._group.sole:
            return
        widens = any(
            networking.admits_more(settings.get("allowed_cidrs"), row.get("allowed_cidrs"))
            for row in served.listeners.values()
        )
        goes_public = floating and any(
            row["vip_address"] in self._published for row in self._takeover.balancers
        )
        sources = {
            each.source for port in served.listeners for each in served.routes(port) if not each.is_refusal
        }
        if (widens or goes_public) and (
            affected := next((wary[each] for each in wary if each in sources), None)
        ):
            message = f"The load balancer opens no further than the Ingress {affected.ingress.key} allows."
            self._problems.lasting.append(
                Blocked(Reason.CANNOT_PROTECT, message, "Make the two agree, or move that Ingress.")
            )
            self._unsure.add(Aspect.EXPOSURE)

    def _layout(
        self, all_wishes: Sequence[Wish], served: ServedRoutes, certificates: Certificates
    ) -> Layout | None:
        """Returns the routes of both ports, or None if all are to stay as they are."""
        if Aspect.LAYOUT in self._unsure:
            return None
        layout = Layout(
            all_wishes, served, certificates.has_one, sole=self._group.sole, shared=self._group.shared
        ).arrange()
        waiting = [wish for wish in all_wishes if wish.has_tls and wish.source not in layout.certified]
        for wish in waiting if not self._group.sole else ():
            message = "Port 443 has no usable certificate for it."
            wish.problems.lasting.append(
                Blocked(Reason.NO_CERTIFICATE, message, "Create or correct the Secret.")
            )
        if (
            any(not wish.source for wish in all_wishes if wish.held or wish in waiting)
            and served.has_foreign_policies()
        ):
            self._problems.lasting.append(_NOT_TAKEN_OVER)
            self._unsure.add(Aspect.LAYOUT)
            return None
        return layout

    def _listeners(
        self, layout: Layout | None, settings: Fields, certificates: Certificates, *, with_tls: bool
    ) -> tuple[Listener, ...]:
        own_names = self._names
        if layout is None:  # both without routes, for a load balancer that keeps those that it has
            plain = replace(
                listeners.plain(PortTable(), own_names, settings, beside_tls=with_tls),
                closed_at_takeover=False,
            )
            return plain, listeners.secure(
                PortTable(), own_names, settings, certificates.wanted if with_tls else None
            )
        # In a group, one Ingress's want of a certificate must not be the whole load balancer's problem.
        has_secure = with_tls if self._group.sole else bool(layout.secure.routes or layout.secure.default)
        secure = [listeners.secure(layout.secure, own_names, settings, certificates.wanted)] * has_secure
        has_plain = bool(layout.plain.routes or layout.plain.default) or (self._group.sole and not with_tls)
        return *secure, *[listeners.plain(layout.plain, own_names, settings, beside_tls=with_tls)] * has_plain

    def _report_backends(self, all_wishes: Sequence[Wish], backends: Mapping[Destination, Backend]) -> None:
        for wish in all_wishes:
            for each in wish.ingress.spec.backends():
                if found := backends.get(each.destination(wish.namespace if self._group.shared else "")):
                    wish.given.notices += found.notices
                    wish.problems.lasting += found.problems


def _member_ports(backends: Collection[Backend]) -> list[MemberPorts] | None:
    """Returns the ports on which these backends' members are reached, or None if some are not known."""
    if any(each.ports is None for each in backends):
        return None
    return [ports for each in backends for ports in each.ports or ()]


def _as_input(wish: Wish, layout: Layout | None) -> Input:
    problems, notices = tuple(dict.fromkeys(wish.problems.lasting)), tuple(dict.fromkeys(wish.given.notices))
    return Input(wish.ingress.key, bool(layout and layout.serves(wish)), problems, notices)
