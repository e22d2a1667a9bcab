"""EndpointSlices and Pods, cut down to the fields that members and gates need."""

from collections.abc import Iterable

from moorage.clients.kube.objects import Condition, Model, Object, ResourceType, key_of

_SERVICE_NAME = "kubernetes.io/service-name"


class EndpointConditions(Model, frozen=True):
    ready: bool | None = None  # unknown counts as ready
    serving: bool | None = None
    terminating: bool | None = None


class TargetReference(Model, frozen=True):
    name: str = ""


class Endpoint(Model, frozen=True):
    addresses: tuple[str, ...] = ()  # only the first has a meaning
    conditions: EndpointConditions = EndpointConditions()
    target_ref: TargetReference = TargetReference()
    node_name: str = ""


class EndpointPort(Model, frozen=True):
    name: str = ""  # that of the Service's port
    port: int | None = None


class EndpointSlice(Object, frozen=True):
    address_type: str = ""
    endpoints: tuple[Endpoint, ...] | None = None
    ports: tuple[EndpointPort, ...] | None = None

    @property
    def ip_version(self) -> int | None:
        return {"IPv4": 4, "IPv6": 6}.get(self.address_type)

    def service_keys(self) -> list[str]:
        """Returns the key of its Service, if it names one."""
        name = self.metadata.labels.get(_SERVICE_NAME)
        return [key_of(self.metadata.namespace, name)] if name else []

    def pod_keys(self) -> list[str]:
        names = (each.target_ref.name for each in self.endpoints or ())
        return [key_of(self.metadata.namespace, name) for name in names if name]

    def port(self, name: str) -> int | None:
        return next((each.port for each in self.ports or () if each.name == name), None)


def count_ready(slices: Iterable[EndpointSlice]) -> int:
    """Returns the number of ready endpoints. A Pod with an address of each family counts once."""
    endpoints = (each for found in slices for each in found.endpoints or ())
    return len(
        {each.target_ref.name or each.addresses for each in endpoints if each.conditions.ready is not False}
    )


class ReadinessGate(Model, frozen=True):
    condition_type: str = ""


class PodSpec(Model, frozen=True):
    readiness_gates: tuple[ReadinessGate, ...] = ()


class PodStatus(Model, frozen=True):
    conditions: tuple[Condition, ...] = ()


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def gates(self) -> list[str]:
        return [each.condition_type for each in self.spec.readiness_gates]

    def condition(self, type: str) -> Condition:
        return next((each for each in self.status.conditions if each.type == type), Condition())

    @property
    def awaits_only_pools(self) -> bool:
        """Whether it would be ready but for our gates. Another's gate may well be there to keep requests away."""
        others = (gate for gate in self.gates() if not gate.startswith("moorage/"))
        passed = all(self.condition(type).status == "True" for type in ("ContainersReady", *others))
        return passed and not self.metadata.deletion_timestamp


def has_our_gate(pod: Pod) -> bool:
    return any(gate.startswith("moorage/") for gate in pod.gates())


ENDPOINT_SLICES = ResourceType(
    "discovery.k8s.io", "v1", "endpointslices", "EndpointSlice", True, EndpointSlice
)
PODS = ResourceType("", "v1", "pods", "Pod", True, Pod)
