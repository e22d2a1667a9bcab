"""What the doctor found. The JSON form of a `Diagnosis` is public."""

from collections.abc import AsyncIterator
from enum import StrEnum

from msgspec import Struct

from moorage.support.telemetry.text import printable


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"  # may be intended, or could not be checked
    PROBLEM = "problem"


class Finding(Struct, frozen=True):
    """The result of one check."""

    check: str
    status: Severity
    message: str
    remedy: str = ""  # empty only if the status is OK


Findings = AsyncIterator[Finding]


class Diagnosis(Struct, frozen=True, kw_only=True):
    """All findings. It is healthy unless one of them is a problem."""

    version: int = 1
    healthy: bool
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, *findings: Finding) -> "Diagnosis":
        return cls(healthy=all(each.status is not Severity.PROBLEM for each in findings), findings=findings)

    def text(self) -> str:
        """Returns the findings as lines for a terminal, and their count."""
        lines = []
        for finding in self.findings:
            status = finding.status.upper() if finding.status is Severity.PROBLEM else finding.status
            lines.append(f"{status:8} {finding.check:11} {printable(finding.message)}")
            if finding.remedy:
                lines.append(f"{'':20} -> {printable(finding.remedy)}")
        counts = [self._count(status) for status in (Severity.PROBLEM, Severity.WARNING)]
        return "\n".join([*lines, "", f"{', '.join(counts).capitalize()}."])

    def _count(self, status: Severity) -> str:
        count = sum(finding.status is status for finding in self.findings)
        return f"{count or 'no'} {status}{'' if count == 1 else 's'}"


def ok(check: str, message: str) -> Finding:
    return Finding(check, Severity.OK, message)


def warning(check: str, message: str, remedy: str) -> Finding:
    return Finding(check, Severity.WARNING, message, remedy)


def problem(check: str, message: str, remedy: str) -> Finding:
    return Finding(check, Severity.PROBLEM, message, remedy)
