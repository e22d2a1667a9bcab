"""A Gateway's pools: of a rule's backends, of a TCP or UDP listener's, and of its proxy."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.clients.kube.objects import Service
from moorage.frontends.gateway.cloud import names, weights
from moorage.frontends.gateway.compiler.inputs import Backend
from moorage.frontends.gateway.compiler.table import Share
from moorage.frontends.shared.controller import balancing, protocols
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.frontends.shared.controller.backend_pools import NO_MEMBERS, BackendMembers, MemberPorts
from moorage.frontends.shared.controller.pods import members as pod_members
from moorage.model.balancer import Members, Pool, Target
from moorage.model.outcome import Problem
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.plan.problems import Problems, attempt
from moorage.support.config.sections import LoadBalancer

_IN_TURN = "ROUND_ROBIN"
_ONLY_OVNS = "SOURCE_IP_PORT"  # cloud.conf names it for Services on that provider


class Pools:
    """Builds the pools of one Gateway, and collects the ports on which their members are reached."""

    def __init__(
        self,
        members: BackendMembers,
        given: Annotations,
        conf: LoadBalancer,
        problems: Problems,
        *,
        api: tuple[int, int],
        versions: Sequence[int],
    ) -> None:
        """`api` is Octavia's version, and `versions` are the families of the load balancer's addresses."""
        self._members = members
        self._given = given
        self._conf = conf
        self._problems = problems
        self._api = api
        self._versions = versions
        self.member_ports: list[MemberPorts] | None = []  # None if some are not known

    def of_backends(self, key: str, shares: Sequence[Share], protocol: str) -> Pool:
        """Returns the pool of the valid ones among these backends. `protocol` is HTTP, TCP or UDP."""
        valid = [(each.weight, each.backend) for each in shares if each.backend]
        if not valid:
            return self.empty(key, protocol)
        fields: Fields | Problem = {}
        if protocol == "HTTP":
            _, first = valid[0]
            fields = attempt(
                lambda: protocols.pool_fields(first.port.app_protocol, self._api, f"The Service {first}")
            )
        members = attempt(lambda: self._weighted(valid, protocol))
        self._problems.lasting += [each for each in (fields, members) if isinstance(each, Problem)]
        if isinstance(fields, Problem) or isinstance(members, Problem):
            fields, members, self.member_ports = {}, None, None
        backends = [each for _, each in valid]
        for each in backends:
            self._given.notices += pod_members.unreadable_choice(each.service)
        monitored = any(
            each.pods or each.service.spec.external_traffic_policy == "Local" for each in backends
        )
        description = f"Service {', '.join(dict.fromkeys(map(str, backends)))}"
        if (
            len(valid) > 1
        ):  # with any other, the shares would depend on the clients and on the backends' speed
            fields = {**fields, "lb_algorithm": _IN_TURN}
        targets = tuple(dict.fromkeys(Target(each.service.key, each.port.port) for each in backends))
        return replace(
            self._pool(key, protocol, description, members, fields, monitored=monitored), targets=targets
        )

    def of_proxy(self, key: str, service: Service | None, number: int) -> Pool:
        """Returns the pool of the proxy's table for a port. Until that has a node port, its members stay."""
        port = next((each for each in service.spec.ports if each.port == number), None) if service else None
        members = None
        if service and port and port.node_port:
            members = self._of(Backend(service, port, ()), self._members.version_for(service))
        else:
            self.member_ports = None
        pool = self._pool(key, "HTTP", f"The proxy, for port {number}", members, {}, monitored=False)
        return replace(pool, targets=(Target(service.key, number),) if service else ())

    def empty(self, key: str, protocol: str) -> Pool:
        return replace(self._pool(key, protocol, "No backend", NO_MEMBERS, {}, monitored=False), monitor=None)

    def _weighted(self, valid: Sequence[tuple[int, Backend]], protocol: str) -> Members | None:
        if protocol != "UDP":
            by_family = [[(weight, each, self._members.version_for(each.service)) for weight, each in valid]]
        else:  # it is only forwarded, so each address needs members of its own family
            by_family = [self._of_family(valid, version) for version in self._versions]
        parts: list[Members] = []
        for family in filter(None, by_family):
            shares = [
                (weight, found) for weight, each, version in family if (found := self._of(each, version))
            ]
            if len(shares) < len(family):
                return None  # no Node is eligible, which is no reason to empty a pool
            parts += weights.combined(shares).parts
        first, *more = (replace(each, more=()) for each in parts or [NO_MEMBERS])
        return replace(first, more=tuple(more))

    def _of_family(
        self, valid: Sequence[tuple[int, Backend]], version: int
    ) -> list[tuple[int, Backend, int]]:
        for _, each in valid:
            if version not in each.service.spec.ip_versions:
                message = f"The Service {each} has no IPv{version}, so it gets no UDP from that address."
                self._given.notice(Reason.FAMILY_NOT_SERVED, message)
        return [(weight, each, version) for weight, each in valid if version in each.service.spec.ip_versions]

    def _of(self, backend: Backend, version: int) -> Members | None:
        members = self._members.of(backend.service, backend.port, version, pods=backend.pods)
        if self.member_ports is not None:
            numbers = pod_members.ports_to_open(backend.port, members)
            self.member_ports.append(
                MemberPorts(numbers, version, backend.pods, backend.port.protocol.lower())
            )
        return members

    def _pool(
        self,
        key: str,
        protocol: str,
        description: str,
        members: Members | None,
        more: Fields,
        *,
        monitored: bool,
    ) -> Pool:
        name = names.distinct(key.removeprefix("pool-"))
        fields = {
            "name": name,
            "description": balancing.truncated(description),
            "protocol": protocol,
            "lb_algorithm": _IN_TURN if self._conf.lb_method == _ONLY_OVNS else self._conf.lb_method,
            **more,
        }
        monitor = None
        if monitored or self._conf.create_monitor:
            type = "UDP-CONNECT" if protocol == "UDP" else "TCP"
            monitor = {"name": name, "type": type, **balancing.monitor_timing(self._given, self._conf)}
        return Pool(key=key, fields=fields, members=members, monitor=monitor)
