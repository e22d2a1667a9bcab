"""A problem holds back only the writes that depend on it, and no listener goes before its successor is accepted."""

import pytest

from moorage.frontends.services import annotations, ports
from tests.fakes.cloud import faults
from tests.fakes.cloud.profiles import Profile
from tests.fakes.kube import service
from tests.harness.services import (
    GROUPS,
    INTERNAL,
    LB,
    MONITORS,
    OVN,
    condition,
    delete,
    edit,
    joining,
    noted,
    ready,
    reports,
    roll_nodes,
    serve,
    served_by,
    upload,
    warned,
    written,
)
from tests.harness.world import World

NOBODY = "00000000-0000-4000-8000-000000000000"


def upload_text(world):
    body = {"name": "text", "payload": "no bundle", "payload_content_type": "text/plain"}
    return world.project.call("POST", "key-manager", "/secrets", body).body["secret_ref"]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (noted(floating_subnet="old-*"), "Ready"),
        (noted(subnet_id=NOBODY), "Ready"),
        (noted(port_id=NOBODY), "Ready"),
        (noted(member_subnet_id=NOBODY), "NotFound"),
        (noted(**{"class": "gone"}), "InvalidSettings"),
        (noted(hostname="Web"), "InvalidSettings"),
        (noted(proxy_protocol="true", x_forwarded_for="true"), "InvalidSettings"),
        (noted(default_tls_container_ref=f"https://barbican/v1/secrets/{NOBODY}"), "NotFound"),
        (noted(proxy_protocol="v2", lb_method="BEST"), "Refused"),
        ({annotations.SOURCE_RANGES: "a;b"}, "InvalidSettings"),
        ({INTERNAL: "ture"}, "InvalidSettings"),
    ],
    ids=str,
)
async def test_members_follow_a_roll_of_all_nodes_whatever_else_is_wrong(given, reason):
    async with World(conf=GROUPS) as world:
        address, listener = await serve(world), dict(world.one("listener"))
        world.annotate("web", given)
        await world.wait(30)
        names = await roll_nodes(world)
        assert served_by(world) == {80: names}
        group = next(row for row in world.rows("security_group") if row["name"] != "default")
        assert sorted(p["name"] for p in world.rows("port") if group["id"] in p["security_groups"]) == names
        assert world.address("web") == address and world.one("listener")["id"] == listener["id"]
        assert condition(world)["reason"] == reason and world.warnings("web")


async def test_a_renamed_subnet_does_not_matter_to_an_address_that_exists():
    async with World() as world:
        (subnet,) = world.cloud.rows("subnet", network_id=world.project.external_network_id)
        subnet["name"] = "public"
        address = await serve(world, annotations=noted(floating_subnet="pub*"))
        subnet["name"] = "outside"
        await world.wait(70)
        names = await roll_nodes(world)
        assert served_by(world) == {80: names} and warned(world, "StaleSetting")
        world.project.delete("loadbalancer", world.one("loadbalancer")["id"])
        await world.wait(120)
        assert served_by(world) == {80: names} and world.address("web") == address
        assert condition(world)["status"] == "True"


async def test_a_load_balancer_in_error_is_not_given_up_for_one_that_cannot_be_made():
    async with World() as world:
        await serve(world, annotations={"moorage/replace-on-error": "true"})
        world.annotate("web", noted(subnet_id=NOBODY))
        await world.wait(5)
        world.cloud.force("loadbalancer", id := world.one("loadbalancer")["id"], "ERROR")
        await reports(world, "InError")
        assert world.one("loadbalancer")["id"] == id


async def test_a_guest_that_names_a_missing_load_balancer_is_kept_up_where_it_is():
    async with World() as world:
        await serve(world)
        await serve(world, "api", [443], annotations=joining(world))
        world.annotate("api", noted(load_balancer_id=NOBODY))
        names = await roll_nodes(world)
        assert served_by(world) == {80: names, 443: names}
        assert condition(world, "api")["reason"] == "NotFound"
        assert world.service("api")["metadata"]["annotations"][annotations.ID] == NOBODY


async def test_nothing_is_written_to_a_listener_whose_certificate_has_been_deleted():
    async with World() as world:
        ref = upload(world)
        await serve(world, annotations=noted(default_tls_container_ref=ref))
        world.project.call("DELETE", "key-manager", f"/secrets/{ref.rpartition('/')[2]}")
        await reports(world, "NoCertificate")
        world.cloud.forget()
        await roll_nodes(world)
        assert written(world) == []


async def test_too_many_ports_are_refused_at_once_and_those_that_serve_are_kept_up():
    many = service("web", range(1, ports.MOST_PORTS + 2))
    async with World() as world:
        await serve(world)
        world.kube.apply(many)
        assert "the limit is 1000" in await reports(world, "InvalidSettings", limit=2)
        names = await roll_nodes(world)
        assert served_by(world) == {80: names}


@pytest.mark.parametrize(("count", "ranges"), [(1, 2001), (11, 2000)])
async def test_too_many_source_ranges_are_refused_at_once(count, ranges):
    cidrs = [f"10.{n // 256}.{n % 256}.0/24" for n in range(ranges)]
    async with World() as world:
        world.kube.apply(service("web", range(80, 80 + count), loadBalancerSourceRanges=cidrs))
        assert "the limit" in await reports(world, "InvalidSettings", limit=2) and written(world) == []


async def test_no_listener_goes_for_a_successor_that_the_cloud_refuses():
    async with World() as world:
        await serve(world, ports=[80, 443])
        before = [row["id"] for row in world.rows("listener")]
        world.annotate("web", noted(default_tls_container_ref=upload_text(world)))
        await reports(world, "Refused")
        edit(world, loadBalancerSourceRanges=["192.0.2.0/24"])
        names = await roll_nodes(world)
        assert [row["id"] for row in world.rows("listener")] == before
        assert served_by(world) == {80: names, 443: names}
        assert all(row["allowed_cidrs"] == ["192.0.2.0/24"] for row in world.rows("listener"))

        open_ports = []
        world.cloud.after.append(lambda call: open_ports.append(len(served_by(world))))
        world.annotate("web", noted(default_tls_container_ref=upload(world)))
        await ready(world)
        assert [row["protocol"] for row in world.rows("listener")] == ["TERMINATED_HTTPS"] * 2
        assert min(open_ports) == 1 and len(world.rows("pool")) == 2


async def test_a_second_port_stays_open_while_the_first_cannot_be_opened_again():
    async with World() as world:
        await serve(world, ports=[80, 443])
        world.annotate("web", noted(x_forwarded_for="true"))
        await world.until(lambda: len(world.rows("listener")) == 3)
        world.cloud.inject(faults.error(400, "No"), "POST", LB, "/listeners$", times=1000)
        await reports(world, "Refused")
        await world.wait(200)
        assert list(served_by(world)) == [443]


async def test_a_deletion_that_hangs_does_not_hold_up_a_successor():
    async with World() as world:
        await serve(world)
        old = world.one("loadbalancer")["id"]
        world.cloud.stall("delete_load_balancer")
        edit(world, type="NodePort")
        await world.until(lambda: world.one("loadbalancer")["provisioning_status"] == "PENDING_DELETE")
        edit(world, type="LoadBalancer")
        await world.wait(200)
        (new,) = [row for row in world.rows("loadbalancer") if row["id"] != old]
        assert condition(world)["status"] == "True" and len(world.rows("loadbalancer")) == 2
        floating = world.one("floatingip")
        assert (floating["port_id"], floating["floating_ip_address"]) == (
            new["vip_port_id"],
            world.address("web"),
        )
        world.cloud.release()
        await world.wait(130)
        assert [row["id"] for row in world.project.rows("port", name="moorage-vip")] == [new["vip_port_id"]]
        await delete(world)
        assert world.leftovers() == []


async def test_on_ovn_the_address_waits_for_the_load_balancer_and_a_monitor_for_its_listener():
    async with World("ovn", conf=OVN + MONITORS) as world:
        states = []
        world.cloud.after.append(
            lambda call: (
                call.write
                and "floatingips" in call.path
                and states.append(world.one("loadbalancer")["provisioning_status"])
            )
        )
        await serve(world, ports=[80, (9, "SCTP")])
        assert states and "PENDING_CREATE" not in states
        world.project.delete("pool", world.one("healthmonitor").parent["id"])
        world.cloud.forget()
        await world.wait(130)
        assert [each.split("/")[-1 if each.startswith("POST") else -2] for each in written(world)][-2:] == [
            "listeners",
            "healthmonitors",
        ]


async def test_ovn_needs_no_algorithm_and_is_not_asked_for_what_it_cannot_do():
    async with World("ovn", conf="lb-provider=ovn") as world:
        world.kube.apply(service("api", annotations=noted(proxy_protocol="true")))
        await reports(world, "Unsupported", "api")
        assert written(world) == []
        assert await serve(world) and world.one("pool")["lb_algorithm"] == "SOURCE_IP_PORT"


async def test_source_ranges_do_not_wait_for_a_certificate_that_the_cloud_refuses():
    async with World() as world:
        await serve(world, annotations=noted(default_tls_container_ref=upload(world)))
        world.annotate("web", noted(default_tls_container_ref=upload_text(world)))
        edit(world, loadBalancerSourceRanges=["192.0.2.0/24"])
        await reports(world, "Refused")
        assert world.one("listener")["allowed_cidrs"] == ["192.0.2.0/24"]


@pytest.mark.parametrize("offered", [("ovn",), ("ovn", "amphora")])
async def test_a_cloud_whose_default_is_ovn_needs_no_provider_named(offered):
    async with World(Profile(providers=offered, ml2_ovn=True), conf="lb-provider=") as world:
        await serve(world, externalTrafficPolicy="Local")
        assert (world.one("loadbalancer")["provider"], world.one("healthmonitor")["type"]) == ("ovn", "TCP")


async def test_another_lb_provider_changes_nothing_on_a_load_balancer_that_exists():
    async with World(Profile(providers=("amphora", "ovn"), ml2_ovn=True), conf=GROUPS) as world:
        await serve(world, externalTrafficPolicy="Local", loadBalancerSourceRanges=["192.0.2.0/24"])
        world.cloud.forget()
        world.conf += "lb-provider=ovn"
        await world.restart()
        await world.wait(130)
        assert written(world) == [] and condition(world)["status"] == "True"
