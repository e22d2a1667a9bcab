import pytest


@pytest.fixture
def site(project, kube, backends, moorage):
    from tests.harness.ingress.site import Site

    return Site(project, kube, backends, moorage)
