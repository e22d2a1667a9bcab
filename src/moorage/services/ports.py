"""A Service's ports as listeners, pools and monitors."""

from typing import Any

from moorage.config.sections import LoadBalancer
from moorage.controller import balancing
from moorage.controller.annotations import Annotations, invalid
from moorage.kube.objects import Service, ServicePort
from moorage.model.balancer import Aspect, Listener, Members, Pool
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.members import Backend
from moorage.model.refs import Fields
from moorage.services.annotations import SOURCE_RANGES, full
from moorage.services.names import Names

HTTP_MONITORS_ON_UDP = (2, 16)

_PROXY = {"true": "PROXY", "v1": "PROXY", "v2": "PROXYV2", "false": ""}
_METHODS = ("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
_PROBES = {"TCP": "TCP", "UDP": "UDP-CONNECT", "SCTP": "SCTP"}
_SWITCHES = {
    "proxy-protocol": Aspect.PROTOCOL,
    "x-forwarded-for": Aspect.PROTOCOL,
    "enable-health-monitor": Aspect.MONITOR,
}


def ip_version(service: Service) -> int:
    return 6 if service.spec.ip_families[:1] == ("IPv6",) else 4


def proxy_protocol(given: Annotations) -> str:
    return given.choice("proxy-protocol", _PROXY, "")


def source_ranges(service: Service, given: Annotations, version: int) -> list[str]:
    if texts := service.spec.load_balancer_source_ranges:
        return balancing.source_ranges(texts, "spec.loadBalancerSourceRanges", version)
    return balancing.source_ranges(given.items(SOURCE_RANGES), SOURCE_RANGES, version)


class Ports:
    def __init__(
        self,
        service: Service,
        given: Annotations,
        conf: LoadBalancer,
        names: Names,
        api: tuple[int, int],
        vip_version: int,
    ) -> None:
        """`api` is Octavia's version."""
        self._spec = service.spec
        self._given = given
        self._conf = conf
        self._names = names
        self._api = api
        self._ovn = conf.lb_provider == "ovn"
        self._proxy = proxy_protocol(given)
        self._forwarded = given.flag("x-forwarded-for", False)
        self._monitored = given.flag("enable-health-monitor", conf.create_monitor)
        self.certificate = given.text("default-tls-container-ref", conf.default_tls_container_ref)
        self.ranges = source_ranges(service, given, vip_version)
        self.enforces_ranges = not self._ovn and api >= ALLOWED_CIDRS_SINCE
        # A slip in one of these would otherwise replace a serving listener or pool, or delete a monitor.
        self.unsure = frozenset(aspect for name, aspect in _SWITCHES.items() if name in given.unreadable)
        if self._proxy and self._forwarded:
            raise invalid(f"{full('proxy-protocol')} and {full('x-forwarded-for')} cannot be used together.")

    def listener(self, index: int, port: ServicePort) -> Listener:
        fields: dict[str, Any] = {
            "name": self._names.child("listener", index),
            "tags": [self._names.balancer],
            "protocol": port.protocol,
            "protocol_port": port.port,
            "connection_limit": self._given.number("connection-limit", -1),
        }
        if self._speaks_http(port):
            fields["protocol"] = "TERMINATED_HTTPS" if self.certificate else "HTTP"
            fields["insert_headers"] = {"X-Forwarded-For": "true"} if self._forwarded else {}
            if self.certificate:
                fields["default_tls_container_ref"] = self.certificate
        if not self._ovn:
            fields |= balancing.timeouts(self._given)
        if self.enforces_ranges:
            fields["allowed_cidrs"] = self.ranges
        return Listener(key=_key(port), fields=fields, pool=f"pool-{_key(port)}")

    def pool(
        self, index: int, port: ServicePort, backends: frozenset[Backend] | None, subnet_id: str | None
    ) -> Pool:
        protocol = "HTTP" if self._speaks_http(port) else port.protocol
        fields = {
            "name": self._names.child("pool", index),
            "protocol": self._proxy if self._proxy and port.protocol == "TCP" else protocol,
            "lb_algorithm": self._method(),
            "session_persistence": {"type": "SOURCE_IP"}
            if self._spec.session_affinity == "ClientIP"
            else None,
        }
        probe_port = self.probe_port(port)
        members = None
        if not port.node_port:
            self._given.notice("UnAvailableLoadBalancer", f"Port {port.port} has no nodePort, so no members.")
            members = Members(backends=frozenset(), port=port.port)
        elif backends is not None:
            members = Members(
                backends=backends, port=port.node_port, monitor_port=probe_port, subnet_id=subnet_id
            )
        monitor = self._monitor(index, port, http=bool(probe_port)) if self._monitored else None
        return Pool(key=f"pool-{_key(port)}", fields=fields, members=members, monitor=monitor)

    def probe_port(self, port: ServicePort) -> int | None:
        """Where kube-proxy says whether a Node has a Pod of this Service, if a monitor can ask there."""
        # Older releases accept an HTTP monitor on a UDP pool, and then never probe.
        possible = not self._ovn and (port.protocol == "TCP" or self._api >= HTTP_MONITORS_ON_UDP)
        local = self._spec.external_traffic_policy == "Local"
        return (self._spec.health_check_node_port or None) if self._monitored and local and possible else None

    def _speaks_http(self, port: ServicePort) -> bool:
        return port.protocol == "TCP" and bool(self._forwarded or self.certificate)

    def _method(self) -> str:
        method = self._given.text("lb-method") or self._conf.lb_method
        if method not in _METHODS:
            message = f"{method[:80]!r} is none of Octavia's usual algorithms: {', '.join(_METHODS)}."
            self._given.notice("LoadBalancerLbMethodUnknown", message)
        return method

    def _monitor(self, index: int, port: ServicePort, *, http: bool) -> Fields:
        probe = {"type": "HTTP", "http_method": "GET", "url_path": "/healthz", "expected_codes": "200"}
        return {
            "name": self._names.child("monitor", index),
            **(probe if http else {"type": _PROBES[port.protocol]}),
            **balancing.monitor_timing(self._given, self._conf),
        }


def _key(port: ServicePort) -> str:
    return f"{port.protocol.lower()}-{port.port}"
