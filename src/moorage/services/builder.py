"""Service -> Stack."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.config import CloudConfig
from moorage.controller import balancing, exposed
from moorage.controller.annotations import invalid, ip_address
from moorage.controller.backends import Backends, Choice, selector_of
from moorage.controller.balancing import GROUP
from moorage.controller.owners import REPLACE_ON_ERROR
from moorage.controller.placement import NODES_OWN_SUBNET, Placement, no_subnet, nodes_subnet
from moorage.kube.objects import Service, ServicePort
from moorage.model.balancer import FLOATING, Address, Aspect, Balancer, BalancerClaim, Members, Sharing, Vip
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.kinds.neutron import PORT, SECURITY_GROUP, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.refs import Fields
from moorage.model.refusal import Service as Api
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Claim, GroupAttachment, Stack
from moorage.plan import lookups
from moorage.plan.problems import Problems
from moorage.services import annotations, names, ports, protection, tls
from moorage.services.annotations import ADDRESS, ID, INTERNAL, published
from moorage.services.names import Names
from moorage.services.ports import Ports


def nothing(service: Service, owner: Owner, config: CloudConfig, cluster: str) -> Stack:
    """The Stack of a Service that wants nothing. It still says where its resources may be."""
    called, given, conf = (
        Names(service, cluster),
        annotations.read(service.metadata.annotations),
        config.load_balancer,
    )
    created = service.metadata.creation_timestamp
    return Stack(
        owner=owner,
        kinds=(LOAD_BALANCER, SECURITY_GROUP),
        claims=(Claim(SECURITY_GROUP, GROUP, name=called.group, name_is_proof=True),),
        attachments=(GroupAttachment(GROUP),),
        keep=frozenset({FLOATING} if balancing.keeps_address(given) else ()),
        balancer_claim=BalancerClaim(
            id=given.text(ID) or None,
            id_is_ours=given.has(ADDRESS),
            addresses=published(service),
            unserved_since=0 if service.status.load_balancer.ingress or not created else created.timestamp(),
            names=(called.balancer, called.legacy_balancer),
            tag=called.balancer,
            children=names.CHILDREN,
            floating_description=called.floating_description,
            sharing=Sharing(
                tag_prefix=names.PREFIX,
                limit=conf.max_shared_lb,
                closed=names.others(cluster),
                made=names.MADE,
            ),
            cascade=conf.cascade_delete,
            additions_stay=True,
        ),
    )


class Builder:
    def __init__(
        self, service: Service, config: CloudConfig, cluster: str, nodes: Backends, snapshot: Snapshot
    ) -> None:
        self._service = service
        self._config = config
        self._conf = config.load_balancer
        self._cluster = cluster
        self._nodes = nodes
        self._snapshot = snapshot
        self._names = Names(service, cluster)
        self._given = annotations.read(service.metadata.annotations)
        self._version = ports.ip_version(service)
        self._problems = Problems()
        self._unsure: set[Aspect] = set()

    def stack(self, owner: Owner) -> Stack:
        service, given, conf, problems = self._service, self._given, self._conf, self._problems
        placement = Placement(given, self._config, self._snapshot, problems)
        api = self._snapshot.features(Api.LOAD_BALANCER).version
        vip, floating, vip_version = self._addresses(placement)
        on_listeners = conf.lb_provider != "ovn" and api >= ALLOWED_CIDRS_SINCE
        ranges = self._ranges(vip_version, enforced=on_listeners or self._ranges_in_group())
        layout = Ports(
            service,
            given,
            conf,
            self._names,
            api,
            problems,
            certificate=self._certificate(owner),
            ranges=ranges if on_listeners else None,
        )
        wanted = list(enumerate(self._ports()))
        problems.part(lambda: annotations.hostname(given), "its status stays as it is")
        if given.text("keep-floatingip", "false") not in ("true", "false"):
            self._given.notice(
                "AnnotationIgnored", "keep-floatingip is not true or false; if in doubt, the address is kept."
            )

        subnet_id = self._member_subnet(placement, vip)
        selector = selector_of(given.text("node-selector", conf.node_selector))
        choice = Choice(self._version, selector, within=placement.member_range())
        backends = {
            watched: self._nodes.select(replace(choice, monitored=watched))
            for watched in {True, *(layout.is_monitored(port) for port in service.spec.ports)}
        }
        balancing.report_members(given, problems, backends[True])
        nodes = backends.get(False, backends[True])
        stack = nothing(service, owner, self._config, self._cluster)
        if conf.manage_security_groups:
            stack = self._with_group(stack, ranges, subnet_id, choice if nodes is not None else None)
        balancer = Balancer(
            fields=self._fields(api),
            vip=vip,
            floating=floating,
            listeners=tuple(layout.listener(*each) for each in wanted),
            pools=tuple(
                layout.pool(i, port, backends[layout.is_monitored(port)], subnet_id) for i, port in wanted
            ),
            serial=conf.provider_requires_serial_api_calls,
            replace_on_error=given.flag(REPLACE_ON_ERROR, False),
            unsure=frozenset(self._unsure | layout.unsure),
            obstacles=tuple(problems.obstacles),
            nodes=None if nodes is None else Members(backends=nodes, port=0, subnet_id=subnet_id),
        )
        asked = sorted(annotations.settings_of(service.metadata.annotations).items())
        # Ledgers hold revisions, so a field that shapes nothing must not enter them.
        revision = balancing.revision(replace(service.spec, ip_family_policy=""), asked)
        notices = tuple(dict.fromkeys(given.notices))
        return replace(
            stack, balancer=balancer, revision=revision, notices=notices, problems=tuple(problems.lasting)
        )

    def _ports(self) -> Sequence[ServicePort]:
        asked = self._service.spec.ports
        if len(asked) <= ports.MOST_PORTS:
            ports.check(self._service, self._problems)
            return asked
        message = f"The Service has {len(asked)} ports, and the limit is {ports.MOST_PORTS}."
        self._problems.add(invalid(message).outcome, "its ports stay as they are")
        self._unsure |= {Aspect.LAYOUT, Aspect.EXPOSURE}
        return ()

    def _ranges(self, version: int, *, enforced: bool) -> list[str] | None:
        ranges = self._problems.part(
            lambda: protection.source_ranges(self._service, self._given, version, enforced=enforced),
            "those who can connect stay the same, and no port is opened",
        )
        if ranges is None:
            self._unsure |= {Aspect.SOURCES, Aspect.EXPOSURE}
        return ranges

    def _certificate(self, owner: Owner) -> str:
        conf, config = self._conf, self._config
        ref = self._given.text("default-tls-container-ref", conf.default_tls_container_ref)
        if not ref or conf.container_store != "barbican":
            return ref
        clusters = [self._cluster, *([config.ingress.cluster_name] if config.ingress else [])]
        own = [f"kube_ingress_{cluster}_{self._service.metadata.namespace}_" for cluster in clusters]
        permitted = None if ref == conf.default_tls_container_ref else own
        if not self._problems.part(
            lambda: tls.check(ref, self._snapshot, owner, self._names.balancer, permitted),
            "its ports keep their protocols and certificates, and no other is opened",
        ):
            self._unsure |= {Aspect.CERTIFICATE, Aspect.PROTOCOL, Aspect.EXPOSURE}
        return ref

    def _ranges_in_group(self) -> bool:
        # OVN keeps the client's address, so the Nodes can do the filtering.
        return self._conf.lb_provider == "ovn" and self._conf.manage_security_groups

    def _fields(self, api: tuple[int, int]) -> Fields:
        return {
            "name": self._names.balancer,
            "description": self._names.description,
            "tags": [self._names.balancer],
            **balancing.appliance(self._given, self._conf, api),
        }

    def _addresses(self, placement: Placement) -> tuple[Vip, Address | None, int]:
        """The last is the virtual IP's family."""
        service, problems, text = self._service, self._problems, self._service.spec.load_balancer_ip
        meanwhile = "its address stays as it is"
        address = (
            problems.part(lambda: ip_address(text, "spec.loadBalancerIP"), meanwhile)
            if text.strip()
            else None
        )
        internal = self._is_internal()
        vip, version = problems.for_creation(lambda: self._vip(placement, internal=bool(internal))) or (
            Vip(guessed=True),
            self._version_of(Vip()),
        )
        if version == 6 and not internal:
            self._given.notice(
                "LoadBalancerFloatingIPSkipped", "Floating IPs are IPv4, so an IPv6 address has none."
            )
        if internal or version == 6:
            return replace(vip, address=address), None, version
        if internal is None or (text.strip() and not address):
            return vip, Address(network_id=None), version
        floating = placement.floating(address, self._names.floating_description)
        if address and address not in exposed.published(service.status.load_balancer):
            floating = replace(floating, reserved=balancing.reserved_for_others(service.metadata.namespace))
        return vip, floating, version

    def _is_internal(self) -> bool | None:
        """None if that is in doubt."""
        given, conf = self._given, self._conf
        if conf.internal_lb:
            return balancing.is_internal(given, conf, asked=given.text(INTERNAL).lower() != "false")
        internal = self._problems.part(
            lambda: protection.is_internal(self._service, self._snapshot),
            "its address stays as it is, and no port is opened",
        )
        if internal is None:
            self._unsure.add(Aspect.EXPOSURE)
        return internal

    def _vip(self, placement: Placement, *, internal: bool) -> tuple[Vip, int]:
        vip = placement.vip(internal=internal, address=None, guess=self._guess_subnet)
        if self._version == 6 and isinstance(vip.network_id, str):  # left to choose, Octavia takes IPv4
            subnets = self._snapshot.where(SUBNET, network_id=vip.network_id)
            if fitting := sorted(each["id"] for each in subnets if each["ip_version"] == 6):
                vip = Vip(subnet_id=fitting[0], guessed=True)
        return vip, self._version_of(vip)

    def _member_subnet(self, placement: Placement, vip: Vip) -> str | None:
        id = self._problems.part(lambda: placement.member_subnet(vip) or "", NODES_OWN_SUBNET)
        if not id:  # from the user's port, or with a setting that is wrong, the Nodes may be out of reach
            unknown = id is None or vip.port_id or (vip.guessed and self._problems.obstacles)
            return nodes_subnet(self._snapshot, self._nodes, self._version) if unknown else None
        guessed = vip.guessed and id == vip.subnet_id
        if not guessed and lookups.require(self._snapshot, SUBNET, id)["ip_version"] != self._version:
            self._given.notice(
                "UnAvailableLoadBalancer",
                f"The members are IPv{self._version}, and their subnet {id} is not. Set member-subnet-id.",
            )
        return id

    def _version_of(self, vip: Vip) -> int:
        """It can differ from the members'. Settings may have changed since, so what is in use counts first."""
        held = published(self._service)
        if not held and vip.port_id:
            port = lookups.require(self._snapshot, PORT, vip.port_id)
            held = tuple(each["ip_address"] for each in port["fixed_ips"])
        elif not held and isinstance(vip.subnet_id, str) and not (vip.guessed or self._given.text(ID)):
            held = (lookups.require(self._snapshot, SUBNET, vip.subnet_id)["cidr"],)
        versions = {6 if ":" in each else 4 for each in held}
        return versions.pop() if len(versions) == 1 else self._version

    def _guess_subnet(self) -> str | None:
        subnet_id = nodes_subnet(self._snapshot, self._nodes, self._version)
        if subnet_id or self._given.text(ID):  # with an id, it has its load balancer
            return subnet_id
        raise no_subnet(self._snapshot)

    def _with_group(
        self, stack: Stack, ranges: list[str] | None, subnet_id: str | None, choice: Choice | None
    ) -> Stack:
        """Without `choice`, the group stays on the ports that have it."""
        spec, openings = self._service.spec, None
        near = self._problems.part(lambda: self._range_of(subnet_id), "its security group keeps its rules")
        sources = near
        if self._ranges_in_group():
            sources = None if Aspect.EXPOSURE in self._unsure else ranges
        if near and sources and Aspect.LAYOUT not in self._unsure:
            openings = [(port.protocol.lower(), port.node_port, sources) for port in spec.ports]
            openings.append(("tcp", spec.health_check_node_port, near))
        fields = {"name": self._names.group, "description": self._names.group_description}
        held = self._nodes.ports(self._snapshot, choice) if choice else None
        return balancing.with_group(stack, fields, openings, held)

    def _range_of(self, subnet_id: str | None) -> list[str]:
        subnet_id = subnet_id or self._guess_subnet()
        if not subnet_id:
            raise invalid("manage-security-groups needs member-subnet-id or subnet-id.")
        return [lookups.require(self._snapshot, SUBNET, subnet_id, "member-subnet-id")["cidr"]]
