"""Routes and their address pairs, between the two models."""

import pytest

from tests.fakes.cloud import faults
from tests.fakes.kube import node, service
from tests.harness.nodes import RouteWorld
from tests.harness.operations import Site

A, B = ("10.244.1.0/24", "10.0.0.11"), ("10.244.2.0/24", "10.0.0.12")
ROUTED, UNROUTED = ("False", "RouteCreated"), ("True", "NoRouteCreated")
BOTH_WAYS = pytest.mark.parametrize("profile", ["amphora", "oldest"])  # with and without atomic routes


def cluster(profile="amphora", **more):
    world = RouteWorld(profile, **more)
    return world, world.join("a", A[1], podCIDRs=[A[0]]), world.join("b", B[1], podCIDRs=[B[0]])


@BOTH_WAYS
async def test_routes_and_pairs_come_and_go_with_nodes_and_those_of_others_stay(profile):
    world, a, b = cluster(profile)
    others = [("10.244.0.0/15", "10.0.0.99"), ("192.168.0.0/24", "10.0.0.11")]
    world.set_routes(others)
    world.set_pairs(a, "10.244.0.0/16", "10.0.0.250")
    async with world:
        await world.wait(5)
        assert world.routes() == sorted([A, B, *others])
        assert (world.pairs(a), world.pairs(b)) == (["10.244.0.0/16", "10.0.0.250", A[0]], [B[0]])
        assert world.unavailable("a") == world.unavailable("b") == ROUTED
        assert len(world.node("a")["status"]["conditions"]) == 2

        world.kube.delete("Node", "a")
        await world.wait(5)
        assert world.routes() == sorted([B, *others])
        assert world.pairs(a) == ["10.244.0.0/16", "10.0.0.250"]


async def test_routes_that_occm_made_cost_no_write_and_few_reads():
    world = RouteWorld()
    wanted = [(f"10.244.{number}.0/24", f"10.0.1.{number}") for number in range(1, 26)]
    for number, (cidr, address) in enumerate(wanted):
        world.set_pairs(world.join(f"n{number}", address, podCIDRs=[cidr]), cidr)
    world.set_routes(wanted)
    async with world:
        await world.wait(65)
        assert not world.cloud.writes()
        world.cloud.forget()
        written = len(world.kube.writes())
        await world.wait(600)
        assert len(world.cloud.log) <= 80 and not world.cloud.writes()
        assert len(world.kube.writes()) == written


async def test_drift_in_either_half_is_repaired():
    world, a, _ = cluster()
    async with world:
        await world.wait(5)
        world.set_routes([B, (A[0], B[1])])
        await world.wait(12)
        assert world.routes() == [A, B]
        world.set_pairs(a)
        await world.wait(72)
        assert world.pairs(a) == [A[0]]


async def test_a_range_that_moves_to_another_node_never_has_two_routes():
    world, a, _ = cluster()
    async with world:
        await world.wait(5)

        def check(call):
            assert [destination for destination, _ in world.routes()].count(A[0]) <= 1

        world.cloud.after.append(check)
        world.kube.delete("Node", "a")
        c = world.join("c", "10.0.0.13", podCIDRs=[A[0]])
        await world.wait(5)
        assert world.routes() == [(A[0], "10.0.0.13"), B]
        assert (world.pairs(a), world.pairs(c)) == ([], [A[0]])


@BOTH_WAYS
@pytest.mark.parametrize("writes", [1, 2, 3])
async def test_a_crash_after_any_write_leaves_no_half_behind(profile, writes):
    world, a, b = cluster(profile)
    world.cloud.after.append(lambda call: call.write and len(world.cloud.writes()) == writes and world.kill())
    async with world:
        await world.wait(5)
        assert len(world.cloud.writes()) >= writes  # or it was never killed
        world.kube.delete("Node", "a")
        await world.restart()
        await world.wait(5)
        await world.restart()
        await world.wait(5)
        assert (world.routes(), world.pairs(a), world.pairs(b)) == ([B], [], [B[0]])


async def test_without_atomic_routes_another_writers_route_is_not_lost():
    world, _, _ = cluster("oldest")
    theirs = ("192.168.0.0/24", "10.0.0.99")

    def interfere(call):
        if call.method == "PUT" and "/routers" in call.path and not world.routes():
            world.set_routes([theirs])

    world.cloud.before.append(interfere)
    async with world:
        await world.wait(5)
        assert world.routes() == [A, B, theirs]


async def test_a_node_that_cannot_be_routed_says_so_and_holds_up_no_other():
    world, a, _ = cluster()
    world.kube.apply(node("0-far", "172.16.0.5", podCIDRs=["10.244.9.0/24"]))
    world.set_pairs(a, *(f"192.168.{number}.0/24" for number in range(10)))
    async with world:
        await world.wait(200)
        assert [world.unavailable(name) for name in ("0-far", "a", "b")] == [UNROUTED, UNROUTED, ROUTED]
        (far,), (full,) = world.events("0-far"), world.events("a")
        assert far.startswith("FailedToCreateRoute") and "via 172.16.0.5 needs one port" in far
        assert "exceeds the maximum 10" in full
        world.set_pairs(a)
        await world.until(lambda: world.unavailable("a") == ROUTED, 200)


async def test_another_providers_node_is_not_closed_to_pods_for_lack_of_our_route():
    world, _, _ = cluster()
    world.kube.apply(node("far", "172.16.0.5", podCIDRs=["10.244.9.0/24"], providerID="aws:///0a"))
    async with world:
        await world.wait(30)
        assert (world.unavailable("far"), world.unavailable("a")) == (None, ROUTED)


async def test_the_pair_goes_on_the_routers_network_and_not_where_port_security_is_off():
    world = RouteWorld()
    network, _ = world.project.add_network("apart", "10.0.0.0/24", routed=False)
    stranger = world.project.create("port", network_id=network, fixed_ips=[{"ip_address": A[1]}])
    a, b = world.boot("a", A[1]), world.join("b", B[1], podCIDRs=[B[0]])
    world.kube.apply(node("a", A[1], podCIDRs=[A[0]]))
    world.project.update("port", world.port(b)["id"], port_security_enabled=False, security_groups=[])
    async with world:
        await world.wait(5)
        assert (world.pairs(a), world.pairs(b), stranger["allowed_address_pairs"]) == ([A[0]], [], [])
        assert world.routes() == [A, B] and world.unavailable("b") == ROUTED


async def test_each_family_goes_to_the_nodes_first_address_of_that_family():
    world = RouteWorld(cluster_cidr="10.244.0.0/16,FD00:10:244::/56")
    project = world.project
    subnet = project.create("subnet", network_id=project.network_id, cidr="fd00::/64", ip_version=6)
    project.call(
        "PUT", "network", f"/routers/{project.router_id}/add_router_interface", {"subnet_id": subnet["id"]}
    )
    server = world.boot("a", A[1])
    both = [{"ip_address": A[1]}, {"ip_address": "fd00::11"}]
    project.update("port", world.port(server)["id"], fixed_ips=both)
    world.register("a", podCIDRs=[A[0], "fd00:10:244:1::/64"])
    world.options = type(world.options)(
        controllers=("cloud-node", "route"), leader_elect=False, cluster_cidr=world.options.cluster_cidr
    )
    async with world:
        await world.wait(5)
        assert world.routes() == [A, ("fd00:10:244:1::/64", "fd00::11")]
        assert world.unavailable("a") == ROUTED and world.events("a") == ["Synced: Node synced successfully"]


async def test_routes_and_conditions_stay_through_an_outage_and_while_nodes_say_nothing():
    world, _, _ = cluster()
    async with world:
        await world.wait(5)
        world.cloud.forget()
        world.cloud.inject(faults.bad_gateway(), "GET", "network", times=None)
        await world.wait(200)
        world.cloud.heal()
        world.kube.patch("Node", "a", {"status": {"addresses": None}})
        await world.wait(200)
        assert world.unavailable("a") == world.unavailable("b") == ROUTED
        world.kube.delete("Node", "a")
        world.kube.delete("Node", "b")
        await world.wait(200)
        assert world.routes() == [A, B] and not world.cloud.writes()


async def test_routes_can_be_switched_off():
    world, _, _ = cluster(controllers=("cloud-node", "route"), configure_cloud_routes=False)
    async with world:
        await world.wait(30)
        assert not world.routes() and not world.unavailable("a")


@pytest.mark.parametrize("text", ["", "10.244.0.0", "pods/16", "10.1.0.0/16,10.2.0.0/16", "0.0.0.0/0"])
async def test_a_cluster_cidr_that_cannot_say_which_routes_are_ours_stops_only_the_routes(text, caplog):
    world, _, _ = cluster(controllers=("service", "route"), cluster_cidr=text)
    async with world:
        world.kube.apply(service("web"))
        await world.wait(30)
        assert world.address("web") and not world.routes() and not world.unavailable("a")
        assert caplog.text.count("--cluster-cidr") == 1


async def test_plan_shows_routes_and_pairs_in_their_order_and_writes_nothing():
    class Operated(RouteWorld, Site):
        pass

    async with Operated(running=False) as world:
        world.set_routes([(A[0], "10.0.0.98")])
        world.join("a", A[1], podCIDRs=[A[0]])
        plan = await world.plan()
        assert plan.exit_code == 2 and not world.cloud.writes()
        assert [(step.action, step.key) for step in plan.owners[0].steps] == [
            ("detach", f"route to {A[0]} via 10.0.0.98"),
            ("attach", f"route to {A[0]} via {A[1]}"),
            ("attach", f"address pair for the route to {A[0]} via {A[1]}"),
        ]
        world.start()
        await world.wait(5)
        assert (await world.plan()).exit_code == 0


async def test_a_route_outlasts_a_pair_that_was_hidden_for_a_moment():
    world, a, _ = cluster()
    async with world:
        await world.wait(5)

        def sees_again(call):
            if "fixed_ips" in call.url:
                world.project.blind(False)

        world.cloud.after.append(sees_again)
        world.project.blind()
        world.kube.delete("Node", "a")
        await world.wait(30)
        assert (world.routes(), world.pairs(a)) == ([B], [])


async def test_while_the_cloud_cannot_be_read_a_new_node_hears_why_and_a_routed_one_is_left_alone():
    world, _, _ = cluster()
    async with world:
        await world.wait(5)
        world.project.blind()
        world.join("c", "10.0.0.13", podCIDRs=["10.244.3.0/24"])
        await world.wait(130)
        (event,) = world.events("c")
        assert event.startswith("FailedToCreateRoute") and "reader" in event
        assert (world.events("a"), world.unavailable("a")) == ([], ROUTED)

        world.project.blind(False)
        await world.wait(70)
        assert world.unavailable("c") == ROUTED


async def test_routes_outlast_nodes_that_vanish_together_for_a_moment():
    world = RouteWorld()
    for number in range(5):
        world.join(f"n{number}", podCIDRs=[f"10.244.{number}.0/24"])
    async with world:
        await world.settle()
        writes, vanishing = len(world.cloud.writes()), world.kube.list("Node")[1:]
        for returning in (vanishing, ()):
            for each in vanishing:
                world.kube.delete("Node", each["metadata"]["name"])
            await world.wait(20)
            assert len(world.cloud.writes()) == writes
            for each in returning:
                world.kube.apply({**each, "metadata": {"name": each["metadata"]["name"]}})
            await world.wait(60)
            assert len(world.routes()) == 1 + len(returning)


async def test_empty_lists_of_ports_call_no_node_unrouted():
    world = RouteWorld()
    world.join("a", podCIDRs=["10.244.1.0/24"])
    async with world:
        await world.settle()
        rule = world.cloud.inject(faults.reply(200, {"ports": []}), "GET", "network", "/ports", times=None)
        await world.wait(200)
        assert rule.hits and world.unavailable("a") == ("False", "RouteCreated")


async def test_a_node_of_another_region_is_left_to_that_regions_controller():
    world, _, _ = cluster(controllers=("cloud-node", "cloud-node-lifecycle", "route"))
    theirs = ("10.244.9.0/24", "10.0.0.99")
    world.set_routes([theirs])
    world.register(
        "far", address="10.9.0.1", ready=False, providerID="openstack://Far/x", podCIDRs=[theirs[0]]
    )
    world.register("farther", address="10.9.0.2", providerID="openstack://Far/y", podCIDRs=["10.244.8.0/24"])
    before = world.node("far"), world.node("farther")
    async with world:
        await world.wait(400)
        assert (world.node("far"), world.node("farther")) == before and world.events("far") == world.events(
            "farther"
        ) == []
        assert world.routes() == sorted([A, B, theirs])
