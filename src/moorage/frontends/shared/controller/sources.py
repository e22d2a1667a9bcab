"""Where the members of a front end's pools come from: the Nodes, or the Pods of a Service."""

import asyncio
from collections.abc import Callable

from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import NODES, Service, ServicePort
from moorage.frontends.shared.controller.backends import Backends
from moorage.frontends.shared.controller.pods.endpoints import Endpoints
from moorage.frontends.shared.controller.pods.gates import Gates, Users
from moorage.frontends.shared.controller.runtime import Runtime

MEMBERS = "moorage/members"  # an annotation of a Service or a class
MODES = ("auto", "nodes", "pods")
GATHER = 0.1  # seconds, in which one change of a Deployment reaches all its EndpointSlices
NOT_READY = (
    "Unknown",
    "False",
)  # the statuses of Ready with which a Node leaves a route's pool without a monitor


def as_backend(service: Service | None) -> object:
    """Returns all of a Service that bears on the routes which lead to it."""
    return service and (service.spec, service.metadata.annotations.get(MEMBERS))


class MemberSources:
    """Follows the Nodes and the Pods for one front end, and opens its readiness gate."""

    nodes: Backends  # once it has started

    def __init__(
        self,
        runtime: Runtime,
        services: Informer[Service],
        *,
        gate: str,
        users: Users,
        pods_changed: Callable[[str], None],
    ) -> None:
        self._runtime = runtime
        self.pods = Endpoints(runtime.process, pods_changed)
        self.gates = Gates(runtime, gate, self.pods, services, users)

    async def start(self, nodes_changed: Callable[[], None], *, down: tuple[str, ...]) -> None:
        """`down` holds the statuses of Ready with which a Node leaves the pools that have no monitor."""
        process = self._runtime.process
        nodes = process.informers.of(NODES)
        await nodes.synced.wait()
        region = self._runtime.config.credentials.region
        self.nodes = Backends(nodes, process.clock, nodes_changed, down=down, region=region)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.nodes.run())
            await self.gates.run()

    async def load_pods(self) -> None:
        """Call it before a pass over an owner that has Pod members."""
        watched = self.pods.gated.is_filled
        await self.pods.load()
        if self.pods.gated.is_filled and not watched:
            self.gates.look_at_all()

    def mode(self, service: Service, of_class: str = "") -> str:
        """Returns the first usable choice of the Service, its class and cloud.conf."""
        choices = (
            service.metadata.annotations.get(MEMBERS, ""),
            of_class,
            self._runtime.config.moorage.members,
        )
        return next((mode for each in choices if (mode := each.strip().lower()) in MODES), "auto")

    def wants_pods(self, service: Service, port: ServicePort, of_class: str = "") -> bool:
        """Says whether the members for this port are to be its Pods, if the provider can reach them."""
        mode = self.mode(service, of_class)
        by_need = mode == "auto" and not port.node_port and self.nodes.pods_are_routed
        return (mode == "pods" or by_need) and service.spec.type != "ExternalName"
