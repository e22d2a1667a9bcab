"""What teams do to their Ingresses, Pods and Service."""

from tests.fakes.kube import service
from tests.harness.ingress.manifests import PUBLIC, ingress, pair, solver
from tests.harness.pods import INGRESS_GATE, PODS, SERVICE_GATE
from tests.simulation.balancing import BalancerActions
from tests.simulation.scenarios.teams import intent
from tests.simulation.scenarios.teams.intent import AUTH, CONTESTED, KEYS, RANGES

PORTS = [{"name": "web", "port": 80, "targetPort": "http"}]


class Actions(BalancerActions):
    deletable = (*BalancerActions.deletable, "l7policy", "l7rule")
    fallible = (*BalancerActions.fallible, "l7policy", "l7rule")

    def __init__(self, scenario):
        super().__init__(scenario)
        self.oracle, self.workloads = scenario.oracle, scenario.workloads

    def prepare(self):
        for namespace in "ab":
            app = f"{namespace}pods"
            self.kube.apply(
                service(
                    app, PORTS, namespace=namespace, type="ClusterIP", selector={"app": app}, annotations=PODS
                )
            )
            self.workloads.start(app, namespace=namespace)

    def weights(self):
        return {
            self.create: 8,
            self.delete: 5,
            self.spoil_or_mend: 5,
            self.change_backend: 3,
            self.toggle_solver: 4,
            self.issue: 4,
            self.toggle_service: 3,
            self.change_service: 2,
            self.replace_pod: 4,
            self.start_pod: 2,
            self.change_node: 1,
            self.delete_resource: 2,
            self.put_in_error: 1,
        }

    # Ingresses

    def _any(self):
        return self.pick(
            key for key, each in self.oracle.ingresses().items() if key in KEYS and intent.is_live(each)
        )

    def create(self, key=None, *, shared=None, tls=None):
        chance = self.scenario.option
        if not (key := key or self.pick(each for each in KEYS if each not in self.oracle.ingresses())):
            return None
        namespace, name = key.split("/")
        shared = not chance(0.35) if shared is None else shared
        contested = shared and chance(0.25)
        host = CONTESTED if contested else f"{'shared' if shared else 'own'}.{namespace}.example"
        tls = not contested and (chance(0.3) if tls is None else tls)
        fields = {
            "routes": [(host, f"/{name}", "Prefix", f"{namespace}pods" if chance(0.4) else namespace)],
            "tls": [(host, [host])] * tls,
            "annotations": ({} if shared else PUBLIC)
            | ({AUTH: "https://auth.example"} if chance(0.15) else {}),
            "class_name": "shared" if shared else "openstack",
        }
        self.kube.apply(ingress(name, namespace=namespace, **fields))
        return f"user: creates {key} {fields}"

    def delete(self, key=None):
        if key := key or self.pick(self.oracle.ingresses()):
            self.kube.delete("Ingress", key)
        return key and f"user: deletes {key}"

    def spoil_or_mend(self):
        if not (key := self._any()):
            return None
        value = None if intent.is_spoilt(self.oracle.ingresses()[key]) else "https://auth.example"
        self.kube.patch("Ingress", key, {"metadata": {"annotations": {AUTH: value}}})
        return f"user: gives {key} the auth-url {value}"

    def change_backend(self):
        if not (key := self._any()):
            return None
        current, namespace = self.oracle.ingresses()[key], key[0]
        backend = namespace if intent.backend(current) != namespace else f"{namespace}pods"
        rules = ingress(routes=[(intent.host(current), intent.path(current), "Prefix", backend)])["spec"][
            "rules"
        ]
        self.kube.patch("Ingress", key, {"spec": {"rules": rules}})
        return f"user: leads {key} to {backend}"

    def toggle_solver(self, key=None):
        if not (key := key or self._any()):
            return None
        current, (namespace, name) = self.oracle.ingresses()[key], key.split("/")
        manifest = solver(intent.host(current), name, namespace, namespace)
        manifest["spec"]["ingressClassName"] = current["spec"]["ingressClassName"]
        if intent.key(manifest) in self.oracle.ingresses():
            return self.delete(intent.key(manifest))
        self.kube.apply(manifest)
        return f"cert-manager: creates {intent.key(manifest)} for {intent.host(current)}"

    def issue(self):
        namespace, version = self.pick("ab"), self.pick((1, 2, 3))
        for host in (f"shared.{namespace}.example", f"own.{namespace}.example"):
            self.kube.apply(pair(host, version).secret(host, namespace=namespace))
        return f"cert-manager: issues the certificates {version} of {namespace}"

    # The Service and the Pods

    def toggle_service(self):
        if self.oracle.service():
            self.kube.delete("Service", "a/both")
            return "user: deletes the Service"
        both = {
            "ipFamilyPolicy": "RequireDualStack",
            "ipFamilies": ["IPv4", "IPv6"],
            "loadBalancerSourceRanges": RANGES,
        }
        self.kube.apply(
            service("both", PORTS, namespace="a", selector={"app": "apods"}, annotations=PODS, **both)
        )
        return "user: creates the Service"

    def change_service(self):
        members, tag = self.pick(("nodes", "pods")), self.pick(("red", "green", None))
        annotations = {"moorage/members": members, "loadbalancer.openstack.org/pool-tags": tag}
        if self.oracle.service():
            self.kube.patch("Service", "a/both", {"metadata": {"annotations": annotations}})
        return self.oracle.service() and f"user: annotates the Service: {annotations}"

    def start_pod(self, namespace=None):
        namespace, port = namespace or self.pick("ab"), 9090 if self.scenario.option(0.2) else 8080
        key = self.workloads.start(
            f"{namespace}pods", namespace=namespace, gates=[SERVICE_GATE, INGRESS_GATE], port=port
        )
        return f"{key} starts with the port {port}"

    def replace_pod(self):
        old = self.pick(
            key for key in self.kube.store.objects["Pod"] if key[0] == "a" or not self.scenario.shape
        )
        self.workloads.remove(old)
        return f"{old} goes, and {self.start_pod(old[0])}"

    # Outsiders

    def destroy(self, row):
        self.oracle.writes.disturb(row)
        return super().destroy(row)
