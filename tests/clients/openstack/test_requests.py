import asyncio
import email.utils

import pytest

from moorage.clients.openstack.labels import request_label
from moorage.model.apis import NEUTRON, NOVA, OCTAVIA
from moorage.model.refusal import Meaning
from moorage.support.config import Settings
from moorage.support.http import TransportError
from moorage.support.telemetry.metrics import Metrics
from tests.harness.openstack.scripted import Scripted, failure, keystone, neutron, reply

NET, LB = NEUTRON, OCTAVIA
OK = reply(200, {"ports": [], "listeners": []})
BAD_GATEWAY = reply(502, b"<html><head><title>502 Bad Gateway</title></head><body>nginx</body></html>")
RESET = TransportError("the connection broke", sent=True)


@pytest.mark.parametrize(
    "answer", [BAD_GATEWAY, reply(200, b"<html>Sign in</html>"), reply(200), reply(200, {"status": "ok"})]
)
async def test_a_proxys_page_is_never_an_empty_list(answer):
    wire = Scripted(answer)
    cloud = wire.connect()
    error = await failure(cloud.list(LB, ("lbaas", "listeners"), "listeners", {"name": "web"}))
    assert error.meaning is Meaning.UNAVAILABLE and "<" not in error.detail
    assert len(wire.requests) <= 4 and wire.clock.monotonic() < 5
    wire.answers = [OK]
    assert await cloud.list(LB, ("lbaas", "listeners"), "listeners") == []


async def test_a_read_survives_resets():
    wire = Scripted(RESET, BAD_GATEWAY, RESET, reply(200, {"port": {"id": "a"}}))
    assert await wire.connect().get(NET, ("ports", "a")) == {"port": {"id": "a"}}


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
@pytest.mark.parametrize(
    ("answer", "meaning"),
    [
        (RESET, Meaning.UNKNOWN_RESULT),
        (BAD_GATEWAY, Meaning.UNKNOWN_RESULT),
        (reply(503), Meaning.UNKNOWN_RESULT),
        (reply(201, b'{"port": {"id'), Meaning.UNKNOWN_RESULT),
        (TransportError("connection refused", sent=False), Meaning.UNAVAILABLE),
    ],
)
async def test_a_failed_write_is_not_sent_again(method, answer, meaning):
    wire = Scripted(answer, OK)
    assert (await failure(wire.connect().write(NET, method, ("ports", "a"), {}))).meaning is meaning
    assert len(wire.requests) == 1


async def test_a_write_carries_its_revision_and_returns_the_request_id():
    wire = Scripted(reply(204, x_openstack_request_id="req-1"))
    answer = await wire.connect().write(NET, "DELETE", ("ports", "a"), if_match=0)
    assert (answer.body, answer.request_id) == ({}, "req-1")
    assert wire.requests[0].headers["If-Match"] == "revision_number=0"


async def test_the_guard_runs_at_the_instant_of_each_sending_and_can_prevent_it():
    wire = Scripted(keystone(401), reply(429, retry_after="5"), OK)
    asked = []

    def guard():
        asked.append(wire.clock.monotonic())
        if len(asked) == 3:
            raise PermissionError

    cloud = wire.connect(settings=Settings(max_requests=1))
    with pytest.raises(PermissionError):
        await cloud.write(NET, "POST", ("ports",), {}, guard=guard)
    assert wire.times == asked[:2]
    await cloud.get(NET, ("ports", "a"))  # the only slot is free again


async def test_a_redirect_is_reported_and_the_token_does_not_follow_it():
    wire = Scripted(reply(307, location="https://elsewhere.test/ports"))
    assert "elsewhere.test" in (await failure(wire.connect().get(NET, ("ports", "a")))).detail
    assert wire.urls == ["https://net.test/v2.0/ports/a"]


async def test_an_error_is_one_short_printable_line_without_what_we_sent_in_secret():
    wire = Scripted(neutron(400, "BadRequest", "bad\n\x1b[31m value: c2VjcmV0 " + "x" * 9000))
    error = await failure(wire.connect().write(NET, "POST", ("servers",), {"a": {"user_data": "c2VjcmV0"}}))
    assert error.detail.isprintable() and len(error.detail) < 500 and "c2VjcmV0" not in error.detail


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_holds_back_every_call(as_date):
    def throttle(request):
        return reply(429, retry_after=email.utils.formatdate(wire.clock.now() + 31) if as_date else "30")

    wire = Scripted(throttle, OK)
    cloud = wire.connect()
    write = asyncio.create_task(cloud.write(NET, "POST", ("ports",), {}))
    await asyncio.sleep(1)
    await asyncio.gather(write, cloud.get(LB, ("lbaas", "pools", "a")))
    assert len(wire.times) == 3 and all(30 <= time < 32 for time in wire.times[1:])


@pytest.mark.parametrize("headers", [{"retry_after": "86400"}, {"retry_after": "soon"}, {}])
async def test_endless_throttling_is_reported_rather_than_waited_out(headers):
    wire = Scripted(reply(429, **headers))
    error = await failure(wire.connect().write(NET, "POST", ("ports",), {}))
    assert error.meaning is Meaning.THROTTLED and 0 < error.retry_after <= 600
    assert wire.clock.monotonic() < 125


async def test_throttling_lowers_concurrency_until_the_cloud_recovers():
    wire = Scripted(lambda request: reply(429) if wire.in_flight > 3 else OK, latency=0.2)
    cloud = wire.connect()

    def burst(count):
        return asyncio.gather(
            *(cloud.write(NET, "POST", ("security-group-rules",), {}) for _ in range(count))
        )

    await burst(100)
    assert len(wire.requests) < 150
    wire.answers, wire.most_in_flight = [OK], 0
    await burst(300)
    assert wire.most_in_flight == 16


@pytest.mark.parametrize(("latency", "most"), [(0.2, 64), (1.5, 16)])
async def test_a_burst_gets_more_slots_only_if_the_cloud_answers_writes_quickly(latency, most):
    wire = Scripted(OK, latency=latency)
    cloud = wire.connect()
    await asyncio.gather(*(cloud.write(NET, "POST", ("ports",), {}) for _ in range(300)))
    assert wire.most_in_flight == most
    await asyncio.sleep(5)
    wire.most_in_flight = 0
    await asyncio.gather(*(cloud.list(NET, ("ports",), "ports") for _ in range(300)))
    assert wire.most_in_flight == 16


async def test_background_reads_queue_behind_all_others_and_cancelled_calls_hold_no_slot():
    wire = Scripted(OK, latency=1)
    cloud = wire.connect(settings=Settings(max_requests=1))
    await cloud.identity()
    calls = [
        asyncio.create_task(cloud.list(NET, (name,), "ports", background=name.startswith("audit")))
        for name in ("audit1", "audit2", "cancelled", "urgent")
    ]
    await asyncio.sleep(0.5)
    calls[2].cancel()
    await asyncio.wait(calls)
    assert [url.rpartition("/")[2] for url in wire.urls] == ["audit1", "urgent", "audit2"]


async def test_background_reads_keep_to_a_quarter_of_the_slots_while_urgent_ones_keep_coming():
    wire = Scripted(OK, latency=0.1)
    cloud = wire.connect()
    await cloud.identity()
    audits = asyncio.gather(*(cloud.list(NET, ("audit",), "ports", background=True) for _ in range(300)))
    for _ in range(20):
        await cloud.list(NET, ("urgent",), "ports")
    assert wire.most_in_flight <= 5
    await audits
    assert wire.most_in_flight == 16


async def test_every_request_is_measured():
    class Recorded(Metrics, list):
        def api_call(self, request, seconds, failed):
            self.append((request, round(seconds), failed))

    metrics = Recorded()
    await Scripted(RESET, OK, latency=2).connect(metrics=metrics).get(NET, ("ports", "a"))
    assert metrics == [("token_create", 2, False), ("port_get", 2, True), ("port_get", 2, False)]


@pytest.mark.parametrize(
    ("service", "call", "label"),
    [
        (LB, "GET lbaas/loadbalancers/1", "loadbalancer_get"),
        (LB, "GET lbaas/loadbalancers/1/status", "loadbalancer_status_get"),
        (LB, "POST lbaas/listeners", "loadbalancer_listener_create"),
        (LB, "GET lbaas/pools/1/members", "loadbalancer_member_list"),
        (LB, "PUT lbaas/pools/1/members", "loadbalancer_members_update"),
        (LB, "DELETE lbaas/healthmonitors/1", "loadbalancer_healthmonitor_delete"),
        (LB, "POST lbaas/l7policies/1/rules", "loadbalancer_l7rule_create"),
        (NET, "POST floatingips", "floating_ip_create"),
        (NET, "POST security-group-rules", "security_group_rule_create"),
        (NET, "DELETE ports/1/tags/any", "port_tag_delete"),
        (NET, "GET extensions", "network_extension_list"),
        (NOVA, "GET servers/detail", "server_list"),
    ],
)
def test_metric_labels_are_occms(service, call, label):
    method, path = call.split()
    assert request_label(service, method, tuple(path.split("/"))) == label
