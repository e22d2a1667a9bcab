import asyncio
import contextlib
import itertools

import pytest

from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.queue import WorkQueue
from moorage.model.outcome import Blocked, Ready, Waiting
from moorage.model.reasons import Reason
from tests.harness.virtual import VirtualClock


class Steady(VirtualClock):
    def jitter(self):
        return 0.0


@contextlib.asynccontextmanager
async def running(outcomes=(), seconds=0, **settings):
    """A queue whose passes end in `outcomes` and then in None, and the (time, key) of each start."""
    outcomes, starts, clock = iter(outcomes), [], Steady()

    async def handle(key):
        starts.append((round(clock.monotonic(), 3), key))
        await asyncio.sleep(seconds)
        if isinstance(outcome := next(outcomes, None), BaseException):
            raise outcome
        return outcome

    queue = WorkQueue("things", handle, clock, **settings)
    async with asyncio.TaskGroup() as group:
        task = group.create_task(queue.run())
        yield queue, starts
        await asyncio.sleep(3600)
        task.cancel()


WAIT, BLOCK = Waiting("Pending", ""), Blocked(Reason.QUOTA_EXCEEDED, "")


@pytest.mark.parametrize(
    ("outcomes", "pauses"),
    [
        ([Ready()], []),
        ([WAIT] * 7, [1, 2, 4, 8, 16, 30, 30]),
        ([BLOCK] * 6, [5, 10, 20, 40, 60, 60]),
        ([BLOCK, BLOCK, WAIT, BLOCK, WAIT], [5, 10, 1, 20, 2]),
        ([Waiting("Pending", "", watched=True)], []),
        ([Waiting("Late", "", pause=17), Blocked(Reason.QUOTA_EXCEEDED, "", pause=0)], [17, 0.05]),
        ([KubeError(Failure.CONFLICT, "")] * 2, [1, 2]),
        ([ValueError(), asyncio.CancelledError()], [5, 10]),
    ],
)
async def test_the_outcome_decides_when_the_next_pass_starts(outcomes, pauses):
    async with running(outcomes) as (queue, starts):
        queue.add("a")
    assert [round(b[0] - a[0], 3) for a, b in itertools.pairwise(starts)] == pauses


async def test_a_ready_pass_starts_the_back_off_anew():
    async with running([WAIT, WAIT, Ready(), WAIT], seconds=1) as (queue, starts):
        queue.add("a")
        await asyncio.sleep(5.5)
        queue.add("a")  # during the pass that ends in Ready, so the key is not forgotten
    assert [at for at, _ in starts] == [0, 2, 5, 6, 8]


async def test_a_key_added_during_its_pass_runs_once_more_and_never_beside_itself():
    async with running(seconds=10) as (queue, starts):
        for _ in range(5):
            queue.add("a")
            await asyncio.sleep(1)
        queue.add("b")
    assert starts == [(0, "a"), (5, "b"), (10, "a")]


async def test_an_edit_does_not_wait_for_the_back_off():
    async with running([BLOCK]) as (queue, starts):
        queue.add("a")
        await asyncio.sleep(1)
        queue.add("a")
    assert starts == [(0, "a"), (1, "a")]


async def test_a_new_key_is_served_at_once_during_a_long_start_up():
    async with running(seconds=10, limit=4) as (queue, starts):
        for number in range(100):
            queue.add(f"old-{number}", urgent=False)
        await asyncio.sleep(1)
        for key in ("new", "old-99", "third"):
            queue.add(key)
    assert starts[:5] == [(0, "old-0"), (0, "old-1"), (1, "new"), (1, "old-99"), (10, "third")]
    assert len(starts) == 102


async def test_a_burst_of_changes_gets_one_pass_and_cannot_put_it_off():
    async with running() as (queue, starts):
        for _ in range(5):
            queue.add("a", after=1)
            await asyncio.sleep(0.3)
    assert starts == [(1, "a"), (2.2, "a")]


async def test_a_delayed_add_during_the_last_pass_is_not_forgotten():
    async with running(seconds=2) as (queue, starts):
        queue.add("a")
        await asyncio.sleep(1)
        queue.add("a", after=5)
    assert starts == [(0, "a"), (6, "a")]


async def test_a_bug_is_logged_with_its_key(caplog):
    async with running([ValueError("oops")]) as (queue, _):
        queue.add("a")
    assert "a pass over things a" in caplog.text and "ValueError: oops" in caplog.text


async def test_a_bug_ends_the_queue_if_its_handler_raises():
    def fatal(where, error):
        raise error

    with pytest.raises(ExceptionGroup) as caught:
        async with running([ValueError()], on_bug=fatal) as (queue, _):
            queue.add("a")
    assert caught.group_contains(ValueError)
