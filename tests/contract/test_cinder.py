"""Volumes, and what Nova does with them."""

import pytest

from tests.harness.contract import refused
from tests.harness.samples import NOWHERE


def status(api, id):
    answer = api.cinder(f"GET /volumes/{id}")
    return answer.body["volume"]["status"] if answer.status == 200 else answer.status


def volume(world, **fields):
    answer = world.api.cinder("POST /volumes", {"volume": {"size": 1, **fields}})
    assert answer.status == 202, answer.body
    id = answer.body["volume"]["id"]
    world.until(lambda: status(world.api, id) == "available")
    return id


def test_a_volume_is_found_by_its_metadata_is_its_projects_alone_and_goes(world, api):
    id = volume(world, name="data", metadata={"mark": "1", "other": "x"})
    volume(world, name="data", metadata={"mark": "2"})
    [row] = api.cinder("GET /volumes/detail?metadata=%7B%22mark%22%3A%221%22%7D").body["volumes"]
    assert (row["id"], row["bootable"], row["volume_type"]) == (id, "false", "__DEFAULT__")
    refused(world.other.cinder(f"GET /volumes/{id}"), 404, f"Volume {id} could not be found.")
    assert api.cinder(f"DELETE /volumes/{id}").status == 202
    world.until(lambda: status(api, id) == 404)


@pytest.mark.parametrize(
    ("fields", "code", "text"),
    [
        ({"size": 0}, 400, "Invalid input for field/attribute size"),
        ({"volume_type": "none"}, 404, "Volume type with name none could not be found."),
        ({"availability_zone": "none"}, 400, "Availability zone 'none' is invalid."),
        ({"imageRef": NOWHERE}, 400, "Invalid image identifier or unable to access requested image."),
    ],
)
def test_a_create_is_refused_for_what_it_names(api, fields, code, text):
    refused(api.cinder("POST /volumes", {"volume": {"size": 1, **fields}}), code, text)


def test_a_full_quota_is_413(world, api):
    with world.quota("cinder", "gigabytes", 0):
        refused(api.cinder("POST /volumes", {"volume": {"size": 1}}), 413, "VolumeSizeExceedsAvailableQuota")


def test_a_server_holds_its_volumes_and_takes_along_only_those_that_it_was_told_to(world, api):
    root, data = volume(world, imageRef=world.server.image_id), volume(world)
    common = {"source_type": "volume", "destination_type": "volume"}
    mappings = [
        {**common, "uuid": root, "boot_index": 0, "delete_on_termination": True},
        {**common, "uuid": data, "boot_index": -1},
    ]
    body = {"name": "a", "flavorRef": "small", "networks": "none", "block_device_mapping_v2": mappings}
    server = api.nova("POST /servers", {"server": body}).body["server"]["id"]
    world.until(lambda: api.nova(f"GET /servers/{server}").body["server"]["status"] == "ACTIVE")

    row = api.cinder(f"GET /volumes/{data}").body["volume"]
    assert (row["status"], [each["server_id"] for each in row["attachments"]]) == ("in-use", [server])
    refused(api.cinder(f"DELETE /volumes/{data}"), 400, "Volume status must be available")
    assert api.nova("POST /servers", {"server": body}).status == 400

    api.nova(f"DELETE /servers/{server}")
    world.until(lambda: (status(api, root), status(api, data)) == (404, "available"))


def test_a_server_that_is_refused_for_its_local_disk_leaves_its_volume_reserved(world, api):
    root = volume(world, imageRef=world.server.image_id)
    mappings = [
        {"source_type": "volume", "destination_type": "volume", "uuid": root, "boot_index": 0},
        {"source_type": "blank", "destination_type": "local", "volume_size": 1, "boot_index": -1},
    ]
    body = {"name": "a", "flavorRef": "small", "networks": "none", "block_device_mapping_v2": mappings}
    refused(api.nova("POST /servers", {"server": body}), 400, "Ephemeral disks requested are larger")
    assert status(api, root) == "reserved"

    version = {"OpenStack-API-Version": "volume 3.27"}
    [row] = api.cinder(f"GET /attachments?volume_id={root}", None, version).body["attachments"]
    assert (row["volume_id"], row["status"]) == (root, "reserved")
    assert api.nova(f"GET /servers/{row['instance']}").status == 404
    assert api.cinder(f"DELETE /attachments/{row['id']}", None, version).status == 200
    assert status(api, root) == "available"
