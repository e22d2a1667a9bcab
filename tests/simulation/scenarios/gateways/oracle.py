"""Judges the cloud from the Gateway's address, once the faults have stopped."""

from tests.fakes.cloud.octavia.certificates import references
from tests.harness.gateway.manifests import LEND_TO
from tests.simulation.balancing import behind, given, wrong_members
from tests.simulation.scenario import Oracle
from tests.simulation.scenarios.gateways import intent
from tests.simulation.scenarios.gateways.intent import FRIENDS, GATEWAY, GRANT, HOST, PARAMETERS
from tests.simulation.scenarios.gateways.writes import Writes
from tests.simulation.scenarios.ingress.intent import chain_in


class GatewaysOracle(Oracle):
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.objects = scenario.world.kube.store.objects
        self.writes = Writes(scenario)
        self._handed_over = None

    def note_handover(self):
        """Hears that the Service is to be deleted. An address that is lent, or not back yet, becomes the user's."""
        if service := self.objects["Service"].get("default/nginx"):
            address = self.world.address("nginx", "Service")
            _, balancer = behind(self.world.project, address)
            if given(service, LEND_TO) or (balancer and balancer["name"].startswith("kube_gateway_")):
                self._handed_over = address

    def may_remain(self, row):
        is_ours = "moorage:" in f"{row.get('description')} {row.get('tags')}"
        return row.kind == "floatingip" and row["floating_ip_address"] == self._handed_over and not is_ours

    def has_proxy(self):
        return self.objects["ConfigMap"][PARAMETERS]["data"]["proxy"] == "True"

    def before_write(self, call):
        self.writes.before_write(call)

    def mismatches(self):
        yield from self._of_gateway()
        yield from self._of_status()
        yield from self._of_loan()
        yield from self._leaks()

    def unexplained_waits(self):
        gateway = self.objects["Gateway"].get(GATEWAY)
        status, _, reason = (self.world.says("moorage/Ready") or "").partition(" ")
        # Nothing takes this long, so one that still says Provisioning is held up by something unnamed.
        if not (
            status == "False" and reason != "Provisioning" and self.scenario.run.has_warning(gateway, reason)
        ):
            yield from self._of_gateway()

    def _of_gateway(self):
        world, gateway = self.world, self.objects["Gateway"].get(GATEWAY)
        if gateway and not intent.is_live(gateway):
            yield f"hang: the Gateway is not let go: {world.conditions()}"
        if not intent.is_live(gateway):
            return
        if intent.is_held(gateway):
            yield from ["exposure: the slip is not reported"] * (
                world.says("Accepted") != "False InvalidParameters"
            )
            return
        floating, balancer = behind(world.project, world.address())
        if not (floating and balancer):
            yield f"the Gateway has no public load balancer: {world.conditions()}"
            return
        chain = chain_in(self.objects["Secret"].get("default/tls"), HOST)
        listeners = {row["protocol_port"]: row for row in balancer.below("listener") if row["admin_state_up"]}
        if sorted(listeners) != [each for each in intent.ports(gateway) if chain or each != 443]:
            yield f"the Gateway has the ports {sorted(listeners)}"
            return
        for port, row in listeners.items():
            if (row["allowed_cidrs"] == [FRIENDS]) != intent.is_guarded(gateway):
                yield f"port {port} is open to {row['allowed_cidrs']}"
            yield from self._of_stream(row) if port == 5000 else self._of_routes(row)
        if 443 in listeners and world.chains(listeners[443]) != [chain]:
            yield "stale route: the certificate is not served"

    def _of_routes(self, listener):
        routes, granted = self.objects["HTTPRoute"], GRANT in self.objects["ReferenceGrant"]
        for name in intent.ROUTES:
            route = routes.get(f"default/{name}") or routes.get("default/root")
            wanted = intent.answer(route, granted=granted, has_proxy=self.has_proxy())
            if (met := self.world.routing(listener)(intent.path(name), HOST)) != wanted:
                yield f"stale route: /{name} gets {met} on port {listener['protocol_port']}, not {wanted}"
            elif "+" in str(wanted):
                pools = (self.world.weights(each) for each in listener.parent.below("pool"))
                if _percentages(intent.shares(route, granted=granted)[0]) not in pools:
                    yield f"stale route: no pool has the weights of /{name}"

    def _of_stream(self, listener):
        route = self.objects["TCPRoute"].get("default/stream")
        wanted = _percentages(intent.shares(route, granted=False)[0]) if route else {}
        pool = self.world.cloud.row("pool", listener["default_pool_id"] or "")
        if not pool or self.world.weights(pool) != wanted:
            yield f"stale route: TCP does not go to {wanted}"

    def _of_status(self):
        gateway, granted = self.objects["Gateway"].get(GATEWAY), GRANT in self.objects["ReferenceGrant"]
        for key, route in self.objects["HTTPRoute"].items():
            resolved = self.world.conditions(key, "HTTPRoute").get("ResolvedRefs", {})
            said = resolved.get("status"), resolved.get("observedGeneration")
            wanted = str(not intent.shares(route, granted=granted)[1]), route["metadata"]["generation"]
            if said != (wanted if intent.is_live(gateway) else (None, None)):
                yield f"false status: {key} has ResolvedRefs {said}"
        if gateway and intent.is_held(gateway):
            return
        serves_http = intent.is_live(gateway) and self.has_proxy()
        kinds = [each["kind"] for each in self.world.proxy_objects()]
        if kinds != ["ConfigMap", "Service", "Deployment", "PodDisruptionBudget"] * serves_http:
            yield f"duplicate or leak: the proxy has {kinds}"
        elif serves_http and not granted and self._is_in_proxy("other/c"):
            yield "exposure: the proxy leads to a Service that is not granted"
        if intent.is_live(gateway) and self.world.says("Programmed") != "True Programmed":
            yield f"false status: the Gateway says {self.world.conditions().get('Programmed')}"

    def _is_in_proxy(self, service_key):
        return (
            f" {self.objects['Service'][service_key]['spec']['clusterIP']}:"
            in self.world.proxy_configuration()
        )

    def _of_loan(self):
        if service := self.objects["Service"].get("default/nginx"):
            _, balancer = behind(self.world.project, self.world.address("nginx", "Service"))
            holder = "kube_gateway_" if given(service, LEND_TO) else "kube_service_"
            if not (intent.is_live(service) and balancer and balancer["name"].startswith(holder)):
                yield f"lost traffic: the Service's address leads to {balancer and balancer['name']}"

    def _leaks(self):
        """Yields what nothing has a use for, and the pools that are stale."""
        world, gateway, used = self.world, self.objects["Gateway"].get(GATEWAY), set()
        held = gateway and intent.is_held(gateway)
        balancers = world.balancers()
        if "default/nginx" in self.objects["Service"]:
            balancers += world.project.rows("loadbalancer", name="kube_service_kubernetes_default_nginx")[:1]
        for balancer in balancers:
            floating = world.project.rows("floatingip", port_id=balancer["vip_port_id"])
            used.update([balancer["vip_port_id"]], (row["id"] for row in (*balancer.tree(), *floating)))
            used.update(
                ref.rpartition("/")[2] for row in balancer.below("listener") for ref in references(row)
            )
            for pool in balancer.below("pool"):
                for port in sorted({row["protocol_port"] for row in pool.below("member")}):
                    yield from wrong_members(world, _AtPort(pool, port), f"pool {pool['id']}")
        # One that is held while it is being made keeps what it has got so far.
        for row in () if held else self.scenario.run.made():
            if row["id"] not in used and not self.may_remain(row):
                yield f"duplicate or leak: nothing has a use for {row.kind} {row['id']}"


class _AtPort:
    """A pool with only the members of one of its backends."""

    def __init__(self, pool, port):
        self._pool, self._port, self.root = pool, port, pool.root

    def below(self, kind):
        return [row for row in self._pool.below(kind) if row.get("protocol_port", self._port) == self._port]


def _percentages(weights):
    return {name: round(100 * weight / sum(weights.values())) for name, weight in weights.items()}
