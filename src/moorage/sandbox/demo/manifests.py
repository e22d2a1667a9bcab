"""The Kubernetes objects that the demo applies."""

import base64
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

Manifest = dict[str, Any]

HOST = "shop.example"


def _object(api: str, kind: str, name: str, **rest: object) -> Manifest:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": "default"}, **rest}


def service(name: str, type: str, *ports: int) -> Manifest:
    spec = {"type": type, "ports": [{"name": f"port-{port}", "port": port} for port in ports]}
    return _object("v1", "Service", name, spec=spec)


def ingress(name: str, routes: dict[str, str]) -> Manifest:
    """`routes` maps paths to Services."""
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


def certificate(name: str) -> tuple[Manifest, str]:
    """A TLS Secret with a self-signed certificate, and that certificate."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={HOST}")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    ).add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
    pem = serialization.Encoding.PEM
    files = {
        "tls.crt": builder.sign(key, hashes.SHA256()).public_bytes(pem),
        "tls.key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    }
    data = {file: base64.b64encode(content).decode() for file, content in files.items()}
    return _object("v1", "Secret", name, type="kubernetes.io/tls", data=data), files["tls.crt"].decode()
