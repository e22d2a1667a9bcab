"""Fixtures for tests marked `sandbox`, in any folder.

One OpenStack serves the whole run, and each test gets a project in it. With MOORAGE_SANDBOX set to the state
folder of a running sandbox, that one is used and left running. Nodes and Services are cluster-wide, so each
pytest process has its own Kubernetes, which is put back after every test.

With `--machines` that OpenStack has OVN and boots its servers, and the tests run inside its network. Only then are
tests marked `machines` selected.
"""

import os
import secrets
import tempfile
from pathlib import Path

import pytest

from tests.harness.e2e import Process

RUN_FOLDER = "MOORAGE_TEST_RUN_SANDBOX"  # how xdist's workers learn where the run's sandbox belongs


def pytest_addoption(parser):
    parser.addoption("--machines", action="store_true", help="use a sandbox with machines, which needs root")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--machines"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("machines")])
        items[:] = [item for item in items if not item.get_closest_marker("machines")]


def pytest_configure(config):
    from moorage.sandbox.folder import Folder

    if not hasattr(config, "workerinput"):
        os.environ[RUN_FOLDER] = str(Path(tempfile.gettempdir(), f"moorage-test-{secrets.token_hex(6)}"))
        for suffix in ("", "-full"):
            folder = Folder(Path(os.environ[RUN_FOLDER] + suffix))
            folder.tie_to_this_process()
            config.add_cleanup(folder.remove)


@pytest.fixture(scope="session")
def sandbox(pytestconfig):
    """OpenStack with Nova and Cinder. Other tests are using it too: watch and disturb only your `project`."""
    from tests.harness.sandbox import Sandbox

    if running := os.environ.get("MOORAGE_SANDBOX"):
        sandbox = Sandbox(Path(running))
    else:
        machines = pytestconfig.getoption("--machines")
        extras = ["nova", "cinder", *["swift"] * machines]
        sandbox = Sandbox.up(Path(os.environ[RUN_FOLDER]), extras=extras, machines=machines, seeded=False)
    with sandbox.entered():
        yield sandbox


@pytest.fixture(scope="session")
def full_sandbox():
    """A second OpenStack with every extra. The first stays as plain as most clouds, and quicker."""
    from moorage.sandbox.layout import EXTRAS
    from tests.harness.sandbox import Sandbox

    path = os.environ.get("MOORAGE_FULL_SANDBOX") or os.environ[RUN_FOLDER] + "-full"
    return Sandbox.up(Path(path), extras=EXTRAS, seeded=False)


@pytest.fixture
def new_project(sandbox):
    """Makes further projects."""
    made = []

    def make():
        made.append(sandbox.new_project())
        return made[-1]

    yield make
    for project in made:
        project.release()


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture
def backends():
    from moorage.sandbox.traffic import EchoServers

    with EchoServers() as servers:
        yield servers


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    from moorage.sandbox.folder import Folder
    from tests.harness.sandbox import Kubernetes

    folder = Folder(tmp_path_factory.mktemp("kubernetes"))
    folder.create()
    folder.tie_to_this_process()
    try:
        kubernetes = Kubernetes(folder)
        kubernetes.start()
        yield kubernetes, kubernetes.snapshot()
    finally:
        folder.remove()


@pytest.fixture
def kube(control_plane):
    """An empty Kubernetes that this test has to itself."""
    kubernetes, empty = control_plane
    kubernetes.restore(empty)
    return kubernetes


@pytest.fixture
def moorage(tmp_path):
    """Starts `moorage ARGUMENTS` and returns its `Process`. What outlasts the test is killed."""
    started = []

    def start(*arguments, env=None):
        started.append(Process(arguments, env or {}, tmp_path / f"moorage-{len(started)}"))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        print(f"--- {process}\n{process.output[-20_000:]}")  # pytest shows it if the test failed
