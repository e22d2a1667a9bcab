"""A Gateway from its creation to its deletion, on the models."""

from tests.fakes.cloud import faults
from tests.harness.gateway.manifests import (
    ANY_NAMESPACE,
    TYPES,
    gateway,
    gateway_class,
    grant,
    listener,
    namespace,
    parameters,
    redirecting,
    route,
    rule,
    setting_header,
)
from tests.harness.gateway.world import GatewayWorld
from tests.harness.ingress.manifests import CHALLENGES, pair

SHOP = "default/shop"


async def test_a_gateway_is_public_and_costs_one_cycle_and_leaves_nothing():
    async with GatewayWorld() as world:
        shop = route("shop", rule("/", "a"), rule("/b", "b", **setting_header()), hosts=["shop.example"])
        assert await world.apply(gateway(), shop) == 1
        assert world.address() == world.one("floatingip")["floating_ip_address"]
        assert [world.says(each) for each in ("Accepted", "Programmed")] == [
            "True Accepted",
            "True Programmed",
        ]
        met = [world.visit(*each) for each in (("/", "shop.example"), ("/b", "shop.example"), ("/",))]
        assert met == ["a", "proxy", "proxy"]
        assert world.conditions(SHOP, "HTTPRoute")["Accepted"]["message"] == (
            "Octavia serves it, partly through the proxy. Rule 2 has a filter of type RequestHeaderModifier."
        )
        assert world.warnings("web") == []

        await world.delete("Gateway", "default/web")
        assert world.leftovers() == world.proxy_objects() == world.kube.list("Gateway") == []
        assert world.status_of(SHOP, "HTTPRoute") == {"parents": []}


async def test_a_converged_gateway_costs_no_write_anywhere_even_after_a_restart():
    async with GatewayWorld() as world:
        world.kube.apply(pair().secret())
        both = gateway(listener(), listener("HTTPS", 443, secret="tls"))
        await world.apply(both, route("shop", rule("/", "a*3", "b"), rule("/h", "b", headers={"V": "1"})))
        world.cloud.forget()
        world.kube.calls.clear()
        await world.wait(130)
        await world.restart()
        await world.wait(130)
        assert world.cloud.writes() == world.kube.writes() == []


async def test_a_hundred_routes_that_arrive_after_their_gateway_cost_one_cycle():
    names = [f"s{number}" for number in range(100)]
    async with GatewayWorld(services=" ".join(names)) as world:
        await world.wait(5)
        world.kube.apply(gateway())
        for name in names:  # as fast as kubectl sends them
            await world.wait(0.05)
            world.kube.apply(route(name, rule("/", name), hosts=[f"{name}.example"]))
        await world.settle()
        assert world.cloud.cycle_count() == 1
        assert [world.visit("/", f"{name}.example") for name in names] == names


async def test_the_cycles_of_one_route():
    async with GatewayWorld(services="a b c") as world:
        await world.apply(
            gateway(), route("shop", rule("/", "a", "b"), rule("/a", "a"), hosts=["shop.example"])
        )

        def blog(*arguments, **fields):
            return route("blog", rule(*arguments, **fields), hosts=["blog.example"])

        costs = {
            "added, to a backend in use": await world.apply(blog("/", "a")),
            "off a shared pool, to a new backend": await world.apply(blog("/", "c")),
            "to another backend": await world.apply(blog("/", "b")),
            "given a path": await world.apply(blog("/x", "b")),
            "given another": await world.apply(blog("/y", "b")),
            "given weights": await world.apply(blog("/y", "b*9", "c")),
            "given others": await world.apply(blog("/y", "b", "c")),
            "removed": await world.delete("HTTPRoute", "default/blog"),
            "added, with a new backend": await world.apply(blog("/", "c")),
            "given a filter": await world.apply(blog("/", "c", **setting_header())),
            "given another filter": await world.apply(blog("/", "c", **setting_header("X-Other"))),
        }
        assert list(costs.values()) == [3, 3, 2, 5, 1, 2, 2, 2, 5, 2, 0], costs


async def test_a_pool_on_its_way_out_keeps_each_backends_share():
    async with GatewayWorld(services="a b") as world:
        await world.apply(gateway(), route("shop", rule("/shop", "a", "b*99")))
        world.cloud.inject(faults.error(403), "DELETE", times=None)
        world.kube.delete("HTTPRoute", "default/shop")
        newcomer = world.add_node()
        await world.wait(150)
        weighted = [row for row in world.rows("member") if row.parent["name"].startswith("default/a")]
        assert sorted(row["weight"] for row in weighted if row["name"] == newcomer) == [3, 256]


async def test_no_request_goes_astray_while_a_route_is_edited_and_a_grant_revoked():
    async with GatewayWorld(services="a b other/c") as world:
        routes = (
            route("shop", rule("/", "a")),
            route("blog", rule("/blog", "b")),
            route("far", rule("/far", "other/c")),
        )
        await world.apply(gateway(), *routes, grant("other"))
        seen = {
            path: world.record(lambda path=path: world.visit(path)) for path in ("/", "/blog", "/far", "/new")
        }
        await world.apply(route("blog", rule("/new", "b"), rule("/blog", "b", **setting_header())))
        await world.delete("ReferenceGrant", "other/grant")
        assert seen == {"/": ["a"], "/blog": ["b", "proxy"], "/far": ["c", "proxy"], "/new": ["a", "b"]}
        assert world.says("ResolvedRefs", "default/far", "HTTPRoute") == "False RefNotPermitted"
        assert (
            world.kube.get("Service", "other/c")["spec"]["clusterIP"] + ":" not in world.proxy_configuration()
        )


async def test_a_refused_rule_keeps_its_requests_while_the_gateway_is_not_accepted():
    async with GatewayWorld(services="a b") as world:
        guarded = rule("/admin", "b", filters=[{"type": "ExtensionRef", "extensionRef": {"name": "login"}}])
        await world.apply(gateway(), route("shop", rule("/", "a")), route("admin", guarded))
        seen = world.record(lambda: world.visit("/admin"))
        await world.apply(gateway(annotations={"moorage/source-range": "192.0.2.0/24"}))
        assert world.says("Accepted") == "False InvalidParameters"
        assert {*seen, world.visit("/admin")} == {"proxy"}


async def test_a_challenge_outranks_the_redirect_before_there_is_a_certificate():
    async with GatewayWorld() as world:
        both = gateway(listener(), listener("HTTPS", 443, secret="tls"))
        to_tls = route("tls", rule("/", **redirecting(scheme="https")), hosts=["shop.example"], port=80)
        await world.apply(both, to_tls, route("shop", rule("/", "a"), hosts=["shop.example"], port=443))
        assert (world.visit("/", "shop.example"), world.visit(port=443)) == ("https://shop.example/", None)
        assert world.says("Programmed") == "True Programmed"
        assert world.says("moorage/Ready") == "False NoCertificate"

        await world.apply(route("solver", rule(f"={CHALLENGES}t", "b"), hosts=["shop.example"], port=80))
        assert world.visit(f"{CHALLENGES}t", "shop.example") == "b"
        world.kube.delete("HTTPRoute", "default/solver")
        await world.apply(pair().secret())
        assert [world.visit("/", "shop.example", port) for port in (80, 443)] == [
            "https://shop.example/",
            "a",
        ]
        assert world.says("moorage/Ready") == "True Ready"


async def test_a_certificate_follows_its_secret_outlives_it_and_goes_with_its_grant():
    async with GatewayWorld() as world:
        first, second = pair(version=1), pair(version=2)
        secure = gateway(listener(), listener("HTTPS", 443, secret="other/tls"))
        permit = grant("other", kind="Gateway", to="Secret")
        await world.apply(secure, permit, first.secret(namespace="other"), route("shop", rule("/", "a")))
        await world.apply(second.secret(namespace="other"))
        await world.delete("Secret", "other/tls")
        assert (world.certificates(), world.visit(port=443)) == ([second.chain], "a")
        assert "does not exist" in world.conditions()["moorage/Ready"]["message"]

        await world.delete("ReferenceGrant", "other/grant")
        assert (world.visit(port=443), world.visit(), world.rows("secret")) == (None, "a", [])


async def test_a_gateway_with_no_usable_listener_gets_nothing():
    async with GatewayWorld() as world:
        await world.apply(gateway(listener("HTTPS", 443, secret="tls")), gateway(listener("SCTP"), key="odd"))
        assert world.leftovers() == world.proxy_objects() == []
        assert (world.says("Programmed"), world.says("Accepted", "default/odd")) == (
            "False Invalid",
            "False ListenersNotValid",
        )
        assert "NoCertificate" in world.warnings("web")[0]


async def test_a_route_follows_the_labels_of_its_namespace():
    async with GatewayWorld(services="team/a") as world:
        chosen = {"namespaces": {"from": "Selector", "selector": {"matchLabels": {"public": "yes"}}}}
        await world.apply(
            namespace("team"), gateway(listener(allowedRoutes=chosen)), route("team/shop", rule("/", "a"))
        )
        assert world.says("Accepted", "team/shop", "HTTPRoute") == "False NotAllowedByListeners"
        await world.apply(namespace("team", public="yes"))
        assert (world.visit(), world.status_of()["listeners"][0]["attachedRoutes"]) == ("a", 1)
        await world.apply(namespace("team"))
        assert (world.visit(), world.status_of()["listeners"][0]["attachedRoutes"]) == ("proxy", 0)


async def test_kinds_that_are_installed_later_are_found_and_others_go_on_meanwhile():
    async with GatewayWorld(kinds=(), controllers=("service", "gateway")) as world:
        world.add_service("plain", type="LoadBalancer")
        await world.until(lambda: world.address("plain", "Service"))
        world.install(*TYPES[:2])
        world.kube.apply(gateway(listener(**ANY_NAMESPACE)))
        await world.until(world.address)
        world.install(TYPES[3])
        world.kube.apply(route("shop", rule("/", "a")))
        await world.until(lambda: world.visit() == "a")


async def test_routes_that_may_not_be_listed_do_not_pass_for_none():
    async with GatewayWorld() as world:
        await world.apply(gateway(), route("shop", rule("/", "a")))
        world.rules = world.rules | {"httproutes": set()}
        await world.restart()
        assert await world.apply() == 0


async def test_only_the_class_of_another_controller_takes_a_load_balancer_away():
    async with GatewayWorld() as world:
        await world.apply(gateway(), route("shop", rule("/", "a")))
        assert await world.apply(gateway(class_name="opnstack")) == 0
        assert (world.visit(), world.says("Accepted")) == ("a", "False InvalidParameters")
        world.add_node()
        await world.settle()
        assert {len(each.below("member")) for each in world.rows("pool")} == {3}

        await world.apply(gateway_class("theirs", "example.com/other"), gateway(class_name="theirs"))
        assert world.leftovers() == world.proxy_objects() == []
        assert not any(world.status_of().values()) and not world.status_of(SHOP, "HTTPRoute")["parents"]
        assert "status" not in world.kube.get("GatewayClass", "theirs")


async def test_what_others_have_written_into_a_status_stays():
    async with GatewayWorld() as world:
        await world.apply(gateway(), route("shop", rule("/", "a")))
        theirs = {"type": "example.com/Seen", "status": "True", "message": "", "unknown": 1}
        entry = {"parentRef": {"name": "web"}, "controllerName": "example.com/other", "conditions": [theirs]}
        status, parents = world.status_of(), world.status_of(SHOP, "HTTPRoute")["parents"]
        for holder in (status, status["listeners"][0], parents[0]):
            holder["conditions"].append(theirs)
        world.kube.patch("Gateway", "default/web", {"status": status})
        world.kube.patch("HTTPRoute", SHOP, {"status": {"parents": [entry, *parents]}})

        await world.apply(gateway(listener(hostname="shop.example")), route("shop", rule("/", "b")))
        status, (first, ours) = world.status_of(), world.status_of(SHOP, "HTTPRoute")["parents"]
        for holder in (status, status["listeners"][0], ours):
            assert {each.get("observedGeneration", 2) for each in holder["conditions"]} == {2}
            assert theirs in holder["conditions"]
        await world.apply(route("shop", rule("/", "b"), parent="default/gone"))
        assert world.status_of(SHOP, "HTTPRoute")["parents"] == [first] == [entry]


async def test_a_class_lists_the_features_that_its_parameters_leave():
    async with GatewayWorld() as world:
        await world.settle()
        assert {"name": "HTTPRouteCORS"} in world.status_of("openstack", "GatewayClass")["supportedFeatures"]
        await world.apply(parameters({"proxy": "False "}))
        assert {"name": "HTTPRouteCORS"} not in world.status_of("openstack", "GatewayClass")[
            "supportedFeatures"
        ]
        await world.apply(parameters({"internl": "true"}))
        accepted = world.conditions("openstack", "GatewayClass")["Accepted"]
        assert (accepted["reason"], accepted["message"]) == (
            "InvalidParameters",
            "There is no parameter 'internl'. Is internal meant?",
        )


async def test_a_dry_run_shows_the_steps_and_each_routes_problem_and_writes_nothing():
    async with GatewayWorld() as world:
        await world.apply(gateway())
        await world.crash()
        world.kube.apply(route("shop", rule("/", "a"), rule("/x", "nobody")))
        world.kube.calls.clear()
        [report] = await world.preview()
        assert {step.kind.name for step in report.remaining} == {"pool", "member", "l7policy", "l7rule"}
        assert "BackendNotFound" in report.stack.inputs[0].problems[0].message
        assert world.kube.writes() == []
