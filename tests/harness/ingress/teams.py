"""Ingresses of several namespaces, seen from the addresses that they publish."""

from tests.harness.ingress.manifests import GROUP, PUBLIC, ingress, ingress_class, node_port_service
from tests.harness.ingress.world import IngressWorld
from tests.simulation.balancing import behind


def shared_class(**annotations):
    return ingress_class("shared", annotations={GROUP: "all", **PUBLIC, **annotations})


class TeamsWorld(IngressWorld):
    """Each namespace has a NodePort Service of its own name."""

    def __init__(self, *arguments, namespaces="a b", **options):
        super().__init__(*arguments, **options)
        self.kube.apply(shared_class())
        for name in namespaces.split():
            self.kube.apply(node_port_service(name, namespace=name))

    def site(self, key, host=None, path="/", *, class_name="shared", **fields):
        """Applies an Ingress for one host, by default NAME.NAMESPACE, that leads to its namespace's Service."""
        namespace, name = key.split("/")
        routes = [(f"{name}.{namespace}" if host is None else host, path, "Prefix", namespace)]
        self.kube.apply(ingress(name, routes, class_name=class_name, namespace=namespace, **fields))

    def addresses(self, key, kind="Ingress"):
        status = (self.kube.get(kind, key) or {}).get("status", {})
        return [each["ip"] for each in status.get("loadBalancer", {}).get("ingress") or ()]

    def port_at(self, address, port):
        balancer = address and behind(self.project, address)[1]
        return (
            next((row for row in balancer.below("listener") if row["protocol_port"] == port), None)
            if balancer
            else None
        )

    def get(self, address, host, path="/", port=80):
        return self.routing(self.port_at(address, port))(path, host)

    def told(self, key):
        """Its warnings, each with its reason."""
        return "\n".join(
            f"{each['reason']}: {each['message']}"
            for each in self.kube.events(key)
            if each["type"] == "Warning"
        )

    async def delete(self, *keys):
        for key in keys:
            self.kube.delete("Ingress", key)
        await self.until(lambda: not any(self.kube.get("Ingress", key) for key in keys))
