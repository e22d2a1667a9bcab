"""Pods, cut down to the fields that the commands read, and why one does not run."""

from moorage.clients.kube.objects import Condition, Model, Node, Object, ResourceType


class Container(Model, frozen=True):
    image: str = ""


class PodSpec(Model, frozen=True):
    node_name: str = ""
    priority_class_name: str = ""
    containers: tuple[Container, ...] = ()


class StateDetails(Model, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0


class ContainerState(Model, frozen=True):
    waiting: StateDetails | None = None
    terminated: StateDetails | None = None


class ContainerStatus(Model, frozen=True):
    name: str = ""
    ready: bool = False  # of an init container: it has succeeded
    state: ContainerState = ContainerState()


class PodStatus(Model, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def unready_container(self) -> ContainerStatus | None:
        """The first container that is not ready, in the order in which they start: the others wait for it."""
        statuses = (*self.status.init_container_statuses, *self.status.container_statuses)
        return next((each for each in statuses if not each.ready), None)


PODS = ResourceType("", "v1", "pods", "Pod", True, Pod)


def condition(thing: Node | Pod, type: str) -> Condition:
    """Returns its condition of this type, which is empty if it has none."""
    return next((each for each in thing.status.conditions if each.type == type), Condition())


def is_ready(thing: Node | Pod) -> bool:
    return condition(thing, "Ready").status == "True"


def why_not_ready(pod: Pod) -> str:
    """Says why a Pod is not Ready, in words that follow its name."""
    if (scheduling := condition(pod, "PodScheduled")).status == "False":
        return f"has no Node: {scheduling.message}"
    if not (container := pod.unready_container):
        return f"is {pod.status.phase or 'Pending'}, and not Ready"
    if waiting := container.state.waiting:
        what = f"waits: {waiting.reason} {waiting.message}".rstrip()
    elif ended := container.state.terminated:
        what = f"has ended with code {ended.exit_code} ({ended.reason})"
    else:
        what = "runs, but is not ready"
    return f"is not Ready; its container {container.name} {what}"
