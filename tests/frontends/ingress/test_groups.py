"""Which Ingresses share a load balancer, and what one can do to the others."""

import pytest

from tests.harness.ingress.manifests import (
    GROUP,
    OLD_CLASS,
    PREFIX,
    PUBLIC,
    RULES,
    ingress,
    ingress_class,
    node_port_service,
    pair,
)
from tests.harness.ingress.teams import TeamsWorld, shared_class
from tests.harness.operations import Site

AUTH = {"nginx.ingress.kubernetes.io/auth-url": "https://auth.example"}
RANGES, INTERNAL = PREFIX + "whitelist-source-range", {PREFIX + "internal": "true"}
NGINX_RANGES = "nginx.ingress.kubernetes.io/whitelist-source-range"
OWN = {"class_name": "openstack"}


async def test_twenty_ingresses_of_five_namespaces_cost_one_load_balancer_and_one_cycle():
    async with TeamsWorld(namespaces="a b c d e") as world:
        sites = {f"{namespace}/s{number}": namespace for namespace in "abcde" for number in range(4)}
        await world.wait(1)
        for key in sites:
            world.site(key)
        await world.settle()
        [address] = {tuple(world.addresses(key)) for key in sites}
        assert (len(world.rows("loadbalancer")), world.cloud.cycle_count()) == (1, 1)
        assert [world.get(*address, f"{key[2:]}.{key[0]}") for key in sites] == list(sites.values())

        await world.delete(*sites)
        assert world.leftovers() == []


async def test_adding_spoiling_and_deleting_one_changes_no_answer_and_sends_no_event_to_another():
    async with TeamsWorld() as world:
        for key in ("a/first", "a/quiet", "b/spoilt"):
            world.site(key)
        await world.settle()
        [address], events = world.addresses("a/quiet"), world.kube.events("a/quiet")
        met = world.record(lambda: (world.get(address, "quiet.a"), world.get(address, "spoilt.b")))

        world.site("b/spoilt", "secret.b", annotations=AUTH)
        world.site("b/guarded", annotations=AUTH)
        world.site("b/new")
        await world.settle()
        await world.restart()
        await world.delete("a/first")  # which has had the ledger
        assert [world.get(address, host) for host in ("new.b", "secret.b", "guarded.b", "first.a")] == [
            "b",
            503,
            503,
            503,
        ]
        assert met == [("a", "b")] and world.kube.events("a/quiet") == events
        assert "CannotProtect" in world.told("b/spoilt") and "CannotProtect" in world.told("b/guarded")
        assert [world.addresses(key) for key in ("b/spoilt", "b/guarded", "b/new")] == [
            [address],
            [],
            [address],
        ]
        assert sum("loadbalancer/lb" in str(each["metadata"]) for each in world.kube.list("Ingress")) == 1


async def test_an_ingress_joins_the_one_that_serves_its_host_and_keeps_the_address_and_the_ranges_after_it():
    async with TeamsWorld() as world:
        world.site("a/api", "shop.example", "/api", **OWN)
        world.site("a/web", "shop.example", annotations={**PUBLIC, RANGES: "192.0.2.0/24"}, **OWN)
        world.site("b/web", "shop.example", **OWN)
        await world.settle()
        [address] = world.addresses("a/web")
        assert world.addresses("a/api") == [address] != world.addresses("b/web")

        await world.crash()
        world.kube.patch("Ingress", "a/web", {"metadata": {"finalizers": None}})
        world.kube.delete("Ingress", "a/web")
        world.start()
        await world.settle()
        assert [world.get(address, "shop.example", path) for path in ("/api", "/")] == ["a", 503]
        assert world.port_at(address, 80)["allowed_cidrs"] == ["192.0.2.0/24"]

        world.site("a/web", "other.example", **OWN)  # a namesake of the founder
        await world.settle()
        assert world.addresses("a/api") == [address] != world.addresses("a/web")
        await world.delete("a/api", "a/web", "b/web")
        assert world.leftovers() == []


@pytest.mark.parametrize(
    "annotations", [INTERNAL, {RANGES: "192.0.2.0/24"}, {RANGES: "nonsense"}, {GROUP: "admin"}]
)
async def test_an_ingress_that_asks_for_other_clients_does_not_join_by_its_host(annotations):
    async with TeamsWorld() as world:
        world.site("a/web", "shop.example", "/shop", annotations=PUBLIC, **OWN)
        await world.settle()
        world.site("a/admin", "shop.example", "/admin", annotations=annotations, **OWN)
        await world.settle()
        [address] = world.addresses("a/web")
        assert world.get(address, "shop.example", "/admin") == 503 and world.addresses("a/admin") != [address]


@pytest.mark.parametrize("guard", [AUTH, {NGINX_RANGES: "192.0.2.0/24"}, {NGINX_RANGES: "nonsense"}])
@pytest.mark.parametrize(("place", "port"), [({}, 80), (OWN, 80), (OWN, 443)])
async def test_a_path_that_cannot_be_guarded_is_not_served_by_another_ingress(guard, place, port):
    async with TeamsWorld() as world:
        world.kube.apply(pair("shop.example").secret("tls") | {"metadata": {"name": "tls", "namespace": "a"}})
        tls = [("tls", ["shop.example"])] if port == 443 else []
        world.site("a/web", "shop.example", annotations=PUBLIC, tls=tls, **place)
        await world.settle()
        [address] = world.addresses("a/web")

        def answers():
            return [world.get(address, "shop.example", path, port) for path in ("/", "/admin", "/root", "/b")]

        world.site("b/thief", "shop.example", "/b", annotations=guard, **place)
        for path, expected in (("/admin", ["a", 503, "a", "a"]), ("/root", ["a", "a", 503, "a"])):
            world.site("a/admin", "shop.example", path, annotations=guard, tls=tls, **place)
            await world.settle()
            assert answers() == expected and world.told("a/admin") and not world.addresses("a/admin")
        await world.delete("a/admin")
        assert answers() == ["a"] * 4


async def test_ranges_that_were_ignored_do_not_open_a_group_when_its_founder_goes():
    async with TeamsWorld() as world:
        for name, ranges in (("web", "192.0.2.0/24"), ("hook", "0.0.0.0/0"), ("private", None)):
            world.site(
                f"a/{name}", "shop.example", f"/{name}", annotations={RANGES: ranges} if ranges else {}, **OWN
            )
            await world.settle()
        [address] = world.addresses("a/private")
        await world.delete("a/web")
        await world.settle()
        assert world.port_at(address, 80)["allowed_cidrs"] == ["192.0.2.0/24"]


async def test_a_slip_in_the_leads_internal_is_its_own_problem_and_goes_with_it():
    async with TeamsWorld() as world:
        team = {"annotations": {GROUP: "team"}, **OWN}
        world.site("a/lead", annotations={GROUP: "team", **PUBLIC}, **OWN)
        world.site("a/old", **team)
        await world.settle()
        [address] = world.addresses("a/lead")
        world.site("a/lead", annotations={GROUP: "team", PREFIX + "internal": "flase"}, **OWN)
        await world.settle()
        world.site("a/new", **team)
        await world.delete("a/old")
        await world.settle()
        assert [world.get(address, f"{name}.a") for name in ("lead", "old", "new")] == ["a", 503, "a"]
        assert "flase" in world.told("a/lead") and not world.told("a/new")
        await world.delete("a/lead")
        await world.settle()
        assert world.addresses("a/new") == [address] and not world.told("a/new")


async def test_a_founder_with_a_slip_in_internal_can_be_joined_and_deleted():
    async with TeamsWorld() as world:
        world.site("a/web", "shop.example", "/shop", annotations=PUBLIC, **OWN)
        await world.settle()
        [address] = world.addresses("a/web")
        world.site("a/web", "shop.example", "/secret", annotations={PREFIX + "internal": "ture"}, **OWN)
        world.site("a/api", "shop.example", "/api", **OWN)
        await world.settle()
        assert [world.get(address, "shop.example", path) for path in ("/shop", "/secret", "/api")] == [
            "a",
            503,
            "a",
        ]
        await world.delete("a/web")
        assert world.get(address, "shop.example", "/shop") == 503 and "ture" in world.told("a/api")


async def test_neither_a_misspelling_nor_another_group_gets_round_a_class():
    async with TeamsWorld() as world:
        world.kube.apply(shared_class(**{"moorage/shared-with": "a", RANGES: "192.0.2.0/24"}))
        world.site("b/web")
        world.site("a/open", annotations={GROUP: "open", "moorage/plain-htp": "closed", **PUBLIC}, **OWN)
        await world.settle()
        world.site("a/office", annotations={GROUP: "open"})
        await world.settle()
        assert "SharingRefused" in world.told("b/web") and "moorage/plain-http" in world.told("a/open")
        assert "CannotProtect" in world.told("a/office")
        assert world.get(*world.addresses("a/open"), "office.a") == 503


async def test_only_an_ingress_with_pod_members_is_warned_about_them():
    async with TeamsWorld() as world:
        world.kube.patch("Service", "a/a", {"metadata": {"annotations": {"moorage/members": "pods"}}})
        world.site("a/web")
        world.site("b/web")
        await world.settle()
        assert "PodsNotRouted" in world.told("a/web") and not world.told("b/web")


async def test_an_ingress_that_is_served_keeps_its_address_whatever_comes_to_share_its_host_or_its_class():
    async with TeamsWorld() as world:
        world.kube.apply(ingress_class("later"))
        world.site("a/one", class_name="later")
        world.site("a/two", class_name="later")
        await world.settle()
        before = [world.addresses(key) for key in ("a/one", "a/two")]
        world.kube.apply(ingress_class("later", annotations={GROUP: "all"}))
        world.site("a/two", "one.a", "/two", class_name="later")
        await world.restart()
        await world.settle()
        assert [world.addresses(key) for key in ("a/one", "a/two")] == before and before[0] != before[1]


async def test_an_ingress_that_comes_from_another_controller_joins_and_one_of_the_replaced_controller_does_not():
    async with TeamsWorld() as world:
        world.site("a/web", "shop.example", **OWN)
        await world.settle()
        status = {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}
        world.site("a/nginx", "shop.example", "/n", **OWN)
        world.site("a/old", "shop.example", "/o", annotations=OLD_CLASS)
        for key in ("a/nginx", "a/old"):
            world.kube.patch("Ingress", key, status)
        await world.settle()
        assert world.addresses("a/web") == world.addresses("a/nginx") != world.addresses("a/old")


async def test_a_member_whose_metadata_is_wiped_stays_in_its_group():
    async with TeamsWorld() as world:
        world.site("a/web", "shop.example", annotations=PUBLIC, **OWN)
        world.site("a/api", "shop.example", "/api", **OWN)
        await world.settle()
        await world.delete("a/web")
        [address] = world.addresses("a/api")
        world.cloud.forget()
        world.kube.patch("Ingress", "a/api", {"metadata": {"finalizers": None, "annotations": None}})
        await world.wait(90)
        assert world.cloud.writes() == [] and world.addresses("a/api") == [address]


async def test_naming_another_group_moves_an_ingress_and_a_name_that_cannot_be_used_does_not():
    async with TeamsWorld() as world:
        world.site("a/one", annotations={GROUP: "Shop "}, **OWN)
        world.site("a/two", **OWN)
        world.site("b/one", annotations={GROUP: "shop"}, **OWN)
        await world.settle()
        own = world.addresses("a/two")
        world.site("a/two", annotations={GROUP: "sh/op"}, **OWN)
        await world.settle()
        assert world.addresses("a/two") == own and "InvalidSettings" in world.told("a/two")

        world.site("a/two", annotations={GROUP: "shop"}, **OWN)
        await world.settle()
        assert world.addresses("a/two") == world.addresses("a/one") != world.addresses("b/one")
        assert world.get(*world.addresses("a/one"), "two.a") == "a" and len(world.rows("loadbalancer")) == 2


async def test_a_change_of_class_takes_an_ingress_off_the_public_load_balancer():
    async with TeamsWorld() as world:
        world.site("a/stays")
        world.site("a/goes")
        await world.settle()
        [address] = world.addresses("a/stays")
        world.site("a/goes", **OWN)
        await world.settle()
        assert world.get(address, "goes.a") == 503 and world.get(*world.addresses("a/goes"), "goes.a") == "a"


async def test_only_the_class_decides_who_shares_and_how_public_they_are():
    async with TeamsWorld() as world:
        world.kube.apply(shared_class(**{"moorage/share-with": "a"}))
        world.site("a/web")
        world.site("a/private", annotations=INTERNAL)
        world.site("a/narrow", annotations={RANGES: "192.0.2.0/24"})
        world.site("a/paused", annotations={"moorage/paused": "true"})
        world.site("b/web")
        world.site("b/forger", annotations={"moorage/member-of": '{"group":"shared:all","shared":true}'})
        world.kube.patch(
            "Ingress",
            "b/forger",
            {"metadata": {"finalizers": ["moorage/ingress"], "annotations": {"moorage/served-as": "shared"}}},
        )
        await world.settle()
        [address] = world.addresses("a/web")
        hosts = ("web.a", "paused.a", "private.a", "narrow.a", "web.b", "forger.b")
        assert [world.get(address, host) for host in hosts] == ["a", "a", 503, 503, 503, 503]
        assert all("CannotProtect" in world.told(key) for key in ("a/private", "a/narrow"))
        assert all("SharingRefused" in world.told(key) for key in ("b/web", "b/forger"))


async def test_a_group_does_not_go_public_with_the_routes_of_an_internal_ingress():
    async with TeamsWorld() as world:
        world.kube.apply(shared_class(**INTERNAL))
        world.site("a/web")
        world.site("b/private", annotations=INTERNAL)
        await world.settle()
        world.kube.apply(shared_class())
        await world.settle()
        assert not any(row["port_id"] for row in world.rows("floatingip")) and "b/private" in world.told(
            "a/web"
        )
        await world.delete("b/private")
        await world.settle()
        assert world.addresses("a/web") == [world.one("floatingip")["floating_ip_address"]]


async def test_unreadable_ranges_of_the_founder_are_its_own_problem():
    async with TeamsWorld() as world:
        world.site("a/web", "shop.example", "/shop", annotations={RANGES: "192.0.2.0/24"}, **OWN)
        world.site("a/api", "shop.example", "/api", **OWN)
        await world.settle()
        [address] = world.addresses("a/web")
        world.site("a/web", "shop.example", "/new", annotations={RANGES: "nonsense"}, **OWN)
        world.site("a/api", "shop.example", "/v2", **OWN)
        await world.settle()
        assert [world.get(address, "shop.example", path) for path in ("/shop", "/new", "/api", "/v2")] == [
            "a",
            503,
            503,
            "a",
        ]
        await world.delete("a/web")
        assert world.port_at(address, 80)["allowed_cidrs"] == ["192.0.2.0/24"]


async def test_without_its_class_a_group_serves_on_and_keeps_its_address_as_the_class_had_asked():
    async with TeamsWorld() as world:
        world.kube.apply(shared_class(**{PREFIX + "keep-floatingip": "true"}))
        world.site("a/web")
        world.site("b/web")
        await world.settle()
        [address] = world.addresses("a/web")
        world.kube.delete("IngressClass", "shared")
        await world.delete("b/web")
        assert world.get(address, "web.a") == "a" and "NotFound" in world.told("a/web")
        await world.delete("a/web")
        assert world.leftovers() == [("floatingip", world.one("floatingip")["id"])]


async def test_a_route_that_has_lost_its_host_is_not_kept_for_an_ingress_that_cannot_be_served():
    async with TeamsWorld() as world:
        world.site("a/web", path="/cart")
        world.site("b/web", path="/b")
        await world.settle()
        [address] = world.addresses("b/web")
        [rule] = [
            row for row in world.rows("l7rule") if row["value"].startswith("^web") and "a(" in row["value"]
        ]
        world.project.delete("l7rule", rule["id"])
        world.site("a/web", path="/cart", annotations=AUTH)
        await world.wait(150)
        assert world.get(address, "web.b", "/cart") == 503


@pytest.mark.parametrize(
    ("held", "asked"),
    [("x.example", "x.example"), ("*.example", "x.example"), ("x.example", "*.example"), ("x.example", "")],
)
async def test_not_even_an_older_ingress_takes_requests_that_another_namespace_is_served(held, asked):
    async with TeamsWorld() as world:
        world.site("a/older")
        await world.wait(5)
        world.site("b/web", held, "/b")
        await world.settle()
        [address] = world.addresses("b/web")
        met = world.record(lambda: [world.get(address, "x.example", path) for path in ("/b", "/b/deep", "/")])
        world.site("a/older", asked, "/b/deep", default="a")
        await world.settle()
        await world.restart()
        await world.settle()
        assert met == [["b", "b", 503]] and "HostTaken" in world.told("a/older") and not world.told("b/web")

        await world.delete("b/web")
        await world.settle()
        assert world.get(address, "x.example", "/b/deep") == ("a" if asked else 503)


async def test_a_default_backend_in_a_group_gets_only_its_own_hosts():
    async with TeamsWorld() as world:
        world.site("a/web", path="/x", default="a")
        world.site("b/web", path="/x")
        await world.settle()
        assert [world.get(*world.addresses("a/web"), host) for host in ("web.a", "web.b", "other")] == [
            "a",
            503,
            503,
        ]


async def test_a_certificate_cannot_take_another_namespaces_host_and_goes_with_its_ingress_while_another_is_broken():
    async with TeamsWorld(namespaces="a b c") as world:
        for name in "abc":
            world.kube.apply(pair(f"web.{name}").secret(namespace=name))
            world.site(f"{name}/web", tls=["tls"])
        await world.settle()
        [address] = world.addresses("a/web")
        world.kube.apply(pair("web.a", 2).secret(namespace="b"))
        await world.delete("c/web")
        assert set(world.chains(world.port_at(address, 443))) == {pair("web.a").chain, pair("web.b").chain}
        assert (
            len(world.rows("secret")) == 2
            and "another namespace's" in world.told("b/web")
            and not world.told("a/web")
        )


async def test_tls_is_a_matter_of_the_host_and_a_missing_secret_is_one_ingresss_problem():
    async with TeamsWorld() as world:
        world.kube.apply(pair("shop.example").secret(namespace="a"))
        world.site("a/web", "shop.example", "/shop", tls=[("tls", ["shop.example"])])
        world.site("a/api", "shop.example", "/api")
        world.site("b/web")
        await world.settle()
        [address] = world.addresses("a/web")
        world.site("b/web", tls=[("absent", ["web.b"])])
        await world.settle()
        assert [world.get(address, "shop.example", "/api", port) for port in (80, 443)] == [
            "https://shop.example/api",
            "a",
        ]
        assert [world.get(address, "web.b", port=port) for port in (80, 443)] == ["b", 503]
        assert "NoCertificate" in world.told("b/web") and not world.told("a/web")


async def test_the_commands_see_a_group_as_one_owner_that_outlives_its_founder():
    async with Site(controllers=("ingress",), rules=RULES, running=False) as site:
        site.kube.apply(node_port_service("shop"))
        for name in ("web", "api", "guarded"):
            site.kube.apply(
                ingress(
                    name,
                    [("shop.example", f"/{name}", "Prefix", "shop")],
                    annotations={"web": PUBLIC, "guarded": AUTH}.get(name),
                )
            )
        [planned] = (await site.plan()).owners
        assert (planned.owner, planned.cycles) == (
            "Ingress default/web",
            1,
        ) and "default/guarded" in planned.problem.message

        site.start()
        await site.settle()
        site.kube.delete("Ingress", "default/web")
        await site.settle()
        assert [each.owner for each in (await site.status()).owners] == ["Ingress default/web"]
        assert ((swept := await site.gc()).existing, swept.orphans) == (1, ())
