"""Judges the cloud as a visitor would: from each published address, by requests and certificates."""

import itertools

from tests.fakes.cloud.octavia.certificates import references
from tests.simulation.balancing import (
    KeptAddresses,
    Owners,
    behind,
    changes_only_our_groups,
    given,
    group_mismatches,
    node_addresses,
    wrong_members,
)
from tests.simulation.scenario import Oracle, Violation
from tests.simulation.scenarios.ingress import intent
from tests.simulation.scenarios.ingress.collateral import Collateral, answers
from tests.simulation.scenarios.ingress.exposure import exposures
from tests.simulation.scenarios.ingress.intent import NAMES, PORTS, REQUESTS, STEM, is_live
from tests.simulation.scenarios.ingress.values import FLOATING


class IngressOracle(Oracle):
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.project, self.objects = scenario.world.project, scenario.world.kube.store.objects
        self.owners = Owners(scenario, "Ingress")
        self.kept = KeptAddresses(self.owners, scenario.versions, intent.keeps_address)
        self.collateral = Collateral(scenario)

    def ingresses(self):
        found = self.objects["Ingress"]
        return {name: found[f"default/{name}"] for name in NAMES if f"default/{name}" in found}

    def node_port(self, name):
        service = self.objects["Service"].get(f"default/{name}")
        return service and service["spec"]["ports"][0]["nodePort"]

    def _chains(self, ingress):
        """Returns the certificates to be served, with None for a Secret that cannot be used."""
        name = ingress["metadata"]["name"]
        listener = self.world.listener(443, name)
        served = self.world.chains(listener) if listener else []

        def usable(secret):
            chain = intent.chain(self.objects["Secret"].get(f"default/{secret}"))
            # One for another site may be kept from displacing those that work, if the user is told.
            kept_out = served and chain not in served and intent.is_for_another_site(ingress, secret)
            return None if kept_out and self.says(name, "CertificateRefused", f"Secret {secret} ") else chain

        return [usable(secret) for secret, _ in intent.tls(ingress)]

    def says(self, name, *texts):
        return any(all(text in warning for text in texts) for warning in self.world.warnings(name))

    # Once the faults have stopped

    def mismatches(self):
        used = set()
        for name, ingress in self.ingresses().items():
            if is_live(ingress):
                yield from self.stale_routes(name, ingress)
                if intent.guards(ingress):
                    yield f"exposure: {name} is not told that it cannot be guarded"
                else:
                    yield from self.differences(name, ingress, used)
            elif ingress["metadata"].get("finalizers") or self.world.address(name):
                yield f"hang: {name} is not let go: {self.world.warnings(name)[-1:]}"
        for row in self.scenario.run.made():
            if row["id"] not in used and not self.may_remain(row):
                yield f"duplicate or leak: no Ingress has a use for {row.kind} {row['id']}"

    def may_remain(self, row):
        return row["id"] in self.kept.by_id and "moorage:" not in row["description"]

    def stale_routes(self, name, ingress):
        """Yields a line for each pool and certificate of a healthy load balancer that is out of date.

        They have to be right whatever else is wrong.
        """
        balancer = behind(self.project, self.world.address(name))[1]
        if not balancer or balancer["provisioning_status"] != "ACTIVE":
            return
        for pool in _needed(balancer):
            if pool.kind == "pool" and pool.below("member"):
                size = self.scenario.subsets.size_for(ingress, local=False)
                yield from wrong_members(self.world, pool, f"pool {pool['id']} of {name}", size)
                for port in sorted({member["protocol_port"] for member in pool.below("member")}):
                    if port != self.node_port(service := self.world.node_ports[port]):
                        yield f"stale route: {name} sends requests to {port}, which was the node port of {service}"
        listener, chains = self.world.listener(443, name), self._chains(ingress)
        if listener and chains and all(chains) and self.world.chains(listener) != chains:
            yield f"stale route: {name} does not serve the certificates of its Secrets"

    def unexplained_waits(self):
        for name, ingress in self.ingresses().items():
            without_nodes = not node_addresses(self.world) and self.says(name, "UnAvailableLoadBalancer")
            if without_nodes or self.scenario.run.has_warning(ingress, "Failed: ", "Waiting: "):
                continue
            if is_live(ingress):
                yield from self.differences(name, ingress, set())
            elif ingress["metadata"].get("finalizers"):
                yield f"{name} is not let go"

    def differences(self, name, ingress, used):
        """Yields how the cloud differs from what the Ingress asks. Adds the ids of all that serves it to `used`."""
        chains = self._chains(ingress)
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
        attached, public = (
            self.project.rows("floatingip", port_id=balancer["vip_port_id"]),
            intent.is_public(ingress),
        )
        if bool(attached) != bool(floating) or bool(public) != bool(floating):
            yield f"{name} publishes {address}, and is on the wrong side of the router"
        if public and given(ingress, FLOATING):
            yield f"silent hang: {name} is not told that it cannot have the address {given(ingress, FLOATING)}"
        if (served != chains) if all(chains) else not {None} ^ set(chains) <= set(served) - {None}:
            yield f"{name} does not serve the certificates of its Secrets"
        if not all(chains) and not self.says(name, "CertificateRefused"):
            yield f"silent hang: {name} has a Secret that is unusable, and does not say so"
        yield from self._routes(name, ingress, balancer)
        yield from self._parts(name, ingress, balancer)
        used.update((balancer["vip_port_id"], floating and floating["id"]))
        used.update(row["id"] for row in _needed(balancer))
        used.update(ref.rpartition("/")[2] for ref in (references(listener) if listener else ()))
        if self.scenario.groups:
            pools = balancer.below("pool")
            ports = {row["protocol_port"] for pool in pools for row in pool.below("member")}
            yield from group_mismatches(
                self.scenario.run, f"_{name}", [("tcp", port) for port in ports], used
            )

    def _waiting_pools(self, name, ingress):
        """While a certificate is awaited, the pools behind port 443 still follow the Ingress."""
        asked = {self.node_port(each) for each in intent.answers(ingress, 443) if each in intent.BACKENDS}
        for row in self.world.balancers(name):
            present = {
                member["protocol_port"] for pool in row.below("pool") for member in pool.below("member")
            }
            if row["provisioning_status"] == "ACTIVE" and (lacking := sorted(asked - present - {None})):
                yield f"{name} has no pool for the node ports {lacking}"

    def _all_of(self, name):
        def named(row):
            return any(f"{STEM}{name}{end}" in f"{row.get('name')} {row.get('description')} " for end in " _")

        made = self.scenario.run.made()
        roots = [row for row in made if named(row) or f"ingress {name} in" in str(row.get("description"))]
        ids = {row["id"] for row in roots} | {row.get("vip_port_id") for row in roots}
        return [row for row in made if ids & {row["id"], row.root()["id"], row.get("security_group_id", "")}]

    def _routes(self, name, ingress, balancer, plain_only=False):
        for port in (80,) if plain_only else PORTS:
            for request, met, asked in zip(
                REQUESTS, answers(self.world, balancer, port), intent.answers(ingress, port), strict=True
            ):
                if plain_only and asked not in intent.BACKENDS:
                    continue
                wanted = 503 if asked in intent.BACKENDS and not self.node_port(asked) else asked
                # Beside TLS, a port 80 on which all would get 503 is not opened.
                if met != wanted and not (met is None and (port, asked) == (80, 503) and intent.tls(ingress)):
                    yield f"{name}: {request} on port {port} gets {met}, not {wanted}"

    def _parts(self, name, ingress, balancer):
        for row in balancer.tree():
            if (row["provisioning_status"], row["admin_state_up"]) != ("ACTIVE", True):
                yield f"{name}: {row.kind} {row['id']} is {row['provisioning_status']} or disabled"
        timeouts = intent.timeouts(ingress)
        wanted = intent.ranges(ingress) or ["0.0.0.0/0"], timeouts, 3
        for row in balancer.below("listener"):
            actual = (
                row["allowed_cidrs"] or ["0.0.0.0/0"],
                {field: row[field] for field in timeouts},
                len(row["insert_headers"]),
            )
            if actual != wanted:
                yield f"{name}: port {row['protocol_port']} has {actual}, not {wanted}"
        for pool in balancer.below("pool"):
            if members := {(member["protocol_port"], member["weight"]) for member in pool.below("member")}:
                service = self.world.node_ports[min(members)[0]]
                if members != {(self.node_port(service), 1)}:
                    yield f"{name}: the pool of {service} has the node ports and weights {sorted(members)}"
                    continue
                local = self.world.service(service)["spec"]["externalTrafficPolicy"] == "Local"
                size = self.scenario.subsets.size_for(ingress, local=local)
                yield from wrong_members(self.world, pool, f"pool {pool['id']} of {name}", size)
                if bool(pool.below("healthmonitor")) != (local or self.scenario.monitors):
                    yield f"{name}: the pool of {service} has a monitor too many or too few"

    # At each write

    def may_write(self, call, row):
        return self.scenario.groups and changes_only_our_groups(self.scenario.run, call, row)

    def before_write(self, call):
        for line in exposures(self.scenario, call):
            raise Violation(line)
        floating = self.world.cloud.row("floatingip", call.parts[-1])
        if floating and (loss := self.kept.before_write(call, floating)):
            raise Violation(f"collateral: {call} drops {loss}")
        self.collateral.before_write(call)


def _needed(balancer):
    """Yields its parts, less a pool that nothing leads to, and less the second of two equal policies or rules."""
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
