"""Judges the cloud as a visitor would: from each published address, by requests and certificates."""

import itertools

from tests.fakes.cloud.octavia.certificates import references
from tests.simulation.balancing import (
    behind,
    eligible,
    group_complaints,
    member_addresses,
    moves_only_our_groups,
)
from tests.simulation.scene import Oracle, Violation
from tests.simulation.scenes.ingress import wishes
from tests.simulation.scenes.ingress.wishes import INTERNAL, NAMES, REQUESTS, given, live

PORTS = (80, 443)
STEM = "kube_ingress_kubernetes_default_"


class IngressOracle(Oracle):
    def __init__(self, scene):
        self.scene, self.world, self.history = scene, scene.world, scene.history
        self.project, self.objects = scene.world.project, scene.world.kube.store.objects
        self._asked = {}  # by name and port: for each request, all answers that the Ingress ever asked for
        self._published = set()  # the ids of load balancers
        self._disturbed = set()  # those in which somebody else, or an overtaken write, has changed routes
        self._before = []
        scene.world.kube.store.listeners.append(self._heard)

    def ingresses(self):
        found = self.objects["Ingress"]
        return {name: found[f"default/{name}"] for name in NAMES if f"default/{name}" in found}

    def _node_port(self, name):
        service = self.objects["Service"].get(f"default/{name}")
        return service and service["spec"]["ports"][0]["nodePort"]

    def _answers(self, balancer, port):
        return list(itertools.starmap(self.world.routing(_listener(balancer, port)), REQUESTS))

    def says(self, name, *texts):
        return any(all(text in warning for text in texts) for warning in self.world.warnings(name))

    # Once the faults have stopped

    def complaints(self):
        used = set()
        for name, ingress in self.ingresses().items():
            if live(ingress) and wishes.guards(ingress):
                yield from self.stale_routes(name)
                yield f"silent hang: {name} is not told that it cannot be guarded"
            elif live(ingress):
                yield from self.differences(name, ingress, used)
            elif ingress["metadata"].get("finalizers") or self.world.address(name):
                yield f"hang: {name} is not let go: {self.world.warnings(name)[-1:]}"
        for row in self.scene.stage.made():
            if row["id"] not in used:
                yield f"duplicate or leak: no Ingress has a use for {row.kind} {row['id']}"

    def stale_routes(self, name):
        """Whatever else is wrong, a pool that gets requests on a healthy load balancer has the present Nodes."""
        balancer = behind(self.project, self.world.address(name))[1]
        if not balancer or balancer["provisioning_status"] != "ACTIVE":
            return
        for pool in (row for row in _needed(balancer) if row.kind == "pool"):
            held = sorted(row["address"] for row in pool.below("member"))
            if held and held != sorted(member_addresses(self.world)):
                yield f"stale route: pool {pool['id']} of {name} leads to {held}"

    def silences(self):
        for name, ingress in self.ingresses().items():
            without_nodes = not member_addresses(self.world) and self.says(name, "UnAvailableLoadBalancer")
            if without_nodes or self.scene.stage.board.warns(ingress, "Failed: ", "Waiting: "):
                continue
            if live(ingress):
                yield from self.differences(name, ingress, set())
            elif ingress["metadata"].get("finalizers"):
                yield f"{name} is not let go"

    def differences(self, name, ingress, used):
        """Adds the ids of all that serves it to `used`."""
        chains = [
            wishes.chain(self.objects["Secret"].get(f"default/{each}")) for each, _ in wishes.tls(ingress)
        ]
        address = self.world.address(name)
        floating, balancer = behind(self.project, address)
        listener = self.world.listener(443, name)
        served = self.world.chains(listener) if listener else []
        if chains and not any(chains) and not (served and all(served)):
            # What TLS covers stays in whatever state it had come to.
            used.update(row["id"] for row in self._all_of(name))
            if not self.says(name, "NoCertificate"):
                yield f"silent hang: {name} has no certificate, and does not say so"
            if not listener:
                yield from self._routes(name, ingress, balancer, plain_only=True)
                yield from self._waiting_pools(name, ingress)
            return

        if not balancer:
            yield f"{name} publishes {address}, where there is no load balancer: {self.world.warnings(name)[-1:]}"
            return
        exposed = self.project.rows("floatingip", port_id=balancer["vip_port_id"])
        if {bool(exposed), bool(floating)} != {given(ingress, INTERNAL) == "false"}:
            yield f"{name} publishes {address}, and is on the wrong side of the router"
        if (served != chains) if all(chains) else not {None} ^ set(chains) <= set(served) - {None}:
            yield f"{name} does not serve the certificates of its Secrets"
        if not all(chains) and not self.says(name, "CertificateRefused"):
            yield f"silent hang: {name} has a Secret that is unusable, and does not say so"
        yield from self._routes(name, ingress, balancer)
        yield from self._parts(name, ingress, balancer)
        used.update((balancer["vip_port_id"], floating and floating["id"]))
        used.update(row["id"] for row in _needed(balancer))
        used.update(ref.rpartition("/")[2] for ref in (references(listener) if listener else ()))
        if self.scene.groups:
            pools = balancer.below("pool")
            ports = {row["protocol_port"] for pool in pools for row in pool.below("member")}
            yield from group_complaints(self.scene.stage, f"_{name}", [("tcp", port) for port in ports], used)

    def _waiting_pools(self, name, ingress):
        """While a certificate is awaited, the pools behind port 443 still follow the Ingress."""
        asked = {self._node_port(each) for each in wishes.answers(ingress, 443) if each in wishes.BACKENDS}
        for row in self.world.balancers(name):
            held = {member["protocol_port"] for pool in row.below("pool") for member in pool.below("member")}
            if row["provisioning_status"] == "ACTIVE" and (lacking := sorted(asked - held - {None})):
                yield f"{name} has no pool for the node ports {lacking}"

    def _all_of(self, name):
        def named(row):
            return any(f"{STEM}{name}{end}" in f"{row.get('name')} {row.get('description')} " for end in " _")

        made = self.scene.stage.made()
        roots = [row for row in made if named(row) or f"ingress {name} in" in str(row.get("description"))]
        ids = {row["id"] for row in roots} | {row.get("vip_port_id") for row in roots}
        return [row for row in made if ids & {row["id"], row.root()["id"], row.get("security_group_id", "")}]

    def _routes(self, name, ingress, balancer, plain_only=False):
        for port in (80,) if plain_only else PORTS:
            for request, met, asked in zip(
                REQUESTS, self._answers(balancer, port), wishes.answers(ingress, port), strict=True
            ):
                if plain_only and asked not in wishes.BACKENDS:
                    continue
                wanted = 503 if asked in wishes.BACKENDS and not self._node_port(asked) else asked
                # Beside TLS, a port 80 on which all would get 503 is not opened.
                if met != wanted and not (met is None and (port, asked) == (80, 503) and wishes.tls(ingress)):
                    yield f"{name}: {request} on port {port} gets {met}, not {wanted}"

    def _parts(self, name, ingress, balancer):
        for row in balancer.tree():
            if (row["provisioning_status"], row["admin_state_up"]) != ("ACTIVE", True):
                yield f"{name}: {row.kind} {row['id']} is {row['provisioning_status']} or disabled"
        wanted = [given(ingress, wishes.RANGES, "0.0.0.0/0")], int(given(ingress, wishes.TIMEOUT, 50000)), 3
        for row in balancer.below("listener"):
            held = (
                row["allowed_cidrs"] or ["0.0.0.0/0"],
                row["timeout_client_data"],
                len(row["insert_headers"]),
            )
            if held != wanted:
                yield f"{name}: port {row['protocol_port']} has {held}, not {wanted}"
        for pool in balancer.below("pool"):
            members = sorted((m["address"], m["protocol_port"], m["weight"]) for m in pool.below("member"))
            if members:
                service = self.world.node_ports[members[0][1]]
                if members != sorted(
                    (at, self._node_port(service), 1) for at in member_addresses(self.world)
                ):
                    yield f"{name}: the pool of {service} has the members {members}"
                    continue
                local = self.world.service(service)["spec"]["externalTrafficPolicy"] == "Local"
                if bool(pool.below("healthmonitor")) != (local or self.scene.monitors):
                    yield f"{name}: the pool of {service} has a monitor too many or too few"

    # At each write

    def _heard(self, revision):
        if revision.kind != "Ingress":
            return
        old, new = revision.old, revision.new
        name = (new or old)["metadata"]["name"]
        if not (old and new and _gist(old) == _gist(new)):
            for port in PORTS:
                asked = self._asked.setdefault((name, port), [set() for _ in REQUESTS])
                for index, answer in enumerate(wishes.answers(new, port) if new else [None] * len(asked)):
                    asked[index].add(answer)
        if new and (balancer := behind(self.project, self.world.address(name))[1]):
            # A replacement stands behind the old address from its first moment, and may never come to serve.
            idle = balancer["provisioning_status"] in ("PENDING_CREATE", "ERROR")
            if not (idle and old and old.get("status") == new.get("status")):
                self._published.add(balancer["id"])

    def disturb(self, row):
        self._disturbed.update(
            each["id"]
            for each in (self.project.rows("loadbalancer") if row.kind == "secret" else [row.root()])
        )

    def may_write(self, call, row):
        return self.scene.groups and moves_only_our_groups(self.scene.stage, call, row)

    def before_write(self, call):
        made = call.body.get("loadbalancer", {}).get("name") if call.method == "POST" else None
        for name in (name for name in NAMES if made == STEM + name):
            if not self.history.ever("Ingress", f"default/{name}", lambda each: not wishes.guards(each)):
                raise Violation(f"exposure: {call} serves {name} without its guard")
        if (call.method, call.service) == ("DELETE", "key-manager"):
            self._check_secret(call)
        elif (call.method, call.parts[0]) == ("DELETE", "security-group-rules"):
            self._check_opening(call)
        watched = self._published - self._disturbed if call.service == "load-balancer" else ()
        self._before = [
            (row, row["provisioning_status"], self._state(row))
            for row in self.project.rows("loadbalancer")
            if row["id"] in watched
        ]

    def _check_secret(self, call):
        for listener in self.project.rows("listener"):
            if any(ref.endswith(call.parts[-1]) for ref in references(listener)):
                raise Violation(f"collateral: {call} takes a certificate from the listener {listener['id']}")

    def _check_opening(self, call):
        rule = self.world.cloud.row("security_group_rule", call.parts[-1])
        service = rule and rule["port_range_min"] and self.world.node_ports[rule["port_range_min"]]
        if service and self._node_port(service) == rule["port_range_min"] and call.fault != "late":
            name = self.world.cloud.row("security_group", rule["security_group_id"])["name"].removeprefix(
                STEM
            )
            for balancer in self.world.balancers(name):
                watched = balancer["id"] not in self._disturbed and self.history.steadily(
                    "Ingress", f"default/{name}", live
                )
                if watched and any(service in answers for answers in self._state(balancer).values()):
                    raise Violation(
                        f"collateral: {call} closes the node port of {service}, to which {name} routes"
                    )

    def _state(self, balancer):
        return {port: self._answers(balancer, port) for port in PORTS}

    def after_write(self, call):
        """A request only ever moves to where the Ingress has at some time asked it to go."""
        before, self._before = self._before, []
        for balancer, status, state in before:
            if balancer["provisioning_status"] == status:
                continue
            name = balancer["name"].removeprefix(STEM)
            if call.fault == "late" and any(
                each.sent > call.sent and each.time for each in self.world.cloud.writes()
            ):
                self.disturb(balancer)
            elif balancer["provisioning_status"] == "PENDING_DELETE":
                self._check_deletion(call, name, status)
            else:
                self._check_moves(call, name, state, self._state(balancer))

    def _check_deletion(self, call, name, status):
        key = f"default/{name}"
        allowed = status == "ERROR" and self.history.ever(
            "Ingress", key, lambda each: given(each, wishes.REPLACE)
        )
        if self.history.steadily("Ingress", key, live) and not allowed:
            raise Violation(f"collateral: {call} drops the load balancer of {name}")

    def _check_moves(self, call, name, before, after):
        for port in PORTS:
            for request, old, new, asked in zip(
                REQUESTS, before[port], after[port], self._asked[name, port], strict=True
            ):
                if old != new and not self._excused(new, asked):
                    where = f"{request} on port {port} of {name}"
                    raise Violation(
                        f"collateral: {call} sends {where} from {old} to {new}, and not to {asked}"
                    )

    def _excused(self, answer, asked):
        if answer in (503, None) and asked & {503, None}:
            return True
        if answer != 503:
            return answer is not None and set(answer.split("+")) <= asked
        steadily = self.history.steadily
        return not any(steadily("Node", name, eligible) for name in ("node-1", "node-2")) or not all(
            steadily("Service", f"default/{name}", bool) for name in asked & set(wishes.BACKENDS)
        )


def _gist(ingress):
    return ingress["spec"], live(ingress), given(ingress, wishes.PLAIN)


def _listener(balancer, port):
    listeners = balancer.below("listener") if balancer else ()
    return next((row for row in listeners if row["protocol_port"] == port), None)


def _needed(balancer):
    """Its parts, less a pool that nothing leads to, and less the second of two equal policies or rules."""
    yield balancer
    for pool in balancer.below("pool"):
        yield from pool.tree() if pool["listeners"] else ()
    for listener in balancer.below("listener"):
        yield listener
        policies = {}
        for policy in listener.below("l7policy"):
            rules = {(row["type"], row["value"]): row for row in policy.below("l7rule")}
            policies[frozenset(rules)] = [policy, *rules.values()] if rules else []
        yield from itertools.chain(*policies.values())
