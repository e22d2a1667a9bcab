"""Hands certificates and keys that are in memory to the `ssl` module."""

import os
import ssl
import tempfile


def for_ssl(bundle: str) -> str:
    """Returns a bundle in the ASCII that `cadata` demands. Other characters occur only in its comments."""
    return bundle.encode("ascii", "ignore").decode()


def load_pair(context: ssl.SSLContext, pem: bytes) -> None:
    """Loads a certificate and its key into `context`.

    OpenSSL reads only files. On Linux this one is in memory, so the key touches no disk, and a hardened Pod needs no
    folder to write to.
    """
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("pem"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(pem)
        file.flush()
        # Without a password, OpenSSL would prompt for one.
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}" if in_memory else file.name, password="")
