"""The commands with Ingresses, Gateways and routes."""

from tests.fakes.kube import node
from tests.harness.gateway import manifests
from tests.harness.gateway.world import GatewayWorld
from tests.harness.ingress.manifests import RULES, ingress, ingress_class, node_port_service, pair
from tests.harness.operations import Site, data, text


def shop(site):
    site.kube.apply(ingress_class("openstack"))
    site.kube.apply(node_port_service("cart"))
    site.kube.apply(pair().secret())


async def test_an_ingress_is_planned_without_its_key_shown_with_its_routes_adopted_and_collected():
    async with Site(controllers=("ingress",), rules=RULES, nodes=1, running=False) as old:
        shop(old)
        old.kube.apply(ingress("web", [("shop.example", "/cart", "Prefix", "cart")], tls=["tls"]))
        plan = await old.plan()
        (owner,) = data(plan)["owners"]
        assert [step["body"]["payload"] for step in owner["steps"] if step["kind"] == "secret"] == [
            "(hidden)"
        ]
        assert (plan.exit_code, plan.cycles) == (2, 1)

        old.start()
        await old.settle(quiet=120)
        assert (await old.plan()).exit_code == 0
        routes = [line for line in text(await old.status()).splitlines() if "L7 policy" in line]
        assert any("shop.example/cart -> Service cart:80" in line for line in routes)
        await old.crash()

        kept = {kind: ids for kind, ids in old.project.inventory().items() if kind != "secret"}
        async with old.neighbour() as new:
            shop(new)
            new.restore(old, "web", kind="Ingress")
            new.cloud.forget()
            await new.wait(200)
            assert new.cloud.writes() == [] and any("NeedsAdoption" in each for each in new.warnings("web"))
            assert "! CannotMove: The secret" in text(await new.adopt(old, yes=True))
            await new.settle(quiet=120)
            assert new.address("web", "Ingress") == old.address("web", "Ingress")
            assert (await new.gc(scope=old.scope, cluster_is_gone=True, yes=True)).exit_code == 0
            assert kept.items() <= new.project.inventory().items()
            (tls,) = new.project.rows("listener", protocol_port=443)
            assert tls["default_tls_container_ref"].endswith(new.one("secret")["id"])

            await new.orphan("web", kind="Ingress")
            (orphan,) = (await new.gc(yes=True)).orphans
            assert (orphan.owner, orphan.result, new.leftovers()) == ("Ingress default/web", "deleted", [])


class GatewaySite(Site, GatewayWorld):
    pass


async def test_a_gateway_is_planned_shown_with_its_routes_adopted_and_collected():
    route = manifests.route("shop", manifests.rule("/cart", "a"), hosts=["shop.example"])
    async with GatewaySite(running=False) as old:
        old.kube.apply(manifests.gateway())
        old.kube.apply(route)
        plan = await old.plan()
        assert (plan.exit_code, plan.cycles, old.proxy_objects()) == (2, 1, [])

        old.start()
        await old.settle(quiet=120)
        assert (await old.plan()).exit_code == 0
        assert any(
            "L7 policy" in line and "shop.example/cart" in line
            for line in text(await old.status()).splitlines()
        )
        await old.crash()

        balancer = old.one("loadbalancer")["id"]
        async with old.neighbour() as new:
            new.kube.apply(route)
            new.restore(old, "web", kind="Gateway")
            new.cloud.forget()
            await new.wait(200)
            assert new.cloud.writes() == [] and any("NeedsAdoption" in each for each in new.warnings("web"))
            assert [each.result for each in (await new.adopt(old, yes=True)).owners] == ["moved"]
            await new.settle(quiet=120)
            assert (new.address(), new.one("loadbalancer")["id"]) == (old.address(), balancer)
            assert (new.visit("/cart", "shop.example"), new.visit()) == ("a", "proxy")
            assert (await new.gc(yes=True)).orphans == ()

            await new.orphan("web", kind="Gateway")
            (orphan,) = (await new.gc(yes=True)).orphans
            assert (orphan.owner, orphan.result, new.leftovers()) == ("Gateway default/web", "deleted", [])


async def test_routes_are_planned_and_shown():
    async with Site(controllers=("route",), cluster_cidr="10.244.0.0/16", nodes=0, running=False) as site:
        site.conf = f"[Route]\nrouter-id={site.project.router_id}\n"
        server = site.project.add_server("n1", "10.0.0.77")
        site.kube.apply(
            node("n1", "10.0.0.77", providerID=f"openstack:///{server['id']}", podCIDRs=["10.244.1.0/24"])
        )
        assert "(routes 10.244.1.0/24 via 10.0.0.77)" in text(await site.plan())
        site.start()
        await site.settle()
        assert (await site.plan()).exit_code == 0
        assert "route 10.244.1.0/24 via 10.0.0.77" in text(await site.status())
