"""What Octavia reads from Barbican."""

import functools

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia.schema import failure


def references(listener):
    return [ref for ref in (listener["default_tls_container_ref"], *listener["sni_container_refs"]) if ref]


def broken_listeners(octavia, lb):
    """The listeners that name a certificate which has since been deleted, or has expired."""
    resolve = octavia.cloud.barbican.resolve
    return [each for each in lb.below("listener") if any(resolve(ref) is None for ref in references(each))]


def check(octavia, who, fields):
    """Refuse the references among a listener's `fields` that cannot be used."""
    bundles = references({"default_tls_container_ref": None, "sni_container_refs": (), **fields})
    others = [
        fields[key] for key in ("client_ca_tls_container_ref", "client_crl_container_ref") if fields.get(key)
    ]
    rows = {ref: octavia.cloud.barbican.resolve(ref) for ref in bundles + others}
    if bad := [
        ref for ref, row in rows.items() if row is None or row.private["project_id"] != who.project_id
    ]:
        raise Refusal(400, f"Could not retrieve certificate: {bad}")
    for ref in bundles:
        if rows[ref].kind == "secret" and (problem := _problem(rows[ref].private.get("payload", b""))):
            raise Refusal(400, problem)
    if others and b"-----BEGIN" not in rows[others[0]].private.get("payload", b""):
        raise failure("The client authentication CA certificate is invalid.")


@functools.lru_cache(maxsize=256)
def _problem(payload):
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import pkcs12

    try:
        certificate = pkcs12.load_pkcs12(payload, None).cert.certificate
    except (ValueError, AttributeError) as error:
        advice = (
            "Please check the PKCS12 bundle validity. In addition, make "
            "sure it does not require a pass phrase."
        )
        return f"The PKCS12 bundle is unreadable. {advice} Error: {error}"
    named = any(isinstance(each.value, x509.SubjectAlternativeName) for each in certificate.extensions)
    if not named and not certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME):
        return "No CN or DNSName(s) found in certificate. The certificate is invalid."
    return None
