"""Key pairs as people really save them."""

import base64
import textwrap

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from moorage.clients.kube.objects import Secret
from moorage.frontends.shared.controller.tls.certificates import Unusable, bundle_of
from tests.harness.ingress.manifests import Pair, pair, sign

GOOD = pair()


def bundle(crt=None, key=None, of=GOOD):
    return bundle_of(Secret(data={"tls.crt": of.crt if crt is None else crt, "tls.key": key or of.pem_key()}))


@pytest.mark.parametrize("kind", ["rsa", "ec"])
@pytest.mark.parametrize("format", ["PKCS8", "TraditionalOpenSSL"])
def test_rsa_and_ec_keys_in_either_format_are_packed_with_their_chain(kind, format):
    given = pair(kind=kind)
    made = bundle(key=given.pem_key(getattr(serialization.PrivateFormat, format)), of=given)
    key, leaf, chain = pkcs12.load_key_and_certificates(base64.b64decode(made.payload), None)
    assert (key.public_key(), leaf, *chain) == (given.key.public_key(), *given.chain)
    assert made.payload not in repr(made)


@pytest.mark.parametrize(
    "save",
    [
        lambda pem: pem.replace(b"\n", b"\r\n"),
        lambda pem: b"\xef\xbb\xbf" + pem,
        lambda pem: pem.decode().encode("utf-16"),
        lambda pem: textwrap.indent(pem.decode(), "  \u00a0").encode(),
        lambda pem: pem.replace(b"-----\n-----", b"----------").strip(),
        lambda pem: b"Bag Attributes\n    friendlyName: shop\n" + pem + b"\n\n",
        lambda pem: GOOD.pem_key() + GOOD.crt,
        lambda pem: GOOD.crt + GOOD.crt + GOOD.pem_key(),
    ],
)
def test_the_way_in_which_the_files_were_saved_makes_no_difference(save):
    assert bundle(save(GOOD.crt), save(GOOD.pem_key())).key == bundle().key


def test_the_leaf_is_the_certificate_that_the_key_belongs_to():
    leaf, *rest = GOOD.chain
    assert bundle(Pair(GOOD.key, (*rest, leaf)).crt).key == bundle().key


def self_signed(key, subject="CN=a", hosts=()):
    return Pair(key, (sign(key, subject, hosts=hosts),))


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: bundle(b" \n"), "has no tls.crt"),
        (lambda: bundle(GOOD.der), "tls.crt that is not PEM text"),
        (lambda: bundle(base64.b64encode(GOOD.crt)), "not whole certificates"),
        (lambda: bundle(GOOD.crt[:-200]), "not whole certificates"),
        (lambda: bundle(key=GOOD.crt), "not a private key"),
        (lambda: bundle(key=pair(version=2).pem_key()), "belongs to none"),
        (
            lambda: bundle(key=GOOD.pem_key(encryption=serialization.BestAvailableEncryption(b"x"))),
            "passphrase",
        ),
        (lambda: bundle(of=self_signed(rsa.generate_private_key(65537, 1024))), "2048 bits"),
        (lambda: bundle(of=self_signed(ec.generate_private_key(ec.SECP256K1()))), "P-256"),
        (lambda: bundle(of=self_signed(GOOD.key, "O=nameless")), "neither a common name"),
        (
            lambda: bundle(of=self_signed(GOOD.key, hosts=[f"h{n}.example" for n in range(1200)])),
            "Barbican takes 20000",
        ),
    ],
)
def test_a_pair_that_could_not_be_served_is_refused_with_the_cause(make, why):
    with pytest.raises(Unusable, match=why):
        make()
