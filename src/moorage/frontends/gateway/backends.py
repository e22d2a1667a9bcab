"""Describes the ports of a Service as the compiler wants them."""

from moorage.clients.kube.objects import Service, ServicePort
from moorage.frontends.gateway.compiler.inputs import Backend
from moorage.frontends.shared.controller.sources import MemberSources
from moorage.support.config import CloudConfig


def is_headless(service: Service) -> bool:
    return service.spec.cluster_ip == "None"


def of(service: Service, of_gateway: str, sources: MemberSources, config: CloudConfig) -> list[Backend]:
    """`of_gateway` is the Gateway's choice of members. Raises Halt if a headless Service's Pods cannot be known."""
    opened = config.load_balancer.manage_security_groups or config.moorage.open_pod_ports
    is_asked = sources.mode(service, of_gateway) == "pods"
    found = []
    for port in service.spec.ports:
        pods = sources.wants_pods(service, port, of_gateway)
        found.append(
            Backend(service, port, _servers(service, port, sources), pods, pods and not (opened or is_asked))
        )
    return found


def _servers(service: Service, port: ServicePort, sources: MemberSources) -> tuple[str, ...]:
    """Returns where the proxy finds a port. With a cluster IP, that stays the same as Pods come and go."""
    if not is_headless(service):
        return (f"{service.spec.cluster_ip}:{port.port}",) if service.spec.cluster_ip else ()
    by_family = (
        sources.pods.targets(service.key, port.name, version) for version in service.spec.ip_versions
    )
    return tuple(f"{each.backend.address}:{each.port}" for each in next(filter(None, by_family), ()))
