"""Gives OpenSSL, which reads only files, a certificate and key that we hold in memory."""

import os
import ssl
import tempfile


def load_pair(context: ssl.SSLContext, pem: bytes) -> None:
    """On Linux the key touches no disk, and a hardened Pod needs no folder to write to."""
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("pem"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(pem)
        file.flush()
        # Without a password, OpenSSL would prompt for one.
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}" if in_memory else file.name, password="")
