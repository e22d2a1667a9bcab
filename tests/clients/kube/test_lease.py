import asyncio
import contextlib
import random

import pytest

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import LeaseLost
from moorage.clients.kube.lease import Election, LeaseSettings
from tests.fakes.kube import OCCM_RULES, FakeKube
from tests.harness.virtual import VirtualClock

TERMS = LeaseSettings("kube-system", "cloud-controller-manager")
KEY = "kube-system/cloud-controller-manager"
clock = VirtualClock()


def candidate(kube, name):
    return Election(Api(kube.connect(name, OCCM_RULES), clock), VirtualClock(name), TERMS, name)


def leads(election):
    try:
        election.check()
    except LeaseLost:
        return False
    return True


def held_by_occm(renewed):
    spec = {"holderIdentity": "occm", "leaseDurationSeconds": 40, "renewTime": renewed, "leaseTransitions": 3}
    metadata = {"namespace": TERMS.namespace, "name": TERMS.name, "labels": {"kept": "yes"}}
    return {"kind": "Lease", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00.000000Z", "2101-01-01T00:00:00.000000Z"])
async def test_the_holders_duration_is_waited_out_whatever_its_clock_says(renewed):
    kube = FakeKube()
    kube.apply(held_by_occm(renewed))
    await candidate(kube, "a").acquire()
    lease = kube.get("Lease", KEY)
    assert 40 <= clock.monotonic() < 43
    assert (lease["spec"]["holderIdentity"], lease["spec"]["leaseTransitions"]) == ("a", 4)
    assert lease["metadata"]["labels"] == {"kept": "yes"}


async def test_a_standby_waits_while_the_leader_renews_and_starts_when_it_releases():
    kube = FakeKube()
    a, b = candidate(kube, "a"), candidate(kube, "b")
    await a.acquire()
    holding, waiting = asyncio.create_task(a.hold()), asyncio.create_task(b.acquire())
    await asyncio.sleep(100)
    assert (leads(a), leads(b)) == (True, False)
    holding.cancel()
    await a.release()
    await asyncio.wait_for(waiting, 2.5)
    assert (leads(a), leads(b)) == (False, True)


async def test_a_frozen_leader_may_not_write_when_it_wakes():
    kube = FakeKube()
    a, b = candidate(kube, "a"), candidate(kube, "b")
    await a.acquire()
    await b.acquire()
    assert not leads(a)
    with pytest.raises(LeaseLost, match=KEY):
        await a.hold()
    await a.release()
    assert kube.get("Lease", KEY)["spec"]["holderIdentity"] == "b"


@pytest.mark.parametrize("trouble", ["refused", "hung"])
async def test_a_leader_cut_off_from_the_server_stops_at_its_deadline(trouble):
    kube = FakeKube()
    a = candidate(kube, "a")
    await a.acquire()
    if trouble == "refused":
        kube.unreachable.add("a")
    else:
        kube.latency = lambda: 1000
    with pytest.raises(LeaseLost):
        await a.hold()
    assert clock.monotonic() == pytest.approx(10)


async def test_the_leader_survives_a_lost_reply_and_a_deleted_lease():
    kube = FakeKube()
    a, b = candidate(kube, "a"), candidate(kube, "b")
    await a.acquire()
    tasks = [asyncio.create_task(a.hold()), asyncio.create_task(b.acquire())]
    kube.lose_reply("update", "leases")
    await asyncio.sleep(30)
    kube.delete("Lease", KEY)
    await asyncio.sleep(60)
    assert not any(task.done() for task in tasks)
    assert kube.get("Lease", KEY)["spec"]["holderIdentity"] == "a"


async def test_a_leader_that_finds_another_holder_stops_before_its_deadline():
    kube = FakeKube()
    a = candidate(kube, "a")
    await a.acquire()
    kube.patch("Lease", KEY, {"spec": {"holderIdentity": "other"}})
    with pytest.raises(LeaseLost):
        await a.hold()
    assert clock.monotonic() < 5


@pytest.mark.parametrize("seed", range(5))
async def test_there_are_never_two_leaders_on_a_bad_network(seed):
    kube, chance, elections, leaders = FakeKube(), random.Random(seed), [], set()
    kube.latency = lambda: chance.choice([0.01] * 6 + [1, 6])

    async def replica():
        while True:
            elections.append(election := candidate(kube, f"replica-{len(elections)}"))
            await election.acquire()
            with contextlib.suppress(LeaseLost):
                await election.hold()

    tasks = [asyncio.create_task(replica()) for _ in range(3)]
    for _ in range(1500):
        await asyncio.sleep(0.5)
        if chance.random() < 0.05:
            kube.lose_reply("update", "leases")
        now = [each for each in elections if leads(each)]
        assert len(now) <= 1
        leaders.update(now)
    assert len(leaders) > 2 and not any(task.done() for task in tasks)
