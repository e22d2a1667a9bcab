"""The reasons, held to the source."""

import re

from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from tests import ROOT


def test_no_reason_is_documented_that_nothing_gives():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r"\bReason\.([A-Z_]+)", source)) == set(Reason.__members__)


def test_a_problem_with_no_remedy_of_its_own_has_that_of_its_reason():
    assert Blocked(Reason.QUOTA_EXCEEDED, "No ports are left.").remedy == Reason.QUOTA_EXCEEDED.remedy != ""
    assert Blocked(Reason.QUOTA_EXCEEDED, "No ports are left.", "Free a port.").remedy == "Free a port."
