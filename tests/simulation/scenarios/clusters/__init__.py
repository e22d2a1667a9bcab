"""A Cluster API cluster and its machines, in a project that also holds a user's own server and address.

The cluster has a made or borrowed network, a load balancer or a floating IP, groups, a bastion and volumes. Machines
and lone servers, some with trunks, subports or a pool's address, are added, rolled and lose their servers. The
credential is replaced.
"""

from moorage.frontends.clusterapi.api.conversion import GROUP, convert
from tests.fakes.cloud.work import OPERATIONS
from tests.harness.clusterapi import manifests
from tests.harness.clusterapi.manifests import POOL, SMALL
from tests.harness.clusterapi.world import Management
from tests.simulation.scenario import Scenario
from tests.simulation.scenarios.clusters.oracle import ClusterOracle, is_live, server_id

PROFILES = ("amphora", "amphora", "amphora", "ovn", "gateway", "old")
RANGES = (None, ["192.0.2.0/24"], ["192.0.2.0/24", "198.51.100.7/32"])
EDITED = {"spec": {**SMALL, "configDrive": True}}
RULE = {"name": "extra", "direction": "ingress", "protocol": "tcp", "remoteManagedGroups": ["worker"]}


class Clusters(Scenario):
    share = 2
    seeds = 20
    shapes = ("rolled", "with a bastion", "with a pool")
    stride = 13
    operations = tuple(name for name in OPERATIONS if "l7" not in name)
    quotas = ("network", "router", "port", "floatingip", "loadbalancer", "member", "security_group_rule")
    quotas += ("server", "volume", "trunk")
    services = denying_services = (*Scenario.services, "compute")

    def __init__(self, random, shape=None):
        super().__init__(random, shape)
        option = self.option
        self.profile = "amphora" if shape else random.choice(PROFILES)
        version = "v1beta1" if option(0.3) else "v1beta2"
        self.world = Management(
            self.profile, version=version, conf=self.settings, seed=self.seed, running=False
        )
        self.borrowing, self.balanced, self.grouped = option(0.25), not option(0.25), not option(0.3)
        self.extras = shape == "with a bastion"  # and a root volume, and one floating IP for an endpoint
        self.pooled = shape == "with a pool" or option(0.4)  # then the sweep's servers have trunks too
        if self.extras or shape == "with a pool":
            self.balanced = self.grouped = False
        self.summary = f"{self.profile}, {version}"
        self.oracle = ClusterOracle(self)
        self.lost = set()  # the ids of servers that an outsider has deleted
        self.subports = {}  # the id of its trunk, by port
        self._machines = 0
        self._foreign_ports = []

    async def prepare(self):
        self.run.note(self.summary)
        self.world.cloud.after.append(self.oracle.after_effect)
        project = self.world.project
        if not self.shape:
            server = project.add_server("cp-1", "10.0.0.7")
            (port,) = project.rows("port", device_id=server["id"])
            project.create("floatingip", floating_network_id=project.external_network_id, port_id=port["id"])

    # What users do

    def first_action(self):
        project = self.world.project
        balancer = {"provider": "ovn"} if self.profile == "ovn" else {}
        spec = {"apiServer": {"managedLoadBalancer": balancer} if self.balanced else {}}
        if self.borrowing:
            spec |= {"network": {"id": project.network_id}, "router": {"id": project.router_id}}
        else:
            spec["managedSubnets"] = [{"cidr": "10.6.0.0/24"}]
        spec |= {"managedSecurityGroups": {}} if self.grouped else {}
        spec |= {"bastion": {"spec": SMALL}} if self.extras or self.option(0.3) else {}
        self.world.add_cluster(base=spec)
        if self.pooled:
            self.world.kube.apply(manifests.pool(policy="Retain" if self.option(0.4) else "Delete"))
        return f"user: creates {spec}; {self.add_machine('cp')}"

    def weights(self):
        return {
            self.add_machine: 5,
            self.add_server: 1.5,
            self.add_subport: 1,
            self.delete_machine: 3,
            self.roll: 3,
            self.edit_bastion: 2,
            self.edit_rules: 1,
            self.edit_ranges: 1,
            self.replace_credential: 1.5,
            self.pause: 0.7,
            self.lose_server: 1,
            self.lose_part: 2,
            self.add_foreign_listener: 0.5,
        }

    def script(self):
        if self.pooled:
            return [self.first_action, self.add_server, self.add_subport, self.delete_machine]
        return [self.first_action, (lambda: self._edit(bastion=EDITED)) if self.extras else self.roll]

    def _live_machines(self):
        return [name for name, each in self.oracle.machines().items() if is_live(each)]

    def add_machine(self, role=None):
        if len(self._live_machines()) == 3:
            return None
        self._machines += 1
        name = f"{role or self.pick(('cp', 'cp', 'md'))}-{self._machines}"
        spec = {"rootVolume": {"sizeGiB": 5}} if self.extras or self.option(0.25) else {}
        spec |= {"trunk": True} if (self.shape and self.pooled) or self.option(0.25) else {}
        # Without a load balancer, the control plane's ports are for the endpoint's address.
        if self.pooled and (self.balanced or "cp" not in name) and (self.shape or self.chance(0.6)):
            spec["floatingIPPoolRef"] = POOL
        (self.world.add_server if role == "vm" else self.world.add_machine)(name, **spec)
        return f"user: adds {name} {spec}"

    def add_server(self):
        return self.add_machine("vm")

    def delete_machine(self, name=None):
        if name := name or self.pick(self._live_machines()):
            self.world.delete(name)
            return f"user: deletes {name}"
        return None

    def roll(self):
        name = self.pick(self._live_machines())
        return name and f"{self.delete_machine(name)}; {self.add_machine(name[:2])}"

    def _edit(self, **spec):
        patch = {"apiVersion": f"{GROUP}/v1beta2", "kind": "OpenStackCluster", "spec": spec}
        self.world.edit(**convert(patch, self.world.version)["spec"])
        return f"user: sets {spec}"

    def edit_bastion(self):
        bastion = {"enabled": self.chance(0.7), "spec": {**SMALL, "configDrive": self.chance(0.5)}}
        return self._edit(bastion=bastion)

    def edit_rules(self):
        port = self.pick((179, 4240))
        rules = [{**RULE, "portRangeMin": port, "portRangeMax": port}]
        groups = {"allowAllInClusterTraffic": self.chance(0.3), "workerNodesSecurityGroupRules": rules}
        return self._edit(managedSecurityGroups=groups) if self.grouped else None

    def edit_ranges(self):
        if not self.balanced or self.profile == "ovn":
            return None
        return self._edit(apiServer={"managedLoadBalancer": {"allowedCIDRs": self.pick(RANGES)}})

    def replace_credential(self):
        project = self.world.project
        self.world.use(project.auth(project.credential()))
        return "user: puts a new credential into the Secret"

    def pause(self, paused=True):
        self.world.kube.patch("Cluster", "default/demo", {"spec": {"paused": paused}})
        return f"user: sets paused to {paused}"

    def delete_all(self):
        self.world.delete_everything()
        return "user: deletes the namespace"

    def unblock(self):
        while self._foreign_ports:
            self.world.project.delete("port", self._foreign_ports.pop()["id"])
        return self.pause(False) if self.oracle.paused() else None

    def act_on_status(self):
        cloud = self.world.cloud
        for name, each in {"demo": self.oracle.cluster(), **self.oracle.machines()}.items():
            said = manifests.condition(each)
            reason, message = said.get("reason"), said.get("message", "")
            for row in self.world.rows("loadbalancer") if reason == "InError" else ():
                if row["id"] in message and row["provisioning_status"] == "ERROR":
                    for part in row.tree():  # as a failover does
                        cloud.force(part.kind, part["id"], "ACTIVE")
                    return f"operator: repairs {row['id']}"
            for row in self.world.rows("volume") if reason == "InError" else ():
                if row["id"] in message and row["status"] == "error_deleting":
                    cloud.force("volume", row["id"], "error")
                    return f"operator: resets {row['id']}"
            if reason == "InstanceDeleted" and is_live(each) and server_id(each) in self.lost:
                return f"{self.delete_machine(name)}, having read {reason}"
        return None

    # What outsiders do

    def lose_server(self):
        if row := self.pick(row for row in self.run.made("server") if row["status"] == "ACTIVE"):
            self.lost.add(row["id"])
            self.world.project.delete("server", row["id"])
            return f"somebody deletes the server {row['name']}"
        return None

    def add_subport(self):
        """As software on a running server does."""
        running = {row["id"] for row in self.run.made("server") if row["status"] == "ACTIVE"}
        live = running & {server_id(each) for each in self.oracle.machines().values() if is_live(each)}
        trunks = (
            row
            for row in self.run.made("trunk")
            if self.world.cloud.row("port", row["port_id"])["device_id"] in live
        )
        if trunk := self.pick(trunks):
            project = self.world.project
            port = project.create("port", network_id=project.network_id)
            self.subports[port["id"]] = trunk["id"]
            project.call(
                "PUT",
                "network",
                f"/trunks/{trunk['id']}/add_subports",
                {"sub_ports": [{"port_id": port["id"]}]},
            )
            return f"a server adds a subport to {trunk['name']}"
        return None

    def lose_part(self):
        kind = self.pick(("pool", "listener", "member", "healthmonitor", "security_group_rule"))
        if row := self.pick(self.run.made(kind)):
            self.world.project.delete(kind, row["id"])
            return f"somebody deletes the {kind} {row['id']}"
        return None

    def add_foreign_listener(self):
        if subnet := self.pick(self.run.made("subnet")):
            self._foreign_ports.append(self.world.project.create("port", network_id=subnet["network_id"]))
            return "somebody puts a port on the cluster's network"
        return None


SCENARIO = Clusters
