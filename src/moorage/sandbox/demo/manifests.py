"""The Kubernetes objects that the demo applies."""

import base64
import time
from typing import Any

from moorage.support.certificates import self_signed

Manifest = dict[str, Any]

HOST = "shop.example"
CANARY = {"x-canary": "yes"}

_GATEWAY_API = "gateway.networking.k8s.io/v1"


def _object(api: str, kind: str, name: str, **rest: object) -> Manifest:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": "default"}, **rest}


def service(name: str, type: str, *ports: int) -> Manifest:
    spec = {"type": type, "ports": [{"name": f"port-{port}", "port": port} for port in ports]}
    return _object("v1", "Service", name, spec=spec)


def ingress(name: str, routes: dict[str, str]) -> Manifest:
    """Returns a public Ingress with TLS. `routes` maps paths to Services."""
    paths = [
        {
            "path": path,
            "pathType": "Prefix",
            "backend": {"service": {"name": backend, "port": {"number": 80}}},
        }
        for path, backend in routes.items()
    ]
    spec = {
        "ingressClassName": "openstack",
        "tls": [{"hosts": [HOST], "secretName": name}],
        "rules": [{"host": HOST, "http": {"paths": paths}}],
    }
    made = _object("networking.k8s.io/v1", "Ingress", name, spec=spec)
    made["metadata"]["annotations"] = {"octavia.ingress.kubernetes.io/internal": "false"}
    return made


def gateway(name: str) -> list[Manifest]:
    """Returns a Gateway and its class, which has no proxy since the sandbox runs no Pods."""
    parameters = {"group": "", "kind": "ConfigMap", "namespace": "default", "name": "no-proxy"}
    its_class = {"controllerName": "moorage/gateway", "parametersRef": parameters}
    spec = {"gatewayClassName": "openstack", "listeners": [{"name": "http", "protocol": "HTTP", "port": 80}]}
    return [
        _object("v1", "ConfigMap", "no-proxy", data={"proxy": "false"}),
        {**_object(_GATEWAY_API, "GatewayClass", "", spec=its_class), "metadata": {"name": "openstack"}},
        _object(_GATEWAY_API, "Gateway", name, spec=spec),
    ]


def route(name: str, usual: str, canary: str) -> Manifest:
    """Returns an HTTPRoute to one Service, and with the header `CANARY` to another."""
    headers = [{"name": header, "value": value} for header, value in CANARY.items()]
    rules = [
        {"backendRefs": [{"name": usual, "port": 80}]},
        {"matches": [{"headers": headers}], "backendRefs": [{"name": canary, "port": 80}]},
    ]
    spec = {"parentRefs": [{"name": name}], "hostnames": [HOST], "rules": rules}
    return _object(_GATEWAY_API, "HTTPRoute", name, spec=spec)


def certificate(name: str) -> tuple[Manifest, str]:
    """Returns a TLS Secret with a self-signed certificate, and that certificate."""
    pair = self_signed(HOST, time.time(), host=HOST)
    files = {"tls.crt": pair.public, "tls.key": pair.private}
    data = {file: base64.b64encode(text.encode()).decode() for file, text in files.items()}
    return _object("v1", "Secret", name, type="kubernetes.io/tls", data=data), pair.public
