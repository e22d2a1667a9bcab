"""What the doctor found. The JSON form of a `Report` is public."""

from collections.abc import AsyncIterator
from enum import StrEnum

from msgspec import Struct

from moorage.support.telemetry.text import printable


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"  # may be intended, or could not be checked
    PROBLEM = "problem"


class Finding(Struct, frozen=True):
    check: str
    status: Status
    message: str
    remedy: str = ""  # empty only if the status is OK


Findings = AsyncIterator[Finding]


class Report(Struct, frozen=True, kw_only=True):
    version: int = 1
    healthy: bool
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, *findings: Finding) -> "Report":
        return cls(healthy=all(each.status is not Status.PROBLEM for each in findings), findings=findings)

    def text(self) -> str:
        lines = []
        for finding in self.findings:
            status = finding.status.upper() if finding.status is Status.PROBLEM else finding.status
            lines.append(f"{status:8} {finding.check:11} {printable(finding.message)}")
            if finding.remedy:
                lines.append(f"{'':20} -> {printable(finding.remedy)}")
        counts = [self._count(status) for status in (Status.PROBLEM, Status.WARNING)]
        return "\n".join([*lines, "", f"{', '.join(counts).capitalize()}."])

    def _count(self, status: Status) -> str:
        count = sum(finding.status is status for finding in self.findings)
        return f"{count or 'no'} {status}{'' if count == 1 else 's'}"


def ok(check: str, message: str) -> Finding:
    return Finding(check, Status.OK, message)


def warning(check: str, message: str, remedy: str) -> Finding:
    return Finding(check, Status.WARNING, message, remedy)


def problem(check: str, message: str, remedy: str) -> Finding:
    return Finding(check, Status.PROBLEM, message, remedy)
