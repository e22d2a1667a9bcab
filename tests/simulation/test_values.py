"""No annotation is forgotten: each one that the manual or the code knows gets a wrong or odd value."""

import pytest

from moorage.frontends.ingress import annotations as ingress_annotations
from moorage.frontends.services import annotations as service_annotations
from tests.harness.reference.annotations import OF_INGRESSES, OF_SERVICES
from tests.simulation.scenarios.ingress import values as ingress_values
from tests.simulation.scenarios.services import values as service_values


@pytest.mark.parametrize(
    ("listed", "annotations", "values"),
    [(OF_SERVICES, service_annotations, service_values), (OF_INGRESSES, ingress_annotations, ingress_values)],
    ids=["services", "ingress"],
)
def test_every_annotation_gets_a_wrong_or_odd_value(listed, annotations, values):
    known = {name if "/" in name else annotations.PREFIX + name for name in listed}
    assert known - {*values.WRONG, *values.ODD} == set()
