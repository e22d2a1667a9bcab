"""Ingresses with their Services and Secrets, in a project that also holds a user's own certificate."""

from tests.harness.ingress import upstream
from tests.harness.ingress.manifests import PUBLIC, pair
from tests.harness.ingress.world import IngressWorld
from tests.simulation.history import History
from tests.simulation.scene import Scene
from tests.simulation.scenes.ingress import wishes
from tests.simulation.scenes.ingress.moves import Moves
from tests.simulation.scenes.ingress.oracle import STEM, IngressOracle
from tests.simulation.scenes.ingress.wishes import BACKENDS, PAUSED, SECRETS, given

PROFILES = ("amphora", "amphora", "amphora", "gateway", "octavia14", "old")
SHOP, API = ("a.example", "/", "Prefix", "shop"), ("", "/a", "Prefix", "api")


class Ingresses(Scene):
    share = 3
    seeds = 20
    shapes = ("tls", "routes")
    quotas = (*Scene.quotas, "l7policy", "l7rule")

    def __init__(self, dice, shape=None):
        super().__init__(dice, shape)
        drawn = (lambda odds: False) if shape else self.chance
        profile = "amphora" if shape else dice.choice(PROFILES)
        self.groups, self.monitors = drawn(0.25), drawn(0.2)
        conf = (
            f"manage-security-groups={self.groups}\ncreate-monitor={self.monitors}\n"
            f"cascade-delete={not drawn(0.1)}\nprovider-requires-serial-api-calls={drawn(0.1)}\n{self.settings}"
        )
        self.world = IngressWorld(
            profile, conf=conf, services=" ".join(BACKENDS), seed=self.seed, running=False
        )
        self.summary = f"{profile}: {' '.join(conf.split())}"
        self.history = History(self.world.kube)
        self.oracle = IngressOracle(self)
        self.does = Moves(self)

    async def prepare(self):
        self.stage.note(self.summary)
        for name in SECRETS:
            self.does.rotate(name, 1)
        # Its name alone would pass for one of ours.
        upstream.upload(self.world, f"{STEM}web_tls", pair(SECRETS["tls"], 1))
        self.world.cloud.after.append(self.oracle.after_write)

    def opening(self):
        return self.does.create()

    def moves(self):
        return self.does.weights()

    def script(self):
        does = self.does
        if self.shape == "tls":
            return [
                lambda: does.create("web", routes=[SHOP], tls=["tls"], annotations=PUBLIC),
                lambda: does.rotate("tls", 2),
            ]
        return [lambda: does.create("web", routes=[SHOP]), lambda: does.edit("web", routes=[API])]

    def delete_all(self):
        for name in self.oracle.ingresses():
            self.does.delete(name)
        return "user: deletes every Ingress"

    def calm(self):
        for name, current in self.oracle.ingresses().items():
            if given(current, PAUSED):
                self.stage.note(self.does.annotate(name, {PAUSED: None}))
        for name in SECRETS:
            if not wishes.chain(self.world.kube.get("Secret", f"default/{name}")) and self.chance(0.5):
                self.stage.note(self.does.rotate(name))
        return self.does.ensure_a_member()

    def remedy(self):
        for name in self.oracle.ingresses():
            for row in self.world.balancers(name):
                if row["provisioning_status"] == "ERROR" and self.oracle.says(name, "InError", row["id"]):
                    return self.does.fail_over(row)
                # A secret can go between the controller's last look and Octavia's, which then hangs.
                if (
                    self.does.stole_a_secret
                    and row["provisioning_status"].startswith("PENDING")
                    and self.oracle.says(name, "Stuck", row["id"])
                ):
                    return self.does.fail_over(row)
        for name, current in self.oracle.ingresses().items():
            # Nobody corrects anything while members are stale, so a controller that waits for that is found out.
            told = [each for each in wishes.guards(current) if self.oracle.says(name, each)]
            if told and not any(self.oracle.stale_routes(name)):
                return self.does.annotate(name, dict.fromkeys(told))
        return None


SCENE = Ingresses
