"""Judges each write by what it does to Ingresses that have not asked for it, and the opening of each gate."""

from tests.harness.ingress.manifests import CHALLENGES
from tests.harness.pods import SERVICE_GATE, condition
from tests.simulation.balancing import given, is_healthy
from tests.simulation.scenario import Violation
from tests.simulation.scenarios.teams import intent
from tests.simulation.scenarios.teams.intent import CONTESTED, RANGES, is_live, is_spoilt

HOSTS = (CONTESTED, *(f"{kind}.{namespace}.example" for kind in ("shared", "own") for namespace in "ab"))
PATHS = tuple(start + name for start in ("/", CHALLENGES) for name in ("one", "two", "three"))


class Writes:
    requests = tuple((host, path) for host in HOSTS for path in PATHS)

    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        # The ids of load balancers that an outsider or an overtaken write has changed.
        self._disturbed = set()
        self._before = {}
        scenario.world.kube.store.listeners.append(self._on_revision)

    def disturb(self, row):
        self._disturbed.add(row.root()["id"])

    def _answers(self):
        """Returns where each live Ingress's request goes, by its key, the port and the load balancer."""
        found, oracle = {}, self.scenario.oracle
        for key, ingress in oracle.ingresses().items():
            balancer = oracle.balancer_of(key)
            if balancer and balancer["provisioning_status"] not in ("PENDING_CREATE", "ERROR"):
                listeners = {row["protocol_port"]: row for row in balancer.below("listener")}
                is_there = balancer["provisioning_status"] != "PENDING_DELETE"
                for port in (80, 443):
                    visit = self.world.routing(listeners.get(port) if is_there else None)
                    found[key, port, balancer["id"]] = visit(intent.path(ingress), intent.host(ingress))
        return found

    def before_write(self, call):
        self._before = self._answers() if call.service == "load-balancer" else {}
        body = call.body if isinstance(call.body, dict) else {}
        made = body.get("loadbalancer", {}).get("listeners", ()) if call.method == "POST" else ()
        for fields in [body["listener"]] if "listener" in body else made:
            listener = {
                "admin_state_up": True,
                **(self.world.cloud.row("listener", call.parts[-1]) or {}),
                **fields,
            }
            if (
                listener.get("protocol") == "TCP"
                and listener["admin_state_up"]
                and listener.get("allowed_cidrs") != RANGES
            ):
                raise Violation(f"exposure: with {call}, others can reach the Service")

    def after_write(self, call):
        before, self._before = self._before, {}
        if not before:
            return
        newer = (
            each for each in self.world.cloud.writes("load-balancer") if each.sent > call.sent and each.time
        )
        if call.fault == "late" and any(newer):
            self._disturbed.update(id for _, _, id in before)
        for (key, port, id), new in self._answers().items():
            old = before.get((key, port, id), new)
            if old != new and id not in self._disturbed:
                self._check(call, key, port, old, new)

    def _check(self, call, key, port, old, new):
        of = self.scenario.history.of
        versions = of("Ingress", key, call)

        def is_its_own(answer):
            return isinstance(answer, str) and answer[0] == key[0]

        never_sound = all(is_spoilt(each) for each in (*versions.outdated, *versions.recent) if each)
        if is_its_own(new) and not is_its_own(old) and never_sound:
            raise Violation(f"exposure: {call} serves {key} without its guard")
        if not is_its_own(old) or is_its_own(new) or not versions.steadily(is_live):
            return
        host = intent.host(versions.recent[-1])
        # A neighbour's `tls` moves a host between the ports, and its coming and going is no fault of this one's.
        neighbours = [of("Ingress", each, call) for each in intent.KEYS if each[0] == key[0]]
        tls_is_in_play = any(
            each and intent.host(each) == host and intent.has_tls(each)
            for found in neighbours
            for each in (*found.outdated[-1:], *found.recent)
        )
        may_move = (
            tls_is_in_play
            and not intent.is_solver(versions.recent[-1])
            and not (port == 443 and versions.steadily(intent.has_tls))
        )
        has_nodes = any(
            of("Node", name, call).steadily(is_healthy) for name in self.scenario.actions.node_names.values()
        )
        may_be_empty = new == 503 and (not has_nodes or ("members" in call.parts and "pods" in old))
        if not (may_move or may_be_empty):
            raise Violation(f"collateral: {call} sends {key} on port {port} from {old} to {new}")

    def _on_revision(self, revision):
        """A Pod's gate opens only once it is a member, if its Service has a load balancer and steadily wants Pods."""
        if (
            revision.kind != "Pod"
            or not (revision.old and revision.new)
            or revision.new["metadata"]["namespace"] != "a"
        ):
            return
        was, now = (condition(each, SERVICE_GATE).get("status") for each in (revision.old, revision.new))
        versions = self.scenario.history.of("Service", "a/both")
        wanted = all(
            each and is_live(each) and given(each, "moorage/members") == "pods"
            for each in (*versions.outdated[-1:], *versions.recent)
        )
        if now == "True" != was and versions.outdated and wanted:
            balancers = [
                row for row in self.world.rows("loadbalancer") if row["name"].startswith("kube_service_")
            ]
            members = [
                row["name"]
                for each in balancers
                for pool in each.below("pool")
                for row in pool.below("member")
            ]
            if balancers and intent.key(revision.new) not in members and not self._disturbed:
                self.scenario.run.fail(
                    f"lost traffic: the gate of {intent.key(revision.new)} opens, and it is no member"
                )
