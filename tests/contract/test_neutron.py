"""Neutron's creates, unique keys, dependants, lists and policy."""

from urllib.parse import parse_qs, urlsplit

import pytest

from tests.harness.contract import refused
from tests.harness.samples import NOWHERE

KINDS = ("network", "subnet", "port", "router", "floatingip", "security_group", "security_group_rule")


def error(answer):
    return answer.status, answer.body["NeutronError"]["type"]


def least(world, kind):
    return {
        "subnet": {"network_id": world.project.network_id, "cidr": "192.0.2.0/24", "ip_version": 4},
        "port": {"network_id": world.project.network_id},
        "floatingip": {"floating_network_id": world.project.external_network_id},
        "security_group_rule": {"security_group_id": NOWHERE, "direction": "ingress"},
    }.get(kind, {})


@pytest.mark.parametrize("kind", KINDS)
def test_a_create_takes_no_id_and_keeps_no_tags(world, api, kind):
    fields = least(world, kind)
    refused(api.post(kind, id=NOWHERE, **fields), 400, "Attribute 'id' not allowed in POST")
    refused(api.post(kind, description="d" * 256, **fields), 400, "exceeds maximum length of 255")
    if kind == "port":
        assert api.make(kind, tags=["a"], **fields)["tags"] == []
    elif kind == "security_group_rule":
        refused(api.post(kind, tags=["a"], **fields), 400, "Unrecognized attribute(s) 'tags'")
    else:
        refused(api.post(kind, tags=["a"], **fields), 400, "Attribute 'tags' not allowed in POST")


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_resource_has_an_error_type_of_its_own(api, kind):
    name = kind.title().replace("_", "").replace("ingip", "ingIP")
    for method in ("GET", "DELETE"):
        assert error(api.neutron(f"{method} /{kind.replace('_', '-')}s/{NOWHERE}")) == (
            404,
            f"{name}NotFound",
        )


def test_a_floating_ip_takes_a_mark_as_a_tag_and_lists_it(world, api):
    floating = api.make("floatingip", floating_network_id=world.project.external_network_id)
    tags = ["moorage:1:aaaaaaaaaaaa:saaaaaaaaaaaa:aaaaaa:fip"]
    assert api.neutron(f"PUT /floatingips/{floating['id']}/tags", {"tags": tags}).status == 200
    [listed] = api.neutron(f"GET /floatingips?id={floating['id']}").body["floatingips"]
    assert listed["tags"] == tags


def test_a_floating_ip_from_a_subnet_that_is_gone_is_refused_as_not_found(world, api):
    assert error(api.post("floatingip", subnet_id=NOWHERE, **least(world, "floatingip"))) == (
        404,
        "SubnetNotFound",
    )


def test_tags_are_a_second_call_and_if_match_guards_a_revision(api):
    network = api.make("network")
    path = f"/networks/{network['id']}"
    assert api.neutron(f"PUT {path}/tags", {"tags": ["a"]}).body == {"tags": ["a"]}
    assert api.neutron(f"POST {path}/tags", {"tags": ["b"]}).status == 200
    assert api.neutron(f"PUT {path}/tags/c").status == 201
    assert api.neutron(f"DELETE {path}/tags/a").status == 204
    assert error(api.neutron(f"DELETE {path}/tags/a")) == (404, "TagNotFound")
    [now] = api.neutron("GET /networks?tags=b,c").body["networks"]
    assert (sorted(now["tags"]), now["revision_number"] > network["revision_number"]) == (["b", "c"], True)
    stale, fresh = ({"If-Match": f"revision_number={row['revision_number']}"} for row in (network, now))
    assert error(api.neutron(f"PUT {path}", {"network": {"name": "x"}}, stale)) == (
        412,
        "RevisionNumberConstraintFailed",
    )
    assert api.neutron(f"DELETE {path}", None, stale).status == 412
    assert api.neutron(f"DELETE {path}", None, fresh).status == 204


def test_lists_take_many_values_refuse_unknown_keys_and_keep_filters_in_links(api):
    ids = sorted(
        row["id"]
        for row in api.neutron("POST /networks", {"networks": [{"description": "pair"}] * 2}).body["networks"]
    )
    assert len(api.neutron(f"GET /networks?id={ids[0]}&id={ids[1]}").body["networks"]) == 2
    assert api.neutron("GET /networks?description=pai").body == {"networks": []}
    refused(api.neutron("GET /networks?colour=red"), 400, "invalid attribute for filtering")
    page = api.neutron("GET /networks?description=pair&fields=id&limit=1").body
    [link] = [link["href"] for link in page["networks_links"] if link["rel"] == "next"]
    assert page["networks"] == [{"id": ids[0]}]
    assert parse_qs(urlsplit(link).query) == {
        "description": ["pair"],
        "fields": ["id"],
        "limit": ["1"],
        "marker": [ids[0]],
    }
    assert api.neutron(f"GET /networks?{urlsplit(link).query}").body["networks"] == [{"id": ids[1]}]
    assert api.neutron("GET /floatingips/?description=none").body == {"floatingips": []}


def test_addresses_are_unique_and_a_network_goes_only_after_what_is_on_it(api):
    network = api.make("network")["id"]
    subnet = api.make(
        "subnet",
        network_id=network,
        cidr="192.0.2.0/29",
        ip_version=4,
        allocation_pools=[{"start": "192.0.2.2", "end": "192.0.2.2"}],
    )["id"]
    refused(api.post("subnet", network_id=network, cidr="192.0.2.0/24", ip_version=4), 400, "overlaps")
    port = api.make("port", network_id=network)
    assert port["fixed_ips"] == [{"subnet_id": subnet, "ip_address": "192.0.2.2"}]
    for fields, expected in [
        ({}, (409, "IpAddressGenerationFailure")),
        ({"fixed_ips": port["fixed_ips"]}, (409, "IpAddressAlreadyAllocated")),
        ({"fixed_ips": [{"subnet_id": subnet, "ip_address": "198.51.100.1"}]}, (400, "InvalidIpForSubnet")),
        ({"fixed_ips": [{"ip_address": "198.51.100.1"}]}, (400, "InvalidIpForNetwork")),
        ({"fixed_ips": [], "mac_address": port["mac_address"]}, (409, "MacAddressInUse")),
    ]:
        assert error(api.post("port", network_id=network, **fields)) == expected
    found = api.neutron(f"GET /ports?network_id={network}&fixed_ips=ip_address%3D192.0.2.2").body["ports"]
    assert [row["id"] for row in found] == [port["id"]]
    assert error(api.neutron(f"DELETE /subnets/{subnet}")) == (409, "SubnetInUse")
    assert error(api.neutron(f"DELETE /networks/{network}")) == (409, "NetworkInUse")
    assert [
        api.neutron(f"DELETE {path}").status for path in (f"/ports/{port['id']}", f"/networks/{network}")
    ] == [204, 204]
    assert api.neutron(f"GET /subnets/{subnet}").status == 404


def test_a_floating_ip_needs_a_path_and_then_holds_the_router_together(world, api):
    network, external = api.make("network")["id"], {"floating_network_id": world.project.external_network_id}
    subnet = {"subnet_id": api.make("subnet", network_id=network, cidr="192.0.2.0/24", ip_version=4)["id"]}
    port = api.make("port", network_id=network)["id"]
    assert error(api.post("floatingip", port_id=port, **external)) == (
        404,
        "ExternalGatewayForFloatingIPNotFound",
    )

    router = (
        "/routers/"
        + api.make("router", external_gateway_info={"network_id": external["floating_network_id"]})["id"]
    )
    add, remove = f"PUT {router}/add_router_interface", f"PUT {router}/remove_router_interface"
    interface = api.neutron(add, subnet).body["port_id"]
    # ML2/OVN says that the subnet overlaps with itself.
    itself = f"192.0.2.0/24 of subnet {subnet['subnet_id']}"
    text = (
        f"Cidr {itself} overlaps with cidr {itself}" if world.ovn else "Router already has a port on subnet"
    )
    refused(api.neutron(add, subnet), 400, text)
    floating = api.make("floatingip", port_id=port, **external)
    assert error(api.post("floatingip", port_id=port, **external)) == (409, "FloatingIPPortAlreadyAssociated")
    assert error(api.post("floatingip", floating_ip_address=floating["floating_ip_address"], **external)) == (
        403,
        "PolicyNotAuthorized",
    )
    assert error(api.neutron(remove, subnet)) == (409, "RouterInterfaceInUseByFloatingIP")
    assert error(api.neutron(f"PUT {router}", {"router": {"external_gateway_info": {}}})) == (
        409,
        "RouterExternalGatewayInUseByFloatingIp",
    )
    assert error(api.neutron(f"DELETE /ports/{interface}")) == (409, "ServicePortInUse")
    assert error(api.neutron(f"DELETE {router}")) == (409, "RouterInUse")
    detached = api.neutron(f"PUT /floatingips/{floating['id']}", {"floatingip": {"port_id": None}}).body[
        "floatingip"
    ]
    assert (detached["router_id"], detached["fixed_ip_address"]) == (None, None)

    route = {"destination": "198.51.100.0/24", "nexthop": "192.0.2.9"}
    for _ in range(2):
        assert api.neutron(f"PUT {router}/add_extraroutes", {"router": {"routes": [route]}}).body["router"][
            "routes"
        ] == [route]
    astray = {"router": {"routes": [{**route, "nexthop": "203.0.113.1"}]}}
    assert error(api.neutron(f"PUT {router}/add_extraroutes", astray)) == (400, "InvalidRoutes")
    assert error(api.neutron(remove, subnet)) == (409, "RouterInterfaceInUseByRoute")
    for _ in range(2):
        assert (
            api.neutron(f"PUT {router}/remove_extraroutes", {"router": {"routes": [route]}}).body["router"][
                "routes"
            ]
            == []
        )
    assert api.neutron(remove, subnet).status == 200
    assert error(api.neutron(remove, subnet)) == (404, "RouterInterfaceNotFoundForSubnet")
    assert api.neutron(f"DELETE {router}").status == 204


def test_rules_are_unique_by_content_and_a_bulk_create_is_all_or_nothing(api):
    group = api.make("security_group", name="web")
    assert [rule["direction"] for rule in group["security_group_rules"]] == ["egress"] * 2
    ssh = {
        "security_group_id": group["id"],
        "direction": "ingress",
        "protocol": "tcp",
        "port_range_min": 22,
        "port_range_max": 22,
    }
    made, other = api.make("security_group_rule", **ssh), {**ssh, "port_range_max": 23}
    twin = {**ssh, "protocol": "6", "remote_ip_prefix": "0.0.0.0/0", "description": "twin"}
    refused(api.post("security_group_rule", **twin), 409, f"Rule id is {made['id']}.")

    def bulk(*rules):
        return api.neutron("POST /security-group-rules", {"security_group_rules": rules})

    assert error(bulk(other, ssh)) == (409, "SecurityGroupRuleExists")
    assert error(bulk(other, other)) == (409, "DuplicateSecurityGroupRuleInPost")
    assert error(bulk({**ssh, "port_range_min": 30})) == (400, "SecurityGroupInvalidPortRange")
    assert error(bulk({**ssh, "remote_ip_prefix": "::/0"})) == (400, "SecurityGroupRuleParameterConflict")
    assert (
        len(
            api.neutron(f"GET /security-group-rules?security_group_id={group['id']}").body[
                "security_group_rules"
            ]
        )
        == 3
    )
    wide = {**ssh, "port_range_min": 1, "port_range_max": 65535, "remote_ip_prefix": "192.0.2.7/24"}
    stored = bulk(other, wide).body["security_group_rules"][1]
    assert [stored[key] for key in ("port_range_min", "port_range_max", "remote_ip_prefix")] == [
        None,
        None,
        "192.0.2.7/24",
    ]


def test_a_port_holds_its_groups_and_needs_port_security_for_groups_and_pairs(world, api):
    group = api.make("security_group", name="held")["id"]
    port = api.make("port", network_id=world.project.network_id, security_groups=[group])
    put = f"PUT /ports/{port['id']}"
    assert [row["id"] for row in api.neutron(f"GET /ports?security_groups={group}").body["ports"]] == [
        port["id"]
    ]
    assert error(api.neutron(f"DELETE /security-groups/{group}")) == (409, "SecurityGroupInUse")
    assert error(api.neutron(put, {"port": {"port_security_enabled": False}})) == (
        409,
        "PortSecurityPortHasSecurityGroup",
    )
    pairs = {"allowed_address_pairs": [{"ip_address": "198.51.100.0/24"}]}
    assert api.neutron(put, {"port": pairs}).body["port"]["allowed_address_pairs"] == [
        {"ip_address": "198.51.100.0/24", "mac_address": port["mac_address"]}
    ]
    off = {"port_security_enabled": False, "security_groups": [], "allowed_address_pairs": []}
    assert api.neutron(put, {"port": off}).status == 200
    assert error(api.neutron(put, {"port": pairs})) == (409, "AddressPairAndPortSecurityRequired")
    assert error(api.neutron(put, {"port": {"security_groups": [group]}})) == (
        400,
        "PortSecurityAndIPRequiredForSecurityGroups",
    )
    assert api.neutron(f"DELETE /security-groups/{group}").status == 204


def test_quota_is_a_conflict_that_names_the_resource(world, api):
    with world.quota("neutron", "floatingip", 0):
        answer = api.post("floatingip", **least(world, "floatingip"))
        details = api.neutron(f"GET /quotas/{world.project.id}/details").body["quota"]["floatingip"]
    assert answer.body == {
        "NeutronError": {
            "type": "OverQuota",
            "message": "Quota exceeded for resources: ['floatingip'].",
            "detail": "",
        }
    }
    assert (answer.status, details["limit"], details.keys()) == (409, 0, {"limit", "used", "reserved"})


def test_other_projects_resources_are_missing_and_public_ones_are_read_only(world, api):
    external = world.project.external_network_id
    assert error(world.other.neutron(f"GET /networks/{world.project.network_id}")) == (404, "NetworkNotFound")
    assert error(api.neutron(f"PUT /networks/{external}", {"network": {"name": "public"}})) == (
        403,
        "PolicyNotAuthorized",
    )
    assert len(api.neutron(f"GET /subnets?network_id={external}&ip_version=4").body["subnets"]) == 1


def test_without_reader_creates_succeed_and_nothing_can_be_read_back(world):
    blind = world.blind
    assert "tags" not in blind.make("security_group")
    assert "reader" not in [role["name"] for role in blind.login.body["token"]["roles"]]
    network, router = blind.make("network")["id"], blind.make("router")["id"]
    subnet = blind.make("subnet", network_id=network, cidr="192.0.2.0/24", ip_version=4)["id"]
    assert [
        row["router:external"] for row in blind.neutron("GET /networks?name=&name=public").body["networks"]
    ] == [True]
    for kind in ("routers", "ports", "security-groups"):
        assert blind.neutron(f"GET /{kind}").body == {kind.replace("-", "_"): []}
    hidden = {"type": "HTTPNotFound", "message": "The resource could not be found.", "detail": ""}
    for line, body, expected in [
        (f"GET /networks/{network}", None, hidden),
        (f"GET /subnets/{subnet}", None, hidden),
        (f"GET /routers/{router}", None, {"NeutronError": hidden}),
        (f"PUT /routers/{router}/add_router_interface", {"subnet_id": subnet}, {"NeutronError": hidden}),
    ]:
        answer = blind.neutron(line, body)
        assert (answer.status, answer.body) == (404, expected)
    assert blind.octavia("GET /loadbalancers").status == 200
    refused(
        blind.octavia("POST /loadbalancers", {"loadbalancer": {"vip_subnet_id": subnet}}),
        400,
        f"Subnet {subnet} not found.",
    )
    assert [
        blind.neutron(f"DELETE {path}").status for path in (f"/networks/{network}", f"/routers/{router}")
    ] == [204, 204]


def test_the_model_claims_no_extension_that_neutron_lacks(model, world):
    def aliases(api):
        return {extension["alias"] for extension in api.neutron("GET /extensions").body["extensions"]}

    assert {"extraroute-atomic", "revision-if-match"} <= aliases(model.api) <= aliases(world.api)


def test_only_an_administrator_chooses_the_subnet_of_a_routers_gateway(world, api):
    external = world.project.external_network_id
    [subnet] = api.neutron(f"GET /subnets?network_id={external}&ip_version=4").body["subnets"]
    gateway = {"network_id": external, "external_fixed_ips": [{"subnet_id": subnet["id"]}]}
    refused(api.post("router", external_gateway_info=gateway), 403, "external_fixed_ips")
