"""The reasons and the JSON reports, held to the source."""

import re

import msgspec

from moorage.frontends.operations import adoption, gc, planning, scopes, status_report
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from tests import ROOT


def table(page):
    rows = re.findall(r"^\| (.+?) \| (.+) \|$", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    return dict(rows)


def test_no_reason_is_documented_that_nothing_gives():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r"\bReason\.([A-Z_]+)", source)) == set(Reason.__members__)


def test_a_problem_with_no_remedy_of_its_own_has_that_of_its_reason():
    assert Blocked(Reason.QUOTA_EXCEEDED, "No ports are left.").remedy == Reason.QUOTA_EXCEEDED.remedy != ""
    assert Blocked(Reason.QUOTA_EXCEEDED, "No ports are left.", "Free a port.").remedy == "Free a port."


def test_every_field_of_the_json_reports_is_documented():
    listed = table("operating.md")
    reports = (planning.Plan, status_report.Status, gc.Sweep, scopes.Scopes, adoption.Adoption)
    _, schemas = msgspec.json.schema_components(reports)
    for name, schema in schemas.items():
        if "properties" in schema:
            documented = set(re.findall(r"`(\w+)`", listed[name])) - {"gc"}
            assert documented == set(schema["properties"]), name
