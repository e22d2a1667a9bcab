"""What the simulation's faults do not bring: a clock that jumps, odd tags, refusals from Kubernetes, bugs."""

import pytest

from moorage.plan import planner
from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.services import (
    INTERNAL,
    LB,
    condition,
    delete,
    edit,
    joining,
    most_at_once,
    ready,
    reports,
    serve,
    warned,
)
from tests.harness.world import World


@pytest.mark.parametrize(("jump", "fault"), [(-86400, faults.error(500)), (300, faults.late(25, reset=True))])
async def test_a_clock_that_jumps_neither_lengthens_nor_shortens_the_wait_for_a_late_create(jump, fault):
    async with World() as world:
        counts = most_at_once(world, "loadbalancer")
        world.cloud.inject(fault, "POST", LB, "/loadbalancers$")
        world.kube.apply(service("web"))
        await reports(world, "UnknownResult")
        now = world.clock.now
        world.clock.now = lambda: now() + jump
        await world.until(lambda: world.address("web"), limit=60)
        await world.wait(30)
        assert max(counts) == 1 and len(world.cloud.calls("POST", LB, "/loadbalancers$")) == 1 + (jump < 0)


async def test_a_users_tag_that_only_begins_like_a_mark_is_no_owner():
    async with World() as world:
        await serve(world)
        balancer = world.one("loadbalancer")
        world.project.update("loadbalancer", balancer["id"], tags=[*balancer["tags"], "moorage:production"])
        await serve(world, "b", [81], annotations=joining(world))
        assert "moorage:production" in balancer["tags"]
        await delete(world, "b")
        await delete(world)
        assert world.leftovers() == []


async def test_a_mark_of_a_later_release_is_left_as_it_is_and_keeps_the_load_balancer():
    async with World() as world:
        await serve(world)
        balancer = world.one("loadbalancer")
        world.project.update("loadbalancer", balancer["id"], tags=[*balancer["tags"], "moorage:2:whatever"])
        await delete(world)
        await world.wait(1)
        assert world.one("loadbalancer")["tags"] == ["moorage:2:whatever"] and warned(world, "LeftBehind")
        assert "moorage:" not in world.one("floatingip")["description"]


async def test_a_write_that_kubernetes_refuses_for_good_is_reported():
    async with World() as world:
        world.kube.fail("patch", "services/status", status=422, times=1000)
        world.kube.apply(service("web"))
        await world.until(lambda: warned(world, "KubernetesRefused"), limit=30)
        world.kube.faults.clear()
        await ready(world)


async def test_a_bug_is_reported_on_the_service_that_meets_it(monkeypatch):
    async with World() as world:
        await serve(world)
        bugs, world.check = world.bugs, lambda: None
        monkeypatch.setattr(planner, "plan", lambda *_: {}["a secret"])
        world.add_node()
        message = await reports(world, "InternalError", limit=70)
        assert "KeyError" in message and "secret" not in message and warned(world, "InternalError") and bugs
        monkeypatch.undo()
        await ready(world)


async def test_a_reply_without_its_resource_is_an_outage():
    async with World() as world:
        world.cloud.inject(faults.reply(200, {"hello": "proxy"}), "GET", "network", "/subnets/", times=2)
        await serve(world)
        assert warned(world, "CloudUnavailable")


async def test_a_member_that_stays_pending_is_reported():
    async with World(conf="[Moorage]\nstuck-after=30s") as world:
        await serve(world)
        await world.crash()
        world.cloud.force("member", world.rows("member")[0]["id"], "PENDING_CREATE")
        world.start()
        assert "member" in await reports(world, "Stuck")


async def test_the_serving_address_stays_until_one_of_another_network_is_attached():
    async with World() as world:
        address = await serve(world)
        network_id = world.cloud.add_external_network("unreachable", "127.99.0.0/24")
        other = world.project.create("floatingip", floating_network_id=network_id)
        edit(world, loadBalancerIP=other["floating_ip_address"])
        await reports(world, "NoRoute")
        assert world.cloud.rows("floatingip", floating_ip_address=address)[0]["port_id"]


def hide_neutron(world):
    """What a credential sees that has Octavia's own role and lacks `reader`, on a subnet that is shared."""
    for plural in ("ports", "floatingips", "security_groups"):
        path = "/" + plural.replace("_", "-")
        world.cloud.inject(faults.reply(200, {plural: []}), "GET", "network", f"{path}$", times=None)
        gone = faults.error(404, "It could not be found.", type="PortNotFound")
        world.cloud.inject(gone, "GET", "network", f"{path}/", times=None)


async def test_a_holder_that_leaves_while_neutron_hides_its_address_does_not_take_it_along():
    async with World() as world:
        address = await serve(world)
        await serve(world, "b", [81], annotations=joining(world))
        hide_neutron(world)
        world.kube.delete("Service", "default/web")
        await world.wait(130)
        assert world.address("b") == address
        world.cloud.heal()
        await world.until(lambda: not world.service("web"))
        await ready(world, "b")
        assert world.one("floatingip")["floating_ip_address"] == address == world.address("b")


async def test_a_guest_that_leaves_blind_halfway_through_inheriting_leaks_nothing():
    async with World() as world:
        await serve(world)
        await serve(world, "b", [81], annotations=joining(world))
        refusal = world.cloud.inject(faults.refused(), "PUT", LB, "/loadbalancers/", times=None)
        world.kube.delete("Service", "default/web")
        await world.until(lambda: refusal.hits)
        hide_neutron(world)
        refusal.remove()
        world.kube.delete("Service", "default/b")
        await world.wait(70)
        world.annotate("web", {"moorage/paused": "true"})  # so that the guest is the first to see again
        world.cloud.heal()
        await world.until(lambda: not world.service("b"))
        world.annotate("web", {"moorage/paused": None})
        await world.until(lambda: len(world.kube.list("Service")) == 1)
        assert world.leftovers() == []


async def test_an_internal_service_does_not_join_a_load_balancer_whose_floating_ip_is_hidden():
    async with World() as world:
        await serve(world, "a")
        hide_neutron(world)
        world.kube.apply(service("web", [81], annotations=joining(world, **{INTERNAL: "true"})))
        await world.wait(70)
        assert len(world.rows("listener")) == 1 and condition(world)["reason"] == "CannotReadBack"
