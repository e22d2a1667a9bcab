"""What a Service asks for and what it is told, read from its manifest without the product's help."""

NAMES = ("web", "api", "db")
PREFIX = "loadbalancer.openstack.org/"
INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer"
ID, ADDRESS = PREFIX + "load-balancer-id", PREFIX + "load-balancer-address"
PAUSED, REPLACE = "moorage/paused", "moorage/replace-on-error"
SHARE_WITH = "moorage/share-with"


def given(service, name, default=None):
    return service["metadata"].get("annotations", {}).get(name if "/" in name else PREFIX + name, default)


def flag(service, name, default=False):
    """A switch that is spelt loosely or wrongly is still meant to be on."""
    return given(service, name, str(default).lower()) in ("true", "True", "ture")


def restricts(service):
    return bool(service["spec"].get("loadBalancerSourceRanges"))


def live(service):
    return service["spec"]["type"] == "LoadBalancer" and "deletionTimestamp" not in service["metadata"]


def chosen(service):
    return service["spec"].get("loadBalancerIP")


def published(service):
    return service["status"]["loadBalancer"].get("ingress", [{}])[0].get("ip")


def condition(service):
    return next((c for c in service["status"].get("conditions", ()) if c["type"] == "moorage/Ready"), {})


def namespace(name):
    return "team" if name == "db" else "default"


def key(name):
    return f"{namespace(name)}/{name}"


def tag(name):
    return f"kube_service_kubernetes_{namespace(name)}_{name}"


def listeners(service):
    """{(protocol, port): node port}"""
    http = flag(service, "x-forwarded-for")
    return {
        ("HTTP" if http and port["protocol"] == "TCP" else port["protocol"], port["port"]): port.get(
            "nodePort"
        )
        for port in service["spec"]["ports"]
    }
