"""The metrics that name owners, from the real controller on the models."""

import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests.fakes.cloud import faults
from tests.fakes.kube import OCCM_RULES, service
from tests.harness.ingress.manifests import ingress_class, short_lived
from tests.harness.ingress.world import IngressWorld
from tests.harness.pods import Workloads
from tests.harness.world import World


def measured(kind=World, **options):
    world = kind(**{"rules": None, **options})
    world.metrics = PrometheusMetrics()
    return world


def values(world, name, *labels):
    """Scrapes, and returns a metric's values by these labels."""
    families = text_string_to_metric_families(world.metrics.render_owners().decode())
    samples = (each for family in families for each in family.samples if each.name == f"moorage_{name}")
    return {" ".join(each.labels[label] for label in labels): each.value for each in samples}


async def scraped_for(world, seconds):
    for _ in range(seconds // 30):
        world.metrics.render_owners()
        await world.wait(30)


def fail_members(world, pool, count):
    members = list(world.cloud.row("pool", pool["id"])["members"])
    for each in members[:count]:
        world.cloud.row("member", each["id"])["operating_status"] = "ERROR"
    world.cloud.row("pool", pool["id"])["operating_status"] = "DEGRADED" if count < len(members) else "ERROR"


async def test_members_and_endpoints_are_followed_and_go_with_their_owner():
    async with measured(conf="create-monitor=true") as world:
        workloads = Workloads(world.kube)
        pod = workloads.start("web")
        world.kube.apply(service("web", [80], selector={"app": "web"}))
        await scraped_for(world, 120)
        assert values(world, "pool_members", "kind", "owner", "backend") == {
            "Service default/web default/web:80": 3
        }
        assert values(world, "pool_ready_endpoints") == {"": 1}
        for failing in (0, 1, 3):
            fail_members(world, world.one("pool"), failing)
            await scraped_for(world, 180)
            assert values(world, "pool_healthy_members") == {"": 3 - failing}
        workloads.remove(pod)
        await world.wait(1)
        assert values(world, "pool_ready_endpoints") == {"": 0}
        assert b"default/web" not in world.metrics.render()

        world.kube.delete("Service", "default/web")
        await scraped_for(world, 120)
        assert b"default/web" not in world.metrics.render_owners()


async def test_what_is_not_known_has_no_series():
    async with measured(rules=OCCM_RULES) as world:
        world.kube.apply(service("web", [80]))
        await scraped_for(world, 120)
        assert values(world, "pool_members") == {"": 3}
        assert values(world, "pool_healthy_members") == values(world, "pool_ready_endpoints") == {}


async def test_a_change_is_timed_from_its_first_write_to_its_effect():
    async with measured() as world:
        world.project.set_quota(floatingip=0)
        began = world.clock.now()
        world.kube.apply(service("web", [80]))
        await world.wait(600)
        assert values(world, "owner_state", "owner", "state", "reason") == {
            "default/web blocked QuotaExceeded": 1
        }
        assert values(world, "owner_change_start_timestamp_seconds")[""] == pytest.approx(began, abs=2)
        world.project.set_quota(floatingip=2)
        await world.until(lambda: world.address("web"))
        took = world.clock.now() - began
        await scraped_for(world, 720)
        assert values(world, "owner_last_change_duration_seconds")[""] == pytest.approx(took, abs=2)
        assert values(world, "owner_change_start_timestamp_seconds") == {}
        assert b'moorage_change_duration_seconds_count{kind="Service"} 1.0' in world.metrics.render()
        quota = (
            values(world, name, "api", "quota")["Neutron floatingip"]
            for name in ("quota_used", "quota_limit")
        )
        assert tuple(quota) == (1, 2)


async def test_a_certificates_dates_follow_its_renewal():
    async with measured(IngressWorld, services="cart") as world:
        world.kube.apply(ingress_class("openstack"))
        for days in (3, 80):
            now = world.clock.now()
            world.kube.apply(short_lived(now, days).secret())
            await world.serve("web", [("shop.example", "/", "Prefix", "cart")], tls=["tls"])
            expiry = values(world, "certificate_expiry_timestamp_seconds", "owner", "secret")
            assert expiry == {"default/web default/tls": pytest.approx(now + days * 86400, abs=1)}


async def test_an_outage_leaves_the_last_figures_and_the_controller_running():
    async with measured() as world:
        world.project.set_quota(floatingip=2)
        world.kube.apply(service("web", [80]))
        await scraped_for(world, 120)
        world.cloud.inject(faults.error(503), times=None)
        await scraped_for(world, 1500)
        assert values(world, "owner_state", "reason") == {"CloudUnavailable": 1}
        assert (
            values(world, "pool_members") == {"": 3}
            and values(world, "quota_limit", "quota")["floatingip"] == 2
        )


async def test_scraping_costs_the_same_few_calls_for_many_degraded_pools_and_none_without_a_scraper():
    async def idle_calls(services, metrics, scraped):
        world = World(conf="create-monitor=true", rules=None)
        world.metrics = PrometheusMetrics() if metrics else world.metrics
        world.project.set_quota(floatingip=-1, port=-1)
        async with world:
            for number in range(services):
                world.kube.apply(service(f"s{number}", [80]))
            await world.settle()
            for pool in world.rows("pool"):
                fail_members(world, pool, 1)
            await asyncio.sleep(120)
            world.cloud.forget()
            await (scraped_for(world, 600) if scraped else world.wait(600))
            if scraped:
                assert set(values(world, "pool_healthy_members", "owner").values()) == {2}
            return len(world.cloud.calls())

    unmeasured = await idle_calls(15, metrics=False, scraped=False)
    assert await idle_calls(15, metrics=True, scraped=False) == unmeasured
    few = await idle_calls(15, metrics=True, scraped=True) - unmeasured
    many = await idle_calls(45, metrics=True, scraped=True) - await idle_calls(
        45, metrics=False, scraped=False
    )
    assert 0 < many <= few <= 110
