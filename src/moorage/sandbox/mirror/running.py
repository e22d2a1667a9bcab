"""The mirror of one sandbox: starts it, and tells a cluster where it is."""

import ipaddress
import os
import socket
import ssl
import sys
import time
from pathlib import Path

from cryptography import x509

from moorage.sandbox.folder import Folder
from moorage.sandbox.mirror import releases
from moorage.support import certificates
from moorage.support.errors import UserError

# In the sandbox's folder.
CA = "mirror/ca.crt"
_CERTIFICATE = "mirror/server.pem"
_PORT = "mirror/port"
PUBLISHED = "mirror/published"  # what is put here is served too, in preference

_YEAR = 365 * 24 * 3600


def start(folder: Folder, contents: Path, address: str, port: int = 443) -> None:
    """Serves `contents` at that address of the caller's network namespace. Port 0 is any free one."""
    (folder.path / PUBLISHED).mkdir(parents=True)
    _write_certificates(folder.path, address)
    try:
        listener = socket.create_server((address, port))
    except OSError as error:
        raise UserError(f"the mirror cannot listen at {address}:{port}: {error.strerror}") from error
    with listener:
        port = listener.getsockname()[1]
        command = [sys.executable, "-m", "moorage.sandbox.mirror.server", str(listener.fileno())]
        folder.spawn(
            "mirror", [*command, _CERTIFICATE, PUBLISHED, contents], {"PATH": os.defpath}, [listener]
        )
    (folder.path / _PORT).write_text(str(port))
    folder.wait_until("mirror", lambda: _answers(address, port, folder.path / CA))


def url(folder_path: Path, address: str) -> str:
    """Returns the mirror's base URL."""
    port = int((folder_path / _PORT).read_text())
    return f"https://{address}" if port == 443 else f"https://{address}:{port}"


def flags(folder_path: Path, address: str) -> list[str]:
    """Returns the arguments with which `moorage cluster create` takes everything from this mirror."""
    base = url(folder_path, address)
    values = {
        "--registry-mirror": base,
        "--mirror-ca": str(folder_path / CA),
        "--apt-mirror": f"{base}/debian",
        "--python-index": f"{base}/python/simple",
        "--kubernetes-releases": f"{base}/releases/{releases.KUBERNETES}",
        "--cni-plugins-releases": f"{base}/releases/{releases.CNI_PLUGINS}",
        "--networking-manifest": f"{base}/releases/{releases.NETWORKING_MANIFEST}",
        "--storage-driver": "none",  # its Pods are privileged, and machines have no block devices
    }
    return [word for pair in values.items() for word in pair]


def _write_certificates(folder_path: Path, address: str) -> None:
    """Gives the mirror a certificate from an authority of its own, as a company's would have.

    That one's key is not kept.
    """
    authority = certificates.self_signed("Moorage sandbox mirror CA", time.time(), authority=True)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    server = certificates.issue(
        authority, x509.Name.from_rfc4514_string("CN=mirror"), names, time.time(), _YEAR
    )
    (folder_path / CA).write_text(authority.public)
    (folder_path / _CERTIFICATE).write_text(server.public + server.private)


def _answers(address: str, port: int, authority: Path) -> bool:
    tls = ssl.create_default_context(cafile=authority)
    try:
        with socket.create_connection((address, port), timeout=5) as plain:
            tls.wrap_socket(plain, server_hostname=address).close()
    except OSError:
        return False
    return True
