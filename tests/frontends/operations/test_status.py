"""`moorage status` as somebody on call uses it."""

import asyncio

import pytest

from moorage.frontends.operations import status
from moorage.support.errors import UserError
from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.gateway import manifests
from tests.harness.gateway.world import GatewayWorld
from tests.harness.ingress import upstream
from tests.harness.ingress.manifests import ingress, ingress_class, short_lived
from tests.harness.ingress.world import IngressWorld
from tests.harness.operations import Site, data, text
from tests.harness.pods import Workloads

CART = ("shop.example", "/cart", "Prefix", "cart")
PUBLIC = {"octavia.ingress.kubernetes.io/internal": "false"}


class IngressSite(Site, IngressWorld):
    def __init__(self, **options):
        super().__init__(services="cart pay", **options)
        self.kube.apply(ingress_class("openstack"))


class GatewaySite(Site, GatewayWorld):
    pass


def labels(report):
    return [each.owner for each in report.owners]


def findings(report):
    return [f"{each.reason}: {each.message}" for owner in report.owners for each in owner.findings]


async def serve_app(site, workloads, name, **fields):
    workloads.start(name)
    await site.serve(name, selector={"app": name}, **fields)


@pytest.mark.parametrize("name", ["Service default/web", "service/web", "default/web", "service web", "WEB"])
async def test_one_owner_is_shown_however_it_is_named(name):
    async with Site() as site:
        await site.serve("web")
        await site.serve("webs")
        assert labels(await site.status(name)) == ["Service default/web"]


async def test_an_owner_that_is_not_there_is_an_error_with_a_guess():
    async with Site() as site:
        await site.serve("web")
        with pytest.raises(
            UserError, match=r"no owner called 'service/wbe'; did you mean Service default/web\?"
        ):
            await site.status("service/wbe")


async def test_an_ingress_that_has_joined_another_is_found_by_its_own_name():
    async with IngressSite() as site:
        await site.apply(ingress("web", [CART]))
        await site.apply(ingress("later", [("shop.example", "/pay", "Exact", "pay")]))
        shown = text(await site.status("ingress/later"))
        assert (
            shown.startswith("Ingress default/web") and "shop.example/pay (exact) -> Service pay:80" in shown
        )


async def test_problems_are_the_owners_that_wait_or_whose_requests_fail():
    async with Site(conf="create-monitor=true") as site:
        workloads = Workloads(site.kube)
        for name in ("fine", "shut"):
            await serve_app(site, workloads, name)
        await site.serve("dead", selector={"app": "dead"})
        await site.serve("wrong", annotations={"loadbalancer.openstack.org/subnet-id": "nowhere"})
        (pool,) = [each for each in site.rows("pool") if "shut" in each["name"]]
        site.cloud.row("pool", pool["id"])["operating_status"] = "ERROR"

        site.cloud.forget()
        report = await site.status(problems=True)
        assert labels(report) == ["Service default/dead", "Service default/shut", "Service default/wrong"]
        assert findings(report) == [
            "NoReadyPods: The backend default/dead:80 has no ready Pod.",
            "NoHealthyMembers: No member of the pool for default/shut:80 passes its health check.",
        ]
        assert text(report).endswith(
            "4 owners: 3 ready, 0 waiting, 1 blocked; 2 with requests that fail, or soon will.\n"
        )
        assert "Check the Service's selector" in text(report) and report.exit_code == 0


async def test_a_user_who_may_not_list_endpoints_sees_an_empty_pool():
    async with IngressSite() as site:
        await site.apply(ingress("web", [("shop.example", "/", "Prefix", "gone")]))
        site.operator_rules = site.rules | {"endpointslices": set()}
        assert findings(await site.status()) == ["EmptyPool: The pool for default/gone:80 has no members."]


@pytest.mark.parametrize(
    ("days", "left", "told"), [(90, 29, 0), (90, 13, 1), (6, 2, 0), (6, 1, 1), (3650, 15, 0)]
)
async def test_a_certificate_is_named_once_its_renewal_is_overdue(days, left, told):
    async with IngressSite() as site:
        site.kube.apply(short_lived(site.clock.now(), left, days).secret())
        await site.apply(ingress("web", [CART], tls=["tls"]))
        expiring = [each for each in findings(await site.status()) if each.startswith("CertificateExpiring")]
        assert len(expiring) == told and all("the Secret default/tls expires at" in each for each in expiring)


async def test_a_gateways_backends_and_certificates_are_watched_too():
    async with GatewaySite() as site:
        site.kube.apply(short_lived(site.clock.now(), 1).secret())
        site.kube.apply(manifests.gateway(manifests.listener("HTTPS", 443, secret="tls")))
        site.kube.apply(manifests.route("shop", manifests.rule("/cart", "a"), hosts=["*.shop.example"]))
        await site.settle(quiet=120)
        report = await site.status("gateway")
        assert "NoReadyPods: The backend default/a:80 has no ready Pod." in findings(report)
        (proxy,) = [each["metadata"]["name"] for each in site.proxy_objects() if each["kind"] == "Service"]
        assert f"NoReadyPods: The backend default/{proxy}:443 has no ready Pod." in findings(report)
        assert findings(report)[-1].startswith("CertificateExpiring") and "*.shop.example/cart -> " in text(
            report
        )


async def test_an_ingress_is_blocked_for_the_reason_in_its_events():
    async with IngressSite() as site:
        site.project.set_quota(floatingip=0)
        site.kube.apply(ingress("web", [CART], annotations=PUBLIC))
        await site.wait(300)
        (owner,) = (await site.status()).owners
        assert (owner.state, owner.problem.reason) == ("blocked", "QuotaExceeded")
        site.project.set_quota(floatingip=5)
        await site.until(lambda: site.address("web"))
        await site.settle()
        await site.crash()
        site.kube.apply(ingress("web", [CART, ("shop.example", "/pay", "Exact", "pay")], annotations=PUBLIC))
        (owner,) = (await site.status()).owners
        assert (owner.state, owner.problem.reason, owner.controller) == ("waiting", "StepsRemain", None)


async def test_trouble_that_has_passed_is_shown_on_an_owner_that_is_ready():
    async with Site() as site:
        site.cloud.inject(faults.lost_reply(), "POST", "load-balancer", "/loadbalancers$")
        await site.serve("web")
        await site.wait(150)
        site.cloud.force("pool", site.one("pool")["id"], "ERROR")
        await site.wait(150)
        (owner,) = (report := await site.status()).owners
        assert [each.reason for each in owner.recoveries] == ["DriftRepaired", "NoClearAnswer", "Repairing"]
        assert "ago (NoClearAnswer): The request to create load balancer" in text(report)
        assert "Had to update pool for Service default/web:80: it is in ERROR" in text(report)
        assert owner.state == "ready"


async def test_a_blocked_owner_keeps_its_address():
    async with Site() as site:
        await site.serve("web")
        site.auth = site.cloud.project("other").auth()
        (owner,) = (await site.status()).owners
        assert (owner.problem.reason, owner.address) == ("WrongProject", site.address("web"))


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (lambda site: site.cloud.inject(faults.refused(), times=None), "connection refused"),
        (lambda site: site.cloud.inject(faults.hang(), "GET", "load-balancer", times=None), "Octavia at"),
        (lambda site: site.auth.update(password="wrong"), "cannot log in"),
    ],
    ids=["no cloud", "Octavia hangs", "wrong password"],
)
async def test_without_the_cloud_it_shows_what_kubernetes_knows(trouble, said):
    async with Site() as site:
        await site.serve("a")
        await site.serve("b")
        await site.crash()
        trouble(site)
        report = await site.status()
        lines = text(report).splitlines()
        assert lines[0] == f"Service default/a {site.address('a')} Unchecked"
        assert lines[1].startswith("  The controller says, ready for")
        assert text(report).count(said) == 1 and lines[-2].endswith(report.outage.remedy)
        assert (lines[-1], report.exit_code) == ("2 owners: 0 ready, 0 waiting, 0 blocked, 2 unchecked.", 1)


async def test_without_kubernetes_there_is_one_message():
    async with Site(running=False) as site:
        site.kube.unreachable.add("operator")
        with pytest.raises(UserError, match="Kubernetes: cannot list"):
            await site.status()


async def test_watching_shows_each_change_once_and_outlasts_an_outage():
    async with Site() as site:
        shown, access = [], site.access(resync_period=5)
        watching = asyncio.create_task(status.watch(access, status.Selection("web"), shown.append))
        await site.wait(60)
        assert [each.owners for each in shown] == [()]
        await site.serve("web")
        assert {each.state for report in shown for each in report.owners} >= {"ready"}
        count = len(shown)
        await site.wait(300)
        assert len(shown) == count and shown[-1].owners[0].address == site.address("web")

        site.cloud.inject(faults.error(503), "GET", "load-balancer", times=60)
        await site.until(lambda: shown[-1].outage)
        await site.until(lambda: not shown[-1].outage)
        watching.cancel()
        await asyncio.wait([watching])


async def test_plans_and_events_name_pools_and_routes_by_backend_and_path():
    async with IngressSite() as site:
        await site.apply(ingress("web", [CART]))
        await site.crash()
        site.kube.apply(
            ingress(
                "web", [("shop.example", "/p\u00e4y", "Exact", "pay"), ("*.example", "/", "Prefix", "pay")]
            )
        )
        steps = [line.partition(":  ")[0] for line in text(await site.plan()).splitlines()]
        for expected in (
            "+ create pool for Service pay:80",
            "+ create L7 policy for shop.example/p%C3%A4y (exact)",
            "+ create L7 rule for *.example/",
            "- delete pool for Service cart:80",
        ):
            assert any(line.strip().startswith(expected) for line in steps), steps
        site.start()
        await site.settle()
        assert "Began to create pool for Service pay:80" in [each["message"] for each in site.kube.events()]


async def test_a_pool_that_is_to_go_is_named_by_its_port_or_backend():
    async with Site() as site:
        await site.serve("web")
        await site.crash()
        site.kube.apply(service("web", [81]))
        assert "delete pool for tcp-80" in text(await site.plan())
    async with GatewaySite(services="a") as site:
        await site.apply(manifests.gateway(), manifests.route("shop", manifests.rule("/", "a")))
        await site.crash()
        site.kube.delete("HTTPRoute", "default/shop")
        assert "delete pool for Service default/a:80" in text(await site.plan())


async def test_a_pool_that_was_taken_over_is_shown_by_its_backend_too():
    async with IngressSite(running=False) as site:
        upstream.build(
            site,
            ingress("web", [CART], annotations={"kubernetes.io/ingress.class": "openstack"}, class_name=None),
        )
        report = await site.status()
        assert "pool for Service cart:80" in text(report)
        assert site.one("pool")["name"] in str(data(report)) and site.one("pool")["name"] not in text(report)
