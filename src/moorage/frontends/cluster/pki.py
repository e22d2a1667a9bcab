"""A cluster's certificate authorities and service account key, and what is issued from them."""

import base64
import hashlib
from datetime import UTC, datetime
from typing import Any

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

# kubeadm binds this group to cluster-admin. Unlike system:masters, that binding can be taken away.
ADMINS = "kubeadm:cluster-admins"

_TEN_YEARS = 3650 * 86400
_CLOCK_SKEW = 3600


class Pair(Struct, frozen=True):
    """Both in PEM."""

    public: str  # a certificate, or for service accounts a bare key
    private: str

    def __repr__(self) -> str:
        return "<Pair>"


class Keys(Struct, frozen=True):
    """All that the control planes must share. kubeadm issues everything else on each of them."""

    ca: Pair
    etcd_ca: Pair
    front_proxy_ca: Pair
    service_account: Pair

    @classmethod
    def new(cls, now: float) -> "Keys":
        signer = ec.generate_private_key(ec.SECP256R1())
        public = signer.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        return cls(
            ca=new_authority("kubernetes", now),
            etcd_ca=new_authority("etcd-ca", now),
            front_proxy_ca=new_authority("front-proxy-ca", now),
            service_account=Pair(public.decode(), _pem(signer)),
        )

    @property
    def ca_hash(self) -> str:
        """What a joining server knows the cluster by."""
        key = x509.load_pem_x509_certificate(self.ca.public.encode()).public_key()
        digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
        return f"sha256:{digest.hexdigest()}"

    def files(self) -> dict[str, str]:
        """By their paths in kubeadm's certificate folder."""
        files = {"sa.pub": self.service_account.public, "sa.key": self.service_account.private}
        for stem, pair in (
            ("ca", self.ca),
            ("etcd/ca", self.etcd_ca),
            ("front-proxy-ca", self.front_proxy_ca),
        ):
            files |= {f"{stem}.crt": pair.public, f"{stem}.key": pair.private}
        return files


def administrator(ca: Pair, now: float, life: float) -> Pair:
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, ADMINS),
            x509.NameAttribute(NameOID.COMMON_NAME, "moorage-admin"),
        ]
    )
    return issue(ca, subject, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), now, life)


def issue(ca: Pair, subject: x509.Name, purpose: x509.ExtensionType, now: float, life: float) -> Pair:
    """Returns a new key, and its certificate from `ca` with the extension `purpose`."""
    key = ec.generate_private_key(ec.SECP256R1())
    signer = serialization.load_pem_private_key(ca.private.encode(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    certificate = (
        _certificate(subject, key, now, min(life, _TEN_YEARS), authority=False)
        .issuer_name(x509.load_pem_x509_certificate(ca.public.encode()).subject)
        .add_extension(purpose, critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
        .sign(signer, hashes.SHA256())
    )
    return Pair(certificate.public_bytes(Encoding.PEM).decode(), _pem(key))


def kubeconfig(name: str, server: str, ca: Pair, user: Pair) -> str:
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


def new_authority(common_name: str, now: float) -> Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
    unsigned = _certificate(name, key, now, _TEN_YEARS, authority=True).issuer_name(name)
    return Pair(unsigned.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(), _pem(key))


def _certificate(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, now: float, life: float, *, authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(now - _CLOCK_SKEW, UTC))
        .not_valid_after(datetime.fromtimestamp(now + life, UTC))
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _pem(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        Encoding.PEM, PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    ).decode()
