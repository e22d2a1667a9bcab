"""All that the compiler is told of the cluster."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from moorage.clients.kube.objects import Object, Service, ServicePort
from moorage.frontends.gateway.objects import GROUP, Gateway, ReferenceGrant, Route
from moorage.frontends.gateway.settings import Parameters
from moorage.frontends.shared.controller.tls.certificates import Bundle


class Backend(Struct, frozen=True):
    """A port of a Service, and the ways to reach it."""

    service: Service
    port: ServicePort
    servers: tuple[str, ...]  # for the proxy, each as ADDRESS:PORT
    pods: bool = False  # Octavia's members would be its Pods, and not Nodes
    pods_may_be_shut: bool = (
        False  # nobody has asked for Pod members, and no security group is managed for them
    )

    def __str__(self) -> str:
        return f"{self.service.key}:{self.port.port}"


class Inputs(Struct, frozen=True, kw_only=True):
    gateway: Gateway
    parameters: Parameters = Parameters()
    published: tuple[str, ...] = ()  # the Gateway's addresses
    routes: Sequence[Route] = ()  # those that name it as a parent
    namespace_labels: Mapping[str, Mapping[str, str]] = {}
    grants: Mapping[str, Sequence[ReferenceGrant]] = {}  # by namespace
    backends: Mapping[str, Sequence[Backend]] = {}  # by the key of each named Service that exists
    bundles: Mapping[str, Bundle | str] = {}  # by the key of each named Secret; a text says why there is none

    def permits(self, source: Object, source_kind: str, kind: str, namespace: str, name: str) -> bool:
        """Says whether an object may refer to a Service or a Secret. Another namespace's needs a ReferenceGrant."""
        who = GROUP, source_kind, source.metadata.namespace
        return namespace == source.metadata.namespace or any(
            any((each.group, each.kind, each.namespace) == who for each in grant.spec.sources)
            and any(
                not each.group and each.kind == kind and each.name in ("", name) for each in grant.spec.to
            )
            for grant in self.grants.get(namespace, ())
        )
