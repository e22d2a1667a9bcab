"""Requests for a host, as a browser sends them, and a steady stream of such requests."""

import contextlib
import http.client
import itertools
import socket
import ssl
import time

from tests.harness.machines.cluster import FRIEND, PATIENCE
from tests.harness.machines.traffic import repeating


def visit(address, host, path="/", source=FRIEND):
    """The body of a 200, the target of a redirect, another status, or None if there is no reply."""
    connection = http.client.HTTPConnection(address, 80, PATIENCE, (source, 0))
    try:
        connection.request("GET", path, headers={"Host": host})
        reply = connection.getresponse()
        return (
            reply.read().decode().strip()
            if reply.status == 200
            else reply.getheader("Location", reply.status)
        )
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def certificate(address, host):
    """The certificate, in DER, that port 443 shows to a client that asks for this host, or None."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with (
        contextlib.suppress(OSError),
        socket.create_connection((address, 443), PATIENCE) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        return secure.getpeercert(binary_form=True)
    return None


@contextlib.contextmanager
def no_failed_visit(address, expected, pause=0.02):
    """Visits each host of `expected` in turn meanwhile, and asserts that each visit got its answer."""
    hosts, visits, failed = itertools.cycle(expected), [], []

    def visit_next():
        host = next(hosts)
        visits.append(got := visit(address, host))
        if got != expected[host]:
            failed.append((time.strftime("%X"), host, got))

    with repeating(visit_next, pause):
        yield
    print(f"{len(failed)} of {len(visits)} requests failed: {failed[:20]}")
    assert visits and not failed
