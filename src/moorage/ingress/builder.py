"""Ingress -> Stack."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from moorage.config import CloudConfig
from moorage.controller import balancing, exposed
from moorage.controller.annotations import ip_address
from moorage.controller.backends import Backends, selector_of
from moorage.controller.balancing import GROUP
from moorage.controller.owners import REPLACE_ON_ERROR
from moorage.controller.placement import Placement, no_subnet, nodes_subnet
from moorage.ingress import annotations, listeners, names, routes
from moorage.ingress.annotations import BOOLEANS, PLAIN_HTTP
from moorage.ingress.certificates import Bundle
from moorage.ingress.listeners import Layout
from moorage.ingress.names import Names
from moorage.ingress.objects import Ingress, ServiceBackend
from moorage.ingress.pools import Target
from moorage.ingress.takeover import Inheritance
from moorage.kube.objects import Service
from moorage.model.balancer import FLOATING, Address, Balancer, BalancerClaim, Certificate, Pool
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.neutron import SECURITY_GROUP, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.members import Backend
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.refs import Fields
from moorage.model.refusal import Service as Api
from moorage.model.snapshot import Snapshot
from moorage.model.stack import GroupAttachment, Resource, Stack
from moorage.plan import compare, lookups


class Surroundings(Struct, frozen=True):
    """All that an Ingress's Stack depends on, besides the Ingress and the cloud."""

    config: CloudConfig  # its [LoadBalancer] section holds the settings for Ingresses
    cluster: str
    nodes: Backends
    service: Callable[[str, str], Service | None]
    bundle: Callable[[str, str], Bundle | str | None]


class Builder:
    def __init__(self, ingress: Ingress, owner: Owner, around: Surroundings, snapshot: Snapshot) -> None:
        self._ingress = ingress
        self._owner = owner
        self._around = around
        self._snapshot = snapshot
        self._conf = around.config.load_balancer
        self._names = Names(ingress, around.cluster)
        self._given = annotations.read(ingress.metadata.annotations)
        self._published = exposed.published(ingress.status.load_balancer)
        self._inheritance = Inheritance(ingress, owner, self._names, snapshot)

    def nothing(self) -> Stack:
        """The Stack of an Ingress that wants nothing."""
        return self._whereabouts(group=True, floating=True, secrets=True)

    def _whereabouts(self, *, group: bool, floating: bool, secrets: bool) -> Stack:
        """Says where its resources may be, and which of the replaced controller's it takes for its own."""
        given, inheritance = self._given, self._inheritance
        claims = inheritance.secrets()
        # That controller writes its description over that of an address which the user has brought.
        floating &= not given.text("floatingip")
        return Stack(
            owner=self._owner,
            # An outage of Barbican need not hold up an Ingress that has nothing there.
            kinds=(
                LOAD_BALANCER,
                SECURITY_GROUP,
                *([SECRET] if secrets or claims or inheritance.recorded else []),
            ),
            claims=(*claims, *([inheritance.group()] if group else [])),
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
        spec, given, conf, snapshot = self._ingress.spec, self._given, self._conf, self._snapshot
        if conf.lb_provider == "ovn":
            raise Halt(
                Blocked(
                    "Unsupported",
                    "The provider ovn cannot route HTTP.",
                    "Name another as octavia.provider in the file of --config, which applies to Ingresses alone.",
                )
            )
        api = snapshot.features(Api.LOAD_BALANCER).version
        placement = Placement(given, self._around.config, snapshot)
        vip = placement.vip(internal=True, address=None, guess=self._guess_subnet)
        subnet_id = placement.member_subnet(vip) or self._guess_subnet()
        subnet = lookups.require(snapshot, SUBNET, subnet_id)
        front = lookups.require(snapshot, SUBNET, vip.subnet_id) if isinstance(vip.subnet_id, str) else subnet
        floating = self._floating(placement) if front["ip_version"] == 4 else None

        table, hidden = routes.of(spec)
        for route in hidden:
            given.notice("RouteHidden", f"{route} is listed twice; the first wins over {route.backend}.")
        certificates, secrets = self._certificates()
        layout = Layout(spec, table, self._names, self._listener_settings(api, front["ip_version"]))
        mode = given.choice(PLAIN_HTTP, {mode: mode for mode in listeners.MODES}, "redirect")
        opened = layout.listeners(certificates, mode)

        selector = selector_of(conf.node_selector)
        nodes = self._around.nodes.select(selector, subnet["ip_version"])
        if not nodes:
            what = "No Node is fit, so the members stay" if nodes is None else "node-selector fits no Node"
            given.notice("UnAvailableLoadBalancer", f"{what}.")
        targets = self._targets(layout.backends)
        balancer = Balancer(
            fields={
                "name": self._names.balancer,
                "description": self._names.description,
                **balancing.appliance(given, conf, api),
            },
            vip=vip,
            floating=floating,
            listeners=opened,
            pools=tuple(self._pool(each, nodes, subnet_id) for each in targets),
            serial=conf.provider_requires_serial_api_calls,
            replace_on_error=given.flag(REPLACE_ON_ERROR, False),
            named_pools=True,
        )

        stack = self._whereabouts(
            group=conf.manage_security_groups, floating=bool(floating), secrets=bool(spec.tls)
        )
        stack = replace(stack, resources=secrets)
        if conf.manage_security_groups:
            fields = {"name": self._names.balancer, "description": self._names.group_description}
            openings = [("tcp", each.node_port, [subnet["cidr"]]) for each in targets]
            ports = self._around.nodes.ports(snapshot, selector, subnet["ip_version"])
            stack = balancing.with_group(stack, fields, openings, None if nodes is None else ports)
        return replace(
            stack,
            balancer=balancer,
            revision=balancing.revision(spec, annotations.settings_of(self._ingress.metadata.annotations)),
            notices=(*given.notices, *self._inheritance.differences(table, balancer)),
        )

    def _guess_subnet(self) -> str:
        if subnet_id := nodes_subnet(self._snapshot, self._around.nodes, 4):
            return subnet_id
        raise no_subnet(self._snapshot)

    def _floating(self, placement: Placement) -> Address | None:
        given, config = self._given, self._around.config
        internal = given.choice("internal", BOOLEANS, True)
        if "internal" in given.unreadable and self._published:
            return Address(network_id=None)  # a slip neither takes an address away nor gives it one
        asked = given.text("floatingip")
        if balancing.is_internal(given, self._conf, asked=internal):
            if asked:
                given.notice(
                    "AnnotationIgnored", f"{given.full('floatingip')} needs {given.full('internal')}: false."
                )
            return None
        address = ip_address(asked, given.full("floatingip")) if asked else None
        if config.ingress and not self._conf.floating_network_id:
            given.notice(
                "LoadBalancerFloatingIPSkipped",
                "octavia.floating-network-id is not set, so none is allocated.",
            )
            return Address(network_id=None, address=address)
        return placement.floating(address, self._names.floating_description)

    def _listener_settings(self, api: tuple[int, int], version: int) -> Fields:
        source = "whitelist-source-range"
        ranges = balancing.source_ranges(self._given.items(source), self._given.full(source), version)
        if api >= ALLOWED_CIDRS_SINCE:
            return {**balancing.timeouts(self._given), "allowed_cidrs": ranges}
        if compare.restricts(ranges):
            message = "This Octavia cannot restrict sources, and everybody could connect."
            raise Halt(Blocked("Unsupported", message, f"Remove {self._given.full(source)}."))
        return balancing.timeouts(self._given)

    def _certificates(self) -> tuple[tuple[Certificate, ...], tuple[Resource, ...]]:
        certificates, secrets = [], dict[str, Resource]()
        for name in self._ingress.spec.secret_names():
            bundle, called = (
                self._around.bundle(self._ingress.metadata.namespace, name),
                self._names.secret(name),
            )
            if bundle is None:
                raise Halt(Waiting("Provisioning", f"The Secret {name} has yet to be read.", pause=0))
            if isinstance(bundle, str):
                self._given.notice(
                    "CertificateRefused",
                    f"The Secret {name} {bundle}. A certificate that is being served stays.",
                )
                certificates.append(Certificate(called, None))
                continue
            fields = {
                "name": called,
                "secret_type": "opaque",
                "payload": bundle.payload,
                "payload_content_type": "application/octet-stream",
                "payload_content_encoding": "base64",
            }
            secrets.setdefault(bundle.key, Resource(SECRET, bundle.key, fields))
            certificates.append(Certificate(called, bundle.key))
        return tuple(certificates), tuple(secrets.values())

    def _targets(self, backends: Iterable[ServiceBackend]) -> list[Target]:
        namespace, named = self._ingress.metadata.namespace, self._ingress.spec.backends()
        targets = [Target.of(each, self._around.service(namespace, each.name)) for each in backends]
        for target in targets:
            if target.problem and target.backend in named:
                self._given.notice("BackendUnavailable", f"{target.problem}. Its routes answer 503.")
        return targets

    def _pool(self, target: Target, nodes: frozenset[Backend] | None, subnet_id: str) -> Pool:
        conf = self._conf
        timing = balancing.monitor_timing(self._given, conf) if conf.create_monitor or target.local else None
        return target.pool(nodes, subnet_id, conf.lb_method, timing)
