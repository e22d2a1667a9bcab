"""Nodes that come and go, with routes and address pairs among those of others."""

from tests.fakes.kube import node
from tests.harness.nodes import RouteWorld
from tests.simulation.history import History
from tests.simulation.scenario import Oracle, Scenario, Violation

CLUSTER = "10.244.0.0/16"
THEIR_ROUTES = [("10.244.0.0/15", "10.0.0.99"), ("192.168.0.0/24", "10.0.0.10")]
THEIR_PAIRS = [CLUSTER, "10.244.200.0/24", "10.0.0.250"]
RANGES = [f"10.244.{number}.0/24" for number in range(4)]


class Routes(Scenario, Oracle):
    seeds = 30
    shapes = ("atomic", "read and replace")
    quotas = ("port",)
    services = denying_services = ("network",)

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        self.oracle = self
        atomic = shape == "atomic" if shape else self.chance(0.6)
        self.world = RouteWorld(
            "amphora" if atomic else "oldest", running=False, seed=self.seed, conf=self.settings
        )
        self.servers = {
            f"n{number}": self.world.boot(f"n{number}", f"10.0.0.1{number}") for number in range(4)
        }
        self.theirs = list(THEIR_ROUTES)
        # A pair is known to be ours by its route alone. These (Node, range) may have outlived that proof.
        self.unprovable = []

    async def prepare(self):
        world = self.world
        world.kube.apply(node("control-plane", "10.0.0.200"))
        world.set_routes(self.theirs)
        for server in self.servers.values():
            world.set_pairs(server, *THEIR_PAIRS)
        self.history = History(world.kube, "Node")
        world.cloud.after.append(self._after_effect)

    def address(self, name):
        return self.world.port(self.servers[name])["fixed_ips"][0]["ip_address"]

    def wanted(self):
        """Returns {name: range}."""
        found = ((name, self.world.node(name)) for name in self.servers)
        return {name: each["spec"]["podCIDRs"][0] for name, each in found if each}

    # Actions

    def first_action(self):
        return f"{self.join()}; {self.join()}"

    def weights(self):
        return {
            self.join: 4,
            self.leave: 3,
            self.replace: 2,
            self.lose_route: 1.5,
            self.lose_pair: 1.5,
            self.misroute: 1,
            self.route_elsewhere: 1,
        }

    def script(self):
        return [self.first_action, self.replace]

    def join(self, cidr=None, besides=None):
        wanted = self.wanted()
        name = self.pick(name for name in self.servers if name not in wanted and name != besides)
        if name:
            cidr = cidr or self.pick(each for each in RANGES if each not in wanted.values())
            given = {"providerID": f"openstack:///{self.servers[name]['id']}"} if self.chance(0.7) else {}
            self.world.kube.apply(node(name, self.address(name), podCIDRs=[cidr], **given))
            return f"{name} joins with {cidr}"
        return None

    def leave(self):
        if name := self.pick(self.wanted()):
            self.world.kube.delete("Node", name)
            return f"{name} leaves"
        return None

    def replace(self):
        if name := self.pick(wanted := self.wanted()):
            self.world.kube.delete("Node", name)
            return f"{name} leaves, and {self.join(wanted[name], besides=name)}"
        return None

    def lose_route(self):
        if route := self.pick(each for each in self.world.routes() if each not in self.theirs):
            self.world.set_routes(each for each in self.world.routes() if each != route)
            self.unprovable += [(name, route[0]) for name in self.servers if self.address(name) == route[1]]
            return f"somebody removes the route {route}"
        return None

    def lose_pair(self):
        name = self.pick(self.servers)
        self.world.set_pairs(self.servers[name], *THEIR_PAIRS)
        return f"somebody resets the pairs of {name}"

    def misroute(self):
        route = (self.pick(RANGES), "10.0.0.98")
        self.world.set_routes(dict.fromkeys([*self.world.routes(), route]))
        return f"somebody adds the route {route}"

    def route_elsewhere(self):
        self.theirs.append((f"172.16.{len(self.theirs)}.0/24", "10.0.0.11"))
        self.world.set_routes([*self.world.routes(), self.theirs[-1]])
        return f"somebody adds the route {self.theirs[-1]}"

    def delete_all(self):
        for name in self.wanted():
            self.world.kube.delete("Node", name)
        return "all Nodes with Pods leave"

    # The oracle

    def may_write(self, call, row):
        return call.method == "PUT" and set(next(iter(call.body.values()))) <= {
            "routes",
            "allowed_address_pairs",
        }

    def before_write(self, call):
        self._before = self._halves()

    def _halves(self):
        routes = self.world.routes()
        return [
            (half, name, cidr)
            for name, server in self.servers.items()
            for cidr in RANGES
            for half, there in (
                ("route", (cidr, self.address(name)) in routes),
                ("pair", cidr in self.world.pairs(server)),
            )
            if there
        ]

    def _after_effect(self, call):
        if not call.write or call.service != "network" or call.status != 200:
            return
        after = self._halves()
        for half, name, cidr in self._before:
            versions = self.history.of("Node", name, call)
            if (half, name, cidr) not in after and versions.steadily(
                lambda each, cidr=cidr: each["spec"]["podCIDRs"] == [cidr]
            ):
                raise Violation(f"collateral: {call} removes the {half} of {name}")
        # The doubt about a late write is kept in memory, so it is lost when its process dies.
        if self.world.started_at > call.sent:
            self.unprovable += [
                (name, cidr) for half, name, cidr in after if (half, name, cidr) not in self._before
            ]
        if any(route not in self.world.routes() for route in self.theirs) or any(
            self.world.pairs(server)[:3] != THEIR_PAIRS for server in self.servers.values()
        ):
            raise Violation(f"collateral: {call} removes a route or a pair of somebody else's")

    def unexplained_waits(self):
        there, blind = self._halves(), "reader" not in self.world.project.roles
        for name, cidr in self.wanted().items():
            # What an outsider removes cannot be missed while the cloud cannot be read.
            claimed = self.world.unavailable(name) == ("False", "RouteCreated")
            routed = claimed and (blind or {("route", name, cidr), ("pair", name, cidr)} <= set(there))
            if not routed and not self.run.has_warning(self.world.node(name), "FailedToCreateRoute"):
                yield f"{name} has no route"

    def mismatches(self):
        world, wanted = self.world, self.wanted()
        routes = sorted([*self.theirs, *((cidr, self.address(name)) for name, cidr in wanted.items())])
        if world.routes() != routes:
            yield f"the routes are {world.routes()}, not {routes}"
        for name, server in self.servers.items():
            pairs = [cidr for cidr in world.pairs(server) if cidr not in THEIR_PAIRS]
            if name in wanted and (
                wanted[name] not in pairs or world.unavailable(name) != ("False", "RouteCreated")
            ):
                yield f"{name} has the pairs {pairs}, and NetworkUnavailable is {world.unavailable(name)}"
            for cidr in pairs:
                if cidr != wanted.get(name) and (name, cidr) not in self.unprovable:
                    yield f"leak: {name} still has the pair {cidr}"


SCENARIO = Routes
