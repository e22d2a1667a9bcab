"""Builds the Stack of one Gateway."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from moorage.clients.kube.objects import split_key
from moorage.frontends.gateway import conditions
from moorage.frontends.gateway.cloud import addressing
from moorage.frontends.gateway.cloud.names import Names
from moorage.frontends.gateway.cloud.pools import Pools
from moorage.frontends.gateway.compiler import policies
from moorage.frontends.gateway.compiler.gateway import Compiled, CompiledRoute
from moorage.frontends.gateway.compiler.ports import Port
from moorage.frontends.gateway.objects import Gateway
from moorage.frontends.gateway.proxy.deployer import ProxyState
from moorage.frontends.gateway.settings import Settings
from moorage.frontends.shared.controller import balancing, families, subnets
from moorage.frontends.shared.controller.backend_pools import BackendMembers
from moorage.frontends.shared.controller.balancing import GROUP
from moorage.frontends.shared.controller.owner_loop import LEDGER, REPLACE_ON_ERROR
from moorage.frontends.shared.controller.placement import Placement
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.frontends.shared.controller.sources import MemberSources
from moorage.frontends.shared.controller.tls import stored
from moorage.frontends.shared.controller.tls.certificates import as_secret
from moorage.model import ledger, networking, owners
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import (
    FLOATING,
    Address,
    Aspect,
    Balancer,
    BalancerClaim,
    Certificate,
    Listener,
    Pool,
    Vip,
)
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.kind import Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.model.stack import GroupAttachment, Input, Resource, Stack
from moorage.plan.balancer import providers
from moorage.plan.problems import Problems
from moorage.support.config import CloudConfig

_AS_FOUND = "its address, ports and routes stay as they are"
_AS_ACCEPTED = "it serves as it was last accepted, and takes no new Route"
_CLOSED = frozenset({Aspect.EXPOSURE, Aspect.SOURCES})
_FROZEN = _CLOSED | {Aspect.LAYOUT}
_NO_SERVICE = Waiting(Reason.PROVISIONING, "Its proxy has no Service yet.", watched=True)


def empty_stack(gateway: Gateway, owner: Owner, settings: Settings, config: CloudConfig) -> Stack:
    """Returns the Stack of a Gateway that wants nothing."""
    given = settings.given()
    return Stack(
        owner=owner,
        kinds=owners.GATEWAY.kinds,
        attachments=(GroupAttachment(GROUP),),
        keep=frozenset({FLOATING} if balancing.keeps_address(given) else ()),
        balancer_claim=BalancerClaim(
            addresses=conditions.published(gateway),
            lends_to=balancing.borrower(given),
            cascade=config.load_balancer.cascade_delete,
        ),
    )


class Builder:
    """Builds one Gateway's Stack, and collects the problems that it meets on the way."""

    def __init__(
        self,
        compiled: Compiled,
        proxy: ProxyState,
        runtime: Runtime,
        sources: MemberSources,
        snapshot: Snapshot,
    ) -> None:
        self._compiled = compiled
        self._gateway: Gateway = compiled.inputs.gateway
        self._proxy = proxy
        self._runtime = runtime
        self._sources = sources
        self._snapshot = snapshot
        self._conf = runtime.config.load_balancer
        self._names = Names(self._gateway, runtime.options.cluster_name)
        self._given = compiled.settings.given()
        self._problems = Problems()
        self._placement = Placement(self._given, runtime.config, snapshot, self._problems)
        self._unsure = frozenset[Aspect]()
        self._secrets: dict[str, Resource] = {}

    def stack(self, current: Gateway, owner: Owner) -> Stack:
        """Returns what the Gateway wants. Whatever is wrong with it, its pools follow their backends."""
        compiled, given, conf, problems = self._compiled, self._given, self._conf, self._problems
        snapshot, config, published = self._snapshot, self._runtime.config, conditions.published(current)
        balancing.borrower(given)  # to report a slip in it
        if not compiled.accepted.holds:
            self._unsure, meanwhile = (_FROZEN, _AS_FOUND) if compiled.frozen else (_CLOSED, _AS_ACCEPTED)
            problems.add(
                Blocked(Reason.INVALID_SETTINGS, compiled.accepted.message, "Correct it."), meanwhile
            )
        self._check_certificates()

        api, balancers = snapshot.features(OCTAVIA).version, snapshot.where(LOAD_BALANCER, owner=owner.tag)
        place = subnets.choose(
            self._placement,
            given,
            problems,
            snapshot,
            self._sources.nodes,
            balancers=balancers,
            published=published,
        )
        vip, floating = self._addresses(place, balancers, published)
        sources = self._source_ranges(api, place.versions)
        members = BackendMembers(self._sources, snapshot, given, problems, place, config)
        pools = Pools(members, given, conf, problems, api=api, versions=place.versions)
        ports = [self._as_served(each) for each in compiled.ports]
        planned = () if compiled.frozen else ports  # without its last settings, any members would be a guess
        wanted_pools = {each.key: each for port in planned for each in self._pools(port, pools)}
        self._check_proxy()

        uses_nodes = compiled.frozen or any(
            each.members and not each.members.pods_of for each in wanted_pools.values()
        )
        balancer = Balancer(
            fields={
                "name": self._names.balancer,
                "description": self._names.description,
                **balancing.provider_fields(given, replace(conf, lb_provider=self._provider()), api),
            },
            vip=vip,
            floating=floating,
            listeners=tuple(self._listener(port, sources) for port in ports),
            pools=tuple(wanted_pools.values()),
            serial=conf.provider_requires_serial_api_calls,
            replace_on_error=given.flag(REPLACE_ON_ERROR, False),
            named_pools=True,
            unsure=self._unsure,
            fallback_members=members.nodes(place.member_version) if uses_nodes else None,
            obstacles=tuple(problems.obstacles),
        )
        stack = empty_stack(current, owner, compiled.settings, config)
        stack = replace(stack, resources=tuple(self._secrets.values()))
        recorded = ledger.decode(current.metadata.annotations.get(LEDGER), owner)
        if not (self._secrets or stored.secret_ids(snapshot, balancers, recorded)):
            stack = replace(stack, kinds=tuple(each for each in stack.kinds if each is not SECRET))
        if compiled.frozen and not conf.manage_security_groups:
            stack = replace(stack, spared=frozenset({GROUP}))
        elif conf.manage_security_groups or (config.moorage.open_pod_ports and members.pods.used):
            fields = {"name": self._names.balancer, "description": self._names.group_description}
            opened = None if Aspect.LAYOUT in self._unsure else pools.member_ports
            stack = members.with_group(stack, fields, opened, vip)
        return replace(
            stack,
            balancer=balancer,
            notices=tuple(dict.fromkeys((*given.notices, *members.pods.notices()))),
            problems=tuple(dict.fromkeys(problems.lasting)),
            inputs=tuple(map(_as_input, compiled.routes.values())),
        )

    def _provider(self) -> str:
        """Returns the provider to ask for. OVN's has no HTTP and no weights, and a Gateway may gain them any day."""
        if self._conf.lb_provider not in ("", providers.OVN):
            return self._conf.lb_provider
        offered = providers.offered_providers(self._snapshot)
        if providers.OVN not in offered:
            return ""
        others = [name for name in offered if name != providers.OVN]
        if not others:
            problem = Blocked(
                Reason.UNSUPPORTED, "This cloud has only the provider ovn.", "A Gateway needs amphora."
            )
            self._problems.obstacles.append(problem)
        return "amphora" if "amphora" in others else next(iter(others), "")

    def _addresses(
        self, place: subnets.Subnets, balancers: Sequence[Row], published: Sequence[str]
    ) -> tuple[Vip, Address | None]:
        problems, meanwhile = self._problems, "its address stays as it is"
        # What is in doubt neither takes an address away nor gives one.
        if self._unsure:
            return place.vip, Address(network_id=None)
        chosen = problems.part(lambda: addressing.asked_for(self._gateway, place.versions), meanwhile)
        asked = self._compiled.settings.is_internal() or self._conf.internal_lb
        public = not asked and 4 in place.versions
        vip = addressing.vip(place, chosen or {}, public=public)
        problems.part(lambda: addressing.check_vip(vip, balancers), meanwhile)
        if not public or chosen is None:
            return vip, Address(network_id=None) if public else None
        wanted = self._placement.floating(chosen.get(4), self._names.floating_description)
        namespace, is_taken = self._gateway.metadata.namespace, self._runtime.publishers.is_taken
        return vip, balancing.unless_others(wanted, namespace, published, is_taken)

    def _source_ranges(self, api: tuple[int, int], versions: Sequence[int]) -> Fields:
        """Returns the field that says who may connect, if that is known and this Octavia has it."""

        def enforceable() -> list[str]:
            ranges = self._compiled.settings.source_ranges(versions)
            if networking.restricts(ranges) and api < ALLOWED_CIDRS_SINCE:
                message = "This Octavia cannot restrict sources, so everybody could connect."
                raise Halt(Blocked(Reason.CANNOT_PROTECT, message, "Remove the source ranges."))
            return ranges

        if self._unsure:
            return {}
        ranges = self._problems.part(enforceable, _AS_FOUND)
        if ranges is None:
            self._unsure = _FROZEN
            return {}
        self._given.notices += families.shut_by(ranges, versions)
        return {"allowed_cidrs": ranges} if api >= ALLOWED_CIDRS_SINCE else {}

    def _check_certificates(self) -> None:
        listeners = self._compiled.listeners
        for each in (
            each for each in listeners if each.resolved.reason in ("InvalidCertificateRef", "RefNotPermitted")
        ):
            message = f"The listener {each.spec.name} lacks a certificate. {each.resolved.message}"
            problem = Blocked(
                Reason.NO_CERTIFICATE, message, "Create or correct the Secret or its ReferenceGrant."
            )
            self._problems.lasting.append(problem)
            if not any(other.is_sound for other in listeners):
                self._problems.obstacles.append(problem)

    def _check_proxy(self) -> None:
        problem = self._proxy.problem
        if problem:
            self._problems.lasting.append(problem)
        # The first create takes the whole tree in one cycle, so it waits for the node ports. It needs no Pod.
        if self._proxy.awaited and not self._problems.obstacles:
            self._problems.obstacles.append(problem or _NO_SERVICE)

    def _as_served(self, port: Port) -> Port:
        """Returns the port. While the proxy is stuck with an old configuration, Octavia enforces revoked grants."""
        if not (port.table and isinstance(self._proxy.problem, Blocked)):
            return port
        return replace(port, division=policies.divide(port.table, has_proxy=True, shuts_forbidden=True))

    def _pools(self, port: Port, pools: Pools) -> Iterator[Pool]:
        if not port.division:
            yield pools.of_backends(_stream_pool(port), port.shares, port.protocol)
            return
        if self._compiled.inputs.parameters.proxy:
            yield pools.of_proxy(policies.proxy_pool(port.number), self._proxy.service, port.number)
        elif any(each.pool == policies.NO_POOL for each in port.division.policies):
            yield pools.empty(policies.NO_POOL, "HTTP")
        yield from (pools.of_backends(key, shares, "HTTP") for key, shares in port.division.pools.items())

    def _listener(self, port: Port, sources: Fields) -> Listener:
        key = f"{'udp' if port.protocol == 'UDP' else 'tcp'}-{port.number}"
        fields = {
            "name": key,
            "protocol": "TERMINATED_HTTPS" if port.protocol == "HTTPS" else port.protocol,
            "protocol_port": port.number,
            **({} if self._compiled.frozen else balancing.timeouts(self._given)),
            **sources,
        }
        if not port.division:
            return Listener(key=key, fields=fields, pool=_stream_pool(port))
        return Listener(
            key=key,
            fields={**fields, "insert_headers": balancing.FORWARDED},
            pool=policies.proxy_pool(port.number) if self._compiled.inputs.parameters.proxy else None,
            policies=port.division.policies,
            certificates=self._certificates(port) if port.protocol == "HTTPS" else None,
            awaited=False,  # the challenge for its first certificate may stand behind a redirect
        )

    def _certificates(self, port: Port) -> tuple[Certificate, ...]:
        """Returns a port's certificates. That of a listener without a hostname is the default."""
        found = []
        for listener in sorted(port.listeners, key=lambda each: bool(each.spec.hostname)):
            for key, bundle in listener.secrets.items():
                name = self._names.secret(key)
                if bundle:
                    self._secrets.setdefault(bundle.key, as_secret(bundle, name))
                    found.append(Certificate(name, bundle.key, validity=bundle.validity(key)))
                else:
                    found.append(Certificate(name, None, self._names.secret(f"{split_key(key)[0]}/")))
        return tuple(dict.fromkeys(found))


def _stream_pool(port: Port) -> str:
    return f"pool-{port.protocol.lower()}-{port.number}"


def _as_input(found: CompiledRoute) -> Input:
    """Returns how a Route fares, for `moorage status`."""
    verdicts = [each for of_parent in found.verdicts.values() for each in of_parent]
    wrong = (each for each in verdicts if each.holds == (each.type == "PartiallyInvalid"))
    remedy = "Correct the Route, or what it refers to."
    problems = (Blocked(Reason.INVALID_SETTINGS, f"{each.reason}: {each.message}", remedy) for each in wrong)
    served = any(each.type == "Accepted" and each.holds for each in verdicts)
    return Input(found.route.title, served, tuple(dict.fromkeys(problems)))
