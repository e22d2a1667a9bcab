import pytest

from tests.harness.machines.cluster import BootedCluster

pytest.register_assert_rewrite("tests.harness.machines.traffic")


@pytest.fixture(scope="session")
def sandbox(sandbox):
    assert sandbox.layout.machines, f"{sandbox.path} has no machines"
    return sandbox


@pytest.fixture(scope="module")
def new_cluster(sandbox, tmp_path_factory):
    """Makes a cluster that is yet to be created, in a project of its own. A module's tests share it, in order."""
    made = []

    def make(name):
        made.append(BootedCluster(sandbox, name, tmp_path_factory.mktemp(name)))
        return made[-1]

    yield make
    for cluster in made:
        cluster.discard()
