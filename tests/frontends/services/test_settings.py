"""What each annotation and each key of cloud.conf does."""

import pytest

from moorage.frontends.services import annotations
from tests.fakes.kube import service
from tests.harness.services import (
    INTERNAL,
    LB,
    MONITORS,
    delete,
    edit,
    noted,
    ready,
    reports,
    serve,
    upload,
    warned,
    written,
)
from tests.harness.world import World


@pytest.mark.parametrize(
    ("kind", "field", "key", "by_conf", "annotation", "by_annotation", "expected"),
    [
        (
            "pool",
            "lb_algorithm",
            "lb-method",
            "SOURCE_IP",
            "lb-method",
            "LEAST_CONNECTIONS",
            ("SOURCE_IP", "LEAST_CONNECTIONS"),
        ),
        ("healthmonitor", "delay", "monitor-delay", "1m30.9s", "health-monitor-delay", "7", (90, 7)),
        ("healthmonitor", "timeout", "monitor-timeout", "2s", "health-monitor-timeout", "4", (2, 4)),
        (
            "healthmonitor",
            "max_retries",
            "monitor-max-retries",
            "2",
            "health-monitor-max-retries",
            "5",
            (2, 5),
        ),
        (
            "healthmonitor",
            "max_retries_down",
            "monitor-max-retries-down",
            "6",
            "health-monitor-max-retries-down",
            "8",
            (6, 8),
        ),
        ("listener", "connection_limit", "", "", "connection-limit", "100", (-1, 100)),
        ("listener", "timeout_client_data", "", "", "timeout-client-data", "1", (50000, 1)),
        ("listener", "timeout_member_connect", "", "", "timeout-member-connect", "2", (5000, 2)),
        ("listener", "timeout_member_data", "", "", "timeout-member-data", "3", (50000, 3)),
        ("listener", "timeout_tcp_inspect", "", "", "timeout-tcp-inspect", "4", (0, 4)),
        ("pool", "protocol", "", "", "proxy-protocol", "v1", ("TCP", "PROXY")),
        ("pool", "protocol", "", "", "proxy-protocol", "v2", ("TCP", "PROXYV2")),
    ],
)
async def test_an_annotation_wins_over_cloud_conf_and_a_live_service_follows_it(
    kind, field, key, by_conf, annotation, by_annotation, expected
):
    async with World(conf=MONITORS + (f"{key}={by_conf}" if key else "")) as world:
        await serve(world)
        for value, wanted in ((None, expected[0]), (by_annotation, expected[1]), (None, expected[0])):
            world.annotate("web", {annotations.full(annotation): value})
            await world.settle()
            assert world.one(kind)[field] == wanted
        assert world.warnings("web") == []


async def test_flavor_and_zone_are_used_at_creation_and_a_later_change_is_reported():
    async with World() as world:
        flavor = world.cloud.add_lb_flavor("large")
        world.cloud.add_lb_zone("north")
        world.conf = f"flavor-id={flavor}\navailability-zone=north"
        await world.restart()
        await serve(world)
        await serve(world, "plain", annotations=noted(flavor_id="", availability_zone=""))
        found = [(row["flavor_id"], row["availability_zone"]) for row in world.rows("loadbalancer")]
        assert found == [(flavor, "north"), (None, None)]
        world.annotate("web", noted(availability_zone="south"))
        await ready(world)
        assert warned(world, "availability_zone north, not south")


@pytest.mark.parametrize(
    ("conf", "given", "ingress"),
    [
        ("", {}, {"ip": "{}", "ipMode": "VIP"}),
        ("", noted(hostname="web.example"), {"hostname": "web.example"}),
        ("", noted(proxy_protocol="true"), {"ip": "{}", "ipMode": "Proxy"}),
        ("enable-ingress-hostname=true", noted(proxy_protocol="true"), {"hostname": "{}.nip.io"}),
        (
            "enable-ingress-hostname\ningress-hostname-suffix=x.example",
            noted(proxy_protocol="v2"),
            {"hostname": "{}.x.example"},
        ),
    ],
)
async def test_what_is_published(conf, given, ingress):
    async with World(conf=conf) as world:
        await serve(world, annotations=given)
        address, web = world.one("floatingip")["floating_ip_address"], world.service("web")
        assert web["status"]["loadBalancer"]["ingress"] == [
            {k: v.format(address) for k, v in ingress.items()}
        ]
        written_back = noted(load_balancer_address=address, load_balancer_id=world.one("loadbalancer")["id"])
        assert written_back.items() <= web["metadata"]["annotations"].items()


async def test_resources_have_occms_names():
    async with World(conf=MONITORS, cluster_name="prod") as world:
        await serve(world)
        name = "kube_service_prod_default_web"
        kinds = ("loadbalancer", "listener", "pool", "healthmonitor")
        assert [world.one(kind)["name"] for kind in kinds] == [
            name,
            *(f"{k}_0_{name}" for k in ("listener", "pool", "monitor")),
        ]
        assert name in world.one("loadbalancer")["tags"] and name in world.one("listener")["tags"]
        description = world.one("floatingip")["description"]
        assert description.startswith(
            "Floating IP for Kubernetes external service default/web from cluster prod ["
        )


async def test_the_longest_names_fit_and_stay_apart():
    async with World(conf=MONITORS + "manage-security-groups=true", cluster_name="é" * 200) as world:
        assert await serve(world, "a" * 63) != await serve(world, "a" * 62 + "b")
        await delete(world, "a" * 63)
        assert len(world.rows("loadbalancer")) == len(world.rows("floatingip")) == 1


async def test_affinity_and_the_traffic_policy_follow_edits():
    async with World(conf=MONITORS) as world:
        await serve(world)
        probed = set()

        def note_probe(call):
            for monitor in world.rows("healthmonitor"):
                probed.add((monitor["type"], bool(world.rows("member")[0]["monitor_port"])))

        world.cloud.after.append(note_probe)
        edit(world, sessionAffinity="ClientIP", externalTrafficPolicy="Local", healthCheckNodePort=31555)
        await world.settle()
        assert world.one("pool")["session_persistence"]["type"] == "SOURCE_IP"
        assert (world.one("healthmonitor")["url_path"], world.rows("member")[0]["monitor_port"]) == (
            "/healthz",
            31555,
        )
        edit(world, sessionAffinity="None", externalTrafficPolicy="Cluster", healthCheckNodePort=None)
        await world.settle()
        assert not world.one("pool")["session_persistence"] and world.one("healthmonitor")["type"] == "TCP"
        assert probed == {
            ("TCP", False),
            ("HTTP", True),
        }  # an HTTP probe never goes to the application's port


@pytest.mark.parametrize("profile", ["amphora", "octavia14"])
async def test_source_ranges_hold_from_the_first_moment(profile):
    async with World(profile) as world:
        open_to = set()
        world.cloud.after.append(
            lambda _: open_to.update(
                tuple(r["allowed_cidrs"] or ()) for r in world.rows("listener") if r["admin_state_up"]
            )
        )
        await serve(
            world, annotations={annotations.SOURCE_RANGES: "192.0.2.7/24, 2001:db8::/32 198.51.100.1\n"}
        )
        assert open_to == {("192.0.2.0/24", "198.51.100.1/32")}
        edit(world, loadBalancerSourceRanges=[" 10.0.0.0/8"])
        await world.settle()
        assert world.one("listener")["allowed_cidrs"] == ["10.0.0.0/8"]


async def test_a_service_without_node_ports_gets_no_load_balancer():
    async with World() as world:
        world.kube.apply(service("web", allocateLoadBalancerNodePorts=False))
        assert "port 80 has none" in await reports(world, "NoNodePort")
        assert world.cloud.writes() == []


async def test_internal_lb_cannot_be_overridden():
    async with World(conf="internal-lb=true") as world:
        assert await serve(world, annotations={INTERNAL: "false"}) == world.one("loadbalancer")["vip_address"]
        assert warned(world, "LoadBalancerForcedInternal")


async def test_a_certificate_is_checked_before_any_write_and_can_be_changed():
    async with World() as world:
        first, second = (upload(world) for _ in range(2))
        await serve(world)
        world.cloud.forget()
        world.annotate("web", noted(default_tls_container_ref=first.rpartition("/")[0] + "/" + "0" * 32))
        assert "default-tls-container-ref" in await reports(world, "NotFound")
        assert written(world) == []
        for ref in (first, second):
            world.annotate("web", noted(default_tls_container_ref=ref))
            await ready(world)
            listener = world.one("listener")
            assert (listener["protocol"], listener["default_tls_container_ref"]) == ("TERMINATED_HTTPS", ref)
            assert world.one("pool")["protocol"] == "HTTP"


async def test_an_external_certificate_store_is_not_asked():
    async with World(conf="container-store=external\ndefault-tls-container-ref=vault:web") as world:
        world.kube.apply(service("web"))
        await world.until(lambda: world.cloud.calls("POST", LB))
        assert world.cloud.calls(None, "key-manager") == []


async def test_with_load_balancers_switched_off_a_service_is_left_alone():
    async with World(conf="enabled=false", controllers=("service", "cloud-node")) as world:
        world.kube.apply(service("web"))
        await world.wait(70)
        assert not world.cloud.writes() and not world.service("web")["metadata"].get("finalizers")
