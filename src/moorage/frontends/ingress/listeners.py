"""A group's listeners on ports 443 and 80."""

from collections.abc import Sequence

from moorage.frontends.ingress.layout import PortTable
from moorage.frontends.ingress.names import Names
from moorage.frontends.shared.controller.balancing import FORWARDED
from moorage.frontends.shared.routing import table
from moorage.model.balancer import Certificate, Listener
from moorage.model.refs import Fields


def secure(
    port: PortTable, names: Names, settings: Fields, certificates: Sequence[Certificate] | None
) -> Listener:
    return Listener(
        key="https",
        fields=_fields(names.balancer, "TERMINATED_HTTPS", 443, settings),
        pool=port.default.key if port.default else None,
        policies=table.policies(port.routes.values()),
        certificates=None if certificates is None else tuple(certificates),
    )


def plain(port: PortTable, names: Names, settings: Fields, *, beside_tls: bool) -> Listener:
    return Listener(
        key="http",
        fields=_fields(names.second_listener if beside_tls else names.balancer, "HTTP", 80, settings),
        pool=port.default.key if port.default else None,
        policies=table.policies(port.routes.values()),
        closed_at_takeover=beside_tls,
    )


def _fields(name: str, protocol: str, port: int, settings: Fields) -> Fields:
    return {
        "name": name,
        "protocol": protocol,
        "protocol_port": port,
        "insert_headers": FORWARDED,
        **settings,
    }
