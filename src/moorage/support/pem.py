"""Hands certificates and keys that are in memory to the `ssl` module."""

import contextlib
import os
import ssl
import tempfile
from collections.abc import Iterator


def for_ssl(bundle: str) -> str:
    """Returns a bundle in the ASCII that `cadata` demands. Other characters occur only in its comments."""
    return bundle.encode("ascii", "ignore").decode()


def load_pair(context: ssl.SSLContext, certificate: bytes, key: bytes | None = None) -> None:
    """Loads a certificate and its key into `context`. Without `key`, that is beside the certificate."""
    with _as_file(certificate) as certificate_path, _as_file(key or certificate) as key_path:
        context.load_cert_chain(certificate_path, key_path, password="")  # or OpenSSL would prompt for one


@contextlib.contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    """Yields the path of a file with this content, since OpenSSL reads only files.

    On Linux it is in memory, so a key touches no disk, and a hardened Pod needs no folder to write to.
    """
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("pem"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if in_memory else file.name
