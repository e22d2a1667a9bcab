"""What is particular to single resources, data sources and the provider block."""

import pytest

from moorage.frontends.terraform.resource import Edit
from moorage.frontends.terraform.types.blockstorage.volume import VOLUME
from moorage.frontends.terraform.values import UNKNOWN
from tests.fakes.cloud import faults
from tests.harness.openstack.certificates import Authority
from tests.harness.terraform.stage import Failed, Ref, balancer, member, site


async def converge(stage, configuration):
    assert await stage.apply(configuration) == {}
    assert await stage.plan(configuration) == {}


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("lb_member.0", "member"),
        ("lb_monitor.a", "healthmonitor"),
        ("lb_l7rule.a", "l7rule"),
        ("lb_l7policy.a", "l7policy"),
        ("lb_pool.web", "pool"),
        ("lb_listener.web", "listener"),
        ("port.a", "port"),
        ("floatingip.a", "floatingip"),
        ("secgroup_rule.a", "security_group_rule"),
    ],
)
async def test_what_is_deleted_outside_is_made_again(stage, address, kind):
    await stage.apply(site(stage.project))
    stage.project.delete(kind, stage[address]["id"])
    assert (await stage.plan(site(stage.project)))[address] == "create"
    await converge(stage, site(stage.project))


async def test_tags_that_others_have_set_stay(stage):
    await stage.apply({"network.a": {"tags": ["old", "kept"]}})
    stage.project.call("PUT", "network", f"/networks/{stage['network.a']['id']}/tags/theirs")
    assert await stage.plan({"network.a": {"tags": ["kept", "old"]}}) == {}
    await converge(stage, {"network.a": {"tags": ["kept", "new"]}})
    assert sorted(stage["network.a"]["all_tags"]) == ["kept", "new", "theirs"]


async def test_other_spellings_of_a_value_plan_nothing(stage):
    configuration = site(stage.project) | {
        "lb_member.0": member(0, address="FD00:0::1", name="", monitor_port=0)
    }
    configuration["subnet.a"]["cidr"] = "10.9.0.7/24"
    configuration["secgroup_rule.a"] |= {
        "remote_ip_prefix": "10.1.2.3",
        "protocol": "TCP",
        "remote_group_id": "",
    }
    configuration["lb_listener.web"] |= {"allowed_cidrs": ["10.2.0.1/16", "10.1.0.0/16"], "tags": []}
    await converge(stage, configuration)


async def test_a_subnet_loses_and_regains_its_gateway(stage):
    def subnet(**more):
        return {"subnet.a": {"network_id": stage.project.network_id, "cidr": "10.9.0.0/24", **more}}

    for arguments, gateway in (({"no_gateway": True}, ""), ({}, "10.9.0.1"), ({"no_gateway": True}, "")):
        await converge(stage, subnet(**arguments))
        assert stage["subnet.a"]["gateway_ip"] == gateway


async def test_a_port_that_gains_an_address_keeps_the_one_it_has(stage):
    entry = {"subnet_id": stage.project.subnet_id}
    await converge(stage, {"port.a": {"network_id": stage.project.network_id, "fixed_ip": [entry]}})
    [first] = stage["port.a"]["all_fixed_ips"]
    await converge(stage, {"port.a": {"network_id": stage.project.network_id, "fixed_ip": [entry, entry]}})
    assert stage.cloud.writes("network")[-1].body["port"]["fixed_ips"] == [
        entry | {"ip_address": first},
        entry,
    ]


async def test_a_router_can_get_its_gateway_after_its_create(stage):
    later = [{"set_router_gateway_after_create": True}]
    outside = stage.project.external_network_id
    await converge(stage, {"router.a": {"external_network_id": outside, "vendor_options": later}})
    assert ["external_gateway_info" in call.body["router"] for call in stage.cloud.writes("network")] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    "refusal",
    [
        faults.error(409, "No more IP addresses available", type="IpAddressGenerationFailure"),
        faults.error(404, "Subnet 1 could not be found.", type="SubnetNotFound"),
    ],
    ids=["full", "gone"],
)
async def test_a_floating_ip_comes_from_the_next_subnet_when_one_is_full_or_gone(stage, refusal):
    [subnet] = stage.cloud.rows("subnet", network_id=stage.project.external_network_id)
    stage.cloud.inject(refusal, "POST", "network")
    subnets = [stage.project.subnet_id, subnet["id"]]
    await converge(stage, {"floatingip.a": {"pool": "public", "subnet_ids": subnets}})
    assert [call.body["floatingip"]["subnet_id"] for call in stage.cloud.writes("network")] == subnets


async def test_an_empty_network_takes_a_routers_gateway_away_whoever_gave_it(stage):
    await converge(stage, {"router.a": {"external_network_id": stage.project.external_network_id}})
    stage.stored["router.a"].private = b""  # as in a state from upstream
    assert await stage.plan({"router.a": {}}) == {}
    await converge(stage, {"router.a": {"external_network_id": ""}})
    assert not stage.cloud.row("router", stage["router.a"]["id"])["external_gateway_info"]


async def test_an_empty_value_clears_what_the_configuration_has_set(stage):
    configuration = site(stage.project)
    configuration["lb_listener.web"]["name"] = "web"
    configuration["secgroup.a"]["description"] = "old"
    configuration["lb_loadbalancer.web"]["security_group_ids"] = [Ref("secgroup.a")]
    configuration = {"secgroup.a": None} | configuration  # it has to come before the load balancer
    await converge(stage, configuration)

    configuration["floatingip.a"]["port_id"] = ""
    configuration["lb_listener.web"]["name"] = configuration["secgroup.a"]["description"] = ""
    configuration["lb_loadbalancer.web"]["security_group_ids"] = []
    await converge(stage, configuration)
    assert stage.project.rows("floatingip")[0]["port_id"] is None
    assert stage.project.rows("listener")[0]["name"] == stage["secgroup.a"]["description"] == ""
    assert stage.cloud.row("port", stage["lb_loadbalancer.web"]["vip_port_id"])["security_groups"] == []


async def test_an_empty_value_leaves_what_another_resource_has_set(stage):
    configuration = balancer(stage.project)
    configuration["lb_listener.web"]["default_pool_id"] = ""
    await converge(stage, configuration)
    stage.stored["lb_listener.web"].private = b""  # as in a state from upstream
    await converge(stage, configuration)
    assert stage.project.rows("listener")[0]["default_pool_id"] == stage["lb_pool.web"]["id"]


async def test_force_destroy_removes_only_the_routes_through_the_interface(stage):
    project, base = stage.project, {name: site(stage.project)[name] for name in ("network.a", "subnet.a")}
    interface = {"router_id": project.router_id, "subnet_id": Ref("subnet.a"), "force_destroy": True}
    await converge(stage, base | {"router_interface.a": interface})
    routes = [
        {"destination": f"10.10{n}.0.0/24", "nexthop": hop} for n, hop in enumerate(("10.9.0.5", "10.0.0.5"))
    ]
    project.update("router", project.router_id, routes=routes)
    await converge(stage, base)
    assert stage.cloud.row("router", project.router_id)["routes"] == routes[1:]


async def test_a_load_balancers_security_groups_are_its_ports(stage):
    configuration = {"secgroup.a": {"name": "a"}, "secgroup.b": {"name": "b"}} | balancer(stage.project)
    for group in ("secgroup.a", "secgroup.b"):
        configuration["lb_loadbalancer.web"]["security_group_ids"] = [Ref(group)]
        await converge(stage, configuration)
        port = stage.cloud.row("port", stage["lb_loadbalancer.web"]["vip_port_id"])
        assert port["security_groups"] == [stage[group]["id"]]


async def test_an_empty_list_of_security_groups_leaves_octavias_own_on_the_port(stage):
    await converge(stage, balancer(stage.project))
    group = stage.project.create("security_group", name="lb")
    port = stage.cloud.row("port", stage["lb_loadbalancer.web"]["vip_port_id"])
    port["security_groups"] = [group["id"]]
    configuration = balancer(stage.project)
    configuration["lb_loadbalancer.web"] |= {"security_group_ids": [], "name": "renamed"}
    await converge(stage, configuration)
    assert port["security_groups"] == stage["lb_loadbalancer.web"]["security_group_ids"] == [group["id"]]


@pytest.mark.parametrize(
    ("written", "changed"),
    [
        ({"protocol": "tcp", "port_range_min": 1, "port_range_max": 65535}, {"port_range_min": 2}),
        ({"protocol": "icmp", "ethertype": "IPv6"}, {"protocol": "udp"}),
    ],
)
async def test_a_rule_that_neutron_respells_is_recovered_and_not_replaced(stage, written, changed):
    rule = {"security_group_id": Ref("secgroup.a"), "direction": "ingress", "ethertype": "IPv4", **written}
    configuration = {"secgroup.a": {"name": "a"}, "secgroup_rule.a": rule}
    stage.cloud.inject(faults.lost_reply(), "POST", "network", "-rules$")
    await converge(stage, configuration)
    assert await stage.plan(configuration | {"secgroup_rule.a": rule | changed}) == {
        "secgroup_rule.a": "replace"
    }


async def test_a_distributed_routers_snat_port_is_not_taken_for_its_interface(stage):
    project, base = stage.project, {name: site(stage.project)[name] for name in ("network.a", "subnet.a")}
    await stage.apply(base)

    def add_snat_port(call):
        if call.path.endswith("add_router_interface"):
            port = project.create("port", network_id=stage["network.a"]["id"])
            port.update(device_id=project.router_id, device_owner="network:router_centralized_snat")

    stage.cloud.before.append(add_snat_port)
    interface = {"router_id": project.router_id, "subnet_id": Ref("subnet.a")}
    await converge(stage, base | {"router_interface.a": interface})
    port = stage.cloud.row("port", stage["router_interface.a"]["id"])
    assert port["device_owner"] == "network:router_interface"


async def test_an_imported_pool_is_replaced_with_its_load_balancer(stage):
    configuration = balancer(stage.project)
    configuration["lb_pool.web"] |= {"listener_id": None, "loadbalancer_id": Ref("lb_loadbalancer.web")}
    await stage.apply(configuration)
    await stage.import_("lb_pool.web", stage["lb_pool.web"]["id"])
    configuration["lb_loadbalancer.web"]["vip_address"] = "10.0.7.7"
    assert await stage.plan(configuration) == dict.fromkeys(configuration, "replace")


async def test_an_imported_pool_is_not_replaced_for_naming_its_load_balancer(stage):
    configuration = balancer(stage.project)
    await stage.apply(configuration)
    await stage.import_("lb_pool.web", pool := stage["lb_pool.web"]["id"])
    assert await stage.plan(configuration) == {}
    configuration["lb_pool.web"] |= {"listener_id": None, "loadbalancer_id": "another"}
    assert "not another" in (await stage.apply(configuration))["lb_pool.web"]
    configuration["lb_pool.web"]["loadbalancer_id"] = Ref("lb_loadbalancer.web")
    await converge(stage, configuration)
    assert stage["lb_pool.web"]["id"] == pool


TWICE = [{"address": "127.0.0.1", "protocol_port": 1, "weight": weight} for weight in (1, 2)]


@pytest.mark.parametrize(
    ("address", "arguments", "complaint"),
    [
        (
            "lb_member.a",
            member(0, pool_id="p", address="node-1"),
            "address must be an IP address, not 'node-1'",
        ),
        ("lb_member.a", member(0, pool_id="p", protocol_port=70000), "from 1 to 65535"),
        ("lb_member.a", member(0, pool_id="p", weight=1.5), "whole number"),
        ("lb_member.a", member(0, pool_id=""), "pool_id must be given"),
        ("lb_members.a", {"pool_id": "p", "member": TWICE}, "2 members have the address 127.0.0.1"),
        ("lb_pool.a", {"protocol": "TCP", "lb_method": "SOURCE_IP"}, "One of loadbalancer_id, listener_id"),
        ("lb_listener.a", {"loadbalancer_id": "l", "protocol": "tcp", "protocol_port": 1}, "one of TCP, UDP"),
        ("subnet.a", {"network_id": "n", "gateway_ip": "10.0.0.1", "no_gateway": True}, "Only one of"),
        ("router.a", {"enable_snat": True}, "needs external_network_id"),
        ("network.a", {"timeouts": {"create": "10"}}, "create must be a duration with a unit"),
        ("network.a", {"tags": ["a", None]}, "null"),
        (
            "lb_flavorprofile.a",
            {"name": "a", "provider_name": "a", "flavor_data": "[" * 9999},
            "a JSON object",
        ),
    ],
)
async def test_a_bad_argument_is_named_before_anything_is_sent(stage, address, arguments, complaint):
    with pytest.raises(Failed, match=complaint):
        await stage.plan({address: arguments})
    assert stage.cloud.log == []


async def test_a_bad_import_id_says_what_is_expected(stage):
    with pytest.raises(Failed, match="POOL_ID/ID"):
        await stage.import_("lb_member.a", "only-the-member")


async def test_a_data_source_needs_exactly_one_match(stage):
    await stage.apply({f"network.{n}": {"name": "a&b=c", "tags": [f"t{n}"]} for n in range(2)})
    assert (await stage.data("network", name="a&b=c", tags=["t1"]))["id"] == stage["network.1"]["id"]
    assert (await stage.data("network", matching_subnet_cidr="10.0.0.0/16"))["id"] == stage.project.network_id
    with pytest.raises(Failed, match=stage["network.0"]["id"]):
        await stage.data("network", name="a&b=c")
    with pytest.raises(Failed, match="and 0 do"):
        await stage.data("network", name="public", external=False)


async def test_data_sources_show_what_upstreams_do(stage):
    configuration = site(stage.project)
    configuration["port.a"]["allowed_address_pairs"] = [{"ip_address": "10.9.0.10"}]
    await stage.apply(configuration)
    port = await stage.data("port", fixed_ip="10.9.0.9")
    assert port["allowed_address_pairs"] == [{"ip_address": "10.9.0.10", "mac_address": ""}]
    assert (await stage.data("router", name="a"))["distributed"] is False
    address = await stage.data("floatingip", address=stage["floatingip.a"]["address"])
    assert address["pool"] == stage.project.external_network_id
    for pool in ("public", address["pool"]):
        assert (await stage.data("floatingip", pool=pool))["id"] == address["id"]


async def test_the_provider_block_wins_over_the_environment_and_clouds_yaml_works(
    stage, monkeypatch, tmp_path
):
    other = stage.cloud.project("other")
    monkeypatch.setenv("OS_PROJECT_ID", other.id)
    monkeypatch.setenv("OS_TOKEN", "stale")
    assert (await stage.data("router"))["id"] == stage.project.router_id

    (tmp_path / "clouds.yaml").write_text(other.clouds_yaml())
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    stage.arguments = {"cloud": "other"}
    assert (await stage.data("router"))["id"] == other.router_id


async def test_the_variables_fill_the_gaps_of_clouds_yaml_and_overrule_nothing(stage, monkeypatch, tmp_path):
    lines = stage.project.clouds_yaml().splitlines()
    (tmp_path / "clouds.yaml").write_text("\n".join(each for each in lines if "password" not in each))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    stage.arguments = {"cloud": stage.project.name}
    with pytest.raises(Failed, match=r"a password.* is missing"):
        await stage.data("router")

    monkeypatch.setenv("OS_PASSWORD", stage.project.password)
    monkeypatch.setenv("OS_PROJECT_ID", stage.cloud.project("other").id)
    monkeypatch.setenv("OS_AUTH_URL", "http://127.0.0.1:1/v3")
    assert (await stage.data("router"))["id"] == stage.project.router_id


async def test_endpoint_overrides_are_written_as_for_upstream(stage):
    await stage.data("router")
    [call] = stage.cloud.calls("GET", "network", "/routers$")
    url = call.url.partition("/v2.0")[0]
    stage.arguments["endpoint_overrides"] = {"network": f"{url}/v2.0/", "volumev3": "block-storage"}
    assert (await stage.data("router"))["id"] == stage.project.router_id
    stage.arguments["endpoint_overrides"] = {"octavia": "elsewhere"}
    with pytest.raises(Failed, match="override for load-balancer must look like"):
        await stage.data("router")


async def test_a_wrong_password_fails_at_once_and_is_not_shown(stage):
    stage.log_in(stage.project, password="not-the-password")
    error = (await stage.apply({"network.a": {}}))["network.a"]
    assert "Correct the credentials" in error and "not-the-password" not in error
    assert len(stage.cloud.calls("POST")) == 1


async def test_certificates_may_be_given_as_text(stage, tmp_path):
    authority = Authority(tmp_path)
    pair = authority.issue("client").read_text()
    stage.arguments |= {"cacert_file": authority.pem, "cert": pair, "key": pair}
    assert (await stage.data("router"))["id"] == stage.project.router_id

    stage.arguments["key"] = authority.issue("another").read_text()
    with pytest.raises(Failed, match="must be a matching PEM pair"):
        await stage.data("router")


async def test_a_provider_block_that_is_not_known_yet_can_plan_creates_and_read_nothing(stage):
    stage.arguments["password"] = UNKNOWN
    assert await stage.plan({"network.a": {}}) == {"network.a": "create"}
    with pytest.raises(Failed, match="password will be known only after apply"):
        await stage.data("router")


async def test_a_bad_tuning_variable_is_named(stage, monkeypatch):
    monkeypatch.setenv("MOORAGE_REQUEST_TIMEOUT", "90")
    with pytest.raises(Failed, match="MOORAGE_REQUEST_TIMEOUT must be a duration"):
        await stage.data("router")


async def test_cinders_own_metadata_is_sent_back_and_stays_out_of_the_plan():
    planned = {each.name: None for each in VOLUME.attributes} | {"metadata": {"team": "shop"}}
    changed = [each for each in VOLUME.attributes if each.name == "metadata"]
    edit = Edit({"metadata": {}}, planned, planned, changed, imported=False)
    body = await VOLUME.update_body(None, {"metadata": {"readonly": "True"}}, edit)
    assert (body["metadata"], planned["metadata"]) == ({"team": "shop", "readonly": "True"}, {"team": "shop"})
