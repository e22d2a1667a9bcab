"""Certificates for servers and clients on loopback."""

import ipaddress
import time

from cryptography import x509

from moorage.support import certificates

DAY = 86400


def self_signed_pair():
    """Returns a certificate for localhost and its key, as the bytes of one PEM file."""
    pair = certificates.self_signed("moorage", time.time(), host="localhost")
    return (pair.public + pair.private).encode()


class Authority:
    """A private certificate authority for one test."""

    def __init__(self, folder):
        self._folder = folder
        self._pair = certificates.self_signed("authority", time.time(), authority=True)
        self.pem = self._pair.public
        self.file = folder / "ca.pem"
        self.file.write_text(self.pem)

    def issue(self, name):
        """Returns a file with a certificate for 127.0.0.1, and its key."""
        address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        pair = certificates.issue(
            self._pair, x509.Name.from_rfc4514_string(f"CN={name}"), address, time.time(), DAY
        )
        path = self._folder / f"{name}.pem"
        path.write_text(pair.public + pair.private)
        return path
