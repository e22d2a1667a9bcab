"""What is asked to be private is never opened in doubt, and one namespace gets nothing of another's unasked."""

import pytest

from moorage.frontends.services import annotations
from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness import samples
from tests.harness.ingress.manifests import PREFIX as INGRESS_PREFIX
from tests.harness.ingress.manifests import PUBLIC
from tests.harness.ingress.world import IngressWorld
from tests.harness.occm import OccmWorld
from tests.harness.services import (
    GROUPS,
    INTERNAL,
    OVN,
    PREFIX,
    condition,
    delete,
    edit,
    joining,
    noted,
    ready,
    reports,
    serve,
    served_by,
    upload,
    written,
)
from tests.harness.world import World

OFFICE = ["192.0.2.0/24"]


def reason(world, key="b/web"):
    conditions = world.kube.get("Service", key)["status"].get("conditions") or [{}]
    return conditions[0].get("reason")


@pytest.mark.parametrize("text", ["True", "TRUE", "yes", "1", "true\n"])
async def test_internal_is_understood_as_generators_write_it(text):
    async with World() as world:
        assert await serve(world, annotations={INTERNAL: text}) == world.one("loadbalancer")["vip_address"]
        assert world.rows("floatingip") == []


@pytest.mark.parametrize(
    "given",
    [
        {INTERNAL: "ture"},
        {INTERNAL: ""},
        {"service.beta.kubernetes.io/openstack-internal-loadbalancer": "true"},
        {"service.kubernetes.io/openstack-internal-load-balancer": "true"},
        {PREFIX + "internal": "true"},
        {"service.beta.kubernetes.io/azure-load-balancer-internal": "true"},
        {"service.beta.kubernetes.io/load-balancer-source-range": "192.0.2.0/24"},
        {PREFIX + "source-ranges": "192.0.2.0/24"},
        {INGRESS_PREFIX + "internal": "true"},
        {INGRESS_PREFIX + "whitelist-source-range": "192.0.2.0/24"},
        {"service.beta.kubernetes.io/openstack-internal-lb": "true"},
        {"service.beta.kubernetes.io/aws-load-balancer-internal": "yes"},
        {"service.beta.kubernetes.io/do-loadbalancer-network": "INTERNAL"},
        {"service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type": "private"},
        {"service.beta.kubernetes.io/azure-allowed-ip-ranges": "192.0.2.0/24"},
        {PREFIX + "default-tls-container": "https://barbican/v1/secrets/1"},
        {PREFIX + "floating-network": "intranet"},
        {"loadbalancer.openstack.com/class": "intranet"},
    ],
    ids=str,
)
async def test_a_new_service_whose_wish_for_protection_is_in_doubt_gets_nothing(given):
    async with World() as world:
        world.kube.apply(service("web", annotations=given))
        await world.wait(100)
        assert written(world) == [] and next(iter(given)) in condition(world)["message"]


async def test_annotations_of_other_clouds_do_not_count_beside_ours_or_when_they_ask_for_nothing():
    async with World() as world:
        azure = "service.beta.kubernetes.io/azure-load-balancer-internal"
        assert await serve(world, annotations={azure: "true", INTERNAL: "false"})
        assert await serve(
            world, "api", annotations={"service.beta.kubernetes.io/aws-load-balancer-type": "nlb"}
        )


async def test_annotations_that_only_sound_like_a_wish_for_protection_do_not_count():
    given = {
        "load-balancer.hetzner.cloud/use-private-ip": "true",
        "external-dns.alpha.kubernetes.io/internal-hostname": "web.example",
        "example.com/internal": "true",
        "example.com/metrics-allowlist": "http_requests_total",
        "haproxy.org/rate-limit-whitelist": "192.0.2.0/24",
    }
    async with World() as world:
        assert await serve(world, annotations=given) == world.one("floatingip")["floating_ip_address"]


async def test_the_switch_for_internal_among_the_labels_opens_nothing():
    async with World() as world:
        world.kube.apply(service("web", labels={INTERNAL: "true"}))
        assert "is a label" in await reports(world, "CannotProtect") and written(world) == []


async def test_a_slip_in_the_name_of_the_certificate_does_not_turn_tls_off():
    async with World() as world:
        ref = upload(world)
        await serve(world, annotations=noted(default_tls_container_ref=ref))
        world.annotate("web", noted(default_tls_container_ref=None, tls_container_ref=ref))
        await reports(world, "CannotProtect")
        await world.settle()
        assert world.one("listener")["default_tls_container_ref"] == ref


async def test_a_misspelt_wish_to_keep_the_address_keeps_it():
    async with World() as world:
        address = await serve(world, annotations=noted(keep_floating_ip="true"))
        await delete(world)
        assert world.one("floatingip")["floating_ip_address"] == address


async def test_an_address_that_occm_gave_in_spite_of_a_loose_true_is_kept_until_the_user_decides():
    async with OccmWorld() as world:
        world.served("web", annotations={INTERNAL: "True"})
        address = world.address("web")
        await world.take_over()
        assert address in await reports(world, "CannotProtect") and world.one("floatingip")["port_id"]
        world.annotate("web", {INTERNAL: "true"})
        await ready(world)
        assert world.rows("floatingip") == []


@pytest.mark.parametrize(("profile", "conf"), [("oldest", ""), ("ovn", OVN)])
async def test_ranges_that_cannot_be_enforced_open_nothing(profile, conf):
    async with World(profile, conf=conf) as world:
        world.kube.apply(service("web", loadBalancerSourceRanges=OFFICE))
        await reports(world, "CannotProtect")
        assert written(world) == []
        await serve(world, "api", annotations={INTERNAL: "true"})
        world.kube.apply(
            service("api", [80, 443], loadBalancerSourceRanges=OFFICE, annotations={INTERNAL: "false"})
        )
        await world.wait(100)
        assert list(served_by(world)) == [80] and world.rows("floatingip") == []


def open_node_ports(world, **rule):
    """Gives a Node a group with this rule for the range of node ports, as installers do. Returns the rule."""
    group = world.project.create("security_group", name="workers")
    (port,) = world.project.rows("port", name="node-2")
    world.project.update("port", port["id"], security_groups=[*port["security_groups"], group["id"]])
    fields = {"direction": "ingress", "protocol": "tcp", "port_range_min": 30000, "port_range_max": 32767}
    return world.project.create("security_group_rule", security_group_id=group["id"], **fields | rule)


async def test_on_ovn_ranges_open_nothing_while_another_group_admits_everybody():
    async with World("ovn", conf=OVN + GROUPS) as world:
        rule = open_node_ports(world, remote_ip_prefix="0.0.0.0/0")
        world.cloud.forget()
        world.kube.apply(service("web", loadBalancerSourceRanges=OFFICE))
        assert "workers" in await reports(world, "CannotProtect") and written(world) == []
        world.project.delete("security_group_rule", rule["id"])
        await ready(world)
        address = world.address("web")

        open_node_ports(world)
        await reports(world, "CannotProtect")
        edit(world, ports=service("web", [80, 443])["spec"]["ports"])
        world.add_node()
        await world.settle()
        assert (
            served_by(world) == {80: [f"node-{n}" for n in (1, 2, 3, 4)]} and world.address("web") == address
        )


@pytest.mark.parametrize(
    "rule", [{"remote_ip_prefix": "10.0.0.0/16"}, {"protocol": "udp"}, {"direction": "egress"}], ids=str
)
async def test_on_ovn_other_rules_of_the_nodes_and_ranges_that_come_later_are_no_obstacle(rule):
    async with World("ovn", conf=OVN + GROUPS) as world:
        open_node_ports(world, **rule)
        await serve(world)
        await serve(world, loadBalancerSourceRanges=OFFICE)
        assert world.warnings("web") == []


async def test_on_ovn_ranges_open_nothing_beside_a_node_without_port_security():
    async with World("ovn", conf=OVN + GROUPS) as world:
        (port,) = world.project.rows("port", name="node-2")
        world.project.update("port", port["id"], security_groups=[], port_security_enabled=False)
        world.kube.apply(service("web", loadBalancerSourceRanges=OFFICE))
        assert (
            "no port security" in await reports(world, "CannotProtect") and world.rows("loadbalancer") == []
        )


async def test_a_live_service_keeps_its_ranges_while_the_new_ones_are_unreadable():
    async with World() as world:
        await serve(world, annotations={annotations.SOURCE_RANGES: OFFICE[0]})
        world.annotate("web", {annotations.SOURCE_RANGES: "10.0.0.0/8;", **noted(x_forwarded_for="true")})
        edit(world, ports=service("web", [80, 443])["spec"]["ports"])
        await world.wait(100)
        assert world.one("listener")["allowed_cidrs"] == OFFICE


async def test_one_edit_that_restricts_and_publishes_restricts_first():
    async with World() as world:
        await serve(world, ports=[80, 443], annotations={INTERNAL: "true"})
        seen = []
        world.cloud.after.append(
            lambda call: (
                world.rows("floatingip") and seen.extend(r["allowed_cidrs"] for r in world.rows("listener"))
            )
        )
        change = {
            "metadata": {"annotations": {INTERNAL: "false"}},
            "spec": {"loadBalancerSourceRanges": OFFICE},
        }
        world.kube.patch("Service", "default/web", change)
        await world.settle()
        assert seen and all(each == OFFICE for each in seen)


@pytest.mark.parametrize("name", ["web", "api"], ids=["holder", "guest"])
async def test_a_sharer_that_turns_internal_in_vain_opens_no_port(name):
    async with World() as world:
        await serve(world)
        await serve(world, "api", [443], annotations=joining(world))
        world.annotate(name, {INTERNAL: "true"})
        edit(world, name, ports=[*world.service(name)["spec"]["ports"], {"name": "db", "port": 5432}])
        await reports(world, "SharingRefused", name)
        await world.settle()
        assert list(served_by(world)) == [80, 443]


async def test_one_edit_that_makes_it_internal_and_adds_a_port_gives_up_the_address_first():
    async with World() as world:
        await serve(world)
        world.cloud.inject(faults.error(400, "No"), "DELETE", "network", "/floatingips", times=3)
        public = []
        world.cloud.after.append(lambda call: world.rows("floatingip") and public.extend(served_by(world)))
        world.kube.apply(service("web", [80, 5432], annotations={INTERNAL: "true"}))
        await world.until(lambda: 5432 in served_by(world))
        assert set(public) == {80}


async def test_on_ovn_one_edit_that_restricts_and_publishes_waits_for_the_group():
    async with World("ovn", conf=OVN + GROUPS) as world:
        await serve(world, annotations={INTERNAL: "true"})
        full = faults.error(409, "Quota exceeded", type="OverQuota")
        world.cloud.inject(full, "POST", "network", "rules", times=3)
        world.kube.apply(service("web", annotations={INTERNAL: "false"}, loadBalancerSourceRanges=OFFICE))
        await world.until(lambda: world.rows("floatingip"))
        rules = world.rows("security_group_rule")
        assert [row["remote_ip_prefix"] for row in rules if row["port_range_min"]] == OFFICE


async def test_the_key_of_an_ingress_serves_only_its_own_namespace():
    async with World() as world:
        body = {**samples.bundle(), "name": "kube_ingress_kubernetes_default_shop_tls"}
        given = noted(
            default_tls_container_ref=world.project.call("POST", "key-manager", "/secrets", body).body[
                "secret_ref"
            ]
        )
        world.kube.apply(service("web", namespace="b", annotations=given))
        await world.wait(100)
        assert reason(world) == "SharingRefused" and written(world) == []
        assert await serve(world, annotations=given)


async def test_a_service_joins_the_load_balancer_of_another_namespace_only_with_consent():
    async with World() as world:
        await serve(world)
        given = joining(world, **{annotations.SHARE_WITH: "*"})  # its own consent is worth nothing
        world.cloud.forget()
        world.kube.apply(service("web", [443], namespace="b", annotations=given))
        await world.wait(100)
        assert reason(world) == "SharingRefused" and written(world) == []
        assert (
            "copied or restored" in world.kube.get("Service", "b/web")["status"]["conditions"][0]["message"]
        )
        world.annotate("web", {annotations.SHARE_WITH: "a, b"})
        await world.until(lambda: reason(world) == "Ready", limit=30)
        world.annotate("web", {annotations.SHARE_WITH: None})  # as it is after an upgrade
        await world.restart()
        await world.wait(100)
        assert reason(world) == "Ready" and list(served_by(world)) == [80, 443]


async def test_a_kept_address_waits_for_its_own_namespace():
    async with World() as world:
        address = await serve(world, annotations=noted(keep_floatingip="true"))
        world.kube.apply(service("web", namespace="b", loadBalancerIP=address))
        await delete(world)
        await world.wait(200)
        assert reason(world) == "AddressUnavailable"
        assert await serve(world, loadBalancerIP=address) == address


async def test_a_borrowed_address_is_not_taken_while_its_load_balancer_is_made_again():
    async with World() as world:
        floating = world.project.create("floatingip", floating_network_id=world.project.external_network_id)
        await serve(world, loadBalancerIP=floating["floating_ip_address"])
        world.annotate("web", {"moorage/paused": "true"})
        world.project.update("floatingip", floating["id"], port_id=None)
        world.kube.apply(service("web", namespace="b", loadBalancerIP=floating["floating_ip_address"]))
        await world.wait(100)
        assert reason(world) == "AddressUnavailable" and floating["port_id"] is None


async def test_a_service_cannot_take_the_address_that_an_ingress_of_another_namespace_publishes():
    async with IngressWorld(services="shop", controllers=("service", "ingress"), rules=None) as world:
        floating = world.project.create("floatingip", floating_network_id=world.project.external_network_id)
        address = floating["floating_ip_address"]
        await world.serve(default="shop", annotations={**PUBLIC, INGRESS_PREFIX + "floatingip": address})
        world.annotate("web", {"moorage/paused": "true"}, "Ingress")
        world.project.update("floatingip", floating["id"], port_id=None)
        world.kube.apply(service("web", namespace="b", loadBalancerIP=address))
        await world.wait(100)
        assert reason(world) == "AddressUnavailable" and floating["port_id"] is None

        world.annotate("web", {"moorage/paused": None}, "Ingress")
        await world.remove()
        await world.until(lambda: reason(world) == "Ready")
