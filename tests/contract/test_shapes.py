"""The model's rows have the keys and the types of the real ones."""

import pytest

from tests.harness.samples import PUBLIC_KEY, binary

pytestmark = pytest.mark.sandbox


def shape(value, path=""):
    """Every path into `value`, with the type that it ends in."""
    if isinstance(value, dict):
        return {(path, "dict")}.union(*(shape(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return {(path, "list")}.union(*(shape(item, f"{path}[]") for item in value))
    return {(path, type(value).__name__)}


def octavia(world):
    tree = world.tree
    paths = [
        getattr(tree, name)
        for name in ("lb", "listener", "web", "api", "member", "monitor", "policy", "rule")
    ]
    paths += [f"{tree.lb}/status", f"{tree.lb}/stats", "/providers", f"/quotas/{world.project.id}"]
    rows = [world.api.octavia(f"GET {path}").body for path in paths]
    return {"created": tree.reply, "root": world.send("octavia", "GET", "/").body, **dict(enumerate(rows))}


def neutron(world):
    api, project = world.api, world.project
    port = api.make("port", network_id=project.network_id)
    floating = api.make("floatingip", floating_network_id=project.external_network_id, port_id=port["id"])
    paths = [
        f"/networks/{project.network_id}",
        f"/networks/{project.external_network_id}",
        f"/subnets/{project.subnet_id}",
    ]
    paths += [
        f"/routers/{project.router_id}",
        f"/ports?device_id={project.router_id}",
        f"/ports/{port['id']}",
    ]
    paths += [
        f"/floatingips/{floating['id']}",
        "/security-groups?name=default",
        "/extensions/router",
        f"/security-group-rules?security_group_id={port['security_groups'][0]}",
    ]
    rows = [api.neutron(f"GET {path}").body for path in paths]
    return {"root": world.send("neutron", "GET", "/").body, **dict(enumerate(rows))}


def keystone_and_barbican(world):
    api, body = world.api, {"application_credential": {"name": "shape"}}
    api.barbican("POST /secrets", {"name": "shape", **binary(b"x")})
    return {
        "token": api.login.body,
        "delegated": world.blind.login.body,
        "credential": api.keystone(f"POST /users/{world.project.user_id}/application_credentials", body).body,
        "root": world.send("keystone", "GET", "/").body,
        "secrets": api.barbican("GET /secrets?name=shape").body,
    }


def nova_and_glance(world):
    api, server = world.api, world.server
    api.nova("POST /os-keypairs", {"keypair": {"name": "shape", "public_key": PUBLIC_KEY}})
    paths = [
        server.path,
        "/servers/detail?name=web",
        "/servers?name=web",
        f"{server.path}/os-interface",
        "/flavors/small",
    ]
    paths += ["/os-availability-zone", "/os-keypairs/shape"]
    rows = {
        f"{n} {version}": api.nova(f"GET {path}", None, version).body
        for n, path in enumerate(paths)
        for version in ("2.1", "2.60", "2.96")
    }
    for row in rows.values():
        for each in row.get("servers") or [row.get("server", {})]:
            each["addresses"] = list(each.get("addresses", {}).values())  # the keys are names of networks
    rows["limits"] = api.nova("GET /limits").body
    rows["quota"] = api.nova(f"GET /os-quota-sets/{world.project.id}/detail").body
    return {"created": server.reply.body, "images": api.glance("GET /images?name=blank").body, **rows}


@pytest.mark.parametrize("rows", [octavia, neutron, keystone_and_barbican, nova_and_glance])
def test_rows_have_the_same_keys_and_types(model, real, rows):
    modelled, actual = shape(rows(model)), shape(rows(real))
    # A credential's roles have links in some runs only: the sandbox's Keystone shares its cached objects.
    actual = {each for each in actual if ".application_credential.roles[].links" not in each[0]}
    assert {"invented": sorted(modelled - actual), "missing": sorted(actual - modelled)} == {
        "invented": [],
        "missing": [],
    }
