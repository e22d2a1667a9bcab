import os
import shutil
from pathlib import Path

import pytest

from moorage.frontends.terraform import install
from moorage.sandbox.install import program
from tests.harness.terraform.cli import UPSTREAM, Tofu
from tests.harness.terraform.stage import Stage


@pytest.fixture(scope="session", params=["tofu", "terraform"] if shutil.which("terraform") else ["tofu"])
def tofu_program(request):
    """OpenTofu, and HashiCorp's program too if it is installed."""
    return program("tofu") if request.param == "tofu" else Path(shutil.which("terraform"))


@pytest.fixture(scope="session")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    install.install(folder, install.DEFAULT_HOSTS)
    return folder


@pytest.fixture(scope="session")
def upstream(mirror):
    """Adds a build of the upstream provider to the mirror."""
    binary = os.environ.get("MOORAGE_UPSTREAM_TERRAFORM_PROVIDER")
    if not binary:
        pytest.skip("MOORAGE_UPSTREAM_TERRAFORM_PROVIDER does not name a build of the upstream provider")
    for ours in list(mirror.glob("*/moorage/moorage/*/*")):
        folder = ours.parents[3] / UPSTREAM / "3.4.0" / ours.name
        folder.mkdir(parents=True)
        (folder / "terraform-provider-openstack_v3.4.0").symlink_to(binary)


@pytest.fixture
def new_tofu(tofu_program, mirror, tmp_path):
    return lambda environment, name="module": Tofu(tofu_program, mirror, tmp_path / name, environment)


@pytest.fixture
def tofu(new_tofu, project):
    """With the credentials of a project in the sandbox."""
    return new_tofu(project.environment())


@pytest.fixture
def new_stage(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("OS_"):
            monkeypatch.delenv(name)
    return lambda *profile, **settings: Stage(tmp_path, *profile, **settings)


@pytest.fixture
def stage(new_stage):
    return new_stage()
