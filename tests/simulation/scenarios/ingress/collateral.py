"""Judges each write by where it sends an Ingress's requests, and by what it takes away or opens."""

import itertools

from tests.fakes.cloud.octavia.certificates import broken_listeners, references
from tests.simulation.balancing import behind, is_healthy, needlessly_dropped
from tests.simulation.scenario import Violation
from tests.simulation.scenarios.ingress import intent
from tests.simulation.scenarios.ingress.intent import PORTS, REQUESTS, STEM, is_live
from tests.simulation.scenarios.ingress.values import REPLACE


def answers(world, balancer, port):
    """Returns where the cloud sends each of REQUESTS on this port."""
    listeners = balancer.below("listener") if balancer else ()
    listener = next((row for row in listeners if row["protocol_port"] == port), None)
    return list(itertools.starmap(world.routing(listener), REQUESTS))


class Collateral:
    def __init__(self, scenario):
        self.scenario, self.world, self.cloud = scenario, scenario.world, scenario.world.cloud
        self._published = set()  # the ids of load balancers
        # By the id of a load balancer whose routes an outsider or an overtaken write has changed, and that has yet
        # to be repaired: the rules that were edited in place, with their edits.
        self._disturbed = {}
        self._before = []  # (load balancer, its status, its answers) just before the present write
        scenario.world.kube.store.listeners.append(self._on_revision)

    def _on_revision(self, revision):
        old, new = revision.old, revision.new
        if revision.kind != "Ingress" or not new:
            return
        if balancer := behind(self.world.project, self.world.address(new["metadata"]["name"]))[1]:
            # A replacement stands behind the old address from its first moment, and may never come to serve.
            idle = balancer["provisioning_status"] in ("PENDING_CREATE", "ERROR")
            if not (idle and old and old.get("status") == new.get("status")):
                self._published.add(balancer["id"])

    def disturb(self, row, edit=None):
        """Notes that somebody else has changed this row, so that requests may go astray until it is repaired."""
        for balancer in self.world.project.rows("loadbalancer") if row.kind == "secret" else [row.root()]:
            edited = self._disturbed.setdefault(balancer["id"], [])
            edited += [(row, edit)] if row.kind == "l7rule" and edit else []

    def _is_disturbed(self, balancer, state):
        edited = self._disturbed.get(balancer["id"])
        if edited is None:
            return False
        ingress = self.scenario.oracle.ingresses().get(_name(balancer))
        is_repaired = (
            ingress
            and all(
                row["provisioning_status"] == "ACTIVE" and row["admin_state_up"] for row in balancer.tree()
            )
            and not any(self.cloud.store.holds(row) and edit.items() <= row.items() for row, edit in edited)
            and not broken_listeners(self.cloud.octavia, balancer)
            and state == {port: intent.answers(ingress, port) for port in PORTS}
        )
        if is_repaired:
            del self._disturbed[balancer["id"]]
        return not is_repaired

    def _state(self, balancer):
        return {port: answers(self.world, balancer, port) for port in PORTS}

    # Before the effect

    def before_write(self, call):
        if (call.method, call.service) == ("DELETE", "key-manager"):
            self._check_secret(call)
        elif (call.method, call.parts[0]) == ("DELETE", "security-group-rules"):
            self._check_node_port(call)
        elif (call.method, call.parts[-1]) == ("PUT", "members"):
            self._check_members(call, self.cloud.row("pool", call.parts[-2]))
        published = self._published if call.service == "load-balancer" else ()
        self._before = [
            (row, row["provisioning_status"], self._state(row))
            for row in self.world.project.rows("loadbalancer")
            if row["id"] in published
        ]

    def _check_secret(self, call):
        for listener in self.world.project.rows("listener"):
            if any(ref.endswith(call.parts[-1]) for ref in references(listener)):
                raise Violation(f"collateral: {call} takes a certificate from the listener {listener['id']}")

    def _check_node_port(self, call):
        rule = self.cloud.row("security_group_rule", call.parts[-1])
        service = rule and rule["port_range_min"] and self.world.node_ports[rule["port_range_min"]]
        if not service or self.scenario.oracle.node_port(service) != rule["port_range_min"]:
            return
        name = _name(self.cloud.row("security_group", rule["security_group_id"]))
        for balancer in self.world.balancers(name):
            state = self._state(balancer)
            is_routed = any(service in each for each in state.values())
            is_wanted = is_routed and self.scenario.versions(name, call).steadily(is_live)
            if is_wanted and not (self._is_overtaken(call) or self._is_disturbed(balancer, state)):
                raise Violation(
                    f"collateral: {call} closes the node port of {service}, to which {name} routes"
                )

    def _check_members(self, call, pool):
        """An empty pool is how a route is made to answer 503, which is judged by the requests."""
        staying = [member["address"] for member in call.body["members"]]
        if pool and staying and (dropped := needlessly_dropped(self.scenario, call, pool, staying)):
            raise Violation(
                f"collateral: {call} drops the members {', '.join(dropped)} of {_name(pool.root())}"
            )

    def _is_overtaken(self, call):
        newer = (each for each in self.cloud.writes("load-balancer") if each.sent > call.sent and each.time)
        return call.fault == "late" and any(newer)

    # After it

    def after_write(self, call):
        """A request only ever moves to where a version of the Ingress that the controller may hold sends it."""
        before, self._before = self._before, []
        for balancer, status, state in before:
            if balancer["provisioning_status"] == status:
                continue  # the write was for another, or was refused
            if balancer["provisioning_status"] == "PENDING_DELETE":
                self._check_deletion(call, balancer, status)
            elif self._is_overtaken(call):
                self.disturb(balancer)
            elif not self._is_disturbed(balancer, state):
                self._check_requests(call, _name(balancer), state, self._state(balancer))

    def _check_deletion(self, call, balancer, status):
        if self.scenario.run.is_overdue_twin(balancer):
            return
        name = _name(balancer)
        versions = self.scenario.versions(name, call)
        replaceable = versions.recently(lambda each: intent.given(each, REPLACE) in ("true", "yes"))
        if versions.steadily(is_live) and not (status == "ERROR" and replaceable):
            raise Violation(f"collateral: {call} drops the load balancer of {name}")

    def _check_requests(self, call, name, before, after):
        for port in (port for port in PORTS if before[port] != after[port]):
            versions = self.scenario.versions(name, call).recent
            wanted = zip(*(intent.answers(each, port) for each in versions), strict=True)
            for request, old, new, asked in zip(REQUESTS, before[port], after[port], wanted, strict=True):
                if old != new and not self._is_asked(call, old, new, set(asked)):
                    where = f"{request} on port {port} of {name}"
                    raise Violation(
                        f"collateral: {call} sends {where} from {old} to {new}, not to {asked[-1]}"
                    )

    def _is_asked(self, call, old, answer, asked):
        if answer in (503, None) and asked & {503, None}:
            return True
        if answer != 503:
            return answer is not None and set(answer.split("+")) <= asked
        # There may be nothing to send it to. Nor may it stay at the node port of a Service that has gone.
        of, nodes = self.scenario.history.of, self.scenario.actions.node_names.values()
        has_nodes = any(of("Node", name, call).steadily(is_healthy) for name in nodes)
        names = {old, *asked} & set(intent.BACKENDS)
        backends = (of("Service", f"default/{name}", call).recent for name in names)
        return not (has_nodes and all(map(all, backends)))


def _name(row):
    return row["name"].removeprefix(STEM)
