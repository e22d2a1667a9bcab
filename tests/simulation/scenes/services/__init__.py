"""Services, in a project that also holds a user's own resources and a second cluster of the same name."""

import asyncio

from tests.fakes.kube import service
from tests.harness.world import World
from tests.simulation.history import History
from tests.simulation.scene import Scene
from tests.simulation.scenes.services import slips, wishes
from tests.simulation.scenes.services.moves import Moves
from tests.simulation.scenes.services.oracle import ServiceOracle
from tests.simulation.scenes.services.wishes import ID, INTERNAL, chosen, flag, given, live

PROFILES = ("amphora", "amphora", "amphora", "ovn", "ovn", "gateway", "octavia14", "old", "oldest")


class Services(Scene):
    share = 6
    seeds = 200
    shapes = ("plain", "internal", "shared", "groups", "ovn")
    finalizer = "service.kubernetes.io/load-balancer-cleanup"

    def __init__(self, dice, shape=None):
        super().__init__(dice, shape)
        drawn = (lambda odds: False) if shape else self.chance
        self.profile = ("ovn" if shape == "ovn" else "amphora") if shape else dice.choice(PROFILES)
        self.groups = shape == "groups" or drawn(0.3)
        self.monitors = shape == "ovn" or drawn(0.3)
        self.conf = "lb-provider=ovn\nlb-method=SOURCE_IP_PORT\n" if self.profile == "ovn" else ""
        conf = (
            f"manage-security-groups={self.groups}\ncreate-monitor={self.monitors}\nmax-shared-lb=3\n"
            f"cascade-delete={not drawn(0.15)}\nprovider-requires-serial-api-calls={drawn(0.1)}\n"
            f"{self.conf}{self.settings}own-vip-port={not drawn(0.1)}\n"
        )
        self.world = World(self.profile, conf=conf, nodes=2, seed=self.seed, running=False)
        self.summary = f"{self.profile}: {' '.join(conf.split())}"
        if drawn(0.1):
            self.world.project.roles.append("admin")  # sees every project, and may choose any address
            self.summary += " as admin"
        self.crowded = drawn(0.4)  # a Service that has a load balancer is soon joined by another
        self.has_neighbour = drawn(0.2)
        self.neighbours = []  # the other cluster's load balancers
        self.squatted = []  # load balancers to which an outsider has added a listener
        self.pointers = set()  # the names of the Services whose users have named a load balancer
        self.history = History(self.world.kube)
        self.oracle = ServiceOracle(self)
        self.does = Moves(self)

    async def prepare(self):
        self.stage.note(self.summary)
        world, project = self.world, self.world.project
        if self.has_neighbour:
            other = World(cloud=world.cloud, project=project, conf=self.conf, nodes=1, seed=self.seed + 1)
            async with other:
                other.kube.apply(service("web", [80]))
                await other.until(lambda: other.address("web"))
            await asyncio.sleep(1)
            self.neighbours = project.rows("loadbalancer")
        external = {"floating_network_id": project.external_network_id}
        self.spare = project.create("floatingip", **external)
        project.create("floatingip", port_id=project.rows("port", name="node-1")[0]["id"], **external)
        self.users_balancer = project.create(
            "loadbalancer", name="mine", vip_subnet_id=project.subnet_id, tags=["mine"]
        )
        project.create(
            "listener", loadbalancer_id=self.users_balancer["id"], protocol="TCP", protocol_port=8080
        )

    def points(self, name):
        return name in self.pointers

    def opening(self):
        return self.does.create()

    def moves(self):
        return self.does.weights()

    def script(self):
        does = self.does

        def create():
            return does.create("web", {INTERNAL: "true"} if self.shape == "internal" else {}, [80])

        def update():
            if self.shape == "internal":
                return does.edit("web", {INTERNAL: "false"})
            if self.shape == "plain":
                does.edit("web", loadBalancerIP=self.spare["floating_ip_address"])
            return does.edit("web", ports=service("web", [443])["spec"]["ports"])

        def join():
            return does.create("api", {ID: given(self.oracle.services()["web"], ID)}, [443])

        return [create, join, lambda: does.delete("web")] if self.shape == "shared" else [create, update]

    def delete_all(self):
        for name in self.oracle.services():
            self.does.delete(name)
        return "user: deletes every Service"

    def calm(self):
        for name, current in self.oracle.services().items():
            if flag(current, wishes.PAUSED):
                self.stage.note(self.does.edit(name, {wishes.PAUSED: None}))
        return self.does.ensure_a_member()

    def remedy(self):
        for name, current in self.oracle.services().items():
            condition = wishes.condition(current)
            if condition.get("status") == "False" and (line := self._remedy(name, current, condition)):
                return f"{line}, having read {condition['reason']}"
        return None

    def _remedy(self, name, current, condition):
        reason, balancers = condition["reason"], self.world.rows("loadbalancer")
        named = [row for row in balancers if row["id"] in condition["message"]]
        if reason == "InError" and named and named[0]["provisioning_status"] == "ERROR":
            return self.does.fail_over(named[0])
        if not live(current):
            return None
        if reason in slips.REASONS and (corrected := self._corrections(current, reason)):
            # Nobody corrects anything while members are stale, so a controller that waits for that is found out.
            return None if any(self.oracle.stale_routes(name, current)) else self.does.edit(name, **corrected)
        if reason in ("AddressUnavailable", "Forbidden", "NeedsAdoption") and chosen(current):
            spare = self.spare["floating_ip_address"] == chosen(current) and not self.spare["port_id"]
            return None if spare else self.does.edit(name, loadBalancerIP=None)
        if reason == "PortConflict":
            ports = [port for _, port in wishes.listeners(current)]
            others = [row for row in self.world.rows("listener") if wishes.tag(name) not in row["tags"]]
            if any(row["protocol_port"] in ports and row["id"] in condition["message"] for row in others):
                return self.does.delete(name)
        shared = named and len(self.oracle.marks(named[0])) > 1
        if reason in ("SharingRefused", "NotFound", "NeedsAdoption") and (self.points(name) or shared):
            return self.does.delete(name)
        return None

    def _corrections(self, current, reason):
        if annotations := slips.corrections(current):
            return {"annotations": annotations}
        unenforced = self.profile == "oldest" or (self.profile == "ovn" and not self.groups)
        if reason == "CannotProtect" and unenforced and wishes.restricts(current):
            return {"loadBalancerSourceRanges": None}
        return None


SCENE = Services
