"""A Gateway with Routes of each kind, a grant, a certificate, its proxy, and an address that a Service lends it.

Listeners and source ranges change, and are misspelt. HTTP and TCP Routes come, go, and get weights, filters and invalid
backends. A grant is given and revoked, and the proxy is turned off and loses its objects. No write may move a request
of a Route that has not changed. The proxy itself carries no request here.
"""

from tests.harness.gateway.world import GatewayWorld
from tests.simulation.history import History
from tests.simulation.routing import RoutingScenario
from tests.simulation.scenarios.gateways.actions import Actions
from tests.simulation.scenarios.gateways.oracle import GatewaysOracle


class Gateways(RoutingScenario):
    shapes = ("routes", "listeners", "loan")

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        self.world = GatewayWorld(
            self.profile,
            conf=self.conf,
            services="a b other/c",
            parameters={"proxy": str(not self.option(0.2))},
            controllers=("service", "gateway") if shape == "loan" else ("gateway",),
            seed=self.seed,
            running=False,
        )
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
