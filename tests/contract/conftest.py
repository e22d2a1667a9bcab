import pytest

from tests.harness.contract import Model, Real


@pytest.fixture(scope="session")
def model(pytestconfig):
    """The model of the sandbox that this run uses."""
    return Model(ovn=pytestconfig.getoption("--machines"))


@pytest.fixture(scope="session")
def real(sandbox):
    world = Real(sandbox)
    yield world
    world.project.release()


@pytest.fixture(params=["model", pytest.param("real", marks=pytest.mark.sandbox)])
def world(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def api(world):
    return world.api


@pytest.fixture
def tree(world):
    return world.tree
