"""The two manual pages, held to the source."""

import re

import msgspec

from moorage.frontends.operations import adoption, garbage, planning, scopes, status
from tests.harness import reasons


def table(page):
    rows = re.findall(r"^\| (.+?) \| (.+) \|$", (reasons.ROOT / "docs" / page).read_text(), re.MULTILINE)
    return dict(rows)


def test_every_reason_in_the_source_has_its_remedy():
    found, listed = reasons.in_source(), table("troubleshooting.md")
    assert {
        "Busy",
        "QuotaExceeded",
        "Stuck",
        "DriftRepaired",
        "SyncLoadBalancerFailed",
        "Waiting",
    } <= found.keys()
    missing = [
        f"| `{reason}` | <what it means> | <the remedy> |    (from {place})"
        for reason, place in sorted(found.items())
        if f"`{reason}`" not in listed
    ]
    assert not missing, "\n".join(
        ["Add to docs/troubleshooting.md, under Waiting, Blocked, Warning Events or From commands:", *missing]
    )


def test_every_field_of_the_json_reports_is_documented():
    listed = table("operating.md")
    reports = (planning.Plan, status.Status, garbage.Sweep, scopes.Scopes, adoption.Adoption)
    _, schemas = msgspec.json.schema_components(reports)
    for name, schema in schemas.items():
        if "properties" in schema:
            documented = set(re.findall(r"`(\w+)`", listed[name])) - {"gc"}
            assert documented == set(schema["properties"]), name
