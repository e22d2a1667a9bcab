"""A cluster's certificate authorities and service account key, and what is issued from them."""

import base64
import hashlib
import ipaddress
from collections.abc import Sequence
from typing import Any

import yaml
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

from moorage.support.certificates import Pair, issue, private_pem, self_signed

# kubeadm binds this group to cluster-admin. Unlike system:masters, that binding can be taken away.
ADMINS = "kubeadm:cluster-admins"


class Keys(Struct, frozen=True):
    """The keys that all control planes share. kubeadm issues everything else on each of them."""

    ca: Pair
    etcd_ca: Pair
    front_proxy_ca: Pair
    service_account: Pair

    @classmethod
    def new(cls, now: float) -> "Keys":
        signer = ec.generate_private_key(ec.SECP256R1())
        public = signer.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        return cls(
            ca=self_signed("kubernetes", now, authority=True),
            etcd_ca=self_signed("etcd-ca", now, authority=True),
            front_proxy_ca=self_signed("front-proxy-ca", now, authority=True),
            service_account=Pair(public.decode(), private_pem(signer)),
        )

    @property
    def ca_hash(self) -> str:
        """The hash of the CA's public key, by which a joining server knows the cluster."""
        key = x509.load_pem_x509_certificate(self.ca.public.encode()).public_key()
        digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
        return f"sha256:{digest.hexdigest()}"

    def files(self) -> dict[str, str]:
        """Returns each key and certificate by its path in kubeadm's certificate folder."""
        files = {"sa.pub": self.service_account.public, "sa.key": self.service_account.private}
        for stem, pair in (
            ("ca", self.ca),
            ("etcd/ca", self.etcd_ca),
            ("front-proxy-ca", self.front_proxy_ca),
        ):
            files |= {f"{stem}.crt": pair.public, f"{stem}.key": pair.private}
        return files


def administrator(ca: Pair, now: float, life: float) -> Pair:
    """Returns a new key, with a client certificate that makes it a cluster administrator for `life` seconds."""
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, ADMINS),
            x509.NameAttribute(NameOID.COMMON_NAME, "moorage-admin"),
        ]
    )
    return issue(ca, subject, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), now, life)


def api_server(ca: Pair, addresses: Sequence[str], now: float) -> Pair:
    """Returns a new key, with a certificate that lets a program answer at the API's addresses for two days."""
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(each)) for each in addresses])
    return issue(
        ca, x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "moorage-restore")]), names, now, 2 * 86400
    )


def expiry(pair: Pair) -> float:
    """Returns when a certificate ends."""
    return x509.load_pem_x509_certificate(pair.public.encode()).not_valid_after_utc.timestamp()


def kubeconfig(name: str, server: str, ca: Pair, user: Pair) -> str:
    """Returns a kubeconfig with this one cluster and user."""

    def data(pem: str) -> str:
        return base64.b64encode(pem.encode()).decode()

    login = {"client-certificate-data": data(user.public), "client-key-data": data(user.private)}
    config: dict[str, Any] = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [
            {"name": name, "cluster": {"server": server, "certificate-authority-data": data(ca.public)}}
        ],
        "users": [{"name": name, "user": login}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    # Quoted throughout: to Go, a cluster called `y` or `1e3` would not be text.
    return yaml.safe_dump(config, sort_keys=False, default_style='"', width=10_000)
