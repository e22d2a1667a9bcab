import asyncio
import contextlib

import pytest

from moorage.clients.kube import events
from moorage.clients.kube.api import Api
from moorage.clients.kube.objects import NODES, SERVICES, Meta, Object
from moorage.support.http import TransportError
from tests.fakes.kube import OCCM_RULES, FakeKube
from tests.harness.virtual import VirtualClock

WEB = Object(Meta(name="web", namespace="shop", uid="1"))


@contextlib.asynccontextmanager
async def recording(kube):
    recorder = events.Recorder(Api(kube.connect(rules=OCCM_RULES), VirtualClock()), VirtualClock())
    async with asyncio.TaskGroup() as group:
        task = group.create_task(recorder.run())
        yield recorder
        await recorder.flush()
        task.cancel()


def counts(kube):
    return [(each["reason"], each["count"]) for each in kube.events()]


async def test_a_repeat_raises_the_count_and_a_burst_costs_one_call():
    kube = FakeKube()
    async with recording(kube) as recorder:
        for _ in range(2):
            for _ in range(50):
                recorder.warning(SERVICES, WEB, "Failed", "no quota", "service-controller")
            await asyncio.sleep(10)
        recorder.normal(SERVICES, WEB, "Ensured", "done")
    assert counts(kube) == [("Failed", 100), ("Ensured", 1)]
    assert [call.verb for call in kube.calls] == ["create", "patch", "create"]
    first = kube.events("shop/web")[0]
    assert (first["type"], first["source"]) == ("Warning", {"component": "service-controller"})
    assert first["firstTimestamp"] < first["lastTimestamp"]


async def test_an_event_that_has_expired_is_made_again():
    kube = FakeKube()
    async with recording(kube) as recorder:
        recorder.normal(SERVICES, WEB, "Ensured", "done")
        await recorder.flush()
        kube.delete("Event", "shop/" + kube.events()[0]["metadata"]["name"])
        recorder.normal(SERVICES, WEB, "Ensured", "done")
    assert counts(kube) == [("Ensured", 2)]


async def test_a_lost_reply_makes_no_second_event():
    kube = FakeKube()
    kube.lose_reply("create")
    async with recording(kube) as recorder:
        for _ in range(2):
            recorder.normal(SERVICES, WEB, "Ensured", "done")
            await recorder.flush()
    assert counts(kube) == [("Ensured", 2)]


async def test_a_refused_event_is_dropped_and_the_next_is_sent(caplog):
    kube = FakeKube()
    kube.fail("create", status=403)
    async with recording(kube) as recorder:
        recorder.normal(SERVICES, WEB, "First", "")
        recorder.normal(SERVICES, WEB, "Second", "")
    assert counts(kube) == [("Second", 1)]
    assert "dropped the Event First" in caplog.text


@pytest.mark.parametrize(("outage", "left"), [(600, [("First", 1), ("Second", 1)]), (4000, [])])
async def test_events_outlast_an_outage_for_as_long_as_the_server_would_have_kept_them(outage, left):
    kube = FakeKube()
    async with recording(kube) as recorder:
        kube.unreachable.add("*")
        recorder.warning(SERVICES, WEB, "First", "")
        recorder.warning(SERVICES, WEB, "Second", "")
        await asyncio.sleep(outage)
        kube.unreachable.clear()
    assert counts(kube) == left


async def test_an_event_that_keeps_failing_holds_up_no_other():
    kube = FakeKube()

    def fail_first(call, done):
        if call.body["reason"] == "First":
            raise TransportError("no answer", sent=False)

    async with recording(kube) as recorder:
        kube.intercept = fail_first
        recorder.warning(SERVICES, WEB, "First", "")
        await asyncio.sleep(600)
        recorder.warning(SERVICES, WEB, "Second", "")
        await asyncio.sleep(20)
        assert counts(kube) == [("Second", 1)]
        kube.intercept = lambda call, done: None
    assert sorted(counts(kube)) == [("First", 1), ("Second", 1)]


async def test_a_backlog_keeps_the_newest(monkeypatch):
    monkeypatch.setattr(events, "CAPACITY", 3)
    kube = FakeKube()
    async with recording(kube) as recorder:
        for number in range(10):
            recorder.normal(SERVICES, WEB, f"R{number}", "")
    assert counts(kube) == [("R7", 1), ("R8", 1), ("R9", 1)]


async def test_long_names_and_hostile_messages_are_made_to_fit():
    kube = FakeKube()
    async with recording(kube) as recorder:
        recorder.warning(NODES, Object(Meta(name="n" * 253)), "Failed", "\x1b[2J" + "é" * 5000)
    (event,) = kube.events()
    assert event["metadata"]["namespace"] == "default" and len(event["metadata"]["name"]) <= 253
    assert event["message"].startswith(r"\x1b[2J") and 1020 < len(event["message"].encode()) <= 1024
