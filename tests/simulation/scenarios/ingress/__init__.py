"""Ingresses with their Services and Secrets, in a project that also holds a user's own certificate.

Routes, TLS, settings, classes and backend Services change. Secrets are renewed, broken, deleted, and given expired
certificates. The external subnet is renamed.
"""

from tests.harness.ingress import upstream
from tests.harness.ingress.manifests import PUBLIC, RULES, ingress_class, pair
from tests.harness.ingress.world import IngressWorld
from tests.simulation.balancing import Subsets, given
from tests.simulation.history import History
from tests.simulation.scenario import Scenario
from tests.simulation.scenarios.ingress import intent
from tests.simulation.scenarios.ingress.actions import Actions
from tests.simulation.scenarios.ingress.intent import BACKENDS, SECRETS, STEM
from tests.simulation.scenarios.ingress.oracle import IngressOracle
from tests.simulation.scenarios.ingress.values import FAMILIES, FLOATING, INTERNAL, PAUSED

PROFILES = ("amphora", "amphora", "amphora", "gateway", "octavia14", "old")
SHOP, API = ("a.example", "/", "Prefix", "shop"), ("", "/a", "Prefix", "api")


class Ingresses(Scenario):
    share = 3
    seeds = 20
    shapes = ("tls", "routes")
    quotas = (*Scenario.quotas, "l7policy", "l7rule")
    services = denying_services = (*Scenario.services, "key-manager")

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        option, self.subsets = self.option, Subsets(self)
        profile = "amphora" if shape else random.choice(PROFILES)
        self.groups, self.monitors = option(0.25), option(0.2)
        self.names_subnet = option(0.25)  # which its operator may rename
        conf = "floating-subnet=pub*\n" if self.names_subnet else ""
        conf += (
            f"manage-security-groups={self.groups}\ncreate-monitor={self.monitors}\n"
            f"cascade-delete={not option(0.1)}\nprovider-requires-serial-api-calls={option(0.1)}\n"
            f"{self.settings}{self.subsets.setting}"
        )
        # Without the right to keep a Lease, the cluster's id has to be found again from the marks.
        rules = RULES if option(0.3) else {**RULES, "leases": {"get", "create", "update"}}
        self.world = IngressWorld(
            profile,
            conf=conf,
            services=" ".join(BACKENDS),
            nodes=2 + option(0.3),
            rules=rules,
            seed=self.seed,
            running=False,
        )
        self.world.kube.apply(ingress_class("second"))
        self.summary = f"{profile}: {' '.join(conf.split())}"
        self.subsets.add_nodes(self.world)
        self.history = History(self.world.kube, "Ingress", "Service", "Node")
        self.oracle = IngressOracle(self)
        self.actions = Actions(self)

    async def prepare(self):
        self.run.note(self.summary)
        for name in SECRETS:
            self.actions.rotate(name, 1)
        # Its name alone would pass for one of ours.
        upstream.upload(self.world, f"{STEM}web_tls", pair(SECRETS["tls"], 1))
        self.world.cloud.after.append(self.oracle.collateral.after_write)

    def versions(self, name, call=None):
        return self.history.of("Ingress", f"default/{name}", call)

    def first_action(self):
        return self.actions.create()

    def weights(self):
        return self.actions.weights()

    def script(self):
        actions = self.actions
        if self.shape == "tls":
            return [
                lambda: actions.create("web", routes=[SHOP], tls=["tls"], annotations=PUBLIC),
                lambda: actions.rotate("tls", 2),
            ]
        return [lambda: actions.create("web", routes=[SHOP]), lambda: actions.edit("web", routes=[API])]

    def delete_all(self):
        for name in self.oracle.ingresses():
            self.actions.delete(name)
        return "user: deletes every Ingress"

    def unblock(self):
        for name, current in self.oracle.ingresses().items():
            if intent.is_paused(current):
                self.run.note(self.actions.annotate(name, {PAUSED: None}))
        for name in SECRETS:
            if not intent.chain(self.world.kube.get("Secret", f"default/{name}")) and self.chance(0.5):
                self.run.note(self.actions.rotate(name))
        has_mistake = any(
            intent.guards(each) for each in self.oracle.ingresses().values() if intent.is_live(each)
        )
        return self.actions.add_node_if(has_mistake)

    def act_on_status(self):
        for name in self.oracle.ingresses():
            for row in self.world.balancers(name):
                if row["provisioning_status"] == "ERROR" and self.oracle.says(name, "InError", row["id"]):
                    return self.actions.fail_over(row)
                # A secret can go between the controller's last look and Octavia's, which then hangs.
                if (
                    self.actions.deleted_a_secret
                    and row["provisioning_status"].startswith("PENDING")
                    and self.oracle.says(name, "Stuck", row["id"])
                ):
                    return self.actions.fail_over(row)
        for name, current in self.oracle.ingresses().items():
            # Nobody corrects anything while routes are stale, so a controller that waits for that is found out.
            if not any(self.oracle.stale_routes(name, current)) and (line := self._correct(name, current)):
                return line
        return None

    def _correct(self, name, current):
        told = [each for each in intent.guards(current) if self.oracle.says(name, each)]
        if self.run.has_warning(current, "Failed: "):
            told += [each for each in (FLOATING, FAMILIES) if given(current, each)]
        if told:
            return self.actions.annotate(name, dict.fromkeys(told))
        if intent.is_public(current) is None and self.run.has_warning(current, "CannotProtect: "):
            return self.actions.annotate(name, {INTERNAL: "true"})
        is_renamed = self.actions.external_subnet()["name"] != "public"
        return (
            self.actions.rename_subnet()
            if is_renamed and self.run.has_warning(current, "NotFound: ")
            else None
        )


SCENARIO = Ingresses
