"""The backends of an Ingress as pools of node ports."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.objects import Service
from moorage.frontends.ingress import names
from moorage.frontends.ingress.objects import BackendPort, ServiceBackend
from moorage.model.balancer import Members, Pool
from moorage.model.kind import Row
from moorage.model.refs import Fields

NO_BACKEND = ServiceBackend()  # a pool without members, which answers 503

_DESCRIPTION = re.compile(r"Service ([^:]+):(?:([0-9]+)|(.+))")


def key(backend: ServiceBackend) -> str:
    return f"pool-{backend}" if backend.name else "pool-none"


def backends_of(rows: Iterable[Row], named: Iterable[ServiceBackend]) -> list[ServiceBackend | None]:
    """Returns the backend that each pool was made for, or None for one that cannot be told.

    Our description says it. The replaced controller's pools have only a hash, which has to be one of `named`'s.
    """
    by_hash = {names.pool(each): each for each in (NO_BACKEND, *named)}
    found = []
    for row in rows:
        if described := _DESCRIPTION.fullmatch(row.get("description") or ""):
            name, number, port_name = described.groups("")
            backend = ServiceBackend(name, BackendPort(port_name, int(number or 0)))
            by_hash[names.pool(backend)] = backend
        found.append(by_hash.get(row["name"]))
    return found


class Destination(Struct, frozen=True):
    """Where a backend leads."""

    backend: ServiceBackend
    node_port: int = 0
    local: bool = False  # a Node that has no Pod of the Service drops what it is sent
    problem: str = ""  # why there is no node port

    @classmethod
    def of(cls, backend: ServiceBackend, service: Service | None) -> "Destination":
        if not backend.name:
            return cls(backend, problem="A backend that is no Service cannot be reached")
        if service is None:
            return cls(backend, problem=f"The Service {backend.name} does not exist")
        asked = backend.port.name or backend.port.number
        ports = [
            each for each in service.spec.ports if each.protocol == "TCP" and asked in (each.name, each.port)
        ]
        if not ports:
            return cls(backend, problem=f"The Service {backend.name} has no TCP port {asked}")
        if not ports[0].node_port:
            return cls(backend, problem=f"The Service {backend} has no node port; give it the type NodePort")
        return cls(backend, ports[0].node_port, service.spec.external_traffic_policy == "Local")

    def pool(self, nodes: Members | None, method: str, timing: Fields | None) -> Pool:
        """Returns its pool. Without a node port that is empty, and stays: other routes would take its requests."""
        backend, members = self.backend, None
        if not self.node_port:
            members = Members(backends=frozenset(), port=1)
        elif nodes is not None:
            members = replace(nodes, port=self.node_port)
        fields = {
            "name": names.pool(backend),
            "description": f"Service {backend}" if backend.name else "Answers 503",
            "protocol": "HTTP",
            "lb_algorithm": method,
        }
        monitor = {"name": str(backend), "type": "TCP", **timing} if timing and backend.name else None
        return Pool(key=key(backend), fields=fields, members=members, monitor=monitor)
