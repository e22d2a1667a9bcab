"""A real gRPC server in a Pod, and its client. The Pod fetches the test's own grpcio, since the mirror has none."""

import contextlib
import functools
import http.server
import tarfile
import threading
from pathlib import Path

import grpc
import typing_extensions

from moorage.frontends.cluster.settings.downloads import PYTHON_IMAGE
from moorage.sandbox.layout import CLOUD_ADDRESS

PORT = 8443

_SERVER = f"""
import os, sys, tarfile, urllib.request
from concurrent.futures import ThreadPoolExecutor
tarfile.open(fileobj=urllib.request.urlopen(sys.argv[1]), mode="r|").extractall("/tmp/libraries")
sys.path.insert(0, "/tmp/libraries")
import grpc
twice = grpc.unary_stream_rpc_method_handler(lambda request, context: iter([request, request]))
server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("Echo", {{"Twice": twice}})])
pair = os.environ["KEY"].encode(), os.environ["CRT"].encode()
server.add_secure_port("[::]:{PORT}", grpc.ssl_server_credentials([pair]))
server.start()
server.wait_for_termination()
"""


def start(cluster, name, pair):
    """Starts a Pod with this name and the label `app`, which speaks only HTTP/2 over TLS."""
    with tarfile.open(cluster.folder / "grpc.tar", "w") as archive:
        for path in (Path(grpc.__file__).parent, Path(typing_extensions.__file__)):
            archive.add(path, path.name)
    with _serving(cluster.folder) as port:
        container = {
            "name": "echo",
            "image": PYTHON_IMAGE,
            "command": ["python3", "-c", _SERVER, f"http://{CLOUD_ADDRESS}:{port}/grpc.tar"],
            "env": [
                {"name": "KEY", "value": pair.pem_key().decode()},
                {"name": "CRT", "value": pair.crt.decode()},
            ],
            "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 2},
        }
        spec = {"terminationGracePeriodSeconds": 0, "containers": [container]}
        cluster.apply(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": name, "labels": {"app": name}},
                "spec": spec,
            }
        )
        cluster.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=300s")


def call(address, host, root_pem, message):
    """Returns the stream of replies. It raises unless the trailers say OK."""
    options = [
        ("grpc.ssl_target_name_override", host),
        ("grpc.default_authority", host),
        ("grpc.enable_http_proxy", 0),
    ]
    with grpc.secure_channel(
        f"ipv4:{address}:443", grpc.ssl_channel_credentials(root_pem), options
    ) as channel:
        return list(channel.unary_stream("/Echo/Twice")(message, timeout=10))


@contextlib.contextmanager
def _serving(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer((CLOUD_ADDRESS, 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
