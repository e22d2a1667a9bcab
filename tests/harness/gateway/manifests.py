"""Objects of Gateway API, for the model and for a real server alike."""

from moorage.frontends.gateway.objects import GRANTS, GROUP
from moorage.sandbox.gateway_api import TYPES
from tests.fakes.kube import POD_RULES

LEND_TO = "moorage/lend-address-to"
GATE = "moorage/gateway-ready"
ANY_NAMESPACE = {"allowedRoutes": {"namespaces": {"from": "All"}}}

_READ, _WRITE = {"list", "watch"}, {"list", "watch", "create", "patch", "delete"}
# All that the controller may do in Kubernetes, besides holding its Lease.
RULES = {
    **{each.plural: _READ for each in TYPES},
    **{f"{each.plural}/status": {"patch"} for each in TYPES if each is not GRANTS[0]},
    **dict.fromkeys(("nodes", "namespaces", "secrets"), _READ),
    **dict.fromkeys(("services", "configmaps", "deployments", "poddisruptionbudgets"), _WRITE),
    "gateways": {*_READ, "patch"},
    "events": {"create", "patch"},
    **POD_RULES,
}


def _object(kind, key, spec, **metadata):
    namespace, _, name = key.rpartition("/")
    place = {} if kind == "GatewayClass" else {"namespace": namespace or "default"}
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": kind,
        "metadata": {"name": name, **place, **metadata},
        "spec": spec,
    }


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def gateway_class(name="openstack", controller="moorage/gateway"):
    """Its parameters are in the ConfigMap default/NAME."""
    ref = {"group": "", "kind": "ConfigMap", "namespace": "default", "name": name}
    return _object("GatewayClass", name, {"controllerName": controller, "parametersRef": ref})


def parameters(data=(), name="openstack"):
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": dict(data)}


def listener(protocol="HTTP", port=80, name=None, *, secret=None, **fields):
    if secret:
        place, _, secret_name = secret.rpartition("/")
        fields["tls"] = {
            "certificateRefs": [{"name": secret_name, **({"namespace": place} if place else {})}]
        }
    return {"name": name or f"{protocol.lower()}-{port}", "protocol": protocol, "port": port, **fields}


def gateway(*listeners, key="web", annotations=(), address=None, class_name="openstack", **spec):
    addresses = {"addresses": [{"type": "IPAddress", "value": address}]} if address else {}
    spec = {"gatewayClassName": class_name, "listeners": list(listeners or [listener()]), **addresses, **spec}
    return _object("Gateway", key, spec, annotations=dict(annotations))


def backend(text, **fields):
    """From `[NAMESPACE/]NAME[:PORT][*WEIGHT]`."""
    rest, _, weight = text.partition("*")
    key, _, port = rest.partition(":")
    place, _, name = key.rpartition("/")
    optional = {"namespace": place, "weight": weight and int(weight)}
    return {"name": name, "port": int(port or 80), **{k: v for k, v in optional.items() if v != ""}, **fields}


def rule(path="/", *backends, headers=(), query=(), method=None, **fields):
    """A path that begins with `=` is exact."""
    match = {"path": {"type": "Exact" if path[0] == "=" else "PathPrefix", "value": path.removeprefix("=")}}
    for field, values in (("headers", headers), ("queryParams", query)):
        match |= (
            {field: [{"name": name, "value": value} for name, value in dict(values).items()]}
            if values
            else {}
        )
    refs = [backend(each) if isinstance(each, str) else each for each in backends]
    return {"matches": [match | ({"method": method} if method else {})], "backendRefs": refs, **fields}


def route(key, *rules, hosts=(), parent="default/web", kind="HTTPRoute", **within):
    """`within` narrows the parent, by `sectionName` or `port`."""
    place, name = parent.split("/")
    spec = {"parentRefs": [{"namespace": place, "name": name, **within}], "rules": list(rules)}
    return _object(kind, key, spec | ({"hostnames": list(hosts)} if hosts else {}))


def stream_route(kind, key, *backends, **parent):
    return route(key, {"backendRefs": list(map(backend, backends))}, kind=kind, **parent)


def grant(place, source="default", kind="HTTPRoute", to="Service", name=None):
    target = {"group": "", "kind": to, **({"name": name} if name else {})}
    spec = {"from": [{"group": GROUP, "kind": kind, "namespace": source}], "to": [target]}
    return _object("ReferenceGrant", f"{place}/grant", spec)


def filtered(type, **fields):
    """The `filters` of a rule with one filter."""
    name = {"URLRewrite": "urlRewrite", "CORS": "cors"}.get(type, type[0].lower() + type[1:])
    return {"filters": [{"type": type, name: fields}]}


def setting_header(name="X-Set", value="yes"):
    return filtered("RequestHeaderModifier", set=[{"name": name, "value": value}])


def redirecting(**fields):
    return filtered("RequestRedirect", **fields)
