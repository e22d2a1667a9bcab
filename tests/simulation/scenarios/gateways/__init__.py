"""A Gateway with Routes of each kind, a grant, a certificate, its proxy, and an address that a Service lends it."""

from tests.harness.gateway.world import GatewayWorld
from tests.simulation.balancing import Subsets
from tests.simulation.history import History
from tests.simulation.scenario import Scenario
from tests.simulation.scenarios.gateways.actions import Actions
from tests.simulation.scenarios.gateways.oracle import GatewaysOracle


class Gateways(Scenario):
    share = 3
    seeds = 20
    shapes = ("routes", "listeners", "loan")
    stride = 3
    quotas = (*Scenario.quotas, "l7policy", "l7rule")
    services = denying_services = (*Scenario.services, "key-manager")

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        self.subsets = Subsets(self)
        self.subsets.size, self.subsets.zones = 0, ""
        profile = "amphora" if shape else random.choice(("amphora", "amphora", "gateway", "octavia14"))
        conf = f"provider-requires-serial-api-calls={self.option(0.1)}\n{self.settings}"
        self.world = GatewayWorld(
            profile,
            conf=conf,
            services="a b other/c",
            parameters={"proxy": str(not self.option(0.2))},
            controllers=("service", "gateway") if shape == "loan" else ("gateway",),
            seed=self.seed,
            running=False,
        )
        self.summary = f"{profile}: {' '.join(conf.split())}"
        self.history = History(self.world.kube, "Gateway", "HTTPRoute", "ReferenceGrant", "ConfigMap", "Node")
        self.oracle = GatewaysOracle(self)
        self.actions = Actions(self)

    async def prepare(self):
        self.run.note(self.summary)
        self.world.cloud.after.append(self.oracle.writes.after_write)

    def first_action(self):
        actions = self.actions
        return f"{actions.write_route('root')}; {actions.write_route()}; {actions.write_gateway()}"

    def weights(self):
        return self.actions.weights()

    def script(self):
        actions = self.actions

        def begin():
            return actions.write_route("root", "a") + actions.write_gateway(ports=[80])

        if self.shape == "routes":
            return [
                lambda: actions.toggle_grant() + actions.write_route("one", "other/c") + begin(),
                lambda: actions.write_route("two", "a*3 b"),
                actions.toggle_grant,
            ]
        if self.shape == "listeners":
            return [
                begin,
                lambda: (
                    actions.issue() + actions.write_stream("b") + actions.write_gateway(ports=[443, 5000])
                ),
            ]
        return [lambda: actions.create_service() + begin(), actions.toggle_loan, actions.toggle_loan]

    def delete_all(self):
        self.oracle.note_handover()
        for kind, key in (("Gateway", "default/web"), ("Service", "default/nginx")):
            if self.world.kube.get(kind, key):
                self.world.kube.delete(kind, key)
        return "user: deletes the Gateway and the Service"

    def unblock(self):
        return self.actions.add_node_if(False)

    def act_on_status(self):
        return self.actions.fail_over_reported()


SCENARIO = Gateways
