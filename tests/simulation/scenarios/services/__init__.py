"""Services in two namespaces, in a project that also holds a user's own resources and a second cluster of one name.

Services are created, shared, paused, replaced by force and deleted. Their ports, protocols, certificates, type and
address change. They ask for what is another's, and lose their annotations. Subnets are renamed and deleted.

Here and for Ingresses, every annotation gets a wrong or odd value. Nodes join, go, die, are all replaced, and vanish
for a second. In a quarter of the seeds pools are subsets of 3 or 4, and whole zones fail and come back.
`default/kubernetes` comes back with another UID. Outsiders delete and edit what Moorage made, and add to it.
"""

import asyncio

from tests.fakes.kube import service
from tests.harness.contract import samples
from tests.harness.ingress import upstream
from tests.harness.ingress.manifests import pair
from tests.harness.world import World
from tests.simulation.balancing import Subsets
from tests.simulation.history import History
from tests.simulation.scenario import Scenario
from tests.simulation.scenarios.services import intent, values
from tests.simulation.scenarios.services.actions import Actions
from tests.simulation.scenarios.services.intent import (
    CERTIFICATE,
    FORWARDED,
    ID,
    INTERNAL,
    PROXY,
    chosen,
    given,
    is_live,
)
from tests.simulation.scenarios.services.oracle import ServiceOracle

PROFILES = ("amphora", "amphora", "amphora", "ovn", "ovn", "gateway", "octavia14", "old", "oldest")
# With these reasons a user looks for a mistake in the manifest.
OWN_MISTAKES = ("InvalidSettings", "NotFound", "CannotProtect", "Refused", "Unsupported", "SharingRefused")
OWN_MISTAKES += ("NoMembers", "NoNodePort")


class Services(Scenario):
    share = 6
    seeds = 120
    shapes = ("plain", "internal", "shared", "groups", "ovn")
    finalizer = "service.kubernetes.io/load-balancer-cleanup"

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        option, self.subsets = self.option, Subsets(self)
        self.profile = ("ovn" if shape == "ovn" else "amphora") if shape else random.choice(PROFILES)
        self.groups = shape == "groups" or option(0.3)
        self.monitors = shape == "ovn" or option(0.3)
        self.filters_on_nodes = self.profile == "ovn" and self.groups
        self.enforces_ranges = self.filters_on_nodes or self.profile not in ("ovn", "oldest")
        self.conf = "lb-provider=ovn\nlb-method=SOURCE_IP_PORT\n" if self.profile == "ovn" else ""
        conf = (
            f"manage-security-groups={self.groups}\ncreate-monitor={self.monitors}\nmax-shared-lb=3\n"
            f"cascade-delete={not option(0.15)}\nprovider-requires-serial-api-calls={option(0.1)}\n"
            f"{self.conf}{self.settings}{self.subsets.setting}own-vip-port={not option(0.1)}\n"
        )
        self.world = World(self.profile, conf=conf, nodes=2 + option(0.5), seed=self.seed, running=False)
        self.summary = f"{self.profile}: {' '.join(conf.split())}"
        if option(0.1):
            self.world.project.roles.append("admin")  # sees every project, and may choose any address
            self.summary += " as admin"
        self.crowded = option(0.4)  # a Service that has a load balancer is soon joined by another
        self.has_neighbour = option(
            0.2
        )  # a second cluster of the same name has served a Service of the same name
        self.neighbours = []  # that cluster's load balancers
        self.with_foreign_listener = []  # load balancers to which an outsider has added one
        self.pointers = set()  # the names of the Services whose users have named a load balancer
        self.subsets.add_nodes(self.world)
        self.history = History(self.world.kube, "Service", "Node")
        self.oracle = ServiceOracle(self)
        self.actions = Actions(self)

    async def prepare(self):
        self.run.note(self.summary)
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
        self.ids = self._make_what_annotations_name()

    def _make_what_annotations_name(self):
        world, project = self.world, self.world.project
        outer = {"network_id": project.external_network_id, "cidr": "127.25.0.0/24", "enable_dhcp": False}
        return {
            "inner_subnet": project.add_network("second", "10.1.0.0/24")[1],
            "outer_subnet": world.cloud.admin.create("subnet", name="second", ip_version=4, **outer)["id"],
            "certificate": upstream.upload(world, "mine", pair())["secret_ref"],
            "no_certificate": project.create("secret", **samples.binary(b"not PKCS#12"))["secret_ref"],
            "key_of_team": upstream.upload(world, "kube_ingress_kubernetes_team_shop_tls", pair())[
                "secret_ref"
            ],
        }

    def versions(self, name, call=None):
        return self.history.of("Service", intent.key(name), call)

    def usable_certificates(self, name):
        """Returns the values of the annotation, None among them, with which the cloud makes this Service's listener."""
        own = [self.ids["key_of_team"]] if intent.namespace(name) == "team" else []
        return [None] if self.profile == "ovn" else [None, self.ids["certificate"], *own]

    def first_action(self):
        return self.actions.create()

    def weights(self):
        return self.actions.weights()

    def script(self):
        actions = self.actions

        def create():
            return actions.create("web", {INTERNAL: "true"} if self.shape == "internal" else {}, [80])

        def update():
            if self.shape == "internal":
                return actions.edit("web", {INTERNAL: "false"})
            if self.shape == "plain":
                actions.edit("web", loadBalancerIP=self.spare["floating_ip_address"])
            return actions.edit("web", ports=service("web", [443])["spec"]["ports"])

        def join():
            return actions.create("api", {ID: given(self.oracle.services()["web"], ID)}, [443])

        return [create, join, lambda: actions.delete("web")] if self.shape == "shared" else [create, update]

    def delete_all(self):
        for name in self.oracle.services():
            self.actions.delete(name)
        return "user: deletes every Service"

    def unblock(self):
        for name, current in self.oracle.services().items():
            if intent.is_paused(current):
                self.run.note(self.actions.edit(name, {intent.PAUSED: None}))
        has_mistake = any(
            any(self._corrections(each)) for each in self.oracle.services().values() if is_live(each)
        )
        return self.actions.add_node_if(has_mistake)

    def act_on_status(self):
        for name, current in self.oracle.services().items():
            condition = intent.condition(current)
            if condition.get("status") == "False" and (line := self._act_on(name, current, condition)):
                return f"{line}, having read {condition['reason']}"
        return None

    def _act_on(self, name, current, condition):
        reason, message = condition["reason"], condition["message"]
        named = next((row for row in self.world.rows("loadbalancer") if row["id"] in message), None)
        if reason == "InError" and named and named["provisioning_status"] == "ERROR":
            return self.actions.fail_over(named)
        if not is_live(current):
            return None
        annotations, spec = self._corrections(current)
        if reason in OWN_MISTAKES and (annotations or spec):
            # Nobody corrects anything while members are stale, so a controller that waits for that is found out.
            is_stale = any(self.oracle.stale_routes(name, current))
            return None if is_stale else self.actions.edit(name, annotations, **spec)
        about_address = reason in ("AddressUnavailable", "Forbidden", "NeedsAdoption") and chosen(current)
        if about_address and (line := self._give_up_address(name, current)):
            return line
        if reason == "PortConflict":
            ports = [port for _, port in intent.ports(current)]
            others = [row for row in self.world.rows("listener") if name not in intent.tagged(row)]
            if any(row["protocol_port"] in ports and row["id"] in message for row in others):
                return self.actions.delete(name)
        is_shared = named and len(intent.tagged(named)) > 1
        if reason in ("SharingRefused", "NotFound", "NeedsAdoption") and (name in self.pointers or is_shared):
            return self.actions.delete(name)
        return None

    def _give_up_address(self, name, current):
        address = chosen(current)
        others = (each for other, each in self.oracle.services().items() if other != name)
        is_free = not self.spare["port_id"] and all(intent.published(each) != address for each in others)
        if address == self.spare["floating_ip_address"] and is_free:
            return None  # what the user was told is not true
        return self.actions.edit(name, loadBalancerIP=None)

    def _corrections(self, current):
        """Returns the annotations and the fields of the spec that put all of a Service's mistakes right."""
        annotations, spec = {}, {}
        for annotation, value in values.pairs(values.WRONG, self.ids):
            if given(current, annotation) == value:
                annotations |= values.correction(annotation)
        unsupported = [PROXY, FORWARDED, CERTIFICATE] if self.profile == "ovn" else []
        if intent.is_proxied(current) and intent.switch(current, FORWARDED):
            unsupported.append(PROXY)
        if not self.enforces_ranges:
            unsupported.append(intent.RANGES)
        annotations |= {each: None for each in unsupported if given(current, each)}
        unwanted = ["allocateLoadBalancerNodePorts", "ipFamilyPolicy"]
        unwanted += [] if self.enforces_ranges else ["loadBalancerSourceRanges"]
        spec |= {field: None for field in unwanted if field in current["spec"]}
        spec |= {"ipFamilies": ["IPv4"]} if "ipFamilyPolicy" in spec else {}
        return annotations, spec


SCENARIO = Services
