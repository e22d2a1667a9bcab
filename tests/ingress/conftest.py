import pytest


@pytest.fixture
def site(project, kube, backends, moorage):
    from tests.ingress.site import Site

    return Site(project, kube, backends, moorage)
