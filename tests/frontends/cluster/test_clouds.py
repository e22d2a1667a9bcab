"""Clouds as operators really configure them, and the ways in which Nova and Octavia fall short."""

import pytest

from moorage.support.errors import UserError
from tests.fakes.cloud import Profile, faults
from tests.fakes.cloud.profiles import OVN_FIRST
from tests.harness.cluster.site import Site, fail, joined, rules, running

OFFICE = "192.0.2.0/24"


def lose_ledger(site):
    (site.state.path / "ledger.json").unlink()


async def test_soft_deleted_servers_are_replaced_removed_and_deleted_at_once(tmp_path):
    site = await running(tmp_path, node_count=3, node_volume_size=20)
    site.cloud.soft_delete = True
    fail(site, "nodes-1")
    site.project.delete("server", site.servers()["nodes-2"]["id"])
    lose_ledger(site)
    await site.update(node_count=2)
    assert await joined(site) == {"control-plane-1", "nodes-1", "nodes-3"}
    assert [row["status"] for row in site.project.rows("server")] == ["ACTIVE"] * 3

    site.project.delete("server", site.servers()["nodes-3"]["id"])
    lose_ledger(site)
    await site.delete()
    assert site.inventory() == site.before


async def test_a_port_that_nova_left_bound_serves_the_replacement_and_is_deleted(tmp_path):
    site = await running(tmp_path, node_count=2)
    site.cloud.unbinding_fails = True
    fail(site, "nodes-1")
    fail(site, "nodes-2")
    await site.update(node_count=1)
    assert await joined(site) == {"control-plane-1", "nodes-1"}
    await site.delete()
    assert site.inventory() == site.before


@pytest.mark.parametrize("hidden", [("control-plane-2",), [f"control-plane-{n}" for n in (1, 2, 3)]])
async def test_a_cell_that_is_down_changes_nothing_even_without_the_ledger(tmp_path, hidden):
    site = await running(tmp_path, control_plane_count=3)
    site.cloud.down_cell = {site.servers()[key]["id"] for key in hidden}
    lose_ledger(site)
    for command in (site.update, site.delete):
        with pytest.raises(UserError, match="One of its cells may be down"):
            await command()
    assert (site.cloud.writes(), site.guests.history) == ([], [])
    site.cloud.down_cell = set()
    await site.update(wait=60)


async def test_a_root_volume_is_in_its_servers_zone_if_cinder_has_that(tmp_path):
    site = Site(tmp_path)
    site.cloud.zones, site.cloud.cross_az_attach = ["a", "b", "c"], False
    await site.create(zones=["a", "b"], node_count=2, node_volume_size=20)
    site.cloud.volume_zones, site.cloud.cross_az_attach = ["storage"], True
    await site.update(node_count=3)
    zones = {row["name"][:7]: row["availability_zone"] for row in site.project.rows("volume")}
    assert zones == {"nodes-1": "a", "nodes-2": "b", "nodes-3": "storage"}


async def test_a_group_that_is_larger_than_a_server_group_may_be_gets_another(tmp_path):
    site = await running(tmp_path, node_count=11)

    def sizes():
        return sorted(len(row["members"]) for row in site.project.rows("server_group"))

    assert sizes() == [1, 1, 10]
    site.project.set_quota(server_group=3)
    with pytest.raises(UserError, match="server_groups 3 of 3 used, and 1 more needed"):
        await site.update(node_count=21)
    assert site.cloud.writes() == []
    await site.update(node_count=10)
    assert sizes() == [1, 10]


async def test_an_external_subnet_that_needs_an_administrator_is_refused_before_any_write(tmp_path):
    site = Site(tmp_path)
    external = site.cloud.external_network_id
    [first] = site.cloud.rows("subnet", network_id=external)
    await site.create(os_ext_subnet=first["id"])  # the only one, so Neutron need not be told
    await site.delete()

    second = site.cloud.admin.create("subnet", network_id=external, cidr="203.0.113.0/24", ip_version=4)
    site.cloud.forget()
    with pytest.raises(UserError, match="--os-ext-subnet needs the role admin"):
        await site.create(os_ext_subnet=second["id"])
    assert site.cloud.writes() == []
    site.project.roles.append("admin")
    await site.create(os_ext_subnet=second["id"])


@pytest.mark.parametrize(
    ("profile", "provider", "algorithm", "monitor"),
    [
        (OVN_FIRST, "ovn", "SOURCE_IP_PORT", "TCP"),
        ("ovn", "ovn", "SOURCE_IP_PORT", "TCP"),
        (Profile(providers=("amphora", "ovn")), "amphora", "ROUND_ROBIN", "HTTPS"),
    ],
)
async def test_with_no_provider_named_the_load_balancer_suits_the_clouds_default(
    tmp_path, profile, provider, algorithm, monitor
):
    site = Site(tmp_path, profile)
    # Up to its release 10, the OVN provider answers so to a port of the caller's.
    site.cloud.inject(
        faults.error(), "POST", path="/loadbalancers$", when=lambda call: "vip_port_id" in str(call.body)
    )
    await site.create(wait=600)
    [balancer], [pool], [probe] = map(site.project.rows, ("loadbalancer", "pool", "healthmonitor"))
    assert (balancer["provider"], pool["lb_algorithm"], probe["type"]) == (provider, algorithm, monitor)
    assert [call for call in site.cloud.writes() if call.status >= 400] == []
    assert (("tcp", 6443, "0.0.0.0/0") in rules(site, "control-plane")) == (provider == "ovn")
    site.cloud.forget()
    await site.update()
    assert site.cloud.writes() == []

    if provider == "ovn":
        site.edit("- 0.0.0.0/0", f"- {OFFICE}")
        await site.update()
        sources = {cidr for _, port, cidr in rules(site, "control-plane") if port == 6443}
        assert sources == {OFFICE, "10.0.0.0/16"}
    await site.delete()
    assert site.inventory() == site.before


async def test_admin_access_is_enforced_where_ovn_is_the_default(tmp_path):
    site = Site(tmp_path, OVN_FIRST)
    await site.create(admin_access=[OFFICE])
    [listener] = site.project.rows("listener")
    assert set(listener["allowed_cidrs"]) == {OFFICE, "10.0.0.0/16"}


async def test_admin_access_that_octavia_cannot_enforce_is_refused_before_any_write(tmp_path):
    site = Site(tmp_path, "oldest")
    with pytest.raises(UserError, match="--admin-access cannot be enforced"):
        await site.create(admin_access=[OFFICE])
    assert site.cloud.writes() == []


async def test_the_port_that_ovns_monitors_leak_does_not_stop_a_deletion(tmp_path):
    site = Site(tmp_path, "ovn")
    await site.create()
    [member] = site.project.rows("member")
    [port] = site.project.rows("port", device_id=site.servers()["control-plane-1"]["id"])
    site.project.delete("port", port["id"])
    site.project.delete("member", member["id"])
    site.project.delete("loadbalancer", site.project.rows("loadbalancer")[0]["id"])
    assert site.project.rows("port", device_owner="ovn-lb-hm:distributed")
    await site.delete()
    assert site.inventory() == site.before
