"""Builds the Stack of an Ingress."""

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.frontends.ingress import annotations, listeners, names, pools, protection, routes
from moorage.frontends.ingress.addressing import Addressing
from moorage.frontends.ingress.annotations import PLAIN_HTTP
from moorage.frontends.ingress.certificates import Bundle, names_any
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.ingress.listeners import Listeners
from moorage.frontends.ingress.names import Names
from moorage.frontends.ingress.objects import Ingress, ServiceBackend
from moorage.frontends.ingress.pools import Destination
from moorage.frontends.ingress.routes import Route
from moorage.frontends.ingress.takeover import Takeover
from moorage.frontends.shared.controller import balancing, guards, publishing
from moorage.frontends.shared.controller.annotations import invalid
from moorage.frontends.shared.controller.backends import Choice, selector_of
from moorage.frontends.shared.controller.balancing import GROUP
from moorage.frontends.shared.controller.owner_loop import REPLACE_ON_ERROR
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import (
    FLOATING,
    Aspect,
    Balancer,
    BalancerClaim,
    Certificate,
    Members,
    Pool,
)
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.neutron import SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner, short
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.model.stack import GroupAttachment, Resource, Stack
from moorage.plan.problems import Problems


class Builder:
    """Builds one Ingress's Stack, and collects the problems that it meets on the way."""

    def __init__(self, ingress: Ingress, owner: Owner, inputs: BuildInputs, snapshot: Snapshot) -> None:
        self._ingress = ingress
        self._owner = owner
        self._inputs = inputs
        self._snapshot = snapshot
        self._conf = inputs.config.load_balancer
        self._names = Names(ingress, inputs.cluster)
        self._given = annotations.read(ingress.metadata.annotations)
        self._published = publishing.published(ingress.status.load_balancer)
        self._takeover = Takeover(ingress, owner, self._names, snapshot)
        self._problems = Problems()
        self._unsure: set[Aspect] = set()

    def teardown(self) -> Stack:
        """Returns the Stack of an Ingress that wants nothing."""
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
                *([SECRET] if secrets or claims or takeover.recorded else []),
            ),
            claims=(*claims, *([takeover.group()] if group else [])),
            attachments=(GroupAttachment(GROUP),),
            keep=frozenset({FLOATING} if balancing.keeps_address(given, ("false", "f", "0")) else ()),
            balancer_claim=BalancerClaim(
                addresses=self._published,
                names=(self._names.balancer,),
                children=names.CHILDREN,
                floating_description=self._names.floating_description if floating else None,
                cascade=self._conf.cascade_delete,
            ),
        )

    def stack(self) -> Stack:
        """Returns what the Ingress wants. A setting that cannot be used holds back only what depends on it."""
        spec, given, conf, problems = self._ingress.spec, self._given, self._conf, self._problems
        if conf.lb_provider == "ovn":
            remedy = (
                "Name another as octavia.provider in the file of --config, which applies to Ingresses alone."
            )
            problems.obstacles.append(
                Blocked(Reason.UNSUPPORTED, "The provider ovn cannot route HTTP.", remedy)
            )
        api = self._snapshot.features(OCTAVIA).version
        addressing = Addressing(self._ingress, given, self._inputs, self._snapshot, problems)
        vip, subnet, version = addressing.subnets()
        floating = addressing.floating(self._names.floating_description) if version == 4 else None
        if addressing.internal_unknown:
            self._unsure |= {Aspect.LAYOUT, Aspect.EXPOSURE}

        certificates, secrets = self._certificates()
        table, mode = self._routes()
        layout = Listeners(spec, table, self._names, self._listener_settings(api, version))
        routes_stay = Aspect.LAYOUT in self._unsure
        wanted_listeners = (
            layout.without_routes(certificates) if routes_stay else layout.with_routes(certificates, mode)
        )

        subnet_id, family = (subnet["id"], subnet["ip_version"]) if subnet else (None, version)
        choice = Choice(
            family, selector_of(conf.node_selector), conf.create_monitor, addressing.placement.member_range()
        )
        most = self._inputs.config.moorage.max_members
        members = balancing.members(given, problems, self._inputs.nodes, choice, subnet_id, most)
        # Routes that stay lead to the backends that they were made for, wherever those are now.
        backends = (
            pools.backends_of(self._takeover.pools(), spec.backends()) if routes_stay else layout.backends
        )
        all_known = not routes_stay or (bool(backends) and None not in backends)
        targets = self._targets(dict.fromkeys(filter(None, backends)))
        balancer = Balancer(
            fields={
                "name": self._names.balancer,
                "description": self._names.description,
                **balancing.provider_fields(given, conf, api),
            },
            vip=vip,
            floating=floating,
            listeners=wanted_listeners,
            pools=tuple(self._pool(each, members) for each in targets),
            serial=conf.provider_requires_serial_api_calls,
            replace_on_error=given.flag(REPLACE_ON_ERROR, False),
            named_pools=True,
            unsure=frozenset(self._unsure),
            obstacles=tuple(problems.obstacles),
            fallback_members=members,
        )

        stack = self._empty_stack(
            group=conf.manage_security_groups, floating=bool(floating), secrets=bool(spec.tls)
        )
        stack = replace(stack, resources=secrets)
        if conf.manage_security_groups:
            fields = {"name": self._names.balancer, "description": self._names.group_description}
            openings = None
            if subnet and all_known:
                openings = [("tcp", each.node_port, [subnet["cidr"]]) for each in targets]
            ports = self._inputs.nodes.ports(self._snapshot, choice)
            stack = balancing.with_group(
                stack, fields, openings, ports if members and members.backends else None
            )
        return replace(
            stack,
            balancer=balancer,
            revision=balancing.revision(spec, annotations.settings_of(self._ingress.metadata.annotations)),
            notices=(*given.notices, *(() if routes_stay else self._takeover.differences(table, balancer))),
            problems=tuple(problems.lasting),
        )

    def _routes(self) -> tuple[list[Route], str]:
        """Returns the routes, and what port 80 does. If they cannot be served as asked, those that exist stay."""
        problems, meanwhile = self._problems, "its ports and routes stay as they are"
        before = len(problems.lasting)
        problems.part(lambda: protection.check_guards(self._ingress.metadata.annotations), meanwhile)
        table, hidden = problems.part(lambda: routes.of(self._ingress.spec), meanwhile) or ([], [])
        for route in hidden:
            self._given.notice(
                Reason.ROUTE_HIDDEN, f"{route} is listed twice; the first wins over {route.backend}."
            )
        forbidden = protection.forbids_http(self._ingress.metadata.annotations)
        if forbidden and not self._ingress.spec.tls:
            problems.add(
                guards.unhonoured(protection.ALLOW_HTTP, "Add tls, or remove the annotation."), meanwhile
            )
        mode = self._given.text(PLAIN_HTTP, "closed" if forbidden else "redirect").lower()
        if mode not in listeners.MODES:
            message = f"{PLAIN_HTTP}: {mode[:80]!r} is not one of {', '.join(listeners.MODES)}."
            problems.add(invalid(message).outcome, meanwhile)
        if len(problems.lasting) > before:
            self._unsure |= {Aspect.LAYOUT, Aspect.EXPOSURE}
        return table, mode

    def _listener_settings(self, api: tuple[int, int], version: int) -> Fields:
        """Returns the timeouts and source ranges that both listeners get."""
        written, enforced = self._ingress.metadata.annotations, api >= ALLOWED_CIDRS_SINCE
        ranges = self._problems.part(
            lambda: protection.source_ranges(written, self._given, version, enforced=enforced),
            "those who can connect stay the same, and no port or route is added or removed",
        )
        if ranges is None:  # a new route may be the very thing that the ranges were to guard
            self._unsure |= {Aspect.SOURCES, Aspect.EXPOSURE, Aspect.LAYOUT}
        return {
            **balancing.timeouts(self._given),
            **({"allowed_cidrs": ranges} if ranges and enforced else {}),
        }

    def _certificates(self) -> tuple[tuple[Certificate, ...], tuple[Resource, ...]]:
        """Returns the certificates of port 443, and the Barbican secrets that hold the usable ones."""
        certificates, secrets = [], dict[str, Resource]()
        asked = self._ingress.spec.secret_names()
        if len(asked) > routes.MOST_SECRETS:
            return (Certificate("", None),), ()  # those that are being served stay
        for name in asked:
            bundle = self._inputs.bundle(self._ingress.metadata.namespace, name)
            secret_name = self._names.secret(name)
            if bundle is None:
                raise Halt(Waiting(Reason.PROVISIONING, f"The Secret {name} has yet to be read.", pause=0))
            if isinstance(bundle, Bundle) and self._is_for_another_site(name, bundle):
                bundle = f"has a certificate for {bundle.names[0][:80]}, and for none of the Ingress's hosts"
            if isinstance(bundle, str):
                message = f"The Secret {name} {bundle}. A certificate that is being served stays."
                self._given.notice(Reason.CERTIFICATE_REFUSED, message)
                self._problems.lasting.append(
                    Blocked(Reason.CERTIFICATE_REFUSED, message, "Correct the Secret.")
                )
                certificates.append(Certificate(secret_name, None))
                continue
            fields = {
                "name": secret_name,
                "secret_type": "opaque",
                "payload": bundle.payload,
                "payload_content_type": "application/octet-stream",
                "payload_content_encoding": "base64",
            }
            secrets.setdefault(bundle.key, Resource(SECRET, bundle.key, fields))
            certificates.append(Certificate(secret_name, bundle.key))
        return tuple(certificates), tuple(secrets.values())

    def _is_for_another_site(self, secret: str, bundle: Bundle) -> bool:
        """Says whether a new certificate that every client would refuse is about to join or replace those served.

        A first one is served whatever it names, as a placeholder often is. So is its renewal: an Ingress that is
        known to serve such a certificate has clients that do not check.
        """
        spec = self._ingress.spec
        for_named_hosts = all(each.hosts for each in spec.tls if each.secret_name == secret)
        hosts = set(routes.named_hosts(spec))
        if not for_named_hosts or names_any(bundle.names, hosts):
            return False
        stored = self._snapshot.where(SECRET, owner=self._owner.tag)
        keys = {mark.key for row in stored for mark in row["marks"]}
        served = filter(None, map(self._inputs.certificate_names, keys))
        is_new = bool(self._published and keys) and short(bundle.key) not in keys
        return is_new and all(names_any(names, hosts) for names in served)

    def _targets(self, backends: Iterable[ServiceBackend]) -> list[Destination]:
        namespace, named = self._ingress.metadata.namespace, set(self._ingress.spec.backends())
        targets = [Destination.of(each, self._inputs.service(namespace, each.name)) for each in backends]
        for target in targets:
            if target.problem and target.backend in named:
                self._given.notice(Reason.BACKEND_UNAVAILABLE, f"{target.problem}. Its routes answer 503.")
        return targets

    def _pool(self, target: Destination, members: Members | None) -> Pool:
        conf = self._conf
        timing = balancing.monitor_timing(self._given, conf) if conf.create_monitor or target.local else None
        return target.pool(
            balancing.on_every_node(members) if target.local else members, conf.lb_method, timing
        )
