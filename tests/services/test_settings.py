"""What each annotation and each key of cloud.conf does, and what a wrong one does not."""

import re
from pathlib import Path

import pytest

from moorage.services import annotations
from tests.contract import samples
from tests.fakecloud import Profile
from tests.fakekube import node, service
from tests.services.support import (
    INTERNAL,
    LB,
    OVN,
    delete,
    edit,
    noted,
    ready,
    reports,
    serve,
    warned,
    written,
)
from tests.world import World

MONITORS = "create-monitor=true\n"


def test_the_manual_lists_all_32_annotations_as_the_code_describes_them():
    manual = (Path(__file__).parents[2] / "docs/services.md").read_text()
    listed = dict(re.findall(r"^\| `([^`]+)` \| (.+) \|$", manual.partition("## Annotations")[2], re.M))
    assert len(annotations.REFERENCE) == 32
    assert annotations.REFERENCE.items() <= listed.items()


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


@pytest.mark.parametrize("internal", [True, False])
async def test_a_class_beats_the_subnet_annotation_only_for_an_external_service(internal):
    async with World(running=False) as world:
        subnets = [world.project.add_network(f"n{n}", f"10.{n}.0.0/24")[1] for n in (1, 2, 3)]
        world.conf = f'[LoadBalancerClass "edge"]\nsubnet-id={subnets[0]}\nmember-subnet-id={subnets[2]}'
        world.start()
        given = {**noted(**{"class": "edge"}, subnet_id=subnets[1]), INTERNAL: str(internal).lower()}
        await serve(world, annotations=given)
        assert world.one("loadbalancer")["vip_subnet_id"] == subnets[1 if internal else 0]
        assert {row["subnet_id"] for row in world.rows("member")} == {subnets[2]}


async def test_a_network_can_stand_for_the_subnet_and_members_can_have_their_own():
    async with World(conf="subnet-id=") as world:
        network, subnet = world.project.add_network("edge", "10.1.0.0/24")
        await serve(world, annotations=noted(network_id=network, member_subnet_id=world.project.subnet_id))
        assert world.one("loadbalancer")["vip_subnet_id"] == subnet
        assert {row["subnet_id"] for row in world.rows("member")} == {world.project.subnet_id}


async def test_a_network_annotation_beats_the_subnet_of_cloud_conf_and_a_later_change_is_reported():
    async with World() as world:
        (first, subnet), (second, _) = (world.project.add_network(f"n{n}", f"10.{n}.0.0/24") for n in (1, 2))
        await serve(world, annotations={INTERNAL: "true", **noted(network_id=first)})
        assert world.one("loadbalancer")["vip_subnet_id"] == subnet
        assert {row["subnet_id"] for row in world.rows("member")} == {world.project.subnet_id}
        world.annotate("web", noted(network_id=second))
        await ready(world)
        assert warned(world, f"vip_network_id {first}, not {second}")
        world.annotate("web", noted(subnet_id=subnet))
        await ready(world)
        assert warned(world, f"network-id {second} is ignored")


async def test_members_are_reached_on_the_nodes_subnet_if_the_users_port_is_elsewhere():
    async with World(conf="subnet-id=") as world:
        network, subnet = world.project.add_network("edge", "10.1.0.0/24")
        port = world.project.create("port", network_id=network)
        await serve(world, annotations={INTERNAL: "true", **noted(port_id=port["id"])})
        assert world.one("loadbalancer")["vip_subnet_id"] == subnet
        assert {row["subnet_id"] for row in world.rows("member")} == {world.project.subnet_id}


async def test_with_nothing_configured_the_nodes_subnet_and_the_external_network_are_found():
    async with World(conf="subnet-id=\nfloating-network-id=") as world:
        assert await serve(world) == world.one("floatingip")["floating_ip_address"]
        assert world.one("loadbalancer")["vip_subnet_id"] == world.project.subnet_id


@pytest.mark.parametrize(
    ("wish", "prefix"),
    [
        (noted(floating_subnet="dmz-*"), "192.0.2."),
        (noted(floating_subnet="~dmz-[b-z]"), "198.18.0."),
        (noted(floating_subnet="!~public|dmz-a"), "198.18.0."),
        (noted(floating_subnet_tags="blue,green"), "192.0.2."),
        (noted(floating_subnet_tags="&blue,red"), "198.18.0."),
        (noted(floating_subnet="dmz-?", floating_subnet_tags="!red"), "192.0.2."),
        (noted(floating_subnet="dmz-?", floating_subnet_tags="!&blue,red"), "192.0.2."),
    ],
    ids=str,
)
async def test_the_floating_subnet_is_chosen_by_name_and_tags(wish, prefix):
    async with World() as world:
        add_floating_subnets(world)
        assert (await serve(world, annotations=wish)).startswith(prefix)


def add_floating_subnets(world):
    made = []
    for name, cidr, tags in (
        ("dmz-a", "192.0.2.0/30", ["blue"]),
        ("dmz-b", "198.18.0.0/24", ["blue", "red"]),
    ):
        fields = {
            "network_id": world.project.external_network_id,
            "cidr": cidr,
            "ip_version": 4,
            "enable_dhcp": False,
        }
        made.append(world.cloud.admin.create("subnet", name=name, **fields)["id"])
        world.cloud.admin.call("PUT", "network", f"/subnets/{made[-1]}/tags", {"tags": tags})
    return made


async def test_matching_floating_subnets_are_tried_in_turn_and_an_id_beats_a_pattern():
    async with World() as world:
        _, second = add_floating_subnets(world)
        wish = noted(floating_subnet="dmz-*")
        assert (await serve(world, "a", annotations=wish)).startswith("192.0.2.")
        assert (await serve(world, "b", annotations=wish)).startswith("198.18.0.")
        by_id = noted(floating_subnet="public", floating_subnet_id=second)
        assert (await serve(world, "c", annotations=by_id)).startswith("198.18.0.")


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


@pytest.mark.parametrize(("profile", "conf"), [("oldest", ""), ("ovn", OVN)])
async def test_what_a_provider_cannot_do_is_said(profile, conf):
    async with World(profile, conf=conf) as world:
        await serve(
            world,
            loadBalancerSourceRanges=["192.0.2.0/24"],
            annotations=noted(flavor_id="f", availability_zone="z"),
        )
        assert sorted(each.partition(":")[0] for each in world.warnings("web")) == [
            "LoadBalancerAvailabilityZonesIgnored",
            "LoadBalancerFlavorIgnored",
            "LoadBalancerSourceRangesIgnored",
        ]


@pytest.mark.parametrize(("profile", "probe"), [("old", "UDP-CONNECT"), ("amphora", "HTTP")])
async def test_prov_1_and_3_a_udp_pool_gets_an_http_monitor_only_where_that_works(profile, probe):
    async with World(profile, conf=MONITORS) as world:
        await serve(world, ports=[(53, "UDP")], externalTrafficPolicy="Local")
        assert world.one("healthmonitor")["type"] == probe
        assert bool(world.rows("member")[0]["monitor_port"]) == (probe == "HTTP")


@pytest.mark.parametrize(
    ("given", "protocol"), [(noted(proxy_protocol="true"), "PROXY"), (noted(x_forwarded_for="true"), "HTTP")]
)
async def test_prov_2_udp_and_sctp_pools_keep_their_protocol(given, protocol):
    async with World(conf=MONITORS) as world:
        await serve(world, ports=[53, (53, "UDP"), (99, "SCTP")], annotations=given)
        assert [row["protocol"] for row in world.rows("pool")] == [protocol, "UDP", "SCTP"]
        assert [row["type"] for row in world.rows("healthmonitor")] == ["TCP", "UDP-CONNECT", "SCTP"]


async def test_prov_4_poor_health_rebuilds_nothing_and_monitors_can_be_switched_off():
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


async def test_a_service_without_node_ports_has_no_members():
    async with World() as world:
        await serve(world, allocateLoadBalancerNodePorts=False)
        assert len(world.rows("pool")) == 1 and world.rows("member") == []
        assert warned(world, "Port 80 has no nodePort")


async def test_an_ipv6_service_has_ipv6_members_and_no_floating_ip():
    async with World(conf="subnet-id=") as world:
        _, subnet = world.project.add_network("six", "2001:db8::/64")
        world.kube.apply(node("six", "2001:0DB8:0::0007"))
        address = await serve(world, ipFamilies=["IPv6"], annotations=noted(subnet_id=subnet))
        assert address.startswith("2001:db8::") and world.one("member")["address"] == "2001:db8::7"
        assert world.rows("floatingip") == [] and warned(world, "LoadBalancerFloatingIPSkipped")


async def test_an_ipv6_service_on_a_network_of_both_families_is_ipv6_and_has_a_valid_hostname():
    async with World(conf="enable-ingress-hostname=true") as world:
        network, _ = world.project.add_network("both", "10.1.0.0/24")
        world.project.create("subnet", network_id=network, cidr="2001:db8::/64", ip_version=6)
        world.kube.apply(node("six", "2001:db8::7"))
        given = noted(network_id=network, proxy_protocol="true")
        assert re.fullmatch(
            r"2001-db8--\w+\.nip\.io", await serve(world, ipFamilies=["IPv6"], annotations=given)
        )
        assert warned(world, f"The members are IPv6, and their subnet {world.project.subnet_id} is not")


async def test_the_virtual_ip_decides_the_family_of_source_ranges_and_a_live_one_keeps_its_own():
    async with World() as world:
        _, subnet = world.project.add_network("six", "2001:db8::/64")
        both = {"loadBalancerSourceRanges": ["2001:db8:1::/48", "192.0.2.0/24"]}
        old = await serve(world, "old", **both)
        world.annotate("old", noted(subnet_id=subnet))
        assert (await serve(world, annotations=noted(subnet_id=subnet), **both)).startswith("2001:db8::")
        assert [row["allowed_cidrs"] for row in world.rows("listener")] == [
            ["192.0.2.0/24"],
            ["2001:db8:1::/48"],
        ]
        assert world.address("old") == old == world.one("floatingip")["floating_ip_address"]
        assert warned(world, "LoadBalancerFloatingIPSkipped") and len(world.rows("member")) == 6


async def test_internal_lb_cannot_be_overridden():
    async with World(conf="internal-lb=true") as world:
        assert await serve(world, annotations={INTERNAL: "false"}) == world.one("loadbalancer")["vip_address"]
        assert warned(world, "LoadBalancerForcedInternal")


def upload(world):
    return world.project.call("POST", "key-manager", "/secrets", samples.bundle()).body["secret_ref"]


async def test_tls_1_and_3_a_certificate_is_checked_before_any_write_and_can_be_changed():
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


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (noted(**{"class": "nope"}), "nope"),
        (noted(proxy_protocol="true", x_forwarded_for="true"), "together"),
        (noted(hostname="Web.example"), "DNS name"),
        (noted(hostname="192.0.2.1"), "DNS name"),
        (noted(floating_subnet="~("), "regular expression"),
        (noted(floating_subnet="~" + "a" * 2000), "longer than"),
        (noted(floating_subnet="~(.*)*" * 30 + "x"), "matches"),
        (noted(default_tls_container_ref="cert.pem"), "/secrets/ID"),
        (noted(member_subnet_id="x&y=1"), "member-subnet-id"),
        ({annotations.SOURCE_RANGES: "10.0.0.0/33"}, "10.0.0.0/33"),
        ({annotations.SOURCE_RANGES: "2001:db8::/32"}, "everybody"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_annotation_gets_one_message_and_changes_nothing_and_does_not_stop_deletion(given, named):
    async with World() as world:
        address = await serve(world)
        world.cloud.forget()
        world.annotate("web", given)
        await world.wait(200)
        (warning,) = world.warnings("web")
        assert named in warning and written(world) == [] and world.address("web") == address
        await delete(world)
        assert world.leftovers() == []


@pytest.mark.parametrize("name", [INTERNAL, "proxy-protocol", "x-forwarded-for", "enable-health-monitor"])
async def test_a_slip_in_a_switch_of_a_live_service_is_reported_and_changes_nothing(name):
    async with World() as world:
        await serve(world, externalTrafficPolicy="Local", annotations={annotations.full(name): "true"})
        world.cloud.forget()
        world.annotate("web", {annotations.full(name): "True"})
        await world.wait(130)
        (warning,) = world.warnings("web")
        assert name in warning and "'True'" in warning and written(world) == []


async def test_what_occm_silently_ignores_is_ignored_aloud():
    async with World() as world:
        await serve(world, annotations=noted(connection_limit="1k", time_out="5"))
        assert world.one("listener")["connection_limit"] == -1
        assert warned(world, "'1k' is not a whole number") and warned(world, "time-out means nothing")
