"""What an edit of the routes costs, and what requests meet meanwhile."""

import random

import pytest

from tests.fakes.cloud import faults
from tests.harness.ingress import specification
from tests.harness.ingress.manifests import PUBLIC, ingress, node_port_service, pair
from tests.harness.ingress.world import IngressWorld

HOST = "shop.example"
TEN = [(HOST, f"/p{number}", "Prefix", f"s{number}") for number in range(10)]
SERVICES = " ".join(route[3] for route in TEN) + " new"


def changed(routes, index, **fields):
    route = dict(zip(("host", "path", "type", "backend"), routes[index], strict=True)) | fields
    return [*routes[:index], tuple(route.values()), *routes[index + 1 :]]


def written_policies(world):
    return {call.path.split("/")[3] for call in world.cloud.writes("load-balancer", "/l7policies/")}


async def test_ten_paths_ten_backends_and_tls_take_one_cycle_and_then_no_write():
    async with IngressWorld(services=SERVICES, conf="manage-security-groups=true") as world:
        world.kube.apply(pair().secret())
        assert await world.serve("web", TEN, tls=["tls"], annotations=PUBLIC) == 1
        assert world.address() == world.one("floatingip")["floating_ip_address"]
        assert [world.visit(f"/p{n}/x", HOST, 443) for n in range(10)] == [f"s{n}" for n in range(10)]
        assert [event["reason"] for event in world.kube.events("default/web")] == ["Updating", "Updated"]

        world.cloud.forget()
        written = len(world.kube.writes())
        await world.wait(130)
        await world.restart()
        await world.wait(130)
        assert (world.cloud.writes(), world.kube.writes()[written:]) == ([], [])
        await world.remove()
        assert world.leftovers() == []


@pytest.mark.parametrize(
    ("edit", "cycles"),
    [
        ({"path": "/elsewhere"}, 1),
        ({"type": "Exact"}, 1),
        ({"host": "other.example"}, 1),
        ({"path": "/p0/deeper"}, 2),  # it has to move in front of /p0
        ({"path": "/"}, 2),  # it has to move behind all
        ({"backend": "new"}, 2),
        ({"backend": "s0"}, 2),
    ],
)
async def test_one_changed_path_touches_no_other_and_takes_few_cycles(edit, cycles):
    async with IngressWorld(services=SERVICES) as world:
        world.kube.apply(pair().secret())
        await world.serve("web", TEN, tls=["tls"])
        others = world.record(lambda: [world.visit(f"/p{n}", HOST, 443) for n in range(10) if n != 4])
        [policy] = [row.parent for row in world.rows("l7rule") if "/p4" in row["value"]]
        routes = changed(TEN, 4, **edit)
        # A new host also gets its redirect on port 80, which is a route of its own.
        assert await world.serve("web", routes, tls=["tls"]) == cycles + 3 * ("host" in edit)
        assert world.visit(routes[4][1], routes[4][0], 443) == routes[4][3]
        assert len(others) == 1
        assert written_policies(world) & {row["id"] for row in world.listener(443).below("l7policy")} <= {
            policy["id"]
        }
        assert len(world.rows("pool")) == len({route[3] for route in routes})


@pytest.mark.parametrize("seed", range(5))
async def test_a_request_only_ever_goes_from_its_old_backend_straight_to_its_new_one(seed):
    dice, backends = random.Random(seed), ["s0", "s1", "s2", "s3", "s4", "s5"]
    routes, default = [specification.draw_route(dice, backends) for _ in range(6)], None
    async with IngressWorld(services=" ".join(backends), nodes=1) as world:
        await world.serve("web", routes)
        states = world.record(lambda: world.survey(specification.REQUESTS))
        for _ in range(8):
            for _ in range(dice.choice((1, 1, 3))):
                index, drawn = dice.randrange(len(routes)), specification.draw_route(dice, backends)
                field = dice.randrange(4)
                routes = dice.choice(
                    [
                        changed(routes, index, **{("host", "path", "type", "backend")[field]: drawn[field]}),
                        changed(routes, index, path=drawn[1]),
                        [*routes, drawn],
                        routes[:index] + routes[index + 1 :] or routes,
                    ]
                )
            default = dice.choice([default, default, None, *backends[:2]])
            del states[:-1]
            await world.serve("web", routes, default=default)
            assert states[-1] == [
                specification.backend_for(routes, default, *each) for each in specification.REQUESTS
            ]
            for request, met in zip(specification.REQUESTS, zip(*states, strict=True), strict=True):
                assert list(met) == sorted(met, key=lambda each: each != met[0]), request
                assert set(met) <= {met[0], met[-1]}, request


async def test_a_dry_run_shows_every_step_of_an_edit():
    async with IngressWorld(services=SERVICES) as world:
        await world.serve("web", TEN[:3])
        await world.crash()
        world.kube.apply(
            ingress("web", [TEN[0], (HOST, "/p0/x", "Prefix", "s1"), (HOST, "/n", "Exact", "new")])
        )
        [report] = await world.preview()
        planned = sorted((step.action, step.kind.name) for step in report.remaining)
        world.cloud.forget()
        world.start()
        await world.settle()
        actions = {"POST": "create", "PUT": "update", "DELETE": "delete"}
        sent = [
            ("batch" if call.kind == "member" else actions[call.method], call.kind)
            for call in world.cloud.writes()
        ]
        assert planned == sorted(sent)


async def test_a_listener_that_is_built_piece_by_piece_stays_shut_until_it_has_all_its_routes():
    async with IngressWorld(services=SERVICES, conf="provider-requires-serial-api-calls=true") as world:
        met = world.record(lambda: [world.visit("/p0", HOST), world.visit("/p1", HOST), world.visit("/")])
        await world.serve("web", TEN[:2], default="new")
        assert met == [[None] * 3, ["s0", "s1", "new"]]


async def test_a_missing_service_costs_only_its_own_routes_which_fall_to_no_other_backend():
    async with IngressWorld(services="shop") as world:
        await world.serve("web", [("/", "shop"), ("/api", "api:http")], default="shop")
        assert (world.visit("/"), world.visit("/api/x")) == ("shop", 503)
        assert world.warnings("web") == [
            "BackendUnavailable: The Service api does not exist. Its routes answer 503."
        ]

        assert await world.apply(node_port_service("api", [{"name": "http", "port": 8080}])) == 1
        assert world.visit("/api/x") == "api:8080"
        assert (
            await world.apply(node_port_service("api", [{"name": "http", "port": 81, "nodePort": 31999}]))
            == 1
        )
        assert world.visit("/api/x") == "api:81"
        world.kube.patch("Service", "default/api", {"spec": {"type": "ClusterIP"}})
        await world.settle()
        assert (world.visit("/"), world.visit("/api/x")) == ("shop", 503)
        assert "has no node port" in world.warnings("web")[-1]


async def test_a_rule_without_paths_and_a_backend_that_is_no_service_are_borne():
    async with IngressWorld(services="shop") as world:
        manifest = ingress("web", [("/", "shop"), ("/static", "shop")])
        manifest["spec"]["rules"][0]["http"]["paths"][1]["backend"] = {
            "resource": {"kind": "Bucket", "name": "b"}
        }
        manifest["spec"]["rules"].append({"host": HOST})
        await world.apply(manifest)
        assert (world.visit("/"), world.visit("/static")) == ("shop", 503)
        assert "no Service" in world.warnings("web")[0]


@pytest.mark.parametrize("meddle", ["position", "invert", "value", "disable", "no rule", "no policy"])
async def test_drift_in_a_policy_is_put_right_without_touching_the_others(meddle):
    routes = [*TEN[:3], (HOST, "/", "Prefix", "new")]
    async with IngressWorld(services=SERVICES) as world:
        await world.serve("web", routes)
        [rule] = [row for row in world.rows("l7rule") if row["value"] == "^/"]
        policy, others = rule.parent, {row["id"] for row in world.rows("l7policy") if row is not rule.parent}
        {
            "position": lambda: world.project.update("l7policy", policy["id"], position=1),
            "invert": lambda: world.project.update("l7rule", rule["id"], invert=True),
            "value": lambda: world.project.update("l7rule", rule["id"], value="^/x"),
            "disable": lambda: world.project.update("l7policy", policy["id"], admin_state_up=False),
            "no rule": lambda: world.project.delete("l7rule", rule["id"]),
            "no policy": lambda: world.project.delete("l7policy", policy["id"]),
        }[meddle]()
        world.cloud.forget()
        await world.wait(200)
        assert [world.visit(path, HOST) for path in ("/p0", "/p2", "/")] == ["s0", "s2", "new"]
        assert (len(world.rows("l7policy")), len(world.rows("l7rule"))) == (4, 8)
        assert written_policies(world).isdisjoint(others)
        assert world.cloud.cycle_count() == {"no rule": 5, "no policy": 4}.get(meddle, 1)


@pytest.mark.parametrize(
    "operation", ["create_l7policy", "create_l7rule", "update_l7policy", "update_l7rule", "delete_l7policy"]
)
@pytest.mark.parametrize("times", [1, 4])
async def test_rules_and_policies_in_error_heal(operation, times):
    async with IngressWorld(services=SERVICES) as world:
        await world.serve("web", TEN[:4])
        world.cloud.fail(operation, times=times)
        met = world.record(
            lambda: (world.visit("/p0", HOST), world.visit("/n", "elsewhere"), world.visit("/x", HOST))
        )
        await world.serve("web", [TEN[0], (HOST, "/n", "Prefix", "s1"), *TEN[1:3]])
        await world.wait(120)
        await world.serve("web", changed([TEN[0], (HOST, "/n", "Prefix", "s1"), *TEN[1:3]], 3, path="/m"))
        await world.wait(120)
        assert met == [("s0", 503, 503)]
        assert [world.visit(path, HOST) for path in ("/n", "/m", "/p2", "/p3")] == ["s1", "s2", 503, 503]
        assert [row["provisioning_status"] for row in world.rows("l7policy") + world.rows("l7rule")] == [
            "ACTIVE"
        ] * 12


@pytest.mark.parametrize("rewriting_helps", [True, False])
async def test_a_pool_in_error_is_healed_and_named(rewriting_helps):
    async with IngressWorld(services=SERVICES) as world:
        await world.serve("web", TEN[:1])
        met = world.record(lambda: world.visit("/p0", HOST))
        pool = world.one("pool")
        world.cloud.force("pool", pool["id"], "ERROR")
        if not rewriting_helps:
            world.cloud.fail("update_pool", times=None)
        world.add_node()
        await world.wait(120)
        assert (world.one("pool")["provisioning_status"], len(world.rows("member"))) == ("ACTIVE", 3)
        assert (world.one("pool") is pool) == rewriting_helps
        assert met == ["s0"]
        assert any(pool["id"] in warning for warning in world.warnings("web"))


async def test_a_rule_that_arrives_late_and_so_twice_is_there_once_in_the_end():
    async with IngressWorld(services=SERVICES) as world:
        await world.serve("web", TEN[:1])
        world.cloud.inject(faults.late(20, reset=True), "POST", "load-balancer", "/rules$")
        await world.serve("web", TEN[:2])
        await world.wait(130)
        assert [call.status for call in world.cloud.calls("POST", path="/rules$")] == [201] * 3
        assert (len(world.rows("l7rule")), world.visit("/p1", HOST)) == (4, "s1")


async def test_while_an_ingress_is_taken_apart_no_request_falls_to_another_backend():
    async with IngressWorld(services=SERVICES, conf="cascade-delete=false") as world:
        await world.serve("web", TEN[:2], default="new")
        met = world.record(lambda: [world.visit(path, HOST) for path in ("/p0", "/p1")])
        await world.remove()
        assert (met, world.leftovers()) == ([["s0", "s1"], [None, None]], [])


async def test_a_node_port_is_open_for_as_long_as_requests_go_to_it():
    def look():
        opened = {world.node_ports.get(row["port_range_min"]) for row in world.rows("security_group_rule")}
        return world.visit("/p0", HOST), sorted(opened - {None})

    async with IngressWorld(services=SERVICES, conf="manage-security-groups=true") as world:
        await world.serve("web", TEN[:1])
        met = world.record(look)
        await world.serve("web", changed(TEN[:1], 0, backend="new"))
        assert met == [("s0", ["s0"]), ("s0", ["new", "s0"]), ("new", ["new", "s0"]), ("new", ["new"])]
