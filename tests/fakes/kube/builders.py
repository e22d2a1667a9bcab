"""Manifests, for the model and for a real server alike."""

import base64


def service(name="web", ports=(80,), *, namespace="default", annotations=None, labels=None, **spec):
    """A port is a number, a (number, protocol) pair or a whole dictionary. `spec` takes API spellings."""
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": _metadata(name, namespace=namespace, annotations=annotations, labels=labels),
        "spec": {"type": "LoadBalancer", "ports": [_port(each) for each in ports], **spec},
    }


def node(name, address=None, *, ready=True, labels=None, annotations=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": _metadata(name, annotations=annotations, labels=labels),
        "spec": spec,
        "status": {
            "addresses": [{"type": "InternalIP", "address": address}] if address else [],
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }


def secret(name, data, *, namespace="default", type="Opaque", labels=None):
    raw = {key: value.encode() if isinstance(value, str) else value for key, value in data.items()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": _metadata(name, namespace=namespace, labels=labels),
        "type": type,
        "data": {key: base64.b64encode(value).decode() for key, value in raw.items()},
    }


def _metadata(name, **fields):
    return {"name": name} | {key: value for key, value in fields.items() if value}


def _port(port):
    if isinstance(port, dict):
        return port
    number, protocol = port if isinstance(port, tuple) else (port, "TCP")
    return {"name": f"{protocol.lower()}-{number}", "port": number, "protocol": protocol}
