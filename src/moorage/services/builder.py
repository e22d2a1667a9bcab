"""Service -> Stack."""

import re

from msgspec.structs import replace

from moorage.config import CloudConfig
from moorage.controller import balancing, exposed
from moorage.controller.annotations import invalid, ip_address
from moorage.controller.backends import Backends, selector_of
from moorage.controller.balancing import GROUP
from moorage.controller.owners import REPLACE_ON_ERROR
from moorage.controller.placement import Placement, no_subnet, nodes_subnet
from moorage.kube.objects import Service
from moorage.model.balancer import FLOATING, Address, Balancer, BalancerClaim, Sharing, Vip
from moorage.model.kinds.barbican import CONTAINER, SECRET
from moorage.model.kinds.neutron import PORT, SECURITY_GROUP, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.refs import Fields
from moorage.model.refusal import CloudError, Meaning
from moorage.model.refusal import Service as Api
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Claim, GroupAttachment, Stack
from moorage.plan import compare, lookups
from moorage.services import annotations, names, ports
from moorage.services.annotations import ADDRESS, ID, INTERNAL
from moorage.services.names import Names
from moorage.services.ports import Ports


def published(service: Service) -> tuple[str, ...]:
    """With a hostname in the status, only the annotation has the address."""
    return exposed.published(service.status.load_balancer, [service.metadata.annotations.get(ADDRESS, "")])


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
            sharing=Sharing(tag_prefix=names.PREFIX, limit=conf.max_shared_lb, closed=names.others(cluster)),
            cascade=conf.cascade_delete,
            additions_stay=True,
        ),
    )


def _check_hostname(name: str) -> None:
    """The API server would refuse the status, and so nothing would be published."""
    label = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
    is_name = len(name) <= 253 and re.fullmatch(rf"{label}(?:\.{label})*", name)
    if name and (not is_name or re.fullmatch(r"[0-9]+(?:\.[0-9]+){3}", name)):
        raise invalid(f"{annotations.full('hostname')}: {name[:80]!r} is not a DNS name in lower case.")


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
        self._selector = selector_of(self._given.text("node-selector", self._conf.node_selector))

    def stack(self, owner: Owner) -> Stack:
        service, given, conf = self._service, self._given, self._conf
        placement = Placement(given, self._config, self._snapshot)
        api = self._snapshot.features(Api.LOAD_BALANCER).version
        vip, floating, vip_version = self._addresses(placement)
        layout = Ports(service, given, conf, self._names, api, vip_version)
        self._check_certificate(layout.certificate)
        _check_hostname(given.text("hostname"))
        if compare.restricts(layout.ranges) and not layout.enforces_ranges and not self._ranges_in_group():
            self._given.notice(
                "LoadBalancerSourceRangesIgnored", "This Octavia cannot restrict sources: all can connect."
            )
        if given.text("keep-floatingip", "false") not in ("true", "false"):
            self._given.notice(
                "AnnotationIgnored", "keep-floatingip is not true or false; if in doubt, the address is kept."
            )

        subnet_id = self._member_subnet(placement, vip)
        backends = self._nodes.select(self._selector, self._version)
        if not backends:
            what = (
                "No Node can be a member, so the members stay"
                if backends is None
                else "node-selector fits no Node"
            )
            self._given.notice("UnAvailableLoadBalancer", f"{what}.")
        balancer = Balancer(
            fields=self._fields(api),
            vip=vip,
            floating=floating,
            listeners=tuple(layout.listener(*each) for each in enumerate(service.spec.ports)),
            pools=tuple(layout.pool(*each, backends, subnet_id) for each in enumerate(service.spec.ports)),
            serial=conf.provider_requires_serial_api_calls,
            replace_on_error=given.flag(REPLACE_ON_ERROR, False),
            unsure=layout.unsure,
        )
        stack = nothing(service, owner, self._config, self._cluster)
        if conf.manage_security_groups:
            stack = self._with_group(stack, layout, subnet_id, has_nodes=backends is not None)
        asked = sorted(annotations.settings_of(service.metadata.annotations).items())
        revision = balancing.revision(service.spec, asked)
        return replace(stack, balancer=balancer, revision=revision, notices=tuple(given.notices))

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
        given, asked = self._given, self._service.spec.load_balancer_ip
        address = ip_address(asked, "spec.loadBalancerIP") if asked.strip() else None
        internal = balancing.is_internal(
            given, self._conf, asked=given.flag(INTERNAL, self._conf.internal_lb)
        )
        vip = placement.vip(internal=internal, address=None, guess=self._guess_subnet)
        if self._version == 6 and isinstance(vip.network_id, str):  # left to choose, Octavia takes IPv4
            subnets = self._snapshot.where(SUBNET, network_id=vip.network_id)
            if fitting := sorted(each["id"] for each in subnets if each["ip_version"] == 6):
                vip = Vip(subnet_id=fitting[0], guessed=True)
        version = self._version_of(vip)
        if version == 6 and not internal:
            self._given.notice(
                "LoadBalancerFloatingIPSkipped", "Floating IPs are IPv4, so an IPv6 address has none."
            )
        if internal or version == 6:
            return replace(vip, address=address), None, version
        if INTERNAL in given.unreadable and published(self._service):
            # A slip must not put an internal Service on the internet.
            return vip, Address(network_id=None), version
        return vip, placement.floating(address, self._names.floating_description), version

    def _member_subnet(self, placement: Placement, vip: Vip) -> str | None:
        id = placement.member_subnet(vip)
        if not id:  # the user's port may be on a network from which no Node can be reached
            return nodes_subnet(self._snapshot, self._nodes, self._version) if vip.port_id else None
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

    def _check_certificate(self, ref: str) -> None:
        """Any change to a load balancer whose secret has been deleted can leave it stuck."""
        if not ref or self._conf.container_store != "barbican":
            return
        found = re.search(r"/(containers|secrets)/([^/\s]+)/?\Z", ref)
        if not found:
            raise invalid(
                f"default-tls-container-ref: {ref[:200]!r} does not end in /secrets/ID or /containers/ID."
            )
        kind = SECRET if found[1] == "secrets" else CONTAINER
        try:
            # One that we may not read could still be readable by Octavia.
            if self._snapshot.get(kind, found[2]) is Missing.GONE:
                raise lookups.not_found(self._snapshot, kind, f"{found[2]} (from default-tls-container-ref)")
        except CloudError as error:
            if error.meaning is not Meaning.UNAVAILABLE:  # Barbican's outage need not keep members stale
                raise

    def _with_group(self, stack: Stack, layout: Ports, subnet_id: str | None, *, has_nodes: bool) -> Stack:
        spec = self._service.spec
        subnet_id = subnet_id or self._guess_subnet()
        if not subnet_id:
            raise invalid("manage-security-groups needs member-subnet-id or subnet-id.")
        near = [lookups.require(self._snapshot, SUBNET, subnet_id, "member-subnet-id")["cidr"]]
        sources = layout.ranges if self._ranges_in_group() else near
        openings = [(port.protocol.lower(), port.node_port, sources) for port in spec.ports]
        openings.append(("tcp", spec.health_check_node_port, near))
        fields = {"name": self._names.group, "description": self._names.group_description}
        held = self._nodes.ports(self._snapshot, self._selector, self._version)
        return balancing.with_group(stack, fields, openings, held if has_nodes else None)
