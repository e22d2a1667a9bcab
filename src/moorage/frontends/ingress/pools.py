"""The backends of a group as pools, of Nodes at a node port or of Pods."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from moorage.clients.kube.objects import Service, ServicePort, key_of
from moorage.frontends.ingress import classes, names
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.shared.controller import balancing, protocols
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.frontends.shared.controller.backend_pools import NO_MEMBERS, BackendMembers, MemberPorts
from moorage.frontends.shared.controller.pods import members as pod_members
from moorage.frontends.shared.controller.sources import MEMBERS
from moorage.frontends.shared.routing.table import NOWHERE, Destination
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import Members, Pool, Target
from moorage.model.kind import Row
from moorage.model.outcome import Notice, Problem
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.plan.problems import attempt

_DESCRIPTION = re.compile(r"Service (?:([^:/]+)/)?([^:]+):(?:([0-9]+)|(.+))")


def destination_of(pool: Row, named: Iterable[Destination]) -> Destination | None:
    """Returns what a pool was made for, or None if that cannot be told.

    Our description says it. The replaced controller's pools have only a hash, which has to be one of `named`'s.
    """
    candidates = [NOWHERE, *named]
    if described := _DESCRIPTION.fullmatch(pool.get("description") or ""):
        namespace, name, number, port_name = described.groups("")
        candidates.insert(0, Destination(name, port_name or int(number), namespace))
    return next((each for each in candidates if names.pool(each) == pool["name"]), None)


@dataclass
class Backend:
    """A destination's pool, and what the Ingresses that name it should know."""

    pool: Pool
    ports: Sequence[MemberPorts] | None = ()  # to open on the Nodes; None if they are not known
    problems: list[Problem] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class Backends:
    """Builds the pools of one group."""

    def __init__(
        self,
        group: Group,
        inputs: BuildInputs,
        snapshot: Snapshot,
        given: Annotations,
        members: BackendMembers,
    ) -> None:
        """`given` has the group's settings."""
        self._group = group
        self._inputs = inputs
        self._sources = inputs.members
        self._conf = inputs.config.load_balancer
        self._snapshot = snapshot
        self._given = given
        self._members = members

    def of(self, destination: Destination) -> Backend:
        """Returns a destination's pool. With nowhere to lead it is empty, or other routes would take its requests."""
        service = self._inputs.service(destination.namespace or self._group.namespace, destination.name)
        port = _port_of(service, destination) if service else None
        pods = bool(
            service
            and port
            and self._sources.wants_pods(service, port, classes.members_choice(self._group.its_class))
        )
        if not (service and port and (pods or port.node_port)):
            notice = Notice(
                Reason.BACKEND_UNAVAILABLE, f"{_why_not(destination, service, port)}. Its routes answer 503."
            )
            return Backend(
                self._pool(destination, NO_MEMBERS, {}, monitored=self._conf.create_monitor),
                notices=[notice],
            )

        version, local = self._members.version_for(service), service.spec.external_traffic_policy == "Local"
        api, subject = (
            self._snapshot.features(OCTAVIA).version,
            f"The Service {destination.name}:{destination.port}",
        )
        spoken = attempt(lambda: protocols.pool_fields(port.app_protocol, api, subject))
        found = attempt(lambda: self._members.of(service, port, version, pods=pods))
        members = None if isinstance(found, Problem) else found
        if members and isinstance(spoken, Problem):
            # A pool that is serving goes on as it is, since many such servers take HTTP/1.1 too.
            members = replace(
                members,
                backends=frozenset(),
                may_stay=members.backends | members.may_stay,
                subset=None,
                more=(),
            )
        fields = {} if isinstance(spoken, Problem) else spoken
        return Backend(
            self._pool(destination, members, fields, monitored=pods or local or self._conf.create_monitor),
            None
            if isinstance(found, Problem)
            else [MemberPorts(pod_members.ports_to_open(port, found), version, pods)],
            [each for each in (spoken, found) if isinstance(each, Problem)],
            [*pod_members.unreadable_choice(service), *(self._members.pods.notices() if pods else ())],
        )

    def _pool(
        self, destination: Destination, members: Members | None, spoken: Fields, *, monitored: bool
    ) -> Pool:
        fields = {
            "name": names.pool(destination),
            "description": f"Service {destination}" if destination.name else "Answers 503",
            "protocol": "HTTP",
            "lb_algorithm": self._conf.lb_method,
            **spoken,
        }
        monitor = None
        if monitored and destination.name:
            monitor = {
                "name": str(destination),
                "type": "TCP",
                **balancing.monitor_timing(self._given, self._conf),
            }
        service = key_of(destination.namespace or self._group.namespace, destination.name)
        targets = (Target(service, destination.port),) if destination.name else ()
        return Pool(key=destination.key, fields=fields, members=members, monitor=monitor, targets=targets)


def _port_of(service: Service, destination: Destination) -> ServicePort | None:
    return next(
        (
            each
            for each in service.spec.ports
            if each.protocol == "TCP" and destination.port in (each.name, each.port)
        ),
        None,
    )


def _why_not(destination: Destination, service: Service | None, port: ServicePort | None) -> str:
    if not destination.name:
        return "A backend that is no Service cannot be reached"
    if service is None:
        return f"The Service {destination.name} does not exist"
    if port is None:
        return f"The Service {destination.name} has no TCP port {destination.port}"
    return (
        f"The Service {destination.name}:{destination.port} has no node port; give it the type NodePort, "
        f"or {MEMBERS}: pods if an amphora can reach its Pods"
    )
