"""Builds the Stack of a Service."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.clients.kube.objects import Service, ServicePort
from moorage.frontends.services import annotations, names, ports, protection, provider, tags, tls
from moorage.frontends.services.addressing import Addressing
from moorage.frontends.services.annotations import ADDRESS, ID, published
from moorage.frontends.services.members import ServiceMembers
from moorage.frontends.services.names import Names
from moorage.frontends.services.ports import Ports
from moorage.frontends.shared.controller import balancing, families
from moorage.frontends.shared.controller.annotations import invalid
from moorage.frontends.shared.controller.backends import Choice, selector_of
from moorage.frontends.shared.controller.balancing import GROUP
from moorage.frontends.shared.controller.owner_loop import REPLACE_ON_ERROR
from moorage.frontends.shared.controller.pods import members as pod_members
from moorage.frontends.shared.controller.sources import MemberSources
from moorage.model import networking, owners
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import FLOATING, Aspect, Balancer, BalancerClaim, Pool, Sharing
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.kind import Row
from moorage.model.kinds.neutron import SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.outcome import Waiting
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Claim, GroupAttachment, Stack
from moorage.plan.problems import Problems
from moorage.support.config import CloudConfig


def empty_stack(service: Service, owner: Owner, config: CloudConfig, cluster: str) -> Stack:
    """Returns the Stack of a Service that wants nothing. It still says where its resources may be."""
    own_names, conf = Names(service, cluster), config.load_balancer
    given = annotations.read(service.metadata.annotations)
    return Stack(
        owner=owner,
        kinds=owners.SERVICE.kinds,
        claims=(Claim(SECURITY_GROUP, GROUP, name=own_names.group, name_is_proof=True),),
        attachments=(GroupAttachment(GROUP),),
        keep=frozenset({FLOATING} if balancing.keeps_address(given) else ()),
        balancer_claim=BalancerClaim(
            id=given.text(ID) or None,
            id_is_ours=given.has(ADDRESS),
            addresses=published(service),
            unserved_since=0 if service.status.load_balancer.ingress else service.metadata.created,
            names=(own_names.balancer, own_names.legacy_balancer),
            tag=own_names.balancer,
            children=names.CHILDREN,
            floating_description=own_names.floating_description,
            lends_to=balancing.borrower(given),
            sharing=Sharing(
                tag_prefix=names.PREFIX,
                limit=conf.max_shared_lb,
                foreign_names=names.foreign(cluster),
                peer_names=names.OF_ANY_SERVICE,
            ),
            cascade=conf.cascade_delete,
            additions_stay=True,
        ),
    )


class Builder:
    """Builds one Service's Stack, and collects the problems that it meets on the way."""

    def __init__(
        self, service: Service, config: CloudConfig, cluster: str, sources: MemberSources, snapshot: Snapshot
    ) -> None:
        self._service = service
        self._config = config
        self._conf = config.load_balancer
        self._cluster = cluster
        self._sources = sources
        self._snapshot = snapshot
        self._names = Names(service, cluster)
        self._given = annotations.read(service.metadata.annotations)
        self._problems = Problems()
        self._unsure: set[Aspect] = set()

    def stack(self, owner: Owner) -> Stack:
        """Returns what the Service wants. A setting that cannot be used holds back only what depends on it."""
        service, given, problems = self._service, self._given, self._problems
        configured = self._config.load_balancer.lb_provider
        in_use = provider.in_use(given, configured, owner, self._names.balancer, self._snapshot)
        conf = self._conf = replace(self._conf, lb_provider=in_use)
        addressing = Addressing(
            service,
            given,
            self._config,
            self._sources.nodes,
            self._snapshot,
            problems,
            self._names.floating_description,
        )
        api = self._snapshot.features(OCTAVIA).version
        vip, floating, versions = addressing.addresses(owner)
        if addressing.internal_unknown:
            self._unsure.add(Aspect.EXPOSURE)

        on_listeners = in_use != "ovn" and api >= ALLOWED_CIDRS_SINCE
        ranges, extra_tags = self._ranges(versions, on_listeners=on_listeners), tags.asked_for(given)
        per_port = Ports(
            service,
            given,
            conf,
            self._names,
            api,
            problems,
            certificate=self._certificate(owner),
            ranges=ranges if on_listeners else None,
            tags=extra_tags,
        )
        subnets = addressing.member_subnets(vip, versions)
        selector = selector_of(given.text("node-selector", conf.node_selector))
        choice = Choice(
            addressing.member_version, selector, per_port.finds_dead_nodes, addressing.member_range()
        )
        settings = self._config.moorage
        members = ServiceMembers(
            service,
            given,
            problems,
            self._sources,
            choice,
            subnets,
            most=settings.max_members,
            ovn=in_use == "ovn",
        )
        served = self._ports()
        members.check(served)
        self._check_other_annotations()
        numbered = list(enumerate(served))
        pools = tuple(per_port.pool(*each, members) for each in numbered)
        with_pods = list(map(members.are_pods, served))

        stack = empty_stack(service, owner, self._config, self._cluster)
        if conf.manage_security_groups or (settings.open_pod_ports and any(with_pods)):
            # A Pod is on no subnet, so an amphora reaches it through the gateway of its virtual IP.
            ids = [*subnets.values(), *((vip.subnet_id, vip.ipv6_subnet_id) if any(with_pods) else ())]
            cidrs = problems.part(lambda: addressing.ranges_of(ids), "its security group keeps its rules")
            stack = self._with_group(stack, ranges, cidrs, pools, members)
        balancer = Balancer(
            fields=self._fields(api, extra_tags.get(LOAD_BALANCER, ())),
            vip=vip,
            floating=floating,
            listeners=tuple(per_port.listener(*each) for each in numbered),
            pools=pools,
            serial=conf.provider_requires_serial_api_calls,
            replace_on_error=given.flag(REPLACE_ON_ERROR, False),
            unsure=frozenset(self._unsure | per_port.unsure),
            obstacles=tuple(problems.obstacles),
            fallback_members=None if served and all(with_pods) else members.nodes,
            extra_tags=extra_tags,
        )
        return replace(
            stack,
            balancer=balancer,
            revision=self._revision(),
            notices=tuple(dict.fromkeys((*given.notices, *members.notices()))),
            problems=tuple(dict.fromkeys(problems.lasting)),
        )

    def _check_other_annotations(self) -> None:
        """Reports mistakes in the annotations that shape no resource."""
        balancing.borrower(self._given)
        self._problems.part(lambda: annotations.hostname(self._given), "its status stays as it is")
        if self._given.text("keep-floatingip", "false") not in ("true", "false"):
            message = "keep-floatingip is not true or false; if in doubt, the address is kept."
            self._given.notice(Reason.ANNOTATION_IGNORED, message)

    def _revision(self) -> str:
        asked = sorted(annotations.settings_of(self._service.metadata.annotations).items())
        # Ledgers hold revisions, so a field that a release did not read must not enter them.
        spec = self._service.spec
        bare = tuple(replace(port, target_port=0, app_protocol="") for port in spec.ports)
        return balancing.revision(
            replace(spec, ports=bare, ip_family_policy="", selector={}, cluster_ip=""), asked
        )

    def _ports(self) -> Sequence[ServicePort]:
        """Returns the ports to serve: none if there are too many, and those that exist then stay."""
        asked = self._service.spec.ports
        if len(asked) <= ports.MOST_PORTS:
            return asked
        message = f"The Service has {len(asked)} ports, and the limit is {ports.MOST_PORTS}."
        self._problems.add(invalid(message).outcome, "its ports stay as they are")
        self._unsure |= {Aspect.LAYOUT, Aspect.EXPOSURE}
        return ()

    def _ranges(self, versions: Sequence[int], *, on_listeners: bool) -> list[str] | None:
        """Returns the source ranges, or None if they cannot be read or enforced."""
        enforced = on_listeners or self._ranges_in_group()
        ranges = self._problems.part(
            lambda: protection.source_ranges(self._service, self._given, versions, enforced=enforced),
            "those who can connect stay the same, and no port is opened",
        )
        if ranges is None:
            self._unsure |= {Aspect.SOURCES, Aspect.EXPOSURE}
        else:
            self._given.notices += families.shut_by(ranges, versions)
        # A successor from another provider would hide its clients' addresses from the group.
        provider_would_change = self._conf.lb_provider != self._config.load_balancer.lb_provider
        needs_group = self._ranges_in_group() and networking.restricts(ranges)
        if provider_would_change and needs_group and self._given.text(ID):
            gone = Waiting(Reason.RETRYING, "The load balancer that it names has just gone.", pause=1)
            self._problems.obstacles.append(gone)
        return ranges

    def _certificate(self, owner: Owner) -> str:
        """Returns the reference of the certificate with which TCP ports end TLS, or an empty string."""
        conf, config = self._conf, self._config
        ref = self._given.text("default-tls-container-ref", conf.default_tls_container_ref)
        if ref and conf.container_store != "barbican":
            return ref
        clusters = [self._cluster, *([config.ingress.cluster_name] if config.ingress else [])]
        namespace = self._service.metadata.namespace
        own = [f"{start}{cluster}_{namespace}_" for start in tls.STORED_BY_US for cluster in clusters]
        permitted = None if ref == conf.default_tls_container_ref else own

        def check() -> str:
            if ref:
                return tls.check(ref, self._snapshot, owner, self._names.balancer, permitted)
            protection.check_no_tls_is_meant(self._given)
            return ref

        meanwhile = "its ports keep their protocols and certificates, and no other is opened"
        if self._problems.part(check, meanwhile) is None:
            self._unsure |= {Aspect.CERTIFICATE, Aspect.PROTOCOL, Aspect.EXPOSURE}
        return ref

    def _ranges_in_group(self) -> bool:
        """Says whether the Nodes' security group can enforce source ranges. OVN keeps the client's address."""
        return self._conf.lb_provider == "ovn" and self._conf.manage_security_groups

    def _fields(self, api: tuple[int, int], extra_tags: Sequence[str]) -> Fields:
        return {
            "name": self._names.balancer,
            "description": self._names.description,
            "tags": [self._names.balancer, *extra_tags],
            **balancing.provider_fields(self._given, self._config.load_balancer, api),
        }

    def _with_group(
        self,
        stack: Stack,
        ranges: list[str] | None,
        member_cidrs: list[str] | None,
        pools: Sequence[Pool],
        members: ServiceMembers,
    ) -> Stack:
        """Adds the group that opens the members' ports."""
        spec, openings = self._service.spec, None
        sources = member_cidrs
        if self._ranges_in_group():
            sources = None if Aspect.EXPOSURE in self._unsure else ranges
        pods_unknown = any(
            members.are_pods(port) and not pool.members for port, pool in zip(spec.ports, pools, strict=False)
        )
        if member_cidrs and sources and Aspect.LAYOUT not in self._unsure and not pods_unknown:
            openings = [
                (port.protocol.lower(), number, sources)
                for port, pool in zip(spec.ports, pools, strict=True)
                for number in pod_members.ports_to_open(port, pool.members)
            ]
            openings.append(("tcp", spec.health_check_node_port, member_cidrs))
        fields = {"name": self._names.group, "description": self._names.group_description}
        member_ports = members.ports(self._snapshot)
        if member_ports and self._ranges_in_group() and networking.restricts(ranges):
            self._check_other_groups(stack.owner, member_ports)
        return balancing.with_group(stack, fields, openings, member_ports)

    def _check_other_groups(self, owner: Owner, member_ports: Sequence[Row]) -> None:
        """Opens nothing more while the Nodes admit everybody. Its own group still follows the source ranges."""
        others = (
            row
            for row in self._snapshot.where(SECURITY_GROUP)
            if row["name"] != self._names.group and not any(map(owner.made, row["marks"]))
        )
        if problem := protection.open_nodes(self._service, member_ports, others):
            self._problems.add(problem, "no port is opened")
            self._unsure.add(Aspect.EXPOSURE)
