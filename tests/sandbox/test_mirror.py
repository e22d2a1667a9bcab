"""The machines' mirror, as far as it runs without root and without its packages."""

import hashlib
import io
import json
import os
import re
import ssl
import subprocess
import sys
import tarfile
import zipfile
from http.client import HTTPSConnection
from importlib import resources
from urllib.parse import urlsplit

import pytest

from moorage.sandbox import cache, debian, install, mirror
from moorage.sandbox.folder import Folder
from moorage.sandbox.mirror import oci, wheels
from moorage.sandbox.mirror.inside import vxlan
from moorage.support.errors import UserError
from tests.harness.machines import publishing

pytestmark = pytest.mark.sockets

ADDRESS = "127.0.0.1"


class Mirror:
    def __init__(self, path, contents):
        self.folder = Folder(path)
        self.folder.create()
        mirror.start(self.folder, contents, ADDRESS, port=0)
        self.path = self.folder.path
        words = mirror.flags(self.path, ADDRESS)
        self.flags = dict(zip(words[::2], words[1::2], strict=True))

    def get(self, path, method="GET"):
        tls = ssl.create_default_context(cafile=self.flags["--mirror-ca"])
        tls.verify_flags |= ssl.VERIFY_X509_STRICT
        connection = HTTPSConnection(urlsplit(self.flags["--registry-mirror"]).netloc, context=tls)
        connection.request(method, path)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def pull(self, name, tag):
        """Asks as containerd does, checks each digest, and returns the text of the image's file."""

        def fetch(kind, digest):
            body = self.get(f"/v2/{name}/{kind}/{digest}?ns=registry.invalid").body
            assert f"sha256:{hashlib.sha256(body).hexdigest()}" == digest
            return body

        head = self.get(f"/v2/{name}/manifests/{tag}?ns=registry.invalid", "HEAD")
        assert (head.status, head.headers["Content-Type"]) == (200, oci.MANIFEST)
        body = fetch("manifests", head.headers["Docker-Content-Digest"])
        assert len(body) == int(head.headers["Content-Length"])
        manifest = json.loads(body)
        packed = fetch("blobs", manifest["layers"][0]["digest"])
        assert len(packed) == manifest["layers"][0]["size"]
        layer = subprocess.check_output([install.program("zstd"), "--decompress"], input=packed)
        config = json.loads(fetch("blobs", manifest["config"]["digest"]))
        assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(layer).hexdigest()}"]
        with tarfile.open(fileobj=io.BytesIO(layer)) as files:
            return files.extractfile("file").read().decode()


def add_image(folder, reference, text):
    store = publishing.Store(folder / "registry")
    (folder / "tree").mkdir(exist_ok=True)
    (folder / "tree/file").write_text(text)
    store.add_image(reference, [store.add_layer(folder / "tree")], {})
    return store


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contents")
    add_image(folder, "registry.invalid/coredns/coredns:v1", "a name server")
    add_image(folder, "python:3", "an interpreter")
    (folder / "python/wheels").mkdir(parents=True)
    with zipfile.ZipFile(folder / "python/wheels/Two_Words-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "Two_Words-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: Two_Words\nVersion: 1\n"
        )
        wheel.writestr("Two_Words-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    wheels.write_pages(folder / "python")
    return folder


@pytest.fixture(scope="module")
def two(tmp_path_factory, contents):
    """Two sandboxes' mirrors of the same contents."""
    mirrors = [Mirror(tmp_path_factory.mktemp("sandbox"), contents) for _ in range(2)]
    yield mirrors
    for each in mirrors:
        each.folder.remove()


@pytest.fixture
def served(two):
    return two[0]


def test_images_are_pulled_by_their_repository_whatever_their_registry(served):
    assert served.pull("coredns/coredns", "v1") == "a name server"
    assert served.pull("library/python", "3") == "an interpreter"
    assert served.get("/v2/library/python/manifests/2").status == 404
    assert served.get("/v2/Python/manifests/3").status == 400


def test_pip_downloads_from_the_index(served, tmp_path):
    index = ["--index-url", served.flags["--python-index"], "--cert", served.flags["--mirror-ca"]]
    command = [sys.executable, "-m", "pip", "download", "--disable-pip-version-check", "--no-cache-dir"]
    subprocess.run(
        [*command, *index, "two.words"], cwd=tmp_path, env={"PIP_CONFIG_FILE": os.devnull}, check=True
    )
    assert [path.name for path in tmp_path.iterdir()] == ["Two_Words-1-py3-none-any.whl"]


def test_a_published_image_replaces_its_tag_in_that_sandbox_only(two, tmp_path):
    for text in ("first", "second"):
        add_image(tmp_path, "built:1", text).write_archive("built:1", tmp_path / "image.tar")
        publishing.publish(two[0].path, "registry.invalid:5000/team/app:1", tmp_path / "image.tar")
        assert two[0].pull("team/app", "1") == text
    assert two[1].get("/v2/team/app/manifests/1").status == 404


def test_a_published_file_is_served_in_that_sandbox_only(two, tmp_path):
    (tmp_path / "file").write_text("kind: List")
    publishing.publish_file(two[0].path, "more/network.yaml", tmp_path / "file")
    assert two[0].get("/more/network.yaml").body == b"kind: List"
    assert two[1].get("/more/network.yaml").status == 404


def test_what_cannot_be_published_is_refused_with_the_reason(served, tmp_path):
    archive, text = tmp_path / "image.tar", tmp_path / "tree/file"
    add_image(tmp_path, "built:1", "text").write_archive("built:1", archive)
    with pytest.raises(UserError, match="not an OCI archive"):
        publishing.publish(served.path, "app:1", text)
    with pytest.raises(UserError, match="name and tag"):
        publishing.publish(served.path, "app", archive)
    with pytest.raises(UserError, match="has no mirror"):
        publishing.publish(tmp_path, "app:1", archive)
    with pytest.raises(UserError, match="not a path below"):
        publishing.publish_file(served.path, "../ca.crt", text)


def test_nothing_else_in_the_sandboxs_folder_is_served(served):
    key = served.path / "mirror/server.pem"
    assert key.exists()
    for path in ("/../server.pem", "/%2e%2e/server.pem", f"/{key}"):
        assert served.get(path).status == 404


def test_a_port_that_is_taken_is_reported(served, contents, tmp_path):
    folder = Folder(tmp_path)
    folder.create()
    with pytest.raises(UserError, match="cannot listen"):
        mirror.start(folder, contents, ADDRESS, urlsplit(mirror.url(served.path, ADDRESS)).port)


def test_each_package_of_the_user_data_is_on_the_disk_or_in_the_mirror():
    script = resources.files("moorage.frontends.cluster.bootstrap").joinpath("bootstrap.sh").read_text()
    (wanted,) = re.findall(r"apt-get install --yes (.*)", script)
    pinned = {each.partition("=")[0] for name in ("machine", "node") for each in debian.pinned(name)[1]}
    assert set(wanted.split()) <= pinned


def test_the_pod_network_leads_only_to_other_nodes_that_have_a_range_and_an_address():
    def node(pods, **addresses):
        status = {"addresses": [{"type": kind, "address": value} for kind, value in addresses.items()]}
        return {"spec": {"podCIDR": pods} if pods else {}, "status": status if addresses else {}}

    nodes = {
        "own": node("10.1.0.0/24", InternalIP="10.0.0.1"),
        "other": node("10.1.1.0/24", ExternalIP="192.0.2.2", InternalIP="10.0.0.2", Hostname="other"),
        "uninitialised": node("10.1.2.0/24"),
        "new": node(None, InternalIP="10.0.0.4"),
    }
    assert vxlan.peers_of("own", nodes) == {"10.1.1.0/24": "10.0.0.2"}


def test_a_build_that_failed_is_begun_again_and_one_that_finished_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def fails(folder):
        (folder / "half").touch()
        raise UserError("no network")

    with pytest.raises(UserError):
        cache.cached("part", ["1"], fails, cache.quiet)
    built = cache.cached("part", ["1"], lambda folder: (folder / "whole").touch(), cache.quiet)
    assert [path.name for path in built.iterdir()] == ["whole"]
    assert cache.cached("part", ["1"], fails, cache.quiet) == built
    with pytest.raises(UserError):
        cache.cached("part", ["2"], fails, cache.quiet)
