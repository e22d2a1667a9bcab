"""What the scenarios have alike in which many objects put routes on one load balancer."""

from tests.simulation.balancing import Subsets
from tests.simulation.scenario import Scenario


class RoutingScenario(Scenario):
    share = 3
    seeds = 20
    stride = 3
    quotas = (*Scenario.quotas, "l7policy", "l7rule")
    services = denying_services = (*Scenario.services, "key-manager")

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        self.subsets = Subsets(self)
        self.subsets.size, self.subsets.zones = 0, ""
        self.profile = "amphora" if shape else random.choice(("amphora", "amphora", "gateway", "octavia14"))
        self.conf = f"provider-requires-serial-api-calls={self.option(0.1)}\n{self.settings}"
        self.summary = f"{self.profile}: {' '.join(self.conf.split())}"
