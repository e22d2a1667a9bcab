"""A real HAProxy on loopback with the proxy's configuration, and backends that say what they were sent."""

import contextlib
import http.client
import http.server
import json
import os
import random
import shutil
import socket
import subprocess
import threading
import time
from typing import NamedTuple

from moorage.frontends.gateway.proxy import haproxy
from tests.harness.e2e import eventually

PROGRAM = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin")


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    seen: dict  # by the backend: its `name`, and the `path` and `headers` that it got

    @property
    def met(self):
        """A backend's name, a redirect's target, or the status."""
        return self.seen.get("name") or self.headers.get("Location") or self.status


class _Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def answer(self):
        self.server.requests += 1
        time.sleep(float(self.headers.get("X-Sleep", 0)))
        seen = {"name": self.server.name, "path": self.path, "headers": self.headers.items()}
        body = json.dumps(seen).encode()
        self.send_response(int(self.headers.get("X-Status", 200)))
        for name in ("X-Own", "Access-Control-Allow-Origin"):
            self.send_header(name, "*")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_OPTIONS = answer

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def echoing(name):
    """Gives the server, whose `endpoint` is ADDRESS:PORT."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Echo) as server:
        server.name, server.requests, server.endpoint = name, 0, f"127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # the proxy hangs up on one that is too slow
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def running(compiled, folder):
    """Gives a function that sends a request to the first table. Each process has a loopback address of its own."""
    address = "127.{}.{}.{}".format(*random.SystemRandom().sample(range(100, 250), 3))
    (folder / "haproxy.cfg").write_text(haproxy.configuration(compiled.proxied))
    command = [PROGRAM, "-db", "-f", folder / "haproxy.cfg"]
    process = subprocess.Popen(
        command, env={"POD_IP": address}, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )

    def listens():
        if process.poll() is not None:
            raise RuntimeError(process.stderr.read().decode())
        with socket.socket() as probe:
            return probe.connect_ex((address, haproxy.FIRST_PORT)) == 0

    def send(path="/", host="other.example", headers=(), method="GET"):
        connection = http.client.HTTPConnection(address, haproxy.FIRST_PORT, 30)
        with contextlib.closing(connection):
            sent = {name: value.encode() for name, value in {"Host": host, **dict(headers)}.items()}
            connection.request(method, path, headers=sent)
            reply = connection.getresponse()
            body = reply.read()
        return Reply(reply.status, reply.headers, json.loads(body) if body.startswith(b"{") else {})

    with process:
        try:
            eventually(listens, "HAProxy to listen")
            yield send
        finally:
            process.kill()
