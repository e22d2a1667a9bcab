"""What users do to a Gateway and its Routes."""

from tests.harness.gateway import manifests
from tests.harness.gateway.manifests import LEND_TO, listener
from tests.harness.ingress.manifests import pair
from tests.simulation.balancing import BalancerActions, given
from tests.simulation.scenarios.gateways import intent
from tests.simulation.scenarios.gateways.intent import FRIENDS, GATEWAY, GRANT, HOST, MISSPELT, RANGES

LISTENERS = {80: listener(), 443: listener("HTTPS", 443, secret="tls"), 5000: listener("TCP", 5000)}
BACKENDS = ("a", "b", "other/c", "a*3 b", "a b*3", "a other/c", "nobody")


class Actions(BalancerActions):
    deletable = (*BalancerActions.deletable, "l7policy", "l7rule")
    fallible = (*BalancerActions.fallible, "l7policy", "l7rule")

    def weights(self):
        exists = self.kube.get("Gateway", GATEWAY)
        return {
            self.write_gateway: 3 if exists else 30,
            self.delete_gateway: 1,
            self.write_route: 10,
            self.delete_route: 3,
            self.write_stream: 2,
            self.toggle_grant: 4,
            self.toggle_proxy: 1,
            self.issue: 3,
            self.change_node: 2,
            self.delete_proxy_object: 1,
            self.delete_resource: 2,
            self.put_in_error: 1,
        }

    def write_gateway(self, ports=None):
        current, option = self.kube.get("Gateway", GATEWAY), self.scenario.option
        if current and not intent.is_live(current):
            return None
        ports = ports or [80, *(each for each in (443, 5000) if option(0.4))]
        annotations = {RANGES: FRIENDS} if option(0.25) else {MISSPELT: FRIENDS} if option(0.15) else {}
        self.kube.apply(manifests.gateway(*(LISTENERS[each] for each in ports), annotations=annotations))
        return f"user: gives the Gateway the ports {ports} and {annotations}"

    def delete_gateway(self):
        return self._delete("Gateway", GATEWAY)

    def write_route(self, name=None, backends=None):
        name, backends = name or self.pick(intent.ROUTES), backends or self.pick(BACKENDS)
        filters = manifests.setting_header() if self.scenario.option(0.25) else {}
        rule = manifests.rule(intent.path(name), *backends.split(), **filters)
        self.kube.apply(manifests.route(name, rule, hosts=[HOST]))
        return f"user: leads {name} to {backends}{' through a filter' * bool(filters)}"

    def delete_route(self):
        return self._delete("HTTPRoute", self.pick(self.kube.store.objects["HTTPRoute"]))

    def write_stream(self, backends=None):
        backends = backends or self.pick(("a", "b", "a*3 b", "a b*3", "nobody"))
        self.kube.apply(manifests.stream_route("TCPRoute", "stream", *backends.split()))
        return f"user: leads TCP to {backends}"

    def toggle_grant(self):
        if done := self._delete("ReferenceGrant", GRANT):
            return done
        self.kube.apply(manifests.grant("other"))
        return "user: creates the grant"

    def toggle_proxy(self):
        wanted = str(not self.scenario.oracle.has_proxy())
        self.kube.apply(manifests.parameters({"proxy": wanted}))
        return f"user: gives the class proxy: {wanted}"

    def issue(self):
        version = self.pick((1, 2, 3))
        self.kube.apply(pair(HOST, version).secret())
        return f"cert-manager: issues the certificate {version}"

    def create_service(self):
        self.world.add_service("nginx", type="LoadBalancer")
        return "user: creates a Service"

    def toggle_loan(self):
        to = None if given(self.world.service("nginx"), LEND_TO) else GATEWAY
        addresses = [{"type": "IPAddress", "value": self.world.address("nginx", "Service")}] if to else None
        self.world.annotate("nginx", {LEND_TO: to})
        self.kube.patch("Gateway", GATEWAY, {"spec": {"addresses": addresses}})
        return f"user: lends the Service's address to {to}"

    def delete_proxy_object(self):
        # The Service is left out: it would come back with other node ports, and take a cycle to be reached again.
        found = self.pick(each for each in self.world.proxy_objects() if each["kind"] != "Service")
        return found and self._delete(found["kind"], f"default/{found['metadata']['name']}")

    def _delete(self, kind, key):
        if not (key and self.kube.get(kind, key)):
            return None
        self.kube.delete(kind, key)
        return f"user: deletes the {kind} {key}"

    def destroy(self, row):
        self.scenario.oracle.writes.disturb(row)
        return super().destroy(row)
