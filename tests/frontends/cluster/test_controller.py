"""How the cloud controller reaches the cluster, with and without an image."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
import yaml
from msgspec.structs import replace

import moorage
from moorage.frontends.cluster.controller import bundle
from moorage.frontends.cluster.settings.downloads import PYTHON_IMAGE
from moorage.frontends.cluster.settings.specfile import SpecFile
from moorage.frontends.cluster.state.base import CLUSTER_FILE, RECORD
from moorage.plan import compare
from moorage.support.errors import UserError
from tests.harness.cluster.site import Site, joined, running

RELEASED = Path(__file__).with_name("released")


def images(site):
    pod = site.guests.controller()
    return [each["image"] for each in (*pod.get("initContainers", ()), *pod["containers"])]


def code(site):
    return [each["metadata"]["name"] for each in site.guests.kube.list("ConfigMap") if each.get("immutable")]


async def test_at_default_flags_a_stock_image_runs_our_code_without_privileges(tmp_path):
    site = await running(tmp_path, python_index="https://index.invalid/$(HOME)")
    pod = site.guests.controller()
    assert images(site) == [PYTHON_IMAGE] * 2
    assert [each["configMap"]["name"] for each in pod["volumes"] if "configMap" in each] == code(site)
    (installer,), (container,) = pod["initContainers"], pod["containers"]
    assert {"name": "PYTHON_INDEX", "value": "https://index.invalid/$$(HOME)"} in installer["env"]
    assert pod["securityContext"]["runAsNonRoot"] and "runAsUser" not in container["securityContext"]
    assert [each["name"] for each in container["volumeMounts"] if not each.get("readOnly")] == ["tmp"]
    for each in (installer, container):
        assert each["securityContext"]["readOnlyRootFilesystem"]
        assert each["securityContext"]["capabilities"] == {"drop": ["ALL"]}


async def test_without_a_wait_it_says_that_the_controller_is_still_to_be_sent(tmp_path):
    site = Site(tmp_path)
    await site.create()
    assert "has not been sent" in site.output
    await joined(site)
    assert site.guests.controller() is None
    await site.update()
    assert ("has not been sent" in site.output, images(site)) == (False, [PYTHON_IMAGE] * 2)


async def test_an_image_needs_no_second_command(tmp_path):
    site = Site(tmp_path)
    await site.create(controller_image="example/moorage:1")
    assert "nothing has checked that the cluster works" in site.output
    await joined(site)
    assert (images(site), code(site)) == (["example/moorage:1"], [])


async def test_update_switches_to_an_image_and_back(tmp_path):
    site = await running(tmp_path)
    before = site.guests.controller()
    await site.update(controller_image="example/moorage:1", wait=600)
    assert (images(site), code(site)) == (["example/moorage:1"], [])
    assert [each["name"] for each in site.guests.controller()["volumes"]] == ["config", "tmp"]
    await site.update(controller_image="", wait=600)
    assert (site.guests.controller(), len(code(site))) == (before, 1)


async def test_an_image_is_not_changed_while_the_api_is_silent(tmp_path):
    site = await running(tmp_path)
    site.guests.sick.update(site.guests.members)
    with pytest.raises(UserError, match="keeps its image"):
        await site.update(controller_image="example/moorage:1")


async def test_a_new_release_brings_its_code_and_keeps_the_libraries(tmp_path, monkeypatch):
    site, old = await running(tmp_path / "state"), bundle.installed()
    package = shutil.copytree(Path(moorage.__file__).parent, tmp_path / "moorage")
    (package / "support/errors.py").write_text("# changed\n")
    new = bundle.CodeBundle(package)
    monkeypatch.setattr(bundle, "installed", lambda: new)
    await site.update(yes=False)
    assert f"will run {new.code}" in site.output
    await site.update(wait=600)
    assert code(site) == [new.code] != [old.code]
    assert new.code in str(site.guests.controller()) and old.libraries in str(site.guests.controller())


async def test_what_somebody_deleted_comes_back(tmp_path):
    site = await running(tmp_path)
    before = site.guests.controller(), code(site)
    site.guests.kube.delete("DaemonSet", "kube-system/moorage")
    site.guests.kube.delete("ConfigMap", f"kube-system/{code(site)[0]}")
    await site.update(wait=600)
    assert (site.guests.controller(), code(site)) == before


async def test_the_files_of_release_0_1_0_open_whole_and_lead_to_a_controller_that_can_run(tmp_path):
    site = await running(tmp_path, controller_image="docker.io/library/moorage:0.1.0")
    own, text = site.state.record(), (RELEASED / "cluster-1.yaml").read_text()
    stated = yaml.safe_load(text)
    assert stated["cloudController"].pop("image") == "moorage:0.1.0"
    assert compare.covers(stated, msgspec.to_builtins(SpecFile(text, "").spec))
    await site.state.write(CLUSTER_FILE, text)
    await site.state.write(RECORD, (RELEASED / "record-1.json").read_text())
    released = site.state.record()
    assert compare.covers(json.loads(site.state.read(RECORD)), msgspec.to_builtins(released))

    # The released record is another cluster's, so it takes this one's identity.
    identity = ("uid", "keys", "fixed", "credential_secret", "credential_user", "addresses")
    await site.state.save_record(replace(released, **{name: getattr(own, name) for name in identity}))
    await site.update(wait=600)
    assert (images(site), site.cloud.writes()) == ([PYTHON_IMAGE] * 2, [])
