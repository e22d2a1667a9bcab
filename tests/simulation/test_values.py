"""No annotation is forgotten: each one that the manual or the code knows gets a wrong or odd value."""

import re

import pytest

from moorage.frontends.ingress import annotations as ingress_annotations
from moorage.frontends.services import annotations as service_annotations
from tests import ROOT
from tests.simulation.scenarios.ingress import values as ingress_values
from tests.simulation.scenarios.services import values as service_values


@pytest.mark.parametrize(
    ("page", "annotations", "values"),
    [("services", service_annotations, service_values), ("ingress", ingress_annotations, ingress_values)],
    ids=["services", "ingress"],
)
def test_every_annotation_gets_a_wrong_or_odd_value(page, annotations, values):
    section = (ROOT / f"docs/{page}.md").read_text().partition("\n## Annotations\n")[2].partition("\n## ")[0]
    listed = re.findall(r"^\| `([^`]+)` \|", section, re.MULTILINE)
    assert len(listed) >= 10
    known = {name if "/" in name else annotations.PREFIX + name for name in (*listed, *annotations.REFERENCE)}
    assert known - {*values.WRONG, *values.ODD} == set()
