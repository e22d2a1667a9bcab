"""A Service's ports as listeners, pools and monitors."""

from collections.abc import Mapping
from typing import Any

from moorage.clients.kube.objects import Service, ServicePort
from moorage.frontends.services.annotations import full
from moorage.frontends.services.members import ServiceMembers
from moorage.frontends.services.names import Names
from moorage.frontends.shared.controller import balancing
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.model.balancer import Aspect, Listener, Pool, Target
from moorage.model.kind import Kind
from moorage.model.kinds.octavia import LISTENER, POOL
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.plan.problems import Problems
from moorage.support.config.sections import LoadBalancer

MOST_PORTS = 1000
HTTP_MONITORS_ON_UDP = (2, 16)

_PROXY = {"true": "PROXY", "v1": "PROXY", "v2": "PROXYV2", "false": ""}
_METHODS = ("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
_PROBES = {"TCP": "TCP", "UDP": "UDP-CONNECT", "SCTP": "SCTP"}
_SWITCHES = {
    "proxy-protocol": Aspect.PROTOCOL,
    "x-forwarded-for": Aspect.PROTOCOL,
    "enable-health-monitor": Aspect.MONITOR,
}


def proxy_protocol(given: Annotations) -> str:
    return given.choice("proxy-protocol", _PROXY, "")


class Ports:
    """Builds the listener, pool and monitor of each of a Service's ports."""

    def __init__(
        self,
        service: Service,
        given: Annotations,
        conf: LoadBalancer,
        names: Names,
        api: tuple[int, int],
        problems: Problems,
        *,
        certificate: str,
        ranges: list[str] | None,
        tags: Mapping[Kind, tuple[str, ...]],
    ) -> None:
        """`api` is Octavia's version. `ranges` are those that the listeners are to enforce, if they can."""
        self._key = service.key
        self._spec = service.spec
        self._given = given
        self._conf = conf
        self._names = names
        self._api = api
        self._certificate = certificate
        self._ranges = ranges
        self._tags = tags
        self._ovn = conf.lb_provider == "ovn"
        self._proxy = proxy_protocol(given)
        self._forwarded = given.flag("x-forwarded-for", False)
        # With Local, a Node that has no Pod drops what it is sent, and only a monitor can tell.
        self._local = self._spec.external_traffic_policy == "Local"
        self._monitored = given.flag("enable-health-monitor", conf.create_monitor or self._local)
        # A slip in one of these would otherwise replace a serving listener or pool, or delete a monitor.
        self.unsure = {aspect for name, aspect in _SWITCHES.items() if name in given.unreadable}
        if self._proxy and self._forwarded:
            message = f"{full('proxy-protocol')} and {full('x-forwarded-for')} cannot be used together."
            problems.add(invalid(message).outcome, "its ports keep their protocols, and no other is opened")
            self.unsure |= {Aspect.PROTOCOL, Aspect.EXPOSURE}
        if self._ovn and (self._proxy or self._forwarded or certificate) and _has_tcp(service):
            problem = Blocked(
                Reason.UNSUPPORTED,
                "The provider ovn only forwards packets, so it has no TLS, HTTP headers or PROXY protocol.",
                "Remove the setting that asks for one, or use another provider.",
            )
            problems.obstacles.append(problem)  # one that runs may have been made by another provider
        self._settings = {
            **given.listener_setting("connection-limit", -1, least=-1),
            **({} if self._ovn else balancing.timeouts(given)),
        }

    @property
    def finds_dead_nodes(self) -> bool:
        """Whether the monitors keep traffic from a dead Node.

        OVN never probes a member whose port is down, and takes one that it has never probed for healthy.
        """
        return self._monitored and not self._ovn

    def _is_monitored(self, port: ServicePort) -> bool:
        return self._monitored and not (self._ovn and port.protocol == "SCTP")  # OVN has no such monitor

    def listener(self, index: int, port: ServicePort) -> Listener:
        fields: dict[str, Any] = {
            "name": self._names.child("listener", index),
            "tags": [self._names.balancer, *self._tags.get(LISTENER, ())],
            "protocol": port.protocol,
            "protocol_port": port.port,
            **self._settings,
        }
        if self._speaks_http(port):
            fields["protocol"] = "TERMINATED_HTTPS" if self._certificate else "HTTP"
            fields["insert_headers"] = {"X-Forwarded-For": "true"} if self._forwarded else {}
            if self._certificate:
                fields["default_tls_container_ref"] = self._certificate
        if self._ranges is not None:
            fields["allowed_cidrs"] = self._ranges
        return Listener(key=_key(port), fields=fields, pool=f"pool-{_key(port)}")

    def pool(self, index: int, port: ServicePort, source: ServiceMembers) -> Pool:
        protocol = "HTTP" if self._speaks_http(port) else port.protocol
        fields = {
            "name": self._names.child("pool", index),
            "protocol": self._proxy if self._proxy and port.protocol == "TCP" else protocol,
            "lb_algorithm": self._method(),
            "session_persistence": {"type": "SOURCE_IP"}
            if self._spec.session_affinity == "ClientIP"
            else None,
            **({"tags": list(self._tags[POOL])} if POOL in self._tags else {}),
        }
        pods = source.are_pods(port)
        probe_port = None if pods else self._probe_port(port)
        monitor = (
            self._monitor(index, port, http=bool(probe_port)) if pods or self._is_monitored(port) else None
        )
        return Pool(
            key=f"pool-{_key(port)}",
            fields=fields,
            members=source.of(port, probe_port),
            monitor=monitor,
            targets=(Target(self._key, port.port),),
        )

    def _probe_port(self, port: ServicePort) -> int | None:
        """Returns the port where kube-proxy says whether a Node has one of its Pods, if a monitor can ask there."""
        # Older releases accept an HTTP monitor on a UDP pool, and then never probe.
        possible = not self._ovn and (port.protocol == "TCP" or self._api >= HTTP_MONITORS_ON_UDP)
        return (
            (self._spec.health_check_node_port or None)
            if self._monitored and self._local and possible
            else None
        )

    def _speaks_http(self, port: ServicePort) -> bool:
        return port.protocol == "TCP" and bool(self._forwarded or self._certificate)

    def _method(self) -> str:
        method = self._given.text("lb-method").upper() or self._conf.lb_method
        if self._ovn and method == "ROUND_ROBIN":
            return "SOURCE_IP_PORT"  # its only way to spread connections, and it refuses the usual default
        if method not in _METHODS:
            message = f"{method[:80]!r} is none of Octavia's usual algorithms: {', '.join(_METHODS)}."
            self._given.notice(Reason.LOAD_BALANCER_LB_METHOD_UNKNOWN, message)
        return method

    def _monitor(self, index: int, port: ServicePort, *, http: bool) -> Fields:
        probe = {"type": "HTTP", "http_method": "GET", "url_path": "/healthz", "expected_codes": "200"}
        return {
            "name": self._names.child("monitor", index),
            **(probe if http else {"type": _PROBES[port.protocol]}),
            **balancing.monitor_timing(self._given, self._conf),
        }


def _has_tcp(service: Service) -> bool:
    return any(port.protocol == "TCP" for port in service.spec.ports)


def _key(port: ServicePort) -> str:
    return f"{port.protocol.lower()}-{port.port}"
