"""Service -> Stack."""

import ipaddress
import re

import msgspec
from msgspec.structs import replace

from moorage.config import CloudConfig
from moorage.controller.backends import Backends, Selector
from moorage.controller.owners import REPLACE_ON_ERROR
from moorage.kube.objects import Service
from moorage.model import marks
from moorage.model.balancer import FLOATING, Address, Balancer, BalancerClaim, Sharing, Vip
from moorage.model.kinds.barbican import CONTAINER, SECRET
from moorage.model.kinds.neutron import SECURITY_GROUP, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Notice
from moorage.model.refs import Fields
from moorage.model.refusal import CloudError, Meaning
from moorage.model.refusal import Service as Api
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Claim, GroupAttachment, Resource, Stack
from moorage.plan import compare, lookups, ownership
from moorage.services import annotations, names, ports
from moorage.services.annotations import ADDRESS, ID, INTERNAL, Annotations
from moorage.services.names import Names
from moorage.services.placement import Placement, invalid, ip_address
from moorage.services.ports import Ports

GROUP = "group"
FLAVORS = (2, 6)
ZONES = (2, 14)


def published(service: Service) -> tuple[str, ...]:
    """With a hostname in the status, only the annotation has the address."""
    found = [each.ip for each in service.status.load_balancer.ingress]
    found.append(service.metadata.annotations.get(ADDRESS, ""))
    return tuple(dict.fromkeys(address for address in found if _is_address(address)))


def _is_address(text: str) -> bool:
    try:
        return bool(ipaddress.ip_address(text))
    except ValueError:
        return False


def nothing(service: Service, owner: Owner, config: CloudConfig, cluster: str) -> Stack:
    """The Stack of a Service that wants nothing. It still says where its resources may be."""
    called, given, conf = (
        Names(service, cluster),
        Annotations(service.metadata.annotations),
        config.load_balancer,
    )
    # An address cannot be had back, so anything but a clear "false" keeps it.
    keep = given.text("keep-floatingip", "false").lower() not in ("false", "")
    return Stack(
        owner=owner,
        kinds=(LOAD_BALANCER, SECURITY_GROUP),
        claims=(Claim(SECURITY_GROUP, GROUP, name=called.group, name_is_proof=True),),
        attachments=(GroupAttachment(GROUP),),
        keep=frozenset({FLOATING} if keep else ()),
        balancer_claim=BalancerClaim(
            id=given.text(ID) or None,
            id_is_ours=given.has(ADDRESS),
            addresses=published(service),
            names=(called.balancer, called.legacy_balancer),
            tag=called.balancer,
            children=names.CHILDREN,
            floating_description=called.floating_description,
            sharing=Sharing(tag_prefix=names.PREFIX, limit=conf.max_shared_lb, closed=names.others(cluster)),
            cascade=conf.cascade_delete,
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
        self._given = Annotations(service.metadata.annotations)
        self._version = ports.ip_version(service)
        self._selector = _selector(self._given.text("node-selector", self._conf.node_selector))

    def stack(self, owner: Owner) -> Stack:
        service, given, conf = self._service, self._given, self._conf
        placement = Placement(given, self._config, self._snapshot)
        api = self._snapshot.features(Api.LOAD_BALANCER).version
        layout = Ports(service, given, conf, self._names, api)
        self._check_certificate(layout.certificate)
        if compare.restricts(layout.ranges) and not layout.enforces_ranges and not self._ranges_in_group():
            self._notice(
                "LoadBalancerSourceRangesIgnored", "This Octavia cannot restrict sources: all can connect."
            )
        if given.text("keep-floatingip", "false") not in ("true", "false"):
            self._notice(
                "AnnotationIgnored", "keep-floatingip is not true or false; if in doubt, the address is kept."
            )

        vip, floating = self._addresses(placement)
        subnet_id = placement.member_subnet(vip)
        backends = self._nodes.select(self._selector, self._version)
        if not backends:
            what = (
                "No Node can be a member, so the members stay"
                if backends is None
                else "node-selector fits no Node"
            )
            self._notice("UnAvailableLoadBalancer", f"{what}.")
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
        asked = service.spec, sorted(annotations.settings_of(service.metadata.annotations).items())
        revision = marks.digest(_canonical(asked), 10)
        return replace(stack, balancer=balancer, revision=revision, notices=tuple(given.notices))

    def _notice(self, reason: str, message: str) -> None:
        self._given.notices.append(Notice(reason, message))

    def _ranges_in_group(self) -> bool:
        # OVN keeps the client's address, so the Nodes can do the filtering.
        return self._conf.lb_provider == "ovn" and self._conf.manage_security_groups

    def _fields(self, api: tuple[int, int]) -> Fields:
        given, conf = self._given, self._conf
        ovn = conf.lb_provider == "ovn"
        flavor, zone = (
            given.text("flavor-id", conf.flavor_id),
            given.text("availability-zone", conf.availability_zone),
        )
        if flavor and (ovn or api < FLAVORS):
            flavor = ""
            self._notice("LoadBalancerFlavorIgnored", "This Octavia has no flavors, so flavor-id is ignored.")
        if zone and (ovn or api < ZONES):
            zone = ""
            self._notice("LoadBalancerAvailabilityZonesIgnored", "This Octavia has no availability zones.")
        return {
            "name": self._names.balancer,
            "description": self._names.description,
            "tags": [self._names.balancer],
            "provider": conf.lb_provider or None,
            "flavor_id": flavor or None,
            "availability_zone": zone or None,
        }

    def _addresses(self, placement: Placement) -> tuple[Vip, Address | None]:
        given, asked = self._given, self._service.spec.load_balancer_ip
        address = ip_address(asked, "spec.loadBalancerIP") if asked.strip() else None
        internal = given.flag(INTERNAL, self._conf.internal_lb)
        if self._conf.internal_lb and not internal:
            self._notice(
                "LoadBalancerForcedInternal", "cloud.conf sets internal-lb, which no annotation overrides."
            )
        elif self._version == 6 and not internal:
            self._notice(
                "LoadBalancerFloatingIPSkipped", "Floating IPs are IPv4, so an IPv6 Service has none."
            )
        if internal or self._conf.internal_lb or self._version == 6:
            return placement.vip(internal=True, address=address, guess=self._guess_subnet), None
        vip = placement.vip(internal=False, address=None, guess=self._guess_subnet)
        if INTERNAL in given.unreadable and published(self._service):
            return vip, Address(network_id=None)  # a slip must not put an internal Service on the internet
        return vip, placement.floating(address, self._names.floating_description)

    def _guess_subnet(self) -> str | None:
        for port in self._nodes.ports(self._snapshot, (), self._version, limit=3):
            for fixed in port["fixed_ips"]:
                if ipaddress.ip_address(fixed["ip_address"]).version == self._version:
                    return str(fixed["subnet_id"])
        if self._given.text(ID):
            return None  # it has its load balancer
        ownership.require_sight(self._snapshot)
        raise Halt(
            Blocked(
                "NotFound",
                "No subnet is configured, and no Node has a port that would show which to use.",
                "Set subnet-id in the [LoadBalancer] section of cloud.conf.",
            )
        )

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
        rules = tuple(
            {
                "direction": "ingress",
                "ethertype": "IPv6" if ":" in cidr else "IPv4",
                "protocol": protocol,
                "port_range_min": number,
                "port_range_max": number,
                "remote_ip_prefix": cidr,
            }
            for protocol, number, cidrs in openings
            if number
            for cidr in cidrs
        )
        fields = {"name": self._names.group, "description": self._names.group_description}
        held = self._nodes.ports(self._snapshot, self._selector, self._version)
        port_ids = tuple(port["id"] for port in held if port.get("port_security_enabled", True))
        return replace(
            stack,
            resources=(Resource(SECURITY_GROUP, GROUP, fields, rules=rules),),
            attachments=(GroupAttachment(GROUP, port_ids),) if has_nodes else (),
        )


def _selector(text: str) -> Selector:
    terms = (term.partition("=") for term in text.split(","))
    return tuple((key.strip(), value.strip()) for key, _, value in terms if key.strip())


def _canonical(value: object) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
