"""What Octavia makes of creates and batches, and what it refuses."""

import pytest

from tests.harness.contract import refused
from tests.harness.samples import HTTP_POOL, MONITOR, NOWHERE, RULE, binary, member

TCP = {"protocol": "TCP", "protocol_port": 8081}
REJECT = {"action": "REJECT"}


def test_one_call_makes_the_whole_tree_with_its_tags(api, tree):
    paths = [
        tree.lb,
        tree.listener,
        tree.web,
        tree.api,
        tree.spare,
        tree.member,
        tree.monitor,
        tree.policy,
        tree.rule,
    ]
    rows = [api.read(path) for path in paths]
    assert {(row["provisioning_status"], "all" in row["tags"]) for row in rows} == {("ACTIVE", True)}
    assert tree.reply["provisioning_status"] == "PENDING_CREATE"
    assert (rows[1]["default_pool_id"], rows[1]["allowed_cidrs"]) == (tree.web_id, ["127.0.0.0/8"])
    assert rows[7]["redirect_pool_id"] == tree.api_id


def refusals(tree):
    """name: (request, body, status, text)"""
    lb, web = {"loadbalancer_id": tree.lb_id}, f"{tree.web}/members"

    def listener(**fields):
        return "POST /listeners", {"listener": {**lb, **TCP, **fields}}

    def pool(**fields):
        return "POST /pools", {"pool": {**lb, **HTTP_POOL, **fields}}

    def monitor(pool_id, **fields):
        return "POST /healthmonitors", {"healthmonitor": {"pool_id": pool_id, **MONITOR, **fields}}

    def policy(**fields):
        return "POST /l7policies", {"l7policy": {"listener_id": tree.listener_id, **REJECT, **fields}}

    def rule(**fields):
        return f"POST {tree.policy}/rules", {"rule": {**RULE, **fields}}

    taken = "Another member on this pool is already using ip 127.0.0.{} on protocol_port 9"
    tls = {
        "protocol": "TERMINATED_HTTPS",
        "default_tls_container_ref": f"http://127.0.0.1/v1/secrets/{NOWHERE}",
    }
    return {
        "listener with a pool": (
            *listener(protocol="HTTP", default_pool={"name": "x", **HTTP_POOL}),
            500,
            "",
        ),
        "listener with policies": (*listener(protocol="HTTP", l7policies=[REJECT]), 500, ""),
        "pool with members": (*pool(members=[member(7)]), 500, ""),
        "pool with a monitor": (*pool(healthmonitor=MONITOR), 500, ""),
        "policy with rules": (*policy(rules=[RULE]), 500, ""),
        "same port": (
            *listener(protocol_port=8080),
            409,
            "already using protocol HTTP and protocol_port 8080",
        ),
        "same member": (f"POST {web}", {"member": member(1)}, 409, taken.format(1)),
        "new member twice": (f"PUT {web}", {"members": [member(7), member(7)]}, 409, taken.format(7)),
        "old member twice": (f"PUT {web}", {"members": [member(1), member(1)]}, 400, "updated only once"),
        "second monitor": (*monitor(tree.web_id), 409, "This pool already has a health monitor"),
        "second default pool": (*pool(listener_id=tree.listener_id), 409, "already has a default pool"),
        "pool in use": (f"DELETE {tree.api}", None, 409, f"is in use by L7 policy {tree.policy_id}"),
        "repeated tag": (*pool(tags=["a", "a"]), 409, "Already an entity with that specified id."),
        "long name": (*pool(name="n" * 256), 400, "maximum character requirement of 255"),
        "long tag": (*pool(tags=["t" * 256]), 400, "maximum character requirement of 255"),
        "chosen id": (*pool(id=NOWHERE), 400, "Unknown attribute for argument pool_.pool: id"),
        "member description": (
            f"POST {web}",
            {"member": member(7, description="")},
            400,
            "Unknown attribute",
        ),
        "changed port": (
            f"PUT {tree.listener}",
            {"listener": {"protocol_port": 1}},
            400,
            "Unknown attribute",
        ),
        "changed protocol": (f"PUT {tree.web}", {"pool": {"protocol": "TCP"}}, 400, "Unknown attribute"),
        "changed monitor type": (
            f"PUT {tree.monitor}",
            {"healthmonitor": {"type": "TCP"}},
            400,
            "Unknown attribute",
        ),
        "missing field": (
            "POST /pools",
            {"pool": {**lb, "protocol": "TCP"}},
            400,
            "Mandatory field missing.",
        ),
        "bad address": (f"POST {web}", {"member": member(300)}, 400, "Value should be IPv4 or IPv6 format"),
        "unknown subnet": (
            f"POST {web}",
            {"member": member(7, subnet_id=NOWHERE)},
            400,
            f"Subnet {NOWHERE} not found.",
        ),
        "unknown pool": (*listener(default_pool_id=NOWHERE), 404, f"Pool {NOWHERE} not found."),
        "unknown member": (f"PUT {web}/{NOWHERE}", {"member": {}}, 404, f"Member {NOWHERE} not found."),
        "unknown monitor": (
            f"GET /healthmonitors/{NOWHERE}",
            None,
            404,
            f"Health Monitor {NOWHERE} not found.",
        ),
        "unknown policy": (f"GET /l7policies/{NOWHERE}", None, 404, f"L7 Policy {NOWHERE} not found."),
        "unknown rule": (f"GET {tree.policy}/rules/{NOWHERE}", None, 404, f"L7 Rule {NOWHERE} not found."),
        "pool of another protocol": (
            *listener(protocol="UDP", default_pool_id=tree.spare_id),
            400,
            "is invalid while",
        ),
        "headers on TCP": (*listener(insert_headers={"X-Forwarded-For": "true"}), 400, "not a valid option"),
        "CIDR of another family": (*listener(allowed_cidrs=["::/0"]), 400, "IP version incompatible"),
        "TLS without a certificate": (*listener(protocol="TERMINATED_HTTPS"), 400, "must be provided"),
        "unknown certificate": (*listener(**tls), 400, "Could not retrieve certificate"),
        "path on a TCP monitor": (
            *monitor(tree.spare_id, type="TCP", url_path="/"),
            400,
            "url_path is not a valid",
        ),
        "UDP monitor on HTTP": (*monitor(tree.spare_id, type="UDP-CONNECT"), 400, "only supported for pools"),
        "algorithm of OVN": (
            *pool(lb_algorithm="SOURCE_IP_PORT"),
            501,
            "does not support a requested option",
        ),
        "redirect to nowhere": (*policy(action="REDIRECT_TO_POOL"), 400, "Invalid L7 Policy arguments"),
        "space in a path": (*rule(value="/a b"), 400, "Invalid characters"),
        "broken regex": (*rule(compare_type="REGEX", value="("), 400, "Unable to parse regular expression"),
    }


class Anything:
    def __getattr__(self, name):
        return ""


@pytest.mark.parametrize("case", refusals(Anything()))
def test_a_refused_write_says_why_and_changes_nothing(api, tree, case):
    line, body, status, text = refusals(tree)[case]
    answer = api.octavia(line, body)
    refused(answer, status, text)
    assert answer.body.keys() == {"faultcode", "faultstring", "debuginfo"}
    lb = api.read(tree.lb)
    assert (lb["provisioning_status"], len(lb["listeners"]), len(lb["pools"])) == ("ACTIVE", 1, 3)


def create(world, **fields):
    return world.api.octavia(
        "POST /loadbalancers", {"loadbalancer": {"vip_subnet_id": world.project.subnet_id, **fields}}
    )


def leaked_ports(api):
    """Deletes the VIP ports that no load balancer has, and says how many there were."""
    used = {lb["vip_port_id"] for lb in api.read("/loadbalancers")}
    ports = api.neutron("GET /ports?device_owner=Octavia").body["ports"]
    leaked = [
        port for port in ports if port["name"] == f"octavia-{port['device_id']}" and port["id"] not in used
    ]
    return sum(api.neutron(f"DELETE /ports/{port['id']}").status == 204 for port in leaked)


def test_a_load_balancer_is_refused_before_its_port_is_made(world, api, tree):
    refused(create(world, id=NOWHERE), 400, "Unknown attribute for argument load_balancer.loadbalancer: id")
    refused(create(world, listeners=[{**TCP, "id": NOWHERE}]), 400, "Unknown attribute")
    refused(create(world, vip_subnet_id=NOWHERE), 400, f"Subnet {NOWHERE} not found.")
    refused(create(world, provider="other"), 400, "Provider 'other' is not enabled.")
    refused(create(world, flavor_id=NOWHERE), 400, "Invalid flavor_id.")
    refused(create(world, vip_port_id=tree.reply["vip_port_id"]), 400, "is already used by device")
    refused(create(world, vip_address=tree.reply["vip_address"]), 409, "The VIP IP address is already in use")
    with world.quota("octavia", "loadbalancer", 0):
        refused(create(world), 403, "Quota has been met for resources: Load Balancer")
    with world.quota("neutron", "port", 0):
        refused(
            create(world),
            409,
            "The VIP IP address is already in use: Quota exceeded for resources: ['port'].",
        )
    assert leaked_ports(api) == 0


def test_a_refusal_of_a_child_leaks_the_vip_port(world, api):
    pool = {"name": "web", **HTTP_POOL, "members": [member(1)]}
    listener = {**TCP, "default_pool": {"name": "web", "protocol": "HTTP"}}
    refused(create(world, pools=[pool], listeners=[listener]), 400, "Pool names must be unique")
    with world.quota("octavia", "member", 0):
        refused(create(world, pools=[pool]), 403, "Quota has been met for resources: Member")
    assert leaked_ports(api) == 2


def test_a_nested_pool_with_tls_must_name_the_settings_that_it_leaves_to_the_defaults(world, api):
    pool = {"name": "web", **HTTP_POOL, "tls_enabled": True}
    refused(create(world, pools=[pool]), 500, "tls_ciphers")
    leaked_ports(api)
    pool |= dict.fromkeys(("tls_ciphers", "tls_versions", "alpn_protocols"))
    made = create(world, pools=[pool]).body["loadbalancer"]
    assert made["pools"][0]["tls_versions"] == ["TLSv1.2", "TLSv1.3"]
    path = f"/loadbalancers/{made['id']}"
    world.until(lambda: api.read(path)["provisioning_status"] == "ACTIVE")
    assert api.octavia(f"DELETE {path}?cascade=true").status == 204
    world.until(lambda: api.octavia(f"GET {path}").status == 404)


def test_a_secret_that_is_no_bundle_is_refused(api, tree):
    ref = api.barbican("POST /secrets", binary(b"nonsense")).body["secret_ref"]
    listener = {
        "loadbalancer_id": tree.lb_id,
        **TCP,
        "protocol": "TERMINATED_HTTPS",
        "default_tls_container_ref": ref,
    }
    refused(api.octavia("POST /listeners", {"listener": listener}), 400, "The PKCS12 bundle is unreadable.")


def test_a_batch_matches_by_address_and_port_and_a_repeat_heals_a_failed_one(world, api, tree):
    path = f"{tree.api}/members"

    def batch(*members, query=""):
        with world.kept_pending():
            answer = api.octavia(f"PUT {path}{query}", {"members": members})
            assert (answer.status, answer.body, api.state(tree.lb)) == (202, None, ["PENDING_UPDATE"])
        return {int(row["address"].rpartition(".")[2]): row for row in api.read(path)}

    kept = {"name": "one", "tags": ["kept"], "subnet_id": world.project.subnet_id}
    first = batch(member(1, weight=5, backup=True, monitor_port=99, **kept))[1]
    assert batch(member(2), query="?additive_only=true")[1]["weight"] == 5

    world.fail("batch_update_members")
    rows = batch(member(1), member(3))
    assert {number: row["provisioning_status"] for number, row in rows.items()} == {1: "ERROR", 3: "ERROR"}
    assert api.state(tree.lb, tree.api) == ["ACTIVE", "ACTIVE"]
    assert (
        rows[1].items()
        >= {"id": first["id"], "weight": 1, "backup": False, "monitor_port": None, **kept}.items()
    )

    # This one changes nothing, and is a cycle all the same.
    assert [row["provisioning_status"] for row in batch(member(1), member(3)).values()] == ["ACTIVE"] * 2
    assert batch() == {}
    assert (api.octavia(f"PUT {path}", {"members": []}).status, api.state(tree.lb)) == (202, ["ACTIVE"])


def test_policies_shift_to_make_room_and_are_listed_in_order_of_creation(world, api, tree):
    def positions():
        world.settle()
        return [
            (row["id"], row["position"]) for row in api.read(f"/l7policies?listener_id={tree.listener_id}")
        ]

    body = {"listener_id": tree.listener_id, **REJECT, "position": 1}
    new = api.octavia("POST /l7policies", {"l7policy": body}).body["l7policy"]["id"]
    assert positions() == [(tree.policy_id, 2), (new, 1)]
    api.octavia(f"PUT /l7policies/{new}", {"l7policy": {"position": 50}})
    assert positions() == [(tree.policy_id, 1), (new, 2)]
    api.octavia(f"DELETE /l7policies/{new}")
    assert positions() == [(tree.policy_id, 1)]


def test_listeners_and_pools_outlive_each_other_and_can_be_deleted_in_error(world, api, tree):
    def write(line, body=None):
        answer = api.octavia(line, body)
        assert answer.status < 300, answer.body
        world.settle()
        return answer.body

    world.fail("create_listener")
    listener = write("POST /listeners", {"listener": {"loadbalancer_id": tree.lb_id, **TCP}})["listener"][
        "id"
    ]
    # The failure marks every listener, and each stays so until it or something below it is written.
    assert api.state(tree.lb, f"/listeners/{listener}", tree.listener) == ["ACTIVE", "ERROR", "ERROR"]
    pool = write("POST /pools", {"pool": {"listener_id": listener, **HTTP_POOL}})["pool"]["id"]
    assert api.read(f"/listeners/{listener}")["default_pool_id"] == pool
    assert api.state(f"/listeners/{listener}", tree.listener) == ["ACTIVE", "ERROR"]
    write(f"PUT {tree.listener}", {"listener": {"name": "http"}})
    world.mark("pool", pool, "ERROR")
    write(f"DELETE /pools/{pool}")
    assert api.read(f"/listeners/{listener}")["default_pool_id"] is None
    write(f"PUT /listeners/{listener}", {"listener": {"default_pool_id": tree.spare_id}})
    assert api.read(tree.spare)["listeners"] == [{"id": listener}]
    world.mark("listener", listener, "ERROR")
    write(f"DELETE /listeners/{listener}")
    assert api.read(tree.spare)["listeners"] == []
