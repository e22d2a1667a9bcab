"""Work follows change: what is planned, read and written, and what is not."""

import pytest

from moorage.plan import planner
from tests.fakes.kube import service
from tests.harness.services import LB, MONITORS, serve
from tests.harness.world import World

NAMES = [f"web-{number}" for number in range(30)]  # more than a list is cheap for


@pytest.fixture
def planned(monkeypatch):
    """The names of the owners for which the planner has been run."""
    names, plan = [], planner.plan

    def recording(stack, *rest):
        names.append(stack.balancer_claim.tag.rpartition("_")[2])
        return plan(stack, *rest)

    monkeypatch.setattr(planner, "plan", recording)
    return names


async def serve_all(world):
    for name in NAMES:
        world.kube.apply(service(name))
    await world.wait(130)
    assert all(map(world.address, NAMES))


async def test_only_the_owner_whose_service_or_rows_have_changed_is_planned_again(planned):
    async with World(conf=MONITORS) as world:
        await serve_all(world)
        planned.clear()
        await world.wait(180)
        assert planned == []

        (listener,) = (row for row in world.rows("listener") if row["name"].endswith("web-3"))
        body = {"listener": {"connection_limit": 5}}
        world.project.call("PUT", LB, f"/lbaas/listeners/{listener['id']}", body)
        world.annotate("web-7", {"loadbalancer.openstack.org/connection-limit": "100"})
        await world.wait(70)
        assert set(planned) == {"web-3", "web-7"}
        assert sorted(row["connection_limit"] for row in world.rows("listener")) == [-1] * 29 + [100]


async def test_a_new_service_is_written_to_three_times_and_has_its_finalizer_before_any_create():
    async with World(conf=MONITORS) as world:
        held = []

        def note(call):
            if call.method == "POST" and call.service != "identity":
                held.append(bool(world.service("web")["metadata"].get("finalizers")))

        world.cloud.before.append(note)
        await serve(world)
        await world.wait(130)
        assert len(world.kube.writes()) == 3 and held == [True] * 3


async def test_a_new_service_takes_the_lists_of_this_period_as_its_search_for_marks():
    async with World(conf=MONITORS) as world:
        await serve_all(world)
        world.cloud.forget()
        world.kube.apply(service("web"))
        await world.until(lambda: world.address("web"))
        lists = world.cloud.calls("GET", "network", "/floatingips$")
        assert sum(set(call.query) <= {"project_id", "fields", "limit"} for call in lists) == 0


async def test_lists_ask_for_fields():
    async with World(conf=MONITORS) as world:
        await serve(world)
        for path in ("/floatingips$", "/ports$", "/loadbalancers$", "/pools$", "/members$"):
            calls = world.cloud.calls("GET", path=path)
            assert calls and all("fields" in call.query for call in calls)
