"""What the scenes share whose owners have a load balancer in front of the Nodes."""

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


def eligible(node):
    return EXCLUDED not in node["metadata"].get("labels", {})


def node_address(node):
    return node["status"]["addresses"][0]["address"]


def member_addresses(world):
    return [node_address(node) for node in world.kube.store.objects["Node"].values() if eligible(node)]


def behind(project, address):
    """(floating IP or None, load balancer or None)"""
    floating = next(iter(project.rows("floatingip", floating_ip_address=address)), None)
    where = {"vip_port_id": floating["port_id"]} if floating else {"vip_address": address}
    return floating, next(iter(project.rows("loadbalancer", **where)), None)


def group_complaints(stage, ending, wanted, used):
    """Of the security group whose name has this ending. `wanted` holds (protocol, node port)."""
    project = stage.world.project
    groups = [row for row in stage.made("security_group") if row["name"].endswith(ending)]
    if len(groups) != 1:
        yield f"{len(groups)} security groups end in {ending}"
        return
    (group,) = groups
    rules = project.rows("security_group_rule", security_group_id=group["id"])
    used.update(row["id"] for row in (group, *rules))
    opened = [(row["protocol"], row["port_range_min"]) for row in rules if row["direction"] == "ingress"]
    if sorted(opened) != sorted(wanted):
        yield f"the group {group['name']} opens {opened}, not {wanted}"
    ports = [row for row in project.rows("port") if group["id"] in row["security_groups"]]
    if sorted(row["fixed_ips"][0]["ip_address"] for row in ports) != sorted(member_addresses(stage.world)):
        yield f"the group {group['name']} is not on the ports of just the member Nodes"


def moves_only_our_groups(stage, call, row):
    """Whether this write to a foreign row only puts the controller's groups on a Node's port, or takes them off."""
    if (row.kind, call.method) != ("port", "PUT") or set(call.body["port"]) != {"security_groups"}:
        return False
    changed = set(row["security_groups"]) ^ set(call.body["port"]["security_groups"])
    if call.headers.get("if-match") not in (None, f"revision_number={row['revision_number']}"):
        changed = set()  # Neutron will refuse it
    return changed.isdisjoint(stage.foreign) and row["name"].startswith("node-")


class Upheavals:
    """The moves of Nodes, outsiders and the cloud's operator."""

    breakable = (
        "loadbalancer",
        "listener",
        "pool",
        "member",
        "healthmonitor",
        "floatingip",
        "security_group_rule",
    )
    fallible = ("loadbalancer", "listener", "pool", "member", "healthmonitor")

    def __init__(self, scene):
        self.scene, self.world, self.dice, self.pick = scene, scene.world, scene.dice, scene.pick
        self.kube, self.cloud, self.project = self.world.kube, self.world.cloud, self.world.project

    def churn(self):
        nodes = self.kube.store.objects["Node"]
        name, action = self.pick(nodes), self.dice.choice(("joins", "joins", "goes", "goes", "is toggled"))
        if not name or action == "joins":
            return f"{self.world.add_node()} joins"
        if action == "goes":
            self.kube.delete("Node", name)
        else:
            labels = {EXCLUDED: "true" if eligible(nodes[name]) else None}
            self.kube.patch("Node", name, {"metadata": {"labels": labels}})
        return f"{name} {action}"

    def roll(self):
        old = list(self.kube.store.objects["Node"])
        new = [self.world.add_node() for _ in range(2)]
        for name in old:
            self.kube.delete("Node", name)
        return f"{', '.join(new)} take the place of all other Nodes"

    def ensure_a_member(self):
        return None if member_addresses(self.world) else f"{self.world.add_node()} joins"

    def _made(self, *kinds):
        """A kind is drawn first, or members would get all the attention."""
        return self.pick(self.pick(filter(None, map(self.scene.stage.made, kinds))) or ())

    def vandalise(self):
        row = self._made(*self.breakable)
        return row and self.destroy(row)

    def destroy(self, row):
        self.project.delete(row.kind, row["id"])
        return f"outsider: deletes {row.kind} {row['id']}"

    def regroup(self):
        """A Node's port gets a group of the user's own, beside ours or in their place."""
        port = self.pick(row for row in self.project.rows("port") if row["name"].startswith("node-"))
        foreign, wipe = self.scene.stage.foreign, self.scene.chance(0.5)
        staying = [id for id in port["security_groups"] if id in foreign or not wipe]
        group = self.project.create("security_group", name="mine")
        self.project.update("port", port["id"], security_groups=[*staying, group["id"]])
        return f"outsider: gives port {port['id']} the groups {port['security_groups']}"

    def break_down(self):
        row = self._made(*self.fallible)
        if not row or row.root()["provisioning_status"] != "ACTIVE":
            return None
        self.cloud.force(row.kind, row["id"], "ERROR")
        return f"fault: {row.kind} {row['id']} goes to ERROR"

    def fail_over(self, balancer):
        """A failover also finishes whatever hangs from the load balancer."""
        for row in balancer.tree():
            self.cloud.force(row.kind, row["id"], "ACTIVE")
        return f"operator: repairs {balancer['id']}"
