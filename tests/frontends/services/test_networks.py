"""Which network, subnet and family the virtual IP, the members and the floating IP get."""

import re

import pytest

from tests.fakes.kube import node
from tests.harness.services import (
    INTERNAL,
    noted,
    ready,
    serve,
    warned,
)
from tests.harness.world import World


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


@pytest.mark.parametrize("key", ["floating-network-id", "floating-subnet-id", "floating-subnet"])
async def test_a_floating_ip_comes_from_the_class_then_the_annotation_then_cloud_conf(key):
    async with World(running=False) as world:
        admin, project, values = world.cloud.admin, world.project, []
        for number in (1, 2, 3):
            network = project.external_network_id
            if key == "floating-network-id":
                network = admin.create("network", **{"router:external": True})["id"]
            fields = {"name": f"s{number}", "cidr": f"198.18.{number}.0/24", "ip_version": 4}
            subnet = admin.create("subnet", network_id=network, **fields)
            if key == "floating-network-id":
                router = project.create("router", external_gateway_info={"network_id": network})
                port = project.create("port", network_id=project.network_id)
                path = f"/routers/{router['id']}/add_router_interface"
                project.call("PUT", "network", path, {"port_id": port["id"]})
            values.append(
                {"floating-network-id": network, "floating-subnet-id": subnet["id"]}.get(key, f"s{number}")
            )
        world.conf = f'{key}={values[2]}\n[LoadBalancerClass "edge"]\n{key}={values[0]}'
        world.start()
        given = noted(**{key: values[1]})
        assert (await serve(world, "a", annotations=given | noted(**{"class": "edge"}))).startswith(
            "198.18.1."
        )
        assert (await serve(world, "b", annotations=given)).startswith("198.18.2.")
        assert (await serve(world, "c")).startswith("198.18.3.")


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


async def test_matching_floating_subnets_are_tried_in_turn_and_an_id_beats_a_pattern():
    async with World() as world:
        _, second = add_floating_subnets(world)
        wish = noted(floating_subnet="dmz-*")
        assert (await serve(world, "a", annotations=wish)).startswith("192.0.2.")
        assert (await serve(world, "b", annotations=wish)).startswith("198.18.0.")
        by_id = noted(floating_subnet="public", floating_subnet_id=second)
        assert (await serve(world, "c", annotations=by_id)).startswith("198.18.0.")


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
