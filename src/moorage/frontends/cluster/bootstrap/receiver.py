"""The program with which a new control plane receives the snapshot that it is to restore.

A snapshot does not fit user data, and the API's address is the only way in. So this answers in the API server's place,
and ends once an administrator has sent the file that it expects. To Kubernetes' clients it is a server that is not
ready. It runs on cloud-init's Python, and imports only the standard library.
"""

import hashlib
import os
import ssl
import sys
import tempfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PATH = "/moorage/snapshot"

_CHUNK = 2**20


def receive(
    address: str, port: str, identity: str, authority: str, checksum: str, size: str, target: str
) -> None:
    """Returns when `target` holds the file of this size and SHA-256 sum."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            # The load balancer's monitor asks for /readyz.
            self._answer(HTTPStatus.OK if self.path in (PATH, "/readyz") else HTTPStatus.SERVICE_UNAVAILABLE)

        def do_PUT(self) -> None:
            if self.path != PATH or not self.connection.getpeercert():
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE)
            elif self.headers["Content-Length"] == size and self._store():
                self._answer(HTTPStatus.OK)
                self.server.shutdown()
            else:
                self._answer(HTTPStatus.BAD_REQUEST)

        do_POST = do_PATCH = do_DELETE = do_PUT

        def log_message(self, format: str, *arguments: object) -> None:
            """Keeps the kubelets' calls out of the console's log."""

        def _store(self) -> bool:
            digest, left = hashlib.sha256(), int(size)
            with tempfile.NamedTemporaryFile(dir=Path(target).parent) as file:
                while chunk := self.rfile.read(min(left, _CHUNK)):
                    digest.update(chunk)
                    file.write(chunk)
                    left -= len(chunk)
                file.flush()
                if whole := digest.hexdigest() == checksum:
                    os.link(file.name, target)
            return whole

        def _answer(self, status: HTTPStatus) -> None:
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, request: object, client_address: object) -> None:
            """Ignores a client that has gone. The sender tries again."""

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority)
    tls.verify_mode = ssl.CERT_OPTIONAL
    tls.load_cert_chain(identity)
    with Server((address, int(port)), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.serve_forever()


if __name__ == "__main__":
    receive(*sys.argv[1:])
