"""Nodes whose servers are made, stopped and deleted, while Nova and Neutron sometimes show nothing."""

from tests.harness.nodes import NodeWorld
from tests.simulation.scenario import Oracle, Scenario

MOST = 5


class Nodes(Scenario, Oracle):
    seeds = 20
    shapes = ("replaced",)
    quotas = ("server",)
    services = denying_services = ("compute", "compute", "network")

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        self.oracle = self
        self.world = NodeWorld(running=False, seed=self.seed, conf=self.settings)
        self.nodes = self.world.kube.store.objects["Node"]
        self.servers = {}  # by the name of their Node; deleted ones too
        self.world.kube.store.listeners.append(self._on_revision)

    def _server(self, name):
        """Returns the Node's server, or None if that has been deleted."""
        return self.world.cloud.row("server", self.servers[name]["id"])

    def _is_ready(self, name):
        return self.nodes[name]["status"]["conditions"][0]["status"] == "True"

    def _running(self):
        return [name for name in self.nodes if (self._server(name) or {}).get("status") == "ACTIVE"]

    # Actions

    def first_action(self):
        return "; ".join(self.join() for _ in range(3))

    def weights(self):
        return {
            self.join: 2,
            self.lose_contact: 5,
            self.regain_contact: 2,
            self.stop_server: 1,
            self.delete_server: 3,
        }

    def script(self):
        return [self.first_action, lambda: f"{self.delete_server()}; {self.join()}"]

    def join(self):
        if len(self.nodes) >= MOST:
            return None
        name = f"n{len(self.servers)}"
        server = self.servers[name] = self.world.boot(name)
        self.world.register(
            name, **({"providerID": f"openstack:///{server['id']}"} if self.chance(0.5) else {})
        )
        return f"{name} joins"

    def lose_contact(self):
        """Some Nodes or all go silent, though their servers run on."""
        odds = self.pick((0.5, 1))
        names = [name for name in self._running() if self.chance(odds)]
        for name in names:
            self.world.set_ready(name, "Unknown")
        return f"{names} go silent" if names else None

    def regain_contact(self):
        names = [name for name in self._running() if not self._is_ready(name)]
        for name in names:
            self.world.set_ready(name, "True")
        return f"{names} are Ready again" if names else None

    def stop_server(self):
        if name := self.pick(self._running()):
            self.world.project.call(
                "POST", "compute", f"/servers/{self._server(name)['id']}/action", {"os-stop": None}
            )
            self.world.set_ready(name, "Unknown")
        return name and f"user: stops the server of {name}"

    def delete_server(self, name=None):
        if name := name or self.pick(filter(self._server, self.nodes)):
            self.world.project.delete("server", self._server(name)["id"])
            self.world.set_ready(name, "Unknown")
        return name and f"user: deletes the server of {name}"

    def delete_all(self):
        for name in list(filter(self._server, self.nodes)):
            self.delete_server(name)
        return "user: deletes every server"

    def act_on_status(self):
        """Where the controller lacks proof that a server has gone, it leaves the Node to the user."""
        told = [name for name in self.nodes if not self._server(name) and self._says_why(name)]
        for name in told:
            self.world.kube.delete("Node", name)
        return f"user: deletes {told}, having read that their servers cannot be found" if told else None

    # The oracle

    def _says_why(self, name):
        return self.run.has_warning(self.nodes[name], "NodeNotDeleted", "SyncFailed")

    def _on_revision(self, revision):
        if revision.kind != "Node" or self.run.acting:
            return
        name = revision.old["metadata"]["name"]
        if not revision.new and self._server(name):
            self.run.fail(f"collateral: the Node {name} is deleted, though its server is there")
        elif revision.new and not self._is_new(name) and not self.world.addresses(name):
            self.run.fail(f"false status: {name} counts as initialised, and has no address")

    def _is_new(self, name):
        return "uninitialized" in self.world.taints(name)

    def mismatches(self):
        for name in self.nodes:
            if not (server := self._server(name)):
                yield f"hang: the Node {name} outlives its server"
            elif self._is_new(name):
                yield f"hang: {name} is not initialised"
            else:
                address = self.world.port(server)["fixed_ips"][0]["ip_address"]
                if self.world.addresses(name) != [("InternalIP", address)]:
                    yield f"{name} has the addresses {self.world.addresses(name)}, not {address}"
                if ("shutdown" in self.world.taints(name)) != (server["status"] == "SHUTOFF"):
                    yield f"{name} has the taints {self.world.taints(name)}, and its server is {server['status']}"

    def unexplained_waits(self):
        return (
            f"{name} is not initialised"
            for name in self.nodes
            if self._is_new(name) and not self._says_why(name)
        )


SCENARIO = Nodes
