"""What differs between Octavia's providers and versions."""

import pytest

from tests.fakes.cloud import Profile
from tests.fakes.kube import service
from tests.harness.services import (
    MONITORS,
    OVN,
    condition,
    noted,
    reports,
    serve,
    written,
)
from tests.harness.world import World


@pytest.mark.parametrize(("profile", "conf"), [("oldest", ""), ("ovn", OVN)])
async def test_what_a_provider_cannot_do_is_said(profile, conf):
    async with World(profile, conf=conf) as world:
        await serve(world, annotations=noted(flavor_id="f", availability_zone="z"))
        assert sorted(each.partition(":")[0] for each in world.warnings("web")) == [
            "LoadBalancerAvailabilityZonesIgnored",
            "LoadBalancerFlavorIgnored",
        ]


@pytest.mark.parametrize(("profile", "probe"), [("old", "UDP-CONNECT"), ("amphora", "HTTP")])
async def test_a_udp_pool_gets_an_http_monitor_only_where_that_works(profile, probe):
    async with World(profile, conf=MONITORS) as world:
        await serve(world, ports=[(53, "UDP")], externalTrafficPolicy="Local")
        assert world.one("healthmonitor")["type"] == probe
        assert bool(world.rows("member")[0]["monitor_port"]) == (probe == "HTTP")


@pytest.mark.parametrize(
    ("given", "protocol"), [(noted(proxy_protocol="true"), "PROXY"), (noted(x_forwarded_for="true"), "HTTP")]
)
async def test_udp_and_sctp_pools_keep_their_protocol(given, protocol):
    async with World(conf=MONITORS) as world:
        await serve(world, ports=[53, (53, "UDP"), (99, "SCTP")], annotations=given)
        assert [row["protocol"] for row in world.rows("pool")] == [protocol, "UDP", "SCTP"]
        assert [row["type"] for row in world.rows("healthmonitor")] == ["TCP", "UDP-CONNECT", "SCTP"]


async def test_poor_health_rebuilds_nothing_and_monitors_can_be_switched_off():
    async with World(conf=MONITORS) as world:
        await serve(world)
        world.cloud.forget()
        for kind in ("loadbalancer", "listener", "pool", "member"):
            world.rows(kind)[0]["operating_status"] = "ERROR"
        await world.wait(130)
        assert written(world) == []
        world.annotate("web", noted(enable_health_monitor="false"))
        await world.settle()
        assert world.rows("healthmonitor") == [] and len(written(world)) == 1


async def test_an_octavia_without_tags_is_refused_with_the_version_that_is_needed():
    async with World(Profile(release=3, api=4)) as world:
        world.kube.apply(service("web"))
        assert "2.5" in await reports(world, "Unsupported")
        assert written(world) == []


async def test_a_listener_that_ovn_leaves_pending_is_written_instead_of_waited_for():
    async with World("ovn", conf=OVN + MONITORS) as world:
        await serve(world)
        world.annotate("web", noted(health_monitor_delay="17"))
        await world.wait(30)
        assert world.one("healthmonitor")["delay"] == 17
        assert world.one("listener")["provisioning_status"] == "ACTIVE"
        assert condition(world)["status"] == "True" and world.warnings("web") == []


@pytest.mark.parametrize(
    "change",
    [{"spec": {"sessionAffinity": "ClientIP"}}, {"metadata": {"annotations": noted(lb_method="SOURCE_IP")}}],
)
async def test_a_change_of_a_pool_costs_one_write_on_ovn_and_leaves_all_active(change):
    async with World("ovn", conf=OVN) as world:
        await serve(world)
        world.cloud.forget()
        world.kube.patch("Service", "default/web", change)
        await world.wait(30)
        assert len(written(world)) == 1 and world.warnings("web") == []
        assert {world.one(kind)["provisioning_status"] for kind in ("listener", "pool")} == {"ACTIVE"}
