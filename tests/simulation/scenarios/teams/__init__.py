"""Two teams' Ingresses in groups, with challenges, Pod members and a dual-stack Service.

Ingresses join and leave groups, ask for each other's hosts, and are spoilt and mended. Challenges come and go,
certificates are issued, and Pods with gates are started and replaced. No write may move a request of an Ingress that
has not asked for it, and no gate may open before its Pod is a member.
"""

from tests.fakes.kube import OCCM_RULES
from tests.harness.ingress.manifests import RULES
from tests.harness.ingress.teams import TeamsWorld
from tests.harness.pods import Workloads
from tests.simulation.history import History
from tests.simulation.routing import RoutingScenario
from tests.simulation.scenarios.teams.actions import Actions
from tests.simulation.scenarios.teams.oracle import TeamsOracle


class Teams(RoutingScenario):
    shapes = ("group", "challenge", "pods")

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        rules = {name: RULES.get(name, set()) | OCCM_RULES.get(name, set()) for name in RULES | OCCM_RULES}
        controllers = ("service", "ingress")
        self.world = TeamsWorld(
            self.profile,
            conf=self.conf,
            rules=rules,
            controllers=controllers,
            ipv6=True,
            seed=self.seed,
            running=False,
        )
        self.workloads = Workloads(self.world.kube)
        self.history = History(self.world.kube, "Ingress", "Service", "Node")
        self.oracle = TeamsOracle(self)
        self.actions = Actions(self)

    async def prepare(self):
        self.run.note(self.summary)
        self.actions.prepare()
        self.world.cloud.after.append(self.oracle.writes.after_write)

    def first_action(self):
        return f"{self.actions.create()}; {self.actions.create()}"

    def weights(self):
        return self.actions.weights()

    def script(self):
        actions = self.actions
        if self.shape == "group":
            return [
                lambda: actions.create("a/one", shared=True) + actions.create("b/two", shared=True),
                lambda: actions.delete("a/one"),
            ]
        if self.shape == "challenge":
            return [
                lambda: actions.create("a/one", shared=False, tls=True),
                lambda: actions.toggle_solver("a/one"),
                lambda: actions.toggle_solver("a/one"),
            ]
        return [actions.toggle_service, actions.replace_pod]

    def delete_all(self):
        for key in self.oracle.ingresses():
            self.actions.delete(key)
        if self.oracle.service():
            self.world.kube.delete("Service", "a/both")
        return "user: deletes every Ingress, and the Service"

    def unblock(self):
        return self.actions.add_node_if(False)

    def act_on_status(self):
        return self.actions.fail_over_reported()


SCENARIO = Teams
