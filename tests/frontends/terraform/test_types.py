"""The life of each type that test_real.py leaves out, through real OpenTofu on a sandbox with every service."""

import re
import shutil
import urllib.request
from urllib.parse import quote

import pytest

from moorage.frontends.terraform.types import RESOURCES, SOURCES
from moorage.sandbox import bootstrap
from tests.harness.e2e import eventually
from tests.harness.terraform.cli import CONFIGURATIONS, planned

SERVICES = CONFIGURATIONS / "services"
# Where the cloud itself shows each: a service, a path, and for a part of something else, text that is in the reply.
PLACES = {
    "blockstorage_qos_association_v3": "cinder /qos-specs/{qos_id}/associations {volume_type_id}",
    "blockstorage_qos_v3": "cinder /qos-specs/{id}",
    "blockstorage_volume_attach_v3": "cinder /volumes/{volume_id} {host_name}",
    "blockstorage_volume_type_access_v3": "cinder /types/{volume_type_id}/os-volume-type-access {project_id}",
    "blockstorage_volume_type_v3": "cinder /types/{id}",
    "blockstorage_volume_v3": "cinder /volumes/{id}",
    "compute_aggregate_v2": "nova /os-aggregates/{id}",
    "compute_flavor_access_v2": "nova /flavors/{flavor_id}/os-flavor-access {tenant_id}",
    "compute_flavor_v2": "nova /flavors/{id}",
    "compute_instance_v2": "nova /servers/{id}",
    "compute_interface_attach_v2": "nova /servers/{instance_id}/os-interface {port_id}",
    "compute_keypair_v2": "nova /os-keypairs/{id}",
    "compute_servergroup_v2": "nova /os-server-groups/{id}",
    "compute_volume_attach_v2": "nova /servers/{instance_id}/os-volume_attachments {volume_id}",
    "dns_recordset_v2": "designate /zones/{zone_id}/recordsets {name}",
    "dns_transfer_request_v2": "designate /zones/tasks/transfer_requests/{id}",
    "dns_zone_share_v2": "designate /zones/{zone_id}/shares {id}",
    "dns_zone_v2": "designate /zones/{id}",
    "identity_application_credential_v3": "keystone /users/{user}/application_credentials/{id}",
    "identity_ec2_credential_v3": "keystone /users/{user_id}/credentials/OS-EC2/{id}",
    "identity_endpoint_v3": "keystone /endpoints/{id}",
    "identity_group_v3": "keystone /groups/{id}",
    "identity_inherit_role_assignment_v3": "keystone /role_assignments?group.id={group_id} {role_id}",
    "identity_limit_v3": "keystone /limits/{id}",
    "identity_project_v3": "keystone /projects/{id}",
    "identity_registered_limit_v3": "keystone /registered_limits/{id}",
    "identity_role_assignment_v3": "keystone /role_assignments?user.id={user_id} {role_id}",
    "identity_role_v3": "keystone /roles/{id}",
    "identity_service_v3": "keystone /services/{id}",
    "identity_user_membership_v3": "keystone /groups/{group_id}/users {user_id}",
    "identity_user_v3": "keystone /users/{id}",
    "images_image_access_v2": "glance /images/{image_id}/members {member_id}",
    "images_image_v2": "glance /images/{id}",
    "keymanager_container_v1": "barbican /containers/{id}",
    "keymanager_order_v1": "barbican /orders/{id}",
    "keymanager_secret_v1": "barbican /secrets/{id}",
    "networking_address_group_v2": "neutron /address-groups/{id}",
    "networking_addressscope_v2": "neutron /address-scopes/{id}",
    "networking_bgp_peer_v2": "neutron /bgp-peers/{id}",
    "networking_bgp_speaker_v2": "neutron /bgp-speakers/{id}",
    "networking_port_secgroup_associate_v2": "neutron /ports/{id} {security_group_ids[0]}",
    "networking_portforwarding_v2": "neutron /floatingips/{floatingip_id}/port_forwardings {id}",
    "networking_qos_bandwidth_limit_rule_v2": "neutron /qos/policies/{qos_policy_id} max_kbps",
    "networking_qos_dscp_marking_rule_v2": "neutron /qos/policies/{qos_policy_id} dscp_mark",
    "networking_qos_minimum_bandwidth_rule_v2": "neutron /qos/policies/{qos_policy_id} min_kbps",
    "networking_qos_policy_v2": "neutron /qos/policies/{id}",
    "networking_rbac_policy_v2": "neutron /rbac-policies {id}",
    "networking_router_route_v2": "neutron /routers/{router_id} {destination_cidr}",
    "networking_router_routes_v2": "neutron /routers/{id} {routes[0][destination_cidr]}",
    "networking_segment_v2": "neutron /segments?network_id={network_id} {id}",
    "networking_subnet_route_v2": "neutron /subnets/{subnet_id} {destination_cidr}",
    "networking_subnetpool_v2": "neutron /subnetpools/{id}",
    "networking_trunk_v2": "neutron /trunks/{id}",
    "objectstorage_container_v1": "swift /AUTH_{project}/{id}",
    "objectstorage_object_v1": "swift /AUTH_{project}/{id}",
}
# These are settings or records, which nothing deletes.
LASTING = r"quota|objectstorage_account|tempurl|transfer_accept"
IMPORT_IDS = {
    "dns_zone_share_v2": "{zone_id}/{id}",
    "lb_member_v2": "{pool_id}/{id}",
    "networking_portforwarding_v2": "{floatingip_id}/{id}",
}


def blocks(path, word):
    """Returns {address: body} for the resources or the data sources of a file."""
    found = re.findall(rf'(?ms)^{word} "(\w+)" "(\w+)" {{(.*?)^}}', path.read_text())
    return {f"{type_}.{name}": body for type_, name, body in found}


def short(address):
    return address.partition(".")[0].removeprefix("openstack_")


def test_every_type_is_in_a_configuration():
    files = [CONFIGURATIONS / "everything.tf", *SERVICES.glob("*.tf")]
    resources, sources = (
        {f"openstack_{short(address)}" for path in files for address in blocks(path, word)}
        for word in ("resource", "data")
    )
    assert resources == set(RESOURCES)
    assert set(SOURCES) - sources == {"openstack_blockstorage_snapshot_v3", "openstack_networking_agent_v2"}


@pytest.fixture
def sandbox(full_sandbox):
    return full_sandbox


@pytest.mark.sandbox
@pytest.mark.long
@pytest.mark.parametrize("name", ["compute.tf", "networking.tf", "identity.tf"])
def test_each_is_created_updated_imported_destroyed_and_missed(name, tofu, project, new_project):
    written = blocks(SERVICES / name, "resource")
    variables = {
        "project": project.id,
        "other_project": new_project().id,
        "network": project.network_id,
        "subnet": project.subnet_id,
    }

    def present(state):
        """Returns the addresses of those that the cloud has."""
        found = set()
        for address in filter(lambda each: short(each) in PLACES, state):
            service, path, *text = PLACES[short(address)].split()
            values = {"user": project.user_id, "project": project.id} | state[address]
            clients = project.admin if "openstack.admin" in written[address] else project.api
            reply = clients.client(service).request(
                "GET", path.format(**values | {"id": quote(values["id"])})
            )
            assert reply.status in (200, 204, 404), address
            if reply.status != 404 and all(each.format(**values) in str(reply.body) for each in text):
                found.add(address)
        return found

    def check():
        tofu.assert_converged()
        pairs = tofu.outputs()["pairs"]
        assert {key: pair[0] for key, pair in pairs.items()} == {key: pair[1] for key, pair in pairs.items()}
        assert present(tofu.state()) == {address for address in written if short(address) in PLACES}

    shutil.copy(SERVICES / "common.tf", tofu.folder)
    tofu.set(**variables)
    tofu.use(f"services/{name}").apply()
    check()

    tofu.set(**variables, edited=True)
    edited = [address for address, body in written.items() if re.search(r"local\.|var\.edited", body)]
    assert planned(tofu.apply("-json")) == dict.fromkeys(edited, "update")
    check()
    state, state_file = tofu.state(), tofu.folder / "terraform.tfstate"
    stored = state_file.read_text()

    state_file.unlink()
    imports = tofu.folder / "imports.tf"
    importable = [address for address in state if "tempurl" not in address]
    imports.write_text(
        "".join(
            f'import {{\n  to = {each}\n  id = "{IMPORT_IDS.get(short(each), "{id}").format(**state[each])}"\n}}\n'
            for each in importable
        )
    )
    actions = planned(tofu.apply("-json"))
    assert {each: actions[each] for each in importable if actions[each] not in ("import", "update")} == {}
    imports.unlink()
    check()
    assert [tofu.state()[each]["id"] for each in importable] == [state[each]["id"] for each in importable]

    # First the parts alone, since their parents would take them along.
    parts = {address for address in state if len(PLACES.get(short(address), "").split()) == 3}
    tofu.destroy(*(f"-target={address}" for address in sorted(parts)))
    assert not present(state) & parts
    tofu.destroy()
    assert not present(state)
    # Data may be encrypted with the key that an order has made, so that stays.
    keys = [each["secret_ref"].rpartition("/")[2] for address, each in state.items() if "_order_" in address]
    assert project.leftovers() == [f"secret {id}" for id in keys]

    # To the earlier state, all that was a deletion from outside.
    state_file.write_text(stored)
    actions = tofu.changes()
    assert {each: actions.get(each) for each in state if not re.search(LASTING, each)} == {
        each: "create" for each in state if not re.search(LASTING, each)
    }


@pytest.mark.sandbox
def test_a_containers_sync_key_reaches_swift_and_no_plan_or_state(tofu, project):
    for key in ("sesame", "simsim", ""):
        block = f'name = "a"\ncontainer_sync_key = "{key}"'
        shown = tofu.write(f'resource "openstack_objectstorage_container_v1" "it" {{\n{block}\n}}').apply()
        headers = project.api.client("swift").expect("HEAD", f"/AUTH_{project.id}/a").headers
        assert headers.get("X-Container-Sync-Key", "") == key
        assert not re.search("sesame|simsim", shown + str(tofu.state()))
    tofu.assert_converged()


@pytest.mark.sandbox
def test_a_snapshot_and_an_agent_are_found_and_a_temporary_url_opens(tofu, project, sandbox):
    cinder = project.api.cinder
    volume = cinder.post("/volumes", {"volume": {"size": 3}})["volume"]["id"]
    eventually(lambda: cinder.get(f"/volumes/{volume}")["volume"]["status"] == "available", "the volume")
    cinder.post("/snapshots", {"snapshot": {"volume_id": volume, "name": "nightly"}})
    with bootstrap.database(sandbox.path / "data/neutron.db") as neutron:  # the sandbox runs no agent
        neutron.execute(
            "INSERT INTO agents (id, host, agent_type, binary, topic, configurations, created_at, started_at,"
            " heartbeat_timestamp) VALUES (?1, ?1, 'Metering agent', 'meter', 'metering', '{\"n\": 1}', ?2, ?2, ?2)",
            (project.network_id, "2020-01-02 03:04:05"),
        )
    tofu.write(f"""
        provider "openstack" {{
          alias = "admin"
          cloud = "admin"
        }}
        data "openstack_blockstorage_snapshot_v3" "it" {{ name = "nightly" }}
        data "openstack_networking_agent_v2" "it" {{
          provider = openstack.admin
          host     = "{project.network_id}"
        }}
        resource "openstack_objectstorage_container_v1" "it" {{
          name     = "files"
          metadata = {{ Temp-URL-Key = "sesame" }}
        }}
        resource "openstack_objectstorage_object_v1" "it" {{
          container_name = openstack_objectstorage_container_v1.it.name
          name           = "a b/café"
          content        = "hello"
        }}
        resource "openstack_objectstorage_tempurl_v1" "it" {{
          container = openstack_objectstorage_object_v1.it.container_name
          object    = openstack_objectstorage_object_v1.it.name
          digest    = "sha256"
          ttl       = 600
        }}
        output "size" {{ value = data.openstack_blockstorage_snapshot_v3.it.size }}
        output "agent" {{ value = data.openstack_networking_agent_v2.it.configurations }}
    """).apply()

    assert tofu.outputs() == {"size": 3, "agent": {"n": "1"}}
    with urllib.request.urlopen(tofu.state()["openstack_objectstorage_tempurl_v1.it"]["url"]) as reply:
        assert reply.read() == b"hello"
