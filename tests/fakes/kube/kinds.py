"""The built-in types, and what the server does to a Service on its way in."""

import ipaddress

from moorage.clients.kube import objects
from moorage.clients.kube.objects import Object, ResourceType
from tests.fakes.kube.documents import invalid

BUILT_IN = (
    objects.SERVICES,
    objects.NODES,
    objects.SECRETS,
    objects.EVENTS,
    objects.LEASES,
    ResourceType("", "v1", "configmaps", "ConfigMap", True, Object),
    ResourceType("networking.k8s.io", "v1", "ingresses", "Ingress", True, Object),
    ResourceType("networking.k8s.io", "v1", "ingressclasses", "IngressClass", False, Object),
    ResourceType("", "v1", "namespaces", "Namespace", False, Object),
    ResourceType("apps", "v1", "deployments", "Deployment", True, Object),
    ResourceType("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", True, Object),
    ResourceType("", "v1", "pods", "Pod", True, Object),
    ResourceType("discovery.k8s.io", "v1", "endpointslices", "EndpointSlice", True, Object),
)
WITHOUT_GENERATION = ("Service", "Node", "Secret", "Event", "Lease", "ConfigMap")


def complete_service(new, old, free_ports, free_addresses):
    spec, before = new.setdefault("spec", {}), (old or {}).get("spec", {})
    kind = spec.setdefault("type", "ClusterIP")
    spec.setdefault("sessionAffinity", "None")
    spec.setdefault("ipFamilies", ["IPv4"])
    if kind != "ExternalName" and "clusterIP" not in spec:
        spec["clusterIP"] = before.get("clusterIP") or str(next(free_addresses))
    exposed = kind in ("NodePort", "LoadBalancer")
    allocated = {port.get("name"): port.get("nodePort") for port in before.get("ports", ())}
    for port in spec.get("ports", ()):
        port.setdefault("protocol", "TCP")
        port.setdefault("targetPort", port["port"])
        if not exposed:
            port.pop("nodePort", None)
        elif not port.get("nodePort") and spec.get("allocateLoadBalancerNodePorts", True):
            port["nodePort"] = allocated.get(port.get("name")) or next(free_ports)
    if exposed:
        spec.setdefault("externalTrafficPolicy", "Cluster")
    else:
        spec.pop("externalTrafficPolicy", None)
    if kind == "LoadBalancer" and spec["externalTrafficPolicy"] == "Local":
        spec["healthCheckNodePort"] = spec.get("healthCheckNodePort") or next(free_ports)
    else:
        spec.pop("healthCheckNodePort", None)

    balancer = new.setdefault("status", {}).setdefault("loadBalancer", {})
    if kind != "LoadBalancer" and before.get("type") == "LoadBalancer":
        spec.pop("loadBalancerClass", None)
        balancer.clear()
    if not balancer.get("ingress"):
        balancer.pop("ingress", None)
    elif kind != "LoadBalancer":
        raise invalid("status.loadBalancer.ingress", "may only be used when `spec.type` is 'LoadBalancer'")
    for entry in balancer.get("ingress", ()):
        _complete_address(entry)


def _complete_address(entry):
    if entry.get("ip"):
        entry.setdefault("ipMode", "VIP")
        try:
            ipaddress.ip_address(entry["ip"])
        except ValueError:
            raise invalid("status.loadBalancer.ingress.ip", "must be a valid IP address") from None
    elif entry.get("ipMode"):
        raise invalid("status.loadBalancer.ingress.ipMode", "may not be specified when `ip` is not set")
