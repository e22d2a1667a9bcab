"""TLS Secrets as the PKCS#12 bundles that Octavia takes."""

import base64
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import pkcs12
from msgspec import Struct

from moorage.clients.kube.objects import Secret
from moorage.model import marks
from moorage.model.balancer import Validity
from moorage.model.kinds.barbican import SECRET
from moorage.model.stack import Resource
from moorage.support.config.files import INVISIBLE, decode
from moorage.support.errors import UserError

PAYLOAD_LIMIT = 20_000  # Barbican's default, which it applies to the base64 text

# HAProxy refuses to start with a weaker key, which would stop every later change to the load balancer.
_SMALLEST_RSA = 2048
_CURVES = ("secp256r1", "secp384r1", "secp521r1")

_SKEW = 300  # seconds by which an issuer's clock may be ahead of ours

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


class Bundle(Struct, frozen=True):
    key: str  # follows from the certificates alone, so equal content is uploaded once
    payload: str
    begins: datetime
    ends: datetime
    names: tuple[str, ...]  # of the leaf, in lower case

    def validity(self, secret_key: str) -> Validity:
        return Validity(secret_key, self.begins.timestamp(), self.ends.timestamp())

    def validity_problem(self, now: float) -> str:
        """Returns why clients would refuse it at this time, to complete "The Secret ...", or nothing."""
        if now > self.ends.timestamp():
            return f"has a certificate that expired at {self.ends:%Y-%m-%d %H:%M} UTC"
        if now + _SKEW < self.begins.timestamp():
            return f"has a certificate that is not valid before {self.begins:%Y-%m-%d %H:%M} UTC"
        return ""

    def __repr__(self) -> str:
        return f"<Bundle {self.key}>"


class Unusable(Exception):
    """Its text completes "The Secret ...", and holds nothing of the Secret's data."""


def bundle_of(secret: Secret) -> Bundle:
    """Returns a Secret's key and certificates as one bundle. Raises `Unusable`."""
    key, certificates = _private_key(_pem(secret, "tls.key")), _certificates(_pem(secret, "tls.crt"))
    try:
        leaf = next((each for each in certificates if each.public_key() == key.public_key()), None)
        names = _names(leaf) if leaf else ()
    except (ValueError, UnsupportedAlgorithm, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        raise Unusable("has a malformed certificate") from None
    if leaf is None:
        raise Unusable("has a key that belongs to none of its certificates")
    if not names:
        raise Unusable("has a certificate with neither a common name nor a DNS name, which Octavia refuses")

    chain = [each for each in certificates if each != leaf]
    packed = pkcs12.serialize_key_and_certificates(None, key, leaf, chain, serialization.NoEncryption())
    payload = base64.b64encode(packed).decode()
    if len(payload) > PAYLOAD_LIMIT:
        raise Unusable(f"makes a bundle of {len(payload)} bytes, and Barbican takes {PAYLOAD_LIMIT}")
    content = "".join(each.fingerprint(hashes.SHA256()).hex() for each in (leaf, *chain))
    validity = leaf.not_valid_before_utc, leaf.not_valid_after_utc
    return Bundle("tls-" + marks.digest(content, 12), payload, *validity, names)


def _pem(secret: Secret, name: str) -> bytes:
    """Returns one entry of a Secret as clean PEM."""
    try:
        text = decode(secret.data.get(name, b""), name)
    except UserError:
        raise Unusable(f"has a {name} that is not PEM text") from None
    if not text.strip():
        raise Unusable(f"has no {name}")
    # Pasting and YAML blocks bring indents, and `cat` joins files that lack a last line break.
    text = INVISIBLE.sub(" ", text).replace("----------", "-----\n-----")
    return "\n".join(filter(None, map(str.strip, text.splitlines()))).encode() + b"\n"


def _private_key(pem: bytes) -> PrivateKey:
    if b"ENCRYPTED" in pem:
        raise Unusable("has a tls.key with a passphrase")
    try:
        key = serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Unusable("has a tls.key that is not a private key in PEM") from None
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size >= _SMALLEST_RSA:
        return key
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVES:
        return key
    raise Unusable(
        f"has a key that is neither RSA of {_SMALLEST_RSA} bits or more, nor P-256, P-384 or P-521"
    )


def _certificates(pem: bytes) -> list[x509.Certificate]:
    try:
        found = x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        found = []
    if not found or len(found) < pem.count(b"BEGIN CERTIFICATE"):
        raise Unusable("has a tls.crt that is not whole certificates in PEM")
    return list(dict.fromkeys(found))


def _names(leaf: x509.Certificate) -> tuple[str, ...]:
    """Returns a certificate's common names and DNS names."""
    names = [str(each.value) for each in leaf.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    for extension in leaf.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            names += extension.value.get_values_for_type(x509.DNSName)
    return tuple(name.lower() for name in names)


def as_secret(bundle: Bundle, name: str) -> Resource:
    """Returns the Barbican secret that holds a bundle."""
    fields = {
        "name": name,
        "secret_type": "opaque",
        "payload": bundle.payload,
        "payload_content_type": "application/octet-stream",
        "payload_content_encoding": "base64",
    }
    return Resource(SECRET, bundle.key, fields)
