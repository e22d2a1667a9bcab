"""The kinds of Gateway API, cut down to the fields that we read. A status stays raw, since others write there too."""

from typing import Any, ClassVar

import msgspec
from msgspec import field

from moorage.clients.kube.objects import Model, Object, ResourceType, T, key_of
from moorage.clients.kube.selectors import LabelSelector

GROUP = "gateway.networking.k8s.io"
CONTROLLER = "moorage/gateway"

Raw = dict[str, Any]


class Reference(Model, frozen=True):
    """Names an object or, in a ReferenceGrant and in `allowedRoutes`, a sort of them."""

    group: str | None = None
    kind: str = ""
    namespace: str = ""
    name: str = ""


class GatewayClassSpec(Model, frozen=True):
    controller_name: str = ""
    parameters_ref: Reference | None = None


class GatewayClass(Object, frozen=True):
    spec: GatewayClassSpec = GatewayClassSpec()
    status: Raw = field(default_factory=dict)


class AllowedNamespaces(Model, frozen=True):
    source: str = field(default="Same", name="from")
    selector: LabelSelector | None = None


class AllowedRoutes(Model, frozen=True):
    namespaces: AllowedNamespaces = AllowedNamespaces()
    kinds: tuple[Reference, ...] = ()


class ListenerTls(Model, frozen=True):
    mode: str = "Terminate"
    certificate_refs: tuple[Reference, ...] = ()


class ListenerSpec(Model, frozen=True):
    name: str = ""
    hostname: str = ""
    port: int = 0
    protocol: str = ""
    tls: ListenerTls = ListenerTls()
    allowed_routes: AllowedRoutes = AllowedRoutes()
    filters: Any = None


class AddressSpec(Model, frozen=True):
    type: str = "IPAddress"
    value: str = ""
    routability: str = ""


class Infrastructure(Model, frozen=True):
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    parameters_ref: Reference | None = None


class GatewaySpec(Model, frozen=True):
    gateway_class_name: str = ""
    listeners: tuple[ListenerSpec, ...] = ()
    addresses: tuple[AddressSpec, ...] = ()
    infrastructure: Infrastructure = field(default_factory=Infrastructure)
    tls: Raw | None = None


class Gateway(Object, frozen=True):
    spec: GatewaySpec = field(default_factory=GatewaySpec)
    status: Raw = field(default_factory=dict)


class Header(Model, frozen=True):
    name: str = ""
    value: str = ""


class HeaderChanges(Model, frozen=True):
    set: tuple[Header, ...] = ()
    add: tuple[Header, ...] = ()
    remove: tuple[str, ...] = ()


class PathChange(Model, frozen=True):
    type: str = ""
    replace_full_path: str = ""
    replace_prefix_match: str = ""


class Rewrite(Model, frozen=True):
    hostname: str = ""
    path: PathChange | None = None


class Redirect(Rewrite, frozen=True):
    scheme: str = ""
    port: int = 0
    status_code: int = 302


class Cors(Model, frozen=True):
    allow_origins: tuple[str, ...] = ()
    allow_credentials: bool = False
    allow_methods: tuple[str, ...] = ()
    allow_headers: tuple[str, ...] = ()
    expose_headers: tuple[str, ...] = ()
    max_age: int = 5


class Filter(Model, frozen=True):
    type: str = ""
    request_header_modifier: HeaderChanges | None = None
    response_header_modifier: HeaderChanges | None = None
    request_redirect: Redirect | None = None
    url_rewrite: Rewrite | None = None
    cors: Cors | None = None


class PathMatch(Model, frozen=True):
    type: str = "PathPrefix"
    value: str = "/"


class ValueMatch(Header, frozen=True):
    type: str = "Exact"


class MatchSpec(Model, frozen=True):
    path: PathMatch = PathMatch()
    headers: tuple[ValueMatch, ...] = ()
    query_params: tuple[ValueMatch, ...] = ()
    method: str = ""


class BackendRef(Reference, frozen=True):
    port: int = 0
    weight: int = 1
    filters: tuple[Filter, ...] = ()


class Timeouts(Model, frozen=True):
    request: str = "0s"
    backend_request: str = "0s"


class Retry(Model, frozen=True):
    codes: tuple[int, ...] = ()
    attempts: int = 1
    backoff: str = "0s"


class RuleSpec(Model, frozen=True):
    matches: tuple[MatchSpec, ...] = ()
    filters: tuple[Filter, ...] = ()
    backend_refs: tuple[BackendRef, ...] = ()
    timeouts: Timeouts = Timeouts()
    retry: Retry | None = None
    session_persistence: Raw | None = None


class ParentRef(Model, frozen=True):
    group: str = GROUP
    kind: str = "Gateway"
    namespace: str = ""
    name: str = ""
    section_name: str = ""
    port: int = 0

    def gateway_key(self, route: Object) -> str:
        """Returns the key of the Gateway that it names, or nothing for another kind of parent."""
        is_gateway = (self.group, self.kind) == (GROUP, "Gateway")
        return key_of(self.namespace or route.metadata.namespace, self.name) if is_gateway else ""


class RouteSpec(Model, frozen=True):
    parent_refs: tuple[ParentRef, ...] = ()
    hostnames: tuple[str, ...] = ()
    rules: tuple[RuleSpec, ...] = (RuleSpec(),)


class Route(Object, frozen=True):
    KIND: ClassVar[str]

    spec: RouteSpec = RouteSpec()
    status: Raw = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.KIND} {self.key}"

    def gateway_keys(self) -> list[str]:
        return [each.gateway_key(self) for each in self.spec.parent_refs]

    def service_keys(self) -> list[str]:
        refs = (each for rule in self.spec.rules for each in rule.backend_refs)
        return [key_of(each.namespace or self.metadata.namespace, each.name) for each in refs]

    def reported(self) -> list[tuple[ParentRef, Raw]]:
        """Returns the entries of its status that are ours, each with the parent that it is about."""
        ours = (each for each in self.status.get("parents") or () if each.get("controllerName") == CONTROLLER)
        return [(msgspec.convert(each["parentRef"], ParentRef), each) for each in ours]


class HttpRoute(Route, frozen=True):
    KIND = "HTTPRoute"


class TcpRoute(Route, frozen=True):
    KIND = "TCPRoute"


class UdpRoute(Route, frozen=True):
    KIND = "UDPRoute"


class GrantSpec(Model, frozen=True):
    sources: tuple[Reference, ...] = field(default=(), name="from")
    to: tuple[Reference, ...] = ()


class ReferenceGrant(Object, frozen=True):
    spec: GrantSpec = GrantSpec()


def _versions(
    plural: str, kind: str, struct: type[T], older: str, *, namespaced: bool = True
) -> tuple[ResourceType[T], ...]:
    return tuple(ResourceType(GROUP, version, plural, kind, namespaced, struct) for version in ("v1", older))


CLASSES = _versions("gatewayclasses", "GatewayClass", GatewayClass, "v1beta1", namespaced=False)
GATEWAYS = _versions("gateways", "Gateway", Gateway, "v1beta1")
GRANTS = _versions("referencegrants", "ReferenceGrant", ReferenceGrant, "v1beta1")
ROUTES: tuple[tuple[ResourceType[Route], ...], ...] = (
    _versions("httproutes", HttpRoute.KIND, HttpRoute, "v1beta1"),
    _versions("tcproutes", TcpRoute.KIND, TcpRoute, "v1alpha2"),
    _versions("udproutes", UdpRoute.KIND, UdpRoute, "v1alpha2"),
)
NAMESPACES = ResourceType("", "v1", "namespaces", "Namespace", False, Object)
