"""The Gateway controller between the two models, and where the model cloud would send a request."""

import asyncio
import re

from tests.fakes.kube import OCCM_RULES, service
from tests.harness.gateway import manifests
from tests.harness.gateway.manifests import RULES, TYPES
from tests.harness.ingress import manifests as ingresses
from tests.harness.ingress.world import IngressWorld, counts
from tests.simulation.balancing import behind

ROLLOUT = 3  # seconds


class Deployments:
    """Stands in for the Deployment controller and the kubelets. Every Pod starts, unless `stuck`."""

    def __init__(self, kube):
        self._kube = kube
        self.stuck = False
        self.rollouts = 0
        kube.store.listeners.append(self._on_revision)

    def _on_revision(self, revision):
        old, new = revision.old, revision.new
        if revision.kind == "Deployment" and new and (not old or old["spec"] != new["spec"]):
            self.rollouts += 1
            asyncio.get_running_loop().call_later(ROLLOUT, self.finish)

    def finish(self):
        for key, found in list(self._kube.store.objects["Deployment"].items()):
            progress = {"type": "Progressing", "status": str(not self.stuck), "message": "It has timed out."}
            status = {"observedGeneration": found["metadata"]["generation"], "conditions": [progress]}
            counted = ("replicas", "updatedReplicas", "availableReplicas") * (not self.stuck)
            self._kube.patch(
                "Deployment", key, {"status": status | dict.fromkeys(counted, found["spec"]["replicas"])}
            )


class GatewayWorld(IngressWorld):
    """It has the class `openstack`. `services` names NodePort Services, each with the port 80."""

    def __init__(
        self, *arguments, services="a b", parameters=(), kinds=TYPES, controllers=("gateway",), **options
    ):
        others = (OCCM_RULES, ingresses.RULES) if len(controllers) > 1 else ()
        rules = {
            name: set().union(*(each.get(name, ()) for each in (RULES, *others)))
            for name in RULES | OCCM_RULES | ingresses.RULES
        }
        super().__init__(
            *arguments,
            **{"rules": rules | {"leases": OCCM_RULES["leases"]}, "controllers": controllers, **options},
        )
        self.deployments = Deployments(self.kube)
        self.kube.apply(manifests.parameters(parameters))
        self.install(*kinds)
        for key in services.split():
            self.add_service(key)

    def install(self, *kinds):
        for each in kinds:
            self.kube.install(each)
            if each.kind == "GatewayClass":
                self.kube.apply(manifests.gateway_class())

    def add_service(self, key, ports=(80,), **spec):
        place, _, name = key.rpartition("/")
        self.kube.apply(service(name, ports, namespace=place or "default", **{"type": "NodePort", **spec}))

    async def delete(self, kind, key):
        self.kube.delete(kind, key)
        return await self.apply()

    def status_of(self, key="default/web", kind="Gateway"):
        return (self.kube.get(kind, key) or {}).get("status", {})

    def address(self, name="web", kind="Gateway"):
        if kind != "Gateway":
            return super().address(name, kind)
        addresses = self.status_of(name if "/" in name else f"default/{name}").get("addresses")
        return addresses[0]["value"] if addresses else None

    def conditions(self, key="default/web", kind="Gateway"):
        """Those of a Gateway or a class, or of a Route's first parent."""
        status = self.status_of(key, kind)
        holder = (status.get("parents") or [{}])[0] if kind.endswith("Route") else status
        return {each["type"]: each for each in holder.get("conditions", ())}

    def says(self, type, key="default/web", kind="Gateway"):
        """A condition as `STATUS REASON`."""
        found = self.conditions(key, kind).get(type)
        return found and f"{found['status']} {found['reason']}"

    def balancers(self, name="web"):
        return list(filter(None, [self.address(name) and behind(self.project, self.address(name))[1]]))

    def visit(self, path="/", host="other.example", port=80, name="web", headers=()):
        """A backend's name, `proxy`, a redirect's target, 503, or None if the port is closed."""
        return self.routing(self.listener(port, name))(path, host, dict(headers))

    def weights(self, pool):
        """The share of each backend in a pool, in per cent."""
        members = list(filter(counts, pool.below("member")))
        total, found = sum(each["weight"] for each in members), {}
        for each in members:
            found[self._service_at(each)] = (
                found.get(self._service_at(each), 0) + 100 * each["weight"] / total
            )
        return {name: round(share) for name, share in found.items()}

    def _service_at(self, member):
        return re.sub(r"^proxy-.*", "proxy", super()._service_at(member))

    def proxy_objects(self):
        kinds = ("ConfigMap", "Service", "Deployment", "PodDisruptionBudget")
        return [
            each
            for kind in kinds
            for each in self.kube.list(kind)
            if each["metadata"]["name"].startswith("proxy-")
        ]

    def proxy_configuration(self):
        """The text that the only proxy's Pods are to have."""
        [deployment] = self.kube.list("Deployment")
        name = deployment["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"]
        return self.kube.get("ConfigMap", f"{deployment['metadata']['namespace']}/{name}")["data"][
            "haproxy.cfg"
        ]
