"""The mirror's process: plain files, and the part of a registry's API with which containerd pulls."""

import json
import logging
import socket
import ssl
import sys
from collections.abc import Sequence
from pathlib import Path

from aiohttp import web

from moorage.sandbox.mirror import oci
from moorage.support.errors import UserError


class MirrorServer:
    """Serves each path from the first of `roots` that has it."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots

    def application(self) -> web.Application:
        application = web.Application()
        application.router.add_get("/v2/", self._version)
        application.router.add_get("/v2/{name:.+}/manifests/{reference}", self._manifest)
        application.router.add_get("/v2/{name:.+}/blobs/{digest}", self._blob)
        application.router.add_get("/{path:.*}", self._file)
        return application

    async def _version(self, request: web.Request) -> web.Response:
        return web.json_response({})

    async def _manifest(self, request: web.Request) -> web.Response:
        digest = reference = request.match_info["reference"]
        if not reference.startswith("sha256:"):
            try:
                tag = oci.tag_path(f"localhost/{request.match_info['name']}:{reference}")
            except UserError as error:
                raise web.HTTPBadRequest(text=str(error)) from error
            digest = self._find(f"registry/{tag}").read_text()
        body = self._find(f"registry/{oci.blob_path(digest)}").read_bytes()
        kind = json.loads(body).get("mediaType", oci.MANIFEST)
        return web.Response(body=body, content_type=kind, headers={"Docker-Content-Digest": digest})

    async def _blob(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(self._find(f"registry/{oci.blob_path(request.match_info['digest'])}"))

    async def _file(self, request: web.Request) -> web.FileResponse:
        path = request.match_info["path"]
        return web.FileResponse(self._find(f"{path}index.html" if path.endswith("/") else path))

    def _find(self, name: str) -> Path:
        if not name.startswith("/") and ".." not in name.split("/"):
            for root in self._roots:
                if (root / name).is_file():
                    return root / name
        raise web.HTTPNotFound(text=f"the sandbox's mirror has no {name}\n")


def main(listener: str, certificate: str, *roots: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    application = MirrorServer([Path(root) for root in roots]).application()
    sock = socket.socket(fileno=int(listener))
    web.run_app(application, sock=sock, ssl_context=tls, print=None, access_log_format='%a "%r" %s %b %Tf')


if __name__ == "__main__":
    main(*sys.argv[1:])
