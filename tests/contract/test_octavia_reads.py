"""Octavia's filters, pages and status tree."""

from urllib.parse import parse_qs, urlsplit

import pytest

from tests.harness.contract import refused
from tests.harness.samples import NOWHERE


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("name=web", "web"),
        ("name=we", ""),
        ("tags=red,blue", "web"),
        ("tags=red&tags=all", "api web"),
        ("tags-any=red,blue", "api web"),
        ("not-tags=red,blue", "api spare"),
        ("not-tags-any=red,blue", "spare"),
        ("provisioning_status=ACTIVE&admin_state_up=true", "api spare web"),
    ],
)
def test_filters_test_for_equality_or_tags(api, tree, query, names):
    assert (
        sorted(row["name"] for row in api.read(f"/pools?loadbalancer_id={tree.lb_id}&{query}"))
        == names.split()
    )


def test_each_kind_has_its_own_filter_by_parent(api, tree):
    assert len(api.read(f"/listeners?loadbalancer_id={tree.lb_id}")) == 1
    assert len(api.read(f"/healthmonitors?pool_id={tree.web_id}")) == 1
    assert len(api.read(f"/l7policies?listener_id={tree.listener_id}")) == 1
    assert len(api.read(f"/loadbalancers?vip_port_id={tree.reply['vip_port_id']}")) == 1
    for query in (
        "healthmonitors?loadbalancer_id=x",
        "l7policies?loadbalancer_id=x",
        "pools?listener_id=x",
        "pools?since=x",
    ):
        refused(api.octavia(f"GET /{query}"), 400, "One or more arguments are either duplicate or invalid")
    assert api.octavia("GET /members").status == 404


def test_several_ids_cannot_be_asked_for_at_once(api, tree):
    assert api.octavia(f"GET /pools?id={tree.web_id}&id={tree.api_id}").status == 500
    assert api.read(f"/pools?id={tree.web_id},{tree.api_id}") == []


def test_fields_must_be_repeated(api, tree):
    assert api.read(f"/pools?id={tree.web_id}&fields=id&fields=name") == [{"id": tree.web_id, "name": "web"}]
    assert api.read(f"/pools?id={tree.web_id}&fields=id,name") == [{}]


def test_a_full_page_has_a_next_link_that_drops_filters_and_fields(api, tree):
    query = f"GET /pools?loadbalancer_id={tree.lb_id}&fields=id&limit="
    page = api.octavia(query + "3").body
    [link] = page["pools_links"]
    assert (link["rel"], parse_qs(urlsplit(link["href"]).query)) == (
        "next",
        {"limit": ["3"], "marker": [page["pools"][2]["id"]]},
    )
    assert api.octavia(query + "4").body["pools_links"] == []
    rest = api.octavia(f"{query}3&marker={page['pools'][0]['id']}").body
    assert (rest["pools"], [link["rel"] for link in rest["pools_links"]]) == (page["pools"][1:], ["previous"])
    refused(api.octavia(f"{query}3&marker={NOWHERE}"), 400, "is not valid")
    assert "limit=None" in api.octavia(query + "0").body["pools_links"][0]["href"]


def test_tags_any_can_end_a_list_early_with_no_link(api, tree):
    page = api.octavia("GET /pools?tags-any=all,red,blue&limit=2").body
    assert (len(page["pools"]), page["pools_links"]) == (1, [])


def test_the_status_tree_leaves_out_unattached_pools(api, tree):
    [listener] = api.read(f"{tree.lb}/status")["loadbalancer"]["listeners"]
    pools = {pool["name"]: pool for pool in listener["pools"]}
    assert pools.keys() == {"web", "api"}
    assert pools["web"]["health_monitor"]["type"] == "HTTP"
    assert sorted(member["address"] for member in pools["web"]["members"]) == ["127.0.0.1", "127.0.0.2"]


def test_another_project_is_refused_and_an_admin_sees_all(world, tree):
    policy = "Policy does not allow this request to be performed."
    refused(world.other.octavia(f"GET {tree.lb}"), 403, policy)
    refused(world.other.octavia(f"GET /loadbalancers?project_id={world.project.id}"), 403, policy)
    assert world.other.read("/loadbalancers") == []
    assert len(world.admin.read(f"/loadbalancers?id={tree.lb_id}")) == 1


def test_the_root_lists_every_version_without_a_token(world):
    versions = world.send("octavia", "GET", "/").body["versions"]
    assert [version["id"] for version in versions] == [f"v2.{minor}" for minor in range(31)]
    assert versions[-1]["status"] == "CURRENT"
