import asyncio
import ssl

import pytest

from moorage.clients.kube.reviews import Reviewer
from moorage.frontends.shared.controller import serving
from moorage.support.clock import Clock
from moorage.support.errors import UserError
from moorage.support.http import Request, TransportError
from moorage.support.http.network import NetworkTransport
from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests.harness.openstack.certificates import self_signed_pair
from tests.harness.takeover import free_port

pytestmark = pytest.mark.sockets


@pytest.fixture
def port():
    return free_port()


async def get(port, path, trusted=None):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    if trusted:
        tls.load_verify_locations(cadata=trusted.decode().partition("-----BEGIN PRIVATE")[0])
    else:
        tls.verify_mode = ssl.CERT_NONE
    transport = NetworkTransport(tls)
    try:
        return await transport.send(Request("GET", f"https://127.0.0.1:{port}{path}", {}))
    finally:
        await transport.close()


async def test_health_readiness_and_metrics_are_served_over_tls(port):
    metrics, ready = PrometheusMetrics(), asyncio.Event()
    metrics.cycle()
    application = serving.probes(ready.is_set)
    serving.add_metrics(application, metrics, Reviewer(None, Clock(), serving.OWNER_METRICS))
    async with serving.listening(application, "127.0.0.1", port, serving.self_signed_tls()):
        assert [(await get(port, path)).status for path in ("/healthz", "/readyz", "/x")] == [200, 503, 404]
        ready.set()
        assert (await get(port, "/readyz")).status == 200
        assert b"\nmoorage_cycles_total 1.0\n" in (await get(port, "/metrics")).body
        assert (await get(port, "/metrics/owners")).status == 401
        with pytest.raises(UserError, match=f"port {port}: Address already in use"):
            async with serving.listening(application, "127.0.0.1", port, serving.self_signed_tls()):
                pass


async def test_a_replaced_certificate_is_served_and_a_broken_one_is_not(port, tmp_path):
    file, old, new = tmp_path / "pair", self_signed_pair(), self_signed_pair()
    file.write_bytes(old)
    application = serving.probes(lambda: True)
    async with serving.listening(application, "127.0.0.1", port, serving.tls_from_files(file, file)):
        file.write_bytes(new[:100])
        assert (await get(port, "/healthz", old)).status == 200
        file.write_bytes(new)
        assert (await get(port, "/healthz", new)).status == 200
        with pytest.raises(TransportError, match="CERTIFICATE_VERIFY_FAILED"):
            await get(port, "/healthz", old)


def test_unusable_certificate_files_are_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*absent: No such file"):
        serving.tls_from_files(tmp_path / "absent", tmp_path / "absent")
    (tmp_path / "text").write_text("not PEM")
    with pytest.raises(UserError, match="not a PEM certificate"):
        serving.tls_from_files(tmp_path / "text", tmp_path / "text")
