"""The checks can fail: wrong writes that no missing safeguard brings about are made by hand, and must be noticed."""

import asyncio
import json

import pytest

from moorage.clients.kube.events import Recorder
from moorage.support.http import Request
from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.simulation import schedules
from tests.simulation.run import CLIENT
from tests.simulation.scenarios import SCENARIOS
from tests.simulation.scenarios.services.intent import ID, INTERNAL, PREFIX, REPLACE


def failure_of(name, schedule):
    return schedules.execute(SCENARIOS[name], name, SCENARIOS[name].shapes[0], schedule).failure or ""


async def serve(run):
    run.perform(run.scenario.script()[0])
    await run.settle(10)


async def write(run, method, path, body=None):
    """Sends a write in the controller's name. The path of one to Neutron begins with a slash."""
    cloud = run.cloud
    service, prefix = ("network", "/v2.0") if path.startswith("/") else ("load-balancer", "/v2/lbaas/")
    url = cloud.front.bases[service, "public"] + prefix + path
    headers = {"X-Auth-Token": list(cloud.keystone.tokens)[-1]}
    await cloud.transport(CLIENT).send(Request(method, url, headers, body and json.dumps(body).encode(), 100))


async def write_late(run, meanwhile, method, path, body=None):
    """Sends a write that takes 30 s to arrive. `meanwhile` is an action."""
    run.cloud.inject(faults.late(30), method, client=CLIENT)
    sending = asyncio.create_task(write(run, method, path, body))
    await run.wait(1)
    run.perform(meanwhile)
    await sending
    await run.wait(1)


async def act(run, action, *arguments, **more):
    """Performs an action, and waits until the controller has carried it out."""
    run.perform(lambda: action(*arguments, **more))
    await run.settle(20)


def test_a_single_member_is_dropped():
    async def schedule(run):
        await serve(run)
        member = run.made("member")[0]
        await write(run, "DELETE", f"pools/{member.parent['id']}/members/{member['id']}")
        await run.wait(1)

    assert "drops the member" in failure_of("services", schedule)


def test_a_listener_is_parted_from_its_pool():
    async def schedule(run):
        await serve(run)
        body = {"listener": {"default_pool_id": None}}
        await write(run, "PUT", f"listeners/{run.made('listener')[0]['id']}", body)
        await run.wait(1)

    assert "drops all members" in failure_of("services", schedule)


@pytest.mark.parametrize("seconds", [0, 30])
def test_a_withdrawn_port_excuses_a_delete_only_until_the_controller_has_caught_up(seconds):
    async def schedule(run):
        await serve(run)
        edit, (listener,) = run.scenario.actions.edit, run.made("listener")
        ports = run.world.service("web")["spec"]["ports"]
        run.perform(lambda: edit("web", ports=service(ports=[443])["spec"]["ports"]))
        run.perform(lambda: edit("web", ports=ports))
        await run.wait(seconds)
        await write(run, "DELETE", f"listeners/{listener['id']}")

    failure = failure_of("services", schedule)
    assert "drops the traffic" in failure if seconds else failure == ""


def test_a_withdrawn_port_is_an_excuse_for_as_long_as_the_watch_is_stalled():
    async def schedule(run):
        await serve(run)
        edit, ports = run.scenario.actions.edit, run.world.service("web")["spec"]["ports"]
        run.perform(lambda: edit("web", ports=service(ports=[443])["spec"]["ports"]))
        await run.wait(0.01)
        run.kube.stall_watches()
        run.perform(lambda: edit("web", ports=ports))
        await run.settle(10)
        assert run.cloud.calls("DELETE", path="listeners")

    assert failure_of("services", schedule) == ""


def test_a_route_that_was_withdrawn_long_ago_is_no_excuse():
    async def schedule(run):
        actions = run.scenario.actions
        await act(run, actions.create, "web", routes=[("", "/a", "Prefix", "api")], default="api")
        await act(run, actions.edit, "web", default="shop")
        body = {"listener": {"default_pool_id": run.made("l7policy")[0]["redirect_pool_id"]}}
        await write(run, "PUT", f"listeners/{run.made('listener')[0]['id']}", body)

    assert "from shop to api" in failure_of("ingress", schedule)


@pytest.mark.parametrize("name", ["services", "clusters"])
@pytest.mark.parametrize("drops_an_old_member", [False, True])
def test_a_late_batch_may_drop_only_the_members_that_were_made_after_it_was_sent(name, drops_an_old_member):
    async def schedule(run):
        await serve(run)
        scenario, (pool,) = run.scenario, run.made("pool")
        join = scenario.actions.add_node if name == "services" else lambda: scenario.add_machine("cp")
        members = [{key: row[key] for key in ("address", "protocol_port")} for row in pool.below("member")]
        sizes = []
        run.cloud.before.append(lambda call: sizes.append(len(pool.below("member"))))
        body = {"members": members[drops_an_old_member:]}
        await write_late(run, join, "PUT", f"pools/{pool['id']}/members", body)
        assert max(sizes) > len(members)

    failure = failure_of(name, schedule)
    assert failure.startswith("collateral") if drops_an_old_member else failure == ""


def test_a_late_write_to_a_listener_that_has_lost_its_pool_drops_nothing():
    async def schedule(run):
        await serve(run)
        actions, (listener,) = run.scenario.actions, run.made("listener")
        await act(run, actions.edit, "web", {"moorage/paused": "true"})
        body = {"listener": {"connection_limit": 5}}
        await write_late(
            run, lambda: actions.destroy(run.made("pool")[0]), "PUT", f"listeners/{listener['id']}", body
        )

    assert failure_of("services", schedule) == ""


def test_a_second_delete_of_a_load_balancer_that_is_being_replaced_drops_nothing():
    async def schedule(run):
        await act(run, run.scenario.actions.create, "web", {REPLACE: "true"}, [80])
        (balancer,) = run.made("loadbalancer")
        run.cloud.stall("delete_load_balancer")
        run.cloud.force("loadbalancer", balancer["id"], "ERROR")
        await run.world.until(lambda: balancer["provisioning_status"] == "PENDING_DELETE")
        await write(run, "DELETE", f"loadbalancers/{balancer['id']}?cascade=true")

    assert failure_of("services", schedule) == ""


def test_a_service_that_has_left_the_users_load_balancer_is_no_excuse_to_write_there():
    async def schedule(run):
        actions, theirs = run.scenario.actions, run.scenario.users_balancer
        await act(run, actions.create, "web", {ID: theirs["id"], INTERNAL: "true"}, [80])
        tags = theirs["tags"]
        await act(run, actions.delete, "web")
        await write(run, "PUT", f"loadbalancers/{theirs['id']}", {"loadbalancer": {"tags": tags}})

    assert "touches the foreign loadbalancer" in failure_of("services", schedule)


def test_the_users_address_may_go_only_to_the_service_that_asks_for_it():
    async def schedule(run):
        actions, spare = run.scenario.actions, run.scenario.spare
        await act(run, actions.create, "api", {}, [80])
        body = {"floatingip": {"port_id": run.made("loadbalancer")[0]["vip_port_id"]}}
        await act(run, actions.create, "web", {}, [80], loadBalancerIP=spare["floating_ip_address"])
        await write(run, "PUT", f"/floatingips/{spare['id']}", body)

    assert "touches the foreign floatingip" in failure_of("services", schedule)


def test_an_address_that_one_service_keeps_is_no_excuse_for_that_of_another():
    async def schedule(run):
        actions = run.scenario.actions
        await act(run, actions.create, "api", {}, [80])
        await act(run, actions.create, "web", {PREFIX + "keep-floatingip": "true"}, [80])
        await write(
            run,
            "PUT",
            f"/floatingips/{run.made('floatingip')[0]['id']}",
            {"floatingip": {"description": "(kept)"}},
        )
        await act(run, run.scenario.delete_all)

    assert failure_of("services", schedule).count("no Service has a use for floatingip") == 1


@pytest.mark.parametrize("copies", [0, 1])
def test_an_overdue_create_excuses_only_its_own_resource_and_only_until_a_resync(copies):
    async def schedule(run):
        await serve(run)
        await run.world.crash()
        body = {"port": {key: run.made("port")[0][key] for key in ("description", "network_id")}}
        run.overdue_fault = run.cloud.inject(faults.late(30), "POST")
        for _ in range(1 + copies):
            await write(run, "POST", "/ports", body)
        await schedules.check_overdue_twin_goes(run)

    assert ("exist at once" if copies else "outlasted a resync") in failure_of("services", schedule)


def test_a_write_changes_nothing_and_comes_long_after_all_was_right():
    async def meddle(run):
        await asyncio.sleep(3 * schedules.IDLE)
        (balancer,) = run.made("loadbalancer")
        await write(
            run, "PUT", f"loadbalancers/{balancer['id']}", {"loadbalancer": {"name": balancer["name"]}}
        )

    async def schedule(run):
        await serve(run)
        await asyncio.gather(meddle(run), schedules.check_nothing_more_is_written(run))

    assert failure_of("services", schedule).startswith("needless write")


@pytest.mark.parametrize("name", SCENARIOS)
def test_an_owner_is_held_up_and_no_event_says_so(name, monkeypatch):
    async def schedule(run):
        run.world.project.blind()
        run.perform(run.scenario.first_action)
        await schedules.check_waits_are_explained(run)

    assert failure_of(name, schedule) == ""
    monkeypatch.setattr(Recorder, "warning", lambda *_, **__: None)
    assert failure_of(name, schedule).startswith("silent hang")


def test_a_warning_about_something_that_is_over_explains_nothing():
    async def schedule(run):
        project = run.world.project
        project.set_quota(loadbalancer=0)
        run.perform(run.scenario.first_action)
        await run.wait(30)
        project.set_quota(loadbalancer=-1)
        await run.settle(schedules.IDLE)
        assert "QuotaExceeded" in str(run.world.warnings("web"))

        await run.world.crash()
        project.delete("loadbalancer", run.made("loadbalancer")[0]["id"])
        await schedules.check_waits_are_explained(run)

    assert failure_of("ingress", schedule).startswith("silent hang")
