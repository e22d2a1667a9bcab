"""Servers, images and volumes as modules write them, and when the cloud fails."""

import functools
import gzip
import hashlib
import http.server
import lzma
import threading

import pytest
import zstandard

from tests.fakes.cloud import faults
from tests.harness.terraform.stage import Ref

DISK = b"a disk" * 1000
PACKED = {"a.gz": gzip.compress(DISK), "a b.xz": lzma.compress(DISK), "a.zst": zstandard.compress(DISK)}


@pytest.mark.sandbox
def test_the_idioms_of_modules_apply_and_plan_nothing(tofu, project):
    tofu.set(network=project.network_id, network_name=project.name)
    tofu.use("idioms.tf").apply()
    tofu.assert_converged()

    bare = tofu.state()["openstack_compute_instance_v2.bare"]["id"]
    [port] = project.api.neutron.get("/ports", device_id=bare)["ports"]
    assert tofu.outputs() == {"access": True, "address": port["fixed_ips"][0]["ip_address"]}
    tofu.destroy()
    assert project.leftovers() == []


ATTACHED = """
resource "openstack_compute_keypair_v2" "it" {
  name = "made-by-nova"
}
resource "openstack_compute_instance_v2" "it" {
  name        = "a"
  image_name  = "blank"
  flavor_name = "small"
  key_pair    = openstack_compute_keypair_v2.it.name
}
resource "openstack_blockstorage_volume_v3" "it" {
  size = 2
}
resource "openstack_compute_volume_attach_v2" "it" {
  instance_id = openstack_compute_instance_v2.it.id
  volume_id   = openstack_blockstorage_volume_v3.it.id
}
"""


@pytest.mark.sandbox
def test_lost_replies_lose_no_private_key_and_no_attachment_and_a_volume_never_shrinks(tofu, project):
    for path in ("/os-keypairs$", "/os-volume_attachments$"):
        project.fault("lost-reply", times=1, path=path)
    tofu.write(ATTACHED).apply()

    assert [call.fault for call in project.calls() if call.fault] == ["lost-reply"] * 2
    key = tofu.state()["openstack_compute_keypair_v2.it"]
    assert "PRIVATE KEY" in key["private_key"]
    assert key["public_key"] == project.api.nova.get("/os-keypairs/made-by-nova")["keypair"]["public_key"]
    assert "cannot shrink" in tofu.write(ATTACHED.replace("size = 2", "size = 1")).run("plan", fails=True)
    tofu.write(ATTACHED).destroy()
    assert project.leftovers() == []


@pytest.fixture
def downloads(tmp_path):
    """The URL of a web server that has the files of `PACKED`."""
    (folder := tmp_path / "served").mkdir()
    for name, content in PACKED.items():
        (folder / name).write_bytes(content)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


IMAGES = """
variable "urls" {}
resource "openstack_images_image_v2" "it" {
  count                 = length(var.urls)
  name                  = "downloaded"
  container_format      = "bare"
  disk_format           = "raw"
  image_source_url      = var.urls[count.index]
  image_source_username = "me"
  image_source_password = "sesame"
  image_cache_path      = "cache"
  decompress            = true
}
"""


@pytest.mark.sandbox
def test_an_image_is_downloaded_and_unpacked_before_anything_is_made(tofu, project, downloads):
    tofu.set(urls=[f"{downloads}/{name}" for name in (*PACKED, "missing")])
    output = tofu.write(IMAGES).apply(fails=True)

    assert "the server answered 404" in output and "sesame" not in output
    images = project.api.glance.get("/images", name="downloaded")["images"]
    assert [each["checksum"] for each in images] == [hashlib.md5(DISK).hexdigest()] * len(PACKED)
    tofu.destroy()


@pytest.mark.parametrize(("ignored", "error"), [(1, None), (None, "Nova has failed 3 times to delete")])
async def test_a_detach_that_is_accepted_and_never_happens_is_sent_again(stage, ignored, error):
    server = {
        "compute_instance.a": {"name": "a", "image_name": "blank", "flavor_name": "small"},
        "port.a": {"network_id": stage.project.network_id},
    }
    attachment = {"instance_id": Ref("compute_instance.a"), "port_id": Ref("port.a")}
    assert await stage.apply(server | {"compute_interface_attach.a": attachment}) == {}
    stage.cloud.inject(faults.error(202, ""), "DELETE", path="/os-interface/", times=ignored)

    errors = await stage.apply(server)

    assert error in errors["compute_interface_attach.a"] if error else errors == {}
    assert ("compute_interface_attach.a" in stage.stored) == bool(error)
