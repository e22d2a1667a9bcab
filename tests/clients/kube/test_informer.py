import asyncio
import contextlib

import pytest

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.informer import Informers
from moorage.clients.kube.objects import NODES, SECRETS, SERVICES
from moorage.support.http import Stream
from tests.fakes.kube import OCCM_RULES, FakeKube, node, secret, service
from tests.harness.virtual import VirtualClock


def fatal(where, error):
    raise error


@contextlib.asynccontextmanager
async def following(kube, type=NODES, connection=None, on_bug=fatal, **selection):
    """The Api, a synced informer, and what its handler hears as (old, new) names."""
    api = Api(connection or kube.connect(rules=OCCM_RULES), VirtualClock())
    async with Informers(api, VirtualClock(), on_bug) as informers:
        informer, heard = informers.of(type, **selection), []
        informer.subscribe(lambda *pair: heard.append(tuple(each and each.metadata.name for each in pair)))
        await informers.synced()
        await asyncio.sleep(20)
        yield api, informer, heard


def lists(kube):
    return sum(call.verb == "list" for call in kube.calls)


async def test_handlers_hear_of_changes_after_the_first_list():
    kube = FakeKube()
    kube.apply(node("a"))
    async with following(kube) as (_, nodes, heard):
        kube.apply(node("b"))
        kube.apply(node("b", "127.0.0.2"))
        kube.delete("Node", "a")
        await asyncio.sleep(1)
        assert heard == [(None, "b"), ("b", "b"), ("a", None)]
        assert [each.status.addresses[0].address for each in nodes.items()] == ["127.0.0.2"]


async def test_a_cache_that_has_not_been_listed_never_looks_empty():
    kube = FakeKube()
    kube.apply(node("a"))
    kube.fail("list", times=8)
    async with Informers(Api(kube.connect(), VirtualClock()), VirtualClock()) as informers:
        nodes = informers.of(NODES)
        assert informers.of(NODES) is nodes
        await asyncio.sleep(30)
        with pytest.raises(KubeError, match="nodes have not been listed"):
            nodes.items()
        await informers.synced()
        assert nodes.get("", "a")


async def test_a_broken_watch_resumes_without_a_list():
    kube = FakeKube()
    async with following(kube) as (_, _, heard):
        kube.drop_watches()
        kube.apply(node("a"))
        await asyncio.sleep(3600)
        assert (heard, lists(kube)) == ([(None, "a")], 1)


async def test_bookmarks_keep_a_quiet_watch_resumable_after_compaction():
    kube = FakeKube()
    async with following(kube):
        kube.apply(service())
        kube.compact()
        await asyncio.sleep(61)
        kube.drop_watches()
        await asyncio.sleep(10)
        assert lists(kube) == 1


async def test_after_a_silent_watch_and_410_a_list_finds_what_was_missed():
    kube = FakeKube()
    for name in ("gone", "reborn", "same"):
        kube.apply(node(name))
    async with following(kube) as (_, _, heard):
        kube.stall_watches()
        kube.delete("Node", "gone")
        kube.delete("Node", "reborn")
        kube.apply(node("reborn"))
        kube.compact()
        await asyncio.sleep(30)
        assert heard == []
        await asyncio.sleep(60)
        assert heard == [("gone", None), ("reborn", None), (None, "reborn")]


@pytest.mark.parametrize("status", [403, 410, 500, None])
async def test_a_watch_that_always_fails_does_not_spin(status):
    kube = FakeKube()
    kube.fail("watch", status=status, times=10_000)
    async with following(kube):
        await asyncio.sleep(600)
    assert 20 < len(kube.calls) < 70


async def test_a_server_that_is_slow_to_fail_is_reported(caplog):
    kube = FakeKube()
    async with following(kube):
        kube.latency = lambda: 45
        kube.unreachable.add("*")
        kube.drop_watches()
        await asyncio.sleep(200)
    assert "cannot list nodes" in caplog.text


async def test_a_pass_reads_its_own_write_however_late_the_watch_is():
    kube = FakeKube()
    kube.apply(service())
    kube.watch_delay = lambda: 5
    async with following(kube, SERVICES) as (api, services, _):
        seen = []
        services.subscribe(lambda old, new: seen.append(new.metadata.annotations["n"]))
        for number in "12":
            await api.patch(
                SERVICES, services.get("default", "web"), {"metadata": {"annotations": {"n": number}}}
            )
            assert services.get("default", "web").metadata.annotations == {"n": number}
        kube.patch("Service", "default/web", {"metadata": {"annotations": {"n": "3"}}})
        await asyncio.sleep(10)
        assert seen == ["1", "2", "3"]


async def test_a_slow_list_does_not_undo_a_write_that_overtook_it():
    kube = FakeKube()
    kube.apply(node("a"))
    async with following(kube) as (api, nodes, _):
        kube.intercept = lambda call, done: setattr(
            kube, "latency", lambda: 5 * (done and call.verb == "list")
        )
        kube.watch_delay = lambda: 20
        kube.compact()
        kube.drop_watches()
        await asyncio.sleep(2)
        assert lists(kube) == 2
        kube.latency = lambda: 0
        await api.patch(NODES, nodes.get("", "a"), {"spec": {"providerID": "openstack:///1"}})
        await asyncio.sleep(6)
        assert nodes.get("", "a").spec.provider_id == "openstack:///1"


async def test_a_late_reply_does_not_bring_a_deleted_object_back():
    kube = FakeKube()
    kube.apply(node("a"))
    async with following(kube) as (api, nodes, _):
        kube.latency = lambda: 1
        kube.intercept = lambda call, done: done and kube.delete("Node", "a")
        await api.patch(NODES, nodes.get("", "a"), {"spec": {"unschedulable": True}})
        assert nodes.items() == []


@pytest.mark.parametrize(("refusals", "seconds"), [(5, 30), (0, 300)], ids=["refusing", "silent"])
async def test_a_server_restored_from_backup_is_believed(refusals, seconds):
    kube = FakeKube()
    kube.store.version = 1000
    kube.apply(node("a", "127.0.0.1"))
    async with following(kube) as (_, nodes, _):
        if refusals:
            kube.fail("watch", status=504, times=refusals)
        kube.drop_watches()
        kube.store.version, kube.store.history = 10, []
        kube.apply(node("a", "127.0.0.2"))
        await asyncio.sleep(seconds)
        assert nodes.get("", "a").status.addresses[0].address == "127.0.0.2"


async def test_an_object_that_stops_matching_leaves_the_cache():
    kube = FakeKube()
    kube.apply(node("a", labels={"pool": "edge"}))
    async with following(kube, labels="pool in (edge,core)") as (_, _, heard):
        kube.apply(node("b"))
        kube.apply(node("a"))
        await asyncio.sleep(1)
        assert heard == [("a", None)]


async def test_a_metadata_cache_holds_no_secret_not_even_in_kubectls_copy():
    kube = FakeKube()
    manifest = secret("tls", {"key": "x"})
    manifest["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    kube.apply(manifest)
    async with following(kube, SECRETS.metadata_only()) as (_, secrets, _):
        (found,) = secrets.items()
        assert found.metadata.annotations == {} and not hasattr(found, "data")


async def test_a_malformed_object_keeps_its_last_good_form_and_stops_no_other(caplog):
    kube = FakeKube()
    kube.apply(node("a", providerID="good"))
    async with following(kube) as (_, nodes, heard):
        kube.apply(node("a", providerID=7))
        kube.apply(node("b"))
        await asyncio.sleep(1)
        kube.compact()
        kube.drop_watches()
        await asyncio.sleep(5)
        assert (nodes.get("", "a").spec.provider_id, heard, lists(kube)) == ("good", [(None, "b")], 2)
    assert "ignoring a change to Node a" in caplog.text


async def test_a_failing_handler_does_not_keep_the_change_from_the_others():
    kube, bugs, later = FakeKube(), [], []
    async with following(kube, on_bug=lambda where, error: bugs.append(where)) as (_, nodes, _):
        nodes.subscribe(lambda old, new: 1 / 0)
        nodes.subscribe(lambda old, new: later.append(new.key))
        kube.apply(node("a"))
        await asyncio.sleep(1)
    assert (bugs, later) == (["a handler of nodes"], ["a"])


@pytest.mark.parametrize("size", [1, 7, 10_000])
async def test_a_watch_may_be_cut_anywhere_even_inside_a_character(size):
    kube, text = FakeKube(), "a\u0085b\u2028c\né"
    connection = kube.connect()
    original = connection.transport.stream

    async def cut(chunks):
        async for first in chunks:
            both = first + await anext(chunks)
            for start in range(0, len(both), size):
                yield both[start : start + size]

    @contextlib.asynccontextmanager
    async def stream(request):
        async with original(request) as whole, contextlib.aclosing(cut(whole.chunks)) as chunks:
            yield Stream(200, {}, chunks)

    connection.transport.stream = stream
    async with following(kube, connection=connection) as (_, nodes, _):
        kube.apply(node("a", annotations={"note": text}))
        kube.apply(node("b", annotations={"note": text}))
        await asyncio.sleep(1)
        assert [each.metadata.annotations["note"] for each in nodes.items()] == [text, text]


async def test_an_index_follows_edits_deletions_and_a_new_list():
    kube = FakeKube()
    kube.apply(node("b", labels={"rack": "1"}))
    async with following(kube) as (_, nodes, _):
        by_rack = nodes.index(lambda each: [each.metadata.labels.get("rack", "")])

        async def racks():
            await asyncio.sleep(30)
            return [[each.metadata.name for each in by_rack.get(rack)] for rack in ("1", "2", "")]

        kube.apply(node("a", labels={"rack": "1"}))
        kube.apply(node("c"))
        assert await racks() == [["a", "b"], [], []]
        kube.apply(node("b", labels={"rack": "2"}))
        assert await racks() == [["a"], ["b"], []]
        kube.drop_watches()
        kube.delete("Node", "a")
        kube.compact()
        assert await racks() == [[], ["b"], []]
