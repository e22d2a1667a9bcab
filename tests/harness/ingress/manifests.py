"""Ingresses and TLS Secrets, for the model and for a real server alike."""

import datetime
import functools
import random
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.fakes.kube import POD_RULES, secret, service

PREFIX = "octavia.ingress.kubernetes.io/"
PUBLIC = {PREFIX + "internal": "false"}
OLD_CLASS = {"kubernetes.io/ingress.class": "openstack"}

# All that the controller may do in Kubernetes, besides holding its Lease.
RULES = {
    "ingresses": {"get", "list", "watch", "patch"},
    "ingresses/status": {"patch"},
    "ingressclasses": {"list", "watch"},
    "services": {"list", "watch"},
    "nodes": {"list", "watch"},
    "secrets": {"get", "list", "watch"},
    "events": {"create", "patch", "list", "watch"},
    **POD_RULES,
}
GROUP = "moorage/group"
CHALLENGES = "/.well-known/acme-challenge/"


def backend(text):
    """From `name`, `name:8080` or `name:port-name`."""
    name, _, port = text.partition(":")
    port = {"number": int(port or 80)} if not port or port.isdigit() else {"name": port}
    return {"service": {"name": name, "port": port}}


def ingress(
    name="web",
    routes=(),
    *,
    default=None,
    tls=(),
    annotations=None,
    class_name="openstack",
    namespace="default",
):
    """A route is (host, path, type, backend), or (path, backend) for a Prefix on any host.

    An entry of `tls` is a Secret's name, or (name, hosts).
    """
    paths = {}
    for route in routes:
        host, path, type, target = route if len(route) == 4 else ("", route[0], "Prefix", route[1])
        paths.setdefault(host, []).append({"path": path, "pathType": type, "backend": backend(target)})
    entries = [(each, ()) if isinstance(each, str) else each for each in tls]
    old = OLD_CLASS.keys() & (annotations or {}).keys()
    spec = {
        "ingressClassName": None if old else class_name,
        "defaultBackend": default and backend(default),
        "rules": [
            {"http": {"paths": found}} | ({"host": host} if host else {}) for host, found in paths.items()
        ],
        "tls": [{"secretName": name} | ({"hosts": list(hosts)} if hosts else {}) for name, hosts in entries],
    }
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": name, "namespace": namespace, "annotations": dict(annotations or {})},
        "spec": {key: value for key, value in spec.items() if value},
    }


def ingress_class(name, controller="moorage/ingress", default=False, annotations=()):
    annotations = dict(annotations) | (
        {"ingressclass.kubernetes.io/is-default-class": "true"} if default else {}
    )
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"controller": controller},
    }


def solver(host, token="token", backend="solver", namespace="default"):
    """The Ingress that cert-manager makes for an HTTP-01 challenge."""
    everybody = {"nginx.ingress.kubernetes.io/whitelist-source-range": "0.0.0.0/0,::/0"}
    return ingress(
        f"cm-acme-http-solver-{token}",
        [challenge(host, token, backend)],
        annotations=everybody,
        namespace=namespace,
    )


def challenge(host, token="token", backend="solver"):
    """The route that it puts there, or with `http01-edit-in-place` first into the host's own Ingress."""
    return host, CHALLENGES + token, "Exact", backend


def node_port_service(name, ports=(80,), **spec):
    return service(name, ports, type="NodePort", **spec)


class Pair(NamedTuple):
    key: object
    chain: tuple  # the leaf first
    root: object = None

    @property
    def der(self):
        return self.chain[0].public_bytes(serialization.Encoding.DER)

    @property
    def crt(self):
        return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in self.chain)

    def pem_key(self, format=serialization.PrivateFormat.PKCS8, encryption=None):
        return self.key.private_bytes(
            serialization.Encoding.PEM, format, encryption or serialization.NoEncryption()
        )

    def secret(self, name="tls", *, crt=None, key=None, namespace="default"):
        data = {
            "tls.crt": self.crt if crt is None else crt,
            "tls.key": self.pem_key() if key is None else key,
        }
        return secret(name, data, namespace=namespace, type="kubernetes.io/tls")


def sign(key, subject, issuer=None, hosts=(), authority=False, validity=None):
    """`issuer` is a key and its certificate."""
    name = x509.Name.from_rfc4514_string(subject)
    validity = validity or (datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1))
    signer, issuer_name = (issuer[0], issuer[1].subject) if issuer else (key, name)
    builder = x509.CertificateBuilder(issuer_name, name, key.public_key(), 1, *validity)
    builder = builder.add_extension(x509.BasicConstraints(authority, None), critical=True)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
    repeatable = isinstance(signer, ec.EllipticCurvePrivateKey) or None
    return builder.sign(signer, hashes.SHA256(), ecdsa_deterministic=repeatable)


def _key(name):
    """The same in every process, so that a seed of the simulation replays exactly."""
    return ec.derive_private_key(random.Random(name).getrandbits(200), ec.SECP256R1())


def short_lived(now, days_left, days=90, host="shop.example"):
    """A self-signed certificate of this many days."""
    ends = datetime.datetime.fromtimestamp(now, datetime.UTC) + datetime.timedelta(days_left)
    certificate = sign(
        _key(host), f"CN={host}", hosts=[host], validity=(ends - datetime.timedelta(days), ends)
    )
    return Pair(_key(host), (certificate,), certificate)


@functools.cache
def pair(host="shop.example", version=1, kind="ec"):
    """A leaf with two intermediates, whose root is left out of the chain."""
    issuer, certificates = None, []
    for name in ("root", "upper", "lower"):
        key = _key(f"{name} {host} {version} {kind}")
        certificates.insert(0, sign(key, f"CN={name} {version}", issuer, authority=True))
        issuer = key, certificates[0]
    key = rsa.generate_private_key(65537, 2048) if kind == "rsa" else _key(f"{host} {version}")
    return Pair(key, (sign(key, f"CN={host}", issuer, [host]), *certificates[:2]), certificates[2])
