"""What the scenarios share whose owners have a load balancer in front of the Nodes."""

import asyncio
import itertools
import json
import re

from tests.fakes.kube import service
from tests.simulation.run import LEDGER

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
ZONE = "topology.kubernetes.io/zone"
MAX_MEMBERS = "moorage/max-members"
OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}
NOBODY = "00000000-0000-4000-8000-000000000000"  # the id of nothing
TIMEOUTS = {  # with their defaults
    "timeout-client-data": 50000,
    "timeout-member-connect": 5000,
    "timeout-member-data": 50000,
    "timeout-tcp-inspect": 0,
}

_OWNER_IN_MARK = re.compile(r"moorage:1:[\w.-]+:([\w.-]+):[\w.-]+:([\w.-]+)")

# Nodes and members


def is_eligible(node):
    return EXCLUDED not in node["metadata"].get("labels", {}) and not node["spec"].get("taints")


def is_healthy(node):
    return is_eligible(node) and node["status"]["conditions"][0]["status"] == "True"


def node_address(node):
    return node["status"]["addresses"][0]["address"]


def node_addresses(world, test=is_eligible):
    return sorted(node_address(node) for node in world.kube.store.objects["Node"].values() if test(node))


def are_members(world, addresses, *, monitored):
    """Says whether a pool may have just these addresses.

    Nodes that have gone silent all stay if they are the majority. Otherwise only a monitor can excuse them.
    """
    eligible, healthy = node_addresses(world), node_addresses(world, is_healthy)
    if 2 * len(healthy) < len(eligible):
        return sorted(addresses) == eligible
    return sorted(addresses) == healthy or (monitored and sorted(addresses) == eligible)


def dead_members(world, addresses):
    """Returns those of the addresses whose Nodes are there, and are silent or out of service."""

    def is_dead(node):
        return not is_healthy(node) and EXCLUDED not in node["metadata"].get("labels", {})

    return sorted(set(addresses) & set(node_addresses(world, is_dead)))


def is_monitored(pool):
    """Says whether a monitor would find a dead Node. OVN's skips a port that is down."""
    return bool(pool.below("healthmonitor")) and pool.root()["provider"] != "ovn"


def wrong_members(world, pool, subject, size=0):
    """Yields a line if the pool does not lead to the present Nodes, or with a `size`, to that many of them."""
    addresses = sorted(row["address"] for row in pool.below("member"))
    if size and pool.root()["provider"] != "ovn":
        yield from _wrong_subset(world, addresses, subject, size, monitored=is_monitored(pool))
        return
    if are_members(world, addresses, monitored=is_monitored(pool)):
        return
    healthy, dead = node_addresses(world, is_healthy), dead_members(world, addresses)
    if dead and addresses == sorted(healthy + dead):
        yield f"lost traffic: {subject} leads to the dead Nodes {dead}"
    else:
        yield f"stale route: {subject} leads to {addresses}"


def _wrong_subset(world, addresses, subject, size, *, monitored):
    eligible, healthy = set(node_addresses(world)), set(node_addresses(world, is_healthy))
    live, dead = healthy.intersection(addresses), dead_members(world, addresses)
    may_stay = eligible if monitored or 2 * len(healthy) < len(eligible) else healthy
    zones = {
        node_address(n): n["metadata"]["labels"][ZONE] for n in world.kube.store.objects["Node"].values()
    }
    strays = sorted(set(addresses) - may_stay)
    if strays and set(strays) <= set(dead):
        yield f"lost traffic: {subject} leads to the dead Nodes {strays}"
    elif strays:
        yield f"stale route: {subject} leads to {strays}"
    elif len(live) < min(size, len(healthy)) or (eligible and not addresses):
        yield f"stale route: {subject} has {len(live)} live members, with {len(healthy)} Nodes to choose from"
    elif unused := {zones[each] for each in healthy} - {zones[each] for each in live}:
        yield f"lost traffic: {subject} would fail with its zones, since it has no member in {sorted(unused)}"


class Subsets:
    """A quarter of the seeds have pools of 3 or 4, and more Nodes than that in up to three zones."""

    def __init__(self, scenario):
        drawn = not scenario.shape and scenario.seed % 4 == 0
        self.size = scenario.random.choice((3, 4)) if drawn else 0
        self.zones = "abc"[: scenario.random.choice((2, 3))] if drawn else ""
        self.nodes_vanished = False
        self.failed_zone = ""
        self.setting = f"max-members={self.size}\n" if drawn else ""

    def add_nodes(self, world):
        if self.size:
            for _ in range(4):
                world.add_node()
            for name, zone in zip(world.kube.store.objects["Node"], itertools.cycle(self.zones)):
                world.kube.patch("Node", name, {"metadata": {"labels": {ZONE: zone}}})

    def size_for(self, owner, *, local):
        """Returns the members that a pool of this Service or Ingress needs, with 0 for all."""
        return 0 if local or given(owner, MAX_MEMBERS) == "0" else self.size


def needlessly_dropped(scenario, call, pool, staying):
    """Returns the names of the healthy Nodes that this write takes out of the pool."""
    # A write that is overtaken on its way cannot know of a member that was made after it was sent.
    known = [row for row in pool.below("member") if not scenario.run.is_newer(row, call)]
    known = [row for row in known if row["provisioning_status"] != "PENDING_DELETE"]  # judged already
    dropped = {row["address"] for row in known} - set(staying)
    names = (scenario.actions.node_names.get(address) for address in sorted(dropped))
    healthy = [name for name in names if scenario.history.of("Node", name, call).steadily(is_healthy)]
    successors = set(staying) - {row["address"] for row in known}
    if not scenario.subsets.size or len(successors) < len(healthy):
        return healthy
    # A subset never shrinks. It exchanges members only to reach another zone, or when they seem to have gone.
    nodes = scenario.world.kube.store.objects["Node"]
    zones = {node_address(each): each["metadata"]["labels"][ZONE] for each in nodes.values()}
    reached = {
        zones.get(row["address"])
        for row in known
        if scenario.history.of("Node", row["name"], call).steadily(is_healthy)
    }
    has_cause = scenario.subsets.nodes_vanished or not reached.issuperset(map(zones.get, successors))
    is_new_pool = "members" not in call.parts  # a listener is pointed at one, which has drawn its own
    return [] if has_cause or is_new_pool else healthy


def behind(project, address):
    """Returns the floating IP and the load balancer that answer at this address. Either may be None."""
    floating = next(iter(project.rows("floatingip", floating_ip_address=address)), None)
    where = {"vip_port_id": floating["port_id"]} if floating else {"vip_address": address}
    return floating, next(iter(project.rows("loadbalancer", **where)), None)


# Security groups


def group_mismatches(run, ending, wanted, used):
    """Judges the security group whose name has this ending. `wanted` holds (protocol, node port)."""
    project = run.world.project
    groups = [row for row in run.made("security_group") if row["name"].endswith(ending)]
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
    if not are_members(run.world, [row["fixed_ips"][0]["ip_address"] for row in ports], monitored=True):
        yield f"the group {group['name']} is not on the ports of just the member Nodes"


def changes_only_our_groups(run, call, row):
    """Says whether this write only puts the controller's groups on a Node's port, or takes them off."""
    if (row.kind, call.method) != ("port", "PUT") or set(call.body["port"]) != {"security_groups"}:
        return False
    changed = set(row["security_groups"]) ^ set(call.body["port"]["security_groups"])
    return is_outdated(call, row) or (changed.isdisjoint(run.foreign) and row["name"].startswith("node-"))


def is_outdated(call, row):
    """Says whether Neutron will refuse this write, since it names an older revision of the row."""
    return call.headers.get("if-match") not in (None, f"revision_number={row['revision_number']}")


# Owners


class Owners:
    """Tells which owner a mark names, and checks that none is let go while the cloud still has its marks."""

    def __init__(self, scenario, kind):
        self._scenario, self._kind = scenario, kind
        self._names = {}  # by the hash that an owner's ledger and its marks both have
        scenario.world.kube.store.listeners.append(self._on_revision)

    def of(self, row, key=None):
        """Returns the names of the owners whose marks are on a row or a body; with `key`, of those with that key."""
        # A tag overrides the mark in a description.
        texts = (str(row.get(field)) for field in ("tags", "description", "name"))
        found = next(filter(None, map(_OWNER_IN_MARK.findall, texts)), ())
        return [self._names[owner] for owner, its in found if owner in self._names and key in (None, its)]

    def _on_revision(self, revision):
        run, old, new = self._scenario.run, revision.old, revision.new
        if revision.kind != self._kind or not run or run.acting or not old:
            return
        name = old["metadata"]["name"]
        if new and name not in self._names.values() and (text := given(new, LEDGER, "")).startswith('{"'):
            self._names[json.loads(text)["owner"]] = name
        is_let_go = old["metadata"].get("finalizers") and not (new and new["metadata"].get("finalizers"))
        if is_let_go and (left := [f"{row.kind} {row['id']}" for row in run.made() if name in self.of(row)]):
            run.fail(f"false status: {name} is let go as if all had gone, and leaves {', '.join(left)}")


def given(found, annotation, default=None):
    return found["metadata"].get("annotations", {}).get(annotation, default)


def number(text, default):
    """Returns the number in an annotation, or None for a slip, which leaves a live listener as it is."""
    if not text:
        return default
    return int(float(text)) if re.fullmatch(r"[0-9]{1,9}(e[0-9])?", text) else None


class KeptAddresses:
    """The floating IPs that were left allocated because their own owner asked for that."""

    def __init__(self, owners, versions, keeps):
        """`versions(name, call)` gives an owner's Versions, and `keeps` says whether one asks for that."""
        self._owners, self._versions, self._keeps = owners, versions, keeps
        self.by_id = {}  # the name of the owner for which each was kept

    def before_write(self, call, row):
        """Notes a write that lets this floating IP go. Returns a line if it deletes one that was to be kept."""
        for name in self._owners.of(row):
            versions = self._versions(name, call)
            if call.method == "DELETE" and versions.throughout(self._keeps):
                return f"the address that {name} asked to keep"
            description = (call.body or {}).get("floatingip", {}).get("description", "moorage:")
            if "moorage:" not in description and versions.recently(self._keeps):
                self.by_id[row["id"]] = name
        return None


class BalancerActions:
    """The actions of Nodes, outsiders and the cloud's operator."""

    deletable = (
        "loadbalancer",
        "listener",
        "pool",
        "member",
        "healthmonitor",
        "floatingip",
        "security_group_rule",
    )
    fallible = ("loadbalancer", "listener", "pool", "member", "healthmonitor")

    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.random, self.pick = scenario.random, scenario.pick
        self.kube, self.cloud, self.project = self.world.kube, self.world.cloud, self.world.project
        self.nodes = self.kube.store.objects["Node"]
        self.node_names = {node_address(node): name for name, node in self.nodes.items()}  # of all there were

    # Nodes

    def add_node(self):
        zone = self.pick(self.scenario.subsets.zones)
        name = self.world.add_node(labels=zone and {ZONE: zone})
        self.node_names[node_address(self.nodes[name])] = name
        return name

    def change_node(self):
        name, change = self.pick(self.nodes), self.random.choice(("joins", "joins", "goes", "goes", "toggle"))
        if not name or change == "joins":
            return f"{self.add_node()} joins"
        if change == "goes":
            self.kube.delete("Node", name)
            return f"{name} goes"
        labels = {EXCLUDED: None if EXCLUDED in self.nodes[name]["metadata"].get("labels", {}) else "true"}
        self.kube.patch("Node", name, {"metadata": {"labels": labels}})
        return f"{name} gets the labels {labels}"

    def change_health(self):
        """A Node dies, and may then be tainted as out of service; or a dead one comes back."""
        if not (name := self.pick(self.nodes)):
            return None
        status = "Unknown" if self.nodes[name]["status"]["conditions"][0]["status"] == "True" else "True"
        taints = [OUT_OF_SERVICE] if status == "Unknown" and self.scenario.chance(0.4) else None
        conditions = [{"type": "Ready", "status": status}]
        self.kube.patch("Node", name, {"spec": {"taints": taints}, "status": {"conditions": conditions}})
        return f"{name} has Ready={status}{', and is out of service' if taints else ''}"

    def change_zone(self):
        """All Nodes of a zone go silent, or come back."""
        subsets = self.scenario.subsets
        zone = subsets.failed_zone or self.pick(subsets.zones)
        inside = [name for name, node in self.nodes.items() if node["metadata"]["labels"][ZONE] == zone]
        status = "True" if subsets.failed_zone else "Unknown"
        subsets.failed_zone = zone if status == "Unknown" else ""
        for name in inside:
            self.kube.patch("Node", name, {"status": {"conditions": [{"type": "Ready", "status": status}]}})
        return f"zone {zone} has Ready={status} on {', '.join(inside)}" if inside else None

    def zone_weights(self):
        subsets = self.scenario.subsets
        return {self.change_zone: 60 if subsets.failed_zone else 20} if subsets.size else {}

    def roll(self):
        old = list(self.nodes)
        new = [self.add_node() for _ in range(2 + self.scenario.subsets.size)]
        for name in old:
            self.kube.delete("Node", name)
        return f"{', '.join(new)} take the place of all other Nodes"

    def hide_nodes(self):
        """Two or more Nodes vanish from Kubernetes for a second, which is no reason to drop them."""
        history, run = self.scenario.history, self.scenario.run
        known = [name for name in self.nodes if history.of("Node", name).recent == [self.nodes[name]]]
        known = [name for name in known if is_healthy(self.nodes[name])]
        if len(known) < 2 or not self.kube.has_delivered("Node") or self.kube.watch_delay():
            return None
        vanishing = [self.nodes[name] for name in known[len(known) > 2 :]]
        crashes, outcome = run.crashes - run.down, []

        def is_glitch():
            """A controller that starts meanwhile, or hears late of their return, cannot tell."""
            return outcome[0] if outcome else run.crashes == crashes

        async def bring_back():
            await asyncio.sleep(1)
            for node in vanishing:
                meta = node["metadata"]
                self.kube.apply(
                    {**node, "metadata": {"name": meta["name"], "labels": meta.get("labels", {})}}
                )
            await asyncio.sleep(1)
            outcome.append(is_glitch() and self.kube.has_delivered("Node"))

        self.scenario.subsets.nodes_vanished = True
        history.is_glitch = is_glitch
        for node in vanishing:
            self.kube.delete("Node", node["metadata"]["name"])
        history.is_glitch = None
        run.spawn(bring_back())
        return f"fault: {', '.join(node['metadata']['name'] for node in vanishing)} vanish for 1 s"

    def add_node_if(self, has_mistake):
        """A Node joins if there is none, or to show that an owner with a wrong value still follows the Nodes."""
        return f"{self.add_node()} joins" if has_mistake or not node_addresses(self.world) else None

    # The cluster

    def lose_cluster_id(self):
        """The Service default/kubernetes comes back with another UID, and the controller restarts."""
        self.kube.delete("Service", "default/kubernetes")
        self.kube.apply(service("kubernetes", [443], type="ClusterIP"))
        self.scenario.run.crash()
        return "user: deletes the Service default/kubernetes, and restarts the controller"

    # Outsiders

    def _made(self, *kinds):
        """Picks a row that the controller made. A kind is drawn first, or most would be members."""
        return self.pick(self.pick(filter(None, map(self.scenario.run.made, kinds))) or ())

    def delete_resource(self):
        row = self._made(*self.deletable)
        return row and self.destroy(row)

    def destroy(self, row):
        self.project.delete(row.kind, row["id"])
        return f"outsider: deletes {row.kind} {row['id']}"

    def add_own_group(self):
        """A Node's port gets a group of the user's own, beside ours or in their place."""
        port = self.pick(row for row in self.project.rows("port") if row["name"].startswith("node-"))
        foreign, wipe = self.scenario.run.foreign, self.scenario.chance(0.5)
        staying = [id for id in port["security_groups"] if id in foreign or not wipe]
        group = self.project.create("security_group", name="mine")
        self.project.update("port", port["id"], security_groups=[*staying, group["id"]])
        return f"outsider: gives port {port['id']} the groups {port['security_groups']}"

    def put_in_error(self):
        row = self._made(*self.fallible)
        if not row or row.root()["provisioning_status"] != "ACTIVE":
            return None
        self.cloud.force(row.kind, row["id"], "ERROR")
        return f"fault: {row.kind} {row['id']} goes to ERROR"

    # The cloud's operator

    def external_subnet(self):
        return self.cloud.rows("subnet", network_id=self.project.external_network_id)[0]

    def rename_subnet(self):
        subnet = self.external_subnet()
        subnet["name"] = "outside" if subnet["name"] == "public" else "public"
        return f"operator: calls the external subnet {subnet['name']}"

    def fail_over(self, balancer):
        """A failover also finishes whatever hangs from the load balancer."""
        for row in balancer.tree():
            self.cloud.force(row.kind, row["id"], "ACTIVE")
        return f"operator: repairs {balancer['id']}"

    def fail_over_reported(self):
        """Repairs a load balancer of which an Event has rightly said that it is in ERROR, if there is one."""
        warnings = " ".join(
            each["message"] for each in self.world.kube.events() if "InError" in each["message"]
        )
        for row in self.world.rows("loadbalancer"):
            if row["provisioning_status"] == "ERROR" and row["id"] in warnings:
                return self.fail_over(row)
        return None
