"""The image that the real Dockerfile gives."""

import json
import tarfile
from importlib.metadata import version

import pytest

from tests.machines import image


@pytest.fixture
def archive(tmp_path_factory):
    return image.build(tmp_path_factory.getbasetemp())


@pytest.mark.machines
def test_it_runs_moorage_without_root_and_occms_program_takes_occms_arguments(archive):
    occm = "/bin/openstack-cloud-controller-manager --v=1 --cloud-provider=openstack --secure-port=0"
    script = f"id -u; moorage --version; {occm} '--cloud-config=a folder/cloud.conf' 2>&1; echo $?"
    user, moorage, *complaint, status = image.run(archive, script).splitlines()
    assert user == "1001" and version("moorage") in moorage
    assert status == "1" and "a folder/cloud.conf" in " ".join(complaint)


@pytest.mark.machines
def test_it_has_no_entrypoint_since_manifests_put_the_program_first_in_args(archive):
    with tarfile.open(archive) as files:

        def read(descriptor):
            return json.load(files.extractfile(f"blobs/{descriptor['digest'].replace(':', '/')}"))

        (manifest,) = json.load(files.extractfile("index.json"))["manifests"]
        settings = read(read(manifest)["config"])["config"]
    assert not settings.get("Entrypoint") and settings["Cmd"] == ["moorage", "controller"]
