"""Taking over resources that are shaped as octavia-ingress-controller makes them."""

import pytest

from tests.harness.ingress import upstream
from tests.harness.ingress.manifests import OLD_CLASS, PREFIX, PUBLIC, ingress, pair
from tests.harness.ingress.world import IngressWorld

HOST = "shop.example"
ROUTES = [
    (HOST, "/api", "Prefix", "api"),
    (HOST, "/api/admin", "Prefix", "admin"),
    (HOST, "/ok", "Exact", "shop"),
]
SERVICES = "shop api admin"
OLD, NEW = pair(HOST, 1), pair(HOST, 2)


def web(name="web", routes=ROUTES, default="shop", **fields):
    return ingress(name, routes, default=default, **{"annotations": OLD_CLASS | PUBLIC, **fields})


def world_of(**options):
    return IngressWorld(services=SERVICES, running=False, **options)


async def test_the_plan_shows_which_routes_would_match_differently_and_writes_nothing():
    async with world_of() as world:
        upstream.build(world, web())
        [report] = await world.preview()
        assert [notice.message for notice in report.notices if notice.reason == "RouteChanges"] == [
            "shop.example/api/admin (Prefix) matches differently: shop.example/api/admin goes to admin:80, not api:80; "
            "shop.example/api/admin/x goes to admin:80, not api:80.",
            "shop.example/api (Prefix) matches differently: shop.example/apix goes to shop:80, not api:80.",
        ]
        assert report.remaining and (world.cloud.writes(), world.kube.writes()) == ([], [])


async def test_a_takeover_keeps_the_address_and_the_traffic_and_makes_everything_ours():
    async with world_of(conf="manage-security-groups=true") as world:
        world.kube.apply(NEW.secret())
        upstream.build(world, web(tls=["tls"]), OLD, group=True)
        neighbour = upstream.upload(world, "kube_ingress_kubernetes_default_web2_tls", OLD)
        address = world.address()
        kept = [
            each
            for each in world.leftovers()
            if each[0] in ("loadbalancer", "floatingip", "pool", "member", "security_group")
        ]
        met = world.record(lambda: [world.visit(path, HOST, 443) for path in ("/", "/api/x", "/api/admin")])
        world.start()
        await world.settle()
        assert (world.address(), met) == (address, [["shop", "api", "api"], ["shop", "api", "admin"]])
        assert [each for each in world.leftovers() if each[0] in dict(kept)] == kept
        assert (world.certificates(), len(world.rows("secret")), len(world.rows("l7policy"))) == (
            [NEW.chain],
            2,
            3,
        )

        assert world.visit("/", HOST) is None and any(
            "Port 80 is closed" in each for each in world.warnings("web")
        )
        await world.apply(web(routes=ROUTES[:2], tls=["tls"]))
        assert world.visit("/", HOST) == f"https://{HOST}/"
        await world.remove()
        assert world.leftovers() == [("secret", neighbour["id"])]


async def test_its_certificate_serves_on_while_the_secret_is_missing_and_goes_with_the_ingress():
    async with world_of() as world:
        upstream.build(world, web(tls=["tls"]), OLD)
        world.start()
        await world.settle()
        assert (world.certificates(), world.visit("/api/admin", HOST, 443)) == ([OLD.chain], "admin")
        await world.remove()
        assert world.leftovers() == []


async def test_a_new_default_backend_does_not_take_the_pool_that_a_route_still_needs():
    async with world_of() as world:
        upstream.build(world, web())
        world.kube.apply(web(default="admin"))
        met = world.record(lambda: (world.visit("/ok", HOST), world.visit("/", HOST)))
        world.start()
        await world.settle()
        assert met == [("shop", "shop"), ("shop", "admin")]


async def test_the_users_own_address_stays_theirs_though_upstream_has_written_its_description_on_it():
    async with world_of() as world:
        upstream.build(world, web())
        world.annotate("web", {PREFIX + "floatingip": world.address()}, "Ingress")
        world.start()
        await world.settle()
        await world.remove()
        assert [kind for kind, _ in world.leftovers()] == ["floatingip"]


async def test_a_load_balancer_of_the_same_name_that_the_ingress_does_not_publish_is_left_alone():
    async with world_of() as world:
        stranger = upstream.build(world, web(), published=False)
        before = [dict(row) for row in stranger.tree()]
        world.start()
        await world.settle()
        assert len(world.balancers()) == 2 and stranger["id"] in world.warnings("web")[0]
        await world.remove()
        assert [dict(row) for row in world.one("loadbalancer").tree()] == before


@pytest.mark.parametrize("built", [True, False])
async def test_nothing_is_written_while_upstream_runs_even_after_a_restart_and_all_once_it_stops(built):
    async with world_of() as world:
        upstream.build(world, web()) if built else world.kube.apply(web())
        running = upstream.Running(world)
        world.start()
        await world.wait(700)
        await world.restart()
        await world.wait(30)
        assert world.cloud.writes() == []
        assert all(
            each.startswith("Failed: OtherController") for each in world.warnings("web")
        ) and world.warnings("web")

        await world.serve("named", [("/", "shop")])  # upstream ignores ingressClassName
        assert world.address("named")
        running.stop()
        await world.until(lambda: world.visit("/api/admin", HOST) == "admin", limit=400)
        await world.settle()
        assert "moorage/probe" not in world.kube.get("Ingress", "default/web")["metadata"]["annotations"]


async def test_upstream_is_left_to_finish_each_sync_before_it_is_asked_again():
    async with world_of() as world:
        upstream.build(world, web())
        running = upstream.Running(world, sync=100)
        await world.wait(101)
        world.start()
        await world.wait(600)
        assert running.results == ["Updated"] * 5


async def test_writing_stops_when_upstream_comes_back():
    async with world_of() as world:
        world.start()
        await world.apply(web())
        await world.restart()
        await world.wait(10)
        running = upstream.Running(world)
        await world.wait(1)
        assert await world.apply(web(routes=ROUTES[:1])) == 0
        running.stop()
        await world.until(lambda: len(world.rows("l7policy")) == 1)
