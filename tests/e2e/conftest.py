import pytest

from tests.harness.e2e import Cluster


@pytest.fixture
def cluster(project, kube, moorage):
    return Cluster(project, kube, moorage)
