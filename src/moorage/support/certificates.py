"""Makes keys and X.509 certificates, self-signed or from an authority. Times are in seconds."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat
from msgspec import Struct

TEN_YEARS = 3650 * 86400
_CLOCK_SKEW = 3600


class Pair(Struct, frozen=True):
    """A private key and its public part, both in PEM."""

    public: str  # a certificate, or for service accounts a bare key
    private: str

    def __repr__(self) -> str:
        return "<Pair>"


def self_signed(
    common_name: str, now: float, life: float = TEN_YEARS, *, host: str = "", authority: bool = False
) -> Pair:
    """Returns a new key and its self-signed certificate, which is valid for the DNS name `host` if given."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    unsigned = _certificate(name, key, now, life, authority=authority).issuer_name(name)
    if host:
        unsigned = unsigned.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    return Pair(unsigned.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(), private_pem(key))


def issue(ca: Pair, subject: x509.Name, purpose: x509.ExtensionType, now: float, life: float) -> Pair:
    """Returns a new key, and its certificate from `ca` with the extension `purpose`."""
    key = ec.generate_private_key(ec.SECP256R1())
    signer = serialization.load_pem_private_key(ca.private.encode(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    certificate = (
        _certificate(subject, key, now, min(life, TEN_YEARS), authority=False)
        .issuer_name(x509.load_pem_x509_certificate(ca.public.encode()).subject)
        .add_extension(purpose, critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
        .sign(signer, hashes.SHA256())
    )
    return Pair(certificate.public_bytes(Encoding.PEM).decode(), private_pem(key))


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


def private_pem(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        Encoding.PEM, PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    ).decode()
