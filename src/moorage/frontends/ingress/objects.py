"""The Kubernetes objects that only this front end reads."""

from moorage.clients.kube.objects import LoadBalancerStatus, Model, Object, ResourceType
from moorage.frontends.shared.routing.table import NOWHERE, Destination


class BackendPort(Model, frozen=True):
    name: str = ""
    number: int = 0


class ServiceBackend(Model, frozen=True):
    name: str = ""
    port: BackendPort = BackendPort()

    def destination(self, namespace: str = "") -> Destination:
        return Destination(self.name, self.port.name or self.port.number, namespace) if self.name else NOWHERE


class IngressBackend(Model, frozen=True):
    service: ServiceBackend = ServiceBackend()  # nameless for a `resource` backend


class Path(Model, frozen=True):
    path: str = ""
    path_type: str = "ImplementationSpecific"
    backend: IngressBackend = IngressBackend()


class Http(Model, frozen=True):
    paths: tuple[Path, ...] = ()


class HostRule(Model, frozen=True):
    host: str = ""
    http: Http = Http()


class IngressTls(Model, frozen=True):
    hosts: tuple[str, ...] = ()
    secret_name: str = ""


class IngressSpec(Model, frozen=True):
    ingress_class_name: str = ""
    default_backend: IngressBackend | None = None
    rules: tuple[HostRule, ...] = ()
    tls: tuple[IngressTls, ...] = ()

    def secret_names(self) -> list[str]:
        return list(dict.fromkeys(each.secret_name for each in self.tls if each.secret_name))

    def backends(self) -> list[ServiceBackend]:
        found = [path.backend.service for rule in self.rules for path in rule.http.paths]
        return list(dict.fromkeys(found + ([self.default_backend.service] if self.default_backend else [])))


class IngressStatus(Model, frozen=True):
    load_balancer: LoadBalancerStatus = LoadBalancerStatus()


class Ingress(Object, frozen=True):
    spec: IngressSpec = IngressSpec()
    status: IngressStatus = IngressStatus()


class ClassSpec(Model, frozen=True):
    controller: str = ""


class IngressClass(Object, frozen=True):
    spec: ClassSpec = ClassSpec()


class Source(Model, frozen=True):
    component: str = ""


class Event(Object, frozen=True):
    source: Source = Source()
    reason: str = ""


INGRESSES = ResourceType("networking.k8s.io", "v1", "ingresses", "Ingress", True, Ingress)
CLASSES = ResourceType("networking.k8s.io", "v1", "ingressclasses", "IngressClass", False, IngressClass)
SOURCED_EVENTS = ResourceType("", "v1", "events", "Event", True, Event)
