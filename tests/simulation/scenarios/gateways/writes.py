"""Judges each write by what it does to Routes that have not asked for it, and by whom it lets in."""

from tests.simulation.balancing import behind, is_healthy
from tests.simulation.scenario import Violation
from tests.simulation.scenarios.gateways import intent
from tests.simulation.scenarios.gateways.intent import FRIENDS, GATEWAY, GRANT, HOST, PARAMETERS


class Writes:
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self._disturbed = set()  # the load balancers that an outsider or an overtaken write has changed
        self._before = {}

    def disturb(self, row):
        self._disturbed.add(row.root()["id"])

    def _answers(self):
        """Returns where each path goes, by the Route's name, the port and the load balancer."""
        serving = (
            row
            for row in self.world.balancers()
            if row["provisioning_status"] in ("ACTIVE", "PENDING_UPDATE")
        )
        return {
            (name, row["protocol_port"], balancer["id"]): self.world.routing(row)(intent.path(name), HOST)
            for balancer in serving
            for row in balancer.below("listener")
            for name in intent.ROUTES * (row["protocol"] != "TCP")
        }

    def before_write(self, call):
        self._before = self._answers() if call.service == "load-balancer" else {}
        body = call.body if isinstance(call.body, dict) else {}
        if "floatingip" in body and body["floatingip"].get("port_id"):
            self._check_move(call, body["floatingip"]["port_id"])
        made = body.get("loadbalancer", {}).get("listeners", ()) if call.method == "POST" else ()
        guarded = self.scenario.history.of("Gateway", GATEWAY, call).throughout(intent.is_guarded)
        for fields in ([body["listener"]] if "listener" in body else made) if guarded else ():
            old = self.world.cloud.row("listener", call.parts[-1]) or {"admin_state_up": False}
            if _is_open(
                {**old, "admin_state_up": old["admin_state_up"] or call.method == "POST", **fields}
            ) > _is_open(old):
                raise Violation(f"exposure: with {call}, others can reach the Gateway")

    def _check_move(self, call, port_id):
        """An address that serves moves only to a load balancer that serves too."""
        row = self.world.cloud.row("floatingip", call.parts[-1])
        if (
            row
            and row["port_id"] not in (None, port_id)
            and behind(self.world.project, row["floating_ip_address"])[1]
        ):
            targets = self.world.project.rows("loadbalancer", vip_port_id=port_id)
            if not any(
                each["provisioning_status"] == "ACTIVE" and each.below("listener") for each in targets
            ):
                raise Violation(f"lost traffic: {call} moves an address to a port that does not serve")

    def after_write(self, call):
        before, self._before = self._before, {}
        newer = (
            each for each in self.world.cloud.writes("load-balancer") if each.sent > call.sent and each.time
        )
        if before and call.fault == "late" and any(newer):
            self._disturbed.update(id for _, _, id in before)
        for (name, port, id), new in self._answers().items() if before else ():
            old = before.get((name, port, id), new)
            if old != new and id not in self._disturbed:
                self._check(call, name, port, old, new)

    def _check(self, call, name, port, old, new):
        def recent(kind, key):
            return self.scenario.history.of(kind, key, call).recent or [None]

        grants = {bool(each) for each in recent("ReferenceGrant", GRANT)}
        if "c" in str(new).split("+") and "c" not in str(old).split("+") and True not in grants:
            raise Violation(f"exposure: {call} sends /{name} to a Service that is not granted")

        # Each request goes where some view of its Route sends it, or where it went before.
        routes = [each for each in recent("HTTPRoute", f"default/{name}") if each]
        if (
            None in recent("HTTPRoute", f"default/{name}")
            or not self.scenario.history.of("HTTPRoute", f"default/{name}", call).outdated
        ):
            routes += [*recent("HTTPRoute", "default/root"), None]
        wanted = {
            intent.answer(route, granted=granted, has_proxy=each["data"]["proxy"] == "True")
            for route in routes
            for granted in grants
            for each in recent("ConfigMap", PARAMETERS)
        }
        stays = self.scenario.history.of("Gateway", GATEWAY, call).steadily(
            lambda each: intent.is_live(each) and port in intent.ports(each)
        )
        nodes = self.scenario.actions.node_names.values()
        has_nodes = any(self.scenario.history.of("Node", each, call).steadily(is_healthy) for each in nodes)
        if stays and has_nodes and old in wanted and not any(_on_the_way(old, new, each) for each in wanted):
            raise Violation(f"collateral: {call} sends /{name} on port {port} from {old} to {new}")


def _on_the_way(old, new, wanted):
    """Without batches a weighted pool changes member by member. It first gains the new backends, then loses the old."""
    before, now, after = (set(str(each).split("+")) for each in (old, new, wanted))
    return now <= before | after and (now >= before or now >= after)


def _is_open(listener):
    return bool(listener["admin_state_up"]) and listener.get("allowed_cidrs") != [FRIENDS]
