"""Judges the cloud as a client would: from each published address, down to the members."""

from tests.simulation.balancing import (
    TIMEOUTS,
    KeptAddresses,
    Owners,
    behind,
    group_mismatches,
    node_addresses,
    wrong_members,
)
from tests.simulation.run import MARK
from tests.simulation.scenario import Oracle, Violation
from tests.simulation.scenarios.services import intent
from tests.simulation.scenarios.services.collateral import Collateral
from tests.simulation.scenarios.services.exposure import exposures
from tests.simulation.scenarios.services.intent import ID, MONITOR, NAMES, chosen, given, is_live


class ServiceOracle(Oracle):
    def __init__(self, scenario):
        self.scenario, self.world, self.project = scenario, scenario.world, scenario.world.project
        self.owners = Owners(scenario, "Service")
        self.kept = KeptAddresses(self.owners, scenario.versions, intent.keeps_address)
        self._collateral = Collateral(scenario)
        scenario.world.kube.store.listeners.append(self._on_revision)

    def services(self):
        found = self.world.kube.store.objects["Service"]
        return {name: found[intent.key(name)] for name in NAMES if intent.key(name) in found}

    def holders_of_port(self, port_id):
        """Returns the names of the Services that hold a load balancer with this VIP port, or else the port."""
        balancers = self.project.rows("loadbalancer", vip_port_id=port_id)
        holders = [name for row in balancers for name in self.owners.of(row, "lb")]
        return holders or self.owners.of(self.world.cloud.row("port", port_id) or {})

    # Once the faults have stopped

    def mismatches(self):
        used, users = set(), {}
        for name, service in self.services().items():
            condition = intent.condition(service)
            if not is_live(service):
                if service["metadata"].get("finalizers") or condition:
                    yield f"hang: {name} is not let go: {condition.get('message')}"
                continue
            yield from self._false_status(name, service)
            yield from self.stale_routes(name, service)
            if not intent.is_ready(service):
                yield f"hang: {name} is not ready: {condition.get('reason')}: {condition.get('message')}"
            yield from self.differences(name, service, used)
            if balancer := behind(self.project, intent.published(service))[1]:
                users.setdefault(balancer["id"], []).append(name)

        for row in self.scenario.run.made():
            if row["id"] not in used and not self.may_remain(row):
                yield f"duplicate or leak: no Service has a use for {row.kind} {row['id']}"
        for balancer in self.project.rows("loadbalancer"):
            if balancer not in self.scenario.neighbours:
                names, tags = users.get(balancer["id"], []), balancer["tags"]
                if len(list(filter(MARK.fullmatch, tags))) != len(names) or names != intent.tagged(balancer):
                    yield f"leak: loadbalancer {balancer['id']} serves {names}, and has the tags {tags}"

    def _false_status(self, name, service):
        if intent.is_ready(service) and (why := self._why_unservable(service)):
            yield f"false status: {name} is ready, though {why}"

    def _why_unservable(self, service):
        if intent.restricts(service) and not self.scenario.enforces_ranges:
            return "nothing enforces its source ranges"
        return intent.why_unservable(service)

    def stale_routes(self, name, service):
        """Yields a line for each open port of a healthy load balancer that does not lead to the present Nodes.

        That has to hold whatever else is wrong.
        """
        balancer = behind(self.project, intent.published(service))[1]
        if not balancer or balancer["provisioning_status"] != "ACTIVE" or intent.selects_no_node(service):
            return
        for listener in balancer.below("listener"):
            has_node_port = intent.ports(service).get(intent.socket(listener), True)
            if name in intent.tagged(listener) and listener["admin_state_up"] and has_node_port:
                subject = f"port {listener['protocol_port']} of {name}"
                if pool := self.world.cloud.row("pool", listener["default_pool_id"]):
                    yield from wrong_members(self.world, pool, subject, self._size(service))
                else:
                    yield f"stale route: {subject} has no pool"

    def _size(self, service):
        return self.scenario.subsets.size_for(service, local=intent.is_local(service))

    def _warnings(self, name):
        events = self.world.kube.events(intent.key(name))
        return str([each["message"] for each in events if each["type"] == "Warning"])

    def differences(self, name, service, used):
        """Yields how the cloud differs from what the Service asks. Adds the ids of all that serves it to `used`."""
        address = intent.published(service)
        floating, balancer = behind(self.project, address)
        if not balancer:
            yield f"{name} publishes {address}, where there is no load balancer"
            return
        used.update((balancer["id"], balancer["vip_port_id"], floating and floating["id"]))
        yield from self._address(name, service, floating, balancer)

        present = {intent.socket(row): row for row in balancer.below("listener")}
        rows = [balancer]
        for socket, node_port in intent.ports(service).items():
            listener = present.get(socket)
            pool = listener and self.world.cloud.row("pool", listener["default_pool_id"])
            if not pool or name not in intent.tagged(listener):
                yield f"{name} has no listener with a pool for {socket}"
                continue
            rows += [listener, *pool.tree()]
            yield from wrong_members(self.world, pool, f"{socket} of {name}", self._size(service))
            yield from self._monitor(name, service, pool)
            for what, (actual, wanted) in self._settings(service, listener, pool, node_port).items():
                if actual != wanted:
                    yield f"{name} {socket} has {what} {actual}, not {wanted}"
        used.update(row["id"] for row in rows)
        for row in rows:
            if (row["provisioning_status"], row["admin_state_up"]) != ("ACTIVE", True):
                yield f"{name}: {row.kind} {row['id']} is {row['provisioning_status']} or disabled"
        if self.scenario.groups:
            yield from self._group(name, service, used)

    def _address(self, name, service, floating, balancer):
        address = intent.published(service)
        attached = self.project.rows("floatingip", port_id=balancer["vip_port_id"])
        if attached and not floating and self.may_remain(attached[0]):
            # It is the user's by now, and so it stays. They have to be told.
            attached = [row for row in attached if row["id"] not in self._warnings(name)]
        if attached and intent.is_internal(service):
            yield f"exposure: {name} is internal, and has a floating IP"
        elif not intent.is_internal(service) and not floating:
            yield f"{name} is external, and publishes the internal address {address}"
        if name not in self.scenario.pointers and chosen(service) not in (None, address):
            yield f"{name} publishes {address}, not {chosen(service)}"
        if given(service, ID) != balancer["id"]:
            yield f"{name} names the load balancer {given(service, ID)}, and is on {balancer['id']}"

    def _monitor(self, name, service, pool):
        """With Local, a Node that has no Pod drops what it is sent, so a monitor has to ask kube-proxy."""
        if not intent.is_exact(service, MONITOR):
            return
        local, monitors = intent.is_local(service), pool.below("healthmonitor")
        wanted = intent.switch(service, MONITOR, self.scenario.monitors or local)
        if wanted and local and not monitors:
            yield f"lost traffic: {name} is Local, and no monitor finds the Nodes without a Pod"
        elif len(monitors) != wanted:
            yield f"{name} has {len(monitors)} monitors on pool {pool['id']}"
        elif wanted and local and pool["protocol"] != "UDP" and self.scenario.profile != "ovn":
            probes = {(monitors[0]["type"], member["monitor_port"]) for member in pool.below("member")}
            if probes - {("HTTP", service["spec"]["healthCheckNodePort"])}:
                yield f"lost traffic: {name} is Local, and its monitor does not ask kube-proxy, but {probes}"

    def _settings(self, service, listener, pool, node_port):
        """Returns {what: (actual, wanted)} for one port."""
        transport = intent.socket(listener)[0]
        members = {(member["protocol_port"], member["weight"]) for member in pool.below("member")}
        settings = {
            "node ports and weights": (members, {(node_port, 1)}),
            "affinity": (bool(pool["session_persistence"]), service["spec"]["sessionAffinity"] == "ClientIP"),
        }
        if intent.protocol_is_certain(service):
            front = intent.protocol(service, transport)
            back = "HTTP" if front == "TERMINATED_HTTPS" else front
            back = "PROXY" if intent.is_proxied(service) and transport == "TCP" else back
            certificate = given(service, intent.CERTIFICATE) if transport == "TCP" else None
            settings["protocols"] = ((listener["protocol"], pool["protocol"]), (front, back))
            settings["certificate"] = (listener["default_tls_container_ref"], certificate)
        timeouts = {} if self.scenario.profile == "ovn" else TIMEOUTS
        for name, default in {"connection-limit": -1, **timeouts}.items():
            if (wanted := intent.number(service, name, default)) is not None:
                settings[name] = (listener[name.replace("-", "_")], wanted)
        if self.scenario.profile not in ("ovn", "oldest"):
            ranges = [cidr for cidr in listener["allowed_cidrs"] or () if cidr != "0.0.0.0/0"]
            settings["sources"] = (ranges, intent.ranges(service))
        return settings

    def _group(self, name, service, used):
        spec = service["spec"]
        wanted = [
            (port["protocol"].lower(), port["nodePort"]) for port in spec["ports"] if "nodePort" in port
        ]
        wanted += [("tcp", spec["healthCheckNodePort"])] if "healthCheckNodePort" in spec else []
        return group_mismatches(self.scenario.run, f"-{name}", wanted, used)

    def may_remain(self, row):
        """Allows a floating IP that its owner kept, and what somebody else's listener needs. Neither has a mark."""
        if "moorage:" in f"{row.get('description')}{row.get('tags')}":
            return False
        needed = self.scenario.with_foreign_listener
        if row.kind == "floatingip":
            return row["id"] in self.kept.by_id or any(
                row["port_id"] == each["vip_port_id"] for each in needed
            )
        return any(row["id"] in (each["id"], each["vip_port_id"]) for each in needed)

    def unexplained_waits(self):
        for name, service in self.services().items():
            condition = intent.condition(service)
            # Nothing takes this long, so whoever still says Provisioning is held up by something unnamed.
            explained = condition.get("status") == "False" and condition["reason"] != "Provisioning"
            told = (
                explained
                and condition["message"]
                and self.scenario.run.has_warning(service, condition["reason"])
            )
            if told or intent.is_paused(service):
                continue
            if is_live(service):
                if node_addresses(self.world) or "No Node can be a member" not in self._warnings(name):
                    yield from self.differences(name, service, set())
            elif service["metadata"].get("finalizers"):
                yield f"{name} is not let go"

    # At each write

    def _on_revision(self, revision):
        old, new = revision.old, revision.new
        if revision.kind == "Service" and old and new and intent.is_ready(new) and not intent.is_ready(old):
            name = new["metadata"]["name"]
            if self.scenario.versions(name).throughout(self._why_unservable):
                self.scenario.run.fail(next(self._false_status(name, new)))

    def may_write(self, call, row):
        return self._collateral.may_write(call, row)

    def before_write(self, call):
        for line in exposures(self.scenario, call):
            raise Violation(f"exposure: with {call}, {line}")
        for line in self._collateral.losses(call):
            raise Violation(line)
        floating = self.world.cloud.row("floatingip", call.parts[-1])
        if floating and (loss := self.kept.before_write(call, floating)):
            raise Violation(f"collateral: {call} drops {loss}")
