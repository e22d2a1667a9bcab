"""Moving between this provider and the upstream one. Most of it needs a build of that provider; see `spelling`."""

import json

import pytest

from tests.harness.terraform import spelling
from tests.harness.terraform.cli import CONFIGURATIONS, OURS, UPSTREAM
from tests.harness.terraform.stage import Ref

BOTH = f"""
terraform {{
  required_providers {{
    openstack = {{ source = "{UPSTREAM}" }}
    moorage   = {{ source = "{OURS}" }}
  }}
}}
"""
# As the SDK stores it: the timeouts in nanoseconds, under a key of its own.
PRIVATE = {"e2bfb730-ecaa-11e6-8f88-34363bc7c4c0": {"create": 600_000_000_000}}


async def test_a_state_in_upstreams_shape_plans_nothing_and_keeps_its_spelling(stage):
    project = stage.project
    lb = project.create("loadbalancer", vip_subnet_id=project.subnet_id)
    listener = project.create("listener", loadbalancer_id=lb["id"], protocol="TCP", protocol_port=80)
    pool = project.create("pool", listener_id=listener["id"], protocol="TCP", lb_algorithm="ROUND_ROBIN")
    member = project.create("member", pool["id"], address="127.0.1.1", protocol_port=80)
    port = project.create(
        "port", network_id=project.network_id, allowed_address_pairs=[{"ip_address": "10.0.9.9"}]
    )
    common = {"region": project.region, "tenant_id": project.id, "timeouts": None, "admin_state_up": True}
    unset = {"name": "", "description": "", "tags": []}
    written = {
        "lb_listener.a": {
            **unset,
            "id": listener["id"],
            "loadbalancer_id": lb["id"],
            "protocol": "TCP",
            "protocol_port": 80,
            "client_authentication": "NONE",
            "hsts_max_age": 0,
            "hsts_preload": False,
            "insert_headers": {},
            "allowed_cidrs": [],
            "default_tls_container_ref": "",
            "default_pool_id": "",
            "tls_versions": [],
        },
        "lb_pool.a": {
            "id": pool["id"],
            "listener_id": listener["id"],
            "loadbalancer_id": None,
            "protocol": "TCP",
            "lb_method": "ROUND_ROBIN",
            "persistence": [],
            "tls_enabled": False,
            "tags": None,
            "name": "",
        },
        "lb_member.a": {
            "id": member["id"],
            "pool_id": pool["id"],
            "address": "127.0.1.1",
            "protocol_port": 80,
            "weight": 1,
            "subnet_id": "",
            "monitor_port": 0,
            "monitor_address": "",
            "backup": False,
        },
        "port.a": {
            **unset,
            "id": port["id"],
            "network_id": project.network_id,
            "fixed_ip": [],
            "value_specs": None,
            "allowed_address_pairs": [{"ip_address": "10.0.9.9", "mac_address": ""}],
            "binding": [
                {"host_id": "", "profile": "", "vif_details": {}, "vif_type": "", "vnic_type": "normal"}
            ],
            "retired_long_ago": "x",
        },
    }
    for address, attributes in written.items():
        await stage.load(address, common | attributes, json.dumps(PRIVATE).encode())
    configuration = {
        "lb_listener.a": {"loadbalancer_id": lb["id"], "protocol": "TCP", "protocol_port": 80},
        "lb_pool.a": {"listener_id": Ref("lb_listener.a"), "protocol": "TCP", "lb_method": "ROUND_ROBIN"},
        "lb_member.a": {"pool_id": Ref("lb_pool.a"), "address": "127.0.1.1", "protocol_port": 80},
        "port.a": {"network_id": project.network_id, "allowed_address_pairs": [{"ip_address": "10.0.9.9"}]},
    }

    assert await stage.plan(configuration) == {}

    assert {name: stage["lb_member.a"][name] for name in written["lb_member.a"]} == written["lb_member.a"]
    assert json.loads(stage.stored["port.a"].private).items() > PRIVATE.items()
    assert stage.cloud.writes("load-balancer") == stage.cloud.writes("network") == []


def test_the_schemas_are_upstreams_with_our_few_additions(upstream, new_tofu):
    tofu = new_tofu({})
    (tofu.folder / "main.tf").write_text(BOTH)
    tofu.run("init")
    schemas = json.loads(tofu.run("providers", "schema", "-json"))["provider_schemas"]
    by_source = {name.partition("/")[2]: each for name, each in schemas.items()}
    ours, theirs = by_source[OURS], by_source[UPSTREAM]

    pairs = [(ours["provider"], theirs["provider"])]
    for group in ("resource_schemas", "data_source_schemas"):
        pairs += [(schema, theirs[group][name]) for name, schema in ours[group].items()]
    assert len(pairs) == 1 + 83 + 55
    added = set()
    for our, their in pairs:
        assert our["version"] == their["version"]
        our, their = dict(_flat(our["block"])), dict(_flat(their["block"]))
        assert {name: our.get(name) for name in their} == their
        added |= our.keys() - their.keys()
    assert {name for name in added if not name.startswith("timeouts")} == {"in_error", "use_octavia"}


def _flat(block, prefix=""):
    for name, each in block.get("attributes", {}).items():
        yield prefix + name, [each.get(key) for key in ("type", "required", "optional", "computed")]
    for name, each in block.get("block_types", {}).items():
        yield prefix + name, [each.get(key) for key in ("nesting_mode", "min_items", "max_items")]
        yield from _flat(each["block"], f"{prefix}{name}.")


@pytest.mark.sandbox
@pytest.mark.parametrize(("first", "second"), [(UPSTREAM, OURS), (OURS, UPSTREAM)], ids=["theirs", "ours"])
def test_a_state_moves_between_the_providers_and_back_with_empty_plans(
    upstream, tofu, project, first, second
):
    main = tofu.folder / "main.tf"
    text = (CONFIGURATIONS / "everything.tf").read_text().replace(f'"{OURS}"', f'"{first}"')
    main.write_text(text)
    tofu.set(project=project.id)
    tofu.run("init")
    tofu.apply()
    if first == UPSTREAM:
        assert spelling.spelling(tofu.folder / "terraform.tfstate") == json.loads(spelling.RECORD.read_text())
    project.forget_calls()

    for old, new in ((first, second), (second, first)):
        tofu.switch(old, new)
        assert "0 added, 0 changed, 0 destroyed" in tofu.apply()

    single = text.replace("required_providers {", f'required_providers {{\nother = {{ source = "{second}" }}')
    for name in ("lb_member", "lb_pool", "networking_port"):
        opening = f'resource "openstack_{name}_v2" "it" {{'
        single = single.replace(opening, f"{opening}\nprovider = other")
    for content in (single, single.replace("provider = other", "")):
        main.write_text(content)
        tofu.run("init")
        assert "0 added, 0 changed, 0 destroyed" in tofu.apply()
    assert project.writes() == []

    main.write_text(text)
    if first == UPSTREAM:
        tofu.switch(UPSTREAM, OURS)
    tofu.destroy()
    assert project.leftovers() == []
