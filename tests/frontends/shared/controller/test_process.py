import asyncio

import pytest

from moorage.clients.kube.errors import LeaseLost
from moorage.clients.kube.objects import SERVICES
from moorage.frontends.shared.controller.options import Options
from moorage.frontends.shared.controller.process import run
from moorage.support.errors import UserError
from moorage.support.telemetry.metrics import Metrics
from tests.fakes.kube import OCCM_RULES, FakeKube
from tests.harness.virtual import VirtualClock

LEASE = "kube-system/cloud-controller-manager"


class Replica:
    """Its work takes `winding_down` seconds to stop."""

    def __init__(self, kube, name, work=None, always=None, winding_down=0, **options):
        self.ready, self.stop = asyncio.Event(), asyncio.Event()
        self.working, self.process, self.winding_down = False, None, winding_down
        self.task = asyncio.create_task(
            run(
                Options(**options),
                work or self.work,
                always,
                connection=kube.connect(name, OCCM_RULES),
                clock=VirtualClock(),
                metrics=Metrics(),
                identity=name,
                own_namespace="capo-system",
                ready=self.ready,
                stop=self.stop,
            )
        )

    async def work(self, process):
        self.working, self.process = True, process
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(self.winding_down)
            self.working = False


async def pair(kube, **settings):
    a = Replica(kube, "a", **settings)
    await asyncio.sleep(1)
    b = Replica(kube, "b")
    await asyncio.sleep(30)
    assert (a.working, b.working) == (True, False)
    return a, b


def holder(kube):
    return kube.get("Lease", LEASE)["spec"].get("holderIdentity")


async def test_the_lease_is_kept_until_the_work_has_stopped_and_then_released():
    a, b = await pair(FakeKube(), winding_down=20)
    a.stop.set()
    await asyncio.sleep(19)
    assert (a.working, b.working) == (True, False)
    await a.task
    await asyncio.sleep(2.5)
    assert (a.working, b.working) == (False, True)


async def test_a_crash_leaves_the_lease_to_expire_and_no_task_behind():
    before = asyncio.all_tasks()
    a, b = await pair(FakeKube())
    a.process.informers.of(SERVICES)
    a.task.cancel()
    await asyncio.sleep(12)
    assert (a.working, b.working) == (False, False)
    await asyncio.sleep(8)
    assert b.working
    b.stop.set()
    await b.task
    assert asyncio.all_tasks() == before


async def test_a_leader_that_cannot_renew_stops_and_may_write_nothing():
    kube = FakeKube()
    a, b = await pair(kube)
    (found,) = await a.process.api.list(SERVICES)
    a.process.guard()
    kube.fail("update", "leases", user="a", times=100)
    with pytest.raises(LeaseLost):
        await a.task
    assert (a.working, b.working) == (False, False)
    with pytest.raises(LeaseLost):
        a.process.guard()
    with pytest.raises(LeaseLost):
        await a.process.api.patch(SERVICES, found, {"metadata": {"finalizers": []}})
    assert kube.writes() == []


async def test_a_standby_is_ready_at_once_and_a_leader_when_it_says_so():
    kube = FakeKube()
    a, b = await pair(kube)
    assert (a.ready.is_set(), b.ready.is_set()) == (False, True)
    a.process.ready()
    assert a.ready.is_set()
    b.stop.set()
    await b.task
    assert holder(kube) == "a"


async def test_a_replica_that_cannot_reach_the_server_is_not_ready_and_says_why(caplog):
    kube = FakeKube()
    kube.unreachable.add("*")
    a = Replica(kube, "a")
    await asyncio.sleep(5)
    assert not a.ready.is_set() and "connection refused" in caplog.text
    a.stop.set()
    await a.task


async def test_the_works_own_error_comes_out_plain_after_its_events_and_the_release():
    async def failing(process):
        (found,) = await process.api.list(SERVICES)
        process.recorder.warning(SERVICES, found, "LastWords", "")
        raise UserError("wrong password")

    async def work(process):
        async with asyncio.TaskGroup() as group:
            group.create_task(failing(process))

    kube = FakeKube()
    kube.latency = lambda: 0.1
    with pytest.raises(UserError, match="wrong password"):
        await Replica(kube, "a", work).task
    assert (holder(kube), [each["reason"] for each in kube.events()]) == (None, ["LastWords"])


async def test_a_standby_runs_what_every_replica_runs_but_may_not_write():
    kube, processes = FakeKube(), []

    async def always(process):
        processes.append(process)

    await pair(kube)
    c = Replica(kube, "c", always=always)
    await asyncio.sleep(5)
    assert not c.working and not c.task.done()
    with pytest.raises(LeaseLost):
        processes[0].guard()


async def test_without_election_no_lease_is_touched():
    kube = FakeKube()
    a = Replica(kube, "a", leader_elect=False)
    await asyncio.sleep(60)
    a.process.guard()
    a.stop.set()
    await a.task
    assert kube.calls == []


async def test_replicas_that_replace_different_tools_all_lead():
    kube = FakeKube()
    replicas = [
        Replica(kube, "a"),
        Replica(kube, "b", load_balancer_class="edge"),
        Replica(kube, "c", controllers=("cluster-api",)),
    ]
    await asyncio.sleep(1)
    assert all(each.working for each in replicas)
    assert kube.get("Lease", "capo-system/controller-leader-election-capo")
