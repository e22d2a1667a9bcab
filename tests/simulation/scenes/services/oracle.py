"""Judges the cloud as a client would: from each published address, down to the members."""

import re
from datetime import UTC, datetime

from tests.harness.virtual import EPOCH
from tests.simulation.balancing import (
    behind,
    eligible,
    group_complaints,
    member_addresses,
    moves_only_our_groups,
    node_address,
)
from tests.simulation.scene import Oracle, Violation
from tests.simulation.scenes.services import wishes
from tests.simulation.scenes.services.exposure import exposures
from tests.simulation.scenes.services.wishes import ID, INTERNAL, NAMES, chosen, flag, given, live

_MARK = re.compile(r"moorage:1(:[^:]+){4}")


class ServiceOracle(Oracle):
    def __init__(self, scene):
        self.scene, self.world, self.history = scene, scene.world, scene.history
        self.project = scene.world.project
        self._served = {}  # by Service name: the ids behind the address that it last published
        scene.world.kube.store.listeners.append(self._heard)

    def services(self):
        found = self.world.kube.store.objects["Service"]
        return {name: found[wishes.key(name)] for name in NAMES if wishes.key(name) in found}

    # Once the faults have stopped

    def complaints(self):
        if "mine" not in self.scene.users_balancer["tags"]:
            raise Violation("collateral: the user's load balancer has lost its tag")
        used, users = set(), {}
        for name, service in self.services().items():
            if not live(service):
                if service["metadata"].get("finalizers") or wishes.condition(service):
                    yield f"hang: {name} is not let go: {wishes.condition(service).get('message')}"
                continue
            yield from self.stale_routes(name, service)
            yield from self.differences(name, service, used)
            if (condition := wishes.condition(service)).get("status") != "True":
                yield f"hang: {name} is not ready: {condition.get('reason')}: {condition.get('message')}"
            if balancer := behind(self.project, wishes.published(service))[1]:
                users.setdefault(balancer["id"], []).append(wishes.tag(name))

        for row in self.scene.stage.made():
            if row["id"] not in used and not self.may_remain(row):
                yield f"duplicate or leak: no Service has a use for {row.kind} {row['id']}"
        for balancer in self.project.rows("loadbalancer"):
            if balancer not in self.scene.neighbours:
                marks, names = self.marks(balancer), users.get(balancer["id"], [])
                if len(marks) != len(names) or not set(names) <= set(balancer["tags"]):
                    yield f"leak: loadbalancer {balancer['id']} serves {names}, and has the tags {balancer['tags']}"

    def stale_routes(self, name, service):
        """Whatever else is wrong, a port that is open on a healthy load balancer leads to the present Nodes."""
        balancer = behind(self.project, wishes.published(service))[1]
        if not balancer or balancer["provisioning_status"] != "ACTIVE":
            return
        for listener in balancer.below("listener"):
            if wishes.tag(name) in listener["tags"] and listener["admin_state_up"]:
                held = sorted(self._members(listener["default_pool_id"]))
                if held != sorted(member_addresses(self.world)):
                    yield f"stale route: port {listener['protocol_port']} of {name} leads to {held}"

    def _warnings(self, name):
        return str(
            [
                each["message"]
                for each in self.world.kube.events(wishes.key(name))
                if each["type"] == "Warning"
            ]
        )

    def differences(self, name, service, used):
        """Adds the ids of all that serves it to `used`."""
        address = wishes.published(service)
        floating, balancer = behind(self.project, address)
        if not balancer:
            yield f"{name} publishes {address}, where there is no load balancer"
            return
        used.update((balancer["id"], balancer["vip_port_id"], floating and floating["id"]))
        alone = not self.scene.points(name)
        exposed = self.project.rows("floatingip", port_id=balancer["vip_port_id"])
        if exposed and not floating and self.may_remain(exposed[0]):
            # It is the user's by now, and so it stays. They have to be told.
            exposed = [row for row in exposed if row["id"] not in self._warnings(name)]
        if flag(service, INTERNAL) == bool(exposed) or bool(exposed) != bool(floating):
            yield f"{name} publishes {address}, and is on the wrong side of the router"
        if alone and chosen(service) not in (None, address):
            yield f"{name} publishes {address}, not {chosen(service)}"
        if given(service, wishes.ID) != balancer["id"]:
            yield f"{name} names the load balancer {given(service, wishes.ID)}, and is on {balancer['id']}"

        present = {(row["protocol"], row["protocol_port"]): row for row in balancer.below("listener")}
        rows = [balancer]
        for socket, node_port in wishes.listeners(service).items():
            listener = present.get(socket)
            pool = listener and self.world.cloud.row("pool", listener["default_pool_id"])
            if not pool or wishes.tag(name) not in listener["tags"]:
                yield f"{name} has no listener with a pool for {socket}"
                continue
            rows += [listener, *pool.tree()]
            for what, (held, wanted) in self._settings(service, listener, pool, node_port).items():
                if held != wanted:
                    yield f"{name} {socket} has {what} {held}, not {wanted}"
        used.update(row["id"] for row in rows)
        for row in rows:
            if (row["provisioning_status"], row["admin_state_up"]) != ("ACTIVE", True):
                yield f"{name}: {row.kind} {row['id']} is {row['provisioning_status']} or disabled"
        if self.scene.groups:
            yield from self._group(name, service, used)

    def _settings(self, service, listener, pool, node_port):
        spec = service["spec"]
        members = sorted((m["address"], m["protocol_port"], m["weight"]) for m in pool.below("member"))
        proxied = flag(service, "proxy-protocol") and listener["protocol"] == "TCP"
        local = spec.get("externalTrafficPolicy") == "Local"
        monitored = flag(service, "enable-health-monitor", self.scene.monitors or local)
        settings = {
            "members": (members, sorted((address, node_port, 1) for address in member_addresses(self.world))),
            "protocol": (pool["protocol"], "PROXY" if proxied else listener["protocol"]),
            "affinity": (bool(pool["session_persistence"]), spec["sessionAffinity"] == "ClientIP"),
            "monitors": (len(pool.below("healthmonitor")), int(monitored)),
            "limit": (listener["connection_limit"], int(given(service, "connection-limit", -1))),
        }
        if self.scene.profile not in ("ovn", "oldest"):
            ranges = [cidr for cidr in listener["allowed_cidrs"] or () if cidr != "0.0.0.0/0"]
            settings["sources"] = (ranges, spec.get("loadBalancerSourceRanges", []))
        return settings

    def _group(self, name, service, used):
        spec = service["spec"]
        wanted = [(port["protocol"].lower(), port["nodePort"]) for port in spec["ports"]]
        wanted += [("tcp", spec["healthCheckNodePort"])] if "healthCheckNodePort" in spec else []
        return group_complaints(self.scene.stage, f"-{name}", wanted, used)

    def may_remain(self, row):
        """A floating IP that was to be kept, or what somebody else's listener still needs. Neither has a mark."""
        if "moorage:" in f"{row.get('description')}{row.get('tags')}":
            return False
        if row.kind == "floatingip":
            kept = any(self.history.ever("Service", wishes.key(name), _keeps) for name in NAMES)
            ports = [each["vip_port_id"] for each in self.scene.squatted]
            return (kept and row["description"].endswith("(kept)")) or row["port_id"] in ports
        return any(row["id"] in (each["id"], each["vip_port_id"]) for each in self.scene.squatted)

    def silences(self):
        for name, service in self.services().items():
            condition = wishes.condition(service)
            # Nothing takes this long, so whoever still says Provisioning is held up by something unnamed.
            explained = condition.get("status") == "False" and condition["reason"] != "Provisioning"
            told = (
                explained
                and condition["message"]
                and self.scene.stage.board.warns(service, condition["reason"])
            )
            if told or flag(service, wishes.PAUSED):
                continue
            if live(service):
                if member_addresses(self.world) or "No Node can be a member" not in self._warnings(name):
                    yield from self.differences(name, service, set())
            elif service["metadata"].get("finalizers"):
                yield f"{name} is not let go"

    # At each write

    def _heard(self, revision):
        address = revision.kind == "Service" and revision.new and wishes.published(revision.new)
        if address and address != wishes.published(revision.old):
            self._served[revision.new["metadata"]["name"]] = behind(self.project, address)

    def may_write(self, call, row):
        def asked(test):
            """A new listener says whose it is, and then only that Service's wish counts."""
            tags = (call.body or {}).get("listener", {}).get("tags")
            names = [name for name in NAMES if not tags or wishes.tag(name) in tags]
            return any(self.scene.history.ever("Service", wishes.key(name), test) for name in names)

        fields = set(call.body.get(row.kind, ())) if call.method == "PUT" else None
        if row is self.scene.users_balancer:
            return asked(lambda s: given(s, ID) == row["id"]) and (
                call.method == "POST" or fields == {"tags"}
            )
        if row is self.scene.spare:
            return asked(lambda s: chosen(s) == row["floating_ip_address"]) and fields == {"port_id"}
        return self.scene.groups and moves_only_our_groups(self.scene.stage, call, row)

    def before_write(self, call):
        for line in exposures(self.scene, call):
            raise Violation(f"exposure: with {call}, {line}")
        for name, (floating, balancer) in self._served.items():
            if loss := self._loss(call, name, floating, balancer):
                raise Violation(f"collateral: {call} drops {loss} of {name}, which nobody asked for")

    def _loss(self, call, name, floating, balancer):
        def wanted(test=live):
            return self.history.steadily("Service", wishes.key(name), lambda s: live(s) and test(s))

        if not (balancer and self.world.cloud.store.holds(balancer) and wanted()):
            return None
        guest = not any(tag.endswith(":lb") for tag in balancer["tags"]) or len(self.marks(balancer)) > 1
        if guest and not wanted(lambda s: given(s, wishes.ID) == balancer["id"]):
            return None  # it was told to move
        target, deleting = call.parts[-1], call.method == "DELETE"
        if deleting and target == balancer["id"]:
            allowed = self.history.ever("Service", wishes.key(name), lambda s: flag(s, wishes.REPLACE))
            return None if allowed and balancer["provisioning_status"] == "ERROR" else "the load balancer"
        if floating and target == floating["id"] and floating["port_id"] == balancer["vip_port_id"]:
            moved = (
                deleting or call.body["floatingip"].get("port_id", floating["port_id"]) != floating["port_id"]
            )
            fitting = (None, floating["floating_ip_address"])
            if moved and wanted(lambda s: not flag(s, INTERNAL) and chosen(s) in fitting):
                return "the address"
        for listener in balancer.below("listener"):
            socket = listener["protocol"], listener["protocol_port"]
            if wishes.tag(name) in listener["tags"] and wanted(
                lambda s, at=socket: at in wishes.listeners(s)
            ):
                if deleting and target in (listener["id"], listener["default_pool_id"]):
                    return f"the traffic to {socket}"
                if (staying := self._left_behind(listener, call)) is not None:
                    return self._lost_member(call, listener, staying)
        return None

    def marks(self, balancer):
        return list(filter(_MARK.fullmatch, balancer["tags"]))

    def _members(self, pool_id, but=None):
        pool = self.world.cloud.row("pool", pool_id)
        return [row["address"] for row in pool.below("member") if row["id"] != but] if pool else []

    def _left_behind(self, listener, call):
        """The addresses that it leads to after this write. None if the write has nothing to do with that."""
        pool_id, target = listener["default_pool_id"], call.parts[-1]
        if call.method == "PUT" and target == listener["id"]:
            return self._members(call.body["listener"].get("default_pool_id", pool_id))
        if pool_id in call.parts and "members" in call.parts:
            if call.method == "DELETE":
                return self._members(pool_id, but=target)
            if call.method == "PUT" and target == "members":
                return [member["address"] for member in call.body["members"]]
        return None

    def _lost_member(self, call, listener, staying):
        held = self._members(listener["default_pool_id"])
        if held and not staying:
            return "all members"
        # A write that is overtaken on its way cannot know of a member that was made after it was sent.
        sent = datetime.fromtimestamp(int(EPOCH + call.sent), UTC).replace(tzinfo=None).isoformat()
        pool = self.world.cloud.row("pool", listener["default_pool_id"])
        members = pool.below("member") if call.fault == "late" else ()
        unknown = [row["address"] for row in members if row["created_at"] >= sent]
        for name, node in self.world.kube.store.objects["Node"].items():
            dropped = node_address(node) in held and node_address(node) not in staying
            if (
                dropped
                and node_address(node) not in unknown
                and self.history.steadily("Node", name, eligible)
            ):
                return f"the member {name}"
        return None


def _keeps(service):
    return flag(service, "keep-floatingip")
