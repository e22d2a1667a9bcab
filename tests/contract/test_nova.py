"""Servers, and what they need."""

import pytest

from tests.harness.contract import refused
from tests.harness.samples import NOWHERE, PUBLIC_KEY


def status(api, path):
    answer = api.nova(f"GET {path}")
    return answer.body["server"]["status"] if answer.status == 200 else answer.status


def test_a_server_keeps_its_tags_and_metadata_and_binds_its_port(world, api):
    server = world.server
    row = api.nova(f"GET {server.path}").body["server"]
    assert (server.reply.status, sorted(row["tags"]), row["metadata"]) == (
        202,
        ["blue", "red"],
        {"role": "web"},
    )
    [[address]] = row["addresses"].values()
    assert address["addr"] == server.port["fixed_ips"][0]["ip_address"]
    [port] = api.neutron(f"GET /ports?device_id={server.id}").body["ports"]
    assert (port["id"], port["device_owner"], port["status"]) == (server.port["id"], "compute:nova", "ACTIVE")
    refused(world.other.nova(f"GET {server.path}"), 404, f"Instance {server.id} could not be found.")


@pytest.mark.parametrize(
    ("fields", "code", "text"),
    [
        ({}, 409, "is still in use"),
        ({"flavorRef": "none"}, 400, "Flavor none could not be found."),
        ({"imageRef": NOWHERE}, 400, "Can not find requested image"),
        ({"networks": [{"port": NOWHERE}]}, 400, f"Port id {NOWHERE} could not be found."),
        ({"networks": "none", "key_name": "none"}, 400, "Invalid key_name provided."),
        ({"availability_zone": "none"}, 400, "The requested availability zone is not available"),
        ({"tags": ["a/b"]}, 400, "does not match"),
        ({"tags": ["t" * 61]}, 400, "is too long"),
        ({"metadata": {"a": "v" * 256}}, 400, "is too long"),
    ],
)
def test_a_create_is_refused_for_what_it_names(world, api, fields, code, text):
    refused(api.nova("POST /servers", {"server": {**world.server.body, **fields}}), code, text)


def test_quota_is_forbidden_and_names_the_resource(world, api):
    body = {"server": {**world.server.body, "networks": "none"}}
    with world.quota("nova", "cores", 2):
        refused(
            api.nova("POST /servers", body),
            403,
            "Quota exceeded for cores: Requested 2, but already used 2 of 2 cores",
        )
        limits = api.nova("GET /limits").body["limits"]["absolute"]
    assert (limits["maxTotalCores"], limits["totalCoresUsed"]) == (2, 2)


def test_microversions_decide_what_is_accepted(world, api):
    refused(api.nova("POST /servers", {"server": world.server.body}, "2.51"), 400, "'tags' was unexpected")
    refused(api.nova("GET /servers", None, "2.200"), 406, "Minimum is 2.1 and maximum is 2.104.")
    assert len(api.nova("GET /servers?tags=green", None, "2.25").body["servers"]) == 1


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("name=b.a", 1),
        ("name=w.b", 1),
        ("name=%5Eweb%24", 0),
        ("tags=red,blue", 1),
        ("tags=red,green", 0),
        ("tags-any=red,green", 1),
        ("status=ERROR", 0),
    ],
)
def test_a_name_is_an_unanchored_regular_expression(world, api, query, count):
    server = world.server  # made when it is first asked for, so before the list
    found = api.nova(f"GET /servers?{query}").body["servers"]
    assert [row["id"] for row in found] == [server.id] * count


def test_a_server_stops_and_takes_the_port_that_nova_made_with_it(world, api):
    body = {**world.server.body, "name": "brief", "networks": [{"uuid": world.project.network_id}]}
    id = api.nova("POST /servers", {"server": body}).body["server"]["id"]
    path = f"/servers/{id}"
    world.until(lambda: status(api, path) == "ACTIVE")
    given = api.make("port", network_id=world.project.network_id)["id"]
    assert api.nova(f"POST {path}/os-interface", {"interfaceAttachment": {"port_id": given}}).status == 200
    ports = [row["port_id"] for row in api.nova(f"GET {path}/os-interface").body["interfaceAttachments"]]
    refused(api.nova(f"POST {path}/action", {"os-start": None}), 409, "while it is in vm_state active")
    assert api.nova(f"POST {path}/action", {"os-stop": None}).status == 202
    world.until(lambda: status(api, path) == "SHUTOFF")
    assert api.nova(f"DELETE {path}").status == 204
    world.until(lambda: status(api, path) == 404)
    left = api.neutron(f"GET /ports?id={ports[0]}&id={ports[1]}").body["ports"]
    assert [(port["id"], port["device_id"]) for port in left] == [(given, "")]
    changed = api.nova("GET /servers/detail?name=brief&changes-since=2020-01-01T00:00:00Z").body["servers"]
    assert [(row["id"], row["status"]) for row in changed] == [(id, "DELETED")]


def test_no_server_is_given_a_port_that_names_a_device(world, api):
    port = api.make("port", network_id=world.project.network_id, device_id=f"lb-{NOWHERE}")["id"]
    body = {**world.server.body, "networks": [{"port": port}]}
    refused(api.nova("POST /servers", {"server": body}), 409, "is still in use")


def test_key_pairs_have_unique_names_and_server_groups_do_not(api):
    key = {"keypair": {"name": "key", "public_key": PUBLIC_KEY}}
    assert api.nova("POST /os-keypairs", key).body["keypair"]["fingerprint"].startswith("0f:a2:0a")
    refused(api.nova("POST /os-keypairs", key), 409, "Key pair 'key' already exists.")
    assert [api.nova("DELETE /os-keypairs/key").status for _ in range(2)] == [204, 404]
    group = {"server_group": {"name": "group", "policies": ["soft-anti-affinity"]}}
    for _ in range(2):
        assert api.nova("POST /os-server-groups", group).status == 200
    rows = api.nova("GET /os-server-groups", None, "2.64").body["server_groups"]
    assert [row["policy"] for row in rows] == ["soft-anti-affinity"] * 2
    assert [api.nova(f"DELETE /os-server-groups/{row['id']}").status for row in rows] == [204, 204]


def test_a_soft_deleted_server_is_unlisted_and_keeps_its_port_until_its_deletion_is_forced(world, api):
    port = api.make("port", network_id=world.project.network_id)["id"]
    body = {**world.server.body, "name": "soft", "tags": ["soft"], "networks": [{"port": port}]}
    id = api.nova("POST /servers", {"server": body}).body["server"]["id"]
    path = f"/servers/{id}"
    world.until(lambda: status(api, path) == "ACTIVE")

    def bound_to():
        return api.neutron(f"GET /ports/{port}").body["port"]["device_id"]

    with world.soft_deleting():
        assert api.nova(f"DELETE {path}").status == 204
        world.until(lambda: status(api, path) == "SOFT_DELETED")
        row = api.nova(f"GET {path}").body["server"]
        assert (row["tags"], row["OS-EXT-STS:task_state"], bound_to()) == (["soft"], None, id)
        assert api.nova("GET /servers/detail?tags=soft").body["servers"] == []
        refused(api.nova("POST /servers", {"server": body}), 409, "is still in use")
        assert api.nova(f"POST {path}/action", {"forceDelete": None}).status == 202
        world.until(lambda: status(api, path) == 404)
    assert bound_to() == ""
    assert api.neutron(f"DELETE /ports/{port}").status == 204


def test_a_port_that_names_a_server_that_is_gone_is_refused_and_its_owner_can_free_it(world, api):
    port = api.make(
        "port", network_id=world.project.network_id, device_id=NOWHERE, device_owner="compute:nova"
    )
    body = {**world.server.body, "networks": [{"port": port["id"]}]}
    refused(api.nova("POST /servers", {"server": body}), 409, "is still in use")
    freed = api.neutron(f"PUT /ports/{port['id']}", {"port": {"device_id": "", "device_owner": ""}})
    assert (freed.status, freed.body["port"]["device_id"]) == (200, "")
    assert api.neutron(f"DELETE /ports/{port['id']}").status == 204


def test_a_server_group_has_a_quota_of_its_own(world, api):
    assert api.nova("GET /limits").body["limits"]["absolute"]["maxServerGroupMembers"] == 10
    group = {"server_group": {"name": "full", "policies": ["soft-anti-affinity"]}}
    id = api.nova("POST /os-server-groups", group).body["server_group"]["id"]
    body = {"server": {**world.server.body, "networks": "none"}, "os:scheduler_hints": {"group": id}}
    with world.quota("nova", "server_group_members", 0):
        refused(api.nova("POST /servers", body), 403, "Quota exceeded, too many servers in group")
    assert api.nova(f"DELETE /os-server-groups/{id}").status == 204


def test_the_console_log_is_text_of_at_most_the_lines_asked_for(world, api):
    def console(api, path=world.server.path, **asked):
        return api.nova(f"POST {path}/action", {"os-getConsoleOutput": asked})

    whole, last = console(api), console(api, length=1)
    assert (whole.status, list(whole.body), type(whole.body["output"])) == (200, ["output"], str)
    assert (last.status, len(last.body["output"].splitlines()) <= 1) == (200, True)
    refused(console(api, length="all"), 400, "Invalid input for field/attribute length")
    refused(console(api, f"/servers/{NOWHERE}"), 404, f"Instance {NOWHERE} could not be found.")
    refused(console(world.other), 404, "could not be found.")
