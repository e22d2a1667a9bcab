import asyncio

import pytest

from moorage.clients.kube.api import Api
from moorage.clients.kube.edits import add_finalizer
from moorage.clients.kube.errors import Failure, KubeError, LeaseLost
from moorage.clients.kube.objects import NODES, SECRETS, SERVICES
from moorage.support.http import Response
from tests.fakes.kube import OCCM_RULES, FakeKube, node
from tests.harness.virtual import VirtualClock

clock = VirtualClock()


async def test_a_service_can_be_fetched_under_occms_rules_but_not_got():
    api = Api(FakeKube().connect(rules=OCCM_RULES), clock)
    assert (await api.fetch(SERVICES, "default", "kubernetes")).metadata.uid
    with pytest.raises(KubeError, match="cannot get Service default/kubernetes") as caught:
        await api.get(SERVICES, "default", "kubernetes")
    assert caught.value.meaning is Failure.FORBIDDEN


@pytest.mark.parametrize(
    ("status", "body"),
    [(404, b"<h1>Not Found</h1>"), (404, b"{}"), (502, b"\xff"), (302, b""), (200, b"<html>"), (200, b"{}")],
)
async def test_a_gateways_answer_never_proves_that_an_object_is_gone(status, body):
    async def send(request):
        return Response(status, {}, body)

    connection = FakeKube().connect()
    connection.transport.send = send
    for read in (Api(connection, clock).fetch, Api(connection, clock).get):
        with pytest.raises(KubeError) as caught:
            await read(NODES, "", "a")
        assert caught.value.meaning is not Failure.NOT_FOUND


@pytest.mark.parametrize(("namespace", "name"), [("default", ""), ("", "a")])
async def test_an_empty_name_is_never_sent(namespace, name):
    kube = FakeKube()
    api = Api(kube.connect(), clock)
    for read in (api.get, api.fetch):
        with pytest.raises(KubeError, match="a Secret needs a name"):
            await read(SECRETS, namespace, name)
    assert kube.calls == []


async def test_a_rotated_token_is_read_again_once():
    kube = FakeKube()
    api = Api(kube.connect(), clock)
    kube.token = "second"
    assert await api.list(SERVICES)
    kube.fail(status=401, times=10)
    with pytest.raises(KubeError) as caught:
        await api.list(SERVICES)
    assert (caught.value.meaning, len(kube.calls)) == (Failure.UNAUTHENTICATED, 4)


async def test_a_throttled_write_is_sent_again_but_one_with_an_unknown_result_is_not():
    kube = FakeKube()
    api = Api(kube.connect(), clock)
    kube.fail(status=429, times=2)
    await api.create(NODES, "", node("a"))
    kube.lose_reply()
    with pytest.raises(KubeError) as caught:
        await api.create(NODES, "", node("b"))
    assert (caught.value.meaning, len(kube.calls), clock.monotonic()) == (Failure.UNAVAILABLE, 4, 2)


async def test_the_rate_is_limited_after_a_burst_and_the_guard_is_asked_after_the_wait():
    def guard():
        if clock.monotonic() > 1.01:
            raise LeaseLost

    kube = FakeKube()
    api = Api(kube.connect(), clock, qps=10, burst=5, guard=guard)
    writes = (api.create(NODES, "", node(f"n{number}")) for number in range(25))
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert (len(kube.calls), sum(isinstance(each, LeaseLost) for each in results)) == (15, 10)


async def test_an_edit_that_keeps_losing_gives_up():
    kube = FakeKube()
    api = Api(kube.connect(), clock)
    found = await api.create(NODES, "", node("a"))
    kube.fail("patch", status=409, times=100)
    with pytest.raises(KubeError) as caught:
        await add_finalizer(api, NODES, found, "example.com/a")
    assert (caught.value.meaning, len(kube.writes())) == (Failure.CONFLICT, 6)
