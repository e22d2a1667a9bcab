"""Judges the cloud from what is published: the endpoint, each providerID, and all that hangs from them."""

from moorage.frontends.clusterapi.api.conversion import convert
from tests.harness.clusterapi.manifests import condition, provisioned
from tests.simulation.scenario import Oracle, Violation


def is_live(found):
    return bool(found) and not found["metadata"].get("deletionTimestamp")


def server_id(machine):
    """The id of the server that it has published as running."""
    if machine["kind"] == "OpenStackServer":
        booted = "moorage/provisioned-as" in machine["metadata"].get("annotations", {})
        return machine.get("status", {}).get("instanceID", "") if booted else ""
    return machine["spec"].get("providerID", "").rpartition("/")[2]


class ClusterOracle(Oracle):
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.project, self.cloud = scenario.world.project, scenario.world.cloud
        self._brought_back = set()  # the members that a late write made after their machines went

    def cluster(self):
        found = self.world.cluster()
        return found and convert(found, "v1beta2")

    def machines(self):
        """Those of the cluster, and the servers that stand alone."""
        found = self.world.kube.list("OpenStackMachine") + self.world.kube.list("OpenStackServer")
        return {each["metadata"]["name"]: each for each in found}

    def _owners(self):
        return {"demo": self.cluster(), "pool": self.world.find("pool"), **self.machines()}

    def _claimed(self):
        """{server: address}, for each IPAddress whose claim exists."""
        claims = {each["metadata"]["name"] for each in self.world.kube.list("IPAddressClaim")}
        found = {
            each["metadata"]["name"]: each["spec"]["address"] for each in self.world.kube.list("IPAddress")
        }
        return {name.removesuffix("-floating-ip-address"): found[name] for name in found if name in claims}

    def paused(self):
        return self.world.kube.get("Cluster", "default/demo")["spec"].get("paused")

    def _made(self, kind, **fields):
        return [row for row in self.scenario.run.made(kind) if fields.items() <= row.items()]

    def _address(self, machine):
        ports = self.project.rows("port", device_id=server_id(machine)) if server_id(machine) else ()
        return next((port["fixed_ips"][0]["ip_address"] for port in ports), None)

    def _behind(self, cluster):
        """Returns the floating IP and the load balancer at its endpoint. Either may be None."""
        host = cluster["spec"].get("controlPlaneEndpoint", {}).get("host")
        floating = next(iter(self.project.rows("floatingip", floating_ip_address=host)), None)
        balancers = self.project.rows("loadbalancer", vip_port_id=floating["port_id"]) if floating else ()
        return floating, next(iter(balancers), None)

    # Once the faults have stopped

    def mismatches(self):
        used = []
        for name, each in self._owners().items():
            if each and not is_live(each):
                yield f"hang: {name} is not let go: {condition(each).get('message')}"
            elif each:
                if condition(each).get("status") != "True" or not (name == "pool" or provisioned(each)):
                    yield f"hang: {name} is not ready: {condition(each)}"
                yield from self._differences(name, each, used)
        ids = {row["id"] for row in used}
        for row in self.scenario.run.made():
            if row["id"] not in ids:
                yield f"duplicate or leak: nothing has a use for {row.kind} {row['id']} {row.get('name')}"
        for kind in ("IPAddressClaim", "IPAddress"):
            for each in self.world.kube.list(kind):
                if each["metadata"]["name"].removesuffix("-floating-ip-address") not in self.machines():
                    yield f"leak: the {kind} {each['metadata']['name']} has outlived its server"
        for port, trunk in self.scenario.subports.items():
            if self.cloud.row("port", port) and not self.cloud.row("trunk", trunk):
                yield f"leak: the subport {port} has outlived its trunk"
        if not self.world.all() and self.world.kube.list("Secret"):
            yield "leak: the Secret is still held"

    def unexplained_waits(self):
        for name, each in {} if self.paused() else self._owners().items():
            said = condition(each)
            explained = said.get("status") == "False" and said["reason"] != "Provisioning"
            if not each or (explained and self.scenario.run.has_warning(each, "Failed: ", "Waiting: ")):
                continue
            yield from self._differences(name, each, []) if is_live(each) else [f"{name} is not let go"]

    def _differences(self, name, found, used):
        if name == "demo":
            return self._cluster(found, used)
        if name == "pool":
            return self._pool(found, used)
        return self._server(name, server_id(found), found["spec"], used)

    def _pool(self, pool, used):
        status, claimed = pool.get("status", {}), sorted(self._claimed().values())
        if status.get("claimedIPs") != claimed or len(set(claimed)) != len(claimed):
            yield f"the pool has given out {claimed}, and says {status.get('claimedIPs')}"
        for address in (*claimed, *status.get("availableIPs", ())):
            found = self._made("floatingip", floating_ip_address=address)
            used += found
            if not found:
                yield f"the pool names {address}, which does not exist"

    def _cluster(self, cluster, used):
        spec, status = cluster["spec"], cluster.get("status", {})
        if not self.scenario.borrowing:
            yield from self._network(status, used)
        if self.scenario.grouped:
            yield from self._groups(spec, status, used)
        if "bastion" in spec and spec["bastion"].get("enabled", True):
            bastion = status.get("bastion", {})
            yield from self._server("demo-bastion", bastion.get("id"), spec["bastion"]["spec"], used)
            ports = [row["id"] for row in self._made("port", device_id=bastion.get("id"))]
            floating = self._made("floatingip", floating_ip_address=bastion.get("floatingIP"))
            used += floating
            if not ports or [row["port_id"] for row in floating] != ports:
                yield "the bastion is not at the address that it publishes"

        floating, balancer = self._behind(cluster)
        planes = [each for name, each in self.machines().items() if "cp" in name and is_live(each)]
        addresses = sorted(filter(None, map(self._address, planes)))
        used += [floating] if floating else []
        if not floating or (self.scenario.balanced and not balancer):
            yield "there is nothing at the endpoint"
        elif balancer:
            used += [*balancer.tree(), self.cloud.row("port", balancer["vip_port_id"])]
            yield from self._balancer(spec["apiServer"]["managedLoadBalancer"], balancer, addresses)
        elif addresses and floating["fixed_ip_address"] not in addresses:
            yield f"the endpoint leads to {floating['fixed_ip_address']}, and not to one of {addresses}"

    def _network(self, status, used):
        network, router = (status.get(name, {}).get("id") for name in ("network", "router"))
        found = [
            self._made("network", id=network),
            self._made("subnet", network_id=network),
            self._made("router", id=router),
            self._made("port", network_id=network, device_id=router),
        ]
        used += [row for rows in found for row in rows]
        if list(map(len, found)) != [1] * 4:
            yield f"the cluster has {list(map(len, found))} networks, subnets, routers and interfaces"

    def _groups(self, spec, status, used):
        managed = spec["managedSecurityGroups"]
        bastion = "bastion" in spec and spec["bastion"].get("enabled", True)
        everything = managed.get("allowAllInClusterTraffic")
        shared = {None if everything else 10250, *([22] if bastion else ())}
        users = {rule["portRangeMin"] for rule in managed.get("workerNodesSecurityGroupRules", ())}
        wanted = {
            "controlPlane": {*shared, 6443, *(() if everything else [2379])},
            "worker": {*shared, 30000, *users},
            **({"bastion": {22}} if bastion else {}),
        }
        for role, ports in wanted.items():
            id = status.get(f"{role}SecurityGroup", {}).get("id")
            rules = self._made("security_group_rule", security_group_id=id)
            used += [*self._made("security_group", id=id), *rules]
            if (opened := {r["port_range_min"] for r in rules if r["direction"] == "ingress"}) != ports:
                yield f"the {role} group opens {opened}, not {ports}"

    def _balancer(self, spec, balancer, addresses):
        kinds = ["healthmonitor", "listener", "loadbalancer", "pool"]
        if sorted(row.kind for row in balancer.tree() if row.kind != "member") != kinds:
            yield f"the load balancer is made of {[row.kind for row in balancer.tree()]}"
            return
        for row in balancer.tree():
            if row["provisioning_status"] != "ACTIVE":
                yield f"{row.kind} {row['id']} is {row['provisioning_status']}"
        (listener,), (pool,) = balancer.below("listener"), balancer.below("pool")
        if listener["default_pool_id"] != pool["id"]:
            yield "the listener has no pool"
        # With no machine to be seen the members are left alone, since those of a moved cluster come later.
        left = () if any("cp" in name for name in self.machines()) else self._brought_back
        members = sorted(row["address"] for row in pool.below("member") if row["id"] not in left)
        if members != addresses:
            yield f"the members are {members}, not {addresses}"
        allowed = {cidr for cidr in listener["allowed_cidrs"] or () if cidr.startswith("19")}
        if allowed != set(spec.get("allowedCIDRs") or ()):
            yield f"the listener lets in {listener['allowed_cidrs']}"

    def _server(self, name, id, spec, used):
        servers = self._made("server", id=id, name=name, status="ACTIVE")
        ports = self._made("port", device_id=id) if id else []
        volumes = self._made("volume", name=f"{name}-root", status="in-use")
        used += [*servers, *ports, *volumes]
        if [len(servers), len(ports), len(volumes)] != [1, 1, "rootVolume" in spec]:
            yield f"{name} has {len(servers)} active servers, {len(ports)} ports and {len(volumes)} volumes"
        elif bool(servers[0]["config_drive"]) != spec.get("configDrive", False):
            yield f"{name} was made from an earlier spec"
        else:
            trunks = self._made("trunk", port_id=ports[0]["id"])
            used += trunks
            if len(trunks) != spec.get("trunk", False):
                yield f"{name} has {len(trunks)} trunks"
            attached = [
                row["floating_ip_address"] for row in self._made("floatingip", port_id=ports[0]["id"])
            ]
            if "floatingIPPoolRef" in spec and attached != [self._claimed().get(name)]:
                yield f"{name} has the floating IPs {attached}, and not the one that it has claimed"

    # At each write

    def may_write(self, call, row):
        return self.may_go(row)

    def may_go(self, row):
        """A subport goes with its trunk, once that has no server."""
        if row["id"] not in self.scenario.subports:
            return False
        trunk = self.cloud.row("trunk", self.scenario.subports[row["id"]])
        return not trunk or not self.cloud.row(
            "server", self.cloud.row("port", trunk["port_id"])["device_id"]
        )

    def before_write(self, call):
        if loss := self._loss(call):
            raise Violation(f"collateral: {call} {loss}")

    def after_effect(self, call):
        if call.fault == "late":
            staying = {self._address(each) for each in self.machines().values() if is_live(each)}
            members = (row for row in call.created if row.kind == "member")
            self._brought_back |= {row["id"] for row in members if row["address"] not in staying}

    def _loss(self, call):
        cluster, target = self.cluster(), call.parts[-1]
        serving = {
            name: each
            for name, each in self.machines().items()
            if is_live(each) and self.cloud.row("server", server_id(each))
        }
        if call.method == "POST" and target == "servers":
            machine = self.machines().get(call.body["server"]["name"])
            return machine and server_id(machine) and "makes a second server for a machine that has booted"
        if call.method == "DELETE" and target in map(server_id, serving.values()):
            return "deletes the server of a machine that is wanted"
        address = (self.cloud.row("floatingip", target) or {}).get("floating_ip_address")
        if call.method == "DELETE" and address in self._claimed().values():
            return "deletes an address that is claimed"
        floating, balancer = self._behind(cluster) if is_live(cluster) else (None, None)
        published = [floating, balancer, *(balancer.below("listener") if balancer else ())]
        if call.method == "DELETE" and any(row and row["id"] == target for row in published):
            return "takes the endpoint away"
        if not balancer or balancer["provisioning_status"] == "ERROR":
            return None
        present = (row for row in balancer.tree() if row.kind == "member")
        members = {row["address"] for row in present if row["id"] not in self._brought_back}
        if call.method == "DELETE" and call.service == "compute":
            (machine,) = [each for each in self.machines().values() if server_id(each) == target] or [None]
            return machine and self._address(machine) in members and "deletes a server that is still a member"
        if call.method == "PUT" and target == "members":
            # A batch that is overtaken on its way cannot know of a member that was made after it was sent.
            newer = (row for row in balancer.tree() if self.scenario.run.is_newer(row, call))
            dropped = members - {each.get("address") for each in (*call.body["members"], *newer)}
            return next((f"drops {n}" for n, each in serving.items() if self._address(each) in dropped), None)
        return None
